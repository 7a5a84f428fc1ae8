"""`dedupe --engine spark`. The driver gets samples and counts, and the records stay on the workers.

A pipeline's pipes run there. The default trains on a sample, and the workers resolve by its frozen model.
"""

import json
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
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
from erbench.api.deduplication import Deduplication, draft_model, draft_pipeline
from erbench.api.resolve import resolve
from erbench.api.shell import OpenedInputs, WorkbenchOptions, open_inputs, steered
from erbench.core.kernels import Flags
from erbench.errors import InputError
from erbench.features import Batch
from erbench.features.conjunction import Conjunction
from erbench.model.blocking_keys import KeyMaker
from erbench.model.matcher import Matcher
from erbench.model.model_condition import ModelCondition
from erbench.model.saved_model import SavedModel
from erbench.output.summary import inputs_of, odd_rows
from erbench.pipeline import Pipeline, Workbench
from erbench.pipeline.analysers import Analysis, cluster_figures
from erbench.pipeline.blocking.snowball import Snowball, are_drawn
from erbench.pipeline.default.cautions import cautions
from erbench.pipeline.default.freezing import by_frozen_model, with_frozen_model
from erbench.pipeline.labels import Labels
from erbench.pipeline.pipeline_file import PipelineSpec, as_json
from erbench.pipeline.prepare.load_corpus import InputSettings, rules_for_reading
from erbench.pipeline.review.columns import ColumnSummary
from erbench.rules import Rules
from erbench.runtimes.accounting import check_count
from erbench.runtimes.launch import require_spark, started_spark
from erbench.runtimes.packets import unpack
from erbench.runtimes.pieces import File, is_uri, partitions_for
from erbench.runtimes.tasks import Job
from erbench.runtimes.uris import normal_uri
from erbench.source import Data, TableReport
from erbench.splitting.override_files import OverrideFiles
from erbench.tables import ReadOptions, TableLike, write_tables
from erbench.tables.cells import from_polars
from erbench.tables.header import names_found
from erbench.tables.outputs import read_frame

if TYPE_CHECKING:
    from erbench.runtimes.spark.runtime import Spark

_Fetch = Callable[[Rules, Pick | None], tuple[dict[str, pa.Table], list[TableReport]]]
_DRAWN = 30_000
"""Records that are drawn for training, or for aligning columns. In training their duplicates come on top."""
_PAIRS = pa.schema({"id1": pa.large_string(), "id2": pa.large_string(), "probability": pa.float64()})
_COPIES_BY_PIPES = 5
"""A guess at how often the pipes send a record on, since it follows its candidate pairs."""


def needs_one_machine(pipeline: Pipeline[Any, Any], steering: Mapping[str, Any], given: Collection[str]) -> str | None:
    """What needs all the records in one place, among a pipeline's pipes and the options `given`, or else None."""
    options = {"labels", "review", "cache"}
    if not _applies_a_model(pipeline):
        if reason := why_not_on_workers(steered(pipeline, steering)):
            return reason
        options |= {"merged", "keep_columns", "overrides"}
    elif "pairs" in given:
        return "--pairs with the default or its model"
    elif "gold" in given:
        options |= {"merged", "keep_columns"}
    return next((f"--{name.replace('_', '-')}" for name in given if name in options), None)


def _applies_a_model(pipeline: Pipeline[Any, Any]) -> bool:
    """Whether a pipeline is the default, or does no more than apply its frozen model."""
    return not pipeline.pipes or (pipeline.frozen is not None and pipeline.pipes == by_frozen_model(pipeline).pipes)


@dataclass(frozen=True)
class _Training:
    model: PipelineSpec
    pipeline: PipelineSpec
    choices: list[str]
    analyses: list[Analysis]
    notes: list[str]


