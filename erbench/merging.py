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
from erbench.tables.header import find_column
from erbench.whole_records import WholeRecords, apart

_SEPARATOR = " | "


class Merging:
    def __init__(self, source: Source) -> None:
        self._records, self._rules = WholeRecords(source), source.rules
        self.columns = self._records.columns
        self._policies = {
            self._rules.id: MergeRule.model_validate("all"),
            "*": MergeRule.model_validate("most_frequent"),
        }
        for name, rule in self._rules.merge.items():
            by = rule.by and self._column(rule.by, name)
            self._policies[name if name == "*" else self._column(name, name)] = rule.model_copy(update={"by": by})

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        """The result's columns, and then the input's. Those that could be taken for the result's get a number."""
        rows = self._read(table)
        return table.hstack(rows.drop(self._rules.id).rename(apart(self.columns[1:], ("id", "entity", "source"))))

    def merged(self, table: pl.DataFrame) -> pl.DataFrame:
        """Missing cells are passed over, and every tie is settled by the values, so row order makes no difference."""
        rows, entities = self._read(table), table["entity"]
        merged = entities.value_counts(name="records").sort(pl.col("entity").str.len_chars(), "entity")
        times: dict[MergeRule, pl.Series] = {}
        for column, name in apart(self.columns, merged.columns).items():
            rule = self._policies.get(column, self._policies["*"])
            if rule.by and rule not in times:
                texts = self._batch(rows[rule.by]).texts("cell")
                times[rule] = moments(texts, rule.format, f"merge, column {rule.by!r}")
            cells = pl.DataFrame({"entity": entities, "cell": rows[column]}).with_columns(
                form="cell", time=times.get(rule, 0)
            )
            if column != self._rules.id:  # an id is never missing, and its spelling counts
                digests = self._batch(rows[column]).digests("cell")
                cells = cells.with_columns(form=pl.Series(to_arrow(digests))).filter(~is_missing(digests))
            chosen = _chosen(cells, rule).rename({"cell": name})
            merged = merged.join(chosen, "entity", "left", maintain_order="left")
        return merged

    def _column(self, name: str, setting: str) -> str:
        if (position := find_column(self.columns, name, f"merge.{setting}")) is None:
            raise InputError(f"merge.{setting}: there is no column {name!r}. {suggest(name, self.columns)}")
        return self.columns[position]

    def _batch(self, cells: pl.Series) -> Batch:
        return Batch(pa.record_batch({"cell": from_polars(cells)}), "", self._rules.markers)

    def _read(self, table: pl.DataFrame) -> pl.DataFrame:
        """One row for each of the result's."""
        rows = self._records.read()
        wanted = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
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
