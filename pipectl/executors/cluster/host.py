"""One Dask worker and its agent, as the link sees them."""

import asyncio
import os
import pickle
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pipectl
from pipectl.core.locks import is_locked
from pipectl.executors.cluster.relay import inbox_name, open_queue
from pipectl.executors.cluster.wire import PIECE_SIZE, Arrival, Order, Plan, Unpacker, file_pieces, pack
from pipectl.worker.protocol import ERROR, stamp

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure


class Owner(Protocol):
    run: str
    plan: Plan
    client: Any

    def tell(self, *message: object) -> None: ...
    async def drain(self) -> None: ...
    def refuse(self, reason: str) -> None: ...


class Host:
    def __init__(self, identifier: str, address: str, name: str, owner: Owner) -> None:
        self.address = address
        self.name = name
        self.ready = self.shared = self.lost = False
        self.free: list[str] = []  # seats, the one that was last used at the end
        self.running: dict[int, list[str]] = {}  # the seats of each batch
        self.seated_at: dict[str, float] = {}
        self.used_at: dict[str, float] = {}
        self.heard_at = time.monotonic()
        self.closing_failures: list[Failure] = []
        self.settled = asyncio.Event()  # none of its tasks can be running
        self._id = identifier
        self._owner = owner
        self._scratch = os.path.join(owner.plan.scratch, identifier)
        self._lock = os.path.join(self._scratch, "lock")
        self._lock_is_visible = self._gone = self._closing = self._dead = False
        self._unpacker = Unpacker()
        self._arrival = Arrival(os.path.join(self._scratch, "arriving"))
        self._copies: dict[str, object] = {}  # the stamps of the files that it has
        self._unconfirmed = 0
        self._urgent: deque[tuple[str, object]] = deque()
        self._in_order: deque[Iterator[bytes]] = deque()
        self._has_mail = asyncio.Event()
        self._tasks = [asyncio.create_task(self._deliver())]

    def launch(self) -> None:
        plan = self._owner.plan
        os.makedirs(self._scratch)
        # Seeing the scratch folder proves nothing about a project that does not hold it.
        root_inode = None if Path(plan.scratch).is_relative_to(plan.root) else os.stat(plan.root).st_ino
        self._post("launch", _own_package())
        self.send("begin", plan, self._scratch, root_inode)

    def seat(self, key: str) -> None:
        self.free.insert(0, key)
        self.seated_at[key] = self.used_at[key] = time.monotonic()

    def dismiss(self, key: str) -> None:
        self.free.remove(key)
        del self.seated_at[key], self.used_at[key]
        self._post("dismiss", key)

    def start(self, order: Order, seats: int) -> None:
        self.running[order.number] = [self.free.pop() for _ in range(seats)]
        pieces = () if self.shared else chain.from_iterable(map(self._copy, order.files))
        self._in_order.append(chain(pieces, [pack("start", order._replace(files=[]))]))
        self._has_mail.set()

    def send(self, *message: object) -> None:
        self._post("data", pack(*message))

    def close(self) -> None:
        """Let an idle agent's workers leave their shared values."""
        if self.ready:
            self.send("close")
        elif not self._closing:
            self.lose("was not needed")
        self.ready, self._closing = False, True

    def receive(self, subject: str, content: Any) -> None:
        if subject == "gone":
            self._gone = True
            if content and not (self.ready or self.lost or self._closing):
                self._owner.refuse(f"pipectl could not start on the Dask worker {self.address}: {content}")
            self.lose(f"stopped: {content}" if content else "stopped")
        elif not self.lost:
            self.heard_at = time.monotonic()
            for name, *arguments in self._unpacker.feed(content):
                self._handle(name, arguments)
            self._unconfirmed += len(content)
            if self._unconfirmed >= PIECE_SIZE:
                self._tasks = [task for task in self._tasks if not task.done()]
                self._tasks.append(asyncio.create_task(self._confirm(self._unconfirmed)))
                self._unconfirmed = 0

    def lose(self, how: str, dead: bool = False) -> None:
        """Stop trusting it. Its batches fail only when their tasks have ended, or a retry could run beside them."""
        if not self.lost:
            self.lost, self.ready, self._dead = True, False, dead
            self._urgent.clear()
            self._in_order.clear()
            self._post("end", None)
            self._tasks.append(asyncio.create_task(self._settle(f"the Dask worker {self.address} {how}")))

    def _handle(self, name: str, arguments: list[Any]) -> None:
        match name, arguments:
            case "reports", [reports, ended]:
                self._owner.tell("reports", reports)
                for number in ended:
                    self.free += (seats := self.running.pop(number))
                    self.used_at |= dict.fromkeys(seats, self.heard_at)
            case "ping", [asked_at]:
                self.send("pong", asked_at)
            case "piece", [data]:
                self._arrival.add(data)
            case "file", [file, mode]:
                self._arrival.finish(path := os.path.join(self._owner.plan.values, os.path.basename(file)), mode)
                self._copies[path] = stamp(path)
            case "ready", [shared, locked]:
                self.ready, self.shared = True, shared
                with suppress(OSError):
                    self._lock_is_visible = locked and is_locked(self._lock)
            case "closed", [failures]:
                self.closing_failures = failures
                self._gone = True
                self.lose("has finished")

    async def _settle(self, reason: str) -> None:
        started = time.monotonic()
        deadline = self.heard_at + self._owner.plan.fence_seconds
        noted = False
        while self.running and not self._has_ended() and (now := time.monotonic()) < deadline:
            if now > started + 1 and not noted:
                noted = True
                self._owner.tell("note", f"{reason}; waiting up to {deadline - now:.0f}s for its tasks to end", True)
            await asyncio.sleep(0.05)
        for number in self.running:
            self._owner.tell("failed", number, (ERROR, reason, ""))
        self.running.clear()
        await asyncio.wait(self._tasks[:1], timeout=1)
        self._tasks[0].cancel()  # the inbox of a worker that has died may be full
        self.settled.set()

    def _has_ended(self) -> bool:
        if self._lock_is_visible:
            with suppress(OSError):
                return not is_locked(self._lock) and os.path.exists(self._lock)  # one that was removed tells nothing
        return self._gone

    def _copy(self, path: str) -> Iterator[bytes]:
        if (now := stamp(path)) != self._copies.get(path):
            self._copies[path] = now
            yield from file_pieces(path, path)

    async def _confirm(self, size: int) -> None:
        await self._owner.drain()
        self.send("confirm", size)

    def _post(self, subject: str, content: object) -> None:
        self._urgent.append((subject, content))
        self._has_mail.set()

    async def _deliver(self) -> None:
        inbox = None
        try:
            inbox = await open_queue(inbox_name(self._owner.run, self._id), self._owner.client)
            while True:
                await self._has_mail.wait()
                if self._urgent:
                    await inbox.put(letter := self._urgent.popleft())
                    if letter[0] == "end":
                        return
                elif not self._in_order:
                    self._has_mail.clear()
                elif data := next(self._in_order[0], None):
                    await inbox.put(("data", data))
                else:
                    self._in_order.popleft()
        except Exception as error:
            self.lose(f"could not be reached ({type(error).__name__}: {error})")
        finally:
            if inbox:
                with suppress(Exception):
                    inbox.close()
                    if self._dead:
                        inbox.close()  # on its behalf: what it never fetched may hold secrets


@cache
def _own_package() -> bytes:
    """pipectl's source, so that an agent is always of the same version."""
    folder = Path(pipectl.__file__).parent
    sources = {str(path.relative_to(folder.parent)): path.read_bytes() for path in folder.rglob("*.py")}
    return zlib.compress(pickle.dumps(sources), 1)
