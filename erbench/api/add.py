"""`add`: new records join a store, or take the place of old ones. `export` reads it."""

import dataclasses
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from erbench.algorithms.disk_index.change_list import logged_changes, merges_among
from erbench.algorithms.disk_index.entity_rows import map_entity_rows
from erbench.algorithms.disk_index.migration import migrate
from erbench.algorithms.disk_index.store import Store, opened
from erbench.algorithms.disk_index.store_update import StoreUpdate, memberships
from erbench.algorithms.disk_index.stored_rules import rules_of, save_rules
from erbench.algorithms.request import written_or_kept
from erbench.core.permissions import inheriting_permissions, note_private_input
from erbench.errors import InputError, RepeatedIdError, suggest
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
from erbench.features.key_index import MOST_PAIRS
from erbench.output.summary import Summary
from erbench.rules import Rules, RulesLike, load_rules
from erbench.source import Data, Source, named_inputs, refuse_namesakes
from erbench.source.absent_columns import refuse_unfit_columns
from erbench.source.database_tables import Selection, output_table, with_fetched
from erbench.source.numbering import in_row_order, refused
from erbench.tables import Input, ReadOptions, TableLike, write_tables
from erbench.tables.inputs import files_of
from erbench.tables.outputs import check_outputs
from erbench.values.dates import OpenDateError

if TYPE_CHECKING:
    from erbench.splitting.override_files import OverrideFiles

PathLike = str | os.PathLike[str]
_NUMBERS_WOULD_COLLIDE = refused(
    "row numbers would collide between a store's files. Add the column, or make the store with --by-source."
)
_NUMBERS_NAME_NO_RECORD = refused("row numbers do not say which records to replace. Add the column.")
_FOR_OPEN_DATES = (
    "A store's rules cannot gain a format: name an earlier file that is written alike with --source, or write the "
    "dates as in 1970-03-02."
)


@dataclass(frozen=True)
class Addition:
    """What one `add` did to a store."""

    records: int
    """The number of records in the whole store afterwards."""
    entities: int
    """The number of entities in the whole store afterwards."""
    merges: pl.DataFrame
    """Each earlier `entity` that is gone, and the older one that it went `into`."""
    summary: Summary
    """The summary of what this add read. It counts no entities."""
    comparisons: int
    changes: pl.DataFrame
    """What became of earlier entities, as `change`, `entity`, `into` and `record`: the merges, and any splits."""
    replaced: int
    """How many stored records gave way to new ones."""

    @property
    def removed(self) -> int:
        """How many stored records a rebuild's files lacked."""
        return len(self.changes.filter(change="removed"))


