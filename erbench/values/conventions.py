"""The one policy for a column whose cells can be read in several ways, such as 03/04/2020 or 1,234.

A *convention* is one way to read a column: an order of day and month, or a decimal mark. The cells that fit one and
not another are its votes.
"""

from collections.abc import Mapping, Sequence

Fits = Mapping[tuple[str, ...], int]
CELLS_SHOWN = 5
"""How many ambiguous cells an error holds, for the user to choose a convention by."""
CLEAR_LEAD = 4
"""Four votes in five. That is enough for `clean`, which reports the rest, and for a model, which allows for a swap."""
SURE_LEAD = 19
"""For rules, which act on a reading unseen. Over one vote in twenty against it is a second convention, and no slip."""


def unbeaten(conventions: Sequence[str], fits: Fits, lead: int = CLEAR_LEAD) -> tuple[str, ...]:
    """The conventions that no other outvotes by `lead` to one. `fits` says how many cells fit each set of them.

    >>> unbeaten(".,", {(".",): 8, (",",): 2, (".", ","): 50})
    ('.',)
    >>> unbeaten(".,", {(".",): 7, (",",): 3})
    ('.', ',')
    """

    def votes(one: str, other: str) -> int:
        return sum(count for fitting, count in fits.items() if one in fitting and other not in fitting)

    return tuple(
        one for one in conventions if all(votes(other, one) < max(lead * votes(one, other), 1) for other in conventions)
    )


def dissent(conventions: Sequence[str], fits: Fits) -> int:
    """How many cells fit some convention, but none of these."""
    return sum(count for fitting, count in fits.items() if fitting and not set(fitting) & set(conventions))
