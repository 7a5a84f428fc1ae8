"""Pipes' outputs, kept so that a new classifier reuses the blocking and the vectors."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from erbench.core.provenance import code_digest, digest_of
from erbench.model.pairs import Pairs
from erbench.pipeline.compare.vectors import Comparing
from erbench.pipeline.pipe import Pipe
from erbench.pipeline.stages import Candidates, Vectors
from erbench.tables import replacing

_KEPT = 12


class StageCache:
    """Outputs of pipes, by a key that digests all that they depend on.

    The latest stay in memory. A folder, if given, also gets candidates and vectors, which hold no cell and no id.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._latest: dict[str, Any] = {}

    def find(self, key: str, pipe: Pipe[Any, Any], given: Any) -> Any:
        """The output that `pipe` made of the stage `given`, or None if `key` is unknown or its file is damaged."""
        if key in self._latest:
            return self._latest.setdefault(key, self._latest.pop(key))
        if self._folder and pipe.gives in (Candidates, Vectors):
            with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(self._path(key)) as arrays:
                corpus, pairs = getattr(given, "corpus", given), Pairs(arrays["ones"], arrays["others"])
                if isinstance(pipe, Comparing):
                    return Vectors(corpus, pairs, pipe, arrays["values"])
                return Candidates(corpus, pairs)
        return None

    def keep(self, key: str, stage: Any, lasts: bool = True) -> None:
        """Store a pipe's output under `key`. Once memory holds a dozen, the least recently used is dropped from it.

        Only one that `lasts` goes to the folder too.
        """
        self._latest = dict([*self._latest.items(), (key, stage)][-_KEPT:])
        if self._folder and lasts and isinstance(stage, Candidates | Vectors):
            arrays: dict[str, Any] = stage.pairs._asdict()
            if isinstance(stage, Vectors):
                arrays["values"] = stage.values
            with replacing(self._path(key)) as draft, draft.open("wb") as file:
                np.savez(file, **arrays)

    @cached_property
    def _code(self) -> str:
        return code_digest("erbench")

    def _path(self, key: str) -> Path:
        return Path(self._folder or "", f"{digest_of(key, self._code)}.npz")
