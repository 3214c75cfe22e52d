"""Checks that what a spec names exists, and can be known where it is used."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, time
from typing import Any

from pipectl.lang.command import Command
from pipectl.lang.template import Template
from pipectl.spec.checker import Checker, listed
from pipectl.spec.model import Param, Stage, followed
from pipectl.spec.paramtypes import UNTYPED
from pipectl.spec.source import Place
from pipectl.spec.stages import WIRING

Ref = tuple[str, ...]
Fault = tuple[str, str | None]  # a message and a hint

_ATTRIBUTES = {"task": ("name", "cpus", "attempt"), "run": ("id", "status", "failures")}
_RESULT = ("value", "outputs", "status", "error", "metrics")
_PER_TASK = ("item", "inputs", "outputs", "task")
_PER_STAGE = ("foreach", "max_parallel", "manual")  # worked out before the stage has any tasks
_TABLES = ("args", "params", "env")


class References:
    """The `checked_` methods return a definition without its faulty parts."""

    def __init__(
        self,
        checker: Checker,
        params: Mapping[str, Param],
        stages: Mapping[str, Stage],
        aliases: Mapping[str, str],
        complete: bool,
    ) -> None:
        self._checker = checker
        self._params = params
        self._stages = stages
        self._aliases = aliases
        self._complete = complete

    def is_stage(self, name: str, place: Place) -> bool:
        if name in self._stages:
            return True
        if "${{" in name:
            self._checker.report(place, "a stage cannot be named by an expression", "name it, and choose with `when`")
        elif self._complete:
            self._checker.report(place, *self._unknown("stage", name, self._stages))
        return False

    def check_value(self, value: Template, place: Place) -> bool:
        return self._is_sound(value, place, (), None, False)

    def checked_param(self, param: Param) -> Param:
        if param.default and not self._is_sound(param.default, param.place, ("default",), None, False):
            return param._replace(default=Template(""), type=UNTYPED, choices=None, min=None, max=None, items=None)
        return param

    def checked_stage(self, stage: Stage, is_final: bool) -> Stage:
        changes: dict[str, Any] = {}
        for key, names in (("needs", stage.needs), ("after", stage.after)):
            if not all(map(self._stages.__contains__, names)):
                places = (stage.place.at(key, index) for index in range(len(names)))
                changes[key] = tuple(n for n, place in zip(names, places, strict=True) if self.is_stage(n, place))
        if stage.follows and not self._can_follow(stage.follows, stage.place.at("follows")):
            changes.update(follows=None, broken=True)
        for field, keys, template in _templates(stage):
            if template.expressions and not self._is_sound(template, stage.place, keys, stage, is_final):
                table = changes.get(field, getattr(stage, field))
                if field in _TABLES:
                    changes[field] = table | {keys[-1]: Template("")}
                else:
                    changes[field] = {k: v for k, v in table.items() if k != keys[0]} if field == "computed" else None
                    if keys[0] in WIRING:
                        changes["broken"] = True
        for key, paths in (("inputs", stage.inputs), ("outputs", stage.outputs)):
            if paths and isinstance(paths.raw, dict):
                self._checker.aliases({name: stage.place.at(key, name) for name in paths.raw}, key[:-1])
        return stage._replace(**changes) if changes else stage

    def _can_follow(self, name: str, place: Place) -> bool:
        if not self.is_stage(name, place):
            return False
        if not (loops := _loops(self._stages[name])):
            message = f"stage `{name}` does not loop, so it cannot be followed"
            self._checker.report(place, message, f'give it `foreach`, or use `needs = ["{name}"]`')
        return loops

    def _is_sound(
        self, template: Template | Command, table: Place, keys: Ref, stage: Stage | None, is_final: bool
    ) -> bool:
        is_sound = True
        for expression in template.expressions:
            for ref in expression.refs:
                fault = self._fault(ref, keys[0] if keys else "value", stage, is_final)
                is_sound = is_sound and not fault
                if (told := fault or self._doubt(ref)) and told[0]:
                    spelled = ".".join(ref)
                    text = spelled if len(ref) > 1 and spelled in expression.source else expression.source
                    self._checker.report(table.at(*keys), *told, text=text, warning=not fault)
        return is_sound

    def _doubt(self, ref: Ref) -> Fault | None:
        """What is allowed in `ref`, and yet hardly meant."""
        if ref[0] != "stages" or ref[2:3] != ("value",):
            return None
        source = self._stages[self._aliases[ref[1].replace("-", "_")]]
        captures = source.settings.capture or "capture" in source.computed
        if source.command and not (captures or source.loops or source.broken):  # a loop's can still be counted
            return f"`{source.name}` captures nothing, so its value is None", 'give it `capture = "text"`'
        return None

    def _fault(self, ref: Ref, key: str, stage: Stage | None, is_final: bool) -> Fault | None:
        """What is wrong with using `ref` in `key`. The message is empty where the cause was reported already."""
        root, name = ref[0], ref[1] if len(ref) > 1 else None
        if root == "params":
            if name is None or name in self._params:
                return None
            return self._unknown("parameter", name, self._params)
        if key == "default" and root != "env":
            return f"a parameter's default cannot use `{root}`", "it can use `params` and `env`"
        if root == "stages":
            return self._result_fault(ref)
        if name and root in _ATTRIBUTES and name not in _ATTRIBUTES[root]:
            return self._no_attribute(root, name, _ATTRIBUTES[root])
        if root == "run" and name in ("status", "failures") and not is_final:
            return f"`run.{name}` is known only in `finally` stages", "list the stage in `finally` under [pipeline]"
        if root not in _PER_TASK:
            return None
        if stage is None or key in _PER_STAGE:
            return f"`{key}` cannot use `{root}`", f"`{root}` belongs to one task, and `{key}` does not"
        if root == "item":
            if not _loops(stage):
                return "`item` is used outside a loop", "add `foreach` or `follows`"
            return self._item_fault(stage, name) if name else None
        if key == "key" or (root, name) == ("task", key):
            return f"`{key}` cannot use `{'.'.join(ref[:2])}`, which depends on it", "use `item` or `params`"
        return None if root == "task" else self._own_paths_fault(ref, key, stage)

    def _item_fault(self, stage: Stage, name: str) -> Fault | None:
        """Where the items are written out, one of them must have `name`."""
        chain = [stage, *map(self._stages.__getitem__, followed(stage, self._stages))]
        written = chain[-1].foreach.raw if chain[-1].foreach else None
        rows = written if isinstance(written, list) else [written] if isinstance(written, dict) else []
        if not rows or any(_may_have(row, name) for row in rows) or any(_tests_item(each, name) for each in chain):
            return None
        keys = list({key: None for row in rows if isinstance(row, dict) for key in row})
        known = f"they have {listed(keys[:20])}" if keys else "write each as a table, or for paths use `glob()`"
        return f"no item of `{chain[-1].name}` has `{name}`", self._checker.suggest(name, keys, known)

    def _own_paths_fault(self, ref: Ref, key: str, stage: Stage) -> Fault | None:
        root = ref[0]
        if key == root:
            return f"`{key}` cannot use itself", "write the path out, or make it a parameter"
        if key == "outputs" and _uses(stage.inputs, "outputs"):
            return "`inputs` and `outputs` use each other", "write one of them out"
        paths = stage.inputs if root == "inputs" else stage.outputs
        return self._named_path_fault(stage, root, paths, ref[1]) if len(ref) > 1 else None

    def _result_fault(self, ref: Ref) -> Fault | None:
        if (name := self._aliases.get(ref[1].replace("-", "_"))) is None:
            return self._unknown("stage", ref[1], self._aliases)
        source, attribute = self._stages[name], ref[2] if len(ref) > 2 else None
        if attribute and attribute not in _RESULT:
            return self._no_attribute(f"stages.{ref[1]}", attribute, _RESULT)
        if attribute == "outputs" and len(ref) > 3 and source.kind != "pipeline":
            return self._named_path_fault(source, "outputs", source.outputs, ref[3])
        return None

    def _named_path_fault(self, stage: Stage, key: str, paths: Template | None, name: str) -> Fault | None:
        if stage.broken or (paths and paths.only):
            return None
        declared = [each.replace("-", "_") for each in paths.raw] if paths and isinstance(paths.raw, dict) else []
        if name.replace("-", "_") in declared:
            return None
        known = f"its {key} are {listed(declared)}" if declared else f'write `{key} = {{ {name} = "PATH" }}`'
        return f"stage `{stage.name}` has no {key[:-1]} named `{name}`", self._checker.suggest(name, declared, known)

    def _unknown(self, noun: str, name: str, names: Collection[str]) -> Fault:
        if not self._complete:
            return "", None
        known = f"the {noun}s are {listed(names)}" if 0 < len(names) <= 8 else "check the spelling, or declare it"
        return f"no {noun} is named `{name}`", self._checker.suggest(name, names, known)

    def _no_attribute(self, owner: str, name: str, attributes: Ref) -> Fault:
        return f"`{owner}` has no `{name}`", self._checker.suggest(name, attributes, f"it has {listed(attributes)}")


def _loops(stage: Stage) -> bool:
    return stage.loops or stage.broken


def _may_have(row: object, name: str) -> bool:
    if isinstance(row, str):
        return "${{" in row
    return name in row if isinstance(row, dict) else isinstance(row, date | time)


def _tests_item(stage: Stage, name: str) -> bool:
    """Whether the stage asks, as with `'x' in item` or `item.get('x')`, for what an item may lack."""
    expressions = (each for _, _, template in _templates(stage) for each in template.expressions)
    return any(("item",) in each.refs and name in each.source for each in expressions)


def _uses(template: Template | None, root: str) -> bool:
    return bool(template and any(ref[0] == root for each in template.expressions for ref in each.refs))


def _templates(stage: Stage) -> Iterator[tuple[str, Ref, Template | Command]]:
    """Everything in a stage that can hold expressions, with its field and the keys that lead to it."""
    if stage.command:
        yield "command", ("run",), stage.command
    for field in ("description", "inputs", "outputs", "foreach", "key"):
        if template := getattr(stage, field):
            yield field, (field,), template
    for field in _TABLES:
        for name, template in getattr(stage, field).items():
            yield field, (field, name), template
    for key, template in stage.computed.items():
        yield "computed", (key,), template
