"""Plots fit for a paper: one column wide, in vector formats, and legible in grey."""

import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from erbench.experiments.report.result_rows import ResultRow, grouped
from erbench.output.picture import COLOURS

GREY = "#595959"
_MARKERS = "so^DvPX*<>h"
_NOTE_CHARACTERS_IN_AN_INCH = 16.5
_STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "erbench",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Line(NamedTuple):
    """One series of a plot, with its entry in the legend."""

    label: str
    style: int
    """Chooses the colour and the marker."""
    values: Mapping[float, Sequence[float]]
    """For each place on the x axis, the values of the repeats."""
    dashes: str = "-"
    """Matplotlib's. A dashed line has hollow markers."""


class Plot(NamedTuple):
    """A figure of lines on logarithmic axes. Its title also names its files."""

    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    ticks: Sequence[float] = ()
    marks: Mapping[float, str] = {}
    """Names for some places on the x axis."""
    is_x_linear: bool = False
    note: str = ""
    """Is written under the plot."""

    def drawn(self) -> dict[str, bytes]:
        """The figure's files by ending, `svg` and `pdf`: medians, with bars over the range of the repeats."""
        return files_of(self._figure)

    def _figure(self) -> Figure:
        figure, lines = Figure(figsize=(7, 3.8), layout="constrained"), [line for line in self.lines if line.values]
        axes, handles = figure.subplots(), []
        for _, style, points, dashes in lines:
            xs, values = zip(*sorted(points.items()), strict=True)
            look = look_of(style)
            look |= {"linestyle": dashes, "fillstyle": "none" if dashes == "--" else "full"}
            handles += axes.plot(xs, [*map(median, values)], **look)
            axes.vlines(xs, [*map(min, values)], [*map(max, values)], color=look["color"])
        axes.set(xlabel=self.x_label, ylabel=self.y_label, yscale="log", xscale="linear" if self.is_x_linear else "log")
        axes.set_ylim(_scale(axes.yaxis, [value for line in lines for own in line.values.values() for value in own]))
        if not self.is_x_linear:
            axes.set_xlim(_scale(axes.xaxis, [x for line in lines for x in line.values]))
        if self.ticks:
            axes.set_xticks(self.ticks)
            axes.set_xticks([], minor=True)
        if self.marks:
            top = axes.secondary_xaxis("top")
            top.set_xticks([*self.marks], self.marks.values(), fontsize=8)
            top.set_xticks([], minor=True)
        axes.grid(color="#dddddd")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(handles, [line.label for line in lines], frameon=False, loc="outside right upper")
        if self.note:
            add_note(figure, self.note)
        return figure


def files_of(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """Draw a figure in the report's style, and return its files by ending: the same bytes at any date."""
    with matplotlib.rc_context(_STYLE):
        figure, files = draw(), {}
        for format, metadata in _UNDATED.items():
            figure.savefig(file := io.BytesIO(), format=format, metadata=metadata)
            files[format] = file.getvalue()
    return files


def look_of(style: int) -> dict[str, Any]:
    """Matplotlib's colour and marker for the line of this style."""
    return {"color": COLOURS[style % len(COLOURS)], "marker": _MARKERS[style % len(_MARKERS)], "markersize": 5}


def add_note(figure: Figure, note: str) -> None:
    """Write a paragraph in small print along the foot of a figure."""
    lines = textwrap.fill(note, int(_NOTE_CHARACTERS_IN_AN_INCH * figure.get_figwidth()))
    figure.supxlabel(lines, x=0.01, ha="left", fontsize=8, color=GREY, linespacing=1.4)


def lines_of(
    rows: Sequence[ResultRow],
    x: Callable[[ResultRow], float],
    y: Callable[[ResultRow], Sequence[float]],
    dashes: str = "-",
) -> list[Line]:
    """One line for each competitor among the rows. `y` gives the values of a row's repeats, or none to leave it out."""
    by_label = grouped((row for row in rows if y(row)), lambda row: row.label)
    return [Line(label, own[0].style, {x(row): y(row) for row in own}, dashes) for label, own in by_label.items()]


def _scale(axis: Axis, values: Sequence[float]) -> tuple[float, float]:
    """Sets a logarithmic axis's ticks, and returns limits with a margin, wide enough to hold some of them."""
    low, high = max(min(values), 1e-4), max(*values, 1e-4)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=20))
    axis.set(major_formatter=FuncFormatter(_short), minor_formatter=NullFormatter())
    margin = 1.4 if high > 4 * low else 2.0
    return low / margin, high * margin


def _short(value: float, _: int) -> str:
    return next(
        (f"{value / unit:g}{letter}" for unit, letter in ((1e6, "M"), (1e3, "k")) if value >= unit), f"{value:g}"
    )
