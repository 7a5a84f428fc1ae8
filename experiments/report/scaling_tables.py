"""The tables of strong and weak scaling: of whole runs, and of each stage."""

from collections.abc import Iterator, Sequence

from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import grouped
from erbench.experiments.report.scaling import OUTSIDE_STAGES, Curve

_FIT = (
    "The serial share is a / (a + b) in Amdahl's law, where a record takes a + b / workers seconds. It is fitted to "
    "all sizes by least squares on the relative errors, with neither part below 0, and the misfit is its largest error."
)
_CAPTIONS = {
    "Strong": f"Speed-up is against the fewest workers, and efficiency is that over the growth in those used. {_FIT}",
    "Weak": "The records grow with the workers. Speed-up is in records a second against the fewest workers, and "
    f"efficiency is that over the growth in those used. {_FIT} A fixed cost does not count as serial here, since it is "
    "spread over ever more records.",
}


def scaling_tables(curves: Sequence[Curve]) -> Iterator[ReportTable]:
    """For each kind of scaling, a table with a row for each size of cluster, and one with a row for each stage."""
    for kind, of_kind in grouped(curves, lambda curve: curve.kind).items():
        by_workers = [cells for curve in of_kind for cells in _by_workers(curve)]
        yield ReportTable.of(f"{kind} scaling", by_workers, _CAPTIONS[kind])

        sizes = sorted({row.run.workers for curve in of_kind for row in curve.rows})
        times = (f"seconds on {size}" for size in sizes)
        header = "task", "size", "algorithm", "stage", *times, "speed-up", "efficiency, %", "serial share, %"
        caption = (
            "Wall seconds from the start of a stage's first task to the end of its last, with the rounds summed. "
            f"Speed-up and efficiency are those of the most workers. The time {OUTSIDE_STAGES} is the driver's, "
            "and that of starting jobs."
        )
        rows = [cells for curve in of_kind for cells in _by_stage(curve, sizes)]
        yield ReportTable(f"{kind} scaling by stage", header, rows, caption)


def _by_workers(curve: Curve) -> Iterator[dict[str, Cell]]:
    """The fit is of the whole curve, and stands in its last row."""
    seconds, misfit = curve.seconds, curve.misfit
    gains = zip(curve.rows, curve.speed_ups(seconds), curve.efficiencies(seconds), strict=True)
    for row, speed_up, efficiency in gains:
        has_fit = row is curve.rows[-1] and curve.has_grown
        yield {
            "data": row.run.dataset,
            "case": str(row.run.case),
            "records": row.run.records,
            "algorithm": curve.label,
            "workers": row.run.workers,
            "workers used": row.workers_used,
            "seconds": row.seconds,
            "speed-up": speed_up,
            "efficiency, %": 100 * efficiency,
            "rounds": row.run.counters.get("rounds"),
            "serial share, %": 100 * curve.law(seconds).serial_share if has_fit else None,
            "misfit, %": 100 * misfit if has_fit and misfit is not None else None,
        }


def _by_stage(curve: Curve, sizes: Sequence[int]) -> Iterator[tuple[Cell, ...]]:
    for stage, seconds in curve.stages.items():
        scaling: tuple[Cell, ...] = (None, None, None)
        if all(seconds) and curve.has_grown:
            shares = curve.efficiencies(seconds)[-1], curve.law(seconds).serial_share
            scaling = curve.speed_ups(seconds)[-1], *(100 * share for share in shares)
        by_size = dict(zip((row.run.workers for row in curve.rows), seconds, strict=True))
        yield curve.task, curve.size, curve.label, stage, *(by_size.get(size) or None for size in sizes), *scaling
