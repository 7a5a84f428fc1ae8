"""An algorithm, a peer or a study is one new file and one config: those of docs/extending.md."""

import csv
import re
from pathlib import Path

import pytest

from erbench.experiments.runner.runs_file import read_runs

pytestmark = pytest.mark.slow
PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?s)```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE))


@pytest.fixture
def run_with(write, command, tmp_path):
    """Run an experiment in a folder that has nothing but these two examples."""

    def run_with(code, config, *overrides):
        for name in (code, config):
            write(name, EXAMPLES[name])
        done = command("run", "--config-dir", "study", *overrides, "out=out")
        assert done.returncode == 0, done.stdout + done.stderr
        return read_runs(tmp_path / "out/runs.jsonl")

    return run_with


@pytest.mark.parametrize(("code", "name"), [("mine.py", "by-table"), ("graphs.py", "networkx")])
def test_an_algorithm_or_a_peer(code, name, run_with):
    ssn = "rules=[]", "+cases.ssn={features: {ssn: [ssn]}}"
    runs = run_with(code, f"study/algorithm/{name}.yaml", f"algorithm=[indexed,{name}]", *ssn, "records=500")
    assert [(run.algorithm, run.status, run.checked_by) for run in runs] == [
        ("indexed", "ok", "oracle"),
        (name, "ok", "oracle"),
    ]
    assert runs[1].entities < 500


def test_a_study_with_its_own_table_and_figure(run_with, command, tmp_path):
    runs = run_with("head_count.py", "study/experiment/head_count.yaml", "experiment=head_count")
    out = tmp_path / "out"
    rows = list(csv.DictReader((out / "tables/head-count.csv").read_text().splitlines()))
    assert [(row["tool"], row["records"]) for row in rows] == [("by-name", "1000"), ("by-name", "4000")]
    assert [float(row["counted / true"]) for row in rows] == [run.scores["ratio"] for run in runs]
    assert all(0.5 < run.scores["ratio"] < 2 for run in runs)
    assert "counted / true" in (out / "figures/head-count.svg").read_text()
    page = (out / "report.html").read_text()
    assert "<h2>Head count</h2>" in page
    assert "<figcaption>Head count</figcaption>" in page

    assert "erbench report --study" in command("report", "out").stderr
    assert "<h2>Head count</h2>" not in (out / "report.html").read_text()
    assert command("report", "out", "--study", "head_count:HeadCount").returncode == 0
    assert (out / "report.html").read_text() == page
