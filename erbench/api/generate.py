"""`generate` and `sample`: write a data set for experiments."""

import inspect
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from erbench.core import named_code
from erbench.core.digests import Digests
from erbench.core.permissions import inheriting_permissions
from erbench.core.progress import track
from erbench.core.threads import on_all_cores, spans
from erbench.errors import InputError, suggest
from erbench.generators import tags
from erbench.generators.clients import Clients
from erbench.generators.duplicates import Cartesian, Corrupt, Persons
from erbench.generators.motor import Motor
from erbench.generators.replication import Replicas
from erbench.generators.sampling import RowsInMemory, RowSource, RowSubset, column_values, sampled, selected
from erbench.generators.treatments import Treatments
from erbench.output.csv_text import for_writing
from erbench.rules import Rules, RulesLike, load_rules
from erbench.source import Source
from erbench.source.whole_records import WholeRecords
from erbench.tables import ReadOptions, TableLike, check_output, write_tables
from erbench.tables.inputs import to_arrow
from erbench.tables.outputs import CsvText

KINDS = {"clients": Clients, "persons": Persons, "corrupt": Corrupt, "cartesian": Cartesian, "motor": Motor}
MOST_REPLICAS = 1_000_000
_ROW_GROUP = 1 << 17


@inheriting_permissions()
def generate(
    kind: str,
    records: int,
    *,
    out: str | os.PathLike[str],
    seed: int = 0,
    replicas: int = 1,
    rules: RulesLike | None = None,
    population: int | None = None,
    by: str | None = None,
    **options: Any,
) -> int:
    """Write a synthetic data set, and return its number of rows. The same arguments give the same rows.

    - `kind`: "clients", "persons", "corrupt", "cartesian" or "motor", or a `module:function` that makes a table from
      `records`, `seed` and the `options`.
    - `records`: how many records one copy has.
    - `out`: the CSV, TSV, Parquet or xlsx file to write.
    - `seed`: another seed gives other data.
    - `replicas`: how many copies to write. Under `rules`, they hold exactly that many times the entities, and rules
      under which they would not are refused.
    - `population`: draw the records as a sample of that many, at random or `by` a column.
    - `options`: the kind's own settings, such as `duplicates`, `errors` or `table`. docs/data.md lists them.

    >>> generate("persons", 100, out="persons.csv", duplicates=0.2)
    100
    """
    rule_set = Rules(()) if rules is None else load_rules(rules)
    is_path = isinstance(options.get("table"), str | os.PathLike)
    check_output(Path(out), rule_set.files + ([Path(options["table"])] if is_path else []))
    if by is not None and population is None:
        raise InputError("by: say also how large a `population` to draw from.")
    data = _made(kind, records if population is None else population, seed, options)
    if isinstance(data, Motor):
        if replicas != 1 or population is not None:
            raise InputError(
                "motor: its faults are listed by row, so it has no replicas or samples. Give more `records`."
            )
        write_tables(map(data.faults, spans(records, _ROW_GROUP) or [slice(0, 0)]), faults_beside(Path(out)))
    if population is not None:
        values = None if by is None else column_values(data, by, rule_set.markers)
        data = RowSubset(data, sampled(population, records, seed, values))
    parameters = {"kind": kind, "population": population, "by": by, **options, "table": None}
    return _write(data, Path(out), seed, replicas, rule_set, parameters)


def faults_beside(out: Path) -> Path:
    """The path of the file in which `motor` lists the faults that it planted in the data set `out`."""
    return out.with_suffix(".faults.csv")


@inheriting_permissions()
def sample(
    data: TableLike,
    records: int | None = None,
    *,
    out: str | os.PathLike[str],
    seed: int = 0,
    by: str | None = None,
    where: tuple[str, str] | None = None,
    replicas: int = 1,
    rules: RulesLike | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> int:
    """Write a sample of your own records as a data set for experiments, and return its number of rows.

    - `data`: a path or a Polars, pandas or Arrow table.
    - `records`: how many to draw, at random or `by` a column. By default all are kept.
    - `out`: the CSV, TSV, Parquet or xlsx file to write.
    - `seed`: another seed draws another sample.
    - `where`: a column and a value. Only the records that have it are drawn from.
    - `replicas`: how many copies to write. Under `rules`, they hold exactly that many times the entities.
    - `id_column`: the id column, if it is not that of the rules, or "id".
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.

    >>> people = pa.table({"id": [1, 2, 3], "city": ["Eger", "Pécs", "Eger"]})
    >>> sample(people, out="eger.csv", where=("city", "Eger"))
    2
    """
    rule_set = Rules(()) if rules is None else load_rules(rules)
    if by is not None and records is None:
        raise InputError("by: say also how many `records` to draw.")
    rule_set = replace(rule_set, id=id_column, id_is_named=True) if id_column else rule_set
    source = Source(data, rule_set, ReadOptions(encoding, sheet))
    check_output(Path(out), source.paths)
    whole, numbers = WholeRecords(source), np.arange(len(source))
    if where is not None:
        numbers = selected(column_values(whole, where[0], rule_set.markers), *where)
    if records is not None:
        values = None if by is None else column_values(whole, by, rule_set.markers).take(numbers, axis=0)
        numbers = numbers[sampled(len(numbers), records, seed, values)]
    rows = RowsInMemory.of_records(whole, numbers)
    return _write(rows, Path(out), seed, replicas, rule_set, {"kind": "sample", "by": by, "where": where and where[0]})


def _made(kind: str, records: int, seed: int, options: dict[str, Any]) -> RowSource:
    if kind not in KINDS and ":" not in kind:
        raise InputError(f"There is no kind of data called {kind!r}. {suggest(kind, KINDS)}")
    maker = KINDS.get(kind) or named_code.find(kind)
    try:
        inspect.signature(maker).bind(records, seed, **options)
    except TypeError as error:
        raise InputError(f"Cannot make data of the kind {kind!r}: {error}.") from None
    made: Any = maker(records, seed, **options)
    data: RowSource = made if kind in KINDS else RowsInMemory(to_arrow(made))
    if data.size != records:
        raise InputError(f"{kind} was asked for {records:,} records, and made {data.size:,}.")
    return data


def _write(data: RowSource, out: Path, seed: int, replicas: int, rules: Rules, parameters: dict[str, Any]) -> int:
    if not 1 <= replicas <= MOST_REPLICAS:
        raise InputError(f"replicas: give a number from 1 to {MOST_REPLICAS:,}.")
    parameters |= {"records": data.size, "seed": seed, "replicas": replicas}
    if replicas > 1:
        data = Replicas(data, replicas, seed, Treatments(rules))
    groups, subtotals = spans(data.size, _ROW_GROUP) or [slice(0, 0)], list[Digests]()

    def make(group: slice) -> pa.Table | CsvText:
        rows = data.rows(np.arange(group.start, group.stop))
        if out.suffix.lower() == ".parquet":  # no other format has a footer
            subtotals.append(tags.subtotal(rows, group.start))
        return for_writing(out, rows, quotes_empty=True)

    def footer() -> dict[str, str]:
        given = {name: value for name, value in parameters.items() if value is not None}
        tag = {**tags.makers(), "parameters": given, "content": tags.content_digest(subtotals)}
        return {tags.KEY: json.dumps(tag, default=str)}

    write_tables(track(on_all_cores(make, groups), "Generating", len(groups)), out, footer)
    return data.size
