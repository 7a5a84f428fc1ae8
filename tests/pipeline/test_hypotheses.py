"""The default's guesses, and how the data overrules them: roles, entities, duplicates in a source, and parameters."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from lookalikes import BORN, FIRST, LAST, MAIL, PHONE, STREET, Maker, ordinary_firms, ordinary_people

import erbench
from erbench import InputError
from erbench.model.levels import EQUAL
from erbench.model.pairs import Pairs
from erbench.pipeline import CompareByRole, Pipeline, SameOrRelated
from erbench.pipeline.stages import Vectors


def deduplicated(frame, **options):
    """The result, and its pairwise F1."""
    found = erbench.dedupe(frame, ignore=["cluster"], **options)
    truth = pl.concat(frame.values()) if isinstance(frame, dict) else frame
    return found, erbench.evaluate(found.table["id", "entity"], truth["id", "cluster"]).scores.pairwise.f1


def roles_of(found):
    return {column.name: column.role for column in found.columns}


def test_a_role_that_parts_all_duplicates_is_overruled_and_the_summary_says_so():
    people = ordinary_people(1)
    people = people.with_columns(ssn=pl.Series(random.Random(0).sample(range(10**8, 10**9), len(people))))
    found, f1 = deduplicated(people)
    assert (roles_of(found)["ssn"], f1 > 0.98) == ("code", True)
    assert found.choices[0] == "An entity is taken to be a person"
    assert any(choice.startswith("Overruled: 'ssn' does not tell entities apart") for choice in found.choices)
    assert roles_of(deduplicated(people, roles={"ssn": "personal_number"})[0])["ssn"] == "personal_number"


def test_namesakes_in_a_file_with_no_duplicate_do_not_overrule_their_birth_dates():
    maker = Maker(2)
    for one in maker.crowd(300, 0)[:20]:
        maker.add(maker.person(one[FIRST], one[LAST], home=one[STREET:MAIL])[:MAIL] + one[MAIL:])
    assert deduplicated(maker.frame())[0].sizes == {1: 320}


@pytest.mark.parametrize(("copies", "strangers"), [(20, 0), (200, 0), (0, 200)])
def test_near_copies_that_fill_a_file_are_named_as_the_cause_of_its_pieces(copies, strangers):
    maker = Maker(1)
    one, *_ = people = [maker.person("Patrick", "Torres"), *(maker.person() for _ in range(strangers))]
    rows = [(maker.typo("Patrick Torres"), maker.typo(one[STREET]), one[BORN]) for _ in range(copies)]
    rows += [(f"{person[FIRST]} {person[LAST]}", person[STREET], person[BORN]) for person in people]
    result = erbench.dedupe(pl.DataFrame(rows, ["name", "address", "born"], orient="row"))
    assert [note.split(",")[0] for note in result.notes] == (
        ["Much of the input is near copies of one record"] if copies else []
    )


@pytest.mark.parametrize(("last", "is_open"), [("07/08/1990", True), ("17/08/1990", False)])
def test_a_column_that_leaves_day_and_month_open_is_named(last, is_open):
    names, born = ["Eva Kiss", "Eva Kiss", "Bo Kim", "Ann Lee"], ["03/04/1970", "1970-04-03", "05/06/1980", last]
    notes = erbench.dedupe(pl.DataFrame({"name": names, "born": born})).notes
    assert [note.split(" whether")[0] for note in notes] == (["Column 'born' does not show"] if is_open else [])


def test_columns_that_determine_each_other_count_once():
    people = ordinary_people(1)
    district = pl.col("City").rank("dense")
    found, f1 = deduplicated(people.with_columns((district * n).alias(f"d{n}") for n in range(1, 7)))
    assert ({roles_of(found)[f"d{n}"] for n in range(1, 7)}, f1 > 0.98) == ({"bookkeeping"}, True)


def test_with_no_role_for_any_name_relatives_stay_apart():
    people = ordinary_people(1).with_columns(pl.col("FirstName", "Surname").str.to_lowercase().str.reverse() + "q")
    found, f1 = deduplicated(people.select("id", "cluster", a="FirstName", b="Surname", c="Phone", d="City"))
    assert (roles_of(found)["a"], f1 > 0.9) == ("name", True)


def test_entity_says_what_a_row_is():
    people, rng = ordinary_people(1), random.Random(0)
    payments = people.drop("DOB").with_columns(
        payment_ref=pl.Series([f"P{number}" for number in rng.sample(range(10**6), len(people))]),
        payment_date=pl.Series([f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}" for _ in range(len(people))]),
    )
    found = deduplicated(payments)[0]
    assert (found.sizes, "--entity person" in found.choices[0]) == ({1: len(people)}, True)
    assert deduplicated(payments, entity="person")[1] > 0.95
    with pytest.raises(InputError, match="Did you mean 'person'"):
        deduplicated(payments, entity="persons")


def test_an_organisation_may_have_several_sites_and_one_number():
    firms = (
        ordinary_firms(1)
        .unique("cluster", keep="first", maintain_order=True)
        .with_columns(vat=pl.col("cluster") + 10**8)
    )
    branches = firms.head(60).with_columns(pl.col("Address", "City", "ZIP", "Phone").reverse(), id=pl.col("id") + 1000)
    assert deduplicated(pl.concat([firms, branches]))[1] > 0.98
    assert deduplicated(pl.concat([firms, branches]).drop("vat"))[0].sizes == {1: 360}


def test_a_source_with_duplicates_of_its_own_is_found_out():
    people = ordinary_people(1)
    is_second = (pl.int_range(pl.len()).over("cluster") == 1) & (pl.col("cluster") % 3 > 0)
    found, f1 = deduplicated({"a": people.filter(~is_second), "b": people.filter(is_second)})
    assert ("There are duplicates within a too" in found.choices, f1 > 0.98) == (True, True)
    assert "There are duplicates within b too" not in found.choices


def test_one_person_who_holds_a_tenth_of_the_file_is_one_entity():
    maker = Maker(3)
    maker.crowd(2700, 0)
    person = maker.person()
    maker.add(*(maker.retyped(maker.retyped(person, gaps=()), gaps=(BORN, PHONE, MAIL)) for _ in range(300)))
    maker.add(maker.person(maker.other_first(person), person[LAST], home=person[STREET:MAIL]))
    assert deduplicated(maker.frame())[0].sizes == {1: 2701, 300: 1}


def test_a_label_between_two_clusters_joins_the_whole_of_both():
    maker = Maker(3)
    maker.crowd(200, 0)
    for person in (maker.person(), maker.person()):
        maker.add(*(maker.retyped(person) for _ in range(40)))
    frame = maker.frame()
    ids = [frame.filter(cluster=cluster)["id"][0] for cluster in (200, 240)]
    assert deduplicated(frame, labels=pl.DataFrame({"id1": ids[:1], "id2": ids[1:], "match": [1]}))[0].sizes == {
        1: 200,
        80: 1,
    }


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("name", "Hanna Fülöp", "Hanna F&uuml;l&ouml;p"),
        ("name", "Hanna Fülöp", "Hanna FÃ¼lÃ¶p"),
        ("name", "Филарет Дементьев", "Filaret Dementev"),
        ("title", "Basmati Rice 3kg", "Basmati Rice 3000 grams"),
        ("isbn", "137954338X", "978-1-379-54338-1"),
        ("doi", "https://doi.org/10.5424/hori.2021", "10.5424/HORI.2021"),
    ],
)
def test_a_way_of_writing_makes_no_difference_to_dedupe_or_its_model(column, one, other):
    records = pl.DataFrame({"id": [1, 2], column: [one, other]})
    found = erbench.dedupe(records)
    assert found.sizes == erbench.dedupe(records, pipeline=found.model).sizes == {2: 1}


def test_text_past_2000_characters_counts():
    rng = random.Random(0)
    start, *ends = (" ".join(f"w{rng.randrange(10**5)}" for _ in range(400)) for _ in range(3))
    assert erbench.dedupe(pl.DataFrame({"id": [1, 2], "title": [f"{start} {end}" for end in ends]})).sizes == {1: 2}


def test_a_placeholder_never_wins_in_a_merged_record(tmp_path):
    people = ordinary_people(1)
    is_first = pl.int_range(pl.len()).over("cluster") == 0
    people = people.with_columns(ssn=pl.when(is_first).then(pl.col("cluster") * 7919 + 10**8).otherwise(999_999_999))
    deduplicated(people, merged=tmp_path / "merged.csv")
    merged = pl.read_csv(tmp_path / "merged.csv").filter(pl.col("records") > 1)
    assert (len(merged), 999_999_999 in merged["ssn"]) == (100, False)


def test_em_recovers_the_parameters_of_pairs_that_were_drawn_from_the_model():
    rng, records, duplicates, relatives = np.random.default_rng(0), 40_000, 9000, 4000
    roles = {"given": "given_name", "family": "family_name", "born": "birth_date", "town": "town", "job": "other"}
    compare, bench = CompareByRole(roles=roles), erbench.workbench(pl.DataFrame({"id": range(records), "x": "x"}))
    tables = {"town": [0.4, 0.02, 0.03, 0.05, 0.1, 0.4], "job": [0.05, 0.05, 0.1, 0.1, 0.3, 0.4]}
    # No unrelated pair is drawn, so the values are so rare that the model expects none to agree.
    similarity, chances = np.array([0, 0.3, 0.6, 0.8, 0.9, 1]), np.array([1, 1e-4, 1e-5, 1e-5, 1e-6, 1e-7])
    values = []
    for field in compare.fields:
        shares = tables.get(field.name, [0.02, 0.01, 0.02, 0.02, 0.07, 0.86])
        levels = rng.choice(EQUAL + 1, duplicates + relatives, p=shares)
        if field.kind in ("given name", "birth date"):
            levels[duplicates:] = 0
        values += [similarity[levels], chances[levels]]
    ones = np.arange(0, 2 * (duplicates + relatives), 2, dtype=np.int32)
    vectors = Vectors(bench.corpus, Pairs(ones, ones + 1), compare, np.array(values, np.float32))
    model = SameOrRelated().trained(vectors, replace(bench.context(Pipeline([])), seed=0))
    rates = {one.name: one.rate for one in model.classes}
    assert rates["same"] + rates["moved"] == pytest.approx(2 * duplicates / records, rel=0.1)
    assert rates["relative"] == pytest.approx(2 * relatives / records, rel=0.1)
    learned = dict(zip((field.name for field in compare.fields), model.agreement[0], strict=True))
    # The tables are those of duplicates that are no copies.
    copies = 0.86**3 * tables["town"][EQUAL] * tables["job"][EQUAL]
    assert learned["job"] == pytest.approx((tables["job"] - copies * np.eye(EQUAL + 1)[EQUAL]) / (1 - copies), abs=0.03)
