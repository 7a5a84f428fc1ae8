"""Entities that share records (Molnár's Fig. 1)."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags, Indices, kernel, step
from erbench.entities.blocks import first_equal
from erbench.entities.naming import Naming, take_texts
from erbench.errors import InputError
from erbench.features import Feature
from erbench.source import Source
from erbench.splitting.entity_order import numbered_by_name
from erbench.splitting.match_graph import Groups

MOST_ROWS_OF_A_CORE = 10_000_000
"""Its records times its entities. More is the work of a dummy value, and could fill the memory."""


def overlapping(source: Source, cores: Naming) -> tuple[pl.DataFrame, Indices, Indices]:
    """Build the overlapping entities from the cores, which are the entities before `overlap` is applied.

    The cores that share a value of an overlap feature form a set. The entities are the maximal ones among those sets
    and the single cores. Returns the three fields of `Entities`.
    """
    # Cores are numbered in the order of their names. Then sets of them sort as their sorted members would.
    core_of, names = numbered_by_name(cores.named_after, cores.ids)
    sets = pl.concat(_sets_of_cores(source, feature, core_of) for feature in source.counted_rules().overlap).unique()
    shared = sets["core"].filter(_are_maximal(sets["core"], len(names))).sort()
    members, sizes = shared.explode().drop_nulls().to_numpy(), shared.list.len().to_numpy().astype(np.int64)
    alone = np.flatnonzero(np.bincount(members, minlength=len(names)) == 0).astype(np.int32)
    firsts = members[np.cumsum(sizes) - sizes]
    places = pl.Series(1 + np.arange(len(firsts)) - np.searchsorted(firsts, firsts))
    titles = pl.Series(take_texts(names, firsts))
    titles = titles.zip_with(places == 1, titles + "#" + places.cast(pl.String))
    titles = pl.concat([titles, pl.Series(take_texts(names, alone))])
    refuse_clashes(marked_names(titles))
    numbers = np.repeat(np.arange(len(titles), dtype=np.int32), np.append(sizes, np.ones_like(alone)))
    entities = Groups(np.append(members, alone), numbers, len(names))
    core_sizes = np.bincount(core_of, minlength=len(names))
    if len(flooding := np.flatnonzero((core_sizes * entities.sizes > MOST_ROWS_OF_A_CORE) & (entities.sizes > 1))):
        worst = int(flooding[0])
        raise InputError(
            f"overlap: the {core_sizes[worst]:,} records fused with {names[worst].as_py()!r} would each stand in "
            f"{entities.sizes[worst]:,} entities. A run without `overlap` names the dummy value."
        )
    rows, numbers = entities.expanded(core_of)
    records = rows.astype(np.int32)
    return pl.DataFrame({"id": take_texts(cores.ids, records), "entity": titles.gather(numbers)}), numbers, records


def marked_names(names: pl.Series) -> list[str]:
    """The names that end in `#` and a number, as that of a core's second entity does. An id may end so too."""
    return names.filter(names.str.contains(".#[0-9]+$")).to_list()


def refuse_clashes(names: Iterable[str]) -> None:
    """Raise `InputError` if a name stands twice, as when an id equals the name made for a core's second entity."""
    if clashes := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"overlap: an entity is to be called {clashes[0]!r}, which is also an id. Change that id.")


def _sets_of_cores(source: Source, feature: Feature, core_of: np.ndarray) -> pl.DataFrame:
    """For each value that several cores hold, their sorted list."""
    scanned = [(0, feature.values(source.rules.no_records())), *source.scan(feature.values, feature.columns)]
    values = first_equal(np.concatenate([values.digests for _, values in scanned]))
    cores = core_of[np.concatenate([start + v.rows for start, v in scanned])]
    is_shared = np.zeros(len(values), np.bool_)
    is_shared[values[cores != cores[values]]] = True
    held = pl.DataFrame({"value": values, "core": cores}).filter(is_shared[values])
    return held.unique().sort("value", "core").group_by("value").agg("core").select("core")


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
    for subset in range(len(maximal)):
        cores = members[bounds[subset] : bounds[subset + 1]]
        rarest = cores[0]
        for core in cores:
            rarest = core if counts[core] < counts[rarest] else rarest
        for other in sets[starts[rarest] : starts[rarest] + counts[rarest]]:
            theirs = members[bounds[other] : bounds[other + 1]]
            if len(theirs) > len(cores) and _holds_all(theirs, cores):
                maximal[subset] = False
                break


@step
def _holds_all(larger: Counts, smaller: Counts) -> bool:
    for core in smaller:
        at = np.searchsorted(larger, core)
        if at == len(larger) or larger[at] != core:
            return False
    return True
