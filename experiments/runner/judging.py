"""Which finished runs are right."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import multimode

from erbench.experiments.runner.runs_file import Run

_BUILT_IN = "erbench.algorithms."
"""The start of the functions that erbench's own tests hold to the oracle."""


def judge(runs: Sequence[Run]) -> None:
    """Set `status` and `checked_by` of each run that gave an answer.

    The reference is the oracle's answer. Without one, it comes from the first of these that ran: the algorithms that
    the user named, the built-in ones, and those that gave the oracle's answer on another input under the same rules.
    Each function among them has one vote, and a tie proves nobody right. With none of them, all must agree. An
    algorithm that the oracle has caught out never counts. Nor does an approximate one, which is not judged either.
    """
    for run in runs:
        if run.against_reference:
            run.checked_by = "oracle" if run.oracle else "other algorithms"
    finished = [run for run in runs if run.fingerprint and run.must_agree]
    caught_out = {_competitor(run) for run in finished if run.oracle not in (None, run.fingerprint)}
    vouched = {(_competitor(run), _task(run)) for run in finished if run.oracle == run.fingerprint}
    by_question: defaultdict[Hashable, list[Run]] = defaultdict(list)
    for run in finished:
        by_question[run.data_digest, _task(run)].append(run)

    for rivals in by_question.values():
        oracle = next((run.oracle for run in rivals if run.oracle), None)
        credible = [run for run in rivals if _competitor(run) not in caught_out] or rivals
        voters = (
            [run for run in credible if run.declared["reference"]]
            or [run for run in credible if run.declared["function"].startswith(_BUILT_IN)]
            or [run for run in credible if (_competitor(run), _task(run)) in vouched]
        )
        votes = {(run.declared["function"], run.fingerprint) for run in voters}
        answers = multimode(fingerprint for _, fingerprint in votes) or {run.fingerprint for run in credible}
        references = {oracle} if oracle else set(answers)
        for run in rivals:
            run.status = "ok" if references == {run.fingerprint} else "wrong"
            has_rival = any(other.algorithm != run.algorithm for other in credible)
            run.checked_by = "oracle" if oracle else "other algorithms" if has_rival else "nothing"


def _competitor(run: Run) -> Hashable:
    return run.algorithm, run.declared["function"], repr(run.declared["options"]), run.versions.get("code")


def _task(run: Run) -> Hashable:
    return run.case, run.config["rules"]
