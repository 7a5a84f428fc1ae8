"""Loading an algorithm's kernels before its clock starts."""

from contextlib import suppress

import pyarrow as pa

from erbench.api.resolve import resolve
from erbench.errors import InputError
from erbench.rules import Rules
from erbench.source import Source


def warm_up(rules: Rules) -> None:
    """Compile or load the kernels that these rules use."""
    # Two equal records, and for each column one that differs there by a character: so that there are pairs to compare.
    differing = [None, None, *rules.columns]
    cells = {column: [f"2001-01-0{1 + (column == other)}" for other in differing] for column in rules.columns}
    table = pa.table({**cells, rules.id: list(map(str, range(len(differing))))})
    with suppress(InputError):  # some rules cannot run on so few records
        resolve(table, rules)
        source = Source(table, rules)
        for feature in source.features():
            for _, values in source.scan(feature.values):
                for plan in feature.plans(values.tuples):
                    feature.planned(plan).keys(values.tuples)
