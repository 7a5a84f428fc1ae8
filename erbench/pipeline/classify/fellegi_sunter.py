"""Fellegi and Sunter's model, fitted by EM. It needs no labels."""

import logging
from typing import Annotated

import numpy as np
from pydantic import Field

from erbench.core.kernels import Counts, Scores
from erbench.errors import InputError
from erbench.model.levels import EQUAL, LEVEL_COUNT, MISSING, levels_of
from erbench.model.logits import probability
from erbench.model.pairs import Pairs
from erbench.pipeline.classify.classifiers import Classifier, TrainedModel
from erbench.pipeline.classify.trained_models import Levels
from erbench.pipeline.compare.similarities import RARITY_SCALE
from erbench.pipeline.compare.vectors import WHOLE
from erbench.pipeline.labels import UNKNOWN
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.stages import Vectors

_SAMPLE = 200_000
_FIRST_GUESS = np.array([0.02, 0.02, 0.02, 0.04, 0.1, 0.8])
"""The m probabilities that EM starts from: how often a match is at each level."""


class FellegiSunter(Classifier[Vectors]):
    """An unsupervised classifier that adds up a match weight, log(m/u), for each column's level of agreement.

    The level comes from the column's first measure, and a missing value weighs nothing. u, a level's probability among
    non-matches, comes from random pairs. For equal values it is that value's own frequency. m and the share of matches
    come from `rounds` of EM, where a pair that is no candidate counts as a non-match. Columns are taken as independent,
    so give it one for each thing.
    """

    kind, takes = "fellegi_sunter", (Vectors,)

    rounds: Annotated[int, Field(ge=1, le=1000)] = 25

    def trained(self, stage: Vectors, context: RunContext) -> TrainedModel:
        features, rng = stage.comparison.features, np.random.default_rng(context.seed)
        firsts = {column: row for row, (column, _) in reversed(list(enumerate(features))) if column != WHOLE}
        if not firsts or any((column, "rarity") not in features for column in firsts):
            raise InputError("`fellegi_sunter` weighs columns. Give `compare` some, and not `compare_by_role`.")
        rows, rarities = list(firsts.values()), [features.index((column, "rarity")) for column in firsts]
        if unread := [f"{how} of {what!r}" for row, (what, how) in enumerate(features) if row not in rows + rarities]:
            logging.getLogger(__name__).warning(
                f"`{self.kind}` weighs only each column's first measure, and not {', '.join(unread)}. "
                "Drop those, or use a classifier with a `training_set`."
            )
        records, candidates = max(len(stage.corpus), 1), len(stage.pairs.ones)
        random = Pairs.distinct(tuple(rng.integers(records, size=(2, _SAMPLE), dtype=np.int32)))
        u = _shares(levels_of(stage.comparison.values(stage.corpus, random)[rows]), None, 1 / 6)
        usual: list[float | None] = [None] * len(features)
        for row, level_probabilities in zip(rarities, u, strict=True):
            usual[row] = -np.log(level_probabilities[EQUAL]) / RARITY_SCALE

        sample = np.sort(rng.permutation(candidates)[:_SAMPLE])
        values, verdicts = stage.values[:, sample], context.labels.verdicts(stage.pairs.take(sample))
        levels, all_pairs = levels_of(values[rows]), max(records * (records - 1) / 2, 1) + 1
        m, matches = np.tile(_FIRST_GUESS, (len(rows), 1)), min(records / 10, all_pairs / 2)
        for _ in range(self.rounds):
            weights = np.zeros((len(features), LEVEL_COUNT))
            weights[rows, :MISSING] = np.log(m / u)
            model = Levels(bias=np.log(matches / (all_pairs - matches)), weights=weights.tolist(), usual_rarities=usual)
            posteriors = np.where(verdicts == UNKNOWN, probability(model.logits(values)), verdicts)
            m = _shares(levels, posteriors, _FIRST_GUESS)
            matches = max(posteriors.sum() * candidates / max(len(sample), 1), 0.5)
        return model


def _shares(levels: Counts, weights: Scores | None, prior: Scores | float) -> Scores:
    """For each column, each level's share among the pairs that have both values."""
    counts = np.array([np.bincount(row, weights, LEVEL_COUNT)[:MISSING] for row in levels]) + prior
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
