"""The components study: its graphs, its entrants, and how it judges them."""

import csv
from contextlib import nullcontext
from functools import partial
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import erbench
from erbench.algorithms.distributed.dataflow import Limits
from erbench.algorithms.distributed.edge_lists import by_algorithm_2, by_star_rounds
from erbench.algorithms.distributed.paper_components import plain_rounds
from erbench.experiments.report.result_rows import rows_of
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.runs_file import Run, migrated
from erbench.experiments.studies.components.components_study import ComponentsStudy
from erbench.experiments.studies.components.entrants import algorithm_2, star_rounds
from erbench.experiments.studies.components.graph_report import graph_figures
from erbench.experiments.studies.components.graph_shapes import matches, power_law, shuffled, simple
from erbench.runtimes.in_process import InProcess
from erbench.runtimes.packets import received
from erbench.runtimes.pieces import Piece
from erbench.source import Source


def study(*overrides):
    return ComponentsStudy(compose(["experiment=components", "algorithm=[union-find]", *overrides]))


def graphs(study, folder):
    """Each problem's name, with its edges as they are in its file."""
    return {problem.dataset: pl.read_parquet(problem.data).rows() for problem in study.problems(folder, None)}


def sizes(edges):
    return sorted(map(len, nx.connected_components(nx.Graph(edges))))


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=40), st.sampled_from([1, 2, 7, 50]))
def test_both_kinds_of_round_give_each_vertex_the_smallest_of_its_component(pairs, buckets):
    edges = shuffled(simple(np.array([*pairs, (0, 1)])), seed=0)
    graph = nx.Graph(edges.tolist())
    expected = sorted((vertex, min(own)) for own in nx.connected_components(graph) for vertex in own)
    halves = (pa.table({"src": half[:, 0].copy(), "dst": half[:, 1].copy()}) for half in (edges[::2], edges[1::2]))
    runtime = InProcess(buckets, [Piece("edges", "edges", partial(nullcontext, rows)) for rows in halves])
    ours, papers = by_star_rounds(runtime, Limits(edges_for_a_task=0)), by_algorithm_2(runtime, len(graph))
    for found in (ours, papers):
        rows = pl.DataFrame(received(runtime.fetched(found.job, found.channel), found.channel))
        assert sorted(rows.select(**found.columns).rows()) == expected
    assert papers.rounds == len(list(plain_rounds({str(one): set(map(str, graph[one])) for one in graph})))


def test_every_graph_is_simple_has_its_edges_and_is_numbered_with_no_gaps(tmp_path):
    found = graphs(study("records=1003", "+dataset.options={length: 11, hubs: 2}"), tmp_path)
    assert list(found) == ["chains", "stars", "power-law", "case1-matches"]
    for edges in found.values():
        graph = nx.Graph(edges)
        assert (len(edges), graph.number_of_edges(), nx.number_of_selfloops(graph)) == (1003, 1003, 0)
        assert set(graph) == set(range(len(graph)))
    assert sizes(found["chains"]) == [4] + [11] * 100
    assert sizes(found["stars"]) == [502, 503]
    assert graphs(study("records=1003", "sets=[]"), tmp_path) == {"case1-matches": found["case1-matches"]}


@pytest.mark.parametrize("exponent", [2.5, 3.5])
def test_the_degrees_follow_the_power_law(exponent):
    degrees = np.bincount(power_law(200_000, 0, exponent).ravel())
    tail = degrees[degrees >= 20]
    assert 1 + len(tail) / np.log(tail / 19.5).sum() == pytest.approx(exponent, abs=0.25)  # Clauset et al.'s estimate


def test_a_match_graph_has_every_pair_that_matches():
    table = pl.DataFrame({"id": range(6), "name": ["ann", "anne", "ann", "annex", "bo", "kim"], "ssn": [*"123455"]})
    rules = erbench.load_rules({"features": {"name": [{"levenshtein": "name", "max": 1}], "ssn": ["ssn"]}})
    assert set(map(tuple, matches(Source(table, rules)))) == {*combinations(range(3), 2), (1, 3), (4, 5)}


