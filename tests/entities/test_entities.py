"""Blocks, components, names and the fingerprint."""

from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erbench.core.memory import MemoryBudget
from erbench.core.threads import on_all_cores, spans
from erbench.entities.blocks import any_repeat, first_equal
from erbench.entities.candidates import BlockPairs
from erbench.entities.components import Components
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import Naming, are_ascending, entity_names


def test_blocks_compare_all_128_bits():
    digests = np.array([[1, 5], [1, 6], [2, 5], [1, 5], [2, 5]], np.uint64)
    assert first_equal(digests).tolist() == [0, 1, 2, 0, 2]


def test_blocks_over_many_batches_and_partitions():
    random = np.random.default_rng(0)
    choices = random.integers(0, 100_000, 400_000)
    _, firsts, inverse = np.unique(choices, return_index=True, return_inverse=True)
    assert (first_equal(random.integers(0, 2**64, (100_000, 2), np.uint64)[choices]) == firsts[inverse]).all()


@given(st.lists(st.lists(st.integers(0, 30), max_size=5), max_size=3))
def test_any_repeat(batches):
    words = [word for batch in batches for word in batch]
    assert any_repeat(np.array(words, np.uint64)) == (len(set(words)) < len(words))


@pytest.mark.parametrize("repeated", [None, 0, 2**63, 2**64 - 1])
def test_a_repeat_is_found_across_the_sorted_stretches(repeated):
    words = np.random.default_rng(0).integers(0, 2**64, 900_000, np.uint64)
    if repeated is not None:
        words[[5, -5]] = repeated
    assert any_repeat(words) == (repeated is not None)


@pytest.mark.parametrize("edges", [20_000, 50_000, 150_000])
def test_components_from_racing_threads_equal_networkx(edges):
    ones, others = np.random.default_rng(edges).integers(0, 100_000, (2, edges), np.int32)
    components = Components(100_000)
    merges = sum(on_all_cores(lambda span: components.join(ones[span], others[span]), spans(edges, 10_000)))
    graph = nx.empty_graph(100_000)
    graph.add_edges_from(zip(ones.tolist(), others.tolist(), strict=True))
    expected = np.empty(100_000, int)
    for members in nx.connected_components(graph):
        expected[list(members)] = min(members)
    assert (components.labels() == expected).all()
    assert merges == 100_000 - nx.number_connected_components(graph)


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from([(True, False), (False, True), (True, True)]))))
def test_candidates_are_each_probe_with_each_indexed_key_once(keys):
    digests = np.array([[key, key] for key, _ in keys], np.uint64).reshape(-1, 2)
    is_indexed, probes = np.array([sides for _, sides in keys], bool).reshape(-1, 2).T
    candidates = BlockPairs(
        first_equal(digests), np.arange(len(digests), dtype="i4"), (is_indexed + 2 * probes).astype("u1")
    )
    listed = [
        sorted(pair) for chunk in spans(candidates.pairs, 3) for pair in zip(*candidates.listed(chunk), strict=True)
    ]
    assert sorted(listed) == [
        [one, other]
        for one, other in combinations(range(len(keys)), 2)
        if keys[one][0] == keys[other][0]
        and ((probes[one] and is_indexed[other]) or (probes[other] and is_indexed[one]))
    ]


_ids = st.builds(str.__add__, st.sampled_from(["", "client-", "é" * 125]), st.text("\0a9é😀", min_size=1, max_size=3))


@given(st.dictionaries(_ids, st.integers(0, 2), min_size=3))
def test_an_entity_is_named_after_its_shortest_and_then_first_id(components):
    table = entity_names(pa.array(list(components), pa.large_string()), np.array([*components.values()], "i4"))
    in_order = sorted(components, key=lambda member: (len(member), member.encode()))
    ids, numbers = pa.array(in_order, pa.large_string()), np.array([components[one] for one in in_order], "i4")
    assert are_ascending(ids)
    assert are_ascending(pa.array(list(components), pa.large_string())) == (list(components) == in_order)
    assert not are_ascending(ids.take([0, 1, 1]))
    assert sorted(next(Naming.of(ids, numbers, MemoryBudget(), ascend=True).map_slices(pl.DataFrame)).rows()) == sorted(
        table.rows()
    )
    for record, entity in table.rows():
        members = [other for other in components if components[other] == components[record]]
        assert entity == min(members, key=lambda member: (len(member), member.encode()))


def test_the_fingerprint_is_fixed_for_good():
    table = pl.DataFrame({"id": ["1", "2", "é"], "entity": ["1", "1", "é"]})
    assert fingerprint(table) == fingerprint(table.reverse()) == "b62750226dae39896c6bdeea878b93d1"
    assert fingerprint(table.with_columns(entity=pl.Series(["1", "2", "1"]))) != fingerprint(table)
