"""erbench's own entries in the study of learned deduplication."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.api.dedupe import dedupe
from erbench.api.deduplication import Deduplication
from erbench.api.label import Answer, Question, label
from erbench.api.resolve import resolve
from erbench.entities.components import components_of
from erbench.experiments.runner.tool import tool
from erbench.metrics import Score, score
from erbench.metrics.gold import number_texts


@tool(takes="files")
def deduplicate(folder: Path, files: list[Path], out: Path, pipeline: dict[str, Any] | None = None) -> dict[str, Any]:
    """Run `dedupe` on one machine with no labels, by its default or by a `pipeline`."""
    return _measures(dedupe(files, pipeline=pipeline, out=out))


@tool(takes="files")
def by_saved_model(folder: Path, files: list[Path], out: Path) -> dict[str, Any]:
    """Train `dedupe`'s default, and resolve the same files with the condition `model` alone."""
    dedupe(files, save_model=(model := out.with_name("model.json")))
    result = resolve(files, {"features": {"model": [{"model": str(model)}]}}, out=out)
    return {"stages": result.stages, "comparisons": result.comparisons}


@tool(takes="files", runtime="spark", sees_gold=True, is_rehearsed=True)
def analyse_on_spark(
    folder: Path, files: list[Path], out: Path, gold: Path, pipeline: dict[str, Any], **spark: Any
) -> dict[str, Any]:
    """Run a pipeline with the gold, which its analysers and a `training_set` read.

    With no options for Spark, as under `cluster=local`, it runs on the local engine.
    """
    spark = {name: value for name, value in spark.items() if value != {}}
    engine = "spark" if spark else "local"
    result = dedupe(files, pipeline=pipeline, out=out, engine=engine, spark=spark, gold=gold)
    return _measures(result) | {"tasks": result.tasks}


@tool(takes="files")
def with_training_pairs(folder: Path, files: list[Path], out: Path, train: Path, valid: Path, seed: int) -> None:
    """Run `dedupe`'s default with the labelled pairs, less any non-match that their matches contradict."""
    pairs = pl.read_parquet([train, valid], glob=False)
    ends = number_texts(pl.concat([pairs["id1"], pairs["id2"]])).reshape(2, -1)
    is_match = pairs["match"].to_numpy() == 1
    closure = components_of(ends.size, ends[0][is_match], ends[1][is_match])
    is_consistent = is_match | np.not_equal(*closure[ends])
    dedupe(files, labels=pairs.filter(is_consistent), seed=seed, out=out)


def _measures(result: Deduplication) -> dict[str, Any]:
    stages: Counter[str] = Counter()
    for analysis in result.analyses:
        stages.update({analysis.pipe: analysis.seconds, "analysers": analysis.analyser_seconds})
    stages.update(result.stages)
    figures = [analysis.figures for analysis in result.analyses]
    return {"stages": stages, "comparisons": next(step["vectors"] for step in figures if "vectors" in step)}


@tool(takes="files", sees_gold=True)
def with_labels(folder: Path, files: list[Path], out: Path, gold: Path, count: int) -> dict[str, Any]:
    """Run `dedupe` after the gold has answered `count` of `label`'s questions.

    The results with and without these labels are also scored on the pairs that were not shown.
    """
    clusters, shown = dict(pl.read_parquet(gold, glob=False).rows()), []

    def ask(question: Question) -> Answer:
        one, other = (record.rpartition(":")[2] for record in question.ids)
        shown.append((one, other))
        return "yes" if clusters[one] == clusters[other] else "no"

    def f1_on_the_rest(result: Deduplication) -> float:
        entities, truth = dict(result.table["id", "entity"].rows()), result.table["id"].replace_strict(clusters)
        whole = score(number_texts(result.table["entity"]), number_texts(truth.cast(pl.String)))
        is_found, is_true = (np.array([labels[a] == labels[b] for a, b in shown]) for labels in (entities, clusters))
        right = round(whole.pairwise.recall * whole.true_pairs) - int((is_found & is_true).sum())
        return Score.of(right, whole.found_pairs - int(is_found.sum()), right, whole.true_pairs - int(is_true.sum())).f1

    label(files, labels := out.with_name("labels.csv"), ask, count=count)
    before, after = f1_on_the_rest(dedupe(files)), f1_on_the_rest(dedupe(files, labels=labels, out=out))
    return {"scores": {"not_shown": {"labels": len(shown), "f1": after, "f1_without_labels": before}}}
