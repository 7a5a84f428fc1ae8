"""The jobs of `mapreduce` and `spark`, in order."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from erbench.algorithms.distributed.components import Round, contract, up
from erbench.algorithms.distributed.matching import Holders, Matching, Spelling
from erbench.algorithms.distributed.naming import Named, name_entities, send_ids_to_centres
from erbench.algorithms.distributed.reading import Reader
from erbench.algorithms.distributed.request import Delivery, Inputs, Request
from erbench.entities.fingerprint import add_fingerprints
from erbench.errors import REPEATED_ID, InputError
from erbench.runtimes.tasks import Job, Runtime
from erbench.source import Source, refuse_unknown_columns
from erbench.summary import COMMONEST_KEPT, FeatureSummary, LinkingValue, Reading, Summary


@dataclass(frozen=True)
class Limits:
    most_rounds: int = 60
    most_pairs: int = 2_000_000_000
    """In one feature's large blocks."""
    edges_for_a_task: int = 4_000_000
    """A graph this small is finished by one task, in one round."""
    pairs_for_a_task: int = 5_000_000


def run_dataflow(
    runtime: Runtime,
    request: Request,
    inputs: Inputs,
    limits: Limits,
    complete: Callable[[list[Reading]], list[Reading]] = list,
) -> tuple[Job, Delivery]:
    """Returns the job whose packets are the result's rows. `complete` adds to what the tasks saw of the input."""
    rules, buckets = request.rules, runtime.partitions
    reader = Reader(rules, request.options, len(inputs.sources) > 1).with_totals(runtime)
    matching = Matching(reader, buckets, limits.pairs_for_a_task)

    scan = runtime.scan("scan", matching.scan)
    readings = complete([fact for fact in scan.facts if isinstance(fact, Reading)])
    refuse_unknown_columns(rules, readings)
    with finding_the_line(request, inputs):
        channels = ["id check", *matching.channels("values")]
        jobs = [scan, runtime.reduce("blocks", matching.join_equal_tuples, [scan], channels, False)]
    if jobs[-1].counts["keys"]:
        jobs.append(
            runtime.reduce("compare", matching.compare_small_blocks, jobs[-1:], matching.channels("keys"), False)
        )
    if jobs[-1].counts["large blocks"]:
        _refuse_too_many_pairs(jobs[-1], request, limits)
        channels = matching.channels("large")
        jobs.append(runtime.reduce("compare large", matching.compare_large_blocks, jobs[-1:], channels, False))

    rounds = find_components(runtime, jobs, limits)
    label = partial(send_ids_to_centres, buckets)
    members = runtime.reduce("label", label, [scan, *rounds[-1:]], ["ids", up(len(rounds))], False)
    rows = runtime.reduce("name", partial(name_entities, inputs.sources), [members], ["members"], False)

    named: list[Named] = rows.facts
    linked = rounds[0].counts if rounds else Counter()
    features = [FeatureSummary(f.name, linked[f"linked by {n}"], None) for n, f in enumerate(rules.features)]
    sizes = sum((part.sizes for part in named), Counter())
    summary = Summary.of(rules, inputs.sources, readings, sizes, features, _linking_values(request, jobs))
    counters = {"rounds": len(rounds), "edges": sum(job.counts["edges"] for job in jobs), "partitions": buckets}
    comparisons = sum(job.counts["comparisons"] for job in jobs)
    return rows, Delivery(summary, add_fingerprints(p.fingerprint for p in named), comparisons, counters, runtime.tasks)


def find_components(runtime: Runtime, matching: list[Job], limits: Limits) -> list[Job]:
    """The rounds, of which the last holds one star for each component."""
    rounds: list[Job] = []
    edges = at_first = sum(job.counts["edges"] for job in matching)
    kind = Round.BOTH_STARS
    while edges:
        if (done := len(rounds)) == limits.most_rounds:
            raise out_of_rounds(done)
        if edges <= limits.edges_for_a_task:
            kind = Round.WHOLE
        elif edges <= 3 * at_first:
            kind = Round.BOTH_STARS
        else:  # one at a time is slower, but keeps the edges from piling up
            kind = Round.LARGE_STAR if kind is Round.SMALL_STAR else Round.SMALL_STAR
        work, after = partial(contract, runtime.partitions, done, kind), rounds[-1:] or matching
        rounds.append(runtime.reduce(f"round {done + 1}", work, after, kind.channels(done), kind is Round.WHOLE))
        edges = rounds[-1].counts["edges"] if rounds[-1].counts["unsettled"] else 0
    return rounds


def out_of_rounds(rounds: int) -> InputError:
    return InputError(f"The components were not final after {rounds} rounds. Raise the limit with --most-rounds.")


@contextmanager
def finding_the_line(request: Request, inputs: Inputs) -> Iterator[None]:
    """A repeated id is found far from its file. Where the files are here, the usual reader then names its lines."""
    try:
        yield
    except InputError as error:
        if REPEATED_ID in str(error) and inputs.are_local_files:
            Source(request.data, request.rules, request.options).census()
        raise


def _refuse_too_many_pairs(compared: Job, request: Request, limits: Limits) -> None:
    for number, feature in enumerate(request.rules.features):
        if (pairs := compared.counts[f"pairs of {number}"]) > limits.most_pairs:
            raise InputError(
                f"features.{feature.name}: its largest blocks leave {pairs:,} pairs to compare, and the limit is "
                f"{limits.most_pairs:,}. Give it a more selective `key`, or list a dummy value under `also_missing`."
            )


def _linking_values(request: Request, jobs: list[Job]) -> list[LinkingValue]:
    """Of the commonest tuples, those that some batch also held often enough to spell them."""
    texts = {fact[:2]: fact.text for fact in reversed(jobs[0].facts) if isinstance(fact, Spelling)}
    held: list[Holders] = sorted(jobs[1].facts, key=lambda holders: (-holders.records, holders[1:]))
    return [
        LinkingValue(request.rules.features[feature].name, texts[feature, digest], records)
        for records, feature, digest in held
        if (feature, digest) in texts
    ][:COMMONEST_KEPT]
