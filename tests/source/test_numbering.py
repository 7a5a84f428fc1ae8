"""With no id column, records are numbered from 1 as data rows."""

import os
import time

import polars as pl
import pytest

import erbench
from erbench import InputError
from erbench.tables.outputs import read_frame

RULES = {"features": {"mail": ["mail"]}}
PEOPLE = "name,mail\nEva Kiss,eva@kiss.example\n\nBo Kim,\n,\nEva Kiss,eva@kiss.example\n"
ENTITIES = [("1", "1"), ("2", "2"), ("3", "1")]


@pytest.mark.parametrize(
    "algorithm",
    ["indexed", "naive", "relational", "disk-index", "spark", "mapreduce", "mapreduce-paper"],
    indirect=True,
)
def test_numbers_run_through_the_parts_of_each_source(algorithm, write, tmp_path):
    write("a/x/0.csv", "Title\n" + PEOPLE)
    write("a/x-1.csv", "name,mail\n")
    mails = pl.DataFrame({"name": [None, None, "Cy", None], "mail": ["c", None, None, "eva@kiss.example"]})
    mails.write_parquet(tmp_path / "a/x.parquet", row_group_size=1)
    data = [tmp_path / "a", write("b.csv", "mail\nc\n"), write("c.csv", "id,mail\n77,c\n")]
    result = erbench.resolve(data, RULES, algorithm=algorithm)
    assert [(f"{source}:{record}", entity) for record, entity, source in result.table.sort("source", "id").rows()] == [
        *zip(["a:1", "a:2", "a:3", "a:4", "a:5", "a:6"], ["a:1", "a:2", "a:1", "a:4", "a:5", "a:1"], strict=True),
        ("b:1", "a:4"),
        ("c:77", "a:4"),
    ]
    assert ["rows numbered" in one.reading for one in result.summary.inputs] == [True, True, False]


def test_numbers_run_through_blocks_and_batches(write, monkeypatch, tmp_path):
    monkeypatch.setattr("erbench.tables.delimited.BLOCK_BYTES", 16)
    monkeypatch.setattr("erbench.tables.columnar.BATCH_ROWS", 2)
    pl.read_csv(path := write("in.csv", PEOPLE)).write_parquet(parquet := tmp_path / "in.parquet")
    for data in (path, parquet, pl.read_parquet(parquet)):
        assert erbench.resolve(data, RULES).table.rows() == ENTITIES


def test_every_command_has_the_same_numbers(write, tmp_path):
    data = write("in.csv", PEOPLE)
    kept = erbench.resolve(data, RULES, keep_columns=True, merged=tmp_path / "merged.csv").table
    assert kept.select("id", "entity", "name").row(1) == ("2", "2", "Bo Kim")
    assert read_frame(str(tmp_path / "merged.csv"))["id"].to_list() == ["1 | 3", "2"]
    found = erbench.dedupe(data)
    assert (found.table.rows(), "rows numbered" in found.inputs[0].reading) == (ENTITIES, True)
    erbench.sample(data, out=tmp_path / "sample.csv", where=("name", "Eva Kiss"))
    assert read_frame(str(tmp_path / "sample.csv"))["id"].to_list() == ["1", "3"]
    assert erbench.explain(data, RULES, ["1", "3"]).links
    erbench.check(data, RULES)
    asked = []
    erbench.label(
        write("two.csv", "name\nEva Kiss Elm\n\nEva Kis Elm\n"),
        tmp_path / "labels.csv",
        lambda q: asked.append(q.ids) or "quit",
    )
    assert asked == [("1", "2")]


