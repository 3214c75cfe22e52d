"""A cluster as the engine sees it: batches go to the link process, and their reports come back."""

import os
import pickle
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import TYPE_CHECKING, Any

import pipectl
from pipectl.core.problem import TaskError
from pipectl.executors.base import Batch, Site
from pipectl.executors.cluster.wire import PIECE_SIZE, Order, Plan, Unpacker, installed_version, pack
from pipectl.worker.processes import describe_exit
from pipectl.worker.protocol import ABORT, ERROR, PICKLE_PROTOCOL
from pipectl.worker.values import Shelf

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure

_BOOT = "import sys; sys.path.append(sys.argv[1]); from pipectl.executors.cluster.link import main; main()"
_OPENING_SECONDS = 2  # the run, and Ctrl-C, wait no longer for the connection; after that its tasks do

# These describe a machine, so a remote task gets its worker's.
_MACHINE_VARIABLES = {
    *("HOME", "HOSTNAME", "LOGNAME", "SHELL", "TMPDIR", "USER"),
    *("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "PATH", "VIRTUAL_ENV"),
}


class _Flight:
    """A batch that the link has."""

    __slots__ = ("batch", "began", "finished", "revoked", "stopped_by")

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.began = self.revoked = False
        self.finished = 0
        self.stopped_by: Failure | None = None


class ClusterExecutor:
    batch_seconds = 0.06  # enough to dwarf the trip, and still within a batch's lease

    def __init__(
        self, name: str, settings: Mapping[str, Any], site: Site, root: str, note: Callable[[str, bool], None]
    ) -> None:
        self.slots = 0
        self._label = f"executor `{name}`"
        self._check_tools(settings)
        self._site = site
        self._note = note
        self._shelf = Shelf(site.values, site.scratch, ())
        self._flights: dict[int, _Flight] = {}
        self._numbers: dict[int, int] = {}  # by the identity of a batch
        self._counter = count()
        self._unpacker = Unpacker()
        self._refusal: str | None = None
        self._failures: list[Failure] = []
        self._closed = False
        try:
            os.makedirs(site.scratch, exist_ok=True)
            scratch = tempfile.mkdtemp(prefix="cluster-", dir=site.scratch)
            self._plan = Plan(dict(settings), root, site.values, scratch, site.stop_at_failure)
            self._start_link()
        except OSError as error:
            raise TaskError(f"{self._label} could not start: {error}") from None
        self._send("plan", self._plan)
        news = select.poll()
        news.register(self._channel, select.POLLIN)
        while not (self.slots or self._refusal) and news.poll(_OPENING_SECONDS * 1000):
            self._read()
        self.slots = self.slots or 1
        if self._refusal:
            self._channel.close()
            self._link.wait()
            raise TaskError(f"{self._label}: {self._refusal}")
        site.reactor.watch(self._channel.fileno(), self._read)

    def start(self, batch: Batch) -> None:
        number = self._numbers[id(batch)] = next(self._counter)
        self._flights[number] = _Flight(batch)
        if self._closed:
            self._site.reactor.post(partial(self._fail, number, (ABORT, self._refusal or "", "")))
            return
        variables = _variables_for(batch)
        order = Order(
            number,
            batch.kind,
            pickle.dumps(batch.jobs, PICKLE_PROTOCOL),
            batch.expected_seconds,
            batch.cpus,
            batch.uses_files,
            [*batch.code_files, *map(self._shelf.path, batch.value_files)],
            variables,
            _packages_for(batch, (variables | dict(batch.kind.variables)).get("PYTHONPATH", "")),
            self._site.secrets,
        )
        self._send("start", order)

    def stop(self, batch: Batch, failure: "Failure") -> None:
        if (number := self._numbers.get(id(batch))) is not None:
            flight = self._flights[number]
            flight.stopped_by = failure
            self._send("stop", number, flight.finished, failure)

    def hurry(self) -> None:
        self._send("hurry")

    def close(self) -> list["Failure"]:
        self._send("close")
        while not self._closed:
            self._site.reactor.turn(0.05)
        return self._failures

    def _check_tools(self, settings: Mapping[str, Any]) -> None:
        slurm = settings["kind"] == "slurm"
        modules = ["distributed", *["cryptography"] * ("address" not in settings), *["dask_jobqueue"] * slurm]
        if missing := [module for module in modules if not find_spec(module)]:
            hint = 'install pipectl with its `dask` extra: `pip install ".[dask]"` in its source folder'
            raise TaskError(f"{self._label} needs the package `{missing[0]}`", hint)
        if slurm and not shutil.which("sbatch"):
            raise TaskError(f"{self._label} needs `sbatch`, which is not on PATH", "run pipectl on a login node")

    def _start_link(self) -> None:
        self._channel, theirs = socket.socketpair()
        self._log = os.path.join(self._plan.scratch, "link.log")
        inherited = (theirs.fileno(), self._site.tasks_lock)
        packages = os.path.dirname(os.path.dirname(pipectl.__file__))
        with theirs, open(self._log, "wb") as log:
            self._link = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, packages, *map(str, inherited)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=inherited,
                start_new_session=True,
            )

    def _send(self, *message: object) -> None:
        with suppress(OSError):  # the link's death is noticed by reading
            self._channel.sendall(pack(*message))

    def _read(self) -> None:
        try:
            data = self._channel.recv(PIECE_SIZE)
        except OSError:
            data = b""
        if not data:
            self._bury_link()
        for name, *arguments in self._unpacker.feed(data):
            match name, arguments:
                case "reports", [reports]:
                    for report in pickle.loads(reports):
                        self._report(*report)
                case "failed", [number, failure]:
                    self._fail(number, failure)
                case "unstarted", [number, failure]:
                    self._report(number, "ended", (failure,))
                case "slots", [slots]:
                    self.slots = slots
                case "note", [text, warning]:
                    self._note(f"{self._label}: {text}", warning)
                case "refused", [reason]:
                    self._refusal = reason
                case "closed", [failures]:
                    self._failures = failures

    def _report(self, number: int | None, name: str, arguments: tuple[Any, ...]) -> None:
        if number is None:  # printed between tasks
            self._note(arguments[0].decode(errors="replace").rstrip(), False)
            return
        flight = self._flights[number]
        if name == "failed":
            self._fail(number, *arguments)
            return
        if name == "finished":
            flight.finished += 1
            flight.stopped_by = None
        elif name == "began":
            flight.began = True
        elif name == "revoke":
            flight.revoked = True
        elif name == "ended":
            del self._flights[number], self._numbers[id(flight.batch)]
        getattr(flight.batch, name)(*arguments)

    def _fail(self, number: int, failure: "Failure") -> None:
        """Every job that has not reported fails. On a lost worker it may have run, so that counts as an attempt."""
        flight = self._flights[number]
        failure = (failure[0], f"{self._label}: {failure[1]}", failure[2])
        if not flight.began and len(flight.batch.jobs) > 1:
            self._report(number, "began", ())
        while not flight.revoked and flight.finished < len(flight.batch.jobs) - 1:
            self._report(number, "finished", ((0.0, None, None, flight.stopped_by or failure, None),))
        self._report(number, "ended", (flight.stopped_by or failure,))

    def _bury_link(self) -> None:
        self._closed = True
        self._site.reactor.unwatch(self._channel.fileno())
        self._channel.close()
        code = self._link.wait()
        last_words = ""
        with suppress(OSError), open(self._log, errors="replace") as log:
            last_words = "".join(f": {line}" for line in log.read().splitlines()[-1:] if code > 0)
        self._refusal = f"the process that talks to the cluster {describe_exit(code)}{last_words}"
        if self._flights:
            seconds = self._plan.fence_seconds
            self._note(f"{self._label}: {self._refusal}; waiting {seconds:.0f}s for its tasks to end", True)
            for number in self._flights:
                self._site.reactor.later(seconds, partial(self._fail, number, (ERROR, self._refusal, "")))


def _variables_for(batch: Batch) -> dict[str, str]:
    names = {*batch.variables, "PYTHONPATH"} - _MACHINE_VARIABLES
    variables = {name: os.environ[name] for name in names if name in os.environ and not name.startswith("SLURM_")}
    if batch.kind.root and variables.get("PYTHONPATH"):  # a local worker reads it from pipectl's working folder
        variables["PYTHONPATH"] = ":".join(map(os.path.abspath, variables["PYTHONPATH"].split(":")))
    return variables


def _packages_for(batch: Batch, pythonpath: str) -> dict[str, str]:
    """The versions that a worker must have. A command's programs, and a stage's own `python`, are not compared."""
    if not batch.kind.root or batch.kind.python:
        return {}
    names = {part.removeprefix("package ") for part in batch.code_parts if part.startswith("package ")} - {"pipectl"}
    return {name: version for name in sorted(names) if (version := installed_version(name, pythonpath))}
