"""`explain` and `check`."""

import sqlite3
import xml.etree.ElementTree as ElementTree
from contextlib import closing

import polars as pl
import pytest
from typer.testing import CliRunner

import erbench
from answers import groups
from erbench.cli import app

PEOPLE = """id,name,born,phone,mobile
1,Eva Kiss,1970,,
2,Eva Kis,1970,000,555
<3>,E. Nagy,,555,
$4^$,Eva Kiss,1981,000,
5,Bo,1970,000,
6,Cy,1970,000,
"""
RULES = """features:
  typo: [born, {levenshtein: name, max: 1}]
  phone: [{bayes: [phone, mobile], entities: 4, min: 0.5}]
"""


@pytest.fixture
def people(write):
    return write("people.csv", PEOPLE), write("rules.yaml", RULES)


def test_the_chain_that_joins_two_records(people):
    found = erbench.explain(*people, ["1", "<3>"])
    assert found.together
    assert found.links == [
        ("1", "2", "typo", "1970, Eva Kiss", "1970, Eva Kis", 1),
        ("2", "<3>", "phone", "555", "555", 0.75),
    ]
    assert erbench.explain(*people, ["1"]).links == found.links


def test_why_nothing_joins_two_records(people):
    found = erbench.explain(*people, ["2", "$4^$"])
    assert (found.together, found.links, found.entities) == (False, [], {"2": {"1": 3}, "$4^$": {"$4^$": 1}})
    assert [(one.feature, one.cause, one.one_values, one.other_values) for one in found.obstacles] == [
        ("typo", "not met", ["1970"], ["1981"]),
        ("phone", "too common", ["000", "555"], ["000"]),
    ]
    assert [one.cause for one in erbench.explain(*people, ["<3>", "5"]).obstacles] == ["missing", "not met", "not met"]


def test_a_chain_that_a_split_has_cut(people, write):
    found = erbench.explain(people[0], write("cut.yaml", RULES + "split: {bridges_below: 0.9}"), ["1", "<3>"])
    assert (found.together, len(found.links)) == (False, 2)


def test_overrides_count_as_in_resolve(people, write):
    overrides = write("overrides.csv", "id1,id2,match\n1,<3>,0\n5,6,1\n")
    parted = erbench.explain(*people, ["1", "<3>"], overrides=overrides)
    assert (parted.entities, len(parted.links)) == ({"1": {"1": 2}, "<3>": {"<3>": 1}}, 2)
    assert erbench.explain(*people, ["5", "6"], overrides=overrides).links[0][:3] == ("5", "6", "overrides")
    apart = erbench.explain(*people, ["2", "$4^$"], overrides=overrides)
    assert [one.feature for one in apart.obstacles] == ["typo", "phone"]
    with pytest.raises(erbench.InputError, match="`overrides` need --rules"):
        erbench.explain(people[0], None, ["1"], overrides=overrides)


@pytest.mark.parametrize("reading", [["--table", "b"], ["--query", "SELECT * FROM b"]])
def test_the_command_reads_a_database_and_overrides(reading, write, tmp_path):
    with closing(sqlite3.connect(tmp_path / "crm.sqlite")) as crm:
        crm.executescript("CREATE TABLE a (x); CREATE TABLE b (id, mail); INSERT INTO b VALUES (1, 'e'), (2, 'e')")
    rules, never = write("rules.yaml", "features: {mail: [mail]}"), write("never.csv", "id1,id2,match\n1,2,0\n")
    words = ["explain", tmp_path / "crm.sqlite", *reading, "--rules", rules, "--overrides", never, "--id", 1, "--id", 2]
    assert "an override keeps them apart" in CliRunner().invoke(app, list(map(str, words))).stdout


def test_of_several_features_that_hold_a_link_names_the_heaviest():
    rules = {"features": {"weak": {"when": ["a"], "weight": 0.5}, "sure": ["b"]}}
    [link] = erbench.explain(pl.DataFrame({"id": [1, 2], "a": "x", "b": "y"}), rules, ["1", "2"]).links
    assert (link.feature, link.weight) == ("sure", 1)


def test_a_huge_entity_is_explained_without_its_pairs():
    table = pl.DataFrame({"id": range(50_000), "a": "dummy"})
    assert erbench.explain(table, {"features": {"f": ["a"]}}, ["7", "49999"]).links == [
        ("7", "49999", "f", "dummy", "dummy", 1)
    ]


