"""`explain` with no rules: why `dedupe` puts two records in one entity, or does not."""

from collections.abc import Sequence
from typing import Unpack

import networkx as nx
import numpy as np

from erbench.api.shell import LabelFiles, WorkbenchOptions, open_inputs, pipeline_spec
from erbench.model.pairs import Pairs
from erbench.pipeline.pipeline_file import PipelineLike
from erbench.pipeline.review.doubts import holding_pairs
from erbench.pipeline.review.reasons import PairReasons
from erbench.pipeline.review.weight_sums import whole_reasons
from erbench.source import Data
from erbench.source.input_names import record_number

MOST_PAIRS_EXPLAINED = 10


def explain_by_model(
    data: Data,
    ids: Sequence[str],
    pipeline: PipelineLike | None = None,
    labels: LabelFiles | None = None,
    **options: Unpack[WorkbenchOptions],
) -> tuple[dict[str, dict[str, int]], list[PairReasons]]:
    """Each id's entity with its size, and the pairs that explain it. The other parameters are `dedupe`'s.

    For two ids that is their own pair, and then the strongest chain between them if that is another. For one it is the
    strongest matches that hold its entity together, the nearest first.
    """
    opened = open_inputs(data, pipeline_spec(pipeline, options), labels, options)
    corpus = opened.inputs.corpus
    records = [record_number(record, corpus.ids.to_arrow(), corpus.sources) for record in ids]
    chosen = opened.clustering()[0]
    result = opened.bench.run(chosen).output
    clusters, tree = result.components, nx.empty_graph(records)
    holding = result.scored.pairs.take(holding_pairs(result.scored, clusters))
    bridges = result.bridges.pairs
    holding = Pairs.distinct(holding, bridges.take(clusters[bridges.ones] == clusters[bridges.others]))
    tree.add_edges_from(np.stack(holding.take(clusters[holding.ones] == clusters[records[0]]), 1).tolist())
    if len(records) == 1:
        edges = list(nx.bfs_edges(tree, records[0]))
    else:
        path = nx.shortest_path(tree, records[0], records[1]) if nx.has_path(tree, *records) else []
        edges = [(records[0], records[1]), *(nx.utils.pairwise(path) if len(path) > 2 else ())]
    ends = np.sort(np.array(edges[:MOST_PAIRS_EXPLAINED], np.int32).reshape(-1, 2))
    entities = {
        name: {corpus.ids[int(clusters[record])]: int((clusters == clusters[record]).sum())}
        for name, record in zip(ids, records, strict=True)
    }
    return entities, whole_reasons(result.scored, Pairs(*ends.T.copy()), corpus, opened.bench.context(chosen))
