"""Overrides in a store, and `add --rebuild`."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import polars as pl
import pytest
from store_bytes import as_kills_would_leave, traces
from store_mirror import Mirror, as_overrides, names, walk
from typer.testing import CliRunner

import erbench
from answers import groups
from erbench.cli import app

BY_A, BY_B = {"features": {"a": ["a"]}}, {"features": {"b": ["b"]}}
RULES = [
    {"features": {"a": ["a"], "b": {"when": ["b"], "weight": 0.7}}},
    {"features": {"b": [{"levenshtein": "b", "max": 1}]}},
]


def records(*rows):
    return pl.DataFrame(rows, dict.fromkeys(["id", "a", "b"], pl.String), orient="row")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 5))])
def test_any_order_of_steps_gives_what_one_resolve_does(seed, tmp_path):
    """Answers follow a truth, so they agree. When that changes, all are given again, and replace the earlier ones."""
    rng, by_source = random.Random(seed), seed % 3 == 2
    words = [None, "kiss", "kis", "kim", "tim", "roth", "both"]
    table = records(*((str(n), rng.choice(words), rng.choice(words)) for n in range(3, 15)))
    mirror = Mirror(tmp_path / "store", RULES[seed % 2], table[:0], by_source)
    ids = [prefix + one for prefix in (["s:", "t:"] if by_source else [""]) for one in table["id"]]
    for turn in range(3):
        walk(mirror, table, rng, 3, all_at_once=0)
        truth = {one: rng.randrange(3) for one in ids}
        pairs = [*mirror.overrides, *rng.sample(list(combinations(ids, 2)), len(ids) // 2)]
        mirror.override({(one, other): truth[one] == truth[other] for one, other in pairs})
        if turn == 1:
            mirror.rebuild(RULES[1 - seed % 2], rng.sample(sorted(mirror.rows), max(len(mirror.rows) - 2, 0)))
    walk(mirror, table, rng, 4, all_at_once=0)


def test_an_override_waits_for_its_record_and_outlasts_it(tmp_path):
    overrides = as_overrides({("1", "3"): True, ("2", "3"): True})
    first = erbench.add(tmp_path, records(("1", "x", None), ("2", "y", None)), rules=BY_A, overrides=overrides)
    assert first.entities == 2
    assert "passed over: 2," in first.summary.notes[-1]
    assert erbench.add(tmp_path, records(("3", "z", None))).changes.rows() == [("merged", "2", "1", None)]
    assert erbench.remove(tmp_path, "3").changes.rows() == [("removed", "1", None, "3"), ("split", "1", "2", None)]
    assert erbench.add(tmp_path, records(("3", "w", None))).entities == 1


def test_a_later_answer_replaces_the_earlier_one_and_a_contradiction_changes_nothing(tmp_path):
    data = records(("1", "x", None), ("2", "x", None), ("3", "y", None))
    overrides = as_overrides({("1", "2"): False, ("2", "3"): True})
    made = erbench.resolve(data, BY_A, algorithm="disk-index", store=tmp_path, overrides=overrides)
    assert groups(made.table) == groups(erbench.export(tmp_path)) == [["2", "3"]]
    with pytest.raises(erbench.InputError, match="'1' = '3' = '2'"):
        erbench.add(tmp_path, records(("4", "y", None)), overrides=as_overrides({("1", "3"): True}))
    assert names(erbench.export(tmp_path)) == {"1": "1", "2": "2", "3": "2"}
    added = erbench.add(tmp_path, overrides=as_overrides({("2", "1"): True}))
    assert added.changes.rows() == [("merged", "2", "1", None)]


def test_a_rebuild_keeps_names_and_lists_the_changes(tmp_path, write):
    store, changes = tmp_path / "store", tmp_path / "changes.csv"
    erbench.add(store, records(("7", "x", "p"), ("8", "y", "q"), ("9", "z", "r")), rules=BY_A)
    erbench.add(store, records(("1", "x", "s"), ("2", "y", "q"), ("3", "w", "p")))
    data = write("all.csv", "id,b\n0,q\n1,s\n2,q\n3,p\n7,p\n8,q\n")
    overrides, rules = write("o.csv", "id1,id2,match\n0,1,0\n"), write("rules.yaml", "features: {b: [b]}")
    command = ["add", store, data, "--rules", rules, "--rebuild", "--overrides", overrides, "--changes", changes]
    assert CliRunner().invoke(app, list(map(str, command))).exit_code == 0
    assert names(erbench.export(store)) == {"0": "8", "1": "1", "2": "8", "3": "7", "7": "7", "8": "8"}
    assert changes.read_text().split()[1:] == ["3,removed,9,,9", "3,split,7,1,", "3,merged,3,7,", "3,ended,9,,"]
    assert erbench.add(store, records(("4", None, "s"))).entities == 3


@pytest.mark.slow
def test_a_kill_at_any_write_of_a_rebuild_leaves_the_old_store_or_the_new(tmp_path):
    erbench.add(store := tmp_path / "store", records(("1", "kissova", "p"), ("2", "kissova", "q")), rules=BY_A)
    with as_kills_would_leave(store) as copies:
        erbench.add(store, records(("1", None, "rothman"), ("3", None, "rothman")), rules=BY_B, rebuild=True)
    seen = {(*erbench.export(copy)["id"], *traces(copy, {"kissova", "rothman"})) for copy in copies}
    assert seen == {("1", "2", "kissova"), ("1", "3", "rothman")}


def test_an_open_store_sees_a_rebuild_whole_and_by_its_new_rules(tmp_path):
    data, new = records(("1", "x", "p"), ("2", "y", "q")), records(("3", "x", "q"))
    erbench.add(tmp_path, data, rules=BY_A)
    with erbench.open_store(tmp_path) as store, ThreadPoolExecutor(1) as writer:
        turns = writer.map(lambda rules: erbench.add(tmp_path, data, rules=rules, rebuild=True), [BY_B, BY_A, BY_B])
        seen = {tuple(store.lookup(new)["entity"]) for _ in range(30)}
        list(turns)
        assert seen <= {("1",), ("2",)}
        assert store.lookup(new)["entity"].to_list() == ["2"]


def test_a_rebuild_that_fails_leaves_the_old_store(tmp_path):
    erbench.add(tmp_path, records(("1", "x", "p"), ("2", "x", "q")), rules=BY_A)
    with pytest.raises(erbench.InputError, match="already used"):
        erbench.add(tmp_path, records(("1", "x", "p"), ("1", "x", "q")), rules=BY_B, rebuild=True)
    assert erbench.add(tmp_path, records(("3", "x", "r"))).entities == 1


def test_a_rebuild_under_other_names_of_the_sources_is_refused(tmp_path):
    erbench.add(tmp_path, {"crm": records(("1", "x", "p"))}, rules=BY_A, by_source=True)
    with pytest.raises(erbench.InputError, match=r"no record of 'crm'.*under their names"):
        erbench.add(tmp_path, {"crm2": records(("1", "x", "p"))}, rules=BY_B, rebuild=True)


def test_a_rebuild_erases_a_whole_source_only_when_told_to(tmp_path, write):
    store, january = tmp_path / "store", write("january.csv", "id,a\n1,x\n2,y\n")
    erbench.add(store, january, rules=BY_A)
    erbench.add(store, write("february.csv", "id,a\n3,x\n4,z\n"))
    erbench.add(store, write("fix.csv", "id,a\n2,w\n"), replace=True)
    with pytest.raises(erbench.InputError, match=r"no record of 'february'\. Nothing was changed"):
        erbench.add(store, january, rebuild=True)
    assert len(erbench.export(store)) == 4
    done = CliRunner().invoke(app, ["add", str(store), str(january), "--rebuild", "--drop-sources"])
    assert "Removed 2 records\nThe store now holds 2 records" in done.stdout
