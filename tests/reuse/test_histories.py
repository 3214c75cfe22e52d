"""The one rule: after any history of edits and failures, an incremental run ends as a clean run does.

PIPECTL_TEST_HISTORIES=200 tries that many seeds, with longer histories; `100-200` tries that range.
"""

import json
import os
import random
import re
import shutil
from collections import Counter

import pytest

from .generated import FOLDERS, random_pipeline, rewire, source_files

_FIRST, _, _LAST = os.environ.get("PIPECTL_TEST_HISTORIES", "").rpartition("-")
SEEDS = range(int(_FIRST or 0), int(_LAST or 4))
ROUNDS = 10 if _LAST else 7
SUCCEEDED = ("ran", "cached")
ACTIONS = {"ran": "run", "cached": "cached", "skipped": "skip"}


class History:
    def __init__(self, seed, make_project):
        self.rng = random.Random(seed)
        self.pipeline = random_pipeline(self.rng, 9)
        self.stages = {stage.name: stage for stage in self.pipeline.all_stages()}
        self.project, self.clean, self.outside = map(make_project, ("project", "clean", "outside"))
        self.size = self.remark = 1
        self.variables = {"OUTSIDE": str(self.outside.root), "COLOUR": "red", "FLAVOUR": "salt"}
        self.forced = []
        self.deck = []  # of edits, so that a short history has each kind
        self.last_seen = {}  # by label: the digest of what the task saw when it was last done
        self.handwritten = []  # texts that somebody put into outputs
        for folder in FOLDERS:
            for name in ("one", "linked", "many/a", "many/x"):
                self.project.write(f"{folder}data/{name}.txt", "aaaaaa\n")
            self.project.write(f"{folder}data/rows.csv", "name,weight\nx,1\ny,1\n")
            (self.project.root / f"{folder}data/link.txt").symlink_to("linked.txt")

    def command(self, command, *args, project=None, traps=()):
        """Gives the document, the labels of the tasks that began, and what those that were done saw."""
        self.outside.write("trace", "")
        self.outside.write("traps", " ".join(traps))
        if command != "resume":
            args += (f"--size={self.size}", *(f"--print={stage.name}" for stage in self.pipeline.stages))
        done = (project or self.project).cli(command, *args, "--json", env=self.variables, status=None)
        assert done.returncode in (0, 1) and "internal error" not in done.stderr, done.stderr
        document = json.loads(done.stdout)
        trace = [line.split() for line in self.outside.read("trace").splitlines()]
        began = [words[1] for words in trace if words[0] == "began"]
        assert len(began) == len(set(began)), "a task ran twice in one run"
        return document, set(began), {words[1]: words[2] for words in trace if words[0] == "done"}

    def stage_of(self, label):
        return self.stages[label.split("/")[-2]]

    def expect_rerun(self, stage):
        names = {stage.name, *(inner.name for inner in (stage.inner.all_stages() if stage.inner else ()))}
        self.last_seen = {
            label: seen for label, seen in self.last_seen.items() if self.stage_of(label).name not in names
        }

    def write_sources(self):
        for name, text in source_files(self.pipeline, self.remark).items():
            if not self.project.exists(name) or self.project.read(name) != text:
                self.project.write(name, text)

    def other_than(self, present, choices):
        return self.rng.choice([choice for choice in choices if choice != present])

    def any_stage(self):
        self.expect_rerun(stage := self.rng.choice(list(self.stages.values())))
        return stage

    def any_data(self, pattern):
        folder = self.rng.choice(["", *(pipeline.folder for pipeline in self.pipeline.pipelines())])
        return self.rng.choice(sorted((self.project.root / folder / "data").glob(pattern)))

    def any_output(self):
        if not (paths := sorted(self.project.root.glob("out/**/*.txt"))):
            return None
        path = self.rng.choice(paths)
        self.expect_rerun(self.stages[next(part for part in reversed(path.parts) if part in self.stages)])
        return path

    def edit_input(self):
        """It keeps its size and its time."""
        path = self.any_data("**/*.txt")
        before = path.stat()
        path.write_text(self.other_than(path.read_text(), ["aaaaaa\n", "bbbbbb\n", "cccccc\n"] * 3 + ["poison\n"]))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit_folder(self):
        path = self.any_data("many") / f"{self.rng.choice('xyz')}.txt"
        path.unlink() if path.exists() else path.write_text("aaaaaa\n")

    def edit_table(self):
        names = self.rng.sample("xyz", self.rng.randrange(4))
        rows = [f"{name},{self.rng.choice([1, 1, 2, 2, 3, 'poison'])}\n" for name in names]
        self.any_data("rows.csv").write_text("name,weight\n" + "".join(rows))

    def edit_parameter(self):
        self.size = self.other_than(self.size, [1, 2, 3])

    def edit_variable(self):
        name = self.rng.choice(["COLOUR", "FLAVOUR"])
        self.variables[name] = self.other_than(self.variables[name], ["red", "salt"])

    def edit_code(self):
        for _ in range(4):
            self.any_stage().constant ^= 1

    def edit_argument(self):
        self.any_stage().word ^= 1

    def edit_list(self):
        for stage in self.stages.values():
            if isinstance(stage.foreach, list):
                stage.foreach = self.rng.sample("xyz", self.rng.randrange(4))

    def edit_wiring(self):
        stage = self.any_stage()
        siblings = next(pipeline.stages for pipeline in self.pipeline.pipelines() if stage in pipeline.stages)
        rewire(self.rng, stage, siblings[: siblings.index(stage)])

    def edit_output(self):
        if path := self.any_output():
            if path.stem.isdigit() and path.parent.name not in self.stages and self.rng.random() < 0.5:
                path = path.with_name("stray.txt")
            if not (path.exists() and path.read_text() in self.handwritten):
                self.handwritten.append(f"handwritten {len(self.handwritten)}")
                path.write_text(self.handwritten[-1])

    def edit_by_deleting_output(self):
        if (path := self.any_output()) and path.read_text() not in self.handwritten:
            path.unlink()

    def edit_by_forcing(self):
        self.expect_rerun(stage := self.rng.choice(self.pipeline.stages))
        self.forced.append(f"--force={stage.name}")

    def edit_remarks(self):
        self.remark += 1

    def edit_by_moving(self):
        """As a CI cache does, with new times and inodes."""
        old = self.project.root
        self.project.root = old.with_name(f"{old.name}+")
        shutil.copytree(old, self.project.root, symlinks=True, copy_function=shutil.copy)
        shutil.rmtree(old)

    def edit_by_running_a_part(self):
        self.write_sources()
        self.outside.write("traps", "")
        stage = self.rng.choice(self.pipeline.stages)
        self.project.cli("run", f"--target={stage.name}", "--size=3", env=self.variables, status=None)
        self.last_seen.clear()

    def edit(self, count, without=()):
        names = [name for name in dir(self) if name.startswith("edit_") and name not in without]
        for _ in range(count):
            if not set(self.deck) & set(names):
                self.deck += self.rng.sample([*names, "edit_input", "edit_input"], len(names) + 2)
            self.deck.remove(name := next(name for name in self.deck if name in names))
            print(name)
            getattr(self, name)()
        self.write_sources()

    def run_clean(self):
        shutil.rmtree(self.clean.root)
        shutil.copytree(self.project.root, self.clean.root, True, shutil.ignore_patterns(".pipectl", "out"))
        return self.command("run", project=self.clean)

    def check_reruns(self, done):
        """A cached task does not run to see the very things that it saw last time."""
        for label, seen in done.items():
            if self.stage_of(label).is_cached and self.reruns_only_for_what_it_sees(label):
                assert self.last_seen.get(label) != seen, f"{label} ran for nothing"
        self.last_seen |= done

    def check_files(self):
        texts = {path: path.read_text() for path in self.project.root.rglob("*.txt") if path.is_file()}
        assert not [path for path, text in texts.items() if "partial" in text and ".pipectl" not in path.parts]
        assert set(self.handwritten) <= set(texts.values()), "somebody's edit was destroyed"

    def check_against_clean(self, document, clean):
        assert outcomes(document) == outcomes(clean)
        assert (document["values"], document["status"]) == (clean["values"], clean["status"])
        for path in self.clean.root.glob("out/**/*.txt"):
            twin = self.project.root / path.relative_to(self.clean.root)
            assert twin.read_text() == path.read_text(), twin
            if path.parent.name not in self.stages:  # a folder that is an output
                assert os.listdir(twin.parent) == [path.name]

    def play_round(self, edits):
        self.forced = []
        self.edit(edits)
        clean, _, everything = self.run_clean()
        share = self.rng.choice([0, 0, 0.1, 0.3])
        traps = [label for label in sorted(everything) if self.rng.random() < share]
        print("traps", traps, self.forced, self.size, self.variables)

        plan, began, _ = self.command("plan", *self.forced)
        assert not began
        document, began, done = self.command("run", *self.forced, traps=traps)
        trapped = began.intersection(traps)
        check_plan(plan, document)
        self.check_reruns(done)
        self.check_files()

        if trapped or (document["status"] == "failed" and self.rng.random() < 0.5):
            resumes = document["status"] == "failed"
            if self.rng.random() < 0.3:
                self.edit(1, ["edit_parameter", "edit_by_forcing", "edit_by_running_a_part"])
                (clean, _, everything), done = self.run_clean(), {}
            print("resume" if resumes else "run")
            document, _, again = self.command("resume" if resumes else "run")
            for label, seen in again.items() if resumes else ():
                if self.reruns_only_for_what_it_sees(label):
                    assert done.get(label) != seen, f"{label} had finished, and was repeated"
            self.last_seen |= again
            self.check_files()
        self.check_against_clean(document, clean)

        second, began, done = self.command("run")
        self.check_against_clean(second, clean)
        failed = {label.partition(":")[0] for label in began - done.keys()}
        for label in done:
            stage = self.stage_of(label)
            assert not stage.is_cached or (stage.output and label.partition(":")[0] in failed), f"{label} ran again"
        assert {label for label in everything if not self.stage_of(label).is_cached} <= began
        self.last_seen |= done

    def reruns_only_for_what_it_sees(self, label):
        """An edge counts too, as do a generator's inputs for its calls and the calls' code for its outputs."""
        stage = self.stage_of(label)
        has_edge = any(self.stages[part].handles for part in label.split("/") if part in self.stages)
        return not has_edge and not (stage.action == "generator" and (stage.output or ":" in label))


