"""The default classifier, which fits a mixture by expectation maximisation (EM) from the priors of the roles."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from erbench.core.kernels import Flags, Scores, kernel
from erbench.core.progress import track
from erbench.errors import InputError
from erbench.model.evidence import NEITHER, SUREST_LOGIT, Agreement
from erbench.model.levels import EQUAL
from erbench.model.mixture import ClassModel, FieldModel, Mixture
from erbench.model.roles.field_kinds import WHOLE_RECORD
from erbench.model.roles.priors import IN_FREE_TEXT, IN_ONE_STYLE, PRIORS
from erbench.model.roles.relations import relations_for
from erbench.pipeline.classify.classifiers import Classifier, with_labels
from erbench.pipeline.classify.inference import Inference, Posterior
from erbench.pipeline.classify.logistic import fitted_correction
from erbench.pipeline.cluster.clusterers import CONSISTENT
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.labels import MATCH, UNKNOWN, Labels
from erbench.pipeline.pipe import RunContext
from erbench.pipeline.stages import Scored, Vectors

_PRIOR_PAIRS = 30
"""A prior weighs as much as so many pairs, and then as a share of the pairs that are found:"""
_FREE, _FIRM, _RIGID = 0.1, 1, 30
"""for any field; for one that tells a related class apart; and for such a field of free text in one style."""
_THROUGH_OTHERS = 0.9
"""The probability that two records match if other records put them in one cluster."""
_NEIGHBOURS = 0.2
"""Unrelated candidates have near misses this often, for each time that related ones do."""
_MOST_DIFFERENT = 0.12
"""How much more often than its prior says such a field may differ among duplicates. More would be related pairs."""
_LOWEST_RATE = 0.3
"""The share of its prior below which no rate falls. A few twins are not merged just for being few."""
_SHOWS_RATES = 50_000
"""Records, past which that floor falls for a class that differs in two fields which most duplicates have."""
_MOST_LABELS = 20_000
_TRAINED_ON = 60_000
"""Records. More than twice as many are sampled for the rounds of EM."""


class SameOrRelated(Classifier[Vectors]):
    """Tells duplicates from related records, such as siblings or a product's variants, and from unrelated ones.

    It needs no labels, and learns from any that there are. It follows `compare_by_role`.
    """

    kind, takes = "same_or_related", (Vectors,)

    rounds: Annotated[int, Field(ge=0, le=100)] = 15

    def trained(self, stage: Vectors, context: RunContext) -> Mixture:
        if not isinstance(stage.comparison, CompareByRole):
            raise InputError(
                f"`{self.kind}` needs the columns' roles. Put `compare_by_role` in the place of `compare`."
            )
        prior = _Prior([field.kind for field in stage.comparison.fields], len(stage.corpus.sources) == 1)
        model, is_link = prior.model(), context.source_masks(stage.corpus).all()
        inference, together = Inference(stage, context, model, _TRAINED_ON), None
        for round_ in track(range(self.rounds), "Learning", self.rounds):
            posterior = inference.round(model)
            if round_ and round_ % 5 == 0 and not is_link:
                together = _together(stage, context, inference, posterior, model)
            model = prior.updated(inference, _through_others(posterior.classes(prior.is_same), prior.is_same, together))
        return self.resumed(stage, context, model)

    def resumed(self, stage: Vectors, context: RunContext, model: Mixture) -> Mixture:
        """The model with a correction for the labels as they now stand."""
        if not len(context.labels):
            return model
        # The correction is for pairs that have no label, so it is learned from logits that have seen none.
        inference = Inference(stage, replace(context, labels=Labels.none(len(stage.corpus))), model)
        logits = np.full(len(stage.pairs.ones), -float(SUREST_LOGIT))
        logits[inference.rows] = inference.settled(model).logits
        verdicts = context.labels.verdicts(stage.pairs)
        rows = np.flatnonzero(verdicts != UNKNOWN)
        rows = rows[:: len(rows) // _MOST_LABELS + 1]
        correction = fitted_correction(logits[rows], Agreement.of(stage.values[:, rows]), verdicts[rows] == MATCH)
        return model.model_copy(update={"correction": correction})


class _Prior:
    """The priors of some fields as arrays, by class, field and level."""

    def __init__(self, kinds: list[str], has_one_source: bool) -> None:
        self._kinds, self._relations, self._is_text = kinds, relations_for(kinds), WHOLE_RECORD in kinds
        priors, relations = (
            [(IN_FREE_TEXT if self._is_text else PRIORS)[kind] for kind in kinds],
            self._relations.values(),
        )
        styled = IN_ONE_STYLE if (in_one_style := self._is_text and has_one_source) else {}
        self._same = np.array([styled.get(kind, PRIORS[kind].same) for kind in kinds])
        self._near_misses = np.array([prior.near_miss for prior in priors], np.float64)
        self._different = np.c_[1 - self._near_misses.sum(axis=1), self._near_misses[:, 1:]]
        self._shared = np.array([[prior.shared] for prior in priors])
        self._differs = np.array([[kind in one.differs for kind in kinds] for one in relations])
        self._is_loose = np.array([[kind in one.loose for kind in kinds] for one in relations]) & ~self._differs
        self.is_same = np.array([one.is_same for one in relations])
        self._is_learned = np.array([[one.is_learned and not one.is_same] for one in relations]) | self._is_loose
        self._firmness = np.where(self._differs.any(axis=0), _RIGID if in_one_style else _FIRM, _FREE)[:, None]
        self._most_different = _MOST_DIFFERENT + self._same[:, 0]
        self._rates, self._highest_rates = np.array([(one.rate, one.highest_rate) for one in relations]).T
        if not has_one_source:  # across files, a title that is half the same is the rule among duplicates too
            self._highest_rates = np.where(
                [name == "sibling" for name in self._relations], self._rates, self._highest_rates
            )

    def model(self) -> Mixture:
        """The mixture before any data is seen."""
        return self._model(np.zeros((*self._differs.shape, EQUAL + 1)), self._rates)

    def updated(self, inference: Inference, classes: Scores) -> Mixture:
        """The M step: the likeliest mixture, given each pair's probability of each class."""
        counts, graph = np.zeros((*self._differs.shape, NEITHER + 1)), inference.graph
        _count_levels(inference.agreement.levels, classes * ~inference.are_copies, counts)
        records = graph.sizes.sum() - graph.reach if graph.is_duplicate_free.all() else graph.reach / 2
        rates = (classes.sum(axis=1) + 1) / (records + 1 / self._rates)
        filled = counts[0, :, : EQUAL + 1].sum(axis=1) / (counts[0].sum(axis=1) + 1)
        # Duplicates seldom differ in two such fields at once, so a large file shows how rare that class is.
        lowest = np.where(self._differs @ filled > 1.5, min(_SHOWS_RATES / inference.population, 1), 1) * _LOWEST_RATE
        return self._model(
            counts[:, :, : EQUAL + 1] * ~self._differs[:, :, None],
            rates.clip(lowest * self._rates, self._highest_rates),
        )

    def _model(self, counts: Scores, rates: Scores) -> Mixture:
        of_same = (counts * ~self._is_loose[:, :, None])[self.is_same].sum(axis=0)
        same = _shares(of_same, self._same, _PRIOR_PAIRS + self._firmness * of_same.sum(axis=1, keepdims=True))
        same[:, 0] = np.where(self._differs.any(axis=0), same[:, 0].clip(0, self._most_different), same[:, 0])
        mostly_different = self._shared * same + (1 - self._shared) * self._different
        own = _shares(counts, np.where(self._is_loose[:, :, None], mostly_different, same), _PRIOR_PAIRS)
        tables = np.select([self._differs[:, :, None], self._is_learned[:, :, None]], [self._different, own], same)
        floors = mostly_different if self._is_text else _NEIGHBOURS * self._near_misses
        # Rounded, so that the order of a sum, which differs between machines, seldom shows.
        fields = zip(self._kinds, floors.round(6).tolist(), strict=True)
        classes = zip(self._relations.items(), rates, self._differs.tolist(), tables.round(6).tolist(), strict=True)
        return Mixture(
            fields=[FieldModel(kind=kind, group=PRIORS[kind].group, least_chance=floor) for kind, floor in fields],
            classes=[
                ClassModel(name=name, is_same=one.is_same, rate=float(f"{rate:.4g}"), differs=differs, agreement=table)
                for (name, one), rate, differs, table in classes
            ],
        )


