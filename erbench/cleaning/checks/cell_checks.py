"""The element-level checks on one cell. This is their definition: a cell that no fast path clears is judged here."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from rapidfuzz.distance import DamerauLevenshtein
from rapidfuzz.process import extract

from erbench.cleaning.schema import ColumnRule, matcher
from erbench.errors import InputError
from erbench.values.column_format import BOOLEANS, ColumnFormat, UnsettledError, readings
from erbench.values.dates import date_in_format, date_readings
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form

Fault = tuple[str, str | None]
"""The name of a failed check, and the suggested value if there is one."""
_ISO_DAY, _PLAIN_NUMBER = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}"), re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_LONGEST_SEARCH = 20_000
"""In a list of more allowed values than this, typos are not searched for: only another letter case is suggested."""


class CellVerdict(NamedTuple):
    """The outcome of a column's checks on one cell: its typed value, and its faults."""

    value: Any
    """None for a cell that is missing or unreadable."""
    faults: tuple[Fault, ...] = ()
    is_missing: bool = False


class CellChecker:
    """One column's element-level checks, applied to a single cell in plain Python.

    `master` holds the values of the rule's `lookup` file, and `today` is the date that a limit of `today` means. A
    limit that cannot be read, or a `min` above `max`, raises `InputError`.
    """

    def __init__(
        self,
        rule: ColumnRule,
        column_format: ColumnFormat,
        markers: Markers,
        master: Collection[str] | None,
        today: date,
    ) -> None:
        self.rule, self.column_format, self.markers, self.kind = rule, column_format, markers, column_format.kind
        self.least, self.most = (None if one is None else self._limit(one, today) for one in (rule.min, rule.max))
        if self.least is not None and self.most is not None and self.least > self.most:
            raise InputError("`min` is above `max`, so no value could pass.")
        lists = {"allowed": rule.allowed, "lookup": master}
        self.lists = {
            name: frozenset(map(Form.EXACT.apply, values)) for name, values in lists.items() if values is not None
        }
        self.is_typed = self.kind != "text" and bool(rule.model_fields_set - {"required", "unique", "severity"})
        """Whether the rules ask for the type. One that is only evident makes no cell an anomaly."""
        self._maybe_markers = {marker.casefold() for marker in markers.any_case | markers.as_written}
        self._matches = rule.pattern and matcher(rule.pattern)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_listed")}

    @property
    def rules(self) -> list[str]:
        """The names of the checks that the column's rule asks for, such as `required` and `max`."""
        rule, can_be_ambiguous = (
            self.rule,
            self.kind not in ("text", "boolean") and self.column_format.convention == "open",
        )
        asked = {"required": rule.required, "type": self.is_typed, "ambiguous": self.is_typed and can_be_ambiguous}
        asked |= {"format": bool(rule.format), "length": bool(rule.length), "pattern": bool(rule.pattern)}
        asked |= {"min": self.least is not None, "max": self.most is not None}
        return [name for name, is_asked in asked.items() if is_asked] + list(self.lists)

    def judge(self, cell: str | None) -> CellVerdict:
        """Return a cell's typed value and the checks that it fails. A missing cell can fail only `required`.

        Raises `UnsettledError` if the cell can be read in two ways and the column's format does not yet say which.
        """
        rule, text = self.rule, Form.EXACT.apply(cell or "")
        if not text or (
            text.casefold() in self._maybe_markers and text in self.markers and text not in (rule.allowed or ())
        ):
            return CellVerdict(None, (("required", None),) * rule.required, True)
        value, faults = (text, []) if self.kind == "text" else self._typed(text)
        if rule.length and not rule.length[0] <= len(text) <= rule.length[1]:
            faults.append(("length", None))
        if self._matches and not self._matches.isinstance_python(text):
            tidied = (text.upper(), text.lower(), *(re.sub(r"[\s-]", "", one) for one in (text, text.upper())))
            faults.append(("pattern", next(filter(self._matches.isinstance_python, tidied), None)))
        if value is not None and self.least is not None and value < self.least:
            faults.append(("min", None))
        if value is not None and self.most is not None and value > self.most:
            faults.append(("max", None))
        for name, values in self.lists.items():
            if text not in values and (self.kind in ("text", "boolean") or value not in self._listed_values[name]):
                faults.append((name, self._nearest(text, value, name)))
        return CellVerdict(value, tuple(faults))

    def judge_and_vet_suggestions(self, cell: str | None) -> CellVerdict:
        """Judge a cell, and keep only those suggestions that would themselves pass all of the column's checks."""
        verdict = self.judge(cell)
        if not verdict.faults:
            return verdict
        faults = [(rule, fix if fix and not self.judge(fix).faults else None) for rule, fix in verdict.faults]
        return verdict._replace(faults=tuple(faults))

    def _typed(self, text: str) -> tuple[Any, list[Fault]]:
        value, faults = self._read(text)
        if self.kind == "integer" and value is not None and not value.is_integer():
            value, faults = None, [("type", None)]
        return value, faults * self.is_typed

    def _read(self, text: str) -> tuple[Any, list[Fault]]:
        column_format, format = self.column_format, self.rule.format
        if self.kind == "boolean":
            return (value := BOOLEANS.get(text.lower())), [("type", None)] * (value is None)
        if self.kind == "date" and format in (None, "%Y-%m-%d") and _ISO_DAY.fullmatch(text):
            with suppress(ValueError):
                return date.fromisoformat(text), []
        if self.kind != "date" and column_format.convention == "." and _PLAIN_NUMBER.fullmatch(text):
            return float(text), []
        if format and (day := date_in_format(text, format)):
            return day, []
        found = readings(text, self.kind, self.rule)
        if column_format.convention and column_format.convention in found:
            value = found[column_format.convention]
            return value, [("format", column_format.written(value))] if format else []
        if len(values := set(found.values())) > 1 and column_format.convention is None:
            raise UnsettledError
        if len(values) > 1:
            return None, [("ambiguous" if "ambiguous" in self.rules else "type", None)]
        if values and column_format.convention in (None, "open"):
            return values.pop(), []
        return None, [("type", column_format.written(values.pop()) if values else None)]

    def _limit(self, text: str, today: date) -> Any:
        if self.kind != "date":
            found: Any = readings(text, self.kind, self.rule).get(".")
        elif text == "today":
            found = today
        else:
            days = set(date_readings(text).values())
            found = date_in_format(text, self.rule.format or "%Y-%m-%d") or (days.pop() if len(days) == 1 else None)
        if found is None:
            raise InputError(f"{text!r} is no limit. Write a number as in 1500.5, or a date as in 2020-12-31 or today.")
        return found

    @cached_property
    def _listed_values(self) -> dict[str, set[Any]]:
        """The typed values of each list, so that in a column of numbers 20.0 is 20."""
        found = {name: (readings(text, self.kind, self.rule) for text in own) for name, own in self.lists.items()}
        return {name: {next(iter(one.values())) for one in own if one} for name, own in found.items()}

    @cached_property
    def _listed_loosely(self) -> dict[str, dict[str, list[str]]]:
        loose: dict[str, dict[str, list[str]]] = {name: {} for name in self.lists}
        for name, values in self.lists.items():
            for text in sorted(values):
                loose[name].setdefault(Form.PLAIN.apply(text), []).append(text)
        return loose

    def _nearest(self, text: str, value: Any, name: str) -> str | None:
        """Return the one listed value of which `text` is a typo. Another digit makes another number, and no typo."""
        listed, loose = self._listed_loosely[name], Form.PLAIN.apply(text)
        if self.kind == "boolean":
            near = [one for one in self.lists[name] if value is not None and BOOLEANS.get(one.lower()) == value]
        elif loose in listed or len(listed) > _LONGEST_SEARCH:
            near = listed.get(loose, [])
        else:
            most_edits = min(len(loose) // 4, 2 + len(loose) // 10)
            found = extract(loose, listed.keys(), scorer=DamerauLevenshtein.distance, score_cutoff=most_edits, limit=2)
            near = [one for other, edits, _ in found if edits == found[0][1] for one in listed[other]]
            near *= all(re.findall(r"\d", one) == re.findall(r"\d", text) for one in near)
        return near[0] if len(near) == 1 else None
