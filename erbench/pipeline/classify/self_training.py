"""A logistic regression that learns from the clusters of its own last round."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from erbench.core.base_model import Fraction
from erbench.core.kernels import Flags, Scores, Similarities
from erbench.core.progress import track
from erbench.errors import InputError
from erbench.model.pairs import Rows
from erbench.pipeline.classify.classifiers import Classifier, scored
from erbench.pipeline.classify.logistic import logistic_regression
from erbench.pipeline.classify.trained_models import Linear, with_flags
from erbench.pipeline.cluster.clusterers import Average, Closure
from erbench.pipeline.compare.vectors import WHOLE
from erbench.pipeline.engine import Engine
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.stages import Scored, Vectors

_STEEPNESS = 20
"""The slope of the first model: its odds grow e-fold with every 0.05 of cosine."""
_FEWEST_MATCHES = 20
_MARGIN = 2
"""Logits this near to 0 are near the decision boundary."""
_STRATUM_SIZE = 20_000
_LABEL_WEIGHT = 10


class SelfTraining(Classifier[Vectors]):
    """A classifier that needs no labels. It starts from the cosine of whole records, and learns what each column adds.

    In each of `rounds`, the clustering `guide` corrects the model's pairs: it adds those that follow from others, and
    drops those that lose to a better partner. Those corrections are what the next round learns from, along with the
    labels if there are any.
    """

    kind, takes = "self_training", (Vectors,)

    start: Fraction = 0.6
    """The cosine at which a pair is first taken for a match."""
    rounds: Annotated[int, Field(ge=0, le=100)] = 8
    guide: Average | Closure = Field(default_factory=Average)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        guide = value.get("guide") if isinstance(value, dict) else None
        for pipe in (Average, Closure):
            if isinstance(guide, dict) and pipe.kind in guide:
                return {**value, "guide": pipe.model_validate(guide[pipe.kind] or {})}
        return value

    def serialise(self) -> dict[str, Any]:
        return {self.kind: super().serialise()[self.kind] | {"guide": self.guide.serialise()}}

    def trained(self, stage: Vectors, context: RunContext) -> Linear:
        """Train up to two models, and return the one with fewer pairs near its decision boundary.

        Where pairs have no third record to vouch for them, a boundary that starts too high stays there. So with an
        `average` guide there is a second try, which for some rounds passes over the pairs just below the boundary.
        """
        careful = self._train(stage, context, None, [0] * self.rounds)
        if isinstance(self.guide, Closure) or not self.rounds:
            return careful
        bold = self._train(stage, context, careful, [_MARGIN] * self.rounds + [0])
        return min(careful, bold, key=lambda model: _crowding(model.logits(stage.values)))

    def resumed(self, stage: Vectors, context: RunContext, model: Linear) -> Linear:
        """Train `model` for one more round, so that it takes in new labels."""
        return self._train(stage, context, model, [0])

    def _train(self, stage: Vectors, context: RunContext, model: Linear | None, margins: list[int]) -> Linear:
        features, local = stage.comparison.features, replace(context, engine=Engine())
        if (WHOLE, "tfidf") not in features:
            raise InputError(f"`self_training` starts from whole records. Add '{WHOLE}': tfidf to `compare`.")
        prior = np.zeros(2 * len(features) + 1)
        prior[features.index((WHOLE, "tfidf"))], prior[-1] = _STEEPNESS, -_STEEPNESS * self.start
        weights = prior if model is None else np.append(np.transpose(model.weights), model.bias)
        for margin in track(margins, "Learning", len(margins)):
            current = scored(stage, Linear.of(weights[:-1], weights[-1]), local)
            # Second partners are told by calibrated logits, which the first guess does not have.
            guide = self.guide.model_copy(
                update={"unless": None} if weights is prior and isinstance(self.guide, Closure) else {}
            )
            # Labels move only the final thresholds. Here, each round would move them further the same way.
            clusters = (
                guide.settled(replace(current, logits=current.model_logits), local).run(current, local).components
            )
            is_match = clusters[stage.pairs.ones] == clusters[stage.pairs.others]
            if np.count_nonzero(is_match | np.isinf(current.logits)) < _FEWEST_MATCHES:
                break
            rows, counts = _stratified_sample(current, is_match, context.seed)
            counts[~is_match[rows] & (current.logits[rows] > -margin) & (current.logits[rows] < 0)] = 0
            if isinstance(self.guide, Closure) and self.guide.unless:
                # A record that lost to a better partner may be a second one, so it is no example of a non-match.
                sizes, (ones, others) = np.bincount(clusters), stage.pairs.take(rows)
                is_second = (sizes[clusters[ones]] == 1) != (sizes[clusters[others]] == 1)
                counts[is_second & (current.logits[rows] > 0)] = 0
            weights = logistic_regression(with_flags(stage.values[:, rows]), is_match[rows], counts, prior, weights)
        return Linear.of(weights[:-1], weights[-1])


def _crowding(logits: Similarities) -> float:
    return int((np.abs(logits) < _MARGIN).sum()) / max(int((logits > 0).sum()), 1)


def _stratified_sample(current: Scored, is_match: Flags, seed: int) -> tuple[Rows, Scores]:
    """A sample of each kind of pair, and how many pairs each one stands for."""
    rng, is_labelled, is_near = np.random.default_rng(seed), np.isinf(current.logits), current.logits > -6
    kinds = np.select([is_labelled, is_match, is_near], np.arange(3, dtype=np.int8), np.int8(3))
    rows, counts = [], []
    for kind, weight in enumerate((_LABEL_WEIGHT, 1, 1, 1)):
        own = np.flatnonzero(kinds == kind)
        rows.append(own if len(own) <= _STRATUM_SIZE else np.sort(rng.choice(own, _STRATUM_SIZE, replace=False)))
        counts.append(np.full(len(rows[-1]), weight * len(own) / max(len(rows[-1]), 1)))
    return np.concatenate(rows), np.concatenate(counts)
