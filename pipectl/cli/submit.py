"""`pipectl submit`"""

import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pipectl.cli import common
from pipectl.cli.common import Exit, Text, print_json, report_problems
from pipectl.cli.options import Argument, Option
from pipectl.core.problem import Problem, ProblemError
from pipectl.views.terminal import clean_output, one_line

if TYPE_CHECKING:
    from pipectl.server.client import Client


def submit(
    target: Annotated[str, Argument(metavar="NAME[:VERSION]", help="A pipeline that the daemon serves.")],
    server: Annotated[str, Option("--server", metavar="URL", help="The daemon's address.")],
    params: Annotated[common.Texts, Option("--param", "-p", metavar="NAME=VALUE", help="Set a parameter.")] = None,
    no_wait: Annotated[bool, Option("--no-wait", help="Print the run's ID, and do not follow it.")] = False,
    key: Annotated[
        Text, Option("--key", metavar="KEY", help="Start one run for this key; a repeat follows that run.")
    ] = None,
    patience: Annotated[
        int, Option("--patience", metavar="SECONDS", min=0, help="How long to try again after losing the daemon.")
    ] = 300,
    tls_ca: Annotated[Text, Option("--tls-ca", metavar="FILE", help="Trust this certificate authority.")] = None,
    allow_plain_http: Annotated[
        bool, Option("--allow-plain-http", help="Go beyond loopback without TLS, which exposes the token.")
    ] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show only the result.")] = False,
    as_json: common.Json = False,
) -> None:
    """Start a run on a daemon, follow it, and exit with its status.

    The token comes from PIPECTL_TOKEN. Ctrl-C or SIGTERM cancels the run.
    """
    from pipectl.server.access import needing_extra

    with needing_extra("submit"):
        from pipectl.server.client import Client, Unreachable

    name, _, version = target.partition(":")
    if not name.strip(".") or "/" in name or name.endswith(".toml") or not target.isprintable():
        raise ProblemError(
            Problem(f"`{target}` is not a pipeline's name", "give the name that the daemon serves it by")
        )
    key = os.urandom(12).hex() if key is None else key
    if not re.fullmatch(r"[!-~]{1,200}", key):
        raise ProblemError(Problem("`--key` takes up to 200 ASCII characters, without spaces"))
    say = (lambda text: None) if quiet else _note
    client = Client(server, name, tls_ca, allow_plain_http, patience, say)
    start = partial(client.start, version, _pairs(params or ()), key)
    try:
        run = start()
        if no_wait:
            print_json(run) if as_json else print(one_line(run["run"]))
            return
        say(f"run {run['run']} was submitted to {client.server}")
        received = _follow(client, run["run"], start, quiet)
        _conclude(client, client.describe(run["run"]), received, as_json)
    except Unreachable as error:
        hint = f"the run may be going on; give the same command with `--key {key}` to find it and follow it"
        report_problems([Problem(str(error), hint)], as_json)
        raise Exit(1) from None


def _pairs(assignments: Sequence[str]) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments]
    if not all(name and equals for name, equals, _ in pairs):  # the word is not shown, as it may be a secret
        raise ProblemError(Problem("`-p` takes NAME=VALUE as one word", "as in `-p max_age=30`"))
    if re.search("[\ud800-\udfff]", "".join(assignments)):
        raise ProblemError(Problem("a parameter is not UTF-8 text, so it cannot be sent"))
    return {name: text for name, _, text in pairs}


def _follow(client: "Client", run: str, start: Callable[[], Any], quiet: bool) -> int | None:
    """Until the run has ended. Gives the signal that cancelled it, if one did."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):  # not SIGHUP: a lost terminal is no reason to stop a remote run
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
    offset = 0
    while True:
        try:
            if received:
                client.cancel(run)
                _note("cancelling the run; another signal only stops waiting for it")
            for piece in client.output(run, offset):
                offset = piece["offset"]
                sys.stderr.write("" if quiet else clean_output(piece["text"]))
            # A daemon that was restarted has lost a queued run's secrets, and asking again brings them back.
            if piece["status"] != "rejected" or start()["status"] == "rejected":
                return received[0] if received else None
        except KeyboardInterrupt:
            if len(received) > 1:
                raise Exit(128 + received[0]) from None


def _conclude(client: "Client", run: dict[str, Any], received: int | None, as_json: bool) -> None:
    if run["status"] == "rejected":
        raise ProblemError(Problem(f"run {run['run']} could not begin", _first_error(run["error"] or "")))
    if run["status"] != "succeeded":
        _note(f"run {run['run']} on {client.server}: {run['status']}")
    result = {"run": run["run"], "pipeline": run["pipeline"], "status": run["status"], "params": run["params"]}
    result |= {"value": None, "values": {}, "error": run["error"], "tasks": []}
    result |= client.result(run["run"], as_json) if run["sitting"] else {}
    has_value = result.pop("has_value", False)
    with common.exiting_with(128 + received if received and run["status"] == "cancelled" else run["exit_status"]):
        if as_json:
            print_json(result)
        elif has_value:
            common.print_value(result["value"])


def _first_error(text: str) -> str:
    return text.strip().partition("\n")[0].removeprefix("error: ")


def _note(text: str) -> None:
    print(f"note: {one_line(text)}", file=sys.stderr)
