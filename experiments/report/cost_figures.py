"""The figures of time and memory that every study gets, after Molnár's Fig. 2."""

from collections.abc import Iterator, Sequence
from functools import partial

from erbench.experiments.report.plots import Plot, lines_of
from erbench.experiments.report.result_rows import ResultRow, grouped


def cost_figures(results: Sequence[ResultRow]) -> Iterator[Plot]:
    """For each data set and case, its scaling if it ran on several workers, or else its growth if that is wanted."""
    wants_growth = is_wanted("growth", results)
    for (dataset, case), rows in grouped(results, lambda row: row.question[:2]).items():
        task = f"{dataset}, case {case}"
        if any(row.run.workers > 1 for row in rows):
            yield from _scaling(rows, task)
        elif wants_growth:
            growth = partial(lines_of, rows, lambda row: row.run.records)
            yield Plot(f"Time: {task}", "records", "seconds", growth(lambda row: row.times))
            yield Plot(f"Memory: {task}", "records", "peak MB", growth(lambda row: row.peaks))


def is_wanted(figure: str, results: Sequence[ResultRow]) -> bool:
    """Whether the experiment of any of these runs lists a figure under `figures`."""
    return any(figure in run.config.get("figures", ["growth"]) for row in results for run in row.repeats)


def _scaling(results: Sequence[ResultRow], task: str) -> Iterator[Plot]:
    """Strong scaling for each input that ran on several sizes of cluster, and weak scaling if it was asked for."""
    distributed = [row for row in results if row.run.execution or row.run.workers > 1]
    figures = {
        f"Strong scaling: {task}, {records:,} records": rows
        for records, rows in grouped(distributed, lambda row: row.run.records).items()
        if len({row.run.workers for row in rows}) > 1
    }
    for row in distributed:
        if (each := row.run.config.get("records_per_worker")) and row.run.records == each * row.run.workers:
            figures.setdefault(f"Weak scaling: {task}, {each:,} records for each worker", []).append(row)
    for title, rows in figures.items():
        measured = lines_of(rows, lambda row: row.run.workers, lambda row: row.times)
        projected = lines_of(
            rows,
            lambda row: row.run.workers,
            lambda r: [r.projected(r.run.workers)] if r.is_on_one_machine else [],
            "--",
        )
        both = [
            line._replace(label=f"{line.label}, {kind}")
            for kind, own in (("measured", measured), ("projected", projected))
            for line in own
        ]
        yield Plot(title, "workers", "seconds", both, sorted({row.run.workers for row in rows}))
