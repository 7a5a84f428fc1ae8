"""The input's own columns in the output: beside each record's entity, or merged into one record for each entity."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.kernels import Counts
from erbench.core.threads import on_all_cores, on_one_core, spans
from erbench.errors import InputError, suggest
from erbench.features.conditions.date_orders import date_conditions
from erbench.model.roles.headers import addresses_among
from erbench.output.survivorship import ColumnGroup, surviving_cells
from erbench.rules.schema import MergeRule, RuleFile
from erbench.source import Source
from erbench.source.whole_records import WholeRecords, apart
from erbench.tables.header import Header, find_column
from erbench.values.dates import OpenDateError, moments
from erbench.values.text_column import TextColumn

_ENTITIES_AT_ONCE = 10_000


class MergedRecords:
    """Adds the input's cells to a result, under the merge policies of the source's rules.

    Making one checks the columns that the policies name. The input is read whole on first use, and kept in memory.
    Its columns go by number there, since Polars takes one such as `*` or `^price$` for a pattern.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._records, self._rules = source, WholeRecords(source), source.rules
        self.columns = Header(self._records.columns)
        self._groups = self._column_groups()
        single = {group.columns[0]: group for group in self._groups[1:] if len(group.columns) == 1}
        self._addresses = [[single[column] for column in address] for address in addresses_among(single)]

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        """The result `table` with each record's input columns after its own.

        An input column that could be taken for one of the result's gets a number.
        """
        rows, names = self._rows_of(table), apart(self.columns[1:], ("id", "entity", "source"))
        return table.hstack(
            [cells.alias(name) for cells, name in zip(self._cells[rows, 1:], names.values(), strict=True)]
        )

    def merged(self, table: pl.DataFrame, placeholders: Mapping[str, pl.Series] = {}) -> pl.DataFrame:
        """One row for each entity of the result `table`: its name, its size, and the surviving cell of each column.

        Ties are taken from one record, which is chosen by its cells, so row order makes no difference. Where records
        are merged, the `placeholders` of a column count as missing.
        """
        rows, entities = self._rows_of(table), table["entity"]
        merged = entities.value_counts(name="records").sort(pl.col("entity").str.len_chars(), "entity")
        names = apart(self.columns, merged.columns)
        if merged.is_empty():
            return merged.hstack([pl.Series(name, [], pl.String) for name in names.values()])
        numbered = entities.to_frame().join(merged.with_row_index("number"), "entity", maintain_order="left")
        numbers = numbered["number"].to_numpy().astype(np.int32)
        order, starts = np.argsort(numbers), np.append(0, merged["records"].cast(pl.Int64).cum_sum())
        cells, rules = self._cells, dict.fromkeys(group.rule for group in self._groups)
        times = {rule: self._times(rule.by, rule.format, table, rows) for rule in rules if rule.by}

        def merge(span: slice) -> pl.DataFrame:
            """A few whole entities, which fit in the cache. A record that is alone is only copied."""
            own = order[starts[span.start] : starts[span.stop]]
            are_merged = np.diff(starts[span.start : span.stop + 1]) > 1
            within = numbers[own] - span.start
            alone, rivals = rows[own[~are_merged[within]]], rows[own[are_merged[within]]]
            kept = cells[alone].select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))
            if len(rivals):
                columns = dict(zip(self.columns, cells[rivals], strict=True))
                for name in placeholders.keys() & columns.keys():
                    columns[name] = columns[name].set(columns[name].is_in(placeholders[name].implode()), None)
                entities = (np.cumsum(are_merged, dtype=np.int32) - 1)[within[are_merged[within]]]
                own_times = {rule: ranks[rivals] for rule, ranks in times.items()}
                with on_one_core():
                    found = surviving_cells(
                        columns, entities, self._groups, self._addresses, own_times, self._rules.markers
                    )
                kept.vstack(pl.DataFrame(dict(zip(kept.columns, found, strict=True))), in_place=True)
            kept = kept[np.argsort(np.argsort(are_merged, kind="stable"))]
            return merged[span].hstack([column.alias(name) for column, name in zip(kept, names.values(), strict=True)])

        return pl.concat(on_all_cores(merge, spans(len(merged), _ENTITIES_AT_ONCE)))

    def _column_groups(self) -> list[ColumnGroup]:
        """Every column in one group. Combined values that share a column are one, under the first rule to name it."""
        combine = RuleFile.model_validate(self._rules.definition).combine if self._rules.definition else {}
        members = {name: self._inputs_of(c for part in own for c in part.columns) for name, own in combine.items()}
        pools = [self._inputs_of(part.columns) for own in combine.values() for part in own if not part.optional]
        together: dict[str, tuple[str, ...]] = {column: (column,) for column in self.columns}
        for own in members.values():
            joined = tuple(dict.fromkeys(other for column in own for other in together[column]))
            together |= dict.fromkeys(joined, joined)

        default = MergeRule.model_validate("most_frequent")
        rules: dict[tuple[str, ...], MergeRule] = {}
        for name, written in self._rules.merge.items():
            rule = written.model_copy(update={"by": written.by and self._column(written.by, name)})
            if name == "*":
                default = rule
            else:
                rules.setdefault(together[members[name][0] if members.get(name) else self._column(name, name)], rule)
        rules.setdefault((self._rules.id,), MergeRule.model_validate("all"))
        return [
            ColumnGroup(
                own, tuple({pool for pool in pools if pool and pool[0] in own}), rules.get(own, default), own in rules
            )
            for own in dict.fromkeys(together.values())
        ]

    def _inputs_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """The input's columns from which these of the rules are read, but for the id and any that it lacks."""
        positions = (find_column(self.columns, name, "combine") for name in self._rules.origins(names)[0])
        return tuple(self.columns[position] for position in positions if position)

    def _column(self, name: str, setting: str) -> str:
        if (position := find_column(self.columns, name, f"merge.{setting}")) is None:
            raise InputError(f"merge.{setting}: there is no column {name!r}. {suggest(name, self.columns)}")
        return self.columns[position]

    def _times(self, column: str, format: str | None, table: pl.DataFrame, rows: Counts) -> Counts:
        """For each row of the input, the rank of its date or number in this column, or 0 if it has none."""
        texts = TextColumn(self._named(column), self._rules.markers).texts()
        sources = np.zeros(len(texts), np.int64)
        names = [one.name for one in self._source.inputs]
        if len(names) > 1:
            sources[rows] = table["source"].cast(pl.Enum(names)).to_physical().to_numpy()
        parts = [texts.filter(sources == number) for number in range(len(names))]
        found = [self._moments(part, column, format, name) for part, name in zip(parts, names, strict=True)]
        are_numbers = {
            own.cast(pl.Float64).equals(pl.Series(part).cast(pl.Float64, strict=False))
            for own, part in zip(found, parts, strict=True)
            if len(names) > 1 and own.count()
        }
        if len(are_numbers) > 1:  # a number has no place among dates, so read all as one kind or refuse them
            times = moments(texts, format, f"merge, column {column!r}")
        else:
            times = pl.concat(found).gather(np.argsort(np.argsort(sources, kind="stable"), kind="stable"))
        return times.rank("dense").fill_null(0).to_numpy().astype(np.int64)

    def _moments(self, texts: pa.LargeStringArray, column: str, format: str | None, source: str) -> pl.Series:
        """One source's dates. Where they leave day and month open, its columns that the rules read as dates decide."""
        label = f"merge: {source}, column {column!r}"
        try:
            return moments(texts, format, label)
        except OpenDateError:
            dates = date_conditions(self._source.counted_rules().all_features)
            conventions = {field.label: date.convention(field, source) for date in dates for field in date.pool}
            stated = conventions[column].format if column in conventions else None
            return moments(texts, format or stated, label, conventions.values(), self._rules.lead)

    @cached_property
    def _cells(self) -> pl.DataFrame:
        """The whole input, with numbers for the names of its columns."""
        return pl.DataFrame({str(number): column for number, column in enumerate(self._records.read())})

    def _named(self, column: str) -> pl.Series:
        return self._cells.to_series(self.columns.index(column))

    def _rows_of(self, table: pl.DataFrame) -> Counts:
        """The input's row for each row of the result."""
        ids = self._named(self._rules.id)
        wanted = table["source"] + ":" + table["id"] if self._source.by_source else table["id"]
        rows = np.arange(len(ids))
        if ids.equals(wanted):
            return rows
        places = pl.DataFrame({"id": ids, "row": rows})
        return pl.DataFrame({"id": wanted}).join(places, "id", maintain_order="left")["row"].to_numpy()
