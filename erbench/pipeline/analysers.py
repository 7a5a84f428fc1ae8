"""The figures of each pipe, after Wilcke's Fig. 2. Those that need the truth are given where there is gold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from erbench.core.kernels import Indices, Similarities
from erbench.entities.components import components_of, size_counts
from erbench.metrics.scores import Score, pairs_among
from erbench.model.pairs import Pairs
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.stages import Candidates, Clusters, Examples, Scored, Vectors

Figures = dict[str, int | float]


class Analysis(NamedTuple):
    """One pipe's figures in a run, with the time that the pipe took and the time that measuring them took."""

    pipe: str
    figures: Figures
    seconds: float
    analyser_seconds: float
    is_cached: bool = False


def analyse(given: Any, stage: Any, context: RunContext) -> Figures:
    """The figures of the pipe that made `stage` out of `given`, by name. `given` is None for reading the inputs."""
    gold = context.gold
    match stage:
        case Corpus():
            true = _true_pairs(gold) if given is None else None
            return corpus_figures(len(stage), stage.cells.width, missing_cells(stage), true)
        case Candidates():
            groups = np.unique(context.groups(stage.corpus), return_counts=True)[1]
            right = _right(gold, stage.pairs)
            closed = pairs_in_closure(len(stage.corpus), right) if gold is not None else 0
            every = pairs_among([len(stage.corpus)]) - pairs_among(groups)
            return candidate_figures(len(stage.pairs.ones), every, len(right.ones), closed, _true_pairs(gold))
        case Vectors():
            return vector_figures(len(stage.pairs.ones), len(stage.values), missing_values(stage.values))
        case Examples():
            matches = int(stage.is_match[stage.training].sum() + stage.is_match[stage.test].sum())
            return {"training pairs": len(stage.training), "test pairs": len(stage.test), "matches": matches}
        case Scored():
            matched = stage.pairs.take(stage.logits >= 0)
            figures = match_figures(len(matched.ones), len(_right(gold, matched).ones), _true_pairs(gold))
            return (errors(given, stage) if isinstance(given, Examples) else {}) | figures
        case Clusters():
            shared = 0 if gold is None else shared_pairs(stage.components, gold.clusters)
            return cluster_figures(size_counts(stage.components), shared, _true_pairs(gold))
    return {}


# The figures come from counts, which workers can take of their shares and add up. `true` is the gold's number of
# pairs, or None with no gold, and `right` is how many of a pipe's pairs are among those.


def corpus_figures(records: int, columns: int, missing: int, true: int | None) -> Figures:
    """The figures of reading and of `preprocess`."""
    figures: Figures = {"records": records, "columns": columns, "missing cells": missing}
    return figures if true is None else figures | {"gold pairs": true}


def candidate_figures(candidates: int, every: int, right: int, closed: int, true: int | None) -> Figures:
    """The figures of a blocker, with the recall of a perfect classifier: alone, as in the paper, and after closure."""
    figures = {
        "candidates": candidates,
        "all pairs": every,
        "reduction ratio": 1 - candidates / every if every else 0.0,
    }
    if true is None:
        return figures
    recalls = {"best possible recall": right, "after closure": closed}
    return figures | {name: Score.of(count, count, count, true).recall for name, count in recalls.items()}


def vector_figures(vectors: int, features: int, missing: int) -> Figures:
    """The figures of a comparison."""
    return {"vectors": vectors, "features": features, "missing values": missing}


def match_figures(matches: int, right: int, true: int | None) -> Figures:
    """The figures of a classifier that gives so many pairs a probability of 0.5 or more."""
    return {"pairs at 0.5 or more": matches} | _scores(matches, right, true)


def cluster_figures(sizes: Mapping[int, int], right: int, true: int | None) -> Figures:
    """The figures of a clustering, from the number of entities of each size."""
    several = {size: count for size, count in sizes.items() if size > 1}
    clusters, records = sum(several.values()), sum(size * count for size, count in several.items())
    figures = {"clusters": clusters, "mean size": records / max(clusters, 1), "largest": max(sizes, default=0)}
    return figures | _scores(sum(pairs_among([size]) * count for size, count in several.items()), right, true)


def missing_cells(corpus: Corpus) -> int:
    """How many of a corpus's cells are missing."""
    return sum(cells.null_count() for cells in corpus.cells)


def missing_values(values: Similarities) -> int:
    """How many of some similarities are missing."""
    return sum(int(np.count_nonzero(np.isnan(row))) for row in values)


def pairs_in_closure(records: int, pairs: Pairs) -> int:
    """The number of pairs in the transitive closure of some pairs among so many records."""
    return pairs_among(np.bincount(components_of(records, *pairs)))


def shared_pairs(clusters: Indices, gold: Indices) -> int:
    """The number of pairs that both of two partitions put together."""
    return pairs_among(np.unique(clusters.astype(np.int64) << 32 | gold, return_counts=True)[1])


def errors(examples: Examples, scored: Scored) -> Figures:
    """The shares of the training set and of the test set that a classifier gets wrong."""
    is_wrong = (scored.model_logits >= 0) != examples.is_match
    sets = {"training error": examples.training, "test error": examples.test}
    return {name: float(is_wrong[rows].mean()) for name, rows in sets.items() if len(rows)}


def _true_pairs(gold: Labels | None) -> int | None:
    return None if gold is None else pairs_among(np.bincount(gold.clusters))


def _right(gold: Labels | None, pairs: Pairs) -> Pairs:
    return pairs.take(slice(0) if gold is None else gold.clusters[pairs.ones] == gold.clusters[pairs.others])


def _scores(claimed: int, right: int, true: int | None) -> Figures:
    if true is None:
        return {}
    score = Score.of(right, claimed, right, true)
    return {"precision": score.precision, "recall": score.recall, "F1": score.f1}
