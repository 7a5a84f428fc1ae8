"""Fitting a frozen model to plain transitive closure, which has neither competing partners nor votes against a join."""

import numpy as np

from erbench.core.kernels import Indices, Similarities
from erbench.entities.components import Components
from erbench.metrics import score
from erbench.model.evidence import Agreement, corrected_for_closure
from erbench.model.frozen_model import FrozenModel
from erbench.model.logits import log_odds, rounded_probability
from erbench.model.matcher import Matcher
from erbench.model.pairs import Pairs
from erbench.pipeline.classify.logistic import fitted_correction

_NEARLY_BEST, _CLEAR_GAIN = 0.002, 0.005
"""Of F1 against the entities that the closure is to be like."""
_LEAST_LOGIT, _MOST_PAIRS = -2, 30_000


def fitted_to_closure(model: FrozenModel, pairs: Pairs, values: Similarities, entities: Indices) -> FrozenModel:
    """The model with the threshold, and if that is not enough a correction, whose closure is most like these entities.

    `pairs` share one of its keys, and have the features `values`.
    """
    logits = Matcher(model).logits(values)
    threshold, likeness = _best_threshold(model.threshold, pairs, logits, entities)
    rows = np.flatnonzero(logits > _LEAST_LOGIT)
    is_joined = entities[pairs.ones[rows]] == entities[pairs.others[rows]]
    if likeness < 1 - _CLEAR_GAIN and is_joined.any():
        shown = np.concatenate([own[:: len(own) // _MOST_PAIRS + 1] for own in (rows[is_joined], rows[~is_joined])])
        is_match = entities[pairs.ones[shown]] == entities[pairs.others[shown]]
        correction = fitted_correction(logits[shown], Agreement.of(values[:, shown]), is_match)
        again = corrected_for_closure(logits.astype(np.float64), Agreement.of(values), correction)
        if (found := _best_threshold(0.5, pairs, again.astype(np.float32), entities))[1] > likeness + _CLEAR_GAIN:
            return model.model_copy(update={"threshold": found[0], "for_closure": correction})
    return model.model_copy(update={"threshold": threshold})


def _best_threshold(lowest: float, pairs: Pairs, logits: Similarities, entities: Indices) -> tuple[float, float]:
    """The least probability, from `lowest` up, whose closure is nearly the likest to the entities, and its F1."""
    tried, components, scores = log_odds(lowest) + np.arange(12.0, -0.1, -0.5), Components(len(entities)), []
    for least, most in zip(tried, [np.inf, *tried], strict=False):
        components.join(*pairs.take((logits >= least) & (logits < most)))
        found = score(components.labels(), entities)
        scores.append(found.pairwise.f1 if found.true_pairs or found.found_pairs else 1)
    best = np.flatnonzero(np.array(scores) >= max(scores) - _NEARLY_BEST)[-1]
    return lowest if best == len(tried) - 1 else rounded_probability(tried[best]), scores[best]
