"""The paper's baseline as mrjob jobs: Algorithm 1 with all pairs in a block, and then Algorithm 2."""

import pickle
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import polars as pl
import pyarrow as pa

from erbench.algorithms import paper_components as algorithm_2
from erbench.algorithms.distributed.dataflow import finding_the_line, out_of_rounds
from erbench.algorithms.distributed.naming import with_sources
from erbench.algorithms.distributed.on_hadoop import deliver, hadoop_for
from erbench.algorithms.distributed.reading import Reader
from erbench.algorithms.distributed.request import Delivery, Request, distributed
from erbench.digests import to_arrow
from erbench.entities.fingerprint import fingerprint
from erbench.features import Batch, Feature, Side
from erbench.runtimes.pieces import Piece
from erbench.runtimes.tasks import Notes
from erbench.source import refuse_unknown_columns
from erbench.summary import Reading, Summary

_PAIRS_AT_ONCE = 100_000


@distributed
def mapreduce_paper(
    request: Request,
    runner: str = "local",
    workers: int | None = None,
    partitions: int | None = None,
    conf: Mapping[str, str] | None = None,
    scratch: str | None = None,
    modules: Sequence[str] = (),
    environment: str | None = None,
    most_rounds: int = 100,
) -> Delivery:
    """Quadratic in the size of a block, with one round for each step across the widest entity."""
    with hadoop_for(request, runner, workers, partitions, conf, scratch, modules, environment) as (hadoop, inputs):
        reader = Reader(request.rules, request.options, len(inputs.sources) > 1).with_totals(hadoop)
        graph = hadoop.scan_lines("match", partial(by_representatives, reader), partial(all_pairs, reader))
        readings = [fact for fact in graph.facts if isinstance(fact, Reading)]
        refuse_unknown_columns(request.rules, readings)

        run = partial(hadoop.run, reducers=hadoop.partitions)
        with finding_the_line(request, inputs):  # line 7 starts here
            sequences = run("sequences", graph.folders, algorithm_2.unchanged, algorithm_2.form_sequences)
        rounds, change = 0, graph.counts["edges"] > 0
        while change:
            if rounds == most_rounds:
                raise out_of_rounds(rounds)
            rounds += 1
            sequences = run(f"round {rounds}", sequences.folders, algorithm_2.send_ids, algorithm_2.take_smallest_id)
            change = sequences.counts["changes"] > 0

        # Line 8. A component's smallest node is its entity's name, so nothing is left to merge.
        rows = [tuple(map(algorithm_2.id_of, line.split(None, 2)[:2])) for line in hadoop.lines(sequences)]
        table = pl.DataFrame(rows, {"id": pl.String, "entity": pl.String}, orient="row")
        sizes = Counter(table["entity"].unique_counts())
        summary = Summary.of(request.rules, inputs.sources, readings, sizes, [], [])
        counters = {"rounds": rounds, "edges": graph.counts["edges"], "partitions": hadoop.partitions}
        kept = deliver([with_sources(table, inputs.sources).to_arrow()], request, inputs, hadoop)
        return Delivery(summary, fingerprint(table), graph.counts["comparisons"], counters, hadoop.tasks, kept)


def by_representatives(reader: Reader, pieces: Iterator[Piece], notes: Notes) -> Iterator[bytes]:
    """Map, lines 1 and 2: Hadoop sorts the records by these keys."""
    for ids, batch in reader.batches(pieces, notes):
        nodes = [algorithm_2.node_of(record) for record in ids.to_pylist()]
        yield b"".join(b"%b\t%b\n" % (node, algorithm_2.EXISTS) for node in nodes)
        for number, feature in enumerate(reader.rules.features):
            values = feature.values(batch)
            keys, rows = feature.keys(values.tuples), values.rows.tolist()
            notes.counts["comparisons"] += len(keys.owners)
            # Equal tuples match, and need share no probe key. So each tuple is also a representative of itself.
            owned = (
                []
                if feature.decisive
                else zip(keys.owners.tolist(), to_arrow(keys.digests).to_pylist(), keys.sides.tolist(), strict=True)
            )
            tuples = [] if feature.decisive else [b64encode(pickle.dumps(one)) for one in values.tuples.to_pylist()]
            yield b"".join(
                b"%d:%b\t%b\n" % (number, b64encode(digest), nodes[row])
                for row, digest in zip(rows, to_arrow(values.digests).to_pylist(), strict=True)
            )
            yield b"".join(
                b"%d:%b:\t%b %d %b\n" % (number, b64encode(key), nodes[rows[owner]], sides, tuples[owner])
                for owner, key, sides in owned
            )


def all_pairs(reader: Reader, lines: Iterator[bytes], notes: Notes) -> Iterator[bytes]:
    """Reduce, lines 3 to 6. Pairs that need `match` wait until there is a batch of them."""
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
            for pair in combinations(block, 2):
                if pair[0][1] | pair[1][1] == Side.BOTH:
                    waiting[feature].append(pair)
                    if len(waiting[feature]) == _PAIRS_AT_ONCE:
                        yield from _matches(feature, waiting.pop(feature), reader, notes)
    for feature, pairs in waiting.items():
        yield from _matches(feature, pairs, reader, notes)


def _matches(feature: Feature, pairs: list[tuple[Any, Any]], reader: Reader, notes: Notes) -> Iterator[bytes]:
    """Line 5."""
    nothing = pa.record_batch(dict.fromkeys(feature.columns, pa.array([], pa.large_string())))
    kind = feature.values(Batch(nothing, "", reader.rules.markers)).tuples.type
    fits = feature.match(*(pa.array([pair[side][2] for pair in pairs], kind) for side in (0, 1)))
    notes.counts["comparisons"] += len(pairs)
    return (_edge(one[0], other[0], notes) for (one, other), fit in zip(pairs, fits, strict=True) if fit)


def _edge(one: bytes, other: bytes, notes: Notes) -> bytes:
    """Line 6, both ways."""
    notes.counts["edges"] += 1
    return b"%b\t%b\n%b\t%b\n" % (one, other, other, one)
