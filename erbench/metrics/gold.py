"""Reading gold, which is either pairs of ids or a column of clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Indices
from erbench.entities.blocks import first_equal
from erbench.entities.components import components_of
from erbench.errors import InputError
from erbench.metrics.gold_layout import find_layout
from erbench.metrics.result_ids import ResultIds, UnclearGoldError, digest_series
from erbench.metrics.verdicts import verdicts_of
from erbench.tables import Input, Table
from erbench.tables.text_columns import TextColumns, positions_of
from erbench.values.missing import Markers
from erbench.values.placeholders import Placeholder
from erbench.values.text_column import TextColumn


class Gold(NamedTuple):
    """A gold standard as clusters: the ids that it names, and a cluster number for each."""

    records: pl.Series
    clusters: Indices
    reading: str
    """How it was read, for the user to check."""
    is_pairs: bool
    labelled: pl.DataFrame | None = None
    """The pairs that have a verdict, as `id1`, `id2` and `match`, or None if the file has no column of verdicts."""
    overlaps: bool = False
    """Whether a record is in several clusters, and so stands in `records` once for each."""


def read_gold(
    gold: Input,
    result: ResultIds,
    id_column: str | None,
    cluster_column: str | None,
    pairs: bool,
    sources: Sequence[str] | None = None,
    may_overlap: bool = False,
) -> Gold:
    """Read gold as clusters, with its ids in the form that `result` has them. Pairs are closed transitively.

    `id_column`, `cluster_column` and `pairs` settle what the header and the values leave open. `sources` are those of
    each pair's first and second id. A record whose cluster is missing stands alone. Raises `InputError` for an empty
    id or an unknown verdict, and unless clusters `may_overlap` for an id in two of them.
    """
    if (pairs or sources) and cluster_column is not None:
        raise UnclearGoldError(
            "Gold is either pairs or clusters.", f"Give {'{pairs}' if pairs else '{sources}'} or {{cluster}}, not both."
        )
    if sources and len(sources) != 2:
        raise UnclearGoldError(
            "A pair has two sources.", "In {sources}, name two: those of its first and its second id."
        )
    first = gold.tables[0]
    layout = find_layout(first, result, id_column, cluster_column, pairs or bool(sources))
    columns = [*layout.ids, *(column for column in (layout.cluster, layout.verdict) if column is not None)]

    def positions(table: Table) -> Sequence[int]:
        return (
            columns if table is first or layout.headless else positions_of(table, [first.header[at] for at in columns])
        )

    rows = TextColumns(gold.tables, positions, header_is_row=layout.headless)
    for ids in rows.columns[: len(layout.ids)]:
        rows.refuse(ids.is_null(), "an id is empty", "Fill it in, or remove the row.")
    names = [f"column {at + 1}" if layout.headless else repr(first.header[at].strip()) for at in columns]
    if layout.cluster is None:
        reading = f"pairs of {names[0]} and {names[1]}" + f", with verdicts in {names[-1]}" * (len(names) > 2)
        return _from_pairs(rows, result, first.label, reading, sources or (None, None))
    return _from_clusters(rows, result, first.label, f"clusters in {names[-1]}, ids in {names[-2]}", may_overlap)


def distinct_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """A frame's rows with the smaller of `id1` and `id2` first, and with no self-pair, mirrored pair or repeat."""
    ordered = pairs.with_columns(id1=pl.min_horizontal("id1", "id2"), id2=pl.max_horizontal("id1", "id2"))
    return ordered.filter(pl.col("id1") != pl.col("id2")).unique(maintain_order=True)


def number_texts(texts: pl.Series) -> Indices:
    """For each text, the position of the first equal one. A null equals nothing."""
    numbers, nulls = first_equal(digest_series(texts.cast(pl.String))), texts.is_null().arg_true().to_numpy()
    numbers[nulls] = nulls
    return numbers


def cluster_names(cells: pl.Series) -> pl.Series:
    """A column of clusters, trimmed, with null where the cluster is missing."""
    markers = Markers().without(Placeholder.ZEROS)  # clusters may be numbered from 0000
    return pl.Series(TextColumn(cells, markers).texts())


def _from_clusters(rows: TextColumns, result: ResultIds, label: str, reading: str, may_overlap: bool) -> Gold:
    *sources, ids, labels = rows.columns
    records = sources[0].str.strip_chars() + ":" + result.tidy(ids) if sources else result.qualify(ids, label)
    clusters = number_texts(cluster_names(labels))
    is_first = pl.Series(number_texts(records) == np.arange(len(records)))
    overlaps = False
    if not is_first.all():
        is_kept = pl.DataFrame({"id": records, "cluster": cluster_names(labels)}).to_struct().is_first_distinct()
        # A bare id that stands twice may as well be two records, of two sources.
        if not may_overlap or (result.sources and not sources and (records != result.tidy(ids)).any()):
            rows.refuse(is_kept & ~is_first, "this id already stands in another cluster", "Give each record one.")
        is_first, overlaps = is_kept, not is_kept.equals(is_first)
    return Gold(records.filter(is_first), clusters[is_first.to_numpy()], reading, is_pairs=False, overlaps=overlaps)


def _from_pairs(rows: TextColumns, result: ResultIds, label: str, reading: str, sources: Sequence[str | None]) -> Gold:
    both = map(result.unguarded, rows.columns[:2])
    ones, others = (result.qualify(ids, label, source) for ids, source in zip(both, sources, strict=True))
    is_match, labelled = ones != others, None
    if len(rows.columns) > 2:
        verdicts = verdicts_of(rows.columns[2])
        rows.refuse(
            verdicts.is_null(), "this is no verdict that erbench knows", "Write 1 for a match, 0 for none, or ?."
        )
        if (unsure := int((verdicts == "unsure").sum())) == len(verdicts) > 0:
            raise InputError("no verdict is filled in.", "Write 1 for a match and 0 for none.", path=label)
        reading += f", leaving out {unsure:,} unsure" * bool(unsure)
        labelled = pl.DataFrame({"id1": ones, "id2": others, "match": verdicts == "yes"}).filter(verdicts != "unsure")
        is_match &= verdicts == "yes"
    ends = pl.concat([ones.filter(is_match), others.filter(is_match)])
    numbers = number_texts(ends)
    clusters = components_of(len(ends), numbers[: len(ends) // 2], numbers[len(ends) // 2 :])
    is_first = numbers == np.arange(len(ends))
    return Gold(ends.filter(is_first), clusters[is_first], reading, True, labelled)
