"""The tables of a report."""

from collections.abc import Iterator, Sequence

from erbench.experiments.records import STUDIES
from erbench.experiments.report.rows import FITTED_SIZES, Row, exponent, grouped, plotted
from erbench.experiments.report.tables import Cell, Table

_QUESTION = ("data", "case", "records")


def tables_of(rows: Sequence[Row], by_entity_size: bool) -> list[Table]:
    results = plotted(rows)
    tables = [_failures(rows), _growth(rows), *(_entity_size(results) if by_entity_size else ()), _times(rows)]
    tables += [
        _stages(results),
        _accuracy(results),
        _quality(results),
        _cleaning(results),
        _detection(results),
        _tasks(results),
        _projections(results),
    ]
    return [_without_empty_columns(table) for table in tables if table.rows]


def _question(row: Row) -> tuple[Cell, ...]:
    return row.run.dataset, str(row.run.case), row.run.records


def _name(row: Row) -> str:
    return row.label + f" ×{row.run.workers}" * (row.run.workers > 1)


def _failures(rows: Sequence[Row]) -> Table:
    failed = [row for row in rows if row.run.status != "ok"]
    cells = [(*_question(r), _name(r), r.run.status, r.run.error or f"checked by: {r.run.checked_by}") for r in failed]
    return Table("Runs that did not end ok", (*_QUESTION, "algorithm", "status", "cause"), cells)


def _times(rows: Sequence[Row]) -> Table:
    def cells(row: Row) -> tuple[Cell, ...]:
        run, spread = row.run, (row.times[0], row.times[-1]) if len(row.repeats) > 1 else (None, None)
        costs = row.seconds, *spread, row.slowdown, round(max(row.peaks)), run.comparisons, run.entities
        checked = run.checked_by if run.fingerprint else ""
        return *_question(row), _name(row), run.status, *costs, (run.fingerprint or "")[:12], checked

    costs = "seconds", "least", "most", "× fastest", "peak MB", "comparisons", "entities"
    caption = "Seconds are the median of the repeats. Equal fingerprints mean equal entities."
    return Table(
        "Runs", (*_QUESTION, "algorithm", "status", *costs, "fingerprint", "checked by"), [*map(cells, rows)], caption
    )


def _growth(rows: Sequence[Row]) -> Table:
    cells = []
    for own in grouped(rows, lambda row: (row.question[:2], _name(row))).values():
        if len({row.run.records for row in own}) > 1 and (fitted := plotted(own)[-FITTED_SIZES:]):
            slopes = [
                exponent((row.run.records, row.seconds) for row in fitted),
                exponent((row.run.records, row.run.comparisons) for row in fitted),
            ]
            last, limit = fitted[-1], next((r for r in own if r.run.status in ("timeout", "out_of_memory")), None)
            stop = f"{limit.run.status} at {limit.run.records:,}" if limit else ""
            cells.append(
                (
                    *_question(last)[:2],
                    _name(last),
                    *slopes,
                    fitted[0].run.records,
                    last.run.records,
                    last.seconds,
                    stop,
                )
            )
    header = (
        "data",
        "case",
        "algorithm",
        "exponent of time",
        "of comparisons",
        "fitted from",
        "to",
        "seconds there",
        "limit",
    )
    caption = f"Slopes on logarithmic axes, over the {FITTED_SIZES} largest inputs. Below 1, start-up still counts."
    return Table("Growth", header, cells, caption)


def _entity_size(results: Sequence[Row]) -> Iterator[Table]:
    def cells(row: Row) -> tuple[Cell, ...]:
        servers = row.run.workers if row.run.workers > 1 else row.run.machine.get("cores", 1)
        bound = max(row.largest_size, 1) * row.run.records / servers
        sizes = row.mean_size, row.largest_size, row.run.counters.get("rounds")
        return *_question(row), _name(row), *sizes, row.seconds, 1e6 * row.seconds / bound

    header = *_QUESTION, "algorithm", "mean size", "largest, s", "rounds", "seconds", "microseconds per sn/t"
    caption = (
        "Molnár §5 bounds the components' time by O(sn/t), for n records on t servers, or here cores. "
        "Where that is tight, the last column is constant."
    )
    yield Table("Entity size", header, [*map(cells, results)], caption)
    slopes = []
    for (sweep, name), own in grouped((r for r in results if sweep_of(r)), lambda r: (sweep_of(r), _name(r))).items():
        rounds = exponent((row.mean_size, row.run.counters.get("rounds")) for row in own)
        slopes.append((sweep, name, exponent((row.mean_size, row.seconds) for row in own), rounds))
    caption = "Slopes on logarithmic axes, where only the mean entity size changes. The bound allows up to 1."
    yield Table("Growth with entity size", ("sweep", "algorithm", "exponent of time", "of rounds"), slopes, caption)


def sweep_of(row: Row) -> str:
    """What a row shares with those that differ from it only in the mean entity size, if that is swept."""
    words = row.run.dataset.split()
    others = [word for word in words if not word.startswith("mean_size=")]
    return f"{' '.join(others)}, case {row.run.case}, {row.run.records:,} records" if others != words else ""


