"""The commands for people with records and no rules."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import erbench
from erbench.cli.options import (
    Columns,
    Conf,
    Encoding,
    EntityKind,
    Files,
    Ignore,
    KeepColumns,
    LabelFile,
    Master,
    Merged,
    OutTable,
    OverrideFile,
    Partitions,
    PipelineFile,
    Queries,
    ResultOut,
    Roles,
    Sheet,
    TableNames,
    as_conf,
    as_roles,
    given,
)
from erbench.core.progress import showing_progress
from erbench.errors import InputError

if TYPE_CHECKING:
    from erbench.api.label import Answer, Question

Ids = Annotated[
    list[str] | None,
    typer.Option("--id", help="The id column: once, or once for each file. By default id, or else the rows' numbers."),
]
Gold = Annotated[str | None, typer.Option(help="The truth, against which each pipe is scored.")]
Cache = Annotated[Path | None, typer.Option(help="A folder in which runs keep and reuse candidates and vectors.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same result.")]

_ANSWERS: "dict[str, Answer]" = {"y": "yes", "n": "no", "s": "skip", "u": "undo", "q": "quit"}


def dedupe(
    files: Files,
    out: ResultOut,
    ids: Ids = None,
    columns: Columns = None,
    ignore: Ignore = None,
    roles: Roles = None,
    entity: EntityKind = None,
    differ: Annotated[
        list[str] | None, typer.Option(help="A column in which no two records of an entity differ.")
    ] = None,
    same: Annotated[list[str] | None, typer.Option(help="A column in which an equal value always joins.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The probability from which a pair matches. By default 0.5.")
    ] = None,
    pairs: Annotated[
        str | None, typer.Option(help="Write the pairs that were weighed here, with their probabilities.")
    ] = None,
    review: Annotated[Path | None, typer.Option(help="Write a page to check the result on, as an .html file.")] = None,
    pipeline: PipelineFile = None,
    model: Annotated[Path | None, typer.Option(help="Apply a saved model, and learn nothing.")] = None,
    labels: LabelFile = None,
    overrides: OverrideFile = None,
    gold: Gold = None,
    merged: Merged = None,
    keep_columns: KeepColumns = False,
    save_pipeline: Annotated[Path | None, typer.Option(help="Write the pipeline here, as YAML to edit.")] = None,
    save_model: Annotated[Path | None, typer.Option(help="Write the trained model here, as JSON.")] = None,
    cache: Cache = None,
    seed: Seed = None,
    memory: Annotated[
        str | None, typer.Option(help="Past this, such as 4GB, train on a sample and work through scratch files.")
    ] = None,
    scratch: Annotated[str | None, typer.Option(help="A folder for those files.")] = None,
    engine: Annotated[str, typer.Option(help="local or spark.")] = "local",
    master: Master = None,
    partitions: Partitions = None,
    conf: Conf = None,
    table: TableNames = None,
    query: Queries = None,
    out_table: OutTable = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Find duplicates in a file, or link files, with no rules."""
    from erbench.cli.printing import print_deduplication
    from erbench.tables.databases import place_of

    if pipeline and model:
        raise InputError("A model holds its own pipeline. Give --model or --pipeline, not both.")
    if model and model.suffix.lower() != ".json":
        from erbench.pipeline.pipeline_file import load_pipeline

        load_pipeline(model)  # which refuses code, whatever the file is called
    options = given(
        id=ids, columns=columns, ignore=ignore, gold=gold, cache=cache, seed=seed, encoding=encoding, sheet=sheet
    )
    options |= given(roles=as_roles(roles), entity=entity, differ=differ, same=same, threshold=threshold)
    options |= given(overrides=overrides, table=table, query=query, out_table=out_table, memory=memory, scratch=scratch)
    saved: dict[str, Any] = {
        "merged": merged,
        "pairs": pairs,
        "review": review,
        "save_pipeline": save_pipeline,
        "save_model": save_model,
    }
    options |= {"engine": engine, "spark": given(master=master, partitions=partitions, conf=as_conf(conf))}
    with showing_progress():
        result = erbench.dedupe(
            files, pipeline=pipeline or model, labels=labels, out=out, keep_columns=keep_columns, **saved, **options
        )
    print_deduplication(result, place_of(out, out_table), given(**saved).values())


