"""What each candidate pair's fields say for each class of a mixture, against its being unrelated."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Flags, Scores, Similarities, kernel
from erbench.core.threads import on_all_cores, spans
from erbench.pipeline.classify.mixture import Mixture
from erbench.pipeline.levels import EQUAL, MISSING, levels_of
from erbench.pipeline.roles.field_kinds import WHOLE_RECORD
from erbench.pipeline.roles.relations import ADDRESS

NEITHER = MISSING + 1
"""The level of a field that neither record has. `MISSING` is for one that only one has."""
CLOSE = EQUAL - 1
_FURTHER_FIELDS = 0.3
"""The share of their evidence that the fields of a group add to its strongest."""
_NO_DIFFERENCE = -6
"""The logarithm of how seldom two entities agree in all that should tell them apart."""
_LEAST_SHARE = 1e-12


class Agreement(NamedTuple):
    """Pairs as the mixture sees them, with a row for each pair and a column for each field."""

    levels: NDArray[np.int8]
    log_chances: Similarities

    @classmethod
    def of(cls, values: Similarities) -> "Agreement":
        """From the features that `compare_by_role` gives."""
        levels = np.where(np.isnan(values[1::2]), NEITHER, levels_of(values[0::2])).astype(np.int8)
        return cls(levels.T.copy(), np.log(np.nan_to_num(values[1::2], nan=1)).T.copy())

    def take(self, rows: NDArray[np.intp] | slice) -> "Agreement":
        """The pairs at these positions."""
        return Agreement(self.levels[rows], self.log_chances[rows])


class Weigher:
    """A mixture's tables in the form in which they are applied. The whole record's cosine is left to the caller."""

    def __init__(self, model: Mixture) -> None:
        self._model, self.kinds = model, [field.kind for field in model.fields]
        self._differs = np.array([one.differs for one in model.classes])
        self._tables, self._floors = _logs(model.agreement), _logs(np.array([f.least_chance for f in model.fields]))
        self._is_weighed = np.array([kind != WHOLE_RECORD for kind in self.kinds])
        groups = [field.group if WHOLE_RECORD not in self.kinds else "" for field in model.fields]
        self._groups = np.array([groups.index(group) if group else -1 for group in groups])

    def log_ratios(self, pairs: Agreement) -> Scores:
        """For each class and pair, the logarithm of its likelihood over that of an unrelated pair."""
        out = np.empty((len(pairs.levels), len(self._differs)))
        tables = self._tables, self._floors, self._differs, self._tells_apart, self._is_weighed, self._groups

        def weigh(span: slice) -> None:
            _weigh(pairs.levels[span], pairs.log_chances[span], *tables, out[span])

        list(on_all_cores(weigh, spans(len(out), 1 << 16)))
        if any(one.name == "branch" for one in self._model.classes):  # an address is a site's key
            levels = pairs.levels[:, np.isin(self.kinds, ADDRESS)]
            out[(levels >= CLOSE).all(axis=1) & ((levels <= EQUAL).sum(axis=1) > 1)] -= _NO_DIFFERENCE
        return out.T

    def match_weights(self, pairs: Agreement) -> Scores:
        """For each pair and field, what its level says for plain duplicates against unrelated records."""
        fields = np.arange(len(self.kinds))
        chances = np.maximum(pairs.log_chances, self._floors[fields, pairs.levels])
        return np.asarray((self._tables[0, fields, pairs.levels] - chances) * self._is_weighed)

    def are_copies(self, pairs: Agreement, records: int) -> Flags:
        """Which pairs are equal in every field, in values too rare together for several records to have by chance."""
        levels, chances = (own[:, self._is_weighed] for own in pairs)
        is_rare = (levels == EQUAL).any(axis=1) & (chances.sum(axis=1) < np.log(5 / records))
        return np.asarray(((levels == EQUAL) | (levels == NEITHER)).all(axis=1) & is_rare)

    def rest_on_a_name(self, pairs: Agreement) -> Flags:
        """Which pairs agree in nothing but a person's name."""
        levels = pairs.levels[:, [not kind.endswith(" name") for kind in self.kinds] & self._is_weighed]
        return np.asarray(~((levels > 0) & (levels <= EQUAL)).any(axis=1) & ("family name" in self.kinds))

    @cached_property
    def _tells_apart(self) -> Flags:
        """By class, field and level: whether it leaves room for the difference that the class needs."""
        room = np.tile(np.arange(NEITHER + 1) < CLOSE, (*self._differs.shape, 1))
        room[:, :, CLOSE] = self._model.agreement[:, :, CLOSE] > 0.04
        room[:, :, MISSING] = [not kind.endswith("in title") for kind in self.kinds]
        return room


def _logs(shares: Scores) -> Scores:
    """With 0 for the two levels of a missing value, which says nothing."""
    return np.concatenate([np.log(np.maximum(shares, _LEAST_SHARE)), np.zeros((*shares.shape[:-1], 2))], axis=-1)


@kernel
def _weigh(
    levels: NDArray[np.int8],
    log_chances: Similarities,
    tables: Scores,
    floors: Scores,
    differs: Flags,
    tells_apart: Flags,
    is_weighed: Flags,
    groups: Counts,
    out: Scores,
) -> None:
    strongest = np.empty(len(groups))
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
                    unrelated += (1 - _FURTHER_FIELDS) * min(weight, strongest[groups[field]])
                    strongest[groups[field]] = max(weight, strongest[groups[field]])
        for class_ in range(len(tables)):
            total, must_differ, may_differ = 0.0, False, False
            for field in range(len(groups)):
                level, share = levels[pair, field], tables[class_, field, levels[pair, field]]
                if differs[class_, field]:
                    chance = log_chances[pair, field]
                    total += max(chance, share) if level else min(chance, share)
                    must_differ, may_differ = True, may_differ or tells_apart[class_, field, level]
                elif is_weighed[field]:
                    total += share
            out[pair, class_] = total - unrelated + _NO_DIFFERENCE * (must_differ and not may_differ)
