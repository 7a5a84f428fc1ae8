"""The figures of each pipe, after Wilcke's Fig. 2. Those that need the truth are given where there is gold."""

from typing import Any, NamedTuple

import numpy as np

from erbench.core.kernels import Flags
from erbench.entities.components import Components
from erbench.metrics import Score, score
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
            missing = sum(stage.cells.null_count().row(0))
            figures: Figures = {"records": len(stage), "columns": stage.cells.width, "missing cells": missing}
            return figures | ({"gold pairs": _true_pairs(gold)} if gold is not None and given is None else {})
        case Candidates():
            sizes = np.unique(context.groups(stage.corpus), return_counts=True)[1]
            every, found = _pairs_among(sizes.sum(keepdims=True)) - _pairs_among(sizes), len(stage.pairs.ones)
            figures = {"candidates": found, "all pairs": every, "reduction ratio": 1 - found / every if every else 0.0}
            return figures | ({} if gold is None else _recalls(gold, stage.pairs))
        case Vectors():
            missing = sum(int(np.count_nonzero(np.isnan(row))) for row in stage.values)
            return {"vectors": len(stage.pairs.ones), "features": len(stage.values), "missing values": missing}
        case Examples():
            matches = int(stage.is_match[stage.training].sum() + stage.is_match[stage.test].sum())
            return {"training pairs": len(stage.training), "test pairs": len(stage.test), "matches": matches}
        case Scored():
            figures = _errors(given, stage) if isinstance(given, Examples) else {}
            figures["pairs at 0.5 or more"] = int(np.count_nonzero(stage.logits >= 0))
            return figures | ({} if gold is None else _named(_score(gold, stage.pairs.take(stage.logits >= 0))))
        case Clusters():
            sizes = np.bincount(stage.components, minlength=1)
            several = sizes[sizes > 1]
            figures = {"clusters": len(several), "mean size": float(several.sum() / max(len(several), 1))}
            figures["largest"] = int(sizes.max())
            return figures | ({} if gold is None else _named(score(stage.components, gold.clusters).pairwise))
    return {}


def _recalls(gold: Labels, pairs: Pairs) -> Figures:
    """The recall of a perfect classifier on these candidates: alone, as in the paper, and after transitive closure."""
    closure = Components(gold.records)
    closure.join(*pairs.take(gold.clusters[pairs.ones] == gold.clusters[pairs.others]))
    closed = score(closure.labels(), gold.clusters).pairwise.recall
    return {"best possible recall": _score(gold, pairs).recall, "after closure": closed}


def _errors(examples: Examples, scored: Scored) -> Figures:
    def is_wrong(rows: Any) -> Flags:
        return np.asarray((scored.model_logits[rows] >= 0) != examples.is_match[rows])

    sets = {"training error": examples.training, "test error": examples.test}
    return {name: float(is_wrong(rows).mean()) for name, rows in sets.items() if len(rows)}


def _pairs_among(sizes: Any) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


def _true_pairs(gold: Labels) -> int:
    return _pairs_among(np.bincount(gold.clusters))


def _score(gold: Labels, pairs: Pairs) -> Score:
    right = int(np.count_nonzero(gold.clusters[pairs.ones] == gold.clusters[pairs.others]))
    return Score.of(right, len(pairs.ones), right, _true_pairs(gold))


def _named(found: Score) -> Figures:
    return {"precision": found.precision, "recall": found.recall, "F1": found.f1}
