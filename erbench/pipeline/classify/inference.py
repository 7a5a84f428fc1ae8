"""The probability of each class for each candidate pair, under a mixture. This is the E step of its training, too."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Scores, Similarities
from erbench.core.threads import on_all_cores, spans
from erbench.entities.components import components_of
from erbench.model import assumptions as assume
from erbench.model.evidence import Agreement, ClassWeights, Odds, Weigher, corrected
from erbench.model.logits import probability
from erbench.model.mixture import Mixture
from erbench.model.roles.field_kinds import WHOLE_RECORD
from erbench.model.roles.role_measures import SLIP
from erbench.pipeline.labels import MATCH, NON_MATCH, UNKNOWN
from erbench.pipeline.partner_rates import Beliefs, PartnerGraph
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.stages import Vectors

ROUNDS = 12
_SAMPLE = 60_000
HOPELESS = -8
"""A pair that stays below this logit when its differences count for half is left out of the rounds."""
_LABELLED = 25
_UNSEEN_RECORDS = 10
"""Added to the population, or in a tiny file any two records would be likely partners before a field is seen."""
_MIDDLES, _WIDTHS = np.array([0.125, 0.375, 0.6, 0.775, 0.925, 1]), np.array([0.25, 0.25, 0.2, 0.15, 0.15, 0.05])


class Posterior(NamedTuple):
    """What one round concluded about the pairs that are weighed."""

    logits: Scores
    """Of a match, as the model has it, whatever the pair's label."""
    matches: Scores
    """The probability of a match, with labels taken into account."""
    weights: ClassWeights
    odds: Odds

    @property
    def related(self) -> Scores:
        """The probability of each pair's being related."""
        return self.odds.related * (1 - self.matches)

    def classes(self, is_same: Flags) -> Scores:
        """For each class and pair, its probability. The rest is that of unrelated."""
        classes = np.empty(self.weights.each.shape)
        classes[is_same] = np.exp(self.weights.each[is_same] - self.weights.same) * self.matches
        classes[~is_same] = np.exp(self.weights.each[~is_same] - self.odds.apart) * (1 - self.matches)
        return classes


