"""The experiments of the paper, and their reports."""

import csv
from pathlib import Path

import pytest

import erbench
from erbench import configs
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.running import run_experiment
from erbench.experiments.runner.runs_file import read_runs

# Each takes minutes as it is, or has a test of its own.
ELSEWHERE = {"quickstart", "peers", "cluster", "own", "regression"} | {
    "quality",
    "robustness",
    "ablation",
    "million",
    "blocking",
    "supervised",
    "clustering",
    "ddup",
    "balancer",
    "cleaning",
    "components",
    "detection",
    "scale",
}


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def table(folder, name):
    return list(csv.DictReader(Path(folder, "tables", f"{name}.csv").read_text().splitlines()))


@pytest.mark.parametrize("name", sorted(configs.group("experiment").keys() - ELSEWHERE))
def test_every_experiment_runs_at_size_smoke(name, java):
    runs = erbench.run(f"experiment={name}", "size=smoke", "size.timeout=600", "out=out")
    assert {run.status for run in runs} == {"ok"}
    assert "nothing" not in {run.checked_by for run in runs}
    figures = {path.name for path in Path("out/figures").iterdir()}
    assert {Path(figure).suffix for figure in figures} == {".svg", ".pdf"}
    if name == "algorithms":
        assert len({run.algorithm for run in runs}) == 9
    if name == "distribution":
        assert "entity-sizes-clients-case-7-20000-records.svg" in figures
        assert sum(size * count for size, count in runs[0].entity_sizes) == 20_000
    if name == "entity_size":
        assert {run.case for run in runs} == set(range(1, 10))
        chains = [row for row in table("out", "entity-size") if "chains" in row["data"] and row["rounds"]]
        assert [int(row["largest, s"]) for row in chains] == [2, 4, 8, 16]
        assert all(int(row["largest, s"]) / 2 < int(row["rounds"]) <= int(row["largest, s"]) for row in chains)


@pytest.mark.parametrize(
    "overrides",
    [
        "quality",
        "robustness",
        "ablation",
        "million",
        "ddup cluster=local cluster.workers=[]",
    ],
)
def test_the_studies_of_learned_deduplication(overrides, java):
    runs = erbench.run(*f"experiment={overrides} size=smoke size.timeout=600 out=out".split())
    assert {run.status for run in runs} == {"ok"}
    assert min(float(row["F1"]) for row in table("out", "quality")) > 0.9


@pytest.mark.parametrize(
    ("overrides", "tools"), [("supervised budgets=[all] size.repeats=1", 1), ("clustering records=500", 6)]
)
def test_the_studies_of_one_step(overrides, tools):
    runs = erbench.run(*f"experiment={overrides} size=smoke size.timeout=600 out=out".split())
    assert [run.status for run in runs] == ["ok"] * tools
    assert min(run.scores["pairwise"]["f1"] for run in runs) > 0.9


def test_pandera_flags_the_cells_that_the_engines_do(java):
    runs = erbench.run(
        "experiment=cleaning", "size=smoke", "+dataset.options.errors=0.05", "~algorithms.spark", "out=out"
    )
    assert [(run.status, run.checked_by) for run in runs] == [("ok", "other algorithms")] * 4
    assert {(row["missed"], row["sound rows flagged"]) for row in table("out", "cleaning")} == {("0", "0")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "experiment=cleaning ~algorithms.spark ~algorithms.mapreduce ~algorithms.serial ~algorithms.local",
        "experiment=peers algorithm=[splink,recordlinkage] rules=case1",
    ],
)
def test_a_peer_takes_no_path_for_a_pattern(overrides):
    experiment = compose([*overrides.split(), "size=smoke", "records=100", "out='take [2]'"])
    assert {(run.status, run.error) for run in run_experiment(experiment, lambda *_: None)} == {("ok", None)}


def test_detection_is_scored_by_cell(write):
    times = "flight,sched_dep_time,act_dep_time,sched_arr_time,act_arr_time\n" + "a,{},1:00 a.m.,1:00 a.m.,{}\n" * 15
    write("sets/flights/clean.csv", times.format(*["2:00 a.m.", "3:00 a.m."] * 15))
    write("sets/flights/dirty.csv", times.format("", "4:00 a.m.", *["2:00 a.m.", "4:00 a.m."] * 14))
    [run] = erbench.run("experiment=detection", "dataset.path=sets", "sets=[flights]", "~algorithms.serial", "out=out")
    assert (
        run.scores["detection"]
        == run.scores["fixes"]
        == pytest.approx({"precision": 1, "recall": 1 / 16, "f1": 2 / 17})
    )


def test_replicas_scale_the_entities_and_the_limit_gives_no_answer():
    one, limit, two, _ = erbench.run(
        "experiment=scale", "size=smoke", "rules=[case7]", "algorithm=[indexed,limit]", "out=out"
    )
    assert (two.entities, limit.status, limit.fingerprint) == (2 * one.entities, "ok", None)


def test_your_own_file_is_a_data_set_like_any_other(write):
    write("my clients.csv", "Title\n\nNo;Full Name\n" + "".join(f"{n};name {n // 2}\n" for n in range(40)))
    write("rules.yaml", "id: No\nsources: {my clients: {name: Full Name}}\nfeatures: {f: [name]}")
    own = "experiment=own", "dataset.path='my clients.csv'", "cases.own=rules.yaml", "algorithm=indexed"
    assert [(run.dataset, run.records, run.entities, run.checked_by) for run in erbench.run(*own)] == [
        ("my clients", 40, 20, "oracle")
    ]
    runs = erbench.run(*own, "records=[10,120]", "dataset.sample_by=name")
    assert [(run.records, run.entities) for run in runs] == [(10, 5), (120, 60)]


def test_a_kept_data_set_that_has_changed_is_made_again():
    [first] = erbench.run("algorithm=indexed", "records=100", "out=one", "data_dir=data")
    [path] = Path("data").glob("*.parquet")
    erbench.generate("clients", 50, out=path)
    path.write_bytes(path.read_bytes()[:-99])
    [second] = erbench.run("algorithm=indexed", "records=100", "out=two", "data_dir=data")
    assert (second.data, second.fingerprint) == (first.data, first.fingerprint)


def test_hydras_flags(command):
    assert "name: distribution" in command("run", "experiment=distribution", "--cfg", "job").stdout
    done = command("run", "--multirun", "algorithm=indexed", "records=50", "dataset.seed=1,2", "out=out")
    assert done.returncode == 0, done.stderr
    assert [read_runs(Path(f"out/{job}/runs.jsonl"))[0].data["parameters"]["seed"] for job in (0, 1)] == [1, 2]
