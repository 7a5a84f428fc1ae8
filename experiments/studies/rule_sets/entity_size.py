"""The tables and figures of entity sizes, after Molnár's Figs. 3 and 4, where an experiment asks for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from erbench.experiments.report.cost_answers import listed
from erbench.experiments.report.plots import Line, Plot, lines_of
from erbench.experiments.report.report_table import Cell, ReportTable, as_text
from erbench.experiments.report.result_rows import QUESTION_HEADER, ResultRow, exponent, grouped, wanting


def mean_size(row: ResultRow) -> float:
    """The records of an entity in a row's answer, on average."""
    return row.run.records / (row.run.entities or 1)


def largest_size(row: ResultRow) -> int:
    """The records of the largest entity in a row's answer, or 0 if it gave none."""
    return max((size for size, _ in row.run.entity_sizes), default=0)


def tables(results: Sequence[ResultRow]) -> Iterator[ReportTable]:
    """Each run's time beside its entity sizes, and the exponents of time and rounds in each sweep."""

    def cells(row: ResultRow) -> tuple[Cell, ...]:
        servers = row.workers_used if row.run.workers > 1 else row.run.machine.get("cores", 1)
        bound = max(largest_size(row), 1) * row.run.records / servers
        sizes = mean_size(row), largest_size(row), row.run.counters.get("rounds")
        return *row.question_cells, row.name, *sizes, row.seconds, 1e6 * row.seconds / bound

    results = wanting("entity_size", results)
    header = *QUESTION_HEADER, "algorithm", "mean size", "largest, s", "rounds", "seconds", "microseconds per sn/t"
    caption = (
        "Molnár §5 bounds the components' time by O(sn/t), for n records on t servers, or here cores. "
        "Where that is tight, the last column is constant."
    )
    yield ReportTable("Entity size", header, [*map(cells, results)], caption, leads=True)
    slopes = []
    for (sweep, name), rows in grouped((r for r in results if _sweep_of(r)), lambda r: (_sweep_of(r), r.name)).items():
        rounds = exponent((mean_size(row), row.run.counters.get("rounds")) for row in rows)
        slopes.append((sweep, name, exponent((mean_size(row), row.seconds) for row in rows), rounds))
    caption = "Slopes on logarithmic axes, where only the mean entity size changes. The bound allows up to 1."
    yield ReportTable(
        "Growth with entity size", ("sweep", "algorithm", "exponent of time", "of rounds"), slopes, caption, leads=True
    )


def figures(results: Sequence[ResultRow]) -> Iterator[Plot]:
    """How many entities have each size; then time and rounds by entity size, over the cases and in each sweep."""

    def rounds(row: ResultRow) -> list[float]:
        return [run.counters["rounds"] for run in row.repeats if run.counters.get("rounds")]

    for row in _distributions(results):
        sizes = Line(f"{row.run.entities:,} entities", 3, {size: [n] for size, n in row.run.entity_sizes}, "none")
        title = "Entity sizes: {}, case {}, {:,} records".format(*row.question)
        yield Plot(title, "records in the entity", "entities", [sizes])
    results = wanting("entity_size", results)
    for (sweep, records), rows in grouped(results, lambda row: (_sweep_of(row), row.run.records)).items():
        title, dashes = (sweep, "-") if sweep else (f"the cases, {records:,} records", "none")
        marks = {} if sweep else _case_marks(rows)
        time = lines_of([*rows, *_stopped(rows)], mean_size, lambda row: row.times, dashes)
        axes = "mean entity size", "seconds"
        yield Plot(f"Time by entity size: {title}", *axes, time, marks=marks, is_x_linear=not sweep, marks_label="case")
        if counted := lines_of(rows, largest_size, rounds, dashes):
            yield Plot(f"Rounds by entity size: {title}", "largest entity, s", "rounds", counted)


def answers(results: Sequence[ResultRow]) -> Iterator[str]:
    """The entities of each case; then how each algorithm's time grows from the smallest entities to the largest."""
    for row in _distributions(results):
        yield (
            f"Under case {row.run.case}, {row.run.records:,} records of {row.run.dataset} are {row.run.entities:,} "
            f"entities. Their mean size is {as_text(mean_size(row))}, and the largest has {largest_size(row):,}."
        )
    of_cases = sorted(
        (row for row in wanting("entity_size", results) if not _sweep_of(row) and row.seconds), key=mean_size
    )
    series = sorted(grouped(of_cases, lambda row: (row.name, row.run.records)).values(), key=lambda s: s[0].run.records)
    largest = {rows[0].name: rows for rows in series if len(rows) > 1}.values()
    for (records, _, _), group in grouped(largest, lambda s: (s[0].run.records, s[0].run.case, s[-1].run.case)).items():
        first, last = group[0][0], group[0][-1]
        ratios = listed(
            f"{rows[0].name} takes {rows[-1].seconds / rows[0].seconds:.1f} times as long" for rows in group
        )
        yield (
            f"On {records:,} records, as the mean entity size grows from {as_text(mean_size(first))} in case "
            f"{first.run.case} to {as_text(mean_size(last))} in case {last.run.case}, {ratios}."
        )


def _distributions(results: Sequence[ResultRow]) -> list[ResultRow]:
    """The answer on the largest input of each data set and case."""
    largest = {row.question[:2]: row for row in wanting("distribution", results)}
    return [row for row in largest.values() if row.run.entity_sizes]


def _stopped(rows: Sequence[ResultRow]) -> list[ResultRow]:
    """The rivals that met a limit, each with the entities that it would have found."""
    return [
        replace(rival, repeats=[replace(run, entities=row.run.entities) for run in rival.repeats])
        for row in {row.question: row for row in rows}.values()
        for rival in row.stopped_rivals
    ]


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
