"""What several sizes of cluster show: speed-up, efficiency, the serial share, and what the method leaves out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from erbench.experiments.report.cost_answers import listed
from erbench.experiments.report.result_rows import ResultRow, are_comparable, grouped

OUTSIDE_STAGES = "outside the stages"


class Amdahl(NamedTuple):
    """Amdahl's law: on `w` workers, a record takes `serial + parallel / w` seconds."""

    serial: float
    parallel: float

    @classmethod
    def fitted(cls, workers: Sequence[int], seconds: Sequence[float]) -> "Amdahl":
        """The law with the least squared relative errors, and no negative part. The seconds must be above 0.

        >>> round(Amdahl.fitted([2, 4, 8], [55, 32.5, 21.25]).serial_share, 3)
        0.1
        """
        terms = np.column_stack([np.ones(len(workers)), 1 / np.array(workers)]) / np.array(seconds)[:, None]
        parts = np.linalg.lstsq(terms, np.ones(len(workers)))[0]
        if parts.min() < 0:  # then the other part alone fits best
            parts = np.where(parts < 0, 0, terms.sum(axis=0) / (terms**2).sum(axis=0))
        return cls(*parts.tolist())

    @property
    def serial_share(self) -> float:
        """The share of one worker's time that more workers do not shorten."""
        return self.serial / (self.serial + self.parallel)

    def seconds(self, workers: float) -> float:
        """The time that the law gives for so many workers."""
        return self.serial + self.parallel / workers


class Curve(NamedTuple):
    """One competitor's results on two or more sizes of cluster, from the smallest.

    Under strong scaling all have the same records, and under weak scaling the same records for each worker.
    """

    kind: Literal["Strong", "Weak"]
    rows: Sequence[ResultRow]

    @property
    def label(self) -> str:
        """The competitor's name in the report."""
        return self.rows[0].label

    @property
    def task(self) -> str:
        """The data set and the case, in words."""
        return "{}, case {}".format(*self.rows[0].question)

    @property
    def size(self) -> str:
        """The input's size, in words."""
        run = self.rows[0].run
        if self.kind == "Strong":
            return f"{run.records:,} records"
        return f"{run.records // run.workers:,} records for each worker"

    @property
    def workers(self) -> list[int]:
        """The workers that ran on each size, which may be fewer than were asked for."""
        return [row.workers_used for row in self.rows]

    @property
    def seconds(self) -> list[float]:
        """The median time on each size."""
        return [row.seconds for row in self.rows]

    @property
    def stages(self) -> dict[str, list[float]]:
        """Each stage's wall seconds on each size, and last the time outside them. A stage that did not run has 0."""
        names = dict.fromkeys(name for row in self.rows for name in row.stages)
        stages = {name: [row.stages.get(name, 0.0) for row in self.rows] for name in names}
        rest = [max(row.seconds - sum(row.stages.values()), 0.0) for row in self.rows]
        return stages | {OUTSIDE_STAGES: rest} if stages else {}

    def would_hold(self, row: ResultRow) -> bool:
        """Whether a row is of this competitor and task, with the records that the curve has for its workers."""
        first = self.rows[0]
        grown = first.run.records // first.run.workers * row.run.workers
        records = first.run.records if self.kind == "Strong" else grown
        return (row.label, row.question) == (self.label, (*first.question[:2], records))

    def speed_ups(self, seconds: Sequence[float]) -> list[float]:
        """For these times on each size, the records in a second over those of the smallest cluster."""
        costs = self._for_a_record(seconds)
        return [costs[0] / cost for cost in costs]

    def efficiencies(self, seconds: Sequence[float]) -> list[float]:
        """Each speed-up over the ideal one, which is the growth in workers."""
        return [up * self.workers[0] / size for up, size in zip(self.speed_ups(seconds), self.workers, strict=True)]

    def law(self, seconds: Sequence[float]) -> Amdahl:
        """Amdahl's law, fitted to these times on each size."""
        return Amdahl.fitted(self.workers, self._for_a_record(seconds))

    @property
    def misfit(self) -> float | None:
        """The largest relative error of the fitted law, or None for two sizes, which are too few to test it."""
        law, costs = self.law(self.seconds), zip(self.workers, self._for_a_record(self.seconds), strict=True)
        return max(abs(law.seconds(size) / cost - 1) for size, cost in costs) if len(set(self.workers)) > 2 else None

    @property
    def has_grown(self) -> bool:
        """Whether more workers ran on the largest size than on the smallest. Otherwise no law can be fitted."""
        return self.workers[-1] > self.workers[0]

    @property
    def answer(self) -> str:
        """The curve in two or three sentences."""
        asked, ratio = [row.run.workers for row in self.rows], self.seconds[-1] / self.seconds[0]
        shortfall = f" It asked for {listed(map(str, asked))} workers, and {listed(map(str, self.workers))} ran."
        if not self.has_grown:
            return f"Nothing is shown of how {self.label} scales on {self.size} ({self.task}).{shortfall}"
        is_faster = self.kind == "Strong" and ratio < 1
        finding = f"is {1 / ratio:.1f} times as fast" if is_faster else f"takes {ratio:.1f} times as long"
        return (
            f"From {self.workers[0]} to {self.workers[-1]} workers, {self.label} {finding} on {self.size} "
            f"({self.task}). Its efficiency is {self.efficiencies(self.seconds)[-1]:.0%}, and its serial share "
            f"{self.law(self.seconds).serial_share:.1%}.{'' if asked == self.workers else shortfall}"
        )

    def _for_a_record(self, seconds: Sequence[float]) -> list[float]:
        return [time / row.run.records for time, row in zip(seconds, self.rows, strict=True)]


