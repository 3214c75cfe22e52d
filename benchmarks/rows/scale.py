"""Growth in tasks, history, cores and the size of a value."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.model import Row, Target, time_ratio
from benchmarks.projects import GATHER, calls, loop, pipectl

BUSY = """\
def count_odd(item, limit):
    return sum(number % 2 for number in range(limit))
"""

ARRAY = """\
from array import array

def make(mebibytes):
    return array("B", [1]) * (mebibytes * 2**20)

def measure(make):
    return [len(make) // 2**20]
"""

ARRAY_STAGES = """
[stages]
make.call = "arrays:make"
numbers.call = "arrays:measure"
"""


def rows(shrink: int) -> Iterator[Row]:
    yield _tasks(1_000_000 // shrink)
    yield _history(1000 // shrink)
    yield _cores(100_000_000 // shrink)
    yield _array(1024 // shrink)


def _tasks(count: int) -> Row:
    small, large = (replace(calls(f"{size:,}", size), watch_memory=True) for size in (count // 10, count))
    growth = Target(
        "time per task, large / small", [large.name, small.name], lambda a, b: a.seconds / b.seconds / 10, at_most=1.3
    )
    memory = Target(
        "memory per task",
        [large.name],
        lambda run: run.peak_bytes and run.peak_bytes / count / 1000,
        " KB",
        at_most=1.5,
    )
    return Row("scale", f"{small.name} and {large.name} cached calls: first run", [small, large], [growth, memory])


def _history(runs: int) -> Row:
    sides = [replace(calls("late", 100), history=runs, idle=True), replace(calls("tenth", 100), history=9, idle=True)]
    title = f"100 cached calls after {runs:,} runs, and after 9"
    return Row("history", title, sides, [time_ratio("late", "tenth", at_most=1.1, aim=1)])


def _cores(limit: int) -> Row:
    spec = loop(2, action=f'call = "busy:count_odd"\nargs.limit = {limit}') + GATHER
    two = pipectl("2 jobs", spec, 2 * (limit // 2), {"busy.py": BUSY})
    sides = [replace(two, name="1 job", args=["run", "-j", "1"]), two]
    return Row("cores", "two CPU-bound calls", sides, [time_ratio("1 job", "2 jobs", at_least=1.8)])


def _array(mebibytes: int) -> Row:
    large, small = (
        replace(
            pipectl(name, f"params.mebibytes = {size}{ARRAY_STAGES}{GATHER}", size, {"arrays.py": ARRAY}),
            watch_memory=True,
        )
        for name, size in (("large", mebibytes), ("1 MiB", 1))
    )
    share = Target(
        "share of it in the scheduler",
        [large.name, small.name],
        lambda a, b: a.peak_bytes and b.peak_bytes and 100 * (a.peak_bytes - b.peak_bytes) / (mebibytes * 2**20),
        "%",
        at_most=5,
    )
    return Row("array", f"a {mebibytes:,} MiB array passed between two calls", [large, small], [share])
