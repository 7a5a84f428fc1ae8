"""Each condition means what the docs say, and none of its indexes loses a match."""

from itertools import combinations

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erbench
from answers import ALGORITHMS, DISTRIBUTED, entities, groups
from erbench.features import Batch
from erbench.features.index_choice import Sample, best_plan, candidates_among
from erbench.features.oracle import is_similar, soundex
from erbench.features.spanning_matches import spanning_matches
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form, normal_characters


def column(*cells, **others):
    return pl.DataFrame({"id": range(1, len(cells) + 1), "a": pl.Series(cells, dtype=pl.String), **others})


def feature_and_values(condition, texts):
    [feature] = erbench.load_rules({"features": {"f": condition}}).features
    return feature, feature.values(Batch(pa.record_batch({"a": pa.array(texts, pa.large_string())}), "", Markers()))


def near_texts(seed):
    """Families of texts a few edits apart, from one character long to past the deletion index's reach."""
    rng, texts = np.random.default_rng(seed), set()
    for length in (1, 2, 3, 4, 6, 9, 15, 17, 33, 70, 300):
        base = list(rng.choice(list("abcé😀 "), length))
        for edits in [0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 9]:
            text = list(base)
            for _ in range(edits):
                at = rng.integers(len(text) + 1)
                text[at : at + rng.integers(2)] = rng.choice(list("abd"), rng.integers(2))
            texts.add(Form.PLAIN.apply("".join(text)))
    return sorted(texts - {""})


MEASURES = [
    *({"levenshtein": "a", "max": k, "index": "deletion"} for k in range(3)),
    *({"levenshtein": "a", "max": k, "index": index} for k in (0, 1, 2, 3, 5, 8) for index in ("partition", "ngram")),
    {"levenshtein": "a", "max": 20},
    *({"jaccard": "a", "min": least, "tokens": n} for least in (0.1, 0.5, 0.7, 1) for n in ("words", 1, 3)),
    *({"jaro_winkler": "a", "min": least} for least in (0.3, 0.7, 0.8, 0.9, 0.96, 1)),
]


@pytest.mark.parametrize("condition", MEASURES, ids=str)
def test_a_measure_is_its_plain_definition_and_its_keys_lose_no_match(condition):
    for seed in range(3):
        texts = near_texts(seed)
        texts += texts[:20]  # copies must share a key too, since another condition may tell their tuples apart
        feature, values = feature_and_values(condition, texts)
        ones, others = np.array([*combinations(range(len(texts)), 2)], np.int32).T.copy()
        expected = [is_similar(feature.conditions[0], texts[a], texts[b]) for a, b in zip(ones, others, strict=True)]
        assert feature.match_at(values.tuples, ones, others).tolist() == expected
        assert feature.match_at(values.tuples, others, ones).tolist() == expected
        matches = set(zip(ones[expected].tolist(), others[expected].tolist(), strict=True))
        for plan in feature.plans(values.tuples[::3]):
            candidates = candidates_among(feature.planned(plan).keys(values.tuples))
            listed = (zip(*candidates.listed(chunk), strict=True) for chunk in candidates.chunks())
            assert matches <= {(min(pair), max(pair)) for pairs in listed for pair in pairs}


@given(st.lists(st.text(st.sampled_from("aA ß\u0301é\u00a0İ😀\tﬃ") | st.characters(codec="utf-8"), max_size=12)))
def test_measures_see_the_plain_form(texts):
    found = normal_characters(pa.array(["cut off", *texts], pa.large_string())[1:]).to_pylist()
    assert ["".join(map(chr, points)) for points in found] == [Form.PLAIN.apply(text) for text in texts]


