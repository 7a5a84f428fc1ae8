"""Which pipes can run on the workers, and the order of their jobs."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from erbench.algorithms.distributed.dataflow import Limits
from erbench.algorithms.distributed.piece_reader import PieceReader
from erbench.algorithms.distributed_pipes.blocking_jobs import CANDIDATES, BlockingJobs, true_pairs_after_closure
from erbench.algorithms.distributed_pipes.closure_jobs import ClosureJobs
from erbench.algorithms.distributed_pipes.comparing_jobs import ComparingJobs
from erbench.algorithms.distributed_pipes.gold_jobs import with_gold
from erbench.algorithms.distributed_pipes.matching_jobs import classify, draw_examples
from erbench.algorithms.distributed_pipes.reading_jobs import ReadingJobs
from erbench.algorithms.distributed_pipes.record_ranges import RecordRanges
from erbench.entities.fingerprint import add_fingerprints
from erbench.metrics.scores import pairs_among
from erbench.model.mixture import Mixture
from erbench.pipeline import Closure, Compare, Pipe, Pipeline, Preprocess, TrainingSet, Workbench, analysers
from erbench.pipeline.analysers import Analysis, Figures
from erbench.pipeline.blocking.blockers import KeyBlocker
from erbench.pipeline.classify.classifiers import Supervised, Trained, TrainedModel, scored
from erbench.pipeline.compare.vectors import WHOLE
from erbench.pipeline.stages import Examples
from erbench.runtimes.tasks import Job, Runtime
from erbench.source import TableReport


def why_not_on_workers(pipeline: Pipeline[Any, Any]) -> str | None:
    """What in a pipeline needs all the records in one place, in words, or None if all of it can run on the workers."""
    for pipe in pipeline.pipes:
        match pipe if pipe.is_built_in() else None:
            case Preprocess(dates=True):
                return "`preprocess` with `dates`"
            case Compare() as compare if WHOLE in compare.measures or compare.embeds:
                return f"`compare` with '{WHOLE}' or `embedding`"
            case Closure(same=[_, *_]):
                return "`same`"
            case Trained(model=Mixture()):
                return "this model"
            case Preprocess() | KeyBlocker() | Compare() | TrainingSet() | Supervised() | Trained() | Closure():
                pass
            case _:
                return f"`{pipe.kind}`"
    return None


class PipeResult(NamedTuple):
    """What the driver knows of a pipeline that ran on the workers."""

    job: Job
    """Its output has the result's rows, and any pairs."""
    readings: list[TableReport]
    sizes: dict[int, int]
    fingerprint: str
    analyses: list[Analysis]
    model: Pipeline[Any, Any]


