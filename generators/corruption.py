"""Errors as people and scanners make them (Wilcke §5), a column at a time."""

from collections.abc import Callable

import numpy as np
import polars as pl

from erbench.generators.rng import Rng

_KEYBOARD = "1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm"
_NEIGHBOURS = [
    {key: row[at + step if 0 <= at + step < len(row) else at - step] for row in _KEYBOARD for at, key in enumerate(row)}
    for step in (-1, 1)
]
_SOUND_ALIKE = "ph=f ck=k c=k s=z y=i ee=ea ou=ow th=t ll=l nn=n tt=t son=sen ie=ei w=v x=ks er=ar"
_LOOK_ALIKE = "0=O 1=l 5=S 8=B 2=Z 6=G rn=m cl=d e=c u=v h=b i=l g=q n=ri 3=8 7=1"
_SWAPPED_CELLS = 0.1
"""Of the rate: how often two columns side by side change places."""

Error = Callable[[pl.Series, Rng], pl.Series]


def corrupted(cells: pl.DataFrame, records: Rng, rate: float) -> pl.DataFrame:
    """A copy of the cells in which each gets an error with probability `rate`. `records` has a key for each row.

    A cell stays as it is if the error drawn finds nothing to act on. Now and then, two cells side by side change
    places.
    """
    columns = []
    for number, column in enumerate(cells):
        kinds = np.where(records.happens(rate, f"error {number}"), records.weighted(_WEIGHTS, f"kind {number}"), -1)
        column = column.clone()
        for kind, (error, _) in enumerate(ERRORS.values()):
            if len(rows := np.flatnonzero(kinds == kind)):
                column.scatter(rows, error(column.gather(rows), Rng(records.seed + number + 1, records.keys[rows])))
        columns.append(column.replace("", None))
    swapped = np.where(records.happens(rate * _SWAPPED_CELLS, "swap"), records.below(len(columns) - 1, "which"), -1)
    for left in range(len(columns) - 1):
        one, other, stays = columns[left], columns[left + 1], pl.Series(swapped != left)
        columns[left : left + 2] = one.zip_with(stays, other), other.zip_with(stays, one)
    return pl.DataFrame(columns)


def _cut(texts: pl.Series, rng: Rng, length: int) -> pl.DataFrame:
    """The text before a random place, so many characters from there, and the rest."""
    places = (pl.col("text").str.len_chars().cast(pl.Int64) - length + 1).clip(1)
    text, at = pl.col("text"), pl.lit(pl.Series(rng.below(2**31, "place"))) % places
    return pl.DataFrame({"text": texts}).select(
        a=text.str.head(at), b=text.str.slice(at, length), c=text.str.slice(at + length)
    )


def _keyboard(texts: pl.Series, rng: Rng) -> pl.Series:
    before, key, after = _cut(texts, rng, 1)
    left, right = (key.replace(near | {k.upper(): v.upper() for k, v in near.items()}) for near in _NEIGHBOURS)
    return before + left.zip_with(pl.Series(rng.happens(0.5, "side")), right) + after


def _confusing(pairs: str) -> Error:
    one_way = dict(pair.split("=") for pair in pairs.split())
    instead = {new: old for old, new in one_way.items()} | one_way
    pattern = "|".join(sorted(instead, key=len, reverse=True))

    def confuse(texts: pl.Series, rng: Rng) -> pl.Series:
        """The first confusable letters from a random place on, or else from the start."""
        before, first, rest = _cut(texts, rng, 1)
        is_later = (first + rest).str.contains(pattern).fill_null(False)
        kept, searched = before.set(~is_later, ""), (first + rest).zip_with(is_later, texts)
        start, middle, end = searched.str.extract_groups(f"(?s)^(.*?)({pattern})(.*)$").struct.unnest()
        return (kept + start + middle.replace(instead) + end).fill_null(texts)

    return confuse


def _letter_swap(texts: pl.Series, rng: Rng) -> pl.Series:
    before, two, after = _cut(texts, rng, 2)
    return before + two.str.reverse() + after


def _word_swap(texts: pl.Series, rng: Rng) -> pl.Series:
    return texts.str.replace(r"^(\S+)(\s+)(\S+)", "${3}${2}${1}")


def _letter_gap(texts: pl.Series, rng: Rng) -> pl.Series:
    before, _, after = _cut(texts, rng, 1)
    return before + after


def _cell_gap(texts: pl.Series, rng: Rng) -> pl.Series:
    return texts.clear(len(texts))


ERRORS: dict[str, tuple[Error, int]] = {
    "keyboard": (_keyboard, 4),
    "phonetic": (_confusing(_SOUND_ALIKE), 3),
    "OCR": (_confusing(_LOOK_ALIKE), 3),
    "letter swap": (_letter_swap, 2),
    "word swap": (_word_swap, 1),
    "letter gap": (_letter_gap, 2),
    "cell gap": (_cell_gap, 5),
}
_WEIGHTS = [weight for _, weight in ERRORS.values()]
