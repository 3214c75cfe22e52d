"""Validate, plan, run and resume pipelines described in TOML."""

from pipectl.worker.task import Abort, progress, report

# Every worker imports this module, so the rest loads on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pipectl.api import Result, run
    from pipectl.core.problem import ProblemError
    from pipectl.worker.generators import Future, call

__version__ = "0.1.0"
__all__ = ["Abort", "Future", "ProblemError", "Result", "call", "progress", "report", "run"]

_HOMES = {
    "Future": "worker.generators",
    "call": "worker.generators",
    "ProblemError": "core.problem",
    "Result": "api",
    "run": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipectl' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"pipectl.{_HOMES[name]}"), name)