def outcomes(document):
    """Calls count for their generator's weight, since those of one with outputs are not listed while it is cached."""
    weights = Counter()
    for task in document["tasks"]:
        weights[re.sub(r"/\w+_(call|inner)\b.*|/return$", "", task["name"])] += task["metrics"].get("weight", 0)
    return {
        task["name"]: weights[task["name"]] if task["status"] in SUCCEEDED else task["status"]
        for task in document["tasks"]
        if task["name"] in weights
    }


def check_plan(plan, run):
    outcome = {task["name"]: ACTIONS.get(task["status"], task["status"]) for task in run["tasks"]}
    assert all(task["reasons"] for task in run["tasks"] if task["status"] == "ran")
    verdicts = {(task["action"], outcome.get(task["name"])): task for task in plan["tasks"]}
    wrong = {(action, became): task for (action, became), task in verdicts.items() if action not in (became, "maybe")}
    # A plan cannot foresee that a failure sets a handler going, or blocks a task whose result is there.
    if "failed" not in outcome.values():
        assert not wrong, str(wrong)
    elif not any(action == "skip" or (action == "cached" and became != "run") for action, became in wrong):
        assert ("cached", "run") not in wrong


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incremental_run_ends_as_a_clean_run_does(make_project, seed):
    history = History(seed, make_project)
    for number in range(ROUNDS):
        print("round", number)
        history.play_round(edits=history.rng.randint(2, 4) if number else 0)
