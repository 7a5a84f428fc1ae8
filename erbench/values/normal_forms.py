"""The one way from a column of text to the digests of its normal forms.

A cell takes the first of three ways that is right for it. Tidy ASCII is folded and digested eight bytes at a time.
Other text is rewritten through a table of characters. Text whose characters act on their neighbours (combining
marks) goes to `Form.apply`, once for each distinct cell.
"""

import re
import unicodedata
from enum import Enum
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import HIGH_BITS, START, Digests, absorb, digest_bytes, digest_texts, finish, first_bytes
from erbench.core.kernels import (
    Bytes,
    Flags,
    Indices,
    Offsets,
    allocate,
    kernel,
    load_word,
    read_only,
    step,
    store_word,
    text_buffers,
)
from erbench.tables.cells import visible
from erbench.values.characters import plain_characters
from erbench.values.folding import WHOLE_FLOAT

Heads = NDArray[np.uint64]
"""The first eight bytes of each cell's normal form, little-endian, with zeros after its end."""

_NO_DIGIT, _FLOAT = re.compile("[^0-9]+"), re.compile(WHOLE_FLOAT)


class Form(Enum):
    """A normal form: what is left of a text before it is compared. Invisible characters are left in none.

    >>> [form.apply(" Ｔel.  ٤2\\u200b ") for form in Form]
    ['tel. 42', 'Ｔel.  ٤2', '42']
    """

    PLAIN = "plain"
    """Trimmed, with single spaces, in one letter case and width, with the digits 0 to 9, and in NFC."""
    EXACT = "exact"
    """Trimmed, and in NFC."""
    DIGITS = "digits"
    """The digits alone, as 0 to 9. A whole number loses the `.0` or `.00` that a program gave it."""

    def apply(self, text: str) -> str:
        """The text in this form. This is the definition, to which the kernel is held."""
        if self is Form.EXACT:
            text = visible(text).strip()
        elif self is Form.PLAIN:
            text = " ".join(plain_characters(text).split()).casefold()
        else:
            return _NO_DIGIT.sub("", _FLOAT.sub(r"\1", Form.PLAIN.apply(text)))
        return text if text.isascii() else unicodedata.normalize("NFC", text)


def digest_column(cells: pa.LargeStringArray, form: Form, heads: Heads | None = None) -> Digests:
    """The digest of `form.apply(cell)` for each cell; missing where the cell is null or nothing is left of it.

    `heads`, if it is given for the plain form, is filled on the way.
    """
    heads = np.empty(0, np.uint64) if heads is None else heads
    digests, deferred = allocate((len(cells), 2), np.uint64), allocate(len(cells), np.int32)
    validity = read_only(cells.buffers()[0] if cells.null_count else None, np.uint8)
    (offsets, data), table, is_plain = text_buffers(cells), _character_table(form), form is Form.PLAIN
    count = _list_filled(offsets, validity, cells.offset, deferred)
    if count < len(cells):
        digests.view(np.uint8)[:], heads.view(np.uint8)[:] = 0, 0  # NumPy fills bytes faster than words
    if count and form is not Form.DIGITS:
        used = data[offsets[0] : offsets[-1]]
        _fold_ascii(used, 32 * is_plain, folded := allocate(len(used) + 8, np.uint8))
        count = _digest_tidy(offsets, folded, deferred[:count], digests, heads)
    if count:
        settings = form is not Form.DIGITS, is_plain, table, np.empty(4096, np.uint8)
        count = _digest_by_table(offsets, data, deferred[:count], *settings, digests, heads)
        if count and _learn_from(table, form, cells.take(deferred[:count])):
            count = _digest_by_table(offsets, data, deferred[:count], *settings, digests, heads)
    if count:
        coded = cells.take(deferred[:count]).dictionary_encode()
        texts = coded.dictionary.to_pylist()
        normal = [form.apply(text) for text in texts]
        distinct = digest_texts(pa.array(normal, pa.large_string()))
        distinct[[not text for text in normal]] = 0
        digests[deferred[:count]] = distinct[coded.indices.to_numpy()]
        if len(heads):
            starts = np.array([text.encode()[:8] for text in normal], "S8").view(np.uint64)
            heads[deferred[:count]] = starts[coded.indices.to_numpy()]
    return digests


