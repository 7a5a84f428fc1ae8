"""What a run's clocks leave out, and what it records of its making."""

import subprocess
from pathlib import Path

import pytest

from erbench.core.compiling.kernel_caches import SECOND_CACHE
from erbench.core.provenance import git_commit
from erbench.errors import InputError
from erbench.experiments.report.cost_answers import fairness_answers
from erbench.experiments.report.result_rows import rows_of
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.running import run_experiment

COMPILES = """
import polars as pl
from erbench.core.kernels import kernel
from erbench.experiments.runner.tool import tool

@kernel
def doubled(number):
    return 2 * number

@tool(takes="files")
def alone(folder, files, out):
    doubled(1)
    pl.read_parquet(files[0]).select("id", entity="id").write_parquet(out)
    return {"counters": {"compilations": doubled.compilations}}
"""
MALFORMED = """
import polars as pl
from erbench.experiments.runner.tool import tool

@tool(takes="files")
def answer(folder, files, out, flaw):
    if flaw == "crash":
        raise OSError("postgresql://eva:xyzzy@db.example/crm")
    right = pl.read_parquet(files[0]).select("id", entity=1)
    table = {"column": right.drop("entity"), "ids": right.with_columns(id="x" + pl.col("id"))}.get(flaw, right)
    (table.write_csv if flaw == "text" else table.write_parquet)(out)
"""
LEARNED = "experiment=quality", "algorithm=[]", "dataset.path=a.csv", "dataset.gold=a.csv", "size.repeats=1"


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["empty", "a.csv"], ids=["a cold cache", "a cache that cannot be written"])
def test_no_recorded_run_has_compiled_a_kernel(cache, write, commit, monkeypatch, tmp_path):
    commit({"compiles.py": COMPILES})
    write("a.csv", "id,name,cluster\n1,Ann,x\n2,Ann,x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    [run] = run_experiment(compose([*LEARNED, "+algorithms.mine.function=compiles:alone"]), lambda *_: None)
    assert (run.status, run.counters, run.has_compiled) == ("ok", {"compilations": 0}, False), run.error
    assert (run.commit, "processor" in run.machine, run.process_user_seconds > 0) == (git_commit(), True, True)


@pytest.mark.slow
def test_a_run_that_compiles_in_every_attempt_is_marked(write):
    write("a.csv", "id,name,cluster\n1,Ann,x\n2,Ann,x\n")
    write("compiles.sh", f'mkdir -p "${SECOND_CACHE}"; mktemp "${SECOND_CACHE}/XXXXXX"; echo 1 >> attempts')
    entry = "+algorithms.mine.command=[sh,compiles.sh,'{input}','{out}']"
    [run] = run_experiment(compose([*LEARNED, entry]), lambda *_: None)
    assert (run.has_compiled, Path("attempts").read_text()) == (True, "1\n" * 3)
    assert [*fairness_answers(rows_of([run]))] == [
        "The time and memory of mine include compiling, which every attempt did anew."
    ]


@pytest.mark.slow
def test_a_malformed_answer_fails_its_run_and_no_other(write, monkeypatch, tmp_path):
    write("malformed.py", MALFORMED)
    write("a.csv", "id,name,cluster\n1,Ann,x\n2,Ann,x\n")
    monkeypatch.syspath_prepend(tmp_path)
    entry = "+algorithms.mine={function: 'malformed:answer', grid: {flaw: [column, text, ids, crash, none]}}"
    runs = run_experiment(compose([*LEARNED, entry]), lambda *_: None)
    assert [(run.status, bool(run.fingerprint)) for run in runs] == [*[("failed", False)] * 4, ("ok", True)]
    assert runs[0].error == "its answer needs the columns `id` and `entity`"
    assert runs[1].error.startswith("its answer cannot be read: ")
    assert runs[3].error == "OSError: postgresql://eva@db.example/crm"


def test_a_truth_that_the_data_lacks_is_refused_and_fails_no_run():
    settings = "algorithm=indexed", "rules=case1", "records=10", "dataset.truth.case1=persons"
    with pytest.raises(InputError, match=r"dataset\.truth\.case1: clients has no column 'persons'"):
        run_experiment(compose(settings), lambda *_: None)


def test_the_commit_is_whole_and_says_whether_files_differ_from_it(commit):
    assert git_commit() is None
    commit({"README": ""})
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "tag", "-m", "One", "v1"], check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert git_commit() == head
    Path("README").write_text("More")
    assert git_commit() == f"{head}-dirty"
