"""`dedupe` of more records than fit in memory: the default trains on a sample, and `resolve` applies its model.

Spark and one machine differ only in how they fetch the sample, and in the algorithm that resolves.
"""

import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms import Closure, Links
from erbench.algorithms.distributed.sample_jobs import Pick
from erbench.algorithms.indexed import indexed
from erbench.api.deduplication import Deduplication, draft_documents, seconds_beside
from erbench.api.resolve import Resolution, resolve
from erbench.api.shell import OpenedInputs, WorkbenchOptions, open_inputs, steered
from erbench.core.kernels import Flags
from erbench.core.memory import MemoryBudget
from erbench.entities.components import Components
from erbench.features import Batch
from erbench.features.conjunction import Conjunction, conditions_of
from erbench.model.blocking_keys import KeyMaker
from erbench.model.matcher import Matcher
from erbench.model.model_condition import ModelCondition
from erbench.model.saved_model import SavedModel
from erbench.pipeline import Pipeline, Workbench
from erbench.pipeline.analysers import Analysis
from erbench.pipeline.blocking.matches_on_disk import join_matches
from erbench.pipeline.blocking.snowball import Snowball, are_drawn
from erbench.pipeline.default.cautions import cautions
from erbench.pipeline.default.freezing import by_frozen_model, with_frozen_model
from erbench.pipeline.pipeline_file import PipelineSpec, as_json
from erbench.pipeline.prepare.load_corpus import InputSettings, rules_for_reading
from erbench.pipeline.review.columns import ColumnSummary
from erbench.rules import Rules
from erbench.source import Data, Source, TableReport, source_names
from erbench.splitting.override_files import OverrideFiles
from erbench.tables import ReadOptions
from erbench.tables.cells import from_polars
from erbench.tables.header import names_found

Fetch = Callable[[Rules, Pick | None], tuple[dict[str, pa.Table], list[TableReport]]]
"""Scans the input. Gives the rules' columns of each source's picked records, and a report on each table."""
_DRAWN = 30_000
"""Records that are drawn for training, or for aligning columns. In training their duplicates come on top."""
_NEED_ALL_RECORDS = "labels", "review", "cache", "pairs", "gold", "out_table"


@dataclass(frozen=True)
class _Training:
    model: PipelineSpec
    pipeline: PipelineSpec
    choices: list[str]
    analyses: list[Analysis]
    notes: list[str]


def applies_a_model(pipeline: Pipeline[Any, Any]) -> bool:
    """Whether a pipeline is the default, or does no more than apply its frozen model."""
    return not pipeline.pipes or (pipeline.frozen is not None and pipeline.pipes == by_frozen_model(pipeline).pipes)


def needs_memory(pipeline: Pipeline[Any, Any], given: Collection[str]) -> str | None:
    """What keeps `on_disk` from running, among a pipeline and the options `given`, or else None."""
    if not applies_a_model(pipeline):
        return "this pipeline"
    return next((f"--{name.replace('_', '-')}" for name in given if name in _NEED_ALL_RECORDS), None)


@dataclass(frozen=True)
class SampledRun:
    """What `dedupe` was asked for. `outputs` are its keywords that say what to write."""

    data: Data
    spec: PipelineSpec
    steering: Mapping[str, Any]
    outputs: Mapping[str, Any]
    options: WorkbenchOptions
    overrides: OverrideFiles | None

    @property
    def reading(self) -> ReadOptions:
        """How the inputs are read."""
        return ReadOptions(self.options.get("encoding"), self.options.get("sheet"))

    def on_disk(self, memory: str | None, scratch: str | None) -> Deduplication:
        """Run on this machine, with scratch files for all that grows with the records."""

        def fetch(rules: Rules, pick: Pick | None) -> tuple[dict[str, pa.Table], list[TableReport]]:
            source = Source(self.data, rules, self.reading)
            source.budget = MemoryBudget(memory, scratch)
            picked = {opened.name: [rules.no_records().cells] for opened in source.inputs}
            for _, batch in source.scan(lambda batch: batch.take(np.flatnonzero(pick(batch)))) if pick else ():
                picked[batch.source].append(batch.cells)
            return {name: pa.Table.from_batches(rows) for name, rows in picked.items()}, source.census().readings

        keywords = {name: self.outputs[name] for name in ("out", "merged", "keep_columns")}
        keywords |= {"algorithm": _resolved_on_disk, "memory": memory, "scratch": scratch}
        with ExitStack() as drafts:
            return self.by_model(fetch, source_names(self.data), keywords, drafts)[0]

    def by_model(
        self, fetch: Fetch, sources: list[str], keywords: Mapping[str, Any], drafts: ExitStack
    ) -> tuple[Deduplication, Resolution]:
        """Call `resolve` with these keywords and a frozen model: the pipeline's, or else one that is trained here."""
        start = time.perf_counter()
        if self.spec.pipeline.pipes:
            spec = self.spec._replace(pipeline=steered(self.spec.pipeline, self.steering))
            training = _Training(spec, spec, [], [], [])
        else:
            training = _trained(fetch, sources, self.spec, self.steering, self.options)
        notes = draft_documents(self.outputs, training.pipeline, lambda: training.model, drafts)
        rules = _rules_of(training.model, sources)
        resolved = resolve(self.data, rules, overrides=self.overrides, **asdict(self.reading), **keywords)
        summary, frozen = resolved.summary, training.model.pipeline.frozen
        assert frozen
        analyses = [*training.analyses, *(Analysis(name, {}, seconds, 0) for name, seconds in resolved.stages.items())]
        result = Deduplication(
            summary.inputs,
            summary.sizes,
            [ColumnSummary(name, role, 0, 0) for name, role in frozen.reading.roles.items()],
            training.choices,
            analyses,
            training.pipeline.pipeline,
            training.notes + summary.notes + notes,
            self.data,
            rules,
            lambda: resolved.table,
            lambda: training.model.pipeline,
            lambda: resolved.fingerprint,
            stages={"sample": seconds_beside(analyses, start)},
        )
        return result, resolved


