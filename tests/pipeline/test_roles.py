"""What columns are taken for, how each role is compared, and what clustering makes of conflicts."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from lookalikes import BORN, FIRST, LAST, MAIL, STREET, Maker

import erbench
from erbench.model.levels import levels_of
from erbench.model.pairs import Pairs
from erbench.pipeline import CompareByRole
from erbench.pipeline.partner_rates import Beliefs, PartnerGraph
from erbench.pipeline.prepare.role_detection import find_roles
from erbench.pipeline.review.reasons import LEVEL_NAMES


def corpus_of(columns):
    return erbench.workbench(pl.DataFrame(columns)).corpus


@pytest.mark.parametrize(
    ("header", "cells", "role"),
    [
        ("Name", ["Anna Schmidt", "Peter Weber", "Maria Koch"], "full_name"),
        ("Name", ["Alder Tools Ltd", "Birch Paints GmbH", "Cedar Inc."], "organisation"),
        ("Name", ["Cordless drill 18V", "Claw hammer", "Spirit level 60cm"], "title"),
        ("Nachname", ["Schmidt", "Weber", "Koch"], "family_name"),
        ("place_of_birth", ["York", "Leeds", "Hull"], "other"),
        ("Email", ["08/01/2016", "13/02/2017", "14/03/2017"], "date"),
        ("hotel", ["12345678", "23456789", "23456789"], "code"),
        ("x", ["+44 20 7946 0001", "+44 20 7946 0002", "+49 30 901820"], "phone"),
        ("x", ["12 Elm Street", "Flat 2, 7 Oak Road", "3 Mill Lane"], "address"),
        ("x", ["2020-07-23 15:09:42", "2023-04-17 19:40:41", "2021-08-06 10:24:59"], "bookkeeping"),
        ("Source System", ["crm", "shop", "crm"], "bookkeeping"),
    ],
)
def test_a_role_comes_from_the_header_if_the_cells_bear_it_out(header, cells, role):
    assert find_roles(corpus_of({"id": [1, 2, 3], header: cells}), {}) == {header: role}


def test_only_one_column_names_the_records():
    people = {"Name": ["Anna Schmidt", "Peter Weber", "Maria Koch"], "Department name": ["Sales", "Legal", "Stores"]}
    shops = {"Shop name": ["Alder Tools", "Birch Paints", "Cedar Toys"], "Supplier": ["Acme", "Acme", "Zenith"]}
    for columns, roles in ((people, ["full_name", "other"]), (shops, ["organisation", "container"])):
        assert list(find_roles(corpus_of({"id": [1, 2, 3]} | columns), {}).values()) == roles


@pytest.mark.parametrize(
    ("role", "one", "other", "levels"),
    [
        ("given_name", "Robert", "BOB", {"given name": "a short form"}),
        ("given_name", "Robert", "R.", {"given name": "a short form"}),
        ("given_name", "Robert", "Rboert", {"given name": "a slip"}),
        ("given_name", "Mario", "Maria", {"given name": "partly alike"}),
        ("given_name", "Sara", "Sarah", {"given name": "a slip"}),
        ("full_name", "Dr. Eva Kiss", "KISS, Eva", {"given name": "equal", "family name": "equal"}),
        ("full_name", "Eva Kiss", "Kiss Eva", {"given name": "equal", "family name": "equal"}),
        ("full_name", "Al Ray Jr.", "Al Ray, Sr", {"name suffix": "different"}),
        ("full_name", "王伟", "王芳", {"given name": "different"}),
        ("birth_date", "1970-03-04", "3 April 1970", {"birth date": "a slip"}),
        ("organisation", "Kiss & Sons Ltd.", "KISS AND SONS LIMITED", {"organisation": "equal"}),
        ("address", "12 North Elm Street", "12 N. Elm St", {"street": "equal", "house": "equal"}),
        ("address", "12 Elm St, Apt 3", "14 Elm St #3", {"house": "different", "unit": "equal"}),
        ("address", "Hauptstraße 12", "Hauptstr. 12", {"street": "equal", "house": "equal"}),
        ("phone", "+44 20 7946 0001", "020 7946 0001 ext. 4", {"phone": "equal"}),
        ("mail", "al.ray1@x.example", "al.ray2@x.example", {"mail": "partly alike"}),
        ("document_number", "INV-0012", "12", {"document number": "equal"}),
        ("document_number", "INV-0012", "INV-0013", {"document number": "different"}),
        ("document_number", "INV-0012", "CRN-0012", {"document number": "different"}),
        ("given_name", "Baby Boy A", "Baby Boy B", {"given name": "different"}),
        ("address", "P.O. Box #12", "Post Office Box 12", {"street": "equal", "house": "equal"}),
        ("mail", "Al <al+shop@x.example>", "AL@x.example", {"mail": "equal"}),
        ("organisation", "Vola Fund II LP", "Vola Fund 3", {"numbers in name": "different"}),
        ("identifier", "DE 123 456 788", "de123456789", {"identifier": "different"}),
        ("year", "1920", "2020", {"year": "different"}),
        ("year", "'08", "2008", {"year": "equal"}),
        ("title", "Walkman II black", "Walkman 2 red", {"numbers in title": "equal"}),
        ("title", "Walkman II black", "Walkman 2 red", {"colour or size in title": "different"}),
    ],
)
def test_each_role_has_its_comparison(role, one, other, levels):
    compare, corpus = CompareByRole(roles={"x": role}), corpus_of({"id": [1, 2], "x": [one, other]})
    values = compare.values(corpus, Pairs(np.array([0], np.int32), np.array([1], np.int32)))
    found = dict(zip((field.kind for field in compare.fields), levels_of(values[::2, 0]), strict=True))
    assert {kind: LEVEL_NAMES[found[kind]] for kind in levels} == levels


def test_a_name_that_stands_in_the_other_column_is_still_held_by_one_record():
    corpus = corpus_of({"id": [1, 2], "first": [None, "Kiss"], "last": ["Kiss", None]})
    compare = CompareByRole(roles={"first": "given_name", "last": "family_name"})
    values = compare.values(corpus, Pairs(np.array([0], np.int32), np.array([1], np.int32)))
    assert values[:2, 0] == pytest.approx([np.nan, 1], nan_ok=True)


def test_beliefs_do_not_depend_on_how_the_graph_is_sharded(monkeypatch):
    rng, origins = np.random.default_rng(0), np.zeros(600, np.int32)
    pairs = Pairs.distinct(tuple(rng.integers(600, size=(2, 250), dtype=np.int32)))
    graph, evidence = PartnerGraph.of(pairs, origins, origins + 1), rng.normal(2, 4, len(pairs.ones))

    def believed():
        beliefs, rates = Beliefs(graph), graph.prior_rates()
        return np.append(beliefs.log_priors(evidence, rates), beliefs.estimated_rates(evidence.clip(0, 1), rates))

    whole = believed()
    monkeypatch.setattr("erbench.pipeline.partner_rates._PAIRS_OF_A_SHARD", 20)
    assert believed() == pytest.approx(whole)


def test_a_value_that_many_unlike_records_share_is_a_placeholder():
    people = Maker(0)
    people.crowd(100, 0)
    frame = people.frame().with_columns(Phone=pl.when(pl.col("id") < 30).then(pl.lit("555 5555")).otherwise("Phone"))
    pairs = Pairs(np.array([0, 0, 40], np.int32), np.array([1, 40, 41], np.int32))
    similarities = CompareByRole(roles={"Phone": "phone"}).values(corpus_of(frame), pairs)[0]
    assert np.isnan(similarities).tolist() == [True, True, False]


@pytest.mark.parametrize("has_sibling", [False, True])
def test_a_sparse_record_that_fits_two_joins_neither(has_sibling):
    people = Maker(1)
    people.crowd(200, 100)
    john = people.person("John")
    sparse = ["J.", john[LAST], None, *john[STREET:MAIL], None]
    people.add(john, sparse)
    if has_sibling:
        people.add(people.person("Jane", john[LAST], home=john[STREET:MAIL]))
    frame = people.frame()
    entities = erbench.dedupe(frame, ignore=["cluster"]).table["entity"]
    home = entities.filter((frame["Address"] == john[STREET]) & (frame["Surname"] == john[LAST]))
    assert home.n_unique() == (3 if has_sibling else 1)


def test_identical_rows_are_one_entity_unless_they_hold_only_a_common_value():
    people = Maker(2)
    first = people.crowd(300, 0)[0]
    rows = {"rare": [first[FIRST], "Quillfeather", *[None] * 6], "common": [*[None] * BORN, None, None, *first[4:5]]}
    rows["common"] += [None] * 3
    people.add(*[rows["rare"]] * 40)
    for _ in range(40):
        people.add(rows["common"])
    assert erbench.dedupe(people.frame(), ignore=["cluster"]).sizes == {1: 340, 40: 1}


def test_with_no_further_partners_beliefs_are_those_of_a_one_to_one_matching():
    """Belief propagation is exact on a tree, so every matching can be counted beside it."""
    edges, odds = [(0, 3), (0, 4), (1, 4), (2, 4), (2, 5)], np.array([4, 9, 0.5, 3, 2])
    origins, pairs = np.repeat([0, 1], 3).astype(np.int32), Pairs(*np.array(edges, np.int32).T.copy())
    graph = PartnerGraph.of(pairs, origins, 1 << origins.astype(np.int64))
    beliefs, rates = Beliefs(graph), graph.prior_rates(1, further=1e-12)
    found = [odds * np.exp(beliefs.log_priors(np.log(odds), rates)) for _ in range(20)][-1]
    chosen = [own for size in range(4) for own in combinations(range(5), size)]
    matchings = {
        own: odds[list(own)].prod() for own in chosen if len({n for e in own for n in edges[e]}) == 2 * len(own)
    }
    exact = [sum(weight for own, weight in matchings.items() if edge in own) for edge in range(5)]
    assert found / (1 + found) == pytest.approx(np.array(exact) / sum(matchings.values()))
