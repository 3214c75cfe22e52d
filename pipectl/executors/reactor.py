"""The scheduler's one place to wait: for descriptors, for the clock, and for other threads."""

import heapq
import os
import select
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from threading import Thread


class Reactor:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._readers: dict[int, Callable[[], object]] = {}
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()
        self._posted: deque[Callable[[], object]] = deque()
        self._bell, self._button = os.pipe()
        os.set_blocking(self._button, False)
        self.watch(self._bell, lambda: os.read(self._bell, 4096))

    def watch(self, descriptor: int, on_readable: Callable[[], object]) -> None:
        self._readers[descriptor] = on_readable
        self._poll.register(descriptor, select.POLLIN)

    def unwatch(self, descriptor: int) -> None:
        if self._readers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), action))

    def post(self, action: Callable[[], object]) -> None:
        """Have the scheduler's thread do `action`. Safe from any thread and from a signal handler."""
        self._posted.append(action)
        with suppress(OSError):  # the bell is ringing already, or the run is over
            os.write(self._button, b".")

    def in_thread(self, work: Callable[[], object], then: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            finally:
                self.post(then)

        Thread(target=run, daemon=True).start()

    def turn(self, patience: float) -> None:
        """Wait at most `patience` seconds for something to happen, and handle all that has."""
        timers = self._timers
        if timers:
            patience = min(patience, max(timers[0][0] - time.monotonic(), 0))
        for descriptor, _ in self._poll.poll(patience * 1000):
            if reader := self._readers.get(descriptor):
                reader()
        while self._posted:
            self._posted.popleft()()
        while timers and timers[0][0] <= time.monotonic():
            heapq.heappop(timers)[2]()

    def close(self) -> None:
        button, self._button = self._button, -1
        os.close(button)
        os.close(self._bell)
