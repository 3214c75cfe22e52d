"""Asks Dask for as many seats as there is work, and gives each batch to a worker where it has seats."""

import asyncio
import inspect
import os
import random
import time
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from pipectl.core.problem import TaskError
from pipectl.executors.cluster import relay
from pipectl.executors.cluster.clusters import Cluster, check_versions
from pipectl.executors.cluster.host import Host
from pipectl.executors.cluster.wire import Order, Plan, pack
from pipectl.worker.protocol import ABORT

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure

_SEAT_SOURCE = f"{inspect.getsource(relay)}\nsit(RUN)\n"
_TENURE_SECONDS = 5  # then a seat goes to the back of Dask's queue, so that other users get their turn
_SURVEY_SECONDS = 0.25
_NOTE_AFTER_SECONDS = 5


class Dispatcher:
    def __init__(self, plan: Plan, cluster: Cluster, writer: asyncio.StreamWriter) -> None:
        self.run = f"pipectl-{os.urandom(8).hex()}"
        self.plan = plan
        self.client: Any = None
        self._cluster = cluster
        self._writer = writer
        self._waiting: dict[int, Order] = {}
        self._hosts: dict[str, Host] = {}
        self._threads: dict[str, int] = {}  # of each of the cluster's workers
        self._silent: set[str] = set()  # workers that the scheduler still lists, but that do not answer
        self._seats: dict[str, Any] = {}  # futures; Dask cancels one that nothing refers to
        self._pending: set[str] = set()  # the seats that Dask has yet to find room for
        self._numbers = count()
        self._refusal: str | None = None
        self._slots = 0
        self._stalled_since: float | None = None
        self._stall_noted = self._hurried = False
        self._outbox: Any = None

    def tell(self, *message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(pack(*message))

    async def drain(self) -> None:
        with suppress(OSError):
            await self._writer.drain()

    async def serve(self) -> None:
        """Runs until it is cancelled or the cluster is lost."""
        tasks = []
        try:
            client = await self._cluster.open()
            self._outbox = await relay.open_queue(self.run, client, 0)
            self.client = client
            tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._survey())]
            await asyncio.gather(*tasks)
        except TaskError as error:
            self._give_up(str(error))
        except Exception as error:
            # An error of the disk has a number, and Dask's errors of the network have none.
            if self.client and (self.client.status != "running" or (isinstance(error, OSError) and not error.errno)):
                self._give_up("the Dask scheduler was lost; once it is back, `pipectl resume` continues the run")
            else:
                self._give_up(f"{type(error).__name__}: {error}")
        finally:
            for task in tasks:
                task.cancel()

    def start(self, order: Order) -> None:
        self._waiting[order.number] = order
        self.place()

    def stop(self, number: int, finished: int, failure: "Failure") -> None:
        if self._waiting.pop(number, None):
            self.tell("unstarted", number, failure)
            self.place()
        for host in self._hosts.values():
            if number in host.running:
                host.send("stop", number, finished, failure)

    def hurry(self) -> None:
        self._hurried = True
        for host in self._hosts.values():
            if not host.lost:
                host.send("hurry")

    def refuse(self, reason: str) -> None:
        """Nothing more will start."""
        if not self._refusal:
            self._refusal = reason
            self.tell("refused", reason)
        self.place()

    async def close(self, politely: bool) -> list["Failure"]:
        """Returns when no task can be running."""
        self._refusal = self._refusal or "the run is over"
        self._waiting.clear()
        hosts = list(self._hosts.values())
        for host in hosts:
            host.close() if politely else host.lose("was left")
        for host in hosts:
            await host.settled.wait()
        if self._outbox:
            with suppress(Exception):
                await asyncio.wait_for(self._outbox.put(["", "end", None]), 1)  # answers the scheduler's pending `get`
                self._outbox.close()
        return [failure for host in hosts for failure in host.closing_failures]

    def place(self) -> None:
        while self._waiting:
            order = next(iter(self._waiting.values()))
            seats = min(order.cpus, max(self._threads.values(), default=order.cpus))
            if self._refusal:
                self._fail(order, self._refusal)
            elif not (host := self._choose(seats)):
                break
            elif order.uses_files and not host.shared:
                self._fail(
                    order,
                    f"it has inputs or outputs, but the Dask worker {host.address} does not share this machine's "
                    f"files; mount {self.plan.root} and the state folder there under the same paths, "
                    'writable for its user, or give the stage `executor = "local"`',
                )
            else:
                host.start(self._waiting.pop(order.number), seats)
                self._stalled_since = None
        if self._waiting and self.client:
            self._ask_for_seats()

    def _choose(self, seats: int) -> Host | None:
        fitting = (host for host in self._hosts.values() if host.ready and len(host.free) >= seats)
        return next(fitting, None) if seats else min(fitting, key=lambda host: len(host.running), default=None)

    def _fail(self, order: Order, reason: str) -> None:
        del self._waiting[order.number]
        self.tell("failed", order.number, (ABORT, reason, ""))

    def _ask_for_seats(self) -> None:
        hosts = [host for host in self._hosts.values() if not host.lost]
        usable = {address: threads for address, threads in self._threads.items() if address not in self._silent}
        held, free = sum(len(host.seated_at) for host in hosts), sum(len(host.free) for host in hosts)
        # With no worker, one seat still tells an adaptive cluster to grow.
        room = max(sum(usable.values()), 1) - held
        # The seats of one batch have to be on one worker, and Dask spreads them.
        wide = next(iter(self._waiting.values())).cpus > 1
        wanted = room if wide else min(room, sum(order.cpus or 1 for order in self._waiting.values()) - free)
        if self._silent and not usable:
            return
        for _ in range(wanted - len(self._pending)):
            key = f"pipectl-{self.run[-16:]}{next(self._numbers):08x}"
            workers = list(usable) if self._silent else None
            self._seats[key] = self.client.submit(exec, _SEAT_SOURCE, {"RUN": self.run}, key=key, workers=workers)
            self._pending.add(key)
            self._seats[key].add_done_callback(partial(self._on_seat_done, asyncio.get_running_loop()))

    def _on_seat_done(self, loop: asyncio.AbstractEventLoop, future: Any) -> None:
        """Dask calls this on a thread of its own."""
        asyncio.run_coroutine_threadsafe(self._forget_seat(future), loop)

    async def _forget_seat(self, future: Any) -> None:
        self._seats.pop(future.key, None)
        if future.key in self._pending:
            self._pending.remove(future.key)
            if future.status == "error" and type(error := await future.exception()).__name__ != "KilledWorker":
                self.refuse(f"pipectl could not start on a Dask worker: {type(error).__name__}: {error}")

    async def _listen(self) -> None:
        while True:
            letters = [await self._outbox.get()]
            if len(self._hosts) > 4:  # with fewer, the second question costs more than it saves
                letters += await self._outbox.get(batch=True)
            for sender, subject, content in letters:
                if subject == "hello":
                    self._greet(sender, *content)
                elif not (host := self._hosts.get(sender)):
                    continue
                elif subject == "seated":
                    self._pending.discard(content)
                    host.seat(content)
                else:
                    host.receive(subject, content)
                    if subject == "gone":
                        self._silent.discard(host.address)
                    self._end_tenures(host)
            self.place()

    def _greet(self, identifier: str, address: str, name: str, versions: dict[str, str]) -> None:
        self._silent.discard(address)
        for host in self._hosts.values():
            if host.address == address:
                host.lose("was restarted", dead=True)
        host = self._hosts[identifier] = Host(identifier, address, name, self)
        try:
            check_versions(f"the Dask worker {address}", versions)
        except TaskError as error:
            self.refuse(str(error))
        if self._refusal:
            host.lose("was not needed")
        else:
            host.launch()
            if self._hurried:
                host.send("hurry")

    def _end_tenures(self, host: Host) -> None:
        for key in list(host.free):
            if host.used_at[key] - host.seated_at[key] > _TENURE_SECONDS:
                host.dismiss(key)

    async def _survey(self) -> None:
        while True:
            asked_at = time.monotonic()
            self._threads = await asyncio.wait_for(self.client.nthreads(), self.plan.contact_seconds)
            self._silent.intersection_update(self._threads)
            now = time.monotonic()
            for host in self._hosts.values():
                self._check(host, asked_at, now)
            slots = self._cluster.slots or max(sum(self._threads.values()), 1)
            if slots != self._slots:
                self._slots = slots
                self.tell("slots", slots)
            hosts = [host for host in self._hosts.values() if not host.lost]
            demand = sum(order.cpus or 1 for order in self._waiting.values())
            demand += sum(len(seats) for host in hosts for seats in host.running.values())
            try:
                await self._cluster.scale(demand, hosts, lambda text: self.tell("note", text, True))
            except TaskError as error:
                self.refuse(str(error))
            self._watch_for_stall(now, any(any(host.running.values()) for host in self._hosts.values()))
            self.place()
            await asyncio.sleep(_SURVEY_SECONDS)

    def _check(self, host: Host, asked_at: float, now: float) -> None:
        if host.lost:
            return
        if host.address not in self._threads and host.heard_at < asked_at:
            host.lose("was lost", dead=True)
        elif now > host.heard_at + self.plan.contact_seconds:
            self._silent.add(host.address)
            host.lose(f"has not answered for {self.plan.contact_seconds:g}s", dead=True)
        elif host.ready:
            # At random, so that two runs that each hold a part of what they need do not let go together.
            for key in [key for key in host.free if now > host.used_at[key] + 1 + 2 * random.random()]:
                host.dismiss(key)

    def _watch_for_stall(self, now: float, working: bool) -> None:
        if working or not self._waiting:
            self._stalled_since = None
            return
        self._stalled_since = self._stalled_since or now
        waited, has_workers = now - self._stalled_since, bool(self._threads.keys() - self._silent)
        if not has_workers and not self._cluster.has_a_queue and waited > self.plan.contact_seconds:
            self.refuse(
                f"the cluster has had no worker for {self.plan.contact_seconds:g}s; "
                "start one with `dask worker`, or raise `contact_timeout`"
            )
        elif waited > _NOTE_AFTER_SECONDS and not self._stall_noted:
            self._stall_noted = True
            self.tell("note", "waiting for a free thread" if has_workers else self._cluster.why_no_workers(), False)

    def _give_up(self, reason: str) -> None:
        self.refuse(reason)
        for host in self._hosts.values():
            host.lose(f"is out of reach: {reason}")
