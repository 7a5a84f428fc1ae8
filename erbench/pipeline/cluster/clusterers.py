"""From scored pairs to entities. Labels always hold: a match is joined, and a non-match is kept apart."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from erbench.core.base_model import Fraction, Texts
from erbench.core.kernels import Flags, Indices
from erbench.errors import InputError
from erbench.model.logits import log_odds, probability, rounded_probability
from erbench.model.pairs import Pairs
from erbench.pipeline.cluster.constraints import equal_pairs, refuse_if_parted, value_numbers
from erbench.pipeline.cluster.link_thresholds import EXPECTED_PARTNERS, LinkThresholds, moved_by_labels
from erbench.pipeline.cluster.linkage import (
    ConstrainedUnionFind,
    components,
    greedy_matching,
    join_best_first,
    join_by_average,
)
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Clusters, Scored

_AGAINST = 0.3
"""What a pair of related records takes from a join, for each 1 that a match adds. Noisy duplicates look related too."""
_CONFLICT = -3
_SURELY_RELATED = 0.95
"""The probability from which a related pair is a whole vote against. It is about that of a conflict."""
_CLEAR_LEAD = 1.5
"""The logit by which a record must prefer one entity to another that it also fits."""


class Clustering(Pipe[Scored, Clusters]):
    """A pipe that partitions the records by their scored pairs. A labelled non-match is a cannot-link constraint."""

    takes, gives = (Scored,), Clusters

    differ: Texts | None = None
    """Columns in which no two records of an entity differ, where both have a value."""
    same: Texts | None = None
    """Columns in which an equal value makes two records one entity."""

    def columns_read(self) -> Sequence[str]:
        return [*(self.differ or ()), *(self.same or ())]

    def run(self, stage: Scored, context: RunContext) -> Clusters:
        return Clusters(stage, self.settled(stage, context)._clusters(stage, context))

    @abstractmethod
    def _clusters(self, stage: Scored, context: RunContext) -> Indices: ...

    def _forest(self, stage: Scored, context: RunContext) -> ConstrainedUnionFind:
        """A forest under all the constraints, with the records joined that have to be."""
        corpus, apart = stage.corpus, stage.pairs.take(stage.logits == -np.inf)
        forest = ConstrainedUnionFind.of(context.source_masks(corpus), apart, value_numbers(corpus, self.differ or ()))
        musts = Pairs.distinct(stage.pairs.take(stage.logits == np.inf), equal_pairs(corpus, self.same or ()))
        join_best_first(forest, musts, np.full(len(musts.ones), np.inf, np.float32), 0, np.inf)
        refuse_if_parted(corpus, musts, components(forest))
        return forest


class Closure(Clustering):
    """Takes the transitive closure of the pairs whose probability reaches `threshold`, best first.

    A pair is passed over if its cluster would hold two records of a duplicate-free source, unless it reaches `unless`.
    With `most` or `some`, the threshold is worked out for a link in which so many records are expected to have a
    partner. With `auto`, `unless` is the higher the rarer second partners are.
    """

    kind = "closure"

    threshold: Fraction | Literal["most", "some"] = 0.5
    unless: Fraction | Literal["auto"] | None = None

    def settled(self, stage: Scored, context: RunContext) -> Self:
        if not isinstance(self.threshold, str) and self.unless != "auto":
            return self
        masks, is_labelled = context.source_masks(stage.corpus), np.isinf(stage.logits)
        if isinstance(self.threshold, str) and not masks.all():
            raise InputError(f"`closure`: {self.threshold!r} is for a link. Give a number, or `duplicate_free: all`.")
        estimated = LinkThresholds.of(stage, masks, EXPECTED_PARTNERS["most" if self.threshold == "most" else "some"])
        is_first = np.zeros(len(stage.logits), np.bool_)
        is_first[greedy_matching(masks, stage.pairs, stage.model_logits)] = True

        def moved(logit: float, rows: Flags) -> float:
            return moved_by_labels(logit, stage.model_logits[rows], stage.logits[rows] > 0)

        first, further = (
            moved(estimated.first, is_labelled & is_first),
            moved(estimated.further, is_labelled & ~is_first),
        )
        return self.model_copy(
            update={
                "threshold": rounded_probability(first) if isinstance(self.threshold, str) else self.threshold,
                "unless": rounded_probability(max(further, 0)) if self.unless == "auto" else self.unless,
            }
        )

    def _clusters(self, stage: Scored, context: RunContext) -> Indices:
        forest, least, again = self._forest(stage, context), float(self.threshold), float(self.unless or 1)
        join_best_first(forest, stage.pairs, stage.logits, log_odds(least), log_odds(again))
        return components(forest)


class Average(Clustering):
    """Average linkage, which resists chaining: two clusters join only if `share` of the pairs between them match.

    Where the classifier tells related records, those pairs count against a join, and a record that fits two entities
    about as well joins neither.
    """

    kind = "average"

    threshold: Fraction | Literal["auto"] = 0.5
    """The probability from which a pair counts. With `auto` it is 0.5, unless labels move it."""
    share: Fraction = 0.25
    reach: Annotated[int, Field(ge=1)] = 20
    """The most pairs that blocking can be expected to give one record."""

    def settled(self, stage: Scored, context: RunContext) -> Self:
        if self.threshold != "auto":
            return self
        rows = np.isinf(stage.logits)
        logit = moved_by_labels(0, stage.model_logits[rows], stage.logits[rows] > 0)
        return self.model_copy(update={"threshold": rounded_probability(logit)})

    def _clusters(self, stage: Scored, context: RunContext) -> Indices:
        is_match = stage.logits >= log_odds(float(self.threshold))
        clusters = self._joined(stage, context, is_match)
        if stage.related is None or not (is_torn := _fits_two(stage, is_match, clusters)).any():
            return clusters
        is_copy = stage.corpus.originals[stage.pairs.others] == stage.pairs.ones
        return self._joined(
            stage, context, is_match & (is_copy | ~(is_torn[stage.pairs.ones] | is_torn[stage.pairs.others]))
        )

    def _joined(self, stage: Scored, context: RunContext, is_match: Flags) -> Indices:
        forest, related = self._forest(stage, context), stage.related
        # Copies of a record are one piece of evidence, as are records that labels join.
        is_one = is_match & (stage.corpus.originals[stage.pairs.others] == stage.pairs.ones)
        join_best_first(forest, stage.pairs.take(is_one), stage.logits[is_one], -np.inf, np.inf)
        rows = np.flatnonzero(is_match if related is None else is_match | (related > 0.1))
        votes = np.maximum(probability(stage.logits[rows]), 0.5) * is_match[rows]
        if related is not None:
            votes -= np.where(is_match[rows], 0, related[rows] * np.where(related[rows] > _SURELY_RELATED, 1, _AGAINST))
        join_by_average(forest, stage.pairs.take(rows), votes, self.share, self.reach)
        return components(forest)


CONSISTENT = Average(share=0.1)
"""The default's clustering. It asks for a small share, since related pairs hold back the joins that are wrong."""


