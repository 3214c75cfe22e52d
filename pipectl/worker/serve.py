"""A worker's main loop: take a batch, run its jobs in order, reply after each."""

from __future__ import annotations

import os
import pickle
import select
import sys
from time import monotonic  # bound now, in case a task patches the clock

from pipectl.worker.protocol import BEGAN, CLOSED, ENDED, FINISHED, PROGRESS, TAINTED, send_reply
from pipectl.worker.task import Current

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from pipectl.worker.protocol import Failure, Outcome, Setup

    class Runner(Protocol):
        def run(self, job: Any) -> Outcome: ...
        def has_left_work_running(self) -> bool: ...
        def end_batch(self) -> dict[str, Any]: ...  # gives the project files that it imported, with their stamps
        def close(self) -> Failure | None: ...


_LINGER_SECONDS = 0.0004


def serve(descriptor: int, make_runner: Callable[[Setup], Runner]) -> None:
    os.set_inheritable(descriptor, False)
    replies = os.dup(1)  # a task may close or redirect its standard output
    requests = os.fdopen(descriptor, "rb")
    try:
        setup: Setup = pickle.load(requests)
    except EOFError:
        return
    marker, own_id = setup["marker"], os.getpid()
    Current.send_progress = lambda done, total: send_reply(replies, marker, (PROGRESS, done, total))
    incoming = select.poll()
    incoming.register(descriptor, select.POLLIN)
    runner = make_runner(setup)
    try:
        while requests.peek(1):
            lease, stop_at_failure, jobs = pickle.load(requests)
            deadline = monotonic() + lease
            if lease:
                send_reply(replies, marker, (BEGAN,))
            for left, job in enumerate(jobs, 1 - len(jobs)):
                _, _, _, failure, _ = outcome = runner.run(job)
                if os.getpid() != own_id:  # the task forked, and its child came back here
                    os._exit(0)
                if failure and runner.has_left_work_running():
                    send_reply(replies, marker, (TAINTED, failure))
                    requests.peek(1)  # until pipectl ends this session
                    return
                if not left:
                    break
                send_reply(replies, marker, (FINISHED, outcome))
                # The clock is read after the reply is written. So once the deadline has passed, pipectl knows
                # from the replies alone which jobs will never start, and can give them to another worker.
                if monotonic() >= deadline or (stop_at_failure and failure):
                    break
            send_reply(replies, marker, (ENDED, runner.end_batch(), None if left else outcome))
            _linger(incoming)
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        sys.exit(1)  # pipectl is gone
    finally:
        failure = runner.close()
    send_reply(replies, marker, (CLOSED, failure))


def _linger(incoming: select.poll) -> None:
    """Stay awake for a moment, since waking a sleeping core costs more than a quick task. Any other work goes first."""
    until = monotonic() + _LINGER_SECONDS
    while not incoming.poll(0) and monotonic() < until:
        os.sched_yield()
