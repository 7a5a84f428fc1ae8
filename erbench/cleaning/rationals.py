"""Columns of exact fractions, in which the arithmetic of rules is done.

DuckDB divides decimals as doubles, and gives up on a product of more than 38 digits. Fractions do neither. Their terms
are 64-bit integers while those suffice and Python's own after that, which changes the speed and never the result.
"""

from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.core.kernels import Flags
from erbench.tables.cells import format_value
from erbench.values.numbers import FLOAT_DIGITS, MOST_DIGITS

Integers = NDArray[Any]
"""Of 64 bits, or Python's. One element stands for a whole column of that value."""
LONG_NUMBERS = pa.struct({"nearest": pa.float64(), "digits": pa.large_string()})
"""The type of a column of numbers of which some have more `digits` than a float can tell apart."""
_ROOM = 2**62
"""Below which two integers can be added in 64 bits."""
_ONE, _YES = np.ones(1, np.int64), np.ones(1, np.bool_)


class Rationals(NamedTuple):
    """A column of fractions, not in their lowest terms. Denominators are positive, even where a value is unknown.

    >>> third = Rationals.constant("1").over(Rationals.constant("3"))
    >>> third.times(Rationals.of(pa.array([0.3, None]))).as_texts(2).to_pylist()
    ['0.1', None]
    """

    numerators: Integers
    denominators: Integers = _ONE
    is_known: Flags = _YES

    @classmethod
    def constant(cls, text: str) -> "Rationals":
        """Return the column in which every row is the number that a program would write as `text`."""
        return cls(*(_integers([term]) for term in Decimal(text).as_integer_ratio()))

    @classmethod
    def of(cls, values: pa.Array) -> "Rationals":
        """Return a column of integers, decimals, `LONG_NUMBERS` or floats. A float means its shortest decimal."""
        if values.type == LONG_NUMBERS:
            nearest, digits = values.flatten()
            return cls._of_texts(pc.coalesce(digits, nearest.cast(pa.large_string())))
        is_known = values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else _YES
        if pa.types.is_floating(values.type):
            plain = (values.fill_null(0) if values.null_count else values).to_numpy()
            for places in range(0, FLOAT_DIGITS, 2):
                if _units(plain[:16], places) is not None and (units := _units(plain, places)) is not None:
                    return cls(units, _ONE * 10**places, is_known)
        elif pa.types.is_signed_integer(values.type) and _size(whole := values.fill_null(0).to_numpy()) < _ROOM:
            return cls(whole.astype(np.int64), _ONE, is_known)
        return cls._of_texts(values.cast(pa.large_string()))

    @classmethod
    def _of_texts(cls, texts: pa.LargeStringArray) -> "Rationals":
        coded = texts.fill_null("0").dictionary_encode()
        ratios, codes = [Decimal(text).as_integer_ratio() for text in coded.dictionary.to_pylist()], coded.indices
        terms = (_integers([ratio[side] for ratio in ratios])[codes.to_numpy()] for side in (0, 1))
        return cls(next(terms), next(terms), texts.is_valid().to_numpy(zero_copy_only=False))

    def plus(self, other: "Rationals") -> "Rationals":
        """Return the sums."""
        ours, theirs, denominators = self._aligned(other)
        sums = ours + theirs
        return Rationals(sums if _size(sums) < _ROOM else sums.astype(object), denominators, self._both(other))

    def minus(self, other: "Rationals") -> "Rationals":
        """Return the differences."""
        return self.plus(other.negated())

    def times(self, other: "Rationals") -> "Rationals":
        """Return the products."""
        numerators = _product(self.numerators, other.numerators)
        return Rationals(numerators, _product(self.denominators, other.denominators), self._both(other))

    def over(self, other: "Rationals") -> "Rationals":
        """Return the quotients, which are unknown where the divisor is 0."""
        is_zero = other.numerators == 0
        sizes = np.where(is_zero, 1, np.abs(other.numerators))
        signed = np.where(other.numerators < 0, -other.denominators, other.denominators)
        return self.times(Rationals(signed, sizes, other.is_known & ~is_zero))

    def remainder(self, other: "Rationals") -> "Rationals":
        """Return what is left of a division, with the sign of the dividend, as in SQL."""
        return self.minus(self.over(other).truncated().times(other))

    def power(self, exponent: int) -> "Rationals":
        """Return the values to a whole power."""
        one = Rationals(_ONE, _ONE, self.is_known)
        product = reduce(Rationals.times, [self] * abs(exponent), one)
        return product if exponent >= 0 else one.over(product)

    def negated(self) -> "Rationals":
        """Return the values with the opposite sign."""
        return self._replace(numerators=-self.numerators)

    def absolute(self) -> "Rationals":
        """Return the values without their signs."""
        return self._replace(numerators=np.abs(self.numerators))

    def signs(self) -> "Rationals":
        """Return -1, 0 or 1 for each value."""
        return Rationals(np.sign(self.numerators).astype(np.int64), _ONE, self.is_known)

    def floor(self) -> "Rationals":
        """Return the greatest whole numbers that are not above the values."""
        return Rationals(self.numerators // self.denominators, _ONE, self.is_known)

    def rounded(self, places: int = 0) -> "Rationals":
        """Return the values to so many decimal places, with a half taken away from zero, as in SQL."""
        return self.truncated(places, is_rounding=True)

    def truncated(self, places: int = 0, is_rounding: bool = False) -> "Rationals":
        """Return the values cut to so many decimal places."""
        if places == 0 and np.array_equal(self.denominators, _ONE):
            return self
        unit = Rationals.constant(f"1e{-places}")
        sizes = self.absolute().over(unit)
        return (sizes.plus(Rationals.constant("0.5")) if is_rounding else sizes).floor().times(self.signs()).times(unit)

    def compared(self, other: "Rationals", holds: Callable[[Integers, Integers], Flags]) -> tuple[Flags, Flags]:
        """Return where a relation such as `np.less` holds between the two columns, and where both are known."""
        return holds(*self._aligned(other)[:2]), self._both(other)

    def is_in(self, constants: tuple[str, ...]) -> Flags:
        """Flag the values that are among these constants. What it says of an unknown one means nothing."""
        listed = _fractions(constants)
        if len(self.denominators) == 1 and self.numerators.dtype != object:
            scaled = (value * int(self.denominators[0]) for value in listed)
            return np.isin(self.numerators, [int(one) for one in scaled if one.denominator == 1 and abs(one) < _ROOM])
        return np.array([value in listed for value in self._each(np.broadcast(*self).size)], np.bool_)

    def or_else(self, other: "Rationals") -> "Rationals":
        """Return these values where they are known, and the other column's in the rest."""
        return self.where(self.is_known, other)

    def extreme(self, other: "Rationals", beats: Callable[[Integers, Integers], Flags]) -> "Rationals":
        """Return in each row the value that beats the other, or the only one that is known."""
        return self.where(self.is_known & (self.compared(other, beats)[0] | ~other.is_known), other)

    def where(self, is_kept: Flags, other: "Rationals") -> "Rationals":
        """Return these values in the rows that are flagged, and the other column's in the rest."""
        return Rationals(*(np.where(is_kept, ours, theirs) for ours, theirs in zip(self, other, strict=True)))

    def as_floats(self, rows: int) -> pa.DoubleArray:
        """Return the nearest float to each value, or null where it is beyond all floats."""
        if max(_size(self.numerators), _size(self.denominators)) < 2**53 and self.numerators.dtype != object:
            return masked((self.numerators / self.denominators).astype(np.float64), self.is_known, rows)
        return pa.array([None if one is None or abs(one) > 1e308 else float(one) for one in self._each(rows)], "f8")

    def as_integers(self, rows: int) -> pa.Array:
        """Return the values rounded to whole numbers, as integers or, if some are too long for that, as texts."""
        whole = self.rounded()
        if whole.numerators.dtype == object:
            return whole.as_texts(rows)
        return masked(whole.numerators, self.is_known, rows)

    def as_texts(self, rows: int) -> pa.LargeStringArray:
        """Return the values in digits, with no needless zero. One that never ends, such as 1/3, gets 15 digits."""
        if self.numerators.dtype != object and np.array_equal(self.denominators, _ONE):
            return masked(self.numerators, self.is_known, rows).cast(pa.large_string())
        return pa.array([one if one is None else format_value(_decimal(one)) for one in self._each(rows)], "large_utf8")

    def as_decimals(self, rows: int) -> pa.Decimal256Array:
        """Return the values as `as_texts` writes them, or null past 38 digits on either side of the mark."""
        texts = self.as_texts(rows)
        fits = pc.match_substring_regex(texts, rf"^-?\d{{1,{MOST_DIGITS}}}(\.\d{{1,{MOST_DIGITS}}})?$")
        return pc.if_else(fits, texts, None).cast(pa.decimal256(2 * MOST_DIGITS, MOST_DIGITS))

    def _each(self, rows: int) -> list[Fraction | None]:
        columns = (np.broadcast_to(part, rows).tolist() for part in self)
        return [Fraction(above, below) if is_known else None for above, below, is_known in zip(*columns, strict=True)]

    def _both(self, other: "Rationals") -> Flags:
        return self.is_known & other.is_known

    def _aligned(self, other: "Rationals") -> tuple[Integers, Integers, Integers]:
        """The two columns' numerators over a common denominator, and that denominator."""
        shared = np.gcd(self.denominators, other.denominators)
        ours, theirs = other.denominators // shared, self.denominators // shared
        return _product(self.numerators, ours), _product(other.numerators, theirs), _product(self.denominators, ours)


def masked(values: NDArray[Any], is_known: Flags, rows: int) -> pa.Array:
    """Return so many rows of values as an Arrow array with nulls for the unknown ones. One element stands for all."""
    values = np.ascontiguousarray(np.broadcast_to(values, rows))
    return pa.array(values) if is_known.all() else pa.array(values, mask=~np.broadcast_to(is_known, rows))


@lru_cache(256)
def _fractions(constants: tuple[str, ...]) -> frozenset[Fraction]:
    return frozenset(Fraction(Decimal(text)) for text in constants)


def _units(plain: NDArray[np.float64], places: int) -> Integers | None:
    """The floats in units of so many decimal places, if all are such decimals of few enough digits to be sure."""
    units = np.rint(plain * 10**places)
    is_exact = np.abs(units).max(initial=0) < 10**FLOAT_DIGITS and (units / 10**places == plain).all()
    return units.astype(np.int64) if is_exact else None


def _size(integers: Integers) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _integers(values: list[int]) -> Integers:
    return np.array(values, np.int64 if max(map(abs, values), default=0) < _ROOM else object)


def _product(ours: Integers, theirs: Integers) -> Integers:
    if np.array_equal(theirs, _ONE):
        return ours
    is_small = object not in (ours.dtype, theirs.dtype) and _size(ours) * _size(theirs) < _ROOM
    return np.asarray(ours * theirs if is_small else ours.astype(object) * theirs.astype(object))


def _decimal(value: Fraction) -> Decimal:
    bits = value.denominator.bit_length()
    ends = pow(10, bits, value.denominator) == 0
    digits = value.numerator.bit_length() + bits if ends else FLOAT_DIGITS + len(str(abs(int(value)))) - 1
    return Context(digits).divide(value.numerator, value.denominator)
