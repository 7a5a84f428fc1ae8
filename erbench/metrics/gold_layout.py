"""Which columns of a gold or labels file are which, by their names and by what they hold, wherever they stand."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from erbench.errors import InputError
from erbench.metrics.result_ids import ResultIds, UnclearGoldError
from erbench.metrics.verdicts import OPPOSITE_NAME, VERDICT_NAME, verdicts_of
from erbench.tables import Table
from erbench.tables.cells import as_text
from erbench.tables.header import find_column
from erbench.tables.text_columns import position_of
from erbench.values.numbers import amounts

_CLUSTER_NAME = re.compile(
    r"((true|gold)[ _]?)?(cluster|entity|group|person|household|class|label|truth|gold|cid)([ _]?id)?"
)
_SIDE = re.compile(r"[012abxylr]|left|right|first|second|[lr]table")
"""A word by which two columns of ids differ, as in id1 and id2, or l_id and r_id."""
_ROW_NUMBER_NAME = re.compile(r"|_id|unnamed.*|index|#|nr?|no\.?|row|pair([ _]?id)?")
_SCORE_NAME = re.compile(r"score|prob(ability)?|similarity|confidence")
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

    @cached_property
    def words(self) -> list[str]:
        """Of its name: those of `isMatch` and `record_id2` too."""
        return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", self.name)]

    @cached_property
    def stem(self) -> list[str] | None:
        """Its name without the word for a pair's side, or None if it has no such word."""
        stem = [word for word in self.words if not _SIDE.fullmatch(word)]
        return stem if stem != self.words else None

    @property
    def names_verdicts(self) -> bool:
        return "id" not in self.words and any(map(VERDICT_NAME.fullmatch, self.words))

    @cached_property
    def verdicts(self) -> pl.Series:
        return verdicts_of(self.sample)

    @property
    def holds_verdicts(self) -> bool:
        """Whether most cells are a yes or a no, or some are in words that mean nothing else."""
        is_decided = self.verdicts.is_in(["yes", "no"]).fill_null(False)
        is_plain = is_decided & self.sample.str.contains("(?i)match|same|differ|distinct|duplicate")
        return bool(is_decided.any() and (is_plain.any() or 2 * self.verdicts.count() > len(self.sample)))

    def pair_score(self) -> tuple[bool, bool, bool, float]:
        """The higher, the likelier that it is one of a pair's two ids."""
        is_other = self.names_verdicts or bool(_ROW_NUMBER_NAME.fullmatch(self.name.casefold()))
        return self.known > 0 and not is_other, "id" in self.words, not self.holds_verdicts, self.known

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
        raise InputError("gold needs two columns: two ids that match, or an id and its cluster.", path=table.label)
    headless = result.known_share(pl.Series([column.name for column in columns[:2]])) > 0
    if headless:
        columns = [
            replace(c, name=f"column {c.position + 1}", sample=pl.concat([pl.Series([c.name]), c.sample]))
            for c in columns
        ]
    cluster = None if cluster_column is None else position_of(table, cluster_column)
    sides = [] if headless else _named_sides(columns)
    if cluster is None and (pairs or _has_pairs(columns, sides)):
        return _pair_layout(table.label, columns, sides, headless)
    ranked = sorted((c for c in columns if c.position != cluster), key=_Column.id_score, reverse=True)
    chosen = ranked[0].position if id_column is None else position_of(table, id_column)
    ids = next((column for column in columns if column.position == chosen), ranked[0])
    if cluster is None:
        others = [column for column in ranked if column is not ids]
        cluster = _cluster_column(table.label, ids, others, len(result.records), headless)
    if cluster is None:
        return _pair_layout(table.label, columns, sides, headless)
    source = find_column(table.header, "source", table.label) if result.sources else None
    return GoldLayout([chosen] if source is None else [source, chosen], cluster, headless=headless)


