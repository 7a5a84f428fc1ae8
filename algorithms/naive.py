"""The oracle: every pair of records, on plain Python definitions, and then networkx."""

import networkx as nx
import numpy as np

from erbench.algorithms import Closure
from erbench.core.progress import track
from erbench.features.oracle import pair_test
from erbench.rules import Rules
from erbench.source import Source


def naive(rules: Rules, source: Source) -> Closure:
    """Resolve by testing every pair of records, and taking the components of the match graph (Molnár §3.4).

    It uses no index, so the other algorithms are checked against it. Quadratic: for a few thousand records.
    """
    batches = list(source.batches())
    tests = [pair_test(feature, batches) for feature in source.features()]
    records = len(source)

    graph: nx.Graph[int] = nx.empty_graph(records)
    for one in track(range(records), "Comparing", records):
        for holds in tests:
            graph.add_edges_from((one, other) for other in range(one) if holds(one, other))

    components = np.empty(records, np.int32)
    for members in nx.connected_components(graph):
        components[list(members)] = min(members)
    return Closure(components, comparisons=len(tests) * records * (records - 1) // 2)