def test_the_planner_takes_the_cheapest_index():
    rng = np.random.default_rng(0)
    names = ["michael " + "".join(rng.choice(list("abcdefgh"), 7)) for _ in range(30_000)]
    feature, values = feature_and_values({"levenshtein": "a", "max": 1}, names)
    assert best_plan(feature, Sample.of([values[1:]]))["index"] == "deletion"  # all share their first half
    assert best_plan(feature, Sample.of([(values.digests[:20], values.tuples[:20])])) == {}
    whole, halves = Sample.of([values[1:]]), Sample.of((values.digests[n::2], values.tuples[n::2]) for n in (1, 0))
    assert whole.tuples.equals(halves.tuples)
    assert len(whole.tuples) / whole.share == pytest.approx(len(set(names)), rel=0.05)


@pytest.mark.parametrize("algorithm", ["indexed", "relational", "disk-index", *DISTRIBUTED], indirect=True)
def test_past_the_budget_nothing_is_compared_and_the_worst_block_is_named(algorithm, tmp_path):
    table = column(*(f"name {n}" for n in range(12)), born=["1950-01-01"] * 10 + ["1970-03-02"] * 2)
    rules = {"features": {"f": {"when": ["born", {"levenshtein": "a", "max": 1}], "key": ["born"]}}}
    message = (
        r"45 around 'record" if "paper" in algorithm.function.__name__ else r"46 pairs.*45 around '1950-01-01, name"
    )
    with pytest.raises(erbench.InputError, match=message):
        erbench.resolve(table, rules, algorithm=algorithm, most_pairs=44, out=tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_spanning_matches_pair_each_tuple_with_the_last_of_its_component():
    feature, values = feature_and_values({"levenshtein": "a", "max": 1}, ["aaa", "abb", "xyz", "aab", "qqq"])
    listed = [np.array([[one], [other]], np.int32) for one, other in combinations(range(5), 2)]
    assert [side.tolist() for side in spanning_matches(feature, values.tuples, listed)] == [[0, 1], [3, 3]]


def test_a_dummy_name_with_many_numbers_is_not_quadratic():
    table = column(*["John Doe"] * 20_001, ssn=[*range(20_000), None])
    result = erbench.resolve(table, {"features": {"f": ["a", {"not_different": "ssn"}]}})
    assert result.table["entity"].n_unique() == 1  # the one that lacks a number matches all
    assert result.comparisons < 100_000


def test_comparisons_do_not_depend_on_the_cores(monkeypatch, tmp_path):
    erbench.generate("clients", 3000, out=tmp_path / "in.parquet")
    monkeypatch.setattr("erbench.entities.candidates.PAIRS_AT_ONCE", 100)
    counts = set()
    for cores in (1, 2, 5):
        monkeypatch.setattr("erbench.core.threads.core_count", lambda cores=cores: cores)
        counts.add(
            erbench.resolve(
                tmp_path / "in.parquet", {"features": {"f": [{"levenshtein": "name", "max": 3}]}}
            ).comparisons
        )
    assert len(counts) == 1


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("Robert", "R163"),
        ("Rupert", "R163"),
        ("Ashcraft", "A261"),
        ("Tymczak", "T522"),
        ("Pfister", "P236"),
        ("Lee", "L000"),
        ("O'Brien", "O165"),
        ("Émile", "E540"),
        ("Łukasz", "L220"),
        ("Hwang", "H520"),
        ("123", ""),
    ],
)
def test_soundex_codes(name, code):
    assert soundex(name) == code


@given(st.lists(st.text("abchwksdtlmré' жЖ王", max_size=7), min_size=2, max_size=30))
def test_soundex_is_its_plain_definition(names):
    assert entities(column(*names), {"f": [{"soundex": "a"}]}) == entities(
        column(*names), {"f": [{"soundex": "a"}]}, "naive"
    )


@pytest.mark.parametrize("algorithm", ["naive", "indexed"])
def test_soundex_tells_other_scripts_by_their_letters(algorithm):
    table = column("Иванов", "ИВАНОВ", "Петров Jr", "Сидоров Jr", "Nguyễn", "Nguen", "12", "12")
    assert entities(table, {"f": [{"soundex": "a"}]}, algorithm) == [["1", "2"], ["5", "6"]]


