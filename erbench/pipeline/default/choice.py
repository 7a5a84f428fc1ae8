"""The default pipeline, which is chosen from the data. No column's name plays a part."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Similarities
from erbench.pipeline.blocking.blockers import Standard, TopK
from erbench.pipeline.classify.self_training import SelfTraining
from erbench.pipeline.cluster.clusterers import Average, Closure
from erbench.pipeline.cluster.partners import MANY_REPEATS, GreedyMatchings, lowered_threshold
from erbench.pipeline.cluster.thresholds import ONLY_COPIES, greedy_matching, valley
from erbench.pipeline.compare.similarities import Measure
from erbench.pipeline.compare.vectors import WHOLE, Compare
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pairs import Pairs
from erbench.pipeline.pipe import DuplicateFree, Pipe, Pipeline
from erbench.pipeline.prepare.preprocess import Preprocess, as_iso_dates
from erbench.pipeline.stages import Clusters
from erbench.pipeline.workbench import Workbench
from erbench.values.dates import OpenDateError
from erbench.values.numbers import amounts

_MEASURES: dict[str, list[Measure]] = {
    "short": ["levenshtein"],
    "date": ["levenshtein"],
    "amount": ["ratio"],
    "text": ["tfidf", "containment"],
    "text with numbers": ["tfidf", "containment", "numbers"],
}
_PUNCTUATION = r"[^\p{L}\p{N}\p{M}\s]"
_LARGE = 250_000
_SAMPLE = 2000
_MOST_KEY_COLUMNS = 7


class ChosenPipeline(NamedTuple):
    """The default pipeline for some data, with a sentence for the user on each decision."""

    pipeline: Pipeline[Corpus, Clusters]
    reasons: list[str]


def choose(bench: Workbench, seed: int = 0, duplicate_free: DuplicateFree = ()) -> ChosenPipeline:
    """Choose the default pipeline for a workbench's corpus, from its values alone.

    It runs the blocking to see how alike neighbours are. The workbench keeps that for the pipeline's own run.
    """
    corpus, kinds = bench.corpus, defaultdict(list)
    for column in corpus.cells:
        kinds[_kind_of(column, corpus)].append(column.name)
    reasons = [
        f"Compared as {kind} ({', '.join(_MEASURES[kind])}): {', '.join(kinds[kind])}"
        for kind in _MEASURES
        if kinds[kind]
    ]
    reasons += [f"Left out, as it only numbers the rows: {name}" for name in kinds["row number"]]
    steps = {
        "row number": Preprocess(remove="(?s).+"),
        "date": Preprocess(dates=True, remove=_PUNCTUATION),
        "short": Preprocess(fold_accents=True, remove=_PUNCTUATION),
    }
    pipes: list[Pipe[Any, Any]] = [
        step.model_copy(update={"columns": tuple(kinds[kind])}) for kind, step in steps.items() if kinds[kind]
    ]
    top_k = TopK(k=10, effort=3000) if len(corpus) > _LARGE else TopK()
    reasons.append(f"Blocking: each record's {top_k.k} nearest by TF-IDF")
    if len(corpus) > _LARGE and (
        keys := _keys(bench.run(Pipeline(pipes), is_trial=True).output, kinds["short"] + kinds["date"])
    ):
        reasons[-1] += f", and those that agree in one of {len(keys)} pairs of columns"
        pipes.append(Standard(key=keys[0], other_keys=keys[1:]))
    blocking: Pipeline[Corpus, Any] = Pipeline(
        [*pipes, top_k], duplicate_free or ("all" if len(corpus.sources) > 1 else ()), seed
    )
    guide: Average | Closure = Average(threshold="auto", reach=top_k.k)

    pairs, cosines = _neighbours(bench, blocking)
    if (masks := bench.context(blocking).source_masks(corpus)).all() and len(corpus.sources) > 1:
        most, start, linked = _start_of_link(masks, pairs, cosines)
        if not duplicate_free and (repeating := _with_repeats(corpus, pairs, cosines, max(start, 0.6), linked)):
            reasons.append(
                f"Many records have several partners, so duplicates are sought within {', '.join(repeating)} too"
            )
            blocking = replace(blocking, duplicate_free=[name for name in corpus.sources if name not in repeating])
            pairs, cosines = _neighbours(bench, blocking)
        else:
            reasons.append(f"{'Most' if most else 'Not all'} records seem to have a partner, and few have several")
            guide = Closure(threshold="most" if most else "some", unless=None if duplicate_free else "auto")
    if isinstance(guide, Average):
        start = valley(cosines[greedy_matching(np.zeros(len(corpus), np.int64), pairs, cosines)])
    reasons.append(
        "Nothing shows a population of duplicates, so only near copies match. If there are others, use `erbench label`"
        if start == ONLY_COPIES
        else f"Learning starts from the pairs with a cosine of {start:g} or more"
    )
    measures = {WHOLE: _MEASURES["text"]} | {name: own for kind, own in _MEASURES.items() for name in kinds[kind]}
    learning = SelfTraining(start=start, guide=guide)
    return ChosenPipeline(blocking >> Compare(measures=dict(measures)) >> learning >> guide, reasons)


def _kind_of(column: pl.Series, corpus: Corpus) -> str:
    cells = column.drop_nulls().str.strip_chars()
    if cells.is_empty():
        return "empty"
    sample = cells.gather_every(len(cells) // _SAMPLE + 1)
    if _numbers_rows(column, corpus):
        return "row number"
    if sample.str.contains(r"\d").mean() > 0.8 and sample.str.len_chars().is_between(6, 40).mean() > 0.8:  # type: ignore[operator]
        with suppress(OpenDateError):  # then it is compared as it is written
            few = pl.Series(np.arange(len(column)) % (len(column) // _SAMPLE + 1) != 0)
            if as_iso_dates([column.set(few, None)], corpus)[0].count() > 0.8 * column.set(few, None).count():
                as_iso_dates([column], corpus)
                return "date"
    if amounts(sample).count() > 0.9 * len(sample) and _share(sample, r"\d[.,]\d") > 0.2:
        return "amount"
    if sample.str.count_matches(r"\S+").mean() <= 2.5:  # type: ignore[operator]
        return "short"
    return "text with numbers" if _share(sample, r"\d") > 0.1 else "text"


def _share(cells: pl.Series, pattern: str) -> float:
    return int(cells.str.contains(pattern).sum()) / len(cells)


def _numbers_rows(column: pl.Series, corpus: Corpus) -> bool:
    """Whether each source that has the column counts through it, with no gap and no repeat."""
    numbers = pl.DataFrame({"number": column.cast(pl.Int64, strict=False), "source": corpus.origins})
    number = pl.col("number").drop_nulls()
    counts = (number.n_unique() == pl.len()) & (number.max() - number.min() == pl.len() - 1) & (pl.len() >= 10)
    return bool(numbers.filter(column.is_not_null()).group_by("source").agg(counts.fill_null(False))["number"].all())


def _keys(corpus: Corpus, columns: list[str]) -> list[list[str]]:
    """Pairs of columns whose values are common alone and rare together. A search by rare tokens misses those."""

    def pairs_by(key: list[str]) -> int:
        sizes = corpus.cells.select(key).drop_nulls().hash_rows().unique_counts().cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    alone = {name: pairs_by([name]) for name in columns}
    common = sorted((name for name in columns if alone[name] > len(corpus)), key=alone.__getitem__)[:_MOST_KEY_COLUMNS]
    return [list(key) for key in combinations(common, 2) if pairs_by(list(key)) <= len(corpus)]


def _neighbours(bench: Workbench, blocking: Pipeline[Corpus, Any]) -> tuple[Pairs, Similarities]:
    vectors = bench.run(blocking >> Compare(measures={WHOLE: "tfidf"}), is_trial=True).output
    return vectors.pairs, np.nan_to_num(vectors.values[0])


def _start_of_link(masks: Counts, pairs: Pairs, cosines: Similarities) -> tuple[bool, float, int]:
    """Whether most records have a partner, the cosine to start from, and about how many links there are."""
    matchings = GreedyMatchings.of(masks, pairs, cosines)
    start = min(valley(matchings.first), matchings.above_null())  # few partners make no valley
    start = round(lowered_threshold(start, masks, pairs, cosines), 2)
    cautious, bold = int((matchings.first >= start).sum()), matchings.first[matchings.first >= matchings.threshold]
    lengths = np.unique(masks, return_counts=True)[1]
    sure = matchings.fewest_partners(lengths.min() / lengths.max()) * len(matchings.first) if len(masks) else 0
    # The bold way links by chance where records have no partner, so those must be few, or the other way must fail.
    if cautious < sure / 2 or (sure > len(matchings.first) / 2 and len(bold) > 0.95 * len(matchings.first)):
        return True, round(0.8 * float(np.median(bold)), 2), len(bold)
    return False, start, cautious


def _with_repeats(corpus: Corpus, pairs: Pairs, cosines: Similarities, least: float, linked: int) -> list[str]:
    """The sources in which many records have the same best partner as another."""
    (ones, others), close = pairs.take(cosines >= least), cosines[cosines >= least]
    ends = pl.DataFrame({"record": np.r_[ones, others], "partner": np.r_[others, ones], "cosine": np.r_[close, close]})
    best = ends.sort("cosine", "partner", descending=[True, False]).unique("record", keep="first")
    origins, partners = corpus.origins[best["record"].to_numpy()], best["partner"].to_numpy()
    repeats = [(origins == n).sum() - len(np.unique(partners[origins == n])) for n in range(len(corpus.sources))]
    return [name for name, count in zip(corpus.sources, repeats, strict=True) if count > MANY_REPEATS * linked]