def normal_characters(cells: pa.LargeStringArray) -> pa.LargeListArray:
    """The code points of each cell's plain form. There must be no nulls."""
    offsets, data = text_buffers(cells)
    bounds, points = np.zeros(len(offsets), np.int64), allocate(int(offsets[-1] - offsets[0]), np.uint32)
    table, deferred = _character_table(Form.PLAIN), np.zeros(len(cells), np.bool_)
    _write_characters(offsets, data, table, scratch := np.empty(4096, np.uint8), bounds, points, deferred)
    if deferred.any() and _learn_from(table, Form.PLAIN, cells.filter(deferred)):
        _write_characters(offsets, data, table, scratch, bounds, points, deferred)
    characters = pa.LargeListArray.from_arrays(bounds, points[: bounds[-1]])
    if not deferred.any():
        return characters
    coded = cells.filter(deferred).dictionary_encode()
    texts = coded.dictionary.to_pylist()
    rest = pa.array([list(map(ord, Form.PLAIN.apply(text))) for text in texts], characters.type)
    positions = np.arange(len(cells))
    positions[deferred] = len(cells) + coded.indices.to_numpy()
    return pa.concat_arrays([characters, rest]).take(positions)


# A table entry: up to seven bytes of UTF-8 that replace the character, their count, and two flags.
Table = NDArray[np.uint64]
_LENGTH_SHIFT = np.uint64(56)
_SPACE = np.uint64(1 << 62)
_KNOWN = np.uint64(1 << 63)


@cache
def _character_table(form: Form) -> Table:
    """Starts with ASCII and learns other characters as they turn up: all of Unicode would take a second."""
    table = np.zeros(0x110000, np.uint64)
    _learn(table, form, set(map(chr, range(128))))
    return table


def _learn_from(table: Table, form: Form, cells: pa.LargeStringArray) -> bool:
    """Add these cells' characters to the table, and say whether it now has any that are not ASCII.

    That it learned nothing is no answer: another thread may just have added them.
    """
    offsets, data = text_buffers(cells)
    points = np.frombuffer(data[offsets[0] : offsets[-1]].tobytes().decode().encode("utf-32-le"), np.uint32)
    foreign = np.flatnonzero(np.bincount(points[points > 127]))
    _learn(table, form, set(map(chr, foreign[table[foreign] == 0].tolist())))
    return bool(table[foreign].any())


def _learn(table: Table, form: Form, characters: set[str]) -> None:
    for character in characters:
        space = character.isspace() and form is not Form.DIGITS
        if space:
            normal = " " if form is Form.PLAIN else unicodedata.normalize("NFC", character)
        else:
            normal = form.apply(character)
        replacement = normal.encode()
        if len(replacement) < 8 and not joins_previous(normal):
            entry = int.from_bytes(replacement, "little") | len(replacement) << 56
            table[ord(character)] = np.uint64(entry) | _KNOWN | _SPACE * np.uint64(space)


def joins_previous(text: str) -> bool:
    """Whether NFC might compose or reorder the start of this text with what stands before it."""
    first = unicodedata.normalize("NFD", text)[:1]
    if not first:
        return False
    is_hangul_vowel_or_tail = "\u1160" <= first <= "\u11ff"
    # Scripts beyond the basic plane are still being added to Unicode, some with letters that compose.
    return is_hangul_vowel_or_tail or first > "\uffff" or unicodedata.category(first).startswith("M")


_ZERO, _NINE, _POINT, _COMMA, _PLUS, _MINUS, _A, _Z = b"09.,+-AZ"


@step
def _without_float_tail(data: Bytes, start: int, end: int, digits: int) -> int:
    """How many of a cell's digits are left by `WHOLE_FLOAT`, or -1 where it is too untidy to tell."""
    mark, others, is_tidy = -1, 0, True
    for at in range(start, end):
        byte = data[at]
        is_tidy &= 32 <= byte < 128
        if byte in (_POINT, _COMMA):
            mark = at
        others += not _ZERO <= byte <= _NINE
    if not is_tidy or data[start] == 32 or data[end - 1] == 32:
        return digits if mark < 0 and is_tidy else -1
    zeros = end - mark - 1
    is_float = mark >= 0 and 0 < zeros < min(3, digits) and data[mark + 1] == _ZERO
    return digits - zeros * (is_float and others == 1 + (data[start] in (_PLUS, _MINUS)))


@kernel
def _fold_ascii(data: Bytes, case_bit: int, out: Bytes) -> None:
    """Copy the bytes with `case_bit` set in capitals, and the high bit in all but printable ASCII and single spaces."""
    out[0] = data[0] | (data[0] < 32) << 7 | (_A <= data[0] <= _Z) * case_bit
    for at in range(np.uint64(1), np.uint64(len(data))):
        byte = data[at]
        is_untidy = (byte < np.uint8(32)) | (byte == np.uint8(32)) & (data[at - np.uint64(1)] == np.uint8(32))
        folded = np.uint8(byte | np.uint8(case_bit)) if np.uint8(byte - np.uint8(_A)) <= np.uint8(_Z - _A) else byte
        out[at] = np.uint8(0x80) if is_untidy else folded


