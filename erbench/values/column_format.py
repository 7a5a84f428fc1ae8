"""How a column writes its numbers or dates: the decimal mark, or the order of day and month."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Protocol

from erbench.errors import InputError
from erbench.values.dates import date_in_format, date_readings
from erbench.values.numbers import number_readings

Kind = Literal["text", "number", "integer", "date", "boolean"]
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
OPEN = "open"
"""The convention of a column that settles nothing. Its few ambiguous cells are anomalies."""
_ISO = "%Y-%m-%d"
_FORMATS = [_ISO, "%Y/%m/%d", "%Y%m%d", *(f"%{a}{mark}%{b}{mark}%Y" for a, b in ("dm", "md") for mark in "/.-")]
_CLEAR_MAJORITY = 0.8


class Stated(Protocol):
    """What a user's rules say of how a column is written."""

    @property
    def format(self) -> str | None:
        """For dates, as `strptime` takes it."""

    @property
    def decimal(self) -> str | None:
        """The decimal mark."""

    @property
    def unit(self) -> str | None:
        """A text that may stand before or after a number."""


class UnsettledError(InputError):
    """A cell is ambiguous, and the rows that were looked at did not say how to read it."""


class ColumnFormat(NamedTuple):
    kind: Kind
    convention: str | None = None
    """A decimal mark, an order such as `dmy`, or `OPEN`. None while nothing has called for one."""
    format: str = _ISO
    """Of dates: the commonest."""
    is_grouped: bool = False
    """Of numbers: whether many have separators between their thousands."""
    is_void: bool = False
    """Whether the column has no stated type, and no value to tell one by."""

    def written(self, value: Any) -> str:
        """As the column would have it."""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, date):
            return value.strftime(self.format)
        if isinstance(value, float | Decimal):
            digits = f"{Decimal(f'{value:.15g}').normalize() + 0:f}"
            return digits.replace(".", ",") if self.convention == "," else digits
        return str(value)


def readings(text: str, kind: Kind, rule: Stated) -> Mapping[str, Any]:
    """For each convention under which the text is a value of its kind, that value."""
    if kind == "date":
        return date_readings(text)
    if rule.unit:
        text = re.sub(f"(?i)^{re.escape(rule.unit)}|{re.escape(rule.unit)}$", "", text).strip()
    return {mark: float(number) for mark, number in number_readings(text).items()}


def evident_kind(cells: Counter[str], least: float = 0.5) -> Kind:
    """From how often each value stands. Codes with leading zeros are text."""
    numbers = sum(n for text, n in cells.items() if number_readings(text) and not re.match(r"0\d", text))
    dates = sum(n for text, n in cells.items() if not text.isdigit() and date_readings(text))
    return "text" if max(numbers, dates) <= least * cells.total() else "date" if dates >= numbers else "number"


def settle(kind: Kind, rule: Stated, cells: Counter[str], is_whole: bool, hint: str | None = None) -> ColumnFormat:
    """By the cells that can be read in one way only. `hint` is what the file's other columns do."""
    if kind in ("text", "boolean"):
        return ColumnFormat(kind)
    if rule.format:
        order = "".join(re.findall("%([dmy])", rule.format.lower().replace("%b", "%m")))
        return ColumnFormat(kind, order, rule.format)
    fits, ambiguous = Counter[tuple[str, ...]](), Counter[str]()
    for text, count in cells.items():
        found = readings(text, kind, rule)
        fits[tuple(found)] += count
        if len(set(found.values())) > 1:
            ambiguous[text] = count

    def fitting(way: str, but_not: str | None = None) -> int:
        return sum(count for ways, count in fits.items() if way in ways and but_not not in ways)

    winner, rival, *_ = sorted(("dmy", "mdy", "ymd") if kind == "date" else ".,", key=fitting, reverse=True)
    votes = fitting(winner, rival) + fitting(rival, winner)
    is_clear = fitting(winner, rival) >= _CLEAR_MAJORITY * votes > 0
    convention = rule.decimal or (winner if is_clear else hint if not votes and hint in (winner, rival) else None)
    if convention is None and ambiguous:
        if not is_whole:
            raise UnsettledError
        if votes or 10 * ambiguous.total() > cells.total():
            raise InputError(_ambiguity(next(iter(ambiguous)), kind, rule, bool(votes)))
    convention = convention or (OPEN if is_whole else None)
    if kind != "date":
        grouped = sum(
            n for text, n in cells.items() if re.search(rf"\d[{'.' if convention == ',' else ','}' ]\d", text)
        )
        return ColumnFormat(kind, convention, is_grouped=50 * grouped > cells.total())
    # One with the day or the month first is of use only in the settled order.
    formats = [one for one in _FORMATS if one[1] == "Y" or one[1] + one[4] + "y" == convention]
    sample = [text for text, _ in cells.most_common(50)]
    return ColumnFormat(
        kind, convention, max(formats, key=lambda one: sum(bool(date_in_format(t, one)) for t in sample))
    )


def _ambiguity(text: str, kind: Kind, rule: Stated, is_mixed: bool) -> str:
    values = " or ".join(dict.fromkeys(map(ColumnFormat(kind).written, readings(text, kind, rule).values())))
    cause = "other cells mix both ways" if is_mixed else "no other cell settles it"
    advice = 'format: "%d/%m/%Y"' if kind == "date" else 'decimal: "." or decimal: ","'
    return f"{text!r} is ambiguous: it could be {values}, and {cause}. Say which in the rules, as in {advice}."
