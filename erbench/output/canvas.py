"""A page that grows to hold what is drawn on it, with texts whose sizes are measured as they are placed."""

import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from erbench.output.fonts import USUAL_FAMILY, Fonts
from erbench.tables import replacing

_SETTINGS: Any = {"text.parse_math": False, "text.hinting": "none", "svg.hashsalt": "erbench", "svg.fonttype": "none"}
_MARGIN, _DPI = 18, 150
_ASCENT, _DESCENT, _LEADING = 0.95, 0.3, 0.1
"""The least room of a line above and below its baseline, and between lines, as shares of the font's size."""
_JOINERS = "\u200c\u200d"


class Box(NamedTuple):
    """A rectangle on a canvas, in points from the top left."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> float:
        """The height half way between the top and the bottom."""
        return (self.top + self.bottom) / 2


class Style(NamedTuple):
    """How a text looks. With a `fill`, it stands in a rounded frame."""

    size: float = 10
    colour: str = "#1A1A1A"
    is_bold: bool = False
    fill: str | None = None
    edge: str = "none"


class Canvas:
    """Draws texts and lines at places given in points, with y growing downwards. `drawing` makes one."""

    def __init__(self) -> None:
        self.figure, self.fonts, self.right, self.bottom = Figure(dpi=_DPI), Fonts(), 0.0, 0.0
        self._points = Affine2D()
        self._transform = self._points + self.figure.dpi_scale_trans

    def size(self, text: str, style: Style, width: float) -> tuple[float, float]:
        """The width and the height of the box that a text would get, in lines no longer than `width`."""
        lines = [self._extent(line, style) for line in self._wrapped(text, style, width)]
        across, down = _padding(style)
        return max(line[0] for line in lines) + 2 * across, sum(line[1] + line[2] for line in lines) + 2 * down

    def text(self, text: str, style: Style, left: float, top: float, width: float, at_least: float = 0) -> Box:
        """Write a text in lines no longer than `width`, and return its box.

        The box is `at_least` so wide, with the text in its middle. A control character shows as �.
        """
        (own_width, height), (across, down) = self.size(text, style, width), _padding(style)
        box = Box(left, top, left + max(own_width, at_least), top + height)
        if style.fill:
            look: Any = {"facecolor": style.fill, "edgecolor": style.edge, "transform": self._transform}
            frame = FancyBboxPatch((left, top), box.right - left, height, "round,pad=0,rounding_size=5", **look)
            self.figure.add_artist(frame).set_zorder(2)
        x, y = left + across + max(at_least - own_width, 0) / 2, top + down
        for line in self._wrapped(text, style, width):
            _, above, below = self._extent(line, style)
            font = self._font(line, style)
            self.figure.text(x, y + above, line, color=style.colour, fontproperties=font, transform=self._transform)
            y += above + below
        self.right, self.bottom = max(self.right, box.right), max(self.bottom, box.bottom)
        return box

    def line(self, *points: tuple[float, float], colour: str, width: float = 1, dashes: Any = "-") -> None:
        """Join points by a line that passes behind frames."""
        xs, ys = zip(*points, strict=True)
        look: Any = {"color": colour, "linewidth": width, "linestyle": dashes, "solid_capstyle": "butt", "zorder": 1}
        self.figure.add_artist(Line2D(xs, ys, transform=self._transform, **look))
        self.right, self.bottom = max(self.right, *xs), max(self.bottom, *ys)

    def save(self, out: Path) -> None:
        """Fit the page to its content, and write it in the format that `out` ends in."""
        self.figure.set_size_inches((self.right + 2 * _MARGIN) / 72, (self.bottom + 2 * _MARGIN) / 72)
        self._points.clear().scale(1, -1).translate(_MARGIN, self.bottom + _MARGIN).scale(1 / 72)
        with replacing(out) as draft:
            self.figure.savefig(draft, format=out.suffix[1:].lower())

    def _font(self, line: str, style: Style) -> FontProperties:
        families = self.fonts.families(line)
        weight = "bold" if style.is_bold and families == [USUAL_FAMILY] else "normal"  # others may have no bold
        # The generic family is for an SVG viewer that has none of the others.
        return FontProperties(family=[*families, "sans-serif"], weight=weight, size=style.size)

    def _extent(self, line: str, style: Style) -> tuple[float, float, float]:
        """A line's width, and the room that it needs above and below its baseline."""
        width, height, descent = text_to_path.get_text_width_height_descent(line, self._font(line, style), False)
        above, below = max(height - descent, _ASCENT * style.size), max(descent, _DESCENT * style.size)
        return width, above + _LEADING * style.size, below

    def _wrapped(self, text: str, style: Style, width: float) -> list[str]:
        return [line for paragraph in text.split("\n") for line in self._broken(paragraph, style, width)]

    def _broken(self, text: str, style: Style, width: float) -> list[str]:
        """Lines that end at a space if one is near, and never between a letter and its marks."""
        rest, lines = "".join(c if c.isprintable() or c in _JOINERS else "�" for c in text), []
        while self._extent(rest, style)[0] > width:
            fitting = bisect_right(range(1, len(rest)), width, key=lambda end: self._extent(rest[:end], style)[0])
            ends = [end for end in range(1, fitting + 1) if unicodedata.category(rest[end])[0] != "M"] or [1]
            end = max((end for end in ends if rest[end] == " " and 2 * end > fitting), default=ends[-1])
            lines.append(rest[:end])
            rest = rest[end:].lstrip()
        return [*lines, rest]


@contextmanager
def drawing() -> Iterator[Canvas]:
    """Yield a canvas on which text is never read as TeX or mathematics, whatever the user's Matplotlib settings."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `Fonts.advice` says it once, with the remedy
        yield Canvas()


def _padding(style: Style) -> tuple[float, float]:
    return (8, 3) if style.fill else (0, 0)
