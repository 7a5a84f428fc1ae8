"""`compare`, and the gate that it makes."""

import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import erbench
from erbench.experiments.runner.runs_file import Run, read_runs, write_runs

GATE = (
    "experiment=regression",
    "size=smoke",
    "algorithm=indexed",
    "rules=[case7]",
    "records=1000",
)
BASE = Run(
    algorithm="a", dataset="d", records=9, case=1, status="ok", seconds=1.0, peak_mb=100.0, fingerprint="f",
    comparisons=1000, counters={"rounds": 20}, data_digest="x", data={"faker": "1"},
)  # fmt: skip


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)


def compared(base, new):
    write_runs(Path("base/runs.jsonl"), base)
    write_runs(Path("new/runs.jsonl"), new)
    return erbench.compare("base", "new")


@pytest.mark.slow
def test_the_gate_passes_the_same_code_and_fails_a_wrong_answer_and_extra_work(command):
    erbench.run(*GATE, "out=base", "data_dir=data")
    planted = {
        "erbench.algorithms.indexed:indexed": (0, "## erbench: no regression"),
        "plugins:forgets_a_feature": (1, "the fingerprint changed"),
        "plugins:works_more": (1, "comparisons grew"),
    }
    for function, (code, text) in planted.items():
        erbench.run(*GATE, "out=new", "data_dir=data", f"algorithms.indexed.function={function}")
        done = command("compare", "base", "new")
        assert (done.returncode, text in done.stdout) == (code, True), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"comparisons": 1050, "counters": {"rounds": 21}, "seconds": 99.0}, None),
        ({"comparisons": 10}, None),
        ({"comparisons": 1051}, "comparisons grew from 1,000 to 1,051"),
        ({"counters": {"rounds": 22}}, "rounds grew from 20 to 22"),
        ({"counters": {}}, "rounds are no longer counted"),
        ({"fingerprint": "g"}, "the fingerprint changed"),
        ({"status": "timeout", "fingerprint": None}, "it now ends timeout"),
        ({"algorithm": "b"}, "the run is missing"),
        ({"data_digest": "y", "data": {"faker": "2"}}, "the data differs (in its faker)"),
    ],
)
def test_what_is_a_regression(changes, finding):
    findings = compared([BASE], [replace(BASE, **changes)]).findings
    assert [finding in found for found in findings] == [True] * bool(finding)


@pytest.mark.parametrize(("status", "is_finding"), [("wrong", True), ("failed", True), ("timeout", False)])
def test_only_a_limit_may_be_met_on_both_sides(status, is_finding):
    findings = compared([replace(BASE, status=status)], [replace(BASE, status=status, fingerprint="g")]).findings
    assert findings == [f"a, case 1, 9 of d: it ends {status} on both sides"] * is_finding


def test_a_randomised_tool_is_not_held_to_its_fingerprints():
    one, other, third = (replace(BASE, fingerprint=fingerprint) for fingerprint in "fgh")
    assert compared([one, other], [third, one]).findings == []


def scored(recall, precision=1.0, true_f1=0.8, **more):
    facts = {"fingerprint": str(recall), "config": {"algorithm": {"approximate": True}}}
    facts |= {"against_reference": {"precision": precision, "recall": recall}, "scores": {"pairwise": {"f1": true_f1}}}
    return replace(BASE, **facts | more)


@pytest.mark.parametrize(
    ("new", "finding"),
    [
        ([scored(0.76)], None),
        ([scored(0.9)], None),
        ([scored(0.1), scored(0.77), scored(0.78)], None),
        ([scored(0.75)], "recall against the reference fell from 0.7700 to 0.7500"),
        ([scored(0.77, precision=0.5)], "F1 against the reference fell"),
        ([scored(0.77, true_f1=0.7)], "pairwise F1 fell from 0.8000 to 0.7000"),
        ([scored(0.77, scores=None)], "pairwise F1 is no longer measured"),
    ],
)
def test_the_gate_on_quality(new, finding):
    assert [finding in found for found in compared([scored(0.77)], new).findings] == [True] * bool(finding)


def test_the_tolerance_can_be_set(command):
    assert compared([scored(0.77)], [scored(0.7)]).table.rows[0][-1] == "0.770 → 0.700"
    assert erbench.compare("base", "new", tolerance=0.1).findings == []
    assert command("compare", "base", "new", "--tolerance", "0.1").returncode == 0


def test_the_jobs_of_a_multirun_are_not_pooled():
    def jobs(*counts):
        settings = ({"algorithm": {"options": {"window": window}}} for window in (2, 9))
        return [replace(BASE, comparisons=n, config=config) for n, config in zip(counts, settings, strict=True)]

    findings = compared(jobs(10, 1000), jobs(20, 1000)).findings
    assert findings == ["a (window=2), case 1, 9 of d: comparisons grew from 10 to 20"]


def timed(repeats, trial="t", **factors):
    costs = {"seconds": 1, "user_seconds": 1, "process_seconds": 2, "process_user_seconds": 2, "peak_mb": 100}
    return [
        replace(
            BASE,
            repeat=n,
            trial=trial,
            **{name: cost * factors.get(name, 1) + n / 1000 for name, cost in costs.items()},
        )
        for n in range(repeats)
    ]


