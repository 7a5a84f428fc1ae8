"""Where partitions of the same records disagree, the worst first.

The records are a frame with their `id`, and a column of cluster numbers for each partition. A cluster is listed as its
sorted ids, and clusters from the largest. Ties go by id, so no list depends on the order of the records.
"""

import polars as pl

from erbench.entities.components import components_of
from erbench.metrics.scores import overlaps_of


def mixed_clusters(records: pl.DataFrame, overlaps: pl.DataFrame, whole: str, most: int | None = None) -> pl.DataFrame:
    """The clusters of `whole`, "found" or "true", that the other divides: all, or the `most` with the most pairs.

    Each has its number of `records`, the `wrong_pairs` that the other keeps apart, and the `parts` that it makes.

    >>> records = pl.DataFrame({"id": list("abcd"), "found": [0, 0, 0, 1], "true": [0, 0, 1, 1]})
    >>> mixed_clusters(records, overlaps_of(records["found"].to_numpy(), records["true"].to_numpy()), "found").rows()
    [(3, 2, [['a', 'b'], ['c']])]
    """
    shared, size, by = pl.col("shared"), pl.col(f"in_{whole}"), "true" if whole == "found" else "found"
    parts = overlaps.filter(shared < size).group_by(group=whole)
    counts = parts.agg(records=shared.sum(), wrong_pairs=(shared * (size - shared)).sum() // 2)
    return _listed(records.with_columns(group=whole), counts, pl.col("wrong_pairs"), {"parts": by}, most)


def differences(records: pl.DataFrame, truth: str | None, most: int | None = None) -> pl.DataFrame:
    """The smallest sets of records that the partitions `found` and `other` divide in different ways.

    Each has its number of `records`, the pairs that only one side puts together (`pairs_only_here` and
    `pairs_only_there`), and each side's clusters (`here` and `there`). Those with the most such pairs come first. With
    the name of a `truth`, `gain` is how many more of those pairs `found` has right than `other` has.
    """
    overlaps = overlaps_of(records["found"].to_numpy(), records["other"].to_numpy())
    ends = overlaps.select(pl.col("found").cast(pl.Int32), first=pl.col("found").first().over("true").cast(pl.Int32))
    entities = records["found"].to_numpy()
    groups = components_of(int(entities.max(initial=0)) + 1, *(end.to_numpy(writable=True) for end in ends))
    records = records.with_columns(group=groups[entities])

    def together(*partitions: str) -> pl.Expr:
        """For each record, how many share its cluster in all of these partitions."""
        return pl.len().over(partitions).cast(pl.Int64)

    both = together("found", "other")
    records = records.with_columns(
        pairs_only_here=together("found") - both, pairs_only_there=together("other") - both
    ).filter(pl.col("pairs_only_here") + pl.col("pairs_only_there") > 0)
    pairs = ["pairs_only_here", "pairs_only_there"]
    if truth:
        here, there = (2 * together(side, truth) - together(side) for side in ("found", "other"))
        records, pairs = records.with_columns(gain=here - there), [*pairs, "gain"]
    counts = records.group_by("group").agg(pl.len().cast(pl.Int64).alias("records"), pl.col(pairs).sum() // 2)
    weight = pl.col("pairs_only_here") + pl.col("pairs_only_there")
    return _listed(records, counts, weight, {"here": "found", "there": "other"}, most)


def _listed(
    records: pl.DataFrame, counts: pl.DataFrame, weight: pl.Expr, lists: dict[str, str], most: int | None
) -> pl.DataFrame:
    """The heaviest groups in `counts`, with a column for each of `lists` that holds a partition's clusters there."""
    if most:  # only those that may be listed need their first ids
        counts = counts.filter(weight >= weight.top_k(most).min())
    firsts = records.join(counts, "group", "semi").group_by("group").agg(first=pl.col("id").min())
    worst = counts.join(firsts, "group").sort(-weight, "first")[:most]
    members = records.join(worst, "group", "semi").sort("id")
    for name, partition in lists.items():
        clusters = members.group_by("group", partition, maintain_order=True).agg("id")
        clusters = clusters.sort(pl.col("id").list.len(), descending=True, maintain_order=True)
        worst = worst.join(clusters.group_by("group").agg(pl.col("id").alias(name)), "group", maintain_order="left")
    return worst.drop("group", "first")
