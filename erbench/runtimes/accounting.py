"""Checks that a run lost nothing between its jobs. A file system that workers do not share can lose data silently."""

from erbench.errors import JobError


def check_count(what: str, actual: int, expected: int) -> None:
    """Raise `JobError` unless as many things were found as expected. `what` names them, as in "rows in the output"."""
    if actual != expected:
        raise lost_data(f"There are {actual:,} {what}, and there should be {expected:,}.")


def lost_data(evidence: str) -> JobError:
    """The error to raise when a run's counts do not add up. `evidence` is a sentence that says which."""
    return JobError(
        f"{evidence} So the run was stopped, with no result. "
        "Check that the driver and all workers share --scratch and the output's folder, and run it again."
    )