def test_a_marker_date_links_nothing_in_any_language():
    table = column(
        "1. Januar 1900", "1. Januar 1900", "31 décembre 9999", "31 décembre 9999", "2 jui 1970", "2 Jun 1970"
    )
    assert entities(table, {"f": [{"date": "a"}]}) == []


@pytest.mark.parametrize(
    "cell",
    [
        "1970-03-02",
        "1970/3/2",
        "1970. 03. 02.",
        "19700302",
        "02031970",
        "02.03.1970",
        "2/3/70",
        "2 March 1970",
        "02-MAR-70",
        "02Mar1970",
        "March 2nd, 1970",
        "Mon, 2 Mar 1970",
        "the 2nd of March 1970",
        "1970-03-02T23:59:01.5+01:00",
        "2/3/1970 1:05 PM",
        "1970-03-02 00:00:00",
        "1970 Mar 2",
        "1970年3月2日",
        "2. März 1970",
        "2 mars 1970",
        "2 de marzo de 1970",
        "2 mrt 1970",
        "1970. március 2.",
    ],
)
def test_a_day_in_its_usual_formats(cell):
    table = column("1970-03-02", cell, "1970-02-03", "31/01/1999")
    assert entities(table, {"f": [{"date": "a"}]}) == [["1", "2"]]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_each_source_has_its_own_order_of_day_and_month(algorithm):
    inputs = {
        "eu": column("02/03/1970", "13/01/1970", "30/02/1970"),
        "us": column("02/03/1970", "03/02/1970", "01/14/1970"),
    }
    result = erbench.resolve(inputs, {"features": {"f": [{"date": "a"}]}}, algorithm=algorithm)
    assert groups(result.table) == [["eu:1", "us:2"]]
    assert result.summary.notes == ["a: no date could be read in 1 of its cells, so those match nothing."]


def test_a_day_number_is_not_noted_as_unread():
    result = erbench.resolve(column("1984-03-09", "30750", "soon"), {"features": {"f": [{"date": "a"}]}})
    assert groups(result.table) == [["1", "2"]]
    assert result.summary.notes == ["a: no date could be read in 1 of its cells, so those match nothing."]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["02/03/1970", "1970-03-02"], "'02/03/1970' could be more than one day, and no other cell settles.*format:"),
        (["02/03/1970", "13/01/1970", "01/13/1970"], "other cells mix the order"),
        (["02/03/1970", *["13/01/1970"] * 18, "01/13/1970"], "'02/03/1970' .* other cells mix the order"),
        (["13/03/04", "14/03/05"], "'13/03/04' could be more than one day"),
        (["25629", "25630"], "no cell is a date.*'25629'"),
    ],
)
def test_a_date_is_never_guessed(cells, message):
    with pytest.raises(erbench.InputError, match=f"column 'a'.*{message}"):
        entities(column(*cells), {"f": [{"date": "a"}]})


@pytest.mark.parametrize("condition", [{"date": "a"}, {"within": "a", "max": 0}])
def test_a_few_dates_in_the_other_order_are_counted_and_stop_nothing(condition):
    table = column("03/04/2020", "2020-04-03", "01/17/2020", "01/18/2020", *(f"13/01/{1950 + n}" for n in range(38)))
    result = erbench.resolve(table, {"features": {"f": [condition]}})
    assert groups(result.table) == [["1", "2"]]
    assert result.summary.notes == ["table, column 'a': dates were read as dmy, except 2 that fit only another order."]


def test_a_mixed_column_is_read_if_no_cell_is_ambiguous_or_a_format_says_how():
    mixed = ["13/01/2020"] * 4 + ["01/13/2020"]
    assert entities(column(*mixed), {"f": [{"date": "a"}]}) == [list("12345")]
    table = column(*mixed, "03/04/2020", "2020-04-03")
    assert entities(table, {"f": [{"date": "a", "format": "DD/MM/YYYY"}]}) == [list("12345"), ["6", "7"]]


