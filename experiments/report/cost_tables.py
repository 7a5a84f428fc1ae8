"""The tables of failures, time and memory that every study gets."""

from collections.abc import Sequence

from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import FITTED_SIZES, QUESTION_HEADER, ResultRow, exponent, grouped, plotted
from erbench.experiments.report.scaling import curves_of
from erbench.experiments.report.scaling_tables import scaling_tables


def with_cost_tables(rows: Sequence[ResultRow], of_studies: Sequence[ReportTable]) -> list[ReportTable]:
    """All the tables of a report in order: the studies' among those of costs, less any empty table or column."""
    results, leading, others = plotted(rows), [t for t in of_studies if t.leads], [t for t in of_studies if not t.leads]
    scaling = scaling_tables(curves_of(results))
    tables = [_failures(rows), *scaling, _growth(rows), *leading, _times(rows), _stages(results), *others]
    tables.append(_grid_points(rows))
    return [_without_empty_columns(table) for table in (*tables, _tasks(results)) if table.rows]


def sampling(rows: Sequence[ResultRow], subject: str) -> str:
    """A sentence on how many runs stand behind each result. `subject` starts it, as in `Each point`."""
    least, *others = sorted({len(row.repeats) for row in plotted(rows)} or {1})
    if not others:
        return f"{subject} is from a single run." if least == 1 else f"{subject} is the median of {least} repeats."
    single = ", or from a single run where no range is shown" if least == 1 else ""
    return f"{subject} is the median of up to {others[-1]} repeats{single}."


def _failures(rows: Sequence[ResultRow]) -> ReportTable:
    failed = [row for row in rows if row.run.status != "ok"]
    cells = [
        (*r.question_cells, r.name, r.run.status, r.run.error or f"checked by: {r.run.checked_by}") for r in failed
    ]
    return ReportTable("Runs that did not end ok", (*QUESTION_HEADER, "algorithm", "status", "cause"), cells)


def _times(rows: Sequence[ResultRow]) -> ReportTable:
    def cells(row: ResultRow) -> tuple[Cell, ...]:
        run, spread = row.run, (row.times[0], row.times[-1]) if len(row.repeats) > 1 else (None, None)
        costs = (
            row.seconds,
            *spread,
            row.slowdown,
            row.other_load or None,
            round(max(row.peaks)),
            run.comparisons,
            run.entities,
        )
        checked = "is approximate" if run.is_approximate else run.checked_by if run.fingerprint else ""
        return *row.question_cells, row.name, run.status, *costs, (run.fingerprint or "")[:12], checked, row.labels

    costs = "seconds", "least", "most", "× fastest", "other load", "peak MB", "comparisons", "entities"
    caption = f"{sampling(rows, 'Each time')} Equal fingerprints mean equal entities."
    return ReportTable(
        "Runs",
        (*QUESTION_HEADER, "algorithm", "status", *costs, "fingerprint", "checked by", "labels"),
        [*map(cells, rows)],
        caption,
    )


def _grid_points(rows: Sequence[ResultRow]) -> ReportTable:
    names = {row.label: row.run.algorithm for row in rows if row.grid_point != row.run.declared["grid_point"]}
    return ReportTable("Grid points", ("short name", "full name"), [*names.items()])


def _growth(rows: Sequence[ResultRow]) -> ReportTable:
    cells: list[dict[str, Cell]] = [
        {
            "data": dataset,
            "case": str(case),
            "algorithm": name,
            "exponent of time": exponent((row.run.records, row.seconds) for row in fitted),
            "of comparisons": exponent((row.run.records, row.run.comparisons) for row in fitted),
            "fitted from": fitted[0].run.records,
            "to": fitted[-1].run.records,
            "seconds there": fitted[-1].seconds,
            "limit": next((f"{row.run.status} at {row.run.records:,}" for row in series if row.met_a_limit), ""),
        }
        for ((dataset, case), name), series in grouped(rows, lambda row: (row.question[:2], row.name)).items()
        if len({row.run.records for row in series}) > 1 and (fitted := plotted(series)[-FITTED_SIZES:])
    ]
    caption = f"Slopes on logarithmic axes, over the {FITTED_SIZES} largest inputs. Below 1, start-up still counts."
    return ReportTable.of("Growth", cells, caption)


def _stages(results: Sequence[ResultRow]) -> ReportTable:
    largest = {(row.question[:2], row.name): row for row in results if row.run.stages}.values()
    cells = [
        (*r.question_cells, r.name, ", ".join(f"{name} {time:.2f}" for name, time in r.stages.items())) for r in largest
    ]
    return ReportTable(
        "Stages", (*QUESTION_HEADER, "algorithm", "seconds"), cells, "On each algorithm's largest input."
    )


def _tasks(results: Sequence[ResultRow]) -> ReportTable:
    def cells(row: ResultRow) -> tuple[Cell, ...]:
        run, tasks = row.run, row.run.execution or {}
        times = row.seconds, tasks["cpu_seconds"]
        costs = round(tasks["shuffle_bytes"] / 1e6), tasks["skew"], run.counters.get("rounds")
        return *row.question_cells, row.label, run.workers, row.workers_used, tasks["hosts"], *times, *costs

    header = "algorithm", "workers", "workers used", "hosts", "measured seconds", "task CPU seconds"
    return ReportTable(
        "Tasks",
        (*QUESTION_HEADER, *header, "shuffle MB", "skew", "rounds"),
        [cells(r) for r in results if r.run.execution],
    )


def _without_empty_columns(table: ReportTable) -> ReportTable:
    kept = [n for n in range(len(table.header)) if any(row[n] not in (None, "") for row in table.rows)]
    return ReportTable(
        table.name, [table.header[n] for n in kept], [[row[n] for n in kept] for row in table.rows], table.caption
    )
