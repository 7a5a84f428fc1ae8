"""Plots fit for a paper: one column wide, in vector formats, and with no headline or caption drawn in."""

import io
import textwrap
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil
from statistics import median
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from erbench.experiments.report.line_styles import GREY, look_of
from erbench.experiments.report.report_table import COLUMN_INCHES
from erbench.experiments.report.result_rows import ResultRow, grouped

STOPS: dict[str, dict[str, Any]] = {
    "timeout": {"label": "out of time", "marker": "x", "markersize": 7, "markeredgewidth": 1.5},
    "out_of_memory": {"label": "out of memory", "marker": "+", "markersize": 9, "markeredgewidth": 1.5},
}
"""How a run that met a limit is marked."""
_LEAST_VALUE = 1e-4
_CHARACTERS_IN_AN_INCH = 17
_STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "erbench",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 8,
    "legend.fontsize": 7,
    "lines.linewidth": 1.1,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


class Stop(NamedTuple):
    """Where a run was stopped at a limit, and its status."""

    x: float
    y: float
    status: str


class Line(NamedTuple):
    """One series of a plot, with its entry in the legend."""

    label: str
    style: int | None
    """Chooses the colour and the marker. With None it is a grey line to compare with, such as the ideal speed-up."""
    values: Mapping[float, Sequence[float]]
    """For each place on the x axis, the values of the repeats."""
    dashes: str = "-"
    """Matplotlib's line style, such as `--`, or `none` for markers alone."""
    stops: Sequence[Stop] = ()
    is_bound: bool = False
    """Whether it is a lower bound, which is drawn as the edge of a grey area."""


class Drawing(NamedTuple):
    """A figure that `draw` makes in any way, best with `new_figure`. `Plot` is the usual kind."""

    title: str
    """Names its files, and is not drawn."""
    x_label: str
    y_label: str
    draw: Callable[[], Figure]
    note: str = ""
    """The caption, which is on the page and among the files' metadata."""

    def drawn(self, inches: float = COLUMN_INCHES) -> dict[str, bytes]:
        """Draw the figure at this width, and return its files by ending: the same bytes at any date."""
        formats = {"svg": {"Date": None, "Description": self.note}, "pdf": {"CreationDate": None, "Subject": self.note}}
        with matplotlib.rc_context(_STYLE | {"figure.figsize": (inches, 0.7 * inches)}):
            figure, files = self.draw(), {}
            for format, metadata in formats.items():
                figure.savefig(file := io.BytesIO(), format=format, metadata=metadata)
                files[format] = file.getvalue()
        return files


class Plot(NamedTuple):
    """A figure of lines, by default on logarithmic axes: medians, with bars over the range of the repeats."""

    title: str
    """Names its files, and is not drawn."""
    x_label: str
    y_label: str
    lines: Sequence[Line]
    ticks: Sequence[float] = ()
    marks: Mapping[float, str] = {}
    """Names for some places on the x axis."""
    is_x_linear: bool = False
    note: str = ""
    """The caption, which is on the page and among the files' metadata."""
    marks_label: str = ""
    """The title of the `marks`."""
    is_y_linear: bool = False

    def drawn(self, inches: float = COLUMN_INCHES) -> dict[str, bytes]:
        """The figure's files by ending, `svg` and `pdf`."""
        return Drawing(self.title, self.x_label, self.y_label, partial(as_panels, [self]), self.note).drawn(inches)

    def draw_on(self, axes: Axes) -> list[Line2D]:
        """Draw the lines, and return their entries for a legend."""
        lines = [line for line in self.lines if line.values or line.stops]
        handles = [_draw(axes, line, number / len(lines)) for number, line in enumerate(lines)]
        for status in sorted({stop.status for line in lines for stop in line.stops}):
            handles.append(Line2D([], [], linestyle="none", color=GREY, **STOPS[status]))
        xs, ys = zip(*(point for line in lines for point in _points(line)), strict=True)
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        if not self.is_x_linear:
            axes.set_xscale("log")
            axes.set_xlim(log_scale(axes.xaxis, xs))
        if not self.is_y_linear:
            axes.set_yscale("log")
            axes.set_ylim(log_scale(axes.yaxis, ys))
        if self.ticks:
            axes.set_xticks(self.ticks)
            axes.set_xticks([], minor=True)
        if self.marks:
            top = axes.secondary_xaxis("top")
            top.set_xticks([*self.marks], self.marks.values(), fontsize=7)
            top.set_xticks([], minor=True)
            top.set_xlabel(self.marks_label)
        return handles


