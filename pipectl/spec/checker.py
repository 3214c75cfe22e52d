"""Reads tables against their keys, and collects every problem instead of stopping at the first."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from pipectl.core.problem import Problem, did_you_mean
from pipectl.lang.expression import ExpressionError
from pipectl.lang.template import Template
from pipectl.spec.shapes import Misfit, Shape, Table, describe
from pipectl.spec.source import Place

BROKEN: Any = object()  # stands for a value whose problem has been reported

# A suggestion compares a name with every candidate, so thousands of them among thousands of stages would take minutes.
_MAX_COMPARISONS = 200_000


class Checker:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._comparisons = 0

    def report(self, place: Place, message: str, hint: str | None = None, **options: Any) -> None:
        self.problems.append(place.problem(message, hint, **options))

    def sorted_problems(self) -> tuple[Problem, ...]:
        """Without repeats, such as one fault in [defaults] makes for each stage."""
        unique = dict.fromkeys(self.problems)
        return tuple(sorted(unique, key=lambda problem: (problem.file or "", problem.line or 0, problem.column or 0)))

    def suggest(self, name: str, candidates: Collection[str], otherwise: str | None = None) -> str | None:
        self._comparisons += len(candidates)
        return (self._comparisons <= _MAX_COMPARISONS and did_you_mean(name, candidates)) or otherwise

    def table(self, written: object, keys: Table, place: Place, title: str) -> dict[str, Any]:
        """The checked values of a table, which messages call `title`."""
        if not isinstance(written, dict):
            self.report(place, f"{title} must be a table, but it is {describe(written)}")
            return dict.fromkeys(keys, BROKEN)
        values = {}
        for name, value in written.items():
            if name in keys:
                values[name] = self.value(value, keys[name].shape, place, name)
            elif meant := self.unknown_key(name, keys, place, title):
                values.setdefault(meant, BROKEN)
        return values

    def value(self, value: object, shape: Shape, table: Place, name: str) -> Any:
        try:
            return shape.check(value)
        except Misfit as misfit:
            self.report(table.at(name, *misfit.keys), f"`{name}` {misfit.complaint}", misfit.hint)
            return BROKEN

    def unknown_key(self, name: str, keys: Table, table: Place, title: str) -> str | None:
        """Report a key, and return the one that was probably meant."""
        hint = _near_key(name, tuple(keys))
        meant = hint and hint.split("`")[1]
        homes = [home for home, key in keys.items() if key.table and name in key.table and home != "defaults"]
        if homes:
            hint, meant = f"it belongs in {_header(homes[0], keys)}", None
        elif not hint:
            hint = f"the keys are {listed(keys)}" if len(keys) <= 12 else "`pipectl schema` lists the keys"
        self.report(table.at(name), f"unknown key `{name}` in {title}", hint, on_key=True)
        return meant

    def template(self, value: object, table: Place, *keys: str) -> Any:
        """A Template of `value`, or BROKEN."""
        try:
            return Template(value)
        except ExpressionError as error:
            self.report(table.at(*keys), error.message, error.hint, text=error.source)
            return BROKEN

    def aliases(self, places: dict[str, Place], noun: str) -> dict[str, str]:
        """Each name as expressions spell it, to the name as declared. Reports those that are malformed or collide."""
        aliases: dict[str, str] = {}
        for name, place in places.items():
            alias = name.replace("-", "_")
            if name.startswith("-") or not alias.replace("_", "0").isalnum():
                hint = "use letters, digits, `_` and `-`, and do not start with `-`"
                self.report(place, f"`{name}` cannot name a {noun}", hint, on_key=True)
            if (first := aliases.setdefault(alias, name)) != name:
                message = f"the {noun}s `{first}` and `{name}` are both `{alias}` in expressions"
                self.report(place, message, "rename one of them", on_key=True)
        return aliases


def sound(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not BROKEN}


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = [f"`{name}`" for name in names]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


@lru_cache(maxsize=256)  # a generated spec repeats its mistake in every stage
def _near_key(name: str, keys: tuple[str, ...]) -> str | None:
    synonym = _SYNONYMS.get(name.lower().replace("-", "_"), name)
    return did_you_mean(synonym if synonym in keys else name, keys)


def _header(name: str, keys: Table) -> str:
    if keys[name].shape.schema["type"] == "list":
        return f"[[{name}]]"
    return f"[{name}.NAME]" if keys[name].many else f"[{name}]"


# What other tools call the same thing.
_SYNONYMS = {
    **dict.fromkeys(["cmd", "command", "script", "shell"], "run"),
    **dict.fromkeys(["depends", "depends_on", "dependencies", "deps", "requires"], "needs"),
    **dict.fromkeys(["jobs", "steps", "tasks"], "stages"),
    **dict.fromkeys(["for_each", "loop", "matrix"], "foreach"),
    "environment": "env",
    "function": "call",
    "if": "when",
    "workdir": "cwd",
}
