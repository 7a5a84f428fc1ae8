"""From scored pairs to entities. Labels always hold: a match is joined, and a non-match is kept apart."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from erbench.core.kernels import Flags
from erbench.errors import InputError
from erbench.pipeline.cluster.linkage import ConstrainedUnionFind, components, join_best_first, join_by_average
from erbench.pipeline.cluster.partners import GreedyMatchings, lowered_threshold, second_partners
from erbench.pipeline.cluster.thresholds import (
    greedy_matching,
    log_odds,
    probability,
    rounded_probability,
    threshold_by_labels,
)
from erbench.pipeline.pairs import Pairs
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Clusters, Scored
from erbench.rules.base_model import Fraction


class Clustering(Pipe[Scored, Clusters]):
    """A pipe that partitions the records by their scored pairs. A labelled non-match is a cannot-link constraint."""

    takes, gives = (Scored,), Clusters

    def _forest(self, stage: Scored, context: RunContext) -> ConstrainedUnionFind:
        return ConstrainedUnionFind.of(context.source_masks(stage.corpus), stage.pairs.take(stage.logits == -np.inf))


class Closure(Clustering):
    """Takes the transitive closure of the pairs whose probability reaches `threshold`, best first.

    A pair is passed over if its cluster would hold two records of a duplicate-free source, unless it reaches `unless`.
    With `most` or `some`, the threshold is worked out for a link in which so many records have a partner. With `auto`,
    `unless` is the higher the rarer second partners are.
    """

    kind = "closure"

    threshold: Fraction | Literal["most", "some"] = 0.5
    unless: Fraction | Literal["auto"] | None = None

    def settled(self, stage: Scored, context: RunContext) -> Self:
        if not isinstance(self.threshold, str) and self.unless != "auto":
            return self
        masks, model_logits, is_labelled = (
            context.source_masks(stage.corpus),
            stage.model_logits,
            np.isinf(stage.logits),
        )

        def refined(logit: float, is_alike: Flags, least: float = -np.inf) -> float:
            rows = is_labelled & is_alike
            return rounded_probability(
                max(threshold_by_labels(logit, model_logits[rows], stage.logits[rows] > 0), least)
            )

        is_first, threshold, unless = np.zeros(len(model_logits), np.bool_), self.threshold, self.unless
        if is_labelled.any():  # it only sorts the labels, and costs a pass over all pairs
            is_first[greedy_matching(masks, stage.pairs, model_logits)] = True
        if isinstance(threshold, str):
            if not masks.all():
                raise InputError(f"`closure`: {threshold!r} is for a link. Give a number, or `duplicate_free: all`.")
            scores = masks, stage.pairs, model_logits
            logit = (
                GreedyMatchings.of(*scores, count=2).threshold
                if threshold == "most"
                else lowered_threshold(0.01, *scores)
            )
            threshold = refined(min(logit - 0.01, 0), is_first)
        if unless == "auto":
            repeats = join_best_first(
                ConstrainedUnionFind.of(masks, Pairs.distinct()), stage.pairs, model_logits, log_odds(threshold), 0
            )
            partners = np.bincount(np.concatenate(stage.pairs.take(repeats == 0)), minlength=len(masks))
            is_second = partners[stage.pairs.ones] + partners[stage.pairs.others] == 1
            unless = refined(second_partners(int(partners.sum()) // 2, model_logits[repeats > 0]), is_second, least=0)
        return self.model_copy(update={"threshold": threshold, "unless": unless})

    def run(self, stage: Scored, context: RunContext) -> Clusters:
        forest, settled = self._forest(stage, context), self.settled(stage, context)
        least, again = log_odds(float(settled.threshold)), log_odds(float(settled.unless or 1))
        join_best_first(forest, stage.pairs, stage.logits, least, again)
        return Clusters(stage.corpus, components(forest))


class Average(Clustering):
    """Average linkage, which resists chaining: two clusters join only if `share` of the pairs between them match."""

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
        logit = threshold_by_labels(0, stage.model_logits[rows], stage.logits[rows] > 0)
        return self.model_copy(update={"threshold": rounded_probability(logit)})

    def run(self, stage: Scored, context: RunContext) -> Clusters:
        least = log_odds(float(self.settled(stage, context).threshold))
        forest, rows = self._forest(stage, context), np.flatnonzero(stage.logits >= least)
        pairs, logits = stage.pairs.take(rows), stage.logits[rows]
        # Copies of a record are one piece of evidence, as are records that labels join.
        is_one = (logits == np.inf) | (stage.corpus.originals[pairs.others] == pairs.ones)
        join_best_first(forest, pairs.take(is_one), logits[is_one], least, np.inf)
        join_by_average(forest, pairs, np.maximum(probability(logits), 0.5), self.share, self.reach)
        return Clusters(stage.corpus, components(forest))
