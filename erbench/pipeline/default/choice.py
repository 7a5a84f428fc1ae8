"""The default pipeline, which is chosen from the roles of the columns, once the data has borne those out."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from erbench.entities.components import components_of
from erbench.errors import InputError, suggest
from erbench.model.blocking_keys import describe_key
from erbench.model.roles.field_kinds import is_free_text
from erbench.model.roles.role import ROLES, Entity, Role, entities_in, neutral
from erbench.pipeline.blocking.blockers import Blocker, LearnedKeys, TopK
from erbench.pipeline.classify.entity_joining import JoinEntities
from erbench.pipeline.classify.same_or_related import SameOrRelated, without_labels
from erbench.pipeline.cluster.clusterers import CONSISTENT, Closure
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.default_keys import QUICK_BLOCKER, keys_from_a_sample, snowball_sample
from erbench.pipeline.default.default_preparation import default_preparation
from erbench.pipeline.default.role_testing import contradiction
from erbench.pipeline.pipe import DuplicateFree, Pipeline
from erbench.pipeline.prepare.dependent_columns import dependent_columns
from erbench.pipeline.prepare.role_detection import find_roles, overruled_headers
from erbench.pipeline.stages import Clusters, Scored, Vectors
from erbench.pipeline.workbench import Workbench

_BY_KEYS, _LARGE = 80_000, 250_000
"""Records past which keys take the place of the nearest neighbours, and past which free text gets fewer of those."""
_REPEATS = {False: (7, 0.02), True: (0, 0.25)}
"""A source has duplicates if matches past this logit show so many, for each of its records with a partner elsewhere.

In free text, which has the second pair of numbers, only a common partner shows one: a list's siblings look too alike.
"""
_ENTITIES_IN_WORDS: dict[Entity, str] = {
    "person": "a person",
    "organisation": "an organisation",
    "site": "a site, at one address",
    "product": "a product, a work or another named thing",
    "event": "an event, such as an order or a payment",
}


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
    entity: Entity | None = None,
) -> ChosenPipeline:
    """Choose the default pipeline for a workbench's corpus.

    `roles` overrides what some columns are taken for, and `entity` what a row is. The `kept` columns keep their cells
    as they are written. It tries the roles on the data, or on a sample, and the workbench keeps most of that work.
    """
    corpus = bench.corpus
    given = {corpus.column(name).name: known_role(role) for name, role in (roles or {}).items()}
    kept = [corpus.column(name).name for name in kept]
    chosen = find_roles(corpus, given, entity)
    chosen |= {name: "code" for name in kept if chosen[name] == "bookkeeping"}
    reasons = overruled_headers(chosen, given)
    for name, other in dependent_columns(corpus, chosen, [*kept, *given]).items():
        chosen[name] = "bookkeeping"
        reasons.append(f"Column {name!r} follows from {other!r}, so it is not compared")

    learner, top_k = SameOrRelated(entity=entity), TopK(k=10, effort=3000) if len(corpus) > _LARGE else TopK()
    pipes, prepared = default_preparation(bench, chosen, kept)
    by_keys = len(corpus) > _BY_KEYS and not is_free_text(chosen)
    trial = Workbench(snowball_sample(prepared, chosen, seed)) if by_keys else bench
    is_link = len(corpus.sources) > 1 and not duplicate_free
    free = "all" if is_link and is_free_text(chosen) else duplicate_free
    while True:
        first_pipes = [QUICK_BLOCKER] if by_keys else [*pipes, top_k]
        comparing: Pipeline[Corpus, Vectors] = Pipeline([*first_pipes, CompareByRole(roles=chosen)], free, seed)
        vectors = trial.run(comparing, is_trial=True).output
        context = without_labels(vectors, trial.context(comparing))
        if not (fault := contradiction(vectors, context, learner.prior(vectors).model(), given)):
            break
        reasons.append(str(fault))
        chosen = chosen | {name: neutral(chosen[name]) for name in fault.field.columns}
        pipes = pipes if by_keys else default_preparation(bench, chosen, kept)[0]

    if is_link:
        repeating = _with_duplicates(learner.run(vectors, context), *_REPEATS[is_free_text(chosen)])
        reasons += [f"There are duplicates within {name} too" for name in repeating]
        free = [name for name in corpus.sources if name not in repeating] if repeating else "all"
    blocker: Blocker = top_k
    if by_keys:
        blocker = LearnedKeys(roles=chosen, keys=(keys := keys_from_a_sample(trial, chosen, free, seed, entity)))
        reasons += [f"Blocking: {len(keys)} learned keys" + "".join(f", such as {describe_key(k)}" for k in keys[:1])]
    else:
        reasons += [f"Blocking: each record's {top_k.k} nearest by TF-IDF"]
    scoring: Pipeline[Corpus, Scored] = Pipeline([*pipes, blocker, CompareByRole(roles=chosen), learner], free, seed)
    reasons.insert(0, _entity_reason(chosen, entity))
    # A role that was only detected may be wrong, so it stays evidence and forbids nothing.
    identifiers = tuple(name for name, role in given.items() if role == "identifier") or None
    if len(corpus.sources) > 1 and bench.context(scoring).source_masks(corpus).all():
        closure = Closure(unless=None if duplicate_free else 0.5, identifiers=identifiers)
        return ChosenPipeline(scoring >> closure, reasons)
    average = CONSISTENT.model_copy(update={"reach": top_k.k, "identifiers": identifiers})
    return ChosenPipeline(scoring >> average >> JoinEntities(), reasons)


def known_role(name: str) -> Role:
    """The role that a user calls `name`, with spaces, hyphens or underscores. Raises `InputError` for no role."""
    for role in ROLES:
        if role == "_".join(name.lower().replace("-", " ").split()):
            return role
    raise InputError(f"role: there is no role {name!r}. {suggest(name, ROLES)}")


def _entity_reason(roles: Mapping[str, Role], given: Entity | None) -> str:
    entity, *others = entities_in(roles.values(), given)
    if entity == "site" and "organisation" in roles.values():
        others = ["organisation"]
    reason = f"An entity is taken to be {_ENTITIES_IN_WORDS[entity]}"
    return f"{reason}. For one for each {others[0]}, give --entity {others[0]}" if others and not given else reason


def _with_duplicates(scored: Scored, logit: float, repeats: float) -> list[str]:
    """The sources in which records repeat each other, too often to pass for the model's errors."""
    corpus, repeating = scored.corpus, []
    clusters = components_of(len(corpus), *scored.pairs.take(scored.logits > logit))
    for number, name in enumerate(corpus.sources):
        held = clusters[corpus.origins == number]
        linked = len(np.intersect1d(held, clusters[corpus.origins != number]))
        if len(held) - len(np.unique(held)) > repeats * linked + 2:
            repeating.append(name)
    return repeating
