"""`clean --suggest`: a first draft of rules, from what nearly all of a file's first rows have in common."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import yaml

from erbench.cleaning.checks.cell_checks import CellChecker, today
from erbench.cleaning.checks.column_checks import ColumnChecker
from erbench.cleaning.checks.slips import FEW_TIMES, ListedValues
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.format_sampling import value_counts
from erbench.cleaning.role_checks import RoleChecks, checks_by_role, without_abbreviations
from erbench.cleaning.schema import ColumnRule
from erbench.core.digests import Digests, is_missing
from erbench.core.kernels import Counts
from erbench.core.threads import on_all_cores
from erbench.entities.blocks import first_equal
from erbench.errors import InputError
from erbench.model.roles.role import Role
from erbench.tables import Input, ReadOptions, Table, TableLike, open_input
from erbench.tables.databases.database import quoted
from erbench.tables.table import blank_rows
from erbench.tables.text_columns import batches, part_batches
from erbench.values.column_format import BOOLEANS, ColumnFormat, evident_kind, refuse_if_ambiguous, settle
from erbench.values.dates import date_in_format
from erbench.values.missing import Markers
from erbench.values.numbers import number_readings

_SAMPLE = 20_000
_NEARLY_ALL = 0.95
_FEWEST_ROWS = 20
_MOST_ALLOWED = 30
_MOST_PAIRED = 40
_ALIKE = str.maketrans(digits + ascii_uppercase + ascii_lowercase, "0" * 10 + "A" * 26 + "a" * 26)


def suggest_rules(data: TableLike, *, encoding: str | None = None, sheet: str | None = None) -> str:
    """Draft cleaning rules from a table's first 20,000 rows, and return them as the text of a YAML file.

    A column's role, as `dedupe` finds it, brings what anyone knows of it: no birth lies ahead, say. For the rest,
    the draft describes the data as it is, so a common fault looks like the norm, and a rare value like a fault. Only
    the data's owner can tell. So all rows are then read: a list gets every value that is not surely a slip, and a rule
    that some row breaks only warns. A table with no rows raises `InputError`.

    - `data`: a file, folder or glob, or a Polars, pandas or Arrow table.
    - `encoding`: a text file's encoding, where it cannot be told from the file.
    - `sheet`: the sheet to read, if a workbook has several.

    >>> import polars as pl
    >>> print(suggest_rules(pl.DataFrame({"premium": ["120", "95", "80"]})), end="")
    # Drafted from 3 rows. Read each rule: a common fault looks like the norm.
    columns:
      premium: {type: integer, required: true, min: 0}
    """
    opened = open_input(data, lambda _: (), ReadOptions(encoding, sheet))
    names, frames = [name.strip() for name in opened.tables[0].header if name.strip()], []
    for batch in batches(opened, names):
        frames.append(pl.DataFrame(batch).filter(pl.any_horizontal(pl.all().str.strip_chars() != "")))
        if sum(map(len, frames)) >= _SAMPLE:
            break
    if not sum(map(len, frames)):
        raise InputError("there are no rows to draft rules from.", path=opened.tables[0].label)
    sample = pl.concat(frames).head(_SAMPLE)
    drafts, values, remarks, roles = {}, {}, [], checks_by_role(sample)
    for name in names:
        cells = sample[name].to_arrow().cast(pa.large_string())
        try:
            drafts[name] = _Draft(*_column(value_counts(cells, Markers()), len(sample), roles[name]), roles[name].role)
        except InputError as error:
            drafts[name] = _Draft({"type": "text"}, ColumnFormat("text"))
            remarks.append(f"# {name!r} is left as text. {error}\n")
        values[name] = pl.Series(drafts[name].column.judged(cells).values())
    _try_on_all_rows(opened, drafts)
    columns = {name: draft.settings() for name, draft in drafts.items()}
    for name, draft in drafts.items():
        if rare := [text for text in columns[name].get("allowed", ()) if draft.is_rare(text)]:
            remarks.append(f"# {name!r} allows rare values, which may be faults: {', '.join(map(repr, rare))}\n")
    typed = pl.DataFrame(values)[:, :_MOST_PAIRED]
    drafted = [*_orders(typed), *_dependencies(typed)] if len(sample) >= _FEWEST_ROWS else []
    drafted += [rule for name, checks in roles.items() for rule in checks.rules(name, columns[name]["type"])]
    business = {name: rule | {"severity": "warn"} for name, rule in drafted}
    if business or any("severity" in settings for settings in columns.values()):
        remarks.append(
            "# A rule that may not hold for all sound rows has `severity: warn`. Drop that to reject by it.\n"
        )
    rules = {"columns": columns} | ({"business": business} if business else {})
    text = yaml.safe_dump(rules, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    title = f"# Drafted from {len(sample):,} rows. Read each rule: a common fault looks like the norm.\n"
    return "".join([title, *remarks, text])


class _Draft:
    """One column's drafted settings, with what the file's rows have shown of them so far."""

    def __init__(self, settings: dict[str, Any], column_format: ColumnFormat, role: Role = "other") -> None:
        self._settings, self._keys, self._is_broken, self._role = settings, list[Digests](), False, role
        self._counts, self._counting = Counter[str]() if "allowed" in settings else None, threading.Lock()
        rule = ColumnRule(**{name: value for name, value in settings.items() if name != "allowed"})
        self.column = ColumnChecker(CellChecker(rule, column_format, Markers(), None, today()))

    def try_on(self, cells: pa.LargeStringArray) -> None:
        """Note a batch's values, and whether any breaks the settings and is no sure slip. Any thread may call it."""
        with self._counting:
            if self._counts is not None:
                self._counts.update(value_counts(cells, Markers()))
                self._counts = self._counts if len(self._counts) <= 10 * _MOST_ALLOWED else None
        if not self._is_broken:
            rows = TypedBatch({"": cells}, np.arange(len(cells)), {"": self.column})
            if not all(faults.sure_fixes().all() for faults in rows.judged("").faults.values()):
                self._is_broken = True
            elif "unique" in self._settings:
                self._keys.append(rows.keys([""]))

    def is_rare(self, text: str) -> bool:
        """Whether a listed value stands so seldom that its owner should look at it."""
        return self._counts is not None and self._counts[text] <= max(1, self._counts.total() / 1000)

    def settings(self) -> dict[str, Any]:
        """Return the settings as they go into the draft, once all rows have been tried."""
        settings = {name: value for name, value in self._settings.items() if name != "allowed"}
        if self._counts and len(allowed := _without_slips(self._counts)) <= _MOST_ALLOWED:
            settings["allowed"] = without_abbreviations(allowed, self._counts) if self._role == "gender" else allowed
            self._is_broken |= settings["allowed"] != allowed
        keys = np.concatenate([np.empty((0, 2), np.uint64), *self._keys])
        firsts = first_equal(keys[~is_missing(keys)])
        return settings | ({"severity": "warn"} if self._is_broken or (firsts != np.arange(len(firsts))).any() else {})


