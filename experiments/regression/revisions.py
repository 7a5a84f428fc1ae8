"""Revisions of the code, taking turns on one machine. Only so can their times be compared."""

import logging
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from erbench.core.permissions import inheriting_permissions
from erbench.core.provenance import digest_of, package_of
from erbench.errors import InputError
from erbench.experiments.regression.checkouts import Checkout
from erbench.experiments.regression.significance import changes
from erbench.experiments.runner.competitor import Competitor
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.execution.measuring import Measurer
from erbench.experiments.runner.imported_code import Inventory
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.planning import planned_runs, recorded
from erbench.experiments.runner.running import OnRun, held
from erbench.experiments.runner.runs_file import Run, write_runs
from erbench.experiments.runner.study import find_study

MOST_REPEATS = 30

IsUnsure = Callable[[Sequence[Run], Sequence[Run], int], bool]
"""Whether two revisions need another repeat, given theirs so far and the run's position in the experiment."""


@dataclass
class _Side:
    checkout: Checkout
    entries: dict[str, Any] | None
    """The `algorithms` of the revision's own configs, or None if those failed to compose."""
    runs: list[Run]


class Trial:
    """An experiment that revisions run in turns. The harness and the data are the installed ones.

    `build` is a shell command for each checkout. With `tolerates_misfits`, a revision that cannot be built, or that
    lacks a module, has failed runs. Otherwise it raises `InputError`.
    """

    def __init__(
        self,
        overrides: Sequence[str],
        on_run: OnRun,
        default_out: str,
        config_dir: Path | None = None,
        build: str | None = None,
        most_repeats: int | None = None,
        tolerates_misfits: bool = False,
    ) -> None:
        defaults = {"experiment": "regression", "size": "small", "out": default_out}
        given = {override.lstrip("+").partition("=")[0] for override in overrides}
        self._overrides = [*(f"{name}={value}" for name, value in defaults.items() if name not in given), *overrides]
        experiment = compose(self._overrides, config_dir)
        self._study, self.out = find_study(experiment.study)(experiment), Path(experiment.out)
        self._least_repeats = experiment.size.repeats
        self._most_repeats = most_repeats or max(MOST_REPEATS, self._least_repeats)
        self._on_run, self._config_dir, self._build = on_run, config_dir, build
        self._tolerates_misfits = tolerates_misfits
        self._inventory, self._name = Inventory(), secrets.token_hex(8)

    def run(self, revisions: Sequence[str], scratch: Path, is_unsure: IsUnsure) -> list[list[Run]]:
        """The judged runs of each revision. Each run is repeated while it `is_unsure` of two neighbours."""
        competitors = self._study.competitors.values()
        packages = {package_of(competitor.function) for competitor in competitors}
        checkouts = [Checkout(revision, scratch, packages, self._inventory, self._build) for revision in revisions]
        sides = [_Side(checkout, self._entries_in(checkout), []) for checkout in checkouts]
        with closing(planned_runs(self._study, scratch, self._inventory)) as plan:
            first_repeats = (entry for entry in plan if not entry[0].repeat)
            for position, (planned, measurer) in enumerate(first_repeats, 1):
                self._repeat(planned, measurer, sides, position, is_unsure)
        if not any(competitor.declared.is_tool for competitor in competitors):  # a tool may run a script instead
            for side in sides:
                is_unused = all(run.status == "ok" and not run.config["supplied"] for run in side.runs)
                if is_unused and side.checkout.revision != ".":
                    raise InputError(
                        f"{side.checkout.revision}: no run imported any code of it, so there is nothing to compare. "
                        "Commit the algorithm, and run this in its repository."
                    )
        return [side.runs for side in sides]

    def _repeat(self, planned: Run, measurer: Measurer, sides: list[_Side], position: int, is_unsure: IsUnsure) -> None:
        for side in sides:  # a first run fills caches, such as of bytecode and of files, and is not kept
            self._take(planned, measurer, side)
        repeats: list[list[Run]] = [[] for _ in sides]
        waiting = list(range(len(sides)))
        for repeat in range(self._most_repeats):
            for number in waiting[:: -1 if repeat % 2 else 1]:  # going first or last must favour none
                run = self._take(replace(planned, repeat=repeat), measurer, sides[number])
                run.key = digest_of(run.key, self._name, number, repeat)
                repeats[number].append(run)
                sides[number].runs.append(run)
                judge(sides[number].runs)
                self._on_run(self._study, run, True)
            sound = [number for number, runs in enumerate(repeats) if all(run.status == "ok" for run in runs)]
            unsettled = [
                (old, new)
                for old, new in pairwise(sound)
                if is_unsure(repeats[old], repeats[new], position) or repeat + 1 < self._least_repeats
            ]
            waiting = sorted({number for pair in unsettled for number in pair})

    def _take(self, planned: Run, measurer: Measurer, side: _Side) -> Run:
        checkout, competitor = side.checkout, _redefined(self._study.competitors[planned.algorithm], side.entries or {})
        versions = planned.versions | {"code": checkout.version}
        versions.pop("files", None)  # those of the working tree
        config = planned.config | {"algorithm": recorded(competitor), "supplied": []}
        config["composed"] = side.entries is not None
        run = replace(planned, trial=self._name, commit=checkout.commit, versions=versions, config=config)
        try:
            checkout.check_build()
            relocated = competitor._replace(options=checkout.relocated(competitor.options))
            imports = measurer.measure(run, relocated, checkout.start, checkout.variables)
            run.config["supplied"] = checkout.supplied(imports)
        except InputError as error:
            if not self._tolerates_misfits:
                raise
            return replace(planned, trial=self._name, commit=checkout.commit, config=config, error=str(error))
        self._inventory.stamp(run, imports)
        run.oracle = measurer.oracle
        return run

    def _entries_in(self, checkout: Checkout) -> dict[str, Any] | None:
        """Functions and options change between revisions. A revision is asked by its command line, which does not."""
        config_dir = self._config_dir
        counterpart = config_dir and checkout.counterpart(config_dir)
        has_configs = bool(counterpart and counterpart.is_dir())
        if not (has_configs or (checkout.folder / "erbench").is_dir()):
            return {}
        flags = ["--cfg", "job", "--resolve", "--package", "algorithms"]
        flags += ["--config-dir", str(counterpart if has_configs else config_dir)] if config_dir else []
        command = [sys.executable, "-P", "-m", "erbench", "run", *self._overrides, *flags]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **checkout.variables})
        if not done.returncode:
            return dict(yaml.safe_load(done.stdout))
        logging.getLogger(__name__).warning("%s gets the installed configs: %s", checkout.revision, done.stderr.strip())
        return None


