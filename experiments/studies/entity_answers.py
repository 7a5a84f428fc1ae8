"""What the studies that resolve entities measure and keep of an answer."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from erbench.api.evaluate import Evaluation, evaluate
from erbench.core.provenance import digest_of
from erbench.entities.fingerprint import fingerprint
from erbench.entities.naming import entity_names
from erbench.errors import InputError
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run
from erbench.metrics import score
from erbench.metrics.gold import number_texts
from erbench.metrics.intervals import score_intervals
from erbench.tables import replacing, write_frame
from erbench.tables.cells import from_polars

TRUTH_COLUMNS = ("cluster", "person", "household")
"""The columns in which the built-in generators give their truth, the narrowest first."""
INTERVAL_HEADER = ("F1, 95% from", "to")
INTERVAL_MEANS = "The interval is a bootstrap over entities, for the runs that recorded one."


def f1_interval(run: Run) -> tuple[float | None, float | None]:
    """The cells under `INTERVAL_HEADER`: the ends of the interval of a run's pairwise F1, if it has one."""
    scores = run.scores or {}
    if scores.get("replicas", 1) != _replicas(run):  # an earlier release took them for further data
        return None, None
    low, high = scores.get("intervals", {}).get("pairwise", {}).get("f1", (None, None))
    return low, high


def _replicas(run: Run) -> int:
    return int(run.data.get("parameters", {}).get("replicas", 1))


def read_answer(path: Path, *columns: str) -> pl.DataFrame:
    """A competitor's Parquet file, or its folder of parts. Without these columns, it raises `InputError`."""
    answer = pl.read_parquet(sorted(path.glob("part-*")) if path.is_dir() else path, glob=False)
    if not {*columns} <= {*answer.columns}:
        raise InputError(f"its answer needs the columns `{'` and `'.join(columns)}`")
    return answer


def record_entities(run: Run, answer: pl.DataFrame) -> None:
    """Fill in a run's fingerprint, entities and entity sizes, from `id` and `entity` as texts."""
    sizes = answer.group_by("entity").len().group_by(size="len").len().sort("size")
    run.fingerprint, run.entities = fingerprint(answer), int(sizes["len"].sum())
    run.entity_sizes = [list(row) for row in sizes.rows()]


class EntityScorer:
    """Reads answers of `id` and `entity`. Equal answers to one problem are scored and kept only once."""

    def __init__(self, experiment: Experiment) -> None:
        self._folder, self._kept_records = Path(experiment.data_dir, "answers"), experiment.kept_records
        self._scored: dict[str, tuple[str | None, dict[str, Any] | None]] = {}

    def measure(
        self,
        run: Run,
        path: Path,
        *,
        by_tool: bool,
        gold: Path | None,
        truth: str | None,
        id_column: str = "id",
        exact: pl.DataFrame | None = None,
    ) -> None:
        """Fill in a run's fingerprint and entity sizes, and its scores against the column `truth` of the gold.

        A tool labels its clusters as it likes, and they get erbench's names here, off its clock.
        With the `exact` answer, the run also gets `against_reference`. A record that it left out stands alone there.
        """
        answer = read_answer(path, "id", "entity")
        if by_tool:
            ids, entities = answer["id"].cast(pl.String).fill_null(""), number_texts(answer["entity"])
            if answer["id"].is_duplicated().any():  # entities that overlap may have the same smallest id
                answer = pl.DataFrame({"id": ids, "entity": entities}).cast(pl.String)
            else:
                answer = entity_names(from_polars(ids), entities)
        record_entities(run, answer)
        key = digest_of(run.data_digest, gold and truth, run.fingerprint)
        if key not in self._scored:
            table, scores = answer.select("id", "entity"), None
            if gold and truth and len(answer):
                rows = table.unique() if answer["id"].n_unique() < len(answer) else table
                evaluation = evaluate(rows, gold, id_column=id_column, cluster_column=truth)
                table, scores = evaluation.table, {"truth": truth, **_scores(evaluation, _replicas(run))}
            self._scored[key] = self.keep(run, table, key), scores
        run.answer, run.scores = self._scored[key]
        if exact is None:
            return
        both = exact.join(answer, "id", "left", suffix=" found")
        if len(both) > len(exact) or both["entity found"].count() < len(answer):
            raise InputError("its answer has an id twice, or one that the data lacks")
        pairwise = score(number_texts(both["entity found"]), number_texts(both["entity"])).pairwise
        run.against_reference = {"precision": pairwise.precision, "recall": pairwise.recall}

    def keep(self, run: Run, table: pl.DataFrame, key: str) -> str | None:
        """Keep an answer under a digest of it, and return the file's name. None if the run's input is too large."""
        if run.records > self._kept_records:
            return None
        with replacing(self._folder / ".gitignore") as draft:  # answers hold the user's ids, and `out` may be in git
            draft.write_text("*\n")
        write_frame(table, self._folder / f"{key}.parquet")
        return f"{key}.parquet"


def _scores(evaluation: Evaluation, replicas: int) -> dict[str, Any]:
    scores = asdict(evaluation.scores)
    if not evaluation.overlapping:
        table = evaluation.table
        intervals = score_intervals(table["entity"].to_numpy(), table["cluster"].to_numpy(), replicas=replicas)
        scores["intervals"] = json.loads(json.dumps(asdict(intervals)))  # as lists, which a run that is read back has
    return scores | {"replicas": replicas} if replicas > 1 else scores
