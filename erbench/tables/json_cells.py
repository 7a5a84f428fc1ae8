"""Cells that hold a list, a struct or a map, as JSON text that is the same from every format.

Keys are sorted. Every value inside is a JSON string, so that no digit is lost, except `true`, `false` and `null`. A
cell that is empty, or an object of nothing but nulls, is missing.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CONTAINERS = list, tuple, set, frozenset, dict, np.ndarray
AsText = Callable[[pa.Array], pa.LargeStringArray]
_ONLY_NULLS = r'^(\[\]|\{("([^"\\]|\\.)*": null(, )?)*\})$'


def value_as_json(value: Any, as_text: Callable[[Any], str | None]) -> str | None:
    """Return one of Python's `CONTAINERS` as JSON, in which `as_text` formats each plain value."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray) and not item.ndim:
            return plain(item[()])
        if isinstance(item, Mapping):
            return {as_text(key) or "": plain(value) for key, value in item.items()}
        if isinstance(item, CONTAINERS):
            return sorted(map(plain, item), key=str) if isinstance(item, set | frozenset) else list(map(plain, item))
        return bool(item) if isinstance(item, bool | np.bool_) else as_text(item)

    content = plain(value)
    is_empty = all(value is None for value in content.values()) if isinstance(content, dict) else not content
    return None if is_empty else json.dumps(content, ensure_ascii=False, sort_keys=True)


def column_as_json(array: pa.Array, as_text: AsText) -> pa.LargeStringArray:
    """Return a column of lists, structs or maps as JSON, in which `as_text` formats each column of plain values."""
    texts = _json(array, as_text)
    return pc.if_else(pc.and_(array.is_valid(), pc.invert(pc.match_substring_regex(texts, _ONLY_NULLS))), texts, None)


def _json(array: pa.Array, as_text: AsText) -> pa.LargeStringArray:
    kind = array.type
    if pa.types.is_struct(kind):
        members = [
            _joined(json.dumps(field.name, ensure_ascii=False), ": ", _json(cells, as_text))
            for field, cells in sorted(zip(kind, array.flatten(), strict=True), key=lambda member: member[0].name)
        ]
        texts = _joined("{", _joined(*members, separator=", "), "}") if members else _text("{}")
    elif pa.types.is_map(kind):
        lists = array.cast(pa.large_list(pa.struct([kind.key_field, kind.item_field])))
        keys, items = lists.flatten().flatten()
        owners = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())
        by = pa.table({"owner": owners, "key": as_text(keys).fill_null("")})
        members = _joined(_quoted(by["key"].combine_chunks()), ": ", _json(items, as_text))
        texts = _enclosed(
            "{}", lists, members.take(pc.sort_indices(by, [("owner", "ascending"), ("key", "ascending")]))
        )
    elif pa.types.is_nested(kind) and not pa.types.is_union(kind) and not pa.types.is_run_end_encoded(kind):
        texts = _enclosed("[]", array, _json(array.flatten(), as_text))
    else:
        texts = as_text(array) if kind == pa.bool_() else _quoted(as_text(array))
    return pc.if_else(array.is_valid(), texts, None).fill_null("null")


def _enclosed(brackets: str, lists: pa.Array, items: pa.LargeStringArray) -> pa.LargeStringArray:
    """The `items` of each of the `lists`, between brackets."""
    offsets = np.concatenate([[0], pc.list_value_length(lists).fill_null(0).to_numpy().cumsum(dtype=np.int64)])
    return _joined(brackets[0], pc.binary_join(pa.LargeListArray.from_arrays(offsets, items), _text(", ")), brackets[1])


def _quoted(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    needs_escapes = pc.match_substring_regex(texts, r'["\\\x00-\x1f]').fill_null(False)
    escaped = [json.dumps(text, ensure_ascii=False) for text in texts.filter(needs_escapes).to_pylist()]
    return pc.replace_with_mask(_joined('"', texts, '"'), needs_escapes, pa.array(escaped, pa.large_string()))


def _joined(*parts: str | pa.LargeStringArray, separator: str = "") -> pa.LargeStringArray:
    return pc.binary_join_element_wise(*(_text(p) if isinstance(p, str) else p for p in (*parts, separator)))


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
