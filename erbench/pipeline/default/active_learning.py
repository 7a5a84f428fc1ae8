"""Which pairs are the most worth a label."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np

from erbench.core.kernels import Indices
from erbench.pipeline.classify.classifiers import scored
from erbench.pipeline.classify.self_training import SelfTraining
from erbench.pipeline.classify.trained_models import Linear
from erbench.pipeline.cluster.clusterers import Closure
from erbench.pipeline.cluster.thresholds import greedy_matching
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.labels import UNKNOWN
from erbench.pipeline.pairs import Pairs
from erbench.pipeline.pipe import Pipeline
from erbench.pipeline.stages import Scored, Vectors
from erbench.pipeline.workbench import Workbench

_BETWEEN_ROUNDS = 20
_LOOKED_AT = 5000


def questions(
    bench: Workbench, pipeline: Pipeline[Corpus, Vectors], learner: SelfTraining
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of records that are the most worth a label, by uncertainty sampling.

    The caller adds each answer to `bench.labels`. Nothing that follows from those is asked, and the model is trained
    further after every 20 questions.
    """
    vectors, asked = bench.run(pipeline).output, set()
    model = learner.trained(vectors, bench.context(pipeline))
    while isinstance(model, Linear):
        context, busy = bench.context(pipeline), set[int]()
        current = scored(vectors, model, context)
        for row in _most_uncertain(
            current, learner.guide.run(current, context).components, isinstance(learner.guide, Closure)
        ):
            pair = vectors.pairs.take(slice(row, row + 1))
            one, other = int(pair.ones[0]), int(pair.others[0])
            if row not in asked and not busy & {one, other} and bench.labels.verdicts(pair)[0] == UNKNOWN:
                asked.add(row)
                busy |= {one, other}
                yield one, other
                if len(busy) == 2 * _BETWEEN_ROUNDS:
                    break
        if not busy:
            return
        model = learner.resumed(vectors, bench.context(pipeline), model)


def _most_uncertain(current: Scored, clusters: Indices, is_link: bool) -> list[int]:
    """In turns, the weakest pair that holds a cluster together, and the strongest that lies between two."""
    ends = Pairs(clusters[current.pairs.ones], clusters[current.pairs.others])
    inside, is_open = np.flatnonzero(ends.ones == ends.others), np.isfinite(current.logits)
    holding = inside[
        greedy_matching(np.zeros(len(clusters), np.int64), current.pairs.take(inside), current.logits[inside])
    ]
    holding = holding[is_open[holding]]
    weakest = holding[np.argsort(current.logits[holding], kind="stable")[:_LOOKED_AT]]
    if is_link:  # there a pair hardly matters if both its records have a better one
        best = np.full(len(clusters), -np.inf, np.float32)
        for records in current.pairs:
            np.maximum.at(best, records, current.logits)
        is_open &= current.logits >= np.minimum(best[current.pairs.ones], best[current.pairs.others])
    between = np.flatnonzero((ends.ones != ends.others) & is_open)
    strongest = between[np.argsort(-current.logits[between], kind="stable")[:_LOOKED_AT]]
    strongest = strongest[np.sort(np.unique(ends.take(strongest).keys(), return_index=True)[1])]
    return [int(row) for row in chain.from_iterable(zip_longest(weakest, strongest)) if row is not None]
