"""What an `add` costs beside building the store, as an algorithm whose answer the harness can check."""

import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from erbench.algorithms import Closure
from erbench.api.add import add, export
from erbench.metrics.gold import number_texts
from erbench.rules import Rules
from erbench.source import Source


def build_and_add(rules: Rules, source: Source, added: int = 1000) -> Closure:
    """Builds a store of all but the last records, and adds those. Both are timed from a file to the commit."""
    records = pa.Table.from_batches(batch.cells for batch in source.batches())
    with tempfile.TemporaryDirectory() as folder:
        file, store, milliseconds = Path(folder, "records.parquet"), Path(folder, "store"), {}
        for name, part in (("build_ms", records[:-added]), ("add_ms", records[-added:])):
            pq.write_table(part, file, row_group_size=1 << 17)
            start = time.perf_counter()
            comparisons = add(store, file, rules=rules).comparisons
            milliseconds[name] = round(1000 * (time.perf_counter() - start))
        rows = export(store)
    assert rows is not None
    return Closure(number_texts(rows["entity"]), comparisons, milliseconds)
