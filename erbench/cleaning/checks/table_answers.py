"""What the rules' own tables and master lists say of a dependency, which beats what most rows say."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.checks.cross_row_checks import Dependency
from erbench.cleaning.checks.references import typed_file
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.schema import ChecksFile, ColumnRule
from erbench.core.digests import is_missing, to_arrow
from erbench.errors import InputError
from erbench.tables.header import find_column
from erbench.values.column_format import ColumnFormat
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form


def with_table_answers(rule_set: RuleSet, rules: ChecksFile) -> RuleSet:
    """Return the rule set with each dependency's `answers`, where a file that the rules name has all its columns.

    The rules must tie at least one of them to the file, by a `lookup` or as the key of a table. The others are found
    by their names. An answer has the key's `plain` digest, and the `answer_form` and `answer_cell`.
    Where the files list several values for a key, its form is null.
    """

    def answered(check: Check) -> Check:
        if not isinstance(check.cross_row, Dependency) or not (listed := [*_listed(check.cross_row, rule_set, rules)]):
            return check
        is_one = pl.col("form").n_unique() == 1
        answers = (
            pl.concat(listed)
            .group_by("plain")
            .agg(answer_form=pl.when(is_one).then(pl.first("form")), answer_cell=pl.first("cell"))
        )
        return replace(check, cross_row=replace(check.cross_row, answers=answers))

    return replace(rule_set, checks=list(map(answered, rule_set.checks)))


def _listed(dependency: Dependency, rule_set: RuleSet, rules: ChecksFile) -> Iterator[pl.DataFrame]:
    """Yield the pairs of key and value in each file that is tied to one of a dependency's columns and has them all."""
    ties: dict[str, dict[str, str]] = {}
    stated: dict[str, dict[str, ColumnRule]] = {}
    for name in dependency.columns:
        if master := rule_set.columns[name].cell_checker.rule.lookup:
            ties.setdefault(master.file, {})[name] = master.column or name
        for table in rules.tables.values():
            stated.setdefault(table.file, {}).update(table.columns or {})
            if (position := find_column(list(table.key), name.strip(), table.file)) is not None:
                ties.setdefault(table.file, {})[name] = list(table.key.values())[position]
    column_format = rule_set.columns[dependency.column].cell_checker.column_format
    markers = Markers.of(rules.missing, rules.also_missing)
    for file, tied in ties.items():
        theirs = {name: tied.get(name, name).strip() for name in dependency.columns}
        # No rule asks for these columns of the file, so it is no fault if it lacks one or has an unreadable one.
        with suppress(InputError):
            types = {theirs[name]: rule_set.columns[name].cell_checker.type for name in theirs}
            rows = typed_file(file, types, stated.get(file, {}), markers, rule_set.today)
            yield _pairs(rows, [theirs[name] for name in dependency.key], theirs[dependency.column], column_format)


def _pairs(rows: TypedBatch, key: list[str], column: str, column_format: ColumnFormat) -> pl.DataFrame:
    keys, forms = rows.keys(key, Form.PLAIN), rows.keys([column])
    cells = rows.cells[column].take(kept := np.flatnonzero(~is_missing(keys) & ~is_missing(forms)))
    if column_format.kind not in ("text", "boolean"):  # the file may write its numbers and dates in another way
        theirs, coded = rows.cell_checker(column), cells.dictionary_encode()
        written = [column_format.written(theirs.judge(cell).value) for cell in coded.dictionary.to_pylist()]
        cells = pa.array(written, cells.type).take(coded.indices)
    pairs = pl.DataFrame(pa.table({"plain": to_arrow(keys[kept]), "form": to_arrow(forms[kept]), "cell": cells}))
    return pairs.with_columns(pl.col("cell").str.strip_chars())
