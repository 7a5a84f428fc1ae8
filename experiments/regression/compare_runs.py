"""`compare`: whether new runs are worse than their base."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from erbench.errors import InputError
from erbench.experiments.regression.quality_gate import TOLERANCE, falls, qualities
from erbench.experiments.regression.significance import MEASURES, changes
from erbench.experiments.report.report_table import ReportTable, as_markdown_text
from erbench.experiments.report.setting_labels import data_labels, option_labels
from erbench.experiments.runner.runs_file import Run, runs_in

MOST_GROWTH = 0.05
"""Of comparisons or rounds, which do not depend on the machine."""
_ANSWERED = ("ok", "wrong")


@dataclass(frozen=True)
class RunComparison:
    """The outcome of `compare`: a line for each regression, and a table of all the runs."""

    findings: list[str]
    table: ReportTable
    is_timed: bool
    """Whether time and memory were judged."""
    origins: str = ""
    """Of two revisions: which code each side's runs took from its own."""
    undecided: Sequence[str] = ()
    """A line for each run that has no finding, but too few repeats to rule out more time or memory."""

    def markdown(self) -> str:
        """The findings and the table as Markdown, fit for a pull request."""
        count = len(self.findings)
        if count:
            title = "1 regression" if count == 1 else f"{count} regressions"
        else:
            title = "could not tell whether time or memory got worse" if self.undecided else "no regression"
        listed = "".join(f"- {as_markdown_text(line)}\n" for line in self.findings or self.undecided)
        untimed = (
            "" if self.is_timed else "Time and memory were not judged: the runs did not take turns on one machine.\n"
        )
        return "\n".join(filter(None, [f"## erbench: {title}\n", listed, self.table.markdown(), untimed, self.origins]))


def compare(base: str | os.PathLike[str], new: str | os.PathLike[str], tolerance: float = TOLERANCE) -> RunComparison:
    """Compare the runs in the folder `new` with those in `base`, and return the regressions.

    A changed fingerprint, a run that is missing, wrong or no longer `ok`, and over 5% more comparisons or rounds are
    findings. So is a recall or an F1 that has fallen by more than `tolerance`, which for an approximate algorithm takes
    the fingerprint's place. Time and memory are judged only for runs that took turns, as under `--revisions`.
    Where their repeats are too few to tell, they are `undecided`.

    >>> import erbench
    >>> for folder in ("before", "after"):
    ...     _ = erbench.run("algorithm=indexed", "rules=case1", "records=100", f"out={folder}")
    >>> comparison = compare("before", "after")
    >>> comparison.findings, comparison.table.rows[0][:2]
    ([], ('indexed, case 1, 100 of clients', 'ok'))
    """
    if not 0 <= tolerance <= 1:
        raise InputError("tolerance: give a number from 0 to 1, such as 0.01.")
    sides = {"base": runs_in(Path(base)), "new": runs_in(Path(new))}
    olds, news = map(by_identity, sides.values())
    timed = {key for key in olds if key in news and _took_turns(olds[key], news[key])}
    findings, undecided, rows = [], [], []
    for position, key in enumerate(dict.fromkeys([*olds, *news]), 1):
        before, after = olds.get(key, []), news.get(key, [])
        faults, cells = list(_faults(before, after)), []
        is_comparable = bool(_ok(before) and _ok(after)) and _same_data(before, after)
        for name in ("comparisons", "rounds"):
            old, now = (_most(runs, name) if is_comparable else None for runs in (before, after))
            cells.append("" if old is None or now is None else f"{old:,} → {now:,}" if now != old else f"{now:,}")
            if old is not None and (now is None or now > old * (1 + MOST_GROWTH)):
                faults.append(
                    f"{name} are no longer counted" if now is None else f"{name} grew from {old:,} to {now:,}"
                )
        costs = changes(before, after, position) if is_comparable and key in timed else {}
        if timed:
            cells.append(str(min(len(before), len(after))))
            cells += ["×{:.2f}, {}".format(*costs[measure]) if measure in costs else "" for measure in MEASURES]
        grown = [
            f"{measure.name} grew {ratio:.2f} times"
            for measure, (ratio, verdict) in costs.items()
            if verdict == "worse"
        ]
        faults += [", ".join(grown)] if grown else []
        unsure = [measure.name for measure, change in costs.items() if change.verdict == "unsure"]
        has_scores = any(run.status in _ANSWERED for run in after) and before and _same_data(before, after)
        was, has = qualities(before if has_scores else []), qualities(after)
        faults += [", ".join(fallen)] if (fallen := falls(was, has, tolerance)) else []
        recall = next((name for name in has if "recall" in name), "")
        cells.append(" → ".join(dict.fromkeys(f"{scores[recall]:.3f}" for scores in (was, has) if recall in scores)))
        findings += [f"{key}: {fault}" for fault in faults]
        if faults:
            verdict = "regression"
        elif unsure:
            verdict = "unsure"
            undecided.append(
                f"{key}: still unsure of {', '.join(unsure)}. Raise --most-repeats, or use a quieter machine"
            )
        else:
            verdict = "new" if not before else "ok" if _ok(after) else "as before"
        rows.append((key, verdict, *cells))
    cost_header = ["repeats", *(measure.name for measure in MEASURES)] if timed else []
    table = ReportTable("comparison", ("run", "verdict", "comparisons", "rounds", *cost_header, "recall"), rows)
    return RunComparison(findings, table, bool(timed), "".join(map(_origin, sides, sides.values())), undecided)