def add(
    store: PathLike,
    data: Data | None = None,
    *,
    rules: RulesLike | None = None,
    overrides: "OverrideFiles | None" = None,
    replace: bool = False,
    rebuild: bool = False,
    drop_sources: bool = False,
    source: str | None = None,
    by_source: bool = False,
    table: Selection = None,
    query: Selection = None,
    encoding: str | None = None,
    sheet: str | None = None,
    most_pairs: int = MOST_PAIRS,
) -> Addition:
    """Add records to a store, which then holds the entities that resolving all its records at once would give.

    The call is atomic: whatever goes wrong, the store gets all of the change or none of it.

    - `store`: the store's folder, which is made if it is not there.
    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `rules`: a rule file's path, or a mapping of the same shape. A new store needs them, and keeps them. Later ones
      may change `sources`, `merge`, `identifiers` and `keep`, and may come without `data`.
    - `overrides`: a table of `id1`, `id2` and `match`, or a list of them: pairs that always or never share an entity.
      The store keeps them, each in the place of an earlier answer on its pair. They may come without `data`.
    - `rebuild`: make the store anew from `data` alone, under any new `rules`. Its overrides and its list of changes
      stay, and each entity keeps the name of the one that it continues.
    - `drop_sources`: let a rebuild erase a whole source that `data` lacks. Otherwise it is taken for a forgotten file.
    - `replace`: a record whose id is in the store takes the place of that one, whose cells are erased. Entities split
      where only the old cells joined them. Without it, such an id is refused. In a store that is by source, each input
      must be named as one of the store's sources. So must one that you do not name, if the rules tell sources apart.
    - `source`: the name of the one input as a source. By default it is the file's stem.
    - `by_source`: for a new store, ids need be unique only within a source. Several inputs at that time imply it.
    - `table`, `query`: the table or the SELECT to read from a SQLite or DuckDB file or a `postgresql://` URI.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.
    - `most_pairs`: how many pairs one feature may compare before it is refused.

    >>> first = pl.DataFrame({"id": [1, 2], "mail": ["eva@kiss.example", "bo@kim.example"]})
    >>> add("clients", first, rules={"features": {"mail": ["mail"]}}).entities
    2
    >>> added = add("clients", pl.DataFrame({"id": [3], "mail": ["EVA@kiss.example"]}))
    >>> added.records, added.entities
    (3, 2)
    >>> add("clients", pl.DataFrame({"id": [3], "mail": ["ida@kiss.example"]}), replace=True).changes.rows()
    [('split', '1', '3', None)]
    """
    given = None if rules is None else load_rules(rules)
    if data is None and (rebuild or replace or source or by_source or (overrides is None and rules is None)):
        raise InputError("Name the files with the records.", "Only --rules and --overrides can come without them.")
    data = None if data is None else with_fetched(data, table, query)
    if data is not None and source is not None:
        if len(inputs := named_inputs(data)) > 1:
            raise InputError("--source names one input. Add the files one at a time, or give their folder.")
        data = {source: inputs[0][1]}
    with opened(Path(store), creates=data is not None) as index:
        before = None
        if rebuild and not index.is_new:
            given = given or rules_of(index, None)
            before = memberships(index, _migrated_for_names(index))
            index.clear()
        if data is not None and index.is_new:
            if given is None:
                raise InputError("there is no store here yet.", "To make one, give --rules.", path=index.folder)
            index.facts.setdefault("by_source", by_source or len(named_inputs(data)) > 1)
            save_rules(index, given)
        if by_source and not index.facts["by_source"]:
            cause = "it was made without --by-source, and its entities keep their names."
            raise InputError(cause, "Drop it.", path=index.folder)
        rule_set = rules_of(index, given)
        records = (
            None if data is None else _checked_source(index, data, rule_set, ReadOptions(encoding, sheet), replace)
        )
        names = [opened.name for opened in records.inputs] if records is not None else []
        if before is None:
            migrate(index, rule_set)
        adding = StoreUpdate(index, rule_set, None if overrides is None else _read_overrides(overrides, index))
        try:
            if records is None:
                changes = adding.remove(pl.Series([], dtype=pl.String))
            elif before is None:
                changes = adding.add(records, most_pairs, replace)
            else:
                changes = adding.rebuild(records, most_pairs, before)
        except OpenDateError as error:
            if not index.is_new:
                error.advice = _FOR_OPEN_DATES
            raise
        except RepeatedIdError as error:
            error.path, error.cause = f"{', '.join(names)}, with the store {store}", f"{error.cause} Nothing was added."
            if not replace and not index.is_new:
                error.advice += " To correct stored records, give --replace."
            if not index.facts["by_source"]:
                error.advice += " If each file has its own ids, make the store with --by-source."
            raise
        if before is not None and not drop_sources:
            _refuse_lost_sources(before.filter(~pl.col("source").is_in(names)), changes, index)
        index.commit()
    summary = Summary.of(_only(adding.rules, names), names, adding.readings, {}, [], adding.linking_values, {})
    summary.notes.extend(adding.notes)
    size = index.facts["records"], index.facts["entities"]
    return Addition(*size, merges_among(changes), summary, adding.comparisons, changes, adding.erased)


@inheriting_permissions()
def export(
    store: PathLike,
    out: PathLike | None = None,
    *,
    out_table: str | None = None,
    merges: PathLike | None = None,
    changes: PathLike | None = None,
) -> pl.DataFrame | None:
    """Return a store's table of `id` and `entity`, or write it. If any file is written, it returns None.

    - `store`: the folder that `add` made.
    - `out`: a CSV, TSV, Parquet or xlsx file for the table.
    - `out_table`: the table to write, where `out` is a SQLite or DuckDB file or a `postgresql://` URI.
    - `merges`: a file for all the store's merges so far, each with the number of its `add`.
    - `changes`: a file for those and all its removals, splits and new names, each with the number of its `step`.

    >>> people = pl.DataFrame({"id": [1, 2], "mail": ["eva@kiss.example", "EVA@kiss.example"]})
    >>> added = add("people", people, rules={"features": {"mail": ["mail"]}})
    >>> export("people").rows()
    [('1', '1'), ('2', '1')]
    """
    check_store_outputs(store, [], out, merges, changes, out_table=out_table)
    if target := output_table(out, out_table):
        out = None
    # Not in the store's folder, or a store on a full disk could not be read.
    beside = [] if out is None else Path(out).resolve().parents
    with opened(Path(store), scratch=next(filter(Path.is_dir, beside), Path(tempfile.gettempdir()))) as index:
        rules = _migrated_for_names(index)  # never committed
        if merges is not None:
            write_tables((merges_among(rows).to_arrow() for rows in logged_changes(index)), Path(merges))
        if changes is not None:
            write_tables((rows.to_arrow() for rows in logged_changes(index)), Path(changes))
        if out is None and not target and (merges, changes) != (None, None):
            return None
        tables = map_entity_rows(index, rules, lambda batch: batch.rows.to_arrow())
        rows = written_or_kept(tables, index.facts["by_source"], None if out is None else Path(out))
    if target and rows is not None:
        target.write(rows.to_arrow(), index.facts.get("id_type", "text"))
        return None
    return rows


