"""Revisions of a user's repository take turns, each in its own checkout, until their costs can be told apart."""

import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from erbench.cli import app
from erbench.experiments.runner.execution.measuring import Measurer
from erbench.experiments.runner.runs_file import runs_in

BY_NAME = """awk -F, 'NR == 1 {print "id,entity"} NR > 1 {print $1 "," $2}' "$1" > "$2"\n"""
OWN = "experiment=own", "algorithm=[]", "dataset.path=a.csv", "cases.own=rules.yaml", "size=smoke"
SCRIPT = *OWN, "+algorithms.mine.command=[sh,match.sh,'{input}','{out}']"


@pytest.fixture(autouse=True)
def untracked_files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("a.csv", "id,name\n1,Ann\n2,Bob\n3,Ann\n")
    write("rules.yaml", "features: {name: [name]}")


@pytest.fixture
def stated_costs(monkeypatch):
    """Start no process: a run costs what its checkout's file `seconds` says, so that no test depends on the machine."""

    def measure(self, run, competitor, folder, variables):
        seconds = float((folder / "seconds").read_text()) + run.repeat / 1000
        run.status, run.peak_mb = "ok", 100
        run.seconds = run.user_seconds = run.process_seconds = run.process_user_seconds = seconds
        return {}

    monkeypatch.setattr(Measurer, "measure", measure)


def erbench(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.parametrize(
    ("seconds", "budget", "status", "repeats"),
    [("15", [], 1, 3), ("1", [], 0, 3), ("1", ["size.repeats=5"], 0, 5), ("15", ["--most-repeats=2"], 3, 2)],
)
def test_it_repeats_until_it_can_tell_or_says_that_it_cannot(seconds, budget, status, repeats, commit, stated_costs):
    commit({"seconds": "1"})
    commit({"seconds": seconds, "README": ""})
    done = erbench("compare", "--revisions", "HEAD~1", "HEAD", *SCRIPT, *budget)
    assert (done.exit_code, len(runs_in(Path("outputs/compare/new")))) == (status, repeats)
    assert ("no regression" in done.stdout) == (status == 0)


@pytest.mark.slow
def test_a_revision_whose_configs_do_not_compose_is_named(commit, stated_costs, caplog):
    commit({"seconds": "1", "study/algorithm/other.yaml": ""})
    commit({"study/algorithm/mine.yaml": "# @package algorithms.mine\ncommand: [sh, '{input}', '{out}']"})
    settings = *OWN, "algorithm=mine", "--config-dir", "study"
    *_, base, new = erbench("compare", "--revisions", "HEAD~1", "HEAD", *settings).stdout.splitlines()
    assert ["configs failed to compose" in line for line in (base, new)] == [True, False]
    assert "HEAD~1 gets the installed configs" in caplog.text
    assert "no config 'algorithm/mine'" in caplog.text


@pytest.mark.slow
def test_a_commit_that_breaks_a_tracked_script_is_a_finding(commit):
    commit({"match.in": BY_NAME})
    commit({"match.in": "echo a typo >&2; exit 1"})
    Path("match.sh").write_text(BY_NAME)  # the working tree's build is stale
    done = erbench("compare", "--revisions", "HEAD~1", "HEAD", *SCRIPT, "--build", "cp match.in match.sh")
    assert done.exit_code == 1
    assert r"it now ends failed (sh ended with exit code 1 \| a typo)" in done.stdout
    [base] = runs_in(Path("outputs/compare/base"))
    assert base.commit == subprocess.check_output(["git", "rev-parse", "HEAD~1"], text=True).strip()


@pytest.mark.slow
def test_an_algorithm_reads_its_revisions_files_under_the_working_trees_rules(commit, command):
    algorithm = "from erbench.algorithms.indexed import indexed\ndef resolve(rules, source):\n"
    commit(
        {"mine.py": algorithm + "    int(open('setting').read())\n    return indexed(rules, source)", "setting": "x"}
    )
    commit({"setting": "1"})
    done = command("compare", "--revisions", "HEAD", "HEAD~1", *OWN, "+algorithms.mine.function=mine:resolve")
    assert (done.returncode, "it now ends failed (ValueError" in done.stdout) == (1, True), done.stdout + done.stderr


@pytest.mark.slow
def test_a_history_marks_each_step_and_bridges_a_commit_that_does_not_build(commit, stated_costs):
    for number, seconds in enumerate([9, 1, 1, 1, 2, 2, "", 3, 3, 1.5, 1.5]):
        commit({"seconds": str(seconds), "number": str(number)})
    commits = [
        line[:7] for line in subprocess.check_output(["git", "rev-list", "--reverse", "HEAD"], text=True).split()
    ]
    done = erbench("history", "HEAD", "--last", "10", *SCRIPT, "--build", "test -s seconds")
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if "CPU" in line or "failed" in line]
    assert [(row[0], row[3].partition(":")[0]) for row in rows] == [
        (commits[4], "CPU time ×2.00, worse"),
        (commits[6], "failed"),
        (commits[7], "CPU time ×1.50, worse"),
        (commits[9], "CPU time ×0.50, better"),
    ]
    figure = Path("outputs/history/history.svg").read_text()
    assert [commit in figure for commit in commits] == [False] + [True] * 10
    assert [figure.count(label) for label in ("×2.00", "×1.50", "×0.50")] == [3, 3, 3]
