"""Tables of text as CSV, encoded by the thread that made them.

The bytes are those that Polars writes. It would first turn every cell into a view, and takes three times as long.
"""

from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Bytes, Flags, Offsets, allocate, kernel, load_word, store_word, text_buffers
from erbench.core.threads import spans
from erbench.tables.outputs import CsvText, separator_of

_CELLS_AT_ONCE = 100_000
_TEXT_TYPES = {pa.string(), pa.large_string(), pa.string_view()}
_PADDING = pa.array([" " * 16], pa.large_string())
"""A last cell, since the kernel reads past the end of the one before."""
_LINE_FEED, _QUOTE = b'\n"'


def for_writing(out: Path, rows: pa.Table, quotes_empty: bool = False) -> pa.Table | CsvText:
    """Return rows as `write_tables` takes them for the file `out`. Only a table of text for CSV or TSV is encoded.

    A null is an empty cell, and so is an empty text unless `quotes_empty`.

    >>> rows = pa.table({"name": ['Kim, "Bo" Jr', ""], "town": [None, "Ely"]})
    >>> for_writing(Path("a.csv"), rows, quotes_empty=True).lines[0].splitlines()
    [b'"Kim, ""Bo"" Jr",', b'"",Ely']
    """
    if not (separator := separator_of(out)) or not rows.num_columns or not _TEXT_TYPES.issuperset(rows.schema.types):
        return rows
    [header] = _lines([pa.array([name]) for name in rows.column_names], separator, quotes_empty=True)
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in rows.columns]
    return CsvText(header, _lines(columns, separator, quotes_empty))


def _lines(columns: list[pa.Array], separator: str, quotes_empty: bool) -> list[bytes]:
    columns, pieces = [column.cast(pa.large_string()) for column in columns], []
    for span in spans(len(columns[0]), max(_CELLS_AT_ONCE // len(columns), 1000)):
        cells = pa.concat_arrays([*(column[span] for column in columns), _PADDING])
        offsets, data = text_buffers(cells.fill_null(""))
        is_quoted = np.zeros(len(cells), np.bool_)
        if quotes_empty:
            is_quoted = (offsets[1:] == offsets[:-1]) & np.asarray(cells.is_valid())
        is_special = reduce(np.logical_or, (data[: offsets[-1]] == byte for byte in f'{separator}"\r\n'.encode()))
        is_quoted[np.searchsorted(offsets, np.flatnonzero(is_special), "right") - 1] = True
        text = allocate(2 * len(data) + 3 * len(cells), np.uint8)
        size = _encode(offsets, data, is_quoted[:-1], span.stop - span.start, ord(separator), text)
        pieces.append(text[:size].tobytes())
    return pieces


@kernel
def _encode(offsets: Offsets, data: Bytes, is_quoted: Flags, rows: int, separator: int, text: Bytes) -> int:
    """The cells lie column by column. Two words of each are copied, wanted or not, which spares most branches."""
    size = 0
    for row in range(rows):
        for cell in range(row, len(is_quoted), rows):
            start, end = offsets[np.uint64(cell)], offsets[np.uint64(cell + 1)]
            if is_quoted[np.uint64(cell)]:
                text[size] = _QUOTE
                for position in range(start, end):
                    text[size + 1] = text[size + 2] = data[position]
                    size += 1 + (data[position] == _QUOTE)
                text[size + 1] = _QUOTE
                size += 2
            else:
                store_word(text, size, load_word(data, start))
                store_word(text, size + 8, load_word(data, start + 8))
                done = 16
                while done < end - start:
                    store_word(text, size + done, load_word(data, start + done))
                    done += 8
                size += end - start
            text[np.uint64(size)] = separator
            size += 1
        text[size - 1] = _LINE_FEED
    return size
