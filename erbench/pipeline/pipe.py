"""Pipes, and the typed linear pipeline that they form (Wilcke §4)."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np

from erbench.core.kernels import Counts, Indices
from erbench.errors import InputError, suggest
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine
from erbench.pipeline.labels import Labels
from erbench.rules.base_model import Model

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
Next = TypeVar("Next")
DuplicateFree = Sequence[str] | Literal["all"]


@dataclass(frozen=True)
class RunContext:
    """What all the pipes of a run share."""

    engine: Engine
    labels: Labels
    gold: Labels | None = None
    duplicate_free: DuplicateFree = ()
    seed: int = 0

    def source_masks(self, corpus: Corpus) -> Counts:
        """For each record, the bit of its source if that is duplicate-free."""
        names = corpus.sources if self.duplicate_free == "all" else self.duplicate_free
        for name in names:
            if name not in corpus.sources:
                raise InputError(f"duplicate_free: there is no input {name!r}. {suggest(name, corpus.sources)}")
        return np.array([(name in names) << n for n, name in enumerate(corpus.sources)], np.int64)[corpus.origins]

    def groups(self, corpus: Corpus) -> Indices:
        """Two records of one group are not compared."""
        return np.where(self.source_masks(corpus), ~corpus.origins, np.arange(len(corpus))).astype(np.int32)


class Pipe(Model, Generic[In, Out]):
    """A subclass's fields are its settings, and `kind` is its name in a pipeline file."""

    kind: ClassVar[str]
    takes: ClassVar[tuple[type, ...]]
    gives: ClassVar[type]

    @abstractmethod
    def run(self, stage: In, context: RunContext) -> Out: ...

    def settled(self, stage: In, context: RunContext) -> Self:
        """With a value for each setting that was left to the data."""
        return self

    def columns_read(self) -> Sequence[str]:
        return ()

    def serialise(self) -> dict[str, Any]:
        """As it stands in a pipeline file."""
        return {self.kind: self.model_dump(mode="json", exclude_none=True)}

    def __rshift__(self, following: "Pipe[Out, Next]") -> "Pipeline[In, Next]":
        return Pipeline((self, following))


@dataclass(frozen=True)
class Pipeline(Generic[In, Out]):
    """Pipes that do not fit are refused here, before anything runs, and by a type checker where `>>` joins them."""

    pipes: Sequence[Pipe[Any, Any]]
    duplicate_free: DuplicateFree = ()
    """The sources of which an entity has one record at most."""
    seed: int = 0

    def __post_init__(self) -> None:
        for before, pipe in zip(self.pipes, self.pipes[1:], strict=False):
            check_fit(f"`{before.kind}`", before.gives, pipe)

    def __rshift__(self, following: Pipe[Out, Next]) -> "Pipeline[In, Next]":
        return replace(self, pipes=(*self.pipes, following))  # type: ignore[return-value]


def check_fit(giver: str, stage: type, pipe: Pipe[Any, Any]) -> None:
    if stage not in pipe.takes:
        needed = " or ".join(kind.__name__ for kind in pipe.takes)
        raise InputError(
            f"`{pipe.kind}` takes {needed}, but {giver} gives {stage.__name__}. The order is: preprocess, "
            "blocking, compare, training_set (if the classifier needs one), a classifier, clustering."
        )
