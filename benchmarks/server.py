"""The daemon under load, and its page for a large run. Run it as `python -m benchmarks.server`."""

import argparse
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

PIPECTL = [sys.executable, "-P", "-m", "pipectl"]
MOST_PAGE_RATIO = 3

NUMBERED = """
pipeline.value = "${{ stages.note.value }}"
params.number.type = "int"
stages.note = { run = "echo ${{ params.number }} | tee -a executed", capture = "text" }
"""
LOOP = """
params.tasks.type = "int"
stages.each = { call = "steps:each", foreach = "${{ range(params.tasks) }}", cache = true }
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--tasks", type=int, default=100_000, help="of the large run")
    parser.add_argument("--repeat", type=int, default=7, help="openings of each page")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, token = Path(name), secrets.token_urlsafe(32)
        for variable in [variable for variable in os.environ if variable.startswith("PIPECTL_")]:
            del os.environ[variable]
        os.environ.update(PIPECTL_HOME=str(folder / "home"), PIPECTL_TOKEN=token)
        (folder / "numbered.toml").write_text(NUMBERED)
        (folder / "loop.toml").write_text(LOOP)
        (folder / "steps.py").write_text("def each(item):\n    return item\n")
        with _daemon(folder) as url:
            none_lost = _load(folder, url, token, options.clients, options.runs)
            quick_page = _page(url, token, options.tasks, options.repeat)
    return 0 if none_lost and quick_page else 1


@contextmanager
def _daemon(folder: Path) -> Iterator[str]:
    command = [*PIPECTL, "serve", "numbered.toml", "loop.toml", "--port", "0"]
    with (
        open(folder / "daemon.log", "w") as log,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as daemon,
    ):
        try:
            assert daemon.stdout
            yield daemon.stdout.readline().strip() or sys.exit((folder / "daemon.log").read_text())
        finally:
            daemon.terminate()


def _client(url: str, token: str, pipeline: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"{url}/api/pipelines/{pipeline}", headers=headers, timeout=120, trust_env=False)


def _start(client: httpx.Client, **params: int) -> str:
    return str(client.post("/runs", json={"params": params}).raise_for_status().json()["run"])


def _follow(client: httpx.Client, run: str) -> object:
    """The run's value, if it succeeded."""
    piece, said = {"offset": 0, "finished": False, "status": ""}, ""
    while not piece["finished"]:
        query = {"offset": str(piece["offset"]), "wait": "20"}
        piece = client.get(f"/runs/{run}/output", params=query).raise_for_status().json()
        said += str(piece["text"])
    if piece["status"] != "succeeded":
        print(f"run {run}: {piece['status']}\n{said}", file=sys.stderr)
        return None
    return client.get(f"/runs/{run}/result?tasks=false").json()["value"]


def _load(folder: Path, url: str, token: str, clients: int, runs: int) -> bool:
    """Each client submits its share at once, and then follows its runs in turn. Nothing is retried."""
    waits = []

    def work(numbers: range) -> int:
        with _client(url, token, "numbered") as client:
            started = {}
            for number in numbers:
                before = time.perf_counter()
                started[number] = _start(client, number=number)
                waits.append(time.perf_counter() - before)
            return sum(_follow(client, run) == str(number) for number, run in started.items())

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        right = sum(pool.map(work, [range(first, runs, clients) for first in range(clients)]))
    seconds = time.perf_counter() - began
    executed = Counter((folder / "executed").read_text().split())
    lost, doubled = runs - len(executed), executed.total() - len(executed)
    print(f"{clients} clients, {runs} runs in {seconds:.1f} s: {right} right values, {lost} lost, {doubled} doubled")
    print(f"a submission took {statistics.median(waits) * 1000:.0f} ms (median), {max(waits) * 1000:.0f} ms at most")
    return right == runs and not lost and not doubled


def _page(url: str, token: str, tasks: int, repeat: int) -> bool:
    """From a blank tab until the graph is drawn. The two pages take turns."""
    runs = {}
    with _client(url, token, "loop") as client:
        for size in (100, tasks):
            _follow(client, run := _start(client, tasks=size))
            assert sum(client.get(f"/runs/{run}").json()["counts"].values()) == size
            runs[size] = run
    samples: dict[int, list[float]] = {size: [] for size in runs}
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)
        page = browser.new_page()
        page.goto(f"{url}/#token={token}")
        for size in [*runs] * repeat:
            page.goto("about:blank")
            page.goto(f"{url}/#/pipelines/loop/runs/{runs[size]}", wait_until="commit")
            drawn = (
                "document.querySelector('.stage') && document.querySelector('h1 .is-succeeded') && performance.now()"
            )
            samples[size].append(page.wait_for_function(f"() => {drawn}").json_value())
        browser.close()
    small, large = statistics.median(samples[100]), statistics.median(samples[tasks])
    print(f"the page opens in {small:.0f} ms for 100 tasks and {large:.0f} ms for {tasks:,}: {large / small:.2f}x")
    return large <= MOST_PAGE_RATIO * small


if __name__ == "__main__":
    sys.exit(main())
