"""The command line: a thin layer over the Python functions. Each command imports only what it needs."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from erbench.errors import InputError, JobError
from erbench.process import spare_the_collector, unwind_on_termination
from erbench.progress import showing_progress

FINDING, BAD_INPUT = 1, 2

app = typer.Typer(
    help="Resolve records into entities, and compare the algorithms that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show users' data
    rich_markup_mode=None,
)

_ALGORITHMS = "indexed, f-swoosh, r-swoosh, naive, spark, mapreduce, mapreduce-paper, or MODULE:FUNCTION."
Encoding = Annotated[str | None, typer.Option(help="Of text files. By default UTF-8, UTF-16 or cp1252, as fits.")]
Sheet = Annotated[str | None, typer.Option(help="Of xlsx files. By default the one that has the columns.")]
Out = Annotated[Path, typer.Option(help="A .csv, .tsv or .parquet file to write.")]


@app.command()
def resolve(
    files: Annotated[list[str], typer.Argument(help="CSV, TSV, Parquet, JSON Lines, xlsx, or a folder or glob.")],
    rules: Annotated[str, typer.Option(help="A YAML rule file, or one of the paper's cases, such as case7.")],
    out: Annotated[str, typer.Option(help="A .csv, .tsv or .parquet file to write.")],
    algorithm: Annotated[str, typer.Option(help=_ALGORITHMS)] = "indexed",
    encoding: Encoding = None,
    sheet: Sheet = None,
    master: Annotated[str | None, typer.Option(help="spark: the master. By default this machine.")] = None,
    runner: Annotated[str | None, typer.Option(help="mapreduce: local, inline, hadoop-local or hadoop.")] = None,
    partitions: Annotated[int | None, typer.Option(min=1, max=100_000, help="Clusters: tasks of a job.")] = None,
    conf: Annotated[list[str] | None, typer.Option(help="Clusters: NAME=VALUE, for Spark's conf or jobconf.")] = None,
    scratch: Annotated[str | None, typer.Option(help="Clusters: a folder or URI that all workers see.")] = None,
    module: Annotated[list[str] | None, typer.Option(help="Clusters: your own module or package, to ship.")] = None,
    environment: Annotated[str | None, typer.Option(help="Clusters: a packed Python environment, to ship.")] = None,
    most_rounds: Annotated[int | None, typer.Option(min=1, help="Clusters: rounds to find components in.")] = None,
) -> None:
    """Group the records of some files into entities, by rules."""
    from erbench import resolution
    from erbench.cli.printing import print_summary

    if malformed := [setting for setting in conf or () if "=" not in setting]:
        raise InputError(f"--conf: write {malformed[0]!r} as NAME=VALUE.")
    given: dict[str, Any] = {"master": master, "runner": runner, "partitions": partitions, "scratch": scratch}
    given |= {"modules": module, "environment": environment, "most_rounds": most_rounds}
    given |= {"conf": dict(setting.split("=", 1) for setting in conf or ())}
    options = {name: value for name, value in given.items() if value}
    with showing_progress():
        result = resolution.resolve(
            files, rules, algorithm=algorithm, out=out, encoding=encoding, sheet=sheet, **options
        )
        summary = result.summary
    print_summary(summary, out)


@app.command()
def evaluate(
    result: Annotated[Path, typer.Argument(help="A file with the columns id and entity.")],
    gold: Annotated[Path, typer.Option(help="Pairs of ids that match, or ids with a column of clusters.")],
    id_column: Annotated[str | None, typer.Option("--id", help="Gold's id column.")] = None,
    cluster: Annotated[str | None, typer.Option(help="Gold's cluster column.")] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Read gold as pairs.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every id that one side lacks.")] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Score a result against gold: pairwise, B-cubed and exact-cluster."""
    from erbench import evaluation
    from erbench.cli.printing import print_evaluation, print_evaluation_as_json

    found = evaluation.evaluate(
        result, gold, id_column=id_column, cluster_column=cluster, pairs=pairs, encoding=encoding, sheet=sheet
    )
    (print_evaluation_as_json if as_json else print_evaluation)(found)


@app.command()
def generate(
    kind: Annotated[str, typer.Argument(help="clients")],
    records: Annotated[int, typer.Option(help="How many, in each replica.")],
    out: Out,
    seed: Annotated[int, typer.Option(help="The same seed gives the same data.")] = 0,
    replicas: Annotated[int, typer.Option(help="Tagged copies, which hold that many times the entities.")] = 1,
    rules: Annotated[str | None, typer.Option(help="The rules under which replicas must stay apart.")] = None,
) -> None:
    """Make synthetic records, with their truth."""
    from erbench import generators

    with showing_progress():
        written = generators.generate(kind, records, out=out, seed=seed, replicas=replicas, rules=rules)
    print(f"Wrote {written:,} records to {out}")


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    overrides: Annotated[list[str] | None, typer.Argument(help="Such as experiment=peers size=small out=DIR.")] = None,
) -> None:
    """Run an experiment with Hydra: check that the algorithms agree, and time them."""
    from erbench.cli.printing import print_run, print_verdict
    from erbench.experiments.composing import under_hydra
    from erbench.experiments.config import Experiment
    from erbench.experiments.running import run_experiment

    verdicts = []

    def job(experiment: Experiment) -> None:
        runs = run_experiment(experiment, on_run=print_run)
        verdicts.append(print_verdict(runs, Path(experiment.out)))

    under_hydra(job, overrides or [])
    raise typer.Exit(0 if all(verdicts) else FINDING)


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="The `out` of an experiment.")]) -> None:
    """Draw report.html again from a folder's runs.jsonl."""
    from erbench.experiments.report import write_report

    print(f"Wrote {write_report(folder)}")


def main() -> None:
    spare_the_collector()
    unwind_on_termination()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="erbench")
    except (InputError, JobError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
