"""Searching a store's files as someone would who has the disk, and knows nothing of their tables."""

import os
import re
import shutil
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pytest

ZSTD, LZ4 = b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18"


def traces(store, texts):
    """Those of the texts that any file holds, even compressed, in any letter case, or with four bytes to a letter."""
    files = [file.read_bytes() for file in store.rglob("*")]
    plain = b"".join([*files, *(part for data in files for part in _decompressed(data))]).lower()
    return {text for text in texts if any(text.lower().encode(code) in plain for code in ("utf-8", "utf-32-le"))}


@contextmanager
def as_kills_would_leave(store):
    """Collect a copy of the folder at each call that changes one of its files."""
    copies = []

    def copy():
        copies.append(shutil.copytree(store, store.with_name(f"{store.name}-{len(copies)}")))

    def watched(call, *words, **options):
        copy()
        outcome = call(*words, **options)
        if call.__name__ in ("fsync", "replace"):
            copy()
        return outcome

    with pytest.MonkeyPatch.context() as patch:
        for name in ("pwrite", "fsync", "ftruncate", "replace"):
            patch.setattr(os, name, partial(watched, getattr(os, name)))
        yield copies


def _decompressed(data):
    """Each frame of LZ4, and of Zstandard (RFC 8878). Arrow writes its plain length before it."""
    for start in (frame.start() for frame in re.finditer(re.escape(LZ4), data)):
        end = start + 7  # Arrow's frames have no optional fields
        while size := int.from_bytes(data[end : end + 4], "little") & 0x7FFFFFFF:
            end += 4 + size
        length = int.from_bytes(data[start - 8 : start], "little")
        yield pa.decompress(data[start : end + 4], length, "lz4", asbytes=True)
    for start in (found.start() for found in re.finditer(re.escape(ZSTD), data)):
        flags = data[start + 4]
        is_single = flags >> 5 & 1
        end, is_last = start + 5 + (not is_single) + [is_single, 2, 4, 8][flags >> 6], False
        while not is_last:
            block = int.from_bytes(data[end : end + 3], "little")
            end, is_last = end + 3 + (1 if block >> 1 & 3 == 1 else block >> 3), block & 1 or end > len(data)
        yield pa.decompress(data[start:end], int.from_bytes(data[start - 8 : start], "little"), "zstd", asbytes=True)
