"""The supervised protocol: fixed pairs, budgets, seeds, and what a tool gets to see."""

import csv
import re
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import erbench
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import find_study
from erbench.experiments.studies.learned.learners import with_training_pairs

PAGE = (Path(__file__).parents[3] / "docs/studies.md").read_text(encoding="utf-8")
HEADER = "ltable_id,rtable_id,label\n"
MAGELLAN = "experiment=supervised", "dataset.path=shops", "algorithm=dedupe"


def rows(numbers):
    """Record n of A matches record n + 1 of B, and not the one with its own id."""
    return HEADER + "".join(f"{n},{n + 1},1\n{n},{n},0\n{n},{n + 2},0\n" for n in numbers)


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("shops/tableA.csv", "id,name\n" + "".join(f"{n},A{n}\n" for n in range(20)))
    write("shops/tableB.csv", "id,name\n" + "".join(f"{n},B{n}\n" for n in range(22)))
    write("shops/train.csv", rows(range(12)) + "16,17,1\n")
    write("shops/valid.csv", rows(range(12, 16)))
    write("shops/test.csv", rows(range(16, 20)))


def study_of(*overrides):
    experiment = compose(overrides)
    return find_study(experiment.study)(experiment)


def handed(*overrides, folder="made"):
    """For each case and seed, every file of the problem's data by name, and the test's labels."""
    return {
        (problem.case, problem.repeat): {file.stem: pl.read_parquet(file) for file in problem.data.iterdir()}
        | {"gold": pl.read_parquet(problem.gold)}
        for problem in study_of(*overrides).problems(Path(folder), None)
    }


def named(tables, part):
    names = dict(pl.concat([tables["a"], tables["b"]]).rows())
    return {(names[one], names[other], *rest) for one, other, *rest in tables[part].rows()}


def test_a_magellan_folder_keeps_its_pairs_less_those_that_leak():
    [tables] = handed(*MAGELLAN, "budgets=[all,1000]", "size.repeats=1").values()
    for part, numbers in (("train", range(12)), ("valid", range(12, 16)), ("gold", range(16, 20))):
        assert named(tables, part) == {(f"A{n}", f"B{n + step}", step == 1) for n in numbers for step in range(3)}


def test_nothing_that_a_tool_is_handed_depends_on_the_labels_of_the_test(write):
    before = handed(*MAGELLAN, "budgets=[8,all]")
    lines = rows(range(16, 20)).splitlines()[1:]
    write("shops/test.csv", HEADER + "".join(f"{line[:-1]}{1 - int(line[-1])}\n" for line in reversed(lines)))
    after = handed(*MAGELLAN, "budgets=[8,all]", folder="again")
    assert len(before) == len(after) == 6
    for key, tables in before.items():
        assert {name for name, table in tables.items() if not table.equals(after[key][name])} == {"gold"}


def test_budgets_are_exact_nested_and_stratified_and_each_seed_draws_anew():
    made = handed(*MAGELLAN, "budgets=[4,24]", "size.repeats=2")
    drawn = {key: named(tables, "train") | named(tables, "valid") for key, tables in made.items()}
    for seed in (0, 1):
        assert drawn["4 labels", seed] < drawn["24 labels", seed]
        assert [sorted(made["4 labels", seed][part]["match"]) for part in ("train", "valid")] == [[0, 1], [0, 1]]
        assert [len(made["24 labels", seed][part]) for part in ("train", "valid")] == [18, 6]
        assert sum(is_match for _, _, is_match in drawn["24 labels", seed]) == 8
    assert drawn["24 labels", 0] != drawn["24 labels", 1]
    assert len({frozenset(named(tables, "gold")) for tables in made.values()}) == 1


@pytest.mark.parametrize("name", ["persons", "persons/several"])
def test_no_label_of_a_drawn_test_follows_from_the_others(name):
    settings = "experiment=supervised", "algorithm=dedupe", f"sets=[{name}]", "records=300", "budgets=[all]"
    [tables] = handed(*settings, "size.repeats=1").values()
    labelled, test = pl.concat([tables["train"], tables["valid"]]), tables["gold"]
    closure = nx.utils.UnionFind()
    for one, other, _ in labelled.filter(match=1).rows():
        closure.union(one, other)
    decided = {frozenset([closure[one], closure[other]]) for one, other, _ in labelled.rows()}
    assert not decided & {frozenset([closure[one], closure[other]]) for one, other, _ in test.rows()}
    assert len(test) / (len(test) + len(labelled)) == pytest.approx(0.2, abs=0.04)
    truth = dict(pl.read_parquet("made/0-300/gold.parquet").rows())
    assert all((truth[one] == truth[other]) == is_match for one, other, is_match in pl.concat([labelled, test]).rows())
    assert {*test["id1"]} <= {*tables["a"]["id"]}


