"""Splink and recordlinkage with no labels: Fellegi-Sunter by EM, set up in one way for any table.

Both get the threshold that scores best on the gold, which erbench's default does not get.
"""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erbench.experiments.peers.best_threshold import Ranking, best_keys_first, write_best
from erbench.experiments.peers.peer_set_up import START, Key, set_up
from erbench.experiments.runner.tool import OffTheClock, tool

_THRESHOLDS = (0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 0.99999, 1 - 1e-9)
_MATCH_WEIGHTS = range(-10, 100)
"""Thresholds in bits. Correlated columns, as of an address, put the best one where any probability is 1."""
_TRAINING_KEYS = 2
_LEAST_FILLED = 0.1
"""The share of records that a column needs to be compared. In a sparser one, Splink's EM can fail at an m of 0."""
_RANDOM_PAIRS = 100_000


@tool(takes="files", sees_gold=True)
def splink(folder: Path, files: list[Path], out: Path, gold: Path, u_pairs: float = 1e8) -> dict[str, Any]:
    """Train Splink on DuckDB by EM, and write its clusters at the threshold that scores best on the gold.

    It estimates u from up to `u_pairs` random pairs. Splink advises 1e8 or 1e9, and stops once it has seen enough.
    """
    import duckdb
    import splink.comparison_library as library
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    records, columns, keys = set_up(files, off_the_clock := OffTheClock())
    if not keys:
        return write_best(records, {}, gold, out, off_the_clock)
    compared = [name for name in columns if records[name].count() >= _LEAST_FILLED * len(records)]
    comparisons = [
        (
            library.LevenshteinAtThresholds(name, [1, 2])
            if 2 * records[name].str.contains(r"^[\d ]+$").sum() > records[name].count()
            else library.JaroWinklerAtThresholds(name, [0.92, 0.85, 0.7])
        ).configure(term_frequency_adjustments=True)
        for name in compared
    ]
    rules = [block_on(*key) for key in keys]
    settings = SettingsCreator(
        link_type="link_only" if len(files) > 1 else "dedupe_only",
        comparisons=comparisons,
        blocking_rules_to_generate_predictions=rules,
        probability_two_random_records_match=1 / len(records),
        retain_matching_columns=False,
    )
    connection = duckdb.connect(config={"temp_directory": tempfile.gettempdir()})
    connection.execute("SET enable_progress_bar = false")
    api = DuckDBAPI(connection)
    tables = [api.register(frame.drop("id", "file").to_arrow()) for frame in records.partition_by("file")]
    linker = Linker(tables, settings, log_level=logging.ERROR)
    linker.training.estimate_u_using_random_sampling(max_pairs=u_pairs, seed=1)
    with off_the_clock.counting():
        keys = best_keys_first(records, keys, gold)
    _train(linker, [key for key in keys if {*compared} - {*key}])  # EM needs a column that its key leaves open
    table = linker.inference.predict(threshold_match_weight=_MATCH_WEIGHTS[0]).physical_name
    pairs = connection.sql(f"SELECT unique_id_l, unique_id_r, match_weight FROM {table}").pl()
    return write_best(records, {"match weight": (pairs, _MATCH_WEIGHTS)}, gold, out, off_the_clock)


def _train(linker: Any, keys: list[Key]) -> None:
    """Run EM on the first keys that share no column and on which it works. An m that none trains keeps its default."""
    from splink import block_on

    trained: list[set[str]] = []
    for key in keys:
        columns = {name.removesuffix(START) for name in key}
        if len(trained) < _TRAINING_KEYS and all(map(columns.isdisjoint, trained)):
            with suppress(ValueError):  # on few pairs an m can fall to 0, which Splink refuses
                linker.training.estimate_parameters_using_expectation_maximisation(
                    block_on(*key), estimate_without_term_frequencies=True
                )
                trained.append(columns)


@tool(takes="files", sees_gold=True)
def recordlinkage(folder: Path, files: list[Path], out: Path, gold: Path) -> dict[str, Any]:
    """Train recordlinkage's ECM classifier, and write its clusters at the threshold that scores best on the gold."""
    import recordlinkage as linkage
    from recordlinkage.index import Random

    records, columns, keys = set_up(files, off_the_clock := OffTheClock())
    if not keys:
        return write_best(records, {}, gold, out, off_the_clock)
    frames = [frame.to_pandas().set_index("unique_id") for frame in records.partition_by("file")]
    index, compare = linkage.Index(), linkage.Compare()
    for key in keys:
        index.block(list(key))
    for name in columns:
        compare.exact(name, name)
        compare.string(name, name, method="jarowinkler", threshold=0.85)
    candidates = index.index(*frames)
    at_random = Random(min(len(candidates), _RANDOM_PAIRS), random_state=1).index(*frames)
    vectors = compare.compute(candidates.append(at_random), *frames)

    def rankings(training: Any, among: str) -> Iterator[tuple[str, Ranking]]:
        """By its probabilities, and by its weights, since the former often reach 1 too soon."""
        training = training.loc[:, training.nunique() > 1]  # its EM refuses a constant column
        if training.empty:
            yield "every candidate", (pl.from_pandas(candidates.to_frame(index=False).assign(p=1.0)), [1.0])
            return
        classifier = linkage.ECMClassifier()
        classifier.fit(training)
        probabilities = classifier.prob(training[: len(candidates)])
        yield f"probability, {among}", (pl.from_pandas(probabilities.rename("p").reset_index()), _THRESHOLDS)
        worths = np.nan_to_num([logs[1] - logs[0] for logs in classifier.log_weights.values()]).clip(-50, 50)
        weights = training[: len(candidates)] @ worths
        thresholds = np.unique(np.quantile(weights, 1 - 0.95 ** np.arange(120))).tolist()
        yield f"weight, {among}", (pl.from_pandas(weights.rename("p").reset_index()), thresholds)

    # Among the candidates alone, EM may take agreement in a blocking key for the mark of a non-match.
    ranked = *rankings(vectors[: len(candidates)], "candidates alone"), *rankings(vectors, "with random pairs")
    return write_best(records, dict(ranked), gold, out, off_the_clock)
