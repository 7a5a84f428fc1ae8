"""A model file, as a rule file names it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from erbench.core.base_model import Model, Name, Pool, Texts
from erbench.core.encoding import read_text
from erbench.core.provenance import file_digest
from erbench.errors import InputError
from erbench.features import Feature
from erbench.features.equality import Equality, EqualityFeature
from erbench.features.fields import Field, FieldPart
from erbench.model.frozen_model import FrozenModel
from erbench.model.matcher import Matcher
from erbench.model.model_migration import migrated
from erbench.values.missing import Markers


class Training(Model):
    """What a model file says of the training run's inputs, and of the columns that constrained its clustering."""

    id: Pool | None = None
    sources: dict[Name, dict[Name, Name]] = {}  # noqa: RUF012
    duplicate_free: Literal["all"] | Texts = ()
    differ: Texts = ()
    same: Texts = ()

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {name: setting for name, setting in value.items() if name in cls.model_fields and setting is not None}


@dataclass(frozen=True, eq=False)
class SavedModel:
    """The parts of a model file that rules use: the frozen model, and how `dedupe` clusters by it."""

    name: str
    """The file, as the rules name it."""
    folder: Path
    """Where that name is looked for."""
    model: FrozenModel
    clustering: Any
    """The pipe that clusters, as the file has it."""
    training: Training

    @classmethod
    def of(cls, content: Any, name: str, folder: Path) -> "SavedModel":
        """From the content of a model file. One that has no frozen model raises `InputError`."""
        if not isinstance(content, Mapping) or not isinstance(pipes := content.get("pipes"), list) or not pipes:
            raise InputError("this is no model file. Make one with `erbench dedupe --save-model`.")
        content = migrated(content)
        if "frozen" not in content:
            raise InputError(
                "this model has no keys and no frequencies, so only `dedupe --model` can apply it. "
                "Train one with the default of `erbench dedupe --save-model`."
            )
        clustering = next((pipe for pipe in reversed(content["pipes"]) if pipe != {"join_entities": {}}), None)
        settings = next(iter(clustering.values()), None) if isinstance(clustering, Mapping) else None
        training = Training.model_validate({**content, **(settings if isinstance(settings, Mapping) else {})})
        return cls(name, folder, FrozenModel.model_validate(content["frozen"]), clustering, training)

    @cached_property
    def markers(self) -> Markers | None:
        """The markers of missing values that it was trained with, if they are not the usual ones."""
        markers = Markers.of(self.model.missing, self.model.also_missing)
        return None if markers == Markers() else markers

    @cached_property
    def matcher(self) -> Matcher:
        """The model, ready to be applied."""
        return Matcher(self.model)

    @property
    def links(self) -> bool:
        """Whether it links inputs of which none has duplicates of its own."""
        return self.training.duplicate_free == "all"

    def is_duplicate_free(self, source: str) -> bool:
        """Whether a source of this name is taken to have no duplicates of its own."""
        return self.links or source in self.training.duplicate_free

    def same_features(self) -> list[Feature]:
        """A feature for each column under `same`, by which the closure brings its equal values together."""
        equalities = (Equality((Field((FieldPart(name),)),)) for name in self.training.same)
        return [EqualityFeature(f"same {equality.subject}", [equality]) for equality in equalities]

    def digest(self) -> str:
        """A short hash of the file, by which a change to it can be noticed."""
        return file_digest(self.folder / self.name)


def read_model_file(path: Path) -> Any:
    """The content of a model file. One that is missing or is not JSON raises `InputError`."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file.")
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not a whole model file. Save it again with --save-model.") from None