def _fits_two(stage: Scored, is_match: Flags, clusters: Indices) -> Flags:
    """Which records match one of another cluster nearly as well as the best of their own, though those two conflict."""
    originals = stage.corpus.originals
    rows = np.flatnonzero(is_match & (originals[stage.pairs.ones] != originals[stage.pairs.others]))
    rows = np.repeat(rows[np.argsort(stage.logits[rows], kind="stable")], 2)
    is_first, (ones, others) = np.arange(len(rows)) % 2 == 0, stage.pairs.take(rows)
    records, partners = np.where(is_first, ones, others), np.where(is_first, others, ones)
    # For each record, its best match inside its cluster and outside. The last to be assigned stays.
    best, logits = np.zeros((2, len(clusters)), np.int32), np.full((2, len(clusters)), -np.inf, np.float32)
    places = (clusters[records] != clusters[partners]).astype(np.intp), records
    best[places], logits[places] = partners, stage.logits[rows]
    is_torn = (logits[0] > -np.inf) & (logits[1] > logits[0] - _CLEAR_LEAD)
    is_candidate, places_of_best = stage.pairs.find(Pairs(*best[:, is_torn]))
    is_torn[is_torn] = is_candidate & (stage.logits[places_of_best] < _CONFLICT)
    return np.asarray(is_torn)