@kernel
def _count_levels(levels: NDArray[np.int8], classes: Scores, counts: Scores) -> None:
    for class_ in range(len(classes)):
        for pair in range(len(levels)):
            for field in range(levels.shape[1]):
                counts[class_, field, levels[pair, field]] += classes[class_, pair]


def _shares(counts: Scores, prior: Scores, weight: Scores | float) -> Scores:
    return np.asarray((counts + weight * prior) / (counts.sum(axis=-1, keepdims=True) + weight))


def _together(stage: Vectors, context: RunContext, inference: Inference, posterior: Posterior, model: Mixture) -> Flags:
    """Which of the weighed pairs the clustering would now put in one entity."""
    pairs, logits = stage.pairs.take(inference.rows), posterior.logits.astype(np.float32)
    related = posterior.related.astype(np.float32)
    known = with_labels(logits, inference.verdicts)
    clusters = CONSISTENT.run(Scored(replace(stage, pairs=pairs), known, logits, model, related), context).components
    return np.asarray(clusters[pairs.ones] == clusters[pairs.others])


def _through_others(classes: Scores, is_same: Flags, together: Flags | None) -> Scores:
    """The classes' probabilities, with pairs that third records join counted as duplicates: the noisiest ones."""
    if together is None:
        return classes
    apart = 1 - classes[is_same].sum(axis=0)
    moved = np.maximum(apart - (1 - _THROUGH_OTHERS), 0) * together
    classes[~is_same] *= 1 - moved / np.maximum(apart, 1e-9)
    classes[0] += moved
    return classes
