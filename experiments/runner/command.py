"""A competitor that is only a command: the files that it is handed, and the answer that it writes.

All of this happens in the harness's process, and so on no clock.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from erbench.algorithms.declaration import Algorithm
from erbench.errors import InputError
from erbench.experiments.runner.config import AlgorithmConfig
from erbench.experiments.runner.execution.command_launcher import launch
from erbench.tables import ReadOptions, open_input
from erbench.tables.text_columns import TextColumns, positions_of

LAUNCHER = f"{launch.__module__}:{launch.__name__}"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ENTITY_COLUMNS, _PAIR_COLUMNS = ("id", "entity"), ("id1", "id2", "match")


def placeholders(words: Sequence[str]) -> set[str]:
    """The names that stand in braces in a command."""
    return {name for word in words for name in _PLACEHOLDER.findall(word)}


def declare_command(config: AlgorithmConfig, gives: Collection[str], setting: str) -> Algorithm:
    """The tool that runs an entry's `command` in a study that `gives` these task inputs. A misfit is refused."""
    takes = next((kind for kind in ("files", "rules") if kind in gives), None)
    names = placeholders(config.command)
    if takes is None:
        raise InputError("a command writes entities, which this study does not score.", "Drop it.", setting=setting)
    if "out" not in names or names.isdisjoint({"input", "inputs"}):
        raise InputError("it needs '{input}' and '{out}', as in [node,match.js,'{input}','{out}'].", setting=setting)
    if "rules" in names and takes != "rules":
        raise InputError("this study has no rules.", "Drop '{rules}' from the command.", setting=setting)
    if unused := sorted({*config.options, *config.grid} - names):
        raise InputError(f"the command never gets its option: add '{{{unused[0]}}}' to it.", setting=setting)
    return Algorithm(launch, takes)


class CommandCall:
    """One run of a command, with its files in an empty `folder`. `words` has every placeholder filled in.

    `data` is a Parquet file with its rules as `task_input`, or a folder with the list of its files. An option that is
    a path, such as `train`, is a table that the study hands over.
    """

    def __init__(self, options: Mapping[str, Any], data: Path, task_input: Any, folder: Path) -> None:
        self._folder, self._format = folder, options["format"]
        self._answer = folder / f"answer.{self._format}"
        tables = [pl.scan_parquet(file, glob=False) for file in (task_input if data.is_dir() else [data])]
        id_column = "id" if data.is_dir() else task_input["id"]
        self._ids = pl.concat(table.select(pl.col(id_column).cast(pl.String)) for table in tables)

        names = placeholders(options["command"])
        self._may_write_pairs = "test" in names
        values = {name: self._handed(name, options[name]) for name in names & options.keys()}
        values["out"] = str(self._answer)
        if "input" in names:
            values["input"] = self._written("input", _as_one_table(tables))
        if "rules" in names:
            (rules := folder / "rules.json").write_text(json.dumps(task_input), encoding="utf-8")
            values["rules"] = str(rules)
        self.words: list[str] = []
        for word in options["command"]:
            if word == "{inputs}":
                self.words += [self._written(f"input-{number}", table) for number, table in enumerate(tables, 1)]
            else:
                self.words.append(_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), word))

    def _handed(self, name: str, value: Any) -> str:
        if isinstance(value, Path):
            return self._written(name, pl.scan_parquet(value, glob=False))
        return value if isinstance(value, str) else json.dumps(value)

    def _written(self, name: str, table: pl.LazyFrame) -> str:
        path = self._folder / f"{name}.{self._format}"
        if self._format == "csv":
            table.sink_csv(path)
        else:
            table.sink_parquet(path)
        return str(path)

    def convert_answer(self, out: Path) -> None:
        """Write the command's answer to `out` as a tool would. Unless it has each record, raise `InputError`.

        A command that was handed pairs to test may write its verdicts on those instead, which the study checks.
        """
        if not self._answer.exists():
            raise InputError("it wrote nothing to {out}.")
        try:
            opened = open_input(self._answer, lambda _: (), ReadOptions())
            if self._may_write_pairs and "entity" not in opened.tables[0].header:
                pairs = TextColumns(opened.tables, lambda table: positions_of(table, _PAIR_COLUMNS))
                pl.DataFrame(dict(zip(_PAIR_COLUMNS, pairs.columns, strict=True))).write_parquet(out)
                return
            rows = TextColumns(opened.tables, lambda table: positions_of(table, _ENTITY_COLUMNS))
            (ids, entities), known = rows.columns, self._ids.collect().to_series()
            rows.refuse(~ids.is_in(known.implode()).fill_null(False), "the input has no such id", "")
            answer = pl.DataFrame({"id": ids, "entity": entities})
            rows.refuse(~answer.to_struct().is_first_distinct(), "this row stands twice", "")
        except InputError as error:
            error.path, error.advice = "its answer", "Write the header id,entity and one row for each record."
            if self._may_write_pairs:
                error.advice += " Or write id1,id2,match and one row for each pair."
            raise
        if (answered := ids.n_unique()) < len(known):
            raise InputError(f"its answer has only {answered:,} of the {len(known):,} records.")
        answer.write_parquet(out)


def _as_one_table(tables: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Several files get a last column `source`, with each record's file as a number from 1."""
    if len(tables) == 1:
        return tables[0]
    columns, source = {name for table in tables for name in table.collect_schema()}, "source"
    while source in columns:
        source = f"_{source}"
    numbered = [table.with_columns(pl.lit(number).alias(source)) for number, table in enumerate(tables, 1)]
    return pl.concat(numbered, how="diagonal_relaxed").select(pl.exclude(source), source)
