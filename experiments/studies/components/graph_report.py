"""What the report says and draws of the components study."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median

from matplotlib.figure import Figure

from erbench.experiments.report.cost_answers import race_result
from erbench.experiments.report.line_styles import look_of
from erbench.experiments.report.plots import Drawing, new_figure
from erbench.experiments.report.report_table import Cell, ReportTable, as_text
from erbench.experiments.report.result_rows import ResultRow, are_comparable, grouped
from erbench.experiments.report.trade_offs import stopped_note


def _bars(results: Sequence[ResultRow], unit: str, values_of: Callable[[ResultRow], Sequence[float]]) -> Figure:
    """A panel for each graph, with a bar for each entrant: the median of its values, under a line for their range."""
    rows = [row for row in results if values_of(row)]
    graphs, names = grouped(rows, _graph_of), list(grouped(rows, lambda row: row.name))
    figure, panels = new_figure(len(graphs), height=0.35 + 0.15 * max(len(names), 3))  # or titles leave no room
    figure.supxlabel(unit, fontsize="medium")
    for axes, (graph, of_graph) in zip(panels, graphs.items(), strict=True):
        for row in of_graph:
            place, values = names.index(row.name), values_of(row)
            middle = median(values)
            axes.barh(place, middle, 0.7, color=look_of(row.style)["color"])
            axes.hlines(place, min(values), max(values), color="black", linewidth=0.8)
            axes.annotate(as_text(middle), (max(values), place), (3, 0), textcoords="offset points", va="center")
        axes.set_title(graph, fontsize="medium", loc="right")
        axes.set(xlim=(0, 1.3 * max(max(values_of(row)) for row in of_graph)), ylim=(len(names) - 0.4, -0.6))
        axes.set_xticks([])
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(left=False, gridOn=False)
        axes.spines["bottom"].set_visible(False)
    return figure


def graph_figures(results: Sequence[ResultRow]) -> list[Drawing]:
    """The seconds and the rounds of each entrant on each graph."""
    note = f"Each panel has its own scale. {stopped_note(results)}"
    measures: dict[str, Callable[[ResultRow], list[float]]] = {"seconds": lambda row: row.times, "rounds": _rounds}
    return [
        Drawing(f"{unit.capitalize()} by graph", unit, "entrant", partial(_bars, results, unit, values_of), note)
        for unit, values_of in measures.items()
        if any(map(values_of, results))
    ]


def graph_tables(results: Sequence[ResultRow]) -> list[ReportTable]:
    """A row for each graph: its size and components, and each entrant's seconds and rounds."""
    names = list(grouped(results, lambda row: row.name))
    rows: list[list[Cell]] = []
    for of_graph in grouped(results, lambda row: (row.question, row.run.data_digest)).values():
        run, by_name = of_graph[0].run, {row.name: row for row in of_graph}
        rows.append([run.dataset, run.records, run.data["vertices"], run.entities, run.entity_sizes[-1][0]])
        for row in map(by_name.get, names):
            rows[-1] += [row.seconds, row.run.counters.get("rounds")] if row else [None, None]
    costs = [f"{name}: {cost}" for name in names for cost in ("seconds", "rounds")]
    caption = "Each entrant counts its own kind of round, which may be one shuffle or several."
    return [
        ReportTable("Components", ["graph", "edges", "vertices", "components", "largest", *costs], rows, caption, True)
    ]


def graph_answers(results: Sequence[ResultRow]) -> Iterator[str]:
    """For the largest size of each graph, how the entrants on Spark or Hadoop compare. The others would hide them."""
    distributed = sorted((row for row in results if row.run.declared["runtime"]), key=lambda row: row.run.records)
    races = grouped(distributed, lambda row: (row.question, row.conditions, row.run.workers)).values()
    largest = {race[0].run.dataset: race for race in races if len(race) > 1 and are_comparable(race)}.values()
    for race in sorted(largest, key=lambda race: -race[0].run.records):
        hosts = max((row.run.execution or {}).get("hosts", 0) for row in race)
        place = {0: "", 1: " on one machine"}.get(hosts, f" on {hosts} hosts")
        yield f"On {_graph_of(race[0])}, of the distributed entrants{place}, {race_result(race)}"


def _graph_of(row: ResultRow) -> str:
    return f"{row.run.dataset}, {row.run.records:,} edges"


def _rounds(row: ResultRow) -> list[float]:
    return [row.run.counters["rounds"]] if "rounds" in row.run.counters else []
