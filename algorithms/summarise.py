"""The summary of a resolution on one machine."""

import sys

from erbench.algorithms import Closure, Links, SharedValue
from erbench.algorithms.indexed import indexed
from erbench.core.threads import on_all_cores
from erbench.entities.components import count_marked_twice
from erbench.features.equality import sole_column
from erbench.output.summary import COMMONEST_KEPT, FeatureSummary, LinkingValue, Summary
from erbench.source import Source
from erbench.splitting import Entities


def summarise(source: Source, closure: Closure, entities: Entities) -> Summary:
    """Build the summary of a run: entity sizes, what each feature linked, the commonest values, and conflicts.

    If the closure has no `links`, this costs a run of `indexed`.
    """
    # What features link does not depend on the algorithm, so the quickest one can tell for the others.
    links = closure.links or indexed(source.rules, source, most_pairs=sys.maxsize).links or []
    return Summary.of(
        source.counted_rules(),
        [one.name for one in source.inputs],
        source.census().readings,
        entities.sizes(),
        [FeatureSummary(found.feature.name, found.records, found.merges) for found in links],
        _linking_values(source, links),
        _conflicts(source, links, entities),
    )


def _conflicts(source: Source, links: list[Links], entities: Entities) -> dict[str, int]:
    """Unless it is split, an entity has all the records of a value. So its values number as their first records do."""
    counted = {
        column: count_marked_twice(entities.numbers, found.first_records)
        for found in links
        if found.first_records is not None and (column := sole_column(found.feature))
    }
    return counted | entities.conflicts(source, [name for name in source.rules.identifiers if name not in counted])


def _linking_values(source: Source, links: list[Links]) -> list[LinkingValue]:
    def describe(candidate: tuple[Links, SharedValue]) -> LinkingValue:
        feature, value = candidate[0].feature, candidate[1]
        return LinkingValue(
            feature.name, feature.describe(source.record(value.first_record), value.digest), value.records
        )

    candidates = [(found, value) for found in links for value in found.commonest]
    candidates.sort(key=lambda candidate: -candidate[1].records)
    return list(on_all_cores(describe, candidates[:COMMONEST_KEPT]))
