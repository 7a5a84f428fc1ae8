"""Why the clustering went against a pair's probability, in words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from erbench.core.kernels import Flags, Indices, Scores
from erbench.model.logits import log_odds, probability
from erbench.model.pairs import Pairs, Rows
from erbench.pipeline.cluster.clusterers import Average, Clustering, votes_of
from erbench.pipeline.cluster.constraints import value_numbers
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Clusters

_SUREST_THRESHOLD = 1e-9


class Causes:
    """Finds the cause where a likely pair was kept apart, or an unlikely one was joined, by the pipes that ran.

    `answers` are the labels and the overrides together.
    """

    def __init__(self, result: Clusters, pipes: Sequence[Pipe[Any, Any]], context: RunContext, answers: Labels) -> None:
        self._result, self._scored, self._context, self._last = result, result.scored, context, pipes[-1].kind
        self._answers = answers
        self._clustering = next((pipe for pipe in reversed(pipes) if isinstance(pipe, Clustering)), None)
        self.threshold: float = getattr(self._clustering or pipes[-1], "threshold", 0.5)
        self.least_logit = log_odds(min(max(self.threshold, _SUREST_THRESHOLD), 1 - _SUREST_THRESHOLD))
        """The threshold as a finite logit."""

    def of(self, row: int) -> str | None:
        """The cause for the candidate at this position, or None if its probability is cause enough."""
        one, other = (int(records[row]) for records in self._scored.pairs)
        clusters = self._result.components
        if (is_joined := clusters[one] == clusters[other]) == self._is_match[row]:
            return None
        ours, theirs = clusters == clusters[one], clusters == clusters[other]
        cause = (
            self._forced(ours)
            if is_joined
            else self._forbidden(ours, theirs) or self._taken(ours, theirs) or self._outvoted(ours, theirs)
        )
        return cause or f"The pipe {self._last} decided so."

    def _forced(self, entity: Flags) -> str | None:
        for pair in zip(*_between(self._answers.matches, entity, entity), strict=True):
            return f"An earlier answer says that {self._both(*pair)} are the same, and they are in this entity."
        for name, values in self._same_values.items():
            held = values[entity & (values >= 0)]
            if len(np.unique(held)) < len(held):
                return f"Records of their entity are equal in {name}, which is given under --same."
        if len(_between(self._result.bridges.pairs, entity, entity).ones):
            return "They were in two groups of records, which are alike as wholes and so were joined."
        return None

    def _forbidden(self, ours: Flags, theirs: Flags) -> str | None:
        for pair in zip(*_between(self._answers.non_matches, ours, theirs), strict=True):
            return f"An earlier answer says that {self._both(*pair)} are different."
        if not (clustering := self._clustering) or (forest := self._result.forest) is None:
            return None
        columns = [f"{name}, which is given under --differ" for name in clustering.differ or ()]
        columns += [f"{name}, which is given as an identifier" for name in clustering.identifiers or ()]
        for column, values in zip(columns, forest.values.T, strict=True):
            first, second = values[ours].max(), values[theirs].max()
            if first != second and min(first, second) >= 0:
                return f"Their entities differ in {column}."
        return None

    def _taken(self, ours: Flags, theirs: Flags) -> str | None:
        corpus = self._result.corpus
        is_unique = self._context.source_masks(corpus) != 0
        for source in np.intersect1d(corpus.origins[ours & is_unique], corpus.origins[theirs & is_unique]):
            rivals = (np.argmax(side & (corpus.origins == source)) for side in (ours, theirs))
            return (
                f"A better partner came first. The join would put {self._both(*rivals)} in one entity, "
                f"and {corpus.sources[source]} is taken to have no duplicates of its own."
            )
        return None

    def _outvoted(self, ours: Flags, theirs: Flags) -> str | None:
        if not isinstance(self._clustering, Average):
            return None
        (rows, votes), originals = self._votes, self._result.corpus.originals
        voters = self._scored.pairs.take(rows)
        votes = votes[_are_between(voters, ours, theirs)]
        sizes = [len(np.unique(originals[side])) for side in (ours, theirs)]
        alone = ours & (sizes[0] == 1) | theirs & (sizes[1] == 1)
        elsewhere = rows[_are_between(voters, alone, ~ours & ~theirs) & self._is_match[rows]]
        if len(elsewhere) and votes.sum() >= self._clustering.share * min(max(sizes), self._clustering.reach):
            best = elsewhere[self._scored.logits[elsewhere].argmax()]
            return (
                f"{self._both(*(records[best] for records in self._scored.pairs))} match too, with a probability of "
                f"{probability(self._scored.logits[best]):.2f}. A record that fits two distinct entities joins neither."
            )
        return (
            f"Their entities agree too little as wholes. Of the {ours.sum() * theirs.sum():,} pairs between them, the "
            f"model takes {(votes > 0).sum():,} for the same, and {(votes < 0).sum():,} for related but distinct."
        )

    @cached_property
    def _is_match(self) -> Flags:
        return np.asarray(self._scored.logits >= self.least_logit)

    @cached_property
    def _votes(self) -> tuple[Rows, Scores]:
        return votes_of(self._scored, self._is_match)

    @cached_property
    def _same_values(self) -> dict[str, Indices]:
        names = getattr(self._clustering, "same", None) or ()
        return dict(zip(names, value_numbers(self._result.corpus, names).T, strict=True))

    def _both(self, *records: Any) -> str:
        return " and ".join(self._result.corpus.ids[int(record)] for record in records)


def _are_between(pairs: Pairs, ours: Flags, theirs: Flags) -> Flags:
    return np.asarray(ours[pairs.ones] & theirs[pairs.others] | theirs[pairs.ones] & ours[pairs.others])


def _between(pairs: Pairs, ours: Flags, theirs: Flags) -> Pairs:
    return pairs.take(_are_between(pairs, ours, theirs))
