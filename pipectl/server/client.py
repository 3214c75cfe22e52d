"""Talks to a daemon about one pipeline. Every request is safe to repeat, so it is repeated if the connection drops."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

import httpx

from pipectl.core.problem import Problem, ProblemError
from pipectl.server import access
from pipectl.server.home import file_faults

_WAIT = 20  # seconds that the daemon may hold a request back for news


class LostTrack(Exception):
    """The daemon no longer tells of the run, which may be going on."""


class Client:
    def __init__(
        self,
        server: str,
        name: str,
        ca_file: str | None,
        plain_allowed: bool,
        patience: float,
        say: Callable[[str], None],
    ) -> None:
        url = _address(server)
        access.check_transport(url.host, url.scheme == "https", plain_allowed, "use an https:// address")
        is_local = access.is_loopback(url.host)
        with file_faults("read the token"):
            token = access.given_token() or (access.stored_token() if is_local else None)
        if not token:
            hint = "set PIPECTL_TOKEN to the daemon's; `pipectl serve` says where it keeps one that it has made"
            raise ProblemError(Problem("there is no token to give to the server", hint))
        self.server = str(url).rstrip("/")
        self._runs = f"{self.server}/api/pipelines/{quote(name, safe='')}/runs"
        self._patience = patience
        self._say = say
        self._has_connected = False
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(_WAIT + 20, connect=10),
            verify=_trust(ca_file) if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not is_local,  # a proxy has another loopback than ours
        )

    def start(self, version: str, params: Mapping[str, str], key: str) -> Any:
        return self._ask("POST", "", json={"version": version, "params": params}, headers={"Idempotency-Key": key})

    def describe(self, run: str) -> Any:
        return self._ask_about(run, "GET", "")

    def cancel(self, run: str) -> None:
        self._ask_about(run, "POST", "/cancel")

    def result(self, run: str, with_tasks: bool) -> Any:
        return self._ask_about(run, "GET", "/result", tasks=with_tasks)

    def output(self, run: str, offset: int) -> Iterator[Any]:
        """Piece by piece, until the run has ended."""
        finished = False
        while not finished:
            yield (piece := self._ask_about(run, "GET", "/output", offset=offset, wait=_WAIT))
            offset, finished = piece["offset"], piece["finished"]

    def _ask_about(self, run: str, method: str, path: str, **query: object) -> Any:
        """The run has been accepted, so a refusal no longer means that nothing ran."""
        try:
            return self._ask(method, f"/{run}{path}", params=query)
        except ProblemError as error:
            raise LostTrack(f"{self.server} does not tell of run {run}: {error.problems[0].message}") from None

    def _ask(self, method: str, path: str, **content: Any) -> Any:
        deadline, pause = None, 0.1
        while True:
            try:
                response = self._http.request(method, self._runs + path, **content)
                self._has_connected = True
                if not response.is_server_error:
                    return self._read(response)
                cause = f"HTTP status {response.status_code}"
            except httpx.RequestError as error:
                cause = str(error).rstrip(".") or type(error).__name__
                self._has_connected |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            if not self._has_connected:
                hint = "check the address, and that `pipectl serve` is running there"
                hint = "name the certificate's authority with `--tls-ca`" if "CERTIFICATE" in cause else hint
                raise ProblemError(Problem(f"cannot reach {self.server}: {cause}", hint))
            if deadline is None:
                deadline = time.monotonic() + self._patience
                self._say(f"no answer from {self.server} ({cause}); trying again")
            if time.monotonic() >= deadline:
                raise LostTrack(f"{self.server} has stopped answering: {cause}")
            time.sleep(pause)
            pause = min(pause * 2, 3)

    def _read(self, response: httpx.Response) -> Any:
        try:
            document = response.json()
            if response.is_success and ("run" in document or "finished" in document):
                return document
            fields = ("message", "hint", "file", "line", "column")
            problems = [
                Problem(**{field: each[field] for field in fields}, warning=each["severity"] == "warning")
                for each in document["problems"]
            ]
        except (ValueError, KeyError, TypeError):
            message = f"{self.server} does not answer as a pipectl daemon does (HTTP status {response.status_code})"
            problems = [Problem(message, "give the address that `pipectl serve` prints")]
        raise ProblemError(*problems)


def _address(server: str) -> httpx.URL:
    try:
        url = httpx.URL(server)
        is_bare = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and is_bare and (url.port or 0) < 1 << 16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    # What was typed is not shown, as it may hold the token.
    hint = "as in https://HOST:PORT, with no user, `?` or `#`; the token goes in PIPECTL_TOKEN"
    raise ProblemError(Problem("`--server` takes an http:// or https:// address", hint))


def _trust(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        message = f"cannot use {ca_file} for TLS: {error.strerror or error}"
        raise ProblemError(Problem(message, "give a certificate in PEM form")) from None
