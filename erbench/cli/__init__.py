"""The command line: a thin layer over the Python functions. Each command imports only what it needs."""

import sys

import typer

from erbench.cli import cleaning, learning, resolving, studying
from erbench.cli.options import BAD_INPUT
from erbench.errors import InputError, JobError
from erbench.process import spare_the_collector, unwind_on_termination

app = typer.Typer(
    help="Resolve records into entities, and compare the algorithms that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show users' data
    rich_markup_mode=None,
)

app.command()(resolving.resolve)
app.command()(resolving.add)
app.command()(resolving.explain)
app.command()(resolving.check)
app.command()(learning.dedupe)
app.command()(learning.label)
app.command()(learning.shell)
app.command()(cleaning.clean)
app.command()(cleaning.serve)
app.command()(resolving.evaluate)
app.command()(studying.generate)
app.command()(studying.sample)
app.command(context_settings={"ignore_unknown_options": True})(studying.run)
app.command()(studying.report)
app.command()(studying.compare)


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
    except MemoryError:
        print("error: out of memory. Free some, or for `resolve` give a smaller --memory.", file=sys.stderr)
        sys.exit(BAD_INPUT)
