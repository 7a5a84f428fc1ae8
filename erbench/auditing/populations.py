"""The sets of pairs that an audit draws from. Each numbers its pairs, and none lists them all."""

from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Indices, Similarities
from erbench.core.threads import on_all_cores, spans
from erbench.model.pairs import Pairs, Rows
from erbench.pipeline import TopK, Workbench
from erbench.pipeline.stages import Clusters

_LEAST_SAMPLE, _SAMPLE_FOR_EACH_RECORD = 500_000, 10
"""How many of the pairs that no blocking gave are ranked, to stand for them all."""
_LEAST_DEPTH = 16
"""A sampled pair is ranked below so many times the pairs that it stands for, or one answer would decide a stratum."""
_SUREST_LOGIT = 100
_PAIRS_AT_ONCE = 1 << 17


class JoinedPairs:
    """The pairs that one partition joins and another, `unless`, does not. Time and memory go by the records alone.

    >>> pairs = JoinedPairs(np.array([7, 7, 7, 8]), unless=np.array([0, 1, 0, 1]))
    >>> Pairs.distinct(pairs.at(np.arange(pairs.size))).keys().tolist() == [0 << 32 | 1, 1 << 32 | 2]
    True
    """

    def __init__(self, entities: Indices, unless: Indices | None = None) -> None:
        parts = entities.astype(np.int64) << 32 | (np.arange(len(entities)) if unless is None else unless)
        self._records = np.argsort(parts, kind="stable").astype(np.int32)
        parts, entities = parts[self._records], entities[self._records]
        # In this order, a record's partners lie between the end of its part and the end of its entity.
        self._entity_ends: Counts = np.searchsorted(entities, entities, "right")
        partners = self._entity_ends - np.searchsorted(parts, parts, "right")
        self._ends: Counts = np.cumsum(partners)
        self.size = int(partners.sum())

    def at(self, positions: Counts) -> Pairs:
        """The pairs that have these numbers."""
        ones = np.searchsorted(self._ends, positions, "right")
        return Pairs(self._records[ones], self._records[self._entity_ends[ones] - (self._ends[ones] - positions)])


class RankedPairs(NamedTuple):
    """Pairs with the likeliest matches first. A pair from a sample has as many numbers as it stands for pairs."""

    pairs: Pairs
    ends: Counts
    records: int
    guessed: int
    """How many true pairs the records are guessed to hold. These two give the ranks a scale."""

    @property
    def size(self) -> int:
        """The number of pairs that are stood for."""
        return int(self.ends[-1]) if len(self.ends) else 0

    def at(self, positions: Counts) -> Pairs:
        """The pairs that have these numbers."""
        return self.pairs.take(np.searchsorted(self.ends, positions, "right"))


NumberedPairs = JoinedPairs | RankedPairs


def joined_strata(entities: Indices, guess: Clusters) -> list[JoinedPairs]:
    """The pairs that `entities` joins: those that a `guess` at the true entities joins too, and the others."""
    both = np.unique(entities.astype(np.int64) << 32 | guess.components, return_inverse=True)[1]
    return [JoinedPairs(both.astype(np.int32)), JoinedPairs(entities, unless=guess.components)]


def ranked_apart(entities: Indices, bench: Workbench, guess: Clusters, seed: int) -> RankedPairs:
    """All the pairs that `entities` keeps apart, ranked with the help of a `guess` at the workbench's true entities.

    The guess's candidates and each record's nearest neighbours are all there. A random sample stands for the rest.
    """
    rng, scored, tokens = np.random.default_rng(seed), guess.scored, bench.corpus.tokens
    near = Pairs.distinct(scored.pairs, bench.run(TopK(k=10, effort=3000)).output.pairs)
    near = near.take(entities[near.ones] != entities[near.others])
    parts, weights = [near], [np.ones(len(near.ones), np.int64)]
    most = max(_LEAST_SAMPLE, _SAMPLE_FOR_EACH_RECORD * len(entities))
    # The pairs that the guess joins would be lost in a sample of all, so they have their own.
    for joined, is_guessed in ((guess.components, True), (np.zeros_like(entities), False)):
        population = JoinedPairs(joined, unless=entities)
        step = population.size // most + 1
        positions = np.arange(0, population.size, step)
        positions += rng.integers(step, size=len(positions))
        sample = population.at(positions[positions < population.size])
        is_joined = guess.components[sample.ones] == guess.components[sample.others]
        parts.append(sample.take((is_joined == is_guessed) & ~near.find(sample)[0]))
        weights.append(np.full(len(parts[-1].ones), step))
    pairs, weight = Pairs(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(weights)

    def log_ranks(scores: Similarities) -> Similarities:
        order, ranks = _rising(-scores), np.empty(len(scores), np.float32)
        ranks[order] = np.log(np.cumsum(weight[order]))
        return ranks

    # Each of the three sees matches that the others miss. The cosine also breaks the ties of the other two.
    in_parts = on_all_cores(lambda span: tokens.similarities(*pairs.take(span)), spans(len(weight), _PAIRS_AT_ONCE))
    cosines = np.nan_to_num(np.concatenate([np.empty(0, np.float32), *in_parts]))
    depths = np.mean([log_ranks(cosines + logits) for logits in (0, *_logits(pairs, guess))], axis=0)
    order = _rising(np.maximum(np.exp(depths), _LEAST_DEPTH * (weight - 1)))
    return RankedPairs(pairs.take(order), np.cumsum(weight[order]), len(entities), JoinedPairs(guess.components).size)


def _rising(values: Similarities) -> Rows:
    """A stable `argsort`, on all cores."""
    return pl.DataFrame({"value": values}).with_row_index().sort("value", maintain_order=True)["index"].to_numpy()


def _logits(pairs: Pairs, guess: Clusters) -> tuple[Similarities, Similarities]:
    """The guess's logit of each pair, and its best between the entities of the pair's two records."""
    scored, components = guess.scored, guess.components

    def best(groups: Indices) -> Similarities:
        known, sought = (Pairs(groups[ones], groups[others]).keys() for ones, others in (scored.pairs, pairs))
        logits = pl.DataFrame({"key": known, "logit": scored.logits}).group_by("key").max()
        matched = pl.DataFrame({"key": sought}).join(logits, "key", "left", maintain_order="left")["logit"]
        bounded = matched.fill_null(-_SUREST_LOGIT).to_numpy().clip(-_SUREST_LOGIT, _SUREST_LOGIT)
        return np.asarray(bounded + 2 * _SUREST_LOGIT * (components[pairs.ones] == components[pairs.others]))

    return best(np.arange(len(components), dtype=np.int32)), best(components)
