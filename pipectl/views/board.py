"""The lines at the foot of the live view: a bar for each unfinished stage, its running tasks, and the whole run."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from pipectl.core.events import FAILED, Activity
from pipectl.views.forecast import share_done, stage_time_left
from pipectl.views.tally import StageTally
from pipectl.views.terminal import BOLD, CYAN, DIM, GREEN, RED, YELLOW, cells, duration, one_line, plural

Line = list[tuple[str, str]]  # pieces, each a style and a text

_MOST_LINES = 16
_MOST_WAITING = 4
_WORTH_A_LINE = 0.5  # seconds; shorter tasks would only flicker


class Progress(NamedTuple):
    pipeline: str
    stages: Mapping[str, StageTally]  # those that are unfinished
    running: Mapping[str, Sequence[Activity]]  # for each active stage
    earlier: Mapping[str, float]
    done: int
    total: int
    failed: int
    seconds: float
    left: float | None
    stops: int  # how often the run was asked to stop


class Board:
    def __init__(self, progress: Progress, columns: int, rows: int, now: float, unicode: bool) -> None:
        self._progress = progress
        self._now = now
        self._room = max(min(rows - 4, _MOST_LINES), 0)
        self._widest_name = max(columns // 3, 8)
        self._bar_width = min(columns // 5, 40) if columns >= 60 else 0
        self._full, self._empty = "━─" if unicode else "#-"

    def lines(self) -> list[Line]:
        progress = self._progress
        active = [stage for name in progress.running if (stage := progress.stages.get(name))]
        others = (stage for name, stage in progress.stages.items() if name not in progress.running)
        shown = [*active, *islice(others, _MOST_WAITING)][: max(self._room - 1, 0)]
        spare = self._room - 1 - len(shown)
        rows: list[tuple[str, str, Line]] = []
        for stage in shown:
            tasks = progress.running.get(stage.name, ())
            rows.append((BOLD if stage.name in progress.running else DIM, stage.name, self._about_stage(stage, tasks)))
            slow = [task for task in tasks if task.name != stage.name and self._now - task.started >= _WORTH_A_LINE]
            for task in slow[: max(spare // len(active), 1) if slow and spare > 0 else 0]:
                rows.append(("", f"  {task.name}", self._about_task(task)))
                spare -= 1
        names = [_shortened(one_line(name), self._widest_name) for _, name, _ in rows]
        # Widths come in steps, so that the bars do not jump with every name.
        width = -(-max(map(cells, names), default=0) // 8) * 8
        lines = [
            [(style, f"  {name}{' ' * (width - cells(name))}  "), *rest]
            for name, (style, _, rest) in zip(names, rows, strict=True)
        ]
        if self._room and (hidden := len(progress.stages) - len(shown)):
            lines.append([(DIM, f"  and {plural(hidden, 'more stage')}")])
        return [*lines, self._about_run()]

    def _about_stage(self, stage: StageTally, tasks: Sequence[Activity]) -> Line:
        if not (tasks or stage.done):
            return [(DIM, "waiting" if stage.total == 1 else f"waiting, {plural(stage.total, 'task')}")]
        if stage.total == 1 and tasks and tasks[0].name == stage.name:
            line = self._about_task(tasks[0])
        else:
            line = [*self._bar(stage.done / stage.total, GREEN), ("", f"{stage.done:,}/{stage.total:,}")]
            line += _failures(stage.counts.get(FAILED, 0))
        if stage.name in self._progress.running:
            line += _time_left(stage_time_left(stage, tasks, self._progress.earlier.get(stage.name), self._now))
        return line

    def _about_task(self, task: Activity) -> Line:
        spent = (DIM, duration(max(self._now - task.started, 0)))
        if (share := share_done(task)) is not None:
            return [*self._bar(share, CYAN), ("", f"{share:.0%}  "), spent]
        return [(CYAN, "running  "), ("", "" if task.done is None else f"{task.done:,.10g} done  "), spent]

    def _about_run(self) -> Line:
        progress = self._progress
        if progress.stops:
            return [(YELLOW, "stopping; Ctrl-C again ends everything at once" if progress.stops == 1 else "stopping")]
        return [
            (BOLD, _shortened(one_line(progress.pipeline), self._widest_name)),
            ("", f"  {progress.done:,}/{max(progress.total, progress.done):,} tasks"),
            *_failures(progress.failed),
            (DIM, f"  {duration(progress.seconds)}"),
            *_time_left(progress.left),
        ]

    def _bar(self, share: float, style: str) -> Line:
        full, gap = int(share * self._bar_width), "  " if self._bar_width else ""
        return [(style, self._full * full), (DIM, self._empty * (self._bar_width - full)), ("", gap)]


def _failures(count: int) -> Line:
    return [(RED, f"  {count:,} failed")] if count else []


def _time_left(seconds: float | None) -> Line:
    if seconds is None or seconds < 1:
        return []
    return [(DIM, f"  about {f'{seconds:.0f}s' if seconds < 59.5 else duration(seconds)} left")]


def _shortened(name: str, width: int) -> str:
    """Both ends are kept, because a stage's items differ in theirs."""
    keep = (width - 2) // 2
    while cells(name) > width:
        name, keep = f"{name[:keep]}..{name[-keep:]}", keep - 1
    return name
