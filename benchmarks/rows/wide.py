"""Other commands and shapes of work, each at two sizes, to show any cost that grows faster than the work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.model import Row, Side, Target, files
from benchmarks.projects import GATHER, calls, chain, loop, numbered_inputs, pipectl, sum_of_doubles
from benchmarks.tools import RUN

FOLDER = """\
[stages.count]
run = "ls in | wc -l > result.txt"
inputs = ["in/"]
outputs = ["result.txt"]
"""

FOLLOWER = """
[stages.numbers]
follows = "first"
call = "steps:increment"
args.number = "${{ stages.first.value }}"
cache = true
"""

GATE = """
[stages.gate]
run = "test -e open"
after = ["numbers"]

[[edges]]
from = "gate"
to = "gather"
"""

NEEDS_BASH = 'run = "if [[ -n ${{ item }} ]]; then echo $(( 2 * ${{ item }} )); fi"\ncapture = "json"'

CHATTY = """\
def talk(item, lines):
    for line in range(lines):
        print("line", line, "of task", item)
    return lines
"""


def _validate(name: str, count: int) -> Side:
    # The exit status is the whole result.
    return replace(chain(name, count), args=["validate", "pipeline.toml"], check=lambda *_: True)


def _plan(name: str, count: int) -> Side:
    return replace(calls(name, count), args=["plan"], check=lambda _, stdout: "gather" in stdout)


def _plan_idle(name: str, count: int) -> Side:
    return replace(calls(name, count), args=["plan", "--check"], history=1, history_args=RUN["pipectl"], idle=True)


def _resume(name: str, count: int) -> Side:
    def fail_then_mend(folder: Path, run: Callable[[Sequence[str]], object]) -> None:
        run(RUN["pipectl"])
        (folder / "open").touch()

    side = pipectl(name, loop(count, action='call = "steps:double"') + GATE + GATHER, sum_of_doubles(count))
    return replace(side, args=["resume"], before=fail_then_mend)


def _stages(name: str, count: int) -> Side:
    spec = "".join(f'[stages.s{n}]\ncall = "steps:double"\nargs.item = {n}\ncache = true\n' for n in range(count))
    values = ", ".join(f'"${{{{ stages.s{n}.value }}}}"' for n in range(count))
    return pipectl(name, f"{spec}{GATHER}args.numbers = [{values}]\n", sum_of_doubles(count))


def _folder(name: str, count: int) -> Side:
    side = pipectl(name, FOLDER, count)
    return replace(side, write=files({}, side.write, numbered_inputs(count)))


def _folder_idle(name: str, count: int) -> Side:
    return replace(_folder(name, count), history=1, idle=True)


def _follows(name: str, count: int) -> Side:
    return pipectl(name, loop(count, "first") + FOLLOWER + GATHER, sum_of_doubles(count) + count)


def _bash(name: str, count: int) -> Side:
    return pipectl(name, loop(count, action=NEEDS_BASH) + GATHER, sum_of_doubles(count))


def _printing_calls(name: str, count: int) -> Side:
    spec = loop(10, action=f'call = "chatty:talk"\nargs.lines = {count // 10}') + GATHER
    return pipectl(name, spec, count // 10 * 10, {"chatty.py": CHATTY})


def _printing_command(name: str, count: int) -> Side:
    return pipectl(name, f'stages.talk.run = "seq {count}; echo done > result.txt"\n', "done")


# The name, what is counted, the larger size, and the side. Called pipelines and generators are in nesting.py.
CASES = [
    ("validate", "stages: `validate`", 10_000, _validate),
    ("plan", "calls: `plan` before any run", 100_000, _plan),
    ("plan-idle", "calls: `plan` with nothing to do", 100_000, _plan_idle),
    ("resume", "finished calls: `resume`", 100_000, _resume),
    ("stages", "independent stages: first run", 10_000, _stages),
    ("folder", "files in a folder input: first run", 100_000, _folder),
    ("folder-idle", "files in a folder input: nothing to do", 100_000, _folder_idle),
    ("follows", "calls, each with a follower", 50_000, _follows),
    ("bash", "commands that need bash", 10_000, _bash),
    ("print-calls", "lines printed by ten calls", 1_000_000, _printing_calls),
    ("print-command", "lines printed by one command", 10_000_000, _printing_command),
]


def rows(shrink: int) -> Iterator[Row]:
    for name, counted, size, make_side in CASES:
        count = size // shrink
        small, large = (make_side(f"{number:,}", number) for number in (count // 10, count))
        growth = Target(
            "time for each, large / small", [large.name, small.name], lambda a, b: a.seconds / b.seconds / 10
        )
        yield Row(f"wide-{name}", f"{small.name} and {large.name} {counted}", [small, large], [growth])