def _resolved_on_disk(rules: Rules, source: Source, memory: str | None = None, scratch: str | None = None) -> Closure:
    """An algorithm for rules whose first feature is a model. The others, as of `same` and overrides, are cheap."""
    source.budget = MemoryBudget(memory, scratch)
    (feature, *others), components, links = source.features(), Components(len(source)), list[Links]()
    [condition] = conditions_of(feature) or ()
    assert isinstance(condition, ModelCondition)
    if others:
        closure = indexed(rules, source.under(replace(source.rules, features=tuple(others))))
        components.join(np.arange(len(source)), closure.components)
        links += closure.links or []
    records, merges, comparisons = join_matches(condition, source, components)
    return Closure(components.labels(), comparisons, {}, [*links, Links(feature, records, merges, [])])


def _rules_of(model: PipelineSpec, sources: list[str]) -> Rules:
    """The rules that `{model: FILE}` stands for, on inputs that are read as the model says."""
    saved = SavedModel.of(json.loads(as_json(model)), "the model", Path())
    features = Conjunction("model", [ModelCondition.of(saved, None)], {0}, only_connects=True), *saved.same_features()
    reading = rules_for_reading(model.input_settings, sources)
    return replace(reading, features=features, models=(saved,), clusters_again=True)


def _trained(
    fetch: Fetch, sources: list[str], spec: PipelineSpec, steering: Mapping[str, Any], options: WorkbenchOptions
) -> _Training:
    """Three scans: for the headers, for a fair draw, and for all that share a key with a drawn record."""
    settings, seed = spec.input_settings, spec.pipeline.seed
    only_ids = rules_for_ids(settings, sources)
    readings = fetch(only_ids, None)[1]
    population, draw = sum(reading.records for reading in readings), Draw.of(only_ids, readings, seed)

    hints: Any = {name: value for name, value in options.items() if name in ("roles", "entity")}
    unnamed = {(one.source, at + 1) for one in readings for at, name in enumerate(_names(one.header)) if not name}
    left_out = [
        f"{source}: column {number} has no header of its own, so it is not compared. Give it one."
        for source, number in sorted(() if settings.columns else unnamed)
    ]

    def trained(tables: Mapping[str, pa.Table], settings: InputSettings) -> tuple[OpenedInputs, _Training]:
        opened = open_inputs(tables, spec._replace(input_settings=settings), None, hints)
        corpus = opened.inputs.corpus
        is_drawn = are_drawn(from_polars(corpus.ids), draw.share, seed)
        opened = replace(opened, bench=Workbench(replace(corpus, population=population, is_drawn=is_drawn)))
        chosen, choices = opened.clustering(**steering)
        run, read = opened.bench.run(chosen), opened.inputs.input_settings
        model = by_frozen_model(with_frozen_model(run, opened.bench.context(chosen), read))
        choices.append(f"Trained on {len(corpus):,} of the {population:,} records")
        specs = PipelineSpec(read.of_a_model(corpus), model), PipelineSpec(read, run.pipeline)
        return opened, _Training(*specs, choices, run.analyses, left_out + cautions(run.output))

    opened, first = trained(drawn_tables(fetch, only_ids, source_columns(readings, only_ids, sources), draw), settings)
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
        choices=list(dict.fromkeys([*(line for line in first.choices if line.startswith("Column ")), *final.choices])),
    )


@dataclass(frozen=True)
class Draw:
    """A fair draw of some `_DRAWN` records, by their ids. It can be sent to a worker."""

    id: str
    with_source: bool
    share: float
    seed: int

    @classmethod
    def of(cls, rules: Rules, readings: Sequence[TableReport], seed: int) -> "Draw":
        """The draw from tables that have these reports."""
        population, sources = sum(reading.records for reading in readings), {reading.source for reading in readings}
        return cls(rules.id, len(sources) > 1, _DRAWN / max(population, 1), seed)

    def __call__(self, batch: Batch) -> Flags:
        """Which records of a batch are drawn."""
        return are_drawn(batch.ids(self.id, self.with_source), self.share, self.seed)


def rules_for_ids(settings: InputSettings, sources: list[str]) -> Rules:
    """Rules that read nothing but the ids."""
    return rules_for_reading(settings.model_copy(update={"sources": None}), sources)


def drawn_tables(
    fetch: Fetch, only_ids: Rules, columns: dict[str, list[str]], draw: Draw | None
) -> dict[str, pa.Table]:
    """Each source's drawn records under its own header. With no `draw` there are none, and nothing is read."""
    rules = replace(only_ids, identifiers=tuple(dict.fromkeys(chain(*columns.values()))))
    tables = fetch(rules, draw)[0] if draw else dict.fromkeys(columns, pa.table(rules.no_records().cells))
    return {
        source: tables[source].select([rules.id, *names]).rename_columns([rules.names_in(source)[rules.id], *names])
        for source, names in columns.items()
    }


def _drawn_or_reached(draw: Draw, matcher: Matcher, snowball: Snowball, batch: Batch) -> Flags:
    cells = pl.DataFrame({name: batch.texts(name) for name in matcher.model.columns})
    return draw(batch) | snowball.reaches(KeyMaker(matcher.table(matcher.texts(cells))))


def source_columns(readings: Sequence[TableReport], rules: Rules, sources: list[str]) -> dict[str, list[str]]:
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
