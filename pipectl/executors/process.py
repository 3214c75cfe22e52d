"""One worker process and the guardian, as pipectl sees them."""

import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pipectl.executors.base import LEASE_SECONDS, Batch, Site, WorkerKind
from pipectl.worker import protocol
from pipectl.worker.processes import GRACE_SECONDS, describe_exit, end_sessions

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure, Setup

_BOOT = os.path.join(os.path.dirname(protocol.__file__), "boot.py")
_BARE_PYTHON = (sys.executable, "-I", "-S")
_LONGEST_NAP = 0.03
_READ_SIZE = 1 << 16


def _launch(
    python: tuple[str, ...], role: str, *arguments: str, inherit: tuple[int, ...] = (), **options: Any
) -> tuple[subprocess.Popen[bytes], int]:
    """Start boot.py in a session of its own. Gives the process and the pipe to write to it."""
    theirs, ours = os.pipe()
    try:
        argv = [*python, _BOOT, role, str(theirs), *arguments]
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, pass_fds=(theirs, *inherit), start_new_session=True, **options
        )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    return process, ours


def _write(descriptor: int, data: bytes) -> None:
    with suppress(BrokenPipeError):  # the death of the reader is noticed elsewhere
        view = memoryview(data)
        while view:
            view = view[os.write(descriptor, view) :]


class Guardian:
    """Ends the workers' sessions if pipectl dies, and holds the run's lock until they are gone."""

    def __init__(self, lock: int) -> None:
        quiet = subprocess.DEVNULL
        self._process, self._pipe = _launch(_BARE_PYTHON, "guardian", inherit=(lock,), stdout=quiet, stderr=quiet)

    def tell(self, change: int) -> None:
        """A worker's ID when it starts, and its negative when its session is over."""
        _write(self._pipe, b"%d\n" % change)

    @property
    def is_dead(self) -> bool:
        return self._process.poll() is not None

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._pipe)


