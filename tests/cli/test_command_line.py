import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest

import erbench
from erbench.tables import replacing

DATA, RULES = "id,name\n=1+1,[bold]\x1b[31mEva\n007,[bold]\x1b[31mEVA\n8,Bo\n", "features: {name: [name]}"


@pytest.fixture(autouse=True)
def files(write):
    write("in.csv", DATA)
    write("rules.yaml", RULES)


def test_resolve_then_evaluate(command, write, tmp_path):
    done = command("resolve", "in.csv", "--rules", "rules.yaml", "--out", "new/out.csv")
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "new/out.csv").read_text() == "id,entity\n=1+1,007\n007,007\n8,8\n"
    assert "3 records in 2 entities" in done.stdout
    assert "[bold]\\x1b[31mEva" in done.stdout

    write("gold.csv", "id1,id2\n007,=1+1\n8,9\n")
    printed = command("evaluate", "new/out.csv", "--gold", "gold.csv").stdout
    assert printed.split("pairwise")[1].split()[:3] == ["1.0000", "0.5000", "0.6667"]
    assert "1 id only in the gold" in printed
    assert json.loads(command("evaluate", "new/out.csv", "--gold", "gold.csv", "--json").stdout)["only_in_gold"] == [
        "9"
    ]


def test_generate_then_resolve_by_a_built_in_case(command, tmp_path):
    command("generate", "clients", "--records", 50, "--seed", 3, "--replicas", 2, "--out", "clients.tsv")
    assert command("resolve", "clients.tsv", "--rules", "case6", "--out", "out.parquet").returncode == 0
    assert pl.read_parquet(tmp_path / "out.parquet").shape == (100, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("resolve gone.csv --rules rules.yaml --out out.csv", "gone.csv: there is no such file"),
        ("resolve in.csv --rules rules.yaml --out out.csv --algorithm fswoosh", "Did you mean 'f-swoosh'?"),
        ("resolve in.csv --out out.csv", "--rules"),
        ("generate people --records 5 --out out.csv", "'clients'"),
        ("run experiment=quickstar", "quickstart"),
        ("run size.repeats=many", "size.repeats"),
        ("run records=[700]", "not a multiple"),
        ("report .", "no runs.jsonl"),
    ],
)
def test_bad_usage_exits_2_with_a_message_and_no_file(arguments, message, command, tmp_path):
    done = command(*arguments.split())
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["in.csv", "rules.yaml"]


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    words = [sys.executable, "-m", "erbench", "resolve", "in.csv", "--rules", "rules.yaml", "--out", "out.csv"]
    environment = {**os.environ, "TERM": "xterm", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as reader:  # noqa: PTH123 - a descriptor
            while more := reader.read(4096):
                shown += more
    assert b"Reading" in shown


def test_an_output_never_replaces_or_joins_an_input(write, tmp_path):
    (tmp_path / "link.csv").symlink_to("in.csv")
    write("parts/0.csv", DATA)
    for data, out in (("in.csv", "in.csv"), ("in.csv", "link.csv"), ("parts", "parts/0.csv"), ("parts", "parts/1.csv")):
        with pytest.raises(erbench.InputError, match="the output would"):
            erbench.resolve(tmp_path / data, tmp_path / "rules.yaml", out=tmp_path / out)
    assert (tmp_path / "in.csv").read_text() == (tmp_path / "parts/0.csv").read_text() == DATA


def test_an_output_appears_whole_or_not_at_all_and_stays_private(write):
    out = write("results/out.csv", "earlier")
    out.chmod(0o600)
    with suppress(KeyboardInterrupt), replacing(out) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (out.read_text(), list(out.parent.iterdir())) == ("earlier", [out])
    with replacing(out) as draft:
        draft.write_text("whole")
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("whole", 0o600)
