"""Features and algorithms as a user might write them, right and wrong."""

import os
import subprocess
import sys
import time
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from erbench.algorithms.indexed import indexed
from erbench.core.digests import digest_texts, is_missing, to_arrow
from erbench.features import Feature, Keys, Side, Values
from erbench.features.equality import Equality, EqualityFeature
from erbench.features.fields import Field, FieldPart


class OneLetterMore(Feature):
    """A similarity: equal, or equal after dropping one letter of the longer. Shortened texts only probe."""

    def __init__(self, column):
        self.name, self.columns = "one letter more", (column,)

    def values(self, batch):
        texts = batch.texts(self.columns[0])
        rows = np.flatnonzero(~is_missing(batch.digests(self.columns[0]))).astype(np.int32)
        return Values(rows, digest_texts(texts.take(rows)), texts.take(rows))

    def keys(self, tuples):
        texts = tuples.to_pylist()
        keys = [(n, text, Side.INDEX) for n, text in enumerate(texts)]
        keys += [(n, short, Side.PROBE) for n, text in enumerate(texts) for short in shortened(text)]
        owners, spelt, sides = zip(*keys, strict=True) if keys else ((), (), ())
        return Keys(np.array(owners, "i4"), digest_texts(pa.array(spelt, pa.large_string())), np.array(sides, "u1"))

    def match(self, left, right):
        pairs = zip(left.to_pylist(), right.to_pylist(), strict=True)
        return np.array([a == b or a in shortened(b) or b in shortened(a) for a, b in pairs], bool)


def shortened(text):
    return sorted({text[:at] + text[at + 1 :] for at in range(len(text))})


class Rare(EqualityFeature):
    """A frequency: equal, and held by at most half of the records."""

    needs_totals = True
    totals = None

    def count(self, batch):
        return super().values(batch).digests

    def given(self, totals):
        ready = Rare(self.name, self.conditions)
        ready.totals = totals
        return ready

    def values(self, batch):
        rows, digests, _ = super().values(batch)
        rare = self.totals.of(digests) <= self.totals.records / 2
        return Values(rows[rare], digests[rare], to_arrow(digests[rare]))


def forgets_a_feature(rules, source):
    source.rules = replace(rules, features=rules.features[:-1])
    return indexed(source.rules, source)


def hangs(rules, source):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(os.environ["PID_FILE"]).write_text(f"{os.getpid()} {child.pid}")
    time.sleep(600)


def hangs_once(rules, source):
    if not Path(os.environ["PID_FILE"]).exists():
        hangs(rules, source)
    return indexed(rules, source)


def hoards(rules, source):
    hoard = np.ones(1_000_000_000, np.uint8)
    time.sleep(60)
    return hoard


def crashes(rules, source):
    raise RuntimeError("<script>document.title = 'run'</script>")


class Mishap(EqualityFeature):
    """Equality, but the first task to run it leaves a mark, and then fails or hangs."""

    def __init__(self, column, mark, hangs=False):
        super().__init__(column, [Equality((Field((FieldPart(column),)),))])
        self.mark, self.hangs = Path(mark), hangs

    def values(self, batch):
        try:
            with self.mark.open("x") as mark:
                mark.write(f"{os.getpid()} {os.getpgid(0)} {os.getsid(0)}")
        except FileExistsError:
            return super().values(batch)
        time.sleep(600 if self.hangs else 0)
        raise RuntimeError("a passing fault")


class SameLetters:
    """The user's own feature: anagrams."""

    columns = ("a", "b")

    def values(self, record):
        return [text for text in record.values() if text]

    def keys(self, value):
        return [frozenset(value)]

    def match(self, one, other):
        return sorted(one) == sorted(other)


def by_first_letter(records, matches):
    """The user's own split. It uses all that it is given, so that a difference in that would show."""
    strong = {record for match in matches if match.weight > 0.9 for record in match[:2]}
    parts = {}
    for record, cells in records.items():
        parts.setdefault(((cells["a"] or "")[:1], record in strong), []).append(record)
    return parts.values()


by_first_letter.columns = ["a"]


class Fragile(SameLetters):
    def match(self, one, other):
        return one == other or 1 / 0


class LossyIndex(SameLetters):
    def keys(self, value):
        return [value[0]]


class OneSided(LossyIndex):
    def match(self, one, other):
        return other.startswith(one)


class NeverItself(SameLetters):
    def match(self, one, other):
        return one != other and super().match(one, other)


class Union:
    """A match and merge pair that meets the ICAR conditions. Each of its subclasses breaks just one."""

    columns = ("a", "b")

    def record(self, cells):
        return frozenset(cells.items()), self.extra(cells)

    def match(self, one, other):
        return not one[0].isdisjoint(other[0])

    def merge(self, one, other):
        return one[0] | other[0], self.combined(one[1], other[1])

    def extra(self, cells):
        return ord(cells["b"])

    def combined(self, one, other):
        return max(one, other)


class Counts(Union):
    def combined(self, one, other):
        return one + other


class KeepsTheFirst(Union):
    def combined(self, one, other):
        return one


class Averages(Union):
    def combined(self, one, other):
        return (one + other) / 2


class Forgets(Union):
    def merge(self, one, other):
        return one[0] & other[0], max(one[1], other[1])


def works_more(rules, source):
    """The right answer, by running every feature twice."""
    again = tuple(map(copy, rules.features))
    source.rules = replace(rules, features=(*rules.features, *again))
    return indexed(source.rules, source)
