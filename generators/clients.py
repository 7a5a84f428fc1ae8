"""Client records like those of Molnár's insurer (§7.1), with the true person and household of each."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.kernels import Flags
from erbench.errors import InputError
from erbench.generators.population import Population, Subjects
from erbench.generators.rng import Numbers, Rng, permuted
from erbench.generators.sizes import Sizes
from erbench.generators.vocabulary import TYPO_KINDS, Vocabulary, vocabularies

SYSTEMS = {"life": 35, "motor": 35, "web": 30}
DUMMY_PHONES = (202222222, 201111111, 200000000, 201234567, 209999999)
"""Those of the first sales office. Each other one adds its number to them."""

TYPO = 0.02
"""The probability of a typo in each word of a name, each street and each number."""
DUMMY_PHONE = 0.004
FORMER_ADDRESS = 0.08
PARENTS_ADDRESS = 0.004

MOST_RECORDS = 400_000_000
"""Past this, households would have to share phone numbers."""
_ZIPS = 90_000


class Clients:
    """A shuffled file of `size` records, any rows of which can be made on demand."""

    def __init__(self, size: int, seed: int, mean_size: float | None = None, sizes: str | None = None) -> None:
        """`mean_size` is the mean number of records of a person, and `sizes` their distribution, one of `SHAPES`."""
        shape = (
            None
            if mean_size is None and sizes is None
            else Sizes(sizes or "uniform", 2 if mean_size is None else mean_size)
        )
        if not 0 <= size <= (most := MOST_RECORDS // 3 if shape else MOST_RECORDS):
            raise InputError(f"records: give a number from 0 to {most:,}. Replicas make more.")
        self.size, self._seed, self._in_chains = size, seed, sizes == "chains"
        self._population, self._words = Population(seed, shape, size), vocabularies()

    def rows(self, numbers: Numbers) -> pa.Table:
        """The records at these positions, as text, with the truth in the columns `person` and `household`."""
        records = permuted(numbers, self.size, self._seed, "order")
        subjects, record = self._population.subjects(records), Rng(self._seed, records)
        system = record.weighted(list(SYSTEMS.values()), "system")
        is_life, is_motor = system == 0, system == 1
        # The motor system is the old one, which knows only capitals.
        columns = {
            "id": _digits(numbers + 1),
            "system": pa.array(list(SYSTEMS)).take(system),
            **self._names(subjects, record, capitals=is_motor),
            **self._codes(subjects, record, is_life, is_motor),
            **self._phones(subjects, record),
            **self._addresses(subjects, record, capitals=is_motor),
            "person": _joined("", "P", _digits(subjects.person)),
            "household": _joined("", "H", _digits(subjects.household)),
        }
        return pa.table(columns | self._links(records, subjects) if self._in_chains else columns)

    def _links(self, records: Numbers, subjects: Subjects) -> dict[str, pa.Array]:
        """Under case 1, a record shares one number with the record before it, another with the next, and no more."""
        places = records + 2 * subjects.person  # a gap between persons
        nothing = dict.fromkeys(("mother_name", "life_code", "motor_code"), pa.nulls(len(records), pa.string()))
        ssn = 10**8 + permuted(places // 2, 8 * 10**8, self._seed, "ssn")
        tax_number = 8 * 10**9 + permuted((places + 1) // 2, 10**9, self._seed, "tax number")
        return {**nothing, "ssn": _digits(ssn), "tax_number": _digits(tax_number)}

    def _names(self, subjects: Subjects, record: Rng, capitals: Flags) -> dict[str, pa.Array]:
        person, household = Rng(self._seed, subjects.person), Rng(self._seed, subjects.household)
        female, male, family = self._words.female, self._words.male, self._words.family

        def written(vocabulary: Vocabulary, words: Numbers, topic: str) -> pa.Array:
            return vocabulary.render(words, capitals, _typos(record, topic))

        is_woman = person.happens(0.5, "woman")
        given = pc.if_else(
            is_woman,
            written(female, female.draw(person, "given name"), "given name"),
            written(male, male.draw(person, "given name"), "given name"),
        )
        born_as, shared = family.draw(person, "family name at birth"), family.draw(household, "family name")
        shares_name = person.happens(0.85, "has the household's name")
        is_married = is_woman & shares_name & person.happens(0.6, "took her husband's name")
        before_wedding = is_married & record.happens(0.2, "before the wedding")
        family_name = written(family, np.where(shares_name & ~before_wedding, shared, born_as), "family name")
        maiden_name = _joined(" ", given, written(family, born_as, "maiden name"))
        mother_name = _joined(
            " ",
            written(female, female.draw(person, "mother's given name"), "mother's given name"),
            written(family, family.draw(person, "mother's family name"), "mother's family name"),
        )
        mother_name = pc.if_else(record.happens(0.01, "mother unknown"), "unknown", mother_name)
        days = person.below(75 * 365, "birth date") - 40 * 365 + _typos(record, "birth date")  # 1930 to 2004
        return {
            "name": _joined(" ", given, family_name),
            "family_name": family_name,
            "maiden_name": _only(is_married & ~before_wedding & record.happens(0.8, "has maiden name"), maiden_name),
            "birth_date": _only(record.happens(0.95, "has birth date"), pa.array(days.astype("M8[D]")).cast("string")),
            "mother_name": _only(record.happens(0.85, "has mother's name"), mother_name),
        }

    def _codes(self, subjects: Subjects, record: Rng, is_life: Flags, is_motor: Flags) -> dict[str, pa.Array]:
        def number(first: int, count: int, topic: str) -> pa.Array:
            return _digits(first + permuted(subjects.person, count, self._seed, topic) + 10 * _typos(record, topic))

        ssn = pc.if_else(record.happens(0.01, "ssn not given"), "N/A", number(10**8, 8 * 10**8, "ssn"))
        return {
            "ssn": _only(record.happens(0.6, "has ssn"), ssn),
            "tax_number": _only(record.happens(0.5, "has tax number"), number(8 * 10**9, 10**9, "tax number")),
            "life_code": _only(is_life, _joined("", "L", number(10**8, 8 * 10**8, "life code"))),
            "motor_code": _only(is_motor, _joined("", "M", number(10**8, 8 * 10**8, "motor code"))),
        }

    def _phones(self, subjects: Subjects, record: Rng) -> dict[str, pa.Array]:
        landline = 10**8 + permuted(subjects.household, 10**8, self._seed, "landline")
        mobile = 3 * 10**8 + permuted(subjects.person, 5 * 10**8, self._seed, "mobile")
        phone = np.where(record.happens(0.25, "gave the mobile as phone"), mobile, landline)
        dummy = np.take(DUMMY_PHONES, record.weighted((8, 4, 2, 1, 1), "which dummy"))
        dummy += self._population.offices(subjects)
        phone = np.where(record.happens(DUMMY_PHONE, "dummy phone"), dummy, phone)
        return {
            "phone": _only(record.happens(0.6, "has phone"), _joined(" ", "+36", _digits(phone))),
            "mobile": _only(record.happens(0.5, "has mobile"), _joined(" ", "+36", _digits(mobile))),
        }

    def _addresses(self, subjects: Subjects, record: Rng, capitals: Flags) -> dict[str, pa.Array]:
        """Some records are from before a move. Letters go home, or else to the parents, as in Molnár's Fig. 1."""
        parents = self._population.neighbours(subjects, Rng(self._seed, subjects.person), "parents")
        moved = record.happens(FORMER_ADDRESS, "before the move")
        to_parents = record.happens(PARENTS_ADDRESS, "letters go to the parents")
        # Even numbers are where people live now. Each household's former home is alone in an odd street.
        home = Subjects(*(np.where(moved, 2 * subjects.household + 1, 2 * level) for level in subjects))
        postal = Subjects(*(2 * np.where(to_parents, *levels) for levels in zip(parents, subjects, strict=True)))
        has_home = record.happens(0.97, "has address")
        has_postal = to_parents | record.happens(0.25, "has postal address")
        return {
            f"{prefix}{part}": _only(present, cells)
            for prefix, place, present in (("", home, has_home), ("postal_", postal, has_postal))
            for part, cells in self._address(place, capitals, _typos(record, f"{prefix}street")).items()
        }

    def _address(self, place: Subjects, capitals: Flags, typos: Numbers) -> dict[str, pa.Array]:
        streets, cities = self._words.street, self._words.city
        # No two streets share both postal code and name.
        name, zip_code = np.divmod(permuted(place.street, _ZIPS * len(streets), self._seed, "street"), _ZIPS)
        # Buildings of a street, and households of a building, have consecutive numbers: so these differ too.
        house = 1 + (place.building // 2 + Rng(self._seed, place.street).below(150, "house")) % 150
        flat = np.where(place.household % 2, 0, self._population.flats(place.household // 2))
        unit = np.where(flat, flat, 1 + place.household // 2 % 24)
        has_unit = (flat > 0) | Rng(self._seed, place.household).happens(0.4, "has a unit")
        return {
            "zip": _digits(10_000 + zip_code),
            "city": cities.render(zip_code * len(cities) // _ZIPS, capitals),
            "street": streets.render(name, capitals, typos),
            "house": _digits(house),
            "unit": _only(has_unit, _digits(unit)),
        }


def _typos(record: Rng, topic: str) -> Numbers:
    """0 for most records, else the kind of typo."""
    kinds = 1 + record.below(round(TYPO_KINDS / TYPO), f"typo in {topic}")
    return np.where(kinds <= TYPO_KINDS, kinds, 0)


def _digits(numbers: Numbers) -> pa.StringArray:
    return pa.array(numbers).cast(pa.string())


def _joined(separator: str, *parts: pa.Array | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*parts, separator)


def _only(present: Flags, cells: pa.Array) -> pa.StringArray:
    return pc.if_else(present, cells, None)