def label(
    files: Files,
    labels: Annotated[Path, typer.Option("--labels", "--out", help="The CSV file that answers are added to.")],
    ids: Ids = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many answers.")] = None,
    columns: Columns = None,
    ignore: Ignore = None,
    roles: Roles = None,
    entity: EntityKind = None,
    pipeline: PipelineFile = None,
    cache: Cache = None,
    seed: Seed = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Label the most informative pairs, for `dedupe --labels`."""
    options = given(id=ids, columns=columns, ignore=ignore, cache=cache, seed=seed, encoding=encoding, sheet=sheet)
    options |= given(roles=as_roles(roles), entity=entity)
    print("Looking for the pairs that are the least certain. Each answer is saved at once.", flush=True)
    answers = erbench.label(files, labels, _ask, count=count, pipeline=pipeline, **options)
    print(f"\nAdded {answers:,} to {labels}. Use them with: erbench dedupe --labels {labels}")


def audit(
    files: Files,
    result: Annotated[str, typer.Option(help="The result to audit, of any tool: a table with id and entity.")],
    answers: Annotated[Path, typer.Option(help="The CSV file that answers are added to, and that resumes an audit.")],
    against: Annotated[str | None, typer.Option(help="A second result. Ask only where the two differ.")] = None,
    count: Annotated[int, typer.Option(min=1, help="How many pairs to judge, with those that are saved.")] = 200,
    ids: Ids = None,
    columns: Columns = None,
    ignore: Ignore = None,
    roles: Roles = None,
    entity: EntityKind = None,
    cache: Cache = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same questions.")] = 0,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Estimate a result's precision and recall with no gold. It asks you about some pairs."""
    from erbench.cli.printing import print_audit

    options = given(id=ids, columns=columns, ignore=ignore, cache=cache, encoding=encoding, sheet=sheet)
    options |= given(roles=as_roles(roles), entity=entity, against=against)
    print("Drawing the pairs. Each answer is saved at once. Skip a pair if you are unsure.", flush=True)
    print_audit(erbench.audit(files, result, _ask, count, seed, answers=answers, **options), result, against)


def _ask(question: "Question") -> "Answer":
    from erbench.cli.printing import print_question

    try:
        print_question(question)
        while (typed := input("The same? [y]es, [n]o, [s]kip, [u]ndo, [q]uit: ").strip().lower()) not in (
            *_ANSWERS,
            *_ANSWERS.values(),
        ):
            pass
    except (EOFError, KeyboardInterrupt):
        return "quit"
    return _ANSWERS[typed[0]]


def shell(
    files: Files,
    ids: Ids = None,
    columns: Columns = None,
    ignore: Ignore = None,
    labels: LabelFile = None,
    gold: Gold = None,
    cache: Cache = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Open IPython with the data loaded, to try pipelines on."""
    from IPython import start_ipython
    from traitlets.config import Config

    from erbench import pipeline
    from erbench.cli.printing import print_analyses

    options = given(id=ids, columns=columns, ignore=ignore, gold=gold, cache=cache, encoding=encoding, sheet=sheet)
    bench = erbench.workbench(files, labels=labels, **options)

    def run(pipes: Any) -> Any:
        outcome = bench.run(pipes)
        print_analyses(outcome.analyses)
        return outcome.output

    names = {name: getattr(pipeline, name) for name in pipeline.__all__}
    names |= {"erbench": erbench, "bench": bench, "records": bench.corpus.cells, "run": run}
    print(f"`records` holds {len(bench.corpus):,} records, and `bench` runs pipelines on them. Try:")
    print("    run(choose(bench).pipeline)\n    run(Preprocess() >> TopK(k=5))", flush=True)
    # Its history would keep users' values on disk.
    config = Config(TerminalIPythonApp={"display_banner": False}, HistoryManager={"enabled": False})
    start_ipython([], user_ns=names, config=config)