@pytest.mark.parametrize(
    ("factors", "finding"),
    [
        ({"user_seconds": 1.4}, "CPU time grew 1.40 times"),
        ({"seconds": 1.3}, "time grew 1.30 times"),
        ({"process_seconds": 2.5}, "process time grew 2.50 times"),
        ({"process_user_seconds": 1.2, "peak_mb": 2}, "process CPU time grew 1.20 times, memory grew 2.00 times"),
        ({"user_seconds": 1.08, "seconds": 0.5}, None),
    ],
)
def test_each_cost_is_judged(factors, finding):
    comparison = compared(timed(3), timed(3, **factors))
    assert comparison.findings == ([f"a, case 1, 9 of d: {finding}"] if finding else [])
    assert not comparison.undecided


def test_costs_are_judged_only_in_runs_that_took_turns():
    comparison = compared(timed(6), timed(6, "another", seconds=15))
    assert (comparison.findings, comparison.undecided, comparison.is_timed) == ([], [], False)


def test_a_revision_that_reports_no_cpu_time_is_judged_by_the_rest():
    base = [replace(run, user_seconds=None) for run in timed(3)]
    [finding] = compared(base, timed(3, user_seconds=2, process_user_seconds=1.5)).findings
    assert finding.endswith(": process CPU time grew 1.50 times")


def test_too_few_repeats_are_no_pass(command):
    compared(timed(1), timed(1, seconds=15))
    done = command("compare", "base", "new")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        3,
        "## erbench: could not tell whether time or memory got worse",
    )


@pytest.mark.slow
def test_each_revision_finds_a_name_by_its_own_configs(command):
    """A revision in which `indexed` lives elsewhere, and has an option that the installed one lacks."""
    shutil.copytree(Path(erbench.__file__).parent, "moved/erbench")
    Path("moved/erbench/algorithms/elsewhere.py").write_text(
        "from dataclasses import replace\n"
        "from erbench.algorithms.indexed import indexed\n"
        "def moved(rules, source, mark): return replace(indexed(rules, source), counters={'mark': mark})\n"
    )
    Path("moved/erbench/configs/algorithm/indexed.yaml").write_text(
        "# @package algorithms.indexed\nfunction: erbench.algorithms.elsewhere:moved\noptions: {mark: 7}\n"
    )
    done = command("compare", "--revisions", "./moved", ".", *GATE, "--most-repeats", "1")
    assert done.returncode == 3, done.stdout + done.stderr
    [base], [new] = (read_runs(Path(f"outputs/compare/{side}/runs.jsonl")) for side in ("base", "new"))
    assert (base.status, base.counters.get("mark"), new.status, new.counters.get("mark")) == ("ok", 7, "ok", None)
    assert base.config["algorithm"]["function"] == "erbench.algorithms.elsewhere:moved"


@pytest.mark.slow
def test_two_git_revisions_take_turns(commit, command, monkeypatch, tmp_path):
    """In a `src` layout, whose working tree is on the path, and with a config of its own."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"), prepend=os.pathsep)
    config = {"study/algorithm/own.yaml": "# @package algorithms.indexed\nfunction: mine:resolve\n"}
    commit(config | {"src/mine/__init__.py": "from plugins import indexed as resolve\n"})
    commit({"src/mine/__init__.py": "from plugins import works_more as resolve\n"})
    settings = *(setting.replace("=indexed", "=own") for setting in GATE), "--most-repeats=2", "--config-dir", "study"
    done = command("compare", "--revisions", "HEAD~1", "HEAD", *settings)
    assert done.returncode == 1, done.stderr
    assert done.stdout.startswith("## erbench: 1 regression\n\n- indexed, case 7, 1,000 of clients: comparisons grew")
    assert "unsure" in done.stdout
    base, new = (read_runs(Path(f"outputs/compare/{side}/runs.jsonl")) for side in ("base", "new"))
    assert len({run.versions["code"] for run in base + new}) == 2
    assert f"The base runs imported mine from {base[0].versions['code']}." in done.stdout
    assert base[0].modules["mine"] != new[0].modules["mine"]
    assert "not a git revision" in command("compare", "--revisions", "HEAD", "nowhere", *settings).stderr


@pytest.mark.slow
def test_revisions_that_supply_no_code_are_refused(commit, command):
    commit({"README": ""})
    done = command("compare", "--revisions", "HEAD", "HEAD", *GATE, "records=50", "--most-repeats=1")
    assert (done.returncode, "HEAD: no run imported any code of it" in done.stderr) == (2, True), done.stderr


def test_a_wide_interval_excuses_no_fall():
    wide = {"intervals": {"pairwise": {"f1": [0.5, 0.9]}}}
    before, after = (replace(BASE, scores={"pairwise": {"f1": f1}, **wide}) for f1 in (0.8, 0.7))
    assert compared([before], [after]).findings == ["a, case 1, 9 of d: pairwise F1 fell from 0.8000 to 0.7000"]


@pytest.mark.slow
def test_the_first_example_of_the_docs_has_the_findings_that_it_shows():
    page = (Path(__file__).parents[3] / "docs/regressions.md").read_text(encoding="utf-8")
    commands, shown = re.findall(r"(?s)```\w+\n(.*?)```", page)[:2]
    for line in commands.splitlines():
        erbench.run(*shlex.split(line)[2:])
    assert erbench.compare("before", "after").markdown() == shown
