"""From scored pairs to entities. Labels always hold: a match is joined, and a non-match is kept apart."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from erbench.kernels import Flags
from erbench.pipeline.linking import Forest, components, join_best_first, join_by_average
from erbench.pipeline.pipe import Pipe, Setting
from erbench.pipeline.stages import Clusters, Pairs, Scored
from erbench.pipeline.thresholds import Contest, as_setting, by_labels, log_odds, probability, second_partners, winners
from erbench.rules.model import Fraction


class Clustering(Pipe[Scored, Clusters]):
    takes, gives = (Scored,), Clusters

    def _forest(self, stage: Scored, setting: Setting) -> Forest:
        return Forest.of(setting.marks(stage.corpus), stage.pairs.take(stage.odds == -np.inf))


class Closure(Clustering):
    """Deletes the pairs below `threshold`, and closes the rest, best first.

    A pair is passed over if its cluster would hold two records of a duplicate-free source, unless it reaches
    `unless`. With `auto`, the threshold is that of a link in which most records have a partner, and `unless` is
    the higher the rarer second partners are.
    """

    kind = "closure"

    threshold: Fraction | Literal["auto"] = 0.5
    unless: Fraction | Literal["auto"] | None = None

    def settled(self, stage: Scored, setting: Setting) -> Self:
        if "auto" not in (self.threshold, self.unless):
            return self
        marks, guesses, is_labelled = setting.marks(stage.corpus), stage.guesses, np.isinf(stage.odds)

        def refined(odds: float, is_alike: Flags, least: float = -np.inf) -> float:
            rows = is_labelled & is_alike
            return as_setting(max(by_labels(odds, guesses[rows], stage.odds[rows] > 0), least))

        is_first, threshold, unless = np.zeros(len(guesses), np.bool_), self.threshold, self.unless
        is_first[winners(marks, stage.pairs, guesses)] = True
        if threshold == "auto":
            threshold = refined(min(Contest.of(marks, stage.pairs, guesses).threshold - 0.01, 0), is_first)
        if unless == "auto":
            repeats = join_best_first(Forest.of(marks, Pairs.distinct()), stage.pairs, guesses, log_odds(threshold), 0)
            partners = np.bincount(np.concatenate(stage.pairs.take(repeats == 0)), minlength=len(marks))
            is_second = partners[stage.pairs.ones] + partners[stage.pairs.others] == 1
            unless = refined(second_partners(int(partners.sum()) // 2, guesses[repeats > 0]), is_second, least=0)
        return self.model_copy(update={"threshold": threshold, "unless": unless})

    def run(self, stage: Scored, setting: Setting) -> Clusters:
        forest, settled = self._forest(stage, setting), self.settled(stage, setting)
        least, again = log_odds(float(settled.threshold)), log_odds(float(settled.unless or 1))
        join_best_first(forest, stage.pairs, stage.odds, least, again)
        return Clusters(stage.corpus, components(forest))


class Average(Clustering):
    """Resists chaining: two clusters join only if `share` of the pairs between them are matches."""

    kind = "average"

    threshold: Fraction = 0.5
    share: Fraction = 0.25
    reach: Annotated[int, Field(ge=1)] = 20
    """The most pairs that blocking can be expected to give one record."""

    def run(self, stage: Scored, setting: Setting) -> Clusters:
        forest, rows = self._forest(stage, setting), np.flatnonzero(stage.odds >= log_odds(self.threshold))
        pairs, odds = stage.pairs.take(rows), stage.odds[rows]
        # Copies of a record are one piece of evidence, as are records that labels join.
        is_one = (odds == np.inf) | (stage.corpus.originals[pairs.others] == pairs.ones)
        join_best_first(forest, pairs.take(is_one), odds[is_one], log_odds(self.threshold), np.inf)
        join_by_average(forest, pairs, np.maximum(probability(odds), 0.5), self.share, self.reach)
        return Clusters(stage.corpus, components(forest))
