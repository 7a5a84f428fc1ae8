"""What the rules' own tables and master lists say of a dependency, which beats what most rows say."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.cell_checks import CellChecker
from erbench.cleaning.checks.column_checks import ColumnChecker
from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.checks.cross_row_checks import Dependency
from erbench.cleaning.checks.typed_batch import TypedBatch
from erbench.cleaning.format_sampling import column_formats
from erbench.cleaning.schema import ChecksFile, ColumnRule
from erbench.core.digests import is_missing, to_arrow
from erbench.errors import InputError
from erbench.tables import Input, ReadOptions, open_input
from erbench.tables.header import find_column
from erbench.tables.text_columns import whole_columns
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form


def with_table_answers(rule_set: RuleSet, rules: ChecksFile) -> RuleSet:
    """Return the rule set with each dependency's `answers`, where a file that the rules name has all its columns.

    The rules must tie at least one of them to the file, by a `lookup` or as the key of a table. The others are found
    by their names. An answer has the key's `plain` digest, and the `answer_form`, `answer_cell` and `answer_file`.
    Where the files list several values for a key, its form is null.
    """

    def answered(check: Check) -> Check:
        if not isinstance(check.cross_row, Dependency) or not (found := [*_listed(check.cross_row, rule_set, rules)]):
            return check
        is_one = pl.col("form").n_unique() == 1
        answers = (
            pl.concat(found)
            .group_by("plain")
            .agg(
                answer_form=pl.when(is_one).then(pl.first("form")),
                answer_cell=pl.first("cell"),
                answer_file=pl.first("file"),
            )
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
    markers = Markers.of(rules.missing, rules.also_missing)
    for file, tied in ties.items():
        theirs = {name: tied.get(name, name).strip() for name in dependency.columns}
        # No rule asks for these columns of the file, so it is no fault if it lacks one or has an unreadable one.
        with suppress(InputError):
            opened = open_input(file, lambda _, names=theirs: list(names.values()), ReadOptions())  # type: ignore[misc]
            rows = _typed(opened, theirs, stated.get(file, {}), markers, rule_set)
            yield _pairs(dependency, rows, rule_set).with_columns(file=pl.lit(Path(file).name))


def _typed(
    opened: Input, theirs: Mapping[str, str], stated: Mapping[str, ColumnRule], markers: Markers, rule_set: RuleSet
) -> TypedBatch:
    """Return a file's columns under the input's names and in its types, each read by the file's own conventions."""
    ours = {name: rule_set.columns[name].cell_checker for name in theirs}
    stated = {name.casefold(): rule for name, rule in stated.items()}
    rules = {
        own: stated.get(own.casefold(), ColumnRule()).model_copy(update={"type": ours[name].kind})
        for name, own in theirs.items()
    }
    cells = whole_columns(opened, list(rules))
    formats = column_formats(opened, rules, rules, markers, is_whole=True)
    columns = {
        name: ColumnChecker(CellChecker(rules[own], formats[own], markers, None, rule_set.today))
        for name, own in theirs.items()
    }
    size = len(next(iter(cells.values())))
    return TypedBatch({name: cells[own] for name, own in theirs.items()}, np.arange(size), columns)


def _pairs(dependency: Dependency, rows: TypedBatch, rule_set: RuleSet) -> pl.DataFrame:
    keys, forms = rows.keys(dependency.key, Form.PLAIN), rows.keys([dependency.column])
    kept, column_format = (
        np.flatnonzero(~is_missing(keys) & ~is_missing(forms)),
        rule_set.columns[dependency.column].cell_checker.column_format,
    )
    cells = rows.cells[dependency.column].take(kept)
    if column_format.kind not in ("text", "boolean"):  # the file may write its numbers and dates in another way
        theirs, coded = rows.cell_checker(dependency.column), cells.dictionary_encode()
        written = [column_format.written(theirs.judge(cell).value) for cell in coded.dictionary.to_pylist()]
        cells = pa.array(written, cells.type).take(coded.indices)
    pairs = pl.DataFrame(pa.table({"plain": to_arrow(keys[kept]), "form": to_arrow(forms[kept]), "cell": cells}))
    return pairs.with_columns(pl.col("cell").str.strip_chars())
