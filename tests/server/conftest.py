"""A real daemon, on a free port of 127.0.0.1 and with a home of its own."""

import contextlib
import os
import signal
import socket
import threading

import pytest

from pipectl.core.locks import is_locked

TOKEN = "a-token-for-these-tests"

# `work` waits for the file `open`, and leaves a line in `starts` each time it begins.
GATED = """
[pipeline]
name = "gated"
value = "${{ stages.work.value }}"

[params]
word = "plain"
password = { type = "string", secret = true, default = "" }

[stages.work]
run = '''
echo ${{ params.word }} >> starts
echo "begun with ${{ params.password }}." >&2
until [ -e open ]; do sleep 0.05; done
printf %s ${{ params.password }} | wc -c > length
echo ${{ params.word }}
'''
capture = "text"
"""


@pytest.fixture(autouse=True)
def home(project, tmp_path):
    folder, inherited = tmp_path / "home", project.environment
    own = {"PIPECTL_HOME": str(folder), "PIPECTL_TOKEN": TOKEN}
    project.environment = lambda extra=None: inherited(own | (extra or {}))
    return folder


@pytest.fixture
def holders(tmp_path):
    """The files of the whole test that hold a text."""
    return lambda text, folder=tmp_path: [
        path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()
    ]


@pytest.fixture
def gated(project):
    project.spec(GATED)
    project.starts = lambda: project.read("starts").split() if project.exists("starts") else []
    return project


class Daemon:
    def __init__(self, project, log, args, env, verify):
        import httpx

        self.token, self.log, self._until = TOKEN, log, project.until
        with log.open("a") as file:
            self.process = project.start("serve", *args, "--port", "0", env=env, stderr=file)
        self.url = self.process.stdout.readline().strip()
        assert self.url, log.read_text()
        self.port = httpx.URL(self.url).port
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx.Client(
            base_url=f"{self.url}/api", headers=headers, timeout=60, trust_env=False, verify=verify
        )

    def get(self, path, status=200, **query):
        response = self.http.get(f"/pipelines/{path}".rstrip("/"), params=query)
        assert response.status_code == status, response.text
        return response.json()

    def post(self, path, status=200, key=None, **body):
        response = self.http.post(f"/pipelines/{path}", json=body, headers={"Idempotency-Key": key} if key else {})
        assert response.status_code == status, response.text
        return response.json()

    def start(self, name, **params):
        """Gives the run's path."""
        return f"{name}/runs/{self.post(f'{name}/runs', 201, params=params)['run']}"

    def ended(self, path):
        return self._until(lambda: (run := self.get(path))["exit_status"] is not None and run)

    def ended_runs(self, name, count):
        """Oldest first, once there are so many."""

        def enough():
            runs = [run for run in self.get(f"{name}/runs", limit=1000) if run["exit_status"] is not None]
            return len(runs) >= count and runs[::-1]

        return self._until(enough)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def serve(project, tmp_path, home):
    pytest.importorskip("fastapi")
    daemons = []

    def start(*args, env=None, verify=True):
        daemons.append(Daemon(project, tmp_path / "daemon.log", args, env, verify))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()
        daemon.http.close()
    for path in home.glob("server/jobs/*.pid"):  # runs outlive their daemon
        with contextlib.suppress(ProcessLookupError, ValueError):
            if is_locked(path):
                os.kill(int(path.read_text()), signal.SIGKILL)
    assert not daemons or "Traceback" not in daemons[0].log.read_text()


class Relay:
    """Stands between a client and a daemon. It loses the next `losses` answers, and all while `port` is None."""

    def __init__(self):
        self.port, self.losses = None, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self.listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError):
            if port := self.port:
                with socket.create_connection(("127.0.0.1", port)) as server:
                    threading.Thread(target=self._forward, args=[client, server], daemon=True).start()
                    while (data := server.recv(1 << 16)) and not self.losses:
                        client.sendall(data)
                    self.losses -= bool(data)
        with contextlib.suppress(OSError), client:
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client, server):
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                server.sendall(data)


@pytest.fixture
def relay():
    relay = Relay()
    with relay.listener:
        yield relay
