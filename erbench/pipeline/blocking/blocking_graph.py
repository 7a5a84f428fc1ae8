"""Token blocks, and the weighted graph of the records that share one, after Papadakis et al.'s meta-blocking.

The graph is never held. A record's edges are worked out from its blocks, and pruned at once.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Indices, Offsets, Scores, kernel, step
from erbench.values.folding import CodedTexts
from erbench.values.tokens import joined_words

_ROUNDING = 1e-9
"""A mean of equal weights may come out a little above them."""


class TokenBlocks(NamedTuple):
    """The blocks of each record, and the records of each block, both as ascending lists with their offsets."""

    record_offsets: Offsets
    blocks: Indices
    block_offsets: Offsets
    records: Indices
    comparisons: Counts
    """For each block, its pairs of records of different groups. A block with none has no records."""

    @classmethod
    def of(cls, cells: pl.DataFrame, groups: Indices, largest_block: int, keep: float) -> "TokenBlocks":
        """A block for each word, whichever column holds it, numbered in the order in which the words first occur.

        Block purging drops those with over `largest_block` records. Block filtering then leaves each record in the
        share `keep` of its blocks, rounded up, that have the fewest comparisons.
        """
        words = joined_words(cells).str.extract_all(r"\S+").alias("word").to_frame().with_row_index("record")
        words = words.explode("word").drop_nulls()
        members = words.select("record", block=CodedTexts.of(words["word"]).codes).unique()
        members = members.with_columns(group=pl.lit(pl.Series(groups)).gather("record"))
        members = _with_comparisons(members.filter(pl.len().over("block") <= largest_block))
        ranked = members.sort("record", "comparisons", "block")
        counts = np.bincount(owners := ranked["record"].to_numpy(), minlength=len(cells))
        places = np.arange(len(ranked)) - _offsets(counts)[owners]
        members = _with_comparisons(ranked.filter(places < keep * counts[owners] - _ROUNDING))

        by_record, by_block = members.sort("record", "block"), members.sort("block", "record")
        sizes = np.bincount(by_block["block"].to_numpy())
        comparisons = np.zeros(len(sizes), np.int64)
        comparisons[members["block"].to_numpy()] = members["comparisons"].to_numpy()
        return cls(
            _offsets(np.bincount(by_record["record"].to_numpy(), minlength=len(cells))),
            by_record["block"].to_numpy().astype(np.int32),
            _offsets(sizes),
            by_block["record"].to_numpy().astype(np.int32),
            comparisons,
        )


class BlockingGraph(NamedTuple):
    """Records of different `groups` have an edge if they share a block.

    Its weight is the sum of the `block_weights` of those blocks, over the number of blocks that either record has if
    it `is_jaccard`, times the `factors` of both records.
    """

    blocks: TokenBlocks
    groups: Indices
    block_weights: Scores
    is_jaccard: bool
    factors: Scores


class Pruning(NamedTuple):
    """Which of its edges a record keeps: the `k` heaviest or, if `k` is 0, all that weigh at least `least`.

    With `by_own_mean`, the mean of its own edges takes the place of `least`. Ties go to the smaller record.
    """

    k: int = 0
    least: float = np.inf
    by_own_mean: bool = False


class Neighbourhoods(NamedTuple):
    """For each of some records, the number and the total weight of its edges, and how many of them it keeps."""

    degrees: Counts
    totals: Scores
    kept: Counts
    partners: Indices
    """The other ends of the edges that are kept, record after record."""


def pruned(graph: BlockingGraph, pruning: Pruning, records: Indices) -> Neighbourhoods:
    """Weigh and prune the edges of these records."""
    blocks, groups = graph[:2]
    degrees, totals, kept = np.empty(len(records), np.int64), np.empty(len(records)), np.empty(len(records), np.int64)
    weights, seen = np.zeros(len(groups)), np.empty(len(groups) + 1, np.int32)
    partners = np.empty(pruning.k * len(records) or _most_edges(*blocks[:3], records), np.int32)
    count = _prune(*blocks[:4], *graph[1:], *pruning, records, weights, seen, degrees, totals, kept, partners)
    return Neighbourhoods(degrees, totals, kept, partners[:count].copy())


def _with_comparisons(members: pl.DataFrame) -> pl.DataFrame:
    """The rows of the blocks that make any comparison, with that number. Only a negative group has several records."""
    size = pl.col("len").cast(pl.Int64)
    sizes = members.group_by("block", pl.col("group").clip(upper_bound=0)).len()
    within = pl.when(pl.col("group") < 0).then(size * size).otherwise(size).sum()
    counted = sizes.group_by("block").agg(comparisons=(size.sum() * size.sum() - within) // 2)
    return members.select("record", "block", "group").join(counted.filter(pl.col("comparisons") > 0), "block")


def _offsets(sizes: Counts) -> Offsets:
    return np.append(0, np.cumsum(sizes))


@kernel
def _most_edges(record_offsets: Offsets, blocks: Indices, block_offsets: Offsets, records: Indices) -> int:
    total = 0
    for record in records:
        edges = 0
        for block in blocks[record_offsets[record] : record_offsets[record + 1]]:
            edges += block_offsets[block + 1] - block_offsets[block]
        total += min(edges, len(record_offsets))
    return total


@step
def _is_heavier(weights: Scores, one: int, other: int) -> bool:
    return bool(weights[one] > weights[other] or (weights[one] == weights[other] and one < other))


@kernel
def _prune(
    record_offsets: Offsets,
    blocks: Indices,
    block_offsets: Offsets,
    members: Indices,
    groups: Indices,
    block_weights: Scores,
    is_jaccard: bool,
    factors: Scores,
    k: int,
    least: float,
    by_own_mean: bool,
    records: Indices,
    weights: Scores,
    seen: Indices,
    degrees: Counts,
    totals: Scores,
    kept: Counts,
    out: Indices,
) -> int:
    """`weights` is scratch space, and all zeros before and after. Returns how much of `out` was filled."""
    end = 0
    for query, record in enumerate(records):
        held, reached = blocks[record_offsets[record] : record_offsets[record + 1]], 0
        for block in held:
            for other in members[block_offsets[block] : block_offsets[block + 1]]:
                seen[reached] = other
                reached += weights[other] == 0
                weights[other] += block_weights[block]
        degree, total = 0, 0.0
        for at in range(reached):
            other = seen[at]
            if groups[other] == groups[record]:
                weights[other] = 0
                continue
            if is_jaccard:
                weights[other] /= len(held) + record_offsets[other + 1] - record_offsets[other] - weights[other]
            weights[other] *= factors[record] * factors[other]
            seen[degree] = other
            degree += 1
            total += weights[other]
        start, threshold = end, (total / max(degree, 1) if by_own_mean else least) * (1 - _ROUNDING)
        for other in seen[:degree]:
            if k == 0:
                out[end] = other
                end += weights[other] >= threshold
            elif end - start < k or _is_heavier(weights, other, out[end - 1]):
                end += end - start < k
                place = end - 1
                while place > start and _is_heavier(weights, other, out[place - 1]):
                    out[place] = out[place - 1]
                    place -= 1
                out[place] = other
        for other in seen[:degree]:
            weights[other] = 0
        degrees[query], totals[query], kept[query] = degree, total, end - start
    return end
