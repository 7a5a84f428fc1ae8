"""Looser forms of text, as Polars columns: for the steps that rewrite cells before anything compares them."""

import polars as pl

from erbench.tables.cells import INVISIBLE
from erbench.values.characters import plainer_characters

# Letters that Unicode does not take apart.
_PLAINER = dict(zip("øØłŁđĐðÐħĦıŧŦ", "oOlLdDdDhHitT", strict=True))
_PLAINER |= {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "þ": "th", "Þ": "TH"}

LONGEST_TEXT = 2000
"""Characters of a cell that the measures of a pipeline look at."""


WHOLE_FLOAT = r"^([-+]?[0-9]+)[.,]00?$"
"""A whole number that passed through a column of floats, as a phone number does in pandas."""


def plain_texts(texts: pl.Series) -> pl.Series:
    """`plain_characters` for a column."""
    # Most text that is not ASCII has accented letters only, and is spared the table.
    if not texts.str.contains(rf"{INVISIBLE.pattern}|[\d--0-9]|[\u066b\u066c\uff01-\uffee]").any():
        return texts
    return texts.str.replace_all(INVISIBLE.pattern, "").str.replace_many(plainer_characters())


def collapsed(texts: pl.Series) -> pl.Series:
    """The texts in plain characters and NFC, with one space for each run of white space."""
    return plain_texts(texts).str.replace_all(r"[\s\x1c-\x1f]+", " ").str.normalize("NFC")


def without_accents(texts: pl.Series) -> pl.Series:
    """The texts without the marks on their Latin and Greek letters.

    Other scripts keep theirs, since there a mark may make another letter or a vowel.

    >>> without_accents(pl.Series(["Zoë Søren"]))[0]
    'Zoe Soren'
    """
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    apart = texts.gather(rows).str.normalize("NFKD").str.replace_all(r"([\p{Latin}\p{Greek}])\p{Mn}+", "${1}")
    return texts.clone().scatter(rows, apart.str.replace_many(_PLAINER).str.normalize("NFC"))


def digits_of(texts: pl.Series) -> pl.Series:
    """The digits of each trimmed text, as `Form.DIGITS` gives them."""
    return plain_texts(texts).str.replace(WHOLE_FLOAT, "${1}").str.replace_all("[^0-9]", "")


def as_words(texts: pl.Series) -> pl.Series:
    """The letters and digits of each text, in lower case and without accents, with single spaces between words.

    >>> as_words(pl.Series(["Sony  PS-LX350 (Noël)"]))[0]
    'sony pslx350 noel'
    """
    plain = without_accents(plain_texts(texts.str.head(LONGEST_TEXT))).str.to_lowercase()
    return plain.str.replace_all(r"[^\p{L}\p{N}\p{M}\s]+", "").str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars()
