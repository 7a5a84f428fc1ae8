"""The package's own description stays true."""

import doctest
import importlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

import erbench

ROOT = Path(__file__).parents[1]


def test_every_folder_of_source_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {
        ".".join((package, *file.parent.relative_to(ROOT / top).parts))
        for package, top in settings["package-dir"].items()
        for file in (ROOT / top).rglob("*")
        if file.suffix in (".py", ".yaml", ".jinja", ".java")
    }
    assert folders == set(settings["packages"])


@pytest.mark.parametrize("module", ["erbench.resolution", "erbench.evaluation", "erbench.metrics.scores"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_example_prints_what_it_shows(write, command):
    write("clients.csv", blocks("README.md", "csv")[0])
    write("rules.yaml", blocks("README.md", "yaml")[0])
    typed, shown = blocks("README.md", "console")[0].split("\n", 1)
    assert command(*shlex.split(typed)[2:]).stdout == shown


@pytest.mark.parametrize("page", ["rules", "bayes", "splitting", "files"])
def test_the_rule_files_in_the_docs_load(page):
    examples = blocks(f"docs/{page}.md", "yaml")
    assert examples
    for example in examples:
        assert erbench.load_rules(yaml.safe_load(example)).features


def test_ci_calls_the_readmes_test_command():
    [command] = [line for block in blocks("README.md", "sh") for line in block.splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci/run").read_text().splitlines()


def test_the_algorithm_in_the_docs_is_right(write, monkeypatch, tmp_path):
    write("documented.py", blocks("docs/architecture.md", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    erbench.generate("clients", 300, out=tmp_path / "clients.csv")
    found, expected = (
        erbench.resolve(tmp_path / "clients.csv", "case7", algorithm=name) for name in ("documented:by_table", "naive")
    )
    assert found.fingerprint == expected.fingerprint


def test_the_examples_of_extending_run(write, command, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    for example in blocks("docs/extending.md", "(?:python|yaml)"):
        write(example.partition("\n")[0].removeprefix("# "), example)
    lines = [line for block in blocks("docs/extending.md", "sh") for line in block.replace("\\\n", "").splitlines()]
    assert lines
    for line in lines:
        done = command(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stdout + done.stderr
