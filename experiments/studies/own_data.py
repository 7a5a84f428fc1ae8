"""The user's own files, and their gold in any form that `evaluate` reads."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from erbench.entities.naming import with_sources
from erbench.errors import InputError
from erbench.experiments.runner.config import DatasetConfig
from erbench.metrics.gold import Gold, number_texts, read_gold
from erbench.metrics.gold_layout import find_layout
from erbench.metrics.result_ids import NAME_THE_SOURCES, ResultIds, UnclearGoldError
from erbench.source import Source
from erbench.source.whole_records import WholeRecords
from erbench.tables import Input, ReadOptions, open_input

GOLD_COLUMN = "gold_cluster"
_SETTINGS = {"pairs": "gold_pairs=true", "cluster": "gold_cluster", "id": "gold_id", "sources": "gold_sources"}
"""For each option of `evaluate` that says how to read a gold, the setting that does the same here."""


def own_files(config: DatasetConfig) -> list[Path]:
    """The inputs that `dataset.path` names. It raises `InputError` if there is none."""
    if not config.path:
        raise InputError("dataset.path: name your file, as in dataset.path=clients.csv, or several as [a.csv,b.csv].")
    return [Path(str(path)) for path in (config.path if isinstance(config.path, list) else [config.path])]


def own_records(source: Source, config: DatasetConfig) -> pl.DataFrame:
    """All columns of all records, and with `dataset.gold` the number of each one's true cluster as `GOLD_COLUMN`.

    With several inputs, an id is `source:id`. A record that the gold does not name stands alone. If the gold is a
    column of an input, that column is dropped, unless the rules read it.
    """
    source.census()  # which checks the ids
    records = WholeRecords(source).read()
    if not config.gold:
        return records
    clusters, column = true_clusters(records[source.rules.id], source.inputs, config)
    hidden = {column} - {*source.rules.columns} if column else set()
    return records.drop(hidden, strict=False).with_columns(clusters.alias(GOLD_COLUMN))


def open_gold(
    known: ResultIds, config: DatasetConfig, prefix: str = "dataset.", may_overlap: bool = False
) -> tuple[Input, Gold]:
    """Open `config.gold`, and read it for the `known` ids. In messages, the names of settings start with `prefix`."""
    named = [name for name in (config.gold_id, config.gold_cluster) if name]
    gold = open_input(str(config.gold), lambda _: named, ReadOptions())
    reading = config.gold_id, config.gold_cluster, config.gold_pairs, config.gold_sources
    try:
        return gold, read_gold(gold, known, *reading, may_overlap)
    except UnclearGoldError as error:
        error.advice = error.template.format_map({option: prefix + name for option, name in _SETTINGS.items()})
        raise


def true_clusters(
    ids: pl.Series, inputs: Sequence[Input], config: DatasetConfig, prefix: str = "dataset."
) -> tuple[pl.Series, str | None]:
    """For each of the inputs' `ids`, the position of the first that is in its true cluster, by `config.gold`.

    If that is a column of an input, its name comes too. In messages, the names of settings start with `prefix`.
    """
    table, names = pl.DataFrame({"id": ids, "entity": ids}), [opened.name for opened in inputs]
    known = ResultIds(with_sources(table, names) if len(names) > 1 else table, NAME_THE_SOURCES)
    gold, truth = open_gold(known, config, prefix)
    reading = known, config.gold_id, config.gold_cluster, config.gold_pairs
    lacking = truth.records.filter(~truth.records.is_in(known.records.implode()))
    if len(lacking) and (not config.gold_has_more or len(lacking) == len(truth.records)):
        raise InputError(
            f"the data lacks {len(lacking):,} of its {len(truth.records):,} ids, such as {lacking[0]!r}, "
            f"and has ids such as {known.records[0]!r}.",
            f"Check them, or if the data is only a part of what the gold covers, set {prefix}gold_has_more=true.",
            path=config.gold,
        )
    is_an_input = any(file.samefile(other) for file in gold.files for opened in inputs for other in opened.files)
    column = find_layout(gold.tables[0], *reading).cluster if is_an_input and not truth.is_pairs else None
    labels = pl.DataFrame({"record": truth.records, "cluster": truth.clusters})
    clusters = known.records.to_frame("record").join(labels, "record", "left", maintain_order="left")["cluster"]
    name = None if column is None else gold.tables[0].header[column].strip()
    return pl.Series(number_texts(clusters.cast(pl.String))), name
