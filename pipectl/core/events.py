"""What a run tells those who watch it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

RAN = "ran"
CACHED = "cached"
FAILED = "failed"
SKIPPED = "skipped"
BLOCKED = "blocked"
CANCELLED = "cancelled"
MAYBE = "maybe"  # in a plan only: it depends on a result that is not there yet

SUCCEEDED = frozenset((RAN, CACHED))


class Record(NamedTuple):
    """How one task ended. In a plan, `ran` means that it would run."""

    name: str
    stage: str  # the name without item keys and generator calls: `each/sort` for `each[north]/sort`
    status: str
    reasons: Sequence[str]
    attempts: int
    started: float  # seconds since the epoch
    seconds: float
    metrics: Mapping[str, float] | None
    error: str | None
    listed: bool  # False for a loop or a called pipeline that was opened: its tasks stand for it


class FailureReport(NamedTuple):
    name: str
    error: str
    command: str | None
    traceback: str | None
    last_lines: Sequence[str]
    log: str | None
    tolerated: bool  # by `allow_failure`
    file: str  # where the stage is written
    line: int | None


class Activity(NamedTuple):
    """A task that is running."""

    name: str
    stage: str
    started: float
    done: float | None
    total: float | None


class Listener:
    """Hears a run. Every text has had its secrets masked, and nothing is announced before it is safely stored."""

    wants_output = False

    def run_started(self, run: str, pipeline: str, resumed: bool, earlier_seconds: Mapping[str, float]) -> None:
        """`earlier_seconds` is each stage's mean time for a task that ran, as far as earlier runs tell."""

    def expected(self, stage: str, count: int) -> None:
        """The stage has `count` more tasks than was known. It is negative when a stage opens into others."""

    def started(self, name: str, stage: str, reasons: Sequence[str]) -> None:
        """Said only for the first task of a batch; the others are too short to watch."""

    def activity(self, running: Sequence[Activity]) -> None:
        """Said several times a second while tasks run."""

    def output(self, name: str, lines: str) -> None:
        """Whole lines that a task printed, without the last newline."""

    def failed(self, report: FailureReport) -> None: ...

    def finished(self, records: Sequence[Record]) -> None: ...

    def note(self, text: str, warning: bool = False) -> None: ...
