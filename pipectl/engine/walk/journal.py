"""What has happened in a run. The listener hears of a task only once its record is stored."""

from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from pipectl.core.events import FAILED, RAN, FailureReport, Listener, Record
from pipectl.engine.node import Node

_LARGEST_BATCH = 2000
_MOST_FAILURES = 100
_stage_and_status = itemgetter(1, 2, 9)


class Journal:
    def __init__(self, listener: Listener, store: Callable[[list[tuple[Any, ...]]], None]) -> None:
        self.records: list[tuple[Any, ...]] = []  # not told yet; a Record's fields
        self.reports: list[FailureReport] = []
        self.expected: Counter[str] = Counter()
        self._listener = listener
        self._store = store
        self._tally: Counter[tuple[str, str, bool]] = Counter()
        self._seconds: dict[str, float] = {}
        self._spans: dict[str, tuple[float, float]] = {}
        self._metrics: Counter[str] = Counter()
        self._failures: list[tuple[Any, ...]] = []

    def expect(self, stage: str, count: int) -> None:
        if count:
            self.expected[stage] += count
            self._listener.expected(stage, count)

    def record_unrun(self, node: Node, status: str, reason: str) -> None:
        """For a task with no attempt, whose record is not the status that its dependents see."""
        self.records.append((node.name, node.label, status, (reason,), 0, 0.0, 0.0, None, None, True))

    def retract(self, stage: str, status: str, metrics: Any) -> None:
        """A finished task is to run again."""
        self._tally[stage, status, True] -= 1
        self._metrics.subtract(metrics or {})
        self._listener.expected(stage, 1)

    def flush(self, commit: Callable[[], None]) -> None:
        records, reports, self.records, self.reports = self.records, self.reports, [], []
        for start in range(0, len(records), _LARGEST_BATCH):
            self._store(records[start : start + _LARGEST_BATCH])
        commit()
        self._tally.update(map(_stage_and_status, records))
        for record in records:
            _, _, _, _, attempts, _, _, metrics, error, _ = record
            if attempts or metrics or error:
                self._take_in(record)
        for report in reports:
            self._listener.failed(report)
        if records:
            self._listener.finished([tuple.__new__(Record, record) for record in records])

    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for (_, status, listed), count in self._tally.items():
            counts[status] += count * listed
        return dict(+counts)

    def progress(self) -> dict[str, Any]:
        by_stage: dict[str, dict[str, int]] = {}
        for (stage, status, listed), count in self._tally.items():
            if listed and count:
                by_stage.setdefault(stage, {})[status] = count
        seconds = {stage: total / max(self._tally[stage, RAN, True], 1) for stage, total in self._seconds.items()}
        return {
            "stage_counts": by_stage,
            "stage_seconds": seconds,
            "stage_spans": self._spans,
            "failures": self._failures,
            "metrics": dict(self._metrics),
        }

    def _take_in(self, record: tuple[Any, ...]) -> None:
        _, stage, status, _, attempts, started, seconds, metrics, _, listed = record
        if metrics and listed:
            self._metrics.update(metrics)
        if status == FAILED and listed and len(self._failures) < _MOST_FAILURES:
            self._failures.append(record)
        if attempts:
            if status == RAN:
                self._seconds[stage] = self._seconds.get(stage, 0) + seconds
            first, last = self._spans.get(stage) or (started, 0)
            self._spans[stage] = (first if first < started else started, max(last, started + seconds))
