"""Where the class of a value is defined, when a run's specs are in several folders."""

import os
from collections.abc import Iterable

from pipectl.core.problem import TaskError
from pipectl.engine.values import Stored, Value
from pipectl.spec.source import shown_path


def home_of(module: str, value: Value, receiver: str, roots: Iterable[str]) -> str:
    """The folder to import `module` from. Raises TaskError if the receiver's folder has a namesake."""
    top = module.partition(".")[0]
    maker = value.maker.step.stage.root if isinstance(value, Stored) and value.maker else receiver
    home = next((root for root in (maker, receiver, *roots) if _has_module(root, top)), receiver)
    if home != receiver and _has_module(receiver, top):
        message = f"it takes {value.describe()} from {shown_path(home)}, and has a module `{top}` of its own"
        raise TaskError(message, "pass plain data, or move the class to a module with another name")
    return home


def _has_module(root: str, name: str) -> bool:
    return os.path.isfile(f"{root}/{name}.py") or os.path.isdir(f"{root}/{name}")
