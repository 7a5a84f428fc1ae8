"""The input's own columns in the output: beside each record's entity, or merged into one record for each entity."""

from functools import cached_property

import numpy as np
import polars as pl

from erbench.core.digests import Digests, digest_pairs, digest_texts, is_missing, of_numbers
from erbench.core.kernels import Indices
from erbench.core.threads import on_all_cores, on_one_core, spans
from erbench.entities.blocks import first_equal
from erbench.errors import InputError, suggest
from erbench.rules.schema import MergeRule
from erbench.source import Source
from erbench.source.whole_records import WholeRecords, apart
from erbench.tables.header import find_column
from erbench.values.dates import moments
from erbench.values.text_column import TextColumn

_SEPARATOR = " | "
_ENTITIES_AT_ONCE = 10_000


class MergedRecords:
    """Adds the input's cells to a result, under the merge policies of the source's rules.

    Making one checks the columns that the policies name. The input is read whole on first use, and kept in memory.
    """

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
        """The result `table` with each record's input columns after its own.

        An input column that could be taken for one of the result's gets a number.
        """
        rows = self._read(table)
        return table.hstack(rows.drop(self._rules.id).rename(apart(self.columns[1:], ("id", "entity", "source"))))

    def merged(self, table: pl.DataFrame) -> pl.DataFrame:
        """One row for each entity of the result `table`: its name, its size, and the surviving value of each column.

        Missing cells are passed over, and every tie is settled by the values, so row order makes no difference.
        """
        rows, entities = self._read(table), table["entity"]
        merged = entities.value_counts(name="records").sort(pl.col("entity").str.len_chars(), "entity")
        numbered = entities.to_frame().join(merged.with_row_index("number"), "entity", maintain_order="left")
        numbers = numbered["number"].to_numpy().astype(np.int32)
        order, starts = np.argsort(numbers), np.append(0, merged["records"].cast(pl.Int64).cum_sum())
        names = apart(self.columns, merged.columns)
        rules = {column: self._policies.get(column, self._policies["*"]) for column in self.columns}
        times = {
            rule: moments(
                TextColumn(rows[rule.by], self._rules.markers).texts(), rule.format, f"merge, column {rule.by!r}"
            )
            for rule in dict.fromkeys(rules.values())
            if rule.by
        }

        def merge(span: slice) -> pl.DataFrame:
            """A few whole entities, which fit in the cache."""
            own = order[starts[span.start] : starts[span.stop]]
            cells, entities, columns = rows[own], numbers[own] - span.start, {}
            for column, rule in rules.items():
                texts = TextColumn(cells[column], self._rules.markers)
                time = times[rule].gather(own) if rule.by else None
                raw_digests = digest_texts(texts.cells.fill_null(""))
                # An id is never missing, and is compared as it is written.
                normal_digests = raw_digests if column == self._rules.id else texts.digests()
                with on_one_core():
                    columns[names[column]] = _surviving_cells(
                        cells[column], entities, raw_digests, normal_digests, rule.policy, time
                    )
            return merged[span].hstack(pl.DataFrame(columns))

        if merged.is_empty():
            return merged.hstack(rows.rename(names))
        return pl.concat(on_all_cores(merge, spans(len(merged), _ENTITIES_AT_ONCE)))

    def _column(self, name: str, setting: str) -> str:
        if (position := find_column(self.columns, name, f"merge.{setting}")) is None:
            raise InputError(f"merge.{setting}: there is no column {name!r}. {suggest(name, self.columns)}")
        return self.columns[position]

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return self._records.read()

    def _read(self, table: pl.DataFrame) -> pl.DataFrame:
        """The input's row for each row of the result."""
        rows = self._rows
        wanted = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
        if rows[self._rules.id].equals(wanted):
            return rows
        places = pl.DataFrame({"id": rows[self._rules.id], "row": np.arange(len(rows))})
        return rows[pl.DataFrame({"id": wanted}).join(places, "id", maintain_order="left")["row"]]


def _surviving_cells(
    cells: pl.Series,
    entities: Indices,
    raw_digests: Digests,
    normal_digests: Digests,
    policy: str,
    times: pl.Series | None,
) -> pl.Series:
    """The cell that `policy` keeps for each of the entities, which are numbered in order from 0.

    Texts with one normal form count as one value, which is then written as the commonest of them.
    """
    own = of_numbers(entities)
    same_text, same_value = (first_equal(digest_pairs(own, digests)) for digests in (raw_digests, normal_digests))
    groups, length = same_value if policy == "all" else entities, pl.col("cell").str.strip_chars().str.len_chars()
    ranks = [np.bincount(same_value)[same_value] << 32 | np.bincount(same_text)[same_text]]
    if policy == "longest" or times is not None:
        first = cells.to_frame("cell").select(length).to_series() if times is None else times.rank("dense")
        ranks.insert(0, first.fill_null(0).cast(pl.Int64).to_numpy())
    rows = np.flatnonzero(~is_missing(normal_digests))
    for rank in ranks:
        np.maximum.at(highest := np.zeros(len(cells), np.int64), groups[rows], rank[rows])
        rows = rows[rank[rows] == highest[groups[rows]]]
    rows = np.flatnonzero(np.bincount(same_text[rows]))
    best = pl.DataFrame({"group": groups[rows], "entity": entities[rows], "cell": cells.gather(rows)})
    best = best.group_by("group").agg(pl.col("entity").first(), pl.col("cell").min())
    if policy == "all":
        best = best.sort(length, "cell").group_by("entity").agg(pl.col("cell").str.join(_SEPARATOR))
    return pl.repeat(None, int(entities[-1]) + 1, dtype=pl.String, eager=True).scatter(best["entity"], best["cell"])
