"""The user's own files and gold, in the studies that resolve entities."""

from pathlib import Path

import polars as pl
import pytest

import erbench
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.execution.gold_isolation import without_gold
from erbench.experiments.runner.study import find_study

BOTH = "dataset.path=[a.csv,b.csv]"
RULES = "experiment=own", "algorithm=indexed", "cases.own=rules.yaml"
LEARNED = "experiment=quality", "algorithm=dedupe"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("a.csv", "id,name\n1,Ann\n2,Bob\n3,Cy\n")
    write("b.csv", "id,name,town\n1,Robert,Eger\n7,Ann,Pécs\n")
    write("rules.yaml", "features: {name: [name]}")


def problem(*overrides):
    experiment = compose(overrides)
    Path("made").mkdir(exist_ok=True)
    return next(find_study(experiment.study)(experiment).problems(Path("made"), None))


def seen_by_competitors(problem):
    Path("handed").mkdir()
    data = without_gold(problem, Path("handed"), Path()).data
    return [pl.read_parquet(file) for file in (sorted(data.iterdir()) if data.is_dir() else [data])]


def true_entities(problem):
    gold = pl.read_parquet(problem.gold)
    if problem.data.is_dir():
        gold = pl.concat(pl.read_parquet(file)["id", "name"] for file in problem.data.iterdir()).join(gold, "id")
    return sorted(gold.group_by(gold.columns[-1]).agg(pl.col("name").sort())["name"].to_list())


@pytest.mark.parametrize("study", [RULES, LEARNED], ids=["rules", "learned"])
@pytest.mark.parametrize(
    "gold",
    [
        "a_id,b_id\n1,7\n2,1\n",
        "id1,id2,match\na:1,b:7,yes\nb:1,a:2,yes\na:3,b:7,no\n",
        "source,id,cluster\na,1,x\nb,7,x\na,2,y\nb,1,y\n",
    ],
    ids=["pairs", "verdicts", "clusters"],
)
def test_two_files_with_gold_in_any_form(study, gold, write):
    write("gold.csv", gold)
    made = problem(*study, BOTH, "dataset.gold=gold.csv")
    assert (made.dataset, made.records) == ("a+b", 5)
    assert true_entities(made) == [["Ann", "Ann"], ["Bob", "Robert"], ["Cy"]]
    columns = [["id", "name", "town"]] if study == RULES else [["id", "name"], ["id", "name", "town"]]
    assert [frame.columns for frame in seen_by_competitors(made)] == columns


@pytest.mark.parametrize("study", [RULES, LEARNED], ids=["rules", "learned"])
def test_a_column_of_the_input_as_its_gold_is_kept_from_competitors(study, write):
    write("clients.csv", "id,name,entity\n1,Ann,x\n2,Anna,x\n3,Cy,y\n")
    made = problem(*study, "dataset.path=clients.csv", "dataset.gold=clients.csv")
    assert true_entities(made) == [["Ann", "Anna"], ["Cy"]]
    assert [frame.columns for frame in seen_by_competitors(made)] == [["id", "name"]]


def test_another_gold_makes_another_data_set_and_replicas_keep_theirs_apart(write):
    tags = set()
    for pair in ("a:1,b:7", "a:2,b:1"):
        write("gold.csv", f"id1,id2\n{pair}\n")
        made = problem(*RULES, BOTH, "dataset.gold=gold.csv", "records=10")
        assert sorted(map(len, true_entities(made))) == [1] * 6 + [2] * 2
        tags.add(made.tag["content"])
    assert len(tags) == 2


def test_ids_that_the_data_lacks_are_refused_or_left_out(write):
    write("gold.csv", "id1,id2\na:1,b:8\nb:8,b:7\n")
    with pytest.raises(erbench.InputError, match=r"lacks 1 of its 3 ids, such as 'b:8'.*gold_has_more"):
        problem(*RULES, BOTH, "dataset.gold=gold.csv")
    assert ["Ann", "Ann"] in true_entities(problem(*RULES, BOTH, "dataset.gold=gold.csv", "dataset.gold_has_more=true"))


def test_an_ambiguous_gold_is_refused_in_the_words_of_the_settings(write):
    write("gold.csv", "id,person,household\n1,p,h\n2,q,h\n")
    with pytest.raises(erbench.InputError, match=r"Choose one with dataset\.gold_cluster"):
        problem(*RULES, "dataset.path=a.csv", "dataset.gold=gold.csv")
    made = problem(*RULES, "dataset.path=a.csv", "dataset.gold=gold.csv", "dataset.gold_cluster=household")
    assert true_entities(made) == [["Ann", "Bob"], ["Cy"]]


def test_rules_that_need_the_files_apart_are_refused(write):
    write("rules.yaml", "features: {name: [{same_source: name}]}")
    with pytest.raises(erbench.InputError, match="as one table"):
        problem(*RULES, BOTH)
