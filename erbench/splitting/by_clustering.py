"""`split: {model: FILE}`: each component is clustered again as `dedupe` would, so that conflicting records part."""

import numpy as np
import polars as pl

from erbench.core.base_model import naming_the_setting
from erbench.core.kernels import Indices
from erbench.entities.components import Components
from erbench.errors import InputError
from erbench.features import Batch, Feature
from erbench.features.conjunction import conditions_of
from erbench.features.equality import sole_column
from erbench.model.model_condition import ModelCondition
from erbench.model.saved_model import SavedModel
from erbench.pipeline.classify.by_model import scored_by
from erbench.pipeline.cluster.clusterers import Clustering
from erbench.pipeline.corpus import Corpus, in_id_order
from erbench.pipeline.engine import Engine
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.pipeline_file import load_pipeline
from erbench.source import Source
from erbench.splitting.match_graph import MatchGraph

_RECORDS_AT_ONCE = 200_000


def split_by_model(source: Source, components: Indices, saved: SavedModel) -> Indices:
    """Part each component by the model's clustering, and return the first record of each record's part.

    The matches of the features that do not use the model always hold.
    """
    with naming_the_setting(saved.name):
        pipeline = load_pipeline(saved.clustering).pipeline
        if not isinstance(clustering := pipeline.pipes[-1], Clustering):
            raise InputError("its last pipe gives no entities.")
    rules, sources = source.counted_rules(), tuple(one.name for one in source.inputs)
    condition = next(own for feature in rules.all_features for own in _conditions(feature, saved))
    columns = list(dict.fromkeys([*condition.columns, *clustering.columns_read()]))
    is_joined, parts = np.bincount(components, minlength=1)[components] > 1, Components(len(source))

    def read(batch: Batch) -> tuple[pl.DataFrame, int]:
        return condition.cells(batch, columns), sources.index(batch.source)

    found = [
        (cells.filter(is_joined[start : start + len(cells)]), origin) for start, (cells, origin) in source.scan(read)
    ]
    if len(joined := np.flatnonzero(is_joined).astype(np.int32)):
        cells, ids = pl.concat(own for own, _ in found), pl.Series(source.census().ids.take(joined))
        origins = np.concatenate([np.full(len(own), origin, np.int32) for own, origin in found])
        order, shares = in_id_order(ids), len(joined) // _RECORDS_AT_ONCE + 1
        for rows in (order[components[joined[order]] % shares == share] for share in range(shares)):
            corpus, records = Corpus(ids.gather(rows), cells[rows], sources, origins[rows]), joined[rows]
            context = RunContext(
                Engine(), Labels.none(len(rows)), None, pipeline.duplicate_free, 0, clustering.columns_read()
            )
            scored = scored_by(condition.matcher, condition.least, corpus, context, components[records])
            parts.join(records, records[clustering.run(scored, context).components])

    others = [f for f in rules.features if not _conditions(f, saved) and sole_column(f) not in (clustering.same or ())]
    for layer in MatchGraph(source, is_joined, features=others).layers if others else ():
        firsts = layer.postings.items[layer.postings.starts]
        parts.join(layer.occurrences[0].astype(np.int32), firsts[layer.occurrences[1]])
        parts.join(*firsts[layer.pairs])
    return parts.labels()


def _conditions(feature: Feature, saved: SavedModel) -> list[ModelCondition]:
    return [c for c in conditions_of(feature) or () if isinstance(c, ModelCondition) and c.saved.name == saved.name]
