"""How many of the true pairs a list of candidates holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Indices
from erbench.entities.components import components_of
from erbench.errors import InputError
from erbench.experiments.studies.entity_answers import read_answer
from erbench.metrics.gold import number_texts
from erbench.model.pairs import Pairs

_RANKS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
"""Ranked candidates are scored up to each of these, and in all."""


class TruePairs(NamedTuple):
    """The truth of a data set. Two records are a true pair if they have one cluster and different groups."""

    ids: pl.Series
    clusters: Indices
    groups: Indices
    """In a link, a record's file. Otherwise each record has its own."""

    @classmethod
    def read(cls, files: Sequence[Path], gold: Path) -> "TruePairs":
        """From Parquet files with an `id`, and one with each `id` and its `cluster`."""
        ids = pl.concat(
            pl.read_parquet(file, columns=["id"], glob=False).with_columns(file=number)
            for number, file in enumerate(files)
        ).join(pl.read_parquet(gold, glob=False), "id")
        groups = ids["file"].to_numpy() if len(files) > 1 else np.arange(len(ids), dtype=np.int32)
        return cls(ids["id"], number_texts(ids["cluster"].cast(pl.String)), groups)

    @property
    def total(self) -> int:
        """The number of true pairs."""
        return self._pairs_within(self.clusters)

    def scores(self, answer: Path) -> dict[str, Any]:
        """A run's `scores`, from its Parquet file of `id1`, `id2` and perhaps `rank`. A bad one raises `InputError`.

        A pair counts once, in either order, and a record with itself not at all.
        """
        listed = read_answer(answer, "id1", "id2")
        ranks = listed["rank"].cast(pl.Int64).to_numpy() if "rank" in listed.columns else None
        pairs = Pairs(*(self._records(listed[name].cast(pl.String)) for name in ("id1", "id2")))
        scores: dict[str, Any] = {"candidates": self._scored(pairs)}
        if ranks is not None and len(ranks):
            last = int(np.nanmax(ranks, initial=1))
            cuts = [*(rank for rank in _RANKS if rank < last), last]
            scores["by_rank"] = [{"rank": rank, **self._scored(pairs.take(~(ranks > rank)))} for rank in cuts]
        return scores

    def _records(self, ids: pl.Series) -> Indices:
        records = ids.replace_strict(self.ids, np.arange(len(self.ids)), default=None, return_dtype=pl.Int32)
        if records.has_nulls():
            raise InputError(f"its answer has the id {ids.filter(records.is_null())[0]!r}, which the data lacks")
        return np.asarray(records.to_numpy(), np.int32)

    def _scored(self, listed: Pairs) -> dict[str, float]:
        """`recall` is the pair completeness, and `precision` the pair quality."""
        ones, others = pairs = Pairs.distinct(listed)
        matches = pairs.take(self.clusters[ones] == self.clusters[others])
        true_pairs = int(np.count_nonzero(self.groups[matches.ones] != self.groups[matches.others]))
        return {
            "pairs": len(ones),
            "recall": true_pairs / self.total,
            "precision": true_pairs / max(len(ones), 1),
            "after_closure": self._pairs_within(components_of(len(self.ids), *matches)) / self.total,
            "reduction_ratio": 1 - len(ones) / self._pairs_within(np.zeros_like(self.clusters)),
        }

    def _pairs_within(self, clusters: Indices) -> int:
        """Of records of different groups."""
        alike = np.unique(clusters.astype(np.int64) << 32 | self.groups, return_counts=True)[1]
        return int((np.bincount(clusters) ** 2).sum() - (alike**2).sum()) // 2
