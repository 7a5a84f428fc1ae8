"""Why the model gave a pair its probability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from erbench.model.evidence import Agreement, Weigher
from erbench.model.levels import LEVEL_NAMES, MISSING
from erbench.model.logits import probability
from erbench.model.mixture import Mixture
from erbench.model.pairs import Pairs, Rows
from erbench.model.roles.field_kinds import WHOLE_RECORD
from erbench.pipeline.classify.by_model import FrozenComparison
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.stages import Scored


class FieldWeight(NamedTuple):
    """What one field says of a pair."""

    field: str
    one_value: str
    other_value: str
    agreement: str
    weight: float
    """What it adds to the logit of being duplicates rather than unrelated."""


class Term(NamedTuple):
    """Something other than a field that bears on a pair's logit, in words, and what it adds."""

    name: str
    weight: float


class PairReasons(NamedTuple):
    """A pair's verdict, with what each field that both records have added to it."""

    one: str
    other: str
    probability: float | None
    """None if blocking did not pair the two, so that they were never weighed."""
    relation: str | None
    """What the two are taken for if they are related but distinct, such as "twin"."""
    fields: list[FieldWeight]
    """Empty for a model that knows no roles."""
    terms: Sequence[Term] = ()
    """The prior, and then all else that counts. With the fields, they add up to the logit of `probability`."""

    @property
    def total(self) -> float:
        """The sum of the weights, which have one decimal."""
        return round(sum(field.weight for field in self.fields) + sum(term.weight for term in self.terms), 1)


def reasons_for(scored: Scored, pairs: Pairs, originals: Corpus) -> list[PairReasons]:
    """What the fields say of some pairs, whose smaller record comes first. `originals` has the cells as read."""
    is_candidate, rows = scored.pairs.find(pairs)
    fields, relations = _weighed(scored, pairs, rows if is_candidate.all() else None, originals)
    return [
        PairReasons(
            originals.ids[int(one)],
            originals.ids[int(other)],
            float(probability(scored.logits[row])) if was_weighed else None,
            relation if was_weighed and scored.related is not None and scored.related[row] > 0.25 else None,
            weights,
        )
        for one, other, row, was_weighed, weights, relation in zip(
            *pairs, rows, is_candidate, fields, relations, strict=True
        )
    ]


def _weighed(
    scored: Scored, pairs: Pairs, rows: Rows | None, originals: Corpus
) -> tuple[list[list[FieldWeight]], list[str | None]]:
    """Each pair's weights, and the likeliest class in which its records are distinct."""
    model, comparison = scored.model, scored.vectors.comparison
    if not isinstance(model, Mixture) or not isinstance(comparison, CompareByRole | FrozenComparison):
        return [[] for _ in pairs.ones], [None] * len(pairs.ones)
    values = comparison.values(scored.corpus, pairs) if rows is None else scored.vectors.values[:, rows]
    weigher, agreement = Weigher(model), Agreement.of(values)
    rates = [[-np.inf if relation.is_same else np.log(relation.rate)] for relation in model.classes]
    likeliest = (weigher.log_ratios(agreement) + rates).argmax(axis=0)

    def shown(record: np.int32, columns: tuple[str, ...]) -> str:
        return " ".join(filter(None, (originals.column(name)[int(record)] for name in columns)))

    weights = [
        [
            FieldWeight(field.name, shown(one, field.columns), shown(other, field.columns), LEVEL_NAMES[level], weight)
            for field, level, weight in zip(comparison.fields, levels, of_pair.round(1).tolist(), strict=True)
            if level < MISSING and field.kind != WHOLE_RECORD
        ]
        for one, other, levels, of_pair in zip(*pairs, agreement.levels, weigher.match_weights(agreement), strict=True)
    ]
    return weights, [model.classes[number].name for number in likeliest]
