"""What the commands print. It is plain text, in which a user's value can act as neither markup nor escape code."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from erbench.api.add import Addition
    from erbench.api.check import CheckReport
    from erbench.api.deduplication import Deduplication
    from erbench.api.evaluate import Evaluation
    from erbench.api.explain import Explanation
    from erbench.api.label import Question
    from erbench.api.remove import Removal
    from erbench.auditing.surveys import Audit, AuditOfTwo
    from erbench.cleaning.results.findings import Cleaning
    from erbench.experiments.runner.runs_file import Run
    from erbench.experiments.runner.study import Study
    from erbench.metrics import Scores
    from erbench.metrics.intervals import ScoreIntervals
    from erbench.output.summary import InputSummary, Summary
    from erbench.pipeline.analysers import Analysis
    from erbench.pipeline.review.reasons import PairReasons

_CHANGES_SHOWN = _RULES_SHOWN = 20
_IDS_SHOWN = 3
_CHANGE_HEADINGS = {
    "split": ("entity", "lost records to"),
    "renamed": ("entity", "renamed to"),
    "merged": ("entity", "merged into"),
    "ended": ("entity with no record left",),
}


def print_summary(summary: "Summary", out: str, merged: str | None = None) -> None:
    """Print what `resolve` read and wrote, the sizes of the entities, and what each feature linked."""
    _print_inputs(summary.inputs)
    print(f"Wrote {_counted(summary.records, 'record')} in {_counted(summary.entities, 'entity')} to {out}")
    if extra := sum(size * count for size, count in summary.sizes.items()) - summary.records:
        print(f"Entities overlap, so it has {_counted(extra, 'row')} more than there are records")
    if merged:
        print(f"Wrote {_counted(summary.entities, 'merged record')} to {merged}")
    _print_findings(summary)


def print_deduplication(result: "Deduplication", out: str, others: Iterable[object]) -> None:
    """Print what `dedupe` read, chose and wrote. `others` are the files that it wrote beside `out`."""
    _print_inputs(result.inputs)
    records, entities = result.summary.records, result.summary.entities
    print(f"Wrote {_counted(records, 'record')} in {_counted(entities, 'entity')} to {out}")
    for path in others:
        print(f"Wrote {path}")
    _print_sizes(result.sizes)
    shares = (f"{column.disagreeing:,} of {column.entities:,}" if column.entities else "" for column in result.columns)
    rows = [(column.name, column.role, share) for column, share in zip(result.columns, shares, strict=True)]
    _print_table(("column", "role", "entities in which it disagrees"), rows)
    print("".join(f"\n{_shown(choice)}" for choice in result.choices), end="\n" if result.choices else "")
    print_analyses(result.analyses)
    if result.stages:
        print("Seconds beside these:", ", ".join(f"{name} {seconds:.2f}" for name, seconds in result.stages.items()))
    _print_notes(result.notes)


def print_analyses(analyses: Sequence["Analysis"]) -> None:
    """Print a table of each pipe's time and figures, and name the pipes whose output came from the cache."""

    def figure(name: str, value: float) -> str:
        return f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:.{6 if 'ratio' in name else 3}f}"

    rows = [
        (
            step.pipe,
            f"{step.seconds:7.2f}",
            f"{step.analyser_seconds:8.2f}",
            ", ".join(map(figure, step.figures, step.figures.values())),
        )
        for step in analyses
    ]
    _print_table(("pipe", "seconds", "analyser", "figures"), rows, widest=200)
    if cached := [step.pipe for step in analyses if step.is_cached]:
        print(f"From the cache: {', '.join(cached)}")


def print_question(question: "Question") -> None:
    """Print the two records of a labelling question side by side, with `=` between equal values."""
    rows = [
        (column, one or "", "=" if one == other else "", other or "")
        for column, one, other in question.cells
        if one or other
    ]
    _print_table((f"#{question.answered + 1}", question.ids[0], "", question.ids[1]), rows, widest=70)


