"""A run as lines of text: what each task did and why, what it printed, and what went wrong."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from pipectl.core.events import (
    BLOCKED,
    CACHED,
    CANCELLED,
    FAILED,
    RAN,
    Activity,
    FailureReport,
    Listener,
    Record,
)
from pipectl.core.problem import Problem
from pipectl.views.annotations import annotate_failure, annotate_problem, defuse, wants_annotations
from pipectl.views.tally import MOST_ITEMS, StageTally, Tally, counted
from pipectl.views.terminal import (
    BOLD,
    CYAN,
    DIM,
    GREEN,
    RED,
    YELLOW,
    clean_output,
    duration,
    number,
    one_line,
    painter,
    plural,
)

if TYPE_CHECKING:
    from pipectl.engine.request import RunResult

STYLES = {RAN: GREEN, "succeeded": GREEN, FAILED: RED, BLOCKED: YELLOW, CANCELLED: YELLOW, "running": CYAN}

_FULL_FAILURES_PER_STAGE = 3
_FULL_FAILURES = 10
_NAMED_FAILURES = 10
_FAILURES_IN_SUMMARY = 5
_NAMED_CACHED = 50
_FEW_LINES = 3  # of output, which a failure repeats even if they stand right above it
_SLOW = 2.0  # seconds after which a task is said to be running
_PROGRESS_INTERVAL = 10.0
_MOST_REASONS = 3
_WIDEST_NAME = 32
_ROOM_FOR_A_KEY = 12


class PlainView(Listener):
    """With `quiet`, it tells only of warnings and failures."""

    def __init__(self, stream: TextIO, quiet: bool = False) -> None:
        self.wants_output = not quiet
        self._stream = stream
        self._quiet = quiet
        self._paint = painter(stream)
        self._annotates = wants_annotations()
        self._tally = Tally()
        self._name_width = 0
        self._untold: dict[str, StageTally] = {}  # large stages with tasks that no line has counted yet
        self._unannounced: dict[str, Sequence[str]] = {}  # running tasks of the other stages, with their reasons
        self._progress_due = time.monotonic() + _PROGRESS_INTERVAL
        self._shown_errors: dict[str, set[str]] = {}  # by stage, those that were reported in full
        self._reports: list[str] = []  # they follow the lines of the tasks that ended with them
        self._on_screen = "", 0  # the task that has just printed, and how many lines
        self._failure_count = self._full_failures = 0
        self._first_failed: list[str] = []  # without those that are allowed to fail
        self._fatal_failures = self._cached_lines = 0
        self._kept: list[Record] | None = None

    def keep_records(self) -> list[Record]:
        """A list that gets every record from now on. Otherwise they are only counted."""
        self._kept = []
        return self._kept

    def run_started(self, run: str, pipeline: str, resumed: bool, earlier_seconds: Mapping[str, float]) -> None:
        if not self._quiet:
            which = f"{'resuming run' if resumed else 'run'} {one_line(run)}"
            self._say(f"{self._paint(BOLD, one_line(pipeline))}: {which}\n")

    def expected(self, stage: str, count: int) -> None:
        if self._quiet:
            return
        tally = self._tally[stage]
        tally.expected += count
        self._fit(len(stage) + (_ROOM_FOR_A_KEY if 1 < tally.expected <= MOST_ITEMS else 0))

    def started(self, name: str, stage: str, reasons: Sequence[str]) -> None:
        if not (self._quiet or self._tally[stage].is_large):
            self._unannounced[name] = reasons

    def activity(self, running: Sequence[Activity]) -> None:
        if self._quiet:
            return
        long_ago = time.time() - _SLOW
        slow = [task.name for task in running if task.started < long_ago and task.name in self._unannounced]
        lines = [self._line("running", name, None, _why(self._unannounced.pop(name))) for name in slow]
        if time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + _PROGRESS_INTERVAL
            for stage in (self._tally[name] for name in dict.fromkeys(task.stage for task in running)):
                if stage.is_large:
                    lines.append(self._line("running", stage.name, None, f"{stage.done:,} of {stage.total:,} done"))
        self._say("".join(lines))

    def output(self, name: str, lines: str) -> None:
        speaker, count = self._on_screen
        self._on_screen = name, lines.count("\n") + 1 + (count if speaker == name else 0)
        mark = self._paint(DIM, f"{one_line(name)} |") + " "
        self._say(mark + clean_output(lines).replace("\n", f"\n{mark}") + "\n")

    def failed(self, report: FailureReport) -> None:
        from pipectl.views.failures import failure_headline, render_failure

        self._failure_count += 1
        if not report.tolerated:
            self._fatal_failures += 1
            if self._fatal_failures <= _FAILURES_IN_SUMMARY:
                self._first_failed.append(one_line(report.name))
        stage = report.name.partition("[")[0]
        shown = self._shown_errors.setdefault(stage, set())
        is_new = report.error not in shown and len(shown) < _FULL_FAILURES_PER_STAGE
        if is_new and self._full_failures < _FULL_FAILURES:
            shown.add(report.error)
            self._full_failures += 1
            just_printed = (
                self._on_screen[0] == report.name and self._on_screen[1] >= len(report.last_lines) > _FEW_LINES
            )
            text = f"\n{render_failure(report._replace(last_lines=()) if just_printed else report, self._paint)}\n"
        elif self._failure_count <= _NAMED_FAILURES:
            has_own_line = stage in self._tally and self._tally[stage].expected and not self._tally[stage].is_large
            text = "" if has_own_line else failure_headline(report, self._paint)
        else:
            return
        self._reports.append(defuse(text) + annotate_failure(report) if self._annotates else text)

    def finished(self, records: Sequence[Record]) -> None:
        if self._kept is not None:
            self._kept += records
        if not self._quiet:
            self._say(self._count(records))
        self._report_failures()

    def _report_failures(self) -> None:
        if self._reports:
            self._write("".join(self._reports))
            self._reports.clear()

    def _count(self, records: Sequence[Record]) -> str:
        """Add the tasks to the tally, and give their lines."""
        lines = []
        tally, unannounced = self._tally, self._unannounced
        for record in records:
            name, stage_name, status, reasons, _, started, seconds, _, _, listed = record
            if unannounced:
                unannounced.pop(name, None)
            if not listed:
                if name == stage_name:
                    lines += self._sum_up(name)
                continue
            stage = tally[stage_name]
            stage.done += 1
            stage.counts[status] = stage.counts.get(status, 0) + 1
            if status == RAN:
                stage.seconds += seconds
                stage.last_end = started + seconds
                if not stage.first_start:
                    stage.first_start, stage.reasons = started, list(reasons)
            if stage.is_large:
                self._untold[stage_name] = stage
            elif status != CACHED:
                lines.append(self._task_line(record))
            elif self._cached_lines <= _NAMED_CACHED:
                self._cached_lines += 1
                is_named = self._cached_lines <= _NAMED_CACHED
                lines.append(self._task_line(record) if is_named else self._line(CACHED, "...", None, ""))
        if lines:
            self._on_screen = "", 0
        return "".join(lines)

    def note(self, text: str, warning: bool = False) -> None:
        if warning or not self._quiet:
            label = self._paint(YELLOW, "warning") if warning else self._paint(CYAN, "note")
            self._say(f"{label}: {clean_output(text)}\n")

    def close(self) -> None:
        """The run is over, however it ended."""
        self._say("".join(map(self._stage_line, self._untold.values())))
        self._untold.clear()
        self._report_failures()

    def conclude(self, result: "RunResult", resume: str | None = None) -> None:
        """The closing summary, after `close`. `resume` is how to go on with a run that did not succeed."""
        paint, lines = self._paint, []
        if result.error:
            lines.append(f"{paint(RED, 'error')}: {clean_output(result.error)}")
        if result.status != "succeeded" or not self._quiet:
            verdict = f"{paint(BOLD, one_line(result.pipeline))} {paint(STYLES[result.status], result.status)}"
            lines.append(f"{verdict} in {duration(result.seconds)}: {counted(result.counts) or 'no tasks'}")
        if self._first_failed:  # their reports may have scrolled away
            more = self._fatal_failures - len(self._first_failed)
            lines.append(f"failed: {', '.join(self._first_failed)}" + (f" and {more:,} more" if more else ""))
        if resume:
            lines.append(f"to continue: {paint(BOLD, one_line(resume))}")
        self._say("".join(f"{line}\n" for line in lines))
        if result.error and self._annotates:
            self._write(annotate_problem(Problem(result.error)))

    def _sum_up(self, ended: str) -> list[str]:
        """The lines for a loop or a called pipeline that has ended, and for the large stages inside it."""
        inside = [name for name in self._untold if name == ended or name.startswith(f"{ended}/")]
        return [self._stage_line(self._untold.pop(name)) for name in inside]

    def _stage_line(self, stage: StageTally) -> str:
        seconds = max(stage.last_end - stage.first_start, 0) if stage.first_start else None
        detail = plural(stage.done, "task") if len(stage.counts) == 1 else counted(stage.counts)
        if stage.reasons:
            detail += f" ({'the first: ' if stage.counts[RAN] > 1 else ''}{_why(stage.reasons)})"
        return self._line(stage.status, stage.name, seconds, detail)

    def _task_line(self, record: Record) -> str:
        details = [] if record.status == CACHED else [_why(record.reasons)]
        if record.error:
            details = [record.error.partition("\n")[0][:200]]
        if record.attempts > 1 and record.status != CACHED:
            details.append(plural(record.attempts, "attempt"))
        if record.metrics:
            details.append(" ".join(f"{name}={number(value)}" for name, value in record.metrics.items()))
        seconds = record.seconds if record.attempts and record.status != CACHED else None
        return self._line(record.status, record.name, seconds, "; ".join(filter(None, details)))

    def _line(self, status: str, name: str, seconds: float | None, detail: str) -> str:
        self._fit(len(name))
        word = self._paint(STYLES.get(status, DIM), f"{status:>9}")
        took = "" if seconds is None else duration(seconds)
        rest = self._paint(DIM, f"{took:>6}  {one_line(detail)}".rstrip())
        return f"{word}  {one_line(name):<{self._name_width}}  {rest}".rstrip() + "\n"

    def _fit(self, width: int) -> None:
        if self._name_width < width <= _WIDEST_NAME:
            self._name_width = width

    def _say(self, text: str) -> None:
        if text:
            self._write(defuse(text) if self._annotates else text)

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _why(reasons: Sequence[str]) -> str:
    more = len(reasons) - _MOST_REASONS
    return "; ".join([*reasons[:_MOST_REASONS], f"{more} more"] if more > 1 else reasons)
