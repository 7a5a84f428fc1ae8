"""Numbers as people write them."""

import polars as pl

_UNIT = r"(?:\p{Sc}|\p{L}{1,3}\.?)?"


def amounts(texts: pl.Series) -> pl.Series:
    """For comparing only: a currency is left aside, and a last mark before one or two digits is the decimal one."""
    digits = texts.str.extract(rf"^\s*{_UNIT}\s*(-?\d[\d.,\s']*?)\s*{_UNIT}\s*$").str.replace_all(r"[\s']", "")
    with_comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    plain = with_comma.zip_with(digits.str.contains(r",\d\d?$"), digits.str.replace_all(",", "", literal=True))
    return plain.cast(pl.Float64, strict=False)
