"""The outcome of testing a law on a sample."""

from typing import NamedTuple


class Verdict(NamedTuple):
    """The outcome of testing one law on a sample. The law held if there is no `counter_example`."""

    subject: str
    """The name of the feature, or of the user's code, that was tested."""
    law: str
    cases: int
    """The number of cases to which the law applied. With none, the sample has shown nothing."""
    counter_example: str | None