class Inference:
    """Rounds of inference on some vectors. Each refines how many records have partners.

    If it `is_sampled`, it takes some 60,000 records of a far larger corpus: whole components of the likely pairs.
    """

    def __init__(self, stage: Vectors, context: RunContext, model: Mixture, is_sampled: bool = False) -> None:
        corpus, weigher = stage.corpus, Weigher(model)
        self.graph = PartnerGraph.of(stage.pairs, corpus.origins, context.source_masks(corpus))
        self.population = max(round(self.graph.reach * (corpus.population or len(corpus)) / max(len(corpus), 1)), 1)
        """Among how many records a partner is sought, in the whole input."""
        self.log_strangers = float(np.log(self.population + _UNSEEN_RECORDS))
        is_text = model.fields[-1].kind == WHOLE_RECORD
        self._look_alikes = _LookAlikes(stage, self.graph, model) if is_text else None
        unrelated, verdicts = self.unrelated(model, slice(None)), context.labels.verdicts(stage.pairs)
        self.first_logits, is_weighed = np.empty(len(verdicts), np.float32), verdicts >= NON_MATCH
        """A rough logit for every candidate."""

        def sift(span: slice) -> Agreement:
            rough = weigher.rough_logits(pairs := Agreement.of(stage.values[:, span])) - unrelated[span]
            is_weighed[span] |= (rough[1] > HOPELESS) | weigher.are_copies(pairs, self.population)
            self.first_logits[span] = rough[0]
            return pairs.take(np.flatnonzero(is_weighed[span]))

        parts = on_all_cores(sift, spans(len(verdicts) or 1, 1 << 15))
        self.agreement = Agreement(*map(np.concatenate, zip(*parts, strict=True)))
        self.rows = np.flatnonzero(is_weighed)
        """The candidates that are weighed."""
        if is_sampled and len(corpus) > 2 * _SAMPLE and not is_text:
            self._keep_some_components(stage, verdicts, len(corpus) // _SAMPLE)
        self.verdicts = verdicts[self.rows]
        self.are_copies = weigher.are_copies(self.agreement, self.population)
        self._beliefs = Beliefs(self.graph.take(self.rows), weigher.are_thin(self.agreement))
        self.partner_rates = self.graph.prior_rates()

    def round(self, model: Mixture, before: Posterior | None = None) -> Posterior:
        """Weigh the pairs once more. The round `before`, if it was under the same model, spares most of the work."""
        weights = before.weights if before else Weigher(model).classes(self.agreement)
        if before and not model.discount:
            odds = before.odds
        else:
            odds = Weigher.odds(weights, self.unrelated(model, self.rows), self.are_copies)
        logits = self._beliefs.log_priors(with_verdicts(odds.evidence, self.verdicts), self.partner_rates)
        matches = np.empty(len(logits))

        def conclude(span: slice) -> None:
            logits[span] += odds.evidence[span]
            verdicts = self.verdicts[span]
            matches[span] = np.where(verdicts == UNKNOWN, probability(logits[span]), verdicts == MATCH)

        list(on_all_cores(conclude, spans(len(logits), 1 << 16)))
        self.partner_rates = self._beliefs.estimated_rates(matches, self.partner_rates)
        if self._look_alikes and model.discount:
            self._look_alikes.discount(self.rows, matches, model.discount)
        return Posterior(logits, matches, weights, odds)

    def settled(self, model: Mixture) -> Posterior:
        """The posterior after all rounds, without the model's correction."""
        posterior = self.round(model)
        for _ in range(ROUNDS - 1):
            posterior = self.round(model, posterior)
        return posterior

    def unrelated(self, model: Mixture, rows: Counts | slice) -> Scores:
        """The logarithm of how many unrelated records a record has, for each duplicate, that are this near it."""
        if not (near := self._look_alikes):
            return np.broadcast_to(self.log_strangers, len(self.graph.ones))[rows]
        of_duplicates = np.log(np.maximum(model.agreement[0, -1], 1e-9) / _WIDTHS)
        return np.asarray(near.log_densities[rows] - np.interp(near.cosines[rows], _MIDDLES, of_duplicates))

    def _keep_some_components(self, stage: Vectors, verdicts: NDArray[np.int8], one_in: int) -> None:
        """Those that have a label are all kept."""
        pairs = stage.pairs.take(self.rows)
        firsts = components_of(len(stage.corpus), *pairs)
        is_kept = np.random.default_rng(0).integers(one_in, size=len(firsts), dtype=np.int32) == 0
        is_kept[firsts[stage.pairs.ones[verdicts != UNKNOWN]]] = True
        kept = np.flatnonzero(is_kept[firsts[pairs.ones]])
        self.rows, self.agreement = self.rows[kept], self.agreement.take(kept)
        sizes = np.bincount(stage.corpus.origins[is_kept[firsts]], minlength=len(self.graph.sizes))
        self.graph = self.graph._replace(sizes=sizes)


def with_verdicts(evidence: Scores, verdicts: NDArray[np.int8]) -> Scores:
    """The evidence of some pairs, which is overwhelming where a label decides."""
    if (verdicts == UNKNOWN).all():
        return evidence
    return np.where(verdicts == UNKNOWN, evidence, np.where(verdicts == MATCH, _LABELLED, -_LABELLED))


class _LookAlikes:
    """For each pair, the `log_densities` of the unrelated records that its two have, for a unit of cosine at its own.

    That is judged by their other neighbours, so a record in a crowd needs a nearer partner than one that stands alone.
    """

    def __init__(self, stage: Vectors, graph: PartnerGraph, model: Mixture) -> None:
        self._graph, self._overcount, self.cosines = graph, model.overcount, np.nan_to_num(stage.values[-2])
        names = stage.values[0::2][[field.kind in ("title", "organisation") for field in model.fields]]
        is_near_copy = (self.cosines > assume.NEAR_COPY) | (names >= SLIP).any(axis=0)
        self._counted = 1.0 - (is_near_copy & ~graph.is_duplicate_free.all())
        self.log_densities = self._log_densities()

    def discount(self, rows: Counts, matches: Scores, step: float) -> None:
        """Go a `step` of the way to counting some pairs only as far as they do not match."""
        self._counted[rows] += step * (1 - matches - self._counted[rows])
        self.log_densities = self._log_densities()

    def _log_densities(self) -> Scores:
        graph, heights = self._graph, np.exp(self.cosines / assume.FALL, dtype=np.float64)
        counted = heights * self._counted
        sums = np.bincount(np.append(graph.ones, graph.others), np.tile(counted, 2), len(graph.kinds))
        sought = graph.sizes[graph.kinds % len(graph.sizes)]
        scales = graph.reach / np.maximum(sought, 1) if graph.is_duplicate_free.all() else np.ones(len(sought))
        rivals = (
            (sums[ends] - counted).clip(0) * scales[ends] + np.exp(assume.USUAL_NEIGHBOUR / assume.FALL)
            for ends in (graph.ones, graph.others)
        )
        return np.asarray(sum(map(np.log, rivals)) / 2 - np.log(heights * assume.FALL * self._overcount))


def weighed(stage: Vectors, context: RunContext, model: Mixture) -> tuple[Similarities, Similarities]:
    """For each candidate, the logit of a match and the probability of being related."""
    inference = Inference(stage, context, model)
    posterior, logits = inference.settled(model), np.minimum(inference.first_logits, HOPELESS)
    logits[inference.rows] = corrected(posterior.logits, inference.agreement, model.correction)
    related = np.zeros(len(logits), np.float32)
    related[inference.rows] = posterior.related
    return logits, np.minimum(related, 1 - probability(logits), dtype=np.float32)
