"""What a task's own code may say to pipectl."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PROGRESS_INTERVAL = 0.1


class Abort(Exception):
    """Fail the task at once, whatever its `retries`."""


class Current:
    """The task that this process is running."""

    metrics: dict[str, float] | None = None
    send_progress: Callable[[float, float | None], None] | None = None  # None outside a worker
    progress_due = 0.0


def report(**numbers: float) -> None:
    """Record metrics of this task, such as `report(rows_read=8)`. A later value replaces an earlier one."""
    checked = {name: _number(name, value) for name, value in numbers.items()}
    if Current.send_progress:
        Current.metrics = {**(Current.metrics or {}), **checked}
    elif path := os.environ.get("PIPECTL_REPORT"):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in checked.items())


def progress(done: float, total: float | None = None) -> None:
    """Say how far this task has come. Cheap enough for an inner loop."""
    if Current.send_progress and ((now := time.monotonic()) >= Current.progress_due or done == total):
        Current.progress_due = now + _PROGRESS_INTERVAL
        Current.send_progress(_number("done", done), None if total is None else _number("total", total))


def _number(name: str, value: float) -> float:
    """`value` as a built-in number, which NumPy's are not."""
    if not hasattr(value, "__float__") or isinstance(value, str):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    float(value)  # refuses an integer too large to be shown or summed
    return int(value) if hasattr(value, "__index__") else float(value)
