"""Whether recall or F1 has fallen between the repeats of a base run and those of a new one."""

from collections.abc import Sequence
from statistics import median

from erbench.experiments.runner.runs_file import Run
from erbench.metrics import Score

TOLERANCE = 0.01
"""By default, a recall or an F1 may fall by so much."""
_LEFT_OUT = ("b_cubed", "exact_cluster")
"""They score the same answer as `pairwise`, and would only say the same thrice."""


def qualities(runs: Sequence[Run]) -> dict[str, float]:
    """The median over the repeats of each recall and F1 that they have, with those against the reference first."""
    measured = [_measures(run) for run in runs]
    names = dict.fromkeys(name for scores in measured for name in scores)
    return {name: median(scores[name] for scores in measured if name in scores) for name in names}


def falls(before: dict[str, float], after: dict[str, float], tolerance: float) -> list[str]:
    """In words, each measure that has fallen by more than the tolerance, or is gone.

    >>> falls({"recall": 0.8, "F1": 0.9}, {"recall": 0.7, "F1": 0.89}, 0.01)
    ['recall fell from 0.8000 to 0.7000']
    """
    return [
        f"{name} fell from {old:.4f} to {after[name]:.4f}" if name in after else f"{name} is no longer measured"
        for name, old in before.items()
        if name not in after or round(old - after[name], 12) > tolerance
    ]


def _measures(run: Run) -> dict[str, float]:
    measures = {}
    if scores := run.against_reference:
        f1 = Score.of(scores["precision"], 1, scores["recall"], 1).f1
        measures = {"recall against the reference": scores["recall"], "F1 against the reference": f1}
    for name, score in (run.scores or {}).items():
        if isinstance(score, dict) and name not in _LEFT_OUT:
            measures |= {f"{name} {word}": score[word.lower()] for word in ("recall", "F1") if word.lower() in score}
    return measures
