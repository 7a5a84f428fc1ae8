"""Learning blocking keys by greedy set cover, after Bilenko et al. (2006): the most matches for the fewest pairs."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.core.kernels import Flags, Indices, kernel
from erbench.core.threads import on_all_cores
from erbench.entities.components import components_of
from erbench.model import assumptions
from erbench.model.blocking_keys import END_LENGTH, MINHASHES, KeyMaker, Part, Words
from erbench.model.pairs import Pairs
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField

LearnedKey = tuple[Part, ...]
_Bits = NDArray[np.uint64]

_KEY_COST = 0.3
"""Making and grouping a record's key takes as long as comparing so many pairs."""
_MOST_PAIRS, _MOST_KEYS = 30, 96
"""The candidate pairs and the keys that one record may cost in all."""
_MOST_FOR_SIMULATED = 64
"""The other keys are left for the real matches."""
_MOST_FIELDS, _MOST_MATCHES, _MOST_DRAWN, _SIMULATED = 12, 32_000, 50_000, 64_000
"""These bound time and memory: the keys grow with the cube of the fields, and each has a bit for each match."""
_PRIOR_MATCHES, _OF_AN_ENTITY = 30, 200
"""The prior weighs as so many matches and one entity as at most so many, so that a few cannot choose the keys alone."""
_SHOWS_ITS_SIZE = 20
"""A smaller block among the drawn records says little of its size among all."""
_CROWD = 0.01
"""So large a share of the records, equal in three telling fields, is boilerplate such as a shop's cash customer."""


class KeyUse(NamedTuple):
    """What some keys are for."""

    worth: float
    """The pairs for each record that finding all matches is worth."""
    window: float
    """The most records before it that one is paired with in a block."""
    room_for: int = 0
    """The keys are to stay cheap up to so many records, however few there are now."""


IN_MEMORY, FOR_A_SAMPLE = KeyUse(10_000, 50), KeyUse(2000, 100)
IN_A_MODEL = KeyUse(2000, math.inf, 1_000_000)
"""On a cluster each key shuffles the records once more, so a model has fewer."""


