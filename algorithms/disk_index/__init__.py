"""A persistent sorted index with transactions, after Molnár's index-ER-BDB."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from erbench.algorithms import algorithm
from erbench.algorithms.disk_index.entity_rows import EntityRows, map_entity_rows
from erbench.algorithms.disk_index.store import Store, opened, temporary_store
from erbench.algorithms.disk_index.store_update import StoreUpdate
from erbench.algorithms.disk_index.stored_rules import save_rules
from erbench.algorithms.finishing import Finisher, Tally
from erbench.algorithms.request import DistributedResult, Request, written_or_kept
from erbench.core.progress import timed
from erbench.entities.spill import Bucketed, Spill
from erbench.errors import InputError
from erbench.features.key_index import MOST_PAIRS
from erbench.output.summary import Summary
from erbench.source import Source
from erbench.tables import check_output


@algorithm(takes="request")
def disk_index(
    request: Request, store: str | Path | None = None, scratch: str | None = None, most_pairs: int = MOST_PAIRS
) -> DistributedResult:
    """Resolve records through an index and a union-find that are both kept on disk.

    Each tuple is looked up in its feature's table, and its record is joined to the first record that had it. A feature
    that is not decisive also keeps an inverted index of its keys, and compares the tuples that share one. The cost is
    that of an external sort of the tuples and keys, plus the candidate pairs.

    With `store`, the index is kept in that new folder, and `erbench add` can go on with it. Otherwise it is in
    temporary files in `scratch`. A feature with more than `most_pairs` candidate pairs is refused.
    """
    source = Source(request.data, request.rules, request.options)
    sources = [opened.name for opened in source.inputs]
    if request.out:
        check_output(Path(request.out), [*source.paths, *([Path(store)] if store else [])])
    with ExitStack() as stack:
        index = stack.enter_context(
            opened(Path(store), creates=True) if store else temporary_store(Path(scratch or tempfile.gettempdir()))
        )
        if not index.is_new:
            advice = "Give it more records with `erbench add`, or name a new one."
            raise InputError("this store exists.", advice, path=index.folder)
        index.facts["by_source"] = len(sources) > 1
        rules, overrides = request.rules, None
        if store:
            rules, overrides = rules.without_overrides(), rules.overrides.pairs if rules.overrides else None
            save_rules(index, rules)
        stages: dict[str, float] = {}
        with timed(stages, "closure"):
            adding = StoreUpdate(index, rules, overrides, is_closure=not store)
            adding.add(source, most_pairs)

        rules = adding.rules
        tallies: list[Tally] = []
        finisher = Finisher(replace(rules, clusters_again=False) if store else rules, sources)
        tables = _finished(index, finisher, Spill(index.scratch), tallies)
        with timed(stages, "write"):
            table = written_or_kept(tables, len(sources) > 1, request.out)
        if store:
            index.commit()
    tally = Tally.adding(tallies)
    summary = Summary.of(rules, sources, adding.readings, tally.sizes, [], adding.linking_values, tally.conflicts)
    summary.notes.extend(adding.notes)
    return DistributedResult(summary, tally.fingerprint, adding.comparisons, {}, stages=stages, table=table)


def _finished(store: Store, finisher: Finisher, spill: Spill, tallies: list[Tally]) -> Iterator[pa.Table]:
    """The result's rows. Members are brought together to be counted, and to be split if the rules say so."""

    def with_members(entity_rows: EntityRows) -> tuple[pa.Table, Bucketed]:
        [members] = finisher.members(entity_rows.batch).append_column("centre", [entity_rows.roots]).to_batches()
        # By their last digits, since the earliest records are the roots of most entities.
        return entity_rows.rows.to_arrow(), Bucketed.of(members, entity_rows.roots.astype(np.uint64) << np.uint64(56))

    for rows, bucketed in map_entity_rows(store, finisher.rules, with_members):
        spill.append(bucketed)
        if not finisher.rules.splits:
            yield rows
    for members in spill:
        split, tally = finisher.finish(members, members["centre"])
        tallies.append(tally)
        if finisher.rules.splits:
            yield split
    Tally.adding(tallies)  # a clash of names must come to light before the output is in place
