"""A store whose rules have a model clusters each component that a step touches again."""

import random
import shutil
from pathlib import Path

import polars as pl
import pytest
from saved_models import by, related_rows
from store_mirror import Mirror, as_overrides, walk

import erbench
from answers import groups
from erbench import InputError
from erbench.splitting import by_clustering


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4])
def test_any_steps_leave_the_entities_names_and_changes_of_one_resolve(siblings, link, people, seed, tmp_path):
    is_link = seed % 3 == 2
    rows = pl.concat([siblings.rows.drop("id"), related_rows(people[:3].with_row_index("id"), seed, 6).drop("id")])
    rows = rows.with_row_index("id").with_columns(pl.col("id").cast(pl.String), code=pl.Series([*"aab", *[None] * 6]))
    rules = by(link[1] if is_link else siblings.model, *[{"not_different": "code"}] * (seed == 3))
    if seed == 4:
        rules["features"]["code"] = ["code"]
    mirror = Mirror(tmp_path / "store", rules, rows[:0], by_source=is_link or seed == 1)
    if is_link:
        mirror.put("t", rows)
    walk(mirror, rows, random.Random(seed), steps=8, all_at_once=0.05)
    erbench.export(mirror.store, changes=tmp_path / "changes.csv")
    assert {"split", "merged", "renamed"} & {*pl.read_csv(tmp_path / "changes.csv")["change"]}


@pytest.mark.slow
def test_overrides_hold_through_a_rebuild_under_a_model(siblings, people, tmp_path):
    rows = pl.concat([siblings.rows.drop("id"), related_rows(people[:2].with_row_index("id"), 0, 6).drop("id")])
    rows, rng = rows.with_row_index("id").cast(pl.String), random.Random(0)
    mirror = Mirror(tmp_path / "store", {"features": {"phone": ["Téléphone"]}}, rows[:0], by_source=False)
    mirror.put("s", rows)
    mirror.override({(str(a), str(b)): a % 3 == b % 3 for a in range(3, 9) for b in range(a) if rng.random() < 0.25})
    mirror.rebuild(by(siblings.model), mirror.rows)
    walk(mirror, rows, rng, steps=5, all_at_once=0)
    mirror.rebuild({"features": {"phone": ["Téléphone"]}}, mirror.rows)


def test_a_removal_says_that_the_model_keeps_its_values(siblings, caplog, tmp_path):
    erbench.add(tmp_path / "store", siblings.rows, rules=by(siblings.model))
    erbench.remove(tmp_path / "store", ["1"])
    assert f"{siblings.model} still holds each value" in caplog.text


@pytest.mark.parametrize("copies", [7, 8])
def test_a_summary_says_when_a_frozen_model_may_leave_pieces(siblings, people, copies):
    rows = pl.concat([people[:5], *[people[5]] * copies]).with_row_index("id")
    for result in (erbench.dedupe(rows, pipeline=siblings.model), erbench.resolve(rows, by(siblings.model))):
        notes = [note.split(",")[0] for note in result.summary.notes if "in pieces" in note]
        assert notes == (["The largest entity has 8 records"] if copies == 8 else [])


def test_overrides_outweigh_a_model_and_teach_it_nothing(trained, tmp_path):
    records, model = trained("movers")
    plain = groups(erbench.dedupe(records).table)
    (one, other), (first, *_), (second, *_) = next(group for group in plain if len(group) == 2), *plain[-2:]
    overrides = as_overrides({(one, other): False, (first, second): True, (one, "absent"): True})
    expected = sorted([*(group for group in plain[:-2] if one not in group), sorted(plain[-2] + plain[-1])])
    result = erbench.dedupe(records, overrides=overrides, save_model=tmp_path / "m.json", review=tmp_path / "r.html")
    assert groups(result.table) == expected
    assert (tmp_path / "m.json").read_text("utf-8") == Path(model).read_text("utf-8")
    assert [note for note in result.notes if "passed over: 1," in note]


