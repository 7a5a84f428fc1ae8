"""`remove` and `add --replace`: the entities that are left, and the list of changes."""

import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from store_mirror import Mirror, names, walk

import erbench
from answers import groups
from erbench.algorithms.disk_index.storage.chunks import Chunks
from erbench.algorithms.disk_index.storage.tiered_table import TieredTable
from erbench.algorithms.disk_index.store import opened
from strategies import closure_rules, tables

BY_A = {"features": {"f": [["a", "b"]]}}
store_rules = closure_rules.filter(lambda rules: "bayes" not in str(rules))


def records(*rows):
    return pl.DataFrame(rows, dict.fromkeys(["id", "a", "b"], pl.String), orient="row")


def index_of(store):
    """Each table of the index that has any row, from their keys to their other words."""
    with opened(store) as index:
        widths = {"ids": 3, "up": 2, "down": 2}
        for number in range(3):
            widths |= {f"values {number}": 4 + (f"keys {number}" in index.facts), f"keys {number}": 2}
        tables = {
            name: {(*row[:2],): row[2:] for rows in index.table(name, own) for row in rows.tolist()}
            for name, own in widths.items()
        }
    return {name: rows for name, rows in tables.items() if rows}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("erbench.algorithms.disk_index.stored_records._CHUNK", 4)
    monkeypatch.setattr("erbench.algorithms.disk_index.similarity_index._CHUNK", 3)
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.sorted_table.PAGE_BYTES", 120)
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.tiered_table._MOST_RECENT", 6)
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.sorted_table._PAGES_AT_ONCE", 3)
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.directory._MOST_IN_A_LEAF", 2)


def and_slowly(quick, long):
    """Parameters for the everyday suite, and those that only the long one tries."""
    return [*quick, *(pytest.param(one, marks=pytest.mark.slow) for one in long)]


@pytest.mark.parametrize("examples", and_slowly([6], [20]))
def test_any_order_of_steps_gives_what_resolving_the_rest_does(examples, tmp_path_factory):
    @settings(max_examples=examples)
    @given(table=tables(14), rules=store_rules, by_source=st.booleans(), seed=st.integers(0, 1000))
    def check(table, rules, by_source, seed):
        mirror = Mirror(tmp_path_factory.mktemp("store"), rules, table[:0], by_source)
        walk(mirror, table, random.Random(seed), 6)
        mirror.remove(list(mirror.rows))
        assert not index_of(mirror.store)

    check()


def contents(store):
    """What a store knows, apart from the numbers and names that follow from the order of arrival."""
    tables = index_of(store)
    counts = {name: {key: rest[0] for key, rest in own.items()} for name, own in tables.items() if "values" in name}
    sizes = [len(tables.get(name, ())) for name in ("up", "down")]
    return groups(erbench.export(store)), counts, tables.get("ids", {}).keys(), sizes


