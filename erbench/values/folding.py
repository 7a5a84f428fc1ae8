"""Looser forms of text, as Polars columns: for the steps that rewrite cells before anything compares them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from erbench.core.deferred_imports import pl
from erbench.core.kernels import Bytes, Flags, Indices, Offsets, allocate, as_texts, kernel, text_buffers
from erbench.tables.cells import INVISIBLE, from_polars
from erbench.values.characters import plainer_characters

# Letters that Unicode does not take apart.
_PLAINER = dict(zip("øØłŁđĐðÐħĦıŧŦ", "oOlLdDdDhHitT", strict=True))
_PLAINER |= {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "þ": "th", "Þ": "TH"}

LONGEST_TEXT = 2000
"""Characters of a cell that a measure looks at if its time is quadratic in them."""


WHOLE_FLOAT = r"^([-+]?[0-9]+)[.,]00?$"
"""A whole number that passed through a column of floats, as a phone number does in pandas."""


@dataclass(frozen=True, eq=False)
class CodedTexts:
    """A column of text in dictionary encoding, so that each distinct cell is worked on once.

    >>> coded = CodedTexts.of(pl.Series(["b", None, "a", "b"]))
    >>> coded.map(lambda values: values.str.to_uppercase()).cells().to_list(), coded.codes.tolist()
    (['B', None, 'A', 'B'], [0, -1, 1, 0])
    """

    codes: Indices
    """For each cell, the position of its value, or -1 for null."""
    values: pl.Series
    """`of` gives distinct ones. After any other step, a value may be null, repeated or unused."""

    @classmethod
    def of(cls, texts: pl.Series | pa.ChunkedArray) -> CodedTexts:
        """Encode a column, whose chunks may have a dictionary each."""
        chunks = texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([from_polars(texts)])
        coded = chunks.dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(-1).to_numpy(zero_copy_only=False, writable=True)
        return cls(codes, pl.Series(coded.dictionary))

    def map(self, rewrite: Callable[[pl.Series], pl.Series]) -> CodedTexts:
        """The column after a step that looks at each cell alone."""
        return CodedTexts(self.codes, rewrite(self.values)) if self.values.count() else self

    def cells(self) -> pl.Series:
        """The column as plain text."""
        return self.values.gather(pl.Series(pa.array(self.codes.view(np.uint32), mask=self.codes < 0)))

    def is_filled(self) -> Flags:
        """Which cells are not null."""
        return np.append(self.values.is_not_null().to_numpy(), False).take(self.codes)

    def only(self, is_kept: Flags) -> CodedTexts:
        """The column with null in all but some cells."""
        return CodedTexts(np.where(is_kept, self.codes, -1), self.values)

    def or_else(self, other: CodedTexts) -> CodedTexts:
        """The column with its nulls filled from another."""
        if not (self.values.count() and other.values.count()):
            return self if self.values.count() else other
        codes = np.where(self.is_filled(), self.codes + len(other.values), other.codes)
        return CodedTexts(codes, pl.concat([other.values, self.values]))


def plain_texts(texts: pl.Series) -> pl.Series:
    """`plain_characters` for a column."""
    # Most text that is not ASCII has accented letters only, and is spared the table.
    if not texts.str.contains(rf"{INVISIBLE.pattern}|[\d--0-9]|[\u066b\u066c\uff01-\uffee]").any():
        return texts
    return texts.str.replace_all(INVISIBLE.pattern, "").str.replace_many(plainer_characters())


def collapsed(texts: pl.Series) -> pl.Series:
    """The texts in plain characters and NFC, with one space for each run of white space."""
    return plain_texts(texts).str.replace_all(r"[\s\x1c-\x1f]+", " ").str.normalize("NFC")


def without_accents(texts: pl.Series) -> pl.Series:
    """The texts without the marks on their Latin and Greek letters.

    Other scripts keep theirs, since there a mark may make another letter or a vowel.

    >>> without_accents(pl.Series(["Zoë Søren"]))[0]
    'Zoe Soren'
    """
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    apart = texts.gather(rows).str.normalize("NFKD").str.replace_all(r"([\p{Latin}\p{Greek}])\p{Mn}+", "${1}")
    return texts.clone().scatter(rows, apart.str.replace_many(_PLAINER).str.normalize("NFC"))


def digits_of(texts: pl.Series) -> pl.Series:
    """The digits of each trimmed text, as `Form.DIGITS` gives them."""
    return plain_texts(texts).str.replace(WHOLE_FLOAT, "${1}").str.replace_all("[^0-9]", "")


def as_words(texts: pl.Series) -> pl.Series:
    """The letters and digits of each text, in lower case and without accents, with single spaces between words.

    >>> as_words(pl.Series(["Sony  PS-LX350 (Noël)"]))[0]
    'sony pslx350 noel'
    """
    offsets, text = text_buffers(cells := from_polars(texts))
    bounds, words = np.zeros(len(offsets), np.int64), allocate(int(offsets[-1] - offsets[0]) + 1, np.uint8)
    _ascii_words(offsets, text, bounds, words, is_other := np.zeros(len(texts), np.bool_))
    folded = pl.Series(texts.name, as_texts(bounds, words))
    folded = folded.set(texts.is_null(), None) if cells.null_count else folded
    others = np.flatnonzero(is_other)
    return folded.scatter(others, _words_of_any_script(texts.gather(others))) if len(others) else folded


def _words_of_any_script(texts: pl.Series) -> pl.Series:
    plain = without_accents(plain_texts(texts)).str.to_lowercase()
    return plain.str.replace_all(r"[^\p{L}\p{N}\p{M}\s]+", "").str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars()


@kernel
def _ascii_words(offsets: Offsets, text: Bytes, bounds: Offsets, out: Bytes, is_other: Flags) -> None:
    """What `_words_of_any_script` gives for ASCII. Other texts are flagged."""
    for row in range(len(is_other)):
        end = bounds[row]
        for byte in text[offsets[row] : offsets[row + 1]]:
            if 97 <= byte | 32 <= 122 or 48 <= byte <= 57:
                out[end], end = byte | 32, end + 1
            elif (byte == 32 or 9 <= byte <= 13) and end > bounds[row] and out[end - 1] != 32:
                out[end], end = 32, end + 1
            is_other[row] |= byte > 127
        bounds[row + 1] = end - (end > bounds[row] and out[end - 1] == 32)
