"""Runs, gathered into the rows of a report."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median, median_high
from typing import TypeVar

import numpy as np

from erbench.experiments.report.line_styles import styles_of
from erbench.experiments.report.setting_labels import grid_labels, machine_of, setting_labels
from erbench.experiments.runner.runs_file import Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

QUESTION_HEADER = ("data", "case", "records")
FITTED_SIZES = 3
"""An exponent is fitted to the largest ones, where the start-up counts the least."""
_TIE = 1.05
"""Times within this factor of each other cannot be told apart."""
_MOST_OTHER_LOAD = 0.4
"""In cores. A large machine bears more: a tenth of its own."""


@dataclass
class ResultRow:
    """The repeats of one run that ended alike."""

    repeats: list[Run]
    setting: str = ""
    """Its machine, clock, code, data or options, where those differ. Runs of two settings are never pooled."""
    grid_point: str = ""
    """A short name for its point of a grid."""
    slowdown: float | None = None
    """Its time over that of the fastest right answer to the same question under the same conditions."""
    style: int = 0
    """Chooses its label's colour and marker, which are the same in every figure."""
    stopped_rivals: Sequence["ResultRow"] = ()
    """The rows that met a limit on the same question."""

    @property
    def run(self) -> Run:
        """The first repeat, which stands for all in everything but time and memory."""
        return self.repeats[0]

    @property
    def label(self) -> str:
        """The competitor's name, with its setting if the report has several."""
        name = f"{self.entry} ({self.grid_point})" if self.grid_point else self.run.algorithm
        remarks = ", ".join(filter(None, [self.setting, "lower bound" if self.is_bound else ""]))
        return f"{name} ({remarks})" if remarks else name

    @property
    def entry(self) -> str:
        """The competitor's name without its point of a grid."""
        return str(self.run.declared["entry"])

    @property
    def is_bound(self) -> bool:
        """Whether it was only timed, and gave no answer."""
        return not self.run.declared["gives_answer"]

    @property
    def is_ranked(self) -> bool:
        """Whether it may be called the fastest."""
        return not (self.is_bound or self.run.is_approximate)

    @property
    def met_a_limit(self) -> bool:
        """Whether it ran out of time or memory."""
        return self.run.status in ("timeout", "out_of_memory")

    @property
    def other_load(self) -> float:
        """The cores that other processes kept busy in at least half of the repeats, or 0 if that is harmless."""
        load = median_high(run.other_load or 0.0 for run in self.repeats)
        return load if load > max(_MOST_OTHER_LOAD, self.run.machine.get("cores", 1) / 10) else 0.0

    @property
    def workers_used(self) -> int:
        """The workers that ran, or those that were asked for if the record of its tasks does not tell."""
        tasks = self.run.execution or {}
        if "workers" in tasks:
            return int(tasks["workers"])
        # Earlier releases counted only executors, and Hadoop has one for each host, however many tasks it runs.
        is_unknown = self.run.declared["runtime"] == "hadoop" and tasks.get("hosts") == 1
        return self.run.workers if is_unknown else int(tasks.get("executors", self.run.workers))

    @property
    def labels(self) -> str:
        """What its competitor had of the truth, in words, or nothing."""
        scores = self.run.scores or {}
        if count := scores.get("not_shown", {}).get("labels"):
            return f"{count:,} labelled pairs"
        if {"train", "valid"} & {*self.run.declared.get("keywords", ())}:
            return "the training and validation pairs"
        if self.run.declared.get("sees_gold"):
            return "the gold, to choose a threshold" if "chosen" in scores else "the gold"
        return ""

    @property
    def conditions(self) -> Hashable:
        """The machine, clock and data, which two rows must share for their times to be ranked."""
        return machine_of(self.run), self.run.config["clock"], self.run.data_digest

    @property
    def name(self) -> str:
        """The label, with the number of workers if there are several."""
        return f"{self.label} ×{self.run.workers}" if self.run.workers > 1 else self.label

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
    labelled = zip(runs, setting_labels(runs), grid_labels(runs), strict=True)
    singles = [ResultRow([run], setting, grid_point) for run, setting, grid_point in labelled]
    alike = grouped(singles, lambda row: (row.place, row.run.status, row.run.must_agree and row.run.fingerprint))
    rows = [replace(group[0], repeats=[row.run for row in group]) for group in alike.values()]
    tasks, by_label = [*grouped(rows, lambda row: row.question[:2])], grouped(rows, lambda row: row.label)
    rows.sort(key=lambda row: (tasks.index(row.question[:2]), row.run.records, [*by_label].index(row.label)))
    for group, style in zip(by_label.values(), styles_of([group[0].entry for group in by_label.values()]), strict=True):
        for row in group:
            row.style = style
    stopped = grouped((row for row in rows if row.met_a_limit), lambda row: row.question)
    for rivals in grouped(plotted(rows), lambda row: (row.question, row.conditions)).values():
        fastest = min((row.seconds for row in rivals if row.is_ranked), default=0) if are_comparable(rivals) else 0
        for row in rivals:
            row.slowdown = row.seconds / fastest if fastest and not row.is_bound else None
            row.stopped_rivals = stopped.get(row.question, [])
    return rows


def are_comparable(rows: Sequence[ResultRow]) -> bool:
    """Whether their times may be ranked, since none shared the machine with other work."""
    return not any(row.other_load for row in rows)


def fastest_of(rows: Sequence[ResultRow]) -> list[ResultRow]:
    """The row with the least time, and those that tie with it: their best repeat is about as fast as its worst."""
    ranked = sorted(rows, key=lambda row: row.seconds)
    return [row for row in ranked if row.times[0] <= _TIE * ranked[0].times[-1]]


def plotted(rows: Sequence[ResultRow], with_stopped: bool = False) -> list[ResultRow]:
    """The rows that count as results: those that ended `ok`, and of which no repeat was wrong.

    `with_stopped` keeps those that met a limit too.
    """
    spoilt = {row.place for row in rows if row.run.status == "wrong"}
    return [r for r in rows if (r.run.status == "ok" and r.place not in spoilt) or (with_stopped and r.met_a_limit)]


def wanting(figure: str, rows: Sequence[ResultRow]) -> Sequence[ResultRow]:
    """The rows, if the experiment of any of their runs lists this name under `figures`, and otherwise none."""
    return rows if any(figure in run.config["figures"] for row in rows for run in row.repeats) else []


def exponent(points: Iterable[tuple[float, float | None]]) -> float | None:
    """The slope of the least-squares line on logarithmic axes."""
    usable = np.log([(x, y) for x, y in points if x and y]).reshape(-1, 2)
    return float(np.polyfit(*usable.T, 1)[0]) if len(set(usable[:, 0])) > 1 else None  # type: ignore[call-overload]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that have each key, with keys and items in their first order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