def _named_sides(columns: list[_Column]) -> list[_Column]:
    """The two columns of ids whose names differ only in their side, if there are such."""
    twins = [
        [one, other]
        for one, other in combinations([column for column in columns if column.stem is not None], 2)
        if one.stem == other.stem and one.words != other.words
        if "id" in one.words or not one.stem or min(one.known, other.known) > 0
    ]
    return max(twins, key=lambda both: (min(c.known for c in both) > 0, *min(c.pair_score() for c in both)), default=[])


def _has_pairs(columns: list[_Column], sides: list[_Column]) -> bool:
    """Whether names or verdicts show the rows to be pairs. A table of records may have phone1 and phone2 too."""
    has_clusters = any(column.names_clusters and not column.names_verdicts for column in columns)
    if sides and (not has_clusters or ("id" in sides[0].words and min(side.known for side in sides) > 0)):
        return True
    known = [column for column in columns if column.known]
    return not has_clusters and any(c.holds_verdicts and len(known) - (c in known) > 1 for c in columns)


def _pair_layout(label: str, columns: list[_Column], sides: list[_Column], headless: bool) -> GoldLayout:
    if not sides:
        ranked = sorted(columns, key=_Column.pair_score, reverse=True)
        sides = ranked[:2]
        if any(c.known and not c.holds_verdicts and c.pair_score() == sides[1].pair_score() for c in ranked[2:3]):
            names = ", ".join(repr(column.name) for column in ranked[:3])
            raise InputError(
                f"any two of {names} could be the ids of a pair.", "Call those two id1 and id2.", path=label
            )
    verdict = _verdict_column(label, [column for column in columns if column not in sides])
    return GoldLayout(sorted(side.position for side in sides), verdict=verdict, headless=headless)


def _verdict_column(label: str, others: list[_Column]) -> int | None:
    """Among the columns beside a pair's ids, the one that says whether it is a match. With none, all pairs are."""
    best = max(((column.names_verdicts + 2 * column.holds_verdicts) for column in others), default=0)
    best_named = [column for column in others if best and column.names_verdicts + 2 * column.holds_verdicts == best]
    if rival := next((column for column in best_named if not column.verdicts.equals(best_named[0].verdicts)), None):
        raise InputError(
            f"the verdict could be {best_named[0].name!r} or {rival.name!r}.", "Remove one of them.", path=label
        )
    if best_named and any(map(OPPOSITE_NAME.fullmatch, best_named[0].words)):
        raise InputError(
            f"under {best_named[0].name!r}, a yes could mean a match or the opposite.",
            "Call the column `match`, with 1 for a match and 0 for none.",
            path=label,
        )
    for column in () if best_named else others:
        if any(map(_SCORE_NAME.fullmatch, column.words)) and (amounts(column.sample) < 0.5).any():
            raise InputError(
                f"{column.name!r} has low scores, so the rows may not all be matches.",
                "Add a column `match` with 1 or 0, or keep only the matches and drop the scores.",
                path=label,
            )
    return best_named[0].position if best_named else None


def _cluster_column(label: str, ids: _Column, others: list[_Column], records: int, headless: bool) -> int | None:
    """The column of clusters, or None for pairs. Numbered clusters look like ids, and then only the user knows."""
    named = sorted((column for column in others if column.names_clusters), key=lambda column: column.position)
    if len(named) > 1:
        candidates = " or ".join(repr(column.name) for column in named)
        raise UnclearGoldError(f"the clusters could be {candidates}.", "Choose one with {cluster}.", path=label)
    if named:
        return named[0].position
    second = others[0]
    if second.known >= ids.known / 5:
        id_names = sum("id" in column.name.casefold() for column in (ids, second))
        lists_every_record = ids.sample.n_unique() == len(ids.sample) >= min(records, _SAMPLE_ROWS)
        if id_names == 2 or ((headless or id_names == 0) and not lists_every_record):
            return None
    elif len(others) == 1:
        return second.position
    raise UnclearGoldError(
        "it is not clear how to read this gold.",
        "Add {pairs} if each row is a pair of ids, or else name the header's cluster column with {cluster}.",
        path=label,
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
