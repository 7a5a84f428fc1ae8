"""What `dedupe` returns and saves, whichever engine ran."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from erbench.entities.fingerprint import fingerprint
from erbench.errors import InputError
from erbench.output.result_table import ResultTable
from erbench.output.summary import InputSummary
from erbench.pipeline import Pipeline
from erbench.pipeline.analysers import Analysis
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipeline_file import PipelineSpec, as_json, as_yaml
from erbench.pipeline.review.columns import ColumnSummary
from erbench.pipeline.stages import Clusters
from erbench.rules import Rules
from erbench.runtimes.tasks import Task
from erbench.source import Data
from erbench.tables import replacing


class DedupeSummary(NamedTuple):
    """The figures of a deduplication that `erbench dedupe` prints. `Deduplication` explains its fields."""

    records: int
    entities: int
    sizes: dict[int, int]
    inputs: list[InputSummary]
    columns: list[ColumnSummary]
    choices: list[str]
    notes: list[str]


def _is_not_held() -> pl.DataFrame:
    raise InputError(
        "On Spark or past the memory, pairs and merged records are not held.", "Give `pairs=` or `merged=` a file."
    )


@dataclass(frozen=True, repr=False)
class Deduplication(ResultTable):
    """What `dedupe` found: each record's entity, the pipeline that gave it, and the figures of each pipe."""

    inputs: list[InputSummary]
    sizes: dict[int, int]
    """For each size, how many entities have it."""
    columns: list[ColumnSummary]
    """Each column's role, and how often it disagrees inside the entities. Empty for a pipeline with no roles."""
    choices: list[str]
    """What was chosen from the data, in words."""
    analyses: list[Analysis]
    pipeline: Pipeline[Corpus, Clusters]
    notes: list[str]
    _data: Data = field(compare=False)
    _rules: Rules = field(compare=False)
    _table: Callable[[], pl.DataFrame] = field(compare=False)
    _model: Callable[[], Pipeline[Corpus, Clusters]] = field(compare=False)
    _fingerprint: Callable[[], str] | None = field(default=None, compare=False)
    tasks: Sequence[Task] = field(default=(), compare=False)
    """Spark's tasks in the jobs that found the entities."""
    stages: dict[str, float] = field(default_factory=dict, compare=False)
    """The seconds of the work beside the `analyses`, such as choosing the pipeline and writing the result."""
    _pairs: Callable[[], pl.DataFrame] = field(default=_is_not_held, compare=False)
    _merged: Callable[[], pl.DataFrame] = field(default=_is_not_held, compare=False)

    @cached_property
    def table(self) -> pl.DataFrame:  # type: ignore[override]
        """`id` and `entity`, and `source` where there are several inputs."""
        return self._table()

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """`id1`, `id2` and `probability` of the pairs that were weighed, the likeliest first, typed as `to_polars`."""
        return self._with_typed_ids(self._pairs(), "id1", "id2")

    @cached_property
    def merged(self) -> pl.DataFrame:
        """A merged record for each `entity`, which is typed as in `to_polars`. The input must still be there."""
        return self._with_typed_ids(self._merged(), "entity")

    @property
    def summary(self) -> DedupeSummary:
        """The figures that the command prints."""
        records, entities = sum(reading.records for reading in self.inputs), sum(self.sizes.values())
        return DedupeSummary(records, entities, self.sizes, self.inputs, self.columns, self.choices, self.notes)

    @cached_property
    def model(self) -> Pipeline[Corpus, Clusters]:
        """The pipeline with its classifier trained. It can be given to `dedupe` for other data."""
        return self._model()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the partition, which does not depend on the order of the rows."""
        return self._fingerprint() if self._fingerprint else fingerprint(self.table)


def seconds_beside(analyses: Sequence[Analysis], start: float) -> float:
    """The seconds since `start`, by `time.perf_counter`, that these analyses do not account for."""
    return max(time.perf_counter() - start - sum(step.seconds + step.analyser_seconds for step in analyses), 0)


def draft_documents(
    outputs: Mapping[str, Any], pipeline: PipelineSpec, model: Callable[[], PipelineSpec], drafts: ExitStack
) -> list[str]:
    """Write any `save_pipeline` and `save_model`, which appear when `drafts` closes. Returns the notes on them."""
    if (path := outputs["save_pipeline"]) is not None:
        drafts.enter_context(replacing(Path(path))).write_text(as_yaml(pipeline), "utf-8")
    if (path := outputs["save_model"]) is None:
        return []
    holds_values = (spec := model()).pipeline.frozen is not None
    drafts.enter_context(replacing(Path(path), is_private=holds_values)).write_text(as_json(spec), "utf-8")
    note = f"{path} holds the common values of the data, such as names, so only you may read it."
    return [note] if holds_values else []
