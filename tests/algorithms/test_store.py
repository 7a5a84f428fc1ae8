"""`add`, and the store behind it."""

import json
import subprocess
import sys
import time
import zlib
from contextlib import nullcontext
from itertools import pairwise

import lmdb
import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import erbench
from answers import groups
from strategies import closure_rules, tables

BY_A = {"features": {"f": [["a", "b"]]}}


def records(*rows):
    return pl.DataFrame(rows, dict.fromkeys(["id", "a", "b"], pl.String), orient="row")


@pytest.mark.parametrize("examples", [15, pytest.param(60, marks=pytest.mark.slow)])
def test_adds_give_a_full_reruns_partition(examples, tmp_path_factory):
    @settings(max_examples=examples)
    @given(table=tables(), rules=closure_rules, cuts=st.lists(st.integers(0, 25), min_size=1, max_size=3))
    def check(table, rules, cuts):
        assume("bayes" not in str(rules))
        store = tmp_path_factory.mktemp("store")
        for start, end in pairwise([0, *sorted(cuts), 25]):
            added = erbench.add(store, table[start:end], rules=rules)
        expected = erbench.resolve(table, rules, algorithm="naive").table
        assert groups(erbench.export(store)) == groups(expected)
        assert (added.records, added.entities) == (len(table), expected["entity"].n_unique())

    check()


@pytest.mark.parametrize("index", [{}, {"index": "partition"}])
def test_a_store_that_outgrows_its_index_over_many_batches_and_buckets(index, tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.entities.spill.ROWS_AT_ONCE", 9000)
    monkeypatch.setattr("erbench.tables.columnar.BATCH_ROWS", 700)
    erbench.generate("clients", 4000, out=tmp_path / "all.parquet")
    table = pl.read_parquet(tmp_path / "all.parquet")
    rules = {"features": {"ssn": ["ssn"], "name": [{"levenshtein": "name", "max": 1, **index}]}}
    for start, end in pairwise([0, 20, 40, 3000, 4000]):
        erbench.add(tmp_path / "store", table[start:end], rules=rules)
    assert groups(erbench.export(tmp_path / "store")) == groups(erbench.resolve(table, rules).table)


def test_an_entity_keeps_its_oldest_name_and_merges_are_listed(tmp_path):
    store = tmp_path / "store"
    erbench.resolve(
        records(("30", "x", None), ("9", "x", None), ("8", "y", None)), BY_A, algorithm="disk-index", store=store
    )
    assert erbench.add(store, records(("1", "x", None), ("2", "z", None))).merges.rows() == []
    assert erbench.export(store)["entity"].to_list() == ["9", "9", "8", "9", "2"]
    assert erbench.add(store, records(("0", "z", "x"), ("4", "x", "y"))).merges.rows() == [("9", "8"), ("2", "8")]
    erbench.export(store, tmp_path / "out.csv", merges=tmp_path / "merges.csv")
    assert set(pl.read_csv(tmp_path / "out.csv")["entity"]) == {8}
    assert (tmp_path / "merges.csv").read_text() == "add,entity,into\n3,9,8\n3,2,8\n"


def test_a_corrected_record_is_older_than_a_later_entity_that_it_joins(tmp_path):
    erbench.add(tmp_path, records(("9", "x", None)), rules=BY_A)
    erbench.add(tmp_path, records(("1", "y", None)))
    assert erbench.add(tmp_path, records(("9", "y", None), ("0", "y", None)), replace=True).merges.rows() == [
        ("1", "9")
    ]


def test_sources_with_their_own_ids_and_columns(write, tmp_path):
    rules = {"features": {"f": ["a"], "g": [{"same_source": "b"}]}, "sources": {"old": {"a": "A1"}}}
    files = (
        write("new.csv", "id,a,b\n1,x,7\n2,y,8\n"),
        write("old.csv", "id,A1,b\n1,y,7\n"),
        write("more.csv", "id,b\n3,7\n"),
    )
    erbench.add(tmp_path / "store", files[0], rules=rules, by_source=True)
    erbench.add(tmp_path / "store", files[1])
    assert "no column 'a'" in erbench.add(tmp_path / "store", files[2], source="new").summary.notes[0]
    assert groups(erbench.export(tmp_path / "store")) == [["new:1", "new:3"], ["new:2", "old:1"]]


def test_a_source_keeps_what_it_has_shown_of_its_dates(tmp_path):
    rules = {"features": {"f": [{"date": "a"}]}}
    erbench.add(tmp_path, records(("1", "13/01/1970", None), ("2", "1970-03-02", None)), rules=rules)
    with pytest.raises(erbench.InputError, match="name an earlier file that is written alike with --source"):
        erbench.add(tmp_path, records(("3", "02/03/1970", None)), source="another")
    erbench.add(tmp_path, records(("3", "02/03/1970", None)))
    assert groups(erbench.export(tmp_path)) == [["2", "3"]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,a,b\n2,x,\n1,y,\n", {}, "'1' stands more than once.*Nothing was added"),
        ("id,a,b\n2,x,\n2,y,\n", {}, "line 3: the id '2' was already used in line 2"),
        ('id,a,b\n2,x,\n3,"y,\n', {}, "line 3"),
        ("id,a,b\n2,x,\n", {"rules": {"features": {"f": ["a"]}}}, "made with other rules"),
        ("id,a,b\n2,x,\n", {"by_source": True}, "made without --by-source"),
    ],
)
def test_a_refused_add_changes_nothing(text, options, message, write, tmp_path):
    erbench.add(tmp_path / "store", records(("1", "x", None)), rules=BY_A)
    with pytest.raises(erbench.InputError, match=message):
        erbench.add(tmp_path / "store", write("in.csv", text), **options)
    assert erbench.export(tmp_path / "store").rows() == [("1", "1")]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {"features": {"f": [{"bayes": "a", "entities": "50%", "min": 0.5}]}},
            "features.f.*`bayes`.*change with every",
        ),
        ({**BY_A, "overlap": "f"}, "cannot keep `overlap`"),
        (None, "give --rules"),
    ],
)
def test_rules_that_a_store_cannot_keep(rules, message, tmp_path):
    with pytest.raises(erbench.InputError, match=message):
        erbench.add(tmp_path / "store", records(("1", "x", None)), rules=rules)
    assert not (tmp_path / "store").exists()


