"""`dedupe --engine spark`. The driver gets samples and counts, and the records stay on the workers.

A pipeline's pipes run there. The default trains on a sample, and the workers resolve by its frozen model.
"""

import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.distributed.dataflow import Limits
from erbench.algorithms.distributed.listed_inputs import ListedInputs, addresses_of, find_inputs
from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.distributed.sample_jobs import Pick, picked_records
from erbench.algorithms.distributed_pipes.closure_jobs import PAIRS
from erbench.algorithms.distributed_pipes.gold_jobs import score_result, send_gold_files, send_result
from erbench.algorithms.distributed_pipes.pipe_sequence import PipeSequence, why_not_on_workers
from erbench.algorithms.distributed_pipes.record_ranges import sampled
from erbench.algorithms.finishing import ROWS
from erbench.algorithms.request import Request, result_schema
from erbench.api.dedupe_by_sample import Draw, SampledRun, applies_a_model, drawn_tables, rules_for_ids, source_columns
from erbench.api.deduplication import Deduplication, draft_documents
from erbench.api.shell import open_inputs, steered
from erbench.core.kernels import Flags
from erbench.errors import InputError
from erbench.features import Batch
from erbench.output.summary import inputs_of, odd_rows
from erbench.pipeline import Pipeline, Workbench
from erbench.pipeline.analysers import Analysis, cluster_figures
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipeline_file import PipelineSpec
from erbench.pipeline.prepare.load_corpus import rules_for_reading
from erbench.rules import Rules
from erbench.runtimes.accounting import check_count
from erbench.runtimes.launch import require_spark, started_spark
from erbench.runtimes.packets import unpack
from erbench.runtimes.pieces import File, is_uri, partitions_for
from erbench.runtimes.tasks import Job
from erbench.runtimes.uris import normal_uri
from erbench.source import TableReport
from erbench.tables import TableLike, write_tables
from erbench.tables.outputs import read_frame

if TYPE_CHECKING:
    from erbench.runtimes.spark.runtime import Spark

_PAIRS = pa.schema({"id1": pa.large_string(), "id2": pa.large_string(), "probability": pa.float64()})
_COPIES_BY_PIPES = 5
"""A guess at how often the pipes send a record on, since it follows its candidate pairs."""


def needs_one_machine(pipeline: Pipeline[Any, Any], steering: Mapping[str, Any], given: Collection[str]) -> str | None:
    """What needs all the records in one place, among a pipeline's pipes and the options `given`, or else None."""
    options = {"labels", "review", "cache"}
    if not applies_a_model(pipeline):
        if reason := why_not_on_workers(steered(pipeline, steering)):
            return reason
        options |= {"merged", "keep_columns", "overrides"}
    elif "pairs" in given:
        return "--pairs with the default or its model"
    elif "gold" in given:
        options |= {"merged", "keep_columns"}
    return next((f"--{name.replace('_', '-')}" for name in given if name in options), None)


def dedupe_on_spark(asked: SampledRun, spark: Mapping[str, Any]) -> Deduplication:
    """Run `dedupe` with no more than samples on the driver."""
    require_spark()
    uris = {name: normal_uri(os.fspath(asked.outputs[name])) for name in ("out", "pairs") if asked.outputs[name]}
    outputs, gold = {**asked.outputs, **uris}, asked.options.get("gold")
    request = Request(asked.data, Rules(()), asked.reading, outputs["out"])
    addresses = [*addresses_of(request), outputs["pairs"], gold]
    with (
        started_spark(**spark, addresses=addresses, only_copies=not any(map(is_uri, addresses))) as (session, folder),
        ExitStack() as drafts,
    ):
        run = _SparkRun(request, session, folder, spark, outputs, drafts, gold)
        return run.by_model(asked) if applies_a_model(asked.spec.pipeline) else run.by_pipes(asked.spec, asked.steering)


