"""Meta-blocking against its plain definition."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import erbench
from erbench import InputError
from erbench.generators.duplicates import Persons
from erbench.pipeline import MetaBlocking, Pipeline, Workbench
from erbench.pipeline.blocking import blockers, meta_blocking
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipeline_file import load_pipeline

PERSONS = pl.DataFrame(Persons(600, 3).rows(np.arange(600)))
cells = st.none() | st.lists(st.sampled_from([*"abcdefgh", "A", "?"]), min_size=1, max_size=4).map(" ".join)


def listed(bench, pipe, duplicate_free=()):
    pairs = bench.run(Pipeline([pipe], duplicate_free)).output.pairs
    return list(zip(pairs.ones.tolist(), pairs.others.tolist(), strict=True))


def plain_weights(texts, groups, pipe):
    def comparisons(block):
        return [(a, b) for a, b in combinations(sorted(block), 2) if groups[a] != groups[b]]

    blocks = defaultdict(set)
    for record, text in enumerate(texts):
        for word in text.lower().replace("?", "").split():
            blocks[word].add(record)
    purged = [block for block in blocks.values() if len(block) <= pipe.largest_block and comparisons(block)]
    filtered = [set() for _ in purged]
    for record in range(len(texts)):
        own = sorted((len(comparisons(block)), n) for n, block in enumerate(purged) if record in block)
        for _, n in own[: math.ceil(Fraction(str(pipe.keep)) * len(own))]:
            filtered[n].add(record)
    final, shared = list(filter(comparisons, filtered)), defaultdict(list)
    for block in final:
        for pair in comparisons(block):
            shared[pair].append(block)

    def weight(pair):
        common, own = len(shared[pair]), [sum(record in block for block in final) for record in pair]
        degrees = [sum(record in edge for edge in shared) for record in pair]
        return {
            "cbs": common,
            "ecbs": common * math.prod(math.log(len(final) / count) for count in own),
            "js": (jaccard := common / (sum(own) - common)),
            "ejs": jaccard * math.prod(math.log(len(shared) / degree) for degree in degrees),
            "arcs": sum(1 / len(comparisons(block)) for block in shared[pair]),
        }[pipe.weights]

    return {pair: weight(pair) for pair in shared}


def plain_pairs(weights, pipe):
    def keeps(record, pair):
        own = {edge: weight for edge, weight in weights.items() if record in edge or pipe.pruning == "wep"}
        if pipe.pruning == "cnp":
            return pair in sorted(own, key=lambda edge: (-own[edge], edge))[: pipe.k]
        return weights[pair] >= sum(own.values()) / len(own) - 1e-9

    return sorted(pair for pair in weights if (all if pipe.reciprocal else any)(keeps(end, pair) for end in pair))


@settings(max_examples=100)
@given(
    st.lists(st.tuples(cells, cells, st.integers(0, 2)), min_size=1, max_size=14),
    st.sampled_from([(), ("x",), ("x", "y", "z")]),
    st.sampled_from([{"k": 1}, {"k": 3}, {"pruning": "wnp"}, {"pruning": "wep"}]),
    st.fixed_dictionaries(
        {
            "weights": st.sampled_from(["arcs", "cbs", "ecbs", "js", "ejs"]),
            "largest_block": st.sampled_from([1000, 5, 2]),
            "keep": st.sampled_from([0.8, 1, 0.5, 0.1]),
            "reciprocal": st.booleans(),
        }
    ),
)
def test_it_keeps_the_pairs_of_the_definition(rows, duplicate_free, pruning, others):
    table = pl.DataFrame([row[:2] for row in rows], {"one": pl.String, "other": pl.String}, orient="row")
    origins, pipe = np.array([row[2] for row in rows], np.int32), MetaBlocking(**pruning, **others)
    bench = Workbench(Corpus(pl.Series(map(str, range(len(rows)))), table, ("x", "y", "z"), origins))
    groups = [source if (source := "xyz"[row[2]]) in duplicate_free else n for n, row in enumerate(rows)]
    weights = plain_weights([" ".join(filter(None, row[:2])) for row in rows], groups, pipe)
    assert listed(bench, pipe, duplicate_free) == plain_pairs(weights, pipe)


@pytest.mark.parametrize("pipe", [MetaBlocking(k=3), MetaBlocking(pruning="wep", weights="ejs")], ids=["cnp", "wep"])
def test_the_size_of_a_chunk_changes_nothing(pipe, monkeypatch):
    whole = listed(erbench.workbench(PERSONS, ignore=["cluster"]), pipe)
    monkeypatch.setattr(meta_blocking, "_RECORDS_AT_ONCE", 7)
    assert listed(erbench.workbench(PERSONS, ignore=["cluster"]), pipe) == whole != []


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(blockers, "MOST_CANDIDATES", 100)
    with pytest.raises(InputError, match=r"`meta_blocking` leaves .* Lower `largest_block`"):
        listed(erbench.workbench(PERSONS), MetaBlocking(pruning="wnp"))


def test_a_k_that_would_do_nothing_is_refused():
    with pytest.raises(InputError, match="`k` is a setting of the pruning cnp"):
        load_pipeline({"pipes": [{"meta_blocking": {"pruning": "wep", "k": 3}}]})
