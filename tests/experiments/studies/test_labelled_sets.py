"""Sets that a config describes, under learned tools and under rules."""

import csv
from pathlib import Path

import polars as pl
import pytest

import erbench
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.runs_file import read_runs
from erbench.experiments.runner.study import find_study
from erbench.experiments.studies.learned import public_sets
from test_real_data import DATA

LINK = "files: [shop.csv, bank.csv]\nid: No\ngold: pairs.csv\ngold_sources: [shop, bank]\nignore: hint\n"
RULES = "experiment=own", "dataset.path=sets", "cases.own=rules.yaml"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("sets/link/shop.csv", "No,name,hint\n1,Ann,x\n2,Bob,y\n3,Cy,z\n")
    write("sets/link/bank.csv", "No;holder\n1;Robert\n2;Ann\n")
    write("sets/link/pairs.csv", "left,right\n1,2\n2,1\n")
    write("sets/link/set.yaml", LINK)
    write("sets/one/people.csv", "name,Who\nDi,7\nDi,7\nEd,\nFay,\n")
    write("sets/one/set.yaml", "files: people.csv\ngold_cluster: who\n")
    write("rules.yaml", "sources: {bank: {name: holder}}\nfeatures: {name: [name]}")


def entities(frames):
    named = pl.concat(frame.select("cluster", name=pl.nth(0)) for frame in frames)
    return sorted(named.group_by("cluster").agg(pl.col("name").sort())["name"].to_list())


def problems(*overrides):
    experiment = compose(overrides)
    return list(find_study(experiment.study)(experiment).problems(Path("made"), None))


def test_gold_as_a_file_or_as_a_column():
    link, one = (list(public_sets.load_by_source(name, "sets").values()) for name in ("link", "one"))
    assert [frame.columns for frame in link + one] == [["name", "cluster"], ["holder", "cluster"], ["name", "cluster"]]
    assert entities(link) == [["Ann", "Ann"], ["Bob", "Robert"], ["Cy"]]
    assert entities(one) == [["Di", "Di"], ["Ed"], ["Fay"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gold:", "golds:", "'golds' is not a setting"),
        ("gold: pairs.csv", "", "name the truth"),
        ("gold: pairs.csv", "gold_cluster: hint", "bank has no column 'hint'"),
        ("pairs.csv", "gone.csv", "a folder that holds link/gone.csv"),
        ("ignore: hint", "ignore: hnit", "no column 'hnit'. Did you mean 'hint'"),
        ("id: No", "id: key", "no column 'key'"),
        ("gold_sources: [shop, bank]", "", "several of the result's sources.* with gold_sources"),
        ("[shop, bank]", "[shop, till]", "there is no source 'till'.* Check gold_sources"),
    ],
)
def test_a_bad_config_is_refused(old, new, message, write):
    write("sets/link/set.yaml", LINK.replace(old, new))
    with pytest.raises(erbench.InputError, match=message):
        public_sets.load_by_source("link", "sets")


def test_a_set_may_have_more_files_than_there_are_letters(write):
    names = [write(f"sets/many/{number}.csv", f"name,who\nn{number},1\n").name for number in range(54)]
    write("sets/many/set.yaml", f"files: {names}\ngold_cluster: who\n")
    study = find_study("learned")(
        compose(["experiment=quality", "algorithm=dedupe", "dataset.path=sets", "sets=[many]"])
    )
    [problem] = study.problems(Path("made"), None)
    files = study.task_input(problem, "files")
    assert [pl.read_parquet(file)["name"].item() for file in files] == [f"n{number}" for number in range(54)]


def test_under_rules_each_set_has_its_own_size_and_hides_its_truth():
    made = problems(*RULES, "sets=[link,one,one/none]")
    assert [(own.dataset, own.records) for own in made] == [("link", 5), ("one", 4), ("one/none", 3)]
    assert [{*pl.read_parquet_schema(own.data)} - own.gold_columns for own in made] == [{"id", "name"}] * 3
    assert [own.records for own in problems(*RULES, "sets=[link]", "records=[2,50]")] == [2, 5]


def test_rules_on_a_column_that_a_set_lacks_are_refused_before_any_run(write):
    write("rules.yaml", "features: {hint: [hint]}")
    with pytest.raises(erbench.InputError, match=r"link, case own: .*no column 'hint'"):
        erbench.run(*RULES, "sets=[link]", "out=out")
    assert not Path("out").exists()


@pytest.mark.slow
def test_exact_and_approximate_algorithms_are_scored_on_a_set():
    algorithms = "algorithm=[indexed,sorted-neighbourhood]", "algorithms.sorted-neighbourhood.grid.window=[2]"
    exact, approximate = runs = erbench.run(*RULES, *algorithms, "sets=[link]", "out=out")
    assert (exact.checked_by, approximate.against_reference) == ("oracle", {"precision": 1, "recall": 1})
    assert [run.scores["pairwise"]["recall"] for run in runs] == [0.5, 0.5]
    assert read_runs(Path("out/runs.jsonl")) == runs
    [row] = csv.DictReader(Path("out/tables/accuracy.csv").read_text().splitlines())
    assert [float(row["F1, 95% from"]), float(row["to"])] == exact.scores["intervals"]["pairwise"]["f1"] == [0, 1]


@pytest.mark.slow
def test_the_public_sets_are_those_of_the_recorded_runs():
    if not DATA.exists():
        pytest.skip("set ERBENCH_DATA to the folder of docs/quality.md")
    recorded = {run.dataset: run for run in read_runs(Path(__file__).parents[3] / "results/quality/runs.jsonl")}
    made = problems("experiment=quality", "size=small", "algorithm=dedupe", f"dataset.path={DATA}")
    pairs = pl.len().cast(pl.Int64) * (pl.len() - 1) // 2
    counts = {
        own.dataset: (own.records, pl.read_parquet(own.gold).group_by("cluster").agg(n=pairs)["n"].sum())
        for own in made
    }
    assert counts == {name: (run.records, run.scores["true_pairs"]) for name, run in recorded.items()}


@pytest.mark.slow
def test_a_supervised_pipeline_learns_from_the_gold_of_two_files():
    pipes = "[top_k, {compare: {name: equal}}, {training_set: {test: 0}}, decision_tree, closure]"
    function = "erbench.experiments.studies.learned.learners:analyse_on_spark"
    entry = f"+algorithms.tree={{function: '{function}', options: {{pipeline: {{pipes: {pipes}}}}}}}"
    Path("sets/link/bank.csv").write_text("No,name\n1,Bob\n2,Ann\n3,Anna\n")
    [run] = erbench.run("experiment=quality", "algorithm=[]", entry, "sets=[link]", "dataset.path=sets", "out=out")
    assert (run.error, run.scores["pairwise"]["f1"]) == (None, 1)
