"""The legal forms in organisations' names, such as Ltd and GmbH, as `cleanco` lists them."""

from functools import cache

import polars as pl

from erbench.values.folding import as_words


def without_legal_form(names: pl.Series, forms: str | None = None) -> pl.Series:
    """Organisations' names as plain words, without "the" and the legal forms at their end. Initials are joined.

    A form at the start stays, since it cannot be told from initials, as in KB Homes. `forms` is a pattern in the place
    of `legal_forms`.

    >>> without_legal_form(pl.Series(["The Smith & Sons Co., Ltd.", "D S M N. V."])).to_list()
    ['smith and sons', 'dsm']
    """
    words = as_words(names.str.replace_all(r"\s*[&+]\s*", " and ").str.replace_all("[-/,]", " "))
    bare = words.str.replace(f"( ({forms or legal_forms()}))+$", "").str.replace("^the ", "")
    marked = bare.str.replace_all(r"\b(\pL)\b", "<${1}>")
    return marked.str.replace_all("> <|[<>]", "").replace("", None)


@cache
def legal_forms() -> str:
    """A pattern for any legal form in plain words. One that has dots may have spaces in their place."""
    from cleanco.termdata import terms_by_type

    terms = pl.Series([term for group in terms_by_type.values() for term in group]).str.replace_all("&", "and")
    spellings = pl.concat([as_words(terms), as_words(terms.str.replace_all(r"\.", " "))]).unique().sort()
    return "|".join(sorted(spellings, key=len, reverse=True))
