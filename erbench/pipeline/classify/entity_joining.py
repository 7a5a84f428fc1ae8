"""A second level of resolution, for large entities: the clusters themselves are blocked, weighed and joined."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.errors import InputError
from erbench.model import assumptions as assume
from erbench.model.evidence import Agreement, Weigher
from erbench.model.levels import CLOSE, EQUAL
from erbench.model.linkage import components, join_best_first
from erbench.model.mixture import Mixture
from erbench.model.pairs import Pairs
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD
from erbench.model.tfidf import TokenCounts, TokenSets, token_sets, token_sets_by
from erbench.pipeline.blocking.nearest_neighbours import NeighbourSearch
from erbench.pipeline.classify.inference import HOPELESS
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Bridges, Clusters, Scored
from erbench.values.tokens import joined_words

_DRAWS = np.random.default_rng(0).random((2, 12))
"""Two clusters are weighed by a dozen pairs of their records, which lie at these shares of each."""
_NEIGHBOURS, _EFFORT, _MOST_ROUNDS = 10, 10_000, 30
_QUANTILE = 2 / 3
"""The pair at this quantile speaks for two clusters. Pieces exist because many of their pairs do not match."""
_STEEPNESS = 10
"""The logit that a whole unit of likeness is worth. It only ranks bridges beside other doubtful pairs."""


class JoinEntities(Pipe[Clusters, Clusters]):
    """Joins the pieces of large entities, which blocking and linkage leave apart, until nothing more joins.

    Each large cluster is paired with its nearest ones. Two join if the model matches a third of a sample of the pairs
    between them. In free text they join if those pairs are nearly as alike as the pairs within each, and show no
    conflict. It follows the clustering of `same_or_related`'s scores, whose constraints it keeps.
    """

    kind, takes, gives = "join_entities", (Clusters,), Clusters

    def run(self, stage: Clusters, context: RunContext) -> Clusters:
        model, scored = stage.scored.model, stage.scored
        if not isinstance(model, Mixture) or stage.forest is None:
            raise InputError(f"`{self.kind}` follows `same_or_related`, and then `closure` or `average`.")
        sizes = np.bincount(stage.components, minlength=1)
        if sizes.max() < assume.LARGE:
            return stage
        is_text = model.fields[-1].kind == WHOLE_RECORD
        is_looked_at = np.full(len(sizes), is_text)
        near = stage.components[np.array(scored.pairs.take(scored.logits > HOPELESS))]
        is_looked_at[near[:, sizes[near].max(axis=0) >= assume.LARGE]] = True
        records = np.flatnonzero(is_looked_at[stage.components] | (sizes[stage.components] > 2)).astype(np.int32)
        degrees = scored.degrees()
        forest, joined = stage.forest.copy(), [Bridges.none()]
        pieces = _Pieces(stage.components[records], degrees[records])
        # A token's weight goes by the clusters that have it, or the name of a large entity would pass for common.
        heads, cells = np.sort(pieces.heads), stage.corpus.cells
        tokens = token_sets(cells[records[heads]])
        counts = TokenCounts.of(tokens, np.ones(len(heads), np.int64))

        def tokens_of(members: Indices) -> TokenSets:
            return token_sets_by(joined_words(cells[records[members]]), counts)

        for _ in range(_MOST_ROUNDS):
            ends = pieces.neighbours(heads, tokens)
            across = Pairs(records[pieces.drawn(ends.ones, 0)], records[pieces.drawn(ends.others, 1)])
            logits = _logits(scored, model, across, pieces.surplus(ends, tokens_of), is_text)
            logits += 0 if is_text else pieces.log_priors(ends)
            bridges = Bridges(Pairs(*records[pieces.heads[np.array(ends)]]), logits.astype(np.float32))
            chosen = bridges.take(pieces.best_of_smaller(ends, logits) & (logits >= 0))
            joined.append(chosen.take(join_best_first(forest, chosen.pairs, chosen.logits, 0, np.inf) >= 0))
            if not len(joined[-1].logits):
                break
            pieces = _Pieces(components(forest)[records], degrees[records])
        bridges = Bridges.of(*joined, bridges.take(np.isfinite(logits)))
        return replace(stage, components=components(forest), forest=forest, bridges=bridges)


class _Pieces:
    """Some records by their clusters. A cluster's head is the record with the most matches."""

    def __init__(self, clusters: Indices, degrees: Counts) -> None:
        self._members = np.lexsort((-degrees, clusters)).astype(np.int32)
        _, self._starts, self._sizes = np.unique(clusters[self._members], return_index=True, return_counts=True)
        self.heads = self._members[self._starts]

    def neighbours(self, searched: Indices, tokens: TokenSets) -> Pairs:
        """The pairs of clusters whose heads are near each other, and of which one is large.

        `tokens` are those of the `searched` records, which ascend and include the heads.
        """
        numbers, places = np.full(len(searched), -1, np.int32), np.searchsorted(searched, self.heads).astype(np.int32)
        numbers[places] = np.arange(len(self.heads))
        search = NeighbourSearch(tokens, numbers < 0, numbers, _NEIGHBOURS, _EFFORT)
        ones, others = search.neighbours(places[self._sizes >= assume.LARGE])
        return Pairs.distinct((numbers[ones], numbers[others]))

    def drawn(self, clusters: Indices, end: int) -> Indices:
        """For each of some clusters in turn, its records for one end of the sampled pairs."""
        places = self._starts[clusters, None] + (_DRAWS[end] * self._sizes[clusters, None]).astype(np.int64)
        return np.asarray(self._members[places.ravel()])

    def surplus(self, ends: Pairs, tokens_of: Callable[[Indices], TokenSets]) -> Scores:
        """By how much the mean cosine between two clusters, as a share of those within, exceeds what a join needs."""
        used, within = np.union1d(*ends), np.empty(len(self.heads), np.float32)
        tokens = tokens_of(members := np.union1d(self.drawn(used, 0), self.drawn(used, 1)))

        def mean_cosines(ones: Indices, others: Indices) -> Scores:
            places = np.searchsorted(members, [self.drawn(ones, 0), self.drawn(others, 1)]).astype(np.int32)
            cosines = np.nan_to_num(tokens.similarities(*places))
            return np.asarray(cosines.reshape(-1, _DRAWS.shape[1]).mean(axis=1))

        within[used] = mean_cosines(used, used)
        likeness = mean_cosines(*ends) / np.sqrt(within[ends.ones] * within[ends.others]).clip(1e-6)
        larger = np.maximum(self._sizes[ends.ones], self._sizes[ends.others])
        return np.asarray(likeness - np.maximum(larger**-assume.PULL, assume.LEAST_LIKENESS))

    def log_priors(self, ends: Pairs) -> Scores:
        """What their sizes add to two clusters' logit. A few odd records beside very many are likely to be errors."""
        smaller, larger = np.sort(self._sizes[np.array(ends)], axis=0)
        return np.asarray(np.log(np.maximum(larger / smaller / assume.LARGE, 1)))

    def best_of_smaller(self, ends: Pairs, logits: Scores) -> Flags:
        """Which pairs are the best of their smaller cluster. So one that lies between two large ones joins only one."""
        best = np.full(len(self.heads), -np.inf)
        for clusters in ends:
            np.maximum.at(best, clusters, logits)
        return np.asarray(logits >= best[np.where(self._sizes[ends.ones] <= self._sizes[ends.others], *ends)])


