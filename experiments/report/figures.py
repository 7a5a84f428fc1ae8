"""The figures of a report, after Molnár's Figs. 2 to 4."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from erbench.experiments.report.listings import sweep_of
from erbench.experiments.report.plots import Line, Plot
from erbench.experiments.report.rows import Row, grouped

Lines = Callable[..., list[Line]]


def plots_of(results: Sequence[Row], wanted: set[str]) -> Iterator[Plot]:
    styles = {label: style for style, label in enumerate(grouped(results, lambda row: row.label))}

    def lines(
        rows: Sequence[Row], x: Callable[[Row], float], y: Callable[[Row], Sequence[float]], dashes: str = "-"
    ) -> list[Line]:
        by_label = grouped((row for row in rows if y(row)), lambda row: row.label)
        return [Line(label, styles[label], {x(row): y(row) for row in own}, dashes) for label, own in by_label.items()]

    for (dataset, case), rows in grouped(results, lambda row: row.question[:2]).items():
        study = f"{dataset}, case {case}"
        if any(row.run.workers > 1 for row in rows):
            yield from _scaling(rows, lines, study)
        elif "growth" in wanted:
            growth = partial(lines, rows, lambda row: row.run.records)
            yield Plot(f"Time: {study}", "records", "seconds", growth(lambda row: row.times))
            yield Plot(f"Memory: {study}", "records", "peak MB", growth(lambda row: row.peaks))
        if "distribution" in wanted and (run := rows[-1].run).entity_sizes:
            sizes = Line(f"{run.entities:,} entities", 3, {size: [count] for size, count in run.entity_sizes}, "none")
            yield Plot(f"Entity sizes: {study}, {run.records:,} records", "records in the entity", "entities", [sizes])
    if "entity_size" in wanted:
        yield from _entity_size(results, lines)


def _entity_size(results: Sequence[Row], lines: Lines) -> Iterator[Plot]:
    def rounds(row: Row) -> list[float]:
        return [run.counters["rounds"] for run in row.repeats if run.counters.get("rounds")]

    for (sweep, records), rows in grouped(results, lambda row: (sweep_of(row), row.run.records)).items():
        title, dashes = (sweep, "-") if sweep else (f"the cases, {records:,} records", "none")
        marks = {} if sweep else _case_marks(rows)
        time = lines(rows, lambda row: row.mean_size, lambda row: row.times, dashes)
        yield Plot(
            f"Time by entity size: {title}", "mean entity size", "seconds", time, marks=marks, is_x_linear=not sweep
        )
        if counted := lines(rows, lambda row: row.largest_size, rounds, dashes):
            yield Plot(f"Rounds by entity size: {title}", "largest entity, s", "rounds", counted)


def _case_marks(rows: Sequence[Row]) -> dict[float, str]:
    """Cases whose mean sizes lie close together share a mark."""
    places = sorted({(row.mean_size, str(row.run.case)) for row in rows})
    marks: dict[float, str] = {}
    for size, case in places:
        near = next((other for other in marks if size - other < (places[-1][0] - places[0][0]) / 25), size)
        marks[near] = f"{marks[near]}, {case}" if near in marks else case
    return marks


def _scaling(results: Sequence[Row], lines: Lines, study: str) -> Iterator[Plot]:
    """Strong scaling for each input that ran on several sizes of cluster, and weak scaling if it was asked for."""
    distributed = [row for row in results if row.run.execution or row.run.workers > 1]
    studies = {
        f"Strong scaling: {study}, {records:,} records": rows
        for records, rows in grouped(distributed, lambda row: row.run.records).items()
        if len({row.run.workers for row in rows}) > 1
    }
    for row in distributed:
        if (each := row.run.config.get("records_per_worker")) and row.run.records == each * row.run.workers:
            studies.setdefault(f"Weak scaling: {study}, {each:,} records for each worker", []).append(row)
    for title, rows in studies.items():
        measured = lines(rows, lambda row: row.run.workers, lambda row: row.times)
        projected = lines(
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
