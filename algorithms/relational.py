"""Entity resolution in SQL, after the paper's DB-GER: joins for the matches, and a loop for the components.

DuckDB keeps its tables in its memory, and spills what does not fit there to scratch files.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection as Database

from erbench.algorithms import Closure, Links, SharedValue
from erbench.core.digests import Digests
from erbench.core.kernels import Indices
from erbench.core.memory import MemoryBudget
from erbench.core.progress import track
from erbench.core.threads import core_count
from erbench.entities.candidates import WORST_NAMED, BlockPairs
from erbench.errors import InputError
from erbench.features import Feature, Values
from erbench.features.index_choice import SAMPLE_SIZE, Sample, best_plan
from erbench.features.key_index import MOST_PAIRS, TUPLES_AT_ONCE, hold_to_budget
from erbench.features.spanning_matches import spanning_matches
from erbench.output.summary import COMMONEST_KEPT
from erbench.rules import Rules
from erbench.source import Source

_Tuple = tuple[int, ...]
"""A distinct tuple's first record, and the two words of its digest."""

_KEYS_SIFTED_AT_ONCE = 1 << 20

_DISTINCT_TUPLES = """
    CREATE OR REPLACE TABLE tuples AS
    SELECT low, high, min(record) AS record, count(*) AS records {tuple} FROM {table} GROUP BY low, high
"""
_JOIN_EQUAL_TUPLES = """
    CREATE OR REPLACE TABLE matches AS
    SELECT postings.record AS a, tuples.record AS b FROM {table} AS postings JOIN tuples USING (low, high)
    WHERE postings.record > tuples.record
"""
# Sides are 1 to be indexed, 2 to probe, and 3 for both.
_COUNT_PAIRS = """
    CREATE OR REPLACE TABLE blocks AS
    SELECT min(owner) AS owner, count_if(sides = 1) AS i, count_if(sides = 2) AS p, count_if(sides = 3) AS b,
           i * p + b * (i + p) + b * (b - 1) // 2 AS pairs
    FROM keys GROUP BY key HAVING pairs > 0
"""
_JOIN_MATCHING_TUPLES = """
    INSERT INTO matches
    WITH keyed AS (SELECT key, sides, owner, record, tuple FROM keys JOIN tuples ON owner = tuples.rowid)
    SELECT probing.record, found.record FROM keyed AS probing JOIN keyed AS found USING (key)
    WHERE probing.sides > 1 AND found.sides <> 2
      AND CASE WHEN probing.sides = 2 OR found.sides = 1 OR probing.owner > found.owner
          THEN probing.record <> found.record AND is_match(probing.tuple, found.tuple) END
"""
_WHOLE_BLOCKS = """
    SELECT key, sides, record, low, high, tuple FROM keys JOIN tuples ON owner = tuples.rowid
    WHERE key % {parts} = {part} ORDER BY high, key, sides
"""
_HOOK = "CREATE OR REPLACE TABLE hooks AS SELECT a AS node, min(b) AS parent FROM edges GROUP BY a"
_SHORTCUT = "UPDATE {table} AS child SET parent = above.parent FROM {table} AS above WHERE child.parent = above.node"
_CONTRACT = """
    CREATE OR REPLACE TABLE edges AS
    SELECT DISTINCT greatest(one, other) AS a, least(one, other) AS b
    FROM (SELECT x.parent AS one, coalesce(y.parent, b) AS other
          FROM edges JOIN hooks AS x ON a = x.node LEFT JOIN hooks AS y ON b = y.node)
    WHERE one <> other
"""


