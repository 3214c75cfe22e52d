"""The `pipectl` command. It imports only the command that was asked for: start-up is most of a short run."""

import gc as collector  # `gc` here is the command's module
import os
import signal
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import typer

# Each command is the function of its name in this module of the package.
COMMANDS = {
    "run": "run",
    "resume": "run",
    "plan": "plan",
    "validate": "validate",
    "accept": "plan",
    "status": "status",
    "runs": "runs",
    "logs": "logs",
    "graph": "graph",
    "report": "report",
    "gc": "gc",
    "watch": "watch",
    "init": "init",
    "schema": "schema",
    "deploy": "deploy",
    "deployments": "deploy",
    "serve": "serve",
    "submit": "submit",
    "complete": "complete",
}
_HIDDEN = {"complete"}


def load_command(name: str) -> Callable[..., None]:
    command: Callable[..., None] = getattr(import_module(f"pipectl.cli.{COMMANDS[name]}"), name)
    return command


def start_collecting(command: str) -> None:
    """Start-up is over, and what it has made is never garbage."""
    collector.freeze()
    if command not in ("serve", "watch"):
        # There are few cycles, and looking for them took a quarter of a large run. An executor may make more.
        collector.set_threshold(2_000_000)
    collector.enable()


def build_app(names: Iterable[str] = COMMANDS) -> "typer.Typer":
    """The application, by default with every command."""
    import typer

    from pipectl.cli.parsing import SpecCommand, for_typer, top_level

    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 110}
    app = typer.Typer(name="pipectl", add_completion=False, rich_markup_mode=None, context_settings=settings)
    app.callback(invoke_without_command=True)(top_level)
    for name in names:
        command = for_typer(load_command(name))
        summary = (command.__doc__ or "").partition("\n")[0]  # else typer cuts it short
        app.command(name, cls=SpecCommand, hidden=name in _HIDDEN, short_help=summary)(command)
    return app


def main() -> NoReturn:
    collector.disable()  # imports make many objects and no garbage
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # inherited as ignored, it would hide every exit status
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # until a command has something to clean up
            signal.signal(number, lambda received, _: os._exit(128 + received))
    try:
        from pipectl.cli.dispatch import execute

        status = execute(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    os._exit(status)  # tearing the interpreter down takes longer than a cached run does
