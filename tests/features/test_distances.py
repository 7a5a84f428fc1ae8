"""`within` and `near` mean what the docs say, and their indexes lose no match and waste few pairs."""

from decimal import Context, Decimal
from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import erbench
from answers import ALGORITHMS, DISTRIBUTED, entities, groups
from erbench.features import Batch, Totals
from erbench.features.conditions.distances.near import EARTH_KM
from erbench.features.index_choice import candidates_among
from erbench.features.oracle.plain_distances import is_near
from erbench.values.missing import Markers

plainly_and_quickly = pytest.mark.parametrize("algorithm", ["naive", "indexed"])


def table(*cells, **others):
    columns = {"a": cells, **others}
    return pl.DataFrame(
        {"id": map(str, range(1, len(cells) + 1)), **columns}, dict.fromkeys(["id", *columns], pl.String)
    )


def places(*pairs):
    return table(*(north for north, _ in pairs), b=[east for _, east in pairs])


def matches_and_candidates(condition, data):
    """The pairs of rows that the condition accepts, and those that its index finds. Every row must have one value."""
    rules = erbench.load_rules({"features": {"f": {"when": [condition], "key": [condition]}}})
    batch = Batch(pa.record_batch({c: pa.array(data[c], pa.large_string()) for c in rules.used}), "", Markers())
    [feature] = rules.given([Totals.summing(len(batch), [rules.features[0].count(batch)])]).features
    rows, _, tuples = feature.values(batch)
    assert len(rows) == len(data)
    ones, others = np.array(np.triu_indices(len(rows), 1), np.int32)
    fits = feature.match_at(tuples, ones, others)
    assert (fits == feature.match_at(tuples, others, ones)).all()
    candidates = candidates_among(feature.keys(tuples))
    listed = (np.sort(candidates.listed(chunk), axis=0).T.tolist() for chunk in candidates.chunks())
    matches = set(zip(ones[fits].tolist(), others[fits].tolist(), strict=True))
    return feature.conditions[0], matches, [tuple(pair) for pairs in listed for pair in pairs]


@pytest.mark.parametrize("most", ["0", "1e-38", "3e-19", "0.3", "1", "1024", "18446744073709551616", "2e37"])
def test_within_is_exact_and_its_keys_lose_no_match(most):
    rng, exact, unit = np.random.default_rng(0), Context(100), Decimal("1e-38")
    starts = ["0", "0.1", "-7", "9007199254740993", "-12345678901234567890123456789012345678.5", str(2**64 * unit)]
    numbers = [
        exact.add(exact.fma(Decimal(most), Decimal(int(rng.integers(-8, 9))) / 4, Decimal(start)), unit * nudge)
        for start in starts
        for nudge in [0] * 20 + [-1, 1] * 5
    ]
    numbers = [number.quantize(unit, context=exact) for number in numbers]
    _, matches, candidates = matches_and_candidates({"within": "a", "max": most}, table(*(f"{n:f}" for n in numbers)))
    pairs = combinations(enumerate(map(Fraction, numbers)), 2)
    assert matches == {(m, n) for (m, one), (n, other) in pairs if abs(one - other) <= Fraction(most)}
    assert set() < matches <= set(candidates)


@pytest.mark.parametrize("km", [0, 0.001, 0.3, 25, 1500, 9000, 20_015, 30_000])
def test_near_is_its_plain_definition_and_its_keys_lose_no_match(km):
    rng, spots = np.random.default_rng(0), []
    for north, east in [(47.5, 19), (0, 180), (90, 0), (-90, 45), (0, 90), (1e-9, 0), (-47.5, -161)]:
        around = np.array([north, east]) + rng.normal(size=(40, 2)) * np.degrees(km / EARTH_KM) * 0.7
        around[:, 1] += rng.uniform(0, 360, 40) * (abs(north) == 90)
        spots += [(north, east), *((np.clip(n, -90, 90), (e + 180) % 360 - 180) for n, e in around)]
    near, matches, candidates = matches_and_candidates(
        {"near": ["a", "b"], "km": km}, places(*((repr(float(n)), repr(float(e))) for n, e in spots))
    )
    assert matches == {
        (m, n) for (m, one), (n, other) in combinations(enumerate(spots), 2) if is_near(near, one, other)
    }
    assert set() < matches <= set(candidates)