class WorkerProcess:
    def __init__(
        self,
        kind: WorkerKind,
        site: Site,
        on_stray_output: Callable[[bytes], None],
        on_gone: Callable[["WorkerProcess"], None],
        hurry: Callable[[], bool],
    ) -> None:
        self.kind = kind
        self.batch: Batch | None = None
        self.closing_failure: Failure | None = None
        self._site = site
        self._on_stray_output = on_stray_output
        self._on_gone = on_gone
        self._hurry = hurry
        self._reader = protocol.ReplyReader()
        self._imported: dict[str, Any] = {}
        self._secrets_known = len(site.secrets)
        self._lease_ends = self._exit_due = math.inf
        self._expected_end = 0.0
        self._unfinished = 0
        self._retired = self._stopping = self._at_end = self._is_warm = False

        output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        if kind.root is None:
            self._process, self._requests = _launch(_BARE_PYTHON, "commands", **output)
        else:
            python = (kind.python or sys.executable, "-u")  # or what C code prints would come out in a later task's log
            variables = {**os.environ, **dict(kind.variables)} if kind.variables else None
            self._process, self._requests = _launch(python, "calls", kind.root, env=variables, **output)
        assert self._process.stdout
        self.id = self._process.pid
        self._stream = self._process.stdout.fileno()
        os.set_blocking(self._stream, False)
        site.reactor.watch(self._stream, self._on_readable)
        setup: Setup = {
            "marker": self._reader.marker,
            "values": site.values,
            "scratch": site.scratch,
            "secrets": site.secrets,
            "mirror": site.mirror,
        }
        _write(self._requests, pickle.dumps(setup, protocol.PICKLE_PROTOCOL))

    @property
    def idle(self) -> bool:
        return not (self.batch or self._retired or self._stopping)

    def is_fresh(self) -> bool:
        """Whether the worker is alive, and holds no code that has been edited since it was imported."""
        return (
            self._process.poll() is None
            and self._secrets_known == len(self._site.secrets)
            and all(protocol.stamp(path) == stamp for path, stamp in self._imported.items())
        )

    def start(self, batch: Batch) -> None:
        self.batch = batch
        self._unfinished = len(batch.jobs)
        self._expected_end = time.monotonic() + batch.expected_seconds
        # A warm worker begins a lone job at once. To hear that from it would only wake this process once more.
        at_once = self._is_warm and len(batch.jobs) == 1
        request = (0 if at_once else LEASE_SECONDS, self._site.stop_at_failure, batch.jobs)
        _write(self._requests, pickle.dumps(request, protocol.PICKLE_PROTOCOL))
        self._is_warm = True
        if at_once:
            batch.began()

    def check(self, now: float) -> None:
        """Notice what no reply announces. A dead worker's children may hold its stream open."""
        if self._stopping:
            return
        if self._process.poll() is not None or now > self._exit_due:
            self.stop(None)
        elif now > self._lease_ends:
            self._drain()
            if self.batch and self._unfinished > 1:
                self._unfinished = 1
                self.batch.revoke()
            self._lease_ends = math.inf

    def retire(self) -> None:
        """Ask an idle worker to leave its shared values and exit."""
        if not self._retired:
            self._retired = True
            os.close(self._requests)

    def stop(self, failure: "Failure | None") -> None:
        """End the worker's session. With no `failure`, the worker's own exit is the news."""
        if self._stopping:
            return
        unfinished = self._unfinished
        self._drain()
        if failure and self._unfinished != unfinished:
            return  # the job finished in time after all
        self._stopping = True
        self._site.reactor.in_thread(lambda: end_sessions((self.id,), self._hurry), lambda: self._bury(failure))

    def _bury(self, failure: "Failure | None") -> None:
        self._drain()
        self._at_end = True
        self._site.reactor.unwatch(self._stream)
        self.retire()
        assert self._process.stdout
        self._process.stdout.close()
        code = self._process.wait()
        self._on_gone(self)
        if batch := self.batch:
            self.batch = None
            batch.ended(failure or (protocol.ERROR, f"its worker {describe_exit(code)}", ""))

    def _on_readable(self) -> None:
        size = self._read()
        if self._at_end:
            self.stop(None)
        elif self._unfinished > 2 and size < _READ_SIZE // 4 and not self._stopping:
            # Waking for each of many tiny jobs would cost more than the jobs do.
            nap = min((self._expected_end - time.monotonic()) / 2, _LONGEST_NAP)
            if nap >= 0.001:
                self._site.reactor.unwatch(self._stream)
                self._site.reactor.later(nap, self._wake)

    def _wake(self) -> None:
        if not self._at_end:
            self._site.reactor.watch(self._stream, self._on_readable)

    def _drain(self) -> None:
        for _ in range(32):  # more than a pipe holds, yet an end to it if a task is flooding
            if self._read() < _READ_SIZE:
                return

    def _read(self) -> int:
        if self._at_end:
            return 0
        try:
            data = os.read(self._stream, _READ_SIZE)
        except BlockingIOError:
            return 0
        if not data:
            self._at_end = True
            self._site.reactor.unwatch(self._stream)
        for part in self._reader.feed(data):
            if isinstance(part, bytes):
                (self.batch.output if self.batch and self._unfinished else self._on_stray_output)(part)
            elif not self._stopping:  # a task that is being stopped cannot succeed
                self._handle(part)
        return len(data)

    def _handle(self, reply: tuple[Any, ...]) -> None:
        kind, batch = reply[0], self.batch
        if kind == protocol.CLOSED:
            self.closing_failure = reply[1]
            self._exit_due = time.monotonic() + GRACE_SECONDS  # a task may have left a thread running
        elif batch is None:
            return
        elif kind == protocol.FINISHED:
            self._unfinished -= 1
            batch.finished(reply[1])
        elif kind == protocol.BEGAN:
            self._lease_ends = time.monotonic() + LEASE_SECONDS  # no sooner than by the worker's own clock
            batch.began()
        elif kind == protocol.TAINTED:
            self._site.reactor.post(lambda: self.stop(reply[1]))
        elif kind == protocol.ENDED:
            self._imported.update(reply[1])
            if reply[2]:
                batch.finished(reply[2])
            self.batch, self._unfinished, self._lease_ends = None, 0, math.inf
            batch.ended()
        elif self._unfinished:
            batch.progress(*reply[1:])
