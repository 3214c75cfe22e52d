"""`pipectl complete`, which the scripts in completions/ call. It reads specs, and runs none of the user's code."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal

import typer

from pipectl.cli import COMMANDS, build_app
from pipectl.cli.common import DEFAULT_SPEC, open_spec
from pipectl.code.functions import Finder
from pipectl.core.problem import ProblemError
from pipectl.lang.template import to_text
from pipectl.spec.config import load_config, profiles
from pipectl.spec.flags import flag_of
from pipectl.spec.load import load_spec
from pipectl.spec.model import Param, Spec

# Words with their descriptions, or the kind of path that the shell is to complete by itself.
Offer = Mapping[str, str] | Literal["files", "folders", "specs"]

_PATH_KINDS: dict[str, Offer] = {"FILE": "files", "DIR": "folders", "SPEC": "specs"}


def complete(line: Annotated[str, typer.Argument(help="The command line up to the cursor.")]) -> None:
    """Print what can come next.

    The first line is a kind (words, files, folders or specs), a tab, and the last word without its quotes.
    Each other line is a word to put in its place, a tab, and a description.
    """
    *before, typed = _split(line)
    offer = _offer(before[1:], typed)
    print(offer if isinstance(offer, str) else "words", typed if typed.isprintable() else "", sep="\t")
    for word, description in {} if isinstance(offer, str) else offer.items():
        if word.startswith(typed) and word.isprintable():
            print(word, "".join(filter(str.isprintable, description.partition("\n")[0])), sep="\t")


def _split(line: str) -> list[str]:
    """The words of `line`. The last is the one being typed, so it may be empty or inside quotes."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            *before, last = shlex.split(f"{line}\0{closing}")
            return [*before, last.removesuffix("\0")]
    return [""]


def _offer(words: list[str], typed: str) -> Offer:
    if words and words[0] not in COMMANDS:
        return {}
    group: Any = typer.main.get_command(build_app(words[:1] or ([] if typed.startswith("-") else COMMANDS)))
    if words:
        return _Line(group.commands[words[0]], words[1:]).offer(typed)
    if typed.startswith("-"):
        return _Line(group, []).offer(typed)
    return {name: command.help for name, command in group.commands.items() if not command.hidden}


class _Line:
    """The finished words after a command's name."""

    def __init__(self, command: Any, words: list[str]) -> None:
        declared = [each for each in command.get_params(typer.Context(command)) if not each.hidden]
        self._arguments = [each for each in declared if each.param_type_name == "argument"]
        self._options = {flag: each for each in declared for flag in each.opts + each.secondary_opts if flag[0] == "-"}
        self._positional: list[str] = []
        self._given: dict[str, list[str]] = {}
        self._waiting: str | None = None  # a flag whose value comes next
        for word in words:
            if self._waiting:
                self._given.setdefault(self._waiting, []).append(word)
                self._waiting = None
            elif not word.startswith("-"):
                self._positional.append(word)
            elif "=" in word:
                flag, _, value = word.partition("=")
                self._given.setdefault(flag, []).append(value)
            else:
                flag = word if word.startswith("--") else f"-{word[-1]}"  # the last of `-qt` may take a value
                self._waiting = flag if self._takes_value(flag) else None

    def offer(self, typed: str) -> Offer:
        if self._waiting:
            return self._values(self._waiting, typed)
        if typed.startswith("--") and "=" in typed:
            flag, _, value = typed.partition("=")
            return _led_by(f"{flag}=", self._values(flag, value))
        repeated = [argument for argument in self._arguments if argument.nargs == -1]
        if not typed.startswith("-") and (remaining := self._arguments[len(self._positional) :] or repeated):
            return self._declared_values(remaining[0], typed)
        flags = {flag: option.help or "" for flag, option in self._options.items() if flag.startswith("--")}
        for flag, param in self._params().items():
            flags |= dict.fromkeys([flag, f"--no-{flag[2:]}"] if param.type == "bool" else [flag], param.help)
        return flags

    def _spec(self) -> Spec | None:
        return _spec_named(self._positional[0] if self._positional else DEFAULT_SPEC)

    def _params(self) -> dict[str, Param]:
        spec = self._spec() if "--param" in self._options else None
        return {flag_of(param): param for param in spec.params.values()} if spec else {}

    def _takes_value(self, flag: str) -> bool:
        if flag.startswith("--") and (param := self._params().get(flag.replace("_", "-"))):
            return param.type != "bool"
        return flag in self._options and not self._options[flag].is_flag

    def _values(self, flag: str, typed: str) -> Offer:
        if param := self._params().get(flag.replace("_", "-")):
            return _param_values(param)
        return self._declared_values(self._options[flag], typed) if flag in self._options else {}

    def _declared_values(self, option: Any, typed: str) -> Offer:
        form = (option.metavar or option.name).upper().strip("[].")
        if form in _PATH_KINDS:
            return _PATH_KINDS[form]
        if choices := option.type_descriptor.choices:
            return {str(getattr(choice, "value", choice)): "" for choice in choices}
        if not (spec := self._spec()):
            return {}
        if form in ("TARGET", "STAGE", "TASK"):
            return self._stages(spec)
        if form == "STAGE=JSON":
            return {f"{name}=": description for name, description in self._stages(spec).items()}
        if form == "NAME=VALUE":
            name, equals, _ = typed.partition("=")
            if equals and (param := spec.params.get(name.replace("-", "_"))):
                return _led_by(f"{name}=", _param_values(param))
            return {f"{param.name}=": param.help for param in spec.params.values()}
        if "--profile" in option.opts:
            return dict.fromkeys(profiles(os.path.expanduser(os.environ.get("PIPECTL_CONFIG_DIR") or spec.root)), "")
        return self._executors(spec) if "--executor" in option.opts else {}

    def _stages(self, spec: Spec) -> dict[str, str]:
        if modules := self._given.get("--with-module"):
            spec = load_spec(spec.file, Finder(), modules)
        return {name: str(stage.description.raw) if stage.description else "" for name, stage in spec.stages.items()}

    def _executors(self, spec: Spec) -> Offer:
        file, profile = (self._given.get(flag, [""])[-1] for flag in ("--config", "--profile"))
        try:
            executors = load_config(spec, os.environ, file, profile).executors
        except ProblemError:
            executors = {}
        return {"local": "This machine", **{name: table["kind"] for name, table in executors.items()}}


@cache
def _spec_named(name: str) -> Spec | None:
    try:
        return open_spec(os.path.expanduser(name))[0]
    except ProblemError:
        return None


def _param_values(param: Param) -> Offer:
    if param.secret:
        return {}
    if param.choices:
        return dict.fromkeys(map(to_text, param.choices), "")
    if param.type == "path":
        return "files"
    words = {"bool": ["true", "false"], "date": ["today", "yesterday"]}
    return dict.fromkeys(words.get(param.type, []), "")


def _led_by(lead: str, offer: Offer) -> Offer:
    return offer if isinstance(offer, str) else {lead + word: description for word, description in offer.items()}
