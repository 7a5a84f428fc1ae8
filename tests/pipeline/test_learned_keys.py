"""The default for large files, and `dedupe` on Spark's workers. Both train on a sample."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lookalikes import CASES

import erbench
from answers import groups
from erbench.model.blocking_keys import KeyMaker
from erbench.pipeline import LearnedKeys
from erbench.pipeline.blocking.key_pairs import pairs_by_keys
from erbench.pipeline.prepare.read_fields import read_fields


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("people") / "people.parquet"
    erbench.generate("persons", 4000, out=path, seed=4)
    return pl.read_parquet(path)


def f1(found, truth):
    return erbench.evaluate(found.table["id", "entity"], truth["id", "cluster"]).scores.pairwise.f1


@given(st.lists(st.tuples(*[st.sampled_from(["abcde", "abcdf", "xbcde", None])] * 2), min_size=1), st.integers(1, 4))
def test_the_pairs_are_those_that_share_a_key(rows, window):
    corpus = erbench.workbench(
        pl.DataFrame(rows, {"a": pl.String, "b": pl.String}, orient="row").with_row_index("id")
    ).corpus
    maker = KeyMaker(read_fields(corpus, {"a": "town", "b": "region"}).table)
    keys, everyone = [[("a", "start"), ("b", "end")], [("a", "whole")]], np.ones(len(rows), np.bool_)

    def shared(one, other):
        (a, b), (c, d) = rows[one], rows[other]
        return a and c and (a == c or (b and d and a[:4] == c[:4] and b[-4:] == d[-4:]))

    expected = [pair for pair in combinations(range(len(rows)), 2) if shared(*pair)]
    assert list(zip(*pairs_by_keys(maker, keys, everyone, int), strict=True)) == expected
    assert set(zip(*pairs_by_keys(maker, keys, everyone, int, window), strict=True)) <= set(expected)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("erbench.pipeline.default.choice._BY_KEYS", 100)
    monkeypatch.setattr("erbench.pipeline.default.default_keys._DRAWN", 500)
    monkeypatch.setattr("erbench.pipeline.classify.inference._SAMPLE", 1000)


def test_a_large_file_is_blocked_by_keys_in_any_row_order(people, as_if_large, tmp_path):
    found = erbench.dedupe(people, ignore=["cluster"], save_pipeline=tmp_path / "p.yaml")
    assert any(isinstance(pipe, LearnedKeys) for pipe in found.pipeline.pipes)
    assert f1(found, people) > 0.995
    assert next(own.figures["candidates"] for own in found.analyses if "candidates" in own.figures) < 3 * len(people)
    assert erbench.dedupe(people.reverse(), ignore=["cluster"]).fingerprint == found.fingerprint
    assert erbench.dedupe(people, pipeline=tmp_path / "p.yaml").fingerprint == found.fingerprint


@pytest.mark.parametrize("case", ["movers", "nicknames and twins", "houses and flats", "invoices"])
def test_keys_tell_look_alikes_apart_too(case, as_if_large):
    records = CASES[case](seed=7)
    assert f1(erbench.dedupe(records, ignore=["cluster"]), records) >= 0.95


def test_one_huge_entity_rules_out_no_key(people, as_if_large):
    many = people[[0] * 1500].with_columns(
        id=pl.format("x{}", pl.int_range(1500)), house=pl.int_range(1500).cast(pl.String)
    )
    chosen = erbench.dedupe(pl.concat([people, many]), ignore=["cluster"]).pipeline
    [blocker] = [pipe for pipe in chosen.pipes if isinstance(pipe, LearnedKeys)]
    assert (
        erbench.workbench(people, gold=people["id", "cluster"]).run(blocker).analyses[0].figures["after closure"] > 0.99
    )


@pytest.fixture
def as_if_too_large(monkeypatch):
    """With `memory="1MB"`, an input then goes through scratch files, in many buckets and shares."""
    monkeypatch.setattr("erbench.pipeline.prepare.load_corpus._ALWAYS_FITS", 0)
    monkeypatch.setattr("erbench.api.dedupe_by_sample._DRAWN", 600)
    monkeypatch.setattr("erbench.entities.spill.ROWS_AT_ONCE", 20_000)
    monkeypatch.setattr("erbench.splitting.by_clustering._RECORDS_AT_ONCE", 500)


@pytest.mark.slow
def test_past_the_memory_a_sample_trains_and_the_entities_are_its_models(people, as_if_too_large, tmp_path):
    crowd = people[[0] * 300].with_columns(
        id=pl.format("x{}", pl.int_range(300)), house=pl.int_range(300).cast(pl.String)
    )
    pl.concat([people, crowd]).write_csv(data := tmp_path / "in.csv")
    model, out, options = tmp_path / "m.json", tmp_path / "out.csv", {"memory": "1MB", "scratch": str(tmp_path)}
    result = erbench.dedupe(data, ignore=["cluster"], out=out, save_model=model, **options)
    assert 700 < int(result.choices[-1].split()[2].replace(",", "")) < 2000
    assert pl.read_csv(out, infer_schema=False).equals(erbench.dedupe(data, pipeline=model).table)
    assert f1(result, pl.concat([people, crowd])) > 0.98
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "m.json", "out.csv"]

    steering = {"same": ["ssn"], "overrides": pl.DataFrame({"id1": ["1"], "id2": ["2"], "match": [1]})}
    on_disk = erbench.dedupe(data, pipeline=model, **steering, **options)
    assert "closure" in [analysis.pipe for analysis in on_disk.analyses]
    assert on_disk.fingerprint == erbench.dedupe(data, pipeline=model, **steering).fingerprint != result.fingerprint


@pytest.mark.slow
def test_past_the_memory_files_are_linked_though_their_columns_differ(people, as_if_too_large, tmp_path):
    place, model = pl.int_range(pl.len()).over("cluster"), tmp_path / "m.json"
    files = {"a": people.filter(place == 0), "b": people.filter(place == 1).rename({"street": "road", "id": "no"})}
    result = erbench.dedupe(files, id=["id", "no"], ignore=["cluster"], save_model=model, memory="1MB")
    assert {"Column 'road' of b is taken as 'street'"} < set(result.choices)
    assert result.choices[-1].startswith("Trained on")
    assert f1(result, people.filter(place < 2)) > 0.99
    assert result.fingerprint == erbench.dedupe(files, pipeline=model).fingerprint


def test_an_option_that_needs_all_records_outweighs_the_memory(people, as_if_too_large, tmp_path):
    result = erbench.dedupe(people[:50], ignore=["cluster"], pairs=tmp_path / "pairs.csv", memory="1MB")
    assert result.notes == ["--memory was not kept to, since --pairs needs all the records in memory."]
    assert list(result.stages) == ["choose", "summarise", "write"]


def test_spark_trains_on_a_sample_and_gives_one_machines_entities(people, session, monkeypatch, tmp_path):
    monkeypatch.setattr("erbench.api.dedupe_by_sample._DRAWN", 600)
    people.write_parquet(tmp_path / "in.parquet")
    model, spark = tmp_path / "m.json", {"session": session, "partitions": 3}
    found = erbench.dedupe(
        (tmp_path / "in.parquet").as_uri(), ignore=["cluster"], differ=["initial"], engine="spark", spark=spark,
        out=(tmp_path / "out.parquet").as_uri(), save_model=model,
    )  # fmt: skip
    trained_on = int(found.choices[-1].split()[2].replace(",", ""))
    assert 700 < trained_on < 1600
    here, written = erbench.dedupe(people, pipeline=model), pl.read_parquet(tmp_path / "out.parquet" / "*.parquet")
    assert sorted(written.rows()) == sorted(here.table.rows())
    assert found.fingerprint == here.fingerprint
    assert f1(here, people) > 0.9


def test_spark_links_files_whose_columns_differ(people, session, monkeypatch, tmp_path):
    monkeypatch.setattr("erbench.api.dedupe_by_sample._DRAWN", 800)
    place = pl.int_range(pl.len()).over("cluster")
    files = {"a": people.filter(place == 0), "b": people.filter(place == 1).rename({"street": "road", "id": "no"})}
    options = {"engine": "spark", "spark": {"session": session, "partitions": 2}}
    found = erbench.dedupe(files, id=["id", "no"], ignore=["cluster"], save_model=tmp_path / "m.json", **options)
    assert "Column 'road' of b is taken as 'street'" in found.choices
    assert f1(found, people.filter(place < 2)) > 0.99
    assert groups(erbench.dedupe(files, pipeline=tmp_path / "m.json").table) == groups(found.table)
    strict = erbench.dedupe(files, pipeline=tmp_path / "m.json", threshold=0.99999, **options)
    assert strict.fingerprint == erbench.dedupe(files, pipeline=tmp_path / "m.json", threshold=0.99999).fingerprint
    assert strict.fingerprint != found.fingerprint


def test_a_uri_is_refused_where_all_records_would_meet_in_one_place(tmp_path):
    with_pairs = {"engine": "spark", "pairs": tmp_path / "pairs.csv"}
    for options, cause in (({}, "a URI needs --engine spark"), (with_pairs, "--pairs with the default")):
        with pytest.raises(erbench.InputError, match=cause):
            erbench.dedupe("hdfs:///people.parquet", **options)
