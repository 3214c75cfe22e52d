"""The live view, and the commands that look at a large run afterwards."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.model import Row, Side, time_ratio
from benchmarks.projects import GATHER, STEPS, calls, idle, loop, pipectl, sum_of_doubles

LAST_WORDS = "all gathered"


def rows(shrink: int) -> Iterator[Row]:
    count = 10_000 // shrink
    plain = calls("plain", count)
    sides = [replace(plain, name="live", terminal=True), plain]
    title = f"{count:,} calls on a terminal, and into a file"
    yield Row("live-view", title, sides, [time_ratio("live", "plain", at_most=1.1)])

    count = 100_000 // shrink
    steps = f"{STEPS}    print({LAST_WORDS!r})\n"
    run = pipectl("idle rerun", loop(count) + GATHER, sum_of_doubles(count), {"steps.py": steps})

    def after_the_run(args: list[str], check: Callable[[Path, str], bool]) -> Side:
        return replace(run, name=args[0], args=args, check=check, history=1, history_args=run.args)

    sides = [
        *idle([run]),
        after_the_run(["status"], lambda _, stdout: "succeeded" in stdout),
        after_the_run(["logs", "pipeline.toml", "gather"], lambda _, stdout: LAST_WORDS in stdout),
        after_the_run(["report", "-o", "run.html"], lambda folder, _: "gather" in (folder / "run.html").read_text()),
    ]
    targets = [time_ratio(name, run.name, at_most=most) for name, most in (("status", 1), ("logs", 1), ("report", 3))]
    yield Row("inspect", f"looking at a run of {count:,} calls", sides, targets)
