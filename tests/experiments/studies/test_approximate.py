"""Approximate algorithms, their report, and the gate on their recall."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import erbench
from erbench.experiments.report.page import write_report
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run, read_runs, write_runs
from erbench.experiments.studies.approximate.candidate_pairs import closure_of
from erbench.experiments.studies.approximate.minhash_lsh import minhash_lsh
from erbench.experiments.studies.approximate.sorted_neighbourhood import sorted_neighbourhood
from erbench.experiments.studies.entity_answers import EntityScorer

PAGE = (Path(__file__).parents[3] / "docs/experiments.md").read_text(encoding="utf-8")
EXAMPLE = PAGE.partition("### From your matcher to a gate")[2].partition("\n## ")[0]


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    erbench.generate("clients", 300, out=(path := tmp_path_factory.mktemp("data") / "clients.parquet"))
    return path


def table(folder, name):
    return list(csv.DictReader(Path(folder, "tables", f"{name}.csv").read_text().splitlines()))


@pytest.mark.parametrize("rules", ["case4", "case7", "typo"])
def test_all_pairs_as_candidates_give_the_exact_entities(rules, clients):
    found = erbench.resolve(clients, rules, algorithm=lambda _, source: closure_of(source, *np.triu_indices(300, 1)))
    assert found.fingerprint == erbench.resolve(clients, rules).fingerprint


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        (sorted_neighbourhood, [{"window": window, "keys": ["name"]} for window in (2, 10, 300)]),
        (minhash_lsh, [{"bands": bands, "rows": rows} for bands, rows in ((1, 8), (2, 4), (64, 2))]),
    ],
)
def test_an_example_finds_more_with_more_work_and_makes_no_false_match(algorithm, settings, clients):
    exact = erbench.resolve(clients, "typo").table
    results = [erbench.resolve(clients, "typo", algorithm=algorithm, **options) for options in settings]
    scores = [erbench.evaluate(result, exact, cluster_column="entity").scores.pairwise for result in results]
    assert {score.precision for score in scores} == {1}
    assert 0 < scores[0].recall < scores[1].recall <= scores[2].recall == 1
    assert results[0].comparisons < results[1].comparisons < results[2].comparisons


def test_minhash_takes_records_with_short_or_no_text():
    names = pl.DataFrame({"id": [1, 2, 3, 4], "name": ["Al", None, "al", None]})
    for rows, entities in ((names, ["1", "2", "1", "4"]), (names[1], ["2"])):
        found = erbench.resolve(rows, {"features": {"name": ["name"]}}, algorithm=minhash_lsh)
        assert found.table["entity"].to_list() == entities


@pytest.mark.parametrize(
    ("answer", "against_reference"),
    [
        ({"a": "x", "b": "x", "c": "y", "d": "y"}, {"precision": 1 / 2, "recall": 1 / 3}),
        ({"a": "x", "b": "x"}, {"precision": 1, "recall": 1 / 3}),
    ],
)
def test_an_answer_is_scored_over_the_pairs_of_the_exact_one(answer, against_reference, tmp_path):
    pl.DataFrame({"id": list(answer), "entity": list(answer.values())}).write_parquet(path := tmp_path / "out.parquet")
    run = Run(algorithm="a", dataset="d", records=4, case=1, status="ok")
    exact = pl.DataFrame({"id": list("abcd"), "entity": list("aaad")})
    scorer = EntityScorer(Experiment(data_dir=str(path.parent)))
    scorer.measure(run, path, by_tool=True, gold=None, truth=None, exact=exact)
    assert run.against_reference == against_reference
    pl.DataFrame({"id": [*answer, "stranger"], "entity": "x"}).write_parquet(path)
    with pytest.raises(erbench.InputError, match="one that the data lacks"):
        scorer.measure(run, path, by_tool=True, gold=None, truth=None, exact=exact)


def test_the_front_has_the_runs_that_no_faster_one_matches(tmp_path):
    def run(name, seconds, recall=None):
        config = {"algorithm": {"approximate": recall is not None, "entry": name[0]}, "figures": []}
        facts = {"against_reference": recall and {"precision": 1, "recall": recall}, "fingerprint": name}
        return Run(algorithm=name, dataset="d", records=9, case=1, status="ok", seconds=seconds, config=config, **facts)

    runs = [run("a1", 1.0, 0.5), run("a2", 2.0, 0.9), run("b1", 3.0, 0.9), run("exact", 4.0), run("b2", 5.0, 1.0)]
    write_runs(tmp_path / "runs.jsonl", runs)
    write_report(tmp_path)
    assert [row["algorithm"] for row in table(tmp_path, "recall-and-time") if row["Pareto front"]] == [
        "a1",
        "a2",
        "exact",
    ]
    assert [row["× fastest"] for row in table(tmp_path, "runs")] == ["0.25", "0.5", "0.75", "1.0", "1.25"]
    page = (tmp_path / "report.html").read_text()
    assert "a has a recall of 0.500 to 0.900 in 1.00 to 2.00 s" in page
    assert "is the fastest" not in page


@pytest.mark.slow
def test_the_docs_lead_from_two_files_to_the_figure_and_to_a_gate(commit, command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as for the installed command, which has no current folder on its path
    commit(files := dict(re.findall(r"(?s)```(?:csv|python|yaml)\n# (\S+)\n(.*?)```", PAGE)))
    run, gate = (shlex.split(line.replace("\\\n", ""))[1:] for line in re.findall(r"(?s)```sh\n(.*?)```", EXAMPLE))
    done = command(*run)
    assert done.returncode == 0, done.stdout + done.stderr
    runs = read_runs(Path("outputs/own/runs.jsonl"))
    assert [(run.algorithm, run.status, run.against_reference, run.scores["pairwise"]["recall"]) for run in runs] == [
        (f"window (size={size})", "ok", {"precision": 1, "recall": found / 5}, found / 6)
        for size, found in ((2, 2), (3, 3), (5, 5))
    ]
    figure = Path("outputs/own/figures/recall-against-time-shop-bank-case-own-12-records.svg").read_text()
    assert all(words in figure for words in ("size=3", "of the exact closure", "of the truth"))

    commit({"window.py": files["window.py"].replace("range(1, size)", "range(1, min(size, 4))")})
    done = command(*gate)
    assert done.returncode == 1, done.stdout + done.stderr
    assert done.stdout.startswith("## erbench: 1 regression\n\n- window (size=5), case own, 12 of shop+bank: recall")
    assert "against the reference fell from 1.0000 to 0.6000" in done.stdout
