"""The match graph of an entity, as a picture."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from erbench.splitting.match_graph import MatchGraph
from erbench.tables import replacing

MOST_DRAWN = 40
ENDINGS = (".svg", ".png", ".pdf")
# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#56B4E9", "#000000")


def draw(graph: MatchGraph, records: Sequence[int], marked: Sequence[int], out: Path) -> None:
    """The first of these records, with a line for each feature that holds between two. A doubtful one is dashed."""
    shown, ids = list(records[:MOST_DRAWN]), graph.source.census().ids
    matches = {
        (one, other): weights
        for one in shown
        for other, weights in graph.matches(one).items()
        if one < other and other in shown
    }
    network: nx.Graph[int] = nx.empty_graph(shown)
    network.add_edges_from(matches)
    layout = nx.spring_layout(network, k=1.2 / np.sqrt(len(shown)), iterations=300, seed=0)
    places = {record: (float(x), float(y)) for record, (x, y) in layout.items()}
    holding = [
        layer.feature.name for layer in graph.layers if any(layer.feature.name in own for own in matches.values())
    ]
    colours = {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(holding)}

    side = 4 + np.sqrt(len(shown))
    with (
        matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "erbench", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # an id in a script that the font lacks
        figure = Figure(figsize=(side + 1.5, side), layout="constrained")
        axes = figure.subplots()
        for (one, other), weights in matches.items():
            for number, (name, weight) in enumerate(weights.items()):
                bend = f"arc3,rad={0.12 * (number - (len(weights) - 1) / 2)}"
                style: dict[str, Any] = {
                    "color": colours[name],
                    "linestyle": "-" if weight == 1 else "--",
                    "linewidth": 1.5,
                }
                axes.add_patch(
                    FancyArrowPatch(places[one], places[other], arrowstyle="-", connectionstyle=bend, **style)
                )
        for record in shown:
            box = {"boxstyle": "round,pad=0.4", "facecolor": "#FFF3B0" if record in marked else "white"}
            axes.text(*places[record], _printable(ids[record].as_py()), ha="center", va="center", bbox=box)
        axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
        axes.set_title(f"The nearest {len(shown)} of {len(records):,} records" if len(records) > len(shown) else "")
        axes.set_axis_off()
        if colours:
            lines = [Line2D([], [], color=colour) for colour in colours.values()]
            figure.legend(lines, map(_printable, colours), frameon=False, loc="outside right upper")
        with replacing(out) as draft:
            figure.savefig(draft, format=out.suffix[1:].lower(), dpi=150)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "�" for character in text[:30]) + "…" * (len(text) > 30)
