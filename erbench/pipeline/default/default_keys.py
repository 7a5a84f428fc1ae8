"""The blocking keys of a large corpus or of a saved model, which are learned from what a run has matched."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from erbench.model.roles.role import Entity, Role
from erbench.pipeline.blocking.blockers import TopK
from erbench.pipeline.blocking.key_learning import IN_A_MODEL, IN_MEMORY, KeyLearner, KeyUse, LearnedKey
from erbench.pipeline.blocking.snowball import Snowball, are_drawn
from erbench.pipeline.classify.same_or_related import SameOrRelated
from erbench.pipeline.cluster.clusterers import CONSISTENT
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import DuplicateFree, Pipe, Pipeline
from erbench.pipeline.prepare.read_fields import read_fields
from erbench.pipeline.stages import Clusters
from erbench.pipeline.workbench import Workbench
from erbench.tables.cells import from_polars

QUICK_BLOCKER = TopK(k=5, effort=1000)
"""For a sample, in which a record has few look-alikes."""
_DRAWN, _LEAST_DRAWN_SHARE = 8000, 0.003
"""A larger file needs more drawn records to show how many pairs a key makes in it."""
_FILLS_MEMORY = 2_000_000
"""Past so many records, the memory that pairs take makes each worth less."""


def snowball_sample(corpus: Corpus, roles: Mapping[str, Role], seed: int = 0) -> Corpus:
    """A sample of a large corpus that keeps duplicates together."""
    maker, population = read_fields(corpus, roles).keys, corpus.population or len(corpus)
    is_drawn = are_drawn(from_polars(corpus.ids), max(_DRAWN / len(corpus), _LEAST_DRAWN_SHARE), seed)
    snowball = Snowball.of(maker, np.flatnonzero(is_drawn).astype(np.int32), len(corpus))
    records = np.flatnonzero(is_drawn | snowball.reaches(maker))
    return replace(corpus.take(records), population=population, is_drawn=is_drawn[records])


def keys_from_a_sample(
    sample: Workbench, roles: dict[str, Role], free: DuplicateFree = (), seed: int = 0, entity: Entity | None = None
) -> list[LearnedKey]:
    """Blocking keys for a large corpus, from a quick run on a workbench that holds its `snowball_sample`."""
    pipes: list[Pipe[Any, Any]] = [QUICK_BLOCKER, CompareByRole(roles=roles), SameOrRelated(rounds=5, entity=entity)]
    worth = IN_MEMORY.worth * min(_FILLS_MEMORY / (sample.corpus.population or 1), 1)
    result: Clusters = sample.run(Pipeline([*pipes, CONSISTENT], free, seed)).output
    return keys_for(result, roles, IN_MEMORY._replace(worth=max(worth, IN_A_MODEL.worth)))


def keys_for(result: Clusters, roles: Mapping[str, Role], use: KeyUse) -> list[LearnedKey]:
    """Blocking keys that find a result's matches. Copies are left out, since any key finds those."""
    corpus, (ones, others), entities = result.corpus, result.scored.pairs, result.components
    is_match = (result.scored.logits >= 0) & (entities[ones] == entities[others])
    is_match &= corpus.originals[ones] != corpus.originals[others]
    drawn = np.flatnonzero(np.ones(len(corpus)) if corpus.is_drawn is None else corpus.is_drawn).astype(np.int32)
    learner = KeyLearner(read_fields(corpus, roles).keys, drawn, corpus.population or len(corpus), use, entities)
    return learner.keys(result.scored.pairs.take(is_match))
