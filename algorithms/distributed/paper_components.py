"""Molnár's Algorithm 2, line by line. Its tasks need no library, so they start quickly.

A node is an id, encoded so that the smaller id sorts first. A sequence S_i is the line
`i, tab, ID_i, space, its neighbours with commas between`.

As printed, the algorithm loses nodes. Edges must run both ways, and lines 9 and 16 must run once for every node,
whether it has edges or not and whether it changed or not.
"""

from collections.abc import Iterator
from itertools import groupby

from erbench.errors import repeated_id
from erbench.runtimes.tasks import Notes

EXISTS = b"!"
"""The value that each record sends to its own node."""


def node_of(record: str) -> bytes:
    """Encode an id as a node: its length's length, its length, and its bytes. In hex, so any id survives as a line."""
    length = b"%x" % len(record)
    return b"%x%b%b" % (len(length), length, record.encode().hex().encode())


def id_of(node: bytes) -> str:
    """Decode a node into the record id that it stands for."""
    return bytes.fromhex(node[1 + int(node[:1], 16) :].decode()).decode()


def by_key(lines: Iterator[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    """Group sorted lines of key, tab and value. Yields each key with the list of its values."""
    for key, group in groupby((line.rstrip(b"\r\n").partition(b"\t") for line in lines), lambda parts: parts[0]):
        yield key, [value for _, _, value in group]


def unchanged(lines: Iterator[bytes], _: Notes) -> Iterator[bytes]:
    """The identity mapper."""
    return lines


def form_sequences(lines: Iterator[bytes], _: Notes) -> Iterator[bytes]:
    """The reducer of line 1: make each node's sequence, with itself as its component. A repeated id is refused."""
    for node, values in by_key(lines):
        if values.count(EXISTS) > 1:
            raise repeated_id(id_of(node))
        yield b"%b\t%b %b\n" % (node, node, b",".join(sorted(set(values) - {EXISTS, node})))


def send_ids(lines: Iterator[bytes], _: Notes) -> Iterator[bytes]:
    """The mapper of lines 6 to 9: send each node's component id to its neighbours, and pass its sequence on."""
    for line in lines:
        component, _space, neighbours = line.rstrip(b"\r\n").partition(b"\t")[2].partition(b" ")
        ending = b"\t%b\n" % component
        yield ending.join(neighbours.split(b",")) + ending + line if neighbours else line  # lines 8 and 9


def take_smallest_id(lines: Iterator[bytes], notes: Notes) -> Iterator[bytes]:
    """The reducer of lines 11 to 16: give each node the smallest component id that it saw, and count the changes."""
    for node, values in by_key(lines):
        component, _, neighbours = next(value for value in values if b" " in value).partition(b" ")
        smallest = min((value for value in values if b" " not in value), default=component)  # line 12
        if smallest < component:
            notes.counts["changes"] += 1
            component = smallest
        yield b"%b\t%b %b\n" % (node, component, neighbours)
