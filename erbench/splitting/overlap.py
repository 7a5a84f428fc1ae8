"""Entities that share records (Molnár's Fig. 1)."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags, Indices, kernel, step
from erbench.entities.blocks import first_equal
from erbench.errors import InputError
from erbench.features import Feature
from erbench.source import Source
from erbench.splitting.match_graph import Groups

MOST_ROWS_OF_A_CORE = 10_000_000
"""Its records times its entities. More is the work of a dummy value, and could fill the memory."""


def overlapping(source: Source, cores: pl.DataFrame) -> tuple[pl.DataFrame, Indices, Indices]:
    """Build the overlapping entities from the cores, which are the entities before `overlap` is applied.

    The cores that share a value of an overlap feature form a set. The entities are the maximal ones among those sets
    and the single cores. Returns the three fields of `Entities`.
    """
    # Cores are numbered in the order of their names. Then sets of them sort as their sorted members would.
    names = cores["entity"].unique().to_frame().sort(pl.col("entity").str.len_chars(), "entity").with_row_index("core")
    rows = cores.with_row_index("record").join(names, "entity", maintain_order="left")
    core_of = rows["core"].to_numpy()
    shared = pl.concat(_sets_of_cores(source, feature, core_of) for feature in source.counted_rules().overlap).unique()
    shared = shared.filter(_are_maximal(shared["core"], len(names)))
    alone = names.join(shared.explode("core"), "core", how="anti").select(pl.concat_list("core"))

    place = pl.int_range(1, pl.len() + 1).over("name")
    entities = pl.concat([shared, alone]).sort("core").with_row_index("number")
    entities = entities.with_columns(name=names["entity"].gather(entities["core"].list.first()))
    entities = entities.with_columns(name=pl.when(place > 1).then(pl.format("{}#{}", "name", place)).otherwise("name"))
    refuse_clashes(marked_names(entities["name"]))
    memberships = entities.explode("core")
    sizes = np.bincount(core_of, minlength=len(names))
    output = sizes * np.bincount(memberships["core"].to_numpy(), minlength=len(names))
    if len(flooding := np.flatnonzero((output > MOST_ROWS_OF_A_CORE) & (output > sizes))):
        worst = int(flooding[0])
        raise InputError(
            f"overlap: the {sizes[worst]:,} records fused with {names['entity'][worst]!r} would each stand in "
            f"{output[worst] // sizes[worst]:,} entities. A run without `overlap` names the dummy value."
        )
    rows = rows.join(memberships, "core", maintain_order="left_right")
    numbers, records = (rows[column].cast(pl.Int32).to_numpy(writable=True) for column in ("number", "record"))
    return rows.select("id", entity="name"), numbers, records


def marked_names(names: pl.Series) -> list[str]:
    """The names that end in `#` and a number, as that of a core's second entity does. An id may end so too."""
    return names.filter(names.str.contains(".#[0-9]+$")).to_list()


def refuse_clashes(names: Iterable[str]) -> None:
    """Raise `InputError` if a name stands twice, as when an id equals the name made for a core's second entity."""
    if clashes := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"overlap: an entity is to be called {clashes[0]!r}, which is also an id. Change that id.")


def _sets_of_cores(source: Source, feature: Feature, core_of: np.ndarray) -> pl.DataFrame:
    """For each value that several cores hold, their sorted list."""
    found = [(0, feature.values(source.rules.no_records())), *source.scan(feature.values, feature.columns)]
    values = first_equal(np.concatenate([values.digests for _, values in found]))
    held = pl.DataFrame({"value": values, "core": core_of[np.concatenate([start + v.rows for start, v in found])]})
    sets = held.unique().sort("value", "core").group_by("value").agg("core")
    return sets.filter(pl.col("core").list.len() > 1).select("core")


def _are_maximal(sets: pl.Series, cores: int) -> Flags:
    """Of distinct sorted lists."""
    sizes = sets.list.len().to_numpy().astype(np.int64)
    members = sets.explode().drop_nulls().to_numpy().astype(np.int64)
    holding = Groups(members, np.repeat(np.arange(len(sizes)), sizes), cores)
    maximal = np.ones(len(sizes), np.bool_)
    _drop_subsets(np.append(0, np.cumsum(sizes)), members, holding.starts, holding.sizes, holding.items, maximal)
    return maximal


@kernel
def _drop_subsets(
    bounds: Counts, members: Counts, starts: Counts, counts: Counts, sets: Counts, maximal: Flags
) -> None:
    """A larger set must hold this one's rarest core too, so only the sets of that core are tried."""
    for one in range(len(maximal)):
        own = members[bounds[one] : bounds[one + 1]]
        rarest = own[0]
        for core in own:
            rarest = core if counts[core] < counts[rarest] else rarest
        for other in sets[starts[rarest] : starts[rarest] + counts[rarest]]:
            theirs = members[bounds[other] : bounds[other + 1]]
            if len(theirs) > len(own) and _holds_all(theirs, own):
                maximal[one] = False
                break


@step
def _holds_all(larger: Counts, smaller: Counts) -> bool:
    for core in smaller:
        at = np.searchsorted(larger, core)
        if at == len(larger) or larger[at] != core:
            return False
    return True
