"""From scored pairs to entities. Labels always hold: a match is joined, and a non-match is kept apart."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from erbench.core.base_model import Fraction, Texts
from erbench.core.kernels import Flags, Indices, Scores
from erbench.entities.components import components_of
from erbench.model.linkage import ConstrainedUnionFind, components, join_best_first, join_by_average
from erbench.model.logits import log_odds, probability
from erbench.model.pairs import Pairs, Rows
from erbench.pipeline.cluster.constraints import equal_pairs, identifier_numbers, refuse_if_parted, value_numbers
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Clusters, Scored

LEAST_VOTE = 0.5
"""Of a match, however low the threshold."""
_CONFLICT = -3
"""Two records whose logit is below this are surely distinct, so a third that matches both is torn between them."""
_VOTE_POWER = 3
"""A related pair votes against a join with this power of its probability, so that doubtful ones count for little."""
_CLEAR_LEAD = 1.5
"""The logit by which a record must prefer one entity to another that it also fits."""


class Clustering(Pipe[Scored, Clusters]):
    """A pipe that partitions the records by their scored pairs. A labelled non-match is a cannot-link constraint."""

    takes, gives = (Scored,), Clusters

    differ: Texts | None = None
    """Columns in which no two records of an entity differ, where both have a value."""
    same: Texts | None = None
    """Columns in which an equal value makes two records one entity."""
    identifiers: Texts | None = None
    """Columns with the role `identifier`, in which the records of an entity differ only by slips of typing."""
    threshold: Fraction = 0.5
    """The probability from which a pair matches."""

    def columns_read(self) -> Sequence[str]:
        return [*(self.differ or ()), *(self.same or ()), *(self.identifiers or ())]

    def run(self, stage: Scored, context: RunContext) -> Clusters:
        """Cluster the pairs, and then let each labelled match join its records' whole clusters.

        A match for which the constraints leave no room there holds its two records together from the start.
        """
        corpus, labels = stage.corpus, context.labels
        apart = Pairs.distinct(stage.pairs.take(stage.logits == -np.inf), labels.non_matches)
        first = equal_pairs(corpus, self.same or (), context.components)
        last = Pairs.distinct(stage.pairs.take(stage.logits == np.inf), labels.matches)
        named = identifier_numbers(stage, self.identifiers or (), log_odds(self.threshold), Pairs.distinct(first, last))
        values = np.hstack([value_numbers(corpus, self.differ or ()), named])
        start = ConstrainedUnionFind.of(context.source_masks(corpus), apart, values)
        logits = np.where(stage.logits == np.inf, stage.model_logits, stage.logits)
        while True:
            refuse_if_parted(corpus, _join_all(start, first))
            forest = self._clustered(replace(stage, logits=logits), start)
            if not len((first := _join_all(forest, last)).ones):
                return Clusters(stage, components(forest), forest)

    @abstractmethod
    def _clustered(self, stage: Scored, start: ConstrainedUnionFind) -> ConstrainedUnionFind:
        """A copy of the forest `start`, with the pairs joined."""


def _join_all(forest: ConstrainedUnionFind, pairs: Pairs) -> Pairs:
    """Join the pairs, and return those that the constraints keep apart."""
    join_best_first(forest, pairs, np.full(len(pairs.ones), np.inf, np.float32), 0, np.inf)
    clusters = components(forest)
    return pairs.take(clusters[pairs.ones] != clusters[pairs.others])


class Closure(Clustering):
    """Takes the transitive closure of the pairs whose probability reaches `threshold`, best first.

    A pair is passed over if its cluster would hold two records of a duplicate-free source, unless it reaches `unless`.
    """

    kind = "closure"

    unless: Fraction | None = None

    def _clustered(self, stage: Scored, start: ConstrainedUnionFind) -> ConstrainedUnionFind:
        forest = start.copy()
        join_best_first(forest, stage.pairs, stage.logits, log_odds(self.threshold), log_odds(self.unless or 1))
        return forest


class Average(Clustering):
    """Average linkage, which resists chaining: two clusters join only if `share` of the pairs between them match.

    Where the classifier tells related records, those pairs count against a join, and a record that fits two entities
    about as well joins neither.
    """

    kind = "average"

    share: Fraction = 0.25
    reach: Annotated[int, Field(ge=1)] = 20
    """The most pairs that blocking can be expected to give one record."""

    def _clustered(self, stage: Scored, start: ConstrainedUnionFind) -> ConstrainedUnionFind:
        is_match, (ones, others) = stage.logits >= log_odds(self.threshold), stage.pairs
        # No cluster grows past its component of the matches, so the pairs between two of those have no say.
        roots = components(start)
        groups = components_of(len(roots), roots[ones[is_match]], roots[others[is_match]])[roots]
        stage = _of_pairs(stage, is_inner := groups[ones] == groups[others])
        forest = self._joined(stage, start.copy(), is_match := is_match[is_inner])
        if stage.related is None or not (is_torn := _fits_two(stage, is_match, components(forest))).any():
            return forest
        forest.revert(start, is_redone := np.isin(groups, groups[is_torn], kind="table"))
        stage = _of_pairs(stage, rows := is_redone[stage.pairs.ones])
        is_clear = ~(is_torn[stage.pairs.ones] | is_torn[stage.pairs.others])
        return self._joined(stage, forest, is_match[rows] & (is_clear | _are_copies(stage)))

    def _joined(self, stage: Scored, forest: ConstrainedUnionFind, is_match: Flags) -> ConstrainedUnionFind:
        is_one = is_match & _are_copies(stage)  # copies of a record are one piece of evidence
        join_best_first(forest, stage.pairs.take(is_one), stage.logits[is_one], -np.inf, np.inf)
        rows, votes = votes_of(stage, is_match)
        join_by_average(forest, stage.pairs.take(rows), votes, self.share, self.reach)
        return forest


def _of_pairs(stage: Scored, is_kept: Flags) -> Scored:
    """As much of some pairs as clustering reads, which is not their features."""
    rows = np.flatnonzero(is_kept)
    vectors = replace(stage.vectors, pairs=stage.pairs.take(rows))
    related = None if stage.related is None else stage.related[rows]
    return replace(stage, vectors=vectors, logits=stage.logits[rows], related=related)


def _are_copies(stage: Scored) -> Flags:
    return np.asarray(stage.corpus.originals[stage.pairs.others] == stage.pairs.ones)


CONSISTENT = Average(share=0.1)
"""The default's clustering. It asks for a small share, since related pairs hold back the joins that are wrong."""


def votes_of(stage: Scored, is_match: Flags) -> tuple[Rows, Scores]:
    """The pairs that have a vote in average linkage, and their votes: matches for a join, and related pairs against."""
    related = stage.related
    rows = np.flatnonzero(is_match if related is None else is_match | (related > 0.5))
    against = 0 if related is None else related[rows] ** _VOTE_POWER
    return rows, np.where(is_match[rows], np.maximum(probability(stage.logits[rows]), LEAST_VOTE), -against)


def _fits_two(stage: Scored, is_match: Flags, clusters: Indices) -> Flags:
    """Which records match one of another cluster nearly as well as the best of their own, though those two conflict."""
    originals, (ones, others) = stage.corpus.originals, stage.pairs
    is_across, has_two = is_match & (clusters[ones] != clusters[others]), np.zeros(len(clusters), np.bool_)
    has_two[ones[is_across]] = has_two[others[is_across]] = True
    rows = np.flatnonzero(is_match & (has_two[ones] | has_two[others]) & (originals[ones] != originals[others]))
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
