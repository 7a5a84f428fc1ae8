"""Trying the roles on the data. A field that is to tell entities apart must not part all that looks like duplicates."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from erbench.model import assumptions as assume
from erbench.model.evidence import Agreement, Weigher
from erbench.model.levels import CLOSE, EQUAL, NEITHER
from erbench.model.mixture import Mixture
from erbench.model.roles.field_kinds import KINDS, RoleField, Trait, is_free_text
from erbench.model.roles.headers import header_roles
from erbench.model.roles.role import Role
from erbench.pipeline.classify.inference import Inference
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.prepare.column_profile import Profile, role_shown
from erbench.pipeline.stages import Vectors

_TESTED: tuple[Trait, ...] = "birth", "identifier", "model", "edition", "document", "event date"
"""Not so a given name, a house or a variant: a household, a street or a range of sizes does differ in that alone."""
_SURE_LOGIT = 3


class Contradiction(NamedTuple):
    """Of the `pairs` that agree in all else, `differing` differ in this field."""

    field: RoleField
    differing: int
    pairs: int

    def __str__(self) -> str:
        return (
            f"Overruled: {', '.join(map(repr, self.field.columns))} does not tell entities apart, since "
            f"{self.differing:,} of the {self.pairs:,} pairs that agree in all else differ in it"
        )


def contradiction(stage: Vectors, context: RunContext, model: Mixture, given: Collection[str]) -> Contradiction | None:
    """The field whose role the data speaks against the most, if there is one. The `given` columns keep theirs."""
    assert isinstance(stage.comparison, CompareByRole)
    roles, contradictions = stage.comparison.roles, []
    inference, weigher = Inference(stage, context, model, is_sampled=True), Weigher(model)
    unrelated = inference.unrelated(model, inference.rows)
    of_events = [KINDS[field.kind].trait in ("document", "event date") for field in stage.comparison.fields]
    for at, field in enumerate(stage.comparison.fields):
        # A part of a whole name or of a title has no column, and so no role, of its own.
        is_part = any(roles[column] in ("title", "full_name") for column in field.columns)
        # In free text, words that say nothing of the entity still water down the cosine of whole records.
        may_be_noise = field.kind == "text" and is_free_text(roles)
        is_tested = may_be_noise or (KINDS[field.kind].trait in _TESTED and not is_part)
        if not is_tested or not set(given).isdisjoint(field.columns):
            continue
        rows = np.flatnonzero(inference.agreement.levels[:, at] <= EQUAL)
        levels, chances = inference.agreement.take(rows)
        differs = levels[:, at] < (1 if may_be_noise else CLOSE)
        levels[:, at], chances[:, at] = NEITHER, 0
        odds = weigher.odds(weigher.classes(Agreement(levels, chances)), unrelated[rows], np.zeros(len(rows), np.bool_))
        # The model lets events share a date or not, so that its odds do not say whether these two do.
        are_alike = (odds.evidence > _SURE_LOGIT) & (levels[:, of_events] >= EQUAL).all(axis=1)
        differing, pairs = int((differs & are_alike).sum()), int(are_alike.sum())
        if differing < max(assume.FEWEST_CONTRADICTING, assume.NEARLY_ALWAYS * pairs):
            continue
        is_confirmed = _is_confirmed(stage.corpus, field.columns[0], roles[field.columns[0]])
        if not is_confirmed or differing > assume.DIFFER_ALONE * inference.graph.sizes.sum():
            contradictions.append(Contradiction(field, differing, pairs))
    return max(contradictions, key=lambda test: test.differing, default=None)


def _is_confirmed(corpus: Corpus, column: str, role: Role) -> bool:
    """Whether both a column's header and its cells say that it has a role."""
    cells = Profile(corpus.column(column), corpus)
    return bool(header_roles(column)) and (
        role_shown(cells) == role or (role.endswith("year") and cells.spans_lifetimes)
    )
