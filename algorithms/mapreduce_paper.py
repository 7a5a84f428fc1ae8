"""The paper's baseline as mrjob jobs: Algorithm 1 with all pairs in a block, and then Algorithm 2."""

import pickle
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, Unpack

import polars as pl
import pyarrow as pa

from erbench.algorithms import algorithm
from erbench.algorithms.distributed import paper_components as algorithm_2
from erbench.algorithms.distributed.count_jobs import with_totals
from erbench.algorithms.distributed.dataflow import locating_repeated_ids, out_of_rounds
from erbench.algorithms.distributed.on_hadoop import HadoopOptions, hadoop_for, write_result
from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.finishing import Finisher, Tally
from erbench.algorithms.request import DistributedResult, Request
from erbench.core.digests import to_arrow
from erbench.features import Feature, Side
from erbench.features.key_index import MOST_PAIRS, too_many_pairs
from erbench.output.summary import Summary
from erbench.runtimes.accounting import check_count
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Job, Notes
from erbench.source import TableReport, refuse_unknown_columns
from erbench.tables.cells import from_polars

_PAIRS_AT_ONCE = 100_000


@algorithm(takes="request", runtime="hadoop")
def mapreduce_paper(
    request: Request,
    most_rounds: int = 100,
    most_pairs: int = MOST_PAIRS,
    **options: Unpack[HadoopOptions],
) -> DistributedResult:
    """Resolve with the paper's MapReduce jobs, a line of text for each key and each edge.

    One job groups records by key and tests every pair in a block. Then each round passes the smallest id one step along
    the edges. So the cost is quadratic in the size of a block, with one round for each step across the widest entity.
    The driver holds all ids.

    The run is refused after `most_rounds` rounds, or if a block of tuples to compare has more than `most_pairs` pairs.
    `HadoopOptions` explains the rest.
    """
    with hadoop_for(request, **options) as (hadoop, inputs):

        def matched(reader: PieceReader) -> tuple[Finisher, Job]:
            reader = with_totals(reader, hadoop)
            finisher = Finisher(reader.rules, inputs.sources)
            mapper, reducer = partial(by_representatives, reader, finisher), partial(all_pairs, reader, most_pairs)
            return finisher, hadoop.scan_lines("match", mapper, reducer)

        finisher, graph = PieceReader(request.rules, request.options).starting(hadoop, matched)
        readings = [fact for fact in graph.facts if isinstance(fact, TableReport)]
        refuse_unknown_columns(request.rules, readings)

        run = partial(hadoop.run, reducers=hadoop.partitions)
        with locating_repeated_ids(request, inputs):  # line 7 starts here
            sequences = run("sequences", graph.folders, algorithm_2.unchanged, algorithm_2.form_sequences)
        rounds, change = 0, graph.counts["edges"] > 0
        while change:
            if rounds == most_rounds:
                raise out_of_rounds(rounds)
            rounds += 1
            sequences = run(f"round {rounds}", sequences.folders, algorithm_2.send_ids, algorithm_2.take_smallest_id)
            change = sequences.counts["changes"] > 0

        # Line 8, with its split, on the driver.
        rows = [tuple(map(algorithm_2.id_of, line.split(None, 2)[:2])) for line in hadoop.lines(sequences)]
        check_count("records in the entities", len(rows), sum(reading.records for reading in readings))
        tables, tallies = [], []
        if parts := [fact for fact in graph.facts if isinstance(fact, pa.Table)]:
            [members] = pa.concat_tables(parts).combine_chunks().to_batches()
            components = pl.DataFrame(rows, {"id": pl.String, "centre": pl.String}, orient="row")
            centres = pl.DataFrame({"id": members["id"]}).join(components, "id", maintain_order="left")["centre"]
            table, tally = finisher.finish(members, from_polars(centres), overlap_fused=False)
            tables, tallies = [table], [tally]
        tally = Tally.adding(tallies)
        summary = Summary.of(finisher.rules, inputs.sources, readings, tally.sizes, [], [], tally.conflicts)
        counters = {"rounds": rounds, "edges": graph.counts["edges"], "partitions": hadoop.partitions}
        kept = write_result(tables, request, inputs, hadoop)
        return DistributedResult(
            summary, tally.fingerprint, graph.counts["comparisons"], counters, hadoop.tasks, table=kept
        )