@kernel
def _digest_tidy(offsets: Offsets, folded: Bytes, rows: Indices, out: Digests, heads: Heads) -> int:
    """Digest these rows from what `_fold_ascii` made. Move the untidy ones to the front, and return their number."""
    count, first, eight = np.uint64(0), offsets[0], np.uint64(8)
    for listed in rows:
        row = np.uint64(listed)
        start, end = np.uint64(offsets[row] - first), np.uint64(offsets[row + np.uint64(1)] - first)
        lanes, seen, position = START, np.uint64(0), start
        while position + eight < end:
            word = load_word(folded, position)
            lanes, seen, position = absorb(lanes, word), seen | word, position + eight
        word = load_word(folded, position) & ~np.uint64(0) >> eight * (position + eight - end)
        out[row, 0], out[row, 1] = finish(absorb(lanes, word), int(np.int64(end - start)))
        if len(heads):
            heads[row] = word if position == start else load_word(folded, start)
        rows[count] = listed
        has_outer_space = (folded[start] == 32) | (folded[end - np.uint64(1)] == 32)
        count += np.uint64(((seen | word) & HIGH_BITS != 0) | has_outer_space)
    return int(np.int64(count))


@step
def _decode(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The character at `start`, and where the next one starts."""
    point = int(np.int64(data[start]))
    start += 1
    if point >= 0x80:
        following = 1 + (point >= 0xE0) + (point >= 0xF0)
        point &= 0x3F >> following
        for _ in range(min(following, end - start)):
            point = point << 6 | data[start] & 0x3F
            start += 1
    return point, start


@step
def _rewrite(data: Bytes, start: int, end: int, collapse: bool, table: Table, scratch: Bytes) -> int:
    """Write a cell's normal form into `scratch` and return its length, or -1 where the table cannot tell."""
    written = kept = 0
    while start < end:
        point, start = _decode(data, start, end)
        entry = table[min(point, len(table) - 1)]
        if entry == 0 or written + 16 > len(scratch):
            return -1
        if entry & _SPACE and (written == 0 or (collapse and written > kept)):
            continue
        store_word(scratch, written, entry)
        written += int(np.int64(entry >> _LENGTH_SHIFT) & 7)
        if not entry & _SPACE and entry >> _LENGTH_SHIFT & np.uint64(7):
            kept = written
    return kept


@kernel
def _list_filled(offsets: Offsets, validity: Bytes, first_bit: int, rows: Indices) -> int:
    """List the rows that are neither null nor empty, with no branch that gaps in the data would make unpredictable."""
    count, one = np.uint64(0), np.uint64(1)
    for row in range(np.uint64(len(rows))):
        bit = np.uint64(first_bit) + row
        is_valid = validity[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & one if len(validity) else one
        rows[count] = row
        count += is_valid & np.uint64(offsets[row] != offsets[row + one])
    return int(np.int64(count))


@kernel
def _digest_by_table(
    offsets: Offsets,
    data: Bytes,
    rows: Indices,
    keeps_ascii: bool,
    is_plain: bool,
    table: Table,
    scratch: Bytes,
    out: Digests,
    heads: Heads,
) -> int:
    """Digest these rows. Move those that the table cannot rewrite to the front, and return their number."""
    count = 0
    for row in rows:
        start, end = offsets[row], offsets[row + 1]
        length = _rewrite(data, start, end, is_plain, table, scratch)
        if not keeps_ascii and length > 0 and scratch[length - 1] == _ZERO:
            length = _without_float_tail(data, start, end, length)
        if len(heads):
            heads[row] = load_word(scratch, 0) & first_bytes(length) if length > 0 else np.uint64(0)
        if length > 0:
            out[row, 0], out[row, 1] = digest_bytes(scratch, 0, length)
        else:
            out[row, 0] = out[row, 1] = 0
            rows[count] = row
            count += length < 0
    return count


@kernel
def _write_characters(
    offsets: Offsets,
    data: Bytes,
    table: Table,
    scratch: Bytes,
    bounds: Offsets,
    out: NDArray[np.uint32],
    deferred: Flags,
) -> None:
    count = 0
    for row in range(len(deferred)):
        length, position = _rewrite(data, offsets[row], offsets[row + 1], True, table, scratch), 0
        deferred[row] = length < 0 or count + length > len(out)
        while position < length and not deferred[row]:
            out[count], position = _decode(scratch, position, length)
            count += 1
        bounds[row + 1] = count
