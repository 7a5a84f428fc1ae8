"""Two revisions of the code, taking turns on one machine. Only so can their times be compared."""

import os
import secrets
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from erbench.core.permissions import inheriting_permissions
from erbench.core.provenance import digest_of, package_of
from erbench.errors import InputError
from erbench.experiments.regression.checkouts import Checkout
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.imported_code import Inventory, python_path
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.planning import planned_runs, recorded
from erbench.experiments.runner.running import OnRun, held
from erbench.experiments.runner.runs_file import Run, write_runs
from erbench.experiments.runner.study import Study, find_study

SIDES = ("base", "new")


@inheriting_permissions()
def run_revisions(
    base: str, new: str, overrides: Sequence[str], on_run: OnRun, config_dir: Path | None = None
) -> tuple[Path, Path]:
    """Run an experiment on two revisions in turns, and return the folders of their runs.

    Each is a git revision of the repository here, or a folder of code. The harness and the data are this code's. Only
    the process of each run imports from the revision, and it raises `InputError` if that did not.
    """
    defaults = {"experiment": "regression", "size": "small", "out": "outputs/compare"}
    given = {override.lstrip("+").partition("=")[0] for override in overrides}
    overrides = [*(f"{name}={value}" for name, value in defaults.items() if name not in given), *overrides]
    experiment = compose(overrides, config_dir)
    study, out, trial = find_study(experiment.study)(experiment), Path(experiment.out), secrets.token_hex(8)
    runs: dict[str, list[Run]] = {side: [] for side in SIDES}
    inventory, packages = Inventory(), {package_of(competitor.function) for competitor in study.competitors.values()}
    with held(out) as scratch, closing(planned_runs(study, scratch, inventory)) as plan:
        revisions = zip(SIDES, (base, new), strict=True)
        codes = {side: Checkout(revision, out / "code", packages, inventory) for side, revision in revisions}
        competitors = {side: _competitors_in(code, study, overrides, config_dir) for side, code in codes.items()}
        for planned, measurer in plan:
            for side in SIDES[:: -1 if planned.repeat % 2 else 1]:  # going first or second must favour neither
                code, competitor = codes[side], competitors[side][planned.algorithm]
                versions = planned.versions | {"code": code.version}
                run = replace(planned, trial=trial, versions=versions, key=digest_of(planned.key, trial, side))
                if not planned.repeat:  # compile the revision's kernels, which takes time and memory
                    code.supplied(measurer.measure(replace(run), competitor, code.roots))
                inventory.stamp(run, imports := measurer.measure(run, competitor, code.roots))
                run.config = planned.config | {"algorithm": recorded(competitor), "supplied": code.supplied(imports)}
                run.oracle = measurer.oracle
                runs[side].append(run)
                on_run(study, run, True)
        for side, code in codes.items():
            if code.revision != "." and not any(run.config["supplied"] for run in runs[side]):
                raise InputError(
                    f"{code.revision}: no run imported any code of it, so there is nothing to compare. "
                    "Commit the algorithm, and run this in its repository."
                )
        for side in SIDES:
            judge(runs[side])
            write_runs(out / side / "runs.jsonl", runs[side])
    return out / SIDES[0], out / SIDES[1]


def _competitors_in(
    code: Checkout, study: Study, overrides: Sequence[str], config_dir: Path | None
) -> dict[str, Competitor]:
    """The study's competitors, each with the function and options that a revision's configs give its name.

    Functions move between revisions, and their options change with them. A revision of erbench is asked through its
    command line, which does not move. A name or an experiment that it lacks keeps the installed config. The grid is
    always the installed one, so that both sides have the same runs.
    """
    own_dir = config_dir and code.counterpart(config_dir)
    own_dir = own_dir if own_dir and own_dir.is_dir() else None
    entries: dict[str, Any] = {}
    if own_dir or (code.folder / "erbench").is_dir():
        flags = ["--cfg", "job", "--resolve", "--package", "algorithms"]
        flags += ["--config-dir", str(own_dir or config_dir)] if config_dir else []
        command = [sys.executable, "-P", "-m", "erbench", "run", *overrides, *flags]
        done = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONPATH": python_path(code.roots)})
        entries = {} if done.returncode else yaml.safe_load(done.stdout)
    return {
        name: installed._replace(function=own["function"], options={**own.get("options", {}), **installed.grid_point})
        if (own := entries.get(installed.entry))
        else installed
        for name, installed in study.competitors.items()
    }