def _logits(scored: Scored, model: Mixture, across: Pairs, surplus: Scores, is_text: bool) -> Scores:
    """For each two clusters, a logit of their being one entity: minus infinity if they are far apart or conflict."""
    logits, draws = np.full(len(surplus), -np.inf), _DRAWS.shape[1]
    is_near = surplus > -assume.LEAST_LIKENESS / 2
    values = scored.vectors.comparison.values(scored.corpus, across.take(is_near.repeat(draws)))
    agreement = Agreement.of(values)
    if is_text:
        tells_apart = np.any([np.array(one.differs) & (not one.is_same) for one in model.classes], axis=0)
        levels = agreement.levels[:, tells_apart & [KINDS[field.kind].habit != "worded" for field in model.fields]]
        levels = levels.reshape(is_near.sum(), draws, levels.shape[1])
        has_conflict = ((levels < CLOSE - 1).sum(axis=1) > (levels <= EQUAL).sum(axis=1) / 2 + 1).any(axis=1)
        logits[is_near] = np.where(has_conflict, -np.inf, _STEEPNESS * surplus[is_near])
    else:
        # The pairs inside a large entity have swollen the related classes, which here count entities.
        classes = [
            one if one.is_same else one.model_copy(update={"rate": min(one.rate, assume.MOST_RELATED)})
            for one in model.classes
        ]
        weigher = Weigher(model.model_copy(update={"classes": classes}))
        unrelated = np.full(len(agreement.levels), np.log(len(scored.corpus)))
        evidence = weigher.odds(weigher.classes(agreement), unrelated, np.zeros(len(unrelated), np.bool_)).evidence
        logits[is_near] = np.quantile(evidence.reshape(-1, draws), _QUANTILE, axis=1)
    return logits