def test_the_command_draws_ids_as_text(people, command, tmp_path):
    done = command(
        "explain", "people.csv", "--rules", "rules.yaml", "--id", "<3>", "--id", "$4^$", "--picture", "g.svg"
    )
    assert "No chain of matches joins them." in done.stdout
    texts = {text.text for text in ElementTree.parse(tmp_path / "g.svg").iterfind(".//{*}text")}
    assert texts > {"Records <3> and $4^$ are in different entities", "<3>", "$4^$", "typo", "E. Nagy", "555", "000"}
    done = command("explain", "people.csv", "--rules", "rules.yaml", "--id", "9")
    assert (done.returncode, done.stderr) == (2, "error: There is no record with the id '9'.\n")


WORDS = pl.DataFrame({"id": range(7), "a": ["abc", "cba", "ab", "ba", "abcd", "x", "abc"], "b": list("pqrpqrs")})


def broken(rules, data=WORDS):
    return {v.law: v.counter_example for v in erbench.check(data, rules).verdicts if v.counter_example}


def test_sound_rules_pass_on_cases_that_test_them(tmp_path):
    erbench.generate("clients", 20_000, out=tmp_path / "in.parquet")
    features = {
        "edits": [{"levenshtein": "name", "max": 2}, {"not_different": "ssn"}],
        "winkler": [{"jaro_winkler": "name", "min": 0.9}],
        "grams": [{"jaccard": "street", "min": 0.6, "tokens": 3}],
    }
    report = erbench.check(tmp_path / "in.parquet", {"features": features})
    assert report.passed
    assert min(verdict.cases for verdict in report.verdicts) > 20


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("SameLetters", {}),
        ("LossyIndex", {"no match lost": "'ab' matches 'ba', but they share no key"}),
        ("OneSided", {"symmetric": "'ab' matches 'abc', but not the reverse"}),
        ("NeverItself", {"reflexive": "'p' does not match itself"}),
    ],
)
def test_a_planted_fault_in_a_feature(name, expected):
    found = erbench.check(WORDS, {"features": {"f": [{"python": f"plugins:{name}"}]}}).verdicts
    assert {v.law: v.counter_example for v in found if v.counter_example and v.subject != "f"} == expected


def test_a_planted_lossy_index_in_a_built_in_condition(monkeypatch):
    from erbench.features.conditions.edit_indexes import INDEXES

    sound = INDEXES["partition"]
    lossy = sound._replace(write=lambda offsets, text, edits, *keys: sound.write(offsets, text, 0, *keys))
    monkeypatch.setitem(INDEXES, "partition", lossy)
    expected = {"no match lost": "'abc' matches 'ab', but they share no key"}
    assert broken({"features": {"f": [{"levenshtein": "a", "max": 1}]}}) == expected


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("Counts", "idempotence"),
        ("KeepsTheFirst", "commutativity"),
        ("Averages", "associativity"),
        ("Forgets", "representativity"),
    ],
)
def test_a_planted_breach_of_each_icar_condition(name, law):
    assert list(broken({"pair": f"plugins:{name}"})) == [law]


def test_a_sound_pair_passes_and_runs_on_r_swoosh_alone():
    rules = {"pair": "plugins:Union"}
    assert all(verdict.cases and not verdict.counter_example for verdict in erbench.check(WORDS, rules).verdicts)
    assert groups(erbench.resolve(WORDS, rules, algorithm="r-swoosh").table) == [
        ["0", "3", "6"],
        ["1", "4"],
        ["2", "5"],
    ]
    with pytest.raises(erbench.InputError, match=r"cannot run a black-box `pair`\. Choose r-swoosh"):
        erbench.resolve(WORDS, rules)


def test_the_command_exits_with_1_on_a_counter_example(write, command):
    write(
        "mine.py",
        "columns = ['a']\nvalues = lambda r: [r['a']]\nkeys = lambda v: [v[0]]\nmatch = lambda a, b: a[1:] == b[1:]",
    )
    write("rules.yaml", "features: {f: [{python: 'mine:'}]}")
    write("in.csv", "id,a\n1,Katherine\n2,Catherine\n3,Al\n4,El\n")
    done = command("check", "in.csv", "--rules", "rules.yaml")
    assert done.returncode == 1
    assert "no match lost: 'Al' matches 'El', but they share no key" in done.stdout
