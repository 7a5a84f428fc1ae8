"""Questions to a store: look-ups, merged records and explanations, from Python, the command line and HTTP."""

import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lookups import check_lookups
from store_mirror import Mirror, as_overrides, walk
from typer.testing import CliRunner

import erbench
from erbench import InputError
from erbench.algorithms.disk_index.reading import look_up
from erbench.api.serve.looking_up import LookupServer
from erbench.cli import app
from strategies import closure_rules, tables

RULES = {"features": {"mail": ["mail"], "person": ["zip", {"levenshtein": "name", "max": 1}]}}
CLIENTS = """\
id,name,zip,mail,phone
1,Eva Kiss,1011,eva@kiss.example,555 0101
2,Eva Kis,1011,,555 0102
3,Bo Kim,2000,bo@kim.example,555 0103
"""
ASKED = pl.DataFrame(
    {"id": ["a", "b"], "name": ["Bo Kin", "Ida Orr"], "zip": ["2000", "2000"], "mail": ["EVA@kiss.example", None]}
)


@pytest.fixture
def store(tmp_path, write):
    erbench.add(tmp_path / "store", write("january.csv", CLIENTS), rules=RULES)
    return tmp_path / "store"


@pytest.mark.parametrize("examples", [3, pytest.param(12, marks=pytest.mark.slow)])
def test_a_look_up_says_what_an_add_would_do_after_any_steps(examples, tmp_path_factory):
    rule_files = closure_rules.filter(lambda rules: "bayes" not in str(rules))

    @settings(max_examples=examples)
    @given(table=tables(14), rules=rule_files, by_source=st.booleans(), seed=st.integers(0, 1000))
    def check(table, rules, by_source, seed):
        mirror, rng = Mirror(tmp_path_factory.mktemp("store"), rules, table[:0], by_source), random.Random(seed)
        walk(mirror, table, rng, 3, all_at_once=0.05)
        source = rng.choice("st")
        ids = [*mirror.rows, *(f"{source}:" * by_source + one for one in "wxyz")]
        if seed % 2:  # pairs that follow one hidden partition cannot contradict each other
            sides, pairs = {one: rng.randrange(3) for one in ids}, (sorted(rng.sample(ids, 2)) for _ in range(8))
            mirror.override({(one, other): sides[one] == sides[other] for one, other in pairs})
        cells = {name: rng.choices(table[name].to_list(), k=4) for name in table.columns}
        check_lookups(mirror.store, pl.DataFrame(cells | {"id": [*"wxyz"]}, table.schema), source)

    check()


def test_a_record_gets_a_row_for_each_entity_with_its_reason(store):
    with erbench.open_store(store) as opened:
        assert opened.lookup(ASKED).rows() == [("a", "1", 1), ("a", "3", 1), ("b", None, None)]
        assert opened.lookup(ASKED, why=True)[:, 3:].rows() == [
            ("1", "mail", "mail equal"),
            ("3", "person", "zip equal; name within 1 edit"),
            (None, None, None),
        ]
        assert opened.lookup(ASKED[:0]).columns == ["id", "entity", "probability"]
        assert opened.lookup(ASKED.select("mail")).rows() == [("1", "1", 1)]
    assert check_lookups(store, ASKED, "asked") == [2, 0]


def test_records_of_a_batch_do_not_meet(store, monkeypatch):
    chain = pl.DataFrame({"id": [7, 8, 9], "name": ["Bo Kin", "Bo Kind", "Bo Kin"], "zip": [2000] * 3})
    assert check_lookups(store, chain, "asked") == [1, 0, 1]
    monkeypatch.setattr(look_up, "_RECORDS_AT_ONCE", 2)
    assert check_lookups(store, chain, "asked") == [1, 0, 1]


