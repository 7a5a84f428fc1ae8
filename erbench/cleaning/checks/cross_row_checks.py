"""Checks that need all the rows: unique keys, outliers, and one column determining another.

Each has three steps. Batches are tallied, anywhere and in any order. The tallies of a bucket lead to a conclusion,
which is small. Then each batch is judged by the conclusions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.column_checks import Faults
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.core.digests import digest_pairs, from_arrow, is_missing, to_arrow
from erbench.core.kernels import Counts, Flags, Scores
from erbench.entities.blocks import first_equal
from erbench.entities.lookup import Lookup
from erbench.runtimes.packets import bucket_of_digests, digests, numbers
from erbench.tables.cells import from_polars

Tally = tuple[pa.Table, Counts]
"""What a cross-row check must know of one batch, as the rows of a table, and the bucket that each goes to."""
Outcome = tuple[Faults, Flags]
"""A cross-row check's faults in one batch, and a flag for each row that it could not check."""


class Conclusion:
    """What one cross-row check concluded from the whole input: the rows from all buckets, sorted. False if empty."""

    def __init__(self, parts: Sequence[pl.DataFrame]) -> None:
        self.rows = pl.concat(parts).sort(parts[0].columns[0]).rechunk() if parts else pl.DataFrame()

    def __bool__(self) -> bool:
        return not self.rows.is_empty()

    @cached_property
    def lookup(self) -> Lookup:
        """An index from a key's digest to its position in `rows`, for conclusions that have a `digest` column."""
        return Lookup(from_arrow(self.rows["digest"].to_arrow().cast(pa.large_binary()).cast(pa.binary(16))))


