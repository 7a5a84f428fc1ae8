"""Where the pipes' heavy work runs. This is the engine of one machine, and `on_spark` has the other."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.core.kernels import Flags, Scores
from erbench.core.progress import track
from erbench.core.threads import on_all_cores, spans
from erbench.pipeline.pairs import Pairs

Result = TypeVar("Result")
Fitted = TypeVar("Fitted", covariant=True)


class Learner(Protocol[Fitted]):
    """A supervised classifier that either engine can train, each with its own library."""

    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> Fitted:
        """Train with scikit-learn, on a row of `inputs` for each pair."""

    def with_mllib(self, frame: Any, seed: int) -> Fitted:
        """Train with MLlib, on a Spark DataFrame with the columns `features` and `label`."""


class Engine:
    def map(
        self, description: str, work: Callable[..., Result], shared: Any, arrays: Sequence[NDArray[Any]], size: int
    ) -> Iterator[tuple[slice, Result]]:
        """`work(shared, *parts)`, for parts of `size` along the arrays' last axis, in order."""
        parts = spans(arrays[0].shape[-1], size)
        results = on_all_cores(lambda span: work(shared, *(array[..., span] for array in arrays)), parts)
        return zip(parts, track(results, description, len(parts)), strict=True)

    def pairs_sharing_a_key(self, keys: pl.DataFrame) -> Pairs:
        """From the columns `record` and `key`: the records that have a key in common."""
        both = keys.lazy().join(keys.lazy(), "key").filter(pl.col("record") < pl.col("record_right"))
        ones, others = both.select("record", "record_right").collect(engine="streaming")
        return Pairs.distinct((ones.to_numpy(), others.to_numpy()))

    def pairs_in_window(self, keys: pl.DataFrame, window: int) -> Pairs:
        """The records that a window holds together, as it slides down the sorted keys."""
        ranked = np.asarray(keys.sort("key", "record")["record"].to_numpy())
        return Pairs.distinct(*((ranked[:-gap], ranked[gap:]) for gap in range(1, min(window, len(ranked)))))

    def fit(self, classifier: Learner[Fitted], inputs: Scores, is_match: Flags, seed: int) -> Fitted:
        return classifier.with_sklearn(inputs, is_match, seed)
