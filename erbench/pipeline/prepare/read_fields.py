"""The fields of a whole corpus, with how often each value stands in it, and without its placeholders."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags, Indices
from erbench.core.threads import on_all_cores
from erbench.model.blocking_keys import KeyMaker
from erbench.model.roles.field_comparison import FieldComparison
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField, fields_of
from erbench.model.roles.field_table import CodedField, FieldTable, whole_records
from erbench.model.roles.field_values import FieldValues, Reading
from erbench.model.roles.role import DATED, Role
from erbench.model.roles.role_measures import BY_TOKENS
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.prepare.preprocess import as_iso_dates
from erbench.values.dates import OpenDateError

_FEWEST_HOLDERS, _MOST_PLACEHOLDERS = 6, 100
_LOOKED_AT = 60_000
"""Records, by which the holders of a common value are told to be one entity or many."""


class CorpusFields(NamedTuple):
    """What `read_fields` found. Copies of a record count once."""

    reading: Reading
    dates: tuple[str, ...]
    """The columns whose order of day and month is settled."""
    table: FieldTable
    keys: KeyMaker
    records: int
    frequencies: dict[RoleField, Counts]
    """For each value of a field, how many of the `records` have it."""
    placeholders: dict[RoleField, Indices]
    """The values that the table has as missing."""
    has_placeholder: dict[RoleField, Flags]
    """For a field with such values, which records have one, for each value that a record can have."""
    comparisons: list[FieldComparison]
    """Empty until `compare_by_role` has made them ready."""


def read_fields(corpus: Corpus, roles: Mapping[str, Role]) -> CorpusFields:
    """The fields of a corpus whose columns have these roles. The corpus keeps the last, for the next pipe."""
    if (key := tuple(roles.items())) not in corpus.derived:
        corpus.derived.clear()
        corpus.derived[key] = _read(corpus, roles)
    fields: CorpusFields = corpus.derived[key]
    return fields


def placeholder_cells(corpus: Corpus, roles: Mapping[str, Role], originals: Corpus) -> dict[str, pl.Series]:
    """For each column that has placeholders, their cells as they stand in the `originals` of a prepared corpus."""
    return {
        column: originals.column(column).filter(flags).unique()
        for field, rows in read_fields(corpus, roles).has_placeholder.items()
        if len(field.columns) == len(rows)
        for column, flags in zip(field.columns, rows, strict=True)
    }


def _read(corpus: Corpus, roles: Mapping[str, Role]) -> CorpusFields:
    cells, dates = {name: corpus.column(name) for name, role in roles.items() if role != "bookkeeping"}, []
    columns = {name: corpus.coded(name) for name in cells}
    for name in (name for name, role in roles.items() if role in DATED):
        with suppress(OpenDateError):  # then they are compared as they are written
            if cells[name].name not in corpus.dated:
                [columns[name]] = as_iso_dates([columns[name]], [cells[name].name], corpus)
            dates.append(name)
    reader = FieldValues(columns, reading := Reading.of(pl.DataFrame(cells), corpus.origins, roles))

    def code(group: list[RoleField]) -> dict[RoleField, CodedField]:
        texts = {field: field.read(reader) for field in group}
        return {field: CodedField.of(field, texts) for field in group}

    # The two parts of a name are numbered together. Any other field's texts are let go of at once.
    fields = fields_of(roles)
    names = [field for field in fields if field.kind in ("given name", "family name")]
    groups = [names, *([field] for field in fields if field not in names and field.kind != WHOLE_RECORD)]
    groups.sort(key=lambda group: -sum(len(columns[field.columns[0]].values) for field in group))  # the slowest first
    with ThreadPoolExecutor(1) as pool:  # one column often takes most of the time, which leaves a core for this
        originals = pool.submit(copy_context().run, lambda: corpus.originals)
        coded = {field: values for group in on_all_cores(code, groups) for field, values in group.items()}
    is_original = originals.result() == np.arange(len(corpus), dtype=np.int32)
    frequencies = dict(zip(coded, on_all_cores(lambda one: one.frequencies(is_original), coded.values()), strict=True))
    looked_at = np.flatnonzero(is_original)[:: len(corpus) // _LOOKED_AT + 1]
    frequencies = _by_entities(coded, frequencies, looked_at)
    placeholders = {field: _placeholders(frequencies[field]) for field in coded if _is_one_for_each(field)}
    has_placeholder = {
        field: np.isin(coded[field].codes, values) for field, values in placeholders.items() if len(values)
    }
    for field, flags in has_placeholder.items():
        coded[field].codes[flags] = -1
    tokens = corpus.tokens if fields and fields[-1].kind == WHOLE_RECORD else None
    if tokens:
        coded[fields[-1]], frequencies[fields[-1]] = whole_records(tokens, corpus.originals), np.ones(len(corpus), int)
    table = FieldTable({field: coded[field] for field in fields}, tokens)
    records = max(int(is_original.sum()), 1)
    return CorpusFields(
        reading, tuple(dates), table, KeyMaker(table), records, frequencies, placeholders, has_placeholder, []
    )


def _is_one_for_each(field: RoleField) -> bool:
    kind = KINDS[field.kind]
    return field.kind == "birth date" or (kind.spread == "unique" and kind.measure not in BY_TOKENS)


def _by_entities(
    coded: Mapping[RoleField, CodedField], frequencies: Mapping[RoleField, Counts], records: Counts
) -> dict[RoleField, Counts]:
    """The frequencies, with the records of one large entity counted about once.

    Two holders of a value are taken for one entity if they are equal in half of the other fields that have many values.
    """
    codes = np.array([field.codes[0, records] for field in coded.values()]).reshape(len(coded), len(records))
    is_telling = np.array([KINDS[field.kind].spread != "few" for field in coded], np.bool_)
    is_telling &= np.array([len(field.values) for field in coded.values()]) > 20

    def counted(place: tuple[int, RoleField]) -> Counts:
        at, field = place
        holders = np.flatnonzero(np.append(frequencies[field] >= _FEWEST_HOLDERS, False)[codes[at]])
        holders = holders[np.argsort(codes[at, holders], kind="stable")]
        is_pair = codes[at, holders[1:]] == codes[at, holders[:-1]]
        others = np.flatnonzero(is_telling & (np.arange(len(codes)) != at))[:, None]
        ours, theirs = codes[others, holders[1:][is_pair]], codes[others, holders[:-1][is_pair]]
        equal, known = ((ours == theirs) & (ours >= 0)).sum(axis=0), (np.minimum(ours, theirs) >= 0).sum(axis=0)
        values, size = codes[at, holders[1:][is_pair]], len(frequencies[field])
        is_alike = (equal > 1) & (2 * equal >= known)
        alike = np.bincount(values, is_alike, size) / (np.bincount(values, minlength=size) + 1)
        entities = np.rint(frequencies[field] * (1 - alike)).astype(np.int64)
        return np.asarray(np.maximum(entities, np.minimum(frequencies[field], 2)))

    return dict(zip(coded, on_all_cores(counted, enumerate(coded)), strict=True))


def _placeholders(frequencies: Counts) -> Indices:
    """The values that far more entities have than is usual in their field."""
    usual = np.quantile(frequencies, 0.9) if len(frequencies) else 0
    # Among millions, most distinct birth dates are slips, and the real ones are all far commoner than those.
    usual = max(usual, *np.sort(frequencies[frequencies > usual])[-_MOST_PLACEHOLDERS - 1 : -_MOST_PLACEHOLDERS], 0)
    return np.flatnonzero(frequencies >= max(_FEWEST_HOLDERS, 5 * usual)).astype(np.int32)
