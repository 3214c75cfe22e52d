"""A run on a terminal: the plain view's lines, above a board that is redrawn in place.

It moves the cursor itself, because importing rich's live display would add over a tenth to a short run. It changes
no mode of the terminal, so there is nothing to restore after `kill -9`.
"""

import os
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TextIO

from pipectl.core.events import Activity, Record
from pipectl.views.plain import PlainView
from pipectl.views.tally import StageTally
from pipectl.views.terminal import cells, cropped

_FIRST_FRAME = 0.3  # seconds; a run that is over by then shows no board
_FRAME = 0.1
_STILL_ACTIVE = 1.0
_SUSPENSION = 1.0
_FORECAST_INTERVAL = 1.0  # a forecast looks at every unfinished stage


class LiveView(PlainView):
    """A thread of its own draws, so the clock moves and a flood of output costs one redraw a frame."""

    def __init__(self, stream: TextIO, signals: Sequence[int] = ()) -> None:
        super().__init__(stream)
        self._signals = signals
        self._pipeline = ""
        self._earlier: Mapping[str, float] = {}
        self._began = self._forecast_due = time.monotonic()
        self._left: float | None = None
        self._unfinished: dict[str, StageTally] = {}
        self._running: Sequence[Activity] = ()
        self._advanced: dict[str, float] = {}  # when the stages that are under way last finished a task
        self._done = self._total = 0
        self._drawn: list[int] = []  # the width of each line of the board that is on the screen
        self._held: list[str] = []  # what goes above the board with the next frame
        self._lock = threading.RLock()
        self._closed = threading.Event()

    def run_started(self, run: str, pipeline: str, resumed: bool, earlier_seconds: Mapping[str, float]) -> None:
        super().run_started(run, pipeline, resumed, earlier_seconds)
        self._pipeline, self._earlier = pipeline, earlier_seconds
        threading.Thread(target=self._keep_drawing, name="live view", daemon=True).start()

    def expected(self, stage: str, count: int) -> None:
        with self._lock:
            super().expected(stage, count)
            self._total += count
            self._sort_out(stage)

    def activity(self, running: Sequence[Activity]) -> None:
        self._running = list(running)

    def finished(self, records: Sequence[Record]) -> None:
        with self._lock:
            before = {name: self._tally[name].done for name in {record.stage for record in records}}
            super().finished(records)
            for name, done in before.items():
                self._done += self._tally[name].done - done
                self._advanced[name] = time.monotonic()
                self._sort_out(name)
            if self._running:
                ended = {record.name for record in records}
                self._running = [task for task in self._running if task.name not in ended]

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._drawn:
                self._replace_board("", [], self._size()[0])
            super().close()

    def _sort_out(self, name: str) -> None:
        stage = self._tally[name]
        if stage.done < stage.expected:
            self._unfinished[name] = stage
        else:
            self._unfinished.pop(name, None)
            self._advanced.pop(name, None)

    def _write(self, text: str) -> None:
        with self._lock:
            if self._drawn:
                self._held.append(text)
            else:
                super()._write(text)

    def _keep_drawing(self) -> None:
        # A signal that came to this thread would not wake the main one.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
        pause = _FIRST_FRAME
        while True:
            idle_since = _idle_clock()
            self._closed.wait(pause)
            pause, was_suspended = _FRAME, _idle_clock() - idle_since > _SUSPENSION
            with self._lock:
                if self._closed.is_set():
                    return
                if was_suspended:  # the shell has written below the board since Ctrl-Z
                    self._drawn = []
                self._draw()

    def _draw(self) -> None:
        columns, rows = self._size()
        if self._in_background():  # the screen is the shell's now
            self._drawn = []
            self._replace_board("", [], columns)
            return
        board, widths = ["\n"], [0]
        for line in self._board(columns, rows):
            room = columns - 1
            for style, text in line:
                text = cropped(text, room)
                room -= cells(text)
                board.append(self._paint(style, text))
            board.append("\n")
            widths.append(columns - 1 - room)
        self._replace_board("".join(board), widths, columns)

    def _board(self, columns: int, rows: int) -> list[list[tuple[str, str]]]:
        from pipectl.views.board import Board, Progress
        from pipectl.views.forecast import run_time_left

        now, clock = time.time(), time.monotonic()
        # Very short tasks are seldom caught running.
        self._advanced = {name: then for name, then in self._advanced.items() if clock - then < _STILL_ACTIVE}
        running: dict[str, list[Activity]] = {name: [] for name in self._advanced}
        for task in sorted(self._running, key=lambda task: task.started):
            running.setdefault(task.stage, []).append(task)
        if clock >= self._forecast_due:
            self._forecast_due = clock + _FORECAST_INTERVAL
            self._left = run_time_left(self._unfinished.values(), running, self._earlier, now)
        progress = Progress(
            pipeline=self._pipeline,
            stages=self._unfinished,
            running=dict(sorted(running.items())),
            earlier=self._earlier,
            done=self._done,
            total=self._total,
            failed=self._failure_count,
            seconds=clock - self._began,
            left=self._left,
            stops=len(self._signals),
        )
        return Board(progress, columns, rows, now, unicode=self._stream.encoding.lower().startswith("utf")).lines()

    def _replace_board(self, board: str, widths: list[int], columns: int) -> None:
        # A window that was made narrower has wrapped the old lines.
        height = sum(max(-(-width // columns), 1) for width in self._drawn)
        # The blank first line is spared: erasing from the top of the screen would add it all to tmux's history.
        erase = f"\r\x1b[{height - 1}A\x1b[J\x1b[A" if height else ""
        text, self._held, self._drawn = "".join([erase, *self._held, board]), [], widths
        if text:
            super()._write(text)

    def _size(self) -> tuple[int, int]:
        try:
            columns, rows = os.get_terminal_size(self._stream.fileno())
        except OSError:  # the terminal has hung up
            columns = rows = 0
        return columns or 80, rows or 24

    def _in_background(self) -> bool:
        try:
            return os.tcgetpgrp(self._stream.fileno()) not in (0, os.getpgrp())
        except OSError:  # it is not this process's controlling terminal
            return False


def _idle_clock() -> float:
    """It stands still while this process computes."""
    return time.monotonic() - time.process_time()
