"""The sentences that any study gets: what went wrong or was unequal, and who is the fastest."""

from collections.abc import Iterable, Iterator, Sequence

from erbench.experiments.report.report_table import as_text
from erbench.experiments.report.result_rows import ResultRow, are_comparable, fastest_of, grouped, plotted

_MOST_NAMED = 4
_MOST_TASKS = 4
"""More data sets and cases than this are summed up, and get no sentence each."""


def listed(words: Iterable[str]) -> str:
    """Distinct words as a list in a sentence.

    >>> listed(["a", "b", "a", "c"])
    'a, b and c'
    """
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def fault_answers(rows: Sequence[ResultRow]) -> list[str]:
    """A sentence on the competitors that gave a wrong answer, and one on those that crashed."""
    sentences = []
    for status, verb in (("wrong", "gave a wrong answer"), ("failed", "crashed")):
        if faulty := [row for row in rows if row.run.status == status]:
            count = sum(len(row.repeats) for row in faulty)
            sentences.append(f"{listed(row.label for row in faulty)} {verb} in {count} run{'' if count == 1 else 's'}.")
    return sentences


def fairness_answers(rows: Sequence[ResultRow]) -> Iterator[str]:
    """Which competitors had labels, whose runs compiled on the clock, and whose shared the machine."""
    for labels, alike in grouped((row for row in plotted(rows) if row.labels), lambda row: row.labels).items():
        yield f"{listed(row.label for row in alike)} had labels: {labels}."
    if compiling := [row.label for row in rows if any(run.has_compiled for run in row.repeats)]:
        yield f"The time and memory of {listed(compiling)} include compiling, which every attempt did anew."
    if shared := [row for row in plotted(rows) if row.other_load]:
        yield (
            f"Runs of {listed(row.label for row in shared)} shared the machine with other work, which kept "
            f"{span([row.other_load for row in shared])} cores busy. Times on those inputs are not ranked."
        )


def speed_answers(rows: Sequence[ResultRow]) -> list[str]:
    """For each data set and case, the fastest competitor on the largest input on which it has a rival, if any has."""
    ranked = sorted((row for row in plotted(rows) if row.is_ranked and row.seconds), key=lambda row: row.seconds)
    races = [*filter(are_comparable, grouped(ranked, lambda row: (row.question, row.conditions)).values())]
    tasks = [
        max(of_task, key=lambda race: (len(race) > 1, race[0].run.records))
        for task in grouped(rows, lambda row: row.question[:2])
        if (of_task := [race for race in races if race[0].question[:2] == task])
    ]
    if len(tasks) <= _MOST_TASKS:
        return [_race(race, [row for row in plotted(rows) if row.is_bound]) for race in tasks]
    sentences = []
    wins = grouped((race for race in tasks if len(race) > 1), _winners)
    for names, won in sorted(wins.items(), key=lambda pair: -len(pair[1])):
        leads = [race[1].seconds / race[0].seconds for race in won if len(fastest_of(race)) == 1]
        lead = f", {span(leads)} times as fast as the next" if leads else ""
        sentences.append(f"{names} on {len(won)} of {len(tasks)} data sets and cases{lead}.")
    return sentences or [
        f"{name} takes {span([race[0].seconds for race in won])} s on {len(won)} data sets and cases."
        for name, won in grouped(tasks, lambda race: race[0].name).items()
    ]


def _winners(race: Sequence[ResultRow]) -> str:
    names = sorted(row.name for row in fastest_of(race))
    if len(names) > _MOST_NAMED:
        return f"over {_MOST_NAMED} competitors tie for the fastest"
    return f"{listed(names)} {'tie for' if len(names) > 1 else 'is'} the fastest"


def race_result(race: Sequence[ResultRow]) -> str:
    """Which of some rivals is the fastest or ties for it, in what time, and with what lead on the next."""
    fastest = fastest_of(race)
    result = f"{_winners(race)}: {span([row.seconds for row in fastest])} s"
    if behind := min((row for row in race if row not in fastest), key=lambda row: row.seconds, default=None):
        result += f", {as_text(behind.seconds / fastest[0].seconds)} times as fast as {behind.name}"
    return f"{result}."


def _race(race: Sequence[ResultRow], bounds: Sequence[ResultRow]) -> str:
    first, run = race[0], race[0].run
    sentence = f"On {run.records:,} records ({run.dataset}, case {run.case}), "
    if len(race) > 1:
        sentence += race_result(race)
    else:
        sentence += f"{first.name} takes {as_text(first.seconds)} s and {max(first.peaks):,.0f} MB."
    for bound in bounds:
        if (bound.question, bound.conditions) == (first.question, first.conditions):
            sentence += f" The lower bound, which resolves nothing, is {as_text(bound.seconds)} s."
    return sentence


def span(values: Sequence[float]) -> str:
    """The least and the largest value, as in `1.50 to 20.0`, or just one if they read the same."""
    return " to ".join(dict.fromkeys(map(as_text, (min(values), max(values)))))
