"""`open_store`: a store that stays open for questions, beside the commands that change it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from erbench.algorithms.disk_index.reading.look_up import look_up
from erbench.algorithms.disk_index.reading.store_reader import StoreReader
from erbench.algorithms.disk_index.reading.stored_source import stored_source
from erbench.algorithms.disk_index.store import Store
from erbench.api.add import PathLike, check_store_outputs
from erbench.core.permissions import inheriting_permissions
from erbench.errors import InputError
from erbench.features.key_index import MOST_PAIRS
from erbench.rules import Rules
from erbench.source import Source
from erbench.source.absent_columns import refuse_unfit_columns
from erbench.tables import ReadOptions, TableLike, write_frame

if TYPE_CHECKING:
    from erbench.api.explain import Explanation


class OpenStore:
    """A store that answers questions and is changed by none. `open_store` makes one.

    Each call sees the store as the latest add or removal left it. Any number of threads and processes may ask at once.
    """

    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder).absolute()
        self._reader = StoreReader(self._folder)
        self._reader.read(lambda store, rules: None)  # a wrong folder or a lost model is refused now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up whatever is held for the store."""
        self._reader.close()

    @inheriting_permissions()
    def lookup(
        self,
        data: TableLike,
        *,
        why: bool = False,
        out: PathLike | None = None,
        source: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        most_pairs: int = MOST_PAIRS,
    ) -> pl.DataFrame:
        """Return `id`, `entity` and `probability`: a row for each entity that a record would join, or one with none.

        Each record is looked up as if it alone were added. `probability` is that of its best match in the entity.

        - `data`: a path or a Polars, pandas or Arrow table. If it has no ids, its rows are numbered from 1.
        - `why`: adds the stored `record` of that match, its `feature`, and `why` that holds.
        - `out`: a CSV, TSV, Parquet or xlsx file for the same table.
        - `source`, `encoding`, `sheet`, `most_pairs`: as in `add`.
        """

        def answers(store: Store, rules: Rules) -> pl.DataFrame:
            # Like a later add, a look-up may lack a column.
            records = Source(data if source is None else {source: data}, rules, ReadOptions(encoding, sheet), (0, 1))
            if len(records.inputs) > 1:
                raise InputError("A look-up takes one input. Give the files one at a time, or give their folder.")
            self._check_output(out, records.paths)
            refuse_unfit_columns(rules, [table.described() for table in records.tables], "none was looked up")
            return look_up(store, rules, records, why, most_pairs)

        return self._written(self._reader.read(answers), out)

    @inheriting_permissions()
    def merged(self, out: PathLike | None = None) -> pl.DataFrame:
        """Return one merged record for each entity, of the columns that the store keeps, and write it to any `out`.

        The rules' `merge` says which cells survive. The whole store is read into memory.
        """
        from erbench.output.merged_records import MergedRecords

        def merge(store: Store, rules: Rules) -> pl.DataFrame:
            self._check_output(out, rules.files)
            source, table = stored_source(store, rules, None, with_derived=False)
            try:
                records = MergedRecords(source)
            except InputError as error:
                error.path = self._folder
                error.advice = "A store keeps only the columns that its rules compare, and those under `keep`."
                raise
            return records.merged(table)

        return self._written(self._reader.read(merge), out)

    @inheriting_permissions()
    def explain(self, ids: Sequence[str], *, picture: PathLike | None = None) -> "Explanation":
        """As `erbench.explain`, for one stored record or two. It reads only the records that matches join to them."""
        from erbench.api.explain import explain_stored

        return self._reader.read(lambda store, rules: explain_stored(store, rules, ids, picture))

    def _check_output(self, out: PathLike | None, inputs: list[Path]) -> None:
        if out is not None:
            check_store_outputs(self._folder, inputs, None, out)

    def _written(self, table: pl.DataFrame, out: PathLike | None) -> pl.DataFrame:
        if out is not None:
            write_frame(table, Path(out))
        return table


def open_store(store: PathLike) -> OpenStore:
    """Open the store in a folder for look-ups, merged records and explanations. Use it in a `with` block.

    It loads the rules and any model once, and sees every later add or removal. It writes nothing into the folder.

    >>> import erbench
    >>> clients = pl.DataFrame({"id": [1, 2], "mail": ["eva@kiss.example", "bo@kim.example"]})
    >>> added = erbench.add("known", clients, rules={"features": {"mail": ["mail"]}})
    >>> with open_store("known") as store:
    ...     store.lookup(pl.DataFrame({"id": [3, 4], "mail": ["BO@kim.example", "ida@kiss.example"]})).rows()
    [('3', '2', 1.0), ('4', None, None)]
    """
    return OpenStore(store)
