"""The commands that answer questions and change nothing: `lookup`, and `serve`, which stays up."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

import erbench
from erbench.cli.cleaning_commands import Staged
from erbench.cli.options import Encoding, Out, Sheet, given
from erbench.cli.resolve_commands import MostPairs
from erbench.core.progress import showing_progress
from erbench.errors import InputError


def lookup(
    store: Annotated[Path, typer.Argument(help="The store's folder.")],
    file: Annotated[str, typer.Argument(help="The records to look up.")],
    out: Out,
    why: Annotated[bool, typer.Option("--why", help="Add the stored record that matches best, and why.")] = False,
    source: Annotated[str | None, typer.Option(help="The file's name as a source. By default its stem.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    most_pairs: MostPairs = None,
) -> None:
    """Say which entities of a store each record would join. It says how surely, and adds nothing."""
    options = given(source=source, encoding=encoding, sheet=sheet, most_pairs=most_pairs)
    with showing_progress(), erbench.open_store(store) as opened:
        rows = opened.lookup(file, why=why, out=out, **options)
    entities = rows["entity"]
    print(f"Rows with an entity: {entities.count():,}. Records that would join none: {entities.null_count():,}.")
    print(f"\nWrote {out}")


def serve(
    rules: Annotated[str | None, typer.Option(help="Check uploads by this YAML file, or by the pack motor.")] = None,
    store: Annotated[Path | None, typer.Option(help="Look up records in this store instead.")] = None,
    host: Annotated[
        str, typer.Option(help="Anyone who reaches this address can use it: there is no login.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    most_mb: Annotated[float | None, typer.Option(min=0.001, help="The largest upload, in MB. 50 by default.")] = None,
    staged: Staged = False,
) -> None:
    """Serve checks of uploaded files, or look-ups in a store. Both answer in JSON, and the checks have a page too."""
    from erbench.api.serve.local_server import MOST_MB, LocalServer

    server: LocalServer
    most_mb = most_mb or MOST_MB
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if rules and not store:
            from erbench.api.serve.checking import CheckServer

            server, wanted = CheckServer(rules, host, port, most_mb, staged), "files"
        elif store and not (rules or staged):
            from erbench.api.serve.looking_up import LookupServer

            opened = stack.enter_context(erbench.open_store(store))
            server, wanted = LookupServer(opened, host, port, most_mb), "POSTs to /lookup"
        else:
            raise InputError("Give --rules to check files, or else --store, without --staged, to look up records.")
        stack.enter_context(server)
        print(f"Listening on {server.address} for {wanted} of up to {most_mb:g} MB. Ctrl-C ends it.", flush=True)
        server.serve_forever()
