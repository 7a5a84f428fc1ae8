"""Writing one Parquet file on all cores.

Arrow's writer encodes and compresses on one thread. So each table is written as a small file of its own in memory, and
the files' pages are put end to end. Only the offsets in their footers must then change, for which Arrow has no call.
"""

import io
from collections.abc import Callable, Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from erbench.core.threads import on_all_cores

_MAGIC = b"PAR1"
_OFFSETS = {(4, 5), (4, 1, 3, 9), (4, 1, 3, 11)}
"""Paths of field numbers in parquet.thrift's `FileMetaData`: where a row group, its data and its dictionaries start."""
_INTEGERS, _BINARY, _LIST, _STRUCT = (4, 5, 6), 8, 9, 12
_FIXED_SIZES = {1: 0, 2: 0, 3: 1, 7: 8}
"""The types of Thrift's compact protocol. A field that is true or false has that in its type."""


def write_parquet(
    tables: Iterable[pa.Table], schema: pa.Schema, file: BinaryIO, footer: Callable[[], dict[str, str]]
) -> None:
    """Write tables of one schema as the row groups of a file. `footer` is called after the last, for its metadata."""

    def encoded(table: pa.Table | None, metadata: dict[str, str] | None = None) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema, use_dictionary=False, write_statistics=False) as writer:
            if table is not None:
                writer.write_table(table)
            writer.add_key_value_metadata(metadata or {})
        return sink.getvalue()

    file.write(_MAGIC)
    footers, written = [], 0
    for piece in on_all_cores(encoded, tables):
        end = len(piece) - 8 - int.from_bytes(piece[-8:-4], "little")
        footers.append(_shifted(piece[end:-8].to_pybytes(), written))
        written += file.write(piece[len(_MAGIC) : end])
    whole = pq.read_metadata(pa.BufferReader(encoded(None, footer())))
    for one in footers:
        whole.append_row_groups(pq.read_metadata(pa.BufferReader(one + len(one).to_bytes(4, "little") + _MAGIC)))
    whole.write_metadata_file(sink := pa.BufferOutputStream())
    file.write(sink.getvalue()[len(_MAGIC) :])


def _shifted(footer: bytes, distance: int) -> bytes:
    """A footer whose offsets are so many bytes larger."""
    source, copy = io.BytesIO(footer), bytearray()

    def copy_bytes(count: int) -> bytes:
        copy.extend(content := source.read(count))
        return content

    def copy_varint(added: int = 0) -> int:
        digits = [source.read(1)[0]]
        while digits[-1] > 127:
            digits += source.read(1)
        rest = number = added + sum((digit & 127) << 7 * place for place, digit in enumerate(digits))
        while rest > 127:
            copy.append(rest & 127 | 128)
            rest >>= 7
        copy.append(rest)
        return number

    def copy_value(kind: int, path: tuple[int, ...]) -> None:
        if kind == _STRUCT:
            field = 0
            while head := copy_bytes(1)[0]:
                field = field + (head >> 4) if head >> 4 else copy_varint() // 2
                copy_value(head & 15, (*path, field))
        elif kind == _LIST:
            length, item_kind = divmod(copy_bytes(1)[0], 16)
            for _ in range(length if length < 15 else copy_varint()):
                copy_value(item_kind, path)
        elif kind in _INTEGERS:
            copy_varint(2 * distance if path in _OFFSETS else 0)  # the lowest bit is the sign
        else:
            copy_bytes(copy_varint() if kind == _BINARY else _FIXED_SIZES[kind])

    copy_value(_STRUCT, ())
    return bytes(copy)
