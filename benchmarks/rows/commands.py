"""Many `cp` commands, each tracked by its own files, and a gather."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.model import RESULT, Row, Side, files, time_ratio
from benchmarks.projects import idle, numbered_inputs, peer
from benchmarks.tools import DOIT_MODES

DOIT_FIRST_MODE = "threads, json"
DOIT_LATER_MODE = "serial, json"

SPEC = """\
[stages.copy]
foreach = "${{ glob('in/*.txt') }}"
run = "cp ${{ inputs }} ${{ outputs }}"
inputs = ["${{ item }}"]
outputs = ["out/${{ item.name }}"]

[stages.gather]
run = "cat out/*.txt > result.txt"
inputs = ["out/*.txt"]
outputs = ["result.txt"]
"""

DODO = """\
import os

NAMES = sorted(os.listdir("in"))
os.makedirs("out", exist_ok=True)

def task_copy():
    for name in NAMES:
        source, copy = f"in/{name}", f"out/{name}"
        yield {"name": name, "actions": [["cp", source, copy]], "file_dep": [source], "targets": [copy]}

def task_gather():
    copies = [f"out/{name}" for name in NAMES]
    return {"actions": ["cat out/*.txt > result.txt"], "file_dep": copies, "targets": ["result.txt"]}
"""

LUIGI = """\
import os
import subprocess
import luigi

class Copy(luigi.Task):
    name = luigi.Parameter()

    def output(self):
        return luigi.LocalTarget(f"out/{self.name}")

    def run(self):
        self.output().makedirs()
        subprocess.run(["cp", f"in/{self.name}", self.output().path], check=True)

class Result(luigi.Task):
    def requires(self):
        return [Copy(name) for name in os.listdir("in")]

    def output(self):
        return luigi.LocalTarget("result.txt")

    def run(self):
        subprocess.run("cat out/*.txt > result.txt", shell=True, check=True)
"""

SNAKEFILE = """\
rule gather:
    input: expand("out/{name}.txt", name=glob_wildcards("in/{name}.txt").name)
    output: "result.txt"
    shell: "cat out/*.txt > result.txt"

rule copy:
    input: "in/{name}.txt"
    output: "out/{name}.txt"
    shell: "cp {input} {output}"
"""

MAKEFILE = """\
result.txt: $(patsubst in/%,out/%,$(wildcard in/*.txt))
\tcat out/*.txt > $@

out/%.txt: in/%.txt | out
\tcp $< $@

out:
\tmkdir $@
"""


def rows(shrink: int) -> Iterator[Row]:
    count = 10_000 // shrink
    title = f"{count:,} `cp` commands and a gather"
    sides = _sides(count)
    python_peers = [time_ratio(tool, "pipectl") for tool in ("luigi", "snakemake")]
    targets = [
        time_ratio("doit", "pipectl", at_least=1.7, aim=2),
        time_ratio("pipectl", "ninja", at_most=1),
        time_ratio("pipectl", "make", aim=1.2),
    ]
    yield Row("cp-first", f"{title}: first run", sides, targets + python_peers)

    sides = [replace(side, args=DOIT_MODES[DOIT_LATER_MODE]) if side.tool == "doit" else side for side in sides]
    targets = [
        time_ratio("doit", "pipectl", at_least=2, aim=4),
        time_ratio("pipectl", "ninja"),
        time_ratio("pipectl", "make"),
        *python_peers,
    ]
    yield Row("cp-idle", f"{title}: nothing to do", idle(sides), targets)
    # Luigi asks only whether an output exists, so it would miss the edit.
    edited = [replace(side, history=1, before=_edit_one_input) for side in sides if side.tool != "luigi"]
    yield Row("cp-edited", f"{title}: one input edited", edited, targets)


def _sides(count: int) -> list[Side]:
    inputs = numbered_inputs(count)
    writers = {
        "pipectl": files({"pipeline.toml": SPEC}, inputs),
        "doit": files({"dodo.py": DODO}, inputs),
        "luigi": files({"flow.py": LUIGI}, inputs),
        "snakemake": files({"Snakefile": SNAKEFILE}, inputs),
        "make": files({"Makefile": MAKEFILE}, inputs),
        "ninja": files({}, inputs, _write_ninja_file),
    }
    return [peer(tool, write, _holds_every_input, DOIT_FIRST_MODE) for tool, write in writers.items()]


def _write_ninja_file(folder: Path) -> None:
    names = sorted(path.name for path in folder.glob("in/*"))
    lines = ["rule copy", "  command = cp $in $out", "rule gather", "  command = cat out/*.txt > $out"]
    lines += [f"build out/{name}: copy in/{name}" for name in names]
    lines.append("build result.txt: gather " + " ".join(f"out/{name}" for name in names))
    (folder / "build.ninja").write_text("\n".join(lines) + "\n")


def _edit_one_input(folder: Path, _run: object) -> None:
    with (folder / "in/000000.txt").open("a") as file:
        file.write("edited\n")


def _holds_every_input(folder: Path, _stdout: str) -> bool:
    return (folder / RESULT).read_text() == "".join(path.read_text() for path in sorted(folder.glob("in/*")))
