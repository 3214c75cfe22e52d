"""Many small Python calls, side by side and in a chain. make and ninja have no way to call a function."""

from collections.abc import Iterator

from benchmarks import projects
from benchmarks.model import Row, Side, files, result_is, time_ratio
from benchmarks.projects import STEPS, idle, peer

DOIT_MODE = "serial, json"

LOOP = {
    "doit": """\
from doit.tools import run_once
import steps

def double(item):
    return {"number": steps.double(item)}

def task_double():
    for item in range(COUNT):
        yield {"name": str(item), "actions": [(double, [item])], "uptodate": [run_once]}

def task_gather():
    return {
        "actions": [lambda numbers: steps.gather(numbers.values())],
        "getargs": {"numbers": ("double", "number")},
        "targets": ["result.txt"],
    }
""",
    "luigi": """\
import luigi
import steps

class Double(luigi.Task):
    item = luigi.IntParameter()

    def output(self):
        return luigi.LocalTarget(f"out/{self.item}")

    def run(self):
        with self.output().open("w") as file:
            file.write(str(steps.double(self.item)))

class Result(luigi.Task):
    def requires(self):
        return [Double(item) for item in range(COUNT)]

    def output(self):
        return luigi.LocalTarget("result.txt")

    def run(self):
        steps.gather(int(open(target.path).read()) for target in self.input())
""",
    "snakemake": """\
from pathlib import Path
import steps

rule gather:
    input: expand("out/{item}", item=range(COUNT))
    output: "result.txt"
    run: steps.gather(int(Path(path).read_text()) for path in input)

rule double:
    output: "out/{item}"
    run: Path(output[0]).write_text(str(steps.double(int(wildcards.item))))
""",
}

CHAIN = {
    "doit": """\
from doit.tools import run_once
import steps

def increment(number=0):
    return {"number": steps.increment(number)}

def task_step():
    yield {"name": "1", "actions": [increment], "uptodate": [run_once]}
    for link in range(2, COUNT + 1):
        yield {"name": str(link), "actions": [increment], "getargs": {"number": (f"step:{link - 1}", "number")}}

def task_save():
    return {"actions": [steps.save], "getargs": {"number": ("step:COUNT", "number")}, "targets": ["result.txt"]}
""",
    "luigi": """\
import luigi
import steps

class Step(luigi.Task):
    link = luigi.IntParameter()

    def requires(self):
        return Step(self.link - 1) if self.link > 1 else []

    def output(self):
        return luigi.LocalTarget(f"out/{self.link}")

    def run(self):
        number = int(open(self.input().path).read()) if self.link > 1 else 0
        with self.output().open("w") as file:
            file.write(str(steps.increment(number)))

class Result(luigi.Task):
    def requires(self):
        return Step(COUNT)

    def output(self):
        return luigi.LocalTarget("result.txt")

    def run(self):
        steps.save(open(self.input().path).read())
""",
    "snakemake": """\
from pathlib import Path
import steps

rule save:
    input: "out/COUNT"
    output: "result.txt"
    run: steps.save(Path(input[0]).read_text())

rule step:
    input: lambda wildcards: f"out/{int(wildcards.link) - 1}" if wildcards.link != "1" else []
    output: "out/{link}"
    run: Path(output[0]).write_text(str(steps.increment(int(Path(input[0]).read_text()) if input else 0)))
""",
}

FILE_NAMES = {"doit": "dodo.py", "luigi": "flow.py", "snakemake": "Snakefile"}


def rows(shrink: int) -> Iterator[Row]:
    # The name, the size, the speed-up over doit that is required, and those aimed for on a first and an idle run.
    for name, size, required, first_aim, idle_aim in [("calls", 10_000, 2, 4, 5), ("calls-100k", 100_000, 4, 8, 8)]:
        count = size // shrink
        sides = [projects.calls("pipectl", count), *_peers(LOOP, count, projects.sum_of_doubles(count))]
        yield from _first_and_idle(name, f"{count:,} cached calls and a gather", sides, required, first_aim, idle_aim)
    count = 10_000 // shrink
    sides = [projects.chain("pipectl", count), *_peers(CHAIN, count, count)]
    yield from _first_and_idle("chain", f"a chain of {count:,} cached calls", sides, 1 / 1.5, 2, 2)


def _peers(sources: dict[str, str], count: int, expected: int) -> Iterator[Side]:
    for tool, source in sources.items():
        write = files({FILE_NAMES[tool]: source.replace("COUNT", str(count)), "steps.py": STEPS})
        yield peer(tool, write, result_is(expected), DOIT_MODE)


def _first_and_idle(
    name: str, title: str, sides: list[Side], required: float, first_aim: float, idle_aim: float
) -> Iterator[Row]:
    others = [time_ratio(tool, "pipectl") for tool in ("luigi", "snakemake")]
    first, again = (time_ratio("doit", "pipectl", at_least=required, aim=aim) for aim in (first_aim, idle_aim))
    yield Row(f"{name}-first", f"{title}: first run", sides, [first, *others])
    yield Row(f"{name}-idle", f"{title}: nothing to do", idle(sides), [again, *others])
