"""The commands for people who study algorithms."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from erbench.cli.options import FINDING, UNDECIDED, Encoding, Out, Sheet, given
from erbench.core.progress import showing_progress
from erbench.errors import InputError

Seed = Annotated[int, typer.Option(help="The same seed gives the same data.")]
By = Annotated[str | None, typer.Option(help="Draw all the records of one value of this column after another.")]
Replicas = Annotated[int, typer.Option(help="Copies, which hold that many times the entities.")]
RulesForReplicas = Annotated[str | None, typer.Option(help="The rules under which replicas must stay apart.")]
Overrides = Annotated[list[str] | None, typer.Argument(help="The experiment that the revisions run, as for `run`.")]
ConfigDir = Annotated[Path | None, typer.Option(help="A folder of your own configs for that experiment.")]
Build = Annotated[str | None, typer.Option(help="A shell command to run once in each revision's checkout.")]
MostRepeats = Annotated[int | None, typer.Option(min=1, help="The most repeats of each run. By default 30.")]


def generate(
    kind: Annotated[str, typer.Argument(help="clients, persons, corrupt, cartesian, motor, or MODULE:FUNCTION.")],
    records: Annotated[int, typer.Option(help="How many, in each replica.")],
    out: Out,
    seed: Seed = 0,
    mean_size: Annotated[float | None, typer.Option(help="The records of a person, on average.")] = None,
    sizes: Annotated[
        str | None, typer.Option(help="Their distribution: uniform, equal, zipf, giant or chains.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(help="corrupt: your clean table. cartesian: a list in each column.")
    ] = None,
    id_column: Annotated[str | None, typer.Option("--id", help="corrupt: the table's id column, to leave out.")] = None,
    duplicates: Annotated[float | None, typer.Option(help="The share of records that are corrupted copies.")] = None,
    errors: Annotated[float | None, typer.Option(help="The chance that a copy's cell is wrong. motor: a row.")] = None,
    population: Annotated[int | None, typer.Option(help="Draw the records as a sample of this many.")] = None,
    by: By = None,
    replicas: Replicas = 1,
    rules: RulesForReplicas = None,
) -> None:
    """Make synthetic records, with their truth."""
    from erbench.api import generate as generators

    options = given(rules=rules, population=population, by=by, mean_size=mean_size, sizes=sizes)
    options |= given(table=table, id_column=id_column, duplicates=duplicates, errors=errors)
    with showing_progress():
        written = generators.generate(kind, records, out=out, seed=seed, replicas=replicas, **options)
    print(f"Wrote {written:,} records to {out}")
    if kind == "motor":
        print(
            f"Wrote the planted faults to {generators.faults_beside(out)}. Find them with: erbench clean --rules motor"
        )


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
    from erbench.api import generate as generators

    if where is not None and "=" not in where:
        raise InputError(f"--where: write {where!r} as COLUMN=VALUE.")
    options = given(
        by=by, where=where and where.split("=", 1), rules=rules, id_column=id_column, encoding=encoding, sheet=sheet
    )
    with showing_progress():
        written = generators.sample(file, records, out=out, seed=seed, replicas=replicas, **options)
    print(f"Wrote {written:,} records to {out}")


def run(
    overrides: Annotated[list[str] | None, typer.Argument(help="Such as experiment=peers size=small out=DIR.")] = None,
) -> None:
    """Run a Hydra experiment, which checks and times algorithms."""
    from erbench.cli.printing import print_run, print_verdict
    from erbench.experiments.report.page import write_report
    from erbench.experiments.report.result_rows import grouped
    from erbench.experiments.runner.composing import under_hydra
    from erbench.experiments.runner.config import Experiment
    from erbench.experiments.runner.running import gather_jobs, run_experiment

    def job(experiment: Experiment) -> bool:
        return print_verdict(run_experiment(experiment, write_report, print_run), Path(experiment.out))

    finished = under_hydra(job, overrides or [])
    verdicts = [done.is_well for done in finished]
    for folder, jobs in grouped(finished, lambda done: done.multirun).items():
        if folder:
            gathered = gather_jobs([done.experiment for done in jobs], folder, write_report)
            verdicts.append(print_verdict(gathered, folder))
    raise typer.Exit(0 if all(verdicts) else FINDING)


def report(
    folders: Annotated[list[Path], typer.Argument(help="The `out` of an experiment or a multirun, or several.")],
    out: Annotated[Path | None, typer.Option(help="A folder in which to put their runs together.")] = None,
    study: Annotated[
        list[str] | None, typer.Option(help="MODULE:CLASS: a study of your own, whose code may be run.")
    ] = None,
    width: Annotated[float, typer.Option(min=3, max=20, help="Width of figures and LaTeX tables, in inches.")] = 3.3,
) -> None:
    """Draw report.html, with its figures and tables, from runs.jsonl."""
    from erbench.experiments.report.page import put_together, write_report

    if out:
        put_together(folders, out)
    elif len(folders) > 1:
        raise InputError("Name a folder for the runs of all of these, with --out.")
    folder = out or folders[0]
    for note in write_report(folder, study or [], width):
        print(note, file=sys.stderr)
    print(f"Wrote {folder / 'report.html'}")


def compare(
    base: Annotated[str, typer.Argument(help="A folder of runs; or with --revisions, a git revision.")],
    new: Annotated[str, typer.Argument(help="The runs or revision to judge. The revision . is the working tree.")],
    overrides: Overrides = None,
    revisions: Annotated[bool, typer.Option("--revisions", help="Run both in turns, and judge time too.")] = False,
    config_dir: ConfigDir = None,
    build: Build = None,
    most_repeats: MostRepeats = None,
    tolerance: Annotated[
        float | None, typer.Option(min=0, max=1, help="How far a recall or an F1 may fall. By default 0.01.")
    ] = None,
) -> None:
    """Look for regressions, and print them as Markdown. Exit 1 is a finding, and 3 means that it could not tell."""
    from erbench.cli.printing import print_run
    from erbench.experiments.regression import compare_runs
    from erbench.experiments.regression.revisions import Trial, run_revisions

    folders = Path(base), Path(new)
    options = given(config_dir=config_dir, build=build, most_repeats=most_repeats)
    if revisions:
        with redirect_stdout(sys.stderr):
            folders = run_revisions(base, new, Trial(overrides or [], print_run, "outputs/compare", **options))
    elif misplaced := overrides or [f"--{name.replace('_', '-')}" for name in options]:
        raise InputError(f"{misplaced[0]}: this goes with --revisions.")
    comparison = compare_runs.compare(*folders, **given(tolerance=tolerance))
    print(comparison.markdown(), end="")
    raise typer.Exit(FINDING if comparison.findings else UNDECIDED if comparison.undecided else 0)


def history(
    commits: Annotated[str, typer.Argument(help="As for `git log`: a range such as v1.0..main, or a revision.")],
    overrides: Overrides = None,
    last: Annotated[int | None, typer.Option(min=2, help="Take only this many of the newest commits.")] = None,
    config_dir: ConfigDir = None,
    build: Build = None,
    most_repeats: MostRepeats = None,
) -> None:
    """Draw time and memory over commits, and mark the steps."""
    from erbench.cli.printing import print_run
    from erbench.experiments.regression.history import list_commits, write_history
    from erbench.experiments.regression.revisions import Trial

    subjects = list_commits(commits, last)
    options = given(config_dir=config_dir, build=build, most_repeats=most_repeats)
    with redirect_stdout(sys.stderr):
        trial = Trial(overrides or [], print_run, "outputs/history", tolerates_misfits=True, **options)
        steps = write_history(subjects, trial)
    print(steps.markdown() if steps.rows else "No step in time or memory.\n")
    print(f"Wrote {trial.out / 'history.svg'}, history.pdf and runs.jsonl")
