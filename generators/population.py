"""The truth behind the client records: who is one person, who lives together, and where."""

from typing import NamedTuple

import numpy as np

from erbench.generators.chance import Chance, Numbers

# Weights of 1, 2, 3, ...
RECORDS_OF_A_PERSON = (44, 28, 14, 7, 3, 2, 1, 1)
PERSONS_OF_A_HOUSEHOLD = (42, 32, 14, 8, 4)
HOUSEHOLDS_OF_A_BUILDING = (93, 4, 2, 1)
BUILDINGS_OF_A_STREET = (88, 9, 3)

_STREETS_OF_A_DISTRICT = 8192


class Subjects(NamedTuple):
    """For each record, the numbers of what it is about."""

    person: Numbers
    household: Numbers
    building: Numbers
    street: Numbers


class Population:
    """Records in a row, each next to the others of its person, household, building and street.

    One district is drawn and then repeated under new numbers. So memory is constant, and entity sizes do not drift
    with the number of records.
    """

    def __init__(self, seed: int) -> None:
        levels = [np.arange(_STREETS_OF_A_DISTRICT)]
        for weights in (BUILDINGS_OF_A_STREET, HOUSEHOLDS_OF_A_BUILDING, PERSONS_OF_A_HOUSEHOLD, RECORDS_OF_A_PERSON):
            sizes = 1 + Chance(seed, levels[0]).weighted(weights, f"size at level {len(levels)}")
            levels = [np.arange(sizes.sum()), *(np.repeat(level, sizes) for level in levels)]
        self._district = levels[1:]

    def subjects(self, records: Numbers) -> Subjects:
        district, record = np.divmod(records, len(self._district[0]))
        return Subjects(*(district * (level[-1] + 1) + level[record] for level in self._district))

    def neighbours(self, subjects: Subjects, chance: Chance, topic: str) -> Subjects:
        """Someone else in the same district."""
        size = len(self._district[0])
        return self.subjects(subjects.street // _STREETS_OF_A_DISTRICT * size + chance.below(size, topic))
