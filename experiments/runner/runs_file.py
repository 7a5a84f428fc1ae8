"""`runs.jsonl`: one line for each run."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, cast

from erbench.errors import InputError
from erbench.tables import replacing

FORMAT = 1
Status = Literal["ok", "wrong", "timeout", "out_of_memory", "failed"]


@dataclass(kw_only=True)
class Run:
    """The record of one competitor's process on one problem. docs/formats.md lists the fields."""

    algorithm: str
    dataset: str
    records: int
    case: int | str
    workers: int = 1
    cpu_share: float | list[float] | None = None
    """The share of a core to which each worker was held, if it was. Workers that differed have a list."""
    separate_hosts: bool | None = None
    """Of a cluster that the harness started: whether workers had their own addresses and disks, or shared loopback."""
    repeat: int = 0
    status: Status = "failed"
    seconds: float | None = None
    peak_mb: float | None = None
    comparisons: int | None = None
    entities: int | None = None
    fingerprint: str | None = None
    answer: str | None = None
    """The name of the file in which its entities were kept, if they were."""
    entity_sizes: list[list[int]] = field(default_factory=list)
    """Each size, and how many entities have it."""
    oracle: str | None = None
    """The oracle's fingerprint, where the input is small enough."""
    checked_by: Literal["oracle", "other algorithms", "nothing"] = "nothing"
    error: str | None = None
    process_seconds: float | None = None
    user_seconds: float | None = None
    process_user_seconds: float | None = None
    """The CPU time in user mode of all threads and child processes, during `seconds` and during `process_seconds`."""
    other_load: float | None = None
    """The mean number of cores that other processes kept busy while it ran."""
    has_compiled: bool | None = None
    """Whether its costs include compiling a kernel, as they did in every attempt."""
    stages: dict[str, float] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    execution: dict[str, Any] | None = None
    """Of a distributed run: what its tasks cost, and where they ran."""
    scores: dict[str, Any] | None = None
    against_reference: dict[str, float] | None = None
    """Of an approximate algorithm: its `precision` and `recall` over the pairs of the exact answer."""
    key: str = ""
    """A digest of all that made the run: data, rules, settings, code, imports and machine."""
    data_digest: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    """The data set's version tag."""
    commit: str | None = None
    """Of the git repository in which it ran, with `-dirty` after it if a tracked file had changed."""
    trial: str | None = None
    """Shared by the runs of two revisions that took turns on one machine."""
    config: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    """Of Python, erbench, its `code`, and each library that the run imported."""
    modules: dict[str, str] = field(default_factory=dict)
    """A digest of each other package or module that it imported, such as the user's own."""
    machine: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def declared(self) -> Mapping[str, Any]:
        """What the config says of its competitor: `function`, `options`, `runtime` and so on."""
        return cast(Mapping[str, Any], self.config["algorithm"])

    @property
    def is_approximate(self) -> bool:
        """Whether its competitor need not give the reference's answer."""
        return bool(self.declared["approximate"])

    @property
    def must_agree(self) -> bool:
        """Whether its answer is held to that of its repeats and rivals. A study may ask for no particular one."""
        return not self.is_approximate and self.config.get("rules", "") is not None


_FIELDS = {item.name for item in fields(Run)}
_CONFIG: dict[str, Any] = {"experiment": "", "rules": "", "dataset": {}, "clock": None, "figures": ["growth"]}
_DECLARED: dict[str, Any] = {"options": {}, "runtime": None, "reference": False, "approximate": False, "grid_point": ""}
"""What holds of a run and of its competitor where its line does not say."""


def migrated(record: Mapping[str, Any]) -> Run:
    """The run in a line of `runs.jsonl` that any release wrote, with all the keys that today's runs have.

    This is the only code that knows what earlier releases left unsaid. Fields that are unknown here are dropped.
    """
    run = Run(**{name: value for name, value in record.items() if name in _FIELDS})
    if run.case == "cleaning":
        study = "cleaning" if run.dataset == "motor" else "detection"
    else:
        study = "learned" if run.case == "learned" else "rule_set"
    declared = _DECLARED | {"function": run.algorithm, "entry": run.algorithm} | run.config.get("algorithm", {})
    declared.setdefault("gives_answer", not str(declared["function"]).endswith(".limit:limit"))
    run.config = _CONFIG | {"study": study} | run.config | {"algorithm": declared}
    cluster = run.config.get("cluster", {})
    if run.separate_hosts is None and cluster.get("standalone") and cluster.get("workers"):
        run.separate_hosts = False
    return run


def read_runs(path: Path) -> list[Run]:
    """The runs in a JSON Lines file. A bad line raises `InputError`."""
    runs = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                runs.append(migrated(json.loads(line)))
        except (ValueError, TypeError, AttributeError):
            raise InputError("this is not the record of a run.", "Remove the line.", path=path, line=number) from None
        if runs and runs[-1].format != FORMAT:
            raise InputError("a later erbench wrote this.", "Upgrade, or choose another `out`.", path=path, line=number)
    return runs


def runs_in(folder: Path) -> list[Run]:
    """The runs in a folder's `runs.jsonl`, or those of its jobs if it is a multirun's that has none.

    If there are no runs, it raises `InputError`.
    """
    if not (folder / "runs.jsonl").is_file():
        jobs = sorted(folder.glob("*/runs.jsonl"), key=lambda file: (len(file.parent.name), file))
        if (folder / "multirun.yaml").is_file() and jobs:
            return distinct_runs(file.parent for file in jobs)
        raise InputError("there is no runs.jsonl here.", "Name the `out` of an experiment.", path=folder)
    if not (runs := read_runs(folder / "runs.jsonl")):
        raise InputError("there are no runs in it.", path=folder / "runs.jsonl")
    return runs


def distinct_runs(folders: Iterable[Path]) -> list[Run]:
    """The runs of several folders, each only once."""
    return list({run.key: run for folder in folders for run in runs_in(folder)}.values())


def write_runs(path: Path, runs: Iterable[Run]) -> None:
    """Write runs as JSON Lines, replacing the file whole or not at all."""
    with replacing(path) as draft:
        draft.write_text("".join(json.dumps(asdict(run)) + "\n" for run in runs), encoding="utf-8")


class Ledger:
    """The runs of one folder.

    `runs.jsonl` holds those of the latest command. Any others wait in `earlier.jsonl`, and come back when a command
    asks for them again. So unlike runs never share a report, and no finished run is lost.
    """

    def __init__(self, folder: Path) -> None:
        self._current, self._earlier = folder / "runs.jsonl", folder / "earlier.jsonl"
        paths = [path for path in (self._earlier, self._current) if path.exists()]
        self.known = {run.key: run for path in paths for run in read_runs(path)}

    def save(self, current: list[Run]) -> None:
        """Write `current` as `runs.jsonl`, and keep every other known run in `earlier.jsonl`."""
        self.known.update((run.key, run) for run in current)
        keys = {run.key for run in current}
        earlier = [run for key, run in self.known.items() if key not in keys]
        if earlier:  # every run, and first: a kill between the two files then loses none
            write_runs(self._earlier, self.known.values())
        write_runs(self._current, current)
        if not earlier:
            self._earlier.unlink(missing_ok=True)