def _stages(results: Sequence[Row]) -> Table:
    largest = {(row.question[:2], _name(row)): row for row in results if row.run.stages}.values()
    cells = [
        (*_question(r), _name(r), ", ".join(f"{name} {time:.2f}" for name, time in r.stages.items())) for r in largest
    ]
    return Table("Stages", (*_QUESTION, "algorithm", "seconds"), cells, "On each algorithm's largest input.")


def _accuracy(results: Sequence[Row]) -> Table:
    cells = []
    for row in {row.question: row for row in results if row.run.scores and row.run.case not in STUDIES}.values():
        scores = row.run.scores or {}
        measures = *scores["pairwise"].values(), scores["b_cubed"]["f1"], scores["exact_cluster"]["f1"]
        cells.append((*_question(row), scores["truth"], row.mean_size, *measures))
    header = *_QUESTION, "truth", "mean size", "pair precision", "recall", "F1", "B-cubed F1", "exact F1"
    return Table(
        "Accuracy", header, cells, "This scores the rules against the truth, so it is the same for every right answer."
    )


def _quality(results: Sequence[Row]) -> Table:
    cells = []
    for row in results:
        if (scores := row.run.scores) and row.run.case == "learned":
            rest, joined = scores.get("not_shown", {}), row.run.records - (row.run.entities or 0)
            measures = *scores["pairwise"].values(), rest.get("f1"), rest.get("f1_without_labels")
            quoted = row.run.data.get("quoted", "") if row.label == "dedupe" else ""
            cells.append((row.run.dataset, row.run.records, _name(row), joined, *measures, quoted))
    header = "data", "records", "tool", "duplicates found", "pair precision", "recall", "F1", "F1, pairs not shown"
    caption = "Over all pairs, with the gold closed transitively. Splink and recordlinkage get their best threshold."
    return Table("Quality", (*header, "the same, no labels", "published F1 (quoted, not measured)"), cells, caption)


def _cleaning(results: Sequence[Row]) -> Table:
    rows, counted = (
        [row for row in results if "planted" in row.run.counters],
        ("anomalies", "planted", "missed", "sound rows flagged"),
    )
    serial = next((row.seconds / row.run.records for row in reversed(rows) if row.run.algorithm == "serial"), None)
    cells = [
        (
            r.run.records,
            _name(r),
            r.seconds,
            serial and serial * r.run.records / r.seconds,
            *map(r.run.counters.get, counted),
        )
        for r in rows
    ]
    caption = (
        "The speed-up is for each row, against `serial` on its largest input. The paper reports 4 and 6 for Hadoop."
    )
    return Table("Cleaning", ("rows", "engine", "seconds", "speed-up", *counted), cells, caption)


def _detection(results: Sequence[Row]) -> Table:
    scored = {row.run.dataset: row.run.scores for row in results if row.run.scores and "detection" in row.run.scores}
    cells = [(name, s["wrong_cells"], *s["detection"].values(), *s["fixes"].values()) for name, s in scored.items()]
    header = (
        "data",
        "wrong cells",
        "detection: precision",
        "recall",
        "F1",
        "fixes: precision",
        "their recall",
        "their F1",
    )
    return Table("Detection and fixes", header, cells, "By cell. A fix is right if it gives the clean file's text.")


def _tasks(results: Sequence[Row]) -> Table:
    def cells(row: Row) -> tuple[Cell, ...]:
        run, tasks = row.run, row.run.execution or {}
        is_sized = row.is_on_one_machine and run.config["cluster"]["workers"]
        times = row.seconds, row.projected(run.workers) if is_sized else None, tasks["cpu_seconds"]
        costs = round(tasks["shuffle_bytes"] / 1e6), tasks["skew"], run.counters.get("rounds")
        return *_question(row), row.label, run.workers, tasks["executors"], tasks["hosts"], *times, *costs

    header = (
        "algorithm",
        "workers",
        "executors used",
        "hosts",
        "measured seconds",
        "projected seconds",
        "task CPU seconds",
    )
    return Table(
        "Tasks", (*_QUESTION, *header, "shuffle MB", "skew", "rounds"), [cells(r) for r in results if r.run.execution]
    )


def _projections(results: Sequence[Row]) -> Table:
    places = {row.place: row for row in results if row.is_on_one_machine and row.run.machine.get("cores", 0) > 1}
    cells = [
        (*_question(one), one.label, one.projected(2), two.seconds, 100 * (one.projected(2) / two.seconds - 1))
        for one in places.values()
        if one.run.workers == 1 and (two := places.get((one.question, one.label, 2)))
    ]
    caption = "The tasks of one worker, projected onto two. Two workers can have a core each, so their run checks it."
    return Table(
        "Check of the projection",
        (*_QUESTION, "algorithm", "projected seconds", "measured", "error, %"),
        cells,
        caption,
    )


def _without_empty_columns(table: Table) -> Table:
    kept = [n for n in range(len(table.header)) if any(row[n] not in (None, "") for row in table.rows)]
    return Table(
        table.name, [table.header[n] for n in kept], [[row[n] for n in kept] for row in table.rows], table.caption
    )
