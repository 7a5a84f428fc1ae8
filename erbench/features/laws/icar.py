"""The ICAR conditions (Molnár §3.2), without which R-Swoosh's answer would depend on the order of the records."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

from erbench.features.laws.verdict import Verdict
from erbench.features.user_code import UserCode

_MOST_PAIRS = 1000
_MOST_TRIPLES = 20_000


class _Record(NamedTuple):
    name: str
    """An id, or the merge that made it, as in <1, 2>."""
    value: Any


Case = tuple[tuple[_Record, ...], str | None]
"""The records in it, and what went wrong, if anything."""


def check_pair(code: UserCode, cells: dict[str, dict[str, str | None]]) -> list[Verdict]:
    """Test a black-box match and merge for idempotence, commutativity, associativity and representativity.

    `cells` has the sample's records by id. It returns one verdict for each law.
    """
    with code.calling() as user:
        laws = _Laws(user, [_Record(name, user.record(record)) for name, record in cells.items()])
        return [
            _verdict(code.name, law.__name__, law())
            for law in (laws.idempotence, laws.commutativity, laws.associativity, laws.representativity)
        ]


class _Laws:
    """Tried on the sample's records, and on the merges of two of them. Short records come first."""

    def __init__(self, user: Any, records: list[_Record]) -> None:
        self._user, self._records = user, sorted(records, key=lambda record: len(repr(record.value)))
        self._partners = {r.name: [s for s in self._records if s is not r and self._match(r, s)] for r in self._records}
        self._pairs = list(islice(((r, s) for r in self._records for s in self._partners[r.name]), _MOST_PAIRS))
        self._merges = [self._merge(*pair) for pair in self._pairs]

    def idempotence(self) -> Iterator[Case]:
        for r in [*self._records, *self._merges]:
            if not self._match(r, r):
                yield (r,), f"{r.name} does not match itself"
            else:
                yield self._same(self._merge(r, r), r, r)

    def commutativity(self) -> Iterator[Case]:
        with_merges = ((merged, s) for merged in self._merges for s in self._records)
        either_way = (pair for r, s in with_merges for pair in ((r, s), (s, r)) if self._match(*pair))
        for r, s in [*self._pairs, *islice(either_way, _MOST_PAIRS)]:
            if not self._match(s, r):
                yield (r, s), f"{r.name} matches {s.name}, but not the reverse"
            else:
                yield self._same(self._merge(r, s), self._merge(s, r), r, s)

    def associativity(self) -> Iterator[Case]:
        for r, s, t, rs in self._triples(beside=1):
            if self._match(s, t) and self._match(rs, t) and self._match(r, st := self._merge(s, t)):
                yield self._same(self._merge(rs, t), self._merge(r, st), r, s, t)

    def representativity(self) -> Iterator[Case]:
        for r, s, t, rs in self._triples(beside=0):
            if self._match(r, t):
                fault = f"{r.name} matches {t.name}, but {rs.name} does not"
                yield (r, s, t, rs), None if self._match(rs, t) else fault

    def _triples(self, beside: int) -> Iterator[tuple[_Record, ...]]:
        """Two records that match, a third that is or matches the one at the position `beside`, and the two merged."""
        pairs = zip(self._pairs, self._merges, strict=True)
        triples = ((*pair, t, rs) for pair, rs in pairs for t in [pair[beside], *self._partners[pair[beside].name]])
        return islice(triples, _MOST_TRIPLES)

    def _match(self, one: _Record, other: _Record) -> bool:
        return bool(self._user.match(one.value, other.value))

    def _merge(self, one: _Record, other: _Record) -> _Record:
        """On copies, since a merge may change what it is given."""
        return _Record(f"<{one.name}, {other.name}>", self._user.merge(deepcopy(one.value), deepcopy(other.value)))

    @staticmethod
    def _same(one: _Record, other: _Record, *parts: _Record) -> Case:
        return (*parts, one, other), None if one.value == other.value else f"{one.name} is not {other.name}"


def _verdict(subject: str, law: str, cases: Iterator[Case]) -> Verdict:
    count, faults = 0, []
    for records, fault in cases:
        count += 1
        if fault:
            values = {record.name: repr(record.value) for record in records}
            text = f"{fault}, where " + "; ".join(f"{name} is {value}" for name, value in values.items())
            faults.append((fault.count("<"), len(text), text))
    return Verdict(subject, law, count, min(faults)[2] if faults else None)