def test_an_id_that_was_named_must_be_there(write, tmp_path):
    data, named = write("in.csv", PEOPLE), write("named.csv", "id,name\n1,Eva Kiss\n2,Eva Kiss\n3,Bo Kim\n")
    erbench.dedupe(named, id="id", save_pipeline=tmp_path / "named.yaml", save_model=tmp_path / "named.json")
    erbench.dedupe(named, save_model=tmp_path / "open.json")
    assert erbench.dedupe(data, pipeline=tmp_path / "open.json").table.height == 3
    for command in (
        lambda: erbench.resolve(data, RULES | {"id": "id"}),
        lambda: erbench.resolve(data, RULES | {"sources": {"in": {"id": "key"}}}),
        lambda: erbench.resolve(data, {"features": {"id": ["id"]}}),
        lambda: erbench.dedupe(data, id="id"),
        lambda: erbench.dedupe(data, pipeline=tmp_path / "named.yaml"),
        lambda: erbench.dedupe(data, pipeline=tmp_path / "named.json"),
        lambda: erbench.sample(data, out=tmp_path / "sample.csv", id_column="id"),
    ):
        with pytest.raises(InputError, match=r"there is no column '(id|key)'"):
            command()


@pytest.mark.parametrize("algorithm", ["indexed", "mapreduce"], indirect=True)
def test_one_part_that_lacks_the_id_is_an_error(algorithm, write, tmp_path):
    write("a/0.csv", "id,mail\n1,a\n")
    write("a/1.csv", "mail\na\n")
    with pytest.raises(InputError, match=r"1.csv: there is no column 'id', which the input's other files have"):
        erbench.resolve(tmp_path / "a", RULES, algorithm=algorithm)


@pytest.mark.parametrize("cell", ["1970-03-02", "41", "eva@kiss.example", "+36 30 1234"])
def test_a_file_with_no_header_does_not_lose_its_first_record(cell, write):
    rows = "".join(
        f"{name},{cell.replace('1', digit)}\n" for name, digit in zip(["Eva", "Bo", "Cy"], "123", strict=True)
    )
    with pytest.raises(InputError, match=r"line 1: .* no header"):
        erbench.dedupe(write("in.csv", rows))


def test_years_and_months_may_be_headings(write, tmp_path):
    assert erbench.sample(write("in.csv", "name,2020,2021-01\nEva,1200,7\nBo,1300,8\n"), out=tmp_path / "out.csv") == 2


def test_only_a_store_by_source_numbers_rows(write, tmp_path):
    with pytest.raises(InputError, match="--by-source"):
        erbench.add(tmp_path / "store", write("a.csv", PEOPLE), rules=RULES)
    erbench.add(tmp_path / "store", tmp_path / "a.csv", rules=RULES, by_source=True)
    erbench.add(tmp_path / "store", write("b.csv", PEOPLE))
    assert erbench.export(tmp_path / "store")["entity"].to_list() == ["a:1", "a:2", "a:1", "a:1", "b:2", "a:1"]


def test_spark_numbers_files_behind_uris_and_no_dataframe(session, tmp_path):
    pl.DataFrame({"mail": ["a", "b", "a"]}).write_parquet(tmp_path / "in.parquet")
    result = erbench.resolve(f"file://{tmp_path}/in.parquet", RULES, algorithm="spark", session=session)
    assert sorted(result.table.rows()) == ENTITIES
    with pytest.raises(InputError, match="has no order"):
        erbench.resolve(session.createDataFrame([("a",)], ["mail"]), RULES, algorithm="spark")


@pytest.mark.parametrize("option", ["start_from", "labels"])
def test_row_numbers_are_not_trusted_once_the_input_has_changed(option, write):
    def entities(data):
        if option == "labels":
            return erbench.dedupe(data, labels=citing).table["entity"].to_list()
        return erbench.resolve(data, {"features": {"name": ["name"]}}, start_from=citing).table["entity"].to_list()

    citing = write("cited.csv", "id1,id2,match\n1,2,1\n" if option == "labels" else "id,entity\n1,1\n2,1\n")
    numbered = write("numbered.csv", "name\nEva Kiss\nBo Kim\nAnn Lee\n")
    with_ids = write("with_ids.csv", "id,name\n1,Eva Kiss\n2,Bo Kim\n3,Ann Lee\n")
    os.utime(citing, (0, time.time() - 60))
    with pytest.raises(InputError, match=r"numbered\.csv: it has no id column and was changed after"):
        entities(numbered)
    assert entities(with_ids) == ["1", "1", "3"]
    citing.touch()
    assert entities(numbered) == ["1", "1", "3"]
