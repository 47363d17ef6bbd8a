"""The program's entry, and the one place that turns errors into messages and exit statuses."""

import errno
import os
import sys
from typing import Annotated, NoReturn

import typer

from tabfill import __version__
from tabfill.cli import process
from tabfill.cli.display import say
from tabfill.cli.evaluate import evaluate
from tabfill.cli.fit import fit
from tabfill.cli.flags import with_flag_groups
from tabfill.cli.help import Command, Group
from tabfill.cli.impute import impute
from tabfill.cli.inspect import inspect
from tabfill.cli.mask import mask
from tabfill.errors import TabfillError

app = typer.Typer(
    name="tabfill",
    cls=Group,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (impute, fit, evaluate, mask, inspect):
    app.command(cls=Command)(with_flag_groups(command))


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Fill the missing cells of CSV and Parquet files, and change nothing else.

    Example: tabfill impute survey.csv -o clean.csv
    """
    if version:
        print(f"tabfill {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        process.show_help(context)


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = app(arguments, prog_name="tabfill", standalone_mode=False)
        print(end="", flush=True)
        return int(status or 0)
    except TabfillError as problem:
        say(str(problem))
        return problem.exit_status
    except typer.TyperException as problem:
        say(f"{getattr(problem, 'format_message', problem.__str__)()} (see --help)")
        return 2
    except SystemExit as exiting:
        # Typer ends so after completing a word, and when the reader of a pipe has gone, which is no failure.
        return 0 if isinstance(exiting.__context__, BrokenPipeError) else int(exiting.code or 0)
    except MemoryError:
        say("out of memory")
    except OSError as problem:
        if problem.errno == errno.EPIPE:
            return 0
        say(str(problem))
    except BaseException as problem:
        # A panic in Polars is no Exception.
        if isinstance(problem, process.Stopped | KeyboardInterrupt) or os.environ.get("TABFILL_TRACEBACK"):
            raise
        say(f"internal error ({type(problem).__name__}: {str(problem)[:300]}); TABFILL_TRACEBACK=1 shows where")
    return 1


def main() -> NoReturn:
    process.prepare()
    try:
        process.finish(run(sys.argv[1:]))
    except process.Stopped as stop:
        process.die_of(stop.signal)
