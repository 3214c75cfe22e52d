"""The price of knowing that nothing has changed: a large input, a large project, and start-up alone."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.model import Row, Side, files, result_is, time_ratio
from benchmarks.projects import GATHER, idle, loop, peer, pipectl, sum_of_doubles

MIB = 2**20

SIZE_SPEC = """\
[stages.size]
run = "wc -c < input.bin > result.txt"
inputs = ["input.bin"]
outputs = ["result.txt"]
"""

SIZE_DODO = """\
def task_size():
    return {"actions": ["wc -c < input.bin > result.txt"], "file_dep": ["input.bin"], "targets": ["result.txt"]}
"""

BARE_TYPER = """\
import typer

def main(name: str = "nobody"):
    print(name)

typer.run(main)
"""


def rows(shrink: int) -> Iterator[Row]:
    tiny = pipectl("pipectl", SIZE_SPEC, 1, {"input.bin": "x"})
    typer = Side("bare typer", "python", ["bare.py"], files({"bare.py": BARE_TYPER}), lambda _, out: out == "nobody\n")
    sides = [*idle([tiny]), replace(typer, history=1)]
    yield Row("one-stage", "one cached stage", sides, [time_ratio("pipectl", "bare typer", at_most=1.3, aim=1)])

    # Of the peers, only doit reads the content of a large input.
    mebibytes = 2048 // shrink
    title = f"one stage with a {mebibytes:,} MiB input"
    sides = [_large_input("pipectl", {"pipeline.toml": SIZE_SPEC}, mebibytes)]
    sides.append(_large_input("doit", {"dodo.py": SIZE_DODO}, mebibytes))
    targets = [time_ratio("doit", "pipectl", at_least=5, aim=10)]
    yield Row("input-new", f"{title}: new", sides, targets)
    yield Row("input-touched", f"{title}: touched", [replace(side, before=_touch) for side in idle(sides)], targets)
    # Reading the input again would at least double the time of a run whose input is one byte.
    sides = idle([*sides, replace(tiny, name="one byte")])
    targets = [time_ratio("pipectl", "one byte", at_most=1.2), time_ratio("doit", "pipectl")]
    yield Row("input-unchanged", f"{title}: unchanged", sides, targets)

    count = 1000 // shrink
    sides = idle([_modules("many modules", count), _modules("one module", 1)])
    title = f"calls that reach {count:,} modules: nothing to do"
    yield Row("modules", title, sides, [time_ratio("many modules", "one module", at_most=1.3)])


def _large_input(tool: str, texts: dict[str, str], mebibytes: int) -> Side:
    def write_input(folder: Path) -> None:
        block = os.urandom(MIB)
        with (folder / "input.bin").open("wb") as file:
            file.writelines([block] * mebibytes)

    return peer(tool, files(texts, write_input), result_is(mebibytes * MIB), "serial, json")


def _touch(folder: Path, _run: object) -> None:
    (folder / "input.bin").touch()


def _modules(name: str, count: int) -> Side:
    """Modules of 20 functions that import each other as a binary tree, so the stage's function reaches them all."""
    unused = "".join(f"def scale{factor}(number):\n    return number * {factor}\n\n" for factor in range(19))
    texts = {"library/__init__.py": ""}
    for number in range(count):
        children = [f"part{child}" for child in (2 * number + 1, 2 * number + 2) if child < count]
        imports = "".join(f"from library import {child}\n" for child in children)
        size = " + ".join(["1", *(f"{child}.size()" for child in children)])
        texts[f"library/part{number}.py"] = f"{imports}\n{unused}def size():\n    return {size}\n"
    texts["entry.py"] = "from library import part0\n\ndef work(item):\n    return 2 * item * part0.size()\n"
    spec = loop(10, action='call = "entry:work"\ncache = true') + GATHER
    return pipectl(name, spec, sum_of_doubles(10) * count, texts)
