"""Building a training set and a test set."""

from typing import Annotated

import numpy as np
from pydantic import Field

from erbench.core.base_model import Share
from erbench.errors import InputError
from erbench.pipeline.labels import MATCH, NON_MATCH
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Examples, Vectors


class TrainingSet(Pipe[Vectors, Examples]):
    """Draws a training set and a test set from the candidates that the labels decide.

    With no labels, they are drawn from the gold, as in the paper. Both classes must occur among the candidates.
    """

    kind, takes, gives = "training_set", (Vectors,), Examples

    size: Annotated[int, Field(ge=2)] | None = None
    """The number of pairs in both sets together, by default all. Matches and non-matches keep their shares."""
    test: Share = 0.2
    """The share of the drawn pairs that is held out."""

    def run(self, stage: Vectors, context: RunContext) -> Examples:
        if len(context.labels):
            verdicts = context.labels.verdicts(stage.pairs, as_complete=True)
        elif context.gold:
            verdicts = context.gold.clusters[stage.pairs.ones] == context.gold.clusters[stage.pairs.others]
        else:
            raise InputError("`training_set` has no pair to learn from. Give --labels or --gold.")
        rng = np.random.default_rng(context.seed)
        classes = [rng.permutation(np.flatnonzero(verdicts == verdict)) for verdict in (MATCH, NON_MATCH)]
        share = min((self.size or np.inf) / max(sum(map(len, classes)), 1), 1)
        training, test = [], []
        for rows, name in zip(classes, ("match", "non-match"), strict=True):
            if not len(rows):
                raise InputError(f"`training_set`: no candidate pair is known to be a {name}. Label some that are.")
            drawn = max(round(len(rows) * share), 1)
            held_out = min(round(drawn * self.test), drawn - 1)
            training.append(rows[held_out:drawn])
            test.append(rows[:held_out])
        return Examples(stage, np.sort(np.concatenate(training)), np.sort(np.concatenate(test)), verdicts == MATCH)
