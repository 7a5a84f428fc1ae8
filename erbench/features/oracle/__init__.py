"""The oracle's definition of a match: plain Python on strings, with no digest, key or kernel.

It repeats on purpose what the rest of this package does quickly, so that each can be held to the other. The string
measures are RapidFuzz's. Only the markers, the reading of one date or number, the folding of accents and the derived
columns are shared.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import groupby, product
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from rapidfuzz import distance

from erbench.features.batch import Batch
from erbench.features.condition import TOLERANCE, Condition
from erbench.features.conditions.bayes import Attribute, Bayes, GeneralBayes
from erbench.features.conditions.date import Date
from erbench.features.conditions.distances.distance import Distance
from erbench.features.conditions.distances.near import Near
from erbench.features.conditions.distances.within import Within
from erbench.features.conditions.jaccard import Jaccard
from erbench.features.conditions.jaro_winkler import JaroWinkler
from erbench.features.conditions.levenshtein import Levenshtein
from erbench.features.conditions.measure import Measure
from erbench.features.conditions.not_different import NotDifferent
from erbench.features.conditions.python import Python, frozen
from erbench.features.conditions.soundex import Soundex
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
from erbench.features.feature import Feature
from erbench.features.fields import Pool
from erbench.features.oracle.plain_cells import NORMAL_FORMS, Cells, Record, choices_of, days_of, parts_of, texts_of
from erbench.features.oracle.plain_distances import is_near, numbers_of, places_of
from erbench.values.folding import without_accents
from erbench.values.normal_forms import Form

PairTest = Callable[[int, int], bool]
"""Whether the records with these two numbers match. The first is the larger."""


def pair_test(feature: Feature, batches: Sequence[Batch]) -> PairTest:
    """Return a function that says whether two records match by this feature, by its plain definition.

    Records are numbered from 0 through all the `batches`, which must be the whole input.
    """
    if (conditions := conditions_of(feature)) is None:
        return _by_its_own_match(feature, batches)
    for batch in batches:
        if batch.has_lists(feature.columns) or any(isinstance(condition, Distance) for condition in conditions):
            feature.values(batch)  # for its refusals alone: of too many tuples, and of cells that could mean two things
    records = [(record, batch) for batch in batches for record in batch.cells.to_pylist()]
    pools = [_equal_values(c, records, batches) for c in conditions if isinstance(c, Equality)]
    tests = [c.plain_test(batches) or _test_of(c, records) for c in conditions if not isinstance(c, Equality)]

    def all_conditions_hold(one: int, other: int) -> bool:
        for pool in pools:  # a generator for each pair would triple the oracle's time
            if pool[one].isdisjoint(pool[other]):
                return False
        return all(holds(one, other) for holds in tests)

    return all_conditions_hold


def _equal_values(condition: Equality, records: list[Record], batches: Sequence[Batch]) -> Sequence[set[Any]]:
    if isinstance(condition, Date):
        return [days for batch in batches for days in days_of(condition, batch)]
    if isinstance(condition, Soundex):
        return [set(map(soundex, _texts(condition.pool, record))) - {""} for record in records]
    pools = [_pool(condition, *record) for record in records]
    if isinstance(condition, Bayes):
        frequencies, entities = _frequencies(pools), condition.entities * (len(records) if condition.is_share else 1)
        least = condition.least - TOLERANCE
        return [{value for value in pool if len(records) / (entities * frequencies[value]) >= least} for pool in pools]
    return pools


def _test_of(condition: Condition, records: list[Record]) -> PairTest:
    if isinstance(condition, NotDifferent):
        pools = [_pool(Equality(condition.pool), *record) for record in records]
        return lambda one, other: not (pools[one] and pools[other] and pools[one].isdisjoint(pools[other]))
    if isinstance(condition, GeneralBayes):
        return _bayes_test(condition, records)
    if isinstance(condition, Python):
        return _by_the_users_match(condition, records)
    if isinstance(condition, Within):
        numbers, most = numbers_of(condition, records), Fraction(condition.most)
        return lambda one, other: any(abs(a - b) <= most for a in numbers[one] for b in numbers[other])
    if isinstance(condition, Near):
        places = [places_of(condition, record) for record in records]
        return lambda one, other: any(is_near(condition, a, b) for a in places[one] for b in places[other])
    assert isinstance(condition, Measure)
    texts = [_texts(condition.pool, record) for record in records]
    return lambda one, other: any(is_similar(condition, a, b) for a in texts[one] for b in texts[other])


def is_similar(measure: Measure, one: str, other: str) -> bool:
    """Say whether two texts in normal form reach a measure's threshold, by RapidFuzz or by Python's sets."""
    if isinstance(measure, Levenshtein):
        return distance.Levenshtein.distance(one, other) <= measure.most_edits
    if isinstance(measure, JaroWinkler):
        return distance.JaroWinkler.similarity(one, other) >= measure.least - TOLERANCE
    assert isinstance(measure, Jaccard)
    size = measure.gram
    a, b = (
        {text[at : at + size] for at in range(max(len(text) - size + 1, 1))} if size else set(text.split(" "))
        for text in (one, other)
    )
    return len(a & b) / len(a | b) >= measure.least - TOLERANCE


def soundex(text: str) -> str:
    """Return a text's American Soundex code, such as R163, or "" if it has no letter.

    H and W do not part two equal sounds, and vowels do. A text with a letter of another script is its own code.
    """
    folded = without_accents(pl.Series([text]))[0].lower()
    if any(letter.isalpha() and letter >= "\u0370" for letter in folded):
        return text
    letters = re.sub("[^a-z]", "", folded)
    table = str.maketrans("bfpvcgjkqsxzdtlmnr", "111122222222334556")
    sounds = [sound for sound, _ in groupby((letters[:1] + re.sub("[hw]", "", letters[1:])).translate(table))]
    return letters and (letters[0].upper() + "".join(filter(str.isdigit, sounds[1:])) + "000")[:4]


def _bayes_test(model: GeneralBayes, records: list[Record]) -> PairTest:
    texts = [[_texts(attribute.pool, record) for record in records] for attribute in model.attributes]
    frequencies = [_frequencies(column) for column in texts]
    prior = 1 / (model.entities * (max(len(records), 1) if model.is_share else 1))

    def ratio(attribute: Attribute, frequency: Counter[Hashable], a: str, b: str) -> tuple[float, bool]:
        levels = (probability for measure, probability in attribute.levels if is_similar(measure, a, b))
        if probability := attribute.equal if a == b else next(levels, 0):
            return max(probability * len(records) / max(frequency[a], frequency[b]), 1), True
        return attribute.different, False

    def holds(one: int, other: int) -> bool:
        probability, agrees = prior, False
        for attribute, column, frequency in zip(model.attributes, texts, frequencies, strict=True):
            best = max(
                (ratio(attribute, frequency, *pair) for pair in product(column[one], column[other])), default=(1, False)
            )
            probability, agrees = probability * best[0], agrees or best[1]
        return agrees and probability >= model.least - TOLERANCE

    return holds


def _frequencies(pools: Iterable[Iterable[Hashable]]) -> Counter[Hashable]:
    return Counter(value for pool in pools for value in pool)


def _by_the_users_match(condition: Python, records: list[Record]) -> PairTest:
    given = [
        [{c: text or None for c, text in row.items()} for row in choices_of(condition.columns, cells, batch.markers)]
        for cells, batch in records
    ]
    with condition.code.calling("values") as values_of:
        valued = [[frozen(v) for record in rows for v in values_of(record) or () if v is not None] for rows in given]
    with condition.code.calling("match") as match:
        values = [(n, value) for n, of_record in enumerate(valued) for value in of_record if match(value, value)]
        matches = {(one, other) for one, a in values for other, b in values if other < one and match(a, b)}
    return lambda one, other: (one, other) in matches


def _texts(pool: Pool, record: Record) -> set[str]:
    """Return a record's values in a pool as the measures see them: in normal form, with their parts joined."""
    return {NORMAL_FORMS[Form.PLAIN](text) for field in pool for text in texts_of(field, record[0], record[1].markers)}


def _pool(condition: Equality, record: Cells, batch: Batch) -> set[tuple[str, ...]]:
    normal = NORMAL_FORMS[condition.form]
    values = set()
    for parts in (parts for field in condition.pool for parts in parts_of(field, record, batch.markers)):
        value = tuple(map(normal, [" ".join(filter(None, parts))] if condition.joins_parts else parts))
        if any(value):
            values.add((batch.source, *value) if condition.same_source else value)
    return values


def _by_its_own_match(feature: Feature, batches: Sequence[Batch]) -> PairTest:
    """A feature from outside has no second definition. All its pairs of tuples are compared, which checks its keys."""
    values = [feature.values(batch) for batch in batches]
    starts = np.cumsum([0, *map(len, batches)])
    owners = [start + row for start, held in zip(starts, values, strict=False) for row in held.rows]
    matches: set[tuple[int, int]] = set()
    if owners:
        tuples = pa.concat_arrays([held.tuples for held in values])
        for position, record in enumerate(owners):
            fits = feature.match(tuples.take(np.full(len(tuples), position)), tuples)
            matches.update((record, owners[other]) for other in np.flatnonzero(fits))
    return lambda one, other: (one, other) in matches
