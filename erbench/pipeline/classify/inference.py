"""The probability of each class for each candidate pair, under a mixture. This is the E step of its training, too."""

from typing import NamedTuple

import numpy as np

from erbench.core.kernels import Counts, Scores, Similarities
from erbench.core.threads import spans
from erbench.pipeline.classify.evidence import Agreement, Weigher
from erbench.pipeline.classify.mixture import Correction, Mixture
from erbench.pipeline.compare.role_measures import SLIP
from erbench.pipeline.labels import MATCH, NON_MATCH
from erbench.pipeline.logits import probability
from erbench.pipeline.partner_rates import Beliefs, PartnerGraph
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.roles.field_kinds import WHOLE_RECORD
from erbench.pipeline.stages import Vectors

ROUNDS = 12
SUREST_LOGIT = 12
"""A correction sees no logit beyond this, so that a few labels can turn any verdict."""
_HOPELESS = -8
"""A pair that stays below this logit when its differences count for half is left out of the rounds."""
_COPY, _LABELLED = 15, 25
_FALL = 0.07
"""Each such step of cosine makes a record's look-alikes e times rarer."""
_OVERCOUNT = 14
"""Twenty neighbours estimate the tail 3.6 times over. The rest is for what the fields' floors count a second time."""
_USUAL_NEIGHBOUR = 0.3
"""The cosine of one more look-alike, which a record is given in case it has no other."""
_MIDDLES, _WIDTHS = np.array([0.125, 0.375, 0.6, 0.775, 0.925, 1]), np.array([0.25, 0.25, 0.2, 0.15, 0.15, 0.05])


class Posterior(NamedTuple):
    """What one round concluded about the pairs that are weighed."""

    logits: Scores
    """Of a match, as the model has it, whatever the pair's label."""
    classes: Scores
    """For each class and pair, its probability, with labels taken into account. The rest is that of unrelated."""


class Inference:
    """Rounds of inference on some vectors. Each refines how many records have partners and look-alikes."""

    def __init__(self, stage: Vectors, context: RunContext, model: Mixture) -> None:
        masks, weigher = context.source_masks(stage.corpus), Weigher(model)
        self.graph = PartnerGraph.of(stage.pairs, stage.corpus.origins, masks)
        self._look_alikes = _LookAlikes(stage, self.graph, weigher.kinds) if WHOLE_RECORD in weigher.kinds else None
        unrelated, verdicts = self._unrelated(model, slice(None)), context.labels.verdicts(stage.pairs)
        self.first_logits, is_weighed = np.empty(len(verdicts), np.float32), verdicts >= NON_MATCH
        """A rough logit for every candidate."""
        for span in spans(len(verdicts), 1 << 18):
            pairs = Agreement.of(stage.values[:, span])
            weights = weigher.match_weights(pairs)
            is_weighed[span] |= np.maximum(weights, weights / 2).sum(axis=1) - unrelated[span] > _HOPELESS
            is_weighed[span] |= weigher.are_copies(pairs, self.graph.reach)
            self.first_logits[span] = weights.sum(axis=1) - unrelated[span]
        self.rows = np.flatnonzero(is_weighed)
        """The candidates that are weighed."""
        self.agreement, self.verdicts = Agreement.of(stage.values[:, self.rows]), verdicts[self.rows]
        self.are_copies = weigher.are_copies(self.agreement, self.graph.reach)
        self._beliefs, self.partner_rates = (
            Beliefs(self.graph.take(self.rows), weigher.rest_on_a_name(self.agreement)),
            self.graph.prior_rates(),
        )

    def round(self, model: Mixture) -> Posterior:
        """Weigh the pairs once more."""
        is_same, rates = np.array([[one.is_same, one.rate] for one in model.classes]).T
        is_same = is_same.astype(np.bool_)
        rates[is_same] /= rates[is_same].sum()
        joint = Weigher(model).log_ratios(self.agreement) + np.log(rates)[:, None]
        same = np.logaddexp.reduce(joint[is_same])
        apart = np.logaddexp.reduce([*joint[~is_same], self._unrelated(model, self.rows)])
        evidence = np.where(self.are_copies, np.maximum(same - apart, _COPY), same - apart)
        labelled = [self.verdicts == MATCH, self.verdicts == NON_MATCH]
        priors = self._beliefs.log_priors(np.select(labelled, [_LABELLED, -_LABELLED], evidence), self.partner_rates)
        matches = np.select(labelled, [1, 0], probability(evidence + priors))
        self.partner_rates = self._beliefs.estimated_rates(matches, self.partner_rates)
        if self._look_alikes:
            self._look_alikes.discount(self.rows, matches)
        joint[is_same] = np.exp(joint[is_same] - same) * matches
        joint[~is_same] = np.exp(joint[~is_same] - apart) * (1 - matches)
        return Posterior(evidence + priors, joint)

    def settled(self, model: Mixture) -> Posterior:
        """The posterior after all rounds, without the model's correction."""
        for _ in range(ROUNDS - 1):
            self.round(model)
        return self.round(model)

    def _unrelated(self, model: Mixture, rows: Counts | slice) -> Scores:
        """The logarithm of how many unrelated records a record has, for each duplicate, that are this near it."""
        if not self._look_alikes:
            return np.broadcast_to(np.log(self.graph.reach + 10), len(self.graph.ones))[rows]
        of_duplicates = np.log(np.maximum(model.agreement[0, -1], 1e-9) / _WIDTHS)
        return np.asarray(
            self._look_alikes.log_densities(rows) - np.interp(self._look_alikes.cosines[rows], _MIDDLES, of_duplicates)
        )


