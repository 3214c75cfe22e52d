"""A stage's table, with [defaults], to a Stage."""

import re
from collections.abc import Iterator
from typing import Any

from pipectl.lang.command import Command
from pipectl.lang.expression import ExpressionError
from pipectl.lang.template import Template
from pipectl.spec.checker import BROKEN, Checker, listed
from pipectl.spec.keys import ACTIONS, DEFAULTS, STAGE, STAGE_NAMING
from pipectl.spec.model import WHOLE, Settings, Stage
from pipectl.spec.shapes import Table, describe
from pipectl.spec.source import Keys, Place

_SETTINGS = frozenset(Settings._fields)
_ONLY_FOR = {
    "capture": "run",
    **dict.fromkeys(["args", "python", "store"], "call"),
    **dict.fromkeys(["params", "pass_params"], "pipeline"),
}
# A called pipeline is not a task: these belong to the stages inside it.
_NOT_FOR_PIPELINES = ("outputs", "cache", "in_place", "cwd", "retries", "retry_delay", "timeout", "cpus", "resources")
_NOT_FOR_UNSTORED = ("foreach", "follows", "outputs")
_CONDITIONAL = frozenset([*_ONLY_FOR, "key", "max_parallel", "follows"])
WIRING = ("call", "pipeline", "args", "params", "inputs", "outputs", "foreach", "follows")
_CALLABLE = r"[\w.-]+:[\w.]+"


