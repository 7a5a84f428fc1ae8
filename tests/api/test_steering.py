"""What lets a user see and steer `dedupe`: pairs, threshold, roles, differ and same, and explain."""

import json
import re

import polars as pl
import pytest
from lookalikes import ordinary_people, people_with_doubts

import erbench
from erbench import InputError

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def people():
    return people_with_doubts('a "b", c', MARKUP)


def entities(people, **options):
    return dict(erbench.dedupe(people, **options).table.rows())


def test_pairs_have_the_probabilities_that_the_threshold_cuts(people, tmp_path):
    erbench.dedupe(people, pairs=tmp_path / "pairs.csv")
    pairs = pl.read_csv(tmp_path / "pairs.csv", schema_overrides={"id1": pl.String, "id2": pl.String})
    assert pairs.columns == ["id1", "id2", "probability"]
    assert pairs["probability"].is_sorted(descending=True)
    [doubt] = pairs.filter(id1="bob", id2='a "b", c')["probability"]
    assert 0.01 < doubt < 0.99
    for threshold, is_joined in ((doubt - 0.005, True), (doubt + 0.005, False)):
        found = entities(people, threshold=threshold)
        assert (found["bob"] == found['a "b", c']) == is_joined


def test_differ_parts_and_same_joins(people):
    assert len({entities(people)[name] for name in ("ann", "anne", "zoe")}) == 2
    found = erbench.dedupe(people, differ=["firstname"], keep_columns=True).table
    assert found.group_by("entity").agg(pl.col("FirstName").drop_nulls().n_unique())["FirstName"].max() == 1
    assert len({entities(people, same=["Phone"])[name] for name in ("ann", "anne", "zoe")}) == 1
    with pytest.raises(InputError, match=r"must be one entity.*Drop one"):
        erbench.dedupe(people, same=["Phone"], differ=["FirstName"])


@pytest.fixture(scope="module")
def numbered():
    """People with a number each. Three have copies: under another number, under none, with a slip, and respelt."""
    people = ordinary_people(1).cast({"id": pl.String})
    people = people.with_columns(ssn=(10**8 + pl.col("cluster") * 7_654_321 % (9 * 10**8)).cast(pl.String))
    full = people.drop_nulls().unique("cluster", keep="none", maintain_order=True).drop("cluster")[:3]
    ssn = full["ssn"]
    copies = full[[0, 0, 0, 1, 1, 2, 2]].with_columns(
        id=pl.Series(["a", "other", "none", "b", "slip", "c", "respelt"]),
        ssn=pl.Series([ssn[0], "987000789", None, ssn[1], ssn[1][1:], ssn[2], f"0{ssn[2][:3]}-{ssn[2][3:]}"]),
    )
    return pl.concat([people.drop("cluster").filter(~pl.col("id").is_in(full["id"].implode())), copies])


def test_a_named_identifier_parts_records_but_allows_for_slips(numbered, tmp_path):
    model, roles = tmp_path / "m.json", {"ssn": "identifier"}
    detected = entities(numbered.rename({"ssn": "vat"}))
    assert detected["a"] == detected["other"]
    named = entities(numbered, roles=roles, save_model=model, review=tmp_path / "r.html")
    assert "differ in ssn, which is given as an identifier" in (tmp_path / "r.html").read_text("utf-8")
    by_rules = dict(erbench.resolve(numbered, {"features": {"person": [{"model": str(model)}]}}).table.rows())
    assert by_rules == entities(numbered, pipeline=model)
    for entity in (named, by_rules):
        assert entity["a"] != entity["other"]
        assert (entity["b"], entity["c"]) == (entity["slip"], entity["respelt"])


def test_a_named_identifier_holds_in_a_link_and_gives_way_to_a_label(numbered):
    is_new, roles = pl.col("id").is_in(["other", "slip"]), {"ssn": "identifier"}
    old = numbered.filter(~is_new).drop_nulls("ssn").unique("ssn", keep="first", maintain_order=True)
    linked = erbench.dedupe({"old": old, "new": numbered.filter(is_new)}, roles=roles).table
    entity = dict(linked["id", "entity"].rows())
    assert (entity["a"] == entity["other"], entity["b"] == entity["slip"]) == (False, True)
    labels = pl.DataFrame({"id1": ["a", "none"], "id2": ["none", "other"], "match": [1, 1]})
    entity = entities(numbered, roles=roles, labels=labels)
    assert entity["a"] == entity["other"]


def test_identifiers_need_their_role(people):
    pipes = ["top_k", {"compare": {"Phone": "equal"}}, "fellegi_sunter", {"closure": {"identifiers": "Phone"}}]
    with pytest.raises(InputError, match="'Phone' needs the role `identifier`"):
        erbench.dedupe(people, pipeline={"pipes": pipes})


