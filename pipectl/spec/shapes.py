"""The forms that a value can be asked to have.

They are pydantic core schemas: a model or a TypeAdapter takes milliseconds to build, which every run would pay.
"""

import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from pipectl.core.data import Opaque
from pipectl.core.problem import did_you_mean
from pipectl.spec import durations
from pipectl.spec.source import Keys


class Misfit(Exception):
    """A value has the wrong form. `complaint` continues a sentence that names it; `keys` lead to the faulty part."""

    def __init__(self, complaint: str, hint: str | None = None, keys: Keys = ()) -> None:
        self.complaint = complaint
        self.hint = hint
        self.keys = keys


class Shape:
    def __init__(self, expected: str, schema: CoreSchema, hint: str | None = None) -> None:
        self.expected = expected
        self.schema = schema
        self.hint = hint

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema, {"strict": True})

    def check(self, value: object) -> Any:
        """`value` in the form that pipectl uses. Raises Misfit."""
        try:
            return self._validator.validate_python(value)
        except ValidationError as error:
            parts = (_part(value, fault["loc"]) for fault in error.errors())
            keys, part = max(parts, key=lambda found: len(found[0]))
        complaint = f"must be {self.expected}, but it {'holds' if keys else 'is'} {describe(part)}"
        raise Misfit(complaint, self._way_out(value), keys)

    def _way_out(self, value: object) -> str | None:
        if isinstance(value, str):
            if suggestion := did_you_mean(value, self.schema.get("expected", ())):
                return suggestion
            unquoted = int(value) if value.isdecimal() and len(value) < 20 else _BOOLEANS.get(value.lower())
            if unquoted is not None and self._validator.isinstance_python(unquoted):
                return f"write {json.dumps(unquoted)} without quotes"
        elif isinstance(value, int | float) and self.schema["type"] == "str" and not self.hint:
            return "put it in quotes"
        return self.hint


class Key:
    """A key of a table. If its value is a table, or `many` tables, `table` gives their keys."""

    __slots__ = ("help", "many", "shape", "table")

    def __init__(self, shape: Shape, help: str, table: "Table | None" = None, *, many: bool = False) -> None:
        self.shape = shape
        self.help = help
        self.table = table
        self.many = many


Table = Mapping[str, Key]


def describe(value: object) -> str:
    """A value in a few words, for messages."""
    if isinstance(value, str):
        return f"the text {json.dumps(value if len(value) <= 60 else value[:57] + '...', ensure_ascii=False)}"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    if isinstance(value, int | float):
        return f"the number {value}"
    if isinstance(value, list | tuple | dict):
        return f"{'a' if value else 'an empty'} {'table' if isinstance(value, dict) else 'list'}"
    if isinstance(value, timedelta):
        return f"the duration {value.total_seconds():g}s"
    if isinstance(value, Opaque):
        return value.describe()
    return "None" if value is None else f"a {type(value).__name__}"


def _part(value: Any, location: Keys) -> tuple[Keys, object]:
    """The part of `value` at pydantic's `location`, in which the members of unions are named too."""
    keys: Keys = ()
    for step in location:
        if step == "[key]":
            return keys, keys[-1]
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            keys, value = (*keys, step), value[step]  # type: ignore[index]
    return keys, value


def one_of(*choices: str) -> Shape:
    *others, last = (json.dumps(choice) for choice in choices)
    return Shape(f"{', '.join(others)} or {last}", core.literal_schema(list(choices)))


def whole_number(least: int) -> Shape:
    return Shape(f"a whole number, {least} or more", core.int_schema(ge=least, le=_LARGEST))


def _either(*schemas: CoreSchema) -> CoreSchema:
    return core.union_schema(list(schemas), mode="left_to_right")


def _duration(convert: Callable[[object], float]) -> CoreSchema:
    written = _either(core.float_schema(ge=0), core.str_schema(pattern=durations.PATTERN))
    return core.no_info_plain_validator_function(convert, json_schema_input_schema=written)


def _seconds(value: object) -> float:
    return durations.parse_duration(value).total_seconds()


def _some_seconds(value: object) -> float:
    if seconds := _seconds(value):
        return seconds
    raise ValueError("no time at all")


def _as_tuple(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_LARGEST = 10**9
_text = core.str_schema()
_word = core.str_schema(min_length=1)
_number = core.float_schema()
_list = core.list_schema()
_table = core.dict_schema()
_nested_path = core.definition_reference_schema("path")

ANY = Shape("any value", core.any_schema())
TEXT = Shape("text", _text)
WORD = Shape("text that is not empty", _word)
FLAG = Shape("true or false", core.bool_schema())
REUSE = Shape('true, false or "exists"', _either(core.bool_schema(), core.literal_schema(["exists"])))
INTEGER = Shape("a whole number", core.int_schema(ge=-_LARGEST, le=_LARGEST))
LIST = Shape("a list that is not empty", core.list_schema(min_length=1))
TABLE = Shape("a table", _table)
COMPUTABLE_TABLE = Shape(
    "a table, or an expression that gives one", _either(_table, core.str_schema(pattern=r"^\s*\$\{\{"))
)
ENTRIES = Shape("a list of tables", core.list_schema(_table), "start each entry with a header in double brackets")
NAMES = Shape(
    "a name or a list of names",
    core.no_info_after_validator_function(_as_tuple, _either(_word, core.list_schema(_word))),
)
DURATION = Shape('a duration such as "500ms", "90s" or "1h30m"', _duration(_seconds))
TIME_LIMIT = Shape('a duration above zero, such as "90s" or "1h30m"', _duration(_some_seconds))
AMOUNTS = Shape(
    "a table of numbers, 0 or more",
    core.dict_schema(_text, _either(core.int_schema(ge=0), core.float_schema(ge=0, allow_inf_nan=False))),
    "as in `{ gpu = 1 }`",
)
COMMAND = Shape(
    "a script, or a list of a program and its arguments",
    _either(_word, core.list_schema(_either(_text, core.int_schema(), _number), min_length=1)),
)
PATHS = Shape(
    "a path, a list of paths or a table of them",
    core.definitions_schema(
        _either(_nested_path, core.dict_schema(_text, _nested_path)),
        [core.union_schema([_word, core.list_schema(_nested_path)], mode="left_to_right", ref="path")],
    ),
)
ITEMS = Shape(
    "a list, a table of lists or an expression", _either(_list, _text, core.dict_schema(_text, _either(_list, _text)))
)
