"""The first pipe: from files to a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.core.base_model import Model, Name, Pool, Texts
from erbench.core.kernels import Indices
from erbench.core.memory import MemoryBudget
from erbench.core.threads import on_all_cores
from erbench.errors import InputError, suggest
from erbench.pipeline.corpus import Corpus, in_id_order
from erbench.pipeline.prepare.column_alignment import align
from erbench.rules import Rules
from erbench.rules.schema import MergeRule
from erbench.source import Data, Source, named_inputs, source_names
from erbench.source.whole_records import WholeRecords
from erbench.tables import Input, ReadOptions, open_input
from erbench.tables.header import find_column, never_a_pattern
from erbench.tables.text_columns import position_of
from erbench.values.folding import CodedTexts
from erbench.values.missing import Markers
from erbench.values.text_column import TextColumn

MOST_SOURCES = 63
MOST_COLUMNS = 200
_BYTES_FOR_A_BYTE = 4
"""The peak memory of the default pipeline, for each byte of the cells in Arrow. It was measured on persons."""
_ALWAYS_FITS = 300_000_000
"""Working through scratch files would take more than so many bytes."""


class InputSettings(Model):
    """How to read the inputs. But for `columns` and `ignore`, these are as in a rule file."""

    id: Pool | None = None
    """One name for all inputs, or one for each. With None it is `id`, or the row's number where there is none."""
    columns: Texts = ()
    ignore: Texts = ()
    sources: dict[Name, dict[Name, Name]] | None = None
    """By default, columns are aligned by their names and then by their values."""
    missing: Texts | None = None
    also_missing: Texts = ()
    merge: dict[Name, MergeRule] | None = None

    def of_a_model(self, corpus: Corpus) -> "InputSettings":
        """The settings that name a training corpus's columns, so that other data may have more or fewer beside them."""
        return self.model_copy(update={"columns": tuple(corpus.cells.columns), "ignore": ()})


@dataclass(frozen=True)
class LoadedCorpus:
    """A corpus, with what is needed to write a result in the order and the columns of its inputs."""

    corpus: Corpus
    records: Indices
    """For each row of the inputs, its record's number."""
    source: Source
    input_settings: InputSettings
    """The settings that it was read with, including the alignment of columns that was found."""


def opened_tables(data: Data, settings: InputSettings, options: ReadOptions) -> list[Input]:
    """The inputs with their headers found, so that `read_inputs` need not open them again."""
    rules = rules_for_reading(settings, source_names(data))
    return [
        open_input(item, lambda source: rules.names_in(source).values(), options, name)
        for name, item in named_inputs(data)
    ]


def fits_in_memory(inputs: Sequence[Input], budget: MemoryBudget) -> bool:
    """Whether the default pipeline can hold these inputs. One part of each is read, and stands for all its parts."""
    cells = 0
    for opened in inputs:
        if (table := max(opened.tables, key=lambda table: table.parts)).parts:
            part = sum(array.nbytes for arrays in table.read(0, range(len(table.header))) for array in arrays)
            cells += part * sum(table.parts for table in opened.tables)
    return _BYTES_FOR_A_BYTE * cells < _ALWAYS_FITS or budget.has(_BYTES_FOR_A_BYTE * cells)