def test_same_holds_on_a_column_that_is_taken_for_bookkeeping(people):
    keyed = people.with_columns(guid=pl.col("id").replace("zoe", "0"))
    assert entities(keyed)["zoe"] == "zoe"
    assert entities(keyed, same=["guid"])["zoe"] == "0"


def test_a_role_can_be_overridden(people):
    found = erbench.dedupe(people, roles={"firstname": "bookkeeping", "Email": "Bookkeeping"})
    assert found.columns[0][:2] == ("FirstName", "bookkeeping")
    assert found.columns[0].disagreeing > 0
    assert dict(found.table.rows())["zoe"] == "ann"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roles": {"DOB": "birthdate"}}, "Did you mean 'birth_date'"),
        ({"roles": {"born": "birth_date"}}, "no column 'born'"),
        ({"differ": ["born"]}, "no column 'born'"),
        ({"threshold": 2}, "threshold"),
        ({"review": "review.csv"}, "must end in .html"),
    ],
)
def test_a_faulty_option_is_named(people, options, message):
    with pytest.raises(InputError, match=message):
        erbench.dedupe(people, **options)


def test_a_saved_model_holds_no_rare_value_and_a_broken_one_is_refused(people, tmp_path):
    erbench.dedupe(people, save_model=(path := tmp_path / "m.json"))
    rare = people["Email"].drop_nulls().filter(people["Email"].drop_nulls().is_unique())
    assert len(rare) > 50
    assert not [mail for mail in rare if mail in path.read_text()]
    saved = json.loads(path.read_text())
    saved["frozen"]["mixture"]["classes"][1]["agreement"].pop()
    with pytest.raises(InputError, match="differ in length"):
        erbench.dedupe(people, pipeline=saved)


def test_explain_with_no_rules_shows_what_each_column_added(people, command, tmp_path):
    people.write_csv(tmp_path / "in.csv")
    done = command("explain", "in.csv", "--id", "ann", "--id", "zoe")
    assert "Looks like: twin" in done.stdout, done.stderr
    assert re.search(r"given name \(FirstName\) +Ann +Zoe +different +-\d", done.stdout)
    assert re.search(r"birth date \(DOB\) .* equal +\+\d", done.stdout)
    assert re.search(r"Prior: one record among 195 +-5.3", done.stdout)
    found = erbench.explain(people, ids=["anne"])
    assert (found.entities, [pair[:2] for pair in found.pairs]) == ({"anne": {"ann": 2}}, [("ann", "anne")])
    strangers = [erbench.explain(people, ids=["ann", other]).pairs[0] for other in ("100", "101", "102")]
    assert None in [pair.probability for pair in strangers]
    assert all(sum(field.weight for field in pair.fields) < 0 for pair in strangers)


def test_pairs_merged_records_and_the_summary_are_attributes(people, tmp_path):
    numbered = people.with_columns(id=pl.int_range(pl.len(), dtype=pl.Int32))
    result = erbench.dedupe(numbered.lazy(), pairs=tmp_path / "pairs.parquet", merged=tmp_path / "merged.parquet")
    assert result.pairs.equals(pl.read_parquet(tmp_path / "pairs.parquet").cast({"id1": pl.Int32, "id2": pl.Int32}))
    assert result.merged.equals(pl.read_parquet(tmp_path / "merged.parquet").cast({"entity": pl.Int32}))
    assert result.pairs.dtypes[:2] == [result.merged["entity"].dtype] * 2 == [pl.Int32] * 2
    joined = numbered.join(result.to_polars(), on="id").join(result.merged, on="entity")
    assert joined.filter(FirstName="Anne").select("entity", "records").rows() == [(190, 2)]
    assert (result.summary.records, result.summary.entities) == (195, len(result.merged))


def test_a_frame_with_no_rows_has_typed_attributes_and_a_page(tmp_path):
    result = erbench.dedupe(pl.DataFrame(schema={"id": pl.Int8, "name": pl.String}), review=tmp_path / "page.html")
    assert (result.pairs.dtypes[0], result.merged.dtypes[0], len(result.to_polars())) == (pl.Int8, pl.Int8, 0)
    assert "There are none." in (tmp_path / "page.html").read_text()


def test_two_spellings_of_a_date_do_not_count_as_a_disagreement():
    names = ["Eva Kiss", "Tom Ray", "Ann Lee"]
    one = pl.DataFrame({"name": names, "born": ["1970-03-22", "1991-01-19", "1962-07-14"]})
    other = pl.DataFrame({"name": names, "born": ["22/03/1970", "19/01/1991", "14/07/1962"]})
    [born] = [column for column in erbench.dedupe({"a": one, "b": other}).columns if column.name == "born"]
    assert (born.entities, born.disagreeing) == (3, 0)
