"""What makes a run another run, and what it may say of its settings. No process is started."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from erbench.experiments.report.result_rows import rows_of
from erbench.experiments.runner import redacting
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.imported_code import Inventory
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.planning import planned_runs
from erbench.experiments.runner.study import find_study

TOOL = """
import polars as pl
from erbench.experiments.runner.tool import tool

@tool(takes="files")
def mine(folder, files, out, **options): ...

def made(records, seed, **options):
    return pl.DataFrame({"id": range(records), "name": "Ann"})
"""
LEARNED = {"study": "learned", "dataset": {"path": "a.csv", "gold": "a.csv"}}
URI = "postgresql://eva:xyzzy@db.example/crm"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write("planned_tool.py", TOOL)
    write("a.csv", "id,name,cluster\n1,Ann,x\n2,Ann,x\n")


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr(redacting, "cache_folder", lambda: tmp_path / "cache")
    yield
    redacting._salt.cache_clear()


def planned(settings=LEARNED, **entry):
    """The runs that a new command would plan for a config file with this entry under `algorithms`."""
    redacting._salt.cache_clear()
    entry = entry if {"command", "function"} & entry.keys() else {"function": "planned_tool:mine", **entry}
    defaults = [{"override /algorithm": []}, {"override /rules": []}]
    config = {"defaults": defaults, "name": "mine", "records": 2, "algorithms": {"mine": entry}, **settings}
    Path("study/experiment").mkdir(parents=True, exist_ok=True)
    Path("study/experiment/mine.yaml").write_text("# @package _global_\n" + yaml.safe_dump(config))
    experiment = compose(["experiment=mine"], Path("study"))
    return [run for run, _ in planned_runs(find_study(experiment.study)(experiment), Path.cwd(), Inventory())]


@pytest.mark.parametrize(
    ("name", "values", "is_hidden"),
    [("max_tokens", (2, 50), False), ("tokenizer", "ab", False), ("pad_token", "ab", True), ("password", (1, 2), True)],
)
def test_any_changed_option_makes_a_run_new(name, values, is_hidden):
    [first], [again], [other] = (planned(options={name: values[number]}) for number in (0, 0, 1))
    assert first.key == again.key != other.key
    assert (first.declared["options"] != {name: values[0]}) == is_hidden


def test_a_guess_of_a_secret_cannot_be_tested_without_the_salt(write):
    write("xyzzy.txt", "xyzzy")
    [first] = planned(options={"password_file": "xyzzy.txt"})
    assert Path("cache/salt").stat().st_mode & 0o077 == 0
    Path("cache/salt").unlink()
    [second] = planned(options={"password_file": "xyzzy.txt"})
    assert first.key != second.key
    assert first.versions["files"] != second.versions["files"]
    assert first.declared["options"] != second.declared["options"]


def test_without_a_cache_a_run_with_a_secret_is_always_new(write):
    write("cache", "a file")
    assert planned(options={"secret": "a"})[0].key != planned(options={"secret": "a"})[0].key


@pytest.mark.parametrize(
    ("entry", "runs"),
    [
        ({"options": {"sources": [{"address": URI}, {"apiKey": "xyzzy"}]}}, 1),
        ({"grid": {"api_token": ["xyzzy1", "xyzzy2"], "address": [URI]}}, 2),
        ({"command": ["sh", f"--database={URI}", "{input}", "{out}"]}, 1),
    ],
    ids=["options", "grid", "command"],
)
def test_no_secret_of_a_competitor_is_recorded(entry, runs):
    records = [asdict(run) for run in planned(**entry)]
    assert len({record["algorithm"] for record in records}) == runs
    assert "xyzzy" not in json.dumps(records)


def test_no_secret_of_a_generator_is_recorded():
    settings = {
        "cases": {"name": {"features": {"name": ["name"]}}},
        "dataset": {"kind": "planned_tool:made", "options": {"address": URI}},
        "sweep": {"cases": ["name"], "options": {"other": [URI]}},
    }
    records = [asdict(run) for run in planned(settings, function="erbench.algorithms.indexed:indexed")]
    assert len(records) == 2
    assert "xyzzy" not in json.dumps(records)


@pytest.mark.parametrize(
    "entry",
    [
        {"command": ["sh", "match.sh", "--model=model.json", "x" * 5000, "{input}", "{out}"]},
        {"options": {"script": "match.sh", "model": "model.json"}},
    ],
    ids=["command", "function"],
)
def test_a_key_covers_named_files_and_depends_on(entry, write):
    watched, keys = ["match.sh", "model.json", "lib/deep/names.js"], []
    for name in watched:
        write(name, "1")
    for edited in ["unrelated.txt", "lib/__pycache__/names.pyc", *watched]:
        write(edited, "2")
        keys += [run.key for run in planned(**entry, depends_on=["lib"])]
    assert [keys.index(key) for key in keys] == [0, 0, 2, 3, 4]


@pytest.mark.parametrize(("options", "status"), [({}, "ok"), ({"pipeline": {"pipes": ["top_k"]}}, "wrong")])
def test_the_repeats_of_a_learned_tool_may_differ_unless_it_runs_a_pipeline(options, status):
    runs = planned(LEARNED | {"size": {"repeats": 2}}, options=options)
    for run, f1 in zip(runs, (0.5, 1.0), strict=True):
        run.status, run.fingerprint, run.scores = "ok", str(f1), {"pairwise": {"precision": 1, "recall": f1, "f1": f1}}
    judge(runs)
    assert [run.status for run in runs] == [status] * 2
    if status == "ok":
        _, quality = find_study("learned").tables(rows_of(runs))
        assert [row[quality.header.index("F1")].value for row in quality.rows] == [0.75]
