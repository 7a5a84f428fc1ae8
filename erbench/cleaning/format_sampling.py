"""Finding each column's type and format from the rules and a sample of its cells."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.schema import ColumnRule
from erbench.errors import InputError
from erbench.tables import Input
from erbench.tables.text_columns import batches
from erbench.values.column_format import OPEN, ColumnFormat, Kind, UnsettledError, evident_kind, settle
from erbench.values.missing import Markers
from erbench.values.numbers import number_readings

_FIRST_ROWS = 2000
_ENOUGH_VALUES = 100_000


def column_formats(
    opened: Input, rules: Mapping[str, ColumnRule], typed: Collection[str], markers: Markers, is_whole: bool
) -> dict[str, ColumnFormat]:
    """Return the type and format of each column in `rules`, from the first rows or, with `is_whole`, from all.

    Only the columns that are `typed` get a type that the rules do not state. When all rows leave a column's convention
    in doubt, it takes the one that the other columns of its kind share.
    """
    kinds = {name: stated_kind(rule) or (None if name in typed else "text") for name, rule in rules.items()}
    seen = {name: Counter[str]() for name, kind in kinds.items() if kind not in ("text", "boolean")}
    for batch in batches(opened, list(seen)) if seen else ():
        for name, cells in batch.items():
            if not is_whole and (first := value_counts(cells[:_FIRST_ROWS], markers)):
                seen[name] = seen[name] or first
                continue
            if len(seen[name]) > _ENOUGH_VALUES:  # bare digits and ISO dates then have nothing more to tell
                cells = cells.filter(pc.invert(pc.match_substring_regex(cells, r"^(-?\d+|\d{4}-\d\d-\d\d)$")))
            if len(seen[name]) < 2 * _ENOUGH_VALUES:
                seen[name].update(value_counts(cells, markers))
        if not is_whole and all(seen.values()):
            break

    def settled(name: str, hint: str | None) -> ColumnFormat:
        cells = seen.get(name, Counter())
        column_format = settle(kinds[name] or evident_kind(cells), rules[name], cells, is_whole, hint)
        return column_format._replace(is_void=not kinds[name] and not cells)

    found: dict[str, ColumnFormat] = {}
    for name in rules:
        with suppress(InputError):
            found[name] = settled(name, None)
    for name in rules:
        if name not in found:
            is_date = (kinds[name] or evident_kind(seen[name])) == "date"
            others = {one.convention for one in found.values() if (one.kind == "date") == is_date} - {None, OPEN}
            try:
                found[name] = settled(name, others.pop() if len(others) == 1 and is_whole else None)
            except UnsettledError:
                raise
            except InputError as error:
                raise InputError(f"{opened.tables[0].label}, column {name!r}: {error}") from None
    return {name: found[name] for name in rules}


def stated_kind(rule: ColumnRule) -> Kind | None:
    """Return the type that a column's rule states or implies, as `format` implies a date.

    None if it leaves that open.
    """
    limits = [limit for limit in (rule.min, rule.max) if limit is not None]
    if rule.type or rule.format or not all(map(number_readings, limits)):
        return rule.type or "date"
    if limits or rule.decimal or rule.unit or rule.outliers:
        return "number"
    return "text" if rule.pattern or rule.length or rule.allowed or rule.lookup else None


def value_counts(cells: pa.LargeStringArray, markers: Markers) -> Counter[str]:
    """Count how often each trimmed cell occurs, leaving out the missing ones."""
    counts = Counter[str]()
    for text, count in zip(*(part.to_pylist() for part in cells.drop_null().value_counts().flatten()), strict=True):
        if text.strip() and text not in markers:
            counts[text.strip()] += count
    return counts