class _SparkRun:
    """One `dedupe` on a session. Its local outputs take their places when `drafts` closes."""

    def __init__(
        self,
        request: Request,
        session: Any,
        folder: Path,
        spark: Mapping[str, Any],
        outputs: Mapping[str, Any],
        drafts: ExitStack,
        gold: TableLike | None,
    ) -> None:
        from erbench.runtimes.spark.filesystem import SparkFiles

        self._request, self._session, self._folder, self._spark = request, session, folder, spark
        self._outputs, self._drafts, self._files = outputs, drafts, SparkFiles(session)
        self._inputs, self._gold = find_inputs(request, folder, lambda: self._files), list[File]()
        self._sources = self._inputs.sources
        if outputs["pairs"]:  # to refuse it as any output
            find_inputs(replace(request, out=outputs["pairs"]), folder, lambda: self._files)
        if gold is not None:
            (folder / "gold").mkdir()
            self._gold = find_inputs(replace(request, data=gold), folder / "gold", lambda: self._files).files
            if not self._gold:
                raise InputError("gold: a Spark DataFrame is not read.", "Write it to a file or a URI.")

    def by_pipes(self, spec: PipelineSpec, steering: Mapping[str, Any]) -> Deduplication:
        """Run the pipes of a pipeline on the workers."""
        settings, sources = spec.input_settings, self._sources
        only_ids = rules_for_ids(settings, sources)
        some_ids, readings = self._fetch(only_ids, _sampled)
        columns = source_columns(readings, only_ids, sources)
        must_align = settings.sources is None and len({frozenset(names) for names in columns.values()}) > 1
        draw = Draw.of(only_ids, readings, spec.pipeline.seed) if must_align else None
        opened = open_inputs(
            drawn_tables(self._fetch, only_ids, columns, draw), spec._replace(pipeline=Pipeline(())), None, {}
        )
        corpus, settings = opened.inputs.corpus, opened.inputs.input_settings
        # The check only asks whether there is gold.
        bench = Workbench(corpus, gold=Labels.none(len(corpus)) if self._gold else None)
        bench.check(spec.pipeline)
        pipeline, choices = replace(opened, pipeline=spec.pipeline).clustering(**steering)
        rules = replace(rules_for_reading(settings, sources), identifiers=tuple(corpus.cells.columns))
        ids = pl.concat(
            (f"{source}:" if len(sources) > 1 else "") + pl.Series(table[only_ids.id])
            for source, table in some_ids.items()
        )
        with self._reading(replace(self._request, rules=rules), _COPIES_BY_PIPES) as (runtime, _, complete):
            scan_gold, pairs = partial(self._scan_gold, runtime) if self._gold else None, self._outputs["pairs"]
            sequence = PipeSequence(runtime, Workbench(corpus), pipeline, Limits())
            result = sequence.run(PieceReader(rules, self._request.options), ids, scan_gold, pairs is not None)
            readings, model = complete(result.readings), PipelineSpec(settings.of_a_model(corpus), result.model)
            notes = odd_rows(readings) + draft_documents(
                self._outputs, PipelineSpec(settings, pipeline), lambda: model, self._drafts
            )
            if pairs is not None:
                self._write(runtime, result.job, PAIRS, _PAIRS, pairs)
            table = self._write(runtime, result.job, ROWS, result_schema(len(sources) > 1), self._request.out)
        return Deduplication(
            inputs_of(sources, self._inputs.with_left_out(readings)),
            result.sizes,
            [],
            choices,
            result.analyses,
            pipeline,
            notes,
            self._request.data,
            rules_for_reading(settings, sources),
            table,
            lambda: result.model,
            lambda: result.fingerprint,
            runtime.tasks,
        )

    def by_model(self, asked: SampledRun) -> Deduplication:
        """Resolve by a frozen model on the workers."""
        keywords = {name: self._spark[name] for name in ("partitions", "scratch", "ship") if name in self._spark}
        keywords |= {"algorithm": "spark", "session": self._session}
        if not self._gold:  # with gold, nothing is written until that has been read
            keywords |= {name: self._outputs[name] for name in ("out", "merged", "keep_columns")}
        resolved: Any
        result, resolved = asked.by_model(self._fetch, self._sources, keywords, self._drafts)
        result = replace(result, tasks=resolved.tasks)
        if self._gold:
            scores, table = self._scored(resolved.dataframe, result.sizes)
            return replace(result, analyses=[*result.analyses, scores], _table=table)
        if self._request.out is None:
            _ = result.table  # while the session lasts
        return result

    def _scored(self, result: Any, sizes: Mapping[int, int]) -> tuple[Analysis, Callable[[], pl.DataFrame]]:
        """Score a result that Spark holds against the gold, and then write it."""
        start, schema = time.perf_counter(), result_schema(len(self._sources) > 1)
        request = replace(self._request, data=result, rules=Rules((), identifiers=tuple(schema.names[1:])))
        with self._reading(request) as (runtime, _, _):
            rows = runtime.scan("result", partial(send_result, runtime.partitions))
            figures = cluster_figures(sizes, *score_result(runtime, self._sources, rows, self._scan_gold(runtime)))
            scores = Analysis("entities", figures, 0, time.perf_counter() - start)
            return scores, self._write(runtime, rows, ROWS, schema, request.out)

    def _reading(self, request: Request, copies: int = 1) -> AbstractContextManager[tuple["Spark", ListedInputs, Any]]:
        from erbench.algorithms.distributed.on_spark import reading_on_spark

        cores, inputs = self._session.sparkContext.defaultParallelism, self._inputs
        usual = None if inputs.frames else partitions_for(inputs.files, cores, copies)
        partitions, scratch = self._spark.get("partitions") or usual, self._spark.get("scratch")
        return reading_on_spark(request, self._session, self._folder, partitions, scratch)

    def _fetch(self, rules: Rules, pick: Pick | None) -> tuple[dict[str, pa.Table], list[TableReport]]:
        with self._reading(request := replace(self._request, rules=rules)) as (runtime, _, complete):
            tables, readings = picked_records(runtime, request, self._sources, pick)
            return tables, complete(readings)

    def _scan_gold(self, runtime: "Spark") -> Job:
        runtime.read_files(self._gold)
        return runtime.scan("read gold", send_gold_files)

    def _write(
        self, runtime: "Spark", job: Job, channel: str, schema: pa.Schema, out: str | None
    ) -> Callable[[], pl.DataFrame]:
        """Write the rows on a channel, which the job has counted under its name. Returns a way to get the table."""
        from erbench.algorithms.distributed.on_spark import write

        tables = chain(
            [schema.empty_table()], (unpack(packet.payload).cast(schema) for packet in runtime.fetched(job, channel))
        )
        if out is None:
            table = pl.DataFrame(pa.concat_tables(tables))
            return lambda: table
        if is_uri(out):
            frame = runtime.unpacked(job, channel, {name: name for name in schema.names}, "string")
            numbers = {field.name: frame[field.name].cast("double") for field in schema if field.type == pa.float64()}
            check_rows = partial(check_count, "rows in the output", expected=job.counts[channel])
            write(frame.withColumns(numbers) if numbers else frame, out, self._files, check_rows)
        else:
            write_tables(tables, Path(out), drafts=self._drafts)
        return partial(read_frame, out)


def _sampled(batch: Batch) -> Flags:
    return np.isin(np.arange(len(batch)), sampled(len(batch)))
