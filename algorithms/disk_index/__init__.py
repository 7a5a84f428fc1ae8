"""A persistent key-value index on LMDB, after Molnár's index-ER-BDB. Little of it is in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pyarrow as pa

from erbench.algorithms import algorithm
from erbench.algorithms.disk_index.spill import Spill, spilling
from erbench.algorithms.disk_index.store import Store, opened
from erbench.algorithms.disk_index.store_update import StoreUpdate
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.stored_rules import save_rules
from erbench.algorithms.disk_index.union_find import StoredUnionFind, ids_of
from erbench.algorithms.finishing import Finisher, Tally
from erbench.algorithms.request import DistributedResult, Request, written_or_kept
from erbench.core.digests import digest_texts
from erbench.core.progress import timed
from erbench.entities.naming import with_sources
from erbench.errors import InputError
from erbench.features import Batch
from erbench.features.key_index import MOST_PAIRS
from erbench.output.summary import Summary
from erbench.rules import Rules
from erbench.source import Source
from erbench.tables import check_output
from erbench.tables.cells import from_polars


@algorithm(takes="request")
def disk_index(
    request: Request, store: str | Path | None = None, scratch: str | None = None, most_pairs: int = MOST_PAIRS
) -> DistributedResult:
    """Resolve records through an index and a union-find that are both kept on disk.

    Each tuple is looked up in its feature's table, and its record is joined to the first record that had it. A feature
    that is not decisive also keeps an inverted index of its keys, and compares the tuples that share one. The cost is a
    B-tree look-up for each distinct tuple and key, plus the candidate pairs.

    With `store`, the index is kept in that new folder, and `erbench add` can go on with it. Otherwise it is a temporary
    folder in `scratch`. A feature with more than `most_pairs` candidate pairs is refused.
    """
    source = Source(request.data, request.rules, request.options)
    sources = [one.name for one in source.inputs]
    if request.out:
        check_output(Path(request.out), [*source.paths, *([Path(store)] if store else [])])
    with ExitStack() as stack:
        folder = store or stack.enter_context(tempfile.TemporaryDirectory(prefix="erbench-", dir=scratch))
        index = stack.enter_context(opened(Path(folder), lasting=bool(store)))
        if not index.is_new:
            raise InputError(f"{store}: this store exists. Give it more records with `erbench add`, or name a new one.")
        index.facts["by_source"] = len(sources) > 1
        if store:
            save_rules(index, request.rules)
        stages: dict[str, float] = {}
        with timed(stages, "closure"):
            adding = StoreUpdate(index, request.rules)
            adding.add(source, most_pairs)

        rules = adding.rules
        tallies: list[Tally] = []
        tables = _finished(index, Finisher(rules, sources), stack.enter_context(spilling(index.folder)), tallies)
        with timed(stages, "write"):
            table = written_or_kept(tables, len(sources) > 1, request.out)
        if store:
            index.commit()
    tally = Tally.adding(tallies)
    summary = Summary.of(rules, sources, adding.readings, tally.sizes, [], adding.linking_values, tally.conflicts)
    return DistributedResult(summary, tally.fingerprint, adding.comparisons, {}, stages=stages, table=table)


def stored_rows(store: Store, rules: Rules) -> Iterator[tuple[pl.DataFrame, Batch]]:
    """Yield a store's rows of `id` and `entity`, each batch with its records' cells, in the order of their arrival."""
    forest = StoredUnionFind(store, 0)
    for nodes, batch in StoredRecords(store, rules):
        rows = pl.DataFrame({"id": ids_of(nodes), "entity": ids_of(forest.roots(nodes))})
        yield with_sources(rows, [batch.source]) if store.facts["by_source"] else rows, batch


def _finished(store: Store, finisher: Finisher, spill: Spill, tallies: list[Tally]) -> Iterator[pa.Table]:
    """The result's rows. Members are brought together to be counted, and to be split if the rules say so."""
    for rows, batch in stored_rows(store, finisher.rules):
        centres = from_polars(rows["entity"])
        spill.add(finisher.members(batch).append_column("centre", centres), digest_texts(centres)[:, 0])
        if not finisher.rules.splits:
            yield rows.to_arrow()
    for members in spill:
        split, tally = finisher.finish(members, members["centre"])
        tallies.append(tally)
        if finisher.rules.splits:
            yield split
    Tally.adding(tallies)  # a clash of names must come to light before the output is in place
