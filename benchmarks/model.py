"""What a row of the benchmark is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

RESULT = "result.txt"


@dataclass(frozen=True)
class Side:
    """One way of doing a row's work: a project in a folder of its own, and a command to time there."""

    name: str
    tool: str
    args: Sequence[str]
    write: Callable[[Path], None]
    check: Callable[[Path, str], bool]
    """Is the result right, given the folder and the command's standard output?"""
    history: int = 0
    """Untimed runs to make first. With none, every timed run starts from the project as it was written."""
    history_args: Sequence[str] | None = None
    """The arguments of those runs, if they are not `args`."""
    before: Callable[[Path, Callable[[Sequence[str]], object]], None] | None = None
    """Called ahead of each timed run, with the folder and a function that runs the tool there."""
    idle: bool = False
    """The timed run should find nothing to do, so it may not write the result again."""
    terminal: bool = False
    watch_memory: bool = False


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Target:
    """A figure worked out from the samples of some sides. Without a bound it is only shown."""

    label: str
    sides: Sequence[str]
    figure: Callable[..., float | None]
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    aim: float | None = None

    def is_met(self, figure: float) -> bool:
        return (self.at_least is None or figure >= self.at_least) and (self.at_most is None or figure <= self.at_most)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    sides: Sequence[Side]
    targets: Sequence[Target]


def time_ratio(side: str, other: str, **bounds: float) -> Target:
    return Target(f"{side} / {other}", [side, other], lambda a, b: a.seconds / b.seconds, "x", **bounds)


def files(texts: Mapping[str, str], *more: Callable[[Path], None]) -> Callable[[Path], None]:
    """A `Side.write` that writes these texts, then calls the other writers."""

    def write(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        for write_more in more:
            write_more(folder)

    return write


def result_is(expected: object) -> Callable[[Path, str], bool]:
    return lambda folder, _: (folder / RESULT).read_text().strip() == str(expected)