@pytest.mark.parametrize("condition", [{"within": "a", "max": 0.0003}, {"near": ["a", "b"], "km": 0.2}], ids=str)
def test_dense_data_gives_few_candidates_for_a_match(condition):
    spots = np.random.default_rng(0).uniform(47.4, 47.5, (2000, 2))
    _, matches, candidates = matches_and_candidates(condition, places(*((f"{n:.7f}", f"{e:.7f}") for n, e in spots)))
    assert 2000 < len(matches) < len(candidates) < 10 * len(matches)


@plainly_and_quickly
@pytest.mark.parametrize(
    ("settings", "cells"),
    [
        ({"max": 0.3}, ["0.1", "0.4", "0.7000000000000000001"]),
        ({"max": 1}, ["9007199254740993", "9007199254740992", "9007199254740995"]),
        ({"max": "0,5"}, ["1.234,50 €", "1.235", "1,235"]),
        ({"max": 1, "decimal": "."}, ["1,234", "1235", "1.234"]),
        ({"max": 1}, ["(5.00)", "-4", "5"]),
        ({"max": 0}, ["+1.5e3", "1500.", ".5", "1e-99", "1e99"]),
        ({"max": 1}, ["0000", "1", "000-0000", "N/A", "N/A"]),
        ({"max": 1}, ["31/01/2020 00:01", "01/02/2020 23:59", "2020-01-02", "0000", "0000"]),
        ({"max": 1}, ["20200131", "20200201.0", "20200203"]),
        ({"max": 1}, ["20200131", "20200132", "20200201", *map(str, range(10, 80, 10))]),
        ({"max": 70, "decimal": "."}, ["20200131", "20200201", "20200301"]),
        ({"max": 1, "format": "%y%m%d"}, ["200131", "200201", "200132"]),
        ({"max": 1}, ["[1, 50]", '["N/A", 51]', "[25, null]"]),
    ],
    ids=str,
)
def test_the_first_two_are_within(settings, cells, algorithm):
    assert entities(table(*cells), {"f": [{"within": "a", **settings}]}, algorithm) == [["1", "2"]]


@plainly_and_quickly
@pytest.mark.parametrize(
    ("km", "pairs"),
    [
        (344, [("51.5074", "-0.1278"), ("48.8566", "2.3522"), ("45.76", "4.84")]),  # London to Paris is 343.6 km
        (0.03, [("-16.8", "179.9999"), ("-16.8", "-179.9999"), ("-16.8", "179.999")]),
        (0, [("90", "10"), ("90", "-120"), ("89.99999", "10")]),
        (0.002, [("47,498", "19,040"), ("47.49801°", "19.04°"), ("47.49803", "19.04")]),
        (1, [("0", "0.001"), ("0000", "0.002"), ("0", "0"), ("0.0", "-0"), ("91", "0"), ("91", "0"), ("0", "360")]),
        (20_016, [("10", "20"), ("-10", "-160"), ("N/A", "20")]),
        (1, [("[10, 20]", "[30, 40]"), ("20", "40"), ("10", "40"), ("[10, 20]", "30")]),
    ],
    ids=str,
)
def test_the_first_two_are_near(km, pairs, algorithm):
    assert entities(places(*pairs), {"f": [{"near": ["a", "b"], "km": km}]}, algorithm) == [["1", "2"]]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_pools_sources_and_notes(algorithm):
    eu = table("1,5", "1.000", "many", b=["47,5", "0", "95"], c=["19", "0", "19"], d=["02/03/2020", "13/01/1999", None])
    us = table("999.5", "1.000", None, b=[None, None, "10"], c=[None, None, "10"], d=[None] * 3, e=[None, None, "47.5"])
    us = us.with_columns(f=pl.lit("19.001"), g=pl.Series([None, "2020-03-04", None]))
    features = {
        "amount": [{"within": "a", "max": 0.5}],
        "place": [{"near": ["home", "work"], "km": 0.1}],
        "day": [{"within": ["d", "g"], "max": 1}],
    }
    rules = {"features": features, "combine": {"home": ["b", "c"], "work": ["e", "f"]}}
    result = erbench.resolve({"eu": eu, "us": us}, rules, algorithm=algorithm)
    assert groups(result.table) == [["eu:1", "us:2", "us:3"], ["eu:2", "us:1"]]
    assert result.summary.notes[:3] == [
        "a: no number could be read in 1 of its cells, so those match nothing.",
        "b + c: no place could be read in 1 of its cells, so those match nothing.",
        "b + c: 0, 0 is taken for an unknown place, in 1 of its cells.",
    ]


