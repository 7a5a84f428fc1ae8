"""Two ways to take an entity of the closure apart."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import polars as pl

from erbench.core.kernels import Indices
from erbench.core.threads import on_all_cores
from erbench.entities.components import Components, components_of
from erbench.errors import InputError
from erbench.features.condition import TOLERANCE
from erbench.features.user_code import UserCode
from erbench.splitting.match_graph import Groups, Layer, MatchGraph


class Match(NamedTuple):
    """Two records that match, as the user's split sees them: their ids, the weight, and the features that hold."""

    one: str
    other: str
    weight: float
    features: tuple[str, ...]


def cut_weak_bridges(graph: MatchGraph, least: float) -> Indices:
    """The components, without each match that weighs less than `least` and is the only way between its two sides.

    Where several features hold for a pair, they are taken as independent: it is wrong only if all of them are.
    """
    components = Components(len(graph.source))
    nothing = pl.DataFrame(schema={"one": pl.Int32, "other": pl.Int32, "weight": pl.Float64})
    edges = pl.concat([nothing, *on_all_cores(partial(_join_sure_matches, components, least), graph.layers)])
    doubt = (1 - pl.col("weight")).log().sum().exp()
    edges = edges.group_by("one", "other").agg(weight=1 - doubt)
    ends = np.stack([edges["one"].to_numpy(), edges["other"].to_numpy()])
    is_weak = (edges["weight"] < least - TOLERANCE).to_numpy()
    components.join(ends[0, ~is_weak], ends[1, ~is_weak])

    ends = components.labels()[ends[:, is_weak]]
    ends = ends[:, ends[0] != ends[1]]
    # In a tree every edge is a bridge, and most are in trees. Only the others need networkx.
    groups = components_of(len(graph.source), *ends)
    has_cycle = np.bincount(groups[ends[0]], minlength=len(groups)) >= np.bincount(groups, minlength=len(groups))
    weak: nx.MultiGraph[int] = nx.MultiGraph()
    weak.add_edges_from(ends[:, has_cycle[groups[ends[0]]]].T.tolist())
    bridges: list[Any] = list(nx.bridges(weak))
    weak.remove_edges_from(bridges)
    components.join(*np.array(list(weak.edges()), np.int32).reshape(-1, 2).T.copy())
    return components.labels()


def _join_sure_matches(components: Components, least: float, layer: Layer) -> pl.DataFrame:
    """Join one feature's matches that cannot be weak bridges, and return the others as weighted edges.

    The records of two matching tuples all match each other. Among three or more, no match is a bridge.
    """
    postings, light = layer.postings, np.flatnonzero(layer.weights < least - TOLERANCE)
    first, last = postings.items[postings.starts], postings.items[postings.starts + postings.sizes - 1]
    pairs = layer.pairs[:, light]
    corners = np.sort(np.concatenate([first[pairs], last[pairs]]), axis=0)
    is_lone = (postings.sizes[pairs] <= 2).all(axis=0) & ((np.diff(corners, axis=0) > 0).sum(axis=0) <= 1)
    sure, is_joined = np.delete(layer.pairs, light[is_lone], axis=1), np.zeros(len(first), np.bool_)
    is_joined[sure] = True
    records, tuples = (side[is_joined[layer.occurrences[1]]] for side in layer.occurrences)
    components.join(np.append(records, first[sure[0]]), first[np.append(tuples, sure[1])])
    edges = pl.DataFrame({"one": corners[0], "other": corners[3], "weight": layer.weights[light]}).filter(is_lone)
    return edges.filter(pl.col("one") != pl.col("other")).group_by("one", "other").max()


def split_by_the_user(graph: MatchGraph, components: Indices, code: UserCode) -> Indices:
    """Split each component with the user's function, and return each record's new component.

    Their function gets each entity of two or more records, in the order of the ids, and returns its parts.
    """
    ids: list[str] = graph.source.census().ids.to_pylist()
    cells = graph.cells(graph.source.rules.used)
    entities, parts = Groups(components, np.arange(len(components)), len(components)), components.copy()

    def matches(members: list[int]) -> Iterator[Match]:
        places = {record: place for place, record in enumerate(members)}
        for record in members:
            matched = graph.matches(record)
            for other in sorted(
                (other for other in matched if places.get(other, 0) > places[record]), key=places.__getitem__
            ):
                doubt = prod(1 - weight for weight in matched[other].values())
                yield Match(ids[record], ids[other], 1 - doubt, tuple(matched[other]))

    with code.calling() as split:
        for entity in np.flatnonzero(entities.sizes > 1).tolist():
            members = sorted(entities[entity], key=lambda record: (len(ids[record]), ids[record]))
            numbers = {ids[record]: record for record in members}
            groups = [list(group) for group in split({ids[n]: cells[n] for n in members}, matches(members))]
            if sorted(member for group in groups for member in group) != sorted(numbers):
                raise InputError(
                    f"{code.name} must put each id of an entity into exactly one part. "
                    f"For the entity of {ids[members[0]]!r}, it returned {str(groups)[:200]}."
                )
            for group in filter(None, groups):
                parts[[numbers[member] for member in group]] = numbers[group[0]]
    return parts
