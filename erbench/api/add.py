"""`add`: new records join a store."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index import stored_rows
from erbench.algorithms.disk_index.insertion import Insertion
from erbench.algorithms.disk_index.store import Store, opened
from erbench.algorithms.disk_index.stored_rules import rules_of, save_rules
from erbench.algorithms.request import written_or_kept
from erbench.errors import InputError, RepeatedIdError
from erbench.features.key_index import MOST_PAIRS
from erbench.output.summary import Summary
from erbench.rules import Rules, RulesLike, load_rules
from erbench.source import Data, Source, named_inputs, refuse_namesakes
from erbench.tables import ReadOptions, write_tables
from erbench.tables.inputs import files_of
from erbench.tables.outputs import check_outputs
from erbench.values.dates import OpenDateError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Addition:
    records: int
    entities: int
    """Of the whole store, afterwards."""
    merges: pl.DataFrame
    """Each earlier `entity` that is gone, and the older one that it went `into`."""
    summary: Summary
    """Of what was read. It counts no entities."""
    comparisons: int


def add(
    store: PathLike,
    data: Data,
    *,
    rules: RulesLike | None = None,
    source: str | None = None,
    by_source: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    most_pairs: int = MOST_PAIRS,
) -> Addition:
    """Add records to a store, which then holds the entities that resolving all its records at once would give.

    A store that is not there yet is made, and needs `rules`. With `by_source` or several inputs at that time, ids need
    be unique only within a source. `source` names the input. It all happens or, whatever goes wrong, none of it does.
    """
    given = None if rules is None else load_rules(rules)
    if source is not None:
        if len(inputs := named_inputs(data)) > 1:
            raise InputError("--source names one input. Add the files one at a time, or give their folder.")
        data = {source: inputs[0][1]}
    with opened(Path(store)) as index:
        if index.is_new:
            if given is None:
                raise InputError(f"{store}: there is no store here yet. To make one, give --rules.")
            index.facts["by_source"] = by_source or len(named_inputs(data)) > 1
            save_rules(index, given)
        elif by_source and not index.facts["by_source"]:
            raise InputError(f"{store}: it was made without --by-source, and its entities keep their names. Drop it.")
        rule_set = rules_of(index, given)
        # A later file may lack a column, as one of several inputs may.
        records = Source(data, rule_set, ReadOptions(encoding, sheet), None if index.is_new else (0, 1))
        names = [one.name for one in records.inputs]
        if index.facts["by_source"]:
            refuse_namesakes(list({*index.facts.get("sources", ()), *names}))
        adding = Insertion(index, rule_set, records)
        try:
            merges = adding.run(most_pairs)
        except OpenDateError as error:
            if index.is_new:
                raise
            advice = "A store's rules cannot gain one: name an earlier file that is written alike with --source"
            raise InputError(f"{error} {advice}, or write the dates as in 1970-03-02.") from None
        except RepeatedIdError as error:
            advice = (
                "" if index.facts["by_source"] else " If each file has its own ids, make the store with --by-source."
            )
            raise InputError(
                f"{', '.join(names)}, with the store {store}: {error} Nothing was added.{advice}"
            ) from None
        index.commit()
    summary = Summary.of(_only(adding.rules, names), names, adding.readings, {}, [], adding.linking_values, {})
    return Addition(index.facts["records"], index.facts["entities"], merges, summary, adding.comparisons)


def export(store: PathLike, out: PathLike | None = None, *, merges: PathLike | None = None) -> pl.DataFrame | None:
    """A store's rows of `id` and `entity`: written to `out`, or else returned.

    `merges` is a file for all its merges so far, each with the number of its `add`.
    """
    check_store_outputs(store, [], out, merges)
    with opened(Path(store)) as index:
        if index.is_new:
            raise InputError(f"{store}: there is no store here. Make one with `erbench add STORE FILE --rules RULES`.")
        if merges is not None:
            _write_merges(index, Path(merges))
            if out is None:
                return None
        # Names need none of the rules but the id, so a store opens even when the user's code is gone.
        tables = (rows.to_arrow() for rows, _ in stored_rows(index, Rules((), index.facts["rules"].get("id", "id"))))
        return written_or_kept(tables, index.facts["by_source"], None if out is None else Path(out))


def check_store_outputs(store: PathLike, inputs: Sequence[PathLike], *outputs: PathLike | None) -> None:
    """Before an add, so that no add is followed by a refusal."""
    files = [Path(store), *map(Path, inputs), *(file for one in inputs for file in files_of(Path(one))[1])]
    check_outputs(outputs, files)


def _write_merges(index: Store, out: Path) -> None:
    schema = pa.schema({"add": pa.int64(), "entity": pa.large_string(), "into": pa.large_string()})
    write_tables([schema.empty_table(), *(pa.table(rows).cast(schema) for rows in index.chunks("merges").since())], out)


def _only(rules: Rules, sources: list[str]) -> Rules:
    """`sources` may well name files of other adds, which deserves no note."""
    return replace(rules, sources={name: own for name, own in rules.sources.items() if name in sources})
