"""The upload page's words for an error. Its reader has no command line and cannot see the rules, but can choose."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from erbench import errors
from erbench.cleaning.checks.compiler import RuleError
from erbench.cleaning.wording.phrases import series
from erbench.core.encoding import sample_cells
from erbench.tables.header import names_found
from erbench.values.dates import date_readings
from erbench.values.numbers import number_readings

_ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16-le": "Unicode (UTF-16)",
    "utf-16-be": "Unicode (UTF-16, big-endian)",
    "cp1252": "Western European (Windows)",
    "latin-1": "Western European (ISO)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows)",
    "iso-8859-2": "Central European (ISO)",
    "cp852": "Central European (DOS)",
    "mac-latin2": "Central European (Mac)",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "koi8-r": "Cyrillic (KOI8)",
    "cp866": "Cyrillic (DOS)",
    "mac-cyrillic": "Cyrillic (Mac)",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese (Shift JIS)",
    "euc_jis_2004": "Japanese (EUC)",
    "gb18030": "Chinese, simplified",
    "big5hkscs": "Chinese, traditional",
    "cp949": "Korean",
}
CHOICES = {
    "encoding": _ENCODINGS,
    "date_order": {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"},
    "decimal": {".": "Decimal point", ",": "Decimal comma"},
}
"""For each setting of the page, its values with the names that people know them by."""
SPLIT_IT = "Split it into smaller files, each with the header row, and upload them one by one."
_SAVE_IT = "Open it in your spreadsheet, save it as xlsx or CSV, and upload that."
_SHOWN, _HEAD, _LARGEST_INDEX = 3, 1 << 20, 1 << 22

Options = dict[str, list[dict[str, Any]]]
"""For a setting, each `value` that may be right, with its `name` and a `sample` of the cells as it reads them."""


def worded(error: errors.InputError, name: str, file: Path, needed: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return the message for an error in the upload `name`, kept as `file`, and the other keys of the answer.

    Those are the setting to `choose` with its `options`, a workbook's `sheets`, the `missing` columns and `is_binary`.
    """
    if isinstance(error, errors.NotATableError):
        return f"{name} is not a table in a form that can be read. {_SAVE_IT}", {"is_binary": True}
    if isinstance(error, errors.DamagedFileError):
        return f"{name} is damaged or locked by a password, and cannot be opened. {_SAVE_IT}", {}
    more: dict[str, object] = {"sheets": sheets} if (sheets := sheets_of(file)) else {}
    match error:
        case errors.MissingColumnsError():
            lacks = f"{name} lacks the column{'s' if error.missing[1:] else ''} {_listed(error.missing)}."
            unused = [
                heading for heading in error.header[:100] if heading.strip() and not names_found([heading], needed)
            ]
            advice = "Add or rename the headings, and upload it again."
            advice = f"No rule reads its {_listed(unused[:20])}. {advice}" if unused else advice
            return f"{lacks} {advice}", more | {"missing": error.missing}
        case errors.EmptyFileError():
            return f"{name} has no rows to check. Upload a file with its records under a row of headings.", more
        case errors.TooLargeError():
            advice = "Delete what is not needed, or split it into smaller files."
            return f"{name} is too large: {error.cause} {advice}", more
        case errors.SheetError():
            return f"{name}: {error.cause} Choose the sheet.", {"choose": "sheet", "sheets": error.sheets}
        case errors.EncodingError():
            doubt = (
                f"line {error.line} has a letter that cannot be read"
                if error.line
                else "its letters can be read in several ways"
            )
            advice = "Choose the encoding in which your cells look right, or save the file as xlsx."
            return f"{name}: {doubt}. {advice}", {"choose": "encoding", "options": _encoding_options(error, file)}
        case errors.AmbiguousValuesError() if options := convention_options(error.cells):
            doubt = f"{name}: cells of {error.column} such as “{error.cells[0]}” can be read in more than one way."
            return f"{doubt} Choose what they mean.", more | {"choose": next(iter(options)), "options": options}
        case RuleError():
            doubt = f"A rule cannot be applied to what {name} has under {_listed(error.columns)}."
            advice = "See that numbers and dates stand under the right headings. If so, tell whoever runs this page."
            return f"{doubt} {advice}", more
    error.path, error.advice = name, "Correct that in your file, save it, and upload it again."
    return str(error), more


def convention_options(cells: Sequence[str]) -> Options:
    """Return the orders of dates and the decimal marks by which these ambiguous cells can be read."""
    samples: dict[str, list[str]] = {}
    for cell in cells:
        days = {order: f"{day.day} {day:%B %Y}" for order, day in date_readings(cell.strip()).items()}
        digits = re.sub(r"^\D+|\D+$", "", cell)  # without its unit
        for value, meaning in (days or {mark: str(number) for mark, number in number_readings(digits).items()}).items():
            samples.setdefault(value, []).append(f"{cell} is {meaning}")
    options = {
        setting: [_option(setting, value, samples[value]) for value in CHOICES[setting] if value in samples]
        for setting in ("date_order", "decimal")
    }
    return {setting: offered for setting, offered in options.items() if offered}


def is_encoding(name: str) -> bool:
    """Whether this names an encoding of text, as the reader's guesses do."""
    with suppress(LookupError, ValueError):
        return bool(b"abcd".decode(name, "replace"))
    return False


def sheets_of(file: Path) -> list[str]:
    """Return the names of a workbook's sheets, without reading any. The list is empty for any other file."""
    with (
        suppress(BadZipFile, KeyError, ParseError),
        ZipFile(file) as archive,
        archive.open("xl/workbook.xml") as xml,
    ):
        return [sheet.get("name", "") for sheet in fromstring(xml.read(_LARGEST_INDEX)).iterfind("{*}sheets/*")]
    return []


def _encoding_options(error: errors.EncodingError, file: Path) -> Options:
    """The reader's guesses first and then the other usual encodings, but only one of those that read alike."""
    known = {codecs.lookup(value).name: value for value in _ENCODINGS}
    text = b"\n".join(islice((line for line in file.read_bytes().split(b"\n") if not line.isascii()), 20))[:_HEAD]
    others = {encoding: sample_cells(text, encoding) for encoding in known if not encoding.startswith("utf-16")}
    options: dict[str, dict[str, Any]] = {}
    for encoding, cells in (*error.samples.items(), *others.items()):
        if cells and "\ufffd" not in (joined := "".join(cells)) and joined.isprintable():
            options.setdefault(joined, _option("encoding", known.get(encoding, encoding), cells))
    return {"encoding": list(options.values())}


def _option(setting: str, value: str, sample: Sequence[str]) -> dict[str, Any]:
    return {"value": value, "name": CHOICES[setting].get(value, value), "sample": sample[:_SHOWN]}


def _listed(names: Sequence[str]) -> str:
    return "".join(series([f"“{name.strip()[:60]}”"] for name in names))
