"""What `dedupe`, `label` and `shell` do first: read the inputs, the labels and the gold into a workbench."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from erbench.core.base_model import as_list, naming_the_setting
from erbench.errors import InputError, suggest
from erbench.model.roles.role import ENTITIES, Entity
from erbench.pipeline import Closure, Pipe, Pipeline, Workbench, choose
from erbench.pipeline.analysers import Analysis, analyse
from erbench.pipeline.classify.by_model import ByModel
from erbench.pipeline.cluster.clusterers import Clustering
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.labels import read_labels
from erbench.pipeline.pipeline_file import PipelineLike, PipelineSpec, load_pipeline
from erbench.pipeline.prepare.load_corpus import InputSettings, LoadedCorpus, read_inputs
from erbench.pipeline.stages import Clusters
from erbench.source import Data
from erbench.source.numbering import refuse_stale_numbers
from erbench.tables import ReadOptions, TableLike

PathLike = str | os.PathLike[str]
LabelFiles = TableLike | Sequence[TableLike]


class WorkbenchOptions(TypedDict, total=False):
    """The keywords that `dedupe`, `label` and `workbench` share. Each overrides the pipeline file's setting, if any."""

    id: str | Sequence[str]
    columns: Sequence[str]
    ignore: Sequence[str]
    roles: Mapping[str, str]
    """What some columns are, where the default would take them for something else."""
    entity: Entity
    """What an entity is, where a row could be several things."""
    seed: int
    gold: TableLike
    """The truth, for the analysers."""
    cache: PathLike
    """A folder for the candidates and vectors, from which later runs take them."""
    encoding: str
    sheet: str


@dataclass(frozen=True)
class OpenedInputs:
    """The inputs of one command, read into a workbench, with the pipeline that was given and the figures of reading."""

    inputs: LoadedCorpus
    bench: Workbench
    pipeline: Pipeline[Any, Any]
    reading: Analysis
    paths: list[Path]
    """The files that were read, which must not be written to."""
    roles: Mapping[str, str]
    entity: Entity | None

    def clustering(self, **settings: Any) -> tuple[Pipeline[Corpus, Clusters], list[str]]:
        """`choose_pipeline` for a pipeline that must give entities, with these settings laid over its last pipe's."""
        if self.pipeline.pipes and (last := self.pipeline.pipes[-1]).gives is not Clusters:
            raise InputError(
                f"The pipeline ends in `{last.kind}`, which gives no entities. End it with `closure` or `average`."
            )
        for name in (kept := _as_clustering(settings).columns_read()):
            self.bench.corpus.column(name)
        pipeline, reasons = self.choose_pipeline(kept)
        return steered(pipeline, settings), reasons

    def choose_pipeline(self, kept: Sequence[str] = ()) -> tuple[Pipeline[Any, Any], list[str]]:
        """The pipeline to run, which is the default where none was given, and the reasons for what was chosen.

        The default leaves the cells of the `kept` columns in place, whatever it takes them for.
        """
        aligned = [
            f"Column {heading!r} of {source} is taken as {name!r}"
            for source, names in (self.inputs.input_settings.sources or {}).items()
            for name, heading in names.items()
        ]
        if self.pipeline.pipes:
            return self.pipeline, aligned
        choice = choose(self.bench, self.pipeline.seed, self.pipeline.duplicate_free, self.roles, kept, self.entity)
        return choice.pipeline, aligned + choice.reasons


def steered(pipeline: Pipeline[Any, Any], settings: Mapping[str, Any]) -> Pipeline[Corpus, Clusters]:
    """A pipeline with `threshold`, `differ` or `same` laid over the settings of its clustering."""
    given = {name: getattr(_as_clustering(settings), name) for name in settings}
    threshold = {"threshold": given["threshold"]} if "threshold" in given else {}

    def steer(pipe: Pipe[Any, Any]) -> Pipe[Any, Any]:
        if isinstance(pipe, Closure) and threshold and pipe.unless == pipe.threshold:
            return pipe.model_copy(update=given | {"unless": given["threshold"]})
        return pipe.model_copy(
            update=given if isinstance(pipe, Clustering) else threshold if isinstance(pipe, ByModel) else {}
        )

    frozen = pipeline.frozen and pipeline.frozen.model_copy(update=threshold)
    return replace(pipeline, pipes=list(map(steer, pipeline.pipes)), frozen=frozen)


