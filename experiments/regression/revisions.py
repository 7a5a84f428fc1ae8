"""Two revisions of the code, taking turns on one machine. Only so can their times be compared."""

import io
import os
import secrets
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from erbench.core.permissions import inheriting_permissions
from erbench.core.provenance import digest_of
from erbench.errors import InputError
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.execution.measuring import python_path
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.planning import planned_runs, recorded
from erbench.experiments.runner.running import OnRun, held
from erbench.experiments.runner.runs_file import Run, write_runs
from erbench.experiments.runner.study import Study, find_study

SIDES = ("base", "new")


@inheriting_permissions()
def run_revisions(base: str, new: str, overrides: Sequence[str], on_run: OnRun) -> tuple[Path, Path]:
    """Run an experiment on two revisions in turns, and return the folders of their runs.

    Each is a git revision of the repository here, or a folder of code. The harness and the data are this code's. Only
    the process of each run imports from the revision.
    """
    defaults = {"experiment": "regression", "size": "small", "out": "outputs/compare"}
    given = {override.lstrip("+").partition("=")[0] for override in overrides}
    overrides = [*(f"{name}={value}" for name, value in defaults.items() if name not in given), *overrides]
    experiment = compose(overrides)
    study, out, trial = find_study(experiment.study)(experiment), Path(experiment.out), secrets.token_hex(8)
    runs: dict[str, list[Run]] = {side: [] for side in SIDES}
    with held(out) as scratch, closing(planned_runs(study, scratch)) as plan:
        codes = {side: _code_of(revision, out / "code") for side, revision in zip(SIDES, (base, new), strict=True)}
        competitors = {side: _competitors_in(folder, study, overrides) for side, (folder, _) in codes.items()}
        for planned, measurer in plan:
            for side in SIDES[:: -1 if planned.repeat % 2 else 1]:  # going first or second must favour neither
                (folder, version), competitor = codes[side], competitors[side][planned.algorithm]
                versions = planned.versions | {"code": version}
                run = replace(planned, trial=trial, versions=versions, key=digest_of(planned.key, trial, side))
                run.config = planned.config | {"algorithm": recorded(competitor)}
                if not planned.repeat:  # compile the revision's kernels, which takes time and memory
                    measurer.measure(replace(run), competitor, folder)
                measurer.measure(run, competitor, folder)
                run.oracle = measurer.oracle
                runs[side].append(run)
                on_run(study, run, True)
        for side in SIDES:
            judge(runs[side])
            write_runs(out / side / "runs.jsonl", runs[side])
    return out / SIDES[0], out / SIDES[1]


def _competitors_in(code: Path, study: Study, overrides: Sequence[str]) -> dict[str, Competitor]:
    """The study's competitors, each with the function and options that a revision of erbench gives its name.

    Functions move between revisions, and their options change with them. The revision is asked through its command
    line, which does not move. A name or an experiment that it lacks keeps the installed config.
    """
    entries: dict[str, Any] = {}
    if (code / "erbench").is_dir():
        printing = ["--cfg", "job", "--resolve", "--package", "algorithms"]
        command = [sys.executable, "-P", "-m", "erbench", "run", *overrides, *printing]
        done = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONPATH": python_path(code)})
        entries = {} if done.returncode else yaml.safe_load(done.stdout)
    return {
        name: installed._replace(function=own["function"], options=own.get("options", {}))
        if (own := entries.get(name))
        else installed
        for name, installed in study.competitors.items()
    }


def _code_of(revision: str, checkouts: Path) -> tuple[Path, str]:
    """Its folder, and what to call it. A checkout is kept, with the kernels that it has compiled."""
    if Path(revision).is_dir() and (revision == "." or "/" in revision):
        return Path(revision).resolve(), "uncommitted"
    commit = (
        _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}", revision=revision).decode().strip()
    )
    folder = (checkouts / commit).resolve()
    if not folder.exists():
        checkouts.mkdir(exist_ok=True)
        top = _git("rev-parse", "--show-toplevel", revision=revision).decode().strip()
        with tempfile.TemporaryDirectory(dir=checkouts) as draft:
            with tarfile.open(fileobj=io.BytesIO(_git("-C", top, "archive", commit, revision=revision))) as archive:
                archive.extractall(Path(draft, "code"), filter="data")
            Path(draft, "code").rename(folder)
    return folder, commit[:12]


def _git(*arguments: str, revision: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        raise InputError(f"{revision!r} is not a git revision here ({cause}). Name one, or a folder as in ./code.")
    return done.stdout
