"""Numbers as people write them: with a currency, groups of digits, either decimal mark, or brackets for a minus."""

from __future__ import annotations

import re
from decimal import Decimal

from erbench.core.deferred_imports import pl
from erbench.values.characters import plain_characters
from erbench.values.conventions import Fits, unbeaten
from erbench.values.folding import plain_texts

DECIMAL_MARKS = ".,"
MOST_DIGITS = 38
"""Before the decimal mark. A larger number is not read."""
FLOAT_DIGITS = 15
"""Two numbers of no more digits than this are never the same float."""
_LONGEST = 100

_CURRENCY = r"(?:[$€£¥₹₽₩]|Rs\.?|USD|EUR|GBP|INR|CHF|JPY|CAD|AUD|HUF|Ft|kr\.?|zł)"
_DRESSED = rf"^([-+]?) ?{_CURRENCY}? ?([-+]?)([0-9.,][0-9.,' ]*?)((?:[eE][-+]?[0-9]{{1,3}})?) ?{_CURRENCY}?(-?)$"
_PLAINER = dict(zip("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ", strict=True))
_ANY_UNIT = r"(?:\p{Sc}|\p{L}{1,3}\.?)"


def grouped_digits(decimal: str) -> str:
    """A pattern for digits with this decimal mark, bare or grouped in threes or in India's way."""
    between = f"[{',' if decimal == '.' else '.'}' ]"
    whole = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[1-9][0-9]?(?:{between}[0-9]{{2}})+{between}[0-9]{{3}}|[0-9]+"
    return rf"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"


_BARE = {".": {",": "", "'": "", " ": ""}, ",": {".": "", "'": "", " ": "", ",": "."}}
_BODIES = {mark: (re.compile(grouped_digits(mark)), str.maketrans(_BARE[mark])) for mark in DECIMAL_MARKS}
_PARTS, _TO_PLAINER = re.compile(_DRESSED), str.maketrans(_PLAINER)


def number_readings(text: str) -> dict[str, Decimal]:
    """For each decimal mark under which a trimmed text is a number, that number, exactly. This is the definition.

    >>> number_readings("(1.234 €)")
    {'.': Decimal('-1.234'), ',': Decimal('-1234')}
    """
    if text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS:
        return dict.fromkeys(DECIMAL_MARKS, Decimal(text))
    text = plain_characters(text).translate(_TO_PLAINER)
    is_bracketed = text.startswith("(") and text.endswith(")")
    match = _PARTS.fullmatch(text[1:-1] if is_bracketed else text) if len(text) < _LONGEST else None
    if not match or len(sign := match[1] + match[2] + match[5] + "-" * is_bracketed) > 1:
        return {}
    readings = {
        mark: Decimal(sign + match[3].translate(bare) + match[4])
        for mark, (body, bare) in _BODIES.items()
        if body.fullmatch(match[3])
    }
    return {mark: number for mark, number in readings.items() if number.adjusted() < MOST_DIGITS or not number}


def bare_numbers(texts: pl.Series) -> pl.DataFrame:
    """`number_readings` for a column: under each decimal mark, the number as programs write it, or null.

    It sets no limit to a number's size.

    >>> bare_numbers(pl.Series(["$1,234.50", "7", "many"])).rows()
    [('1234.50', None), ('7', '7'), (None, None)]
    """
    texts = plain_texts(texts).str.replace_many(_PLAINER)
    is_bracketed = texts.str.starts_with("(") & texts.str.ends_with(")")
    inner = texts.str.slice(1).str.head(-1).zip_with(is_bracketed.fill_null(False), texts)
    parts = inner.str.extract_groups(_DRESSED).struct.unnest().with_columns(is_bracketed=is_bracketed)
    sign = pl.concat_str("1", "2", "5", pl.when("is_bracketed").then(pl.lit("-")).otherwise(pl.lit("")))
    is_sound, digits = (sign.str.len_bytes() < 2) & pl.lit(texts.str.len_chars() < _LONGEST), pl.col("3")
    return parts.select(
        pl.when(is_sound, digits.str.contains(f"^{grouped_digits(mark)}$"))
        .then(pl.concat_str(sign, digits.str.replace_many(_BARE[mark]), "4"))
        .alias(mark)
        for mark in DECIMAL_MARKS
    )


def amounts(texts: pl.Series) -> pl.Series:
    """A column's numbers as floats, for comparing their sizes. Any short unit, such as kg, is left aside.

    A cell such as 1,234 is read with the column's decimal mark, and with a point where the column settles none.

    >>> amounts(pl.Series(["1.234.567", "(5,00)", "1.500 kg", "none"])).to_list()
    [1234567.0, -5.0, 1500.0, None]
    """
    bare = bare_numbers(texts.str.replace_all(rf"^\s*{_ANY_UNIT}?\s*|\s*{_ANY_UNIT}?\s*$", ""))
    point, comma = (column.cast(pl.Float64, strict=False) for column in bare)
    fits: Fits = {(".",): point.filter(comma.is_null()).count(), (",",): comma.filter(point.is_null()).count()}
    return comma.fill_null(point) if unbeaten(DECIMAL_MARKS, fits) == (",",) else point.fill_null(comma)
