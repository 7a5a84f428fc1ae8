"""The study of blocking: its scores, its answers, and whole runs on a user's files."""

import csv
import html
import re
from pathlib import Path

import polars as pl
import pytest

import erbench
from erbench import InputError
from erbench.experiments.report.result_rows import rows_of
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.execution.job_spec import JobSpec
from erbench.experiments.runner.runs_file import migrated
from erbench.experiments.studies.blocking.blocker_tools import key_columns
from erbench.experiments.studies.blocking.blocking_study import BlockingStudy
from erbench.experiments.studies.blocking.candidate_scores import TruePairs
from erbench.experiments.worker import run_job
from erbench.model.pairs import Pairs
from erbench.pipeline import Standard

OWN = "experiment=blocking", "dataset.path=[a.csv,b.csv]", "dataset.gold=gold.csv"
BUILT_IN = "top_k", "meta_blocking", "learned_keys", "standard", "sorted_neighbourhood", "suffix_array"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("a.csv", "id,name\n1,red sofa\n2,laptop\n3,green bicycle\n")
    write("b.csv", "id,name\n1,green bike\n2,red couch\n3,notebook computer\n")
    write("gold.csv", "id1,id2\na:1,b:2\na:2,b:3\na:3,b:1\n")


def scored(sides, **answer):
    """Each side is a text of ids. Letters a to c are one entity, d and e another."""
    paths = [Path(f"{number}.parquet") for number in range(len(sides))]
    for side, path in zip(sides, paths, strict=True):
        pl.DataFrame({"id": list(side)}).write_parquet(path)
    pl.DataFrame({"id": list("abcdef"), "cluster": [7, 7, 7, 8, 8, 9]}).write_parquet("gold.parquet")
    pl.DataFrame({name: list(own) for name, own in answer.items()}).write_parquet("answer.parquet")
    return TruePairs.read(paths, Path("gold.parquet")).scores(Path("answer.parquet"))


def test_a_pair_counts_once_and_chains_count_after_closure():
    assert scored(["abcdef"], id1="abbfa", id2="bacff")["candidates"] == pytest.approx(
        {"pairs": 3, "recall": 2 / 4, "precision": 2 / 3, "after_closure": 3 / 4, "reduction_ratio": 1 - 3 / 15}
    )


def test_in_a_link_only_pairs_across_the_files_are_true():
    assert scored(["abd", "cef"], id1="ad", id2="be")["candidates"] == pytest.approx(
        {"pairs": 2, "recall": 1 / 3, "precision": 1 / 2, "after_closure": 1 / 3, "reduction_ratio": 1 - 2 / 9}
    )


def test_ranked_candidates_are_scored_at_their_least_rank():
    by_rank = scored(["abcdef"], id1="abda", id2="baef", rank=[4, 1, 3, 4])["by_rank"]
    found = [(own["rank"], own["pairs"], own["recall"]) for own in by_rank]
    assert found == [(1, 1, 0.25), (2, 1, 0.25), (3, 2, 0.5), (4, 3, 0.5)]


def test_no_candidate_finds_nothing():
    assert scored(["abcdef"], id1="", id2="")["candidates"]["recall"] == 0


@pytest.mark.parametrize(
    ("answer", "message"),
    [({"id1": "a", "id2": "z"}, "the id 'z', which the data lacks"), ({"id": "a", "entity": "a"}, "`id1` and `id2`")],
)
def test_a_bad_answer_is_named(answer, message):
    with pytest.raises(InputError, match=message):
        scored(["abcdef"], **answer)


def test_the_answer_ranks_blockers_within_the_budget():
    def run(entry, dataset, pairs, recall):
        scores = {"candidates": {"pairs": pairs, "recall": recall, "after_closure": 1 if entry == "one" else recall}}
        question = {"algorithm": f"{entry} {pairs}", "dataset": dataset, "records": 100, "case": "blocking"}
        outcome = {"status": "ok", "seconds": pairs / 100, "scores": scores}
        return migrated(question | outcome | {"config": {"algorithm": {"entry": entry}}})

    on_x = [("one", 500, 0.5), ("one", 1001, 1.0), ("two", 1000, 0.9), ("wide", 2000, 1.0)]
    on_y = [("one", 500, 0.8), ("two", 100, 0.1), ("two", 1000, 0.7), ("wide", 200, 0.2)]
    runs = [run(entry, dataset, *rest) for dataset, own in (("x", on_x), ("y", on_y)) for entry, *rest in own]
    assert list(BlockingStudy.answers(rows_of(runs))) == [
        "Within 10 candidates for each record, the mean pair completeness over 2 data sets is 0.800 for two and "
        "0.650 for one.",
        "Counting the pairs that follow by transitive closure, it is 1.000 for one and 0.800 for two.",
        "The most complete within that budget is two on x; one on y.",
        "Those settings take 10.0 s for two and 5.00 s for one.",
        "wide has no result within 10 candidates for each record on x.",
    ]


