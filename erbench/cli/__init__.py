"""The command line: a thin layer over the Python functions. Each command imports only what it needs."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from erbench.cli import cleaning_commands, dedupe_commands, experiment_commands, resolve_commands, service_commands
from erbench.cli.memory_limit import exit_out_of_memory, is_for_lack_of_memory, supervise
from erbench.cli.options import BAD_INPUT
from erbench.core.process import own_the_process, unwind_on_termination
from erbench.errors import InputError, JobError, without_passwords


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # it quotes a word that is out of place, which may be a database's URI
            error.message = without_passwords(error.message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Resolve records into entities, and compare the algorithms that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show users' data
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        from importlib import metadata

        print("erbench", metadata.version("erbench"))
        raise typer.Exit


app.command()(resolve_commands.resolve)
app.command()(resolve_commands.add)
app.command()(resolve_commands.remove)
app.command()(service_commands.lookup)
app.command()(resolve_commands.explain)
app.command()(resolve_commands.check)
app.command()(dedupe_commands.dedupe)
app.command()(dedupe_commands.label)
app.command()(dedupe_commands.audit)
app.command()(dedupe_commands.shell)
app.command()(cleaning_commands.clean)
app.command()(service_commands.serve)
app.command()(resolve_commands.evaluate)
app.command()(experiment_commands.generate)
app.command()(experiment_commands.sample)
app.command(context_settings={"ignore_unknown_options": True})(experiment_commands.run)
app.command()(experiment_commands.report)
app.command()(experiment_commands.compare)
app.command()(experiment_commands.history)


def main() -> None:
    """Run the command line. Bad input, a failed job or a lack of memory ends in one message and exit status 2."""
    supervise()
    own_the_process("".join(sys.argv[1:2]))
    unwind_on_termination()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="erbench")
    except SystemExit:
        raise
    except BaseException as error:  # Polars' panic is no Exception
        if is_for_lack_of_memory(error):
            exit_out_of_memory(str(error.__context__ or error))
        if not isinstance(error, InputError | JobError | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
