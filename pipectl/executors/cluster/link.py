"""The process that talks to the cluster for pipectl.

It keeps Dask's imports, threads and logging out of pipectl. It also holds the run's lock on its tasks and outlives
a pipectl that is killed: it then ends the remote tasks, cancels the Slurm jobs, and only then lets the next run in.
"""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NoReturn

from pipectl.executors.cluster.clusters import Cluster, LocalCluster
from pipectl.executors.cluster.dispatcher import Dispatcher
from pipectl.executors.cluster.wire import PIECE_SIZE, Message, Plan, Unpacker


def main() -> None:
    channel, lock = map(int, sys.argv[2:])
    os.set_inheritable(lock, False)
    asyncio.run(_serve(socket.socket(fileno=channel)))


async def _serve(channel: socket.socket) -> NoReturn:
    reader, writer = await asyncio.open_connection(sock=channel, limit=PIECE_SIZE)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, writer.transport.abort)
    messages = _messages(reader)
    _, plan = await anext(messages)
    cluster = _cluster_for(plan)
    dispatcher = Dispatcher(plan, cluster, writer)
    serving = asyncio.create_task(dispatcher.serve())

    async def close(politely: bool) -> NoReturn:
        failures = await dispatcher.close(politely)
        serving.cancel()
        await cluster.close()
        dispatcher.tell("closed", failures)
        writer.close()
        with suppress(OSError):
            await writer.wait_closed()
        os._exit(0)  # Dask's exit handlers can wait long for a scheduler that is gone

    closing = None
    try:
        async for name, *arguments in messages:
            if name == "close":
                closing = asyncio.create_task(close(politely=True))
            else:
                getattr(dispatcher, name)(*arguments)
    finally:
        if closing:
            closing.cancel()
        await close(politely=False)


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[Message]:
    unpacker = Unpacker()
    with suppress(OSError):
        while data := await reader.read(PIECE_SIZE):
            for message in unpacker.feed(data):
                yield message


def _cluster_for(plan: Plan) -> Cluster:
    if plan.settings["kind"] == "slurm":
        from pipectl.executors.cluster.slurm import SlurmCluster

        return SlurmCluster(plan)
    return Cluster(plan) if "address" in plan.settings else LocalCluster(plan)
