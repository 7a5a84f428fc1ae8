"""What each candidate pair's fields say for each class of a mixture, against its being unrelated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Scores, Similarities, kernel
from erbench.core.threads import on_all_cores, spans
from erbench.model.levels import EQUAL, LEVELS, MISSING, NEITHER
from erbench.model.mixture import Correction, Mixture

_LEAST_SHARE = 1e-12
_PAIRS_AT_ONCE = 1 << 15
_COPY = 15
"""The least evidence for a pair that is equal in everything."""
_BY_CHANCE, _FEWEST_RECORDS = 5, 1000
"""Equal records are no sure copies if so many records would have all their values by chance. A tiny file counts as so
many records, or even its commonest values would pass."""
SUREST_LOGIT = 12
"""A correction sees no logit beyond this, so that a few labels can turn any verdict."""


class Agreement(NamedTuple):
    """Pairs as the mixture sees them, with a row for each pair and a column for each field."""

    levels: NDArray[np.int8]
    log_chances: Similarities

    @classmethod
    def of(cls, values: Similarities) -> "Agreement":
        """From the features that `compare_by_role` gives."""
        shape = values.shape[1], len(values) // 2
        levels, chances = np.empty(shape, np.int8), np.empty(shape, np.float32)
        _transpose(np.ascontiguousarray(values), np.array(LEVELS, np.float32), levels, chances)
        return cls(levels, np.log(chances, out=chances))

    def take(self, rows: NDArray[np.intp] | slice) -> "Agreement":
        """The pairs at these positions."""
        if isinstance(rows, slice):
            return Agreement(self.levels[rows], self.log_chances[rows])
        return Agreement(self.levels.take(rows, axis=0), self.log_chances.take(rows, axis=0))


class ClassWeights(NamedTuple):
    """For some pairs, the logarithms of each class's rate times its likelihood over that of an unrelated pair."""

    each: Scores
    """A row for each class."""
    same: Scores
    """The sum over the classes of one entity."""
    related: Scores
    """The sum over the others."""
    are_in_conflict: Flags


class Odds(NamedTuple):
    """What the fields say of some pairs."""

    evidence: Scores
    """The logit of a match, if a record had one partner."""
    apart: Scores
    """The logarithm of the weight of related and unrelated together."""
    related: Scores
    """The probability that the two are related or in conflict, if they are no match."""


class Weigher:
    """A mixture's tables in the form in which they are applied. The whole record's cosine is left to the caller."""

    def __init__(self, model: Mixture) -> None:
        self._model = model
        self._differs = np.array([relation.differs for relation in model.classes])
        self._tables, self._floors = _logs(model.agreement), _logs(np.array([f.least_chance for f in model.fields]))
        self._is_weighed = np.array([field.is_weighed for field in model.fields])
        groups = [field.group for field in model.fields]
        self._groups = np.array([groups.index(group) if group else -1 for group in groups])
        levels = range(NEITHER + 1)
        self._needs = np.array([[np.isin(levels, needed) for needed in relation.needs] for relation in model.classes])

    def log_ratios(self, pairs: Agreement) -> Scores:
        """For each class and pair, the logarithm of its likelihood over that of an unrelated pair."""
        out = np.empty((len(pairs.levels), len(self._differs)))
        tables = self._tables, self._floors, self._differs, self._needs, self._is_weighed, self._groups
        constants = self._model.no_difference, self._model.hidden_difference, self._model.further_fields
        _weigh(pairs.levels, pairs.log_chances, *tables, *constants, out)
        return out.T

    def classes(self, pairs: Agreement) -> ClassWeights:
        """Weigh the classes for each pair."""
        is_same = np.array([relation.is_same for relation in self._model.classes])
        rates = np.array([relation.rate for relation in self._model.classes])
        rates[is_same] /= rates[is_same].sum()
        each, (same, related) = np.empty((len(rates), len(pairs.levels))), np.empty((2, len(pairs.levels)))

        def weigh(span: slice) -> None:
            each[:, span] = self.log_ratios(pairs.take(span)) + np.log(rates)[:, None]
            same[span], related[span] = _log_sums(each[is_same, span]), _log_sums(each[~is_same, span])

        list(on_all_cores(weigh, spans(len(same), _PAIRS_AT_ONCE)))
        are_in_conflict = (pairs.levels[:, [field.is_decisive for field in self._model.fields]] == 0).any(axis=1)
        return ClassWeights(each, same, related, are_in_conflict)

    @staticmethod
    def odds(classes: ClassWeights, unrelated: Scores, are_copies: Flags) -> Odds:
        """Set duplicates against the rest. `unrelated` is the logarithm of the unrelated records for each duplicate."""
        odds = Odds(*np.empty((3, len(unrelated))))

        def weigh(span: slice) -> None:
            odds.apart[span] = apart = _log_sums(np.stack([classes.related[span], unrelated[span]]))
            lead = classes.same[span] - apart
            odds.evidence[span] = np.where(are_copies[span], np.maximum(lead, _COPY), lead)
            odds.related[span] = np.where(classes.are_in_conflict[span], 1, np.exp(classes.related[span] - apart))

        list(on_all_cores(weigh, spans(len(unrelated), _PAIRS_AT_ONCE)))
        return odds

    def match_weights(self, pairs: Agreement) -> Scores:
        """For each pair and field, what its level says for plain duplicates against unrelated records."""
        fields = np.arange(len(self._is_weighed))
        chances = np.maximum(pairs.log_chances, self._floors[fields, pairs.levels])
        return np.asarray((self._tables[0, fields, pairs.levels] - chances) * self._is_weighed)

    def rough_logits(self, pairs: Agreement) -> Scores:
        """In two rows, the sum of each pair's `match_weights`, and that sum if its differences count for half."""
        out = np.zeros((2, len(pairs.levels)))
        _add_weights(*pairs, self._tables[0], self._floors, self._is_weighed, out)
        return out

    def are_copies(self, pairs: Agreement, records: int) -> Flags:
        """Which pairs are equal in every field, in values too rare together for several records to have by chance."""
        out = np.empty(len(pairs.levels), np.bool_)
        _find_copies(*pairs, self._is_weighed, np.log(_BY_CHANCE / max(records, _FEWEST_RECORDS)), out)
        return out

    def are_thin(self, pairs: Agreement) -> Flags:
        """Which pairs agree in nothing but thin fields."""
        is_thin = np.array([field.is_thin for field in self._model.fields])
        levels = pairs.levels[:, ~is_thin & self._is_weighed]
        return np.asarray(~((levels > 0) & (levels <= EQUAL)).any(axis=1) & is_thin.any())