def test_keys_are_columns_with_many_shared_values():
    table = pl.DataFrame({"serial": list("uvwxyz"), "sex": list("ffffff"), "name": list("aAbbcc")})
    assert key_columns(erbench.workbench(table).corpus) == ["name", "sex"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithms.top_k.options.pipe=topk", "algorithms.top_k: pipe: there is no blocker 'topk'. Did you mean"),
        ("+algorithms.meta_blocking.options.wieghts=js", "algorithms.meta_blocking: 'wieghts' is not a setting"),
        ("algorithms.learned_keys.grid.keys=[0]", "algorithms.learned_keys: keys: give a whole number above 0"),
    ],
)
def test_a_bad_setting_is_refused_before_any_run(override, message):
    with pytest.raises(InputError, match=message):
        BlockingStudy(compose([*OWN, override]))


@pytest.mark.parametrize(("warm", "sizes"), [(True, [30, 40]), (False, [40])])
def test_a_blocker_warms_up_on_a_few_records_under_the_work_clock(warm, sizes, monkeypatch, tmp_path):
    seen = []
    monkeypatch.setattr(Standard, "pairs", lambda self, corpus, context: seen.append(len(corpus)) or Pairs.distinct())
    (data := tmp_path / "data").mkdir()
    pl.DataFrame({"id": range(40), "name": "Ann"}).write_parquet(file := data / "a.parquet")
    function, options = f"{key_columns.__module__}:by_pipe", {"pipe": "standard", "key": "name"}
    run_job(JobSpec(function, options, True, [file], data, tmp_path / "out.parquet", warm, 0))
    assert seen == sizes


def test_data_with_no_true_pair_is_refused(write, tmp_path):
    write("gold.csv", "id1,id2\na:1,a:2\n")
    with pytest.raises(InputError, match=r"a\+b has no true pair across its files"):
        next(BlockingStudy(compose(OWN)).problems(tmp_path, None))


@pytest.mark.slow
def test_each_built_in_blocker_finds_generated_duplicates():
    grids = "k=[10]", "k=[10]", "keys=[96]", "first=[8]", "window=[4]", "largest_block=[16]"
    runs = erbench.run(
        "experiment=blocking",
        "size.timeout=600",
        "out=out",
        *(f"algorithms.{name}.grid.{grid}" for name, grid in zip(BUILT_IN, grids, strict=True)),
    )
    assert [run.declared["entry"] for run in runs] == list(BUILT_IN)
    for run in runs:
        assert run.scores["candidates"]["recall"] > 0.9, run.algorithm
        assert run.scores["candidates"]["reduction_ratio"] > 0.95, run.algorithm
    assert Path("out/figures/pair-completeness-persons-1000-records.svg").exists()


@pytest.mark.slow
def test_the_docs_blocker_and_embeddings_on_a_users_files(write):
    pytest.importorskip("onnxruntime", reason="needs the extra `embeddings`")
    page = (Path(__file__).parents[3] / "docs/studies.md").read_text(encoding="utf-8")
    write("prefixes.py", re.search(r"# prefixes.py\n(.*?)```", page, re.DOTALL)[1])
    mine = "+algorithms.mine={function: 'prefixes:by_prefix', options: {column: name}, grid: {length: [3]}}"
    runs = erbench.run(*OWN, "algorithm=embedding-top-k", mine, "out=out", *(f"~algorithms.{n}" for n in BUILT_IN))
    assert [run.status for run in runs] == ["ok", "ok"]
    rows = csv.DictReader(Path("out/tables/blocking.csv").read_text(encoding="utf-8").splitlines())
    assert [(row["setting"], int(row["candidates"]), round(float(row["pair completeness"]), 2)) for row in rows] == [
        ("rank ≤ 1", 3, 1),
        ("rank ≤ 2", 7, 1),
        ("rank ≤ 3", 9, 1),
        ("length=3", 2, 0.67),
    ]
    lead = "the pair completeness on 6 records of a+b is 1.000 for embedding_top_k and 0.667 for mine."
    assert lead in html.unescape(Path("out/report.html").read_text(encoding="utf-8"))