def test_your_own_edge_list_has_any_ids_and_loses_only_loops_and_repeats(write, tmp_path):
    path = write("pairs.csv", "p,id1,id2\n1,a,b\n1,b,a\n\n1,b,007\n1,7,x y\n1,z,z\n")
    [(name, edges)] = graphs(study(f"dataset.path={path}", "+dataset.options.ends=[id1,id2]"), tmp_path).items()
    assert (name, len(edges), sizes(edges)) == ("pairs", 3, [2, 3])


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        ("1,2\n2,3\n", "dataset.path={}", "no columns 'src' and 'dst'.*dataset.options.ends"),
        ("src,dst\n1,2\n3,\n", "dataset.path={}", "line 3: this edge has only one end"),
        ("src,dst\n1,1\n", "dataset.path={}", "no edge between two vertices"),
        ("", "sets=[chain]", "no shape 'chain'. Did you mean 'chains'"),
        ("", "+dataset.options.length=1", "dataset.options: length"),
    ],
)
def test_bad_input_is_refused_before_any_run(text, override, message, write):
    with pytest.raises(erbench.InputError, match=message):
        study(override.format(write("edges.csv", text)))


def test_only_the_right_partition_has_the_oracles_fingerprint(tmp_path):
    own = study("sets=[chains]", "records=60")
    problems = own.problems(tmp_path, None)
    problem = next(problems)
    components = nx.connected_components(nx.Graph(pl.read_parquet(problem.data).rows()))
    right = pl.DataFrame(
        [(v, f"c{n}") for n, own in enumerate(components) for v in own], ["id", "component"], orient="row"
    )

    def measured(answer):
        answer.write_parquet(tmp_path / "answer.parquet")
        run = Run(algorithm="mine", dataset="chains", records=60, case="components", status="ok")
        own.measure(run, problem, tmp_path / "answer.parquet")
        return run

    run = measured(right.reverse())
    assert (run.fingerprint, run.entity_sizes) == (own.oracle(problem), [[16, 4]])
    merged = right.with_columns(pl.col("component").replace("c1", "c0"))
    for wrong in (merged, right[1:], pl.concat([right, right[:1]])):
        assert measured(wrong).fingerprint not in (run.fingerprint, None)
    for malformed in (right.rename({"component": "entity"}), right.cast(pl.String), right.with_columns(component=None)):
        with pytest.raises(erbench.InputError, match="its answer needs"):
            measured(malformed)


@pytest.mark.filterwarnings("error:constrained_layout not applied")
@pytest.mark.parametrize("graphs", [1, 4])
def test_the_figure_of_one_entrant_has_room_for_its_bars(graphs):
    facts = {"algorithm": "union-find", "records": 9, "case": "components", "status": "ok", "seconds": 1.0}
    [figure] = graph_figures(rows_of([migrated(facts | {"dataset": f"graph {n}"}) for n in range(graphs)]))
    assert figure.drawn()["svg"].count(b", 9 edges") == graphs


@pytest.mark.parametrize(("entrant", "address"), [(star_rounds, Path), (algorithm_2, Path.as_uri)], ids=["path", "uri"])
def test_our_entrants_on_spark(entrant, address, session, tmp_path):
    pl.DataFrame({"src": [3, 1, 4], "dst": [1, 0, 2]}).write_parquet(tmp_path / "edges.parquet", row_group_size=1)
    data = address(tmp_path / "edges.parquet")
    measures = entrant.function(data, {"vertices": 5}, tmp_path / "out", session=session)
    assert sorted(pl.read_parquet(tmp_path / "out/part-*").rows()) == [(0, 0), (1, 0), (2, 2), (3, 0), (4, 2)]
    assert {"scan", f"round {measures['counters']['rounds']}", "write"} <= measures["stages"].keys()


def test_graphframes_agrees_and_the_report_has_its_rounds(quick_java, tmp_path):
    pytest.importorskip("graphframes", reason="needs the extra `peers`")
    graph = "sets=[stars]", "rules=[]", "records=300"
    runs = erbench.run("experiment=components", "algorithm=[union-find,graphframes]", *graph, f"out={tmp_path}")
    assert [(run.status, run.checked_by, run.entities) for run in runs] == [("ok", "oracle", 4)] * 2
    assert runs[1].execution["shuffle_bytes"] > 0
    [row] = csv.DictReader(Path(tmp_path, "tables/components.csv").read_text().splitlines())
    assert (row["vertices"], row["largest"]) == ("304", "76")
    assert int(row["graphframes: rounds"]) == runs[1].counters["rounds"] > 1
    assert "stars, 300 edges" in Path(tmp_path, "figures/rounds-by-graph.svg").read_text()
