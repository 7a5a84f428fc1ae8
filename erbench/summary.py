"""What a person wants to know after a resolution, above all to spot a rule that links too much."""

import sys
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms import Closure, Links, SharedValue
from erbench.algorithms.indexed import COMMONEST_KEPT, indexed
from erbench.cores import on_all_cores
from erbench.entities.components import size_counts
from erbench.errors import suggest
from erbench.source import Source


class InputSummary(NamedTuple):
    source: str
    records: int
    reading: str
    """Encoding and separator, or sheet."""
    lines_above_header: int
    empty_rows: int


class FeatureSummary(NamedTuple):
    name: str
    records_linked: int
    merges: int


class LinkingValue(NamedTuple):
    feature: str
    value: str
    records: int


@dataclass(frozen=True)
class Summary:
    records: int
    entities: int
    sizes: dict[int, int]
    """For each size, how many entities have it."""
    inputs: list[InputSummary]
    features: list[FeatureSummary]
    linking_values: list[LinkingValue]
    markers: dict[str, dict[str, int]]
    """For each column that holds missing-value markers, how often each stands."""
    notes: list[str]


def summarise(source: Source, closure: Closure) -> Summary:
    census = source.census()
    # What features link does not depend on the algorithm, so the quickest one can tell for the others.
    links = closure.links or indexed(source.rules, source, most_pairs=sys.maxsize).links or []
    sizes = size_counts(closure.components)
    inputs = [
        InputSummary(
            one.name,
            census.records_by_source[one.name],
            "; ".join(dict.fromkeys(table.reading for table in one.tables if table.reading)),
            sum(table.lines_above for table in one.tables),
            census.empty_rows[one.name],
        )
        for one in source.inputs
    ]
    return Summary(
        records=len(source),
        entities=sum(sizes.values()),
        sizes=sizes,
        inputs=inputs,
        features=[FeatureSummary(found.feature.name, found.records, found.merges) for found in links],
        linking_values=_linking_values(source, links),
        markers={column: dict(seen.most_common()) for column, seen in census.markers.items() if seen},
        notes=_notes(source),
    )


def _linking_values(source: Source, links: list[Links]) -> list[LinkingValue]:
    def spell(candidate: tuple[Links, SharedValue]) -> LinkingValue:
        feature, value = candidate[0].feature, candidate[1]
        return LinkingValue(feature.name, feature.spell(source.record(value.first_holder), value.digest), value.records)

    candidates = [(found, value) for found in links for value in found.commonest]
    candidates.sort(key=lambda candidate: -candidate[1].records)
    return list(on_all_cores(spell, candidates[:COMMONEST_KEPT]))


def _notes(source: Source) -> list[str]:
    notes = []
    for column in source.rules.columns:
        if lacking := [bound.table for bound in source.tables if column not in bound.positions]:
            more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
            hint = suggest(column, lacking[0].header)
            near = f" {hint} Then map it under `sources`." if hint.endswith("?") else ""
            notes.append(f"{lacking[0].label}{more}: no column {column!r}, so it is missing there.{near}")
    names = [one.name for one in source.inputs]
    notes += [f"`sources` names {name!r}, which is not an input." for name in source.rules.sources if name not in names]
    return notes + _rows_that_look_like_no_record(source)


def _rows_that_look_like_no_record(source: Source) -> list[str]:
    """A spreadsheet's line of totals, or the header of a second export pasted below the first.

    They may be real ids, so they are kept.
    """
    words = ["Total", "Totals", "TOTAL", "Sum", "Grand Total"]
    words += [bound.table.header[bound.positions[source.rules.id]] for bound in source.tables]
    prefixes = [f"{one.name}:" for one in source.inputs] if len(source.inputs) > 1 else [""]
    suspects = pa.array({prefix + word for prefix in prefixes for word in words}, pa.large_string())
    found = on_all_cores(lambda ids: ids.filter(pc.is_in(ids, suspects)).to_pylist(), source.census().ids.chunks)
    return [
        f"the row with the id {record!r} was read as a record. If it is a total or a header, remove it."
        for records in found
        for record in records
    ]
