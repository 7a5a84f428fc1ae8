"""Exact numbers for `within`: whole multiples of 10⁻³⁸, as four 64-bit words with the lowest first.

The top bit is flipped, so that the numbers' order is that of the unsigned words.
"""

from __future__ import annotations

from decimal import ROUND_DOWN, Context, Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.deferred_imports import pl
from erbench.core.kernels import Flags, Indices, kernel, read_only, step
from erbench.features.conditions.distances.distance import unpacked
from erbench.values.numbers import MOST_DIGITS, bare_numbers

Limbs = NDArray[np.uint64]
"""Shape (n, 4)."""

_EXACTLY = Context(2 * MOST_DIGITS, ROUND_DOWN)
_ORDINARY = rf"^-?[0-9]{{1,{MOST_DIGITS}}}(?:\.[0-9]{{1,{MOST_DIGITS}}})?$"


def decimal_texts(texts: pl.Series) -> pl.DataFrame:
    """Return, under each decimal mark, each text's number in plain digits, or null if it is none or too large.

    Digits past the 38th decimal are dropped.

    >>> decimal_texts(pl.Series(["1,500", "1e2", "1e38"])).rows()
    [('1500', '1.500'), ('100', '100'), (None, None)]
    """

    def ordinary(bare: pl.Series) -> pl.Series:
        odd = (~bare.str.contains(_ORDINARY)).arg_true()
        return bare.scatter(odd, pl.Series([_in_digits(Decimal(text)) for text in bare.gather(odd)], dtype=pl.String))

    return pl.DataFrame([ordinary(bare) for bare in bare_numbers(texts)])


def as_limbs(numbers: pa.Array) -> Limbs:
    """Return integers, or numbers as `decimal_texts` writes them, in fixed point. There must be no nulls."""
    limbs = unpacked(numbers.cast(pa.decimal256(2 * MOST_DIGITS, MOST_DIGITS)), np.uint64)
    return np.asarray(limbs ^ np.array([0, 0, 0, 1 << 63], np.uint64))


def in_units(number: Decimal) -> int:
    """Return how many whole steps of the fixed point a number has."""
    return int(_EXACTLY.scaleb(number, MOST_DIGITS))


def are_within(limbs: Limbs, ones: Indices, others: Indices, units: int) -> Flags:
    """Flag, for each i, whether the numbers at `ones[i]` and `others[i]` are at most so many `units` apart."""
    fits, most = np.empty(len(ones), np.bool_), read_only(units.to_bytes(32, "little"), np.uint64)
    _are_within(read_only(pa.py_buffer(limbs.ravel()), np.uint64), ones, others, most, fits)
    return fits


def shifted(limbs: Limbs, bits: int) -> NDArray[np.uint64]:
    """Return the lowest word of each number after a division by 2 to the power of `bits`, rounded down."""
    word, rest = divmod(bits, 64)
    above = limbs[:, word + 1] << np.uint64(64 - rest) if rest and word < 3 else np.uint64(0)
    return limbs[:, word] >> np.uint64(rest) | above


def _in_digits(number: Decimal) -> str | None:
    if number and number.adjusted() >= MOST_DIGITS:
        return None
    return f"{_EXACTLY.normalize(_EXACTLY.quantize(number, Decimal(1).scaleb(-MOST_DIGITS))):f}"


@step
def _reaches(words: Limbs, one: int, other: int, most: Limbs) -> bool:
    """Whether the one number plus `most` is at least the other. The sum cannot overflow 256 bits."""
    carries, reaches = False, True
    for limb in range(4):
        ours, theirs = words[4 * one + limb], words[4 * other + limb]
        total = ours + most[limb] + np.uint64(carries)
        carries = total < ours or (carries and total == ours)
        reaches = total > theirs or (total == theirs and reaches)
    return reaches


@kernel
def _are_within(words: Limbs, ones: Indices, others: Indices, most: Limbs, out: Flags) -> None:
    for pair in range(len(out)):
        out[pair] = _reaches(words, ones[pair], others[pair], most) and _reaches(words, others[pair], ones[pair], most)
