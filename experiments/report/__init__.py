"""`report.html`, one page that needs no other file and no network; and its figures and tables as files."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from erbench.errors import InputError
from erbench.experiments.judging import judge
from erbench.experiments.records import runs_in, write_runs
from erbench.experiments.report.figures import plots_of
from erbench.experiments.report.listings import tables_of
from erbench.experiments.report.rows import grouped, machine_of, plotted, rows_of
from erbench.tables import replacing

_MADE = ".report-files"
"""Lists the files of the last report, so that those of a figure that is gone can be removed, and no others."""


def write_report(folder: Path) -> Path:
    runs = runs_in(folder)
    rows, wanted = rows_of(runs), {name for run in runs for name in run.config.get("figures", ["growth"])}
    tables, plots = tables_of(rows, "entity_size" in wanted), list(plots_of(plotted(rows), wanted))

    files: dict[str, bytes] = {}
    images = []
    for plot in plots:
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
    html = page.render(runs=runs, images=images, tables=tables, machines=grouped(runs, machine_of), data=data)
    _replace_files(folder, files | {"report.html": html.encode()})
    return folder / "report.html"


def put_together(folders: Sequence[Path], out: Path) -> None:
    """The runs of several folders, as those of `out`. They are judged again, since each may now check the others."""
    runs = {run.key: run for folder in folders for run in runs_in(folder)}
    if (out / "runs.jsonl").exists() and {run.key for run in runs_in(out)} - runs.keys():
        raise InputError(
            f"{out}: it holds other runs, which would be lost. Name it as an input too, or choose another."
        )
    judge(list(runs.values()))
    write_runs(out / "runs.jsonl", runs.values())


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
