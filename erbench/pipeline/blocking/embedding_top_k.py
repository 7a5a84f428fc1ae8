"""Blocking by the nearest neighbours of sentence embeddings."""

from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from erbench.core.kernels import Counts, Indices, Offsets, Similarities, kernel
from erbench.core.threads import spans
from erbench.model.pairs import Pairs
from erbench.pipeline.blocking.blockers import Blocker
from erbench.pipeline.blocking.nearest_neighbours import offer
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import map_chunks
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.prepare.embeddings import NORM, Embeddings, Encoder
from erbench.pipeline.stages import Candidates

_QUERIES, _RECORDS = 256, 4096
"""The sides of one matrix of products, which so takes 4 MB."""


class EmbeddingTopK(Blocker):
    """Pairs each record with its `k` nearest by the cosine of the whole records' embeddings. It needs no key.

    The search is exact, so its time is quadratic. It needs the extra `embeddings`.
    """

    kind = "embedding_top_k"

    k: Annotated[int, Field(ge=1, le=1000)] = 20
    encoder: Encoder = Field(default_factory=Encoder)

    def settled(self, stage: Corpus | Candidates, context: RunContext) -> Self:
        return self.model_copy(update={"encoder": self.encoder.pinned()})

    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        return Pairs.distinct(self.ranked(corpus, context)[0])

    def ranked(self, corpus: Corpus, context: RunContext) -> tuple[Pairs, Counts]:
        """Each record with each of its neighbours, and that neighbour's rank from 1: the least `k` that finds it."""
        self._allow(len(corpus) * min(self.k, len(corpus)), "Lower `k`.")
        embeddings, groups = self.encoder.of_records(corpus), context.groups(corpus)
        is_copy, copies = context.copies(corpus)
        searched = np.flatnonzero(~is_copy & embeddings.any(axis=1)).astype(np.int32)
        search = partial(nearest_rows, embeddings[searched], groups[searched], self.k)
        nearest = np.empty((len(searched), self.k), np.int32)
        with threadpool_limits(1):  # each core takes queries of its own
            for span, neighbours in map_chunks("Blocking", search, [np.arange(len(searched))], 4 * _QUERIES):
                nearest[span] = neighbours
        rows, places = np.nonzero(nearest >= 0)
        pairs = Pairs(np.r_[copies.ones, searched[rows]], np.r_[copies.others, searched[nearest[rows, places]]])
        return pairs, np.r_[np.ones(len(copies.ones), np.int64), places + 1]


def nearest_rows(embeddings: Embeddings, groups: Indices, k: int, queries: Counts) -> Indices:
    """For each of some rows, the `k` of another group that have the largest products with it, from the largest.

    Ties go to the smaller row. Where there are too few, -1 fills the places.
    """
    best, asked = np.zeros((len(queries), k), np.int64), embeddings[queries].astype(np.float32)
    for rows in spans(len(embeddings), _RECORDS):
        others = embeddings[rows].astype(np.float32).T
        for span in spans(len(queries), _QUERIES):
            _offer_all(asked[span] @ others, groups[queries[span]], groups, rows.start, best[span])
    return np.where(best > 0, 0x7FFFFFFF - (best & 0x7FFFFFFF), -1).astype(np.int32)


@kernel
def _offer_all(products: Similarities, own_groups: Indices, groups: Indices, first: int, best: Offsets) -> None:
    for query in range(len(products)):
        heap = best[query]
        for place in range(products.shape[1]):
            score = int(products[query, place]) + 2 * NORM * NORM  # which is above 0
            if score >= heap[-1] >> 31 and groups[first + place] != own_groups[query]:
                offer(heap, score, first + place)