def corrected(logits: Scores, pairs: Agreement, correction: Correction | None) -> Scores:
    """The logits after a correction, if there is one."""
    if correction is None:
        return logits
    weights, seen = np.pad(correction.weights, ((0, 0), (0, 2))), logits.clip(-SUREST_LOGIT, SUREST_LOGIT)
    by_level = weights[np.arange(len(weights)), pairs.levels].sum(axis=1)
    moved = correction.slope * seen + (logits - seen) / 100 + by_level + correction.bias
    low, high = correction.reach or (-np.inf, np.inf)
    return np.where((low <= logits) & (logits <= high), moved, logits)


def _log_sums(logs: Scores) -> Scores:
    """For each column, the logarithm of the sum of the exponentials. NumPy's `logaddexp` takes five times as long."""
    if not len(logs):
        return np.full(logs.shape[1], -np.inf)
    largest = logs.max(axis=0)
    return np.asarray(largest + np.log(np.exp(logs - largest).sum(axis=0)))


def _logs(shares: Scores) -> Scores:
    """With 0 for the two levels of a missing value, which says nothing."""
    return np.concatenate([np.log(np.maximum(shares, _LEAST_SHARE)), np.zeros((*shares.shape[:-1], 2))], axis=-1)


@kernel
def _transpose(values: Similarities, borders: Similarities, levels: NDArray[np.int8], chances: Similarities) -> None:
    for start in range(0, len(levels), 256):  # so that what is written stays in the cache
        for field in range(levels.shape[1]):
            for pair in range(start, min(start + 256, len(levels))):
                alike, chance, level = values[2 * field, pair], values[2 * field + 1, pair], 0
                for border in borders:
                    level += alike >= border
                levels[pair, field] = NEITHER if np.isnan(chance) else MISSING if np.isnan(alike) else level
                chances[pair, field] = 1 if np.isnan(chance) else chance


@kernel
def _add_weights(
    levels: NDArray[np.int8], log_chances: Similarities, shares: Scores, floors: Scores, is_weighed: Flags, out: Scores
) -> None:
    for pair in range(len(levels)):
        for field in range(levels.shape[1]):
            level = levels[pair, field]
            weight = (shares[field, level] - max(log_chances[pair, field], floors[field, level])) * is_weighed[field]
            out[0, pair] += weight
            out[1, pair] += max(weight, weight / 2)


@kernel
def _find_copies(
    levels: NDArray[np.int8], log_chances: Similarities, is_weighed: Flags, most: float, out: Flags
) -> None:
    for pair in range(len(levels)):
        equal, unequal, total = 0, 0, 0.0
        for field in range(levels.shape[1]):
            if is_weighed[field]:
                equal += levels[pair, field] == EQUAL
                unequal += levels[pair, field] != EQUAL and levels[pair, field] != NEITHER
                total += log_chances[pair, field]
        out[pair] = equal > 0 and unequal == 0 and total < most


@kernel
def _weigh(
    levels: NDArray[np.int8],
    log_chances: Similarities,
    tables: Scores,
    floors: Scores,
    differs: Flags,
    needs: Flags,
    is_weighed: Flags,
    groups: Counts,
    no_difference: float,
    hidden_difference: float,
    further_fields: float,
    out: Scores,
) -> None:
    strongest, has_needs = np.empty(len(groups)), np.zeros(len(needs), np.bool_)
    for class_ in range(len(needs)):
        has_needs[class_] = needs[class_].any()
    for pair in range(len(levels)):
        unrelated = 0.0
        strongest[:] = 0
        for field in range(len(groups)):
            level = levels[pair, field]
            if is_weighed[field] and level < MISSING:
                chance = max(log_chances[pair, field], floors[field, level])
                unrelated += chance
                weight = tables[0, field, level] - chance
                if groups[field] >= 0 and weight > 0:
                    unrelated += (1 - further_fields) * min(weight, strongest[groups[field]])
                    strongest[groups[field]] = max(weight, strongest[groups[field]])
        for class_ in range(len(tables)):
            total, lacking = 0.0, no_difference * has_needs[class_]
            for field in range(len(groups)):
                level, share = levels[pair, field], tables[class_, field, levels[pair, field]]
                if needs[class_, field, level]:
                    lacking = max(lacking, hidden_difference * (level == MISSING))
                if differs[class_, field]:
                    chance = log_chances[pair, field]
                    total += max(chance, share) if level else min(chance, share)
                elif is_weighed[field]:
                    total += share
            out[pair, class_] = total - unrelated + lacking
