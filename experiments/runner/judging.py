"""Which finished runs are right."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from erbench.experiments.runner.runs_file import Run


def judge(runs: Sequence[Run]) -> None:
    """Set `status` and `checked_by` of each run that gave an answer.

    The reference is the oracle's answer, or else the one that the most algorithms gave. An algorithm that the oracle
    has caught out has no vote, and a tie proves nobody right.
    """
    finished = [run for run in runs if run.fingerprint]
    caught_out = {run.algorithm for run in finished if run.oracle not in (None, run.fingerprint)}
    by_question: defaultdict[tuple[object, ...], list[Run]] = defaultdict(list)
    for run in finished:
        by_question[run.data_digest, run.case, run.config.get("rules")].append(run)

    for rivals in by_question.values():
        oracle = next((run.oracle for run in rivals if run.oracle), None)
        voters = [run for run in rivals if run.algorithm not in caught_out] or rivals
        reference = oracle or _plurality(voters)
        for run in rivals:
            run.status = "ok" if run.fingerprint == reference else "wrong"
            has_rival = any(voter.algorithm != run.algorithm for voter in voters)
            run.checked_by = "oracle" if oracle else "other algorithms" if has_rival else "nothing"


def _plurality(runs: Sequence[Run]) -> str | None:
    votes = Counter(fingerprint for _, fingerprint in {(run.algorithm, run.fingerprint) for run in runs})
    (winner, most), *others = votes.most_common(2)
    return None if others and others[0][1] == most else winner
