"""Checks that need all the rows: unique keys, outliers, and one column determining another.

Each has three steps. Batches are tallied, anywhere and in any order. The tallies of a bucket lead to a conclusion,
which is small. Then each batch is judged by the conclusions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.column_checks import Faults
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.corrections import remark
from erbench.core.digests import Digests, digest_pairs, from_arrow, is_missing, to_arrow
from erbench.core.kernels import Counts, Flags, Scores
from erbench.entities.blocks import first_equal
from erbench.entities.lookup import Lookup
from erbench.runtimes.packets import bucket_of_digests, digests, numbers
from erbench.tables.cells import from_polars
from erbench.values.normal_forms import Form

Tally = tuple[pa.Table, Counts]
"""What a cross-row check must know of one batch, as the rows of a table, and the bucket that each goes to."""
Outcome = tuple[Faults, Flags]
"""A cross-row check's faults in one batch, and a flag for each row that it could not check."""
_SLIP_RATE, _DEVIATIONS = 0.01, 3
"""The share of cells that one and the same slip may explain, and the standard deviations that rule out chance.

Both are conventions: the error rate that is usually assumed of typing, and the three sigmas of a control chart.
"""


class Conclusion:
    """What one cross-row check concluded from the whole input: the rows from all buckets, sorted. False if empty."""

    def __init__(self, parts: Sequence[pl.DataFrame]) -> None:
        self.rows = pl.concat(parts).sort(parts[0].columns[0]).rechunk() if parts else pl.DataFrame()

    def __bool__(self) -> bool:
        return not self.rows.is_empty()

    @cached_property
    def lookup(self) -> Lookup:
        """An index from a key's digest to its position in `rows`, for conclusions that have a `digest` column."""
        return Lookup(_digests_of(self.rows["digest"]))

    @cached_property
    def forms(self) -> Digests:
        """The digest of each key's right value, for conclusions that have a `form` column. Missing in a tie."""
        return _digests_of(self.rows["form"].fill_null(bytes(16)))


def _digests_of(column: pl.Series) -> Digests:
    return from_arrow(column.to_arrow().cast(pa.large_binary()).cast(pa.binary(16)))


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
        """Return the places of the rows whose key an earlier row has, each with that of the `first` such row."""
        firsts, places = first_equal(digests(tallies)), numbers(tallies, "place")
        earliest, repeats = places.copy(), np.flatnonzero(firsts != np.arange(len(firsts)))
        np.minimum.at(earliest, firsts[repeats], places[repeats])
        repeats = np.flatnonzero(places != earliest[firsts])
        return pl.DataFrame({"place": places[repeats], "first": earliest[firsts[repeats]]})

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the batch's rows that repeat a key, and flags for those that have no whole key."""
        places = conclusion.rows["place"].to_numpy() if conclusion else np.empty(0, np.int64)
        faulty = places[slice(*np.searchsorted(places, [rows.places[0], rows.places[-1] + 1]))]
        return Faults(np.searchsorted(rows.places, faulty)), rows.missing_in(self.columns)

    def first_places(self, conclusion: Conclusion, places: Counts) -> Counts:
        """Return, for each of these places of faulty rows, the place of the first row that has its key."""
        return conclusion.rows["first"].to_numpy()[np.searchsorted(conclusion.rows["place"].to_numpy(), places)]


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
        # Equal values become one, so that the mean gap is rounded alike however the rows were parted.
        values, places = np.unique(tallies["value"].to_numpy(), return_inverse=True)
        times = np.bincount(places, numbers(tallies, "times")).astype(np.float64)
        middle = _median(values, times)
        gaps = np.abs(values - middle)
        # Where over half the values are the same, the median gap is 0, and the mean gap takes its place.
        deviation = 1.4826 * _median(gaps, times) or 1.2533 * float(np.average(gaps, weights=times))
        return pl.DataFrame({"middle": [middle], "reach": [self.beyond * deviation]})

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the batch's outlying rows, and flags for those that have no value to check."""
        values, (middle, reach) = self._values(rows), conclusion.rows.row(0) if conclusion else (0, 0)
        return Faults(np.flatnonzero(np.abs(values - middle) > reach)), np.isnan(values)

    def usual_range(self, conclusion: Conclusion) -> tuple[float, float]:
        """Return the least and the greatest value that pass."""
        middle, reach = conclusion.rows.row(0)
        ends = np.array([middle - reach, middle + reach])
        with np.errstate(over="ignore"):
            least, most = np.exp(ends) if self.log else ends
        return float(least), float(most)

    def _values(self, rows: TypedBatch) -> Scores:
        values = rows.values(self.columns[0]).to_numpy(zero_copy_only=False)
        return np.asarray(np.log(np.where(values > 0, values, np.nan)) if self.log else values)


