"""`report.html`, one page that needs no other file and no network; and its figures and tables as files."""

import base64
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from erbench.core.templates import page_template
from erbench.errors import InputError
from erbench.experiments.report.across_sets.sets_by_tools import comparisons_of
from erbench.experiments.report.cost_answers import fairness_answers, fault_answers, speed_answers
from erbench.experiments.report.cost_tables import sampling, with_cost_tables
from erbench.experiments.report.plots import Plot
from erbench.experiments.report.report_table import COLUMN_INCHES, ReportTable
from erbench.experiments.report.result_rows import grouped, plotted, rows_of, wanting
from erbench.experiments.report.scaling import caveats, curves_of
from erbench.experiments.report.scaling_figures import growth_figures, scaling_figures
from erbench.experiments.report.setting_labels import machine_of
from erbench.experiments.runner.judging import judge
from erbench.experiments.runner.runs_file import Run, distinct_runs, runs_in, write_runs
from erbench.experiments.runner.study import built_in_studies, find_study
from erbench.tables import replacing

_MADE = ".report-files"
"""Lists the files of the last report, so that those of a figure that is gone can be removed, and no others."""


def write_report(folder: Path, trusted: Collection[str] = (), inches: float = COLUMN_INCHES) -> list[str]:
    """Write `report.html`, `figures/` and `tables/` from a folder's `runs.jsonl`, and return the page's notes.

    Runs may come from anyone, so the only studies that are imported are the built-in ones and those in `trusted`, as
    `module:Class`. The runs of any other get the tables and figures of costs alone, and a note says so.
    Figures are `inches` wide.
    """
    runs = runs_in(folder)
    rows = rows_of(runs)
    results, stopped = plotted(rows), [row for row in rows if row.met_a_limit]
    curves, growing = curves_of(results), wanting("growth", plotted(rows, with_stopped=True))
    figures = [*scaling_figures(curves, stopped), *growth_figures(growing)]
    answers = [*fault_answers(rows), *(curve.answer for curve in curves)]
    own_tables: list[ReportTable] = []
    for comparison in comparisons_of(runs):
        own_tables.append(comparison.table())
        figures += comparison.figures()
        answers += comparison.answers()
    notes, cases = [], []
    answered = (row for row in results if not row.is_bound)
    for name, of_study in grouped(answered, lambda row: row.run.config["study"]).items():
        if name in built_in_studies() or name in trusted:
            study = find_study(name)
            own_tables += study.tables(of_study)
            figures += study.figures(of_study)
            answers += study.answers(of_study)
            cases.append((study.case_means, {row.run.case: study.describe_case(row.run) for row in of_study}))
        else:
            notes.append(
                f"The tables and figures of the study {name!r} are left out, since drawing them runs its code. "
                "If you trust that, name it with `erbench report --study`."
            )
    answers += fairness_answers(rows)
    answers += [] if curves else speed_answers(rows)

    files: dict[str, bytes] = {}
    images, tables = [], []
    for figure in figures:
        if not isinstance(figure, Plot) or any(line.values or line.stops for line in figure.lines):
            stem, drawn = _stem("figures", figure.title, files), figure.drawn(inches)
            files |= {f"{stem}.{ending}": content for ending, content in drawn.items()}
            images.append((figure, stem, "data:image/svg+xml;base64," + base64.b64encode(drawn["svg"]).decode()))
    for table in with_cost_tables(rows, own_tables):
        stem, texts = (
            _stem("tables", table.name, files),
            {"csv": table.csv(), "md": table.markdown(), "tex": table.latex(inches)},
        )
        files |= {f"{stem}.{ending}": text.encode() for ending, text in texts.items()}
        tables.append((table, stem))
    html = page_template("erbench.experiments.report", "page.html.jinja").render(
        runs=runs,
        answers=answers or ["No run ended ok."],
        caveats=caveats(curves),
        unchecked=sum(len(row.repeats) for row in results if row.is_ranked and row.run.checked_by == "nothing"),
        sampling=sampling(rows, "Each point"),
        has_repeats=any(len(row.repeats) > 1 for row in results),
        notes=notes,
        cases=cases,
        images=images,
        tables=tables,
        machines={machine: _versions(of_machine) for machine, of_machine in grouped(runs, machine_of).items()},
        data={run.data_digest: run for run in runs if run.data}.values(),
    )
    _replace_files(folder, files | {"report.html": html.encode()})
    return notes


def put_together(folders: Sequence[Path], out: Path) -> None:
    """Write the runs of several folders as those of `out`, judged again since each may now check the others."""
    runs = distinct_runs(folders)
    if (out / "runs.jsonl").exists() and {run.key for run in runs_in(out)} - {run.key for run in runs}:
        advice = "Name it as an input too, or choose another."
        raise InputError("it holds other runs, which would be lost.", advice, path=out)
    judge(runs)
    write_runs(out / "runs.jsonl", runs)


def _versions(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(f"{name} {version}" for run in runs for name, version in run.versions.items()))


def _stem(folder: str, title: str, taken: dict[str, bytes]) -> str:
    stem = f"{folder}/{re.sub('[^a-z0-9]+', '-', re.sub(r'(?<=[0-9]),(?=[0-9])', '', title.lower())).strip('-')[:100]}"
    return f"{stem}-{len(taken)}" if any(name.rpartition(".")[0] == stem for name in taken) else stem


def _replace_files(folder: Path, files: dict[str, bytes]) -> None:
    earlier = (folder / _MADE).read_text().split() if (folder / _MADE).exists() else []
    for name, content in (files | {_MADE: "\n".join(files).encode()}).items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    for name in earlier:
        if name not in files and re.fullmatch(r"(figures|tables)/[a-z0-9-]+\.[a-z]+", name):
            (folder / name).unlink(missing_ok=True)
