"""The match graph of an entity, as a picture."""

import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from erbench.splitting.match_graph import MatchGraph
from erbench.tables import replacing

MOST_DRAWN = 40
ENDINGS = (".svg", ".png", ".pdf")
# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart, and two more.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#56B4E9", "#000000", "#882255", "#888888")
_STYLE: Any = {"text.parse_math": False, "svg.hashsalt": "erbench", "svg.fonttype": "none"}


def draw(graph: MatchGraph, records: Sequence[int], marked: Sequence[int], out: Path) -> None:
    """Draw the first `MOST_DRAWN` of `records` and the values that link them, in the format that `out` ends in.

    The records in `marked` are highlighted, and a match that weighs less than 1 is dashed.
    """
    network = _network(graph, records[:MOST_DRAWN])
    places = nx.spring_layout(network, k=1.3 / np.sqrt(len(network)), iterations=500, seed=0, method="force")
    features = dict.fromkeys(facts["feature"] for _, facts in network.nodes(data=True) if "feature" in facts)
    colours = {feature: COLOURS[number % len(COLOURS)] for number, feature in enumerate(features)}

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a text in a script that the font lacks
        side = 2 + 1.2 * np.sqrt(len(network))
        figure = Figure(figsize=(1.3 * side + 1.5, side), layout="constrained")
        axes = figure.subplots()
        for one, other, edge in network.edges(data=True):
            dashes = "-" if edge["weight_of_match"] == 1 else "--"
            axes.plot(
                *zip(places[one], places[other], strict=True), dashes, color=colours[edge["feature"]], linewidth=1
            )
        for node, facts in network.nodes(data=True):
            if feature := facts.get("feature"):
                box, size = {"boxstyle": "square", "facecolor": "white", "edgecolor": colours[feature]}, 7
            else:
                box, size = {"boxstyle": "round,pad=0.4", "facecolor": "#FFF3B0" if node in marked else "#EEEEEE"}, 10
            x, y = places[node]
            axes.text(x, y, _printable(facts["text"]), ha="center", va="center", fontsize=size, bbox=box)
        axes.set(xlim=(-1.25, 1.25), ylim=(-1.1, 1.1))
        axes.set_title(f"The nearest {MOST_DRAWN} of {len(records):,} records" * (len(records) > MOST_DRAWN))
        axes.set_axis_off()
        if colours:
            lines = [Line2D([], [], color=colour) for colour in colours.values()]
            figure.legend(lines, map(_printable, colours), frameon=False, loc="outside right upper")
        with replacing(out) as draft:
            figure.savefig(draft, format=out.suffix[1:].lower(), dpi=150)


def _network(graph: MatchGraph, records: Sequence[int]) -> "nx.Graph[Hashable]":
    """Each record is joined to its tuples that link it, and each tuple to those that it matches.

    A line for each pair of records would hide everything once a few share a value.
    """
    network: nx.Graph[Hashable] = nx.Graph()
    network.add_nodes_from((record, {"text": graph.source.census().ids[record].as_py()}) for record in records)
    for record in records:
        for layer, own, theirs, weight in graph.steps(record):
            if set(layer.postings[theirs]).intersection(records) - {record}:
                name = layer.feature.name
                if "text" not in network.nodes.get((name, own), ()):
                    text = layer.feature.describe(graph.record(record), layer.digests[own])
                    network.add_node((name, own), text=text, feature=name)
                network.add_edge(record, (name, own), feature=name, weight_of_match=weight)
                if own != theirs:
                    network.add_edge((name, own), (name, theirs), feature=name, weight_of_match=weight)
    return network


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "�" for character in text[:36]) + "…" * (len(text) > 36)