def _redefined(installed: Competitor, entries: dict[str, Any]) -> Competitor:
    """A competitor as a revision defines its name, if it does. The grid stays, so all revisions have the same runs."""
    entry = entries.get(installed.entry, {})
    options = {**entry.get("options", {}), **installed.grid_point}
    if installed.is_command:
        command = [str(word) for word in entry.get("command") or installed.options["command"]]
        return installed._replace(options=installed.options | options | {"command": command})
    return installed._replace(function=entry["function"], options=options) if entry.get("function") else installed


@inheriting_permissions()
def run_revisions(base: str, new: str, trial: Trial) -> tuple[Path, Path]:
    """Run two revisions until `compare` can tell whether the new one is worse, and return the folders of their runs."""
    is_worse = False

    def is_unsure(before: Sequence[Run], after: Sequence[Run], position: int) -> bool:
        nonlocal is_worse  # one finding settles the comparison, so later runs get only the least repeats
        verdicts = {change.verdict for change in changes(before, after, position).values()}
        is_worse = is_worse or "worse" in verdicts
        return "unsure" in verdicts and not is_worse

    folders = trial.out / "base", trial.out / "new"
    with held(trial.out) as scratch:
        for folder, runs in zip(folders, trial.run([base, new], scratch, is_unsure), strict=True):
            write_runs(folder / "runs.jsonl", runs)
    return folders
