"""`report.html`, one page that needs no other file and no network; and its figures and tables as files."""

import base64
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import jinja2

from erbench.errors import InputError
from erbench.experiments.report.cost_figures import cost_figures
from erbench.experiments.report.cost_tables import with_cost_tables
from erbench.experiments.report.report_table import ReportTable
from erbench.experiments.report.result_rows import grouped, machine_of, plotted, rows_of
from erbench.experiments.report.scaling import caveats, curves_of
from erbench.experiments.report.scaling_figures import scaling_figures
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.runs_file import Run, runs_in, write_runs
from erbench.experiments.runner.study import built_in_studies, find_study
from erbench.tables import replacing

_MADE = ".report-files"
"""Lists the files of the last report, so that those of a figure that is gone can be removed, and no others."""


def write_report(folder: Path, trusted: Collection[str] = ()) -> list[str]:
    """Write `report.html`, `figures/` and `tables/` from a folder's `runs.jsonl`, and return the page's notes.

    Runs may come from anyone, so the only studies that are imported are the built-in ones and those in `trusted`, as
    `module:Class`. The runs of any other get the tables and figures of costs alone, and a note says so.
    """
    runs = runs_in(folder)
    rows = rows_of(runs)
    own_tables: list[ReportTable] = []
    results, notes = plotted(rows), []
    plots = list(cost_figures(results))
    for name, own in grouped(results, lambda row: _study_name(row.run)).items():
        if name in built_in_studies() or name in trusted:
            own_tables += find_study(name).tables(own)
            plots += find_study(name).figures(own)
        else:
            notes.append(
                f"The tables and figures of the study {name!r} are left out, since drawing them runs its code. "
                "If you trust that, name it with `erbench report --study`."
            )
    tables = with_cost_tables(rows, own_tables)
    curves = curves_of(results)
    figures = [*scaling_figures(curves), *(plot for plot in plots if any(line.values for line in plot.lines))]

    files: dict[str, bytes] = {}
    images = []
    for plot in figures:
        stem, drawn = _stem("figures", plot.title, files), plot.drawn()
        files |= {f"{stem}.{ending}": content for ending, content in drawn.items()}
        images.append((plot, "data:image/svg+xml;base64," + base64.b64encode(drawn["svg"]).decode()))
    for table in tables:
        stem, texts = (
            _stem("tables", table.name, files),
            {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()},
        )
        files |= {f"{stem}.{ending}": text.encode() for ending, text in texts.items()}
    template = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    data = {run.data_digest: run for run in runs if run.data}.values()
    scaling = {"answers": [curve.answer for curve in curves], "caveats": caveats(curves)}
    html = page.render(
        runs=runs, images=images, tables=tables, machines=grouped(runs, machine_of), data=data, notes=notes, **scaling
    )
    _replace_files(folder, files | {"report.html": html.encode()})
    return notes


def put_together(folders: Sequence[Path], out: Path) -> None:
    """Write the runs of several folders as those of `out`, judged again since each may now check the others."""
    runs = {run.key: run for folder in folders for run in runs_in(folder)}
    if (out / "runs.jsonl").exists() and {run.key for run in runs_in(out)} - runs.keys():
        raise InputError(
            f"{out}: it holds other runs, which would be lost. Name it as an input too, or choose another."
        )
    judge(list(runs.values()))
    write_runs(out / "runs.jsonl", runs.values())


def _study_name(run: Run) -> str:
    recognising = (name for name in built_in_studies() if find_study(name).recognises(run))
    return str(run.config.get("study") or next(recognising, ""))


def _stem(folder: str, title: str, taken: dict[str, bytes]) -> str:
    stem = f"{folder}/{re.sub('[^a-z0-9]+', '-', re.sub(r'(?<=[0-9]),(?=[0-9])', '', title.lower())).strip('-')[:100]}"
    return stem + f"-{len(taken)}" * any(name.rpartition(".")[0] == stem for name in taken)


def _replace_files(folder: Path, files: dict[str, bytes]) -> None:
    earlier = (folder / _MADE).read_text().split() if (folder / _MADE).exists() else []
    for name, content in (files | {_MADE: "\n".join(files).encode()}).items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    for name in earlier:
        if name not in files and re.fullmatch(r"(figures|tables)/[a-z0-9-]+\.[a-z]+", name):
            (folder / name).unlink(missing_ok=True)