def print_audit(audit: "Audit | AuditOfTwo", result: str, against: str | None) -> None:
    """Print a result's precision and recall with their intervals, or which of two results is the better."""
    from erbench.auditing.surveys import Audit

    print(f"\nBy {_counted(audit.answers, 'answer')}, {audit.unsure:,} of them unsure:")
    if isinstance(audit, Audit):
        rows = [("precision", *audit.precision), ("recall", *audit.recall)]
        _print_table(("pairwise", "estimate", "95% from", "to"), rows)
        return
    (gain, low, high), first, second = audit.gain, _shown(result), _shown(str(against))
    print(f"Only {first} joins {_counted(audit.only_in_result, 'pair')}, and only {second} {audit.only_in_against:,}")
    if gain < 0:
        gain, low, high, first, second = -gain, -high, -low, second, first
    print(f"Wrong pairs: {gain:,.0f} fewer in {first} than in {second} (95% from {low:,.0f} to {high:,.0f})")
    if audit.better:
        print(f"{first} is better, with a confidence of {min(audit.confidence, 0.999):.1%}")
    else:
        print("Neither is surely better" if low < high else "They are equally good")


def print_cleaning(result: "Cleaning") -> None:
    """Print what `clean` kept, rejected and fixed, and the rules that found the most anomalies."""
    _print_inputs([result.input], "row")
    anomalies = _counted(result.anomalies, "anomaly")
    print(f"Wrote {result.clean:,} clean and {result.rejected:,} rejected to {result.out}, with {anomalies}")
    if result.fixes:
        fixed, left = _counted(result.fixes, "cell"), _counted(result.left, "anomaly")
        print(f"Fixed {fixed}, as fixes.csv lists, which leaves {left}")
    # A missing cell is the usual reason for an element check not to run, and `required` is there for those.
    rules = [rule for rule in result.rules if rule.anomalies or (rule.not_checked and rule.level != "element")]
    shown = sorted(rules, key=lambda rule: -rule.anomalies)[:_RULES_SHOWN]
    width = 6 if result.fixes else 5
    rows = [(*rule[:3], rule.anomalies, rule.not_checked, rule.left)[:width] for rule in rules if rule in shown]
    _print_table(("level", "rule", "column", "anomalies", "not checked", "left")[:width], rows)
    if len(rules) > len(shown):
        print(f"... and {len(rules) - len(shown)} more in report.html")
    _print_notes(result.notes)


def print_addition(added: "Addition") -> None:
    """Print what `add` read, the store's new size, and the first of the changes that it caused."""
    _print_inputs(added.summary.inputs)
    if added.replaced:
        print(f"Replaced {_counted(added.replaced, 'record')}")
    print_store_step(added)
    _print_findings(added.summary)


def print_store_step(done: "Addition | Removal") -> None:
    """Print how many records a step removed, the store's new size, and the first of the changes to its entities."""
    if done.removed:
        print(f"Removed {_counted(done.removed, 'record')}")
    print(f"The store now holds {_counted(done.records, 'record')} in {_counted(done.entities, 'entity')}")
    for change, heading in _CHANGE_HEADINGS.items():
        rows = done.changes.filter(change=change)
        _print_table(heading, [row[: len(heading)] for row in rows["entity", "into"].head(_CHANGES_SHOWN).rows()])
        if len(rows) > _CHANGES_SHOWN:
            print(f"... and {len(rows) - _CHANGES_SHOWN:,} more. --changes writes them all")


def print_explanation(result: "Explanation", picture: Path | None) -> None:
    """Print the entities that were asked about, and the matches that join them or the conditions that fail."""
    for record, entities in result.entities.items():
        names = " and ".join(f"{name} ({_counted(size, 'record')})" for name, size in entities.items())
        print(_shown(f"{record} is in entity {names}"))
    if result.pairs:
        for pair in result.pairs:
            _print_reasons(pair)
        return
    if len(result.entities) == 2 and not result.together:
        print(
            "A split, `overlap` or an override keeps them apart, despite these matches."
            if result.links
            else "No chain of matches joins them."
        )
    width = 6 if any(link.weight < 1 for link in result.links) else 5
    _print_table(
        ("from", "to", "feature", "value", "other value", "weight")[:width], [link[:width] for link in result.links]
    )
    if len(result.entities) == 1 and len(result.links) < max(next(iter(result.entities.values())).values()) - 1:
        print("... and more")
    rows = [(*one[:3], " / ".join(one.one_values), " / ".join(one.other_values)) for one in result.obstacles]
    _print_table(("feature", "needs", "but", *result.entities), rows)
    if picture:
        print(f"\nWrote {picture}")


def _print_reasons(pair: "PairReasons") -> None:
    verdict = "were not near enough to be weighed"
    if pair.probability is not None:
        verdict = f"are one with a probability of {pair.probability:.3f}"
    relation = f". Looks like: {pair.relation}" if pair.relation else ""
    print("\n" + _shown(f"{pair.one} and {pair.other} {verdict}{relation}"))
    _print_table(
        ("field", pair.one, pair.other, "agreement", "adds"),
        [(*field[:4], f"{field.weight:+5.1f}") for field in pair.fields],
    )
    if pair.terms:
        terms = [(name, f"{weight:+5.1f}") for name, weight in (*pair.terms, ("Total, with the fields", pair.total))]
        _print_table(("what else counts", "adds"), terms, widest=100)


