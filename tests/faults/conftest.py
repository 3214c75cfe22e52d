"""The scratch project, with ways to hold a task, to starve pipectl, and to look for what it left behind."""

import os
import resource
import shutil
from contextlib import suppress

import psutil
import pytest

# `./hold NAME` writes its process ID to NAME.held, and waits until NAME.go exists.
HOLD = """\
#!/bin/sh
echo $$ > "$1.held"
until test -e "$1.go"; do sleep 0.02; done
"""


class Harness:
    def __init__(self, project):
        self._project = project
        self._starts = 0
        project.write("hold", HOLD).chmod(0o755)

    def __getattr__(self, name):
        return getattr(self._project, name)

    def cli(self, *args, **options):
        done = self._project.cli(*args, **options)
        assert_no_crash(done.stderr)
        return done

    def tasks(self, *args, command="run", **options):
        return {task["name"]: task for task in self.json(command, *args, **options)["tasks"]}

    def launch(self, *args, **options):
        """A command in the background, whose `said()` is its standard error so far."""
        self._starts += 1
        path = self.root.with_name(f"{self.root.name}.{self._starts}.stderr")
        with path.open("w") as stream:
            child = self.start(*args, stderr=stream, **options)
        child.said = lambda: path.read_text(errors="replace")
        return child

    def finish(self, child, status=0):
        printed = child.communicate(timeout=60)[0]
        assert child.returncode == status, child.said()
        assert_no_crash(child.said())
        return printed

    def held(self, name):
        """Wait until a task is at `./hold NAME`, and give that process's ID."""
        return int(self.wait_for(f"{name}.held"))

    def release(self, name):
        self.write(f"{name}.go", "")

    def lines(self, name):
        return self.read(name).splitlines() if self.exists(name) else []

    def state_files(self, folder=""):
        return [path for path in (self.root / ".pipectl" / folder).rglob("*") if path.is_file()]

    def kept(self):
        return sorted(path.read_text() for path in self.state_files("kept"))

    def processes(self):
        """The living processes that work in the project's folder, as pipectl, its workers and its tasks all do."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if f"{process.cwd()}/".startswith(f"{self.root.resolve()}/"):
                    found.append(process)
        return found

    def wait_until_quiet(self):
        self.until(lambda: not self.processes(), seconds=30)

    def wrap(self, *words):
        """From now on, start pipectl through this program."""
        self._project.command = [*words, *self.command]

    def heed_permissions(self):
        """Root ignores file modes, unless it gives up the right to."""
        if os.geteuid() == 0:
            if not shutil.which("setpriv"):
                pytest.skip("as root, this needs setpriv")
            rights = "-dac_override,-dac_read_search"
            self.wrap("setpriv", f"--bounding-set={rights}", f"--inh-caps={rights}")

    @staticmethod
    def ulimit(**limits):
        """Options for a command that runs under limits such as `nofile=20`."""

        def apply():
            for name, amount in limits.items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), (amount, amount))

        return {"preexec_fn": apply}


def assert_no_crash(stderr):
    """A task's own traceback is expected. One through pipectl's code is not."""
    frames = [line for line in stderr.splitlines() if line.lstrip().startswith('File "') and "/pipectl/" in line]
    assert not frames and "internal error" not in stderr, stderr[-4000:]


@pytest.fixture
def make_harness(make_project):
    made = []

    def make(name):
        made.append(Harness(make_project(name)))
        return made[-1]

    yield make
    for harness in made:  # a test that failed must not leave tasks waiting
        for held in harness.root.glob("*.held"):
            with suppress(OSError):
                held.with_suffix(".go").touch()


@pytest.fixture
def project(make_harness):
    return make_harness("a project [é]")