def by_representatives(
    reader: PieceReader, finisher: Finisher, pieces: Iterator[Piece], notes: Notes
) -> Iterator[bytes]:
    """The mapper of Algorithm 1, lines 1 and 2: emit each record under its own node and under each of its keys.

    The paper calls the keys representatives. Hadoop's sort brings each block together.
    """
    for batch in reader.batches(pieces, notes):
        notes.facts.append(members := finisher.members(batch))
        nodes = [algorithm_2.node_of(record) for record in members["id"].to_pylist()]
        yield b"".join(b"%b\t%b\n" % (node, algorithm_2.EXISTS) for node in nodes)
        for number, feature in enumerate(reader.rules.features):
            values = feature.values(batch)
            keys, rows = feature.keys(values.tuples), values.rows.tolist()
            notes.counts["comparisons"] += len(keys.owners)
            # Equal tuples match, and need share no probe key. So each tuple is also a representative of itself.
            yield b"".join(
                b"%d:%b\t%b\n" % (number, b64encode(digest), nodes[row])
                for row, digest in zip(rows, to_arrow(values.digests).to_pylist(), strict=True)
            )
            if feature.decisive:
                continue
            owned = zip(keys.owners.tolist(), to_arrow(keys.digests).to_pylist(), keys.sides.tolist(), strict=True)
            tuples = [b64encode(pickle.dumps(one)) for one in values.tuples.to_pylist()]
            yield b"".join(
                b"%d:%b:\t%b %d %b\n" % (number, b64encode(key), nodes[rows[owner]], sides, tuples[owner])
                for owner, key, sides in owned
            )


def all_pairs(reader: PieceReader, most_pairs: int, lines: Iterator[bytes], notes: Notes) -> Iterator[bytes]:
    """The reducer of Algorithm 1, lines 3 to 6: emit an edge, both ways, for each pair in a block that matches.

    Pairs that need `match` wait until there is a batch of them.
    """
    waiting: defaultdict[Feature, list[tuple[Any, Any]]] = defaultdict(list)
    for key, values in algorithm_2.by_key(lines):
        if b":" not in key:
            yield b"%b\t%b\n" % (key, algorithm_2.EXISTS) * len(values)
        elif not key.endswith(b":"):
            notes.counts["comparisons"] += len(values) * (len(values) - 1) // 2
            for one, other in combinations(values, 2):
                yield _edge(one, other, notes)
        else:
            feature = reader.rules.features[int(key.partition(b":")[0])]
            block = [(node, int(sides), pickle.loads(b64decode(one))) for node, sides, one in map(bytes.split, values)]
            if (count := len(block) * (len(block) - 1) // 2) > most_pairs:
                raise too_many_pairs(feature, count, most_pairs, [(count, f"record {algorithm_2.id_of(block[0][0])}")])
            for pair in combinations(block, 2):
                if pair[0][1] | pair[1][1] == Side.BOTH:
                    waiting[feature].append(pair)
                    if len(waiting[feature]) == _PAIRS_AT_ONCE:
                        yield from _matches(feature, waiting.pop(feature), reader, notes)
    for feature, pairs in waiting.items():
        yield from _matches(feature, pairs, reader, notes)


def _matches(feature: Feature, pairs: list[tuple[Any, Any]], reader: PieceReader, notes: Notes) -> Iterator[bytes]:
    """Line 5."""
    kind = feature.values(reader.rules.no_records()).tuples.type
    fits = feature.match(*(pa.array([pair[side][2] for pair in pairs], kind) for side in (0, 1)))
    notes.counts["comparisons"] += len(pairs)
    return (_edge(one[0], other[0], notes) for (one, other), fit in zip(pairs, fits, strict=True) if fit)


def _edge(one: bytes, other: bytes, notes: Notes) -> bytes:
    """Line 6, both ways."""
    notes.counts["edges"] += 1
    return b"%b\t%b\n%b\t%b\n" % (one, other, other, one)
