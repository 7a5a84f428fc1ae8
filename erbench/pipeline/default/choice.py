"""The default pipeline, which is chosen from the roles of the columns."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from erbench.errors import InputError, suggest
from erbench.pipeline.blocking.blockers import Standard, TopK
from erbench.pipeline.classify.same_or_related import SameOrRelated
from erbench.pipeline.cluster.clusterers import CONSISTENT, Closure
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import DuplicateFree, Pipe, Pipeline
from erbench.pipeline.prepare.preprocess import Preprocess, as_iso_dates
from erbench.pipeline.roles.detection import find_roles
from erbench.pipeline.roles.role import ROLES, Role
from erbench.pipeline.stages import Clusters, Scored
from erbench.pipeline.workbench import Workbench
from erbench.values.dates import OpenDateError

_LARGE = 250_000
_MOST_KEY_COLUMNS = 7
_MANY_REPEATS = 0.25
"""With more further partners than this for each first, a source is not nearly duplicate-free."""
_DATED: tuple[Role, ...] = "birth_date", "event_date", "date"
_WORDY: tuple[Role, ...] = "title", "text", "container", "bookkeeping"


class ChosenPipeline(NamedTuple):
    """The default pipeline for some data, with a sentence for the user on each decision."""

    pipeline: Pipeline[Corpus, Clusters]
    reasons: list[str]


def choose(
    bench: Workbench,
    seed: int = 0,
    duplicate_free: DuplicateFree = (),
    roles: Mapping[str, str] | None = None,
    kept: Collection[str] = (),
) -> ChosenPipeline:
    """Choose the default pipeline for a workbench's corpus. `roles` overrides what some columns are taken for.

    Bookkeeping and legal forms go, but from the `kept` columns. For a link it runs the pipeline, to see whether a
    file has duplicates of its own. The workbench keeps most of that work.
    """
    corpus, by_role = bench.corpus, defaultdict[Role, list[str]](list)
    found = find_roles(corpus, {corpus.column(name).name: known_role(role) for name, role in (roles or {}).items()})
    kept = [corpus.column(name).name for name in kept]
    found |= {name: "code" for name in kept if found[name] == "bookkeeping"}
    for name, role in found.items():
        by_role[role].append(name)
    dated = tuple(name for role in _DATED for name in by_role[role] if _has_settled_dates(corpus, name))
    steps = (
        Preprocess(columns=tuple(by_role["bookkeeping"]), remove="(?s).+"),
        Preprocess(columns=dated, dates=True),
        Preprocess(columns=tuple(name for name in by_role["organisation"] if name not in kept), legal_forms=True),
    )
    pipes: list[Pipe[Any, Any]] = [step for step in steps if step.columns]

    top_k = TopK(k=10, effort=3000) if len(corpus) > _LARGE else TopK()
    reasons = [f"Blocking: each record's {top_k.k} nearest by TF-IDF"]
    short = [name for name, role in found.items() if role not in _WORDY]
    if len(corpus) > _LARGE and (keys := _keys(bench.run(Pipeline(pipes), is_trial=True).output, short)):
        reasons[-1] += f", and those that agree in one of {len(keys)} pairs of columns"
        pipes.append(Standard(key=keys[0], other_keys=keys[1:]))
    free = duplicate_free or ("all" if len(corpus.sources) > 1 else ())
    scoring: Pipeline[Corpus, Scored] = Pipeline(
        [*pipes, top_k, CompareByRole(roles=found), SameOrRelated()], free, seed
    )

    if len(corpus.sources) > 1 and bench.context(scoring).source_masks(corpus).all():
        if duplicate_free or not (repeating := _with_repeats(bench.run(scoring, is_trial=True).output)):
            return ChosenPipeline(scoring >> Closure(unless=None if duplicate_free else 0.5), reasons)
        reasons.append(
            f"Many records have several partners, so duplicates are sought within {', '.join(repeating)} too"
        )
        scoring = replace(scoring, duplicate_free=[name for name in corpus.sources if name not in repeating])
    return ChosenPipeline(scoring >> CONSISTENT.model_copy(update={"reach": top_k.k}), reasons)


def known_role(name: str) -> Role:
    """The role that a user calls `name`, with spaces, hyphens or underscores. Raises `InputError` for no role."""
    for role in ROLES:
        if role == "_".join(name.lower().replace("-", " ").split()):
            return role
    raise InputError(f"role: there is no role {name!r}. {suggest(name, ROLES)}")


def _has_settled_dates(corpus: Corpus, name: str) -> bool:
    """Where a column leaves day and month open, it is compared as it is written."""
    with suppress(OpenDateError):
        return bool(as_iso_dates([corpus.column(name)], corpus))
    return False


def _keys(corpus: Corpus, columns: list[str]) -> list[list[str]]:
    """Pairs of columns whose values are common alone and rare together. A search by rare tokens misses those."""

    def pairs_by(key: list[str]) -> int:
        sizes = corpus.cells.select(key).drop_nulls().hash_rows().unique_counts().cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    alone = {name: pairs_by([name]) for name in columns}
    common = sorted((name for name in columns if alone[name] > len(corpus)), key=alone.__getitem__)[:_MOST_KEY_COLUMNS]
    return [list(key) for key in combinations(common, 2) if pairs_by(list(key)) <= len(corpus)]


def _with_repeats(link: Scored) -> list[str]:
    """The sources in which many records have the same partner as another."""
    corpus, pairs = link.corpus, link.pairs.take(link.logits > 0)
    records, partners = np.r_[pairs.ones, pairs.others], np.r_[pairs.others, pairs.ones]
    repeating = []
    for number, name in enumerate(corpus.sources):
        own = partners[corpus.origins[records] == number]
        repeating += [name] * (len(own) > (1 + _MANY_REPEATS) * len(np.unique(own)) + 2)
    return repeating
