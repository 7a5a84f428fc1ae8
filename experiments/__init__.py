"""The harness: plan the runs of an experiment, run each in its own process, judge them, and report."""

from typing import TYPE_CHECKING

# The process of every run imports this package, and its start-up may be timed.
if TYPE_CHECKING:
    from erbench.experiments.runner.runs_file import Run


def run(*overrides: str) -> "list[Run]":
    """Run an experiment as `erbench run` does with these Hydra overrides, and return its runs.

    It writes `runs.jsonl` and `report.html` into the experiment's `out`, and skips the runs that are already there.
    A wrong answer, a crash or a limit is a run's `status`. Bad settings raise `InputError` before the first run.

    >>> [only] = run("algorithm=indexed", "rules=case1", "records=100", "out=tiny")
    >>> only.algorithm, only.records, only.status, only.checked_by
    ('indexed', 100, 'ok', 'oracle')
    """
    from erbench.experiments.report.page import write_report
    from erbench.experiments.runner.composing import compose
    from erbench.experiments.runner.running import run_experiment

    return run_experiment(compose(overrides), write_report)
