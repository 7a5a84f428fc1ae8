"""`dedupe`: entities from a learned pipeline."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from erbench.api.dedupe_by_sample import SampledRun, needs_memory
from erbench.api.dedupe_on_spark import dedupe_on_spark, needs_one_machine
from erbench.api.deduplication import Deduplication, draft_documents, seconds_beside
from erbench.api.shell import LabelFiles, PathLike, WorkbenchOptions, open_inputs, pipeline_spec
from erbench.core.kernels import Flags
from erbench.core.memory import MemoryBudget
from erbench.core.permissions import inheriting_permissions
from erbench.core.progress import timed
from erbench.entities.components import size_counts
from erbench.entities.naming import with_sources
from erbench.errors import InputError
from erbench.features.overrides import passed_over_notes
from erbench.model.logits import probability
from erbench.model.roles.field_kinds import is_free_text
from erbench.output.merged_records import MergedRecords
from erbench.output.summary import inputs_of, large_entity_notes, odd_rows, size_bands
from erbench.pipeline import Average, CompareByRole, Pipeline
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.cautions import cautions
from erbench.pipeline.default.freezing import by_frozen_model, with_frozen_model
from erbench.pipeline.pipeline_file import PipelineLike, PipelineSpec
from erbench.pipeline.prepare.load_corpus import fits_in_memory, opened_tables
from erbench.pipeline.prepare.read_fields import placeholder_cells
from erbench.pipeline.review.columns import summarise_columns
from erbench.pipeline.review.doubts import probabilities_in_context
from erbench.pipeline.review.review_page import review_page
from erbench.pipeline.stages import Clusters
from erbench.runtimes.pieces import is_uri, local_path
from erbench.source import Data, named_inputs
from erbench.source.database_tables import Selection, with_databases
from erbench.splitting.override_files import OverrideFiles, overrides_of
from erbench.splitting.overriding import Evidence, located, overridden
from erbench.tables import replacing, write_frame
from erbench.tables.outputs import check_output, check_outputs


@inheriting_permissions()
def dedupe(
    data: Data,
    *,
    pipeline: PipelineLike | None = None,
    labels: LabelFiles | None = None,
    overrides: OverrideFiles | None = None,
    threshold: float | None = None,
    differ: Sequence[str] = (),
    same: Sequence[str] = (),
    out: PathLike | None = None,
    pairs: PathLike | None = None,
    review: PathLike | None = None,
    merged: PathLike | None = None,
    keep_columns: bool = False,
    save_pipeline: PathLike | None = None,
    save_model: PathLike | None = None,
    table: Selection = None,
    query: Selection = None,
    out_table: str | None = None,
    memory: str | None = None,
    scratch: str | None = None,
    engine: str = "local",
    spark: Mapping[str, Any] | None = None,
    **options: Unpack[WorkbenchOptions],
) -> Deduplication:
    """Find the duplicates within one input, or link several, with no rules.

    Bad input raises `InputError`, and then nothing is written.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `pipeline`: a `Pipeline`, a pipeline file or a model file. With none, one is chosen from the data.
    - `labels`: known matches and non-matches to learn from, in any form that `evaluate` takes as gold, or a list of
      such tables. They always hold.
    - `overrides`: a table of `id1`, `id2` and `match`, or a list of them: pairs that always or never share an entity.
      They train nothing, and outweigh all else.
    - `threshold`: the probability from which a pair matches. By default 0.5, or the pipeline's own.
    - `differ`, `same`: columns in which no two records of an entity differ, and in which equal values always join.
    - `pairs`: a table for `id1`, `id2` and `probability` of the pairs that were weighed.
    - `review`: an HTML file with an overview, a search of the records, and the doubtful pairs to answer.
    - `out`: a CSV, TSV, Parquet or xlsx file for the result. `keep_columns` adds the input's columns to it.
    - `merged`: a file for one merged record for each entity.
    - `save_pipeline`, `save_model`: a YAML file for the pipeline that ran, and a JSON file for the trained model.
    - `table`, `query`: the table or the SELECT to read from a SQLite or DuckDB file or a `postgresql://` URI.
    - `out_table`: the table to write, where `out` is such a database.
    - `memory`, `scratch`: an amount such as `4GB`, by default half of what there is, and a folder. For an input that
      needs more, the default trains on a sample, and resolves with its model through files in that folder.
    - `engine`: "local" or "spark". `spark` holds Spark's `master`, `session`, `conf` or `partitions`. There the
      records stay on the workers, and `data`, `gold`, `out` and `pairs` may be URIs. A pipe or an option that needs
      them in one place makes all of it run on this machine, with a warning and a note.
    - `options`: `id`, `columns`, `ignore`, `roles`, `entity`, `seed`, `gold`, `cache`, `encoding` and `sheet`, which
      `erbench.workbench` explains.

    >>> names = ["Eva Kiss, 12 Elm Street", "Bo Kim, 7 Oak Road", "Eva Kis, 12 Elm Street", "Ann Lee, 3 Mill Lane"]
    >>> dedupe(pl.DataFrame({"id": [1, 2, 3, 4], "client": names})).table["entity"].to_list()
    ['1', '2', '1', '4']
    """
    spec = pipeline_spec(pipeline, options)
    given = {"threshold": threshold, "differ": differ or None, "same": same or None}
    steering = {name: value for name, value in given.items() if value is not None}
    documents = (save_pipeline, (".yaml", ".yml")), (save_model, (".json",)), (review, (".html", ".htm"))
    if engine not in ("local", "spark"):
        raise InputError(f"engine: there is no {engine!r}. Choose local or spark.")
    if spark and engine == "local":
        raise InputError(f"{min(spark)} is an option of Spark's. Add --engine spark, or drop it.")
    if (memory or scratch) and engine == "spark":
        raise InputError("--memory and --scratch are for one machine. Drop them, or --engine spark.")
    outputs = {"out": out, "pairs": pairs, "merged": merged, "keep_columns": keep_columns}
    outputs |= {"save_pipeline": save_pipeline, "save_model": save_model}
    named = {**outputs, **options, "labels": labels, "overrides": overrides, "review": review}
    used = [name for name, value in named.items() if value is not None and value is not False]
    data, out, target = with_databases(data, table, query, out, out_table, engine if engine == "spark" else None)
    read, notes = [options.get("gold"), *(item for _, item in named_inputs(data))], []
    asked = SampledRun(data, spec, steering, outputs, options, overrides)
    addresses = [os.fspath(path) for path in (pipeline, *read) if isinstance(path, str | os.PathLike)]
    paths = list(filter(None, map(local_path, addresses)))
    if engine == "spark" and not (reason := needs_one_machine(spec.pipeline, steering, used)):
        check_outputs([out, pairs], paths)
        _check_documents(documents, paths)
        return dedupe_on_spark(asked, spark or {})
    for address in filter(is_uri, [out, pairs, *read]):
        cause = f"{reason} needs all the records in one place" if engine == "spark" else "a URI needs --engine spark"
        raise InputError(
            f"{cause}.", "Give a path, or see docs/pipelines.md for what runs on Spark.", path=str(address)
        )
    if engine == "spark":
        notes.append(
            f"Spark is not used, since {reason} needs all the records in one place. This machine does the work."
        )
        logging.getLogger(__name__).warning(notes[0])
    start, budget, tables = time.perf_counter(), MemoryBudget(memory, scratch), data
    if not (reason := needs_memory(spec.pipeline, [*used, "out_table"] if target else used)):
        tables = opened_tables(data, spec.input_settings, asked.reading)
        if not fits_in_memory(tables, budget):
            check_outputs([out, merged], paths := paths + [file for opened in tables for file in opened.files])
            _check_documents(documents, paths)
            return asked.on_disk(memory, scratch)
    elif memory:
        notes.append(f"--memory was not kept to, since {reason} needs all the records in memory.")
    opened = open_inputs(tables, spec, labels, options, pipeline)
    reading = opened.reading._replace(seconds=opened.reading.seconds + seconds_beside([opened.reading], start))
    inputs, bench = opened.inputs, opened.bench
    forced = None
    if overrides is not None:
        forced, files = overrides_of(overrides, data, inputs.source.rules, asked.reading)
        opened.paths.extend(files)
    check_outputs([out, merged, pairs], opened.paths)
    _check_documents(documents, opened.paths)
    if target:
        target.check(inputs.source.inputs, opened.paths)
    records = MergedRecords(inputs.source)

    chosen, choices = opened.clustering(**steering)
    outcome = bench.run(chosen)
    analyses = [reading, *outcome.analyses]
    stages, start = {"choose": seconds_beside(analyses, start)}, time.perf_counter()
    corpus, clusters = inputs.corpus, outcome.output
    if forced is not None:
        clusters = _overridden(clusters, held := located(forced, corpus.ids))
        notes += passed_over_notes(forced.join(held, ["id1", "id2"], "anti", maintain_order="left"))
    components = clusters.components
    rows = pl.DataFrame({"id": corpus.ids, "entity": corpus.ids.gather(components)})[inputs.records]
    rows = with_sources(rows, corpus.sources) if len(corpus.sources) > 1 else rows
    written = records.beside(rows) if keep_columns else rows

    @cache
    def model() -> Pipeline[Corpus, Clusters]:
        if chosen.frozen:
            return outcome.model
        trained = with_frozen_model(outcome, bench.context(chosen), inputs.input_settings)
        # In free text, a record's other neighbours tell much that a frozen model cannot see.
        keeps_pipes = spec.pipeline.pipes or not trained.frozen or is_free_text(trained.frozen.reading.roles)
        return trained if keeps_pipes else by_frozen_model(trained)

    readings = inputs.source.census().readings
    notes += odd_rows(readings) + cautions(clusters)
    sizes = size_counts(components)
    if chosen.frozen and isinstance(chosen.pipes[-1], Average):
        notes += large_entity_notes(sizes)
    roles = next((pipe.roles for pipe in outcome.pipeline.pipes if isinstance(pipe, CompareByRole)), {})
    roles = chosen.frozen.reading.roles if chosen.frozen else roles

    def placeholders() -> dict[str, pl.Series]:
        return placeholder_cells(outcome.output.corpus, roles, corpus) if roles else {}

    result = Deduplication(
        inputs_of(corpus.sources, readings),
        sizes,
        summarise_columns(corpus, outcome.output.scored.corpus, roles, components),
        choices,
        analyses,
        outcome.pipeline,
        notes,
        data,
        inputs.source.rules,
        lambda: written,
        model,
        stages=stages,
        _pairs=lambda: _pairs(clusters),
        _merged=lambda: records.merged(rows, placeholders()),
    )
    stages["summarise"] = time.perf_counter() - start
    with timed(stages, "write"), ExitStack() as drafts:  # every file, or none
        if out is not None:
            write_frame(written, Path(out), drafts)
        if merged is not None:
            records.write_merged(rows, Path(merged), drafts, placeholders())
        if pairs is not None:
            write_frame(_pairs(clusters), Path(pairs), drafts)
        if review is not None:
            overview = {**result.summary._asdict(), "bands": size_bands(result.sizes)}
            page = review_page(clusters, corpus, chosen.pipes, bench.context(chosen), overview, forced)
            drafts.enter_context(replacing(Path(review))).write_text(page, "utf-8")
        ran, known = PipelineSpec(inputs.input_settings, outcome.pipeline), inputs.input_settings.of_a_model(corpus)
        notes += draft_documents(outputs, ran, lambda: PipelineSpec(known, model()), drafts)
        if target:
            target.write_result(written.to_arrow(), inputs.source)
    return result


def _check_documents(documents: Sequence[tuple[PathLike | None, Sequence[str]]], inputs: list[Path]) -> None:
    for path, endings in documents:
        if path is not None:
            check_output(Path(path), inputs, endings=endings)


def _overridden(clusters: Clusters, overrides: pl.DataFrame) -> Clusters:
    def evidence_among(_: Flags) -> Evidence:
        """The pairs that are likelier to match than not."""
        is_match = (scored := clusters.scored).logits >= 0
        return Evidence.of_pairs(*scored.pairs.take(is_match), probability(scored.logits[is_match].astype(float)))

    components = overridden(clusters.components, clusters.corpus.ids, overrides, evidence_among)
    return replace(clusters, components=components)


def _pairs(result: Clusters) -> pl.DataFrame:
    """The candidates with their probabilities, the likeliest first."""
    (ones, others), ids = result.scored.pairs, result.corpus.ids
    probabilities = probabilities_in_context(result.scored, result.components).round(6)
    pairs = pl.DataFrame({"id1": ids.gather(ones), "id2": ids.gather(others), "probability": probabilities})
    return pairs.sort("probability", descending=True, maintain_order=True)
