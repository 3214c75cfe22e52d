"""Any value as JSON-ready data, for printing. It runs in a worker, where the value's classes can be imported."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def to_plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str, datetime.timedelta):
        return value
    if isinstance(value, enum.Enum):
        return to_plain(value.value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "columns") and hasattr(value, "to_dict") and not hasattr(value, "to_dicts"):
        return to_plain(_with_labels(value).to_dict("records"))
    for method in ("_asdict", "model_dump", "to_dicts", "to_dict", "tolist", "isoformat"):
        if not isinstance(value, type) and callable(getattr(value, method, None)):
            return to_plain(getattr(value, method)())
    if isinstance(value, dict):
        return {key if type(key) in (int, bool) else str(key): to_plain(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [to_plain(entry) for entry in value]
    return str(value)


def _with_labels(frame: Any) -> Any:
    """A pandas index that does more than number the rows is data, such as the keys of a `groupby`."""
    index: Any = getattr(frame, "index", None)
    if not hasattr(index, "names") or (index.names == [None] and index.dtype.kind == "i"):
        return frame
    return frame.reset_index([level for level, name in enumerate(index.names) if name not in frame.columns])
