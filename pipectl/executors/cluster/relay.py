"""The only code that runs inside a Dask worker. It is sent as source, so the worker need not have pipectl.

A relay starts the run's agent on its worker, and passes bytes between the agent and two Dask queues.
"""

import asyncio
import os
import pickle
import shutil
import sys
import tempfile
import threading
import zlib
from contextlib import suppress
from typing import Any

import distributed

untyped: Any = distributed  # much of it has no annotations

_BOOT = "import sys; sys.path.insert(0, sys.argv[1]); from pipectl.executors.cluster.agent import main; main()"
_READ_SIZE = 1 << 20
_QUEUE_SIZE = 4


def sit(run: str) -> None:
    """A seat: hold one of the worker's threads until the link gives it back."""
    worker, client = untyped.get_worker(), untyped.get_client()
    key, dismissed = worker.get_current_task(), threading.Event()

    async def announce() -> "Relay":
        relays: dict[str, Relay] = vars(worker).setdefault("pipectl_relays", {})
        if run not in relays:
            relays[run] = Relay(run, worker, client)
            relays[run].life.add_done_callback(lambda _: relays.pop(run))
        relays[run].seat(key, dismissed)
        return relays[run]

    loop = worker.loop.asyncio_loop
    relay = asyncio.run_coroutine_threadsafe(announce(), loop).result()
    while not dismissed.wait(0.1) and not relay.life.done():
        # The scheduler cancels the tasks of a client that has died.
        if worker.state.tasks[key].state == "cancelled" or worker.status.name in ("closing", "closed", "failed"):
            loop.call_soon_threadsafe(relay.over.set)
            dismissed.wait(1)
            return


def inbox_name(run: str, host: str) -> str:
    return f"{run}-{host}"


def open_queue(name: str, client: Any, size: int = _QUEUE_SIZE) -> Any:
    """Await the result. The constructor has begun to open the queue, and awaiting that would open it twice."""
    queue = untyped.Queue(name, client, maxsize=size)

    async def opened() -> Any:
        await queue._started
        return queue

    return opened()


class Relay:
    def __init__(self, run: str, worker: Any, client: Any) -> None:
        self.over = asyncio.Event()
        self._id = os.urandom(8).hex()
        self._worker = worker
        self._seats: dict[str, threading.Event] = {}
        self._news: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        self._agent: asyncio.subprocess.Process | None = None
        self._ending: asyncio.Task[None] | None = None
        self._news.put_nowait(("hello", [worker.address, str(worker.name), own_versions()]))
        self.life = asyncio.create_task(self._live(run, client))

    def seat(self, key: str, dismissed: threading.Event) -> None:
        self._seats[key] = dismissed
        self._news.put_nowait(("seated", key))

    async def _live(self, run: str, client: Any) -> None:
        folder = tempfile.mkdtemp(prefix="pipectl-", dir=self._worker.local_directory)
        queues = []
        tasks: list[asyncio.Task[Any]] = []
        try:
            queues.append(await open_queue(run, client, 0))
            queues.append(await open_queue(inbox_name(run, self._id), client))
            tasks += map(
                asyncio.create_task, (self._tell(queues[0]), self._listen(queues[1], folder), self.over.wait())
            )
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if self._agent and self._agent.stdin and self._ending:
                if not self._agent.stdin.is_closing():
                    self._agent.stdin.transport.abort()
                await self._ending
            else:
                errors = [str(task.exception()) for task in tasks if task.done() and task.exception()]
                self._news.put_nowait(("gone", "".join(errors)))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.join(), 5)
        finally:
            for task in tasks:
                if not task.cancel() and not task.cancelled():
                    task.exception()  # a lost scheduler is no news for the worker's log
            if self._agent and self._agent.returncode is None:
                self._agent.kill()
            for dismissed in self._seats.values():
                dismissed.set()
            for queue in queues:
                with suppress(Exception):
                    queue.close()
            shutil.rmtree(folder, ignore_errors=True)

    async def _tell(self, outbox: Any) -> None:
        while True:
            await outbox.put([self._id, *await self._news.get()])
            self._news.task_done()

    async def _listen(self, inbox: Any, folder: str) -> None:
        while True:
            subject, content = await inbox.get()
            if subject == "launch":
                await self._launch(content, folder)
            elif subject == "dismiss":
                self._seats.pop(content).set()
            elif subject == "data" and self._agent and self._agent.stdin:
                self._agent.stdin.write(content)
                await self._agent.stdin.drain()
            else:
                return

    async def _launch(self, package: bytes, folder: str) -> None:
        for name, source in pickle.loads(zlib.decompress(package)).items():
            os.makedirs(os.path.dirname(path := os.path.join(folder, name)), exist_ok=True)
            with open(path, "wb") as file:
                file.write(source)
        vigil, held = os.pipe()  # the agent's guardian holds it open until the tasks have ended
        try:
            pipe = asyncio.subprocess.PIPE
            self._agent = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", _BOOT, folder, str(held)),
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                pass_fds=(held,),
                start_new_session=True,
                limit=_READ_SIZE,
            )
            self._ending = asyncio.create_task(self._follow(self._agent, os.dup(vigil)))
        finally:
            os.close(held)
            os.close(vigil)

    async def _follow(self, agent: asyncio.subprocess.Process, vigil: int) -> None:
        assert agent.stdout and agent.stderr
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        try:
            while data := await agent.stdout.read(_READ_SIZE):
                self._news.put_nowait(("data", data))
            complaint = (await agent.stderr.read()).decode(errors="replace").strip().rpartition("\n")[2]
            await agent.wait()
            loop.add_reader(vigil, ended.set)
            await ended.wait()
            self._news.put_nowait(("gone", complaint))
        finally:
            loop.remove_reader(vigil)
            os.close(vigil)
            self.over.set()


def own_versions() -> dict[str, str]:
    return {"Python": "{}.{}".format(*sys.version_info), "distributed": untyped.__version__}
