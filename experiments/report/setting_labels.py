"""What sets a run apart from others that have its name. Runs with different labels are never pooled as repeats."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from erbench.core.provenance import digest_of
from erbench.experiments.runner.runs_file import Run

_LONGEST_VALUE = 32
_LONGEST_GRID_POINT = 20


def setting_labels(runs: Sequence[Run]) -> list[str]:
    """For each run, its machine, clock, code, data and options, as far as those of other runs differ."""

    def conditions(run: Run) -> dict[str, str]:
        return {"machine": run.machine.get("name") or machine_of(run), "clock": f"{run.config['clock']} clock"}

    places = [", ".join(differing.values()) for differing in _differing(runs, conditions, lambda run: None)]
    aspects = places, _code_labels(runs), data_labels(runs), option_labels(runs)
    return [", ".join(filter(None, labels)) for labels in zip(*aspects, strict=True)]


def grid_labels(runs: Sequence[Run]) -> list[str]:
    """For each run, its point of a grid by the first name that is short: `bands=8`, the values alone, or `#1`."""
    grids: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for run in runs:
        if point := run.declared["grid_point"]:
            values = (str(value) for name, value in run.declared["options"].items() if f", {name}=" in f", {point}")
            grids[run.declared["entry"]][point] = ", ".join(values)
    names: dict[tuple[str, str], str] = {}
    for entry, grid in grids.items():
        kinds = [*grid], [*grid.values()], [f"#{number + 1}" for number in range(len(grid))]
        short = next(
            kind for kind in kinds if len(set(kind)) == len(grid) and max(map(len, kind)) <= _LONGEST_GRID_POINT
        )
        names |= {(entry, point): name for point, name in zip(grid, short, strict=True)}
    return [names.get((run.declared["entry"], run.declared["grid_point"]), "") for run in runs]


def option_labels(runs: Sequence[Run]) -> list[str]:
    """For each run, the options in which the runs of its name differ, as in `window=5`."""

    def options(run: Run) -> dict[str, Any]:
        cluster = run.config.get("cluster", {}) | {"workers": None}  # the sizes of one cluster stay one curve
        return {"function": run.declared["function"], **run.declared["options"], "cluster": cluster}

    return _differences(runs, options, lambda run: run.algorithm)


def data_labels(runs: Sequence[Run]) -> list[str]:
    """For each run, which of several data sets of one name and size it had: by a setting, as in `seed=1`, or digest."""

    def size(run: Run) -> Hashable:
        return run.dataset, run.case, run.records

    by_digest = _differing(runs, lambda run: {"data": f"data {run.data_digest[:7]}"}, size)
    digests = [differing.get("data", "") for differing in by_digest]
    settings = _differences(runs, lambda run: run.config["dataset"], lambda run: (run.dataset, run.case))
    labelled = {(size(run), label) for run, label in zip(runs, settings, strict=True)}
    if len(labelled) < len({(size(run), label, run.data_digest) for run, label in zip(runs, settings, strict=True)}):
        return digests
    return settings if any(digests) else digests


def machine_of(run: Run) -> str:
    """A line that describes the machine of a run, after its name if it has one."""
    machine = run.machine
    built = "{system} on {architecture}, {cores} cores, {memory_gb} GB".format_map(defaultdict(lambda: "?", machine))
    built += f", {machine['processor']}" if machine.get("processor") else ""
    return f"{machine['name']}: {built}" if "name" in machine else built


def _code_labels(runs: Sequence[Run]) -> list[str]:
    """A library or module counts only where it has two versions: whether it is imported may depend on the input."""

    def within(run: Run) -> Hashable:
        return run.algorithm, run.declared["function"], machine_of(run)

    labels = []
    for differing in _differing(runs, lambda run: run.versions | run.modules, within):
        named = [f"{name} {code if '.' in code else code[:7]}" for name, code in differing.items()]
        labels.append(", ".join(named) if len(named) < 3 else f"code {digest_of(differing)[:7]}")
    return labels


def _differing(
    runs: Sequence[Run], describe: Callable[[Run], Mapping[str, str]], within: Callable[[Run], Hashable]
) -> list[dict[str, str]]:
    """For each run, the entries of its description that have another value for some run of its group."""
    described, seen = [(within(run), describe(run)) for run in runs], defaultdict(set)
    for group, entries in described:
        for name, value in entries.items():
            seen[group, name].add(value)
    return [{name: entries[name] for name in entries if len(seen[group, name]) > 1} for group, entries in described]


def _differences(
    runs: Sequence[Run], settings: Callable[[Run], Mapping[str, Any]], within: Callable[[Run], Hashable]
) -> list[str]:
    """For each run, `name=value` of the settings that differ in its group, or `defaults` if it has none of those."""
    flat = [_flattened(settings(run)) for run in runs]
    groups = defaultdict(list)
    for run, texts in zip(runs, flat, strict=True):
        groups[within(run)].append(set(texts))
    shared = {group: set.intersection(*members) for group, members in groups.items()}
    are_alike = {group: set.union(*members) == shared[group] for group, members in groups.items()}
    return [
        "" if are_alike[group] else ", ".join(text for text in texts if text not in shared[group]) or "defaults"
        for group, texts in zip(map(within, runs), flat, strict=True)
    ]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    texts = []
    for name, value in settings.items():
        if isinstance(value, dict):
            texts += _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            short = text if len(text) <= _LONGEST_VALUE else f"…{text[-20:]} {digest_of(text)[:7]}"
            texts.append(f"{prefix}{name}={short}")
    return texts
