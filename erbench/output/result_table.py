"""What the results of `resolve` and `dedupe` can do as tables: join back to a frame, and show in a notebook."""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from erbench.core.deferred_imports import pl
from erbench.core.kernels import Counts
from erbench.rules import Rules
from erbench.source import Data, Source, named_inputs
from erbench.tables import Input
from erbench.tables.header import find_column
from erbench.tables.inputs import to_arrow
from erbench.tables.table import BATCH_ROWS

if TYPE_CHECKING:
    import pandas as pd

_SHOWN: dict[str, Any] = {"tbl_rows": 8, "tbl_hide_dataframe_shape": True, "tbl_hide_column_data_types": True}


class ResultTable:
    """A result with a `table` of `id` and `entity`. It can stand for that table wherever erbench or Arrow takes one."""

    table: pl.DataFrame
    """Text columns: `id` and `entity`, and `source` where there are several inputs."""

    def __init__(self, data: Data, rules: Rules) -> None:
        self._data, self._rules = data, rules

    def to_pandas(self) -> pd.DataFrame:
        """The table for pandas, ready to be joined to the input with no cast.

        For one pandas frame, it has that frame's index, order and id column, and `entity` in the ids' type. Otherwise
        ids that are all whole numbers become integers, as in `read_csv`, unless a table had them as text.

        >>> import erbench, pandas as pd
        >>> clients = pd.DataFrame({"no": [7, 8, 9], "mail": ["eva@k.example", "bo@k.example", "EVA@k.example"]})
        >>> result = erbench.resolve(clients, {"id": "no", "features": {"mail": ["mail"]}})
        >>> clients.merge(result.to_pandas(), on="no")["entity"].tolist()
        [7, 8, 7]
        """
        frame = self._only_frame()
        if not type(frame).__module__.startswith("pandas"):
            return self.to_polars().to_pandas()
        rest, rows, named = self._places()
        result = rest.to_pandas().set_axis(frame.index[rows])
        column = find_column(list(map(str, frame.columns)), self._rules.id, "the frame")
        ids = frame.iloc[:, column] if column is not None else frame.index.to_frame().get(self._rules.id)
        if column is not None:
            result.insert(0, frame.columns[column], ids.array[rows])
        if named is not None:
            result["entity"] = rest["entity"].cast(pl.Int64).to_numpy() if ids is None else ids.array[named]
        return result

    def to_polars(self) -> pl.DataFrame:
        """The table for Polars, ready to be joined to the input with no cast.

        For one frame, it has that frame's order and id column, and `entity` in the ids' type. Otherwise it is typed as
        in `to_pandas`.

        >>> import erbench, polars as pl
        >>> clients = pl.DataFrame({"no": [7, 8, 9], "mail": ["eva@k.example", "bo@k.example", "EVA@k.example"]})
        >>> result = erbench.resolve(clients, {"id": "no", "features": {"mail": ["mail"]}})
        >>> clients.join(result.to_polars(), on="no", maintain_order="left")["entity"].to_list()
        [7, 8, 7]
        """
        if (ids := self._frame_ids()) is None:
            table, frames = self.table, (item for _, item in named_inputs(self._data))
            if any(map(self._has_text_ids, frames)):
                return table
            numbers = (table[name].cast(pl.Int64, strict=False) for name in ("id", "entity"))
            whole = takewhile(lambda column: column.cast(pl.String).equals(table[column.name]), numbers)
            return table.with_columns(whole)
        rest, rows, named = self._places()
        typed = rest if named is None else rest.with_columns(entity=ids.gather(named))
        return pl.DataFrame([ids.gather(rows).alias("id" if ids.name in rest.columns else ids.name), *typed])

    def to_arrow(self) -> pa.Table:
        """`to_polars` for Arrow. For one Arrow table, the ids have exactly the type that they had there."""
        typed, frame = self.to_polars(), self._only_frame()
        table, name = typed.to_arrow(), typed.columns[0]
        if not isinstance(frame, pa.Table | pa.RecordBatch) or name not in frame.column_names:
            return table
        like_ids = [name, "entity"] if typed["entity"].dtype == typed[name].dtype else [name]
        kind = frame.schema.field(name).type
        return table.cast(pa.schema(one.with_type(kind) if one.name in like_ids else one for one in table.schema))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        with pl.Config(**_SHOWN):
            return f"{self._headline()}\n{self.table}"

    def _repr_html_(self) -> str:
        with pl.Config(**_SHOWN):
            return f"<p>{self._headline()}</p>{self.table._repr_html_()}"

    def _headline(self) -> str:
        records = self.table.n_unique([name for name in ("id", "source") if name in self.table.columns])
        entities = self.table["entity"].n_unique()
        return f"{records:,} record{'s' * (records != 1)} in {entities:,} {'entity' if entities == 1 else 'entities'}"

    def _has_text_ids(self, frame: Any) -> bool:
        if isinstance(frame, Input):  # a database's rows
            return Source(self._data, self._rules, share=(0, 1)).id_type() == "text"
        if not hasattr(frame, "__arrow_c_stream__"):  # a path, or Spark's
            return False
        table = Source(frame, Rules((), self._rules.id), share=(0, 1)).tables[0]
        position = table.positions.get(self._rules.id)
        batches = table.table.read_typed(0, [position]) if position is not None and table.table.parts else ()
        return any(not pl.Series(ids).dtype.is_numeric() for [ids] in batches)

    def _with_typed_ids(self, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Another table, whose `columns` of ids get the type that `entity` has in `to_polars`."""
        if (ids := self._frame_ids()) is None:
            return table.with_columns(pl.col(columns).cast(self.to_polars()["entity"].dtype))
        known = self._rows_by_id()
        rows = (table[name].replace_strict(known["id"], known["place"]).cast(pl.Int64) for name in columns)
        return table.with_columns(ids.gather(column).alias(column.name) for column in rows)

    def _only_frame(self) -> Any:
        """The input, if it is one table in this machine's memory."""
        (_, first), *others = named_inputs(self._data)
        return first if not others and hasattr(first, "__arrow_c_stream__") else None

    def _frame_ids(self) -> pl.Series | None:
        """The id column of `_only_frame`, in its type. It is None if the rows' numbers stood for ids."""
        if (frame := self._only_frame()) is None:
            return None
        table = frame if isinstance(frame, pl.DataFrame) else to_arrow(frame)
        names = table.columns if isinstance(table, pl.DataFrame) else table.column_names
        column = find_column(names, self._rules.id, "the frame")
        return None if column is None else pl.Series(names[column], table[names[column]])

    def _places(self) -> tuple[pl.DataFrame, Counts, Counts | None]:
        """The table less its ids, in the frame's order, with the frame's rows for its records and for its entities.

        The last is None if an entity has a name that is no id, as one that overlaps others may.
        """
        known = self._rows_by_id()
        rows = self.table.join(known, "id", maintain_order="right_left", suffix=" in the frame")
        named = rows.select(id="entity").join(known, "id", "left", maintain_order="left")["place"]
        return rows[:, 1:-1], rows[:, -1].to_numpy(), None if named.has_nulls() else named.to_numpy()

    @cached_property
    def _source(self) -> Source:
        """The input, opened again. A result that still has it open sets this."""
        return Source(self._data, self._rules)

    def _rows_by_id(self) -> pl.DataFrame:
        census = self._source.census()
        places = np.concatenate([[], *(np.add(one.rows, one.part * BATCH_ROWS) for one in census.origins)]).astype(int)
        return pl.DataFrame({"id": census.ids, "place": places})
