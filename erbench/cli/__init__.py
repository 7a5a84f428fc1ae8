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

_ALGORITHMS = (
    "indexed, relational, disk-index, f-swoosh, r-swoosh, naive, spark, mapreduce, mapreduce-paper, or MODULE:FUNCTION."
)
Files = Annotated[list[str], typer.Argument(help="CSV, TSV, Parquet, JSON Lines, xlsx, or a folder or glob.")]
RuleFile = Annotated[str, typer.Option(help="A YAML rule file, or one of the paper's cases, such as case7.")]
StartFrom = Annotated[str | None, typer.Option(help="An earlier result, whose entities stay whole.")]
MostPairs = Annotated[int | None, typer.Option(min=1, help="Pairs that one feature may compare. 2 billion by default.")]
Encoding = Annotated[str | None, typer.Option(help="Of text files. By default UTF-8, UTF-16 or cp1252, as fits.")]
Sheet = Annotated[str | None, typer.Option(help="Of xlsx files. By default the one that has the columns.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same data.")]
By = Annotated[str | None, typer.Option(help="Draw all the records of one value of this column after another.")]
Replicas = Annotated[int, typer.Option(help="Copies, which hold that many times the entities.")]
RulesForReplicas = Annotated[str | None, typer.Option(help="The rules under which replicas must stay apart.")]
Out = Annotated[Path, typer.Option(help="A .csv, .tsv or .parquet file to write.")]