@pytest.mark.parametrize(("format", "same"), [("%d/%m/%Y", "2"), ("MM/DD/YYYY", "3"), ("%d.%m.%y", "2")])
def test_a_format_settles_the_order(format, same):
    table = column("02/03/1955", "1955-03-02", "3 Feb 1955", "05.05.55", "1955-05-05")
    assert entities(table, {"f": [{"date": "a", "format": format}]}) == [["1", same], ["4", "5"]]


def test_the_three_cases_of_missing_values():
    """Each value is held by 2 of 8 records, so agreement multiplies the prior of 1/8 by 4."""
    table = column("x", "x", "y", "y", None, "z", "w", "w", b=[None, None, "p", None, "q", None, "r", "s"])
    model = {"bayes": [{"of": "a"}, {"of": "b"}], "entities": 8}
    # Lacking in both, lacking in one, nothing in common to see, and a difference.
    assert entities(table, {"f": [{**model, "min": 0.5}]}) == [["1", "2"], ["3", "4"]]
    assert entities(table, {"f": [{**model, "min": 0.51}]}) == []
    lenient = {**model, "bayes": [{"of": "a"}, {"of": "b", "equal": 0.8}], "min": 0.1}
    assert entities(table, {"f": [lenient]}) == [["1", "2"], ["3", "4"], ["7", "8"]]


def test_a_level_counts_by_its_probability_and_the_commoner_value():
    table = column("everitt", "everett", *["john"] * 7, "jon")
    model = {"bayes": [{"of": "a", "levels": [{"levenshtein": 1, "chance": 0.2}]}], "entities": 5}
    assert entities(table, {"f": [{**model, "min": 0.4}]}) == [["1", "2"]]  # 0.2 × 10 / 1 / 5
    assert entities(table, {"f": [{**model, "min": 0.41}]}) == []


@pytest.mark.slow
def test_the_general_index_skips_common_values_and_loses_no_match(tmp_path):
    erbench.generate("clients", 700, out=tmp_path / "in.csv")
    name = {"of": ["name", "maiden_name"], "levels": [{"levenshtein": 2, "chance": 0.1}]}
    model = {
        "bayes": [{"of": "system", "equal": 0.4}, name, {"of": "city", "equal": 0.8}],
        "entities": "47%",
        "min": 0.9,
    }
    rules = {"features": {"f": {"when": [model], "key": [model]}}}
    found, expected = (erbench.resolve(tmp_path / "in.csv", rules, algorithm=name) for name in ("indexed", "naive"))
    assert found.fingerprint == expected.fingerprint
    assert 200 < found.table["entity"].n_unique() < 500
    assert erbench.check(tmp_path / "in.csv", rules).passed


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_settings_under_which_no_pair_could_match(algorithm):
    with pytest.raises(erbench.InputError, match=r"features.f.*no pair could match.*0.0015"):
        entities(column("x", "x", "y"), {"f": [{"bayes": "a", "entities": 1000, "min": 0.5}]}, algorithm)


@pytest.mark.slow
@pytest.mark.parametrize(("case", "largest"), [(2, range(100, 1000)), (3, range(50)), (4, range(20))])
def test_dummy_phones_fuse_strangers_only_in_case_2(case, largest, tmp_path):
    erbench.generate("clients", 133_000, out=tmp_path / "in.parquet")
    result = erbench.resolve(tmp_path / "in.parquet", f"case{case}")
    assert max(result.summary.sizes) in largest
    both = pl.read_parquet(tmp_path / "in.parquet").join(result.table, "id")
    assert (both.group_by("entity").agg(pl.col("household").n_unique())["household"].max() > 3) == (case == 2)