def _as_clustering(settings: Mapping[str, Any]) -> Closure:
    with naming_the_setting("options"):
        return Closure.model_validate(dict(settings))


def pipeline_spec(pipeline: PipelineLike | None, options: WorkbenchOptions) -> PipelineSpec:
    """Load a pipeline, or an empty one for None, and lay the caller's options over its settings.

    An unknown option raises `TypeError`. A bad value raises `InputError`.
    """
    if unknown := options.keys() - WorkbenchOptions.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}.")
    input_settings, pipes = load_pipeline(Pipeline(()) if pipeline is None else pipeline, may_run_code=True)
    if (options.get("roles") or options.get("entity")) and pipes.pipes:
        setting, advice = "role" if options.get("roles") else "entity", "Edit a pipeline's, or train a model again."
        raise InputError("a pipeline or a model has its own roles.", advice, setting=setting)
    if (entity := options.get("entity")) and entity not in ENTITIES:
        raise InputError(f"there is no kind {entity!r}.", suggest(entity, ENTITIES), setting="entity")
    settings: dict[str, Any] = dict(options)
    with naming_the_setting("options"):
        given = InputSettings.model_validate(
            {name: as_list(settings[name]) for name in ("id", "columns", "ignore") if name in settings}
        )
    if not 0 <= (seed := options.get("seed", pipes.seed)) < 2**31:
        raise InputError(f"seed: give a number from 0 to {2**31 - 1:,}.")
    input_settings = input_settings.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})
    return PipelineSpec(input_settings, replace(pipes, seed=seed))


def open_inputs(
    data: Data, spec: PipelineSpec, labels: LabelFiles | None, options: WorkbenchOptions, *others: object
) -> OpenedInputs:
    """Read the data, the labels and the gold into a workbench, and refuse a pipeline that cannot run on them.

    Any paths among `others` were read too, and so are protected from being written to.
    """
    start = time.perf_counter()
    read_options = ReadOptions(options.get("encoding"), options.get("sheet"))
    inputs = read_inputs(data, spec.input_settings, read_options)
    tables: Sequence[Any] = [] if labels is None else as_list(labels)
    for table in tables:
        refuse_stale_numbers(table, data, inputs.source.rules, read_options)
    known = read_labels(tables, inputs.corpus) if tables else None
    gold = read_labels([options["gold"]], inputs.corpus) if options.get("gold") is not None else None
    bench = Workbench(inputs.corpus, known, gold, cache=Path(options["cache"]) if "cache" in options else None)
    bench.check(spec.pipeline)
    middle = time.perf_counter()
    figures = analyse(None, inputs.corpus, bench.context(spec.pipeline))
    reading = Analysis("read", figures, middle - start, time.perf_counter() - middle)
    read = [Path(path) for path in (*tables, options.get("gold"), *others) if isinstance(path, str | os.PathLike)]
    return OpenedInputs(
        inputs,
        bench,
        spec.pipeline,
        reading,
        inputs.source.paths + read,
        options.get("roles", {}),
        options.get("entity"),
    )


def workbench(data: Data, *, labels: LabelFiles | None = None, **options: Unpack[WorkbenchOptions]) -> Workbench:
    """Load data once, for trying pipelines on with `run`. What those have in common runs only once.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `labels`: known matches and non-matches to learn from, in any form that `evaluate` takes as gold.
    - `id`: the id column, by default "id", or a list with one for each input.
    - `columns`, `ignore`: the only columns to compare, and columns not to compare.
    - `roles`: for `dedupe` and `label`, a mapping from some columns to their roles, which docs/dedupe.md lists.
    - `entity`: for the same, what a row is: person, organisation, site, product or event.
    - `gold`: the truth, against which each pipe is scored.
    - `cache`: a folder for the candidates and vectors, from which later runs take them.
    - `seed`: fixes the random draws of `dedupe` and `label`. On a workbench, each `Pipeline` brings its own.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.

    >>> import polars as pl
    >>> from erbench.pipeline import Preprocess, Standard
    >>> bench = workbench(pl.DataFrame({"id": [1, 2, 3], "city": ["Eger", "Pécs", "EGER"]}))
    >>> bench.run(Preprocess() >> Standard(key="city")).analyses[-1].figures["candidates"]
    1
    """
    return open_inputs(data, pipeline_spec(None, options), labels, options).bench
