"""The contract of a feature (Molnár §4), tried on all pairs of some records' tuples."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Flags
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import BlockPairs
from erbench.features import Batch, Feature
from erbench.features.conditions.python import Python, decode
from erbench.features.conjunction import conditions_of
from erbench.features.index_choice import candidates_among
from erbench.features.laws.verdict import Verdict

_MOST_TUPLES = 4000
Describe = Callable[[int], str]


def check_feature(feature: Feature, batches: Sequence[Batch]) -> Iterator[Verdict]:
    """Yield verdicts on whether a feature is reflexive and symmetric, and whether any plan's keys lose a match.

    All pairs of up to 4,000 distinct tuples are tried. The user's own functions are tried by themselves too, where no
    other condition can hide a fault.
    """
    for condition in conditions_of(feature) or ():
        if isinstance(condition, Python):
            yield from _check_functions(condition, batches)
    of_batches = [feature.values(batch) for batch in batches]
    digests = np.concatenate([values.digests for values in of_batches])
    kept = np.unique(first_equal(digests))[:_MOST_TUPLES]
    tuples = pa.concat_arrays([values.tuples for values in of_batches]).take(kept)
    records = [(batch, row) for batch, values in zip(batches, of_batches, strict=True) for row in values.rows]

    @cache
    def describe(at: int) -> str:
        batch, row = records[kept[at]]
        return repr(feature.describe(batch.take([row]), digests[kept[at]]))

    matches = _matrix(lambda ones, others: feature.match_at(tuples, ones, others), len(tuples))
    blocks = (candidates_among(feature.planned(plan).keys(tuples)) for plan in feature.plans(tuples))
    found_by = [_found(feature.sifted(tuples, candidates), len(tuples)) for candidates in blocks]
    yield from _verdicts(feature.name, matches, np.logical_and.reduce(found_by), describe)


def _check_functions(condition: Python, batches: Sequence[Batch]) -> Iterator[Verdict]:
    values = pa.concat_arrays([condition.all_values(batch).tuples for batch in batches]).unique()[:_MOST_TUPLES]
    matches = _matrix(lambda ones, others: condition.holds(values, ones, others), len(values))
    is_tried = _found(candidates_among(condition.keys(values, {})), len(values))
    texts = [repr(decode(text)) for text in values.to_pylist()]
    # Beside another condition, two records with one value are found only through its keys.
    np.fill_diagonal(is_tried, np.isin(np.arange(len(values)), condition.keys(values, {}).owners))
    return _verdicts(condition.code.name, matches, is_tried, texts.__getitem__)


def _matrix(holds: Callable[..., Flags], count: int) -> Flags:
    rows = np.array_split(np.arange(count * count), count * count // 500_000 + 1)
    fits = [holds(*np.array(np.divmod(pairs, max(count, 1)), np.int32)) for pairs in rows]
    return np.concatenate(fits).reshape(count, count)


def _found(candidates: BlockPairs, count: int) -> Flags:
    """Which pairs are candidates. Equal tuples need no key."""
    is_tried = np.eye(count, dtype=np.bool_)
    for chunk in candidates.chunks():
        is_tried[candidates.listed(chunk)] = True
    return is_tried | is_tried.T


def _verdicts(subject: str, matches: Flags, is_tried: Flags, describe: Describe) -> Iterator[Verdict]:
    def smallest(faults: Flags, sentence: str) -> str | None:
        ones, others = np.nonzero(faults)
        if not len(ones):
            return None
        lengths = np.zeros(len(faults))
        for at in np.union1d(ones, others).tolist():
            lengths[at] = len(describe(at))
        best = np.argmin(lengths[ones] + lengths[others])
        return sentence.format(describe(int(ones[best])), describe(int(others[best])))

    itself = np.eye(len(matches), dtype=np.bool_)
    pairs = int(np.triu(matches | matches.T, 1).sum())
    yield Verdict(subject, "reflexive", len(matches), smallest(itself & ~matches, "{} does not match itself"))
    yield Verdict(subject, "symmetric", pairs, smallest(matches & ~matches.T, "{} matches {}, but not the reverse"))
    yield Verdict(
        subject, "no match lost", pairs, smallest(matches & ~is_tried, "{} matches {}, but they share no key")
    )
