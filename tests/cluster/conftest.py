"""Real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from importlib.util import find_spec

import pytest

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def pytest_runtest_setup():
    if not find_spec("distributed"):
        pytest.skip("the `dask` extra is not installed")


class Dask:
    def __init__(self, folder, *options):
        self.folder = folder
        self.options = options
        self.processes = []
        folder.mkdir(exist_ok=True)
        card = folder / "scheduler.json"
        self.scheduler, _ = self._start("scheduler", "--port", "0", "--scheduler-file", card)
        self._wait(self.scheduler, lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        self.address = json.loads(card.read_text())["address"]

    def add_worker(self, threads=2, *options, wrapper=(), env=None):
        options = ("--nthreads", str(threads), "--no-nanny", "--local-directory", self.folder, *options)
        worker, log = self._start("worker", self.address, *options, wrapper=wrapper, env=env)
        self._wait(worker, lambda: "Registered to" in log.read_text())
        return worker

    def serve(self, project, **settings):
        """Make this the project's default executor."""
        lines = [f"{key} = {json.dumps(value)}" for key, value in ({"address": self.address} | settings).items()]
        head = ['settings.executor = "big"', "[executors.big]", 'kind = "dask"']
        project.write("pipectl.toml", "\n".join(head + lines))
        return project

    def client(self):
        from distributed import Client

        return closing(Client(self.address, set_as_default=False))

    def close(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGKILL)
            process.wait()

    def _start(self, role, *arguments, wrapper=(), env=None):
        log = self.folder / f"{role}-{len(self.processes)}.log"
        command = [*wrapper, sys.executable, "-m", "dask", role, *arguments, *LOOPBACK, *self.options]
        variables = os.environ | {"ON_DASK": "yes"} | (env or {})
        with log.open("w") as file:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=variables, stdout=file, stderr=file))
        return self.processes[-1], log

    @staticmethod
    def _wait(process, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert process.poll() is None and time.monotonic() < deadline, f"{process.args} did not start"
            time.sleep(0.02)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two workers with two threads each, for tests that leave them in good order."""
    with closing(Dask(tmp_path_factory.mktemp("dask"))) as dask:
        dask.add_worker()
        dask.add_worker()
        yield dask


@pytest.fixture
def remote(cluster, project):
    return cluster.serve(project)


@pytest.fixture
def make_cluster(tmp_path):
    """A scheduler of the test's own, with no worker yet."""
    made = []

    def make(*options):
        made.append(Dask(tmp_path / f"dask{len(made)}", *options))
        return made[-1]

    yield make
    for dask in made:
        dask.close()
