"""`--start-from`: an earlier result, as a part of the rules."""

from dataclasses import replace

import numpy as np

from erbench.core.deferred_imports import pl
from erbench.core.digests import digest_texts
from erbench.entities.blocks import first_equal
from erbench.errors import InputError
from erbench.features.earlier_entities import EarlierEntities
from erbench.rules import Rules
from erbench.tables import ReadOptions, TableLike, open_input
from erbench.tables.cells import from_polars
from erbench.tables.text_columns import result_columns


def starting_from(earlier: TableLike, rules: Rules, several_sources: bool) -> Rules:
    """Return the rules with a new first feature, which matches the records of each entity of an earlier result.

    `earlier` has the columns `id` and `entity`, and must have `source` too if there are `several_sources`.
    """
    if rules.pair:
        raise InputError("A black-box `pair` cannot start from earlier entities.", "Drop --start-from.")
    result = open_input(earlier, lambda _: ("id", "entity", "source"), ReadOptions())
    label, rows = result.tables[0].label, result_columns(result)
    ids, entities, *sources = rows.columns
    if several_sources and not sources:
        raise InputError("it has no column `source`, so its ids could be of any input.", "Add one.", path=label)
    records = from_polars(sources[0] + ":" + ids if sources else ids)
    is_repeat = pl.Series(first_equal(digest_texts(records)) != np.arange(len(records)))
    rows.refuse(is_repeat, "this id stands twice", "Start from entities that do not overlap.")
    feature = EarlierEntities(label, rules.id, records, from_polars(entities), bool(sources))
    return replace(rules, features=(feature, *rules.features), tables=(*rules.tables, *result.files), definition=None)
