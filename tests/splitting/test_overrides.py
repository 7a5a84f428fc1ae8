"""`--overrides`: what they do to entities on every algorithm, and how their files are read."""

import os
import random
from itertools import combinations
from math import log

import networkx as nx
import polars as pl
import pytest
from store_mirror import as_overrides
from typer.testing import CliRunner

import erbench
from answers import ALGORITHMS, DISTRIBUTED, groups, spread
from erbench.cli import app

WEIGHTS = {"a": 1, "b": 0.9, "c": 0.6}
WEIGHTED = {"features": {name: {"when": [name], "weight": weight} for name, weight in WEIGHTS.items()}}
BY_MAIL_OR_PHONE = {"features": {"mail": ["mail"], "phone": ["phone"]}}


def clients(*rows):
    return pl.DataFrame([(n, *row) for n, row in enumerate(rows, 1)], ["id", "mail", "phone"], orient="row")


def overridden(data, pairs, rules=BY_MAIL_OR_PHONE, **options):
    return groups(erbench.resolve(data, rules, overrides=as_overrides(pairs), **options).table)


def components(nodes, sets):
    graph = nx.empty_graph(nodes)
    for members in sets:
        nx.add_path(graph, sorted(members))
    return list(nx.connected_components(graph))


def plain_entities(rows, pairs):
    """The definition in docs/splitting.md, which here tries every way to cut. Ids are numbers."""
    links = [
        ({one for one, row in rows.items() if row[name] == value}, round(-10 * log(max(1 - weight, 1e-6))))
        for name, weight in WEIGHTS.items()
        for value in {row[name] for row in rows.values()} - {None}
    ]
    held = {pair: is_match for pair, is_match in pairs.items() if set(pair) <= rows.keys()}
    always = [pair for pair, is_match in held.items() if is_match]
    first = {one: min(chain) for chain in components(rows, always) for one in chain}
    never = sorted({tuple(sorted(map(first.get, pair))) for pair, is_match in held.items() if not is_match})

    def between(ones, others):
        return sum(cost for holders, cost in links if holders & ones and holders & others)

    def cheapest_side(part, one, other):
        sides = (set(side) for size in range(len(part)) for side in combinations(part, size))
        sides = (s for s in sides if one in s and other not in s and all((a in s) == (b in s) for a, b in always))
        return min(sides, key=lambda side: (between(side, part - side), len(side)))

    parts = components(rows, [*always, *(holders for holders, _ in links)])
    for one, other in never:
        for part in [part for part in parts if {one, other} <= part]:
            parts.append(min(cheapest_side(part, other, one), cheapest_side(part, one, other), key=len))
            part -= parts[-1]
    joined = []
    for ones, others in sorted(combinations(parts, 2), key=lambda both: -between(*both)):
        tried = components(rows, [*parts, *joined, ones | others])
        if between(ones, others) and not any(set(pair) <= entity for entity in tried for pair in never):
            joined.append(ones | others)
    return sorted(sorted(map(str, entity)) for entity in components(rows, [*parts, *joined]) if len(entity) > 1)


