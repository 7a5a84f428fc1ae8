"""The tables and figures of entity sizes, after Molnár's Figs. 3 and 4."""

from collections.abc import Iterator, Sequence

from erbench.experiments.report.plots import Line, Plot, lines_of
from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import QUESTION_HEADER, ResultRow, exponent, grouped


def mean_size(row: ResultRow) -> float:
    """The records of an entity in a row's answer, on average."""
    return row.run.records / (row.run.entities or 1)


def largest_size(row: ResultRow) -> int:
    """The records of the largest entity in a row's answer, or 0 if it gave none."""
    return max((size for size, _ in row.run.entity_sizes), default=0)


def distribution_figures(results: Sequence[ResultRow]) -> Iterator[Plot]:
    """For each data set and case, how many entities have each size on the largest input."""
    for (dataset, case), rows in grouped(results, lambda row: row.question[:2]).items():
        if (run := rows[-1].run).entity_sizes:
            sizes = Line(f"{run.entities:,} entities", 3, {size: [count] for size, count in run.entity_sizes}, "none")
            title = f"Entity sizes: {dataset}, case {case}, {run.records:,} records"
            yield Plot(title, "records in the entity", "entities", [sizes])


def entity_size_tables(results: Sequence[ResultRow]) -> Iterator[ReportTable]:
    """Each run's time beside its entity sizes, and the exponents of time and rounds in each sweep."""

    def cells(row: ResultRow) -> tuple[Cell, ...]:
        servers = row.run.workers if row.run.workers > 1 else row.run.machine.get("cores", 1)
        bound = max(largest_size(row), 1) * row.run.records / servers
        sizes = mean_size(row), largest_size(row), row.run.counters.get("rounds")
        return *row.question_cells, row.name, *sizes, row.seconds, 1e6 * row.seconds / bound

    header = *QUESTION_HEADER, "algorithm", "mean size", "largest, s", "rounds", "seconds", "microseconds per sn/t"
    caption = (
        "Molnár §5 bounds the components' time by O(sn/t), for n records on t servers, or here cores. "
        "Where that is tight, the last column is constant."
    )
    yield ReportTable("Entity size", header, [*map(cells, results)], caption, leads=True)
    slopes = []
    for (sweep, name), own in grouped((r for r in results if _sweep_of(r)), lambda r: (_sweep_of(r), r.name)).items():
        rounds = exponent((mean_size(row), row.run.counters.get("rounds")) for row in own)
        slopes.append((sweep, name, exponent((mean_size(row), row.seconds) for row in own), rounds))
    caption = "Slopes on logarithmic axes, where only the mean entity size changes. The bound allows up to 1."
    yield ReportTable(
        "Growth with entity size", ("sweep", "algorithm", "exponent of time", "of rounds"), slopes, caption, leads=True
    )


def entity_size_figures(results: Sequence[ResultRow]) -> Iterator[Plot]:
    """Time against the mean entity size and rounds against the largest, over the cases and in each sweep."""

    def rounds(row: ResultRow) -> list[float]:
        return [run.counters["rounds"] for run in row.repeats if run.counters.get("rounds")]

    for (sweep, records), rows in grouped(results, lambda row: (_sweep_of(row), row.run.records)).items():
        title, dashes = (sweep, "-") if sweep else (f"the cases, {records:,} records", "none")
        marks = {} if sweep else _case_marks(rows)
        time = lines_of(rows, mean_size, lambda row: row.times, dashes)
        yield Plot(
            f"Time by entity size: {title}", "mean entity size", "seconds", time, marks=marks, is_x_linear=not sweep
        )
        if counted := lines_of(rows, largest_size, rounds, dashes):
            yield Plot(f"Rounds by entity size: {title}", "largest entity, s", "rounds", counted)


def _case_marks(rows: Sequence[ResultRow]) -> dict[float, str]:
    """Cases whose mean sizes lie close together share a mark."""
    places = sorted({(mean_size(row), str(row.run.case)) for row in rows})
    marks: dict[float, str] = {}
    for size, case in places:
        near = next((other for other in marks if size - other < (places[-1][0] - places[0][0]) / 25), size)
        marks[near] = f"{marks[near]}, {case}" if near in marks else case
    return marks


def _sweep_of(row: ResultRow) -> str:
    """What a row shares with those that differ from it only in the mean entity size, if that is swept."""
    words = row.run.dataset.split()
    others = [word for word in words if not word.startswith("mean_size=")]
    return f"{' '.join(others)}, case {row.run.case}, {row.run.records:,} records" if others != words else ""
