"""The entry point: the list of commands, and the one place where errors become messages."""

import atexit
import gc
import io
import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from ..errors import Bishop8Error
from ..runtime.wording import printable
from .guard import guarded

# In the order of the help. Each is a function in the module of its name, unless _MODULES says otherwise.
_COMMANDS = (
    "query", "info", "trace", "dsep", "predict", "learn", "denoise", "draw", "figures", "convert", "demo", "explain",
    "report", "decide", "validate", "compare",
)  # fmt: skip
_MODULES = {"report": "explain", "validate": "review", "compare": "review"}


def application(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Inference in graphical models. A MODEL is a network file or an example's name, such as alarm.",
        callback=lambda: None,  # or a lone command would be run without its name
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        app.command()(guarded(getattr(import_module(f".{_MODULES.get(name, name)}", __package__), name)))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    atexit.register(gc.freeze)  # Python's last search for garbage would take a tenth of a short command's time
    try:
        # typer reads the options of every command that it has, so it gets only the one that is named.
        application([name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS)(prog_name="bishop8")
    except (Bishop8Error, OSError, UnicodeEncodeError) as error:
        sys.exit(f"bishop8: {printable(error)}")
    except MemoryError:
        sys.exit("bishop8: The system ran out of memory.")
