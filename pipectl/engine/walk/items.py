"""The items of a loop, and their names."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pipectl.core.data import Opaque
from pipectl.core.problem import TaskError
from pipectl.engine.tasks.names import Names
from pipectl.engine.values import hashed, spell
from pipectl.graph.nesting import MOST_TASKS, too_many
from pipectl.lang.template import Template, to_text
from pipectl.lang.text import describe, not_plain

_LONGEST_KEY = 100


def list_items(foreach: Template, names: Names) -> Sequence[Any]:
    value = foreach.render(names)
    if not isinstance(value, dict):
        return _as_list(value, "`foreach`")
    axes = [_as_list(axis, f"`{name}` in `foreach`") for name, axis in value.items()]
    if (count := math.prod(map(len, axes))) > MOST_TASKS:
        raise too_many(count)
    return [dict(zip(value, row, strict=True)) for row in itertools.product(*axes)] if axes else []


def item_keys(items: Sequence[Any], key: Template | None, names: Names) -> list[str]:
    """What goes between the brackets of each item's name."""
    if key:
        contents = []
        for names["item"] in items:
            contents.append(key.render(names))
        items = contents
    keys = [str(item) if type(item) is int and -1e18 < item < 1e18 else _key(item, names) for item in items]
    if len(taken := set(keys)) < len(keys):
        seen: Counter[str] = Counter()
        for position, text in enumerate(keys):
            seen[text] += 1
            if seen[text] > 1:
                while (numbered := f"{text}#{seen[text]}") in taken:
                    seen[text] += 1
                keys[position] = numbered
    return keys


def _as_list(value: Any, what: str) -> Sequence[Any]:
    if isinstance(value, list | tuple | range):
        return value
    if isinstance(value, set | frozenset):
        raise TaskError(f"{what} gives a set, which has no order", "use `sorted(...)`")
    if isinstance(value, Opaque):
        raise not_plain(value, "loop over")
    hint = 'for a command\'s output, use `capture = "lines"`' if isinstance(value, str) else None
    raise TaskError(f"{what} must give a list, but it gives {describe(value)}", hint)


def _key(item: Any, names: Names) -> str:
    text = names.context.secrets.mask(_content(item))
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text if len(text) <= _LONGEST_KEY else f"{text[: _LONGEST_KEY - 13]}...{hashed(text)[:10]}"


def _content(item: Any) -> str:
    if isinstance(item, str):
        return str(item)
    if isinstance(item, dict):
        return ",".join([f"{name}={_content(entry)}" for name, entry in item.items()])
    if isinstance(item, list | tuple):
        return ",".join(map(_content, item))
    if item is None or (isinstance(item, Opaque | int) and not isinstance(item, bool)):
        return spell(item)
    return to_text(item)
