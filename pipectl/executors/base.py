"""What the engine asks of an executor, and what an executor reports back."""

import os
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pipectl.executors.reactor import Reactor

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure, Outcome

# Jobs of a batch that have not started this long after it began go back to the queue.
LEASE_SECONDS = 0.1
MOST_IN_BACKGROUND = 64  # tasks with `wait = false` at once, unless there are more job slots than that


class WorkerKind(NamedTuple):
    """Workers of one kind are interchangeable. All commands share the kind with no root."""

    root: str | None = None  # the folder that modules are imported from
    python: str | None = None
    # Set before the interpreter starts, because modules and native libraries read variables as they load.
    variables: tuple[tuple[str, str], ...] = ()


def interpreter(root: str, python: str | None) -> str | None:
    """A stage's `python` as a worker is started with it. A bare name is left to be found on PATH."""
    return os.path.join(root, os.path.expanduser(python)) if python and "/" in python else python


class Site(NamedTuple):
    """What an executor needs to know of the run."""

    reactor: Reactor
    values: str
    scratch: str
    secrets: list[bytes]  # grows when a called pipeline has secrets of its own
    tasks_lock: int  # a descriptor to hold open for as long as any task may be running
    stop_at_failure: bool
    mirror: str = ""  # on a machine that cannot see the project: the folder that stands for `/`


class Batch(Protocol):
    """Jobs that one worker runs in order. Its methods are called on the scheduler's thread."""

    kind: WorkerKind
    jobs: list[Any]
    expected_seconds: float
    cpus: int  # none in the background

    # What a worker on another machine must have to do the same as one here.
    @property
    def uses_files(self) -> bool: ...

    @property
    def value_files(self) -> set[str]:
        """The digests of the values on the shelf that the jobs read."""

    @property
    def code_files(self) -> set[str]: ...

    @property
    def code_parts(self) -> dict[str, str]: ...

    @property
    def variables(self) -> set[str]: ...

    def began(self) -> None: ...

    def output(self, data: bytes) -> None:
        """The current job printed this."""

    def progress(self, done: float, total: float | None) -> None: ...

    def finished(self, outcome: "Outcome") -> None:
        """The current job is over, and the next one is current."""

    def revoke(self) -> None:
        """No job after the current one will ever start."""

    def ended(self, failure: "Failure | None" = None) -> None:
        """The last report: none of the batch is running. `failure` befell the current job; the rest never started."""


class Executor(Protocol):
    batch_seconds: float  # how much work makes the trip to a worker worth its cost

    @property
    def slots(self) -> int:
        """How many job slots there are at the moment."""

    def start(self, batch: Batch) -> None: ...

    def stop(self, batch: Batch, failure: "Failure") -> None:
        """End the batch's processes, politely at first, then report `ended(failure)`.

        It may do nothing if the current job has just finished. The engine asks again while there is cause.
        """

    def hurry(self) -> None:
        """From now on, kill without asking first."""

    def close(self) -> list["Failure"]:
        """Let the workers go. Gives what went wrong as they left their shared values."""
