"""`{model: FILE}`: a saved model is a condition like any other."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from saved_models import by, related_rows

import erbench
from answers import ALGORITHMS, DISTRIBUTED, groups, spread
from erbench import InputError
from erbench.algorithms import Closure, find_algorithm
from erbench.algorithms.indexed import indexed
from erbench.entities.candidates import BlockPairs
from erbench.model.matcher import Matcher
from erbench.rules import load_rules
from erbench.source import Source

KINDS = [
    "nicknames and twins",
    "movers",
    "chinese",
    "houses and flats",
    "places",
    "invoices",
    "product variants",
    "companies",
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_probability_is_the_same_either_way_round_and_beside_any_records(trained, kind):
    records, model = trained(kind)
    source = Source(related_rows(records, 5, 45), load_rules(by(model)))
    [condition], [batch] = source.features()[0].conditions, source.batches()
    tuples = condition.matcher.pack(condition.matcher.texts(condition.cells(batch, condition.columns)))
    ones, others = np.array(list(combinations(range(len(batch)), 2)), np.int32).T.copy()
    together = condition.probability(tuples, ones, others)
    assert 5 < (together > 0.5).sum() < len(together) / 2
    np.testing.assert_array_equal(condition.probability(tuples, others, ones), together)
    for at in np.argsort(-together)[:60:6]:
        np.testing.assert_allclose(condition.probability(tuples, ones[[at]], others[[at]]), together[[at]], rtol=1e-5)


def test_the_oracle_weighs_a_few_records_at_a_time(trained, monkeypatch):
    records, model = trained("movers")
    rows = related_rows(records, 5, 45)
    monkeypatch.setattr("erbench.model.model_condition.PAIRS_AT_ONCE", 300)
    expected = groups(erbench.resolve(rows, by(model)).table)
    assert groups(erbench.resolve(rows, by(model), algorithm="naive").table) == expected != []


@pytest.mark.slow
def test_equals_the_oracle(trained):
    check_against_the_oracle(trained, *map(find_algorithm, ALGORITHMS[1:]))


@pytest.mark.parametrize("algorithm", DISTRIBUTED, indirect=True)
def test_equals_the_oracle_on_any_number_of_partitions(trained, algorithm):
    check_against_the_oracle(trained, algorithm)


def check_against_the_oracle(trained, *algorithms):
    joined = []

    @settings(max_examples=3 if algorithms[0].runtime == "spark" else 6, phases=[Phase.generate])
    @given(st.sampled_from(KINDS), st.integers(0, 999), st.booleans(), st.sampled_from([2, 1, 3]))
    def check(kind, seed, narrowed, partitions):
        records, model = trained(kind)
        rules = by(model, *[{"not_different": records.columns[-1]}] * narrowed)
        rows = related_rows(records, seed, 18)
        inputs = {"a": rows[:7], "b": rows[7:]} if seed % 2 else {"a": rows}
        expected = erbench.resolve(inputs, rules, algorithm="naive")
        shuffled = {name: own.sample(fraction=1, shuffle=True, seed=seed) for name, own in inputs.items()}
        for algorithm in algorithms:
            found = erbench.resolve(shuffled, rules, algorithm=algorithm, **spread(algorithm, partitions))
            assert sorted(found.table.rows()) == sorted(expected.table.rows()), algorithm
        joined.extend(groups(expected.table))

    check()
    assert len(joined) > 3


@pytest.mark.parametrize("kind", ["nicknames and twins", "product variants"])
def test_a_verdict_depends_on_no_other_record(trained, kind):
    records, model = trained(kind)
    whole = groups(erbench.resolve(records, by(model)).table)
    pairs = [pair for pair in whole if len(pair) == 2][:4]
    assert len(pairs) == 4
    for pair in pairs:
        assert groups(erbench.resolve(records.filter(pl.col("id").cast(pl.String).is_in(pair)), by(model)).table) == [
            pair
        ]


@pytest.mark.parametrize("kind", ["nicknames and twins", "houses and flats", "invoices"])
def test_the_condition_gives_what_dedupe_gives_with_the_model(trained, kind):
    records, model = trained(kind)
    other = related_rows(records, 9, 400)
    applied = erbench.dedupe(other, pipeline=model)
    assert erbench.resolve(other, by(model)).fingerprint == applied.fingerprint
    assert erbench.resolve(other, by(model, split={"model": model})).fingerprint == applied.fingerprint
    assert 20 < len(groups(applied.table)) < 200


@pytest.mark.parametrize("kind", ["nicknames and twins", "invoices"])
def test_a_model_gives_its_training_data_the_same_pairs(trained, kind):
    records, model = trained(kind)
    assert (
        erbench.evaluate(erbench.dedupe(records, pipeline=model), erbench.dedupe(records).table).scores.pairwise.f1
        > 0.99
    )


def test_siblings_that_a_sparse_record_would_join_are_parted(siblings):
    rows, model = siblings
    assert groups(erbench.resolve(rows, by(model)).table) == []
    assert groups(erbench.resolve(rows[[0, 2]], by(model)).table) == [["0", "2"]]


def test_another_features_matches_always_hold(siblings):
    rules = by(siblings.model)
    rules["features"]["phone"] = ["Téléphone"]
    assert groups(erbench.resolve(siblings.rows, rules).table) == [["0", "1", "2"]]


def test_weak_bridges_take_the_place_of_the_clustering(siblings):
    rules = by(siblings.model, split={"bridges_below": 0.5})
    assert groups(erbench.resolve(siblings.rows, rules).table) == [["0", "1", "2"]]


def test_overlap_takes_the_clusters_as_cores(siblings):
    rules = by(siblings.model, overlap=["club"])
    rules["features"]["club"] = ["club"]
    for algorithm in ("indexed", "disk-index"):
        result = erbench.resolve(
            siblings.rows.with_columns(club=pl.Series(["x", None, "x"])), rules, algorithm=algorithm
        )
        assert groups(result.table) == [["0", "2"]]


def test_the_conditions_beside_the_model_hold_for_each_pair_that_is_joined(link):
    """`a` and `b` are equal but for the code. They are of one component through `c` and `d`, which compete."""
    files, model = link
    person, rules = files["ours"][0], by(model, {"not_different": "code"})
    moved = person.with_columns(Courriel=pl.lit(None, pl.String))
    inputs = {
        "ours": pl.concat([person, moved]).with_columns(id=pl.Series(["a", "c"]), code=pl.Series(["1", None])),
        "theirs": pl.concat([person, moved]).with_columns(id=pl.Series(["b", "d"]), code=pl.Series(["2", None])),
    }
    inputs["theirs"] = inputs["theirs"].rename({"Téléphone": "tel"})
    assert ["ours:a", "theirs:b"] in groups(erbench.resolve(inputs, by(model)).table)
    assert not any({"ours:a", "theirs:b"} <= {*group} for group in groups(erbench.resolve(inputs, rules).table))


def test_copies_that_another_condition_tells_apart_stay_apart(trained):
    records, model = trained("movers")
    rows = records[[0] * 4].with_columns(id=pl.Series([*"abcd"]), code=pl.Series([*"1122"]))
    assert groups(erbench.resolve(rows, by(model, "code")).table) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize("least", [1e-6, 0.999])
def test_min_is_the_threshold_of_dedupe(trained, least):
    records, model = trained("nicknames and twins")
    rows = pl.concat([records, related_rows(records, 9, 200)]).with_columns(id=pl.int_range(pl.len()))
    result = erbench.resolve(rows, {"features": {"learned": [{"model": model, "min": least}]}}).fingerprint
    assert result == erbench.dedupe(rows, pipeline=model, threshold=least).fingerprint
    assert result != erbench.resolve(rows, by(model)).fingerprint


def test_the_trainings_same_joins_records_that_the_model_does_not(trained):
    records, model = trained("movers", same=("Courriel",))
    rows = records[:2].with_columns(Courriel=pl.lit("both@mail.example"))
    assert groups(erbench.resolve(rows, by(trained("movers")[1])).table) == []
    assert groups(erbench.resolve(rows, by(model), algorithm="disk-index").table) == [["0", "1"]]


@pytest.mark.parametrize("algorithm", ["indexed", "disk-index"])
def test_a_links_model_gives_the_pairs_of_dedupe(link, algorithm):
    files, model = link
    expected = groups(erbench.dedupe(files).table)
    assert len(expected) > 190
    assert groups(erbench.resolve(files, by(model), algorithm=algorithm).table) == expected
    assert len(groups(erbench.resolve(files, by(model, {"digits": "Téléphone"}), algorithm=algorithm).table)) > 100


def test_a_links_model_finds_its_columns_and_ids_in_files_of_other_names(link, tmp_path):
    ours, theirs = link[0]["ours"].rename({"id": "client"}), link[0]["theirs"].rename({"id": "member"})
    ours, model = ours.reverse(), tmp_path / "m.json"
    erbench.dedupe({"ours": ours, "theirs": theirs}, id=["client", "member"], save_model=model)
    rules, files = by(model, {"digits": "Téléphone"}), {"june": theirs, "may": ours}
    expected = groups(erbench.resolve(files, rules).table)
    assert len(expected) > 100
    assert all(one.removeprefix("june:") == other.removeprefix("may:") for one, other in expected)
    for name, table in files.items():
        erbench.add(tmp_path / "store", table, rules=rules, source=name, by_source=True)
    assert groups(erbench.export(tmp_path / "store")) == expected


def test_each_input_of_a_link_is_duplicate_free_under_any_name_unless_it_is_alone(link):
    files, model = link
    twice = files["ours"][[0, 0]].with_columns(id=pl.Series([1, 2]))
    assert groups(erbench.resolve({"may": twice, "june": files["ours"][1]}, by(model)).table) == []
    assert groups(erbench.resolve({"may": twice}, by(model)).table) == [["1", "2"]]


@pytest.mark.parametrize("way", ["indexed", "relational", "store", "dedupe"])
def test_near_copies_are_one_entity_for_work_in_proportion(trained, way, tmp_path, monkeypatch):
    records, model = trained("movers")
    features, listed, pairs = Matcher.features, BlockPairs.listed, []
    monkeypatch.setattr(BlockPairs, "listed", lambda it, at: pairs.append(at.stop - at.start) or listed(it, at))
    monkeypatch.setattr(Matcher, "features", lambda *given: pairs.append(len(given[2].ones)) or features(*given))

    def pairs_for(count):
        pairs.clear()
        rows = records[[0] * count].with_columns(
            id=pl.int_range(count), Ville=pl.format("Ville {}", pl.int_range(count))
        )
        if way == "store":
            for half in (rows[::2], rows[1::2]):
                erbench.add(tmp_path / str(count), half, rules=by(model))
            table = erbench.export(tmp_path / str(count))
        elif way == "dedupe":
            table = erbench.dedupe(rows, pipeline=model).table
        else:
            table = erbench.resolve(rows, by(model, {"not_different": "Nom"}), algorithm=way).table
        assert table["entity"].n_unique() == 1
        return sum(pairs)

    assert 400 < pairs_for(1600) < 5 * pairs_for(400)


def test_components_give_the_same_entities_however_they_are_shared_out(trained, monkeypatch):
    records, model = trained("nicknames and twins")
    inputs = {"a": records, "b": related_rows(records, 9, 100)}
    expected = erbench.resolve(inputs, by(model)).fingerprint
    monkeypatch.setattr("erbench.splitting.by_clustering._RECORDS_AT_ONCE", 70)
    assert erbench.resolve(inputs, by(model)).fingerprint == expected


def test_entities_do_not_depend_on_how_an_algorithm_numbers_its_components(trained):
    def densely_numbered(rules, source):
        return Closure(np.unique(indexed(rules, source).components, return_inverse=True)[1], comparisons=0)

    records, model = trained("nicknames and twins")
    inputs = {"a": records, "b": related_rows(records, 9, 100)}
    expected = erbench.resolve(inputs, by(model)).fingerprint
    assert erbench.resolve(inputs, by(model), algorithm=densely_numbered).fingerprint == expected


def test_dates_are_read_as_each_file_writes_them(trained):
    records, model = trained("nicknames and twins")
    days = records["DOB"].str.to_date("%Y-%m-%d", strict=False)
    rewritten = records.with_columns(DOB=days.dt.strftime("%d/%m/%Y").fill_null(records["DOB"]))
    mixed = {"a": records[:300], "b": rewritten[300:]}
    assert (
        erbench.resolve(mixed, by(model)).fingerprint
        == erbench.resolve(mixed | {"b": records[300:]}, by(model)).fingerprint
    )


def test_explain_gives_the_probability_or_says_what_is_lacking(trained):
    records, model = trained("movers")
    first, second = (pair for pair in groups(erbench.resolve(records, by(model)).table)[:2])
    assert all(0.5 <= link.weight <= 1 for link in erbench.explain(records, by(model), first[:2]).links)
    [obstacle] = erbench.explain(records, by(model), [first[0], second[0]]).obstacles
    assert "m.json in common, and a probability of" in obstacle.demand
    assert erbench.explain(records, None, first[:2], pipeline=model).pairs[0].fields


def test_a_model_with_values_says_so_and_is_private(trained, tmp_path):
    records, path = trained("movers")[0], tmp_path / "m.json"
    path.touch(0o644)
    found = erbench.dedupe(records, save_model=path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert "Values from the data" in json.loads(path.read_text())["holds"]
    assert any("only you may read it" in note for note in found.notes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved.pop("frozen"), "no keys and no frequencies"),
        (lambda saved: saved.update(format=4), "a later erbench"),
        (lambda saved: saved["frozen"]["statistics"].pop(), "not those that it was trained with"),
        (lambda saved: saved["frozen"]["mixture"]["classes"][1]["agreement"].pop(), "differ in length"),
        (lambda saved: saved["frozen"]["keys"].append([["shoe", "whole"]]), "'shoe'"),
        (lambda saved: saved.clear(), "no model file"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(trained, write, damage, message):
    records, model = trained("movers")
    damage(saved := json.loads(Path(model).read_text()))
    with pytest.raises(InputError, match=message):
        erbench.resolve(records, by(str(write("m.json", json.dumps(saved)))))


def test_a_split_needs_the_models_matches(trained):
    with pytest.raises(InputError, match="no feature has the condition"):
        load_rules({"features": {"phone": ["phone"]}, "split": {"model": trained("movers")[1]}})
    with pytest.raises(InputError, match="no such model file"):
        load_rules(by("missing.json"))
