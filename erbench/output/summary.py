"""What a person wants to know after a resolution, above all to spot a rule that links too much."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from erbench.errors import suggest
from erbench.model.assumptions import LARGE

if TYPE_CHECKING:  # `clean` has an `InputSummary` too, and needs none of the code that matches records
    from erbench.rules import Rules
    from erbench.source.census import TableReport

COMMONEST_KEPT = 5
_SIZE_BANDS = ((1, 1), (2, 2), (3, 5), (6, 10), (11, 100), (101, 2**31))


class InputSummary(NamedTuple):
    """How one source was read: its number of records, and what was detected or skipped."""

    source: str
    records: int
    reading: str
    """Encoding and separator, or sheet."""
    lines_above_header: int
    empty_rows: int


class FeatureSummary(NamedTuple):
    """What one feature did: the records that it links to another, and the merges that it added."""

    name: str
    records_linked: int
    merges: int | None
    """Not known where all features link at once, as on a cluster."""


class LinkingValue(NamedTuple):
    """A value of a feature, with the number of records that share it. A very common one is often a placeholder."""

    feature: str
    value: str
    records: int


@dataclass(frozen=True)
class Summary:
    """The figures of a resolution that `erbench resolve` prints, with `notes` on what the user should check."""

    records: int
    entities: int
    sizes: dict[int, int]
    """For each size, how many entities have it."""
    inputs: list[InputSummary]
    features: list[FeatureSummary]
    linking_values: list[LinkingValue]
    markers: dict[str, dict[str, int]]
    """For each column that holds missing-value markers, how often each stands."""
    conflicts: dict[str, int]
    """For each id-like column, the entities that hold several values of it, if there are any."""
    notes: list[str]

    @classmethod
    def of(
        cls,
        rules: Rules,
        sources: Sequence[str],
        readings: Sequence[TableReport],
        sizes: Mapping[int, int],
        features: list[FeatureSummary],
        linking_values: list[LinkingValue],
        conflicts: Mapping[str, int],
    ) -> Summary:
        """Assemble a summary from an algorithm's counts and from `readings`, the reports of the tables that were read.

        The rules must have been given their totals, since the features' notes rest on those.
        """
        inputs = inputs_of(sources, readings)
        seen = sum((reading.markers for reading in readings), Counter()).most_common()
        markers = {
            column: {marker: n for (where, marker), n in seen if where == column and rules.is_missing(marker, column)}
            for column in rules.columns
        }
        may_leave_pieces = any(not saved.links for saved in rules.models)
        return cls(
            records=sum(reading.records for reading in inputs),
            entities=sum(sizes.values()),
            sizes=dict(sorted(sizes.items())),
            inputs=inputs,
            features=features,
            linking_values=linking_values,
            markers={column: counts for column, counts in markers.items() if counts},
            conflicts={column: conflicts[column] for column in rules.identifiers if conflicts.get(column)},
            notes=_notes(rules, sources, readings) + large_entity_notes(sizes if may_leave_pieces else {}),
        )


def size_bands(counts: Mapping[int, int]) -> list[tuple[str, int, int]]:
    """Some ranges of sizes, such as "3 to 5", each with its entities and records. `counts` has the entities by size."""
    bands = []
    for low, high in _SIZE_BANDS:
        if sizes := {size: count for size, count in counts.items() if low <= size <= high}:
            band = f"{min(sizes):,}" + (f" to {max(sizes):,}" if len(sizes) > 1 else "")
            bands.append((band, sum(sizes.values()), sum(size * count for size, count in sizes.items())))
    return bands


def inputs_of(sources: Sequence[str], readings: Sequence[TableReport]) -> list[InputSummary]:
    """A summary for each of `sources`, which adds up the reports of its tables."""
    return [_input(source, [reading for reading in readings if reading.source == source]) for source in sources]


def _input(source: str, readings: Sequence[TableReport]) -> InputSummary:
    return InputSummary(
        source,
        sum(reading.records for reading in readings),
        "; ".join(dict.fromkeys(reading.choices for reading in readings if reading.choices)),
        sum({reading.label: reading.lines_above for reading in readings}.values()),
        sum(reading.empty_rows for reading in readings),
    )


def _notes(rules: Rules, sources: Sequence[str], readings: Sequence[TableReport]) -> list[str]:
    notes = list(dict.fromkeys(note for feature in rules.all_features for note in feature.notes()))
    if rules.are_counted:
        from erbench.features.conditions.date_orders import dissent_notes  # most rules need no totals

        notes += dict.fromkeys(dissent_notes(rules.all_features, sources))
    for column in rules.columns:
        if lacking := list({reading.label: reading for reading in readings if column not in reading.columns}.values()):
            more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
            hint = suggest(column, lacking[0].header)
            is_open = hint.endswith("?") and column in rules.names_in(lacking[0].source)
            near = f" {hint} Then map it under `sources`." if is_open else ""
            notes.append(f"{lacking[0].label}{more}: no column {column!r}, so it is missing there.{near}")
    notes += [f"`sources` names {name!r}, which is not an input." for name in rules.sources if name not in sources]
    return notes + odd_rows(readings)


def large_entity_notes(sizes: Mapping[int, int]) -> list[str]:
    """A note if a frozen model has made an entity so large that `join_entities` would look for its other pieces."""
    note = (
        f"The largest entity has {max(sizes, default=0):,} records, and a frozen model may leave such entities in "
        "pieces. `dedupe` joins the pieces when it runs in memory and without --model."
    )
    return [note] if max(sizes, default=0) >= LARGE else []


def odd_rows(readings: Sequence[TableReport]) -> list[str]:
    """A note for each row that looks like a total, a header or a fence. Its id may be a real one, so it was kept."""
    return [
        f"{reading.label}: the row with the id {record!r} was read as a record. "
        "If it is a total, a header or a fence, remove it."
        for reading in readings
        for record in reading.odd_ids
    ]
