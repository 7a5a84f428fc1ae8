"""Connected components of bare graphs: the last step of every resolution, without the matching before it."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from erbench.algorithms.distributed.rehearsal import compile_kernels
from erbench.api.generate import generate
from erbench.core.base_model import Model, naming_the_setting
from erbench.entities.fingerprint import fingerprint
from erbench.errors import InputError, suggest
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.experiments.runner.study import Problem, Study
from erbench.experiments.studies.components import graph_report
from erbench.experiments.studies.components.graph_shapes import (
    SHAPES,
    Edges,
    matches,
    read_edges,
    replicated,
    shuffled,
)
from erbench.experiments.studies.entity_answers import read_answer, record_entities
from erbench.rules import Rules, load_rules
from erbench.source import Source
from erbench.tables import write_tables
from erbench.tables.inputs import name_of

_ROW_GROUP = 1 << 17
_LEAST_RECORDS = 1000
"""A match graph is of so many records at least, so that some match."""


class _Options(Model):
    """`dataset.options`: those of the shapes, and the columns of the user's own edge list."""

    length: int | None = Field(None, ge=2)
    hubs: int | None = Field(None, ge=1)
    exponent: float | None = Field(None, ge=2.1)
    ends: tuple[str, str] = ("src", "dst")


class ComponentsStudy(Study):
    """The components of the shapes in `sets` and of the match graphs of the `cases`, or else of `dataset.path`.

    A tool takes a `graph`: the numbers of its `vertices` and `edges`. It reads a Parquet file of `src` and `dst`, with
    no loop and no edge twice. The vertices are numbered from 0, and each has an edge. It writes Parquet with the `id`
    of each vertex and its `component`, which may be any label.
    """

    gives = ("graph",)
    case_means = "The case `components` is to find a graph's connected components. A record here is an edge."

    tables = staticmethod(graph_report.graph_tables)
    figures = staticmethod(graph_report.graph_figures)
    answers = staticmethod(graph_report.graph_answers)

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        with naming_the_setting("dataset.options"):
            self._options = _Options.model_validate(experiment.dataset.options)
        if experiment.records_per_worker:
            raise InputError("records_per_worker: this study has no weak scaling. Drop it, and give `records`.")
        for name, competitor in self.competitors.items():
            if competitor.is_approximate:
                raise InputError(f"algorithms.{name}: components are right or wrong. Drop `approximate`.")
        if unknown := [name for name in experiment.sets if name not in SHAPES]:
            raise InputError(f"sets: there is no shape {unknown[0]!r}. {suggest(unknown[0], SHAPES)}")
        self._cases = {name: load_rules(rules) for name, rules in experiment.cases.items()}
        self._own = read_edges(Path(experiment.dataset.path), self._options.ends) if experiment.dataset.path else None
        if self._own is not None and not len(self._own):
            raise InputError("there is no edge between two vertices in it.", path=experiment.dataset.path)

    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        for name, edges, make in self._graphs(folder):
            if self.competitors_at(workers, edges):
                graph, path = shuffled(make(), self.experiment.dataset.seed), folder / "edges.parquet"
                table = pl.DataFrame(graph, ["src", "dst"], orient="row")
                write_tables((rows.to_arrow() for rows in table.iter_slices(_ROW_GROUP)), path)
                tag = {"content": hashlib.sha256(graph.data).hexdigest()[:16], "vertices": int(graph.max()) + 1}
                del graph, table  # the runs need the memory
                yield Problem(case="components", dataset=name, records=edges, data=path, tag=tag)
                path.unlink()

    def _graphs(self, folder: Path) -> Iterator[tuple[str, int, Callable[[], Edges]]]:
        """The name and the number of edges of each graph, and the function that makes it."""
        experiment = self.experiment
        if self._own is not None:
            yield name_of(experiment.dataset.path), len(self._own), self._own.view
            return
        for name in [*experiment.sets, *self._cases]:
            for edges in experiment.records:
                if edges > experiment.most_records.get(name, edges):
                    continue
                if rules := self._cases.get(name):
                    yield f"{name}-matches", edges, partial(self._match_graph, name, rules, edges, folder)
                else:
                    accepted = self._options.model_dump(include={*inspect.signature(SHAPES[name]).parameters})
                    given = {option: value for option, value in accepted.items() if value is not None}
                    yield name, edges, partial(SHAPES[name], edges, experiment.dataset.seed, **given)

    def _match_graph(self, name: str, rules: Rules, edges: int, folder: Path) -> Edges:
        dataset, path = self.experiment.dataset, folder / "records.parquet"
        records = min(max(edges, _LEAST_RECORDS), dataset.replica_records or max(edges, _LEAST_RECORDS))
        generate(dataset.kind, records, out=path, seed=dataset.seed)
        if not len(graph := matches(Source(path, rules))):
            raise InputError(f"cases.{name}: these rules match no two of {records:,} records, so there is no graph.")
        return replicated(graph, edges)

    def task_input(self, problem: Problem, takes: str) -> dict[str, Any]:
        return {"vertices": problem.tag["vertices"], "edges": problem.records}

    def prepare(self, problem: Problem) -> None:
        compile_kernels(load_rules("case1"))  # any rules will do for the rounds and the union-find

    def oracle(self, problem: Problem) -> str | None:
        """By SciPy, which shares no code with any entrant."""
        if problem.records > self.experiment.oracle_records:
            return None
        ones, others = (ends.to_numpy() for ends in pl.read_parquet(problem.data, glob=False))
        links = coo_array((np.ones(len(ones), bool), (ones, others)), [problem.tag["vertices"]] * 2)
        _, labels = connected_components(links, directed=False)
        return fingerprint(_entities(pl.DataFrame({"id": np.arange(len(labels)), "component": labels})))

    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        components = read_answer(answer, "id", "component")
        if not components["id"].dtype.is_integer() or any(cells.has_nulls() for cells in components["id", "component"]):
            raise InputError("its answer needs whole numbers as `id`, and no null")
        record_entities(run, _entities(components))

    @classmethod
    def remark(cls, run: Run) -> str:
        return f"rounds: {run.counters['rounds']}" if "rounds" in run.counters else ""


def _entities(components: pl.DataFrame) -> pl.DataFrame:
    """The same for equal partitions, however their components are labelled."""
    return components.select("id", entity=pl.col("id").min().over("component")).cast(pl.String)
