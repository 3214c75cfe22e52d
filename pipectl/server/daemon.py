"""Puts the daemon together, and runs it until it is told to stop."""

import logging
import os
import socket
import sys
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import uvicorn

from pipectl.core.problem import Problem, ProblemError
from pipectl.server import access
from pipectl.server.api import PAGE_FILES, build_api
from pipectl.server.catalog import Catalog
from pipectl.server.desk import Desk
from pipectl.server.dispatcher import Dispatcher
from pipectl.server.guard import Guard
from pipectl.server.home import file_faults, home_folder, home_path
from pipectl.server.ledger import Ledger

log = logging.getLogger("pipectl")


class Options(NamedTuple):
    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    allow_plain_http: bool
    most_runs: int
    most_queued: int


class Daemon:
    """Making one does all that can fail, and starts nothing."""

    def __init__(self, files: Sequence[str], options: Options) -> None:
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
        log.setLevel(logging.INFO)
        _check(options)
        with file_faults("start the daemon"):
            catalog = Catalog(files)
            self._token = access.given_token() or access.lasting_token()
            self._dispatcher = Dispatcher(Ledger(home_folder("server")), catalog, options.most_runs)
        api = build_api(Desk(self._dispatcher, options.most_queued), lambda: self._server.should_exit)
        self._server: uvicorn.Server = uvicorn.Server(_configure(Guard(api, self._token, PAGE_FILES), options))
        self._socket = _listen(options.host, options.port)
        host = f"[{options.host}]" if ":" in options.host else options.host
        self.url = f"{'https' if options.tls_cert else 'http'}://{host}:{self._socket.getsockname()[1]}"

    def run(self) -> None:
        _leave_working_folder()
        names = ", ".join(pipeline.name for pipeline in self._dispatcher.catalog.pipelines())
        log.info("serving %s at %s", names or "nothing yet", self.url)
        if not access.given_token():
            log.info("the token is in %s", access.token_file())
            if sys.stderr.isatty():  # never to a log
                print(f"open {self.url}/#token={quote(self._token, safe='')}", file=sys.stderr)
        self._dispatcher.start()
        try:
            self._server.run([self._socket])
        finally:
            self._dispatcher.stop()
        log.info("stopped; any runs go on, and the next daemon takes them over")

    def stop(self) -> None:
        self._server.should_exit = True


def _leave_working_folder() -> None:
    """It may be removed while the daemon lives, and each run has another."""
    os.environ["PIPECTL_HOME"] = home_path()
    for name in filter(os.environ.get, ("PIPECTL_CONFIG_PATH", "PIPECTL_CONFIG_DIR", "PIPECTL_STATE_DIR")):
        os.environ[name] = os.path.abspath(os.path.expanduser(os.environ[name]))
    os.chdir(home_path("server"))


def _check(options: Options) -> None:
    if options.tls_key and not options.tls_cert:
        raise ProblemError(Problem("`--tls-key` needs `--tls-cert`"))
    way_out = "give `--tls-cert` and `--tls-key`"
    access.check_transport(options.host, bool(options.tls_cert), options.allow_plain_http, way_out)
    if (token := access.given_token()) and len(token) < access.SHORTEST_TOKEN and not access.is_loopback(options.host):
        hint = f"use at least {access.SHORTEST_TOKEN} random characters, or unset it to have one made"
        raise ProblemError(Problem("PIPECTL_TOKEN is too short to face a network", hint))


def _configure(app: Guard, options: Options) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=3,
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        files = " and ".join(filter(None, (options.tls_cert, options.tls_key)))
        hint = "give a certificate and its private key, both in PEM form"
        raise ProblemError(Problem(f"cannot use {files} for TLS: {error.strerror or error}", hint)) from None
    return config


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        hint = "choose another `--host` or `--port`; port 0 takes any that is free"
        raise ProblemError(Problem(f"cannot listen on {host} port {port}: {cause}", hint)) from None
    # Connections inherit this. Without it, an answer's body waits for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
