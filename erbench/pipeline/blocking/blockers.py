"""Blocking: the few pairs that are worth comparing. A blocker that follows another adds its pairs to that one's."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from erbench.core.base_model import Model, Name, as_list
from erbench.errors import InputError
from erbench.model.blocking_keys import BlockingKey, refuse_unknown_parts
from erbench.model.pairs import Pairs
from erbench.model.roles.field_kinds import fields_of
from erbench.model.roles.role import Role
from erbench.pipeline.blocking.key_pairs import pairs_by_keys
from erbench.pipeline.blocking.nearest_neighbours import NeighbourSearch
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine, map_chunks
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.prepare.read_fields import read_fields
from erbench.pipeline.stage_checks import checked_pairs
from erbench.pipeline.stages import Candidates

MOST_CANDIDATES = 200_000_000


class Blocker(Pipe[Corpus | Candidates, Candidates]):
    """A pipe that proposes candidate pairs. It drops those within a duplicate-free source, and keeps earlier ones."""

    takes, gives = (Corpus, Candidates), Candidates

    @abstractmethod
    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        """The distinct pairs that this blocker proposes. Over `MOST_CANDIDATES` of them raise `InputError`."""

    def run(self, stage: Corpus | Candidates, context: RunContext) -> Candidates:
        corpus = stage if isinstance(stage, Corpus) else stage.corpus
        pairs, groups = self.pairs(corpus, context), context.groups(corpus)
        if not self.is_built_in():
            pairs = checked_pairs(pairs, corpus, f"The pairs of `{self.kind}`")
        pairs = pairs.take(groups[pairs.ones] != groups[pairs.others])
        return Candidates(corpus, pairs if isinstance(stage, Corpus) else Pairs.distinct(stage.pairs, pairs))

    def _allow(self, pairs: float, advice: str) -> None:
        refuse_many_pairs(f"`{self.kind}` leaves", pairs, advice)


def refuse_many_pairs(cause: str, pairs: float, advice: str) -> None:
    """Raise `InputError` for over `MOST_CANDIDATES` pairs, with a message that starts with the `cause`."""
    if pairs > MOST_CANDIDATES:
        raise InputError(f"{cause} {pairs:,.0f} pairs, and the limit is {MOST_CANDIDATES:,}. {advice}")


class KeyPart(Model):
    """One part of a blocking key: a column's value, or its first characters. A bare name stands for the whole value."""

    column: Name
    first: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Use only this many characters from the start of the value."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


Key = Annotated[Sequence[KeyPart | str], BeforeValidator(as_list), Field(min_length=1)]


def _parts(key: Key) -> list[KeyPart]:
    return [KeyPart(column=part) if isinstance(part, str) else part for part in key]


def _keys(corpus: Corpus, key: Key, separator: str, needs_all: bool) -> pl.DataFrame:
    cells = [pl.lit(corpus.column(part.column)).str.slice(0, part.first) for part in _parts(key)]
    keys = pl.select(key=pl.concat_str(cells, separator=separator, ignore_nulls=not needs_all))
    return keys.with_columns(record=pl.int_range(pl.len(), dtype=pl.Int32)).filter(pl.col("key") != "")


class KeyBlocker(Blocker):
    """A blocker that works on a blocking key, which is the concatenation of some columns or their prefixes."""

    key: Key
    """A column, or a list of columns and `KeyPart` objects, whose values are concatenated."""

    def columns_read(self) -> Sequence[str]:
        return [part.column for key in self._passes() for part in _parts(key)]

    @abstractmethod
    def keys(self, corpus: Corpus) -> Iterable[pl.DataFrame]:
        """For each pass, the `record` and the `key` of the records that have one."""

    @abstractmethod
    def paired(self, keys: pl.DataFrame) -> Pairs:
        """The distinct pairs of one pass."""

    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        first, *others = (self.paired(keys) for keys in self.keys(corpus))
        return Pairs.distinct(first, *others) if others else first

    def shared_part(self, keys: pl.Series) -> pl.Series:
        """For a blocker that forms blocks, the part of each key that all the records of a block have in common."""
        return keys

    def _passes(self) -> list[Sequence[KeyPart | str]]:
        return [self.key]

    def _block_pairs(self, keys: pl.DataFrame, advice: str) -> Pairs:
        sizes = keys["key"].unique_counts().cast(pl.Float64)
        self._allow(float((sizes * (sizes - 1) / 2).sum()), advice)
        return Engine.pairs_sharing_a_key(keys)