def print_check(report: "CheckReport") -> None:
    """Print whether each law held on the sample, and a counter-example for each that did not."""
    print(f"Sampled from {_counted(report.records, 'record')}")
    rows = [(*v[:3], "BROKEN" if v.counter_example else "holds" if v.cases else "no case") for v in report.verdicts]
    _print_table(("subject", "law", "cases", "verdict"), rows)
    for verdict in report.verdicts:
        if verdict.counter_example:
            print("\n" + _shown(f"{verdict.subject}, {verdict.law}: {verdict.counter_example}"))


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        print(f"\nNote: {_shown(note)}")


def _print_inputs(inputs: Sequence["InputSummary"], thing: str = "record") -> None:
    for one in inputs:
        skipped = {"line above the header": one.lines_above_header, "empty row": one.empty_rows}
        skips = " and ".join(_counted(count, what) for what, count in skipped.items() if count)
        details = "; ".join(filter(None, [one.reading, skips and f"skipped {skips}"]))
        print(_shown(f"Read {one.source}: {_counted(one.records, thing)}" + (f" ({details})" if details else "")))


def _print_sizes(counts: dict[int, int]) -> None:
    from erbench.output.summary import size_bands

    _print_table(("entity size", "entities", "records"), size_bands(counts))


def _print_findings(summary: "Summary") -> None:
    _print_sizes(summary.sizes)
    shown = 2 if any(feature.merges is None for feature in summary.features) else 3
    _print_table(("feature", "records linked", "new merges")[:shown], [row[:shown] for row in summary.features])
    values = [(value.value, value.feature, value.records) for value in summary.linking_values]
    _print_table(("value that links the most", "feature", "records"), values)
    _print_table(("id-like column", "entities with several values"), list(summary.conflicts.items()))
    markers = [
        (column, ", ".join(f"{marker} ({count:,})" for marker, count in seen.items()))
        for column, seen in summary.markers.items()
    ]
    _print_table(("column", "markers read as missing"), markers, widest=200)
    _print_notes(summary.notes)


def print_evaluation(evaluation: "Evaluation", worst: int) -> None:
    """Print the three scores with their intervals, the `worst` errors and differences, and ids that one side lacks."""
    scores, rival = evaluation.scores, evaluation.against
    print(_shown(f"Gold: {evaluation.gold_reading}"))
    pairs = _counted(evaluation.listed, "listed pair") if evaluation.listed else "pairs"
    print(
        f"{_counted(evaluation.records, 'record')}; {pairs}: {scores.found_pairs:,} found, {scores.true_pairs:,} true"
    )
    if evaluation.overlapping:
        print(f"Entities overlap in {_counted(evaluation.overlapping, 'record')}, so B-cubed is the extended one")
    _print_measures("", scores, lambda value: value)
    if evaluation.intervals:
        _print_measures("95% interval", evaluation.intervals, lambda ends: "{:.4f} to {:.4f}".format(*ends))
    if rival:
        _print_measures("the other result", rival.scores, lambda value: value)
        _print_measures("gain over it, 95%", rival.gain, lambda ends: "{:+.4f} to {:+.4f}".format(*ends))
    if evaluation.has_gold and not evaluation.overlapping:
        _print_clusters(("records", "false pairs", "worst false merges"), evaluation.false_merges(worst))
        _print_clusters(("records", "missed pairs", "worst false splits"), evaluation.false_splits(worst))
    if evaluation.has_other:
        differences = evaluation.differences(max(worst, 1))
        header = "records", "pairs only here", "only there", *(["gain"] if rival else []), "here", "there"
        _print_clusters(header, differences[:worst])
        if differences.is_empty():
            print("\nThe two results have the same entities.")
    unnamed = "in no gold pair" if evaluation.gold_is_pairs else "only in the result"
    if not evaluation.listed:
        _print_ids(evaluation.only_in_result, f"{unnamed}, scored as having no duplicate")
    truth = "gold" if evaluation.has_gold else "other result"
    _print_ids(evaluation.only_in_gold, f"only in the {truth}, scored as left alone")
    if rival:
        _print_ids(rival.lacking, "not in the other result, scored as left alone there")
        _print_ids(rival.extra, "in the other result but not in this one, scored as left alone here")


