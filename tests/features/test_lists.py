"""A list in a cell is a pool."""

import json

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erbench
from answers import ALGORITHMS, DISTRIBUTED, entities, groups
from erbench.features import Batch
from erbench.features.oracle.plain_cells import items_of
from erbench.values.lists import write_lists
from erbench.values.missing import Markers
from erbench.values.text_column import TextColumn

plainly_and_quickly = pytest.mark.parametrize("algorithm", ["naive", "indexed"])


def table(*cells, **others):
    def texts(cells):
        return pl.Series([json.dumps(cell) if isinstance(cell, list) else cell for cell in cells], dtype=pl.String)

    return pl.DataFrame({"id": range(1, len(cells) + 1), "a": texts(cells), **{n: texts(c) for n, c in others.items()}})


def items(cells):
    rows, column, _ = TextColumn(pa.array(["[1]", *cells], pa.large_string())[1:], Markers()).items()
    found = [[] for _ in cells]
    for row, text in zip(rows, column.texts().to_pylist(), strict=True):
        found[row].append(text or "")
    return found


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (' [ "a" ,"b, c"]\n', ["a", "b, c"]),
        ("[1.50, 12345678901234567890123, -1e3, true]", ["1.50", "12345678901234567890123", "-1e3", "true"]),
        (r'["\"\u00e9\ud83d\ude00\\", "[1]"]', ['"é😀\\', "[1]"]),
        ('[null, "N/A", NaN, "x"]', ["", "", "", "x"]),
        *((text, [text]) for text in ("[sic]", "['a']", "[1] x", "[[1]]", '[{"a": 1}]', "[01]", "[1,]", r'["\ud83d"]')),
    ],
)
def test_what_is_a_list(cell, expected):
    assert items([cell]) == [expected] == [items_of(cell, Markers())]


_pieces = st.sampled_from([*'[]",\\ \n1.e-é\u200b', '"a"', "null", '"N/A"', r"\u00E9", r"\ud83d", r"\ude00", "NaN"])
_scalars = st.lists(st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), max_size=4)


@given(st.lists(st.lists(_pieces, max_size=6).map(lambda own: f"[{''.join(own)}]") | _scalars.map(json.dumps)))
def test_lists_are_read_as_pythons_json_reads_them(cells):
    assert items(cells) == [items_of(cell, Markers()) for cell in cells]


@given(st.lists(st.lists(st.none() | st.text(max_size=4), max_size=3)))
def test_lists_are_written_as_json(lists):
    flat = pa.array([item for own in lists for item in own], pa.large_string())
    cells = write_lists(pa.array(map(len, lists), pa.int64()).to_numpy(), flat)
    assert [json.loads(cell) for cell in cells.to_pylist()] == lists


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_items_match_and_markers_among_them_are_counted(algorithm):
    data = table(["x", "Y"], ["y "], "X", [None], [None], ["N/A", "N/A"], ["N/A"], [], [], "[z]", "z", [7], "7")
    result = erbench.resolve(data, {"features": {"f": ["a"]}}, algorithm=algorithm)
    assert groups(result.table) == [["1", "2", "3"], ["12", "13"]]
    assert result.summary.markers["a"]["N/A"] == 3
    assert {(one.value.lower(), one.records) for one in result.summary.linking_values} <= {("x", 2), ("y", 2), ("7", 2)}


@plainly_and_quickly
@pytest.mark.parametrize(
    ("condition", "one", "other", "stranger"),
    [
        ({"exact": "a"}, ["Eva", "Bo"], ["Bo"], ["eva"]),
        ({"digits": "a"}, ["(1) 2", "34"], [12], [1234]),
        ({"soundex": "a"}, ["Lee", "Robert"], "Rupert", ["Lear"]),
        ({"date": "a"}, ["13/01/1970", "02/03/1970"], ["1970-03-02"], ["1970-02-03"]),
        ({"levenshtein": "a", "max": 1}, ["everitt", "bo"], ["jo"], ["everittsss"]),
        ({"jaccard": "a", "min": 1}, ["a b", "c"], ["b a"], ["a b c"]),
        ({"bayes": "a", "entities": 2, "min": 0.75}, ["x", "X", "x"], ["x"], ["y"]),  # x is in two records, not four
        ({"bayes": [{"of": "a"}], "entities": 2, "min": 0.75}, ["x", "X", "x"], ["x"], ["y"]),
        ({"python": "plugins:SameLetters"}, ["ab", "cd"], ["dc"], ["ac", "bd"]),
    ],
    ids=str,
)
def test_every_condition_takes_items(condition, one, other, stranger, algorithm):
    assert entities(table(one, other, stranger, b=[None] * 3), {"f": [condition]}, algorithm) == [["1", "2"]]


@plainly_and_quickly
def test_lists_are_not_different_if_they_share_an_item_or_one_has_none(algorithm):
    data = table(*"ppqqrr", b=[[1, 2], [2, 3], [1, None], [2, None], [1], ["N/A"]])
    assert entities(data, {"f": ["a", {"not_different": "b"}]}, algorithm) == [["1", "2"], ["5", "6"]]


