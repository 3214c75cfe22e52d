"""The command line as typer reads it, with its help and its faults."""

import os
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pipectl import __version__
from pipectl.cli import COMMANDS, build_app, load_command, start_collecting
from pipectl.cli.options import Argument, Option
from pipectl.cli.shortcut import Shortcut
from pipectl.cli.spec_flags import spell_out_params
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.spec.flags import flag_of
from pipectl.spec.model import Spec


def top_level(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Validate, plan, run and resume pipelines described in TOML.

    Start with `pipectl init`, then `pipectl run`. Each command has its own --help.
    """
    if version:
        print(f"pipectl {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)


class SpecCommand(TyperCommand):
    """If it has `--param` and an argument called `spec` or `specs`, it also takes that spec's parameters as flags."""

    spec: Spec | None = None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag: option for option in self.get_params(ctx) for flag in option.opts}
        if "--param" in flags and ("spec" in flags or "specs" in flags):
            self.spec, args = spell_out_params(args, {flag: not _is_switch(each) for flag, each in flags.items()})
            ctx.obj[:] = [ctx.info_name, *args]
        ctx.allow_extra_args = True  # typer would show them whole, and one may be a secret
        try:
            super().parse_args(ctx, args)
        except typer.TyperException as error:
            if not hasattr(error, "possibilities"):
                raise
            raise ProblemError(self._unknown_flag(vars(error)["option_name"], flags, ctx.command_path)) from None
        if ctx.args:
            name, equals, _ = ctx.args[0].partition("=")
            word = f"{name}=..." if equals else name
            hint = f"write `-p {word}`" if equals and "--param" in flags else f"see `{ctx.command_path} --help`"
            raise ProblemError(Problem(f"`{word}` is one argument too many", hint))
        return []

    def invoke(self, ctx: Any) -> Any:
        start_collecting(ctx.info_name)
        return super().invoke(ctx)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for param in self.params:
            if param.param_type_name == "argument":
                vars(param)["display_type_rich"] = lambda ctx: None  # `SPEC <str>` says no more than `SPEC`
        super().format_options(ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if self.spec:
            from pipectl.views.spec_help import help_sections

            for title, rows in help_sections(self.spec):
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _unknown_flag(self, flag: str, flags: dict[str, Any], command: str) -> Problem:
        known = [each for each, option in flags.items() if each.startswith("--") and not option.hidden]
        known += map(flag_of, self.spec.params.values()) if self.spec else ()
        hint = f"`{command} --help` lists the options"
        if self.name == "resume" and flag in Shortcut(load_command("run")).takes_value:
            hint = f"a resumed run keeps its options; `pipectl run {flag} ...` starts a new one"
            return Problem(f"`resume` has no option `{flag}`", hint)
        if flag.startswith("--") and "--param" in flags and "spec" in flags:
            hint = f"a spec's parameters follow its name, and `{command} SPEC --help` lists them with the options"
        # Without the dashes, which would make any two flags look alike.
        similar = did_you_mean(flag.lstrip("-"), [each[2:] for each in known if each != flag])
        return Problem(f"there is no option `{flag}`", similar.replace("`", "`--", 1) if similar else hint)


def _is_switch(option: Any) -> bool:
    return getattr(option, "is_flag", False)


def for_typer(command: Any) -> Callable[..., None]:
    """A copy of `command` whose options are typer's own."""
    copy = FunctionType(command.__code__, command.__globals__, argdefs=command.__defaults__)
    copy.__annotations__ = {name: _typer_hint(hint) for name, hint in command.__annotations__.items()}
    copy.__kwdefaults__ = command.__kwdefaults__
    return copy


def _typer_hint(hint: Any) -> Any:
    match getattr(hint, "__metadata__", ()):
        case [Option() as option]:
            return Annotated[hint.__origin__, typer.Option(*option.flags, **option.settings)]
        case [Argument() as argument]:
            return Annotated[hint.__origin__, typer.Argument(**argument.settings)]
    return hint


def invoke(args: list[str], words: list[str]) -> int:
    """Carry `args` out. `words` is set to them with a spec's own flags spelled out. Raises ProblemError."""
    first = args[0] if args else ""
    if first and first not in COMMANDS and not first.startswith("-"):
        hint = f"did you mean `pipectl run {first}`?" if os.path.exists(first) else did_you_mean(first, COMMANDS)
        raise ProblemError(Problem(f"there is no command `{first}`", hint or "`pipectl --help` lists the commands"))
    app = build_app([first] if first in COMMANDS else [] if first == "--version" else COMMANDS)
    try:
        return typer.main.get_command(app).main(args, "pipectl", standalone_mode=False, obj=words) or 0
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"see `{context.command_path if context else 'pipectl'} --help`"
        message = error.format_message().rstrip(".").replace(": Input should", ": it should")
        raise ProblemError(Problem(message[:1].lower() + message[1:], hint)) from None
