"""The process beside a Dask worker that runs a run's batches there, with the executor that pipectl uses locally.

It dies when its input closes or the link stops answering, and its guardian then ends the tasks.
"""

import fcntl
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from threading import Condition, Lock, Thread
from typing import TYPE_CHECKING, Any, NoReturn

from pipectl.executors.base import Site, WorkerKind
from pipectl.executors.cluster.wire import (
    PIECE_SIZE,
    Arrival,
    Message,
    Order,
    Plan,
    Unpacker,
    file_pieces,
    installed_version,
    pack,
)
from pipectl.executors.local import LocalExecutor
from pipectl.executors.reactor import Reactor
from pipectl.worker.protocol import ABORT, PICKLE_PROTOCOL

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure, Outcome

_WINDOW = 4 * PIECE_SIZE  # bytes on their way at most, so that a flood of output waits here and not in the scheduler
_REPORT_DELAY = 0.02  # reports that can wait are sent together


def main() -> NoReturn:
    folder, vigil = sys.argv[1], int(sys.argv[2])
    reactor = Reactor()
    agent = Agent(reactor, folder, vigil)
    Thread(target=agent.listen, daemon=True).start()
    try:
        while True:
            reactor.turn(60)
    except BaseException as error:
        _die(error)


def _die(error: BaseException | None = None) -> NoReturn:
    if error:
        os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
    os._exit(1)


class Uplink:
    """The stream to the link."""

    def __init__(self) -> None:
        self._writing = Lock()
        self._room = Condition()
        self._unconfirmed = 0

    def send(self, data: bytes) -> None:
        with self._room:
            self._room.wait_for(lambda: self._unconfirmed < _WINDOW)
        self.send_now(data)

    def send_now(self, data: bytes) -> None:
        self.confirm(-len(data))
        with self._writing:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def confirm(self, size: int) -> None:
        with self._room:
            self._unconfirmed -= size
            self._room.notify()


