"""The summary of a resolution on one machine."""

from contextlib import suppress
from functools import partial

from erbench.algorithms import Closure, Links
from erbench.algorithms.indexed import indexed
from erbench.core.threads import on_all_cores
from erbench.entities.components import count_marked_twice
from erbench.errors import TooLargeError
from erbench.features.equality import sole_column
from erbench.output.summary import COMMONEST_KEPT, FeatureSummary, LinkingValue, Summary
from erbench.source import Source
from erbench.splitting import Entities

_FEW_PAIRS = 20_000_000
"""A hundredth of what a run may compare, and not worth sparing."""


def summarise(source: Source, closure: Closure, entities: Entities) -> Summary:
    """Build the summary of a run: entity sizes, what each feature linked, the commonest values, and conflicts."""
    links = closure.links or []
    # The quickest algorithm can tell for the others what features link, unless that is more work than they did.
    with suppress(TooLargeError):
        links = links or indexed(source.rules, source, max(closure.comparisons, _FEW_PAIRS)).links or []
    return Summary.of(
        source.counted_rules(),
        [opened.name for opened in source.inputs],
        source.census().readings,
        entities.sizes(),
        [FeatureSummary(link.feature.name, link.records, link.merges) for link in links],
        _linking_values(source, links),
        _conflicts(source, links, entities),
    )


def _conflicts(source: Source, links: list[Links], entities: Entities) -> dict[str, int]:
    """Unless it is split, an entity has all the records of a value. So its values number as their first records do."""
    marks = {
        column: link.first_records
        for link in links
        if link.first_records is not None and (column := sole_column(link.feature))
    }
    counts = on_all_cores(partial(count_marked_twice, entities.numbers), marks.values())
    counted = dict(zip(marks, counts, strict=True))
    return counted | entities.conflicts(source, [name for name in source.rules.identifiers if name not in counted])


def _linking_values(source: Source, links: list[Links]) -> list[LinkingValue]:
    candidates = [(link.feature, value) for link in links for value in link.commonest]
    commonest = sorted(candidates, key=lambda candidate: -candidate[1].records)[:COMMONEST_KEPT]
    columns = [column for feature, _ in commonest for column in feature.columns]
    records = source.records([value.first_record for _, value in commonest], columns)
    return [
        LinkingValue(feature.name, feature.describe(record, value.digest), value.records)
        for (feature, value), record in zip(commonest, records, strict=True)
    ]
