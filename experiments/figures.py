"""Plots of time, as inline images."""

import base64
import io
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from erbench.drawing import COLOURS

_MARKERS = "so^DvPX"


class Line(NamedTuple):
    label: str
    style: int
    """Chooses the colour and the marker."""
    times: dict[int, Sequence[float]]
    """For each value on the x axis, the times of the repeats."""
    is_projection: bool = False


def log_log(lines: Sequence[Line], x_label: str, ticks: Sequence[int] = ()) -> str | None:
    """Medians, with bars over the range of the repeats. Returns the image's address, if there is any point."""
    lines = [line for line in lines if line.times]
    if not lines:
        return None
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "erbench"}):
        figure = Figure(figsize=(8, 4.2), layout="constrained")
        axes = figure.subplots()
        seconds = [time for line in lines for times in line.times.values() for time in times]
        axes.set(xscale="log", xlim=_limits([x for line in lines for x in line.times]), xlabel=x_label)
        axes.set(yscale="log", ylim=_limits(seconds), ylabel="seconds")
        for label, style, points, is_projection in lines:
            xs, times = zip(*sorted(points.items()), strict=True)
            colour, marker = COLOURS[style % len(COLOURS)], _MARKERS[style % len(_MARKERS)]
            dashes, fill = ("--", "none") if is_projection else ("-", "full")
            axes.plot(xs, [*map(median, times)], dashes, marker=marker, fillstyle=fill, color=colour, label=label)
            axes.vlines(xs, [*map(min, times)], [*map(max, times)], color=colour)
        if ticks:
            axes.set_xticks(ticks)
        if max(seconds) < 100 * min(seconds):
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.yaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
        axes.grid(color="#dddddd")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(frameon=False, loc="outside right upper")
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _limits(values: Sequence[float]) -> tuple[float, float]:
    """With a margin, and wide enough to hold a power of ten to label."""
    low, high = max(min(values), 1e-4), max(*values, 1e-4)
    margin = 1.4 if high > 10 * low else 3.2
    return low / margin, high * margin