def test_overrides_hold_in_a_look_up_and_show_in_an_explanation(store):
    erbench.add(store, overrides=as_overrides({("a", "1"): False, ("b", "2"): True, ("1", "3"): True}))
    assert check_lookups(store, ASKED, "asked") == [0, 1]
    with erbench.open_store(store) as opened:
        assert opened.lookup(ASKED[1], why=True).rows() == [("b", "1", 1, "2", "overrides", "always one entity")]
        assert [link[:3] for link in opened.explain(["3", "2"]).links] == [
            ("3", "1", "overrides"),
            ("1", "2", "person"),
        ]
        # Neither a row's number nor a stored id is the record that an override names.
        assert opened.lookup(ASKED[1].drop("id"))["entity"].to_list() == [None]
        assert opened.lookup(ASKED[1].with_columns(id=3))["entity"].to_list() == [None]


@pytest.mark.parametrize("seed", range(2))
def test_overrides_that_cut_crowded_entities_are_foreseen(seed, tmp_path):
    rng, ids = random.Random(seed), [*map(str, range(10)), *"vwxyz"]
    rows = pl.DataFrame({"id": ids} | {name: [f"k{rng.randrange(7)}" for _ in ids] for name in "ab"})
    sides, pairs = {one: rng.randrange(4) for one in ids}, (sorted(rng.sample(ids, 2)) for _ in range(12))
    overrides = as_overrides({(one, other): sides[one] == sides[other] for one, other in pairs})
    erbench.add(tmp_path / "store", rows[:10], rules={"features": {"a": ["a"], "b": ["b"]}}, overrides=overrides)
    assert any(check_lookups(tmp_path / "store", rows[10:], "asked"))


def test_a_files_dates_are_read_as_an_add_would_read_them(tmp_path):
    erbench.add(
        tmp_path / "s", pl.DataFrame({"id": [1], "born": ["1970-03-02"]}), rules={"features": {"f": [{"date": "born"}]}}
    )
    with erbench.open_store(tmp_path / "s") as opened:
        for other, entity in (("25/12/1980", "1"), ("12/25/1980", None)):
            assert opened.lookup(pl.DataFrame({"born": ["02/03/1970", other]}), source="new")["entity"][0] == entity
        with pytest.raises(InputError, match="02/03/1970"):
            opened.lookup(pl.DataFrame({"born": ["02/03/1970"]}), source="new")


def test_bad_questions_are_refused(store, tmp_path):
    for folder, message in ((tmp_path / "none", "no store here"), (tmp_path, "not a store")):
        with pytest.raises(InputError, match=message):
            erbench.open_store(folder)
    with erbench.open_store(store) as opened:
        with pytest.raises(InputError, match="could match nothing"):
            opened.lookup(ASKED.select("id", "zip"))
        with pytest.raises(InputError, match="there is 'maill'"):
            opened.lookup(ASKED.rename({"mail": "maill"}))
        with pytest.raises(
            InputError, match=r"the limit is 1\. The worst blocks have \d+ around '2000, (Bo Kin|Ida Orr)'"
        ):
            opened.lookup(pl.concat([ASKED] * 3), most_pairs=1)
        with pytest.raises(InputError):
            opened.lookup(ASKED, out=store / "out.csv")
        (store / "data.bin").write_bytes((store / "data.bin").read_bytes().replace(b"\x01", b"\x02"))
        with pytest.raises(InputError, match="damaged"):
            opened.lookup(ASKED)


def test_an_open_store_sees_later_steps(store):
    with erbench.open_store(store) as opened:
        erbench.add(store, ASKED[1].with_columns(id=pl.lit("4")))
        erbench.remove(store, "1")
        assert opened.lookup(ASKED).rows() == [("a", "3", 1), ("b", "4", 1)]
        assert "eva@kiss.example" not in str(opened.merged().rows())
        erbench.add(store, ASKED.with_columns(id=pl.Series([3, 4])), rules={"features": {"zip": ["zip"]}}, rebuild=True)
        assert opened.lookup(ASKED).rows() == [("a", "3", 1), ("b", "3", 1)]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_look_up_that_a_removal_overtakes_sees_one_state(store, monkeypatch, is_interrupted):
    """The removal commits while the look-up is under way. It erases once that has ended, or if interrupted at once."""
    committed, answers, removals = threading.Event(), look_up._LookUp.answers, []

    def after_the_rename(folder):
        committed.set()
        if is_interrupted:
            raise KeyboardInterrupt

    def overtaken(*arguments):
        if not removals:
            removals.append(pool.submit(erbench.remove, store, "3"))
            assert committed.wait(300)
            if is_interrupted:
                removals[0].exception()
            assert opened.lookup(ASKED[0])["entity"].to_list() == ["1"]  # a later one does not wait
        return answers(*arguments)

    monkeypatch.setattr("erbench.algorithms.disk_index.store._sync_folder", after_the_rename)
    monkeypatch.setattr(look_up._LookUp, "answers", overtaken)
    with ThreadPoolExecutor(1) as pool, erbench.open_store(store) as opened:
        assert opened.lookup(ASKED[0])["entity"].to_list() == (["1"] if is_interrupted else ["1", "3"])
    assert is_interrupted or removals[0].result().records == 2


