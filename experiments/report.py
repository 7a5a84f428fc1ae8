"""`report.html`: one page that needs no other file and no network."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import TypeVar

import jinja2
import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from erbench.errors import InputError
from erbench.experiments.records import Run, read_runs
from erbench.tables import replacing

Key = TypeVar("Key", bound=Hashable)

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
_COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#56B4E9", "#000000")
_MARKERS = "so^DvPX"


@dataclass
class Row:
    """The repeats of one run that ended alike."""

    repeats: list[Run]
    slowdown: float | None = None
    """Its time over that of the fastest right answer to the same question."""

    @property
    def run(self) -> Run:
        return self.repeats[0]

    @property
    def times(self) -> list[float]:
        return sorted(run.seconds or 0.0 for run in self.repeats)

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def peak_mb(self) -> float:
        return max(run.peak_mb or 0.0 for run in self.repeats)


def write_report(folder: Path) -> Path:
    if not (folder / "runs.jsonl").is_file():
        raise InputError(f"{folder}: there is no runs.jsonl here. Name the `out` of an experiment.")
    runs = read_runs(folder / "runs.jsonl")
    if not runs:
        raise InputError(f"{folder / 'runs.jsonl'}: there are no runs in it.")
    algorithms = list(dict.fromkeys(run.algorithm for run in runs))
    cases = []
    for case, its_runs in _grouped(runs, lambda run: run.case).items():
        rows = _rows(its_runs)
        cases.append({"name": case, "rows": rows, "plot": _plot(rows, algorithms)})
    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    with replacing(folder / "report.html") as draft:
        draft.write_text(page.render(runs=runs, cases=cases), encoding="utf-8")
    return folder / "report.html"


def plotted(rows: Sequence[Row], algorithm: str) -> list[Row]:
    """Only right answers are results. If one repeat was wrong, the others prove nothing either."""
    own = [row for row in rows if row.run.algorithm == algorithm]
    spoilt = {row.run.records for row in own if row.run.status == "wrong"}
    return [row for row in own if row.run.status == "ok" and row.run.records not in spoilt]


def _rows(runs: Sequence[Run]) -> list[Row]:
    alike = _grouped(runs, lambda run: (run.records, run.algorithm, run.status, run.fingerprint))
    rows = sorted(map(Row, alike.values()), key=lambda row: row.run.records)
    results = [row for algorithm in {run.algorithm for run in runs} for row in plotted(rows, algorithm)]
    for row in results:
        fastest = min(other.seconds for other in results if other.run.records == row.run.records)
        row.slowdown = row.seconds / fastest if fastest else None
    return rows


def _plot(rows: Sequence[Row], algorithms: Sequence[str]) -> str | None:
    """Time against records on log-log axes, as the address of an inline image."""
    lines = {algorithm: plotted(rows, algorithm) for algorithm in algorithms}
    if not any(lines.values()):
        return None
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "erbench"}):
        figure = Figure(figsize=(7.5, 4.2), layout="constrained")
        axes = figure.subplots()
        shown = [row for points in lines.values() for row in points]
        axes.set(xscale="log", xlim=_limits([row.run.records for row in shown]), xlabel="records")
        axes.set(yscale="log", ylim=_limits([time for row in shown for time in row.times]), ylabel="seconds")
        for (algorithm, points), colour, marker in zip(lines.items(), cycle(_COLOURS), cycle(_MARKERS), strict=False):
            if points:
                records = [row.run.records for row in points]
                axes.plot(records, [row.seconds for row in points], marker=marker, color=colour, label=algorithm)
                axes.vlines(records, [row.times[0] for row in points], [row.times[-1] for row in points], color=colour)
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


def _grouped(runs: Sequence[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