class KeyLearner:
    """Chooses keys for the records of a maker's table, or for a `population` of which it is a sample.

    `drawn` are the records that are a fair sample of that population, by which a key's cost is measured. With
    `entities`, a number for each record, the pairs within one cost nothing.
    """

    def __init__(
        self, maker: KeyMaker, drawn: Indices, population: int, use: KeyUse, entities: Indices | None = None
    ) -> None:
        self._table, self._maker, self._population, self._entities = maker.table, maker, population, entities
        self._use, self._drawn = use, self._without_crowds(drawn[:: len(drawn) // _MOST_DRAWN + 1].copy())
        self._key_of_drawn = maker.keys_of(self._drawn)

    def keys(self, matches: Pairs, most: int = _MOST_KEYS) -> list[LearnedKey]:
        """At `most` so many keys that connect what `matches` do, and find pairs like them."""
        if not len(self._drawn):
            return []
        size = max(self._use.room_for, self._population)
        matches = matches if self._entities is None else _of_some_entities(matches, self._entities)
        parts = {field: self._parts(field) for field in self._table.fields}
        every = list(chain(*parts.values()))
        seen = dict(zip(every, on_all_cores(lambda part: self._maker.agree(part, *matches), every), strict=True))
        simulated = {
            part: row for field, offered in parts.items() for part, row in self._simulate(field, offered, seen).items()
        }
        chances = {
            part: max(self._chance([part]), _least_chance(field, part))
            for field, offered in parts.items()
            for part in offered
        }

        def evidence(offered: list[Part]) -> float:
            return float(simulated[offered[0]].mean() * min(-np.log(chances[offered[0]]), np.log(size)))

        plain = sorted(
            (offered for field, offered in parts.items() if offered and field.kind != WHOLE_RECORD), key=evidence
        )
        bands = _bands() if any(field.kind == WHOLE_RECORD for field in parts) else []
        cover = _SetCover(
            [*_conjunctions(plain[-_MOST_FIELDS:], chances, size), *bands], chances, self._chance, size, self._use.worth
        )
        cover.extend(simulated, size, lambda is_found: is_found, min(most, _MOST_FOR_SIMULATED))
        used, ends = np.unique(np.stack(matches), return_inverse=True)
        cover.extend(
            seen, self._population, lambda is_found: _connected(ends.reshape(2, -1), len(used), is_found), most
        )
        return cover.chosen

    def _without_crowds(self, drawn: Indices) -> Indices:
        """A crowd shares every key that finds anything, so it must not rule them all out."""
        plain = [field for field in self._table.fields if field.kind != WHOLE_RECORD]
        plain.sort(key=lambda field: len(np.unique(self._table.fields[field].codes[0, drawn])))
        is_kept, key_of_drawn = np.ones(len(drawn), np.bool_), self._maker.keys_of(drawn)
        for fields in combinations(plain[-5:], 3):
            owners, words = key_of_drawn([(field.name, "whole") for field in fields])
            _, blocks, sizes = np.unique(words, return_inverse=True, return_counts=True)
            is_kept[owners[sizes[blocks] > max(_CROWD * len(drawn), 20)]] = False
        return drawn[is_kept] if is_kept.sum() > len(drawn) / 4 else drawn

    def _parts(self, field: RoleField) -> list[Part]:
        if field.kind == WHOLE_RECORD:
            return [(field.name, number) for number in range(MINHASHES)]
        coded = self._table.fields[field]
        codes = coded.codes[:, self._drawn]
        if not len(lengths := coded.values.gather(codes[codes >= 0]).str.len_chars()):
            return []
        parts: list[Part] = [(field.name, "whole")]
        if (lengths > END_LENGTH).sum() > len(lengths) / 3:
            parts += [(field.name, "start"), (field.name, "end")]
        if field.kind == "given name" and coded.counterparts is not None:
            parts.append((field.name, "either"))
        return parts

    def _simulate(self, field: RoleField, parts: list[Part], seen: dict[Part, Flags]) -> dict[Part, Flags]:
        """How made-up matches agree in one field's parts: each as some match that was seen does, or as is usual."""
        if not parts:
            return {}
        rng, matches = np.random.default_rng(list(self._table.fields).index(field)), len(seen[parts[0]])
        copied, luck = rng.integers(matches + _PRIOR_MATCHES, size=_SIMULATED), rng.random(_SIMULATED)
        has = self._table.fields[field].codes[:, rng.choice(self._drawn, _SIMULATED)].max(axis=0) >= 0

        def usual(taken: str | int) -> Flags:
            if isinstance(taken, int):
                return np.asarray(rng.random(_SIMULATED) < 0.2 + 0.6 * luck)
            return np.asarray((luck < 0.7) | (luck // 0.1 == {"start": 7, "end": 8}.get(taken, 0)))

        return {
            part: np.where(
                copied < matches, np.append(seen[part], False)[copied.clip(0, matches)], usual(part[1]) & has
            )
            for part in parts
        }

    def _chance(self, key: Sequence[Part]) -> float:
        """The share of pairs that a key makes in vain."""
        (owners, words), drawn = self._key_of_drawn(key), len(self._drawn)
        entities = owners if self._entities is None else self._entities[self._drawn[owners]]
        within = _pairs_of_equals(np.sort(words + entities.astype(np.uint64)), math.inf)
        most = 2 * self._use.window * drawn / self._population  # others that a drawn record stands to meet
        return max(_pairs_of_equals(np.sort(words), most) - within, 0) / drawn**2


class _SetCover:
    """The greedy choice among some keys. A key's chance is first taken to be the product of its parts'."""

    def __init__(
        self,
        keys: list[LearnedKey],
        chances: dict[Part, float],
        measure: Callable[[LearnedKey], float],
        size: int,
        worth: float,
    ) -> None:
        self._keys, self._measure, self._size, self._worth = keys, measure, size, worth
        self._chances = np.array([math.prod(chances[part] for part in key) for key in keys])
        self._is_measured, self._places = np.zeros(len(keys), np.bool_), list[int]()

    @property
    def chosen(self) -> list[LearnedKey]:
        return [self._keys[place] for place in self._places]

    def extend(self, agree: dict[Part, Flags], records: int, settled: Callable[[Flags], Flags], most: int) -> None:
        """Add keys while one is worth its pairs among so many records. `settled` says which matches need no other."""
        if not self._keys or not (total := len(next(iter(agree.values())))):
            return
        numbers, rows = {part: n for n, part in enumerate(agree)}, np.array(list(map(_packed, agree.values())))
        widest = max(map(len, self._keys))
        parts = np.array([[numbers[part] for part in (key * widest)[:widest]] for key in self._keys])
        places, is_found = np.arange(len(parts)), np.zeros(total, np.bool_)
        covers = rows[parts[:, 0]]
        for column in parts.T[1:]:
            covers &= rows[column]
        for key in self.chosen:
            is_found |= np.logical_and.reduce([agree[part] for part in key])
        while len(self._places) < most:
            gains = np.bitwise_count(covers & _packed(~settled(is_found))).sum(axis=1, dtype=np.int32) / total
            is_worth = gains * self._worth >= _KEY_COST + self._chances[places] * records / 2
            places, covers, gains = places[is_worth], covers[is_worth], gains[is_worth]
            if (best := self._best(places, gains, records)) is None:
                return
            self._places.append(best)
            is_found |= np.logical_and.reduce([agree[part] for part in self._keys[best]])

    def _best(self, places: Indices, gains: np.ndarray, records: int) -> int | None:
        left = _MOST_PAIRS - self._chances[self._places].sum() * records / 2
        while len(places):
            pairs = self._chances[places] * records / 2
            merits = gains / (_KEY_COST + self._chances[places] * math.sqrt(self._size * records) / 2)
            merits *= (gains * self._worth >= _KEY_COST + pairs) & (pairs <= left)
            if not merits.any():
                break
            if self._is_measured[best := int(places[merits.argmax()])]:
                return best
            self._chances[best] = max(self._chances[best], self._measure(self._keys[best]))
            self._is_measured[best] = True
        return None


def _of_some_entities(matches: Pairs, entities: Indices) -> Pairs:
    """Whole entities, so that what connects them can be seen. But a huge one must not speak for all."""
    places = pl.DataFrame({"entity": entities[matches.ones]}).select(pl.int_range(pl.len()).over("entity"))
    matches = matches.take(places.to_series().to_numpy() < _OF_AN_ENTITY)
    lots = np.random.default_rng(0).integers(len(matches.ones) // _MOST_MATCHES + 1, size=len(entities))
    return matches.take(lots[entities[matches.ones]] == 0)


def _least_chance(field: RoleField, part: Part) -> float:
    """Where the records are too few to show it. Four digits have 10,000 values."""
    chance = assumptions.CHANCE[KINDS[field.kind].spread]
    return chance if part[1] in ("whole", "either") else max(chance, 1e-4)


def _conjunctions(fields: list[list[Part]], chances: dict[Part, float], size: int) -> list[LearnedKey]:
    """Up to three parts of different fields, but for those that would cost nothing without one of them."""

    def is_free(key: LearnedKey) -> bool:
        return bool(key) and math.prod(chances[part] for part in key) * size < _KEY_COST / 20

    every = (key for count in (1, 2, 3) for some in combinations(fields, count) for key in product(*some))
    return [key for key in every if not any(map(is_free, combinations(key, len(key) - 1)))]


def _bands() -> list[LearnedKey]:
    parts: list[Part] = [(WHOLE_RECORD, number) for number in range(MINHASHES)]
    return [tuple(parts[start : start + rows]) for rows in (1, 2, 3, 4) for start in range(0, MINHASHES, rows)]


def _connected(ends: NDArray[np.intp], records: int, is_found: Flags) -> Flags:
    labels = components_of(records, *ends[:, is_found].astype(np.int32, order="C"))
    return np.asarray(np.equal(*labels[ends]))


@kernel
def _pairs_of_equals(ordered: Words, most: float) -> float:
    """The ordered pairs of equal words, with each word and itself. In a large block, one meets `most` others."""
    pairs, start = 0.0, 0
    for at in range(1, len(ordered) + 1):
        if at == len(ordered) or ordered[at] != ordered[start]:
            size, start = at - start, at
            pairs += size * (min(size, most + 1) if size > _SHOWS_ITS_SIZE else size)
    return pairs


def _packed(flags: Flags) -> _Bits:
    return np.packbits(np.append(flags, np.zeros(-len(flags) % 64, np.bool_))).view(np.uint64)
