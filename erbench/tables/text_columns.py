"""Some columns of an input, found by name and read as text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.threads import on_all_cores
from erbench.errors import InputError, MissingColumnsError
from erbench.tables.cells import is_blank
from erbench.tables.header import find_column
from erbench.tables.inputs import Input
from erbench.tables.table import Place, Table


class TextColumns:
    """Some columns of some tables, read into the Polars series `columns`, with each row's place kept for errors.

    `positions` picks a table's columns. Blank cells are null, and rows that are blank in all these columns are left
    out. With `header_is_row`, each header is read as data too.
    """

    def __init__(
        self, tables: Sequence[Table], positions: Callable[[Table], Sequence[int]], header_is_row: bool = False
    ) -> None:
        self._tables = tables
        for table in tables:
            table.header_is_row = header_is_row
        names = [f"column {number}" for number in range(len(positions(tables[0])))]
        schema = dict.fromkeys(names, pl.String)

        def read(place: tuple[int, int]) -> pl.DataFrame:
            table, part = tables[place[0]], place[1]
            if part < 0:
                batches = iter([[pa.array([table.header[at]], pa.large_string()) for at in positions(table)]])
            else:
                batches = table.read(part, positions(table))
            frames = [pl.DataFrame(dict(zip(names, map(_without_blanks, arrays), strict=True))) for arrays in batches]
            frame = pl.concat([pl.DataFrame(schema=schema), *frames]).with_columns(
                table=pl.repeat(place[0], pl.len(), dtype=pl.Int32),
                part=pl.repeat(part, pl.len(), dtype=pl.Int32),
                row=pl.int_range(pl.len(), dtype=pl.Int32),
            )
            return frame.filter(pl.any_horizontal(pl.col(names).is_not_null()))

        places = [(n, part) for n, table in enumerate(tables) for part in range(-header_is_row, table.parts)]
        nothing = pl.DataFrame(schema={**schema, "table": pl.Int32, "part": pl.Int32, "row": pl.Int32})
        self._frame = pl.concat([nothing, *on_all_cores(read, places)])
        self.columns = [self._frame[name] for name in names]

    def refuse(self, faulty: pl.Series, cause: str, advice: str) -> None:
        """If any row is `faulty`, raise an `InputError` with the first one's place and cells."""
        if faulty.any():
            *cells, number, part, row = self._frame.filter(faulty).row(0)
            table, shown = self._tables[number], ", ".join(repr(cell or "") for cell in cells)
            place = table.locate(part, row) if part >= 0 else Place(line=table.lines_above + 1)
            raise InputError(f"{cause} ({shown}).", advice, path=table.label, **place)


def _without_blanks(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    return pc.if_else(blank, None, texts) if (blank := is_blank(texts)).any() else texts


def result_columns(result: Input) -> TextColumns:
    """Read the `id`, the `entity` and any `source` of a result. An empty cell raises `InputError`."""
    first, names = result.tables[0], ["id", "entity"]
    if find_column(first.header, "source", first.label) is not None:
        names.append("source")
    rows = TextColumns(result.tables, lambda table: positions_of(table, names))
    for name, column in zip(names, rows.columns, strict=True):
        rows.refuse(column.is_null(), f"the {name} is empty", "Every row of a result needs one.")
    return rows


def positions_of(table: Table, names: Sequence[str], purpose: str = "") -> list[int]:
    """Where the columns of these names stand. A `MissingColumnsError` names all absent ones, and the `purpose`."""
    positions = [find_column(table.header, name, table.label) for name in names]
    if missing := [name for name, position in zip(names, positions, strict=True) if position is None]:
        raise MissingColumnsError(missing, table.header, purpose, path=table.label)
    return [position for position in positions if position is not None]


def position_of(table: Table, name: str) -> int:
    """Where the column of this name stands. If there is none, it raises `MissingColumnsError`."""
    return positions_of(table, [name])[0]


def batches(opened: Input, names: Sequence[str]) -> Iterator[dict[str, pa.LargeStringArray]]:
    """The named columns of all an input's tables, a batch at a time, with their empty rows."""
    for table in opened.tables:
        for part in range(table.parts):
            yield from part_batches(table, part, names)


def part_batches(table: Table, part: int, names: Sequence[str]) -> Iterator[dict[str, pa.LargeStringArray]]:
    """`batches` for one part of one table."""
    positions = dict(zip(names, positions_of(table, names, "the rules use"), strict=True))
    wanted = sorted(set(positions.values()))
    for arrays in table.read(part, wanted):
        by_position = dict(zip(wanted, arrays, strict=True))
        yield {name: by_position[position] for name, position in positions.items()}


def whole_columns(opened: Input, names: Sequence[str]) -> dict[str, pa.LargeStringArray]:
    """The named columns of all an input's tables, each as one array."""
    parts = list(batches(opened, names))
    return {
        name: pa.chunked_array([part[name] for part in parts], pa.large_string()).combine_chunks() for name in names
    }
