"""`python`: the user's own feature, as three plain functions on single values."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from erbench.core.digests import digest_texts
from erbench.core.kernels import Flags, Indices
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.condition import Condition
from erbench.features.feature import Keys, Plan, Values
from erbench.features.user_code import UserCode
from erbench.values.lists import first_in_each_row


@dataclass(frozen=True)
class Python(Condition):
    """The condition that the user's `code` defines, by its functions `values`, `keys` and `match`.

    Values travel as JSON, which every engine can move and store, and which runs no code when it is read.
    """

    code: UserCode
    pair_cost = 50

    @property
    def demand(self) -> str:
        return f"{self.subject} matching by {self.code.name}"

    def values(self, batch: Batch) -> Values:
        values = self.all_values(batch)
        itself = np.arange(len(values.rows), dtype=np.int32)
        return values.only(self.holds(values.tuples, itself, itself))

    def all_values(self, batch: Batch) -> Values:
        """Return every value that the user's `values` gives, even those that do not match themselves.

        For a record with lists it is called once for each way to take one item from each.
        """
        exploded = batch.exploded(self.columns)
        owners, texts = self._each("values", exploded.batch.records(self.columns))
        rows, digests = exploded.rows[owners], digest_texts(texts)
        kept = first_in_each_row(rows, digests)
        return Values(rows[kept], digests[kept], texts.take(kept))

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        used, places = np.unique(np.append(ones, others), return_inverse=True)
        decoded = [decode(text) for text in values.take(used).to_pylist()]
        with self.code.calling("match") as match:
            pairs = zip(*places.reshape(2, -1).tolist(), strict=True)
            return np.array([bool(match(decoded[one], decoded[other])) for one, other in pairs], np.bool_)

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        owners, texts = self._each("keys", map(decode, values.to_pylist()))
        return Keys.one_each(digest_texts(texts))._replace(owners=owners)

    def _each(self, name: str, arguments: Iterable[Any]) -> tuple[Indices, pa.LargeStringArray]:
        """The distinct results for each argument, and the arguments' positions."""
        owners, texts = [], []
        with self.code.calling(name) as function:
            for owner, argument in enumerate(arguments):
                results = function(argument)
                if isinstance(results, str):  # it would be taken letter by letter
                    raise InputError(f"{self.code.name}.{name} returned a text. Return a list of them.")
                encoded = sorted({_encode(result) for result in results or () if result is not None})
                owners += [owner] * len(encoded)
                texts += encoded
        return np.array(owners, np.int32), pa.array(texts, pa.large_string())


def _encode(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return {"set": sorted(map(_plain, value), key=repr)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a value or key is a text, a number, or a tuple or set of those, and not a {type(value).__name__}")


def frozen(value: Any) -> Any:
    """Return a value as it reaches the user's `keys` and `match`: with tuples for lists, and frozen sets for sets."""
    return _frozen(_plain(value))


def decode(text: str) -> Any:
    """Turn the JSON text in which a value travels back into the value, in the form that `frozen` gives."""
    return _frozen(json.loads(text))


def _frozen(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_frozen, plain))
    return frozenset(map(_frozen, plain["set"])) if isinstance(plain, dict) else plain
