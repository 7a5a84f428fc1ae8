"""How cells are rewritten before anything compares them. A model keeps this, to read other data in the same way."""

from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from erbench.core.base_model import Model, Name, Texts
from erbench.features.derived_columns import Replace
from erbench.tables.cells import WHITE_SPACE
from erbench.values.folding import plain_texts, without_accents
from erbench.values.knowledge.identifiers import in_standard_form
from erbench.values.knowledge.legal_forms import without_legal_form
from erbench.values.knowledge.spellings import in_base_units, romanised, unescaped


def checked_pattern(pattern: str) -> str:
    """The pattern, if it is a regular expression that erbench runs. Otherwise it raises `ValueError`."""
    Replace(pattern, "")
    return pattern


class Preparation(Model):
    """The steps that rewrite some columns, in the order in which they stand below."""

    columns: Texts | None = None
    """The columns to change, which by default are all."""
    dates: bool = False
    """Write dates as ISO, and leave other cells as they are. This needs whole columns, so `rewritten` leaves it out."""
    unescape: bool | None = None
    """Mend HTML entities and mojibake."""
    romanise: bool | None = None
    """Transliterate other alphabets into Latin letters."""
    units: bool | None = None
    """Write quantities in base units."""
    identifiers: bool | None = None
    """Write DOIs and ISBNs in one form."""
    fold_accents: bool = False
    legal_forms: bool | None = None
    """Write the names of organisations as plain words, without their legal forms."""
    lower: bool = True
    remove: Annotated[Name, AfterValidator(checked_pattern)] | None = None
    """A regular expression whose matches are deleted."""
    trim: bool = True

    def rewritten(self, texts: pl.Series, legal_forms: str | None = None) -> pl.Series:
        """One column after the steps, with null where nothing is left. `legal_forms` is a model's own pattern."""
        texts = plain_texts(texts)
        texts = unescaped(texts) if self.unescape else texts
        texts = romanised(texts) if self.romanise else texts
        texts = in_base_units(texts) if self.units else texts
        texts = in_standard_form(texts) if self.identifiers else texts
        texts = without_accents(texts) if self.fold_accents else texts
        texts = without_legal_form(texts, legal_forms) if self.legal_forms else texts
        texts = texts.str.to_lowercase() if self.lower else texts
        texts = Replace(self.remove, "")(texts) if self.remove else texts
        texts = texts.str.strip_chars(WHITE_SPACE) if self.trim else texts
        return texts.replace("", None)
