"""The lists of errors and of differences, against sets of pairs."""

from itertools import combinations

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.metrics.disagreements import differences, mixed_clusters
from erbench.metrics.scores import overlaps_of

LABELS = st.lists(st.tuples(*[st.integers(0, 6)] * 3), max_size=12)


def frame(labels):
    records = pl.DataFrame(labels, dict.fromkeys(["found", "other", "true"], pl.Int64), orient="row")
    return records.with_columns(id=pl.Series([f"r{n:02}" for n in range(len(labels))], dtype=pl.String))


def within(clusters):
    return {pair for cluster in clusters for pair in combinations(sorted(cluster), 2)}


def pairs_of(records, partition):
    return within(records.group_by(partition).agg("id")["id"].to_list())


@settings(max_examples=40)
@given(LABELS)
def test_false_merges_account_for_every_false_pair(labels):
    records, listed = frame(labels), set()
    overlaps = overlaps_of(records["found"].to_numpy(), records["true"].to_numpy())
    merges = mixed_clusters(records, overlaps, "found")
    for size, wrong_pairs, parts in merges.rows():
        ids = [record for part in parts for record in part]
        wrong = within([ids]) - within(parts)
        assert (size, wrong_pairs) == (len(ids), len(wrong)) != (size, 0)
        listed |= wrong
    assert listed == pairs_of(records, "found") - pairs_of(records, "true")
    assert merges["wrong_pairs"].is_sorted(descending=True)
    assert mixed_clusters(records.reverse(), overlaps.reverse(), "found", 2).equals(merges[:2])


@settings(max_examples=40)
@given(LABELS)
def test_differences_account_for_every_pair_that_one_side_has(labels):
    records, listed = frame(labels), set()
    true = pairs_of(records, "true")
    for size, only_here, only_there, gain, here, there in differences(records, "true").rows():
        ours, theirs = within(here) - within(there), within(there) - within(here)
        assert size == sum(map(len, here)) == sum(map(len, there))
        assert (only_here, only_there) == (len(ours), len(theirs)) != (0, 0)
        assert gain == len(ours & true) + len(theirs - true) - len(ours - true) - len(theirs & true)
        listed |= ours | theirs
    assert listed == pairs_of(records, "found") ^ pairs_of(records, "other")