@app.command()
def resolve(
    files: Files,
    rules: RuleFile,
    out: Annotated[str, typer.Option(help="A .csv, .tsv or .parquet file to write.")],
    algorithm: Annotated[str, typer.Option(help=_ALGORITHMS)] = "indexed",
    merged: Annotated[str | None, typer.Option(help="Also write one merged record for each entity here.")] = None,
    keep_columns: Annotated[bool, typer.Option("--keep-columns", help="Write the input beside its entity.")] = False,
    start_from: StartFrom = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
    memory: Annotated[str | None, typer.Option(help="relational: DuckDB's memory, such as 4GB.")] = None,
    store: Annotated[str | None, typer.Option(help="disk-index: keep the index in this folder, for `add`.")] = None,
    master: Annotated[str | None, typer.Option(help="spark: the master. By default this machine.")] = None,
    runner: Annotated[str | None, typer.Option(help="mapreduce: local, inline, hadoop-local or hadoop.")] = None,
    partitions: Annotated[int | None, typer.Option(min=1, max=100_000, help="Clusters: tasks of a job.")] = None,
    conf: Annotated[list[str] | None, typer.Option(help="Clusters: NAME=VALUE, for Spark's conf or jobconf.")] = None,
    scratch: Annotated[str | None, typer.Option(help="A folder for scratch files, or on a cluster a URI.")] = None,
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
    given |= {"most_pairs": most_pairs, "memory": memory, "store": store}
    options = _given(**given)
    with showing_progress():
        result = resolution.resolve(
            files,
            rules,
            algorithm=algorithm,
            out=out,
            merged=merged,
            keep_columns=keep_columns,
            start_from=start_from,
            encoding=encoding,
            sheet=sheet,
            **options,
        )
        summary = result.summary
    print_summary(summary, out, merged)


@app.command()
def add(
    store: Annotated[Path, typer.Argument(help="The store's folder. It is made if it is not there.")],
    files: Annotated[list[str] | None, typer.Argument(help="New records. With none, only write the outputs.")] = None,
    rules: Annotated[str | None, typer.Option(help="For a new store, which keeps them.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write all the store's ids and entities here.")] = None,
    merges: Annotated[Path | None, typer.Option(help="Write all the store's merges here.")] = None,
    source: Annotated[str | None, typer.Option(help="The file's name as a source. By default its stem.")] = None,
    by_source: Annotated[
        bool, typer.Option("--by-source", help="For a new store: each source has its own ids.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
) -> None:
    """Add records to a store of entities, which keep their names."""
    from erbench import addition
    from erbench.cli.printing import print_addition

    if not (files or out or merges):
        raise InputError("Name a file to add, or an output with --out or --merges.")
    addition.check_outputs(store, [*(files or ()), *([rules] if rules else [])], out, merges)
    if files:
        options: dict[str, Any] = {"source": source, "by_source": by_source, "encoding": encoding, "sheet": sheet}
        with showing_progress():
            added = addition.add(store, files, rules=rules, **options, **_given(most_pairs=most_pairs))
        print_addition(added)
    if out or merges:
        addition.export(store, out, merges=merges)
        print(f"\nWrote {' and '.join(str(path) for path in (out, merges) if path)}")


@app.command()
def explain(
    files: Files,
    rules: RuleFile,
    ids: Annotated[list[str], typer.Option("--id", help="Give it once for an entity, or twice for two records.")],
    picture: Annotated[Path | None, typer.Option(help="Draw the graph into this .svg, .png or .pdf file.")] = None,
    start_from: StartFrom = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
) -> None:
    """Show the features and values that join two records, or why nothing does."""
    from erbench import explanation
    from erbench.cli.printing import print_explanation

    options = _given(picture=picture, start_from=start_from, encoding=encoding, sheet=sheet, most_pairs=most_pairs)
    with showing_progress():
        found = explanation.explain(files, rules, ids, **options)
    print_explanation(found, picture)


@app.command()
def check(
    files: Files,
    rules: RuleFile,
    sample: Annotated[int, typer.Option(help="About how many records to try each feature on.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another sample.")] = 0,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Test rules for reflexivity, symmetry and indexes that lose no match, or a match and merge pair for ICAR."""
    from erbench import checking
    from erbench.cli.printing import print_check

    with showing_progress():
        found = checking.check(files, rules, sample=sample, seed=seed, encoding=encoding, sheet=sheet)
    print_check(found)
    raise typer.Exit(0 if found.passed else FINDING)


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
    kind: Annotated[str, typer.Argument(help="clients, or MODULE:FUNCTION.")],
    records: Annotated[int, typer.Option(help="How many, in each replica.")],
    out: Out,
    seed: Seed = 0,
    mean_size: Annotated[float | None, typer.Option(help="The records of a person, on average.")] = None,
    sizes: Annotated[
        str | None, typer.Option(help="Their distribution: uniform, equal, zipf, giant or chains.")
    ] = None,
    population: Annotated[int | None, typer.Option(help="Draw the records as a sample of this many.")] = None,
    by: By = None,
    replicas: Replicas = 1,
    rules: RulesForReplicas = None,
) -> None:
    """Make synthetic records, with their truth."""
    from erbench import generators

    options = _given(rules=rules, population=population, by=by, mean_size=mean_size, sizes=sizes)
    with showing_progress():
        written = generators.generate(kind, records, out=out, seed=seed, replicas=replicas, **options)
    print(f"Wrote {written:,} records to {out}")


@app.command()
def sample(
    file: Annotated[str, typer.Argument(help="CSV, TSV, Parquet, JSON Lines, xlsx, or a folder or glob.")],
    out: Out,
    records: Annotated[int | None, typer.Option(help="How many, in each replica. By default all.")] = None,
    seed: Seed = 0,
    by: By = None,
    where: Annotated[str | None, typer.Option(help="COLUMN=VALUE: take only the records that hold it.")] = None,
    replicas: Replicas = 1,
    rules: RulesForReplicas = None,
    id_column: Annotated[str | None, typer.Option("--id", help="The id column. By default the rules', or id.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Make a smaller or a larger data set from your own."""
    from erbench import generators

    if where is not None and "=" not in where:
        raise InputError(f"--where: write {where!r} as COLUMN=VALUE.")
    options = _given(
        by=by, where=where and where.split("=", 1), rules=rules, id_column=id_column, encoding=encoding, sheet=sheet
    )
    with showing_progress():
        written = generators.sample(file, records, out=out, seed=seed, replicas=replicas, **options)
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
def report(
    folders: Annotated[list[Path], typer.Argument(help="The `out` of an experiment, or of several machines' runs.")],
    out: Annotated[Path | None, typer.Option(help="A folder in which to put their runs together.")] = None,
) -> None:
    """Draw report.html, with its figures and tables, from runs.jsonl."""
    from erbench.experiments.report import put_together, write_report

    if out:
        put_together(folders, out)
    elif len(folders) > 1:
        raise InputError("Name a folder for the runs of all of these, with --out.")
    print(f"Wrote {write_report(out or folders[0])}")


@app.command()
def compare(
    base: Annotated[str, typer.Argument(help="A folder of runs; or with --revisions, a git revision.")],
    new: Annotated[str, typer.Argument(help="Likewise. The revision . is the working tree.")],
    overrides: Annotated[list[str] | None, typer.Argument(help="With --revisions, as for `run`.")] = None,
    revisions: Annotated[bool, typer.Option("--revisions", help="Run both in turns, and judge time too.")] = False,
) -> None:
    """Look for regressions, and print them as Markdown."""
    from contextlib import redirect_stdout

    from erbench.cli.printing import print_run
    from erbench.experiments import comparing
    from erbench.experiments.revisions import run_revisions

    folders = Path(base), Path(new)
    if revisions:
        with redirect_stdout(sys.stderr):
            folders = run_revisions(base, new, overrides or [], print_run)
    elif overrides:
        raise InputError(f"{overrides[0]}: overrides go with --revisions.")
    comparison = comparing.compare(*folders)
    print(comparison.markdown(), end="")
    raise typer.Exit(FINDING if comparison.findings else 0)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, {}, [])}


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
