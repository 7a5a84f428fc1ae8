"""Components of the closure are clustered again. Each model parts its matches as `dedupe` would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.base_model import naming_the_setting
from erbench.core.digests import FACTORS
from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.entities.components import Components
from erbench.entities.spill import Spill
from erbench.errors import InputError
from erbench.features import Batch, Feature
from erbench.features.conjunction import Conjunction, conditions_of
from erbench.model.logits import log_odds, probability
from erbench.model.model_condition import ModelCondition
from erbench.model.pairs import Pairs
from erbench.pipeline.classify.by_model import LARGEST_COMPLETED, Restriction, scored_by
from erbench.pipeline.cluster.clusterers import LEAST_VOTE, Average, Closure
from erbench.pipeline.corpus import Corpus, in_id_order
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.pipeline_file import load_pipeline
from erbench.pipeline.prepare.load_corpus import MOST_SOURCES
from erbench.rules import Rules
from erbench.source import Source
from erbench.splitting.match_graph import Groups, Layer, values_in

_RECORDS_AT_ONCE = 100_000
_ROUNDING = 1e-5
"""More than a probability loses in 32 bits."""


@dataclass(frozen=True)
class WholeComponents:
    """The records of some whole components of the closure, numbered from 0 through the `batches`."""

    batches: Sequence[Batch]
    ids: pa.Array
    components: Indices | Counts
    """For each record, any number that it shares with just the others of its component."""
    sources: Sequence[str]
    """All the sources of the input, whether or not they have a record here."""


def source_clustered_again(source: Source, components: Indices) -> Indices:
    """`clustered_again` for all the records of a source. Those that need it meet in a scratch file, by component."""
    rules, sources = source.counted_rules(), [opened.name for opened in source.inputs]
    is_open = (np.bincount(components, minlength=1) > (2 if _keeps_pairs(rules) else 1))[components]
    # A part is numbered after one of its records, so a component that stays whole must be too.
    firsts = np.full(components.max(initial=0) + 1, len(components), np.int32)
    np.minimum.at(firsts, components, np.arange(len(components), dtype=np.int32))
    parts, spill = firsts[components], Spill(source.budget.scratch)
    for start, batch in source.scan(lambda batch: batch) if is_open.any() else ():
        rows = np.flatnonzero(is_open[start : start + len(batch)])
        origins = np.full(len(rows), sources.index(batch.source), np.int32)
        chosen = {"record": start + rows, "source": origins, "cells": batch.cells.take(rows).to_struct_array()}
        with source.budget.writing(0):
            spill.add(pa.record_batch(chosen), components[start + rows].astype(np.uint64) * FACTORS[0])

    def cluster(share: pa.RecordBatch) -> None:
        records, origins = share["record"].to_numpy(), share["source"].to_numpy()
        numbers, starts = np.unique(origins, return_index=True)  # the rows come in the order of their sources
        batches = [
            Batch(pa.RecordBatch.from_struct_array(share["cells"][start:stop]), sources[number], rules.markers)
            for number, start, stop in zip(numbers, starts, [*starts[1:], len(share)], strict=True)
        ]
        whole = WholeComponents(batches, source.census().ids.take(records), components[records], sources)
        parts[records] = records[clustered_again(rules, whole)]

    list(spill.map(cluster, _RECORDS_AT_ONCE))
    return parts


def _keeps_pairs(rules: Rules) -> bool:
    """Whether a component of two records is always an entity, since their match has no rival and no constraint."""
    return all(
        _sure_probability(feature) < 1 and len(condition.saved.model.partner_rates) == 1
        for feature in rules.features
        for condition in conditions_of(feature) or ()
        if isinstance(condition, ModelCondition)
    )


def clustered_again(rules: Rules, whole: WholeComponents) -> Indices:
    """Return the first record of each record's entity. A component's entities depend on no other component.

    That holds even where records of different components match, as the copies that a look-up makes do.
    A feature with a model joins what that model's clustering does. The matches of any other feature always hold.
    """
    parts = Components(len(whole.ids))
    for feature in rules.features:
        models = [condition for condition in conditions_of(feature) or () if isinstance(condition, ModelCondition)]
        if models:
            parts.join(*_by_model(feature, models[0], whole))
        else:
            parts.join(*_by_matches(feature, whole))
    return parts.labels()


def sure_cliques(feature: Feature, tuples: pa.Array, ones: Indices, others: Indices) -> tuple[Scores, Flags]:
    """The probability of each match of a feature, and whether it is part of a sure clique.

    That is a tuple of `ones` with all its `others`, if every two of them match however their partners compete. A
    component that has no other record is one entity.
    """
    if (least := _sure_probability(feature)) >= 1:
        return feature.probability(tuples, ones, others), np.zeros(len(ones), np.bool_)
    is_sure = np.bincount(ones) < LARGEST_COMPLETED
    owners, partners = ones[is_sure[ones]], others[is_sure[ones]]
    at, further = Groups(owners, partners, len(is_sure)).expanded(owners)
    at, further = at[is_ordered := partners[at] < further], further[is_ordered]
    probabilities = feature.probability(tuples, np.append(ones, partners[at]), np.append(others, further))
    is_sure[np.append(ones, owners[at])[probabilities < least]] = False
    return probabilities[: len(ones)], is_sure[ones]


def _sure_probability(feature: Feature) -> float:
    """From which a pair still matches under the lowest prior, or 1 if more than that has a say in the clustering."""
    condition, *rest = conditions_of(feature) or [None]
    if rest or not isinstance(condition, ModelCondition):
        return 1
    model, clustering = condition.saved.model, _clustering_of(condition)
    is_constrained = clustering.columns_read() or condition.saved.training.duplicate_free
    asks_for_more = isinstance(clustering, Average) and clustering.share > LEAST_VOTE
    if is_constrained or asks_for_more or model.mixture.correction:
        return 1
    loss = condition.matcher.log_prior - np.log(np.min(model.partner_rates))
    return float(probability(log_odds(condition.least) + loss)) + _ROUNDING


def _by_matches(feature: Feature, whole: WholeComponents) -> Pairs:
    """Each record, with the first of its component to hold its tuple, and the first to hold each matching one."""
    layer = Layer(feature, 1, values_in(feature, whole.batches), len(whole.ids))
    records, tuples = layer.occurrences
    keys = np.unique(whole.components, return_inverse=True)[1][records] << 32 | tuples
    held, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    at, partners = Groups(layer.pairs[0], layer.pairs[1], len(layer.digests)).expanded(tuples[firsts])
    wanted = held[at] >> 32 << 32 | partners
    is_held = np.isin(wanted, held)
    ones, others = firsts[at[is_held]], firsts[np.searchsorted(held, wanted[is_held])]
    return Pairs(np.append(records, records[ones]), records[np.append(firsts[places], others)])


def _by_model(feature: Feature, condition: ModelCondition, whole: WholeComponents) -> Pairs:
    """Each record, with the first of its cluster."""
    clustering, order = _clustering_of(condition), in_id_order(ids := pl.Series(whole.ids)).astype(np.int32)
    columns = list(dict.fromkeys([*condition.columns, *clustering.columns_read()]))
    cells = pl.concat(condition.cells(batch, columns) for batch in whole.batches)
    # A link's model says nothing of one source by itself, which then stands for no input of the training.
    is_lone = condition.saved.links and len(whole.sources) == 1
    names = ["" if is_lone else batch.source for batch in whole.batches]
    sources, numbers = np.unique(names, return_inverse=True)
    origins = numbers.astype(np.int32).repeat(list(map(len, whole.batches)))
    corpus = Corpus(ids.gather(order), cells[order], tuple(sources.tolist()), origins[order])
    free = [name for name in corpus.sources if not is_lone and condition.saved.is_duplicate_free(name)]
    if free and len(sources) > MOST_SOURCES:
        raise InputError(f"{condition.saved.name} links at most {MOST_SOURCES} sources. Give parts as one source.")
    context = RunContext(
        Labels.none(len(order)), None, free, 0, clustering.columns_read(), None, whole.components[order]
    )
    restriction = _restriction(feature, condition, whole, order)
    scored = scored_by(condition.matcher, condition.least, corpus, context, restriction)
    return Pairs(order, order[clustering.run(scored, context).components])


def _clustering_of(condition: ModelCondition) -> Closure | Average:
    """The model's clustering, at the condition's threshold."""
    with naming_the_setting(condition.saved.name):
        [clustering] = load_pipeline({"pipes": [condition.saved.clustering]}).pipeline.pipes
        if not isinstance(clustering, Closure | Average):
            raise InputError("its last pipe gives no entities.")
    settings: dict[str, Any] = {"threshold": condition.least}
    if isinstance(clustering, Closure) and clustering.unless:
        is_tied = clustering.unless == clustering.threshold
        settings["unless"] = condition.least if is_tied else max(clustering.unless, condition.least)
    return clustering.model_copy(update=settings)


def _restriction(feature: Feature, model: ModelCondition, whole: WholeComponents, order: Indices) -> Restriction:
    """Two records, by their places in `order`, may match if they are of one component and the other conditions hold."""
    components, digests = whole.components[order], np.zeros((len(order), 2), np.uint64)

    def are_together(pairs: Pairs) -> Flags:
        return np.asarray(components[pairs.ones] == components[pairs.others])

    if not (conditions := [condition for condition in conditions_of(feature) or () if condition is not model]):
        return Restriction(are_together, digests)
    rest = Conjunction(feature.name, conditions)
    values = values_in(rest, whole.batches)
    owners = np.argsort(order)[values.rows]
    held = Groups(owners, np.arange(len(owners), dtype=np.int32), len(order))
    np.add.at(digests, owners, values.digests)

    def allows(pairs: Pairs) -> Flags:
        rows = np.flatnonzero(are_together(pairs))
        places, ones = held.expanded(pairs.ones[rows])
        again, others = held.expanded(pairs.others[rows[places]])
        fits = rest.match_at(values.tuples, ones[again], others)
        return np.bincount(rows[places[again[fits]]], minlength=len(pairs.ones)) > 0

    return Restriction(allows, digests)