def test_a_store_keeps_its_lookup_table_and_knows_its_code(write, tmp_path):
    table = write("names.csv", "bob,robert\n")
    code = write(
        "stored.py", "columns = ['d']\nvalues = lambda r: [r['d']]\nkeys = lambda v: [v]\nmatch = str.__eq__\n"
    )
    rules = write("rules.yaml", "derive: {d: [a, {lookup: names.csv}]}\nfeatures: {f: [{python: 'stored:'}]}")
    erbench.add(tmp_path / "store", records(("1", "robert", None)), rules=rules)
    table.unlink()
    assert erbench.add(tmp_path / "store", records(("2", "Bob", None))).entities == 1
    code.write_text(code.read_text().replace("[v]", "[v[0]]"))
    with pytest.raises(erbench.InputError, match="stored: has changed"):
        erbench.add(tmp_path / "store", records(("3", "Bob", None)))
    assert len(erbench.export(tmp_path / "store")) == 2


def test_what_is_not_a_store_of_this_format_is_left_alone(write, tmp_path):
    store = tmp_path / "store"
    erbench.add(store, records(("1", "x", None)), rules=BY_A)
    write("noise/data.mdb", b"noise" * 9000)
    write("folder/notes.txt", "mine")
    write("namesake/data.bin", "mine")
    manifest = json.loads((store / "manifest").read_text().splitlines()[1])
    assert manifest["format"] == 5
    later = json.dumps({"format": 6}).encode()
    (store / "manifest").write_bytes(b"%08x\n%b" % (zlib.crc32(later), later))
    with lmdb.open(str(tmp_path / "other")) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"key", b"value")
    files = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    faults = {
        "store": "format 6",
        "noise": "data.mdb cannot be opened",
        "folder": "not a store",
        "namesake": "do not belong together",
        "other": "another program",
    }
    for name, message in faults.items():
        with pytest.raises(erbench.InputError, match=message):
            erbench.add(tmp_path / name, records(("2", "x", None)), rules=BY_A)
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == files


