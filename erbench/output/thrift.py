"""Thrift's compact protocol, as far as the footer of a Parquet file uses it."""

from io import BytesIO
from typing import Any

Struct = dict[int, list[Any]]
"""The type and the value of each field, by its number. A list's value is the type of its items, and the items."""

_TRUE, _FALSE, _INTEGERS, _BINARY, _LIST, _STRUCT = 1, 2, (4, 5, 6), 8, 9, 12
_MOST_IN_A_HEAD = 15


def read_struct(stream: BytesIO) -> Struct:
    """Parse the struct that stands next in a stream.

    >>> read_struct(BytesIO(struct_bytes({3: [6, -7], 40: [9, (8, [b"a"])]})))
    {3: [6, -7], 40: [9, (8, [b'a'])]}
    """
    fields: Struct = {}
    number = 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(stream, _INTEGERS[0])
        fields[number] = [kind, None if kind in (_TRUE, _FALSE) else _read(stream, kind)]
    return fields


def struct_bytes(fields: Struct) -> bytes:
    """Serialise a struct: the inverse of `read_struct`."""
    written, last = bytearray(), 0
    for number, (kind, value) in fields.items():
        step, last = number - last, number
        written += bytes([step * 16 + kind]) if 0 < step <= _MOST_IN_A_HEAD else bytes([kind]) + _signed(number)
        written += b"" if kind in (_TRUE, _FALSE) else _bytes(kind, value)
    return bytes(written + b"\0")


def _read(stream: BytesIO, kind: int) -> Any:
    if kind in _INTEGERS:
        zigzag = _read_unsigned(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _BINARY:
        return stream.read(_read_unsigned(stream))
    if kind == _LIST:
        count, inner = divmod(stream.read(1)[0], 16)
        return inner, [
            _read(stream, inner) for _ in range(count if count < _MOST_IN_A_HEAD else _read_unsigned(stream))
        ]
    if kind == _STRUCT:
        return read_struct(stream)
    raise ValueError(f"Thrift's type {kind} is not supported.")


def _bytes(kind: int, value: Any) -> bytes:
    if kind in _INTEGERS:
        return _signed(value)
    if kind == _BINARY:
        return _unsigned(len(value)) + bytes(value)
    if kind == _LIST:
        inner, items = value
        head = bytes([min(len(items), _MOST_IN_A_HEAD) * 16 + inner])
        count = b"" if len(items) < _MOST_IN_A_HEAD else _unsigned(len(items))
        return b"".join([head, count, *(_bytes(inner, item) for item in items)])
    return struct_bytes(value)


def _read_unsigned(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _read_unsigned(stream) << 7


def _unsigned(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _unsigned(number >> 7)


def _signed(number: int) -> bytes:
    return _unsigned(number << 1 ^ number >> 63)
