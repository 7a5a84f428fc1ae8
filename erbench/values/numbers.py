"""Numbers as people write them."""

import re

import polars as pl

LARGEST = 1e24
_UNIT = r"(?:\p{Sc}|\p{L}{1,3}\.?)?"


def amounts(texts: pl.Series) -> pl.Series:
    """For comparing only: a currency is left aside, and a last mark before one or two digits is the decimal one."""
    digits = texts.str.extract(rf"^\s*{_UNIT}\s*(-?\d[\d.,\s']*?)\s*{_UNIT}\s*$").str.replace_all(r"[\s']", "")
    with_comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    plain = with_comma.zip_with(digits.str.contains(r",\d\d?$"), digits.str.replace_all(",", "", literal=True))
    return plain.cast(pl.Float64, strict=False)


_CURRENCY = r"(?:[$€£¥₹₽₩]|Rs\.?|USD|EUR|GBP|INR|CHF|JPY|CAD|AUD|HUF|Ft|kr\.?|zł)"
_DRESSED = re.compile(rf"([-+]?) ?{_CURRENCY}? ?([-+]?)([0-9.,][0-9.,' ]*?)([eE][-+]?[0-9]+)? ?{_CURRENCY}?(-?)")
_PLAINER = str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ")


def grouped_digits(decimal: str) -> str:
    """A pattern for digits with this decimal mark, bare or grouped in threes or in India's way."""
    between = f"[{',' if decimal == '.' else '.'}' ]"
    whole = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[1-9][0-9]?(?:{between}[0-9]{{2}})+{between}[0-9]{{3}}|[0-9]+"
    return rf"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"


_BODIES = {decimal: re.compile(grouped_digits(decimal)) for decimal in ".,"}
_BARE = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


def number_readings(text: str) -> dict[str, float]:
    """For each decimal mark under which the text is a number, that number. Brackets mean a minus, as in accounts."""
    if text.isascii() and text.isdigit() and len(text) < 20:
        return dict.fromkeys(".,", float(text))
    is_bracketed = text.startswith("(") and text.endswith(")")
    found = _DRESSED.fullmatch((text[1:-1] if is_bracketed else text).translate(_PLAINER)) if len(text) < 100 else None
    if not found or len(sign := found[1] + found[2] + found[5] + "-" * is_bracketed) > 1:
        return {}
    readings = {
        decimal: float(sign + found[3].translate(_BARE[decimal]) + (found[4] or ""))
        for decimal, body in _BODIES.items()
        if body.fullmatch(found[3])
    }
    return {decimal: number for decimal, number in readings.items() if abs(number) < LARGEST}