def _try_on_all_rows(opened: Input, drafts: dict[str, _Draft]) -> None:
    def try_on(part: tuple[Table, int]) -> None:
        for columns in part_batches(*part, list(drafts)):
            is_empty = blank_rows(list(columns.values()))
            for name, cells in columns.items() if not is_empty.all() else ():
                drafts[name].try_on(cells.filter(~is_empty) if is_empty.any() else cells)

    list(on_all_cores(try_on, [(table, part) for table in opened.tables for part in range(table.parts)]))


def _column(counts: Counter[str], rows: int, checks: RoleChecks) -> tuple[dict[str, Any], ColumnFormat]:
    total, is_large = counts.total(), counts.total() >= _FEWEST_ROWS
    is_boolean = (
        sum(n for text, n in counts.items() if text.lower() in BOOLEANS) > _NEARLY_ALL * total and len(counts) > 1
    )
    kind = (
        "boolean"
        if is_boolean and {BOOLEANS.get(text.lower()) for text in counts} >= {True, False}
        else evident_kind(counts, 0.8)
    )
    # Digits of one length, five or more, are a code and no quantity, whatever their column's role.
    if kind == "number" and (checks.is_code or re.fullmatch(r"\[0-9\]\{([5-9]|\d\d)\}", _pattern(counts) or "")):
        kind = "text"
    column_format = settle(kind, ColumnRule(), counts)
    refuse_if_ambiguous(column_format, ColumnRule(), total)
    rule: dict[str, Any] = {"type": kind} | ({"required": True} if total >= _NEARLY_ALL * rows else {})
    is_key = is_large and len(counts) > 0.99 * total
    if kind == "date" and column_format.convention in ("dmy", "mdy") and column_format.format[1] != "Y":
        fits = sum(n for text, n in counts.items() if date_in_format(text, column_format.format))
        rule |= {"format": column_format.format} if fits >= _NEARLY_ALL * total else {}
    elif kind == "number":
        readings = {text: list(marks.values()) for text in counts if (marks := number_readings(text))}
        distinct = [float(values[-1 if column_format.convention == "," else 0]) for values in readings.values()]
        numbers = np.repeat(distinct, [counts[text] for text in readings])
        rule |= {"type": "integer"} if (numbers % 1 == 0).all() else {"decimal": column_format.convention}
        rule |= {"min": 0} if (numbers >= 0).mean() >= _NEARLY_ALL else {}
        if is_key and rule["type"] == "integer" and np.ptp(numbers) < 2 * total:
            rule["unique"] = True
        elif is_large and len(counts) > _FEWEST_ROWS:
            rule["outliers"] = {"beyond": 5, "log": bool((numbers > 0).mean() >= _NEARLY_ALL), "severity": "warn"}
    elif kind == "text" and checks.role == "gender":
        rule["allowed"] = True
    elif kind == "text" and is_large and not checks.is_free:
        commonest = [count for _, count in counts.most_common(int(min(_MOST_ALLOWED, total / 5))) if count > 1]
        if sum(commonest) >= _NEARLY_ALL * total:
            rule["allowed"] = True  # its values are gathered from all rows
        elif pattern := _pattern(counts):
            rule |= {"pattern": pattern} | ({"unique": True} if is_key else {})
    rule = {name: value for name, value in rule.items() if value is not None}
    return checks.laid_over(rule, column_format, counts), column_format


