"""The summary of a resolution on one machine."""

import sys

import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms import Closure, Links, SharedValue
from erbench.algorithms.indexed import indexed
from erbench.cores import on_all_cores, spans
from erbench.entities.components import count_marked_twice
from erbench.features.equality import sole_column
from erbench.source import Source
from erbench.splitting import Entities
from erbench.summary import COMMONEST_KEPT, FeatureSummary, LinkingValue, Summary


def summarise(source: Source, closure: Closure, entities: Entities) -> Summary:
    # What features link does not depend on the algorithm, so the quickest one can tell for the others.
    links = closure.links or indexed(source.rules, source, most_pairs=sys.maxsize).links or []
    summary = Summary.of(
        source.counted_rules(),
        [one.name for one in source.inputs],
        source.census().readings,
        entities.sizes(),
        [FeatureSummary(found.feature.name, found.records, found.merges) for found in links],
        _linking_values(source, links),
        _conflicts(source, links, entities),
    )
    summary.notes.extend(_rows_that_look_like_no_record(source))
    return summary


def _conflicts(source: Source, links: list[Links], entities: Entities) -> dict[str, int]:
    """Unless it is split, an entity has all the holders of a value. So it has as many values as first holders."""
    counted = {
        column: count_marked_twice(entities.numbers, found.first_holders)
        for found in links
        if found.first_holders is not None and (column := sole_column(found.feature))
    }
    return counted | entities.conflicts(source, [name for name in source.rules.identifiers if name not in counted])


def _linking_values(source: Source, links: list[Links]) -> list[LinkingValue]:
    def spell(candidate: tuple[Links, SharedValue]) -> LinkingValue:
        feature, value = candidate[0].feature, candidate[1]
        return LinkingValue(feature.name, feature.spell(source.record(value.first_holder), value.digest), value.records)

    candidates = [(found, value) for found in links for value in found.commonest]
    candidates.sort(key=lambda candidate: -candidate[1].records)
    return list(on_all_cores(spell, candidates[:COMMONEST_KEPT]))


def _rows_that_look_like_no_record(source: Source) -> list[str]:
    """A spreadsheet's line of totals, or the header of a second export pasted below the first.

    They may be real ids, so they are kept.
    """
    words = ["Total", "Totals", "TOTAL", "Sum", "Grand Total", "```"]
    words += [bound.table.header[bound.positions[source.rules.id]] for bound in source.tables]
    prefixes = [f"{one.name}:" for one in source.inputs] if len(source.inputs) > 1 else [""]
    suspects = pa.array({prefix + word for prefix in prefixes for word in words}, pa.large_string())
    ids = source.census().ids
    found = on_all_cores(lambda s: ids[s].filter(pc.is_in(ids[s], suspects)).to_pylist(), spans(len(ids), 1 << 18))
    return [
        f"the row with the id {record!r} was read as a record. If it is a total, a header or a fence, remove it."
        for records in found
        for record in records
    ]
