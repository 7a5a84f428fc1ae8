"""Trained models, as plain numbers. Whichever library trained one, this code applies it, and JSON holds it."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from erbench.core.base_model import Model
from erbench.core.kernels import Scores, Similarities, kernel
from erbench.model.levels import LEVEL_COUNT, levels_of
from erbench.pipeline.compare.similarities import RARITY_SCALE

FOR_MISSING = -1.0
"""What a tree sees, so that one split tells missing from different."""


def with_flags(values: Similarities) -> Scores:
    """A row for each pair: its values with 0 for missing ones, and then a flag for each that is missing."""
    return np.concatenate([np.nan_to_num(values), np.isnan(values)], dtype=np.float64).T


class Linear(Model):
    """A linear model, as logistic regression and a linear SVM give: the logit is a weighted sum of the features."""

    form: Literal["linear"] = "linear"
    bias: FiniteFloat
    weights: list[tuple[FiniteFloat, FiniteFloat]]
    """For each feature, the weight of its value, and what is added instead where it is missing."""

    @classmethod
    def of(cls, weights: Scores, bias: float) -> "Linear":
        """Make the model from a flat array, which has a weight for each column that `with_flags` gives."""
        return cls(bias=float(bias), weights=list(zip(*np.reshape(weights, (2, -1)).tolist(), strict=True)))

    @property
    def width(self) -> int:
        """The number of features that the model expects."""
        return len(self.weights)

    def logits(self, values: Similarities) -> Similarities:
        """The logit of a match for each pair, from similarities with a row for each feature."""
        logits = np.full(values.shape[1], self.bias, np.float32)
        for row, (weight, if_missing) in zip(values, self.weights, strict=True):
            _add_weighted(row, weight, if_missing, logits)
        return logits


class Levels(Model):
    """A table of match weights, as Fellegi-Sunter and naive Bayes give: each feature adds that of its level."""

    form: Literal["levels"] = "levels"
    bias: FiniteFloat
    weights: list[Annotated[list[FiniteFloat], Field(min_length=LEVEL_COUNT, max_length=LEVEL_COUNT)]]
    """The match weight for each feature and level of agreement."""
    usual_rarities: list[FiniteFloat | None]
    """For a `rarity` feature, the rarity at which equal values weigh as given. A rarer one adds more. Else None."""

    @model_validator(mode="after")
    def _is_whole(self) -> "Levels":
        if len(self.weights) != len(self.usual_rarities):
            raise ValueError("its lists differ in length.")
        return self

    @property
    def width(self) -> int:
        """The number of features that the model expects."""
        return len(self.weights)

    def logits(self, values: Similarities) -> Similarities:
        """The logit of a match for each pair, from similarities with a row for each feature."""
        logits = np.full(values.shape[1], self.bias, np.float32)
        for row, weights, usual in zip(values, self.weights, self.usual_rarities, strict=True):
            logits += np.array(weights, np.float32)[levels_of(row)]
            if usual is not None:
                logits += np.where(row > 0, (row - usual) * RARITY_SCALE, 0)
        return logits


Node = tuple[int, FiniteFloat, int, int]
"""A feature, a value, and the nodes for up to that value and for above it. In a leaf: -1, and the logit to add."""


class Trees(Model):
    """Decision trees over `width` features: the logit is `bias` plus the value of one leaf of each tree."""

    form: Literal["trees"] = "trees"
    bias: FiniteFloat
    width: int
    trees: list[Annotated[list[Node], Field(min_length=1)]]

    @model_validator(mode="after")
    def _leads_to_leaves(self) -> "Trees":
        """The kernel trusts these numbers, and a file may be anyone's."""
        for nodes in self.trees:
            for at, (feature, _, *children) in enumerate(nodes):
                if feature != -1 and not (
                    0 <= feature < self.width and at < min(children) <= max(children) < len(nodes)
                ):
                    raise ValueError("a tree's node leads nowhere.")
        return self

    def logits(self, values: Similarities) -> Similarities:
        """The logit of a match for each pair, from similarities with a row for each feature."""
        logits, filled = np.full(values.shape[1], self.bias, np.float32), np.nan_to_num(values, nan=FOR_MISSING)
        for nodes in self.trees:
            _add_leaves(filled, np.array(nodes, np.float64), logits)
        return logits


@kernel
def _add_weighted(values: Similarities, weight: float, if_missing: float, logits: Similarities) -> None:
    for pair in range(len(logits)):
        logits[pair] += if_missing if np.isnan(values[pair]) else weight * values[pair]


@kernel
def _add_leaves(values: Similarities, nodes: Scores, logits: Similarities) -> None:
    for pair in range(len(logits)):
        at = 0
        while nodes[at, 0] >= 0:
            at = int(nodes[at, 2 + (values[int(nodes[at, 0]), pair] > nodes[at, 1])])
        logits[pair] += nodes[at, 1]
