"""Fonts for users' text in any script, from those that the system has."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font

USUAL_FAMILY = "DejaVu Sans"
"""It comes with Matplotlib, and has Latin, Greek, Cyrillic, Hebrew and Arabic."""


class Fonts:
    """Finds the font families that texts need, and notes in `lacking` the characters that no font has.

    Matplotlib shapes text and orders its directions itself, but falls back only to the families that it is given.
    """

    def __init__(self) -> None:
        self.lacking: set[str] = set()
        self._opened = {USUAL_FAMILY: FT2Font(fontManager.findfont(USUAL_FAMILY))}

    def families(self, text: str) -> list[str]:
        """The families that between them have the characters of a text, in the order in which to try them."""
        families: list[str] = []
        wanted = set(text) - self.lacking
        for family, font in chain(list(self._opened.items()), _installed()):
            if (covered := {letter for letter in wanted if font.get_char_index(ord(letter))}) or not families:
                families.append(family)
                self._opened[family], wanted = font, wanted - covered
            if not wanted:
                break
        self.lacking |= wanted
        return families

    def advice(self) -> str:
        """What to install for the `lacking` characters, or an empty text if there are none."""
        if not self.lacking:
            return ""
        codes = ", ".join(f"U+{ord(character):04X}" for character in sorted(self.lacking)[:3])
        return (
            f"No installed font has {codes}{' and more' * (len(self.lacking) > 3)}, so boxes stand for them. "
            "Install Noto fonts: on Debian and Ubuntu, fonts-noto-cjk has Chinese, Japanese and Korean, "
            "fonts-noto-core most other scripts, and fonts-symbola emoji."
        )


def _installed() -> Iterator[tuple[str, FT2Font]]:
    """Each upright family of regular weight with its font, sans-serif ones first."""
    # Matplotlib lists the system's fonts once and for all, so it would miss one that was installed on our advice.
    for path in sorted(set(findSystemFonts()) - {entry.fname for entry in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # a broken font, or one of bitmaps
            fontManager.addfont(path)
    for entry in sorted(filter(_is_regular, fontManager.ttflist), key=lambda one: ("Sans" not in one.name, one.name)):
        with suppress(OSError, RuntimeError):
            yield entry.name, FT2Font(entry.fname, face_index=entry.index)


def _is_regular(entry: FontEntry) -> bool:
    # Last Resort has a box for every character.
    return entry.style == "normal" and entry.weight in (400, "normal") and not entry.name.startswith("Last Resort")
