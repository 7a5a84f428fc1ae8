"""The package's own description stays true."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from erbench.experiments.runner.runs_file import read_runs

ROOT = Path(__file__).parents[1]


def test_every_folder_of_source_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {
        ".".join((package, *file.parent.relative_to(ROOT / top).parts))
        for package, top in settings["package-dir"].items()
        for file in (ROOT / top).rglob("*")
        if file.suffix in (".py", ".yaml", ".jinja")
    }
    assert folders == set(settings["packages"])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_example_prints_what_it_shows(write, command):
    write("clients.csv", blocks("README.md", "csv")[0])
    write("rules.yaml", blocks("README.md", "yaml")[0])
    typed, shown = blocks("README.md", "console")[0].split("\n", 1)
    assert command(*shlex.split(typed)[2:]).stdout == shown


def test_ci_calls_the_readmes_test_command():
    [command] = [line for block in blocks("README.md", "sh") for line in block.splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.slow
def test_the_examples_of_extending_run(write, command, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as for the installed command, which has no current folder on its path
    for example in blocks("docs/extending.md", "(?:python|yaml)"):
        name, content = example.split("\n", 1)
        write(name.removeprefix("# "), content)
    lines = [line for block in blocks("docs/extending.md", "sh") for line in block.replace("\\\n", "").splitlines()]
    assert lines
    for line in lines:
        done = command(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stdout + done.stderr
    assert len((tmp_path / "mine.py").read_text().splitlines()) < 50
    runs = [run for run in read_runs(tmp_path / "mine/runs.jsonl") if run.algorithm == "mine"]
    assert [(run.status, run.checked_by, run.seconds > 0) for run in runs] == [
        ("ok", by, True) for by in ("oracle", "other algorithms")
    ]
    assert '<td class="text">mine</td>' in (tmp_path / "mine/report.html").read_text()
    assert read_runs(tmp_path / "outputs/cards/runs.jsonl")[1].scores["pairwise"]["f1"] == 1
