"""What the measure `embedding` adds in F1 on the product sets: the same pipelines with and without it.

Run it as `python benchmarks/embedding_measure.py DATA [MAX_LENGTH]`, where DATA holds the public sets.
"""

import statistics
import sys
from dataclasses import replace

import numpy as np
import polars as pl

import erbench
from erbench.experiments.studies.learned import public_sets
from erbench.pipeline import (
    Closure,
    Compare,
    Encoder,
    GradientBoosting,
    Pipeline,
    TopK,
    TrainingSet,
    Workbench,
)

TITLES = {"abt-buy": "name", "amazon-google": "title"}
SEEDS, LABELS = 5, 10_000
TEXT = ["tfidf", "containment", "numbers"]


def opened(name: str, folder: str) -> Workbench:
    """A set's two files with their gold, under ids in a random order, so that ties do not favour the matches."""
    left, right = public_sets.load_by_source(name, folder).values()
    ids = np.split(np.random.default_rng(0).permutation(len(left) + len(right)), [len(left)])
    files = {"a": left.with_columns(id=ids[0]), "b": right.with_columns(id=ids[1])}
    gold = pl.concat(frame.select("id", "cluster", source=pl.lit(source)) for source, frame in files.items())
    return erbench.workbench(files, ignore=["cluster"], gold=gold)


def f1(bench: Workbench, pipeline: Pipeline, seed: int = 0) -> float:
    """The pairwise F1 of a link."""
    return bench.run(replace(pipeline, duplicate_free="all", seed=seed)).analyses[-1].figures["F1"]


def main(folder: str, max_length: str | None = None) -> None:
    """Print a table in Markdown."""
    encoder = Encoder(max_length=int(max_length)) if max_length else Encoder()
    print(f"| set | measures | {LABELS:,} labels: mean | least | most |\n|---|---|--:|--:|--:|")
    for name, title in TITLES.items():
        bench = opened(name, folder)
        usual = {"*": TEXT[:2], title: TEXT, "description": TEXT, "manufacturer": ["levenshtein"], "price": ["ratio"]}
        embedded = {column: [*usual[column], "embedding"] for column in ("*", title)}
        for label, compare in {
            "the usual": Compare(measures=usual),
            "with `embedding`": Compare(measures=usual | embedded, encoder=encoder),
        }.items():
            trained = (
                TopK() >> compare >> TrainingSet(size=LABELS, test=0) >> GradientBoosting() >> Closure(threshold=0.1)
            )
            labelled = [f1(bench, trained, seed) for seed in range(SEEDS)]
            figures = statistics.mean(labelled), min(labelled), max(labelled)
            print(f"| {name} | {label} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
