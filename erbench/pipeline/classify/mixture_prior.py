"""The mixture that some fields start from, and the M step that moves it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Scores, kernel
from erbench.model import assumptions as assume
from erbench.model.levels import EQUAL, NEITHER
from erbench.model.mixture import ClassModel, FieldModel, Mixture
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField
from erbench.model.roles.relations import EXACT, classes_for, group_of, is_thin
from erbench.model.roles.role import Entity
from erbench.pipeline.classify.inference import Inference

_TILTS = np.exp(np.linspace(-2, 2, 81)[:, None] * np.arange(EQUAL + 1))
"""Factors for a table, from one that moves its shares far towards different to one that moves them towards equal."""


class MixturePrior:
    """The priors of some fields as arrays, by class, field and level."""

    def __init__(self, fields: Sequence[RoleField], entities: Sequence[Entity], has_one_source: bool) -> None:
        self._fields, self._classes = fields, classes_for(fields, entities)
        self._is_text = fields[-1].kind == WHOLE_RECORD
        traits, habits = np.array([(KINDS[field.kind].trait, KINDS[field.kind].habit) for field in fields]).T
        in_one_style = self._is_text and has_one_source
        # With no place to go by, an organisation's name is all that tells it from its sister companies.
        is_sole_name = (traits == "organisation") & in_one_style

        tables = {"fixed": assume.FIXED, "changing": assume.CHANGING, "worded": assume.WORDED}
        self._same = np.where(is_sole_name[:, None], assume.NAMED, [tables[habit] for habit in habits])
        self._different = np.where(np.isin(traits, EXACT)[:, None], np.eye(EQUAL + 1)[0], assume.NEAR_MISS)
        # Mails follow names, and phones follow places, so those of unrelated candidates are alike too.
        self._near_by_chance = self._different * np.isin(traits, ("mail", "phone"))[:, None]
        self._is_tilted = (habits == "worded") & (traits != "organisation")

        self._differs = np.array([prior.differs for prior in self._classes])
        self._is_loose = np.array([prior.loose for prior in self._classes])
        self.is_same = np.array([prior.relation.is_same for prior in self._classes])
        self._is_needed = np.array([list(map(bool, prior.needs)) for prior in self._classes]) & ~self.is_same[:, None]
        is_rigid = in_one_style & ~np.isin(traits, ("title", "model"))
        self._firmness = np.where(self._differs.any(axis=0), np.where(is_rigid, assume.RIGID, assume.FIRM), assume.FREE)

        # Duplicates often differ in the wording of free text too. So the class that does is not learned, or it would
        # take all those of one style, and between files, where that is the rule, it does not grow either.
        is_reworded = self._is_needed[:, habits == "worded"].any(axis=1) & self._is_text
        self._is_learned = (~self.is_same & ~is_reworded)[:, None] | self._is_loose
        self._rates = np.array([prior.relation.rate for prior in self._classes])
        highest = [prior.relation.highest_rate for prior in self._classes]
        self._highest_rates: Scores = np.where(is_reworded & (not has_one_source), self._rates, highest)

    def model(self) -> Mixture:
        """The mixture before any data is seen."""
        return self._model(np.zeros((*self._differs.shape, EQUAL + 1)), self._rates)

    def updated(self, inference: Inference, classes: Scores) -> Mixture:
        """The likeliest mixture, given each pair's probability of each class. Copies teach it nothing."""
        counts, graph = np.zeros((*self._differs.shape, NEITHER + 1)), inference.graph
        levels = inference.agreement.levels
        # A related class learns only from pairs that show its difference, or it would take all duplicates with a gap.
        classes = classes * [(levels[:, row] <= EQUAL).any(axis=1) | ~row.any() for row in self._is_needed]
        _count_levels(levels, classes * ~inference.are_copies, counts)
        records = graph.sizes.sum() - graph.reach if graph.is_duplicate_free.all() else graph.reach / 2
        rates = (classes.sum(axis=1) + 1) / (records + 1 / self._rates)
        # As many pairs as may well be twins do not teach that duplicates differ so. The data cannot tell the two apart.
        room = np.nan_to_num(self._highest_rates * records - classes.sum(axis=1), posinf=0).clip(0)
        agreeing = counts[0, :, 1 : EQUAL + 1].sum(axis=1)
        most = np.where(self._is_needed.any(axis=0), assume.MOST_DIFFERING * agreeing, np.inf)
        counts[0, :, 0] = (counts[0, :, 0] - room @ self._is_needed).clip(0, most)
        filled = counts[0, :, : EQUAL + 1].sum(axis=1) / (counts[0].sum(axis=1) + 1)
        # Duplicates seldom differ in two such fields at once, so a large file shows how rare that class is.
        lowest = np.where(self._differs @ filled > 1.5, min(assume.SHOWS_RATES / inference.population, 1), 1)
        return self._model(
            counts[:, :, : EQUAL + 1] * ~self._differs[:, :, None],
            rates.clip(lowest * assume.LOWEST_RATE * self._rates, self._highest_rates),
        )

    def _of_duplicates(self, counts: Scores) -> Scores:
        """How duplicates agree in each field, by their counts and the prior."""
        same = _shares(counts, self._same, assume.PRIOR_PAIRS + (self._firmness * counts.sum(axis=1))[:, None])
        # A wording's table keeps its shape. One that could grow a second peak would take in a crowd of look-alikes.
        tilted = self._same[self._is_tilted, None] * _TILTS
        tilted /= tilted.sum(axis=2, keepdims=True)
        best = (np.log(tilted) * same[self._is_tilted, None]).sum(axis=2).argmax(axis=1)
        same[self._is_tilted] = tilted[np.arange(len(best)), best]
        return same

    def _model(self, counts: Scores, rates: Scores) -> Mixture:
        same = self._of_duplicates((counts * ~self._is_loose[:, :, None])[self.is_same].sum(axis=0))
        mostly_different = assume.SHARED * same + (1 - assume.SHARED) * self._different
        # A related class starts as duplicates do in all that it does not name, and the data moves it from there.
        learned = _shares(counts, np.where(self._is_loose[:, :, None], mostly_different, same), assume.PRIOR_PAIRS)
        tables = np.select([self._differs[:, :, None], self._is_learned[:, :, None]], [self._different, learned], same)
        # Rounded, so that the order of a sum, which differs between machines, seldom shows.
        floors = np.where(self._is_text, mostly_different, assume.SHARED * self._near_by_chance).round(6).tolist()
        fields = [
            FieldModel(
                kind=field.kind,
                is_weighed=field.kind != WHOLE_RECORD,
                group="" if self._is_text else group_of(field),
                is_decisive=field.kind == "identifier",
                is_thin=is_thin(field),
                least_chance=floor,
            )
            for field, floor in zip(self._fields, floors, strict=True)
        ]
        classes = [
            ClassModel(
                name=prior.name,
                is_same=prior.relation.is_same,
                rate=float(f"{rate:.4g}"),
                differs=prior.differs,
                agreement=table,
                needs=prior.needs,
            )
            for prior, rate, table in zip(self._classes, rates, tables.round(6).tolist(), strict=True)
        ]
        return Mixture(
            fields=fields,
            classes=classes,
            no_difference=assume.NO_DIFFERENCE,
            hidden_difference=assume.HIDDEN_DIFFERENCE,
            further_fields=assume.FURTHER_FIELDS,
            overcount=assume.OVERCOUNT,
        )


@kernel
def _count_levels(levels: NDArray[np.int8], classes: Scores, counts: Scores) -> None:
    for class_ in range(len(classes)):
        for pair in range(len(levels)):
            for field in range(levels.shape[1]):
                counts[class_, field, levels[pair, field]] += classes[class_, pair]


def _shares(counts: Scores, prior: Scores, weight: Scores | float) -> Scores:
    return np.asarray((counts + weight * prior) / (counts.sum(axis=-1, keepdims=True) + weight))