def _print_measures(title: str, scores: "Scores | ScoreIntervals", cell: Callable[[Any], object]) -> None:
    measures = {"pairwise": scores.pairwise, "B-cubed": scores.b_cubed, "exact cluster": scores.exact_cluster}
    rows = [(name, *map(cell, vars(score).values())) for name, score in measures.items() if score]
    _print_table((title, "precision", "recall", "F1"), rows)


def _print_clusters(header: Sequence[str], listed: "pl.DataFrame") -> None:
    """A list of clusters is shown as `a, b | c`, with only the first ids of a large cluster."""

    def cluster(ids: list[str]) -> str:
        return ", ".join(ids[:_IDS_SHOWN]) + (f" and {len(ids) - _IDS_SHOWN:,} more" if ids[_IDS_SHOWN:] else "")

    rows = [[" | ".join(map(cluster, c)) if isinstance(c, list) else c for c in row] for row in listed.rows()]
    _print_table(header, rows, widest=80)


def print_evaluation_as_json(evaluation: "Evaluation", worst: int) -> None:
    """Print all that as one line of JSON, with every id that only one side has."""
    facts: dict[str, Any] = {
        "records": evaluation.records,
        "listed": evaluation.listed,
        "overlapping": evaluation.overlapping,
    }
    facts |= {**asdict(evaluation.scores), "intervals": evaluation.intervals and asdict(evaluation.intervals)}
    facts |= {"only_in_result": evaluation.only_in_result.to_list(), "only_in_gold": evaluation.only_in_gold.to_list()}
    if evaluation.has_gold and not evaluation.overlapping:
        facts["false_merges"] = evaluation.false_merges(worst).to_dicts()
        facts["false_splits"] = evaluation.false_splits(worst).to_dicts()
    if rival := evaluation.against:
        ids = {"lacking": rival.lacking.to_list(), "extra": rival.extra.to_list()}
        facts["against"] = {**asdict(rival.scores), "gain": asdict(rival.gain), **ids}
    if evaluation.has_other:
        facts["differences"] = evaluation.differences(worst).to_dicts()
    print(json.dumps(facts))


def print_run(study: "Study", run: "Run", is_new: bool) -> None:
    """Print one line for a run of an experiment. One that is not `is_new` is marked as done before."""
    name = run.algorithm + (f" ×{run.workers}" if run.workers > 1 else "")
    outcome = f"{run.status}: {run.error}" if run.error else f"{run.seconds:8.3f} s {run.peak_mb:7,.0f} MB"
    outcome += f"  {remark}" if (remark := study.remark(run)) else ""
    print(
        _shown(study.heading(run))
        + _shown(f"  {run.records:>11,} records  {name:<19} {outcome}  {run.fingerprint or ''}")
        + _shown(f"  {run.dataset}" if " " in run.dataset else "")
        + ("" if is_new else "  (done before)"),
        flush=True,
    )


def print_verdict(runs: Sequence["Run"], out: Path) -> bool:
    """Print how the runs of an experiment ended, and return whether all is well.

    Meeting a limit is a result; a wrong answer or a crash is a finding.
    """
    for run in runs:
        if run.status == "wrong":
            print(f"WRONG: {run.algorithm}, case {run.case}, {run.records:,} records (checked by: {run.checked_by})")
    statuses = [run.status for run in runs]
    print(", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)))
    print(f"Wrote {out / 'runs.jsonl'} and {out / 'report.html'}")
    return not {"wrong", "failed"} & set(statuses)


def _print_ids(ids: "pl.Series", what: str) -> None:
    if len(ids):
        examples = ", ".join(map(repr, ids.head(5))) + (", ..." if len(ids) > 5 else "")
        print(f"\n{_counted(len(ids), 'id')} {what}: {examples}")


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]], widest: int = 60) -> None:
    if not rows:
        return
    formats = {int: ",", float: ".4f"}
    cells = [
        [*map(_shown, header)],
        *([_shown(format(cell, formats.get(type(cell), "")), widest) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    alignments = ["<" if isinstance(cell, str) else ">" for cell in rows[0]]
    print()
    for row in cells:
        print("   ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip())


def _shown(text: str, widest: int = 1000) -> str:
    cut = text if len(text) <= widest else text[: widest - 3] + "..."
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in cut)


def _counted(count: int, thing: str) -> str:
    noun, space, rest = thing.partition(" above")
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}{space}{rest}"
