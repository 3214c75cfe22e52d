"""Kill pipectl or its workers at random moments, resume until done, and compare with a run that was left alone.

CHAOS_KILLS=1000 makes a long round, and CHAOS_SEED picks other victims and moments.
"""

import json
import os
import random
import re
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

STEPS = """
    import contextlib, time
    from pipectl import call

    def _note(name):
        with open("trail", "a") as trail: print(name, file=trail)

    def _write(path, text):
        with open(path, "w") as file:
            file.write("begin "); file.flush(); time.sleep(0.01); file.write(f"{text} end")

    @contextlib.contextmanager
    def connection(): yield 7

    def measure(item, connection, text, size):
        _note(f"measure[{item}]")
        _write(size, len(text.read_text()) * connection)

    def square(item): _note(f"square[{item}]"); return item * item
    def quick(item): _note(f"quick[{item}]"); return item + 1
    def large(square): _note("large"); return square * 1000

    def double(number): _note("chain/double"); time.sleep(0.01); return number * 2
    def negate(number): _note("chain/negate"); time.sleep(0.01); return -number
    def chain(large): return (yield call(negate, (yield call(double, sum(large)))))

    def bundle(folder, chain):
        for name in "ab": yield call(_write, folder / name, chain)
"""
PIPELINE = """
    pipeline.value = "${{ [stages.quick.value, stages.chain.value, stages.inner.value, stages.join.value] }}"
    pipeline.finally = ["tidy"]
    params.version.type = "int"
    params.token = { type = "string", secret = true, env = "API_TOKEN" }
    stages.connection = { call = "steps:connection", store = false }
    stages.square = { call = "steps:square", foreach = "${{ range(params.version, params.version + 15) }}" }
    stages.quick = { call = "steps:quick", foreach = "${{ stages.square.value }}", cache = true }
    stages.large = { call = "steps:large", cache = true }
    stages.chain.call = "steps:chain"
    stages.bundle = { call = "steps:bundle", outputs.folder = "build/bundle/" }
    stages.inner.pipeline = "inner.toml"
    stages.tidy.run = "true"

    [stages.convert]
    run = "./slowly ${{ task.name }} ${{ outputs }} ${{ params.version }}"
    foreach = ["a", "b", "c"]
    outputs = ["build/${{ item }}.txt"]
    cache = true

    [stages.measure]
    call = "steps:measure"
    follows = "convert"
    inputs.text = "build/${{ item }}.txt"
    outputs.size = "build/${{ item }}.size"

    [stages.pair]
    run = '''
    echo ${{ params.token }}
    ./slowly pair build/left ${{ params.version }} & ./slowly pair build/tree/right ${{ params.version }}; wait
    '''
    outputs = ["build/left", "build/tree/"]
    retries = 1
    retry_delay = "1ms"

    [stages.update]
    run = "./slowly update build/updated ${{ params.version }}"
    outputs = ["build/updated"]
    in_place = true

    [stages.join]
    run = "echo join >> trail; cat ${{ inputs }} | tee build/all"
    inputs = ["build/*.txt", "build/*.size", "build/left", "build/updated", "build/tree/*", "build/bundle/*"]
    outputs = ["build/all"]
    capture = "text"
"""
INNER = """
    pipeline.value = "${{ stages.read.value }}"
    params.version.type = "int"
    stages.write = { run = "./slowly inner/write build/inner ${{ params.version }}", outputs = ["build/inner"] }
    stages.read = { run = "echo inner/read >> trail; cat build/inner", inputs = ["build/inner"], capture = "text" }
"""
SLOWLY = """\
#!/bin/sh
echo "$1" >> trail
printf 'begin ' > "$2"; sleep 0.02; echo "$3 end" >> "$2"
"""
ENV = {"API_TOKEN": "made-up-token"}
# Files of the user's that are in the way of outputs. They must end up in kept/.
USERS_FILES = ["build/a.txt", "build/left", "build/tree/notes", "build/bundle/notes", "build/all"]
BLOWS = ["pipectl"] * 5 + ["worker"] * 3 + ["pipectl and workers", "signal"]
RAN_LINE = re.compile(r"^ +(?:ran|cached)  (\S+)", re.MULTILINE)


def prepare(project):
    project.spec(PIPELINE)
    project.write("steps.py", STEPS)
    project.write("inner.toml", INNER)
    project.write("other.toml", 'stages.a.run = "true"')
    project.write("slowly", SLOWLY).chmod(0o755)
    return project


def outputs_of(project):
    build = project.root / "build"
    return {path.relative_to(build): path.read_text() for path in build.rglob("*") if path.is_file()}


def workers_of(run):
    """Its children, less the guardian."""
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(run.pid).children():
            with suppress(psutil.Error):
                found += [child] * bool({"calls", "commands"} & set(child.cmdline()))
    return found


def kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()
        return True
    return False


