"""What a run would do, or what `accept` did, as a table. A large loop gives a few examples and a count."""

from collections.abc import Callable, Mapping, Sequence
from typing import TextIO

from pipectl.core.events import RAN, Record
from pipectl.views.annotations import defuse, wants_annotations
from pipectl.views.documents import action_of, reasons_of
from pipectl.views.tally import MOST_ITEMS
from pipectl.views.terminal import CYAN, DIM, GREEN, YELLOW, one_line, painter, plural

_STYLES = {"run": GREEN, "accepted": GREEN, "maybe": YELLOW, "skipped": CYAN}
_PLAN_WORDS = {"run": "to run", "maybe": "may run", "cached": "cached", "skip": "to skip"}
_EXAMPLES = 5
_WIDEST_NAME = 40

Row = tuple[str, str, Sequence[str]]  # what is done, to what, and why


class _Group:
    """The tasks of one stage to which the same is done."""

    __slots__ = ("count", "first")

    def __init__(self) -> None:
        self.count = 0
        self.first: list[Record] = []


class TaskTable:
    def __init__(self, word_for: Callable[[Record], str] = action_of) -> None:
        self._word_for = word_for
        self._stages: dict[str, dict[str, _Group]] = {}

    def add(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.listed:
                groups = self._stages.setdefault(record.stage, {})
                word = self._word_for(record)
                group = groups.get(word) or groups.setdefault(word, _Group())
                group.count += 1
                if group.count <= MOST_ITEMS:
                    group.first.append(record)

    def has_undeclared(self) -> bool:
        """Whether a stage runs every time only because it does not say what it reads and writes."""
        firsts = (group.first[0] for groups in self._stages.values() for group in groups.values())
        return any(reason.startswith("not cached: it runs") for record in firsts for reason in record.reasons)

    def counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for groups in self._stages.values():
            for word, group in groups.items():
                counts[word] = counts.get(word, 0) + group.count
        return counts

    def write(self, stream: TextIO, without: Sequence[str] = ()) -> None:
        paint = painter(stream)
        rows = [
            (word, one_line(name), reasons)
            for stage, groups in self._stages.items()
            for each, group in groups.items()
            if each not in without
            for word, name, reasons in _rows(stage, each, group)
        ]
        word_width = max((len(word) for word, _, _ in rows), default=0)
        name_width = max((len(name) for _, name, _ in rows if len(name) <= _WIDEST_NAME), default=0)
        next_reason = "\n" + " " * (word_width + name_width + 4)
        for word, name, reasons in rows:
            why = next_reason.join(map(one_line, reasons))
            line = f"{paint(_STYLES.get(word, DIM), f'{word:<{word_width}}')}  {name:<{name_width}}  {why}".rstrip()
            stream.write(f"{defuse(line) if wants_annotations() else line}\n")


def _rows(stage: str, word: str, group: _Group) -> list[Row]:
    if group.count <= MOST_ITEMS:
        return [(word, record.name, reasons_of(record)) for record in group.first]
    if word == "cached":
        return [(word, stage, [plural(group.count, "task")])]
    examples: list[Row] = [(word, record.name, reasons_of(record)) for record in group.first[:_EXAMPLES]]
    return [*examples, (word, stage, [f"and {group.count - _EXAMPLES:,} more tasks, which --json lists"])]


def acceptance_of(record: Record) -> str:
    return "accepted" if record.status == RAN else record.status


def plan_summary(counts: Mapping[str, int]) -> str:
    told = ", ".join(f"{counts[action]:,} {words}" for action, words in _PLAN_WORDS.items() if action in counts)
    if "run" in counts or "maybe" in counts:
        return told
    return f"nothing to run: {told or 'no tasks'}"
