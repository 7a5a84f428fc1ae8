"""Closure, then split; and starting from earlier entities."""

from itertools import combinations, permutations

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erbench
from answers import ALGORITHMS, DISTRIBUTED, entities, groups, spread

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
FIG_1 = {"overlap": ["address"], "features": {"person": [["name", "maiden"], "born"], "address": [["home", "postal"]]}}


def small_tables(columns):
    row = st.fixed_dictionaries(
        dict.fromkeys(columns, st.none() | st.sampled_from(["aa", "ab", "bb", "cc", "cd", "ee", "ff"]))
    )
    rows = st.lists(row, min_size=1, max_size=12)
    return rows.map(lambda rows: pl.DataFrame(rows, dict.fromkeys(columns, pl.String)).with_row_index("id", 5))


@every_algorithm
def test_fig_1_left_a_maiden_name_unites_three_records(algorithm, write):
    data = write(
        "in.csv",
        "id,name,maiden,born,home,postal\nr1,,Eva Kiss,1970,,\nr2,Eva Nagy,,1970,,\nr3,Eva Nagy,Eva Kiss,1970,,\n",
    )
    assert groups(erbench.resolve(data, FIG_1, algorithm=algorithm).table) == [["r1", "r2", "r3"]]


@every_algorithm
def test_fig_1_right_two_addresses_do_not(algorithm, write):
    data = write("in.csv", "id,name,maiden,born,home,postal\nr1,A,,1,Mill 3,\nr2,B,,2,Elm 8,\nr0,C,,3,Elm 8,Mill 3\n")
    result = erbench.resolve(data, FIG_1, algorithm=algorithm, **spread(algorithm, 3))
    assert sorted(result.table.rows()) == [("r0", "r0"), ("r0", "r0#2"), ("r1", "r0"), ("r2", "r0#2")]
    assert (result.summary.records, result.summary.sizes) == (3, {2: 2})


@given(small_tables("abcd"))
def test_overlap_is_its_definition(table):
    rules = {"overlap": ["o", "p"], "features": {"f": ["a"], "o": [["b", "c"]], "p": ["d"]}}
    cores = erbench.resolve(table, {"features": {"f": ["a"]}}).table.group_by("entity").agg("id")["id"].to_list()
    core_of = {int(record): frozenset(map(int, core)) for core in cores for record in core}
    sets = {}
    for record, _, b, c, d in table.rows():
        for value in {("o", b), ("o", c), ("p", d)} - {("o", None), ("p", None)}:
            sets[value] = sets.get(value, frozenset()) | core_of[record]
    everything = {*sets.values(), *core_of.values()}
    maximal = sorted(sorted(one) for one in everything if not any(one < other for other in everything))
    expected = []
    for number, members in enumerate(maximal):
        earlier = sum(other[0] == members[0] for other in maximal[:number])
        expected += [(str(record), f"{members[0]}#{earlier + 1}" if earlier else str(members[0])) for record in members]
    assert sorted(erbench.resolve(table, rules).table.rows()) == sorted(expected)


@every_algorithm
def test_a_name_that_is_also_an_id_is_refused(algorithm, tmp_path):
    table = pl.DataFrame({"id": ["1", "2", "3", "1#2"], "a": ["x", "x", "y", "z"], "b": ["y", None, None, None]})
    rules = {"overlap": "o", "features": {"o": [["a", "b"]]}}
    with pytest.raises(erbench.InputError, match="'1#2', which is also an id"):
        erbench.resolve(table, rules, algorithm=algorithm, out=tmp_path / "out.csv", **spread(algorithm, 5))
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("algorithm", ["indexed", "disk-index", "mapreduce", "mapreduce-paper"], indirect=True)
def test_a_part_that_is_split_off_joins_no_other_entity(algorithm):
    for order in permutations([("1", "p", "k"), ("2", "q", "k"), ("3", "r", None)]):
        table = pl.DataFrame(list(order), ["id", "a", "key"], orient="row")
        rules = {"features": {"key": ["key"]}, "split": {"python": "plugins:by_first_letter"}}
        assert (
            erbench.resolve(table, rules, algorithm=algorithm, **spread(algorithm, 1)).table["entity"].n_unique() == 3
        )


