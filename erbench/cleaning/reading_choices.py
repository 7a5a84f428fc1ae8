"""The choices that the upload page offers in the place of the command line's `--sheet` and `--encoding`."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from charset_normalizer import is_binary

ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16-le": "Unicode (UTF-16)",
    "utf-16-be": "Unicode (UTF-16, big-endian)",
    "cp1252": "Western European (Windows)",
    "latin-1": "Western European (ISO)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows)",
    "iso-8859-2": "Central European (ISO)",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp949": "Korean",
}
"""The encodings that an upload may be read in, each with the name that people know it by."""
_FLAG = re.compile(r"--(sheet|encoding)\b")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
_HEAD, _LARGEST_INDEX = 1 << 16, 1 << 22


def advice(message: str, file: Path) -> tuple[str, dict[str, object]]:
    """Return a reader's message about an upload as it suits the page, and the choices that may help.

    They are the setting to `choose`, if the message advises one, and a workbook's `sheets`. A file that is no text at
    all, such as a picture, `is_binary` and is called no table, since no encoding would help.
    """
    with file.open("rb") as content:
        head = content.read(_HEAD)
    if file.suffix.lower() not in (*_WORKBOOKS, *_PARQUET) and b"\0" in head and is_binary(head):
        message = f"{file.name} is not a table in a form that can be read. Upload a spreadsheet saved as xlsx or CSV."
        return message, {"is_binary": True}
    choices: dict[str, object] = {"choose": flag[1]} if (flag := _FLAG.search(message)) else {}
    return without_flags(message), choices | ({"sheets": sheets} if (sheets := sheets_of(file)) else {})


def without_flags(message: str) -> str:
    """Return a message in which a sentence that advises `--sheet` or `--encoding` asks for that choice instead."""
    sentences = _SENTENCE_END.split(message)
    return " ".join(f"Choose the {flag[1]}." if (flag := _FLAG.search(one)) else one for one in sentences)


def sheets_of(file: Path) -> list[str]:
    """Return the names of a workbook's sheets, without reading any. The list is empty for any other file."""
    if file.suffix.lower() in _WORKBOOKS:
        with (
            suppress(BadZipFile, KeyError, ParseError),
            ZipFile(file) as archive,
            archive.open("xl/workbook.xml") as xml,
        ):
            return [sheet.get("name", "") for sheet in fromstring(xml.read(_LARGEST_INDEX)).iterfind("{*}sheets/*")]
    return []
