"""What a caller asks of the engine, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple


class Request(NamedTuple):
    params: Mapping[str, Any] = {}  # text from a command line, or Python values
    targets: Sequence[str] = ()
    printed: Sequence[str] = ()  # targets whose values are wanted
    force: Sequence[str] = ()
    force_all: bool = False
    replaced: Mapping[str, Any] = {}  # --set: a stage, and the value to use in its place
    fail_fast: bool = False
    jobs: int | None = None
    executor: str | None = None
    modules: Sequence[str] = ()
    import_folders: Sequence[str] = ()  # absolute; where modules are found after the spec's folder
    config_file: str | None = None
    profile: str | None = None
    state_dir: str | None = None
    owns_state: bool = False  # that folder is this pipeline's, wherever its spec lies, as a deployment's is
    today: date | None = None  # for a scheduled run, the day that it was due
    run_id: str | None = None  # the ID to give a new run, or the run to resume
    shows_objects: bool = True  # a worker turns a result that is not plain data into JSON; else it is only named


class RunResult(NamedTuple):
    """How a run or a plan ended. Its tasks were told to the listener. All but `load` is masked, JSON-ready data."""

    run: str | None  # None for a plan
    pipeline: str
    status: str  # succeeded, failed or cancelled
    params: dict[str, Any]
    has_value: bool  # the pipeline has a `value`, it was asked for, and it could be worked out
    value: Any
    values: dict[str, Any]  # of the `printed` stages that succeeded
    counts: dict[str, int]  # listed tasks by status
    seconds: float
    error: str | None  # what failed the run, if it was not a task
    signal: int | None  # what cancelled it
    # The Python value of a stage, or with None of the pipeline, unpickled in this process. Raises KeyError for a
    # stage that did not succeed.
    load: Callable[[str | None], Any]


class Control:
    """Cancels a run from outside. Safe from any thread and from a signal handler, also before the run begins."""

    def __init__(self) -> None:
        self.signals: list[int] = []
        self.wake: Callable[[], object] = bool

    def cancel(self, signal: int) -> None:
        """The first call ends tasks politely and runs `finally`. A second ends everything at once."""
        self.signals.append(signal)
        self.wake()
