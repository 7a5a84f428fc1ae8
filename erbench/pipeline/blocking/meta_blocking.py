"""Meta-blocking: token blocking, with its blocks cleaned and its pairs weighted and pruned."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from erbench.core.base_model import Fraction
from erbench.core.kernels import Counts, Indices, Scores
from erbench.model.pairs import Pairs
from erbench.pipeline.blocking.blockers import Blocker
from erbench.pipeline.blocking.blocking_graph import BlockingGraph, Neighbourhoods, Pruning, TokenBlocks, pruned
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import map_chunks
from erbench.pipeline.pipe import RunContext

_USUAL_K, _RECORDS_AT_ONCE = 10, 4096


class MetaBlocking(Blocker):
    """Pairs the records that share words, and keeps the pairs that share the most telling ones. It needs no key.

    Each word is a block. A pair's weight comes from the blocks that it shares, by one of Papadakis et al.'s schemes:

    - `cbs`: their number. `ecbs`: that, times log(all blocks / own blocks) for each record.
    - `js`: their share of the blocks that either record has. `ejs`: that, times log(all edges / own edges) for each.
    - `arcs`: the sum of 1 / a block's comparisons.

    `pruning` keeps each record's `k` heaviest pairs (`cnp`), those of at least its own mean weight (`wnp`), or those of
    at least the mean of all (`wep`).
    """

    kind = "meta_blocking"

    largest_block: Annotated[int, Field(ge=2, lt=2**31)] = 1000
    """Block purging: a word that more records have is no block."""
    keep: Fraction = 0.8
    """Block filtering: each record stays in this share of its blocks, the smallest."""
    weights: Literal["arcs", "cbs", "ecbs", "js", "ejs"] = "ecbs"
    """The default is the most complete on average over the study's sets, under `cnp`."""
    pruning: Literal["cnp", "wnp", "wep"] = "cnp"
    k: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For `cnp` alone, where it is 10 by default."""
    reciprocal: bool = False
    """Whether both records must keep a pair, and not just one."""

    @model_validator(mode="after")
    def _k_is_used(self) -> Self:
        if self.k and self.pruning != "cnp":
            raise ValueError(f"`k` is a setting of the pruning cnp, and not of {self.pruning}. Drop one of the two.")
        return self

    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        graph = self._graph(corpus, context)
        if self.pruning == "wep":
            degrees, totals = _degrees_and_totals(graph)
            pruning = Pruning(least=float(totals.sum() / max(degrees.sum(), 1)))
        else:
            pruning = Pruning(k=self.k or _USUAL_K) if self.pruning == "cnp" else Pruning(by_own_mean=True)
        packed, count = [np.empty(0, np.int64)], 0
        for records, around in _neighbourhoods(graph, pruning):
            count += len(around.partners)
            self._allow(count, "Lower `largest_block`, `keep` or `k`.")
            packed.append(Pairs(np.repeat(records, around.kept), around.partners).keys())
        keys, votes = np.unique(np.concatenate(packed), return_counts=True)
        return Pairs.of_keys(keys[votes > self.reciprocal])

    def _graph(self, corpus: Corpus, context: RunContext) -> BlockingGraph:
        groups = context.groups(corpus)
        blocks = TokenBlocks.of(corpus.cells, groups, self.largest_block, self.keep)
        of_a_block = 1 / blocks.comparisons.clip(1) if self.weights == "arcs" else np.ones(len(blocks.comparisons))
        graph = BlockingGraph(blocks, groups, of_a_block, self.weights in ("js", "ejs"), np.ones(len(corpus)))
        if self.weights == "ecbs":
            return graph._replace(factors=_rarity(np.diff(blocks.record_offsets), np.count_nonzero(blocks.comparisons)))
        if self.weights == "ejs":
            degrees, _ = _degrees_and_totals(graph)
            return graph._replace(factors=_rarity(degrees, degrees.sum() // 2))
        return graph


def _rarity(counts: Counts, total: int | np.integer) -> Scores:
    return np.asarray(np.log(np.maximum(total, 1) / counts.clip(1)))


def _neighbourhoods(graph: BlockingGraph, pruning: Pruning) -> Iterator[tuple[Indices, Neighbourhoods]]:
    records = np.arange(len(graph.groups), dtype=np.int32)
    for span, neighbourhoods in map_chunks("Blocking", partial(pruned, graph, pruning), [records], _RECORDS_AT_ONCE):
        yield records[span], neighbourhoods


def _degrees_and_totals(graph: BlockingGraph) -> tuple[Counts, Scores]:
    degrees, totals = np.empty(len(graph.groups), np.int64), np.empty(len(graph.groups))
    for records, around in _neighbourhoods(graph, Pruning()):
        degrees[records], totals[records] = around.degrees, around.totals
    return degrees, totals
