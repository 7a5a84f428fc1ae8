"""The graphs of the components study, each as an array with a row for each edge."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.errors import MissingColumnsError
from erbench.source import Source
from erbench.splitting.match_graph import MatchGraph
from erbench.tables import ReadOptions, open_input
from erbench.tables.text_columns import TextColumns, positions_of

Edges = NDArray[np.int64]


def chains(edges: int, seed: int, length: int = 16) -> Edges:
    """Paths of `length` vertices each. The last may be shorter.

    >>> chains(3, seed=0, length=3).tolist()
    [[0, 1], [1, 2], [3, 4]]
    """
    starts = np.arange(edges) + np.arange(edges) // (length - 1)
    return np.stack([starts, starts + 1], axis=1)


def stars(edges: int, seed: int, hubs: int = 4) -> Edges:
    """So many stars of one size, such as a dummy value makes.

    >>> stars(3, seed=0, hubs=2).tolist()
    [[0, 2], [1, 3], [0, 4]]
    """
    return np.stack([np.arange(edges) % hubs, np.arange(edges) + hubs], axis=1)


def power_law(edges: int, seed: int, exponent: float = 2.5) -> Edges:
    """A Chung-Lu graph, in which the share of vertices with degree k falls as k to the power of minus `exponent`.

    Both ends of an edge are drawn from half as many vertices as there are edges, with weights that give that law.
    """
    rng, vertices, graph = np.random.default_rng(seed), edges // 2 + 4, np.empty((0, 2), np.int64)
    while len(graph) < edges:
        ends = vertices * rng.random((edges, 2)) ** ((exponent - 1) / (exponent - 2))
        graph = simple(np.concatenate([graph, ends.astype(np.int64)]))
    return graph[:edges]


SHAPES: dict[str, Callable[..., Edges]] = {"chains": chains, "stars": stars, "power-law": power_law}


def matches(source: Source) -> Edges:
    """Every pair of a source's records that its rules match, by the records' numbers."""
    edge_lists = []
    for layer in MatchGraph(source, np.ones(len(source), bool)).layers:
        held = pl.DataFrame({"record": layer.occurrences[0], "tuple": layer.occurrences[1]})
        pairs = pl.DataFrame({"one": layer.pairs[0], "other": layer.pairs[1]})
        both = pairs.join(held, left_on="one", right_on="tuple").join(held, left_on="other", right_on="tuple")
        edge_lists.append(simple(both.select("record", "record_right").to_numpy().astype(np.int64)))
    graph = simple(np.concatenate(edge_lists))
    return graph[np.lexsort(graph.T)]  # a join gives its rows in any order


def replicated(graph: Edges, edges: int) -> Edges:
    """Disjoint copies of a graph, with so many edges in all. The last copy is cut short."""
    copies, places = np.divmod(np.arange(edges), len(graph))
    return np.asarray(graph[places] + copies[:, None] * (graph.max() + 1))


def read_edges(path: Path, ends: tuple[str, str]) -> Edges:
    """The edges in two columns of a table, whose cells are ids of any kind. A bad table raises `InputError`."""
    tables = open_input(path, lambda _: ends, ReadOptions()).tables
    try:
        rows = TextColumns(tables, lambda table: positions_of(table, ends))
    except MissingColumnsError as error:
        error.advice += " Name the two ends of an edge, as in +dataset.options.ends=[id1,id2]."
        raise
    ones, others = rows.columns
    rows.refuse(ones.is_null() | others.is_null(), "this edge has only one end", "Give it the other, or remove it.")
    ids = pl.concat([ones, others]).str.strip_chars()
    return simple(ids.rank("dense").cast(pl.Int64).to_numpy().reshape(2, -1).T)


def simple(graph: Edges) -> Edges:
    """The edges in their order and with the smaller end first, less loops and repeats.

    >>> simple(np.array([[2, 1], [3, 3], [1, 2], [0, 1]])).tolist()
    [[1, 2], [0, 1]]
    """
    smaller, larger = np.minimum(*graph.T), np.maximum(*graph.T)
    is_kept = pl.Series(smaller << 32 | larger).is_first_distinct().to_numpy() & (smaller != larger)
    return np.stack([smaller[is_kept], larger[is_kept]], axis=1)


def shuffled(graph: Edges, seed: int) -> Edges:
    """The same graph with its edges in a random order, and its vertices numbered at random from 0 with no gaps.

    So neither a number nor a place in the file says anything of the components.
    """
    rng, used = np.random.default_rng(seed), np.flatnonzero(np.bincount(graph.ravel()))
    numbers = np.empty(used[-1] + 1, np.int64)
    numbers[used] = rng.permutation(len(used))
    return numbers[graph.take(rng.permutation(len(graph)), axis=0)]