@pytest.mark.slow
def test_readers_beside_a_writer_see_each_step_whole(store):
    """Each step brings or takes two records, so a reader finds both or neither."""
    pair, ended = pl.DataFrame({"id": [8, 9], "mail": ["x@x.example", "y@y.example"]}), threading.Event()

    def read(opened):
        seen = {tuple(opened.lookup(pair)["entity"])}
        while not ended.is_set():
            seen.add(tuple(opened.lookup(pair)["entity"]))
        return seen

    with erbench.open_store(store) as opened, ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, opened) for _ in range(4)]
        try:
            for _ in range(6):
                erbench.add(store, pair)
                erbench.remove(store, [8, 9])
        finally:
            ended.set()
        assert set().union(*(reader.result() for reader in readers)) <= {("8", "9"), (None, None)}


@pytest.mark.parametrize("by_source", [False, True])
def test_merged_records_and_explanations_are_those_of_a_resolve(by_source, tmp_path, write):
    rules = {
        "derive": {"name": ["name", "fold_accents"], "local": ["mail", {"extract": "^[^@]+"}]},
        "features": {"mail": ["local"], "person": RULES["features"]["person"]},
        "sources": {"later": {"mail": "email"}},
        "merge": {"phone": {"newest": "seen"}},
        "keep": ["phone", "seen"],
    }
    first = write("first.csv", "id,name,zip,mail,phone,seen,note\n1,Eva Kiss,1011,eva@a.example,1,2020-01-05,x\n")
    later = "id,name,zip,email,phone,seen\n2,Eva Kis,1011,e@b.example,2,2024-03-01\n3,,,e@c.example,,\n4,Bo,,,4,\n"
    erbench.add(tmp_path / "store", first, rules=rules, by_source=by_source)
    erbench.add(tmp_path / "store", later := write("later.csv", later))
    inputs = {"first": pl.read_csv(first).drop("note"), "later": later}  # no rule names it, so it is not kept
    erbench.resolve(inputs, rules, merged=tmp_path / "merged.csv")
    expected, ids = pl.read_csv(tmp_path / "merged.csv", infer_schema=False), ["first:1", "later:3", "later:4"]
    if not by_source:
        expected = expected.with_columns(pl.col("id", "entity").str.replace_all("first:|later:", ""))
    with erbench.open_store(tmp_path / "store") as opened:
        assert opened.merged().cast(pl.String)[expected.columns].rows() == expected.rows()
        assert {*opened.merged().columns} == {*expected.columns}
    for asked in (ids[:1], ids[:2], ids[::2]):
        told = str(erbench.explain([first, later], rules, asked))
        if not by_source:
            asked, told = [one[6:] for one in asked], told.replace("first:", "").replace("later:", "")
        assert str(erbench.explain(tmp_path / "store", ids=asked)) == told


def test_a_store_says_what_it_lacks(store, tmp_path):
    with pytest.raises(InputError, match="it has no record '9'"):
        erbench.explain(store, ids=["1", "9"])
    erbench.add(store, ASKED, rules=RULES | {"merge": {"phone": "longest"}})
    with pytest.raises(InputError, match=r"no column 'phone'.*under `keep`"), erbench.open_store(store) as opened:
        opened.merged()


