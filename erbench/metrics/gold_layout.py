"""Which columns of a gold file are which. Names decide where they can, and otherwise the result's ids do."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from erbench.errors import InputError
from erbench.metrics.result_ids import ResultIds
from erbench.tables import Table
from erbench.tables.cells import as_text
from erbench.tables.header import find_column
from erbench.tables.text_columns import position_of

YES, NO = ["1", "1.0", "true", "yes", "y", "match"], ["0", "0.0", "-1", "false", "no", "n", "non-match"]

_CLUSTER_NAME = re.compile(
    r"((true|gold)[ _]?)?(cluster|entity|group|person|household|class|label|truth|gold|cid)([ _]?id)?"
)
_PAIR_MARK = re.compile(r"[12]|[ _][ablr]$|left|right")
_SAMPLE_ROWS = 10_000


class GoldLayout(NamedTuple):
    """The positions of the columns of a gold file that matter, and whether its first row is data (`headless`)."""

    ids: list[int]
    """Two for pairs. For clusters one, or a source and an id."""
    cluster: int | None = None
    """The column of clusters, or None if the rows are pairs."""
    verdict: int | None = None
    """The column that says of each pair whether it is a match, if there is one."""
    headless: bool = False


@dataclass(frozen=True, eq=False)
class _Column:
    position: int
    name: str
    sample: pl.Series
    known: float
    """The share of its distinct values that are ids of the result."""

    @property
    def names_clusters(self) -> bool:
        return bool(_CLUSTER_NAME.fullmatch(self.name.casefold()))

    @property
    def is_binary(self) -> bool:
        return bool(self.sample.str.strip_chars().str.to_lowercase().is_in(YES + NO).all())

    def id_score(self) -> tuple[bool, float, bool]:
        return self.known > 0 and not self.names_clusters, self.known * self.sample.n_unique(), self.name == "id"


def find_layout(
    table: Table, result: ResultIds, id_column: str | None, cluster_column: str | None, pairs: bool
) -> GoldLayout:
    """Work out whether a gold table holds pairs or clusters, and in which columns, from its header and first rows.

    What the user gave in `id_column`, `cluster_column` or `pairs` holds. Where it stays ambiguous, raises `InputError`.
    """
    columns = _columns(table, result)
    if len(columns) < 2:
        raise InputError(f"{table.label}: gold needs two columns: two ids that match, or an id and its cluster.")
    headless = result.known_share(pl.Series([column.name for column in columns[:2]])) > 0
    cluster = None if cluster_column is None else position_of(table, cluster_column)
    # A column of yes and no after two columns of ids.
    is_labelled = len(columns) > 2 and columns[-1].is_binary and sum(other.known > 0 for other in columns[:-1]) > 1
    verdict = columns.pop().position if is_labelled and cluster is None else None

    ranked = sorted((c for c in columns if c.position != cluster), key=_Column.id_score, reverse=True)
    chosen = ranked[0].position if id_column is None else position_of(table, id_column)
    ids = next((column for column in columns if column.position == chosen), ranked[0])
    others = [column for column in ranked if column is not ids]
    if cluster is None and not pairs:
        cluster = _cluster_column(table.label, ids, others, len(result.records), headless)
    if cluster is None:
        return GoldLayout(sorted([ids.position, others[0].position]), verdict=verdict, headless=headless)
    source = find_column(table.header, "source", table.label) if result.sources else None
    return GoldLayout([chosen] if source is None else [source, chosen], cluster, headless=headless)


def _cluster_column(label: str, ids: _Column, others: list[_Column], records: int, headless: bool) -> int | None:
    """The column of clusters, or None for pairs. Numbered clusters look like ids, and then only the user knows."""
    named = sorted((column for column in others if column.names_clusters), key=lambda column: column.position)
    if len(named) > 1:
        candidates = " or ".join(repr(column.name) for column in named)
        raise InputError(f"{label}: the clusters could be {candidates}. Choose one with --cluster.")
    if named:
        return named[0].position
    second = others[0]
    if _PAIR_MARK.sub("", ids.name.casefold()) == _PAIR_MARK.sub("", second.name.casefold()) and not headless:
        return None
    if second.known >= ids.known / 5:
        id_names = sum("id" in column.name.casefold() for column in (ids, second))
        lists_every_record = ids.sample.n_unique() == len(ids.sample) >= min(records, _SAMPLE_ROWS)
        if id_names == 2 or ((headless or id_names == 0) and not lists_every_record):
            return None
    elif len(others) == 1:
        return second.position
    raise InputError(
        f"{label}: it is not clear how to read this gold. Add --pairs if each row is a pair of ids, "
        "or else name the header's cluster column with --cluster."
    )


def _columns(table: Table, result: ResultIds) -> list[_Column]:
    """Those that could hold ids or clusters, with their first values."""
    positions = range(len(table.header))
    arrays = next(table.read_typed(0, positions), None) if table.parts else None
    columns = []
    for position, array in zip(positions, arrays or [pa.nulls(0)] * len(positions), strict=True):
        if not pa.types.is_nested(array.type):
            cells = pl.Series(as_text(array[:_SAMPLE_ROWS]))
            sample, name = cells.filter(cells.str.strip_chars() != ""), table.header[position].strip()
            if name or len(sample):
                columns.append(_Column(position, name, sample, result.known_share(sample)))
    return columns
