"""Making entities obey overrides. Forced matches join whole entities, and a minimum cut parts each forbidden pair."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.entities.components import Components
from erbench.features import Batch
from erbench.features.conjunction import Conjunction
from erbench.rules import Rules
from erbench.splitting.match_graph import Groups, Layer, values_in


class Evidence(NamedTuple):
    """Why records match. Each link has a weight and two sides, and its sides' records all match each other."""

    weights: Scores
    holders: pl.DataFrame
    """A row for each `record` on each `side` of each `link`, which is a position in `weights`."""

    @classmethod
    def of_pairs(cls, ones: Indices, others: Indices, weights: Scores) -> "Evidence":
        """A link for each of some pairs of records."""
        links = np.arange(len(weights))
        return cls(weights, pl.concat([_holders(links, 0, ones), _holders(links, 1, others)]))

    @classmethod
    def by_rules(cls, rules: Rules, batches: Sequence[Batch], records: Counts) -> "Evidence":
        """A link for each value in some batches, and for each two that match. `records` numbers the batches' rows."""
        weights, holders = np.empty(0), [_holders(records[:0], 0, records[:0])]
        for feature in rules.without_overrides().features:
            # A model's feature skips the matches that its components do not need, and here they all count.
            whole = feature.with_every_match() if isinstance(feature, Conjunction) else feature
            layer = Layer(whole, rules.weights.get(feature.name, 1), values_in(whole, batches), len(records))
            for side, tuples in enumerate(layer.pairs):
                links, rows = layer.postings.expanded(tuples)
                holders.append(_holders(links + len(weights), side, records[rows]))
            weights = np.append(weights, layer.weights)
        return cls(weights, pl.concat(holders))


def _holders(links: Counts, side: int, records: Indices | Counts) -> pl.DataFrame:
    return pl.DataFrame({"link": links, "side": np.full(len(links), side), "record": records.astype(np.int64)})


def located(pairs: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """The overrides whose ids are both among these, with their positions there as `one` and `other`."""
    named = ids.alias("id").to_frame().with_row_index("at")
    named = named.filter(pl.col("id").is_in(pl.concat([pairs["id1"], pairs["id2"]]).implode()))
    for column, position in (("id1", "one"), ("id2", "other")):
        pairs = pairs.join(named.select(pl.col("id").alias(column), pl.col("at").alias(position)), column)
    return pairs


def joined_by_overrides(components: Indices | Counts, held: pl.DataFrame) -> Indices:
    """Each record's first in its component, once the forced matches among the `located` overrides have joined them."""
    _, firsts, places = np.unique(components, return_index=True, return_inverse=True)
    joined = Components(len(components))
    joined.join(np.arange(len(components)), firsts[places])
    joined.join(*held.filter("match")["one", "other"].to_numpy().T)
    return joined.labels()


def overridden(
    components: Indices | Counts, ids: pl.Series, held: pl.DataFrame, evidence_among: Callable[[Flags], Evidence]
) -> Indices:
    """Return the first record of each record's entity, once the `located` overrides hold.

    `evidence_among` is asked once, for the flagged records, and only if an entity has to be cut. What becomes of an
    entity depends on its own records and their ids alone, and not on their order.
    """
    entities = joined_by_overrides(components, held)
    forbidden = held.filter(~pl.col("match"))["one", "other"].to_numpy().astype(np.int64)
    if not len(forbidden := forbidden[np.equal(*entities[forbidden].T)]):
        return entities
    from erbench.splitting.minimum_cut import parted  # SciPy is slow to import

    is_chosen = np.isin(entities, entities[forbidden[:, 0]])
    weights, holders = evidence_among(is_chosen)
    holders = holders.with_columns(entity=entities[holders["record"].to_numpy()])
    # A link counts only in an entity that has both its sides, whichever others are cut beside it.
    holdings = holders.filter(pl.col("side").n_unique().over("link", "entity") == 2)["link", "record"].to_numpy()

    chosen = pl.DataFrame({"record": np.flatnonzero(is_chosen), "id": ids.filter(is_chosen)})
    records = chosen.sort(pl.col("id").str.len_chars(), "id")["record"].to_numpy()
    # The records that forced matches chain together move as one unit. Units are numbered in the order of their ids.
    chains, units = joined_by_overrides(np.arange(len(ids)), held), np.zeros(len(ids), np.int64)
    units[records] = pl.Series(chains[records]).cast(pl.String).to_arrow().dictionary_encode().indices.to_numpy()
    members = Groups(entities[records], records, len(ids))
    linked = Groups(entities[holdings[:, 1]], holdings, len(ids))
    apart = Groups(entities[forbidden[:, 0]], forbidden, len(ids))
    for entity in np.flatnonzero(apart.sizes).tolist():
        rows, (links, holding) = np.array(members[entity]), np.array(linked[entity], np.int64).reshape(-1, 2).T
        numbers, unit_of, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
        ends = np.unique(np.sort(np.searchsorted(numbers, units[apart[entity]])), axis=0)
        parts = parted(np.searchsorted(numbers, units[holding]), links, weights, sizes, ends)[unit_of]
        for part in np.unique(parts):
            entities[rows[parts == part]] = rows[parts == part].min()
    return entities
