"""R-Swoosh (Benjelloun et al.): match and merge whole records, until no two match."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from erbench.algorithms import Closure, algorithm
from erbench.algorithms.swoosh_records import DistinctTuples, Record, components_of, load_records, merge
from erbench.core.progress import track
from erbench.features.user_code import UserCode
from erbench.rules import Rules
from erbench.source import Source

R = TypeVar("R")


def swoosh(records: Iterable[R], match: Callable[[R, R], bool], merge: Callable[[R, R], R]) -> list[R]:
    """The merge closure, for any match and merge that meet the ICAR conditions. Quadratic in the records.

    No two records of `resolved` (the paper's I') match. A record that finds a buddy there takes it out, and the
    merged record is tried again, since it may match records that the newcomer alone did not.
    """
    resolved: list[R] = []
    for current in records:
        while (buddy := next((n for n, other in enumerate(resolved) if match(current, other)), None)) is not None:
            current = merge(current, resolved.pop(buddy))
        resolved.append(current)
    return resolved


@algorithm(runs_black_box=True)
def r_swoosh(rules: Rules, source: Source) -> Closure:
    """Resolve by R-Swoosh: compare each record with those resolved so far, merge on a match, and try again.

    It uses no blocking, so the cost is quadratic in the records, which are all in memory. Match and merge come from the
    features, or from the rule file's `pair` if it has one.
    """
    if rules.pair:
        return _by_the_users_pair(rules.pair, source)
    records, distinct_tuples = load_records(source)
    tests = [_test_of(distinct) for distinct in distinct_tuples]
    pairs = 0

    def match(one: Record, other: Record) -> bool:
        nonlocal pairs
        pairs += 1
        for apart, ones, others in zip(tests, one.values, other.values, strict=True):  # noqa: SIM110 - the inner loop
            if not apart(ones, others):
                return True
        return False

    resolved = swoosh(track(records, "Matching and merging", len(records)), match, merge)
    comparisons = pairs + sum(distinct.comparisons for distinct in distinct_tuples)
    return Closure(components_of(resolved, len(records)), comparisons, {"merges": len(records) - len(resolved)})


def _by_the_users_pair(code: UserCode, source: Source) -> Closure:
    """Their records are a black box, so each one's members are kept beside it."""
    pairs = 0
    with code.calling() as user:
        cells = (record for batch in source.batches() for record in batch.records(code.columns()))
        records = [(user.record(record), Record([number], [])) for number, record in enumerate(cells)]

        def match(one: tuple[Any, Record], other: tuple[Any, Record]) -> bool:
            nonlocal pairs
            pairs += 1
            return bool(user.match(one[0], other[0]))

        resolved = swoosh(
            track(records, "Matching and merging", len(records)),
            match,
            lambda one, other: (user.merge(one[0], other[0]), merge(one[1], other[1])),
        )
    components = components_of((members for _, members in resolved), len(records))
    return Closure(components, pairs, {"merges": len(records) - len(resolved)})


def _test_of(distinct: DistinctTuples) -> Callable[[set[int], set[int]], bool]:
    """Whether no value of one set matches a value of the other."""
    if distinct.feature.decisive:
        return set.isdisjoint

    @cache  # a feature matches in batches, and a call for each pair of records would drown the algorithm's own cost
    def partners(value: int) -> frozenset[int]:
        return frozenset(distinct.matching(value, range(len(distinct))))

    return lambda ones, others: all(partners(value).isdisjoint(others) for value in ones)
