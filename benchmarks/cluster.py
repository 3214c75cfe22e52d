"""Time pipectl against a plain `Client.map` on one Dask cluster, and measure what a remote task costs pipectl."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import psutil
from distributed import Client

from benchmarks import process, projects, tools
from benchmarks.model import files, result_is

REQUIRED_SPEED_UP = 2
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

CLIENT_MAP = """\
import sys
from distributed import Client
from steps import gather

def double(item):
    return 2 * item

with Client(sys.argv[1]) as client:
    gather(client.gather(client.map(double, range(int(sys.argv[2])))))
"""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="timed runs of each side (default: 3)")
    parser.add_argument("--quick", action="store_true", help="a tenth of the work")
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    count = 1000 if options.quick else 10_000

    speed_up = _compare(count, options.repeat)
    _show_costs(count)
    return int(speed_up < REQUIRED_SPEED_UP)


def _compare(count: int, repeat: int) -> float:
    with tempfile.TemporaryDirectory() as folder, _cluster(Path(folder), threads=1) as (address, _):
        pairs = [[_time_calls(folder, address, count, tool) for tool in ("pipectl", "python")] for _ in range(repeat)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    print(f"{count:,} cached calls and a gather on two workers of one thread, median of {repeat}:")
    print(f"pipectl {ours:.2f} s, Client.map {theirs:.2f} s, {theirs / ours:.1f}x (target {REQUIRED_SPEED_UP}x)\n")
    return float(theirs / ours)


def _show_costs(count: int) -> None:
    """A small run's cost is taken from a larger one's, which leaves out starting and stopping."""
    threads = 20
    print("| processor time for each | pipectl | link | scheduler |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, _cluster(Path(folder), threads) as (address, scheduler):
        for title, action, size in [
            ("tiny cached call", 'call = "steps:double"\ncache = true', 5 * count),
            ("short task", 'run = "sleep 0.5"', count // 10),
            ("task of over 5 s, which gives its thread back", 'run = "sleep 5.1"', max(count // 50, 2 * threads)),
        ]:
            base, full = (
                _processor_seconds(folder, address, scheduler, action, 2 * threads + more) for more in (0, size)
            )
            costs = [f"{(after - before) / size * 1000:.3f} ms" for before, after in zip(base, full, strict=True)]
            print(f"| {title} | {' | '.join(costs)} |")


@contextmanager
def _cluster(folder: Path, threads: int) -> Iterator[tuple[str, int]]:
    """Two workers. Gives the scheduler's address and process ID."""
    card = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments: str) -> int:
            command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", str(card), *LOOPBACK]
            child = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(child.kill)
            return child.pid

        scheduler = start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", str(threads), "--no-nanny", "--local-directory", str(folder))
        with Client(scheduler_file=str(card)) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(card.read_text())["address"], scheduler


def _project(parent: str, address: str, spec: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    config = f'settings.executor = "big"\nexecutors.big = {{ kind = "dask", address = "{address}" }}\n'
    files({"pipeline.toml": spec, "pipectl.toml": config, "steps.py": projects.STEPS, "map.py": CLIENT_MAP})(folder)
    return folder


def _time_calls(parent: str, address: str, count: int, tool: str) -> float:
    folder = _project(parent, address, projects.loop(count) + projects.GATHER)
    arguments = ["run"] if tool == "pipectl" else ["map.py", address, str(count)]
    time.sleep(2)  # the scheduler is still forgetting the previous run's tasks
    status, sample = process.run([*tools.command(tool), *arguments], folder, tools.time_limit(tool))
    if status or not result_is(projects.sum_of_doubles(count))(folder, ""):
        sys.exit(f"{tool} failed:\n{Path(f'{folder}.stderr').read_text()[-2000:]}")
    return sample.seconds


def _processor_seconds(parent: str, address: str, scheduler: int, action: str, count: int) -> tuple[float, ...]:
    """Of pipectl, of its link process, and of the scheduler. Linux only."""
    folder = _project(parent, address, projects.loop(count, action=action))
    before = sum(psutil.Process(scheduler).cpu_times()[:2])
    with subprocess.Popen([*tools.command("pipectl"), "run", "-q"], cwd=folder) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # its times can be read until it is reaped
        times = psutil.Process(child.pid).cpu_times()
    if child.returncode:
        sys.exit("pipectl failed")
    return sum(times[:2]), sum(times[2:4]), sum(psutil.Process(scheduler).cpu_times()[:2]) - before


if __name__ == "__main__":
    sys.exit(main())
