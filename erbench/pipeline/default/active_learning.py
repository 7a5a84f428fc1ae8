"""Which pairs are the most worth a label."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from erbench.model import assumptions as assume
from erbench.model.pairs import Pairs
from erbench.pipeline.classify.classifiers import scored
from erbench.pipeline.classify.same_or_related import SameOrRelated, without_labels
from erbench.pipeline.cluster.clusterers import Closure
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.labels import UNKNOWN
from erbench.pipeline.pipe import Pipe, Pipeline
from erbench.pipeline.review.doubts import near_misses, weakest_joins
from erbench.pipeline.stages import Bridges, Clusters, Vectors
from erbench.pipeline.workbench import Workbench

_BETWEEN_ROUNDS = 20
"""The questions after which the records are clustered again, so that later ones take the answers into account."""


def questions(
    bench: Workbench, pipeline: Pipeline[Corpus, Vectors], learner: SameOrRelated, clustering: Sequence[Pipe[Any, Any]]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of records that are the most worth a label, by uncertainty sampling.

    They are in turns a weak pair that holds a cluster together, and a strong one between two clusters, which stands for
    the whole of both. The more records an answer bears on, the sooner it is asked. The caller adds each answer to
    `bench.labels`. Nothing that follows from those is asked, and after every 20 questions it clusters again.
    """
    vectors, asked = bench.run(pipeline).output, set()
    # The labels' correction is left out. It would turn the questions from the pairs by which it is itself judged.
    model = learner.trained(vectors, without_labels(vectors, bench.context(pipeline)))
    while True:
        context, busy = bench.context(pipeline), set[int]()
        stage: Any = scored(vectors, model, context)
        for pipe in clustering:
            stage = pipe.run(stage, context)
        doubts = _doubts(stage, is_link=isinstance(clustering[0], Closure))
        for one, other in filter(None, chain.from_iterable(zip_longest(*doubts))):
            pair, ends = Pairs(*np.array([[one], [other]], np.int32)), {one, other}
            # One answer may settle all else between two clusters, but a large cluster has many neighbours.
            if (one, other) not in asked and not ends <= busy and bench.labels.verdicts(pair)[0] == UNKNOWN:
                asked.add((one, other))
                busy |= ends
                yield one, other
                if len(asked) % _BETWEEN_ROUNDS == 0:
                    break
        if not busy:
            return


def _doubts(result: Clusters, is_link: bool) -> list[list[tuple[int, int]]]:
    """The pairs inside clusters and those between, each by how many wrong pairs their answers are expected to mend."""
    scores, clusters = result.scored, result.components
    rows = np.append(weakest_joins(scores, clusters), near_misses(scores, clusters, is_link))
    pairs, logits = Bridges.of(result.bridges, Bridges(scores.pairs.take(rows), scores.logits[rows]))
    sizes, ends = np.bincount(clusters), Pairs(clusters[pairs.ones], clusters[pairs.others])
    is_inside = ends.ones == ends.others
    stakes = np.where(is_inside, sizes[ends.ones] - 1, sizes[ends.ones] * sizes[ends.others])
    order = np.argsort(-np.log(stakes) + np.where(is_inside, logits, -logits).clip(0), kind="stable")
    between = order[~is_inside[order]]
    between = between[np.sort(np.unique(ends.take(between).keys(), return_index=True)[1])]
    # The strongest pair between two clusters is often a stray record and its like. Their heads speak for the whole.
    heads, ranked = np.zeros(len(sizes), np.int32), np.argsort(scores.degrees(), kind="stable")
    heads[clusters[ranked]] = ranked
    speakers = np.where(sizes[clusters] >= assume.LARGE, heads[clusters], np.arange(len(clusters)))
    sides = np.array(pairs.take(order[is_inside[order]])), np.sort(speakers[np.array(pairs.take(between))], axis=0)
    return [list(zip(*side.tolist(), strict=True)) for side in sides]
