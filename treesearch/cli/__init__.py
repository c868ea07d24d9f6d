"""The command line. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import inspect
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Protocol, runtime_checkable

import typer

from treesearch import __version__
from treesearch.cli.interrupts import heeding_ctrl_c
from treesearch.cli.output import Notices, tell
from treesearch.core.errors import TreesearchError
from treesearch.core.memory import collect_rarely

COMMAND_GROUP = "treesearch.commands"
_BUILT_IN = {
    "compare": "treesearch.cli.compare:compare",
    "prune": "treesearch.cli.prune:prune",
    "predict": "treesearch.cli.predict:predict",
    "segments": "treesearch.cli.segments:segments",
    "compress": "treesearch.cli.compress:compress",
    "audit": "treesearch.cli.audit:audit",
    "list": "treesearch.cli.listing:list_parts",
    "warm": "treesearch.cli.warm:warm",
}


@runtime_checkable
class _UsageError(Protocol):
    """A wrong argument or flag. Its class is click's or Typer's own, by Typer's version."""

    def format_message(self) -> str: ...


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"treesearch {__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Prune decision trees and combine classifiers."""


def _commands() -> dict[str, EntryPoint]:
    """The built-in commands, and those that other packages declare as entry points."""
    built_in = [EntryPoint(name, place, COMMAND_GROUP) for name, place in _BUILT_IN.items()]
    return {point.name: point for point in (*built_in, *entry_points(group=COMMAND_GROUP))}


def _app(first_argument: str) -> typer.Typer:
    """The program, with only what its first argument calls for: each option takes time to build."""
    app = typer.Typer(
        callback=_global_options, add_completion=False, pretty_exceptions_enable=False
    )
    commands = _commands()
    for name in [first_argument] if first_argument in commands else commands:
        try:
            command = commands[name].load()
        except Exception as error:  # One broken package must not take the rest down.
            tell(f"warning: the command {name!r} was skipped: {error}")
            continue
        if first_argument == "--help":  # The list of commands shows none of their options.
            app.command(name, help=inspect.getdoc(command))(lambda: None)
        else:
            app.command(name)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Left to read the process's arguments itself, Typer expands the patterns that Windows does not.
    if arguments is not None or not sys.argv[1:]:
        arguments = list(arguments or ["--help"])
    atexit.register(gc.freeze)  # Collecting numba's heap on the way out would take a second.
    collect_rarely()
    logger = logging.getLogger("treesearch")
    notices = Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    try:
        with warnings.catch_warnings(), heeding_ctrl_c():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            app = _app((arguments or sys.argv[1:])[0])
            status = app(arguments, prog_name="treesearch", standalone_mode=False)
            return int(status or 0)
    except TreesearchError as error:
        tell(f"error: {error}")
    except MemoryError:
        tell("error: out of memory; use fewer rows, or fewer --jobs")
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        # The reader has gone. Python flushes stdout on its way out, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if not isinstance(error, _UsageError):
            raise
        tell(f"error: {error.format_message()} (see --help)")
    finally:
        logger.removeHandler(notices)
    return 2
