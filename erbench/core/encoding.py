"""From a file's bytes to its text."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from erbench.errors import EncodingError, InputError, NotATableError

_USUAL = "cp1252"
_LATIN = (_USUAL, "cp1250", "cp1254", "cp1257", "iso8859-2", "mac-roman", "cp850", "cp852", "mac-latin2")
_ALPHABETS = ("cp1251", "koi8-r", "cp866", "mac-cyrillic", "cp1253", "cp1255", "cp1256", "cp874")
_EAST_ASIAN = ("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949")
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ONLY_OFFERED = ("cp852", "mac-latin2")
"""Too rare to be chosen. They are ranked so that a file in one of them is not taken for another."""
# benchmarks/encoding_choice.py counts the files that are misread with these limits.
_EVIDENCE, _LEAD, _ROUT = 0.03, 1.5, 2
"""Of a winning score of chardet's: its least margin over cp1252's, its ratio to the next, and that to cp1252's."""
_FEW = 20
"""Bytes. One or two words, or a column of single letters, may fit another language by chance."""
_NOISE = defaultdict(lambda: 0.015, {"mac-roman": 0.0, "cp850": 0.005})
"""By how much an encoding may outscore cp1252 by chance. The accents of Mac and DOS pass for punctuation there."""
_ASCII, _STRETCH = bytes(range(128)), 1 << 19
_WORD = re.compile(rb"(?<![@-~\x80-\xff])(?=[@-~]*+[\x80-\xff])(?:[@-~\x80-\xff]{2,}|[^\0-\xbf\xd7\xd8\xe0\xe8\xe9])")
"""A word beyond ASCII. An East Asian letter's second byte may be any from `@`. Alone, £, ×, Ø, à, è and é are usual."""
_ASK = "Name the file's encoding with --encoding."


def is_utf8(content: bytes) -> bool:
    """Whether these bytes are UTF-8, but for a few stray ones. Read as anything else, every sound letter is garbled."""
    if b"\0" in content[:8]:
        return False
    if content.isascii() or content.startswith(codecs.BOM_UTF8):
        return True
    text = content.decode("utf-8", "ignore")
    stray, sound = len(content) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    # cp1252 makes a sound character by chance, as in „Fuß“, but hardly a Latin letter.
    return sound > stray or (sound == stray and bool(re.search("[\u00c0-\u017f]", text)))


def choose_encoding(content: bytes, path: Path) -> str:
    """Return the encoding of the whole file `path`: UTF-8, or else the one that chardet is sure of.

    Encodings that read the file alike count as one. The usual cp1252 need only keep level, and any other must win
    clearly. If none does, it raises `EncodingError`.
    """
    if is_utf8(content):
        return "utf-8"
    if b"\0" in content[:16] or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = sample = content[:_STRETCH]
        scores = _scores(sample, _WIDE, sample)
    else:  # on a table's ASCII all encodings tie, so only the other words are judged
        start = next((at for at in range(0, len(content), _STRETCH) if not content[at : at + _STRETCH].isascii()), 0)
        text = content[start : start + 2 * _STRETCH]
        if start + len(text) < len(content):
            text = text.rstrip(bytes(range(ord("@"), 256)))  # half a letter would rule its encoding out
        if (sample := b" %b " % b" ".join(dict.fromkeys(_WORD.findall(text)))).isascii():
            return _USUAL
        is_latin = 2 * len(sample.translate(None, _ASCII)) <= len(sample.replace(b" ", b""))
        candidates = _LATIN if is_latin else (*_LATIN, *_ALPHABETS, *_EAST_ASIAN)
        scores = _scores(sample, candidates, content.translate(None, _ASCII)[:_STRETCH])
    if not scores:
        raise NotATableError("this is not text.", "Save it as CSV, or end its name in .xlsx or .parquet.", path=path)
    usual = scores.get(_USUAL, 0)
    if all(score <= usual + _NOISE[name] for name, score in scores.items()):
        return _USUAL
    (best, top), (_, second), *_ = *scores.items(), (_USUAL, 0)
    lead = _ROUT if best in _EAST_ASIAN else _LEAD  # which make letters of each other's bytes
    is_clear = top >= max(usual + _EVIDENCE, _ROUT * usual, lead * second) and len(sample) > _FEW
    if is_clear and best not in _ONLY_OFFERED:
        return best
    samples = {name: sample_cells(text, name) for name in (*list(scores)[:3], _USUAL)}
    shown = ", or ".join(f"{cells[0]!r} in {name}" for name, cells in samples.items() if cells)
    raise EncodingError(f"its encoding is unsure. One cell would be {shown}.", _ASK, samples, path=path)


def _scores(sample: bytes, candidates: Sequence[str], telling: bytes) -> dict[str, float]:
    """chardet's scores, from the best down. The first of the encodings that read `telling` alike stands for all."""
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=1 << 14,
        include_encodings=candidates,
        compat_names=False,
        no_match_encoding=None,
    )
    first_to_read = {telling.decode(name, "replace"): name for name in reversed(candidates)}
    scores: dict[str, float] = {}
    for guess in guesses:
        if guess["encoding"]:
            name = first_to_read[telling.decode(guess["encoding"], "replace")]
            scores[name] = max(scores.get(name, 0), guess["confidence"])
    return dict(Counter(scores).most_common())


def sample_cells(content: bytes, encoding: str) -> list[str]:
    """Return the first few distinct cells beyond ASCII as this encoding reads them, for a person to judge it by.

    >>> sample_cells("id;name\\n1;Иван\\n2;Bo".encode("cp1251"), "cp1252")
    ['Èâàí']
    """
    cells = re.split(r'[,;|"\t\r\n]', content.decode(encoding, "replace").removeprefix("\ufeff"))
    return list(dict.fromkeys(cell.strip()[:40] for cell in cells if not cell.isascii()))[:5]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a whole file's text without a byte order mark, in this encoding or else that of `choose_encoding`."""
    content = path.read_bytes()
    return decode(content, encoding or choose_encoding(content, path), path).removeprefix("\ufeff")


def decode(content: bytes, encoding: str, path: Path, first_line: Callable[[], int] = lambda: 1) -> str:
    """Decode bytes of the file `path`, or raise an `InputError` that names the faulty line or the unknown encoding.

    `first_line` gives the line on which `content` starts. It is called only for an error.
    """
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line() + count_lines(content[: error.start].decode(encoding, "replace").encode())
        cause = f"this is not {encoding} text, at the byte 0x{content[error.start]:02X}."
        raise EncodingError(
            cause, f"{_ASK} Or if other lines look right, retype this one.", {}, path=path, line=line
        ) from None
    except LookupError:
        raise InputError(
            f"{encoding!r} is not known.", "Try utf-8, utf-16, cp1252 or latin-1.", setting="--encoding"
        ) from None


def printable(name: object) -> str:
    """Return a file's name, which may hold any bytes, as text: a byte that is not UTF-8 is written as `\\xe9`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def count_lines(content: bytes) -> int:
    """Count the line ends in these bytes. LF, CR and CRLF are one each."""
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
