"""The input's own columns in the output: beside each record's entity, or merged into one record for each entity."""

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.digests import is_missing, to_arrow
from erbench.errors import InputError, suggest
from erbench.features import Batch
from erbench.rules.schema import MergeRule
from erbench.source import Source
from erbench.tables.cells import from_polars
from erbench.tables.dates import moments
from erbench.whole_records import WholeRecords, apart

_MOST_FREQUENT = MergeRule.model_validate("most_frequent")
_SEPARATOR = " | "


class Merging:
    def __init__(self, source: Source) -> None:
        self._records, self._rules = WholeRecords(source), source.rules
        self.columns = self._records.columns
        for name, rule in self._rules.merge.items():
            for column in filter(None, [None if name == "*" else name, rule.by]):
                if column not in self.columns:
                    raise InputError(f"merge.{name}: there is no column {column!r}. {suggest(column, self.columns)}")

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        """The result's columns, and then the input's. Those that could be taken for the result's get a number."""
        rows = self._read(table)
        return table.hstack(rows.drop(self._rules.id).rename(apart(self.columns[1:], ("id", "entity", "source"))))

    def merged(self, table: pl.DataFrame) -> pl.DataFrame:
        """Missing cells are passed over, and every tie is settled by the values, so row order makes no difference."""
        rows, entities = self._read(table), table["entity"]
        merged = entities.value_counts(name="records").sort(pl.col("entity").str.len_chars(), "entity")
        usual, names = self._rules.merge.get("*", _MOST_FREQUENT), apart(self.columns, merged.columns)
        times: dict[MergeRule, pl.Series] = {}
        for column in self.columns:
            is_id = column == self._rules.id
            rule = self._rules.merge.get(column, MergeRule.model_validate("all") if is_id else usual)
            if rule.by and rule not in times:
                times[rule] = moments(
                    self._batch(rows[rule.by]).texts("cell"), rule.format, f"merge, column {rule.by!r}"
                )
            digests = self._batch(rows[column]).digests("cell")
            cells = pl.DataFrame({"entity": entities, "cell": rows[column], "time": times.get(rule)})
            cells = (
                cells.with_columns(form="cell")
                if is_id
                else cells.with_columns(form=pl.Series(to_arrow(digests))).filter(~is_missing(digests))
            )
            merged = merged.join(
                _chosen(cells, rule).rename({"cell": names[column]}), "entity", "left", maintain_order="left"
            )
        return merged

    def _batch(self, cells: pl.Series) -> Batch:
        return Batch(pa.record_batch({"cell": from_polars(cells)}), "", self._rules.markers)

    def _read(self, table: pl.DataFrame) -> pl.DataFrame:
        """One row for each of the result's."""
        rows, wanted = (
            self._records.read(),
            table["source"] + ":" + table["id"] if "source" in table.columns else table["id"],
        )
        if rows[self._rules.id].equals(wanted):
            return rows
        places = pl.DataFrame({"id": rows[self._rules.id], "row": np.arange(len(rows))})
        return rows[pl.DataFrame({"id": wanted}).join(places, "id", maintain_order="left")["row"]]


def _chosen(cells: pl.DataFrame, rule: MergeRule) -> pl.DataFrame:
    """Spellings of one normal form count as one value, which is then written in its commonest spelling."""
    spellings = cells.group_by("entity", "form", "cell").agg(pl.col("time").max(), spelt=pl.len())
    spellings = spellings.with_columns(held=pl.col("spelt").sum().over("entity", "form"))
    length = pl.col("cell").str.strip_chars().str.len_chars()
    first = {"longest": [length], "newest": [pl.col("time")]}.get(rule.policy, [])
    ranks = [*first, pl.col("held"), pl.col("spelt")]
    ranked = spellings.sort([*ranks, pl.col("cell")], descending=[*[True] * len(ranks), False], nulls_last=True)
    if rule.policy != "all":
        return ranked.unique("entity", keep="first").select("entity", "cell")
    values = ranked.unique(["entity", "form"], keep="first").sort(length, "cell")
    return values.group_by("entity").agg(pl.col("cell").str.join(_SEPARATOR))
