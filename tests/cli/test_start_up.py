"""A command imports only what it needs. Each library named here takes about as long to import as a small run does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import erbench
from erbench.core.compiling.machine_code import uses_loader

SLOW_TO_IMPORT = {"numba", "pandas", "polars", "scipy"}


def imported(*arguments, folder):
    words = [sys.executable, "-X", "importtime", "-m", "erbench", *arguments]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    # Arrow's own attempt at pandas is listed too, and gets no further than the top.
    return done.returncode, set(re.findall(r"\| +(\w+)\.", done.stderr))


@pytest.mark.parametrize(("rules", "ending"), [("case1", "csv"), ("case7", "parquet"), ("typo", "parquet")])
@pytest.mark.skipif(not uses_loader(), reason="stock Numba runs here: see `TESTED` in core/compiling/machine_code.py")
def test_resolve_does_without_the_slow_libraries(rules, ending, tmp_path):
    erbench.generate("clients", 2000, out=tmp_path / "in.parquet")
    assert erbench.resolve(tmp_path / "in.parquet", rules, out=tmp_path / f"compiled.{ending}").summary.records == 2000
    status, libraries = imported("resolve", "in.parquet", "--rules", rules, "--out", f"out.{ending}", folder=tmp_path)
    assert (status, libraries & {"pyarrow", *SLOW_TO_IMPORT}) == (0, {"pyarrow"})


@pytest.mark.parametrize("arguments", ["--help", "resolve --help", "dedupe", "run --help", "clean --no-such-option"])
def test_help_and_usage_errors_import_no_library_for_data(arguments, tmp_path):
    _, libraries = imported(*arguments.split(), folder=tmp_path)
    assert libraries & {"typer", "numpy", "pyarrow", "hydra", *SLOW_TO_IMPORT} == {"typer"}


def test_the_help_cuts_no_command_short(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = command("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert len(summaries) > 10
    assert not [summary for summary in summaries if summary.endswith("...")]


def test_the_version_is_the_changelogs_latest(command):
    latest = re.search("^## (.*)", (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)[1]
    done = command("--version")
    assert (done.returncode, done.stdout) == (0, f"erbench {latest}\n")


def test_arrow_knows_pandas_once_it_is_imported():
    script = (
        "from erbench.core import deferred_imports, process\n"
        "process.own_the_process(); deferred_imports.hide_pandas_from_arrow()\n"
        "import sys, pyarrow as pa\n"
        "print(pa.array([1]).to_numpy(), 'pandas' in sys.modules)\n"
        "import pandas as pd\n"
        "print(pa.array(pd.Series([1, float('nan')])).to_pylist())\n"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1] False\n[1.0, None]\n"
