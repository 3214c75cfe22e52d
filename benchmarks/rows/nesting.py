"""A task inside a called pipeline or a generator, against a plain loop item."""

from collections.abc import Iterator

from benchmarks.model import Row, Sample, Target, time_ratio
from benchmarks.projects import GATHER, calls, loop, pipectl, sum_of_doubles

CALLS_ONE_PIPELINE = '[stages.numbers]\npipeline = "inner.toml"\n'
LOOP_VALUE = 'pipeline.value = "${{ stages.numbers.value }}"\n'

CALLS_A_PIPELINE_PER_ROW = 'pipeline = "inner.toml"\nparams.number = "${{ item }}"'
ONE_CALL = """\
pipeline.value = "${{ stages.double.value }}"
params.number = 0

[stages.double]
call = "steps:double"
args.item = "${{ params.number }}"
cache = true
"""

CALLS_A_GENERATOR = '[stages.numbers]\ncall = "flow:doubles"\ncache = true\n'
GENERATOR = """\
from pipectl import call
from steps import double

def doubles(count):
    futures = []
    for item in range(count):
        futures.append((yield call(double, item)))
    return futures
"""


def rows(shrink: int) -> Iterator[Row]:
    for name, size in (("nested-1k", 1000), ("nested-10k", 10_000)):
        count = size // shrink
        projects = {
            "called pipeline": (CALLS_ONE_PIPELINE, {"inner.toml": LOOP_VALUE + loop(count)}),
            "pipeline per row": (loop(count, action=CALLS_A_PIPELINE_PER_ROW), {"inner.toml": ONE_CALL}),
            "generator": (f"{CALLS_A_GENERATOR}args.count = {count}\n", {"flow.py": GENERATOR}),
        }
        sides = [calls("one item", 1), calls("loop", count)]
        sides += [pipectl(kind, spec + GATHER, sum_of_doubles(count), more) for kind, (spec, more) in projects.items()]
        targets = [time_ratio(kind, "loop", at_most=3) for kind in projects]
        targets += [Target(f"{kind} / loop, less start-up", [kind, "loop", "one item"], _net) for kind in projects]
        yield Row(name, f"{count:,} cached calls: first run", sides, targets)


def _net(nested: Sample, plain: Sample, start_up: Sample) -> float | None:
    if plain.seconds <= start_up.seconds:
        return None
    return (nested.seconds - start_up.seconds) / (plain.seconds - start_up.seconds)
