"""Run the sides of a row in turn, check their results, and take medians."""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import process, tools
from benchmarks.model import RESULT, Row, Sample, Side

OVER_THE_LIMIT = "over the limit"

Outcomes = dict[str, Sample | str]
"""For each side, its medians or the reason why it has none."""


class Failed(Exception):
    """A side crashed or gave a wrong result."""


class Trial:
    """One side's project on disk."""

    def __init__(self, side: Side, folder: Path) -> None:
        self.side = side
        self.folder = folder
        self.samples: list[Sample] = []
        self.problem: str | None = None
        folder.mkdir(parents=True)
        side.write(folder)
        self._written = set(folder.iterdir())

    def make_history(self) -> None:
        tools.command(self.side.tool)
        for _ in range(self.side.history):
            self._succeed(self.side.history_args or self.side.args)

    def take_sample(self) -> None:
        side = self.side
        if not side.history:
            self._remove_leftovers()
        if side.before:
            side.before(self.folder, self._run)
        result = self.folder / RESULT
        made_at = result.stat().st_mtime_ns if side.idle else None
        os.sync()  # or this run would pay for writing the previous one's files
        sample = self._succeed(side.args, terminal=side.terminal, watch_memory=side.watch_memory)
        if not side.check(self.folder, Path(f"{self.folder}.stdout").read_text(errors="replace")):
            raise Failed("wrong result")
        if side.idle and result.stat().st_mtime_ns != made_at:
            raise Failed("needless rerun")
        self.samples.append(sample)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except process.OverLimit:
            self.problem = OVER_THE_LIMIT
        except tools.Unavailable as reason:
            self.problem = str(reason)
        except (Failed, FileNotFoundError) as reason:
            self.problem = "failed"
            print(f"{self.side.name}: {reason}; see {self.folder}.stderr", file=sys.stderr)

    def outcome(self) -> Sample | str:
        if self.problem:
            return self.problem
        peaks = [sample.peak_bytes for sample in self.samples if sample.peak_bytes]
        return Sample(median(sample.seconds for sample in self.samples), max(peaks, default=None))

    def _run(self, args: Sequence[str], **options: bool) -> tuple[int, Sample]:
        tool = self.side.tool
        return process.run([*tools.command(tool), *args], self.folder, tools.time_limit(tool), **options)

    def _succeed(self, args: Sequence[str], **options: bool) -> Sample:
        status, sample = self._run(args, **options)
        if status:
            raise Failed(f"exit status {status}")
        return sample

    def _remove_leftovers(self) -> None:
        """They are deleted after the row: a file system can be slow to make files just after it has freed many."""
        spent = self.folder.with_name("spent") / f"{self.folder.name}-{len(self.samples)}"
        spent.mkdir(parents=True)
        for path in set(self.folder.iterdir()) - self._written:
            path.rename(spent / path.name)


def measure(row: Row, repeat: int) -> Outcomes:
    root = tools.WORK / "rows" / row.name
    shutil.rmtree(root, ignore_errors=True)
    trials = [Trial(side, root / f"{number}-{side.tool}") for number, side in enumerate(row.sides)]
    time.sleep(2)  # tools distrust the timestamp of a file that was written a moment ago
    # Sides take turns, so that a slow spell of the machine falls on all of them.
    for step in [Trial.make_history, *[Trial.take_sample] * repeat]:
        for trial in trials:
            if not trial.problem:
                with trial.noting_problems():
                    step(trial)
    shutil.rmtree(root / "spent", ignore_errors=True)
    for trial in trials:
        if trial.problem != "failed":
            shutil.rmtree(trial.folder)
    return {trial.side.name: trial.outcome() for trial in trials}
