"""Runs the code blocks of a page of the docs, today's or a release's, as a reader would.

A block whose first line is `# NAME` is that file. A command must succeed and leave the files that it names. What needs
a cluster, a person or many minutes is only parsed: an experiment that is to be recorded, or is above the size `smoke`,
as far as its composed config, and any other command as far as its options. Of a synopsis, the options must exist.
"""

import re
import shlex
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import yaml
from typer.main import get_command
from typer.testing import CliRunner

import erbench
from erbench.cli import app

ROOT = Path(__file__).parents[1]
CLIENTS = "id,name,born,phone\n{0}1,Eva Kiss,1970-03-02,1\n{0}2,EVA KISS,1970-03-02,2\n"
LONG_EXPERIMENTS = ("size=small", "size=paper", "out=results/", "experiment=cluster")
OUTPUT_OPTIONS = ("--out", "--merged", "--merges")


def run_examples(page, folder, *, as_printed=True, with_experiments=True, with_java=False):
    """Run the blocks of a page's text in turn, in a folder that then holds their results.

    With `as_printed`, a command must also print what the page shows. The other two switches run the experiments, and
    the commands that name Spark or Hadoop, which are otherwise only parsed.
    """
    write_usual_files(folder)
    only_parsed = ("audit", "history", "label", "serve", *(() if with_experiments else ("run",)))
    needs_more = ("://", "--revisions", *LONG_EXPERIMENTS, *(() if with_java else ("spark", "mapreduce")))
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if named := re.fullmatch(r"# (\S+\.\w+)\n(.*)", block, re.DOTALL):
            path = folder / named[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(named[2], encoding="utf-8")
            if language == "python":
                subprocess.run([sys.executable, path], cwd=folder, check=True)
        elif language == "yaml":
            assert erbench.load_rules(yaml.safe_load(block)).features
        elif language == "text":
            check_synopsis(block)
        elif language in ("sh", "console"):
            for (program, *words), shown in commands(language, block):
                if program == "cat":
                    assert (folder / words[0]).read_text(encoding="utf-8") == shown
                elif program == "spark-submit":
                    assert (ROOT / words[2]).is_file()
                    parse(words[3:])
                elif program != "erbench":
                    check_set_up(program, words)
                elif words[0] in only_parsed or any(sign in word for word in words for sign in needs_more):
                    parse(words)
                else:
                    printed = run(words, folder)
                    assert not (as_printed and shown) or printed == shown
        else:
            assert "dataframe" in block  # it needs a cluster, and test_distributed makes the same call


def write_usual_files(folder):
    """Write the files that a page takes for granted."""
    for name in ("clients.csv", "clients.parquet"):
        erbench.generate("clients", 50, out=folder / name)
    (folder / "january.csv").write_text(CLIENTS.format("j"))
    (folder / "february.csv").write_text(CLIENTS.format("f"))
    (folder / "rules.yaml").write_text("features: {name: [name]}")
    (folder / "homes.yaml").write_text("features: {home: [zip, street]}")


def commands(language, block):
    """Yield the words of each command in a block, with the output that is shown for it."""
    pattern = r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)" if language == "console" else "(.+)()"
    for line, shown in re.findall(pattern, block.replace("\\\n", "")):
        for part in line.split(" && "):
            yield shlex.split(part.removeprefix(".venv/bin/"), comments=True), shown


def run(words, folder):
    """Run a command of erbench, check that it left its outputs, and return what it printed."""
    # -P, since the installed command has no current folder on its path either.
    line = [sys.executable, "-P", "-m", "erbench", *words]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == (words[0] == "clean"), done.stdout + done.stderr  # each example of `clean` has anomalies
    for option, value in pairwise(words):
        if option in OUTPUT_OPTIONS:
            assert (folder / value / ("clean.csv" if words[0] == "clean" else "")).stat().st_size
    return done.stdout


def parse(words):
    """Check that erbench takes a command line, without running it."""
    if words[0] == "run":
        done = CliRunner().invoke(app, [*words, "--cfg", "job"], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        assert yaml.safe_load(done.stdout)["name"]
    else:
        get_command(app).commands[words[0]].make_context(words[0], words[1:])


def check_synopsis(block):
    """Check that each command of a synopsis has the options that it lists."""
    for name, rest in re.findall(r"(?m)^erbench (\w+)(.*(?:\n +.*)*)", block):
        options = {option for parameter in get_command(app).commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= options


def check_set_up(program, words):
    """Check that a command which installs or tests erbench names only extras that exist."""
    assert program in ("python3", "pip", "pytest")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"\[(\w+)\]", " ".join(words))) <= set(extras)
