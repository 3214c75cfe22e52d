"""How far each stage of a run has come. It counts tasks and keeps none, so a million cost no more than one."""

from collections.abc import Mapping

from pipectl.core.events import BLOCKED, CACHED, CANCELLED, FAILED, RAN, SKIPPED

STATUSES = (RAN, CACHED, SKIPPED, FAILED, BLOCKED, CANCELLED)
MOST_ITEMS = 20  # a stage with more tasks than this is told of as a whole


class StageTally:
    __slots__ = ("counts", "done", "expected", "first_start", "last_end", "name", "reasons", "seconds")

    def __init__(self, name: str) -> None:
        self.name = name
        self.expected = self.done = 0
        self.counts: dict[str, int] = {}
        self.reasons: list[str] = []  # why the first of its tasks ran
        self.seconds = 0.0  # of the tasks that ran, added up
        self.first_start = self.last_end = 0.0

    @property
    def total(self) -> int:
        return max(self.expected, self.done)

    @property
    def is_large(self) -> bool:
        return self.expected > MOST_ITEMS or self.done > MOST_ITEMS

    @property
    def status(self) -> str:
        """The one word for all of its finished tasks."""
        return next((each for each in (FAILED, CANCELLED, BLOCKED, RAN, CACHED) if each in self.counts), SKIPPED)


class Tally(dict[str, StageTally]):
    """By stage, in the order in which they became known."""

    def __missing__(self, name: str) -> StageTally:
        stage = self[name] = StageTally(name)
        return stage


def counted(counts: Mapping[str, int]) -> str:
    """As in `3 ran, 1,200 cached`."""
    return ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts.get(status))
