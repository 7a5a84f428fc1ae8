"""The commands for people with records to resolve."""

from pathlib import Path
from typing import Annotated

import typer

import erbench
from erbench.cli.options import (
    FINDING,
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
    Queries,
    ResultOut,
    Roles,
    RunnerName,
    Sheet,
    TableNames,
    as_conf,
    as_roles,
    given,
)
from erbench.core.progress import showing_progress
from erbench.errors import InputError

_ALGORITHMS = (
    "indexed, relational, disk-index, f-swoosh, r-swoosh, naive, spark, mapreduce, mapreduce-paper, or MODULE:FUNCTION."
)
RuleFile = Annotated[str, typer.Option(help="A YAML rule file, or one of the paper's cases, such as case7.")]
StartFrom = Annotated[str | None, typer.Option(help="An earlier result, whose entities stay whole.")]
MostPairs = Annotated[int | None, typer.Option(min=1, help="Pairs that one feature may compare. 2 billion by default.")]
StoreOut = Annotated[str | None, typer.Option(help="Write all the store's ids and entities here.")]
Changes = Annotated[Path | None, typer.Option(help="Write all the store's merges, splits, renames and removals here.")]


def resolve(
    files: Files,
    rules: RuleFile,
    out: ResultOut,
    algorithm: Annotated[str, typer.Option(help=_ALGORITHMS)] = "indexed",
    merged: Merged = None,
    keep_columns: KeepColumns = False,
    start_from: StartFrom = None,
    overrides: OverrideFile = None,
    table: TableNames = None,
    query: Queries = None,
    out_table: OutTable = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
    memory: Annotated[
        str | None, typer.Option(help="indexed, relational: spill to disk past this, such as 4GB.")
    ] = None,
    store: Annotated[str | None, typer.Option(help="disk-index: keep the index in this folder, for `add`.")] = None,
    master: Master = None,
    runner: RunnerName = None,
    partitions: Partitions = None,
    conf: Conf = None,
    scratch: Annotated[str | None, typer.Option(help="A folder for scratch files, or on a cluster a URI.")] = None,
    module: Annotated[list[str] | None, typer.Option(help="Clusters: your own module or package, to ship.")] = None,
    environment: Annotated[str | None, typer.Option(help="Clusters: a packed Python environment, to ship.")] = None,
    most_rounds: Annotated[int | None, typer.Option(min=1, help="Clusters: rounds to find components in.")] = None,
) -> None:
    """Group the records of some files into entities, by rules."""
    from erbench.cli.printing import print_summary
    from erbench.tables.databases import place_of

    options = given(master=master, runner=runner, partitions=partitions, scratch=scratch)
    options |= given(modules=module, environment=environment, most_rounds=most_rounds, conf=as_conf(conf))
    options |= given(most_pairs=most_pairs, memory=memory, store=store)
    with showing_progress():
        result = erbench.resolve(
            files,
            rules,
            algorithm=algorithm,
            out=out,
            merged=merged,
            keep_columns=keep_columns,
            start_from=start_from,
            overrides=overrides,
            table=table,
            query=query,
            out_table=out_table,
            encoding=encoding,
            sheet=sheet,
            **options,
        )
        summary = result.summary
    print_summary(summary, place_of(out, out_table), merged)


def add(
    store: Annotated[Path, typer.Argument(help="The store's folder. It is made if it is not there.")],
    files: Annotated[list[str] | None, typer.Argument(help="New records. With none, only write the outputs.")] = None,
    rules: Annotated[str | None, typer.Option(help="A rule file, which the store keeps for later steps.")] = None,
    overrides: OverrideFile = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Make the store anew from these files. Overrides and names stay.")
    ] = False,
    drop_sources: Annotated[bool, typer.Option("--drop-sources", help="Let a rebuild erase whole sources.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="A record takes the place of the stored one with its id.")
    ] = False,
    out: StoreOut = None,
    changes: Changes = None,
    merges: Annotated[Path | None, typer.Option(help="Write only its merges here.")] = None,
    merged: Merged = None,
    source: Annotated[str | None, typer.Option(help="The file's name as a source. By default its stem.")] = None,
    by_source: Annotated[
        bool, typer.Option("--by-source", help="For a new store: each source has its own ids.")
    ] = False,
    table: TableNames = None,
    query: Queries = None,
    out_table: OutTable = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
) -> None:
    """Add records to a store of entities, which keep their names."""
    from erbench.api.add import check_store_outputs
    from erbench.cli.printing import print_addition
    from erbench.source import named_inputs
    from erbench.source.database_tables import with_fetched

    is_step = files or rules or overrides or rebuild or replace or source or by_source
    if not (is_step or out or merged or merges or changes):
        raise InputError("Name a file to add, --overrides, or an output with --out, --merged, --changes or --merges.")
    rule_set = erbench.load_rules(rules) if rules else None
    if (table or query) and not files:
        raise InputError("Name the database that --table or --query is to read.")
    inputs = [item for _, item in named_inputs(with_fetched(files, table, query))] if files else []
    read = [*inputs, *(overrides or ()), *(rule_set.files if rule_set else ())]
    check_store_outputs(store, read, out, merged, merges, changes, out_table=out_table)
    if is_step:
        options = given(source=source, by_source=by_source, encoding=encoding, sheet=sheet)
        options |= given(overrides=overrides, most_pairs=most_pairs, drop_sources=drop_sources)
        with showing_progress():
            added = erbench.add(store, inputs or None, rules=rule_set, replace=replace, rebuild=rebuild, **options)
        print_addition(added)
    _export(store, out, out_table, merges, changes)
    if merged:
        with erbench.open_store(store) as opened:
            opened.merged(merged)
        print(f"\nWrote {merged}")