def relational(
    rules: Rules, source: Source, memory: str = "2GB", scratch: str | None = None, most_pairs: int = MOST_PAIRS
) -> Closure:
    """Resolve in DuckDB: a join on digests finds equal tuples, and a self-join on keys finds the candidate pairs.

    Components come from contracting the graph, in a number of rounds that is at most logarithmic. Each step is a hash
    join or a grouping, and a feature with more than `most_pairs` candidate pairs is refused.

    `memory` is DuckDB's share. The ids, and one number for each record, are held beside it. What does not fit goes to
    temporary files in the folder `scratch`.
    """
    features = source.features()
    with (
        tempfile.TemporaryDirectory(prefix="erbench-", dir=scratch) as folder,
        closing(_connect(folder, memory)) as sql,
    ):
        try:
            comparisons = _load(sql, features, source)
            sql.execute("CREATE TABLE edges (a INTEGER, b INTEGER)")
            links = []
            for number, feature in enumerate(track(features, "Joining", len(features))):
                parts = {"table": f"values_{number}", "tuple": "" if feature.decisive else ", first(tuple) AS tuple"}
                sql.execute(_DISTINCT_TUPLES.format(**parts)).execute(_JOIN_EQUAL_TUPLES.format(**parts))
                comparisons += 0 if feature.decisive else _compare(sql, feature, source, most_pairs)
                links.append(_links(sql, feature))
                sql.execute("INSERT INTO edges SELECT greatest(a, b), least(a, b) FROM matches")
                sql.execute(f"DROP TABLE values_{number}")
            components, rounds = _components(sql, len(source))
        except duckdb.OutOfMemoryException as error:
            raise InputError(f"DuckDB ran out of room ({str(error).splitlines()[0]}). Raise --memory.") from None
    source.budget = MemoryBudget(memory, scratch)  # DuckDB has left its share to the outputs
    return Closure(components, comparisons, {"rounds": rounds}, links)


