"""The element-level checks on one cell. This is their definition: a cell that no fast path clears is judged here."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from erbench.cleaning.checks.cell_reading import CellReader, Fault, literal
from erbench.cleaning.checks.slips import Guess, ListedValues, fitted
from erbench.cleaning.format_sampling import markers_for
from erbench.cleaning.schema import ColumnRule, matcher
from erbench.errors import InputError
from erbench.values.column_format import BOOLEANS, DATED, ColumnFormat, settle
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form
from erbench.values.times import in_utc


class Today(NamedTuple):
    """The dates that are today somewhere on Earth. Rules admit any of them, so no machine's time zone plays a part."""

    earliest: date
    in_utc: date
    latest: date


def today() -> Today:
    """Return today's dates, in the zones from 12 hours behind UTC to 14 hours ahead."""
    now = datetime.now(UTC)
    return Today(*((now + timedelta(hours=ahead)).date() for ahead in (-12, 0, 14)))


class CellVerdict(NamedTuple):
    """The outcome of a column's checks on one cell: its typed value, and its faults."""

    value: Any
    """As `CellReader` gives it, or the text itself. None for a cell that is missing or unreadable."""
    faults: tuple[Fault, ...] = ()
    is_missing: bool = False


class CellChecker:
    """One column's element-level checks, applied to a single cell in plain Python.

    `master` holds the `lookup` file's values that are not missing, and `today` is what a limit of `today` means.
    `counts` are those of `ListedValues`. A limit that cannot be read, or a `min` above `max`, raises `InputError`.
    """

    def __init__(
        self,
        rule: ColumnRule,
        column_format: ColumnFormat,
        markers: Markers,
        master: Collection[str] | None,
        today: Today,
        counts: Mapping[str, int] | None = None,
    ) -> None:
        self.rule, self.column_format, self.kind = rule, column_format, column_format.kind
        self.markers, self._counts = markers_for(rule, markers), counts
        self._reader = CellReader(rule, column_format, today.in_utc)
        self.least, self.most = self._limit(rule.min, today.earliest), self._limit(rule.max, today.latest)
        if self.least is not None and self.most is not None and _is_below(self.most, self.least):
            raise InputError("`min` is above `max`, so no value could pass.")
        lists = {"allowed": rule.allowed, "lookup": master}
        self.lists = {
            name: frozenset(map(Form.EXACT.apply, values)) for name, values in lists.items() if values is not None
        }
        self._never_missing = frozenset().union(*self.lists.values())
        self._is_typed = self.kind != "text" or bool(rule.scheme)
        self._matches = rule.pattern and matcher(rule.pattern)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_listed")}

    @property
    def type(self) -> str:
        """The column's `type`, whether the rules state it or its cells show it."""
        return self.rule.type or self.kind

    @property
    def rules(self) -> list[str]:
        """The names of the checks that the column's rule asks for, such as `required` and `max`."""
        rule, has_open_cells = self.rule, self.column_format.open_cells[1] > 0
        asked = {"required": rule.required, "type": self._is_typed, "ambiguous": self._is_typed and has_open_cells}
        asked |= {"format": bool(rule.format), "length": bool(rule.length), "pattern": bool(rule.pattern)}
        asked |= {"min": self.least is not None, "max": self.most is not None}
        return [name for name, is_asked in asked.items() if is_asked] + list(self.lists)

    def judge(self, cell: str | None) -> CellVerdict:
        """Return a cell's typed value and the checks that it fails. A missing cell can fail only `required`.

        Raises `UnsettledError` if rows that the column's format has not seen could change the verdict.
        """
        rule, text = self.rule, cell.strip() if cell and cell.isascii() else Form.EXACT.apply(cell or "")
        if not text or (text not in self._never_missing and text in self.markers):
            return CellVerdict(None, (Fault("required"),) if rule.required else (), True)
        value, fault = self._reader.read(text) if self._is_typed else (text, None)
        faults = [fault if fault.rule in self.rules else Fault("type")] if fault else []
        if rule.length and not rule.length[0] <= len(text) <= rule.length[1]:
            faults.append(Fault("length"))
        if self._matches and not self._matches.isinstance_python(text):
            faults.append(Fault("pattern", *fitted(text, self._matches.isinstance_python)))
        if value is not None and self.least is not None and _is_below(value, self.least):
            faults.append(Fault("min"))
        if value is not None and self.most is not None and _is_below(self.most, value):
            faults.append(Fault("max"))
        for name, values in self.lists.items():
            if text not in values and in_utc(value) not in self._listed_values[name]:
                faults.append(Fault(name, *self._meant(text, value, name)))
        return CellVerdict(value, tuple(faults))

    def judge_and_vet_suggestions(self, cell: str | None) -> CellVerdict:
        """Judge a cell, and keep only those suggestions that would themselves pass all of the column's checks.

        One that changes a typed value is not sure, and nor is one that another sure one contradicts.
        """
        verdict = self.judge(cell)
        if not verdict.faults:
            return verdict
        faults = [self._vetted(fault, verdict.value) for fault in verdict.faults]
        if len({fault.suggestion for fault in faults if fault.is_sure}) > 1:
            faults = [fault._replace(is_sure=False) for fault in faults]
        return verdict._replace(faults=tuple(faults))

    def _vetted(self, fault: Fault, value: Any) -> Fault:
        if not fault.suggestion or (fixed := self.judge(fault.suggestion)).faults or fixed.is_missing:
            return Fault(fault.rule)
        is_kept = not self._is_typed or value is None or value == fixed.value
        return fault._replace(is_sure=fault.is_sure and is_kept)

    def _limit(self, text: str | None, today: date) -> Any:
        if text is None:
            return None
        limit = today if text == "today" and self.kind in DATED else literal(text, self.kind, self.rule)
        if limit is None:
            raise InputError(
                f"{text!r} is no limit for a {self.kind}. Write it as in 1500.5, 2020-12-31, today, "
                "2020-12-31 17:30 or 17:30."
            )
        return limit

    @cached_property
    def _listed_values(self) -> dict[str, set[Any]]:
        """The typed values of each list, so that in a column of numbers 20.0 is 20. A list has its own convention."""

        def values(texts: frozenset[str]) -> set[Any]:
            if not self._is_typed or self.kind == "boolean":
                return set()
            rule = self.rule.model_copy(update={"decimal": None})
            settled = settle(self.kind, rule, Counter(texts), [self.column_format] if self.kind in DATED else [])
            reader = self._reader._replace(rule=rule, column_format=settled._replace(marks=settled.marks[:1]))
            return {in_utc(reader.read(text)[0]) for text in texts} - {None}

        return {name: values(texts) for name, texts in self.lists.items()}

    @cached_property
    def _listed_texts(self) -> dict[str, ListedValues]:
        return {name: ListedValues(values, self._counts) for name, values in self.lists.items()}

    def _meant(self, text: str, value: Any, name: str) -> Guess:
        if self.kind != "boolean":
            return self._listed_texts[name].meant(text)
        near = [item for item in self.lists[name] if value is not None and BOOLEANS.get(item.lower()) == value]
        return (near[0], True) if len(near) == 1 else (None, False)


def _is_below(ours: Any, theirs: Any) -> bool:
    """Whether one value is less than another. A datetime meets a date as its own day, so a limit includes all of it."""
    if type(ours) is not type(theirs):
        return bool(ours.toordinal() < theirs.toordinal())
    return bool(in_utc(ours) < in_utc(theirs) if isinstance(ours, datetime) else ours < theirs)
