"""Bootstrap intervals, against the plain definition and against what they promise."""

import networkx as nx
import numpy as np
import pytest

from erbench.metrics import score
from erbench.metrics.intervals import gain_intervals, score_intervals
from erbench.metrics.scores import overlaps_of

MEASURES = "pairwise", "b_cubed", "exact_cluster"


def flawed(entities, seed):
    """True entities of 1 to 6 records, and a result that merges some in twos and leaves some records alone."""
    rng = np.random.default_rng(seed)
    true = np.repeat(np.arange(entities), rng.integers(1, 7, entities))
    merged = np.where((rng.random(entities) < 0.1)[true // 2], true // 2 * 2, true)
    return np.where(rng.random(len(true)) < 0.1, entities + np.arange(len(true)), merged), true


def test_they_are_those_of_scoring_each_resample_in_full():
    found, true = flawed(200, seed=0)
    graph = nx.Graph((("found", one), ("true", other)) for one, other in zip(found, true, strict=True))
    groups = [
        np.flatnonzero(np.isin(true, [n for side, n in c if side == "true"])) for c in nx.connected_components(graph)
    ]
    rng, scores = np.random.default_rng(1), []
    for _ in range(500):
        drawn = [groups[n] for n in rng.integers(len(groups), size=len(groups))]
        copies, rows = np.repeat(np.arange(len(drawn)), [*map(len, drawn)]), np.concatenate(drawn)
        own = score(*(np.unique(side[rows] * len(drawn) + copies, return_inverse=True)[1] for side in (found, true)))
        scores.append([[*vars(getattr(own, name)).values()] for name in MEASURES])
    plain = np.moveaxis(np.percentile(scores, [2.5, 97.5], axis=0), 0, -1)
    intervals = score_intervals(found, true)
    fast = np.array([[*vars(getattr(intervals, name)).values()] for name in MEASURES])
    assert (abs(fast - plain) < 0.15 * np.diff(plain)).all()


@pytest.mark.slow
def test_about_95_in_100_hold_the_score_of_the_population():
    whole = score(*flawed(500_000, seed=0)).pairwise
    samples = [score_intervals(*flawed(600, seed)).pairwise for seed in range(1, 301)]
    for name, value in vars(whole).items():
        assert 0.9 <= np.mean([getattr(own, name).low <= value <= getattr(own, name).high for own in samples]) <= 0.99


def test_they_depend_on_the_seed_and_not_on_order_or_names():
    found, true = flawed(300, seed=0)
    order = np.random.default_rng(0).permutation(len(true))
    assert score_intervals(found.max() - found[order], 7 * true[order]) == score_intervals(found, true)
    assert score_intervals(found, true, seed=1) != score_intervals(found, true)


def test_a_small_gain_is_certain_although_the_intervals_overlap():
    found, true = flawed(1000, seed=0)
    better = np.where(true < 50, true, found)
    assert score_intervals(better, true).pairwise.f1.low < score_intervals(found, true).pairwise.f1.high
    overlaps = overlaps_of(found, true)
    low, high = gain_intervals(overlaps_of(better, true), overlaps).pairwise.f1
    assert 0 < low < score(better, true).pairwise.f1 - score(found, true).pairwise.f1 < high
    assert gain_intervals(overlaps, overlaps).pairwise.f1 == (0, 0)


@pytest.mark.parametrize(("entities", "low"), [(0, 0), (1, 0.025), (5, 0.4782), (1000, 0.9963)])
def test_a_result_with_no_error_is_only_as_sure_as_its_size_allows(entities, low):
    true = np.arange(2 * entities) // 2
    for measure in vars(score_intervals(true, true)).values():
        assert [*vars(measure).values()] == [pytest.approx((low, 1), abs=1e-4)] * 3


def test_records_that_stand_alone_say_nothing_of_pairs():
    true = np.r_[np.arange(10) // 2, 5:1000]
    assert score_intervals(true, true).pairwise.f1 == pytest.approx((0.4782, 1), abs=1e-4)
    assert score_intervals(np.arange(len(true)), true).pairwise.recall == pytest.approx((0, 0.5218), abs=1e-4)
