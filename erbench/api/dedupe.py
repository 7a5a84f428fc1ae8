"""`dedupe`: entities from a learned pipeline."""

from collections.abc import Mapping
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
from erbench.errors import InputError
from erbench.output.merged_records import MergedRecords
from erbench.output.result_table import ResultTable
from erbench.output.summary import InputSummary, inputs_of, odd_rows
from erbench.pipeline import Closure, Pipeline
from erbench.pipeline.analysers import Analysis
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.caveats import sole_differences
from erbench.pipeline.pipeline_file import PipelineLike, PipelineSpec, as_json, as_yaml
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
    out: PathLike | None = None,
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
    - `out`: a CSV, TSV, Parquet or xlsx file for the result. `keep_columns` adds the input's columns to it.
    - `merged`: a file for one merged record for each entity.
    - `save_pipeline`, `save_model`: a YAML file for the pipeline that ran, and a JSON file for the trained model.
    - `engine`: "local" or "spark". `spark` holds Spark's `master`, `session`, `conf` or `partitions`.
    - `options`: `id`, `columns`, `ignore`, `seed`, `gold`, `cache`, `encoding` and `sheet`, which `erbench.workbench`
      explains.

    >>> names = ["Eva Kiss, 12 Elm Street", "Bo Kim, 7 Oak Road", "Eva Kis, 12 Elm Street", "Ann Lee, 3 Mill Lane"]
    >>> dedupe(pl.DataFrame({"id": [1, 2, 3, 4], "client": names})).table["entity"].to_list()
    ['1', '2', '1', '4']
    """
    spec = pipeline_spec(pipeline, data, options)
    if spec.pipeline.pipes and (last := spec.pipeline.pipes[-1]).gives is not Clusters:
        raise InputError(
            f"The pipeline ends in `{last.kind}`, which gives no entities. End it with `closure` or `average`."
        )
    opened = open_inputs(data, spec, labels, options, pipeline)
    inputs, bench = opened.inputs, opened.bench
    check_outputs([out, merged], opened.paths)
    for path, endings in ((save_pipeline, (".yaml", ".yml")), (save_model, (".json",))):
        if path is not None:
            check_output(Path(path), opened.paths, endings=endings)
    records = MergedRecords(inputs.source)

    with engine_named(engine, dict(spark or {})) as bench.engine:
        chosen, choices = opened.choose_pipeline()
        outcome = bench.run(chosen)
    corpus, components = inputs.corpus, outcome.output.components
    if not spec.pipeline.pipes:
        choices += _described(outcome.pipeline)
    rows = pl.DataFrame({"id": corpus.ids, "entity": corpus.ids.gather(components)})[inputs.records]
    rows = with_sources(rows, corpus.sources) if len(corpus.sources) > 1 else rows
    table = records.beside(rows) if keep_columns else rows

    with ExitStack() as drafts:  # every file, or none
        if out is not None:
            write_frame(table, Path(out), drafts)
        if merged is not None:
            write_frame(records.merged(rows), Path(merged), drafts)
        # A model names the columns that it knows, so that other data may have more or fewer beside them.
        known = inputs.input_settings.model_copy(update={"columns": tuple(corpus.cells.columns), "ignore": ()})
        for path, serialise, saved in (
            (save_pipeline, as_yaml, PipelineSpec(inputs.input_settings, outcome.pipeline)),
            (save_model, as_json, PipelineSpec(known, outcome.model)),
        ):
            if path is not None:
                drafts.enter_context(replacing(Path(path))).write_text(serialise(saved), "utf-8")
    readings = inputs.source.census().readings
    return Deduplication(
        table,
        inputs_of(corpus.sources, readings),
        size_counts(components),
        choices,
        [opened.reading, *outcome.analyses],
        outcome.pipeline,
        outcome.model,
        odd_rows(readings) + sole_differences(outcome.output),
        data,
        inputs.source.rules,
    )


def _described(pipeline: Pipeline[Corpus, Clusters]) -> list[str]:
    last: Any = pipeline.pipes[-1]
    if isinstance(last, Closure):
        return [
            f"A best partner needs a chance of {last.threshold}"
            + f", and a further one {last.unless}" * bool(last.unless)
        ]
    return [f"Two groups join where {last.share:.0%} of their pairs have a chance of {last.threshold} or more"]
