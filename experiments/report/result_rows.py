"""Runs, gathered into the rows of a report."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from erbench.core.provenance import digest_of
from erbench.experiments.runner.runs_file import Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

QUESTION_HEADER = ("data", "case", "records")
FITTED_SIZES = 3
"""An exponent is fitted to the largest ones, where the start-up counts the least."""


@dataclass
class ResultRow:
    """The repeats of one run that ended alike."""

    repeats: list[Run]
    setting: str = ""
    """Its machine, code or clock, where the report has several. Runs of two settings are never pooled."""
    slowdown: float | None = None
    """Its time over that of the fastest right answer to the same question in the same setting."""
    style: int = 0
    """Chooses its label's colour and marker, which are the same in every figure."""

    @property
    def run(self) -> Run:
        """The first repeat, which stands for all in everything but time and memory."""
        return self.repeats[0]

    @property
    def label(self) -> str:
        """The competitor's name, with its setting if the report has several."""
        return self.run.algorithm + (f" ({self.setting})" if self.setting else "")

    @property
    def name(self) -> str:
        """The label, with the number of workers if there are several."""
        return self.label + f" ×{self.run.workers}" * (self.run.workers > 1)

    @property
    def question_cells(self) -> tuple[str, str, int]:
        """The cells under `QUESTION_HEADER`."""
        return self.run.dataset, str(self.run.case), self.run.records

    @property
    def question(self) -> tuple[str, int | str, int]:
        """The data set, case and number of records."""
        return self.run.dataset, self.run.case, self.run.records

    @property
    def place(self) -> Hashable:
        """What tells this row from all others, apart from how it ended."""
        return self.question, self.label, self.run.workers

    @property
    def times(self) -> list[float]:
        """The seconds of the repeats, from the least."""
        return sorted(run.seconds or 0.0 for run in self.repeats)

    @property
    def seconds(self) -> float:
        """The median time of the repeats."""
        return median(self.times)

    @property
    def peaks(self) -> list[float]:
        """The peak memory of each repeat, in MB."""
        return [run.peak_mb or 0.0 for run in self.repeats]

    @property
    def stages(self) -> dict[str, float]:
        """The median seconds of each stage, with numbered ones summed: `round 1` and `round 2` are `rounds`."""
        stages: dict[str, float] = defaultdict(float)
        for name in self.run.stages:
            seconds = median(run.stages.get(name, 0) for run in self.repeats)
            stages[re.sub(" [0-9]+$", "s", name)] += seconds
        return stages


def rows_of(runs: Sequence[Run]) -> list[ResultRow]:
    """Gather repeats into rows, ordered by data set and case, then by records and competitor."""
    settings = _settings(runs)
    alike = grouped(
        zip(runs, settings, strict=True),
        lambda pair: (ResultRow([pair[0]], pair[1]).place, pair[0].status, pair[0].fingerprint),
    )
    rows = [ResultRow([run for run, _ in pairs], pairs[0][1]) for pairs in alike.values()]
    tasks, labels = [*grouped(rows, lambda row: row.question[:2])], [*grouped(rows, lambda row: row.label)]
    rows.sort(key=lambda row: (tasks.index(row.question[:2]), row.run.records, labels.index(row.label)))
    for rivals in grouped(plotted(rows), lambda row: (row.question, row.setting)).values():
        fastest = min(row.seconds for row in rivals)
        for row in rivals:
            row.slowdown = row.seconds / fastest if fastest else None
    for style, own in enumerate(grouped(plotted(rows), lambda row: row.label).values()):
        for row in own:
            row.style = style
    return rows


def plotted(rows: Sequence[ResultRow]) -> list[ResultRow]:
    """The rows that count as results: those that ended `ok`, and of which no repeat was wrong."""
    spoilt = {row.place for row in rows if row.run.status == "wrong"}
    return [row for row in rows if row.run.status == "ok" and row.place not in spoilt]


def exponent(points: Iterable[tuple[float, float | None]]) -> float | None:
    """The slope of the least-squares line on logarithmic axes."""
    usable = np.log([(x, y) for x, y in points if x and y]).reshape(-1, 2)
    return float(np.polyfit(*usable.T, 1)[0]) if len(set(usable[:, 0])) > 1 else None  # type: ignore[call-overload]


def machine_of(run: Run) -> str:
    """A line that describes the machine of a run, after its name if it has one."""
    machine = run.machine
    built = "{system} on {architecture}, {cores} cores, {memory_gb} GB".format_map(defaultdict(lambda: "?", machine))
    return f"{machine['name']}: {built}" if "name" in machine else built


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that have each key, with keys and items in their first order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _options_of(run: Run) -> str:
    """Without the number of workers, so that the sizes of one cluster stay one curve."""
    cluster = run.config.get("cluster")
    return f"options {digest_of(run.config.get('algorithm'), cluster and cluster | {'workers': None})[:7]}"


def _settings(runs: Sequence[Run]) -> list[str]:
    """For each run, what sets it apart from others that have its name."""
    aspects: list[tuple[Callable[[Run], str], Callable[[Run], Hashable]]] = [
        (lambda run: run.machine.get("name") or machine_of(run), lambda run: None),
        (lambda run: f"{run.config.get('clock')} clock", lambda run: None),
        (lambda run: f"code {run.versions.get('code', '')[:7]}", lambda run: (run.algorithm, machine_of(run))),
        (lambda run: f"data {run.data_digest[:7]}", lambda run: (run.dataset, run.case, run.records)),
        (_options_of, lambda run: (run.algorithm, run.workers)),
    ]
    differing = [
        describe
        for describe, within in aspects
        if any(len(set(map(describe, own))) > 1 for own in grouped(runs, within).values())
    ]
    return [", ".join(describe(run) for describe in differing) for run in runs]