def test_a_dummy_that_would_flood_the_output_is_refused():
    table = pl.DataFrame({"id": range(8000), "phone": ["000", None] * 4000, "home": [n // 2 for n in range(8000)]})
    with pytest.raises(erbench.InputError, match="4,000 records fused with '0' would each stand in 4,000 entities"):
        entities(table, {"phone": ["phone"], "home": ["home"]}, overlap=["home"])


@given(small_tables("abc"), st.sampled_from([0.5, 0.6, 0.7, 0.9]))
def test_cutting_weak_bridges_is_its_definition(table, least):
    near = {"levenshtein": ["b", "c"], "max": 1}
    features = {"f": {"when": ["a"], "weight": 0.6}, "g": {"when": [near], "weight": 0.5}}
    graph = nx.empty_graph(map(str, table["id"]))
    for (one, a, *ones), (other, b, *others) in combinations(table.rows(), 2):
        alike = any(x and y and (x[0] == y[0] or x[1] == y[1]) for x in ones for y in others)
        if weight := 1 - (1 - 0.6 * (a is not None and a == b)) * (1 - 0.5 * bool(alike)):
            graph.add_edge(str(one), str(other), weight=weight)
    graph.remove_edges_from([edge for edge in nx.bridges(graph) if graph.edges[edge]["weight"] < least - 1e-9])
    expected = sorted(sorted(part) for part in nx.connected_components(graph) if len(part) > 1)
    assert entities(table, features, split={"bridges_below": least}) == expected


@every_algorithm
def test_a_bayes_probability_is_the_weight(algorithm):
    """Two records with the value give 8 / (5 × 2) = 0.8."""
    table = pl.DataFrame({"id": range(8), "ssn": [1, 1, 2, 2, 3, 4, 5, 6], "phone": [None, 7, 7, None, 8, 8, 8, None]})
    features = {"ssn": ["ssn"], "phone": [{"bayes": "phone", "entities": 5, "min": 0.5}]}
    triangle = ["4", "5", "6"]
    assert entities(table, features, algorithm, split={"bridges_below": 0.8}) == [["0", "1", "2", "3"], triangle]
    assert entities(table, features, algorithm, split={"bridges_below": 0.81}) == [["0", "1"], ["2", "3"], triangle]


def test_the_users_split_gets_records_and_matches_in_order(write):
    write("seeing.py", "seen = []\ndef split(records, matches):\n    seen.append((records, list(matches)))\n"
          "    return [[record] for record in records][: 3 - ('9' in records)]\nsplit.columns = ['b']\n")  # fmt: skip
    rules = write("rules.yaml", "features: {f: {when: [a], weight: 0.5}}\nsplit: {python: 'seeing:split'}")
    table = pl.DataFrame({"id": [10, 2, 3], "a": [" x", "X", "y"], "b": ["N/A", "q", "r"]})
    assert groups(erbench.resolve(table, rules).table) == []
    import seeing

    assert seeing.seen == [({"2": {"a": "X", "b": "q"}, "10": {"a": "x", "b": None}}, [("2", "10", 0.5, ("f",))])]
    with pytest.raises(erbench.InputError, match="each id of an entity into exactly one part"):
        erbench.resolve(pl.DataFrame({"id": [7, 8, 9], "a": "x", "b": "y"}), rules)


@every_algorithm
def test_households_hold_whole_clients(algorithm, write, tmp_path):
    data = write("in.csv", "id,ssn,home\n1,7,Elm\n2,7,Oak\n3,8,Oak\n4,9,Ash\n5,,Fir\n")
    clients = write("clients.csv", "id,entity\n1,1\n2,1\n3,3\n4,4\ngone,4\n")
    result = erbench.resolve(data, {"features": {"home": ["home"]}}, algorithm=algorithm, start_from=clients)
    assert groups(result.table) == [["1", "2", "3"]]
    assert result.summary.notes == [f"{clients}: 1 of its ids are not in the input, and were passed over."]


@pytest.mark.parametrize(
    ("earlier", "sources", "message"),
    [
        ("id,entity\nx,x\n", "a", "none of its ids is in the input"),
        ("id,entity\n1,1\n1,2\n", "a", "line 3.*stands twice"),
        ("id,entity\n1,1\n", "ab", "no column `source`"),
        ("id,cluster\n1,1\n", "a", "no column 'entity'"),
    ],
)
def test_a_result_that_cannot_be_started_from(earlier, sources, message, write):
    inputs = dict.fromkeys(sources, pl.DataFrame({"id": [1], "a": ["x"]}))
    with pytest.raises(erbench.InputError, match=message):
        erbench.resolve(inputs, {"features": {"f": ["a"]}}, start_from=write("earlier.csv", earlier))


def test_an_output_with_sources_and_kept_columns_can_be_started_from(write, tmp_path):
    one, other = write("a.csv", "id,x,source\n1,p,web\n2,q,web\n"), write("b.csv", "id,x\n1,p\n")
    for inputs, expected in (([one, other], [["a:1", "b:1"]]), ([one], [])):
        erbench.resolve(inputs, {"features": {"f": ["x"]}}, out=tmp_path / "out.csv", keep_columns=True)
        rules = {"features": {"f": [{"same_source": "id"}]}}
        assert groups(erbench.resolve(inputs, rules, start_from=tmp_path / "out.csv").table) == expected
