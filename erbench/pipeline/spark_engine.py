"""The pipes' heavy work on Spark. The driver holds the corpus, and each pipe's output comes back to it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from erbench.core.kernels import Flags, Scores
from erbench.core.threads import on_one_core, spans
from erbench.model.pairs import Pairs
from erbench.pipeline.engine import Engine, Fitted, Learner, Result
from erbench.runtimes.launch import require_spark, started_spark
from erbench.runtimes.spark.session import as_job_errors, settings

_TASK_BYTES = 4 << 20
"""A task's input travels in one message, and a large one can hang a small executor."""


@contextmanager
def spark_engine(partitions: int | None = None, **options: Any) -> Iterator[Engine]:
    """Yield an engine on a Spark session, which `options` such as `master`, `session` and `conf` describe.

    A job has `partitions` tasks, or by default as many as Spark's default parallelism.
    """
    require_spark(oldest=(4, 0))  # the first to take and give Arrow tables
    with started_spark(**options) as (session, _):
        tasks = partitions or session.sparkContext.defaultParallelism
        with settings(session, {"spark.sql.shuffle.partitions": str(tasks)}), as_job_errors():
            yield SparkEngine(session, tasks)


class SparkEngine(Engine):
    """An engine that runs blocking joins, chunked work and MLlib's training on Spark's workers."""

    def __init__(self, session: SparkSession, partitions: int) -> None:
        self._session, self._partitions = session, partitions

    def map(
        self, description: str, work: Callable[..., Result], shared: Any, arrays: Sequence[NDArray[Any]], size: int
    ) -> Iterator[tuple[slice, Result]]:
        """Run `work` on chunks as Spark tasks, with `shared` broadcast to them.

        `size` is ignored: chunks are cut by the number of partitions, and so that each fits in a task's message.
        """
        length, context = arrays[0].shape[-1], self._session.sparkContext
        most = _TASK_BYTES * length // max(sum(array.nbytes for array in arrays), 1)
        parts = spans(length, max(min(most, -(-length // self._partitions)), 1))
        broadcast = context.broadcast(shared)

        def task(own: list[NDArray[Any]]) -> Result:
            with on_one_core():
                return work(broadcast.value, *(np.require(array, requirements=["W", "C"]) for array in own))

        try:
            inputs = [[array[..., span] for array in arrays] for span in parts]
            return zip(parts, context.parallelize(inputs, max(len(inputs), 1)).map(task).collect(), strict=True)
        finally:
            broadcast.destroy()

    def pairs_sharing_a_key(self, keys: pl.DataFrame) -> Pairs:
        records = self._frame(keys)
        both = records.join(records.select("key", sql.col("record").alias("other")), "key")
        return self._pairs(both.where(sql.col("record") < sql.col("other")))

    def pairs_in_window(self, keys: pl.DataFrame, window: int) -> Pairs:
        """The pairs fewer than `window` places apart in key order, found by a join on their ranks.

        After a range sort, a record's rank is its place in its partition plus the sizes of those before. So a window
        crosses any number of borders, and empty partitions too.
        """
        in_order = (
            self._frame(keys)
            .repartitionByRange(self._partitions, "key", "record")
            .sortWithinPartitions("key", "record")
        )
        # That id is the partition's number, and then 33 bits for the place in it.
        placed = in_order.select("record", sql.monotonically_increasing_id().alias("id")).persist()
        try:
            part = sql.shiftright("id", 33).cast("int")
            sizes = {row[0]: row[1] for row in placed.groupBy(part).count().collect()}
            firsts = np.cumsum([0, *(sizes.get(number, 0) for number in range(self._partitions))]).tolist()
            rank = sql.get(sql.lit(firsts), part) + sql.col("id").bitwiseAND(2**33 - 1)
            ranked = placed.select("record", rank.alias("rank"))
            ahead = sql.explode(sql.sequence(sql.col("rank") + 1, sql.col("rank") + min(window - 1, len(keys) + 1)))
            return self._pairs(
                ranked.join(ranked.select(sql.col("record").alias("other"), ahead.alias("rank")), "rank")
            )
        finally:
            placed.unpersist()

    def fit(self, classifier: Learner[Fitted], inputs: Scores, is_match: Flags, seed: int) -> Fitted:
        rows = pa.ListArray.from_arrays(np.arange(len(inputs) + 1, dtype=np.int32) * inputs.shape[1], inputs.ravel())
        frame = self._session.createDataFrame(pa.table({"row": rows, "label": is_match.astype(np.float64)}))
        # MLlib's samples follow the partitions, and a seed must fix the model on any cluster.
        frame = frame.coalesce(len(inputs) // 100_000 + 1)
        return classifier.with_mllib(frame.select(array_to_vector(sql.col("row")).alias("features"), "label"), seed)

    def _frame(self, keys: pl.DataFrame) -> DataFrame:
        rows = keys.select("record", "key").to_arrow().cast(pa.schema({"record": pa.int32(), "key": pa.string()}))
        return self._session.createDataFrame(rows)

    def _pairs(self, frame: DataFrame) -> Pairs:
        ones, others = frame.select("record", "other").toArrow().columns
        return Pairs.distinct((ones.to_numpy(), others.to_numpy()))