def random_case(rng, worlds):
    """Some small worlds that share no value, so that one run tries many. Each has ids that no record has."""
    rows, pairs = {}, {}
    for world in range(worlds):
        ids = range(9 * world, 9 * world + 9)
        for one in rng.sample(ids, 8):
            rows[one] = {name: rng.choice([None, *(f"v{world} {n}" for n in range(3))]) for name in WEIGHTS}
        truth = {one: rng.randrange(3) for one in ids}
        pairs |= {(a, b): truth[a] == truth[b] for a, b in rng.sample(list(combinations(ids, 2)), rng.randint(1, 6))}
    return rows, pairs


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_every_algorithm_gives_the_plain_definition_in_any_order(algorithm):
    rng, expected = random.Random(29), []
    all_rows, all_pairs = random_case(rng, 40)
    for world in range(40):
        rows = {one: row for one, row in all_rows.items() if one // 9 == world}
        pairs = {pair: is_match for pair, is_match in all_pairs.items() if pair[0] // 9 == world}
        expected += plain_entities(rows, pairs)
    table = pl.DataFrame([{"id": one, **row} for one, row in all_rows.items()])
    overrides = as_overrides({tuple(map(str, rng.sample(pair, 2))): match for pair, match in all_pairs.items()})
    shuffled = (frame.sample(fraction=1, shuffle=True, seed=1) for frame in (table, overrides))
    result = erbench.resolve(
        next(shuffled), WEIGHTED, overrides=next(shuffled), algorithm=algorithm, **spread(algorithm, 3)
    )
    assert groups(result.table) == sorted(expected)
    assert result.fingerprint == erbench.resolve(table, WEIGHTED, overrides=overrides).fingerprint
    absent = sum(not set(pair) <= all_rows.keys() for pair in all_pairs)
    assert [note for note in result.summary.notes if f"passed over: {absent}," in note]


def test_a_cut_goes_through_the_value_that_two_families_share():
    families = clients(*[("kiss", "0101")] * 3, *[("kim", "0101")] * 3, ("roth", "0101"))
    assert overridden(families, {("1", "5"): False}) == [["1", "2", "3", "7"], ["4", "5", "6"]]


def test_records_that_are_cut_off_one_by_one_stay_together_if_they_match():
    copies = clients(*[("kiss", None)] * 4)
    assert overridden(copies, {("1", "3"): False, ("1", "4"): False}) == [["1", "2"], ["3", "4"]]


def test_a_forced_match_joins_whole_entities_but_not_through_an_absent_id():
    data = clients(("kiss", None), ("kiss", None), ("kim", None), ("roth", None))
    assert overridden(data, {("2", "3"): True, ("3", "9"): True, ("9", "4"): True}) == [["1", "2", "3"]]


def test_they_outweigh_a_split_and_earlier_entities():
    data = clients(("kiss", None), ("kiss", None), ("kim", None), ("roth", None))
    rules = {"features": {"mail": {"when": ["mail"], "weight": 0.5}}, "split": {"bridges_below": 0.9}}
    earlier = pl.DataFrame({"id": [3, 4], "entity": [3, 3]})
    assert overridden(data, {("1", "2"): True, ("3", "4"): False}, rules, start_from=earlier) == [["1", "2"]]


def test_a_black_box_loses_only_one_of_the_two_records():
    data = pl.DataFrame({"id": [1, 2, 3, 4], "a": [*"xxxy"], "b": [*"pqrs"]})
    pairs, rules = {("1", "2"): False, ("2", "4"): True}, {"pair": "plugins:Union"}
    assert overridden(data, pairs, rules, algorithm="r-swoosh") == [["2", "3", "4"]]


def test_overlap_takes_forced_matches_only():
    data, rules = clients(("kiss", "7"), ("kim", "7"), ("roth", "8")), BY_MAIL_OR_PHONE | {"overlap": ["phone"]}
    assert overridden(data, {("2", "3"): True}, rules) == [["1", "2", "3"]]
    with pytest.raises(erbench.InputError, match="`overlap` cannot keep a pair apart"):
        overridden(data, {("1", "2"): False}, rules)


@pytest.mark.parametrize("algorithm", ["indexed", "disk-index"])
def test_several_inputs_need_their_sources_named(algorithm):
    data = {"crm": clients(("kiss", None), ("kim", None)), "web": clients(("kiss", None))}
    pairs = {("crm:1", "web:1"): False, ("crm:2", "web:1"): True}
    assert overridden(data, pairs, algorithm=algorithm) == [["crm:2", "web:1"]]
    with pytest.raises(erbench.InputError, match="the id '1' names no source"):
        overridden(data, {("1", "2"): True}, algorithm=algorithm)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id1,id2,match\n1,2,1\n9,2,1\n9,3,1\n3,1,0\n", "'3' and '1' are never .* '3' = '9' = '2' = '1'"),
        ("id1,id2,match\n1,2,1\n2,1,0\n", "'2' = '1'"),
        ("id1,id2,match\n1,1,0\n", "they are one record"),
        ("id1,id2\n1,2\n", "no column `match`"),
        ("1,2,0\n1,3,1\n", "no column `match`"),
        ("id1,id2,match\n1,2,0\n1,3,perhaps\n", "line 3.* no verdict"),
    ],
)
def test_bad_overrides_are_refused(text, message, write):
    with pytest.raises(erbench.InputError, match=message):
        erbench.resolve(clients(("kiss", None)), BY_MAIL_OR_PHONE, overrides=write("overrides.csv", text))


def test_answers_are_read_as_the_review_page_saves_them(write):
    data = pl.DataFrame({"id": ["1", "a,b", "3"], "mail": ["kiss", "kim", "kim"], "phone": ["7", "8", "9"]})
    answers = write("answers.csv", 'id1,id2,match\n"1","a,b",1\n"a,b","3",0\n"1","3",?\n')
    assert groups(erbench.resolve(data, BY_MAIL_OR_PHONE, overrides=answers).table) == [["1", "a,b"]]


def test_overrides_with_no_row_change_nothing(write):
    data, overrides = clients(("kiss", None), ("kiss", None)), write("overrides.csv", "id1,id2,match\n")
    assert groups(erbench.resolve(data, BY_MAIL_OR_PHONE, overrides=overrides).table) == [["1", "2"]]


def test_row_numbers_of_a_file_that_changed_later_are_refused(write):
    overrides, data = write("overrides.csv", "id1,id2,match\n1,2,0\n"), write("in.csv", "mail,phone\nkiss,\nkiss,\n")
    os.utime(overrides, (0, 0))
    with pytest.raises(erbench.InputError, match="may now mean other records"):
        erbench.resolve(data, BY_MAIL_OR_PHONE, overrides=overrides)


def test_the_command_takes_several_files_and_writes_over_none(write, tmp_path):
    data = write("in.csv", "id,mail\n1,kiss\n2,kiss\n3,kim\n")
    first, second = write("a.csv", "match;id2;id1\nno;2;1\n?;3;1\n"), write("b.csv", "id1,id2,match\n2,3,yes\n")
    command = ["resolve", data, "--rules", write("rules.yaml", "features: {mail: [mail]}")]
    command = [*map(str, [*command, "--overrides", first, "--overrides", second]), "--out"]
    assert CliRunner().invoke(app, [*command, str(tmp_path / "out.csv")]).exit_code == 0
    assert pl.read_csv(tmp_path / "out.csv").rows() == [(1, 1), (2, 2), (3, 2)]
    assert CliRunner().invoke(app, [*command, str(second)]).exit_code != 0
    assert second.read_text() == "id1,id2,match\n2,3,yes\n"


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "mapreduce"], indirect=True)
def test_a_cut_prices_a_bayes_link_by_the_frequency_of_its_value(algorithm):
    """Four of five records have the phone, so its link weighs 0.25 and is cheaper to cut than the mail's."""
    data = clients(*[(None, "555 0101")] * 3, ("m@x.example", "555 0101"), ("m@x.example", None))
    phone, mail = [{"bayes": "phone", "entities": "100%", "min": 0.2}], {"when": ["mail"], "weight": 0.6}
    rules = {"features": {"phone": phone, "mail": mail}}
    assert overridden(data, {("1", "5"): False}, rules, algorithm=algorithm) == [["2", "3", "4", "5"]]
