"""The fields of a whole corpus, with how often each value stands in it, and without its placeholders."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Indices
from erbench.core.threads import on_all_cores
from erbench.model.roles.field_kinds import WHOLE_RECORD, RoleField, fields_of
from erbench.model.roles.field_table import CodedField, FieldTable, whole_records
from erbench.model.roles.field_values import FieldValues, Reading
from erbench.model.roles.role import DATED, Role
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.prepare.preprocess import as_iso_dates
from erbench.values.dates import OpenDateError

_ONE_FOR_EACH = {"birth date", "personal number", "phone", "mail", "document number", "model code", "code"}
_FEWEST_HOLDERS, _MOST_PLACEHOLDERS = 6, 100
_LOOKED_AT = 60_000
"""Records, and pairs of them, by which placeholders are told."""


class CorpusFields(NamedTuple):
    """What `read_fields` found. Copies of a record count once."""

    reading: Reading
    dates: tuple[str, ...]
    """The columns whose order of day and month is settled."""
    table: FieldTable
    records: int
    frequencies: dict[RoleField, Counts]
    """For each value of a field, how many of the `records` have it."""
    placeholders: dict[RoleField, Indices]
    """The values that the table has as missing."""


def read_fields(corpus: Corpus, roles: Mapping[str, Role]) -> CorpusFields:
    """The fields of a corpus whose columns have these roles. The corpus keeps the last, for the next pipe."""
    if (key := tuple(roles.items())) not in corpus.derived:
        corpus.derived.clear()
        corpus.derived[key] = _read(corpus, roles)
    found: CorpusFields = corpus.derived[key]
    return found


def _read(corpus: Corpus, roles: Mapping[str, Role]) -> CorpusFields:
    cells, dates = {name: corpus.column(name) for name, role in roles.items() if role != "bookkeeping"}, []
    for name in (name for name, role in roles.items() if role in DATED):
        with suppress(OpenDateError):  # then they are compared as they are written
            if cells[name].name not in corpus.dated:
                cells[name] = as_iso_dates([cells[name]], corpus)[0].fill_null(cells[name])
            dates.append(name)
    frame, is_original = pl.DataFrame(cells), corpus.originals == np.arange(len(corpus))
    reader = FieldValues(frame, reading := Reading.of(frame, corpus.origins, roles))

    def code(group: list[RoleField]) -> dict[RoleField, CodedField]:
        texts = {field: reader.of(field) for field in group}
        return {field: CodedField.of(field, texts) for field in group}

    # The two parts of a name are numbered together. Any other field's texts are let go of at once.
    fields = fields_of(roles)
    names = [field for field in fields if field.kind in ("given name", "family name")]
    groups = [names, *([field] for field in fields if field not in names and field.kind != WHOLE_RECORD)]
    coded = {field: own for found in on_all_cores(code, groups) for field, own in found.items()}
    frequencies = {field: own.frequencies(is_original) for field, own in coded.items()}
    placeholders = {
        field: _placeholders(own.codes, frequencies[field], corpus)
        for field, own in coded.items()
        if field.kind in _ONE_FOR_EACH
    }
    for field, values in placeholders.items():
        coded[field].codes[np.isin(coded[field].codes, values)] = -1
    tokens = corpus.tokens if fields and fields[-1].kind == WHOLE_RECORD else None
    if tokens:
        coded[fields[-1]], frequencies[fields[-1]] = whole_records(tokens, corpus.originals), np.ones(len(corpus), int)
    table = FieldTable({field: coded[field] for field in fields}, tokens)
    return CorpusFields(reading, tuple(dates), table, max(int(is_original.sum()), 1), frequencies, placeholders)


def _placeholders(codes: Indices, frequencies: Counts, corpus: Corpus) -> Indices:
    """The values that far more records have than is usual in their field, and records that are otherwise unlike."""
    usual = np.quantile(frequencies, 0.9) if len(frequencies) else 0
    # Among millions, most distinct birth dates are slips, and the real ones are all far commoner than those.
    usual = max(usual, *np.sort(frequencies[frequencies > usual])[-_MOST_PLACEHOLDERS - 1 : -_MOST_PLACEHOLDERS], 0)
    is_suspect = np.append(frequencies >= max(_FEWEST_HOLDERS, 5 * usual), False)
    if not is_suspect.any():
        return np.empty(0, np.int32)
    slots, records = np.nonzero(is_suspect[codes] & (corpus.originals == np.arange(len(corpus))))
    order = np.argsort(codes[slots, records], kind="stable")
    values, records = codes[slots, records][order], records[order]
    firsts = np.flatnonzero(values[1:] == values[:-1])
    firsts = firsts[:: len(firsts) // _LOOKED_AT + 1]
    ends = np.stack([records[firsts], records[firsts + 1]])
    looked_at = np.union1d(ends, np.arange(0, len(corpus), len(corpus) // _LOOKED_AT + 1))
    tokens = (corpus if len(looked_at) == len(corpus) else corpus.take(looked_at)).tokens
    is_unlike = tokens.similarities(*np.searchsorted(looked_at, ends).astype(np.int32)) < 0.25
    return np.flatnonzero(np.bincount(values[firsts], 2 * is_unlike - 1) > 0).astype(np.int32)
