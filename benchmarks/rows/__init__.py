"""Each module here has a `rows(shrink)` that yields one group of rows, with the amount of work divided by `shrink`."""

import importlib
import pkgutil

from benchmarks.model import Row


def all_rows(shrink: int) -> list[Row]:
    groups = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [row for group in groups for row in group.rows(shrink)]