class Standard(KeyBlocker):
    """Standard blocking: pairs the records that have the same key. A record that lacks a part of it has no block."""

    kind = "standard"

    other_keys: Sequence[Key] | None = None
    """The keys of further passes, whose pairs are added."""

    def _passes(self) -> list[Sequence[KeyPart | str]]:
        return [self.key, *(self.other_keys or ())]

    def keys(self, corpus: Corpus) -> Iterable[pl.DataFrame]:
        return (_keys(corpus, key, "\x1f", needs_all=True) for key in self._passes())

    def paired(self, keys: pl.DataFrame) -> Pairs:
        return self._block_pairs(keys, "Add a column to its key.")


class SortedNeighbourhood(KeyBlocker):
    """Pairs the records that are fewer than `window` places apart, in the order of their keys and then their ids."""

    kind = "sorted_neighbourhood"

    window: Annotated[int, Field(ge=2)] = 5

    def keys(self, corpus: Corpus) -> Iterable[pl.DataFrame]:
        return [_keys(corpus, self.key, " ", needs_all=False)]

    def paired(self, keys: pl.DataFrame) -> Pairs:
        self._allow(len(keys) * (min(self.window, len(keys)) - 1), "Narrow its window.")
        ranked = keys.sort("key", "record")["record"].to_numpy()
        return Pairs.distinct(*((ranked[:-gap], ranked[gap:]) for gap in range(1, min(self.window, len(ranked)))))


class SuffixArray(KeyBlocker):
    """Pairs records whose keys share a suffix of at least `shortest` characters, in blocks up to `largest_block`."""

    kind = "suffix_array"

    shortest: Annotated[int, Field(ge=1)] = 6
    largest_block: Annotated[int, Field(ge=2)] = 10

    def keys(self, corpus: Corpus) -> Iterable[pl.DataFrame]:
        return [_keys(corpus, self.key, "", needs_all=False)]

    def shared_part(self, keys: pl.Series) -> pl.Series:
        return keys.str.tail(self.shortest)

    def paired(self, keys: pl.DataFrame) -> Pairs:
        key, size, blocks = pl.col("key"), pl.len().over("suffix"), []
        # Whoever shares a longer suffix shares this one too. So only the blocks that are too large need go on.
        for length in range(self.shortest, self.shortest + 100):
            keys = keys.with_columns(suffix=key.str.tail(length)).with_columns(size=size)
            blocks.append(keys.filter(pl.col("size").is_between(2, self.largest_block)).select("record", key="suffix"))
            keys = keys.filter((pl.col("size") > self.largest_block) & (key.str.len_chars() > length))
            if keys.is_empty():
                break
        return self._block_pairs(pl.concat(blocks), "Lower `largest_block`.")


class TopK(Blocker):
    """Pairs each record with its `k` nearest by the TF-IDF cosine of whole records. It needs no key."""

    kind = "top_k"

    k: Annotated[int, Field(ge=1, le=1000)] = 20
    effort: Annotated[int, Field(ge=10, le=10_000_000)] = 10_000
    """How many entries of the index one search may visit."""

    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        self._allow(len(corpus) * min(self.k, len(corpus)), "Lower `k`.")
        is_copy, copies = context.copies(corpus)
        search = NeighbourSearch(corpus.tokens, is_copy, context.groups(corpus), self.k, self.effort)
        chunks = map_chunks("Blocking", search.neighbours, [np.flatnonzero(~is_copy).astype(np.int32)], 4096)
        return Pairs.distinct(copies, *(pairs for _, pairs in chunks))


class LearnedKeys(Blocker):
    """Pairs the records that share one of `keys`, which the default has learned on the fields of these `roles`.

    In a large block, a record is paired with those up to `window` places before it.
    """

    kind = "learned_keys"

    roles: Annotated[dict[Name, Role], Field(min_length=1)]
    keys: Sequence[BlockingKey]
    window: Annotated[int, Field(ge=1, lt=2**31)] = 50

    @model_validator(mode="after")
    def _has_the_fields(self) -> Self:
        refuse_unknown_parts(self.keys, fields_of(self.roles))
        return self

    def columns_read(self) -> Sequence[str]:
        return [name for name, role in self.roles.items() if role != "bookkeeping"]

    def pairs(self, corpus: Corpus, context: RunContext) -> Pairs:
        maker = read_fields(corpus, self.roles).keys
        is_copy, copies = context.copies(corpus)
        keyed = pairs_by_keys(maker, self.keys, ~is_copy, lambda count: self._allow(count, "Drop a key."), self.window)
        return Pairs.distinct(keyed, copies)
