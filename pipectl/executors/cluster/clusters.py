"""The ways to come by a Dask cluster: connect to one, or start one."""

import asyncio
import os
import ssl
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

from dask import config
from dask.system import CPU_COUNT

from pipectl.core.problem import TaskError
from pipectl.executors.cluster.relay import own_versions, untyped
from pipectl.executors.cluster.wire import Plan

if TYPE_CHECKING:
    from pipectl.executors.cluster.host import Host

_CONNECT_SECONDS = 10
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # Dask always opens that port


class Cluster:
    """One that is running already."""

    has_a_queue = False  # whether it is normal to wait long for a worker

    def __init__(self, plan: Plan) -> None:
        self.slots = 0  # if they do not depend on which workers are there
        self._plan = plan
        self._settings = plan.settings
        self._closing = AsyncExitStack()

    async def open(self) -> Any:
        """Gives the client."""
        address = self._settings["address"]
        seconds = self._plan.contact_seconds if "contact_timeout" in self._settings else _CONNECT_SECONDS
        try:
            client = await asyncio.wait_for(self._connect(address, self._security(), seconds), seconds + 1)
            found = await asyncio.wait_for(client.scheduler.versions(), seconds)
        except (OSError, TimeoutError, ValueError, TypeError, RuntimeError) as error:
            raise TaskError(
                f"could not connect to the Dask scheduler at {address}: {_root_cause(error)}",
                "check `address` and the `tls_` settings, and that `dask scheduler` runs there",
            ) from None
        python = ".".join(found["host"]["python"].split(".")[:2])
        check_versions(f"the Dask scheduler {address}", {"Python": python, **found["packages"]})
        return client

    async def scale(self, demand: int, hosts: Sequence["Host"], warn: Callable[[str], None]) -> None:
        """Fit the cluster's size to `demand` threads."""

    def why_no_workers(self) -> str:
        return "waiting for a worker to join the cluster"

    async def close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._closing.aclose(), 3)

    def _security(self) -> Any:
        """Without settings of ours, Dask's own configuration applies."""
        names = {"tls_ca_file": "tls_ca_file", "tls_cert": "tls_client_cert", "tls_key": "tls_client_key"}
        given = {key: self._settings[key] for key in names if key in self._settings}
        for key, path in given.items():
            if not os.access(path, os.R_OK):
                raise TaskError(f"cannot read {path}", f"correct `{key}`")
        return untyped.Security(require_encryption=True, **{names[key]: given[key] for key in given}) if given else None

    async def _connect(self, address: str, security: Any, seconds: float) -> Any:
        client = await untyped.Client(address, security=security, timeout=seconds, asynchronous=True, name="pipectl")
        self._closing.push_async_callback(client.close)
        return client

    async def _start_scheduler(self, **where: str | None) -> tuple[Any, Any]:
        """Whoever can connect to a scheduler can run anything as its user, so it gets a key of its own."""
        config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})
        security = untyped.Security.temporary()
        scheduler = await untyped.Scheduler(protocol="tls", port=0, security=security, **_NO_DASHBOARD, **where)
        self._closing.push_async_callback(scheduler.close)
        return scheduler, security


class LocalCluster(Cluster):
    """One worker inside the link is enough, because tasks run in processes of their own."""

    async def open(self) -> Any:
        self.slots = self._settings.get("workers") or CPU_COUNT
        scheduler, security = await self._start_scheduler(host="127.0.0.1")
        worker = await untyped.Worker(
            scheduler.address,
            host="127.0.0.1",
            protocol="tls",
            security=security,
            nthreads=self.slots,
            memory_limit=0,
            **_NO_DASHBOARD,
        )
        self._closing.push_async_callback(worker.close, executor_wait=False)
        return await self._connect(scheduler.address, security, self._plan.contact_seconds)


def check_versions(who: str, found: Mapping[str, str]) -> None:
    for name, version in own_versions().items():
        if found.get(name) != version:
            raise TaskError(
                f"{who} has {name} {found.get(name)}, but pipectl has {name} {version}", "install the same on both"
            )


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__:
        error = cause
    if isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError):
        return error.strerror or str(error)
    return str(error) or "no answer"