class _LookAlikes:
    """How many unrelated records a record has at each cosine, judged by its other neighbours that do not match it.

    A record in a crowd of look-alikes needs a nearer partner than one that stands alone.
    """

    def __init__(self, stage: Vectors, graph: PartnerGraph, kinds: list[str]) -> None:
        self._graph, self.cosines = graph, np.nan_to_num(stage.values[-2])
        self._heights = np.exp(self.cosines / _FALL, dtype=np.float64)
        # In one file, near copies are at first taken for duplicates, or a large entity would pass for a crowd.
        names = stage.values[0::2][np.isin(kinds, ["title", "organisation"])]
        self._matches = 1.0 * (((self.cosines > 0.8) | (names >= SLIP).any(axis=0)) & ~graph.is_duplicate_free.all())
        sought = graph.sizes[graph.kinds % len(graph.sizes)]
        self._scales = graph.reach / np.maximum(sought, 1) if graph.is_duplicate_free.all() else np.ones(len(sought))

    def discount(self, rows: Counts, matches: Scores) -> None:
        """Count these pairs as look-alikes only as far as they do not match. Each call goes half the way."""
        self._matches[rows] = (self._matches[rows] + matches) / 2

    def log_densities(self, rows: Counts | slice) -> Scores:
        """For each pair, the look-alikes for a unit of cosine at its own, by the geometric mean of its two records."""
        graph, heights = self._graph, self._heights * (1 - self._matches)
        sums = sum(np.bincount(ends, heights, len(graph.kinds)) for ends in (graph.ones, graph.others))
        rivals = (
            (sums[ends] - heights[rows]).clip(0) * self._scales[ends] + np.exp(_USUAL_NEIGHBOUR / _FALL)  # type: ignore[index]
            for ends in (graph.ones[rows], graph.others[rows])
        )
        return np.asarray(sum(map(np.log, rivals)) / 2 - np.log(self._heights[rows] * _FALL * _OVERCOUNT))


def corrected(logits: Scores, pairs: Agreement, correction: Correction | None) -> Scores:
    """The logits after what labels have taught."""
    if correction is None:
        return logits
    weights, seen = np.pad(correction.weights, ((0, 0), (0, 2))), logits.clip(-SUREST_LOGIT, SUREST_LOGIT)
    by_level = weights[np.arange(len(weights)), pairs.levels].sum(axis=1)
    return np.asarray(correction.slope * seen + (logits - seen) / 100 + by_level + correction.bias)


def weighed(stage: Vectors, context: RunContext, model: Mixture) -> tuple[Similarities, Similarities]:
    """For each candidate, the logit of a match and the probability of being related."""
    inference = Inference(stage, context, model)
    posterior, logits = inference.settled(model), np.minimum(inference.first_logits, _HOPELESS)
    logits[inference.rows] = corrected(posterior.logits, inference.agreement, model.correction)
    related = np.zeros(len(logits), np.float32)
    related[inference.rows] = posterior.classes[[not one.is_same for one in model.classes]].sum(axis=0)
    return logits, np.minimum(related, 1 - probability(logits), dtype=np.float32)
