"""A scratch project, driven through the real command."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

COMMAND = [str(Path(sys.executable).with_name("pipectl"))]
REPOSITORY = Path(__file__).parent.parent


def _default_signals():
    # A test run in the background inherits these as ignored.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Project:
    command = COMMAND

    def __init__(self, root):
        self.root = root
        self.children = []
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def spec(self, text):
        return self.write("pipeline.toml", text)

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new))

    def exists(self, name):
        return os.path.lexists(self.root / name)

    def environment(self, extra=None):
        # The last two would hide output that is lost in a buffer, and stale bytecode.
        left_out = ("PIPECTL_", "GITHUB_", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(left_out)}
        return inherited | (extra or {})

    def cli(self, *args, status=0, env=None, **options):
        options = {"cwd": self.root, "timeout": 120, "encoding": "utf-8", "errors": "replace"} | options
        done = subprocess.run([*self.command, *args], env=self.environment(env), capture_output=True, **options)
        assert status is None or done.returncode == status, done.stderr[-4000:]
        return done

    def json(self, command, *args, **options):
        return json.loads(self.cli(command, *args, "--json", **options).stdout)

    def statuses(self, *args, command="run", **options):
        return {task["name"]: task["status"] for task in self.json(command, *args, **options)["tasks"]}

    def ran(self, *args, **options):
        return {name for name, status in self.statuses(*args, **options).items() if status == "ran"}

    def value(self, stage, *args, **options):
        return self.json("run", "--print", stage, *args, **options)["values"][stage]

    def start(self, *args, env=None, **options):
        """Start a command in the background. It is killed when the test ends."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        child = subprocess.Popen(
            [*self.command, *args],
            cwd=self.root,
            env=self.environment(env),
            start_new_session=True,
            preexec_fn=_default_signals,
            **options,
        )
        self.children.append(child)
        return child

    def wait_for(self, name):
        self.until(lambda: self.exists(name) and self.read(name))
        return self.read(name)

    @staticmethod
    def until(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)
        return result

    @staticmethod
    def is_alive(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True, text=True).stdout
        return state.strip()[:1] not in ("", "Z")


@pytest.fixture
def make_project(tmp_path):
    made = []

    def make(name):
        made.append(Project(tmp_path / name))
        return made[-1]

    yield make
    for child in (child for project in made for child in project.children):
        child.kill()
        child.wait()
        for stream in filter(None, (child.stdout, child.stderr)):
            stream.close()


@pytest.fixture
def project(make_project):
    return make_project("a project [é]")


@pytest.fixture
def example(project):
    """Copy a folder of specs/ into the scratch project."""
    import shutil

    def copy(name):
        leftovers = shutil.ignore_patterns(".pipectl", "build", "__pycache__")
        shutil.copytree(REPOSITORY / "specs" / name, project.root, ignore=leftovers, dirs_exist_ok=True)
        return project

    return copy