@pytest.mark.parametrize(
    ("steps", "same", "other"),
    [
        (["fold_accents"], ["Zoë Łuk-Øst", "ZOE LUK-OST", "zoe\u0308 luk-øst"], "Zoe Luk Ost"),
        (["fold_accents"], ["мой", "МОЙ"], "мои"),
        ([{"last_digits": 4}], ["+36 1 555 01-02", "0102"], "102"),
        (["digits"], ["(1) 2", "12"], "1"),
        ([{"extract": r"@(\w+)\."}], ["eva@Kiss.example", "bo@kiss.test"], "kiss"),
        ([{"extract": r"\d+"}], ["Elm 12 a 3", "12"], "3"),
        ([{"replace": r"\bstr(eet|\.)?$", "with": "st"}], ["Elm  STREET ", "Elm Str.", "elm st"], "Elm Strand"),
        ([{"replace": r"(.+), (.+)", "with": r"\2 $1"}], ["Kiss, Eva", "Eva Kiss"], "Kiss Eva"),
        ([{"replace": "USD", "with": "$"}], ["usd x", "$ x"], "x"),
        ([{"lookup": {"Bob": "Robert", "rob": "Robert"}}], ["BOB", "Rob", "robert"], "Bobby"),
        ([{"extract": r"^\S+"}, "fold_accents", {"lookup": {"eve": "eva"}}], ["Éve Kiss", "Eva Nagy"], "Kiss Eva"),
    ],
)
def test_a_derived_column(steps, same, other):
    table = column(*same, other, "N/A", "N/A", "", None)
    expected = [[str(n + 1) for n in range(len(same))]]
    assert entities(table, {"f": ["d"]}, derive={"d": ["a", *steps]}) == expected
    assert entities(table, {"f": ["a"]}, derive={"a": ["a", *steps]}) == expected


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_a_lookup_file_and_the_users_code_are_found_beside_the_rules(algorithm, write):
    table = write("conf/nicknames.csv", "Bob;Robert\r\nRob;Robert\r\n")
    write("conf/beside.py", "class Initial:\n    columns = ['first']\n    values = lambda _, r: [r['first']]\n"
          "    keys = lambda _, v: [v[0]]\n    match = lambda _, a, b: a[:3] == b[:3]\n")  # fmt: skip
    rules = write(
        "conf/rules.yaml", "derive: {first: [a, {lookup: nicknames.csv}]}\nfeatures: {f: [{python: 'beside:Initial'}]}"
    )
    assert groups(erbench.resolve(column("Bob", "Roberta", "Ron", None), rules, algorithm=algorithm).table) == [
        ["1", "2"]
    ]
    with pytest.raises(erbench.InputError, match="replace an input"):
        erbench.resolve(column("Bob"), rules, algorithm=algorithm, out=table)


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_a_fault_in_the_users_code_is_named(algorithm):
    with pytest.raises(erbench.InputError, match=r"plugins:Fragile.match raised ZeroDivisionError"):
        entities(column("ab", "ba", b=None), {"f": [{"python": "plugins:Fragile"}]}, algorithm)


def test_a_lookup_file_with_more_columns_needs_their_names(write):
    step = {"lookup": str(write("names.csv", "Name,No,Nick\nRobert,1,Bob\n"))}
    with pytest.raises(erbench.InputError, match="Name the two with `from` and `to`"):
        entities(column("Bob"), {"f": ["a"]}, derive={"a": ["a", step]})
    named = {"a": ["a", {**step, "from": "nick", "to": "name"}]}
    assert entities(column("Bob", "Robert", "Nick", "Name"), {"f": ["a"]}, derive=named) == [["1", "2"]]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_dates_take_their_order_and_century_from_the_file(algorithm):
    table = column("02/03/29", "1929-03-02", "1929-02-03", b=["13/01/1970", None, None])
    result = erbench.resolve(table, {"features": {"f": [{"date": "a"}], "g": [{"date": "b"}]}}, algorithm=algorithm)
    assert groups(result.table) == [["1", "2"]]
