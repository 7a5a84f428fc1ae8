"""Finding each column's type and format, from the rules and from its first cells or all of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.schema import ColumnRule
from erbench.core.kernels import as_texts, text_buffers
from erbench.errors import AmbiguousValuesError
from erbench.tables import Input
from erbench.tables.text_columns import batches
from erbench.values.column_format import (
    DATED,
    NUMERIC,
    ColumnFormat,
    Kind,
    UnsettledError,
    evident_kind,
    has_time,
    refuse_if_ambiguous,
    settle,
)
from erbench.values.missing import Markers
from erbench.values.numbers import number_readings
from erbench.values.placeholders import Placeholder
from erbench.values.text_column import TextColumn
from erbench.values.times import TIME, bare_time, has_clock, time_of_day

_FIRST_CELLS = 2000
_AT_MIDNIGHT = r"(?i)[T ](0?0:00(:00([.,]0+)?)?(\s*a\.?m\.?)?|12:00(:00([.,]0+)?)?\s*a\.?m\.?)\s*($|[ZUG+-])"


class Conventions(NamedTuple):
    """What a person has said of a file, for the columns whose cells leave it open: `dmy` or `mdy`, and `.` or `,`."""

    date_order: str | None = None
    decimal: str | None = None

    def applied(self, column_format: ColumnFormat, rule: ColumnRule, cells: Counter[str]) -> ColumnFormat:
        """Return the format of an ambiguous column, settled if its convention has been chosen."""
        if column_format.kind in NUMERIC and self.decimal:
            return settle(column_format.kind, rule.model_copy(update={"decimal": self.decimal}), cells)
        if column_format.kind in DATED and self.date_order:
            dates = column_format.dates._replace(orders=(self.date_order,))
            return column_format._replace(dates=dates, open_cells=((), 0))
        return column_format


def column_formats(
    opened: Input,
    rules: Mapping[str, ColumnRule],
    typed: Collection[str],
    markers: Markers,
    is_whole: bool,
    chosen: Conventions | None = None,
) -> dict[str, ColumnFormat]:
    """Return the type and format of each column in `rules`, from its first cells or, with `is_whole`, from all.

    Only the columns that are `typed` get a type that the rules do not state, by their first 2,000 values. A column
    that all rows leave ambiguous has the `chosen` convention, or raises `AmbiguousValuesError`. One that its first
    cells leave so raises `UnsettledError`.
    """
    stated = {name: stated_kind(rule) or (None if name in typed else "text") for name, rule in rules.items()}
    own_markers = {name: markers_for(rule, markers) for name, rule in rules.items()}
    seen = _first_cells(opened, {name: own_markers[name] for name in rules if stated[name] in (None, *NUMERIC, *DATED)})
    kinds = {name: stated[name] or evident_kind(seen[name]) for name in rules}
    if is_whole:
        seen |= _all_cells(opened, {n: kind for n, kind in kinds.items() if kind in (*NUMERIC, *DATED)}, own_markers)
    for name, rule in rules.items():
        if kinds[name] == "date" and not (rule.type or rule.format) and any(map(has_time, seen[name])):
            kinds[name] = "datetime"
    formats = {name: settle(kinds[name], rule, seen.get(name, Counter())) for name, rule in rules.items()}
    # One column stands for all that tell the same, so that time is linear in the columns.
    alone = list({(one.kind, one.has_votes, one.marks, one.dates.order): one for one in formats.values()}.values())
    for name, cells in seen.items():
        if is_whole and formats[name].open_cells[1]:
            formats[name] = settle(kinds[name], rules[name], cells, alone)
        if formats[name].open_cells[1] and not is_whole:
            raise UnsettledError
        if formats[name].open_cells[1] and chosen:
            formats[name] = chosen.applied(formats[name], rules[name], cells)
        try:
            refuse_if_ambiguous(formats[name], rules[name], cells.total())
        except AmbiguousValuesError as error:
            error.path, error.column = opened.tables[0].label, name
            raise
        formats[name] = formats[name]._replace(is_whole=is_whole, is_void=not stated[name] and not cells)
    return formats


def stated_kind(rule: ColumnRule) -> Kind | None:
    """Return the type that a column's rule states or implies, as `format` implies a date, or else None."""
    limits = [limit for limit in (rule.min, rule.max) if limit is not None]
    if rule.type:
        return "text" if rule.scheme else cast(Kind, rule.type)
    if rule.format:
        return "time" if rule.is_time_format else "datetime" if has_clock(rule.format) else "date"
    if not all(map(number_readings, limits)):
        return "time" if all(map(bare_time, limits)) else "datetime" if any(map(time_of_day, limits)) else "date"
    if limits or rule.decimal or rule.unit or rule.outliers:
        return "number"
    return "text" if rule.pattern or rule.length or rule.allowed or rule.lookup else None