def dedupe_on_spark(
    data: Data,
    spec: PipelineSpec,
    steering: Mapping[str, Any],
    outputs: Mapping[str, Any],
    spark: Mapping[str, Any],
    options: WorkbenchOptions,
    overrides: OverrideFiles | None,
) -> Deduplication:
    """Run `dedupe` with no more than samples on the driver. `outputs` are its keywords that say what to write."""
    require_spark()
    outputs = {**outputs, **{name: normal_uri(os.fspath(outputs[name])) for name in ("out", "pairs") if outputs[name]}}
    gold = options.get("gold")
    reading = ReadOptions(options.get("encoding"), options.get("sheet"))
    request = Request(data, Rules(()), reading, outputs["out"])
    addresses = [*addresses_of(request), outputs["pairs"], gold]
    with (
        started_spark(**spark, addresses=addresses, only_copies=not any(map(is_uri, addresses))) as (session, folder),
        ExitStack() as drafts,
    ):
        run = _SparkRun(request, session, folder, spark, outputs, drafts, gold)
        if _applies_a_model(spec.pipeline):
            return run.by_model(spec, steering, options, overrides)
        return run.by_pipes(spec, steering, options)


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

    def by_pipes(self, spec: PipelineSpec, steering: Mapping[str, Any], options: WorkbenchOptions) -> Deduplication:
        """Run the pipes of a pipeline on the workers."""
        settings, sources = spec.input_settings, self._sources
        only_ids = _rules_for_ids(settings, sources)
        some_ids, readings = self._fetch(only_ids, _sampled)
        columns = _columns(readings, only_ids, sources)
        must_align = settings.sources is None and len({frozenset(names) for names in columns.values()}) > 1
        draw = _Draw.of(only_ids, readings, spec.pipeline.seed) if must_align else None
        opened = open_inputs(
            _drawn(self._fetch, only_ids, columns, draw), spec._replace(pipeline=Pipeline(())), None, {}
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
            notes = odd_rows(readings) + self._save(PipelineSpec(settings, pipeline), model)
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
            result.fingerprint,
            runtime.tasks,
        )

    def by_model(
        self,
        spec: PipelineSpec,
        steering: Mapping[str, Any],
        options: WorkbenchOptions,
        overrides: OverrideFiles | None,
    ) -> Deduplication:
        """Resolve by a frozen model: that of `spec`, or else one that the default trains on a sample."""
        if spec.pipeline.pipes:
            spec = spec._replace(pipeline=steered(spec.pipeline, steering))
            training = _Training(spec, spec, [], [], [])
        else:
            training = _trained(self._fetch, self._sources, spec, steering, options)
        notes, rules = self._save(training.pipeline, training.model), _rules_of(training.model, self._sources)
        keywords = {name: self._spark[name] for name in ("partitions", "scratch", "ship") if name in self._spark}
        if not self._gold:  # with gold, nothing is written until that has been read
            keywords |= {name: self._outputs[name] for name in ("out", "merged", "keep_columns")}
        keywords |= asdict(self._request.options) | {"overrides": overrides}
        resolved: Any = resolve(self._request.data, rules, algorithm="spark", session=self._session, **keywords)
        analyses = [
            *training.analyses,
            *(Analysis(stage, {}, seconds, 0) for stage, seconds in resolved.stages.items()),
        ]
        if self._gold:
            scores, table = self._scored(resolved.dataframe, resolved.summary.sizes)
            analyses.append(scores)
        else:
            table = cache(lambda: resolved.table)
            if self._request.out is None:
                table()  # while the session lasts
        assert training.model.pipeline.frozen
        return Deduplication(
            resolved.summary.inputs,
            resolved.summary.sizes,
            [ColumnSummary(name, role, 0, 0) for name, role in training.model.pipeline.frozen.reading.roles.items()],
            training.choices,
            analyses,
            training.pipeline.pipeline,
            training.notes + resolved.summary.notes + notes,
            self._request.data,
            rules,
            table,
            lambda: training.model.pipeline,
            resolved.fingerprint,
            resolved.tasks,
        )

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

    def _save(self, pipeline: PipelineSpec, model: PipelineSpec) -> list[str]:
        if (path := self._outputs["save_pipeline"]) is not None:
            draft_pipeline(pipeline, path, self._drafts)
        return [] if (path := self._outputs["save_model"]) is None else draft_model(model, path, self._drafts)

    def _write(
        self, runtime: "Spark", job: Job, channel: str, schema: pa.Schema, out: str | None
    ) -> Callable[[], pl.DataFrame]:
        """Write the rows on a channel, which the job has counted under its name. Returns a way to get the table."""
        from erbench.algorithms.distributed.on_spark import write

        tables = chain(
            [schema.empty_table()], (unpack(one.payload).cast(schema) for one in runtime.fetched(job, channel))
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


def _rules_of(model: PipelineSpec, sources: list[str]) -> Rules:
    """The rules that `{model: FILE}` stands for, on inputs that are read as the model says."""
    saved = SavedModel.of(json.loads(as_json(model)), "the model", Path())
    features = Conjunction("model", [ModelCondition.of(saved, None)], {0}, only_connects=True), *saved.same_features()
    reading = rules_for_reading(model.input_settings, sources)
    return replace(reading, features=features, models=(saved,), clusters_again=True)


def _trained(
    fetch: _Fetch, sources: list[str], spec: PipelineSpec, steering: Mapping[str, Any], options: WorkbenchOptions
) -> _Training:
    """Three scans: for the headers, for a fair draw, and for all that share a key with a drawn record."""
    settings, seed = spec.input_settings, spec.pipeline.seed
    only_ids = _rules_for_ids(settings, sources)
    readings = fetch(only_ids, None)[1]
    population, draw = sum(reading.records for reading in readings), _Draw.of(only_ids, readings, seed)

    hints: Any = {name: value for name, value in options.items() if name in ("roles", "entity")}
    unnamed = {(one.source, at + 1) for one in readings for at, name in enumerate(_names(one.header)) if not name}
    left_out = [
        f"{source}: column {number} has no header of its own, so Spark does not compare it. Give it one."
        for source, number in sorted(() if settings.columns else unnamed)
    ]

    def trained(tables: Mapping[str, pa.Table], own: InputSettings) -> tuple[OpenedInputs, _Training]:
        opened = open_inputs(tables, spec._replace(input_settings=own), None, hints)
        corpus = opened.inputs.corpus
        is_drawn = are_drawn(from_polars(corpus.ids), draw.share, seed)
        opened = replace(opened, bench=Workbench(replace(corpus, population=population, is_drawn=is_drawn)))
        chosen, choices = opened.clustering(**steering)
        run, read = opened.bench.run(chosen), opened.inputs.input_settings
        model = by_frozen_model(with_frozen_model(run, opened.bench.context(chosen), read))
        choices.append(f"Trained on {len(corpus):,} of the {population:,} records")
        specs = PipelineSpec(read.of_a_model(corpus), model), PipelineSpec(read, run.pipeline)
        return opened, _Training(*specs, choices, run.analyses, left_out + cautions(run.output))

    opened, first = trained(_drawn(fetch, only_ids, _columns(readings, only_ids, sources), draw), settings)
    if draw.share >= 1:
        return first

    frozen = first.model.pipeline.frozen
    assert frozen
    corpus, known = opened.inputs.corpus, first.model.input_settings
    matcher, rules = Matcher(frozen), replace(rules_for_reading(known, sources), identifiers=known.columns)
    snowball = Snowball.of(
        KeyMaker(matcher.table(matcher.texts(corpus.cells))), np.arange(len(corpus), dtype=np.int32), population
    )
    sample = fetch(rules, partial(_drawn_or_reached, draw, matcher, snowball))[0]
    final = trained(sample, known.model_copy(update={"id": (rules.id,), "sources": {}}))[1]
    return replace(
        final,
        model=final.model._replace(input_settings=known),
        pipeline=final.pipeline._replace(input_settings=first.pipeline.input_settings),
        choices=list(dict.fromkeys([*(own for own in first.choices if own.startswith("Column ")), *final.choices])),
    )


@dataclass(frozen=True)
class _Draw:
    id: str
    with_source: bool
    share: float
    seed: int

    @classmethod
    def of(cls, rules: Rules, readings: Sequence[TableReport], seed: int) -> "_Draw":
        population, sources = sum(reading.records for reading in readings), {reading.source for reading in readings}
        return cls(rules.id, len(sources) > 1, _DRAWN / max(population, 1), seed)

    def __call__(self, batch: Batch) -> Flags:
        return are_drawn(batch.ids(self.id, self.with_source), self.share, self.seed)


def _sampled(batch: Batch) -> Flags:
    return np.isin(np.arange(len(batch)), sampled(len(batch)))


def _rules_for_ids(settings: InputSettings, sources: list[str]) -> Rules:
    return rules_for_reading(settings.model_copy(update={"sources": None}), sources)


def _drawn(fetch: _Fetch, only_ids: Rules, columns: dict[str, list[str]], draw: _Draw | None) -> dict[str, pa.Table]:
    """Each source's drawn records under its own header. With no `draw` there are none, and nothing is read."""
    rules = replace(only_ids, identifiers=tuple(dict.fromkeys(chain(*columns.values()))))
    tables = fetch(rules, draw)[0] if draw else dict.fromkeys(columns, pa.table(rules.no_records().cells))
    return {
        source: tables[source].select([rules.id, *names]).rename_columns([rules.names_in(source)[rules.id], *names])
        for source, names in columns.items()
    }


def _drawn_or_reached(draw: _Draw, matcher: Matcher, snowball: Snowball, batch: Batch) -> Flags:
    cells = pl.DataFrame({name: batch.texts(name) for name in matcher.model.columns})
    return draw(batch) | snowball.reaches(KeyMaker(matcher.table(matcher.texts(cells))))


def _columns(readings: Sequence[TableReport], rules: Rules, sources: list[str]) -> dict[str, list[str]]:
    """Each source's columns beside the id, spelt as the first file has them. One needs a name of its own."""
    spelt: dict[str, str] = {}
    columns: dict[str, dict[str, None]] = {source: {} for source in sources}
    for reading in sorted(readings, key=lambda reading: reading.label):
        ids = {rules.id, rules.names_in(reading.source)[rules.id]}
        kept = (name for name in _names(reading.header) if name and not names_found([name], ids))
        columns[reading.source].update(dict.fromkeys(spelt.setdefault(n.casefold(), n) for n in kept))
    return {source: list(names) for source, names in columns.items()}


def _names(header: Sequence[str]) -> list[str]:
    """The name by which the workers can ask for each column, or "" if its header is empty or repeated."""
    folded = [cell.strip().casefold() for cell in header]
    return [cell.strip() if folded.count(name) == 1 else "" for cell, name in zip(header, folded, strict=True)]
