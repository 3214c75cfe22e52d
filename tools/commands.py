"""The command reference as Markdown, from the commands themselves."""

import inspect
from typing import Any

import typer

from pipectl.cli import build_app

_CONVENTIONS = """\
## Output

Standard output carries only results: a text value as it is, any other as JSON, each followed by one newline. Progress
and the tasks' own output go to standard error. With `--json`, standard output is one document, on failure too.

## Exit status

| status | meaning |
|---|---|
| `0` | Success. `status`, `runs`, `logs` and `report` succeed whatever the run's outcome |
| `1` | The run failed |
| `2` | A bad spec, parameter or command line. Nothing ran |
| `3` | `plan --check` found something that would or may run |
| `128+N` | Cancelled by the signal N: SIGHUP, SIGINT or SIGTERM |

## Environment

| variable | meaning |
|---|---|
| `PIPECTL_PARAM_NAME` | The value of the parameter `name` |
| `PIPECTL_PROFILE` | The default of `--profile` |
| `PIPECTL_CONFIG_PATH` | The default of `--config` |
| `PIPECTL_CONFIG_DIR` | Where `pipectl.toml` and the profiles are. Default: beside the spec |
| `PIPECTL_STATE_DIR` | The default of `--state-dir` |
| `PIPECTL_HOME` | Where deployments are kept |
| `PIPECTL_TOKEN` | The token of `serve` and `submit` |
| `PIPECTL_REPORT` | Set for each command that a task runs: a file to append `name=number` lines to |
| `NO_COLOR` | If set, nothing is coloured |

## Files

| file | holds |
|---|---|
| `pipeline.toml` | The default spec |
| `pipectl.toml`, `pipectl.NAME.toml` | Config files: the general one, and that of `--profile NAME` |
| `.pipectl/` | The state, beside the spec: history, checkpoints, values and logs |
"""

_INTRODUCTION = """\
`SPEC` defaults to `pipeline.toml`. A command that has `--param` also takes the spec's parameters as options after its
name, such as `--max-age 30`. `pipectl COMMAND --help` explains one command, and `pipectl --version` prints the version.
"""

_INSTALLING = """\
## Completions and manual pages

The package puts completions for bash, zsh and fish, and the pages `pipectl(1)` and `pipectl-spec(5)`, under `share/` in
its environment. They complete commands, options, and a spec's stages, parameters and profiles. If your shell does not
look in that environment, add its line below to the shell's start-up file, with the environment's folder for `ENV`.

| shell | line |
|---|---|
| bash | `source ENV/share/bash-completion/completions/pipectl` |
| zsh | `fpath+=(ENV/share/zsh/site-functions)`, before `compinit` |
| fish | `source ENV/share/fish/vendor_completions.d/pipectl.fish` |

For the manual, run `man -M ENV/share/man pipectl`.
"""


def commands() -> dict[str, Any]:
    group: Any = typer.main.get_command(build_app())
    return {name: command for name, command in group.commands.items() if not command.hidden}


def summary(command: Any) -> str:
    return " ".join(inspect.cleandoc(command.help).partition("\n\n")[0].split()).rstrip(".")


def docs_page() -> str:
    rows = [f"| [`{name}`](#pipectl-{name}) | {_cell(summary(command))} |\n" for name, command in commands().items()]
    overview = "".join(["| command | does |\n|---|---|\n", *rows])
    return "\n".join(["# Command reference\n", _INTRODUCTION, overview, _sections("##"), _CONVENTIONS, _INSTALLING])


def manual_page() -> str:
    synopsis = "## Synopsis\n\n`pipectl` *COMMAND* [*SPEC*] [*OPTIONS*]\n"
    description = (
        "## Description\n\n"
        "pipectl runs the stages of a spec in order of their dependencies, side by side where it can. It reuses each "
        "result that is still right, says why anything else runs, and resumes a run that failed or was killed.\n"
    )
    see_also = "## See also\n\n`pipectl-spec`(5)\n"
    return "\n".join([synopsis, description, _INTRODUCTION, "## Commands\n", _sections("###"), _CONVENTIONS, see_also])


def _sections(heading: str) -> str:
    return "\n".join(f"{heading} pipectl {name}\n\n{_section(name, command)}" for name, command in commands().items())


def _section(name: str, command: Any) -> str:
    shown = [each for each in command.params if not each.hidden]
    arguments = [_argument(each) for each in shown if each.param_type_name == "argument"]
    usage = " ".join(["pipectl", name, *arguments, *["[OPTIONS]"] * (len(shown) > len(arguments))])
    text = f"```text\n{usage}\n```\n\n{inspect.cleandoc(command.help)}\n"
    rows = [f"| {_cell(_spelling(each))} | {_cell(_meaning(each))} |\n" for each in shown if each.help]
    return "".join([text, "\n| argument | meaning |\n|---|---|\n", *rows]) if rows else text


def _placeholder(parameter: Any) -> str:
    choices = [str(getattr(choice, "value", choice)) for choice in parameter.type_descriptor.choices or ()]
    return "|".join(choices) or str(parameter.metavar or parameter.name.upper()).strip("[].")


def _argument(argument: Any) -> str:
    word = _placeholder(argument) + "..." * (argument.nargs == -1)
    return word if argument.required else f"[{word}]"


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{_placeholder(parameter)}`"
    *others, last = sorted(parameter.opts + parameter.secondary_opts, key=len)
    last += "" if parameter.is_flag else f" {_placeholder(parameter)}"
    return ", ".join(f"`{flag}`" for flag in (*others, last))


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help]
    if parameter.param_type_name == "option":
        if parameter.default and "Default" not in parameter.help:
            sentences.append(f"Default: {getattr(parameter.default, 'value', parameter.default)}.")
        sentences += ["Can be repeated."] * parameter.multiple + ["Required."] * parameter.required
    return " ".join(sentences)


def _cell(text: str) -> str:
    return text.replace("|", r"\|")
