"""pyJedAI with no labels. It needs PyTorch and Ray, so it runs in an environment of its own, as a second process.

It gets the workflow and the threshold that score best on the gold, which erbench's default does not get.
"""

import json
import os
import subprocess
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from erbench.errors import InputError
from erbench.experiments.peers.best_threshold import write_best
from erbench.experiments.runner.tool import OffTheClock, tool

VERSION = "0.3.6"
"""A run's key sees no import of another process, so the environment is held to this."""
_THRESHOLDS = [step / 100 for step in range(100)]
_PRINT_VERSION = "from importlib.metadata import distributions as d; print(*(one.version for one in d(name='pyjedai')))"


def _python() -> Path:
    return Path(os.environ.get("ERBENCH_PYJEDAI", "pyjedai-env"), "bin", "python").absolute()


def _check_environment() -> None:
    python = _python()
    probe = python.is_file() and subprocess.run([python, "-I", "-c", _PRINT_VERSION], capture_output=True, text=True)
    if not probe or probe.stdout.strip() != VERSION:
        has = f"pyJedAI {probe.stdout.strip()}" if probe and probe.stdout.strip() else "no pyJedAI"
        raise InputError(
            f"{python.parents[1]}: there is {has} here, and erbench runs {VERSION}. Run "
            f"`python3 -m venv pyjedai-env && pip --python pyjedai-env install pyjedai=={VERSION}`, "
            "or set ERBENCH_PYJEDAI to the folder of such an environment."
        )


@tool(takes="files", sees_gold=True, set_up=_check_environment)
def pyjedai(folder: Path, files: list[Path], out: Path, gold: Path) -> dict[str, Any]:
    """Run pyJedAI's documented workflows, and write the clusters of the one and the threshold that score best.

    Two files are linked. One file, or more than two, are deduplicated as one table.
    """
    frames = [pl.read_parquet(file, glob=False) for file in files]
    # Its workflows know no schema: each joins a record's cells in just this way.
    as_one_text = pl.concat_str(pl.exclude("id").cast(pl.String), separator=" ", ignore_nulls=True)
    texts = [frame.select(as_one_text).to_series() for frame in frames]
    tables = [cells.to_list() for cells in texts] if len(files) == 2 else [[*chain.from_iterable(texts)]]
    with TemporaryDirectory() as scratch:  # it keeps a cache in the current folder
        Path(scratch, "texts.json").write_text(json.dumps(tables))
        script = Path(__file__).with_name("pyjedai_workflows.py")
        # It breaks ties in the order of sets of texts, so only a fixed hash seed gives one answer.
        environment = {**os.environ, "PYTHONPATH": "", "PYTHONHASHSEED": "0"}
        subprocess.run([_python(), script, "texts.json", "pairs.json"], cwd=scratch, env=environment, check=True)
        graphs = json.loads(Path(scratch, "pairs.json").read_text())
    schema = {"one": pl.Int32, "other": pl.Int32, "p": pl.Float64}
    rankings = {name: (pl.DataFrame(edges, schema, orient="row"), _THRESHOLDS) for name, edges in graphs.items()}
    sides = (frame.select("id", file=number if len(files) == 2 else 0) for number, frame in enumerate(frames))
    measures = write_best(pl.concat(sides), rankings, gold, out, OffTheClock())
    measures["scores"]["chosen"] |= {"version": VERSION, "among": list(rankings)}
    return measures