def _without_slips(counts: Counter[str]) -> list[str]:
    """Return the values, sorted, but for those that are surely a slip of one that is ten times as common."""
    frequent = {text: count for text, count in counts.items() if count > FEW_TIMES}
    return sorted(
        text
        for text, count in counts.items()
        if not ListedValues([value for value in frequent if frequent[value] >= 10 * count], frequent).meant(text)[1]
    )


def _pattern(counts: Counter[str]) -> str | None:
    """Return a pattern that nearly all values fit, such as [A-Z]{2}-[0-9]{4}, if there is one."""

    def piece(run: re.Match[str]) -> str:
        letters = "[0-9]" if run[1] else "[A-Z]" if run[2] else "[a-z]" if run[3] else re.escape(run[0])
        return f"{letters}{{{len(run[0])}}}" if len(run[0]) > 1 else letters

    shapes = Counter[str]()
    for text, count in counts.items():
        shapes[text.translate(_ALIKE)] += count
    [(shape, count)] = shapes.most_common(1)
    return re.sub(r"(?s)(0+)|(A+)|(a+)|.", piece, shape) if count >= _NEARLY_ALL * counts.total() else None


def _orders(typed: pl.DataFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    for first, second in (
        *permutations(typed.select(pl.col(pl.Date)), 2),
        *permutations(typed.select(pl.col(pl.Datetime)), 2),
    ):
        follows = (second >= first).drop_nulls()
        if follows.sum() >= max(_NEARLY_ALL * len(follows), _FEWEST_ROWS) and (second > first).any():
            yield f"{second.name} not before {first.name}", {"check": f"{quoted(second.name)} >= {quoted(first.name)}"}


def _dependencies(typed: pl.DataFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a rule for each key whose values repeat and predict a column far better than its commonest value does."""
    codes = {column.name: column.rank("dense").fill_null(0).to_numpy().astype(np.int64) for column in typed}

    def determines(key: Counts, column: Counts) -> bool:
        key, column = (side[(key > 0) & (column > 0)] for side in (key, column))
        if len(key) < _FEWEST_ROWS:
            return False
        pairs, times = np.unique(key << 32 | column, return_counts=True)
        right = np.maximum.reduceat(times, np.flatnonzero(np.diff(pairs >> 32, prepend=0))).sum()
        return bool(len(key) - right < (1 - _NEARLY_ALL) * (len(key) - np.bincount(column).max()))

    for key in (column.name for column in typed if 1 < column.n_unique() <= column.count() / 4):
        if determined := [name for name in codes if name != key and determines(codes[key], codes[name])]:
            yield f"by {key}", {"key": key, "determines": determined}
