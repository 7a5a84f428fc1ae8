"""Hydra's own features, through `erbench run`."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from erbench.experiments.runner.runs_file import read_runs

pytestmark = pytest.mark.slow


def test_a_multirun_under_joblib_fails_with_a_job_and_has_one_report(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    functions = "algorithms.indexed.function=erbench.algorithms.indexed:indexed,plugins:crashes"
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    done = command("run", "--multirun", *launcher, "algorithm=indexed", "records=50", functions, "out=out")
    assert done.returncode == 1, done.stdout + done.stderr
    assert [run.status for run in read_runs(tmp_path / "out/runs.jsonl")] == ["ok", "failed"]
    rows = list(csv.DictReader((tmp_path / "out/tables/runs.csv").read_text().splitlines()))
    assert rows[1]["algorithm"] == "indexed (function=plugins:crashes)"


def test_a_multirun_gathers_its_own_jobs_and_not_an_earlier_ones(command, write, tmp_path):
    write("out/2/runs.jsonl", (Path(__file__).parents[2] / "releases/af8da5f/runs.jsonl").read_bytes())
    done = command("run", "--multirun", "algorithm=indexed", "rules=case1", "records=50,60", "out=out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(run.records, run.status) for run in read_runs(tmp_path / "out/runs.jsonl")] == [(50, "ok"), (60, "ok")]


def test_a_multirun_leaves_no_secret_in_its_folder(command, tmp_path):
    secret = "+cluster.spark.conf={spark.authenticate.secret: hunter2}"
    done = command("run", "--multirun", "algorithm=indexed", "rules=case1", "records=50", secret, "out=out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_tab_completion_in_bash(write, tmp_path):
    write("study/experiment/quiz.yaml", "")
    write("bin/erbench", f'#!/bin/sh\nexec "{sys.executable}" -m erbench "$@"\n').chmod(0o755)
    script = """
        eval "$(erbench run -sc install=bash)"
        completer=$(complete -p erbench | sed -E 's/.*-F ([^ ]+).*/\\1/')
        for COMP_LINE in "erbench run size.rep" "erbench run --config-dir study experiment=qui" "erbench resolve "; do
            COMP_POINT=${#COMP_LINE} COMP_WORDS=($COMP_LINE) COMP_CWORD=2 COMPREPLY=()
            $completer erbench
            echo "${COMPREPLY[*]}"
        done
    """
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    script = "COMP_WORDBREAKS=' ='" + script
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["size.repeats=", "quickstart quiz", ""], done.stderr
