"""Every example in the docs runs, and prints what it shows.

A block whose first line is `# NAME` is that file. What needs a cluster or takes many minutes is only parsed: an
experiment as far as its composed config, and any other command as far as its options.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

import erbench
from erbench.cli import app
from erbench.experiments.composing import compose

ROOT = Path(__file__).parents[1]
PAGES = sorted({*(ROOT / "docs").glob("*.md")} - {ROOT / "docs/extending.md"})  # that one has a test of its own
CLIENTS = "id,name,born,phone\n{0}1,Eva Kiss,1970-03-02,1\n{0}2,EVA KISS,1970-03-02,2\n"


@pytest.fixture
def usual_files(write, tmp_path):
    """Those that a page takes for granted."""
    for name in ("clients.csv", "clients.parquet"):
        erbench.generate("clients", 50, out=tmp_path / name)
    write("january.csv", CLIENTS.format("j"))
    write("february.csv", CLIENTS.format("f"))
    write("rules.yaml", "features: {name: [name]}")
    write("homes.yaml", "features: {home: [zip, street]}")


def is_only_parsed(words):
    needs_more = ("://", "spark", "mapreduce", "--revisions", "out=results")
    return words[1] in ("run", "label", "serve") or any(sign in word for word in words for sign in needs_more)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, usual_files, write, command, tmp_path):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if named := re.fullmatch(r"# (\S+\.\w+)\n(.*)", block, re.DOTALL):
            path = write(*named.groups())
            if language == "python":
                subprocess.run([sys.executable, path], cwd=tmp_path, check=True)
        elif language == "yaml":
            assert erbench.load_rules(yaml.safe_load(block)).features
        elif language in ("sh", "console"):
            lines = block.replace("\\\n", "")
            for line, shown in re.findall(
                r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)" if language == "console" else "(.+)()", lines
            ):
                words = shlex.split(line, comments=True)
                if words[0] == "cat":
                    assert (tmp_path / words[1]).read_text() == shown
                elif words[1] == "run":
                    assert compose(words[2:]).algorithms
                elif is_only_parsed(words := words[-len(words) + 3 * (words[0] == "spark-submit") :]):
                    get_command(app).commands[words[1]].make_context(words[1], words[2:])
                else:
                    done = command(*words[1:])
                    assert done.returncode == 0 or (words[1], done.returncode) == ("clean", 1), done.stderr
                    assert not shown or done.stdout == shown
        else:
            assert language == "text" or "dataframe" in block  # a synopsis; or as in test_distributed


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8")) if heading else []
            assert not heading or heading in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ], target