class Agent:
    def __init__(self, reactor: Reactor, folder: str, vigil: int) -> None:
        self._reactor = reactor
        self._folder = folder
        self._vigil = vigil
        self._uplink = Uplink()
        self._arrival = Arrival(os.path.join(folder, "arriving"))
        self._batches: dict[int, RelayedBatch] = {}
        self._reports: list[Message] = []
        self._variables: dict[str, str] = {}

    def listen(self) -> NoReturn:
        """On a thread of its own, so that contact is kept while the main one waits to send."""
        unpacker = Unpacker()
        at_once: dict[str, Callable[..., object]] = {
            "begin": self._begin,
            "pong": self._renew,
            "confirm": self._uplink.confirm,
            "piece": self._arrival.add,
            "file": lambda path, mode: self._arrival.finish(self._site.mirror + path, mode),
            "hurry": lambda: self._executor.hurry(),
        }
        in_turn: dict[str, Callable[..., object]] = {"start": self._start, "stop": self._stop, "close": self._close}
        try:
            while data := os.read(0, PIECE_SIZE):
                for name, *arguments in unpacker.feed(data):
                    if name in at_once:
                        at_once[name](*arguments)
                    else:
                        self._reactor.post(partial(in_turn[name], *arguments))
        except BaseException as error:
            _die(error)
        _die()

    def _begin(self, plan: Plan, scratch: str, root_inode: int | None) -> None:
        """The link has made `scratch`, under a name that nothing else has."""
        self._contact_seconds = plan.contact_seconds
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        self._renew(time.monotonic())
        shared = os.access(scratch, os.W_OK) and os.path.isdir(plan.root)
        shared = shared and root_inode in (None, os.stat(plan.root).st_ino)
        mirror = "" if shared else os.path.join(self._folder, "mirror")
        lock = _lock(os.path.join(scratch, "lock")) if shared else None
        self._site = Site(
            self._reactor, mirror + plan.values, mirror + scratch, [], lock or self._vigil, plan.stop_at_failure, mirror
        )
        self._executor = LocalExecutor(self._site, os.cpu_count() or 1, partial(self.report, None, "output"))
        self._uplink.send_now(pack("ready", shared, lock is not None))
        Thread(target=self._keep_contact, daemon=True).start()

    def _keep_contact(self) -> None:
        while True:
            time.sleep(min(self._contact_seconds / 5, 2))
            self._uplink.send_now(pack("ping", time.monotonic()))

    def _renew(self, asked_at: float) -> None:
        """Count from the question, so that a late answer cannot keep tasks alive for longer than the link expects.

        SIGALRM kills this process whatever its threads are doing.
        """
        signal.setitimer(signal.ITIMER_REAL, max(asked_at + self._contact_seconds - time.monotonic(), 0.001))

    def _start(self, order: Order) -> None:
        kind = self._kind_for(order)
        if mismatch := _find_mismatch(order.packages, dict(kind.variables).get("PYTHONPATH", "")):
            self.report(order.number, "failed", (ABORT, mismatch, ""))
            return
        self._site.secrets[:] = order.secrets
        jobs, mirror = pickle.loads(order.jobs), self._site.mirror
        if mirror and order.kind.root is None:
            jobs = [(*job[:3], mirror + job[3], *job[4:]) for job in jobs]
            for folder in {job[3] for job in jobs}:
                os.makedirs(folder, exist_ok=True)
        batch: Any = RelayedBatch(self, order, kind, jobs)
        self._batches[order.number] = batch
        self._executor.start(batch)

    def _kind_for(self, order: Order) -> WorkerKind:
        kind, mirror = order.kind, self._site.mirror
        given = self._mirrored(order.variables)
        self._variables |= {name: text for name, text in given.items() if os.environ.get(name) != text}
        os.environ.update(self._variables)
        if root := kind.root and mirror + kind.root:
            os.makedirs(root, exist_ok=True)
        # As part of the kind, they rule out the workers that started without them.
        variables = self._variables | self._mirrored(dict(kind.variables))
        return kind._replace(root=root, variables=tuple(variables.items()))

    def _mirrored(self, variables: dict[str, str]) -> dict[str, str]:
        """With the copies of the folders on PYTHONPATH in front of them."""
        if not (self._site.mirror and "PYTHONPATH" in variables):
            return variables
        folders = [folder for folder in variables["PYTHONPATH"].split(":") if folder]
        copies = [self._site.mirror + folder for folder in folders if folder[0] == "/"]
        return variables | {"PYTHONPATH": ":".join(copies + folders)}

    def _stop(self, number: int, finished: int, failure: "Failure") -> None:
        batch: Any = self._batches.get(number)
        if batch and batch.finished_count == finished:  # otherwise it was meant for a job that is over
            self._executor.stop(batch, failure)

    def _close(self) -> NoReturn:
        failures = self._executor.close()
        self._flush()
        self._uplink.send(pack("closed", failures))
        os._exit(0)

    def send_values(self, outcome: "Outcome") -> None:
        """Large values are in files, which pipectl cannot see from where it is."""
        if self._site.mirror:
            calls = outcome[4][0] if outcome[4] else []
            for saved in (outcome[1], *(call[1] for call in calls)):
                if saved and saved[1] is None:
                    for piece in file_pieces(os.path.join(self._site.values, name := saved[0][1:]), name):
                        self._uplink.send(piece)

    def report(self, number: int | None, name: str, *arguments: object) -> None:
        self._reports.append((number, name, arguments))
        if number is not None and name in ("ended", "failed"):
            self._batches.pop(number, None)
            self._flush()
        elif len(self._reports) == 1:
            self._reactor.later(_REPORT_DELAY, self._flush)

    def _flush(self) -> None:
        if self._reports:
            reports, self._reports = self._reports, []
            ended = [number for number, name, _ in reports if name in ("ended", "failed")]
            self._uplink.send(pack("reports", pickle.dumps(reports, PICKLE_PROTOCOL), ended))


class RelayedBatch:
    """Stands in for the engine's batch, and passes on all that it is told."""

    def __init__(self, agent: Agent, order: Order, kind: WorkerKind, jobs: list[Any]) -> None:
        self.kind = kind
        self.jobs = jobs
        self.expected_seconds = order.expected_seconds
        self.finished_count = 0
        self._agent = agent
        self.began, self.output, self.progress, self.revoke, self.ended, self._finished = (
            partial(agent.report, order.number, name)
            for name in ("began", "output", "progress", "revoke", "ended", "finished")
        )

    def finished(self, outcome: "Outcome") -> None:
        self.finished_count += 1
        self._agent.send_values(outcome)
        self._finished(outcome)


def _lock(path: str) -> int | None:
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:  # not every network file system has locks
        os.close(descriptor)
        return None
    return descriptor


def _find_mismatch(packages: dict[str, str], pythonpath: str) -> str | None:
    """A result is recorded as made with the versions that pipectl sees."""
    for name, wanted in packages.items():
        if (found := installed_version(name, pythonpath)) != wanted:
            there = f"{name} {found}" if found else f"no {name}"
            machine = os.uname().nodename
            return f"the code imports {name} {wanted} here, but {machine} has {there}; install the same on both"
    return None
