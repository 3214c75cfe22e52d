"""The signals that ask pipectl to stop. One that the caller has set to be ignored, as `nohup` does, stays ignored."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stop_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """Inside, SIGINT, SIGTERM and SIGHUP call `handle` with their number."""
    before = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
