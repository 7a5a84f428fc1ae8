"""Which cells are missing values."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import Digests
from erbench.core.kernels import Flags, Indices, allocate, kernel
from erbench.values.normal_forms import Form, digest_column


@dataclass(frozen=True)
class Markers:
    """The texts that stand for "no value". By default, Na and Null are surnames while NA and NULL are markers."""

    any_case: frozenset[str] = frozenset({"n/a", "#n/a", "unknown", "\\n", "-", "--", "?"})
    as_written: frozenset[str] = frozenset({"NA", "NULL", "null", "NaN", "nan", "None", "none", "NONE"})

    @classmethod
    def of(cls, missing: Iterable[str] | None, also_missing: Iterable[str]) -> "Markers":
        """`missing` replaces the usual markers, and `also_missing` adds to them."""
        usual = cls() if missing is None else cls(frozenset(), frozenset())
        return cls(usual.any_case, usual.as_written | {one.strip() for one in (*(missing or ()), *also_missing)})

    def __contains__(self, cell: str) -> bool:
        return cell.strip() in self.as_written or cell.strip().casefold() in self.any_case

    def find(self, cells: pa.LargeStringArray, plain: Digests) -> tuple[Indices, Counter[str]]:
        """The rows that hold a marker, and how often each marker stands.

        A marker keeps its plain digest in any spelling, so only cells with such a digest are read as text.
        """
        seen: Counter[str] = Counter()
        suspects = allocate(len(cells), np.int32)
        suspects = suspects[: _sieve(plain, self._words, np.zeros(1 << 14, np.bool_), suspects)]
        if not len(suspects):
            return suspects, seen
        coded = cells.take(suspects).dictionary_encode()
        codes, texts = coded.indices.to_numpy(), coded.dictionary.to_pylist()
        is_marker = np.array([text in self for text in texts])
        for text, count, marker in zip(texts, np.bincount(codes).tolist(), is_marker, strict=True):
            if marker:
                seen[text.strip()] += count
        return suspects[is_marker[codes]], seen

    @cached_property
    def _words(self) -> NDArray[np.uint64]:
        """The first words of the markers' plain digests."""
        markers = pa.array([marker for marker in self.any_case | self.as_written if marker], pa.large_string())
        return digest_column(markers, Form.PLAIN)[:, 0].copy()


@kernel
def _sieve(digests: Digests, words: NDArray[np.uint64], sieve: Flags, out: Indices) -> int:
    """List the rows whose digest starts with one of the words. The sieve spares nearly all rows the search."""
    low_bits = np.uint64(len(sieve) - 1)
    for word in words:
        sieve[word & low_bits] = True
    count = 0
    for row in range(len(digests)):
        if sieve[digests[row, 0] & low_bits]:
            for word in words:
                if word == digests[row, 0]:
                    out[count] = row
                    count += 1
                    break
    return count