def _median(values: Scores, times: Scores) -> float:
    order = np.argsort(values, kind="stable")  # which merges, and these are one or two sorted runs
    middle = np.searchsorted(np.cumsum(times[order]), [(times.sum() - 1) // 2, times.sum() // 2], side="right")
    return float(values[order[middle]].mean())


@dataclass(frozen=True)
class Dependency:
    """The check of a functional dependency: rows with the same `key` have the same value in `column`.

    Where a key's rows disagree or have a gap, the right value is the one in `answers`, or else that of the majority.
    Rows with another are anomalies, and in a tie all are.
    """

    key: tuple[str, ...]
    column: str
    answers: pl.DataFrame | None = field(default=None, compare=False)
    """What the rules' tables say of each key that they list, as `table_answers.py` gathers it."""

    @property
    def columns(self) -> tuple[str, ...]:
        """All the columns that the check reads: the dependent one, and then the key."""
        return self.column, *self.key

    def tally(self, rows: TypedBatch, in_scope: Flags, buckets: int) -> Tally:
        """Return each distinct pair of key and value in scope, bucketed by the key.

        A pair has its count, and the cell and place of its first row.
        """
        kept, forms = np.flatnonzero(in_scope & ~rows.missing_in(self.key)), rows.keys([self.column])
        keys = rows.keys(self.key)
        times = np.bincount(first_equal(digest_pairs(keys, forms | np.uint64(1))[kept]))  # a missing value counts too
        kept = kept[np.flatnonzero(times)]
        pairs = {
            "digest": to_arrow(keys[kept]),
            "form": to_arrow(forms[kept]),
            "cell": rows.cells[self.column].take(kept),
            "times": times[times > 0],
            "place": rows.places[kept],
        }
        if self.answers is not None:
            pairs["plain"] = to_arrow(rows.keys(self.key, Form.PLAIN)[kept])
        return pa.table(pairs), bucket_of_digests(keys[kept], buckets)

    def conclude(self, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Return a row for each key with several values or a gap.

        It has the right value's `form` and `cell`, which are null in a tie, whether that `is_sure`, and whether it
        `is_by_table`. The evidence follows: the `total` of rows with a value, and the `form`,
        `cell`, `times` and first `place` of the commonest value (`top_`) and of the next (`next_`).
        """
        pairs, has_value = pl.DataFrame(tallies), pl.col("form") != bytes(16)
        is_open = (pl.col("form").n_unique() > 1) | ~has_value.all()
        keys = pairs.group_by("digest").agg(pl.col("^plain$").first(), is_open=is_open).filter("is_open")
        values = (
            pairs.filter(has_value)
            .join(keys, "digest", "semi")
            .group_by("digest", "form")
            .agg(pl.col("cell").sort_by("place").first().str.strip_chars(), pl.sum("times"), pl.min("place"))
            .sort("times", "place", descending=[True, False])
        )
        facts = pl.col("form", "cell", "times", "place")
        ranked = values.group_by("digest").agg(
            facts.first().name.prefix("top_"), facts.slice(1, 1).first().name.prefix("next_"), total=pl.sum("times")
        )
        top, rival = pl.col("top_times"), pl.col("next_times").fill_null(0)
        groups = keys.join(ranked, "digest", "left").with_columns(
            form=pl.when(top > rival).then("top_form"),
            cell=pl.when(top > rival).then("top_cell"),
            is_sure=_is_overwhelming(top, rival, pl.col("total")).fill_null(False),
            is_by_table=False,
        )
        if self.answers is None:
            return groups
        is_listed, is_answered = pl.col("answer_cell").is_not_null(), pl.col("answer_form").is_not_null()
        is_overruled = is_answered & pl.col("answer_form").ne_missing(pl.col("form"))
        return groups.join(self.answers, "plain", "left").with_columns(
            form=pl.coalesce("answer_form", "form"),
            cell=pl.when(is_overruled).then("answer_cell").otherwise("cell"),
            is_sure=is_answered | (pl.col("is_sure") & ~is_listed),
            is_by_table=is_answered,
        )

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the rows that lack their key's right value, which is suggested, and flags for incomplete rows."""
        unknown = rows.missing_in(self.columns)
        if not conclusion:
            return Faults(np.empty(0, np.int64)), unknown
        positions = conclusion.lookup.positions(rows.keys(self.key))
        differs = conclusion.forms.take(positions, axis=0) != rows.keys([self.column])
        at = np.flatnonzero((differs[:, 0] | differs[:, 1]) & (positions >= 0) & ~unknown)
        return Faults(at, from_polars(conclusion.rows["cell"].gather(positions[at]))), unknown

    def concluded_for(self, rows: TypedBatch, conclusion: Conclusion, at: Counts) -> pl.DataFrame:
        """Return the row of a conclusion that is not empty for the key of each row in `at`, or nulls if it has none."""
        positions = conclusion.lookup.positions(rows.keys(self.key)[at])
        return conclusion.rows[pl.Series(pa.array(positions.astype(np.uint32), mask=positions < 0))]


def _is_overwhelming(top: pl.Expr, rival: pl.Expr, total: pl.Expr) -> pl.Expr:
    """Whether a value that `top` of `total` rows have must be the only right one, if the next has `rival` rows.

    Its lead must be more than chance gives one of two sound values (the sign test), and the rival must be no commoner
    than slips explain (a Poisson bound).
    """
    slips = _SLIP_RATE * total
    leads = top - rival >= _DEVIATIONS * (top + rival).sqrt()
    return leads & (rival <= slips + _DEVIATIONS * slips.sqrt()) & (2 * top > total)


@dataclass(frozen=True)
class Unchanged:
    """The check that a corrected row no longer has the cells that once failed a cross-row check.

    The rows that it was compared with are not in this file, so the check itself would pass it. The last of `columns`
    holds the row's old reason.
    """

    columns: tuple[str, ...]

    def tally(self, rows: TypedBatch, in_scope: Flags, buckets: int) -> Tally:
        """Return nothing, since a row's reason is all the evidence."""
        return pa.table({"place": rows.places[:0]}), rows.places[:0]

    def conclude(self, tallies: pa.RecordBatch) -> pl.DataFrame:
        """Return the tallies as they are, which is empty."""
        return pl.DataFrame(tallies)

    def judge(self, rows: TypedBatch, conclusion: Conclusion) -> Outcome:
        """Return the rows whose reason remarks on the very cells that they have now. No row is left unchecked."""
        *cells, reasons = (pl.lit(pl.Series(rows.cells[name])).fill_null("") for name in self.columns)
        wanted = remark(pl.lit(", ".join(self.columns[:-1])), pl.concat_str(cells, separator=", "))
        is_same = pl.select(reasons.str.contains(wanted, literal=True)).to_series().to_numpy()
        return Faults(np.flatnonzero(is_same)), np.zeros(len(rows), np.bool_)


CrossRowCheck = Unique | Outliers | Dependency | Unchanged
