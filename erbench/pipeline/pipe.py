"""Pipes, and the typed linear pipeline that they form (Wilcke §4)."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np

from erbench.core.base_model import Model
from erbench.core.kernels import Counts, Flags, Indices
from erbench.errors import InputError, suggest
from erbench.model.frozen_model import FrozenModel
from erbench.model.pairs import Pairs
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.engine import Engine
from erbench.pipeline.labels import Labels

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
Next = TypeVar("Next")
DuplicateFree = Sequence[str] | Literal["all"]


@dataclass(frozen=True)
class RunContext:
    """What all the pipes of a run share: the engine, the known matches, the duplicate-free sources and the seed."""

    engine: ClassVar[Engine] = Engine()
    labels: Labels
    gold: Labels | None = None
    duplicate_free: DuplicateFree = ()
    seed: int = 0
    constrained: Sequence[str] = ()
    """The columns that the clustering names under `differ` and `same`."""
    frozen: FrozenModel | None = None
    components: Indices | Counts | None = None
    """For each record a number, where those of each number are to be clustered as if there were no others."""

    def source_masks(self, corpus: Corpus) -> Counts:
        """A bit mask for each record: the bit of its source if that is duplicate-free, and else 0.

        Raises `InputError` if `duplicate_free` names a source that the corpus lacks.
        """
        names = corpus.sources if self.duplicate_free == "all" else self.duplicate_free
        for name in names:
            if name not in corpus.sources:
                raise InputError(f"duplicate_free: there is no input {name!r}. {suggest(name, corpus.sources)}")
        return np.array([(name in names) << n for n, name in enumerate(corpus.sources)], np.int64)[corpus.origins]

    def groups(self, corpus: Corpus) -> Indices:
        """A number for each record, such that two records with the same number are not to be compared.

        The records of a duplicate-free source share a negative number. Any other record has its own.
        """
        return np.where(self.source_masks(corpus), ~corpus.origins, np.arange(len(corpus))).astype(np.int32)

    def copies(self, corpus: Corpus) -> tuple[Flags, Pairs]:
        """Which records are copies, and each with its original. They get no other pair, or they would crowd a block."""
        is_copy = (corpus.originals != np.arange(len(corpus))) & (self.groups(corpus) >= 0)
        return is_copy, Pairs(np.flatnonzero(is_copy).astype(np.int32), corpus.originals[is_copy])


class Pipe(Model, Generic[In, Out]):
    """One step of a pipeline, which turns a stage of one of the types in `takes` into one of the type `gives`.

    A subclass's fields are its settings, and `kind` is its name in a pipeline file. `>>` joins pipes into a `Pipeline`.
    """

    kind: ClassVar[str]
    takes: ClassVar[tuple[type, ...]]
    gives: ClassVar[type]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not cls.is_built_in() and "kind" not in vars(cls):
            cls.kind = cls.__name__

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether it is one of erbench's. A file names any other as `module:Class`."""
        return cls.__module__.startswith("erbench.")

    @abstractmethod
    def run(self, stage: In, context: RunContext) -> Out:
        """Compute this pipe's output from that of the pipe before it."""

    def settled(self, stage: In, context: RunContext) -> Self:
        """This pipe with a value, worked out from `stage`, for each setting that was left to the data."""
        return self

    def columns_read(self) -> Sequence[str]:
        """The columns that the settings name, so that a missing one is refused before anything runs."""
        return ()

    def serialise(self) -> dict[str, Any]:
        """The pipe's entry in a pipeline file: a mapping from its `kind` to its settings."""
        name = self.kind if self.is_built_in() else f"{type(self).__module__}:{type(self).__qualname__}"
        return {name: self.model_dump(mode="json", exclude_none=True)}

    def __rshift__(self, following: "Pipe[Out, Next]") -> "Pipeline[In, Next]":
        """The pipeline of this pipe and then `following`. Raises `InputError` if they do not fit."""
        return Pipeline((self, following))


@dataclass(frozen=True)
class Pipeline(Generic[In, Out]):
    """A sequence of pipes, each of which takes what the one before gives. `a >> b >> c` makes one.

    Pipes that do not fit raise `InputError` when they are joined, before anything runs, and a type checker sees it too.
    To run a pipeline, give it to `erbench.dedupe` or to a `Workbench`.

    - `pipes`: the steps, in order.
    - `duplicate_free`: the names of the sources of which an entity has one record at most, or "all".
    - `seed`: fixes every random draw of the pipes.
    - `frozen`: for a trained default, the model that the pipe `by_model` and the condition `model` apply.

    >>> from erbench.pipeline import Closure, Compare, FellegiSunter, TopK
    >>> pipeline = TopK(k=5) >> Compare(measures={"name": "jaro_winkler"}) >> FellegiSunter() >> Closure()
    >>> [pipe.kind for pipe in pipeline.pipes]
    ['top_k', 'compare', 'fellegi_sunter', 'closure']
    >>> TopK() >> Closure()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    erbench.errors.InputError: `closure` takes Scored, but `top_k` gives Candidates. ...
    """

    pipes: Sequence[Pipe[Any, Any]]
    duplicate_free: DuplicateFree = ()
    """The sources of which an entity has one record at most."""
    seed: int = 0
    frozen: FrozenModel | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for before, pipe in zip(self.pipes, self.pipes[1:], strict=False):
            check_fit(f"`{before.kind}`", before.gives, pipe)

    def __rshift__(self, following: Pipe[Out, Next]) -> "Pipeline[In, Next]":
        """A new pipeline with `following` at its end. Raises `InputError` if that does not fit."""
        return replace(self, pipes=(*self.pipes, following))  # type: ignore[return-value]


def check_fit(giver: str, stage: type, pipe: Pipe[Any, Any]) -> None:
    """Raise `InputError` unless `pipe` takes the type `stage`. `giver` names what makes that, for the message."""
    if stage not in pipe.takes:
        needed = " or ".join(kind.__name__ for kind in pipe.takes)
        raise InputError(
            f"`{pipe.kind}` takes {needed}, but {giver} gives {stage.__name__}. The order is: preprocess, "
            "blocking, compare, training_set (if the classifier needs one), a classifier, clustering."
        )