@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_the_store_as_before_or_after(tmp_path):
    erbench.generate("clients", 22_000, out=tmp_path / "all.parquet")
    table, store = pl.read_parquet(tmp_path / "all.parquet"), tmp_path / "store"
    erbench.add(store, table[:2000], rules="case6")
    table[2000:].write_parquet(tmp_path / "new.parquet")
    before, after = groups(erbench.export(store)), groups(erbench.resolve(table, "case6").table)
    script = "import sys, erbench.api.add as a; print(flush=True); a.add(*sys.argv[1:])"
    kills, size = 0, (store / "data.bin").stat().st_size
    for delay in 0.1 * 1.25 ** np.arange(30):
        with subprocess.Popen(
            [sys.executable, "-c", script, store, tmp_path / "new.parquet"], stdout=subprocess.PIPE
        ) as adding:
            adding.stdout.readline()
            time.sleep(delay)
            adding.kill()
        found = groups(erbench.export(store))
        assert {file.name for file in store.iterdir()} == {"manifest", "data.bin"}
        if found != before:
            break
        assert (store / "data.bin").stat().st_size == size
        kills += 1
    assert kills
    assert found == after


def test_the_command(write, command, tmp_path):
    write("rules.yaml", "features: {f: [[a, b]]}")
    write("monday.csv", "id,a,b\n1,x,\n2,y,\n")
    write("tuesday.csv", "id,a,b\n3,x,y\n")
    assert command("add", "store", "monday.csv", "--rules", "rules.yaml").returncode == 0
    assert "replace an input" in command("add", "store", "tuesday.csv", "--out", "tuesday.csv").stderr
    done = command("add", "store", "tuesday.csv", "--out", "out.csv")
    assert "holds 3 records in 1 entity\n\nentity   merged into\n2        1\n" in done.stdout
    assert (tmp_path / "out.csv").read_text() == "id,entity\n1,1\n2,1\n3,1\n"


def test_an_add_may_not_change_the_days_in_the_store(tmp_path):
    rules, store = {"features": {"f": [{"date": "a"}]}}, tmp_path / "store"
    erbench.add(store, pl.DataFrame({"id": [1], "a": ["14-Feb-29"]}), rules=rules, source="s")
    with pytest.raises(erbench.InputError, match="would change how those in the store are read"):
        erbench.add(store, pl.DataFrame({"id": [2], "a": ["1931-07-16"]}), source="s")
    assert erbench.add(store, pl.DataFrame({"id": [2], "a": ["2029-02-14"]}), source="s").entities == 1


@pytest.mark.parametrize(
    ("rules", "header", "is_refused"),
    [
        ({"features": {"f": ["a"]}}, "id,A-a", True),
        ({"features": {"f": ["a", "b"]}}, "id,a", True),
        ({"features": {"f": ["c"]}, "derive": {"c": ["a", "digits"]}}, "id,b", True),
        ({"features": {"f": ["a"], "g": ["b"]}}, "id,b", False),
        ({"features": {"f": [["a", "b"]]}}, "id,b", False),
        ({"features": {"f": ["a", {"not_different": "b"}]}}, "id,a", False),
        ({"features": {"f": ["c"]}, "combine": {"c": ["a", {"optional": "b"}]}}, "id,a", False),
    ],
)
def test_a_file_that_can_match_nothing_is_not_kept(rules, header, is_refused, write, tmp_path):
    store, later = tmp_path / "store", write("later.csv", f"{header}\n2,x\n")
    erbench.add(store, records(("1", "x", None)), rules=rules)
    with pytest.raises(erbench.InputError, match="could match nothing") if is_refused else nullcontext():
        erbench.add(store, later)
    assert len(erbench.export(store)) == 2 - is_refused


@pytest.mark.slow
@pytest.mark.parametrize(("spare_kb", "option"), [(4, ""), (400, ""), (400, "--rebuild --drop-sources")])
def test_a_full_disk_is_called_that(spare_kb, option, write, tmp_path):
    write("rules.yaml", "features: {f: [a]}")
    write("first.csv", "id,a\n0,x\n")
    write("later.csv", "id,a\n" + "".join(f"{n},{n}\n" for n in range(1, 30_000)))
    add = f"{sys.executable} -m erbench add disk/store"
    script = f"""mkdir disk && mount -t tmpfs -o size=1m none disk || exit 77
        {add} first.csv --rules rules.yaml
        fallocate -l $(($(df -k --output=avail disk | tail -1) - {spare_kb}))k disk/rest
        {add} later.csv {option}; {add} --out out.csv"""
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    if not (tmp_path / "disk").exists() or done.returncode == 77:
        pytest.skip("needs a mount namespace")
    assert "disk/store: its disk is full" in done.stderr
    assert (tmp_path / "out.csv").read_text() == "id,entity\n0,0\n"
