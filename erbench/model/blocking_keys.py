"""A model's blocking keys. Each is a conjunction of parts: values of fields, their ends, or MinHashes of the record."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Annotated, Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from erbench.core.digests import FACTORS, constant, digest_texts
from erbench.core.kernels import Indices, Offsets, allocate, fold, kernel
from erbench.model.roles.field_kinds import WHOLE_RECORD, RoleField
from erbench.model.roles.field_table import FieldTable
from erbench.tables.cells import from_polars
from erbench.values.tokens import Entries

MINHASHES = 96
END_LENGTH = 4
"""One slip seldom spoils both the first and the last so many characters of a value."""
_ENDS = {"start": (0, END_LENGTH), "end": (-END_LENGTH, None)}

Words = NDArray[np.uint64]
"""Hashes of 64 bits, with 0 for none."""
Part = tuple[str, Literal["whole", "start", "end", "either"] | Annotated[int, Field(ge=0, lt=MINHASHES)]]
"""A field's name, and what is taken of it. `either` is the given or the family name, and a number is a MinHash."""
BlockingKey = Annotated[tuple[Part, ...], Field(min_length=1, max_length=8)]


def describe_key(key: Sequence[Part]) -> str:
    """A key in words.

    >>> describe_key([("born", "whole"), ("zip", "start")])
    'born + the start of zip'
    """
    if key[0][0] == WHOLE_RECORD:
        return f"a band of {len(key)} MinHashes"
    forms = {"start": "the start of {}", "end": "the end of {}", "either": "either name"}
    return " + ".join(forms.get(str(taken), "{}").format(field) for field, taken in key)


def refuse_unknown_parts(keys: Sequence[Sequence[Part]], fields: Sequence[RoleField]) -> None:
    """Raise `ValueError` if a key takes what these fields do not have."""
    kinds = {field.name: field.kind for field in fields}
    for name, taken in (part for key in keys for part in key):
        if name not in kinds or isinstance(taken, int) != (kinds[name] == WHOLE_RECORD):
            raise ValueError(f"a key takes {taken!r} of {name!r}, which the roles do not give.")


class KeyMaker:
    """Works out the keys of a table's records. What a part takes of each distinct value is hashed once."""

    def __init__(self, table: FieldTable) -> None:
        self.table, self._fields = table, {field.name: coded for field, coded in table.fields.items()}
        self._hashes: dict[Part, Words] = {}

    def hashes(self, part: Part) -> Words:
        """What a part takes of each distinct value, or for a MinHash of each record."""
        if part not in self._hashes:
            self._hashes[part] = self._hashed(part)
        return self._hashes[part]

    def key(self, key: Sequence[Part]) -> tuple[Indices, Words]:
        """Every hash that the records have of a key, after its owner. Few own two, or none."""
        return _combined(key, [(self.hashes(part), self._codes(part, slice(None))) for part in key])

    def keys_of(self, records: Indices) -> Callable[[Sequence[Part]], tuple[Indices, Words]]:
        """`key` for many keys of a few records, whose hashes it gathers only once. Owners are places among them."""

        @cache
        def gathered(part: Part) -> tuple[Words, list[Indices]]:
            hashes = self.hashes(part).take(self._codes(part, records))
            return hashes.ravel(), list(np.arange(hashes.size, dtype=np.int32).reshape(hashes.shape))

        return lambda key: _combined(key, list(map(gathered, key)))

    def share(self, keys: Sequence[Sequence[Part]], ones: Indices, others: Indices) -> NDArray[np.bool_]:
        """Which pairs of records have one of these keys in common."""
        agree, shared = cache(lambda part: self.agree(part, ones, others)), np.zeros(len(ones), np.bool_)
        for key in keys:
            if shared.all():
                break
            shared |= np.logical_and.reduce(list(map(agree, key)))
        return shared

    def agree(self, part: Part, ones: Indices, others: Indices) -> NDArray[np.bool_]:
        """Which pairs of records have a value of this part in common."""
        left, right = (self.hashes(part).take(self._codes(part, records)) for records in (ones, others))
        return np.asarray(((left[:, None] == right) & (right != 0)).any(axis=(0, 1)))

    def _codes(self, part: Part, records: Indices | slice) -> list[Indices]:
        """For each value that a record can have in a part, the places of `records` among the `hashes`."""
        field, taken = self._fields[part[0]], part[1]
        if isinstance(taken, int):
            return [np.arange(self.table.records, dtype=np.int32)[records]]
        either = [field.counterparts] if taken == "either" and field.counterparts is not None else []
        return [codes[records] for codes in (*field.codes, *either)]

    def _hashed(self, part: Part) -> Words:
        values, taken = self._fields[part[0]].values, part[1]
        if isinstance(taken, int):
            assert self.table.tokens
            hashes = np.empty(self.table.records, np.uint64)
            _minhash(self.table.tokens.offsets, self.table.tokens.entries, np.uint64(taken), hashes)
            return hashes
        texts = pc.utf8_slice_codeunits(from_polars(values), *_ENDS[taken]) if taken in _ENDS else from_polars(values)
        return np.append(digest_texts(texts)[:, 0], np.uint64(0))  # the last is for the code -1


def _combined(key: Sequence[Part], parts: Sequence[tuple[Words, list[Indices]]]) -> tuple[Indices, Words]:
    """The owners and hashes of a key, from each part's hashes and the records' places among those."""
    choices, count = list(product(*(codes for _, codes in parts))), 0
    size, salt = len(choices[0][0]), _salt(repr([tuple(part) for part in key]))
    owners, words = allocate(size * len(choices), np.int32), allocate(size * len(choices), np.uint64)
    for choice in choices:
        (mixed := words[count : count + size]).fill(salt)
        for (hashes, _), codes in zip(parts, choice, strict=True):
            _mix(mixed, hashes, codes)
        count += _drop_zeros(mixed, owners[count:])
    return owners[:count], words[:count]


@cache
def _salt(key: str) -> np.uint64:
    return np.uint64(constant(key, 1)[0, 0])


@kernel
def _mix(words: Words, hashes: Words, codes: Indices) -> None:
    for at in range(len(words)):
        more = hashes[codes[at]]
        is_whole = np.uint64((words[at] != 0) & (more != 0))
        words[at] = is_whole * fold(fold(words[at], FACTORS[1]) ^ more, FACTORS[0])


@kernel
def _drop_zeros(words: Words, owners: Indices) -> int:
    """Move the other words to the front, note where each stood, and return their number."""
    count = 0
    for at in range(len(words)):
        words[count], owners[count] = words[at], at
        count += words[count] != 0
    return count


@kernel
def _minhash(offsets: Offsets, entries: Entries, number: np.uint64, out: Words) -> None:
    """Each set's token with the least hash over its squared weight, plus 1. So a rare token is the likelier choice."""
    for row in range(len(out)):
        least = np.inf
        out[row] = 0
        for entry in entries[offsets[row] : offsets[row + 1]]:
            token, weight = np.uint64(entry >> 8) + np.uint64(1), np.float64(entry & 255)
            drawn = fold(fold(token | number << np.uint64(32), FACTORS[0]), FACTORS[1]) >> np.uint64(40)
            rank = np.float64(drawn) / (weight * weight)
            if rank < least:
                least, out[row] = rank, token