@pytest.mark.parametrize(
    ("file", "text", "setting", "message"),
    [
        ("train", HEADER + "21,1,1\n", "", r"train.csv, line 2: tableA.csv has no such id"),
        ("valid", HEADER + "1,1,\n", "", r"valid.csv, line 2: this is no label"),
        ("test", "ltable_id,rtable_id\n1,1\n", "", "no column 'label'"),
        ("test", HEADER + "1,5,0\n", "", "no match among its pairs to test on"),
        ("valid", HEADER, "budgets=[3]", "numbers from 4 or `all`"),
        ("valid", HEADER, "algorithm=dedupe-labels", "it reads the gold"),
        ("valid", HEADER, "dataset.path=. sets=[shops/few]", "whose pairs are fixed"),
    ],
)
def test_bad_input_is_refused_before_any_run(file, text, setting, message, write):
    write(f"shops/{file}.csv", text)
    with pytest.raises(erbench.InputError, match=message):
        next(study_of(*MAGELLAN, *setting.split()).problems(Path("made"), None))


def test_an_answer_is_verdicts_on_the_test_pairs_or_entities():
    problem = next((study := study_of(*MAGELLAN)).problems(Path("made"), None))
    test = pl.read_parquet(problem.gold)

    def outcome(answer):
        answer.write_parquet("answer.parquet")
        study.measure(run := Run(algorithm="a", dataset="d", records=1, case="c"), problem, Path("answer.parquet"))
        return run.scores["pairwise"]["precision"], run.scores["pairwise"]["recall"]

    assert outcome(test.select(id1="id2", id2="id1", match=pl.col("match") == 1).reverse()) == (1, 1)
    assert outcome(test.with_columns(match=1)) == (1 / 3, 1)
    kept = [pl.read_parquet(file) for file in Path("outputs/supervised/data/answers").glob("*.parquet")]
    assert sorted((table["match"].sum(), table["predicted"].sum()) for table in kept) == [(4, 4), (4, 12)]
    assert outcome(pl.DataFrame({"id": test.filter(match=1).row(0)[:2], "entity": 7})) == (1, 1 / 4)
    for answer in (
        test[1:],
        test.with_columns(match=0.9),
        pl.concat([test, test.with_columns(match=1)], how="vertical_relaxed"),
    ):
        with pytest.raises(erbench.InputError, match="each of the 12 test pairs one `match`"):
            outcome(answer)
    with pytest.raises(erbench.InputError, match="needs the columns"):
        outcome(test.drop("match"))


def test_dedupe_takes_training_pairs_that_contradict_each_other():
    pl.DataFrame({"id": list("1234"), "name": ["Ann", "Bo", "Cy", "Di"]}).write_parquet("a.parquet")
    pl.DataFrame({"id1": list("1213"), "id2": list("2334"), "match": [1, 1, 0, 0]}).write_parquet("pairs.parquet")
    with_training_pairs(Path(), [Path("a.parquet")], Path("out.parquet"), *[Path("pairs.parquet")] * 2, seed=0)
    assert pl.read_parquet("out.parquet")["entity"].to_list() == list("1114")


@pytest.mark.slow
def test_the_matcher_and_the_script_of_the_docs_get_learning_curves_on_two_files(write):
    for name in ("my_matcher.py", "always.sh"):
        write(name, re.search(rf"(?s)# {name}\n(.*?)```", PAGE)[1])
    write("always.sh", Path("always.sh").read_text() + 'wc -l < "$2" >> seen\n')
    erbench.generate("persons", 300, out="people.csv")
    people = pl.read_csv("people.csv", infer_schema=False)
    people[::2].write_csv("shop.csv"), people[1::2].write_csv("bank.csv"), people["id", "cluster"].write_csv("gold.csv")
    runs = erbench.run(
        *("experiment=supervised", "dataset.path=[shop.csv,bank.csv]", "dataset.gold=gold.csv", "algorithm=[]"),
        *("budgets=[40]", "size.repeats=2", "+algorithms.mine.function=my_matcher:matcher", "out=out"),
        re.search(r'"(\+algorithms.always.*)"', PAGE)[1],
    )
    assert [(run.status, run.repeat) for run in runs] == [("ok", 0), ("ok", 0), ("ok", 1), ("ok", 1)]
    assert all(28 <= int(lines) - 1 <= 32 for lines in Path("seen").read_text().split())
    mine, always = csv.DictReader(Path("out/tables/learning-curves.csv").read_text().splitlines())
    assert (mine["seeds"], mine["labels"], float(always["recall"])) == ("2", "40", 1)
    assert float(mine["F1"]) > float(always["F1"]) + 0.3
    assert Path("out/figures/learning-curve-shop-bank.pdf").exists()
    assert "had labels: the training and validation pairs" in Path("out/report.html").read_text()