def _connect(folder: str, memory: str) -> Database:
    settings = {"memory_limit": memory, "threads": core_count(), "preserve_insertion_order": False}
    settings |= {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    try:
        sql = duckdb.connect(config=settings | {"temp_directory": folder})
    except duckdb.Error:
        raise InputError(f"--memory: {memory!r} is not an amount of memory. Write it as in 4GB.") from None
    return sql.execute("SET enable_progress_bar = false")


def _load(sql: Database, features: list[Feature], source: Source) -> int:
    """A table of each feature's tuples. Returns their number."""

    def rows(feature: Feature, values: Values, start: int) -> pa.Table:
        columns = {
            "low": values.digests[:, 0].copy(),
            "high": values.digests[:, 1].copy(),
            "record": values.rows + start,
        }
        return pa.table(columns | ({} if feature.decisive else {"tuple": values.tuples}))

    for number, feature in enumerate(features):
        sql.from_arrow(rows(feature, feature.values(source.rules.no_records()), 0)).create(f"values_{number}")
    count = 0
    for start, outcomes in source.scan(lambda batch: [feature.values(batch) for feature in features]):
        for number, (feature, values) in enumerate(zip(features, outcomes, strict=True)):
            sql.from_arrow(rows(feature, values, start)).insert_into(f"values_{number}")
            count += len(values.rows)
    return count


def _compare(sql: Database, feature: Feature, source: Source, most_pairs: int) -> int:
    """Add the pairs of matching tuples to `matches`. Returns the number of keys plus the number of pairs."""
    kind = feature.values(source.rules.no_records()).tuples.type

    def as_tuples(column: pa.ChunkedArray) -> pa.Array:
        return column.combine_chunks().cast(kind)

    first = sql.sql(f"SELECT low, high, tuple FROM tuples ORDER BY high LIMIT {SAMPLE_SIZE}").to_arrow_table()
    planned = feature.planned(best_plan(feature, Sample(_digests(first), as_tuples(first["tuple"]))))
    sql.execute("CREATE OR REPLACE TABLE keys (key UBIGINT, sides UTINYINT, owner BIGINT)")
    for rows in _in_parts(sql.cursor(), "SELECT rowid, tuple FROM tuples"):
        keys = planned.keys(as_tuples(rows["tuple"]))
        # Half a digest will do for a key: at worst, one more pair is compared.
        columns = {"key": keys.digests[:, 0].copy(), "sides": keys.sides, "owner": rows["rowid"].take(keys.owners)}
        sql.from_arrow(pa.table(columns)).insert_into("keys")

    if feature.sifts:
        return _compare_sifted(sql, feature, source, most_pairs, as_tuples)
    pairs = _number(sql.execute(_COUNT_PAIRS), "SELECT sum(pairs) FROM blocks")
    blocks = _top(sql, "pairs", "blocks JOIN tuples ON owner = tuples.rowid", WORST_NAMED)
    hold_to_budget(feature, pairs, most_pairs, blocks, partial(_described, feature, source))

    faults: list[Exception] = []

    def match(left: pa.ChunkedArray, right: pa.ChunkedArray) -> pa.Array:
        try:
            return pa.array(feature.match(as_tuples(left), as_tuples(right)))
        except Exception as error:
            faults.append(error)  # DuckDB would keep only its text
            raise

    types = sql.sql("SELECT tuple, tuple FROM tuples").types
    sql.create_function("is_match", match, types, "BOOLEAN", type="arrow")
    try:
        sql.execute(_JOIN_MATCHING_TUPLES)
    except duckdb.Error as error:
        raise faults[0] if faults else error from None
    sql.remove_function("is_match")
    return _number(sql, "SELECT count(*) FROM keys") + pairs


def _compare_sifted(
    sql: Database, feature: Feature, source: Source, most_pairs: int, as_tuples: Callable[[pa.ChunkedArray], pa.Array]
) -> int:
    """A self-join would make every pair of a block. So whole blocks are read out for the feature to sift, in parts."""
    keys = _number(sql, "SELECT count(*) FROM keys")
    parts = -(-keys // _KEYS_SIFTED_AT_ONCE)

    def sifted() -> Iterator[tuple[pa.Table, pa.Array, BlockPairs]]:
        for part in range(parts):
            rows = sql.sql(_WHOLE_BLOCKS.format(parts=parts, part=part)).to_arrow_table()
            _, firsts, blocks = np.unique(rows["key"].to_numpy(), return_index=True, return_inverse=True)
            owners, tuples = np.arange(len(rows), dtype=np.int32), as_tuples(rows["tuple"])
            candidates = BlockPairs(firsts[blocks].astype(np.int32), owners, rows["sides"].to_numpy().copy())
            yield rows, tuples, feature.sifted(tuples, candidates)

    def blocks() -> Iterator[tuple[int, _Tuple]]:
        for rows, _, candidates in sifted():
            for count, at in candidates.worst_blocks():
                yield count, tuple(rows[column][at].as_py() for column in ("record", "low", "high"))

    pairs = sum(candidates.pairs for _, _, candidates in sifted())
    hold_to_budget(feature, pairs, most_pairs, blocks(), partial(_described, feature, source))
    for rows, tuples, candidates in sifted():
        ones, others = spanning_matches(feature, tuples, map(candidates.listed, candidates.chunks()))
        matches = pa.table({"a": rows["record"].take(ones), "b": rows["record"].take(others)})
        sql.from_arrow(matches).filter("a <> b").insert_into("matches")
    return keys + pairs


def _links(sql: Database, feature: Feature) -> Links:
    linked = _number(sql, "SELECT count(*) FROM (SELECT a FROM matches UNION SELECT b FROM matches)")
    commonest = _top(sql, "records", "tuples WHERE records > 1", COMMONEST_KEPT)
    shared = [SharedValue(count, record, np.array(digest, np.uint64)) for count, (record, *digest) in commonest]
    return Links(feature, linked, None, shared)


def _top(sql: Database, count: str, tuples: str, limit: int) -> Iterator[tuple[int, _Tuple]]:
    query = f"SELECT {count}, (record, low, high) FROM {tuples} ORDER BY 1 DESC, record LIMIT {limit}"
    yield from sql.sql(query).fetchall()


def _described(feature: Feature, source: Source, tuples: list[_Tuple]) -> Iterator[str]:
    return (feature.describe(source.record(record), np.array(digest, np.uint64)) for record, *digest in tuples)


def _components(sql: Database, records: int) -> tuple[Indices, int]:
    """Each round hangs every node under its smallest neighbour, and contracts the trees. Two rounds halve the nodes."""

    def flatten(table: str) -> None:
        while sql.execute(_SHORTCUT.format(table=table)).fetchall()[0][0]:
            pass

    sql.execute("CREATE TABLE parents (node INTEGER, parent INTEGER)")
    rounds = 0
    while _number(sql, "SELECT count(*) FROM edges"):
        rounds += 1
        sql.execute(_HOOK)
        flatten("hooks")
        sql.execute(_CONTRACT).execute("INSERT INTO parents FROM hooks")
    flatten("parents")
    components = np.arange(records, dtype=np.int32)
    for rows in _in_parts(sql, "FROM parents"):
        components[rows["node"].to_numpy()] = rows["parent"].to_numpy()
    return components, rounds


def _in_parts(sql: Database, query: str) -> Iterator[pa.Table]:
    return map(pa.table, sql.sql(query).to_arrow_reader(TUPLES_AT_ONCE))


def _number(sql: Database, query: str) -> int:
    return int(sql.sql(query).fetchall()[0][0] or 0)


def _digests(rows: pa.Table) -> Digests:
    return np.stack([rows["low"].to_numpy(), rows["high"].to_numpy()], axis=1)