def curves_of(results: Sequence[ResultRow]) -> list[Curve]:
    """The curves of strong scaling among a report's results, and then those of weak scaling."""
    distributed = [row for row in results if row.seconds and (row.run.execution or row.run.workers > 1)]
    labels = [*grouped(results, lambda row: row.label)]
    distributed.sort(key=lambda row: (labels.index(row.label), row.run.workers))
    grown = [r for r in distributed if r.run.records == (r.run.config.get("records_per_worker") or 0) * r.run.workers]
    strong = grouped(distributed, lambda row: (row.question, row.label))
    weak = grouped(grown, lambda row: (row.question[:2], row.label, row.run.records // row.run.workers))
    curves = [*(Curve("Strong", rows) for rows in strong.values()), *(Curve("Weak", rows) for rows in weak.values())]
    return [curve for curve in curves if len({row.run.workers for row in curve.rows}) > 1]


def caveats(curves: Sequence[Curve]) -> str:
    """What the method behind these curves leaves out. It is empty if the workers were machines of their own."""
    labels = {curve.label for curve in curves}
    said = grouped(((sentence, curve.label) for curve in curves for sentence in _caveats(curve)), lambda pair: pair[0])
    whose = {sentence: dict.fromkeys(label for _, label in pairs) for sentence, pairs in said.items()}
    return " ".join(
        sentence[0].upper() + sentence[1:] if len(names) == len(labels) else f"For {' and '.join(names)}, {sentence}"
        for sentence, names in whose.items()
    )


def _caveats(curve: Curve) -> list[str]:
    run = curve.rows[-1].run
    cores, is_started = run.machine.get("cores", "?"), run.separate_hosts is not None
    sentences = [] if run.execution else ["no task was recorded, so the workers are those that were asked for."]
    if not are_comparable(curve.rows):
        sentences += ["other work shared the machine, so the speed-up is not to be trusted."]
    if run.cpu_share:
        shares = listed(f"{share:g}" for share in np.atleast_1d(run.cpu_share))
        sentences += [
            f"all workers ran on one machine with {cores} cores, each held to {shares} of a core once it had started.",
            "the network and disks were not slowed, which flatters shuffles, and the driver was not limited.",
        ]
        if run.declared["runtime"] == "hadoop" and not run.separate_hosts:
            sentences += ["only the tasks were limited, and not Hadoop's own sort and shuffle."]
    elif is_started or (run.execution or {}).get("hosts") == 1:
        sentences += [
            f"all workers shared one machine with no cpu_share, so no speed-up can be expected past its {cores} cores."
        ]
    if is_started:
        own_hosts = "each worker had its own address and disk."
        sentences += [own_hosts if run.separate_hosts else "workers shared loopback and one disk."]
    return sentences
