"""The settings of the blockers as points, and the tables and sentences that a report makes of them."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from erbench.experiments.report.cost_answers import listed, span
from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import ResultRow, grouped

BUDGET = 10
"""The candidates for each record within which blockers are ranked. `dedupe`'s default takes about 13."""
_WORTH_SAYING = 0.005


class BlockerPoint(NamedTuple):
    """What one setting of a blocker found on one data set."""

    row: ResultRow
    scores: Mapping[str, float]
    blocker: str
    """The name that all its settings share."""
    completeness: float
    """The share of the true pairs that are candidates."""
    candidates: float
    """For each record."""
    seconds: float
    """Of its whole run, at whatever rank it was cut."""


Race = Sequence[BlockerPoint]
"""The points on one data set and machine."""


def races_of(results: Sequence[ResultRow]) -> list[Race]:
    """The points of some runs, gathered by what they ran on."""
    points = []
    for row in results:
        blocker, scores = f"{row.entry} ({row.setting})" if row.setting else row.entry, row.run.scores
        for cut in (scores.get("by_rank") or [scores["candidates"]]) if scores else ():
            points.append(BlockerPoint(row, cut, blocker, cut["recall"], cut["pairs"] / row.run.records, row.seconds))
    return list(grouped(points, lambda point: (point.row.question, point.row.conditions)).values())


def best_within_budget(race: Race) -> dict[str, BlockerPoint]:
    """Each blocker's most complete setting within the `BUDGET`, if it has one there, from the most complete."""
    within = sorted((p for p in race if p.candidates <= BUDGET), key=lambda p: (-p.completeness, p.candidates))
    return {name: ranked[0] for name, ranked in grouped(within, lambda point: point.blocker).items()}


def _most_complete(best: Mapping[str, BlockerPoint]) -> str:
    most = max(round(point.completeness, 3) for point in best.values())
    names = sorted(name for name, point in best.items() if round(point.completeness, 3) == most)
    return f"a tie of {listed(names)}" if len(names) > 1 else names[0]


def budget_answers(races: Sequence[Race]) -> Iterator[str]:
    """Which blocker finds the most true pairs within the budget, and how long each takes for that."""
    bests, within = [best_within_budget(race) for race in races], f"Within {BUDGET} candidates for each record"
    names = list(dict.fromkeys(point.blocker for race in races for point in race))
    everywhere = [name for name in names if all(name in best for best in bests)]
    means = {name: mean(best[name].completeness for best in bests) for name in everywhere}
    ranked = sorted(means, key=lambda name: -means[name])
    if ranked:
        run, figures = races[0][0].row.run, listed(f"{means[name]:.3f} for {name}" for name in ranked)
        over = f"the mean pair completeness over {len(races)} data sets"
        subject = over if len(races) > 1 else f"the pair completeness on {run.records:,} records of {run.dataset}"
        yield f"{within}, {subject} is {figures}."
        closed = {name: mean(best[name].scores["after_closure"] for best in bests) for name in ranked}
        if any(closed[name] > means[name] + _WORTH_SAYING for name in ranked):
            figures = listed(f"{closed[name]:.3f} for {name}" for name in sorted(ranked, key=lambda n: -closed[n]))
            yield f"Counting the pairs that follow by transitive closure, it is {figures}."
    if len(races) > 1 and len(names) > 1 and any(bests):
        wins = grouped(filter(None, bests), _most_complete)
        won = (
            f"{name} on {listed(p.row.run.dataset for best in alike for p in best.values())}"
            for name, alike in wins.items()
        )
        yield f"The most complete within that budget is {'; '.join(won)}."
    if ranked:
        times = (f"{span([best[name].seconds for best in bests])} s for {name}" for name in ranked)
        yield f"Those settings take {listed(times)}."
    for name in names:
        if lacking := [race[0].row.run.dataset for race, best in zip(races, bests, strict=True) if name not in best]:
            yield f"{name} has no result within {BUDGET} candidates for each record on {listed(lacking)}."


def budget_table(races: Sequence[Race]) -> ReportTable:
    """A row for each data set, and a column for each blocker."""
    names = list(dict.fromkeys(point.blocker for race in races for point in race))
    cells: list[tuple[Cell, ...]] = []
    for race in races:
        run, best = race[0].row.run, best_within_budget(race)
        cells.append((run.dataset, run.records, *(best[name].completeness if name in best else None for name in names)))
    caption = (
        f"The pair completeness of each blocker's best setting among those with at most {BUDGET} candidates for each "
        "record. The gold chooses that setting, and a finer grid may find a better one."
    )
    return ReportTable("Completeness within the budget", ("data", "records", *names), cells, caption, leads=True)


def settings_table(races: Sequence[Race]) -> ReportTable:
    """A row for each point."""

    def cells(point: BlockerPoint) -> tuple[Cell, ...]:
        run, scores = point.row.run, point.scores
        rank = f"rank ≤ {scores['rank']}" if "rank" in scores else ""
        setting = ", ".join(filter(None, [point.row.grid_point, rank]))
        costs = scores["pairs"], point.candidates, point.seconds
        shares = scores["recall"], scores["after_closure"], scores["precision"], scores["reduction_ratio"]
        return run.dataset, run.records, point.blocker, setting, *costs, *shares

    header = "data", "records", "blocker", "setting", "candidates", "for each record", "seconds"
    scores = "pair completeness", "after closure", "pair quality", "reduction ratio"
    caption = (
        "After closure, a true pair also counts if a chain of true candidates connects it. Pair quality is the share "
        "of the candidates that are true, and the reduction ratio is the share of all pairs that are none."
    )
    return ReportTable("Blocking", (*header, *scores), [cells(p) for race in races for p in race], caption, leads=True)