class PipeSequence:
    """One run of a pipeline on a runtime. `bench` has a corpus with the input's columns, and needs no records."""

    def __init__(self, runtime: Runtime, bench: Workbench, pipeline: Pipeline[Any, Any], limits: Limits) -> None:
        self._runtime, self._corpus, self._pipeline, self._limits = runtime, bench.corpus, pipeline, limits
        self._context = bench.context(pipeline)
        self._analyses: list[Analysis] = []
        self._start = time.perf_counter()

    def run(
        self, reader: PieceReader, some_ids: pl.Series, gold_files: Callable[[], Job] | None, keeps_pairs: bool
    ) -> PipeResult:
        """Run all pipes on the runtime's input, of whose ids `some_ids` are a sample.

        `gold_files` scans the gold, and is called once the input has been read.
        """
        pipes = self._pipeline.pipes
        [compare] = (pipe for pipe in pipes if isinstance(pipe, Compare))
        *_, classifier, closure = pipes
        assert isinstance(classifier, Supervised | Trained)
        assert isinstance(closure, Closure)

        records, scan = self._read(reader, some_ids, gold_files)
        candidates = self._block(records, scan)
        vectors = ComparingJobs(records, compare, keeps_pairs).run(self._runtime, candidates)
        counts = candidates.counts[CANDIDATES], len(compare.features), vectors.counts["missing"]
        self._ended(compare, lambda: analysers.vector_figures(*counts))
        model, errors = self._train(vectors, compare, classifier)
        assert not isinstance(model, Mixture)
        graph, true = classify(self._runtime, vectors, model, closure, keeps_pairs), records.true_pairs
        matches, right = graph.counts["matches"], graph.counts["right"]
        self._ended(classifier, lambda: errors | analysers.match_figures(matches, right, true))
        job = ClosureJobs(records, closure, self._context, compare, model).run(self._runtime, graph, self._limits)
        sizes = dict(sorted(sum((Counter(sizes) for sizes, _ in job.facts), Counter()).items()))
        self._ended(closure, lambda: analysers.cluster_figures(sizes, job.counts["right"], true))

        trained = [*(pipe for pipe in pipes[:-2] if pipe.gives is not Examples), Trained(model=model), closure]
        readings = [fact for fact in scan.facts if isinstance(fact, TableReport)]
        fingerprint = add_fingerprints(part for _, part in job.facts)
        return PipeResult(job, readings, sizes, fingerprint, self._analyses, replace(self._pipeline, pipes=trained))

    def _read(
        self, reader: PieceReader, some_ids: pl.Series, gold_files: Callable[[], Job] | None
    ) -> tuple[RecordRanges, Job]:
        """The tasks that read also preprocess, so that time counts as reading. Reading the gold is its analyser's."""
        corpus, pipes = self._corpus, self._pipeline.pipes
        preparing = [pipe for pipe in pipes if isinstance(pipe, Preprocess)]
        columns = {name: corpus.column(name).name for pipe in pipes[len(preparing) :] for name in pipe.columns_read()}
        records, scan = ReadingJobs(corpus.sources, columns, preparing, self._context).run(
            self._runtime, reader, some_ids
        )
        seconds = self._lap()
        records = with_gold(self._runtime, records, gold_files()) if gold_files else records
        size = int(records.starts[-1]), corpus.cells.width
        figures = analysers.corpus_figures(*size, scan.counts["missing 0"], records.true_pairs)
        self._analyses.append(Analysis("read", figures, seconds, self._lap()))
        for number, pipe in enumerate(preparing, 1):
            figures = analysers.corpus_figures(*size, scan.counts[f"missing {number}"], None)
            self._analyses.append(Analysis(pipe.kind, figures, 0, 0))
        return records, scan

    def _block(self, records: RecordRanges, scan: Job) -> Job:
        free = self._pipeline.duplicate_free
        apart = [scan.counts[f"origin {n}"] for n, name in enumerate(records.sources) if free == "all" or name in free]
        every, jobs = pairs_among(records.starts[-1:]) - pairs_among(apart), list[Job]()

        def figures() -> Figures:
            counts, closed = jobs[0].counts, true_pairs_after_closure(self._runtime, jobs[0])
            return analysers.candidate_figures(counts[CANDIDATES], every, counts["right"], closed, records.true_pairs)

        for pipe in self._pipeline.pipes:
            if isinstance(pipe, KeyBlocker):
                jobs = [BlockingJobs(records, pipe).run(self._runtime, jobs)]
                self._ended(pipe, figures)
        return jobs[0]

    def _train(self, vectors: Job, compare: Compare, classifier: Supervised | Trained) -> tuple[TrainedModel, Figures]:
        """The model, and its errors on the examples."""
        if isinstance(classifier, Trained):
            return classifier.fitting(len(compare.features)), {}
        [pipe] = (pipe for pipe in self._pipeline.pipes if isinstance(pipe, TrainingSet))
        examples = draw_examples(self._runtime, vectors, pipe, self._context.seed, self._corpus, compare)
        self._ended(pipe, lambda: analysers.analyse(None, examples, self._context))
        model = classifier.trained(examples, self._context)
        return model, analysers.errors(examples, scored(examples.vectors, model, self._context))

    def _ended(self, pipe: Pipe[Any, Any], analyser: Callable[[], Figures]) -> None:
        seconds = self._lap()
        self._analyses.append(Analysis(pipe.kind, analyser(), seconds, self._lap()))

    def _lap(self) -> float:
        before, self._start = self._start, time.perf_counter()
        return self._start - before