def read_inputs(data: Data, settings: InputSettings, options: ReadOptions) -> LoadedCorpus:
    """Read all inputs into one corpus, with missing-value markers as nulls and the files' columns aligned.

    Raises `InputError` past `MOST_SOURCES` inputs or `MOST_COLUMNS` columns, or if no column is left to compare.
    """
    names = source_names(data)
    if len(names) > MOST_SOURCES:
        raise InputError(f"There are {len(names)} inputs, and the limit is {MOST_SOURCES}. Give parts as one folder.")
    source = Source(data, rules_for_reading(settings, names), options)
    for bound in source.tables:
        for heading in (settings.sources or {}).get(bound.source, {}).values():
            position_of(bound.table, heading)
    census, markers = source.census(), source.rules.markers
    reader, ids = WholeRecords(source), pl.Series(never_a_pattern(source.rules.id), census.ids)
    headers = {never_a_pattern(name): name for name in reader.columns[1:]}
    ignored = _named(settings.ignore, list(headers), "ignore")
    kept = [name for name in headers if name not in ignored]
    if len(settings.columns or kept) > MOST_COLUMNS:
        raise InputError(f"There are over {MOST_COLUMNS} columns to compare, which is the limit. Choose with --column.")
    counts = [sum(reading.records for reading in census.readings if reading.source == name) for name in names]
    order = slice(None) if census.ids_ascend else in_id_order(ids)
    ids, origins = ids[order], np.repeat(np.arange(len(names), dtype=np.int32), counts)[order]
    columns = [headers[name] for name in kept]
    batches = list(
        reader.scan(lambda _, cells: {name: cells[headers[name]].dictionary_encode() for name in kept}, columns)
    )

    def coded(name: str) -> CodedTexts:
        texts = CodedTexts.of(pa.chunked_array([cells.pop(name) for cells in batches]))
        values = without_markers(texts.values, markers)
        places = np.append(np.where(values.is_null(), -1, np.arange(len(values))), -1).astype(np.int32)
        return CodedTexts(places.take(texts.codes[order]), values)

    codings = dict(zip(kept, on_all_cores(coded, kept), strict=True))
    cells = pl.DataFrame(dict(zip(kept, on_all_cores(CodedTexts.cells, codings.values()), strict=True)))

    if settings.sources is None and len(names) > 1:
        files = {name: cells.filter(origins == number) for number, name in enumerate(names)}
        aligned = align({name: frame.select(c.name for c in frame if c.count()) for name, frame in files.items()})
        cells, codings = _renamed(cells, origins, names, aligned), {}
        aligned = {
            file: {name.strip(): heading.strip() for name, heading in pairs.items()} for file, pairs in aligned.items()
        }
        settings = settings.model_copy(update={"sources": aligned})
        source = source.under(rules_for_reading(settings, names))
    cells = cells.select(pl.selectors.by_name(_named(settings.columns, cells.columns, "columns") or cells.columns))
    if not cells.width:
        raise InputError(f"{source.tables[0].table.label}: there is no column to compare beside the id.")
    corpus, records = Corpus(ids, cells, tuple(names), origins), np.empty(len(ids), np.int32)
    corpus.codings.update({name: texts for name, texts in codings.items() if name in cells})
    records[order] = np.arange(len(ids), dtype=np.int32)
    return LoadedCorpus(corpus, records, source, settings)


def rules_for_reading(settings: InputSettings, names: list[str]) -> Rules:
    """Rules with no feature, by which sources of these names are read as the settings say.

    Settings for other sources than these raise `InputError`.
    """
    if unknown := (settings.sources or {}).keys() - set(names):
        raise InputError(f"sources: there is no input {min(unknown)!r}. Name the file so, or mend the pipeline.")
    if settings.id and len(settings.id) not in (1, len(names)):
        raise InputError(f"There are {len(settings.id)} id columns for {len(names)} inputs. Give one, or one for each.")
    sources = {name: dict(columns) for name, columns in (settings.sources or {}).items()}
    ids = settings.id or ("id",)
    for name, own_id in zip(names, ids, strict=False):
        if own_id != ids[0]:
            sources.setdefault(name, {})[ids[0]] = own_id
    rules = Rules((), ids[0], Markers.of(settings.missing, settings.also_missing), sources)
    return replace(rules, merge=settings.merge or {}, id_is_named=bool(settings.id))


def _named(names: tuple[str, ...], columns: list[str], option: str) -> list[str]:
    positions = {name: find_column(columns, name, option) for name in names}
    for name, position in positions.items():
        if position is None:
            raise InputError(f"{option}: there is no column {name!r} beside the id. {suggest(name, columns)}")
    return [columns[position] for position in dict.fromkeys(positions.values()) if position is not None]


def without_markers(cells: pl.Series, markers: Markers) -> pl.Series:
    """The cells, with null for those that say that a value is missing."""
    return cells.set(pl.Series(TextColumn(cells, markers).is_missing()), None)


def _renamed(
    cells: pl.DataFrame, origins: Indices, sources: list[str], aligned: dict[str, dict[str, str]]
) -> pl.DataFrame:
    for source, names in aligned.items():
        is_own = pl.Series(origins == sources.index(source))
        for name, heading in names.items():
            cells = cells.with_columns(
                cells[heading].zip_with(is_own, cells[name]).alias(name), cells[heading].set(is_own, None)
            )
    return cells.drop({column for names in aligned.values() for column in names.values() if not cells[column].count()})
