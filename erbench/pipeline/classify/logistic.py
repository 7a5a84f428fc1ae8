"""Logistic regression around a prior."""

import numpy as np
from threadpoolctl import threadpool_limits

from erbench.core.kernels import Flags, Scores
from erbench.model.evidence import SUREST_LOGIT, Agreement
from erbench.model.levels import EQUAL
from erbench.model.logits import probability
from erbench.model.mixture import Correction


def logistic_regression(
    inputs: Scores, is_match: Flags, counts: Scores, prior: Scores, weights: Scores, bias_penalty: float = 0.01
) -> Scores:
    """Fit a logistic regression by Newton's method, starting from `weights`. The last weight is the bias.

    The L2 penalty draws weights towards `prior`, which scikit-learn can only do for a prior of 0.
    """
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    used, weights = inputs.any(axis=0), weights.copy()
    inputs, penalty = inputs[:, used], np.append(np.ones(used.sum() - 1), bias_penalty)
    with threadpool_limits(1):  # on matrices this narrow, BLAS's threads only wait for each other
        for _ in range(25):
            probabilities = probability(inputs @ weights[used])
            gradient = inputs.T @ (counts * (is_match - probabilities)) - penalty * (weights - prior)[used]
            step = np.linalg.solve(
                (inputs.T * (counts * probabilities * (1 - probabilities))) @ inputs + np.diag(penalty), gradient
            )
            weights[used] += step / max(np.abs(step).max() / 3, 1)
            if np.abs(step).max() < 0.01:
                break
    return weights.round(4)  # so that the order of a sum, which differs between machines, seldom shows


def fitted_correction(logits: Scores, pairs: Agreement, is_match: Flags) -> Correction:
    """The correction that takes these pairs' logits nearest to their verdicts, under a prior of no change.

    Labels are chosen by the model's doubt, which biases counts of them but not a regression.
    """
    scale, fields = 4, pairs.levels.shape[1]  # the slope's prior is so many times as tight as a level's
    levels = (pairs.levels[:, :, None] == np.arange(EQUAL + 1)).reshape(len(logits), fields * (EQUAL + 1))
    inputs = np.c_[logits.clip(-SUREST_LOGIT, SUREST_LOGIT) / scale, levels]
    prior = np.r_[scale, np.zeros(inputs.shape[1])]
    weights = logistic_regression(inputs, is_match, np.ones(len(logits)), prior, prior, bias_penalty=0.25)
    by_level = weights[1:-1].reshape(fields, -1).tolist()
    return Correction(bias=weights[-1], slope=max(weights[0] / scale, 0.05), weights=by_level)
