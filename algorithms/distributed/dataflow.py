"""The jobs of `mapreduce` and `spark`, in order."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from erbench.algorithms.distributed.block_job import TupleCount
from erbench.algorithms.distributed.count_jobs import with_totals
from erbench.algorithms.distributed.listed_inputs import ListedInputs
from erbench.algorithms.distributed.match_jobs import MatchJobs, TupleText
from erbench.algorithms.distributed.pair_jobs import PairJobs
from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.distributed.star_rounds import Contraction, Finish, Round, first_holder
from erbench.algorithms.finishing import ROWS, Finisher, ListInFlagsError, Tally, send_rows
from erbench.algorithms.request import DistributedResult, Request, written_or_kept
from erbench.core.deferred_imports import pl
from erbench.errors import InputError, RepeatedIdError
from erbench.features.equality import sole_column
from erbench.features.key_index import MOST_PAIRS, hold_to_budget
from erbench.output.summary import COMMONEST_KEPT, FeatureSummary, LinkingValue, Summary
from erbench.runtimes.accounting import check_count
from erbench.runtimes.packets import unpack
from erbench.runtimes.tasks import Job, Runtime
from erbench.source import Source, TableReport, refuse_unknown_columns


@dataclass(frozen=True)
class Limits:
    """When a distributed run is refused (`most_rounds`, `most_pairs`), and how much work one task is given."""

    most_rounds: int = 60
    most_pairs: int = MOST_PAIRS
    edges_for_a_task: int = 4_000_000
    """One task finishes the rounds once no more is left than this, or than one task's share of the first round.

    Waiting records count by their size, at 32 bytes an edge. With 0 there is no such shortcut.
    """
    pairs_for_a_task: int = 5_000_000
    """A block with more candidate pairs is shared out to all buckets, or its task would hold up the job."""


def run_dataflow(
    runtime: Runtime,
    request: Request,
    inputs: ListedInputs,
    limits: Limits,
    complete: Callable[[list[TableReport]], list[TableReport]] = list,
    components: Callable[[list[Job], Finish], list[Job]] | None = None,
) -> tuple[Job, DistributedResult]:
    """Run all jobs of a resolution: scan, join equal tuples, compare, find components, and name them.

    Returns a job with the result's rows, which it counts as `rows`, and the result without them.
    `complete` is given the tasks' reports of the input, and may add to them. A lost packet or record is a `JobError`.
    `components` takes the place of `find_components`. What each feature linked is then not counted, nor any rounds.
    """
    # An identifier that is a feature too has an edge for each record that repeats a value, so a flag can stand for it.
    flags = {column: first_holder(n) for n, f in enumerate(request.rules.features) if (column := sole_column(f))}
    with locating_repeated_ids(request, inputs):
        joining = partial(_join_equal_tuples, runtime, inputs.sources, {} if components else flags)
        matching, blocks = PieceReader(request.rules, request.options).starting(runtime, joining)
    rules = matching.reader.rules
    readings = complete([fact for fact in blocks.facts if isinstance(fact, TableReport)])
    refuse_unknown_columns(rules, readings)
    jobs = [blocks, *(_compare(runtime, matching, blocks, limits) if blocks.counts["keys"] else ())]

    finish = partial(send_rows, matching.finisher.finish)
    rounds = components(jobs, finish) if components else find_components(runtime, jobs, limits, finish)
    rows = Job.together(rounds)
    check_count("records in the entities", rows.counts["records"], sum(reading.records for reading in readings))

    tally, linked = Tally.adding(rows.facts), rows.counts
    counted = () if components else rules.features
    features = [FeatureSummary(f.name, linked[f"linked by {n}"], None) for n, f in enumerate(counted)]
    values = _linking_values(matching, blocks)
    readings = inputs.with_left_out(readings)
    summary = Summary.of(rules, inputs.sources, readings, tally.sizes, features, values, tally.conflicts)
    counters = {} if components else {"rounds": count_rounds(jobs, rounds)}
    counters |= {"edges": sum(job.counts["edges"] for job in jobs), "partitions": runtime.partitions}
    comparisons = sum(job.counts["comparisons"] for job in jobs)
    return rows, DistributedResult(summary, tally.fingerprint, comparisons, counters, runtime.tasks)


def collect(runtime: Runtime, rows: Job, inputs: ListedInputs, out: str | Path | None) -> "pl.DataFrame | None":
    """Stream the result's rows through the driver into the local file `out`, or else return them."""
    tables = (unpack(packet.payload) for packet in runtime.fetched(rows, ROWS))
    return written_or_kept(tables, len(inputs.sources) > 1, out)


def _join_equal_tuples(
    runtime: Runtime, sources: list[str], flags: dict[str, str], reader: PieceReader
) -> tuple[MatchJobs, Job]:
    """Run the scan and the blocks. If a task finds that `flags` will not do, they are run again with none."""
    reader = with_totals(reader, runtime)
    matching = MatchJobs(reader, Finisher(reader.rules, sources, flags), runtime.partitions, reader.rules.all_features)
    try:
        return _scan_and_join(runtime, matching)
    except ListInFlagsError:
        return _scan_and_join(runtime, replace(matching, finisher=Finisher(reader.rules, sources)))


