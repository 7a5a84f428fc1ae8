"""Which finished runs are right."""

import pytest

from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.runs_file import Run


def answered(algorithm, fingerprint, data="large", oracle=None):
    return Run(
        algorithm=algorithm, dataset="d", records=1, case=1, data_digest=data, fingerprint=fingerprint, oracle=oracle
    )


@pytest.mark.parametrize(
    ("runs", "verdicts"),
    [
        ([answered("a", "x")], ["ok, nothing"]),
        ([answered("a", "x"), answered("a", "y")], ["wrong, nothing"] * 2),
        ([answered("a", "x"), answered("a", "x"), answered("b", "y")], ["wrong, other algorithms"] * 3),
        (
            [answered("a", "x"), answered("b", "y"), answered("c", "y")],
            ["wrong, other algorithms", "ok, other algorithms", "ok, other algorithms"],
        ),
        ([answered("a", "x", oracle="y"), answered("b", "x", oracle="y")], ["wrong, oracle"] * 2),
        (
            [answered("a", "x", "small", oracle="y"), answered("a", "x"), answered("b", "y")],
            ["wrong, oracle", "wrong, other algorithms", "ok, nothing"],
        ),
    ],
)
def test_judging(runs, verdicts):
    judge(runs)
    assert [f"{run.status}, {run.checked_by}" for run in runs] == verdicts