@pytest.mark.slow
def test_dedupe_on_spark_takes_overrides(trained, session):
    records, model = trained("movers")
    plain = groups(erbench.resolve(records, by(model)).table)
    pair = next(group for group in plain if len(group) == 2)
    options = {"engine": "spark", "spark": {"session": session}, "overrides": as_overrides({tuple(pair): False})}
    assert groups(erbench.dedupe(records, pipeline=model, **options).table) == [g for g in plain if g != pair]


def test_an_add_can_split_an_entity_and_a_removal_can_merge_two(siblings, tmp_path):
    rows, store = siblings.rows, tmp_path / "store"
    assert erbench.add(store, rows[[0, 2]], rules=by(siblings.model)).entities == 1
    added = erbench.add(store, rows[1])
    assert (added.entities, added.changes.rows()) == (3, [("split", "0", "2", None)])
    assert erbench.remove(store, "0").changes.rows()[1] == ("merged", "1", "2", None)


def test_resolve_makes_a_store_that_goes_on(siblings, tmp_path):
    rows, store = siblings.rows, tmp_path / "store"
    assert groups(erbench.resolve(rows, by(siblings.model), algorithm="disk-index", store=store).table) == []
    assert erbench.remove(store, "1").entities == 1


def test_a_step_clusters_only_the_components_that_it_touches(trained, tmp_path, monkeypatch):
    (records, model), sizes, clustered = trained("movers"), [], by_clustering.clustered_again
    erbench.add(tmp_path / "store", records, rules=by(model))
    monkeypatch.setattr(
        by_clustering, "clustered_again", lambda *given: sizes.append(len(given[1].ids)) or clustered(*given)
    )
    erbench.add(tmp_path / "store", records[0].with_columns(id=-1))
    erbench.remove(tmp_path / "store", -1)
    assert 0 < max(sizes) < 8


def test_a_link_starts_and_ends_with_the_second_source(link, tmp_path):
    (files, model), store = link, tmp_path / "store"
    twice = files["ours"][[0, 0]].with_columns(id=pl.Series([1, 2]))
    assert erbench.add(store, twice, rules=by(model), source="may", by_source=True).entities == 1
    assert erbench.add(store, files["ours"][1], source="june").changes.rows() == [("split", "may:1", "may:2", None)]
    assert ("merged", "may:2", "may:1", None) in erbench.remove(store, "june:1").changes.rows()
    with erbench.open_store(store) as opened:
        assert opened.lookup(twice[0].with_columns(id=3), source="may")["entity"].to_list() == ["may:1"]
        erbench.remove(store, ["may:1", "may:2"])
        assert opened.merged().is_empty()


def test_a_correction_starts_no_link(link, tmp_path):
    twice = link[0]["ours"][[0, 0]].with_columns(id=pl.Series([1, 2]))
    erbench.add(tmp_path, twice, rules=by(link[1]), source="may")
    with pytest.raises(InputError, match="no source 'table' to correct"):
        erbench.add(tmp_path, twice[1], replace=True)
    assert erbench.add(tmp_path, twice[1], replace=True, source="may").entities == 1


def test_a_store_finds_its_model_when_either_or_both_have_moved(trained, tmp_path):
    records, model = trained("movers")
    (first := tmp_path / "first").mkdir()
    shutil.copy(model, first / "m.json")
    (first / "rules.yaml").write_text("features: {learned: [{model: m.json}]}")
    erbench.add(first / "store", records[:150], rules=first / "rules.yaml")
    second = first.rename(tmp_path / "second")
    erbench.add(second / "store", records[150:300])
    store = (second / "store").rename(tmp_path / "store")
    erbench.add(store, records[300:])
    assert groups(erbench.export(store)) == groups(erbench.resolve(records, by(model)).table) != []
    (second / "m.json").write_text(Path(trained("movers", threshold=0.9)[1]).read_text())
    with pytest.raises(InputError, match=r"m\.json has changed"):
        erbench.add(store, records.head(1).with_columns(id=-1))
