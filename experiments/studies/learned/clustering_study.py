"""Clustering algorithms, which all get the same scored pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from erbench.api.shell import workbench
from erbench.entities.naming import with_sources
from erbench.errors import InputError
from erbench.experiments.report.plots import Plot, lines_of
from erbench.experiments.report.report_table import Cell, ReportTable
from erbench.experiments.report.result_rows import ResultRow, grouped
from erbench.experiments.runner.config import DatasetConfig
from erbench.experiments.runner.study import Problem
from erbench.experiments.studies.learned.learned_study import LearnedStudy, mean_score
from erbench.experiments.studies.learned.pair_splits import bare_ids
from erbench.experiments.studies.learned.public_sets import Frames, with_opaque_ids
from erbench.experiments.studies.own_data import open_gold, own_files
from erbench.metrics.gold import distinct_pairs
from erbench.metrics.result_ids import ResultIds
from erbench.model.logits import probability
from erbench.pipeline import Pipeline, choose
from erbench.pipeline.stages import Clusters, Scored
from erbench.tables import ReadOptions, open_input
from erbench.tables.text_columns import TextColumns, positions_of

_PAIRS = Path("pairs.parquet")
_COLUMNS = "id1", "id2", "probability"
_LEAST_PROBABILITY = 0.01


class ClusteringStudy(LearnedStudy):
    """Entities from fixed scored pairs: those that `dedupe` gives the `sets`, or with `dataset.gold` the user's file.

    A tool takes `files`, and asks for `pairs`, which has `id1`, `id2` and `probability`. It writes `id` and `entity`,
    with a row for each entity that a record is in.
    """

    keywords = ("pairs",)
    case_means = "The case `clustering` is to make entities of scored pairs, which are the same for every tool."

    _users_pairs: pl.DataFrame | None = None

    def _users_set(self, dataset: DatasetConfig) -> dict[str, Frames]:
        if not dataset.gold:
            return super()._users_set(dataset)
        file, *others = own_files(dataset)
        if others:
            raise InputError("dataset.path: name one file of scored pairs, with the columns id1, id2 and probability.")
        self._users_pairs = pairs = _read_scored_pairs(file, dataset.gold_sources)
        ids = pl.concat([pairs["id1"], pairs["id2"]]).unique()
        table = pl.DataFrame({"id": ids, "entity": ids})
        table = with_sources(table, dataset.gold_sources) if dataset.gold_sources else table
        _, gold = open_gold(ResultIds(table), dataset, may_overlap=True)
        if not gold.records.is_in(ids.implode()).any():
            advice = "If the pairs link two files, name those in dataset.gold_sources."
            raise InputError(
                f"none of its ids is in the pairs, which have ids such as {ids[0]!r}.", advice, path=dataset.gold
            )
        self._users_gold = pl.DataFrame({"id": gold.records, "cluster": gold.clusters})
        return {file.stem: {"records": pl.concat([ids, gold.records]).unique().sort().to_frame("cluster")}}

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        for problem in super().problems(folder, workers):
            assert problem.gold
            if self._users_pairs is None:
                pairs = _scored_by_dedupe(self.task_input(problem, "files"))
            else:
                pairs = with_opaque_ids(self._users_pairs, problem.gold, "id1", "id2")
                with_opaque_ids(self._users_gold, problem.gold, "id").write_parquet(problem.gold)
            pairs.write_parquet(problem.data / _PAIRS)
            yield replace(problem, case="clustering", keywords={"pairs": _PAIRS})

    @classmethod
    def tables(cls, results: Sequence[ResultRow]) -> Iterator[ReportTable]:
        cells: list[dict[str, Cell]] = [
            {
                "data": row.run.dataset,
                "records": row.run.records,
                "tool": row.name,
                "entities": row.run.entities,
                "pair precision": mean_score(row, part="precision"),
                "recall": mean_score(row, part="recall"),
                "F1": mean_score(row),
                "B-cubed F1": mean_score(row, "b_cubed"),
                "exact cluster F1": mean_score(row, "exact_cluster"),
            }
            for row in results
        ]
        caption = "Over all records. Where entities overlap, B-cubed is the extended one of Amigó and colleagues."
        yield ReportTable.of("Clustering", cells, caption, leads=True)

    @classmethod
    def figures(cls, results: Sequence[ResultRow]) -> Iterator[Plot]:
        for (dataset, _, _), rows in grouped(results, lambda row: row.question).items():
            lines = lines_of(
                rows,
                lambda row: mean_score(row, part="recall").value,
                lambda row: mean_score(row, part="precision").values,
                dashes="none",
            )
            title = f"Precision and recall: {dataset}"
            yield Plot(title, "pair recall", "pair precision", lines, is_x_linear=True, is_y_linear=True)


def _scored_by_dedupe(files: list[Path]) -> pl.DataFrame:
    """The probabilities of the default's classifier, before any clustering has had a say in them."""
    bench = workbench(files)
    pipeline = choose(bench).pipeline
    scoring = [pipe for pipe in pipeline.pipes if pipe.gives is not Clusters]
    scored: Scored = bench.run(Pipeline(scoring, pipeline.duplicate_free)).output
    ends = (bare_ids(scored.corpus).gather(records) for records in scored.pairs)
    pairs = pl.DataFrame(dict(zip(_COLUMNS, [*ends, probability(scored.logits).round(6)], strict=True)))
    return pairs.filter(pl.col("probability") >= _LEAST_PROBABILITY)


def _read_scored_pairs(file: Path, sources: Sequence[str] | None) -> pl.DataFrame:
    """With `sources`, the bare ids of each column get its source. A pair that stands twice keeps its higher score."""
    opened = open_input(file, lambda _: _COLUMNS, ReadOptions())
    rows = TextColumns(opened.tables, lambda table: positions_of(table, _COLUMNS))
    *ends, scores = (column.str.strip_chars() for column in rows.columns)
    rows.refuse(ends[0].is_null() | ends[1].is_null(), "an id is empty", "Fill it in, or remove the row.")
    scores = scores.str.replace(",", ".").cast(pl.Float64, strict=False)
    rows.refuse(~scores.is_between(0, 1).fill_null(False), "this is no probability", "Scale the scores from 0 to 1.")
    for side, source in enumerate((sources or [])[:2]):
        has_source = ends[side].str.extract("^([^:]*):").is_in(sources or []).fill_null(False)
        ends[side] = ends[side].zip_with(has_source, f"{source}:" + ends[side])
    advice = "If the pairs link two files, name those in dataset.gold_sources. Otherwise remove the row."
    rows.refuse(ends[0] == ends[1], "a record is paired with itself", advice)
    if scores.is_empty():
        raise InputError("there are no pairs in it.", path=file)
    pairs = distinct_pairs(pl.DataFrame(dict(zip(_COLUMNS, [*ends, scores], strict=True))))
    return pairs.group_by("id1", "id2").max()
