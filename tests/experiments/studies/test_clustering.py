"""Clusterers on fixed scored pairs."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import erbench
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.studies.learned import graph_clusterers
from erbench.experiments.studies.learned.clustering_study import ClusteringStudy

PAGE = (Path(__file__).parents[3] / "docs/studies.md").read_text(encoding="utf-8")
USERS = "experiment=clustering", "dataset.path=scored.csv", "dataset.gold=truth.csv"
# Two triangles with a bridge from c to d, and a weak pair.
EDGES = {"ab": 0.99, "ac": 0.9, "bc": 0.9, "de": 0.95, "df": 0.9, "ef": 0.9, "cd": 0.6, "fg": 0.2}


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("scored.csv", "id1,id2,probability\n" + "".join(f"{a},{b},{p}\n" for (a, b), p in EDGES.items()))
    write("truth.csv", "id,cluster\na,x\nb,x\nc,x\nd,y\ne,y\nf,y\nh,y\n")


def clustered(tool, **options):
    pl.DataFrame({"id": list("gfedcba")}).write_parquet("a.parquet")
    pl.read_csv("scored.csv").write_parquet("pairs.parquet")
    tool(Path(), [Path("a.parquet")], Path("out.parquet"), Path("pairs.parquet"), **options)
    entities = pl.read_parquet("out.parquet").group_by("entity").agg(pl.col("id").sort().str.join())
    return " ".join(sorted(entities["id"]))


@pytest.mark.parametrize(
    ("name", "options", "entities"),
    [
        ("connected_components", {}, "abcdef g"),
        ("connected_components", {"threshold": 0.2}, "abcdefg"),
        ("average_linkage", {}, "abc def g"),
        ("average_linkage", {"share": 0.05}, "abcdef g"),
        ("centre", {}, "abc def g"),
        ("markov", {}, "abc def g"),
        ("markov", {"inflation": 1.1}, "abcdef g"),
        ("correlation", {}, "abc def g"),
        ("correlation", {"threshold": 0.92}, "ab c de f g"),
        ("biconnected_components", {}, "abc cd def g"),
    ],
)
def test_each_clusterer(name, options, entities):
    assert clustered(getattr(graph_clusterers, name), **options) == entities


def test_a_centre_takes_its_neighbours_and_no_others(write):
    write("scored.csv", "id1,id2,probability\nb,c,0.9\na,b,0.8\nb,d,0.7\nc,e,0.6\n")
    assert clustered(graph_clusterers.centre) == "abcd e f g"


@pytest.mark.parametrize("clusters", [np.array([0, 0]), [{0, 7}]])
def test_faulty_clusters_are_refused(clusters):
    with pytest.raises(erbench.InputError, match="must be"):
        clustered(graph_clusterers.clusterer(lambda graph: clusters))


def scores(name, *overrides):
    [problem] = (study := ClusteringStudy(compose([*USERS, *overrides]))).problems(Path("made"), None)
    tool, out = study.competitors[name], Path("out.parquet")
    tool.declared(problem.data, study.task_input(problem, "files"), out, **problem.keywords_for(tool))
    study.measure(run := Run(algorithm=name, dataset="d", records=problem.records, case="c"), problem, out)
    return run.scores


def test_a_record_that_is_in_no_pair_is_missed():
    assert scores("average")["pairwise"] == {"precision": 1, "recall": 6 / 9, "f1": 0.8}


def test_overlapping_entities_are_scored_against_an_overlapping_gold(write):
    write("scored.csv", "id1,id2,probability\n" + "".join(f"m,{other},0.9\n" for other in "abc"))
    write("truth.csv", "id,cluster\n" + "".join(f"m,with {other}\n{other},with {other}\n" for other in "abc"))
    result = scores("biconnected")
    assert [result[measure]["f1"] for measure in ("pairwise", "b_cubed", "exact_cluster")] == [1, 1, 1]


def test_pairs_that_link_two_files_with_the_same_ids(write):
    write("scored.csv", "id1,id2,probability\n1,1,0.9\n2,1,0.1\nbank:3,shop:2,0.8\n")
    write("truth.csv", "shop_id,bank_id\n1,1\n2,3\n")
    with pytest.raises(erbench.InputError, match=r"line 2: a record is paired with itself.*gold_sources"):
        scores("components")
    result = scores("components", "dataset.gold_sources=[shop,bank]")
    assert (result["pairwise"]["f1"], result["true_pairs"]) == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id1,id2,probability\na,b,7\n", "line 2: this is no probability"),
        ("id1,id2,probability\na,,1\n", "line 2: an id is empty"),
        ("id1,id2,score\na,b,1\n", "no column 'probability'"),
        ("id1,id2,probability\n", "there are no pairs"),
        ("id1,id2,probability\ns,t,1\n", "none of its ids is in the pairs"),
    ],
)
def test_bad_pairs_are_refused(text, message, write):
    write("scored.csv", text)
    with pytest.raises(erbench.InputError, match=message):
        scores("components")


@pytest.mark.slow
def test_a_users_clusterer_and_a_command_get_the_pairs_that_dedupe_scored(write):
    write("my_clusterer.py", re.search(r"(?s)# my_clusterer.py\n(.*?)```", PAGE)[1])
    write(
        "pairs.sh", """cp "$2" seen.csv; awk -F, 'NR == 1 {print "id,entity"} NR > 1 {print $1 "," $1}' "$1" > "$3"\n"""
    )
    others = [
        f"~algorithms.{name}" for name in ("components", "average", "centre", "markov", "correlation", "biconnected")
    ]
    louvain, alone = erbench.run(
        *("experiment=clustering", "records=300", *others, "+algorithms.louvain.function=my_clusterer:louvain"),
        *("+algorithms.alone.command=[sh,pairs.sh,'{input}','{pairs}','{out}']", "out=out"),
    )
    assert louvain.scores["pairwise"]["f1"] > 0.7
    assert (alone.scores["found_pairs"], pl.read_csv("seen.csv").columns) == (0, ["id1", "id2", "probability"])
    assert {"clustering.tex", "precision-and-recall-persons.pdf"} <= {file.name for file in Path("out").rglob("*")}