class Chaos:
    def __init__(self, project, dice):
        self.project = project
        self.dice = dice
        self.blows = Counter()
        self.seconds = 0.5  # from a run's first line to its end, as last seen

    @property
    def kills(self):
        return self.blows.total() - self.blows["signal"]

    def complete(self, version, most_kills):
        """One run, resumed until it succeeds. Gives its value."""
        project = self.project
        project.write("trail", "")
        shown = {}  # each task that was shown as finished, and how long the trail was after that sitting
        for _ in range(100):
            run = project.launch("run", "--resume", "-j3", "--json", "-p", f"version={version}", env=ENV)
            blow = self._strike(run) if self.kills < most_kills else None
            printed = run.communicate(timeout=120)[0]
            allowed = {None: [0], "worker": [0, 1], "signal": [143, -signal.SIGTERM]}.get(blow, [-signal.SIGKILL])
            assert run.returncode in allowed, f"after a blow to {blow}:\n{run.said()}"
            assert "Traceback" not in run.said() and ENV["API_TOKEN"] not in run.said(), run.said()
            trail = project.lines("trail")
            repeated = {name for name, length in shown.items() if name in trail[length:]}
            assert not repeated, run.said()
            for name in RAN_LINE.findall(run.said()):
                shown.setdefault(name, len(trail))
            if run.returncode == 0:
                assert len(set(trail) & set(shown)) > 20  # or the check above has been looking at nothing
                return json.loads(printed)["value"]
            if "tidy" in RAN_LINE.findall(run.said()):  # the blow may have come after the run had ended
                last = project.json("status")
                if last["status"] == "succeeded":
                    return last["value"]
            if self.dice.random() < 0.3:  # otherwise the next sitting meets the last one's tasks and files
                self._check_wreck()
        raise AssertionError("the run never finished")

    def _check_wreck(self):
        """The tasks end by themselves, and a run of any spec takes their partial outputs away."""
        self.project.wait_until_quiet()
        self.project.cli("run", "other.toml")
        for path, text in outputs_of(self.project).items():
            assert text.startswith("mine") or text.rstrip().endswith("end") or path.name == "updated", path

    def _strike(self, run):
        """Gives the blow, or None if the run was over first."""
        blow, share = self.dice.choice(BLOWS), self.dice.random() ** 2
        # One blow in five may land during start-up, when the last crash is being cleaned up after.
        sign = (lambda: True) if self.dice.random() < 0.2 else run.said
        while not sign() and run.poll() is None:
            time.sleep(0.002)
        began = time.monotonic()
        while run.poll() is None:
            if time.monotonic() - began >= share * self.seconds and self._land(blow, run):
                self.seconds *= 1.02
                self.blows[blow] += 1
                return blow
            time.sleep(0.002)
        self.seconds = (self.seconds + time.monotonic() - began) / 2
        return None

    def _land(self, blow, run):
        """Whether it hit a living process."""
        workers = workers_of(run) if "worker" in blow else []
        if blow == "worker":
            return bool(workers) and kill(self.dice.choice(workers))
        run.send_signal(signal.SIGTERM if blow == "signal" else signal.SIGKILL)
        if blow == "pipectl and workers":
            for worker in workers:
                kill(worker)
        return run.wait(120) != 0


def test_any_history_of_kills_ends_like_a_clean_run(make_harness):
    most_kills = int(os.environ.get("CHAOS_KILLS", "20"))
    clean, project = prepare(make_harness("clean")), prepare(make_harness("battered"))
    expected = {}
    for version in (1, 2):
        expected[version] = clean.json("run", "-p", f"version={version}", env=ENV)["value"], outputs_of(clean)
    chaos = Chaos(project, random.Random(int(os.environ.get("CHAOS_SEED", "1"))))
    rounds = 0
    while chaos.kills < most_kills:
        if rounds % 3 == 0:  # start with no state, so that making it is hit too
            shutil.rmtree(project.root / ".pipectl", ignore_errors=True)
        rounds += 1
        version = 1 + rounds % 2
        mine = {project.write(name, f"mine {rounds} {name}").read_text() for name in USERS_FILES}
        value = chaos.complete(version, most_kills)
        project.wait_until_quiet()
        assert (value, outputs_of(project)) == expected[version]
        if project.state_files("aside"):  # killed after its last commit; the next run finishes the tidying
            project.cli("run", "other.toml")
        assert mine <= set(project.kept())
        assert not project.state_files("aside")
        assert not [path for path in project.state_files() if ENV["API_TOKEN"].encode() in path.read_bytes()]
    print(f"\n{chaos.kills} kills in {rounds} runs: {dict(chaos.blows)}")


def test_overlapping_runs_that_are_killed_never_mix_their_files(make_harness):
    """Each run gives the right value for its own parameters, or fails and names the run that got in its way."""
    clean, project = prepare(make_harness("clean")), prepare(make_harness("battered"))
    expected = {version: clean.json("run", "-p", f"version={version}", env=ENV)["value"] for version in (1, 2)}
    dice = random.Random(int(os.environ.get("CHAOS_SEED", "1")))
    mine = {project.write(name, f"mine {name}").read_text() for name in USERS_FILES}
    for _ in range(int(os.environ.get("CHAOS_CROWDS", "3"))):
        runs = []
        for version in dice.choices((1, 2), k=3):
            runs.append((version, project.launch("run", "--json", "-p", f"version={version}", env=ENV)))
            time.sleep(dice.random() * 0.2)
        victim = runs.pop(dice.randrange(3))[1]
        project.until(victim.said)
        time.sleep(dice.random() * 0.3)
        victim.kill()
        for version, run in runs:
            document = json.loads(run.communicate(timeout=120)[0])
            errors = [task["error"] for task in document["tasks"] if task["status"] == "failed"]
            assert all("has replaced" in error for error in errors), run.said()
            assert errors or document["value"] == expected[version], run.said()
    assert project.json("run", "-p", "version=2", env=ENV)["value"] == expected[2]
    project.wait_until_quiet()
    assert outputs_of(project) == outputs_of(clean) and mine <= set(project.kept())
