"""Runs, gathered into the rows of a report."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from erbench.core.provenance import digest_of
from erbench.experiments.execution import projected_seconds
from erbench.experiments.records import Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

FITTED_SIZES = 3
"""An exponent is fitted to the largest ones, where the start-up counts the least."""


@dataclass
class Row:
    """The repeats of one run that ended alike."""

    repeats: list[Run]
    setting: str = ""
    """Its machine, code or clock, where the report has several. Runs of two settings are never pooled."""
    slowdown: float | None = None
    """Its time over that of the fastest right answer to the same question in the same setting."""

    @property
    def run(self) -> Run:
        return self.repeats[0]

    @property
    def label(self) -> str:
        return self.run.algorithm + (f" ({self.setting})" if self.setting else "")

    @property
    def question(self) -> tuple[str, int | str, int]:
        return self.run.dataset, self.run.case, self.run.records

    @property
    def place(self) -> Hashable:
        return self.question, self.label, self.run.workers

    @property
    def times(self) -> list[float]:
        return sorted(run.seconds or 0.0 for run in self.repeats)

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def peaks(self) -> list[float]:
        return [run.peak_mb or 0.0 for run in self.repeats]

    @property
    def stages(self) -> dict[str, float]:
        """Medians, with all the rounds as one stage."""
        stages: dict[str, float] = defaultdict(float)
        for name in self.run.stages:
            seconds = median(run.stages.get(name, 0) for run in self.repeats)
            stages["rounds" if name.startswith("round ") else name] += seconds
        return stages

    @property
    def mean_size(self) -> float:
        return self.run.records / (self.run.entities or 1)

    @property
    def largest_size(self) -> int:
        return max((size for size, _ in self.run.entity_sizes), default=0)

    @property
    def is_on_one_machine(self) -> bool:
        return self.run.execution is not None and self.run.execution["hosts"] == 1

    def projected(self, machines: int) -> float:
        return median(projected_seconds(run.seconds or 0, run.execution or {}, machines) for run in self.repeats)


def rows_of(runs: Sequence[Run]) -> list[Row]:
    settings = _settings(runs)
    alike = grouped(
        zip(runs, settings, strict=True),
        lambda pair: (Row([pair[0]], pair[1]).place, pair[0].status, pair[0].fingerprint),
    )
    rows = [Row([run for run, _ in pairs], pairs[0][1]) for pairs in alike.values()]
    studies, labels = [*grouped(rows, lambda row: row.question[:2])], [*grouped(rows, lambda row: row.label)]
    rows.sort(key=lambda row: (studies.index(row.question[:2]), row.run.records, labels.index(row.label)))
    for rivals in grouped(plotted(rows), lambda row: (row.question, row.setting)).values():
        fastest = min(row.seconds for row in rivals)
        for row in rivals:
            row.slowdown = row.seconds / fastest if fastest else None
    return rows


def plotted(rows: Sequence[Row]) -> list[Row]:
    """Only right answers are results. If one repeat was wrong, the others prove nothing either."""
    spoilt = {row.place for row in rows if row.run.status == "wrong"}
    return [row for row in rows if row.run.status == "ok" and row.place not in spoilt]


def exponent(points: Iterable[tuple[float, float | None]]) -> float | None:
    """The slope of the least-squares line on logarithmic axes."""
    usable = np.log([(x, y) for x, y in points if x and y]).reshape(-1, 2)
    return float(np.polyfit(*usable.T, 1)[0]) if len(set(usable[:, 0])) > 1 else None  # type: ignore[call-overload]


def machine_of(run: Run) -> str:
    machine = run.machine
    built = "{system} on {architecture}, {cores} cores, {memory_gb} GB".format_map(defaultdict(lambda: "?", machine))
    return f"{machine['name']}: {built}" if "name" in machine else built


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _settings(runs: Sequence[Run]) -> list[str]:
    """For each run, what sets it apart from others that have its name."""
    aspects: list[tuple[Callable[[Run], str], Callable[[Run], Hashable]]] = [
        (lambda run: run.machine.get("name") or machine_of(run), lambda run: None),
        (lambda run: f"{run.config.get('clock')} clock", lambda run: None),
        (lambda run: f"code {run.versions.get('code', '')[:7]}", lambda run: (run.algorithm, machine_of(run))),
        (lambda run: f"data {run.data_digest[:7]}", lambda run: (run.dataset, run.case, run.records)),
        (
            lambda run: f"options {digest_of(run.config.get('algorithm'), run.config.get('cluster'))[:7]}",
            lambda run: (run.algorithm, run.workers),
        ),
    ]
    differing = [
        describe
        for describe, within in aspects
        if any(len(set(map(describe, own))) > 1 for own in grouped(runs, within).values())
    ]
    return [", ".join(describe(run) for describe in differing) for run in runs]