@inheriting_permissions()
def check_store_outputs(
    store: PathLike,
    inputs: Sequence[TableLike],
    out: PathLike | None,
    *others: PathLike | None,
    out_table: str | None = None,
) -> None:
    """Raise `InputError` if an output cannot be written, would overwrite the store or an input, or would expose them.

    Call it before an add or a removal, so that none is followed by a refusal. Only `out` may be a database. What the
    calling command writes afterwards is private, as the store is.
    """
    note_private_input()
    fetched = [item for item in inputs if isinstance(item, Input)]
    files = [Path(store), *(file for opened in fetched for file in opened.files)]
    for path in (Path(item) for item in inputs if isinstance(item, str | os.PathLike)):
        files += [path, *files_of(path)[1]]
    if target := output_table(out, out_table):
        target.check(fetched, files)
    check_outputs(others if target else [out, *others], files)


def _migrated_for_names(index: Store) -> Rules:
    """Migrate a store, and return the rules that its names need. With only the id, no code is imported."""
    rules = Rules((), index.facts["rules"].get("id", "id"))
    migrate(index, rules)
    return rules


def _refuse_lost_sources(before: pl.DataFrame, changes: pl.DataFrame, index: Store) -> None:
    is_removed = pl.col("record").is_in(changes["record"].drop_nulls().implode())
    if len(lost := before.filter(is_removed.all().over("source"))["source"].unique(maintain_order=True)):
        cause = f"these files have no record of {', '.join(map(repr, lost.head(5)))}. Nothing was changed."
        advice = "Give the files of all its sources, under their names, or --drop-sources to erase the others."
        raise InputError(cause, advice, path=index.folder)


def _checked_source(index: Store, data: Data, rules: Rules, options: ReadOptions, replace: bool) -> Source:
    """Open the records that are to join a store, and refuse those whose columns, ids or sources do not fit it."""
    numbering = in_row_order if index.facts["by_source"] else _NUMBERS_WOULD_COLLIDE
    numbering = _NUMBERS_NAME_NO_RECORD if replace else numbering
    # A later file may lack a column, as one of several inputs may.
    records = Source(data, rules, options, None if index.is_new else (0, 1), numbering)
    # Once such a file is in the store, its ids are taken, and the corrected file could not follow.
    refuse_unfit_columns(rules, [table.described() for table in records.tables], "none was added")
    names = [opened.name for opened in records.inputs]
    if index.facts["by_source"]:
        refuse_namesakes(list({*index.facts.get("sources", ()), *names}))
    # A correction under a new name would stand beside its record, or take it out of a source that the rules go by.
    is_tied = index.facts["by_source"] or (_tells_sources_apart(rules) and not isinstance(data, Mapping))
    new = [name for name in names if name not in index.facts.get("sources", ())]
    if replace and is_tied and new and index.facts.get("records"):
        raise InputError(
            f"the store has no source {new[0]!r} to correct. Nothing was added.",
            f"{suggest(new[0], index.facts['sources'])} Name the source that its records belong to with --source, or "
            "for a new source leave out --replace.",
            path=index.folder,
        )
    return records


def _read_overrides(tables: "OverrideFiles", index: Store) -> pl.DataFrame:
    from erbench.splitting.override_files import read_overrides  # most adds bring none

    return read_overrides(tables, index.facts["by_source"]).pairs


def _tells_sources_apart(rules: Rules) -> bool:
    conditions = [condition for feature in rules.features for condition in conditions_of(feature) or ()]
    has_same_source = any(isinstance(condition, Equality) and condition.same_source for condition in conditions)
    return has_same_source or any(saved.training.duplicate_free for saved in rules.models)


def _only(rules: Rules, sources: list[str]) -> Rules:
    """The rules with the column mappings of these sources only. Those of other adds' files deserve no note."""
    return dataclasses.replace(rules, sources={name: names for name, names in rules.sources.items() if name in sources})
