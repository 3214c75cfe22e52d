"""The commands that read every task of a large run, where each task has printed something."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.model import Row, Side, time_ratio
from benchmarks.projects import GATHER, STEPS, idle, loop, pipectl, sum_of_doubles

TALKATIVE = STEPS.replace("    return 2 * item", "    print(item)\n    return 2 * item")


def rows(shrink: int) -> Iterator[Row]:
    count = 100_000 // shrink
    run = pipectl("idle rerun", loop(count) + GATHER, sum_of_doubles(count), {"steps.py": TALKATIVE})

    def looking(command: str, check: Callable[[Path, str], bool]) -> Side:
        """After two runs, so that each log has to be found in the run that made the result."""
        return replace(run, name=command, args=command.split(), check=check, history=2, history_args=run.args)

    sides = [
        looking("status --json", lambda _, stdout: len(json.loads(stdout)["tasks"]) == count + 1),
        looking("logs", lambda _, stdout: stdout.count("\n") == count),
        looking("report -o run.html", lambda folder, _: f"numbers[{count - 1}]" in (folder / "run.html").read_text()),
    ]
    most = {"status": 1, "logs": 1, "report": 3}
    targets = [time_ratio(side.name, run.name, at_most=most[side.args[0]]) for side in sides]
    yield Row("inspect-all", f"reading all of a run of {count:,} calls that print", [*idle([run]), *sides], targets)