@plainly_and_quickly
def test_a_combined_value_takes_each_item_of_each_part(algorithm):
    data = table(["Elm", "Oak"], "Oak", "Elm", ["Ash"], "Ash", b=[[1, 2, None], "1", None, [], None])
    combine = {"home": ["a", {"optional": "b"}]}
    assert entities(data, {"f": ["home"]}, algorithm, combine=combine) == [["1", "2"], ["4", "5"]]


@pytest.mark.parametrize(
    ("steps", "cell", "expected"),
    [
        ([{"split": ";"}], ' a "1" ;b；; N/A', ['a "1"', "b", "", ""]),
        ([{"split": "\n"}], "a  b\r\nc", ["a  b", "c"]),
        ([{"split": " "}], "a\tb", ["a", "b"]),
        ([{"split": "/"}], "N/A", [""]),
        ([{"split": ";"}, {"split": ","}], "a,b;c", ["a", "b", "c"]),
        ([{"split": ";"}, {"last_digits": 3}], "555-0102; 12; 0000", ["102", "", ""]),
        ([{"replace": " and ", "with": "&"}, {"split": "&"}], "a AND b", ["a", "b"]),
        ([{"split": ";"}], '["a;b", "c"]', ["a", "b", "c"]),
        (["fold_accents", {"lookup": {"eve": "eva"}}], '["Éve", null, "Bo"]', ["eva", "", "Bo"]),
    ],
)
def test_steps_work_item_by_item(steps, cell, expected):
    rules = erbench.load_rules({"derive": {"d": ["a", *steps]}, "features": {"f": ["d"]}})
    batch = Batch(pa.record_batch({"a": pa.array([None, cell, "[ ]", "z9"], pa.large_string())}), "", Markers())
    first, found, empty, _ = items(rules.derived[0].added_to(batch).cells["d"].to_pylist())
    assert (found, any(first + empty)) == (expected, False)


def test_explain_shows_the_items_that_matter():
    data = table(["x", "Everitt"], ["Kim", "everett"], ["z", "N/A", "w"], b=[["p", "q"], ["Q"], "q"])
    rules = {"features": {"f": [{"levenshtein": "a", "max": 1}, "b"]}}
    [link] = erbench.explain(data[:2], rules, ["2", "1"]).links
    assert (link.one_value, link.other_value) == ("everett, Q", "Everitt, q")
    [obstacle] = erbench.explain(data, {"features": {"f": ["a"]}}, ["1", "3"]).obstacles
    assert obstacle[2:] == ("not met", ["x", "Everitt"], ["z", "w"])


def test_long_lists_cost_their_items_and_no_more():
    long = [f"v{n}" for n in range(5000)]
    data = table(long, *(f"w{n}" for n in range(30_000)), "v7", b=[long, *[None] * 30_001])
    result = erbench.resolve(data, {"features": {"f": [["a", "b"]]}})
    assert (groups(result.table), result.comparisons) == ([["1", "30002"]], 35_001)


@plainly_and_quickly
@pytest.mark.parametrize("feature", [["a", "b"], ["both"], [{"python": "plugins:SameLetters"}], [{"soundex": "both"}]])
def test_lists_that_multiply_past_the_limit_are_refused(feature, algorithm):
    long = [f"v{n}" for n in range(5000)]
    with pytest.raises(erbench.InputError, match=r"25,000,000 tuples, and the limit is 10,000. Its 'a' starts with"):
        entities(table("x", long, b=["y", long]), {"f": feature}, algorithm, combine={"both": ["a", "b"]})


def test_replication_tags_items_and_refuses_to_shift_them(tmp_path):
    table(["x", 1, None], ["X"], ["N/A"], ["N/A"], "1").write_csv(data := tmp_path / "in.csv")
    rules = {"features": {"f": ["a"]}}
    erbench.sample(data, out=tmp_path / "out.csv", replicas=3, rules=rules)
    assert erbench.resolve(tmp_path / "out.csv", rules).summary.sizes == {1: 6, 3: 3}
    measured = {"features": {"f": [{"jaccard": "a", "min": 1}]}}
    with pytest.raises(erbench.InputError, match="'a' holds lists"):
        erbench.sample(data, out=tmp_path / "no.csv", replicas=3, rules=measured)


def test_replication_keeps_the_digits_of_any_script_and_refuses_those_that_a_tag_would_change(tmp_path):
    rules, out = {"features": {"f": [{"digits": "a"}]}}, tmp_path / "out.csv"
    table("١٢", ["12", "x"], "x").write_csv(data := tmp_path / "in.csv")
    erbench.sample(data, out=out, replicas=3, rules=rules)
    assert erbench.resolve(out, rules).summary.sizes == {1: 3, 2: 3}
    table("12", [12.0]).write_csv(data)
    with pytest.raises(erbench.InputError, match=r"holds '12\.0'"):
        erbench.sample(data, out=out, replicas=3, rules=rules)
