"""The package's own description stays true."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from doc_examples import run_examples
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
def test_the_examples_of_own_code_run(tmp_path):
    run_examples((ROOT / "docs/own-code.md").read_text(encoding="utf-8"), tmp_path)


@pytest.mark.slow
def test_the_examples_of_extending_run(quick_java, tmp_path):
    run_examples((ROOT / "docs/extending.md").read_text(encoding="utf-8"), tmp_path)
    assert len((tmp_path / "mine.py").read_text().splitlines()) < 50
    runs = [run for run in read_runs(tmp_path / "mine/runs.jsonl") if run.algorithm == "mine"]
    assert [(run.status, run.checked_by, run.seconds > 0) for run in runs] == [
        ("ok", by, True) for by in ("oracle", "other algorithms")
    ]
    assert '<td class="text">mine</td>' in (tmp_path / "mine/report.html").read_text()
    assert read_runs(tmp_path / "outputs/cards/runs.jsonl")[1].scores["pairwise"]["f1"] == 1
    for folder, stages in (("spread", {"scan", "round 2", "name"}), ("spread-on-stars", {"round 2", "rest"})):
        reference, spread = read_runs(tmp_path / folder / "runs.jsonl")
        assert (spread.status, spread.checked_by, spread.entities) == ("ok", "oracle", reference.entities)
        assert spread.stages.keys() >= stages | {f"round {spread.counters['rounds']}"}
        assert sum(sum(cpu) for stage, cpu in spread.execution["task_cpu_seconds"].items() if "round 2" in stage) > 0
        assert spread.execution["shuffle_bytes"] > 0


def test_the_citation_has_the_packages_name_version_and_licence():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert [citation[key] for key in ("title", "version", "license")] == [
        project[key] for key in ("name", "version", "license")
    ]
