"""Thresholds for a classifier that knows nothing of partners, from the estimate of how many records have one."""

from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Flags, Similarities
from erbench.model.logits import probability
from erbench.pipeline.partner_rates import Beliefs, PartnerGraph
from erbench.pipeline.stages import Scored

EXPECTED_PARTNERS = {"some": 0.1, "most": 10}
"""The prior odds that a record has a partner."""
_ROUNDS = 12


class LinkThresholds(NamedTuple):
    """The logits that a record's best partner needs, and a further one."""

    first: float
    further: float

    @classmethod
    def of(cls, stage: Scored, masks: Counts, expected: float) -> "LinkThresholds":
        """Estimate the rates of partners from a classifier's logits, starting from the `expected` odds of a first."""
        graph, logits = PartnerGraph.of(stage.pairs, stage.corpus.origins, masks), stage.model_logits
        implied = (probability(logits).sum() + 1) / (
            graph.sizes.sum() - graph.reach + 1
        )  # the prior that the logits have in them
        beliefs, rates, evidence = Beliefs(graph), graph.prior_rates(expected), logits - np.log(implied)
        for _ in range(_ROUNDS):
            matches = probability(evidence + beliefs.log_priors(evidence, rates))
            rates = beliefs.estimated_rates(matches, rates, expected)
        between = rates[np.unique(graph.kinds[graph.ones])] if len(logits) else rates
        further = max(between[:, 0, 1].max(), between[:, 1, 0].max())
        return cls(float(np.log(implied / between[:, 0, 0].max())), max(float(np.log(implied / further)), 0))


def moved_by_labels(usual: float, logits: Similarities, is_match: Flags) -> float:
    """The logit that parts these labelled pairs best. Each mistake that it saves may move it by 2 from `usual`."""
    tried, mistakes = usual + np.linspace(-10, 10, 201), np.zeros(201)
    for sign, own in ((1, logits[is_match]), (-1, logits[~is_match])):
        values, counts = np.unique(own.round(2), return_counts=True)  # a gold file may label millions
        mistakes += probability(2 * sign * (tried[:, None] - values)) @ counts
    return float(tried[(mistakes + np.abs(tried - usual) / 2).argmin()])
