"""The input's own columns in the output: beside each record's entity, or merged into one record for each entity."""

from collections.abc import Collection

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cores import on_all_cores
from erbench.digests import is_missing, to_arrow
from erbench.errors import InputError, suggest
from erbench.features import Batch
from erbench.rules.schema import MergeRule
from erbench.source import BoundTable, Source
from erbench.tables.cells import from_polars, is_blank
from erbench.tables.dates import moments
from erbench.tables.header import find_column

_MOST_FREQUENT = MergeRule.model_validate("most_frequent")
_SEPARATOR = " | "


class WholeRecords:
    """Every column of every input, as text, in memory. Files' columns meet where the rules or their names say so."""

    def __init__(self, source: Source) -> None:
        self._source, self._rules = source, source.rules
        self.columns = [self._rules.id]
        self._names = {bound: self._names_in(bound) for bound in source.tables}
        for name, rule in self._rules.merge.items():
            for column in filter(None, [None if name == "*" else name, rule.by]):
                if column not in self.columns:
                    raise InputError(f"merge.{name}: there is no column {column!r}. {suggest(column, self.columns)}")

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        """The result's columns, and then the input's. Those that could be taken for the result's get a number."""
        rows = self._read(table)
        return table.hstack(rows.drop(self._rules.id).rename(_apart(self.columns[1:], ("id", "entity", "source"))))

    def merged(self, table: pl.DataFrame) -> pl.DataFrame:
        """Missing cells are passed over, and every tie is settled by the values, so row order makes no difference."""
        rows, entities = self._read(table), table["entity"]
        if "source" in table.columns:
            rows = rows.with_columns((table["source"] + ":" + table["id"]).alias(self._rules.id))
        merged = entities.value_counts(name="records").sort(pl.col("entity").str.len_chars(), "entity")
        usual, names = self._rules.merge.get("*", _MOST_FREQUENT), _apart(self.columns, merged.columns)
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

    def _names_in(self, bound: BoundTable) -> list[str]:
        """For each of a table's columns, its name in the output. New ones are added to `columns`."""
        header, label = bound.table.header, bound.table.label
        known = {position: column for column, position in reversed(bound.positions.items())}
        for column, own in self._rules.sources.get(bound.source, {}).items():
            if (position := find_column(header, own, label)) is not None:
                known.setdefault(position, column)
        names: list[str] = []
        for position, cell in enumerate(header):
            name = known.get(position)
            if name is None:
                spelt = cell.strip() or f"column {position + 1}"
                earlier = next((other for other in self.columns if other.casefold() == spelt.casefold()), spelt)
                taken = [*names, *known.values()]
                name = _apart([earlier if earlier not in taken else spelt], taken).popitem()[1]
            names.append(name)
        self.columns += [name for name in names if name not in self.columns]
        return names

    def _read(self, table: pl.DataFrame) -> pl.DataFrame:
        """One row for each of the result's."""

        def read(place: tuple[BoundTable, int]) -> list[pl.DataFrame]:
            bound, frames = place[0], []
            for arrays in bound.table.read(place[1], range(len(bound.table.header))):
                rows = pl.DataFrame(dict(zip(self._names[bound], arrays, strict=True)))
                frames.append(rows.filter(~is_blank(arrays[bound.positions[self._rules.id]])))
            return frames

        places = [(bound, part) for bound in self._source.tables for part in range(bound.table.parts)]
        frames, ids = [pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String))], [pl.Series([], dtype=pl.String)]
        for (bound, _), own in zip(places, on_all_cores(read, places), strict=True):
            frames += own
            ids += [(f"{bound.source}:" if "source" in table.columns else "") + rows[self._rules.id] for rows in own]
        wanted = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
        rows, read_ids = pl.concat(frames, how="diagonal"), pl.concat(ids)
        if read_ids.equals(wanted):
            return rows
        places_of = pl.DataFrame({"id": read_ids, "row": np.arange(len(read_ids))})
        return rows[pl.DataFrame({"id": wanted}).join(places_of, "id", maintain_order="left")["row"]]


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


def _apart(names: list[str], taken: Collection[str]) -> dict[str, str]:
    """For each name, itself or, where that is taken, itself with the first free number."""
    used, free, folded = {*taken, *names}, {}, {name.casefold() for name in taken}
    for name in names:
        numbered = (f"{name}_{number}" for number in range(2, len(used) + 3))
        free[name] = next(other for other in numbered if other not in used) if name.casefold() in folded else name
        used.add(free[name])
    return free
