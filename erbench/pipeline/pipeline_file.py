"""Pipeline files, in YAML, and model files, in JSON. A model is a pipeline whose classifier is already trained.

A pipeline file may name the user's own pipe. A model file names no code, so loading one runs none.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import yaml
from pydantic import Field

from erbench.core import named_code
from erbench.core.base_model import Texts, naming_the_setting
from erbench.core.yaml_files import read_yaml
from erbench.errors import InputError, suggest
from erbench.model.frozen_model import FrozenModel
from erbench.model.model_migration import FORMAT, migrated
from erbench.model.saved_model import read_model_file
from erbench.pipeline.blocking.blockers import LearnedKeys, SortedNeighbourhood, Standard, SuffixArray, TopK
from erbench.pipeline.blocking.embedding_top_k import EmbeddingTopK
from erbench.pipeline.blocking.meta_blocking import MetaBlocking
from erbench.pipeline.classify.by_model import ByModel
from erbench.pipeline.classify.classifiers import DecisionTree, GradientBoosting, LinearSVM, NaiveBayes, Trained
from erbench.pipeline.classify.entity_joining import JoinEntities
from erbench.pipeline.classify.fellegi_sunter import FellegiSunter
from erbench.pipeline.classify.same_or_related import SameOrRelated
from erbench.pipeline.classify.training_set import TrainingSet
from erbench.pipeline.cluster.clusterers import Average, Closure
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.compare.vectors import Compare
from erbench.pipeline.pipe import Pipe, Pipeline
from erbench.pipeline.prepare.load_corpus import InputSettings
from erbench.pipeline.prepare.preprocess import Preprocess

_HOLDS_VALUES = "Values from the data: for each field, those that three or more records had. Keep this file private."
_BLOCKERS = Standard, SortedNeighbourhood, SuffixArray, TopK, LearnedKeys, MetaBlocking, EmbeddingTopK
_SUPERVISED = TrainingSet, DecisionTree, NaiveBayes, LinearSVM, GradientBoosting
_CLASSIFIERS = *_SUPERVISED, FellegiSunter, SameOrRelated, Trained, ByModel
PIPES: dict[str, type[Pipe[Any, Any]]] = {
    pipe.kind: pipe
    for pipe in (Preprocess, *_BLOCKERS, Compare, CompareByRole, *_CLASSIFIERS, Closure, Average, JoinEntities)
}
PipelineLike = Pipeline[Any, Any] | Mapping[str, Any] | str | os.PathLike[str]


class _File(InputSettings):
    format: int = FORMAT
    duplicate_free: Literal["all"] | Texts = ()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    pipes: tuple[Any, ...] = ()
    holds: str = ""
    frozen: FrozenModel | None = None


class PipelineSpec(NamedTuple):
    """The content of a pipeline file or a model file: how to read the inputs, and what to run on them."""

    input_settings: InputSettings
    pipeline: Pipeline[Any, Any]
    """With no pipes, the default is chosen."""


def load_pipeline(given: PipelineLike, may_run_code: bool = False) -> PipelineSpec:
    """Read a pipeline from a YAML or JSON file, from a mapping of the same shape, or from a `Pipeline`.

    Raises `InputError`, which names the setting at fault, or says that a later erbench wrote the file. Only with
    `may_run_code`, and never for a model, is a pipe of the form `module:Class` imported.
    """
    if isinstance(given, Pipeline):
        return PipelineSpec(InputSettings(), given)
    label = "pipeline" if isinstance(given, Mapping) else Path(given)
    content = given if isinstance(given, Mapping) else _read(Path(given))
    with naming_the_setting(label):
        if not isinstance(content, Mapping):
            raise InputError("a pipeline needs a section such as `pipes: [top_k, ...]`.")
        file = _File.model_validate(migrated(content))
        settings = InputSettings(
            **{name: getattr(file, name) for name in file.model_fields_set & InputSettings.model_fields.keys()}
        )
        is_model = "format" in content or (isinstance(label, Path) and label.suffix.lower() == ".json")
        folder = label.parent.absolute() if isinstance(label, Path) else Path.cwd()
        pipes = [_pipe(item, folder if may_run_code and not is_model else None) for item in file.pipes]
        return PipelineSpec(settings, Pipeline(pipes, file.duplicate_free, file.seed, file.frozen))


def as_yaml(spec: PipelineSpec) -> str:
    """The text of a pipeline file, for people to edit."""
    return yaml.safe_dump(_serialise(spec), sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def as_json(spec: PipelineSpec) -> str:
    """The text of a model file, which carries the number of its format. A user's own pipe raises `InputError`."""
    if custom := [pipe.kind for pipe in spec.pipeline.pipes if not pipe.is_built_in()]:
        raise InputError(f"A model file names no code, and `{custom[0]}` is your own pipe. Use --save-pipeline.")
    content = {"format": FORMAT, **_serialise(spec)}
    if frozen := spec.pipeline.frozen:
        content = {"holds": _HOLDS_VALUES, **content, "frozen": frozen.model_dump(mode="json")}
    return json.dumps(content, ensure_ascii=False) + "\n"


def _read(path: Path) -> Any:
    return read_model_file(path) if path.suffix.lower() == ".json" else read_yaml(path, "pipeline file")


def _pipe(item: Any, code_folder: Path | None) -> Pipe[Any, Any]:
    if not isinstance(item, str) and not (isinstance(item, Mapping) and len(item) == 1):
        raise InputError("pipes: give each pipe its own dash, and indent its settings further than its name.")
    [(kind, settings)] = [(item, None)] if isinstance(item, str) else item.items()
    if ":" not in str(kind) and kind not in PIPES:
        raise InputError(f"pipes: there is no pipe {kind!r}. {suggest(str(kind), PIPES)}")
    pipe = PIPES.get(kind) or _own_pipe(str(kind), code_folder)
    with naming_the_setting(kind):
        return pipe.model_validate(settings or {})


def _own_pipe(name: str, folder: Path | None) -> type[Pipe[Any, Any]]:
    if folder is None:
        raise InputError(f"pipes: {name!r} names code, which a model may not. Only a pipeline file in YAML may.")
    pipe = named_code.find(name, folder)
    if not (isinstance(pipe, type) and issubclass(pipe, Pipe)):
        raise InputError(f"pipes: {name!r} is no subclass of Pipe. docs/own-code.md shows one.")
    unset = [attribute for attribute in ("takes", "gives") if not hasattr(pipe, attribute)]
    if lacking := sorted(pipe.__abstractmethods__) + unset:
        raise InputError(f"pipes: {name!r} does not define `{lacking[0]}`. docs/own-code.md shows a whole pipe.")
    return pipe


def _serialise(spec: PipelineSpec) -> dict[str, Any]:
    settings, pipeline = spec.input_settings.model_dump(mode="json", exclude_defaults=True), spec.pipeline
    if spec.input_settings.merge:
        settings["merge"] = {column: rule.serialise() for column, rule in spec.input_settings.merge.items()}
    free = pipeline.duplicate_free if isinstance(pipeline.duplicate_free, str) else list(pipeline.duplicate_free)
    return settings | {
        "duplicate_free": free,
        "seed": pipeline.seed,
        "pipes": [pipe.serialise() for pipe in pipeline.pipes],
    }