def remove(
    store: Annotated[Path, typer.Argument(help="The store's folder.")],
    ids: Annotated[list[str] | None, typer.Argument(help="Ids, as source:id if the store is by source.")] = None,
    file: Annotated[Path | None, typer.Option("--from", help="A table with a column of the ids.")] = None,
    out: StoreOut = None,
    out_table: OutTable = None,
    changes: Changes = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Remove records from a store. It erases their cells, and splits the entities that only they held together."""
    from erbench.api.add import check_store_outputs
    from erbench.cli.printing import print_store_step

    if (ids and file) or not (ids or file):
        raise InputError("Name the ids to remove, or else a file of them with --from.")
    check_store_outputs(store, [file] if file else [], out, changes, out_table=out_table)
    with showing_progress():
        removal = erbench.remove(store, file or ids or [], encoding=encoding, sheet=sheet)
    print_store_step(removal)
    _export(store, out, out_table, None, changes)


def _export(store: Path, out: str | None, out_table: str | None, merges: Path | None, changes: Path | None) -> None:
    from erbench.tables.databases import place_of

    if paths := [str(path) for path in (out and place_of(out, out_table), merges, changes) if path]:
        erbench.export(store, out, out_table=out_table, merges=merges, changes=changes)
        print(f"\nWrote {' and '.join(paths)}")


def explain(
    files: Files,
    ids: Annotated[list[str], typer.Option("--id", help="Give it once for an entity, or twice for two records.")],
    rules: Annotated[str | None, typer.Option(help="A rule file. With none, `dedupe`'s verdict is explained.")] = None,
    id_column: Annotated[list[str] | None, typer.Option(help="With no rules: what `dedupe` takes as --id.")] = None,
    columns: Columns = None,
    ignore: Ignore = None,
    roles: Roles = None,
    entity: EntityKind = None,
    labels: LabelFile = None,
    model: Annotated[Path | None, typer.Option("--model", "--pipeline", help="With no rules: `dedupe`'s.")] = None,
    picture: Annotated[Path | None, typer.Option(help="Draw the graph into this .svg, .png or .pdf file.")] = None,
    start_from: StartFrom = None,
    overrides: OverrideFile = None,
    table: TableNames = None,
    query: Queries = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
) -> None:
    """Show the values that join two records, or why nothing does."""
    from erbench.cli.printing import print_explanation

    options = given(picture=picture, start_from=start_from, encoding=encoding, sheet=sheet, most_pairs=most_pairs)
    options |= given(id=id_column, columns=columns, ignore=ignore, roles=as_roles(roles), labels=labels, pipeline=model)
    options |= given(entity=entity, overrides=overrides, table=table, query=query)
    with showing_progress():
        explanation = erbench.explain(files, rules, ids, **options)
    print_explanation(explanation, picture)


def check(
    files: Files,
    rules: RuleFile,
    sample: Annotated[int, typer.Option(help="About how many records to try each feature on.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another sample.")] = 0,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Test rules on a sample. The laws are reflexivity, symmetry, that no index loses a match, and ICAR."""
    from erbench.cli.printing import print_check

    with showing_progress():
        report = erbench.check(files, rules, sample=sample, seed=seed, encoding=encoding, sheet=sheet)
    print_check(report)
    raise typer.Exit(0 if report.passed else FINDING)


def evaluate(
    result: Annotated[Path, typer.Argument(help="A file with the columns id and entity.")],
    gold: Annotated[Path | None, typer.Option(help="Pairs of ids that match, or ids with their clusters.")] = None,
    against: Annotated[Path | None, typer.Option(help="Another result, to list where the two differ.")] = None,
    listed: Annotated[bool, typer.Option("--listed", help="Score only the pairs that the gold lists.")] = False,
    worst: Annotated[int, typer.Option(min=0, help="How many false merges, splits and differences to list.")] = 5,
    id_column: Annotated[str | None, typer.Option("--id", help="Gold's id column.")] = None,
    cluster: Annotated[str | None, typer.Option(help="Gold's cluster column.")] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Read gold as pairs.")] = False,
    sources: Annotated[tuple[str, str] | None, typer.Option(help="The sources of a gold pair's two ids.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every id that one side lacks.")] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Score a result against gold. It also lists the worst errors, or where another result differs."""
    from erbench.cli.printing import print_evaluation, print_evaluation_as_json

    evaluation = erbench.evaluate(
        result,
        gold,
        against=against,
        listed=listed,
        id_column=id_column,
        cluster_column=cluster,
        pairs=pairs,
        sources=sources,
        encoding=encoding,
        sheet=sheet,
    )
    (print_evaluation_as_json if as_json else print_evaluation)(evaluation, worst)