class StageReader:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._commands: dict[str, Command] = {}  # generated specs repeat one script for thousands of stages

    def defaults(self, written: dict[str, Any], place: Place) -> dict[str, Any]:
        return self._values(written, DEFAULTS, place, "[defaults]")

    def stage(self, name: str, written: object, place: Place, root: str, defaults: dict[str, Any]) -> Stage:
        if not isinstance(written, dict):
            hint = f'as in `{name} = {{ run = "..." }}`; a stage\'s keys go under [stages.NAME]'
            self._checker.report(place, f"stage `{name}` must be a table, but it is {describe(written)}", hint)
            return Stage(name, "run", place, root, Settings(), broken=True)
        values = self._values(written, STAGE, place, f"stage `{name}`")
        kind = self._kind(name, values, place)
        if defaults or kind == "pipeline" or not _CONDITIONAL.isdisjoint(values) or values.get("cache") == "exists":
            values = self._fitting(name, kind, values, defaults, place)
        broken = kind is None
        settings, computed, fields = {}, {}, {}
        for key, value in values.items():
            if value is BROKEN:
                broken = broken or key in WIRING or key == "capture"
            elif key not in _SETTINGS:
                fields["command" if key == "run" else key] = value
            elif isinstance(value, Template):
                computed[key] = value
            else:
                settings[key] = value
        return Stage(name, kind or "run", place, root, Settings(**settings), computed, broken=broken, **fields)

    def _kind(self, name: str, values: dict[str, Any], place: Place) -> Any:
        actions = [key for key in values if key in ACTIONS]
        if len(actions) == 1:
            return actions[0]
        if not actions:
            hint = f"add {listed(ACTIONS, 'or')}; only a stage from `modules` or `include` can do without"
            self._checker.report(place, f"stage `{name}` has no action", hint, on_key=True)
        elif len(written := [key for key in actions if values[key] is not BROKEN]) > 1:
            message = f"stage `{name}` has more than one action: {listed(written)}"
            self._checker.report(place.at(written[1]), message, "split it into stages", on_key=True)
        values.update(dict.fromkeys(actions, BROKEN))
        return None

    def _fitting(
        self, name: str, kind: str | None, own: dict[str, Any], defaults: dict[str, Any], place: Place
    ) -> dict[str, Any]:
        """The stage's keys over the defaults, less those that do not fit it. Only its own are reported."""
        values = overlay(defaults, own)
        for key in STAGE_NAMING:  # a default that names a stage is not meant for that stage
            if key not in own and values.get(key) == name:
                del values[key]
            elif key not in own and isinstance(values.get(key), tuple):
                values[key] = tuple(other for other in values[key] if other != name)
        if "foreach" in own and "follows" not in own:
            values.pop("follows", None)
        for key, message, hint, warning in _misfits(kind, values):
            if own.get(key, BROKEN) is not BROKEN:
                self._checker.report(place.at(key), message, hint, on_key=True, warning=warning)
            del values[key]
        return values

    def _values(self, written: dict[str, Any], keys: Table, place: Place, title: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in written.items():
            if key not in keys:
                if meant := self._checker.unknown_key(key, keys, place, title):
                    values.setdefault(meant, BROKEN)
            elif key in _SETTINGS:
                values[key] = self._setting(key, value, place)
            else:
                value = self._checker.value(value, keys[key].shape, place, key)
                values[key] = value if value is BROKEN else self._field(key, value, place)
        return values

    def _setting(self, key: str, value: Any, place: Place) -> Any:
        """The checked constant, or a Template."""
        checker = self._checker
        if key == "when" and isinstance(value, str):
            return self._sole_expression(value, place, key, "true, false")
        if "${{" in value if isinstance(value, str) else key == "resources" and _holds_expression(value):
            return checker.template(value, place, key)
        value = checker.value(value, STAGE[key].shape, place, key)
        if key == "call" and value is not BROKEN and not re.fullmatch(_CALLABLE, value):
            module, _, function = value.removesuffix("()").replace(":", ".").rpartition(".")
            module = module.removesuffix(".py").replace("/", ".").strip(".")
            meant = f"{module}:{function}"
            hint = f'did you mean "{meant}"?' if re.fullmatch(_CALLABLE, meant) else 'as in "steps:count"'
            checker.report(place.at(key), "`call` must be written as `module:function`", hint)
            return BROKEN
        return value

    def _field(self, key: str, value: Any, place: Place) -> Any:
        if key == "run":
            return self._command(value, place)
        if key in STAGE_NAMING:
            return value
        if key in ("args", "params", "env") and isinstance(value, str):
            whole = self._sole_expression(value, place, key, "a table")
            return whole if whole is BROKEN else {WHOLE: whole}
        if key in ("args", "params", "env"):
            return self._templates(key, value, place)
        if key == "foreach":
            return self._items(value, place)
        if key in ("inputs", "outputs") and not self._check_paths(key, value, place):
            return BROKEN
        return self._checker.template(value, place, key)

    def _command(self, run: str | list[Any], place: Place) -> Any:
        try:
            if isinstance(run, list):
                command = Command(run)
            else:
                command = self._commands.get(run) or self._commands.setdefault(run, Command(run))
        except ExpressionError as error:
            self._checker.report(place.at("run"), error.message, error.hint, text=error.source)
            return BROKEN
        for message, source in command.warnings:
            self._checker.report(place.at("run"), message, text=source, warning=True)
        return command

    def _templates(self, key: str, table: dict[str, Any], place: Place) -> dict[str, Template]:
        templates = {name: self._checker.template(value, place, key, name) for name, value in table.items()}
        if key == "env":
            for name in table:
                if not name or "=" in name or "\0" in name:
                    message = f"`{name}` cannot name an environment variable"
                    self._checker.report(place.at(key, name), message, 'write `NAME = "value"`', on_key=True)
        return {name: Template("") if template is BROKEN else template for name, template in templates.items()}

    def _items(self, value: Any, place: Place) -> Any:
        if isinstance(value, str):
            return self._sole_expression(value, place, "foreach", "a list, a table of lists")
        for name, axis in value.items() if isinstance(value, dict) else ():
            if isinstance(axis, str) and self._sole_expression(axis, place.at("foreach"), name, "a list") is BROKEN:
                return BROKEN
        return self._checker.template(value, place, "foreach")

    def _sole_expression(self, text: str, place: Place, key: str, alternatives: str) -> Any:
        """For keys where text is always a mistake: any text would be true, and none is a list."""
        template = self._checker.template(text.strip(), place, key)
        if template is BROKEN or template.only:
            return template
        hint = "put all of it inside one `${{ }}`"
        if key == "when" and text.lower() in ("true", "false"):
            hint = f"write {text.lower()} without quotes"
        elif key != "when" and not template.expressions:
            hint = 'write ["a", "b"], or for files "${{ glob(\'*.csv\') }}"'
        self._checker.report(place.at(key), f"`{key}` must be {alternatives} or one expression, but it is text", hint)
        return BROKEN

    def _check_paths(self, key: str, paths: Any, place: Place) -> bool:
        text = str(paths)
        has_shell_syntax = "~/" in text or text.count("$") > text.count("${{") or (key == "outputs" and "*" in text)
        if not (has_shell_syntax or "://" in text):
            return True
        faults = [(keys, fault) for keys, path in _leaves(paths, (key,)) if (fault := _path_fault(key, path))]
        for keys, (message, hint, warning) in faults:
            self._checker.report(place.at(*keys), message, hint, warning=warning)
        return all(warning for _, (_, _, warning) in faults)


def _path_fault(key: str, path: str) -> tuple[str, str, bool] | None:
    """A message, a hint and whether that is only a warning."""
    if re.match(r"!?[A-Za-z][\w+.-]*://", path):
        hint = "transfer it in a stage of its own, and name the local file here"
        return f"`{key}` takes files and folders, not URLs", hint, False
    if start := re.match(r"!?(~|\$[A-Za-z_]\w*|\$\{\w+\})/", path):
        variable = "HOME" if start[1] == "~" else start[1].strip("${}")
        hint = f"write `${{{{ env.{variable} }}}}`, or `./{start[1]}` for a folder of that very name"
        return f"`{start[1]}` is not expanded in `{key}`", hint, False
    if key == "outputs" and "*" in re.sub(r"(?s)\$\{\{.*?\}\}", "", path):
        return "an output is never a pattern, so this `*` is part of a name", 'name its folder, as in "out/"', True
    return None


def overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Stage keys over others, where `env` tables merge."""
    values = lower | upper
    if isinstance(lower.get("env"), dict) and isinstance(upper.get("env"), dict):
        values["env"] = lower["env"] | upper["env"]
    return values


def _misfits(kind: str | None, values: dict[str, Any]) -> Iterator[tuple[str, str, str, bool]]:
    """Each key that does not fit its stage, with a message, a hint and whether that is only a warning."""
    for key in list(values):
        if kind and _ONLY_FOR.get(key, kind) != kind:
            yield key, f"`{key}` is for `{_ONLY_FOR[key]}` stages, and this is a `{kind}` stage", "remove it", False
        elif kind == "pipeline" and key in _NOT_FOR_PIPELINES:
            yield key, f"`{key}` has no effect on a `pipeline` stage", "set it in the spec that is called", True
        elif kind == "call" and values.get("store") is False and _needs_storing(key, values[key]):
            hint = "each worker makes its one value anew; move this work to a stage that takes the value"
            yield key, f"a stage with `store = false` cannot have `{key}`", hint, False
        elif "follows" in values and key in ("foreach", "key"):
            yield (
                key,
                f"a stage with `follows` cannot have `{key}`",
                "it takes its items and keys from that loop",
                False,
            )
        elif key == "cache" and values[key] == "exists" and "outputs" not in values:
            yield key, '`cache = "exists"` needs outputs', "add `outputs` to the stage", False
        elif key in ("key", "max_parallel") and "foreach" not in values and "follows" not in values:
            yield key, f"`{key}` is for loops", "add `foreach`, or remove it", False


def _needs_storing(key: str, value: object) -> bool:
    return key in _NOT_FOR_UNSTORED or (key == "cache" and value is not False)


def _holds_expression(value: object) -> bool:
    return isinstance(value, dict) and any(isinstance(entry, str) and "${{" in entry for entry in value.values())


def _leaves(value: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield keys, value
    else:
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(entry, (*keys, key))