def new_figure(panels: int = 1, height: float | None = None) -> tuple[Figure, list[Axes]]:
    """A figure of the report's width, and its panels: side by side where there is room, each `height` inches high."""
    figure = Figure()
    columns = max(1, min(panels, int(figure.get_figwidth() // COLUMN_INCHES)))
    rows = ceil(panels / columns)
    figure.set_figheight(rows * (height or 1.1 + 0.3 * figure.get_figwidth() / columns))
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]


def add_legend(figure: Figure, handles: Sequence[Line2D]) -> None:
    """Put a legend above the panels, with each label once, and make the figure taller by its height."""
    room = int(_CHARACTERS_IN_AN_INCH * figure.get_figwidth())
    entries = {textwrap.fill(str(handle.get_label()), room - 12): handle for handle in handles}
    columns = max(1, room // (max(map(len, entries)) + 6))
    legend = figure.legend(
        entries.values(), entries, frameon=False, loc="outside upper left", ncols=columns, columnspacing=1
    )
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def as_panels(plots: Sequence[Plot]) -> Figure:
    """One figure with a panel for each plot, under one legend."""
    figure, panels = new_figure(len(plots))
    add_legend(figure, [handle for plot, axes in zip(plots, panels, strict=True) for handle in plot.draw_on(axes)])
    return figure


def _points(line: Line) -> list[tuple[float, float]]:
    return [*((x, y) for x, ys in line.values.items() for y in ys), *((stop.x, stop.y) for stop in line.stops)]


def _draw(axes: Axes, line: Line, lateness: float) -> Line2D:
    xs = sorted(line.values)
    ys = [median(line.values[x]) for x in xs]
    if line.is_bound:
        axes.fill_between(xs, _LEAST_VALUE / 100, ys, color=GREY, alpha=0.08, linewidth=0)
        return axes.plot(xs, ys, label=line.label, color=GREY, linewidth=0.8, marker="_", markersize=9)[0]
    look: dict[str, Any] = {"color": GREY} if line.style is None else look_of(line.style, lateness)
    [handle] = axes.plot(xs, ys, label=line.label, linestyle=line.dashes, **look)
    axes.vlines(xs, [min(line.values[x]) for x in xs], [max(line.values[x]) for x in xs], color=look["color"])
    for stop in line.stops:
        axes.plot(stop.x, stop.y, color=look["color"], **STOPS[stop.status])
        if (before := bisect_left(xs, stop.x)) and line.dashes != "none":
            way = [xs[before - 1], stop.x], [ys[before - 1], stop.y]
            axes.plot(*way, color=look["color"], linewidth=0.7, linestyle=":")
    return handle


def lines_of(
    rows: Sequence[ResultRow],
    x: Callable[[ResultRow], float],
    y: Callable[[ResultRow], Sequence[float]],
    dashes: str = "-",
) -> list[Line]:
    """One line for each competitor among the rows. `y` gives the values of a row's repeats, or none to leave it out.

    A row that met a limit is marked where it was stopped.
    """
    return [
        Line(
            label,
            series[0].style,
            {x(row): y(row) for row in series if not row.met_a_limit},
            dashes,
            [Stop(x(row), max(y(row)), row.run.status) for row in series if row.met_a_limit],
            series[0].is_bound,
        )
        for label, series in grouped((row for row in rows if y(row)), lambda row: row.label).items()
    ]


def log_scale(axis: Axis, values: Sequence[float]) -> tuple[float, float]:
    """Set a logarithmic axis's ticks, and return limits with a margin, wide enough to hold some of them."""
    low, high = max(min(values), _LEAST_VALUE), max(*values, _LEAST_VALUE)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=20))
    axis.set(major_formatter=FuncFormatter(_short), minor_formatter=NullFormatter())
    margin = 1.4 if high > 4 * low else 2.0
    return low / margin, high * margin


def _short(value: float, _: int) -> str:
    return next(
        (f"{value / unit:g}{letter}" for unit, letter in ((1e6, "M"), (1e3, "k")) if value >= unit), f"{value:g}"
    )
