"""The figures of time and memory that every study gets, after Molnár's Fig. 2."""

from collections.abc import Iterator, Sequence
from functools import partial

from erbench.experiments.report.plots import Plot, lines_of
from erbench.experiments.report.result_rows import ResultRow, grouped


def cost_figures(results: Sequence[ResultRow]) -> Iterator[Plot]:
    """For each data set and case, its growth with the records, if that is wanted and none ran on several workers."""
    wants_growth = is_wanted("growth", results)
    for (dataset, case), rows in grouped(results, lambda row: row.question[:2]).items():
        if wants_growth and all(row.run.workers == 1 for row in rows):
            task = f"{dataset}, case {case}"
            growth = partial(lines_of, rows, lambda row: row.run.records)
            yield Plot(f"Time: {task}", "records", "seconds", growth(lambda row: row.times))
            yield Plot(f"Memory: {task}", "records", "peak MB", growth(lambda row: row.peaks))


def is_wanted(figure: str, results: Sequence[ResultRow]) -> bool:
    """Whether the experiment of any of these runs lists a figure under `figures`."""
    return any(figure in run.config.get("figures", ["growth"]) for row in results for run in row.repeats)