def by_identity(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The repeats of each run, by a name that the other side gives them too. A multirun's jobs are told apart."""
    named: dict[str, list[Run]] = {}
    for run, *labels in zip(runs, option_labels(runs), data_labels(runs), strict=True):
        setting = f" ({', '.join(filter(None, labels))})" if any(labels) else ""
        setting += f" ×{run.workers}" if run.workers > 1 else ""
        named.setdefault(f"{run.algorithm}{setting}, case {run.case}, {run.records:,} of {run.dataset}", []).append(run)
    return named


def _origin(side: str, runs: Sequence[Run]) -> str:
    if "supplied" not in runs[0].config:
        return ""
    packages = ", ".join(sorted({package for run in runs for package in run.config.get("supplied", ())}))
    code = runs[0].versions["code"].replace("uncommitted", "uncommitted files")
    origin = f"imported {packages} from {code}" if packages else f"started in {code}, and imported only installed code"
    if not runs[0].config.get("composed", True):
        origin += ". Its own configs failed to compose, so a change in them was not compared"
    return as_markdown_text(f"The {side} runs {origin}.") + "\n"


def _faults(before: Sequence[Run], after: Sequence[Run]) -> Iterator[str]:
    if not after:
        yield "the run is missing"
        return
    was_ok = bool(before) and len(_ok(before)) == len(before)
    # Only a limit may be met again. Of a run that was wrong or crashed before too, nothing shows that it is no worse.
    statuses = {run.status for run in after} - {"ok"}
    for status in sorted(statuses if was_ok else statuses & {"wrong", "failed"}):
        is_as_before = any(run.status == status for run in before)
        cause = next((f" ({run.error})" for run in after if run.status == status and run.error), "")
        yield f"it ends {status} on both sides{cause}" if is_as_before else f"it now ends {status}{cause}"
    if before and not _same_data(before, after):
        old, new = before[0].data, after[0].data
        causes = ", ".join(name for name in ("faker", "generator", "parameters") if old.get(name) != new.get(name))
        yield f"the data differs (in its {causes or 'content'}), so the answers cannot be compared. Record a new base"
        return
    known = {run.fingerprint for run in _ok(before) if not run.is_approximate}  # a randomised tool has several
    if len(known) == 1 and any(run.fingerprint not in {None, *known} for run in after):
        yield "the fingerprint changed"


def _same_data(before: Sequence[Run], after: Sequence[Run]) -> bool:
    return before[0].data_digest == after[0].data_digest


def _ok(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.status == "ok"]


def _most(runs: Sequence[Run], name: str) -> int | None:
    counts = (run.comparisons if name == "comparisons" else run.counters.get(name) for run in _ok(runs))
    return max((count for count in counts if count is not None), default=None)


def _took_turns(before: Sequence[Run], after: Sequence[Run]) -> bool:
    trials = {run.trial for run in (*before, *after)}
    return len(trials) == 1 and None not in trials
