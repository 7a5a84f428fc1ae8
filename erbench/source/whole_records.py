"""Every column of every input, as text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, count

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.threads import Outcome, on_all_cores
from erbench.errors import InputError
from erbench.source import BoundTable, Source
from erbench.tables.cells import is_blank, is_blank_text
from erbench.tables.header import find_column

Cells = dict[str, pa.LargeStringArray]
"""Some records' columns by name, with the id first."""


class WholeRecords:
    """A reader of all the columns of a source's tables, aligned by name.

    Columns of different files are one where the rules or their names say so. `columns` lists them, with the id first.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._rules = source, source.rules
        self.columns = [self._rules.id]
        self._names = {bound: self._names_in(bound) for bound in source.tables}
        self._parts = [(bound, part) for bound in source.tables for part in range(bound.table.parts)]

    def read(self) -> pl.DataFrame:
        """Return all records in the order of the scan. With several sources, an id is formatted as `source:id`."""
        batches = on_all_cores(lambda part: list(map(pl.DataFrame, self._batches(*part, self.columns))), self._parts)
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)), *chain.from_iterable(batches)])

    def scan(self, work: Callable[[int, Cells], Outcome], only: Sequence[str] | None = None) -> Iterator[Outcome]:
        """Yield `work(start, cells)` for one or more batches, in order and computed on all cores.

        `start` is the number of the batch's first record. `cells` has all the columns, or the id and `only` some.
        """
        census, columns = self._source.census(), self.columns if only is None else [self._rules.id, *only]
        starts: dict[tuple[BoundTable, int], int] = {}
        ends = {}
        for origin, start in zip(census.origins, census.starts, strict=True):
            starts.setdefault(part := (origin.bound, origin.part), start)
            ends[part] = start + len(origin.rows)

        def scan_part(part: tuple[BoundTable, int]) -> list[Outcome]:
            start, outcomes = starts[part], []
            for cells in self._batches(*part, columns):
                if not (ids := cells[self._rules.id]).equals(census.ids[start : start + len(ids)]):
                    break
                outcomes.append(work(start, cells))
                start += len(ids)
            if start != ends[part]:
                raise InputError("it was changed while erbench was using it.", path=part[0].table.label)
            return outcomes

        if not starts:
            return iter([work(0, dict.fromkeys(columns, pa.array([], pa.large_string())))])
        return chain.from_iterable(on_all_cores(scan_part, starts))

    def _batches(self, bound: BoundTable, part: int, columns: Sequence[str]) -> Iterator[Cells]:
        wanted = set(columns)
        positions = {name: position for position, name in enumerate(self._names[bound]) if name in wanted}
        for arrays in bound.table.read(part, list(positions.values())):
            cells, absent = dict(zip(positions, arrays, strict=True)), pa.nulls(len(arrays[0]), pa.large_string())
            is_empty = is_blank(ids := cells[self._rules.id])
            if self._source.by_source:
                cells[self._rules.id] = pc.utf8_replace_slice(ids, 0, 0, f"{bound.source}:")
            cells = {name: cells.get(name, absent) for name in columns}
            yield {name: column.filter(~is_empty) for name, column in cells.items()} if is_empty.any() else cells

    def _names_in(self, bound: BoundTable) -> list[str]:
        """For each of a table's columns, its name in the output. New ones are added to `columns`."""
        header, label = bound.table.header, bound.table.label
        known = {position: column for column, position in reversed(bound.positions.items())}
        for column, original in self._rules.sources.get(bound.source, {}).items():
            if original and (position := find_column(header, original, label)) is not None:
                known.setdefault(position, column)
        spellings = {name.casefold(): name for name in reversed(self.columns)}
        names, taken = [], set(known.values())
        folded, numbers = {name.casefold() for name in taken}, defaultdict[str, Iterator[int]](lambda: count(2))
        for position, cell in enumerate(header):
            if (name := known.get(position)) is None:
                heading = f"column {position + 1}" if is_blank_text(cell) else cell.strip()
                earlier = spellings.get(heading.casefold(), heading)
                name = heading if earlier in taken else earlier
                if name.casefold() in folded:
                    name = next(free for number in numbers[name] if (free := f"{name}_{number}") not in taken)
            names.append(name)
            taken.add(name)
            folded.add(name.casefold())
        self.columns = list(dict.fromkeys([*self.columns, *names]))
        return names


def apart(names: list[str], taken: Collection[str]) -> dict[str, str]:
    """Map each name to itself or, if it is `taken` in any letter case, to itself with a free number, as in `id_2`."""
    used, free, folded = {*taken, *names}, {}, {name.casefold() for name in taken}
    for name in names:
        numbered = (f"{name}_{number}" for number in range(2, len(used) + 3))
        free[name] = next(other for other in numbered if other not in used) if name.casefold() in folded else name
        used.add(free[name])
    return free
