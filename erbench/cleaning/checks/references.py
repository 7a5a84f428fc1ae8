"""Other files that rules look things up in: master lists, and tables that are joined by a key."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.cell_checks import CellChecker, Today
from erbench.cleaning.checks.column_checks import ColumnChecker
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.format_sampling import column_formats, value_counts
from erbench.cleaning.schema import ColumnRule, Master, TableRule
from erbench.core.digests import is_missing
from erbench.entities.blocks import first_equal
from erbench.entities.lookup import Lookup
from erbench.errors import InputError
from erbench.tables import ReadOptions, open_input
from erbench.tables.text_columns import whole_columns
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form


def master_values(master: Master, column: str, markers: Markers) -> list[str]:
    """Return the distinct, trimmed values of the master list that `column` is looked up in, without missing ones."""
    opened = open_input(master.file, lambda _: [master.column or column], ReadOptions())
    header = [name for name in opened.tables[0].header if name.strip()]
    name = master.column or (header[0] if len(header) == 1 else column)
    return list(value_counts(whole_columns(opened, [name])[name], markers))


def typed_file(
    file: str, types: Mapping[str, str | None], stated: Mapping[str, ColumnRule], markers: Markers, today: Today
) -> TypedBatch:
    """Read some columns of a file by its own conventions. Each has its entry in `types`, or else its `stated` type."""
    stated = {name.casefold(): rule for name, rule in stated.items()}
    rules = {name: stated.get(name.casefold(), ColumnRule()) for name in types}
    rules |= {name: rules[name].model_copy(update={"type": kind}) for name, kind in types.items() if kind}
    opened = open_input(file, lambda _: list(rules), ReadOptions())
    formats, cells = column_formats(opened, rules, rules, markers, is_whole=True), whole_columns(opened, list(rules))
    columns = {name: ColumnChecker(CellChecker(rules[name], formats[name], markers, None, today)) for name in rules}
    return TypedBatch(cells, np.arange(len(next(iter(cells.values())))), columns)


class Reference:
    """A reference table, held in memory, that rules join to the checked rows by a key.

    Keys are compared as in a rule file for `resolve`: whatever their letter case and spaces. Only the `used` columns
    are kept. A key that stands twice with different values in those raises `InputError`.
    """

    def __init__(
        self,
        rule: TableRule,
        used: Sequence[str],
        input_columns: Mapping[str, ColumnChecker],
        markers: Markers,
        today: Today,
    ) -> None:
        self.key = list(rule.key)
        key_types = {theirs: input_columns[ours].cell_checker.type for ours, theirs in rule.key.items()}
        types = {name: key_types.get(name) for name in (*key_types, *used)}
        rows = typed_file(rule.file, types, rule.columns or {}, markers, today)
        keys = rows.keys(list(rule.key.values()), Form.PLAIN)
        kept = np.flatnonzero(~is_missing(keys))
        firsts = kept[first_equal(keys[kept])]
        for name in used:
            values = rows.keys([name])
            for row in kept[(values[kept] != values[firsts]).any(axis=1)][:1]:
                key = ", ".join(rows.cells[theirs][row].as_py() for theirs in rule.key.values())
                raise InputError(
                    f"the key {key!r} stands twice, with two values of {name!r}.", "Keep one row.", path=rule.file
                )
        kept = kept[kept == firsts]
        self._keys = Lookup(keys[kept])
        typed = {name: rows.exact_values(name).take(kept) for name in used} or {"is there": pa.repeat(True, len(kept))}
        self._rows = pa.StructArray.from_arrays(list(typed.values()), list(typed))

    def joined(self, rows: TypedBatch) -> pa.StructArray:
        """Return, for each checked row, the table's row with its key as a struct, or null if there is none."""
        positions = self._keys.positions(rows.keys(self.key, Form.PLAIN))
        return pc.take(self._rows, pa.array(positions, mask=positions < 0), boundscheck=False)
