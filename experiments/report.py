"""`report.html`: one page that needs no other file and no network."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

import jinja2

from erbench.errors import InputError
from erbench.experiments.execution import projected_seconds
from erbench.experiments.figures import Line, log_log
from erbench.experiments.records import Run, read_runs
from erbench.tables import replacing

Key = TypeVar("Key", bound=Hashable)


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

    @property
    def is_on_one_machine(self) -> bool:
        return self.run.execution is not None and self.run.execution["hosts"] == 1

    def projected(self, machines: int) -> float:
        return median(projected_seconds(run.seconds or 0, run.execution or {}, machines) for run in self.repeats)


def write_report(folder: Path) -> Path:
    if not (folder / "runs.jsonl").is_file():
        raise InputError(f"{folder}: there is no runs.jsonl here. Name the `out` of an experiment.")
    runs = read_runs(folder / "runs.jsonl")
    if not runs:
        raise InputError(f"{folder / 'runs.jsonl'}: there are no runs in it.")
    styles = {algorithm: style for style, algorithm in enumerate(dict.fromkeys(run.algorithm for run in runs))}
    cases = []
    for case, its_runs in _grouped(runs, lambda run: run.case).items():
        rows = _rows(its_runs)
        results = plotted(rows)
        plots = _scaling(results, styles) if any(run.workers > 1 for run in runs) else {"": _growth(results, styles)}
        cases.append({"name": case, "rows": rows, "plots": plots, "checks": _projection_checks(results)})
    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    with replacing(folder / "report.html") as draft:
        draft.write_text(page.render(runs=runs, cases=cases), encoding="utf-8")
    return folder / "report.html"


def plotted(rows: Sequence[Row]) -> list[Row]:
    """Only right answers are results. If one repeat was wrong, the others prove nothing either."""
    spoilt = {_place(row.run) for row in rows if row.run.status == "wrong"}
    return [row for row in rows if row.run.status == "ok" and _place(row.run) not in spoilt]


def _place(run: Run) -> tuple[int, str, int]:
    return run.records, run.algorithm, run.workers


def _rows(runs: Sequence[Run]) -> list[Row]:
    alike = _grouped(runs, lambda run: (_place(run), run.status, run.fingerprint))
    order = list(dict.fromkeys(run.algorithm for run in runs))
    rows = sorted(map(Row, alike.values()), key=lambda row: (row.run.records, order.index(row.run.algorithm)))
    results = plotted(rows)
    for row in results:
        fastest = min(other.seconds for other in results if other.run.records == row.run.records)
        row.slowdown = row.seconds / fastest if fastest else None
    return rows


def _growth(results: Sequence[Row], styles: dict[str, int]) -> str | None:
    lines = [
        Line(name, style, {row.run.records: row.times for row in results if row.run.algorithm == name})
        for name, style in styles.items()
    ]
    return log_log(lines, "records")


def _scaling(results: Sequence[Row], styles: dict[str, int]) -> dict[str, str | None]:
    """Strong scaling for each input that ran on several sizes of cluster, and weak scaling if it was asked for."""
    distributed = [row for row in results if row.run.execution]
    studies = {}
    for records in sorted({row.run.records for row in distributed}):
        rows = [row for row in distributed if row.run.records == records]
        if len({row.run.workers for row in rows}) > 1:
            studies[f"Strong scaling: {records:,} records"] = rows
    for row in distributed:
        if (each := row.run.config.get("records_per_worker")) and row.run.records == each * row.run.workers:
            studies.setdefault(f"Weak scaling: {each:,} records for each worker", []).append(row)

    def plot(rows: Sequence[Row]) -> str | None:
        lines = []
        for name, style in styles.items():
            own = {row.run.workers: row for row in rows if row.run.algorithm == name}
            lines.append(Line(f"{name}, measured", style, {workers: row.times for workers, row in own.items()}))
            projected = {n: [row.projected(n)] for n, row in own.items() if row.is_on_one_machine}
            lines.append(Line(f"{name}, projected", style, dict(projected), is_projection=True))
        return log_log(lines, "workers", sorted({row.run.workers for row in rows}))

    return {title: plot(rows) for title, rows in studies.items()}


def _projection_checks(results: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Runs on one worker, each with the same run on two. Two workers can have a core each, so that checks it."""
    distributed = {_place(row.run): row for row in results if row.is_on_one_machine}
    return [
        (row, distributed[records, algorithm, 2])
        for (records, algorithm, workers), row in distributed.items()
        if workers == 1 and (records, algorithm, 2) in distributed and row.run.machine.get("cores", 0) > 1
    ]


def _grouped(runs: Sequence[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
