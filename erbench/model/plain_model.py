"""The oracle's definition of `model`: docs/model.md in plain Python, one pair at a time.

It shares with the fast code the reading of cells into fields and tokens, and which record of a pair stands first.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.digests import FACTORS, digest_texts
from erbench.model.blocking_keys import END_LENGTH, Part
from erbench.model.frozen_model import FieldStatistics, FrozenModel, TokenStatistics
from erbench.model.levels import EQUAL, LEVELS
from erbench.model.mixture import ClassModel
from erbench.model.plain_measures import PLAIN_MEASURES, Tokens, coverage, spelling, wording
from erbench.model.roles.field_comparison import LONGEST_SPELT_TITLE
from erbench.model.roles.field_kinds import WHOLE_RECORD, RoleField
from erbench.model.roles.field_table import FieldTexts
from erbench.model.roles.priors import PRIORS
from erbench.model.roles.relations import ADDRESS
from erbench.values.tokens import hashed_words, joined_words

_Record = dict[RoleField, tuple[str | None, ...]]
_CLOSE = EQUAL - 1


class _Seen(NamedTuple):
    """How a pair agrees in a field that at least one of the two has. The level is None if only one has."""

    level: int | None
    log_chance: float
    similarity: float = 0


class PlainModel:
    """A frozen model over some records, which are numbered through the batches of `texts`."""

    def __init__(
        self,
        model: FrozenModel,
        least: float,
        for_closure: bool,
        texts: Sequence[FieldTexts],
        packed: Sequence[pa.LargeStringArray],
    ) -> None:
        self._model, self._least, self._fields = model, least, model.fields
        self._corrections = model.mixture.correction, model.for_closure if for_closure else None
        self._statistics = dict(zip(self._fields, model.statistics, strict=True))
        self._known_tokens: dict[tuple[RoleField, str], Tokens] = {}
        self._records: list[_Record] = [
            dict(zip(batch, row, strict=True))
            for batch in texts
            for row in zip(*(zip(*columns, strict=True) for columns in batch.values()), strict=True)
        ]
        self._ranks = [rank for records in packed for rank in digest_texts(records)[:, 0].tolist()]
        self._keys = [
            {
                (number, *own)
                for number, key in enumerate(model.keys)
                for own in product(*(self._part(p, r) for p in key))
            }
            for r in self._records
        ]
        self._match_themselves = [self._holds(number, number) for number in range(len(self._records))]

    def matches(self, one: int, other: int) -> bool:
        """Whether two records share a key and reach the threshold, and each would do so with its own copy."""
        return self._match_themselves[one] and self._match_themselves[other] and self._holds(one, other)

    def logit(self, one: int, other: int) -> float:
        """The logit that two records are of one entity."""
        model, (a, b) = self._model, (self._records[n] for n in sorted((one, other), key=self._ranks.__getitem__))
        seen = {at: own for at, field in enumerate(self._fields) if (own := self._compare(field, a, b))}
        weighed = {at: own for at, own in seen.items() if self._fields[at].kind != WHOLE_RECORD}
        cosine = seen.get(len(self._fields) - 1, _Seen(None, 0)).similarity
        unrelated = np.interp(cosine, np.linspace(0, 1, len(model.unrelated)), model.unrelated)
        apart, same = [float(unrelated) + self._log_unrelated(weighed)], list[float]()
        of_duplicates = sum(own.rate for own in model.mixture.classes if own.is_same)
        for pairs in model.mixture.classes:
            rate = pairs.rate / of_duplicates if pairs.is_same else pairs.rate
            (same if pairs.is_same else apart).append(math.log(rate) + self._log_likelihood(pairs, weighed))
        evidence = float(np.logaddexp.reduce(same) - np.logaddexp.reduce(apart))
        is_rare = sum(own.log_chance for own in weighed.values()) < math.log(5 / model.population)
        if weighed and is_rare and all(own.level == EQUAL for own in weighed.values()):
            evidence = max(evidence, 15)
        logit = evidence + math.log(max(rates[0][0] for rates in model.partner_rates))
        are_equal = all(own.level == EQUAL for own in seen.values())
        for correction in filter(None, self._corrections[: 1 if are_equal else 2]):
            within = min(max(logit, -12), 12)
            by_level = sum(correction.weights[at][own.level] for at, own in seen.items() if own.level is not None)
            logit = correction.slope * within + (logit - within) / 100 + by_level + correction.bias
        return logit

    def _holds(self, one: int, other: int) -> bool:
        if self._keys[one].isdisjoint(self._keys[other]) or self._least >= 1:
            return False
        return self.logit(one, other) >= math.log(self._least / (1 - self._least))

    def _log_unrelated(self, seen: dict[int, _Seen]) -> float:
        mixture, total, groups = self._model.mixture, 0.0, dict[str, list[float]]()
        for at, (level, log_chance, _) in seen.items():
            if level is not None:
                total += (chance := max(log_chance, _log(mixture.fields[at].least_chance[level])))
                weight = _log(mixture.classes[0].agreement[at][level]) - chance
                if mixture.fields[at].group and weight > 0 and self._fields[-1].kind != WHOLE_RECORD:
                    groups.setdefault(mixture.fields[at].group, []).append(weight)
        total += sum(0.7 * (sum(weights) - max(weights)) for weights in groups.values())
        address = [own.level for at, own in seen.items() if self._fields[at].kind in ADDRESS and own.level is not None]
        are_sites = any(own.name == "branch" for own in mixture.classes)
        return total - 6 * (are_sites and len(address) > 1 and min(address) >= _CLOSE)

    def _log_likelihood(self, pairs: ClassModel, seen: dict[int, _Seen]) -> float:
        total, can_differ = 0.0, not any(pairs.differs)
        for at, (level, log_chance, _) in seen.items():
            if level is None:
                can_differ |= pairs.differs[at] and not self._fields[at].kind.endswith("in title")
            elif pairs.differs[at]:
                total += (max if level else min)(log_chance, _log(pairs.agreement[at][level]))
                can_differ |= level < _CLOSE or (level == _CLOSE and pairs.agreement[at][level] > 0.04)
            else:
                total += _log(pairs.agreement[at][level])
        return total - 6 * (not can_differ)

    def _compare(self, field: RoleField, one: _Record, other: _Record) -> _Seen | None:
        lefts, rights, statistics = one[field], other[field], self._statistics[field]
        if field.kind == WHOLE_RECORD:
            lefts, rights = (own if self._tokens(field, own[0]) else (None,) for own in (lefts, rights))
        if not any((*lefts, *rights)):
            return None
        ours, theirs = _counterpart(field, one), _counterpart(field, other)
        if (
            ((theirs and lefts[0] == theirs) or (ours and ours == rights[0]))
            and lefts[0] != rights[0]
            and ours != theirs
        ):
            rights = (theirs, *rights[1:])
        pairs = [(a, b) for a, b in product(lefts, rights) if a and b]
        if not pairs:
            return _Seen(None, 0)
        alike = [np.float32(1 if a == b else self._similarity(field, a, b, one, other)) for a, b in pairs]
        level = sum(bool(max(alike) >= np.float32(border)) for border in LEVELS)
        commoner = max(statistics.counts.get(value, 0) for value in pairs[alike.index(max(alike))])
        chance = PRIORS[field.kind].chance + max(commoner - 1 - (level == EQUAL), 0) / self._model.counted
        chance = chance if level == EQUAL else max(statistics.chances[level], chance / 10)
        return _Seen(level, math.log(min(chance, 1)), float(max(alike)))

    def _similarity(self, field: RoleField, a: str, b: str, one: _Record, other: _Record) -> Any:
        if not (statistics := self._statistics[field].tokens):
            return PLAIN_MEASURES.get(field.kind, spelling)(a, b)
        ours, theirs = self._tokens(field, a), self._tokens(field, b)
        if field.kind == WHOLE_RECORD:
            norms = [max(math.hypot(*own.values()), statistics.least_norm) for own in (ours, theirs)]
            return min(sum(ours[token] * theirs.get(token, 0) for token in ours) / math.prod(norms), 0.99)
        if field.kind == "organisation":
            ours, theirs = ({token: weight // 2 + 128 for token, weight in own.items()} for own in (ours, theirs))
            return wording(coverage(ours, theirs), coverage(theirs, ours), spelling(a, b, 10))
        if field.kind in ("title", "code in title"):
            records = [self._tokens(self._fields[-1], record[self._fields[-1]][0]) for record in (one, other)]
            by_spelling = spelling(a[:LONGEST_SPELT_TITLE], b[:LONGEST_SPELT_TITLE]) if field.kind == "title" else 0
            return wording(coverage(ours, records[1]), coverage(theirs, records[0]), by_spelling)
        smaller, larger = sorted([coverage(ours, theirs), coverage(theirs, ours)])
        return min(0.85 * larger + 0.15 * smaller, np.float32(0.99))

    def _tokens(self, field: RoleField, text: str | None) -> Tokens:
        if (field, text := text or "") not in self._known_tokens:
            words = pl.Series([text]) if field.kind == WHOLE_RECORD else joined_words(pl.DataFrame([[text]]))
            self._known_tokens[field, text] = _weighted(hashed_words(words)[1].tolist(), self._statistics[field])
        return self._known_tokens[field, text]

    def _part(self, part: Part, record: _Record) -> set[str | int]:
        [field], taken = [field for field in self._fields if field.name == part[0]], part[1]
        if isinstance(taken, int):
            tokens = self._tokens(field, record[field][0])
            return set(sorted(tokens, key=lambda token: (_drawn(token, taken) / tokens[token] ** 2, token))[:1])
        values = filter(None, [*record[field], _counterpart(field, record) if taken == "either" else None])
        cut = {"start": slice(END_LENGTH), "end": slice(-END_LENGTH, None)}.get(taken, slice(None))
        return {value[cut] for value in values}


def _counterpart(field: RoleField, record: _Record) -> str | None:
    kind = {"given name": "family name", "family name": "given name"}.get(field.kind)
    return next((values[0] for other, values in record.items() if other.kind == kind), None)


def _weighted(entries: list[int], statistics: FieldStatistics) -> Tokens:
    known: TokenStatistics | None = statistics.tokens
    assert known
    records = known.records + 10
    rarities = (
        math.log(records / known.counts.get(entry // 256, 2)) * (1 / math.log(records / 2)) for entry in entries
    )
    return {entry // 256: max(int(entry % 256 * own), 1) for entry, own in zip(entries, rarities, strict=True)}


def _drawn(token: int, number: int) -> int:
    word = token + 1 + (number << 32)
    for factor in map(int, FACTORS):
        word = word * factor % 2**64 ^ word * factor >> 64
    return word >> 40


def _log(share: float) -> float:
    return math.log(max(share, 1e-12))
