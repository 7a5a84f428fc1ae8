"""`dedupe`: entities from a learned pipeline."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from erbench.api.shell import PathLike, WorkbenchOptions, engine_named, open_inputs, pipeline_spec
from erbench.core.permissions import inheriting_permissions
from erbench.entities.components import size_counts
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import with_sources
from erbench.output.merged_records import MergedRecords
from erbench.output.result_table import ResultTable
from erbench.output.summary import InputSummary, inputs_of, odd_rows
from erbench.pipeline import CompareByRole, Pipeline
from erbench.pipeline.analysers import Analysis
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipeline_file import PipelineLike, PipelineSpec, as_json, as_yaml
from erbench.pipeline.review.columns import ColumnSummary, summarise_columns
from erbench.pipeline.review.doubts import probabilities_in_context
from erbench.pipeline.review.review_page import review_page
from erbench.pipeline.stages import Clusters
from erbench.rules import Rules
from erbench.source import Data
from erbench.tables import TableLike, replacing, write_frame
from erbench.tables.outputs import check_output, check_outputs


@dataclass(frozen=True, repr=False)
class Deduplication(ResultTable):
    """What `dedupe` found: each record's entity, the pipeline that gave it, and the figures of each pipe."""

    table: pl.DataFrame
    """`id` and `entity`, and `source` where there are several inputs."""
    inputs: list[InputSummary]
    sizes: dict[int, int]
    """For each size, how many entities have it."""
    columns: list[ColumnSummary]
    """Each column's role, and how often it disagrees inside the entities. Empty for a pipeline with no roles."""
    choices: list[str]
    """What was chosen from the data, in words."""
    analyses: list[Analysis]
    pipeline: Pipeline[Corpus, Clusters]
    model: Pipeline[Corpus, Clusters]
    """The pipeline with its classifier trained. It can be given to `dedupe` for other data."""
    notes: list[str]
    _data: Data = field(compare=False)
    _rules: Rules = field(compare=False)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the partition, which does not depend on the order of the rows."""
        return fingerprint(self.table)


@inheriting_permissions()
def dedupe(
    data: Data,
    *,
    pipeline: PipelineLike | None = None,
    labels: TableLike | None = None,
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
    engine: str = "local",
    spark: Mapping[str, Any] | None = None,
    **options: Unpack[WorkbenchOptions],
) -> Deduplication:
    """Find the duplicates within one input, or link several, with no rules.

    Bad input raises `InputError`, and then nothing is written.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `pipeline`: a `Pipeline`, a pipeline file or a model file. With none, one is chosen from the data.
    - `labels`: known matches and non-matches to learn from, in any form that `evaluate` takes as gold. They always
      hold.
    - `threshold`: the probability from which a pair matches. By default 0.5, or the pipeline's own.
    - `differ`, `same`: columns in which no two records of an entity differ, and in which equal values always join.
    - `pairs`: a table for `id1`, `id2` and `probability` of the pairs that were weighed.
    - `review`: an HTML file for the doubtful entities and the near misses.
    - `out`: a CSV, TSV, Parquet or xlsx file for the result. `keep_columns` adds the input's columns to it.
    - `merged`: a file for one merged record for each entity.
    - `save_pipeline`, `save_model`: a YAML file for the pipeline that ran, and a JSON file for the trained model.
    - `engine`: "local" or "spark". `spark` holds Spark's `master`, `session`, `conf` or `partitions`.
    - `options`: `id`, `columns`, `ignore`, `roles`, `seed`, `gold`, `cache`, `encoding` and `sheet`, which
      `erbench.workbench` explains.

    >>> names = ["Eva Kiss, 12 Elm Street", "Bo Kim, 7 Oak Road", "Eva Kis, 12 Elm Street", "Ann Lee, 3 Mill Lane"]
    >>> dedupe(pl.DataFrame({"id": [1, 2, 3, 4], "client": names})).table["entity"].to_list()
    ['1', '2', '1', '4']
    """
    spec = pipeline_spec(pipeline, data, options)
    opened = open_inputs(data, spec, labels, options, pipeline)
    inputs, bench = opened.inputs, opened.bench
    check_outputs([out, merged, pairs], opened.paths)
    for path, endings in ((save_pipeline, (".yaml", ".yml")), (save_model, (".json",)), (review, (".html", ".htm"))):
        if path is not None:
            check_output(Path(path), opened.paths, endings=endings)
    records = MergedRecords(inputs.source)

    with engine_named(engine, dict(spark or {})) as bench.engine:
        steering = {"threshold": threshold, "differ": differ or None, "same": same or None}
        chosen, choices = opened.clustering(**{name: own for name, own in steering.items() if own is not None})
        outcome = bench.run(chosen)
    corpus, components = inputs.corpus, outcome.output.components
    rows = pl.DataFrame({"id": corpus.ids, "entity": corpus.ids.gather(components)})[inputs.records]
    rows = with_sources(rows, corpus.sources) if len(corpus.sources) > 1 else rows
    table = records.beside(rows) if keep_columns else rows

    with ExitStack() as drafts:  # every file, or none
        if out is not None:
            write_frame(table, Path(out), drafts)
        if merged is not None:
            write_frame(records.merged(rows), Path(merged), drafts)
        if pairs is not None:
            write_frame(_pairs(outcome.output), Path(pairs), drafts)
        if review is not None:
            drafts.enter_context(replacing(Path(review))).write_text(review_page(outcome.output, corpus), "utf-8")
        # A model names the columns that it knows, so that other data may have more or fewer beside them.
        known = inputs.input_settings.model_copy(update={"columns": tuple(corpus.cells.columns), "ignore": ()})
        for path, serialise, saved in (
            (save_pipeline, as_yaml, PipelineSpec(inputs.input_settings, outcome.pipeline)),
            (save_model, as_json, PipelineSpec(known, outcome.model)),
        ):
            if path is not None:
                drafts.enter_context(replacing(Path(path))).write_text(serialise(saved), "utf-8")
    roles = next((pipe.roles for pipe in chosen.pipes if isinstance(pipe, CompareByRole)), {})
    readings = inputs.source.census().readings
    return Deduplication(
        table,
        inputs_of(corpus.sources, readings),
        size_counts(components),
        summarise_columns(corpus, roles, components),
        choices,
        [opened.reading, *outcome.analyses],
        outcome.pipeline,
        outcome.model,
        odd_rows(readings),
        data,
        inputs.source.rules,
    )


def _pairs(result: Clusters) -> pl.DataFrame:
    """The candidates with their probabilities, the likeliest first."""
    (ones, others), ids = result.scored.pairs, result.corpus.ids
    probabilities = probabilities_in_context(result.scored, result.components).round(6)
    pairs = pl.DataFrame({"id1": ids.gather(ones), "id2": ids.gather(others), "probability": probabilities})
    return pairs.sort("probability", descending=True, maintain_order=True)
