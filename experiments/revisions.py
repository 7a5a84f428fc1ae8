"""Two revisions of the code, taking turns on one machine. Only so can their times be compared."""

import io
import secrets
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from erbench.core.provenance import digest_of
from erbench.errors import InputError
from erbench.experiments.composing import compose
from erbench.experiments.judging import judge
from erbench.experiments.records import Run, write_runs
from erbench.experiments.running import OnRun, held, schedule_of

SIDES = ("base", "new")


def run_revisions(base: str, new: str, overrides: Sequence[str], on_run: OnRun) -> tuple[Path, Path]:
    """Each is a git revision of the repository here, or a folder of code. Returns the folders of their runs.

    The harness and the data are this code's. Only the process of each run imports from the revision.
    """
    defaults = {"experiment": "regression", "size": "small", "out": "outputs/compare"}
    given = {override.lstrip("+").partition("=")[0] for override in overrides}
    experiment = compose([*(f"{name}={value}" for name, value in defaults.items() if name not in given), *overrides])
    schedule, out, trial = schedule_of(experiment), Path(experiment.out), secrets.token_hex(8)
    runs: dict[str, list[Run]] = {side: [] for side in SIDES}
    with held(out) as scratch, closing(schedule.tasks(scratch, [])) as tasks:
        codes = {side: _code_of(revision, out / "code") for side, revision in zip(SIDES, (base, new), strict=True)}
        for planned, measure, oracle in tasks:
            for side in SIDES[:: -1 if planned.repeat % 2 else 1]:  # going first or second must favour neither
                folder, version = codes[side]
                versions = planned.versions | {"code": version}
                run = replace(planned, trial=trial, versions=versions, key=digest_of(planned.key, trial, side))
                if not planned.repeat:
                    measure(replace(run), folder)  # compiles the revision's kernels, which takes time and memory
                measure(run, folder)
                run.oracle = oracle()
                runs[side].append(run)
                on_run(run, True)
        for side in SIDES:
            judge(runs[side])
            write_runs(out / side / "runs.jsonl", runs[side])
    return out / SIDES[0], out / SIDES[1]


def _code_of(revision: str, checkouts: Path) -> tuple[Path, str]:
    """Its folder, and what to call it. A checkout is kept, with the kernels that it has compiled."""
    if Path(revision).is_dir() and (revision == "." or "/" in revision):
        return Path(revision).resolve(), "uncommitted"
    commit = (
        _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}", revision=revision).decode().strip()
    )
    folder = (checkouts / commit).resolve()
    if not folder.exists():
        checkouts.mkdir(exist_ok=True)
        top = _git("rev-parse", "--show-toplevel", revision=revision).decode().strip()
        with tempfile.TemporaryDirectory(dir=checkouts) as draft:
            with tarfile.open(fileobj=io.BytesIO(_git("-C", top, "archive", commit, revision=revision))) as archive:
                archive.extractall(Path(draft, "code"), filter="data")
            Path(draft, "code").rename(folder)
    return folder, commit[:12]


def _git(*arguments: str, revision: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        raise InputError(f"{revision!r} is not a git revision here ({cause}). Name one, or a folder as in ./code.")
    return done.stdout
