"""What `dedupe` returns and saves, whichever engine ran."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from erbench.api.shell import PathLike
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


def _stays_on_spark() -> pl.DataFrame:
    raise InputError("On Spark, pairs and merged records are not fetched.", "Give `pairs=` or `merged=` a file.")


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
    _fingerprint: str | None = None
    tasks: Sequence[Task] = field(default=(), compare=False)
    """Spark's tasks in the jobs that found the entities."""
    _pairs: Callable[[], pl.DataFrame] = field(default=_stays_on_spark, compare=False)
    _merged: Callable[[], pl.DataFrame] = field(default=_stays_on_spark, compare=False)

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
        records, entities = sum(one.records for one in self.inputs), sum(self.sizes.values())
        return DedupeSummary(records, entities, self.sizes, self.inputs, self.columns, self.choices, self.notes)

    @cached_property
    def model(self) -> Pipeline[Corpus, Clusters]:
        """The pipeline with its classifier trained. It can be given to `dedupe` for other data."""
        return self._model()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the partition, which does not depend on the order of the rows."""
        return self._fingerprint or fingerprint(self.table)


def draft_pipeline(spec: PipelineSpec, path: PathLike, drafts: ExitStack) -> None:
    """Write a pipeline file, which appears when `drafts` closes."""
    drafts.enter_context(replacing(Path(path))).write_text(as_yaml(spec), "utf-8")


def draft_model(spec: PipelineSpec, path: PathLike, drafts: ExitStack) -> list[str]:
    """Write a model file, which appears when `drafts` closes. Returns a note if it holds values from the data."""
    holds_values = spec.pipeline.frozen is not None
    drafts.enter_context(replacing(Path(path), is_private=holds_values)).write_text(as_json(spec), "utf-8")
    note = f"{path} holds the common values of the data, such as names, so only you may read it."
    return [note] if holds_values else []