def _scan_and_join(runtime: Runtime, matching: MatchJobs) -> tuple[MatchJobs, Job]:
    """If a feature needs an index, the driver chooses it between the two."""
    if not matching.blocks.compared:
        return matching, runtime.scan_and_reduce("blocks", matching.scan, matching.blocks)
    scan = runtime.scan("scan", matching.scan)
    matching = matching.planned(scan)
    return matching, runtime.reduce("blocks", matching.blocks, [scan], scan.channels).after(scan)


def _compare(runtime: Runtime, matching: MatchJobs, blocks: Job, limits: Limits) -> list[Job]:
    """The pairs are counted first, so that a hopeless run is refused before any is compared."""
    comparing = PairJobs(matching.features, runtime.partitions, limits.pairs_for_a_task)
    keys = matching.channels("keys")
    counted = runtime.reduce("count pairs", comparing.count_pairs, [blocks], keys)

    def describe(number: int, digests: list[bytes]) -> list[str]:
        texts = _texts(runtime.scan("spell", partial(matching.describe_tuples, number, digests)))
        return [texts[number, digest] for digest in digests]

    for number, feature in enumerate(matching.features):
        worst = ((pairs, digest) for of_feature, pairs, digest in counted.facts if of_feature == number)
        hold_to_budget(
            feature, counted.counts[f"pairs of {number}"], limits.most_pairs, worst, partial(describe, number)
        )
    small = runtime.reduce("compare", comparing.compare_small_blocks, [blocks], keys)
    if not small.counts["large blocks"]:
        return [small]
    return [small, runtime.reduce("compare large", comparing.compare_large_blocks, [small], matching.channels("large"))]


def find_components(runtime: Runtime, graph: list[Job], limits: Limits, finish: Finish | None = None) -> list[Job]:
    """Run rounds on the edges and members that the jobs `graph` have sent, until none is left, and return those jobs.

    Each has what `finish` made of the components that ended in it; `Contraction` says what bare edges give. A last job
    that only has members left to finish is no round, and is called `name`.
    """
    jobs: list[Job] = []
    kinds: list[Round] = []
    left = [Job.together(graph).counts]
    for_a_task = limits.edges_for_a_task and max(limits.edges_for_a_task, left[0]["load"] // runtime.partitions)
    while left[-1]["load"]:
        if (done := len(jobs)) == limits.most_rounds and left[-1]["edges"]:
            raise out_of_rounds(done)
        is_small = left[-1]["load"] <= for_a_task
        kinds.append(Round.WHOLE if is_small else _next_kind(kinds, left))
        work = Contraction(runtime.partitions, done, kinds[-1], finish)
        name = f"round {done + 1}" if left[-1]["edges"] else "name"
        jobs.append(runtime.reduce(name, work, jobs[-1:] or graph, work.channels, gather=is_small))
        left.append(jobs[-1].counts)
    return jobs


def count_rounds(graph: list[Job], jobs: list[Job]) -> int:
    """How many of the `jobs` that `find_components` ran on a `graph` were given any edge."""
    return sum(job.counts["edges"] > 0 for job in [Job.together(graph), *jobs])


def _next_kind(kinds: list[Round], counts: list[Counter[str]]) -> Round:
    """Small-star while that halves the edges. If it does not, both stars while they shorten a quarter of the edges.

    `counts` are those of the graph and of each round so far. The factors are from trials on chains, grids and case 1.
    """
    if not kinds:
        return Round.SMALL_STAR
    first, before, now = (counts[at]["edges"] for at in (0, -2, -1))
    if kinds[-1] is not Round.SMALL_STAR:
        return Round.BOTH_STARS if now <= 3 * first and 4 * counts[-1]["shortened"] > before else Round.SMALL_STAR
    if 2 * now <= before:
        return Round.SMALL_STAR
    return Round.BOTH_STARS if now <= 3 * first else Round.LARGE_STAR  # slower, but keeps the edges from multiplying


def out_of_rounds(rounds: int) -> InputError:
    """The error to raise when the components have not converged after so many rounds."""
    return InputError(f"The components were not final after {rounds} rounds. Raise the limit with --most-rounds.")


@contextmanager
def locating_repeated_ids(request: Request, inputs: ListedInputs) -> Iterator[None]:
    """Give a `RepeatedIdError` in the block its file and lines, by reading the inputs again if they are local."""
    try:
        yield
    except RepeatedIdError:
        if inputs.are_local_files:
            Source(request.data, request.rules, request.options).census()
        raise


def _texts(scan: Job) -> dict[tuple[int, bytes], str]:
    return {(fact.feature, fact.digest): fact.text for fact in reversed(scan.facts) if isinstance(fact, TupleText)}


def _linking_values(matching: MatchJobs, blocks: Job) -> list[LinkingValue]:
    """Of the commonest tuples, those that some batch also held often enough to note their text."""
    texts, counts = _texts(blocks), (fact for fact in blocks.facts if isinstance(fact, TupleCount))
    held = sorted(counts, key=lambda value: (-value.records, value.feature, value.digest))
    return [
        LinkingValue(matching.features[feature].name, texts[feature, digest], records)
        for records, feature, digest in held
        if (feature, digest) in texts
    ][:COMMONEST_KEPT]
