"""The report of recorded runs."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from erbench.experiments.report.page import write_report
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import ResultRow, plotted
from erbench.experiments.runner.runs_file import Run, read_runs, write_runs

RESULTS = Path(__file__).parents[3] / "results"


@pytest.fixture(autouse=True)
def in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def table(folder, name):
    return list(csv.DictReader(Path(folder, "tables", f"{name}.csv").read_text().splitlines()))


def test_only_right_answers_are_plotted():
    endings = [(1, "ok"), (2, "wrong"), (3, "timeout"), (4, "ok"), (4, "wrong")]
    rows = [ResultRow([Run(algorithm="a", dataset="d", records=n, case=1, status=status)]) for n, status in endings]
    assert plotted(rows) == rows[:1]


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


@pytest.mark.slow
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
    exported = ReportTable("t", ["name", "n"], [["=1+1", -2.5], ["a|b_c\n<i> 5% \\x", 1234]])
    assert exported.csv() == 'name,n\n\'=1+1,-2.5\n"a|b_c\n<i> 5% \\x",1234\n'
    assert exported.markdown().splitlines()[3] == r"| a\|b\_c \<i\> 5% \\x | 1,234 |"
    assert (
        exported.latex().splitlines()[5]
        == r"a\textbar{}b\_c \textless{}i\textgreater{} 5\% \textbackslash{}x & 1,234 \\"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in RESULTS.glob("*/runs.jsonl")), ids=lambda path: path.name
)
def test_the_recorded_tables_are_those_of_the_recorded_runs(folder):
    Path("out").mkdir()
    shutil.copy(folder / "runs.jsonl", "out")
    write_report(Path("out"))
    assert sorted(Path("out/.report-files").read_text().split()) == sorted(
        (folder / ".report-files").read_text().split()
    )
    for path in Path("out/tables").glob("*.md"):
        assert path.read_text() == (folder / "tables" / path.name).read_text()
    assert not {"wrong", "failed"} & {run.status for run in read_runs(folder / "runs.jsonl")}


def test_a_study_that_only_the_runs_name_is_not_imported(write, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    write("strangers.py", "open('imported', 'w').close()\nfrom erbench.experiments.runner.study import Study\n")
    write_runs(Path("out/runs.jsonl"), [timed("x", 10, 1.0, config={"study": "strangers:Study", "figures": []})])
    [note] = write_report(Path("out"))
    assert "'strangers:Study' are left out" in note
    assert "are left out" in Path("out/report.html").read_text()
    assert [row["algorithm"] for row in table("out", "runs")] == ["x"]
    assert not Path("imported").exists()

    assert write_report(Path("out"), ["strangers:Study"]) == []
    assert Path("imported").exists()
