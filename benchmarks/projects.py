"""The projects and sides that several groups of rows share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.model import Side, files, result_is
from benchmarks.tools import DOIT_MODES, RUN

STEPS = """\
from pathlib import Path

def double(item):
    return 2 * item

def increment(number):
    return number + 1

def save(number):
    Path("result.txt").write_text(str(number))

def gather(numbers):
    save(sum(numbers))
"""

GATHER = """
[stages.gather]
call = "steps:gather"
outputs = ["result.txt"]
cache = true
"""


def loop(count: int, stage: str = "numbers", action: str = 'call = "steps:double"\ncache = true') -> str:
    return f'[stages.{stage}]\nforeach = "${{{{ range({count}) }}}}"\n{action}\n'


def sum_of_doubles(count: int) -> int:
    return count * (count - 1)


def pipectl(name: str, spec: str, expected: object, others: Mapping[str, str] | None = None) -> Side:
    """A first run of this spec, which has STEPS and the other files beside it."""
    texts = {"pipeline.toml": spec, "steps.py": STEPS, **(others or {})}
    return Side(name, "pipectl", RUN["pipectl"], files(texts), result_is(expected))


def calls(name: str, count: int) -> Side:
    """A loop of cached calls, and a gather."""
    return pipectl(name, loop(count) + GATHER, sum_of_doubles(count))


def chain(name: str, count: int) -> Side:
    """A spec of many stages, each of which takes the value of the one before."""
    arguments = ["0", *(f'"${{{{ stages.s{number}.value }}}}"' for number in range(count))]
    spec = "[defaults]\ncache = true\n" + "".join(
        f'[stages.s{number}]\ncall = "steps:increment"\nargs.number = {arguments[number]}\n' for number in range(count)
    )
    spec += f'[stages.save]\ncall = "steps:save"\nargs.number = {arguments[-1]}\noutputs = ["result.txt"]\n'
    return pipectl(name, spec, count)


def numbered_inputs(count: int) -> Callable[[Path], None]:
    return lambda folder: files({f"in/{number:06}.txt": f"{number}\n" for number in range(count)})(folder)


def peer(tool: str, write: Callable[[Path], None], check: Callable[[Path, str], bool], doit_mode: str = "") -> Side:
    return Side(tool, tool, DOIT_MODES[doit_mode] if tool == "doit" else RUN[tool], write, check)


def idle(sides: Iterable[Side]) -> list[Side]:
    """The same sides once their work is done."""
    return [replace(side, history=1, idle=True) for side in sides]
