"""erbench's own entries in the study of blocking: any blocker of the pipeline, with what it needs from the data."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.algorithms import Algorithm
from erbench.api.shell import workbench
from erbench.core import named_code
from erbench.core.progress import timed
from erbench.errors import InputError, suggest
from erbench.experiments.runner.competitor import Competitor
from erbench.model.pairs import Pairs
from erbench.pipeline import EmbeddingTopK, KeyPart, LearnedKeys, Pipe, Pipeline, Preprocess, Workbench
from erbench.pipeline.blocking.blockers import Blocker
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.default_keys import keys_from_a_sample, snowball_sample
from erbench.pipeline.default.default_preparation import default_preparation
from erbench.pipeline.pipe import DuplicateFree
from erbench.pipeline.pipeline_file import PIPES
from erbench.pipeline.prepare.role_detection import find_roles
from erbench.values.folding import as_words

_BLOCKERS = {kind: pipe for kind, pipe in PIPES.items() if issubclass(pipe, Blocker)}
_WARM_UP_RECORDS = 30
"""Of each file."""


def _as_tool(block: Callable[..., pl.DataFrame]) -> Algorithm:
    """Declare a function from a workbench and options to the columns `id1` and `id2`, which hold record numbers."""
    return Algorithm(partial(_run, block), "blocking", warm_up=partial(_warm_up, block))


def _warm_up(block: Callable[..., pl.DataFrame], folder: Path, files: list[Path], out: Path, /, **options: Any) -> None:
    """Run on the start of each file, so that kernels and models are loaded before the work clock starts."""
    few = [out.with_name(file.name) for file in files]
    for file, start in zip(files, few, strict=True):
        pl.read_parquet(file, n_rows=_WARM_UP_RECORDS, glob=False).write_parquet(start)
    with suppress(InputError):  # some settings cannot run on so few records
        _run(block, folder, few, out.with_name("warm-up.parquet"), **options)


def _run(
    block: Callable[..., pl.DataFrame], folder: Path, files: list[Path], out: Path, /, **options: Any
) -> dict[str, Any]:
    stages: dict[str, float] = {}
    with timed(stages, "read"):
        bench = workbench(files)
    with timed(stages, "block"):
        pairs = block(bench, **options)
    with timed(stages, "write"):
        ids = bench.corpus.ids
        ids = ids.str.replace("^[^:]*:", "") if len(files) > 1 else ids
        pairs.with_columns(id1=ids.gather(pairs["id1"]), id2=ids.gather(pairs["id2"])).write_parquet(out)
    return {"stages": stages}


def _blocker(pipe: str = "", **settings: Any) -> Blocker:
    blocker_class = named_code.find(pipe) if ":" in str(pipe) else _BLOCKERS.get(pipe)
    if not (isinstance(blocker_class, type) and issubclass(blocker_class, Blocker)):
        raise InputError(f"pipe: there is no blocker {pipe!r}. {suggest(str(pipe), _BLOCKERS)}")
    return blocker_class.model_validate(settings)


def _on_any_key(passes: object = None, first: object = None, **settings: Any) -> Blocker:
    _refuse_unless_counts(passes=passes, first=first)
    return _blocker(**{"key": "any", **settings})


def _with_no_keys(keys: object = None, **settings: Any) -> Blocker:
    _refuse_unless_counts(keys=keys)
    return LearnedKeys.model_validate({"roles": {"any": "text"}, "keys": [], **settings})


def _refuse_unless_counts(**options: object) -> None:
    for name, count in options.items():
        if count is not None and not (isinstance(count, int) and count > 0):
            raise InputError(f"{name}: give a whole number above 0.")


@_as_tool
def by_pipe(bench: Workbench, pipe: str, **settings: Any) -> pl.DataFrame:
    """Run one blocker, which `pipe` names as a pipeline file does or as `module:Class`, with these settings.

    `embedding_top_k` ranks its candidates, so that one embedding of the records serves every smaller `k` too.
    """
    blocker = _blocker(pipe, **settings)
    if isinstance(blocker, EmbeddingTopK):
        pairs, ranks = blocker.ranked(bench.corpus, bench.context(Pipeline([], _duplicate_free(bench.corpus))))
        return pl.DataFrame({"id1": pairs.ones, "id2": pairs.others, "rank": ranks})
    return _candidates(bench, [blocker])


@_as_tool
def by_key_columns(
    bench: Workbench, pipe: str, passes: int = 3, first: int | None = None, **settings: Any
) -> pl.DataFrame:
    """Run a blocker that needs a key once for each of the `passes` best columns, or for their `first` characters.

    The keys are the cells' letters and digits, in lower case. So one config fits any table, but no expert chose them.
    """
    keys = (KeyPart(column=column, first=first) for column in key_columns(bench.corpus)[:passes])
    plain = Preprocess(fold_accents=True, remove=r"[^\p{L}\p{N}]")
    return _candidates(bench, [plain, *(_blocker(pipe, **{"key": key, **settings}) for key in keys)])


@_as_tool
def by_learned_keys(bench: Workbench, keys: int | None = None, **settings: Any) -> pl.DataFrame:
    """Learn keys with no labels, as `dedupe` does for a large file, and block by all of them or by the first `keys`."""
    roles = find_roles(bench.corpus, {})
    pipes, prepared = default_preparation(bench, roles, ())
    learned = keys_from_a_sample(Workbench(snowball_sample(prepared, roles)), roles, _duplicate_free(prepared))
    return _candidates(bench, [*pipes, LearnedKeys(roles=roles, keys=learned[:keys], **settings)])


def key_columns(corpus: Corpus) -> list[str]:
    """The columns that make good keys, from the best: by how many of their ten-character starts recur.

    In a link, a start must recur across the files. A column of ids has none, and one of categories few. Those with
    less than a tenth of the best column's are left out.
    """
    sides = corpus.origins if len(corpus.sources) > 1 else np.arange(len(corpus))

    def shared_starts(column: str) -> int:
        starts = pl.DataFrame({"start": as_words(corpus.cells[column]).str.head(10), "side": sides}).drop_nulls()
        return int((starts.unique()["start"].unique_counts() > 1).sum())

    counts = {column: shared_starts(column) for column in corpus.cells.columns}
    return sorted((name for name in counts if 10 * counts[name] >= max(counts.values())), key=lambda n: -counts[n])


_STAND_INS: dict[object, Callable[..., Blocker]] = {
    by_pipe.function: _blocker,
    by_key_columns.function: _on_any_key,
    by_learned_keys.function: _with_no_keys,
}
"""For each tool, what checks its options without any data, and gives a blocker of the kind that would run."""


def model_digest(competitor: Competitor) -> str:
    """The digest of the sentence model that a competitor runs, if any. It fetches that model.

    Options with which a tool here cannot run raise `InputError` or pydantic's `ValidationError`.
    """
    stand_in = _STAND_INS.get(competitor.declared.function)
    blocker = stand_in(**competitor.options) if stand_in else None
    return str(blocker.encoder.pinned().digest) if isinstance(blocker, EmbeddingTopK) else ""


def _duplicate_free(corpus: Corpus) -> DuplicateFree:
    return "all" if len(corpus.sources) > 1 else ()


def _candidates(bench: Workbench, pipes: list[Pipe[Any, Any]]) -> pl.DataFrame:
    pairs: Pairs = bench.run(Pipeline(pipes, _duplicate_free(bench.corpus))).output.pairs
    return pl.DataFrame({"id1": pairs.ones, "id2": pairs.others})