@dataclass(frozen=True)
class Unique:
    """The check that no key repeats. The first row with a key passes, and each later one is an anomaly.

    A key with a part missing is no key.
    """

    columns: tuple[str, ...]

    def tally(self, rows: TypedBatch, in_scope: Flags, buckets: int) -> Tally:
        """Return the key's digest and the place of each row in scope, bucketed by the digest."""
        keys = rows.keys(self.columns)
        kept = np.flatnonzero(in_scope & ~is_missing(keys))
        keys = keys if len(kept) == len(keys) else keys[kept]
        return pa.table({"digest": to_arrow(keys), "place": rows.places[kept]}), bucket_of_digests(keys, buckets)

    def conclude(self, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Return the places of the rows whose key an earlier row has."""
        firsts, places = first_equal(digests(tallies)), numbers(tallies, "place")
        earliest, repeats = places.copy(), np.flatnonzero(firsts != np.arange(len(firsts)))
        np.minimum.at(earliest, firsts[repeats], places[repeats])
        return pl.DataFrame({"place": places[places != earliest[firsts]]})

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the batch's rows that repeat a key, and flags for those that have no whole key."""
        places = conclusion.rows["place"].to_numpy() if conclusion else np.empty(0, np.int64)
        own = places[slice(*np.searchsorted(places, [rows.places[0], rows.places[-1] + 1]))]
        return Faults(np.searchsorted(rows.places, own)), rows.missing_in(self.columns)


@dataclass(frozen=True)
class Outliers:
    """The check that no value is further from the median than `beyond` robust standard deviations.

    That is Iglewicz and Hoaglin's modified z-score. With `log`, it is taken of the logarithms, and a value that is not
    positive is not checked.
    """

    columns: tuple[str]
    beyond: float
    log: bool

    def tally(self, rows: TypedBatch, in_scope: Flags, buckets: int) -> Tally:
        """Return the distinct values in scope and their counts, all in one bucket, since a median needs them all."""
        values = self._values(rows)
        distinct, times = np.unique(values[in_scope & ~np.isnan(values)], return_counts=True)
        return pa.table({"value": distinct, "times": times}), np.zeros(len(distinct), np.int64)

    def conclude(self, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Return one row: the median (`middle`), and the greatest distance from it that passes (`reach`)."""
        values, times = tallies["value"].to_numpy(), numbers(tallies, "times")
        values, times = pl.DataFrame({"v": values, "t": times}).group_by("v").sum().sort("v").to_numpy().T
        middle = _median(values, times)
        gaps = np.abs(values - middle)
        # Where over half the values are the same, the median gap is 0, and the mean gap takes its place.
        deviation = 1.4826 * _median(gaps, times) or 1.2533 * float(np.average(gaps, weights=times))
        return pl.DataFrame({"middle": [middle], "reach": [self.beyond * deviation]})

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the batch's outlying rows, and flags for those that have no value to check."""
        values, (middle, reach) = self._values(rows), conclusion.rows.row(0) if conclusion else (0, 0)
        return Faults(np.flatnonzero(np.abs(values - middle) > reach)), np.isnan(values)

    def _values(self, rows: TypedBatch) -> Scores:
        values = rows.values(self.columns[0]).to_numpy(zero_copy_only=False)
        return np.asarray(np.log(np.where(values > 0, values, np.nan)) if self.log else values)


def _median(values: Scores, times: Scores) -> float:
    order = np.argsort(values, kind="stable")
    middle = np.searchsorted(np.cumsum(times[order]), [(times.sum() - 1) // 2, times.sum() // 2], side="right")
    return float(values[order[middle]].mean())


@dataclass(frozen=True)
class Dependency:
    """The check of a functional dependency: rows with the same `key` have the same value in `column`.

    Those outside their key's majority are anomalies, and in a tie all are.
    """

    key: tuple[str, ...]
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        """All the columns that the check reads: the dependent one, and then the key."""
        return self.column, *self.key

    def tally(self, rows: TypedBatch, in_scope: Flags, buckets: int) -> Tally:
        """Return each distinct pair of key and value in scope, with a cell and a count, bucketed by the key."""
        kept, forms = np.flatnonzero(in_scope & ~rows.missing_in(self.key)), rows.keys([self.column])
        firsts = first_equal(
            digest_pairs(rows.keys(self.key), forms | np.uint64(1))[kept]
        )  # a missing value counts too
        times = np.bincount(firsts)
        kept, keys = kept[np.flatnonzero(times)], rows.keys(self.key)
        cells = {"form": to_arrow(forms[kept]), "cell": rows.cells[self.column].take(kept)}
        return pa.table({"digest": to_arrow(keys[kept]), **cells, "times": times[times > 0]}), bucket_of_digests(
            keys[kept], buckets
        )

    def conclude(self, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Return, for each key with several values or a gap, its commonest value, or null in a tie."""
        values = (
            pl.DataFrame(tallies)
            .group_by("digest", "form")
            .agg(pl.col("cell").str.strip_chars().min(), pl.col("times").sum())
        )
        best = values.filter(pl.col("form") != bytes(16)).filter(
            pl.col("times") == pl.col("times").max().over("digest")
        )
        is_clear = pl.len() == 1
        majorities = best.group_by("digest").agg(
            pl.when(is_clear).then(pl.col(name).first()) for name in ("form", "cell")
        )
        return majorities.join(values.filter(pl.len().over("digest") > 1), "digest", "semi")

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the rows that differ from their key's majority, which is suggested, and flags for incomplete rows."""
        unknown = rows.missing_in(self.columns)
        if not conclusion:
            return Faults(np.empty(0, np.int64)), unknown
        positions = conclusion.lookup.positions(rows.keys(self.key))
        disputed = np.flatnonzero((positions >= 0) & ~unknown)
        majorities = conclusion.rows[positions[disputed]]
        differs = majorities["form"].ne_missing(pl.Series(to_arrow(rows.keys([self.column])[disputed])))
        return Faults(disputed[differs.to_numpy()], from_polars(majorities["cell"].filter(differs))), unknown

    def majorities(self, rows: TypedBatch, conclusion: Conclusion, at: Counts) -> pa.LargeStringArray:
        """Return the majority value of the key of each row in `at`, to fill a gap with. Null where there is none."""
        if not conclusion:
            return pa.nulls(len(at), pa.large_string())
        positions = conclusion.lookup.positions(rows.keys(self.key)[at])
        return from_polars(conclusion.rows["cell"].gather(pl.Series(positions).replace(-1, None)))


CrossRowCheck = Unique | Outliers | Dependency