@pytest.mark.slow
@pytest.mark.parametrize("examples", and_slowly([4], [25]))
def test_a_store_built_in_bulk_behaves_as_one_built_by_adds(examples, tmp_path_factory, monkeypatch):
    """The bulk has several batches, and several groups of buckets, as a large file does."""
    monkeypatch.setattr("erbench.tables.columnar.BATCH_ROWS", 8)
    monkeypatch.setattr("erbench.entities.spill.ROWS_AT_ONCE", 12)

    @settings(max_examples=examples)
    @given(table=tables(), rules=store_rules, rng=st.integers(0, 1000).map(random.Random))
    def check(table, rules, rng):
        stores = bulk, piecemeal = [tmp_path_factory.mktemp("store") for _ in range(2)]
        erbench.resolve(held := table[: max(2 * len(table) // 3, 2)], rules, algorithm="disk-index", store=bulk)
        for part in held.iter_slices(rng.randint(1, 3) + len(held) // 4):
            erbench.add(piecemeal, part, rules=rules)
        assert contents(bulk) == contents(piecemeal)
        ids = table["id"].to_list()
        gone, corrected = rng.sample(ids, 2), table[rng.choices(range(len(ids)), k=2)]
        corrected = corrected.with_columns(id=pl.Series(rng.sample(ids, 2)))
        for step in (
            lambda store: erbench.add(store, table[len(held) :]),
            lambda store: erbench.remove(store, gone),
            lambda store: erbench.add(store, corrected, replace=True),
        ):
            assert len({(done.records, done.entities) for done in map(step, stores)}) == 1
            assert contents(bulk) == contents(piecemeal)
        rest = pl.concat([table.filter(~pl.col("id").is_in([*gone, *corrected["id"]])), corrected])
        assert groups(erbench.export(bulk)) == groups(erbench.resolve(rest, rules, algorithm="naive").table)

    check()


@pytest.mark.parametrize("seed", and_slowly([0, 1], [2, 3]))
def test_chains_break_and_join_again(seed, tmp_path):
    """Each record touches a few others, by a pool, a list, a derived column or an edit, so most steps move entities."""
    rng = random.Random(seed)
    table = pl.DataFrame(
        {
            "id": [str(number) for number in range(24)],
            "a": [f'["{rng.randrange(150)}x", "{rng.randrange(150)}x"]' for _ in range(24)],
            "b": [f"{rng.randrange(150)}X" for _ in range(24)],
            "c": ["Dr. " + "".join(rng.choices("pqrs", k=5)) for _ in range(24)],
        }
    )
    features = {"f": [["a", "b"]], "g": [{"levenshtein": "d", "max": 1}]}
    rules = {"derive": {"d": ["c", {"extract": r"\w+$"}]}, "features": features}
    mirror = Mirror(tmp_path / "store", rules, table[:0], by_source=seed % 2 == 1)
    mirror.put("s", table)
    walk(mirror, table, rng, 14, all_at_once=0)
    erbench.export(mirror.store, changes=tmp_path / "changes.csv")
    assert {"removed", "split", "merged"} <= set(pl.read_csv(tmp_path / "changes.csv")["change"])


class LenientMirror(Mirror):
    """For cells that settle how others are read. An add may be refused, and the rest may be too few to be read."""

    def put(self, source, table):
        try:
            super().put(source, table)
        except erbench.InputError:
            assert names(erbench.export(self.store)) == self.names

    def resolved(self, rows):
        try:
            return super().resolved(rows)
        except erbench.InputError:
            return None


DAYS = ["13/01/1970", "02/03/1970", "1970-03-02", "1970-02-03", "14-Feb-29", "1931-07-16", "2029-02-14", "soon"]
AMOUNTS = ["1,234", "1234", "1.234", "0.5", "0,5", "1", "much"]


@pytest.mark.parametrize("seed", and_slowly([0], [1, 2]))
@pytest.mark.parametrize(
    ("condition", "cells"),
    [({"date": "a"}, DAYS), ({"within": "a", "max": 1}, DAYS), ({"within": "a", "max": 0.3}, AMOUNTS)],
    ids=["date", "days", "numbers"],
)
def test_cells_that_settle_how_others_are_read_come_and_go(condition, cells, seed, tmp_path):
    table = pl.DataFrame({"id": [str(number) for number in range(len(cells))], "a": cells})
    mirror = LenientMirror(tmp_path / "store", {"features": {"f": [condition]}}, table[:0], by_source=False)
    mirror.put("s", table.filter(pl.col("a") != "0,5"))
    assert mirror.rows
    walk(mirror, table, random.Random(seed), 10)


def test_the_rest_is_read_again_when_what_settled_its_century_goes(tmp_path):
    days = ("1", "14-Feb-29", None), ("2", "1931-07-16", None), ("3", None, "2029-02-14"), ("4", None, "1929-02-14")
    erbench.add(tmp_path, records(*days), rules={"features": {"f": [{"date": ["a", "b"]}]}})
    assert erbench.remove(tmp_path, "2").changes.rows()[1:3] == [("split", "1", "4", None), ("merged", "3", "1", None)]


@pytest.mark.parametrize("cell", ["02/03/1970", "soon"])
def test_a_removal_is_not_refused_because_the_rest_could_not_be_read_alone(cell, tmp_path):
    table = records(("1", "13/01/1970", None), ("2", cell, "x"), ("3", cell, None), ("4", None, "x"))
    erbench.add(tmp_path, table, rules={"features": {"f": [{"date": "a"}], "g": ["b"]}})
    erbench.remove(tmp_path, "1")
    erbench.remove(tmp_path, "4")
    assert groups(erbench.export(tmp_path)) == [["2", "3"]] * (cell != "soon")
    erbench.remove(tmp_path, ["2", "3"])
    assert erbench.add(tmp_path, records(("1", "01/13/1970", None), ("2", "02/03/1970", None))).records == 2


def test_the_list_of_changes(tmp_path):
    store = tmp_path / "store"
    chain = records(("1", "p", None), ("2", "p", "q"), ("3", "q", "r"), ("4", "r", None), ("5", "z", None))
    erbench.add(store, chain, rules=BY_A)
    assert erbench.add(store, records(("1", "p", "o")), replace=True).changes.rows() == []
    erbench.remove(store, [1, 3, 5])
    erbench.add(store, records(("4", "q", None), ("1", "p", None)), replace=True)
    erbench.export(store, merges=tmp_path / "merges.csv", changes=tmp_path / "changes.csv")
    assert (tmp_path / "changes.csv").read_text().split() == [
        "step,change,entity,into,record",
        *("3,removed,1,,1", "3,removed,1,,3", "3,removed,5,,5"),
        *("3,split,1,4,", "3,renamed,1,2,", "3,ended,5,,"),
        "4,merged,4,2,",
    ]
    assert (tmp_path / "merges.csv").read_text() == "add,entity,into\n4,4,2\n"
    assert erbench.export(store).rows() == [("2", "2"), ("4", "2"), ("1", "2")]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda store: erbench.remove(store, ["s:1", "1", "s:7"]), "no record '1', nor 1 more.*written source:id"),
        (lambda store: erbench.remove(store, pl.DataFrame({"key": ["s:1"]})), "no column 'id' with the ids"),
        (lambda store: erbench.remove(store / "other", "s:1"), "there is no store here"),
        (lambda store: erbench.add(store, records(("1", "y", None)), source="s"), "give --replace"),
        (lambda store: erbench.add(store, records(*[("1", "y", None)] * 2), source="s", replace=True), "already used"),
        (lambda store: erbench.add(store, pl.DataFrame({"a": ["y"]}), source="s", replace=True), "row numbers do not"),
    ],
)
def test_a_refused_step_changes_nothing(step, message, tmp_path):
    erbench.add(tmp_path, records(("1", "x", None), ("2", "x", None)), rules=BY_A, source="s", by_source=True)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(erbench.InputError, match=message):
        step(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("named", [{"a_fixed": 0}, {"A": 0}, {"a": 0, "b_fixed": 1}], ids="+".join)
def test_corrections_of_a_source_that_the_store_lacks_are_refused(named, tmp_path):
    erbench.add(
        tmp_path, {"a": records(("1", "x", None), ("2", "x", None)), "b": records(("1", "z", None))}, rules=BY_A
    )
    fixes = records(("2", "y", None)), records(("1", "y", None))
    with pytest.raises(erbench.InputError, match=f"no source {[*named][-1]!r}.*--source"):
        erbench.add(tmp_path, {name: fixes[at] for name, at in named.items()}, replace=True)
    assert names(erbench.export(tmp_path)) == {"a:1": "a:1", "a:2": "a:1", "b:1": "b:1"}
    assert erbench.add(tmp_path, fixes[0], source="a", replace=True).replaced == 1
    assert names(erbench.export(tmp_path)) == {"a:1": "a:1", "b:1": "b:1", "a:2": "a:2"}


def test_a_correction_leaves_a_source_that_the_rules_go_by_only_when_told_to(write, tmp_path):
    store, fix = tmp_path / "store", write("fix.csv", "id,a\n2,x\n")
    erbench.add(store, write("crm.csv", "id,a\n1,x\n2,x\n"), rules={"features": {"f": [{"same_source": "a"}]}})
    with pytest.raises(erbench.InputError, match=r"no source 'fix'.*'crm'.*--source"):
        erbench.add(store, fix, replace=True)
    assert erbench.add(store, fix, replace=True, source="crm").entities == 1
    assert erbench.add(store, fix, replace=True, source="web").entities == 2


@pytest.mark.parametrize(
    "ids",
    [
        "t:1",
        pl.Series(["t:1", "t:1"]),
        pl.DataFrame({"source": ["t"], "id": [1]}),
        Path("key\nt:1\n\n"),
        Path("id,entity,source\n1,s:1,t\n"),
    ],
)
def test_the_forms_that_ids_can_take(ids, write, tmp_path):
    table = records(("1", "x", None)).rename({"id": "key"})
    erbench.add(tmp_path / "store", {"s": table, "t": table}, rules={**BY_A, "id": "key"})
    assert erbench.remove(tmp_path / "store", write("ids.csv", str(ids)) if isinstance(ids, Path) else ids).removed == 1
    assert erbench.export(tmp_path / "store").rows() == [("1", "s:1", "s")]


def test_keys_that_change_between_runs_give_an_error_and_no_false_match(write, tmp_path, monkeypatch):
    code = "import os\ncolumns = ['a']\nvalues = lambda r: [r['a']]\nkeys = lambda v: [os.environ['KEY']]\n"
    write("fickle.py", code + "match = str.__eq__\n")
    monkeypatch.setenv("KEY", "one")
    rules = write("rules.yaml", "features: {f: {when: [{python: 'fickle:'}], key: [{python: 'fickle:'}]}}")
    erbench.add(tmp_path / "store", records(("1", "x", None), ("2", "y", None)), rules=rules)
    monkeypatch.setenv("KEY", "another")
    erbench.remove(tmp_path / "store", "1")
    monkeypatch.setenv("KEY", "one")
    with pytest.raises(erbench.InputError, match="different keys at different times"):
        erbench.add(tmp_path / "store", records(("3", "z", None)))


def test_the_cost_follows_the_entities_touched(tmp_path, monkeypatch):
    monkeypatch.undo()
    work = Counter()

    def count(owner, name, size):
        inner = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *own, **named: (work.update({name: size(*own)}), inner(*own, **named))[1]
        )

    for name in ("find", "under", "put", "delete"):
        count(TieredTable, name, lambda _, keys: len(keys))
    count(Chunks, "read", lambda *_: 1)
    count(Chunks, "encoded", lambda *_: 1)
    count(TieredTable, "__iter__", lambda _: pytest.fail("a whole table was read"))
    rng, costs = random.Random(0), []
    rules = {
        "features": {"f": ["a"], "g": [{"levenshtein": "b", "max": 1, "index": "partition"}], "h": [{"date": "c"}]}
    }
    for size in (2000, 20_000):
        words = ["k" * 11 + end for end in "abc"] + ["".join(rng.choices("lmnopqrs", k=12)) for _ in range(size - 3)]
        days = ["1970-03-02", None, None, None, "1971-01-01", "1972-01-01"] + [None] * (size - 6)
        table = pl.DataFrame({"id": range(size), "a": [n // 2 for n in range(size)], "b": words, "c": days})
        erbench.add(store := tmp_path / str(size), table, rules=rules)
        work.clear()
        steps = erbench.remove(store, 1), erbench.add(store, table[2:3].with_columns(a=-1), replace=True)
        assert steps[1].changes.rows() == [("split", "0", "3", None)]
        costs.append((dict(work), [step.comparisons for step in steps]))
    assert costs[0] == costs[1]
    assert len(costs[0][0]) == 6


def test_the_commands(write, command, tmp_path):
    erbench.add(tmp_path / "store", records(("1", "x", None), ("2", "x", "y"), ("3", "y", None)), rules=BY_A)
    write("fixed.csv", "id,a,b\n2,x,\n")
    write("gone.csv", "id\n3\n")
    done = command("add", "store", "fixed.csv", "--replace")
    assert "Replaced 1 record\nThe store now holds 3 records in 2 entities\n" in done.stdout
    assert "entity   lost records to\n1        3\n" in done.stdout
    done = command("remove", "store", "1", "9")
    assert (done.returncode, done.stderr) == (2, "error: store: it has no record '9'. Nothing was removed.\n")
    assert "entity   renamed to\n1        2\n" in command("remove", "store", "1").stdout
    done = command("remove", "store", "--from", "gone.csv", "--out", "out.csv", "--changes", "all.csv")
    assert "entity with no record left\n3\n" in done.stdout
    assert (tmp_path / "out.csv").read_text() == "id,entity\n2,2\n"
    assert pl.read_csv(tmp_path / "all.csv")["change"].to_list() == ["split", "removed", "renamed", "removed", "ended"]