def markers_for(rule: ColumnRule, markers: Markers) -> Markers:
    """Return the markers of missing values in a column, which are fewer where its rule says that it holds numbers."""
    kind = stated_kind(rule)
    if rule.scheme:  # one that a spreadsheet has cut to 4.00638E+12 is damaged, and not missing
        return markers.without(Placeholder.CUT_NUMBER)
    if kind == "number":
        return markers.without(Placeholder.ZEROS, Placeholder.CUT_NUMBER)
    return markers.without(Placeholder.ZEROS) if kind in ("integer", "time") else markers


def value_counts(cells: pa.LargeStringArray, markers: Markers) -> Counter[str]:
    """Count how often each trimmed cell occurs, without its invisible characters, leaving out the missing ones."""
    distinct, times = cells.drop_null().value_counts().flatten()
    counts = Counter[str]()
    for text, count in zip(TextColumn(distinct, markers).texts().to_pylist(), times.to_pylist(), strict=True):
        if text:
            counts[text] += count
    return counts


def _first_cells(opened: Input, markers: Mapping[str, Markers]) -> dict[str, Counter[str]]:
    """The first values of each column, which are the same wherever the batches and the files end."""
    seen: dict[str, list[str]] = {name: [] for name in markers}
    start = 0
    while start < len(opened.tables) and (lacking := {n: markers[n] for n in seen if len(seen[n]) < _FIRST_CELLS}):
        files = slice(start, start := 8 * start + 1)  # on a cluster, each turn is a job
        for share in opened.in_shares(partial(_first_of_share, lacking), files):
            seen |= {name: (seen[name] + texts)[:_FIRST_CELLS] for name, texts in share.items()}
    return {name: Counter(texts) for name, texts in seen.items()}


def _first_of_share(markers: Mapping[str, Markers], share: Input) -> dict[str, list[str]]:
    seen: dict[str, list[str]] = {name: [] for name in markers}
    for batch in batches(share, list(seen)):
        for name, cells in batch.items():
            start, size = 0, _FIRST_CELLS
            while (lacking := _FIRST_CELLS - len(seen[name])) and start < len(cells):
                texts = TextColumn(cells[start : start + size], markers[name]).texts()
                seen[name] += texts.drop_null()[:lacking].to_pylist()
                start, size = start + size, 4 * size
        if all(len(texts) == _FIRST_CELLS for texts in seen.values()):
            break
    return seen


def _all_cells(opened: Input, kinds: Mapping[str, Kind], markers: Mapping[str, Markers]) -> dict[str, Counter[str]]:
    """All values of each column, where the least of those that tell the same of its format stands for them all."""
    shares = opened.in_shares(partial(_shapes_of_share, kinds, markers)) if kinds else []
    groups = {name: _by_shape(share[name] for share in shares) for name in kinds}
    return {name: Counter(dict(rows.drop("shape").sort("cell").iter_rows())) for name, rows in groups.items()}


def _shapes_of_share(
    kinds: Mapping[str, Kind], markers: Mapping[str, Markers], share: Input
) -> dict[str, pl.DataFrame]:
    groups = {name: pl.DataFrame(schema={"shape": pl.String, "cell": pl.String, "times": pl.Int64}) for name in kinds}
    for batch in batches(share, list(kinds)):
        for name, cells in batch.items():
            distinct, times = cells.drop_null().value_counts().flatten()
            texts = TextColumn(distinct, markers[name]).texts()
            shapes = _day_shapes(pl.Series(texts)) if kinds[name] in DATED else _number_shapes(texts.fill_null(""))
            new = pl.DataFrame({"shape": shapes, "cell": texts, "times": times}).drop_nulls()
            groups[name] = _by_shape([groups[name], new])
    return groups


def _by_shape(groups: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(groups).group_by("shape").agg(pl.min("cell"), pl.sum("times"))


def _day_shapes(texts: pl.Series) -> pl.Series:
    """Each cell's day, and whether it has a time other than midnight."""
    return texts.str.replace(TIME, "T") + texts.str.contains(_AT_MIDNIGHT).cast(pl.String)


def _number_shapes(texts: pa.LargeStringArray) -> pl.Series:
    """Each cell with 1 for every digit but a leading zero, since 0,125 has one reading and 1,125 has two."""
    offsets, data = text_buffers(texts)
    is_digit = (data >= ord("0")) & (data <= ord("9"))
    follows_digit = np.append(False, is_digit)
    follows_digit[offsets] = False
    shapes = np.where(is_digit & (follows_digit[:-1] | (data != ord("0"))), np.uint8(ord("1")), data)
    return pl.Series(as_texts(offsets, shapes))