@plainly_and_quickly
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "7"], "'1,234' could be 1234 or 1.234.*decimal:"),
        (["1,234", "1.5", "2,5"], "do not settle the decimal mark"),
        (["1,234", *["1.5"] * 9, "2,5"], "do not settle the decimal mark"),
        (["02/03/2020", "2020-03-03"], "could be more than one day"),
        (["02/03/2020", *["13/01/2020"] * 9, "01/13/2020"], "other cells mix the order"),
        (["20200131", "20200132"], "some cells are dates and some are numbers"),
        (["5 kg", "6 kg"], "no cell is a number.*'5 kg'"),
    ],
)
def test_within_never_guesses(cells, message, algorithm):
    with pytest.raises(erbench.InputError, match=message):
        entities(table(*cells), {"f": [{"within": "a", "max": 1}]}, algorithm)


def test_a_longitude_in_the_place_of_the_latitude_is_refused():
    with pytest.raises(erbench.InputError, match=r"no cell is a place, such as '151.2 -33.9'"):
        entities(places(("151.2", "-33.9")), {"f": [{"near": ["a", "b"], "km": 1}]})


def test_within_and_date_share_their_order_of_day_and_month():
    data = table("02/03/2020", "2020-03-03", "2020-02-04", b=["13/01/1970", None, None])
    assert entities(data, {"f": [{"within": "a", "max": 1}], "g": [{"date": "b"}]}) == [["1", "2"]]
    assert entities(data, {"f": [{"date": "a"}], "g": [{"within": "b", "max": 1}]}) == []


def test_explain_and_check():
    data = table('[7, "0000"]', "0.5", "9", b=["47.5", "47.501", "0"], c=["19", "19", "0"])
    rules = {"features": {"f": [{"within": "a", "max": 0.5}, {"near": ["b", "c"], "km": 0.2}]}}
    [link] = erbench.explain(data, rules, ["1", "2"]).links
    assert (link.one_value, link.other_value) == ("0000, 47.5 19", "0.5, 47.501 19")
    assert [obstacle[1:] for obstacle in erbench.explain(data, rules, ["1", "3"]).obstacles] == [
        ("a at most 0.5 apart", "not met", ["7", "0000"], ["9"]),
        ("b + c at most 0.2 km apart", "no usable value", ["47.5 19"], ["0 0"]),
    ]
    assert erbench.check(data, rules).passed


@pytest.mark.parametrize(
    ("stored", "fitting", "changing"),
    [
        (["5.5", "1.234"], ["2"], ["2,5"]),
        (["13/01/2020", "02/03/2020"], ["03/03/2020"], [f"01/{day}/2020" for day in range(13, 30)]),
        (["20200131"], ["20200201"], [str(n) for n in range(20)]),
    ],
)
def test_a_store_refuses_cells_that_would_change_how_its_own_are_read(stored, fitting, changing, tmp_path):
    def add(name, cells, **settings):
        table(*cells).with_columns(id=name + pl.col("id")).write_csv(file := tmp_path / f"{name}.csv")
        return erbench.add(tmp_path / "store", file, source="bank", **settings)

    add("a", stored, rules={"features": {"f": [{"within": "a", "max": 1}]}})
    with pytest.raises(erbench.InputError, match="would change how those in the store are read"):
        add("b", changing)
    assert add("c", fitting).entities == len(stored)


def test_replication_leaves_them_unchanged_and_needs_another_condition(tmp_path):
    table("1", "2", "9", b=["x", "x", "x"]).write_csv(data := tmp_path / "in.csv")
    within = {"within": "a", "max": 1}
    erbench.sample(data, out=tmp_path / "out.csv", replicas=3, rules=(rules := {"features": {"f": ["b", within]}}))
    assert erbench.resolve(tmp_path / "out.csv", rules).summary.sizes == {1: 3, 2: 3}
    with pytest.raises(erbench.InputError, match="cannot be replicated"):
        erbench.sample(data, out=tmp_path / "no.csv", replicas=3, rules={"features": {"f": [within]}})
