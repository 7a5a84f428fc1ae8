"""The user's own files, and their gold in any form that `evaluate` reads."""

import re
from pathlib import Path

import polars as pl

from erbench.entities.naming import with_sources
from erbench.errors import InputError
from erbench.experiments.runner.config import DatasetConfig
from erbench.metrics.gold import number_texts, read_gold
from erbench.metrics.gold_layout import find_layout
from erbench.metrics.result_ids import ResultIds
from erbench.source import Source
from erbench.source.whole_records import WholeRecords
from erbench.tables import ReadOptions, open_input

GOLD_COLUMN = "gold_cluster"
_SETTINGS = {"--pairs": "dataset.gold_pairs=true", "--cluster": "dataset.gold_cluster", "--id": "dataset.gold_id"}
"""For each option that `evaluate`'s messages name, the setting that does the same here."""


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
    ids, names = records.select(id=source.rules.id, entity=source.rules.id), [one.name for one in source.inputs]
    known = ResultIds(open_input(with_sources(ids, names) if len(names) > 1 else ids, lambda _: (), ReadOptions()))
    named = [name for name in (config.gold_id, config.gold_cluster) if name]
    gold = open_input(config.gold, lambda _: named, ReadOptions())
    reading = known, config.gold_id, config.gold_cluster, config.gold_pairs
    try:
        truth, column = read_gold(gold, *reading), find_layout(gold.tables[0], *reading).cluster
    except InputError as error:
        raise InputError(re.sub("|".join(_SETTINGS), lambda flag: _SETTINGS[flag[0]], str(error))) from None
    lacking = truth.records.filter(~truth.records.is_in(known.records.implode()))
    if len(lacking) and (not config.gold_has_more or len(lacking) == len(truth.records)):
        raise InputError(
            f"{config.gold}: the data lacks {len(lacking):,} of its {len(truth.records):,} ids, "
            f"such as {lacking[0]!r}, and has ids such as {known.records[0]!r}. Check them, or if the data is only a "
            "part of what the gold covers, set dataset.gold_has_more=true."
        )
    is_an_input = any(file.samefile(other) for file in gold.files for one in source.inputs for other in one.files)
    if is_an_input and column is not None:
        records = records.drop({gold.tables[0].header[column].strip()} - {*source.rules.columns}, strict=False)
    labels = pl.DataFrame({"record": truth.records, "cluster": truth.clusters})
    clusters = known.records.to_frame("record").join(labels, "record", "left", maintain_order="left")["cluster"]
    return records.with_columns(pl.Series(GOLD_COLUMN, number_texts(clusters.cast(pl.String))))
