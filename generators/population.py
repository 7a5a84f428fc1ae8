"""The truth behind the client records: who is one person, who lives together, and where."""

from typing import NamedTuple

import numpy as np

from erbench.generators.rng import Numbers, Rng
from erbench.generators.sizes import Sizes

# Weights of 1, 2, 3, ...
RECORDS_OF_A_PERSON = (44, 28, 14, 7, 3, 2, 1, 1)
PERSONS_OF_A_HOUSEHOLD = (42, 32, 14, 8, 4)
HOUSEHOLDS_OF_A_BUILDING = (93, 4, 2, 1)
BUILDINGS_OF_A_STREET = (88, 9, 3)

FLATS_OF_A_BLOCK = range(5, 257)
"""The probability of each falls with its square. The households that this joins leave the paper's 2.9M in case 7."""

_STREETS_OF_A_DISTRICT = 8192
_DISTRICTS_OF_A_REGION = 5
"""The last of them is a town."""


class Subjects(NamedTuple):
    """For each record, the numbers of its true person, household, building and street."""

    person: Numbers
    household: Numbers
    building: Numbers
    street: Numbers


class Population:
    """Records in a row, each next to the others of its person, household, building and street.

    One district is drawn and then repeated under new numbers. So memory is constant, and entity sizes do not drift
    with the number of records. Every fifth district is a town. There, each stretch of 256 households starts with a
    block of flats, whose size is drawn anew, and whose households all live in the building of the first.
    """

    def __init__(self, seed: int, sizes: Sizes | None = None, records: int = 0) -> None:
        levels = [np.arange(_STREETS_OF_A_DISTRICT)]
        for weights in (BUILDINGS_OF_A_STREET, HOUSEHOLDS_OF_A_BUILDING, PERSONS_OF_A_HOUSEHOLD):
            counts = 1 + Rng(seed, levels[0]).weighted(weights, f"size at level {len(levels)}")
            levels = [np.arange(counts.sum()), *(np.repeat(level, counts) for level in levels)]
        persons = Rng(seed, levels[0])
        counts = sizes.draw(persons) if sizes else 1 + persons.weighted(RECORDS_OF_A_PERSON, "size at level 4")
        self._district, self._ends, self._giant = levels, np.cumsum(counts), sizes.giant(records) if sizes else 0
        self._seed = seed

    def subjects(self, records: Numbers) -> Subjects:
        """The person, household, building and street of each of these records."""
        return self._subjects(np.maximum(records - self._giant, 0))

    def neighbours(self, subjects: Subjects, rng: Rng, topic: str) -> Subjects:
        """For each subject, that of a record drawn at random from the same district."""
        size = int(self._ends[-1])
        return self._subjects(subjects.street // _STREETS_OF_A_DISTRICT * size + rng.below(size, topic))

    def offices(self, subjects: Subjects) -> Numbers:
        """The number of each subject's sales office. A region has one for its rural districts, and many in its town."""
        region, district = np.divmod(subjects.street // _STREETS_OF_A_DISTRICT, _DISTRICTS_OF_A_REGION)
        in_town = 2 * (subjects.household // FLATS_OF_A_BLOCK[-1]) + 1
        return np.where(district + 1 == _DISTRICTS_OF_A_REGION, in_town, 2 * region)

    def flats(self, households: Numbers) -> Numbers:
        """For each household, the number from 1 of its flat, or 0 if it lives in no block of flats."""
        district, household = np.divmod(households, self._district[1][-1] + 1)
        place, sizes = household % FLATS_OF_A_BLOCK[-1], np.array(FLATS_OF_A_BLOCK)
        size = sizes[Rng(self._seed, households - place).weighted(1 / sizes**2, "flats of the block")]
        return np.where(((district + 1) % _DISTRICTS_OF_A_REGION == 0) & (place < size), place + 1, 0)

    def _subjects(self, records: Numbers) -> Subjects:
        district, record = np.divmod(records, self._ends[-1])
        person = np.searchsorted(self._ends, record, side="right")
        households = self._district[1]
        flats = self.flats(district * (households[-1] + 1) + households[person])
        host, in_block = person.copy(), flats > 0
        host[in_block] = np.searchsorted(households, households[person[in_block]] - flats[in_block] + 1)
        levels = zip(self._district, (person, person, host, host), strict=True)
        return Subjects(*(district * (level[-1] + 1) + level[whose] for level, whose in levels))
