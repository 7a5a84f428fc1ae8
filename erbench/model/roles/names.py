"""What is known of people's names, from Faker and `nicknames`."""

import importlib
import pkgutil
import re
from functools import cache
from typing import Literal, NamedTuple

import polars as pl

from erbench.values.folding import as_words

_HONORIFICS = r"^((mr|mrs|ms|miss|mx|dr|prof|sir|dame|rev|herr|frau|mme|mlle|sra|srta)( |$))+"
_SUFFIX = r" (jr|sr|jnr|snr|junior|senior|ii|iii|iv)$"
_SUFFIXES = {"junior": "jr", "jnr": "jr", "senior": "sr", "snr": "sr"}


class NameParts(NamedTuple):
    """The parts of people's names, as words in lower case, with null where a name has none."""

    given: pl.Series
    middle: pl.Series
    family: pl.Series
    suffix: pl.Series


def name_words(names: pl.Series) -> pl.Series:
    """Names as plain words, without the honorifics before them. A hyphen parts two words, and a number is no name."""
    words = as_words(names.str.replace_all("-", " ")).str.replace(_HONORIFICS, "")
    return words.str.replace(r"^\S*\d{4}\S*$", "").replace("", None)


def name_parts(names: pl.Series) -> NameParts:
    """Split whole names. The family name is the last word, or what stands before a comma.

    >>> [part[0] for part in name_parts(pl.Series(["King, Dr. Martin Luther Jr."]))]
    ['martin', 'luther', 'king', 'jr']
    """
    names = names.str.replace(r"(?i),\s*([js]n?r|ii|iii|iv)\.?$", " ${1}")
    before, after = names.str.splitn(",", 2).struct.unnest()
    before, after = name_words(before), name_words(after)
    suffix = after.str.extract(_SUFFIX).fill_null(before.str.extract(_SUFFIX))
    before, after = before.str.replace(_SUFFIX, ""), after.str.replace(_SUFFIX, "")
    ordered = (after + " " + before).fill_null(before)
    given, middle, family = ordered.str.extract_groups(r"^(\S+)(?:(?: (.+))? (\S+))?$").struct.unnest()
    return NameParts(given, middle, family, suffix_words(suffix))


def suffix_words(suffixes: pl.Series) -> pl.Series:
    """Generational suffixes in one spelling, so that Junior equals Jr."""
    return as_words(suffixes).replace(_SUFFIXES)


@cache
def known_names(part: Literal["first", "last"]) -> pl.Series:
    """The given or the family names of all Faker's locales, as plain words."""
    from faker.providers import person

    names = set[str]()
    for locale in pkgutil.iter_modules(person.__path__):
        provider = importlib.import_module(f"{person.__name__}.{locale.name}").Provider
        for attribute, listed in vars(provider).items():
            if re.fullmatch(rf"{part}_(romanized_)?names(_\w+)?", attribute) and not isinstance(listed, property):
                names.update(name for name in listed if isinstance(name, str))
    return as_words(pl.Series(sorted(names))).unique()


@cache
def nickname_pairs() -> pl.DataFrame:
    """The pairs of given names, `one` and `other` in both orders, of which one is a nickname of the other."""
    from nicknames import NickNamer

    pairs = [(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    return pl.DataFrame(pairs + [pair[::-1] for pair in pairs], ["one", "other"], orient="row").unique()
