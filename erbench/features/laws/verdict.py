from typing import NamedTuple


class Verdict(NamedTuple):
    subject: str
    """A feature or a pair."""
    law: str
    cases: int
    """To which the law applied. With none, the sample has shown nothing."""
    counter_example: str | None
