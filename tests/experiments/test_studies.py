"""The experiments of the paper, and their reports."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import erbench
from erbench import configs
from erbench.experiments.records import Run, read_runs, write_runs
from erbench.experiments.report import write_report
from erbench.experiments.report.tables import Table

RESULTS = Path(__file__).parents[2] / "results"
# Each takes minutes as it is, or has a test of its own.
ELSEWHERE = {"quickstart", "peers", "cluster", "own", "regression"} | {
    "quality",
    "robustness",
    "million",
    "ddup",
    "cleaning",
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


@pytest.mark.parametrize("overrides", ["quality", "robustness", "million", "ddup cluster=local cluster.workers=[]"])
def test_the_studies_of_learned_deduplication(overrides, java):
    runs = erbench.run(*f"experiment={overrides} size=smoke size.timeout=600 out=out".split())
    assert {run.status for run in runs} == {"ok"}
    assert min(float(row["F1"]) for row in table("out", "quality")) > 0.9


def test_pandera_flags_the_cells_that_the_engines_do(java):
    runs = erbench.run(
        "experiment=cleaning", "size=smoke", "+dataset.options.errors=0.05", "~algorithms.spark", "out=out"
    )
    assert [(run.status, run.checked_by) for run in runs] == [("ok", "other algorithms")] * 4
    assert {(row["missed"], row["sound rows flagged"]) for row in table("out", "cleaning")} == {("0", "0")}


def test_detection_is_scored_by_cell(write):
    times = "flight,sched_dep_time,act_dep_time,sched_arr_time,act_arr_time\n" + "a,{},1:00 a.m.,1:00 a.m.,{}\n" * 3
    write("sets/flights/clean.csv", times.format(*["2:00 a.m.", "3:00 a.m."] * 3))
    write("sets/flights/dirty.csv", times.format("", "4:00 a.m.", *["2:00 a.m.", "4:00 a.m."] * 2))
    [run] = erbench.run("experiment=detection", "dataset.path=sets", "sets=[flights]", "~algorithms.serial", "out=out")
    assert run.scores["detection"] == run.scores["fixes"] == {"precision": 1, "recall": 0.25, "f1": 0.4}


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
    [path] = Path("data").iterdir()
    erbench.generate("clients", 50, out=path)
    path.write_bytes(path.read_bytes()[:-99])
    [second] = erbench.run("algorithm=indexed", "records=100", "out=two", "data_dir=data")
    assert (second.data, second.fingerprint) == (first.data, first.fingerprint)


def test_hydras_flags(command):
    assert "name: distribution" in command("run", "experiment=distribution", "--cfg", "job").stdout
    done = command("run", "--multirun", "algorithm=indexed", "records=50", "dataset.seed=1,2", "out=out")
    assert done.returncode == 0, done.stderr
    assert [read_runs(Path(f"out/{job}/runs.jsonl"))[0].data["parameters"]["seed"] for job in (0, 1)] == [1, 2]


def timed(algorithm, records, seconds, machine="a", **more):
    facts = {
        "status": "ok",
        "fingerprint": f"of {records}",
        "entities": 1,
        "peak_mb": 9.0,
        "key": f"{algorithm}{records}{machine}",
    }
    facts |= {"data_digest": str(records), "machine": {"name": machine}, "config": {"experiment": "e"}, **more}
    return Run(algorithm=algorithm, dataset="d", records=records, case=1, seconds=seconds, **facts)


def test_growth_is_fitted_to_the_largest_inputs_that_ended_ok():
    runs = [timed("square", 1, 9.0), *(timed("square", n, n * n / 1e3) for n in (10, 100, 1000))]
    runs.append(timed("square", 10_000, 60.0, status="timeout", fingerprint=None, error="past the limit"))
    write_runs(Path("out/runs.jsonl"), runs)
    write_report(Path("out"))
    [row] = table("out", "growth")
    assert (float(row["exponent of time"]), row["limit"]) == (pytest.approx(2), "timeout at 10,000")
    assert [row["cause"] for row in table("out", "runs-that-did-not-end-ok")] == ["past the limit"]

    Path("out/tables/mine.csv").touch()
    write_runs(Path("out/runs.jsonl"), runs[:1])
    write_report(Path("out"))
    assert {path.stem for path in Path("out/tables").iterdir()} == {"runs", "mine"}


def test_runs_of_several_machines_check_each_other_and_are_not_pooled(command):
    write_runs(Path("a/runs.jsonl"), [timed("x", 10, 1.0), timed("y", 10, 2.0)])
    write_runs(Path("b/runs.jsonl"), [timed("x", 10, 3.0, "b"), replace(timed("z", 10, 0.1, "b"), fingerprint="other")])
    assert "with --out" in command("report", "a", "b").stderr
    assert "would be lost" in command("report", "a", "--out", "b").stderr
    assert command("report", "a", "b", "--out", "both").returncode == 0
    assert [(row["algorithm"], row["status"], row["seconds"]) for row in table("both", "runs")] == [
        ("x (a)", "ok", "1.0"),
        ("y (a)", "ok", "2.0"),
        ("x (b)", "ok", "3.0"),
        ("z (b)", "wrong", "0.1"),
    ]
    assert "z (b)" not in Path("both/figures/time-d-case-1.svg").read_text()


def test_a_cell_stays_text_in_every_format():
    exported = Table("t", ["name", "n"], [["=1+1", -2.5], ["a|b_c\n<i> 5% \\x", 1234]])
    assert exported.csv() == 'name,n\n\'=1+1,-2.5\n"a|b_c\n<i> 5% \\x",1234\n'
    assert exported.markdown().splitlines()[3] == r"| a\|b\_c \<i\> 5% \\x | 1,234 |"
    assert (
        exported.latex().splitlines()[5]
        == r"a\textbar{}b\_c \textless{}i\textgreater{} 5\% \textbackslash{}x & 1,234 \\"
    )


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in RESULTS.glob("*/runs.jsonl")), ids=lambda path: path.name
)
def test_the_recorded_tables_are_those_of_the_recorded_runs(folder):
    Path("out").mkdir()
    shutil.copy(folder / "runs.jsonl", "out")
    write_report(Path("out"))
    for path in Path("out/tables").glob("*.md"):
        assert path.read_text() == (folder / "tables" / path.name).read_text()
    assert not {"wrong", "failed"} & {run.status for run in read_runs(folder / "runs.jsonl")}