def test_rules_count_without_a_file(tmp_path, write, monkeypatch):
    def add(options):
        CliRunner().invoke(app, f"add store {options} --merged m.csv".split(), catch_exceptions=False)
        return pl.read_csv("m.csv")["phone"].to_list()

    monkeypatch.chdir(tmp_path)
    write("in.csv", "id,name,phone\n1,Eva,123\n2,Eva,45678\n3,Eva,123\n")
    write("old.yaml", "{features: {f: [name]}, keep: [phone]}")
    write("new.yaml", "{features: {f: [name]}, keep: [phone], merge: {phone: longest}}")
    write("other.yaml", "features: {f: [phone]}")
    assert [add("in.csv --rules old.yaml"), add("--rules new.yaml"), add("")] == [[123], [45678], [45678]]
    with pytest.raises(InputError, match="made with other rules"):
        add("--rules other.yaml")
    for option in ("--replace", "--rebuild", "--source crm", "--by-source"):
        with pytest.raises(InputError, match="Name the files"):
            add(f"--rules new.yaml {option}")


def test_a_read_only_folder_is_read_without_a_write(store, monkeypatch):
    """Permissions do not stop root, so every way to write is taken away."""
    erbench.add(
        store, ASKED[0].with_columns(name=pl.lit("Bo Kim")), source="one"
    )  # merges two entities, which leaves a path that a writer would compress
    for name in ("pwrite", "ftruncate", "replace"):
        monkeypatch.delattr(os, name)
    with erbench.open_store(store) as opened:
        assert opened.lookup(ASKED).rows() == [("a", "1", 1), ("b", None, None)]
        assert (opened.merged()["records"].to_list(), opened.explain(["2", "3"]).together) == ([4], True)


def test_the_commands(store, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    ASKED.write_csv("asked.csv")
    assert "would join none: 1." in run("lookup store asked.csv --out out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,entity,probability\na,1,1.0\na,3,1.0\nb,,\n"
    assert (tmp_path / "out.csv").stat().st_mode & 0o077 == 0  # as private as the store
    run("add store --merged merged.csv")
    assert pl.read_csv("merged.csv")["entity", "records", "mail"].row(0) == (1, 2, "eva@kiss.example")
    assert "2 is in entity 1 (2 records)" in run("explain store --id 2 --picture entity.svg")
    with pytest.raises(InputError, match="Give --rules to check files, or else --store"):
        run("serve")


def test_the_endpoint(store, capsys):
    def post(body, path="lookup", **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            with build_opener(ProxyHandler({})).open(Request(server.address + path, content, headers)) as response:
                assert response.headers.get_content_type() == "application/json"
                return response.status, json.load(response)
        except HTTPError as error:
            return error.code, json.load(error)

    with erbench.open_store(store) as opened, LookupServer(opened, port=0, most_mb=0.01) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert server.server_address[0] == "127.0.0.1"
            assert post(ASKED.to_dicts()) == (200, opened.lookup(ASKED, why=True).to_dicts())
            [row] = post({"id": '<b>"', "name": "Bo Kim", "zip": 2000, "^.*$": True})[1]
            assert (row["id"], row["entity"]) == ('<b>"', "3")
            assert post({"mail": [None, "bo@kim.example"]})[1][0]["entity"] == "3"
            assert post([]) == (200, [])
            for body in (b"{", b"[" * 5000, b"\xff", "january.csv", [1], {}, {"zip": 1}, {"mail": "\ud800"}):
                assert post(body)[0] == 400
            assert post(b" " * 20_000)[0] == post([{n: 1} for n in range(200)])[0] == 413
            assert post([], Host="other.example")[0] == post([], Origin="http://other.example")[0] == 403
            assert post([], "check")[0] == 404
            (store / "data.bin").unlink()
            status, answer = post(ASKED.to_dicts())
            assert (status, str(store) in answer["error"], "damaged" in capsys.readouterr().err) == (500, False, True)
        finally:
            server.shutdown()
