"""From words to a command's call, and from its faults to an exit status."""

import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pipectl import __version__
from pipectl.cli.common import preload_spec, report_problems
from pipectl.cli.streams import OutputError
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.spec.flags import flag_of, split_flags
from pipectl.spec.load import DEFAULT_NAME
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
            args = self._spell_out_params(args, flags)
            ctx.obj[:] = [ctx.info_name, *args]
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if not hasattr(error, "possibilities"):
                raise
            raise ProblemError(self._unknown_flag(vars(error)["option_name"], flags, ctx.command_path)) from None

    def invoke(self, ctx: Any) -> Any:
        gc.freeze()
        gc.enable()
        return super().invoke(ctx)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if self.spec:
            from pipectl.views.spec_help import help_sections

            for title, rows in help_sections(self.spec):
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _spell_out_params(self, args: list[str], flags: dict[str, Any]) -> list[str]:
        """`args` with `--max-age 30` as `--param max_age=30`."""
        at = _spec_position(args, flags)
        head, tail = ([], args) if at is None else (args[: at + 1], args[at + 1 :])
        try:
            self.spec = preload_spec(head[-1] if head else DEFAULT_NAME)
        except ProblemError:
            if head and any(word.startswith("--") and word.partition("=")[0] not in flags for word in tail):
                raise  # this, and not the flag, is what is wrong
            return args
        pairs, rest = split_flags(self.spec, tail)
        return [*head, *(f"--param={name}={text}" for name, text in pairs), *rest]

    def _unknown_flag(self, flag: str, flags: dict[str, Any], command: str) -> Problem:
        known = [each for each, option in flags.items() if each.startswith("--") and not option.hidden]
        known += map(flag_of, self.spec.params.values()) if self.spec else ()
        hint = f"`{command} --help` lists the options"
        if "--param" in flags and "spec" in flags:
            hint = f"a spec's parameters follow its name, and `{command} SPEC --help` lists them with the options"
        # Without the dashes, which would make any two flags look alike.
        similar = did_you_mean(flag.lstrip("-"), [each[2:] for each in known if each != flag])
        return Problem(f"there is no option `{flag}`", similar.replace("`", "`--", 1) if similar else hint)


def _spec_position(args: list[str], flags: dict[str, Any]) -> int | None:
    """Where the spec is named. Only pipectl's own options can come before it."""
    words = enumerate(args)
    for at, word in words:
        if not word.startswith("-"):
            return at
        names = [word.partition("=")[0]] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
        for position, name in enumerate(names, 1):
            if name not in flags:
                return None
            if not flags[name].is_flag:
                if position == len(names) and "=" not in word:
                    next(words, None)
                break
    return None


def invoke(app: typer.Typer, args: list[str]) -> int:
    try:
        status = _status_of(app, args)
        sys.stdout.flush()
    except OutputError as error:
        status = 0 if error.reader_left else 1
        if status:
            report_problems([Problem(str(error))])
    sys.stderr.flush()
    return status


def _status_of(app: typer.Typer, args: list[str]) -> int:
    words = list(args)  # SpecCommand takes a spec's own flags out of these, and one of them may be `--json`
    try:
        return typer.main.get_command(app).main(args, "pipectl", standalone_mode=False, obj=words) or 0
    except ProblemError as error:
        problems = error.problems
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"see `{context.command_path if context else 'pipectl'} --help`"
        message = error.format_message().rstrip(".")
        problems = (Problem(message[:1].lower() + message[1:], hint),)
    report_problems(problems, as_json="--json" in words)
    return 2
