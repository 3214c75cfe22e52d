"""A Dask cluster whose workers are Slurm jobs, submitted as the work grows and cancelled as it shrinks."""

import asyncio
import math
import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from dask_jobqueue import slurm

from pipectl.core.problem import TaskError
from pipectl.executors.cluster.clusters import Cluster
from pipectl.executors.cluster.host import Host
from pipectl.executors.cluster.wire import Plan
from pipectl.worker.processes import GRACE_SECONDS

SLURMJob: Any = slurm.SLURMJob  # it has no annotations

_POLL_SECONDS = 5  # squeue is a load on a controller that many people share
_ENDED = ("COMPLETING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY")
_BACK_OFF_SECONDS = 60
_MOST_FAILED_STARTS = 2


class SlurmCluster(Cluster):
    has_a_queue = True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._cores: int = self._settings.get("cores", 1)
        self._max_jobs: int = self._settings.get("max_jobs", 1)
        self.slots = self._cores * self._max_jobs
        self._jobs: dict[str, Any] = {}  # by the name of their worker
        self._needed_at: dict[str, float] = {}
        self._joined: set[str] = set()
        self._names = (f"slurm-{number}" for number in count(1))
        self._submitting: asyncio.Future[None] | None = None
        self._polled_at = time.monotonic()
        self._refused_at = -math.inf
        self._failed_starts = 0
        self._queue_state = ""

    async def open(self) -> Any:
        interface = self._settings.get("interface")
        try:
            self._scheduler, security = await self._start_scheduler(interface=interface)
        except (ValueError, OSError, RuntimeError) as error:
            hint = "set `interface` to the network that the nodes are on"
            raise TaskError(f"could not listen for workers: {error.__cause__ or error}", hint) from None
        self._key = os.path.join(self._plan.scratch, "worker.pem")
        with open(os.open(self._key, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "w") as file:
            file.write(security.tls_worker_cert + security.tls_worker_key)
        self._closing.callback(os.unlink, self._key)
        return await self._connect(self._scheduler.address, security, self._plan.contact_seconds)

    async def scale(self, demand: int, hosts: Sequence[Host], warn: Callable[[str], None]) -> None:
        now = time.monotonic()
        present = {str(worker.name) for worker in self._scheduler.workers.values()}
        self._joined |= present
        await self._cancel([name for name in self._jobs if name in self._joined and name not in present])
        if now > self._polled_at + _POLL_SECONDS and self._jobs.keys() - self._joined:
            self._polled_at = now
            await self._look_at_queue()

        wanted = min(math.ceil(demand / self._cores), self._max_jobs)
        busy = {host.name for host in hosts if host.running}
        ranked = sorted(self._jobs, key=lambda name: (name not in busy, name not in present))
        self._needed_at |= dict.fromkeys(ranked[: max(wanted, len(busy))], now)
        idle = {name for name in ranked if now > self._needed_at[name] + self._settings.get("idle_timeout", 60)}
        for host in hosts:
            if host.name in idle:  # its job goes once its workers have left their shared values
                idle.remove(host.name)
                host.close()
        await self._cancel(list(idle))
        if wanted > len(self._jobs) and (now > self._refused_at + _BACK_OFF_SECONDS or not self._jobs):
            try:
                for _ in range(min(wanted - len(self._jobs), 10)):
                    # A job must not be left unknown because the run ended while sbatch was answering.
                    self._submitting = asyncio.ensure_future(self._submit(next(self._names)))
                    await asyncio.shield(self._submitting)
            except TaskError as error:
                if not self._jobs:
                    raise
                if self._refused_at < 0:  # most likely the site's limit on one user's jobs
                    warn(f"{error.message}; going on with {len(self._jobs)} of {wanted} jobs")
                self._refused_at = now

    def why_no_workers(self) -> str:
        return f"waiting for Slurm to start a job{self._queue_state}"

    async def close(self) -> None:
        if self._submitting:
            await asyncio.wait([self._submitting], timeout=self._plan.contact_seconds)
        await self._cancel(list(self._jobs))
        await super().close()

    async def _submit(self, name: str) -> None:
        settings = self._settings
        # dask-jobqueue joins the words of the worker's command without quoting them.
        keys = [f"--tls-{part}={shlex.quote(self._key)}" for part in ("ca-file", "cert", "key")]
        job = SLURMJob(
            self._scheduler.address,
            name=name,
            job_name="pipectl",
            queue=settings.get("queue"),
            account=settings.get("account"),
            walltime=settings.get("walltime"),
            cores=self._cores,
            memory=settings.get("memory", "1GB"),
            job_directives_skip=[] if "memory" in settings else ["--mem="],
            job_extra_directives=settings.get("directives"),
            processes=1,
            nanny=False,
            interface=settings.get("interface"),
            protocol="tls",
            # A Dask worker sometimes hangs on SIGTERM, and would keep its node. The 0 sets no time limit.
            python=f"exec timeout --kill-after={GRACE_SECONDS + 1:g} 0 {shlex.quote(sys.executable)}",
            worker_extra_args=[*keys, "--memory-limit=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
        )
        places = [f"--chdir={self._plan.scratch}", f"--output={name}.log"]
        job.submit_command = shlex.join(["sbatch", "--no-requeue", *places])
        try:
            await job.start()
        except (RuntimeError, ValueError) as error:
            said = " ".join(str(error).rpartition("stderr:")[2].replace("sbatch: error: ", "").split())
            raise TaskError(f"sbatch refused the job: {said}", "check the executor's settings") from None
        self._jobs[name], self._needed_at[name] = job, time.monotonic()

    async def _look_at_queue(self) -> None:
        """A job that ends before its worker has joined would otherwise be waited for without end."""
        listing = await self._ask("squeue", "--noheader", f"--user={os.getuid()}", "--all", "--format=%i %T %r")
        if listing is None:
            return
        states = {words[0]: words[1:] for words in map(str.split, listing.splitlines()) if words}
        for name in self._jobs.keys() - self._joined:
            job = self._jobs[name].job_id
            state, *reason = states.get(job, _ENDED)
            if state not in _ENDED:
                self._queue_state = f" (job {job} is {state.lower()}: {' '.join(reason)})"
                continue
            del self._jobs[name]
            self._failed_starts += 1
            if self._failed_starts >= _MOST_FAILED_STARTS + len(self._joined):
                raise TaskError(
                    f"Slurm job {job} ended before its worker joined{self._last_words(name)}",
                    f"the nodes must see {sys.executable} and the state folder, and reach {self._scheduler.address}",
                )

    def _last_words(self, name: str) -> str:
        with suppress(OSError), open(os.path.join(self._plan.scratch, f"{name}.log"), errors="replace") as log:
            return "".join(f": {line}" for line in log.read().strip().splitlines()[-1:])
        return ""

    async def _cancel(self, names: list[str]) -> None:
        if names:
            await self._ask("scancel", *(self._jobs[name].job_id for name in names))
            for name in names:
                del self._jobs[name]

    async def _ask(self, *command: str) -> str | None:
        with suppress(RuntimeError, OSError, TimeoutError):
            return str(await asyncio.wait_for(SLURMJob._call(command), self._plan.contact_seconds))
        return None
