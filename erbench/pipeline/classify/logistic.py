"""Logistic regression around a prior."""

import numpy as np
from threadpoolctl import threadpool_limits

from erbench.core.kernels import Flags, Scores
from erbench.pipeline.logits import probability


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
