"""`pipectl submit`"""

import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pipectl.cli import common
from pipectl.cli.common import Exit, Text, print_json, report_problems
from pipectl.cli.options import Argument, Option
from pipectl.core.problem import Problem, ProblemError
from pipectl.views.terminal import clean_output, one_line

if TYPE_CHECKING:
    from pipectl.server.client import Client

_KEPT_CHARACTERS = 1 << 15  # of the run's output; more than an error of the daemon's quotes
_LINES_WHEN_QUIET = 20


class _Ending(NamedTuple):
    last_output: str
    printed: str
    signal: int | None  # the one that cancelled the run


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
        from pipectl.server.client import Client, LostTrack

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
        ending = _follow(client, run["run"], start, quiet)
        _conclude(client, client.describe(run["run"]), ending, quiet, as_json)
    except (LostTrack, KeyboardInterrupt) as error:  # `_follow` takes Ctrl-C once the run is known
        hint = f"the run may be going on; give the same command with `--key {key}` to find it and follow it"
        report_problems([Problem(str(error) or "interrupted", hint)], as_json)
        raise Exit(1 if isinstance(error, LostTrack) else 130) from None


def _pairs(assignments: Sequence[str]) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments]
    if not all(name and equals for name, equals, _ in pairs):  # the word is not shown, as it may be a secret
        raise ProblemError(Problem("`-p` takes NAME=VALUE as one word", "as in `-p max_age=30`"))
    if re.search("[\ud800-\udfff]", "".join(assignments)):
        raise ProblemError(Problem("a parameter is not UTF-8 text, so it cannot be sent"))
    return {name: text for name, _, text in pairs}


def _follow(client: "Client", run: str, start: Callable[[], Any], quiet: bool) -> _Ending:
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):  # not SIGHUP: a lost terminal is no reason to stop a remote run
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
    offset, output = 0, ""
    while True:
        try:
            if received:
                client.cancel(run)
                _note("cancelling the run; another signal only stops waiting for it")
            for piece in client.output(run, offset):
                offset, output = piece["offset"], (output + piece["text"])[-_KEPT_CHARACTERS:]
                sys.stderr.write("" if quiet else clean_output(piece["text"]))
            # A daemon that was restarted has lost a queued run's secrets, and asking again brings them back.
            if piece["status"] != "rejected" or start()["status"] == "rejected":
                return _Ending(output, piece["printed"], received[0] if received else None)
        except KeyboardInterrupt:
            if len(received) > 1:
                raise Exit(128 + received[0]) from None


def _conclude(client: "Client", run: dict[str, Any], ending: _Ending, quiet: bool, as_json: bool) -> None:
    status, error = run["status"], run["error"] or ""
    if status != "succeeded":
        unseen = ending.last_output.splitlines()[-_LINES_WHEN_QUIET:] if quiet else []
        for line in unseen + [line for line in error.splitlines() if line not in ending.last_output]:
            print(clean_output(line), file=sys.stderr)
        if status == "rejected":
            cause = re.search("^error: (.*)", error, re.MULTILINE)
            raise ProblemError(Problem(f"run {run['run']} could not begin: {cause[1] if cause else error}"))
        _note(f"run {run['run']} on {client.server}: {status}")
    result = {"run": run["run"], "pipeline": run["pipeline"], "status": status, "params": run["params"]}
    result |= {"value": None, "values": {}, "error": run["error"], "tasks": []}
    # A later sitting may have been started by hand, and then has printed nothing that the daemon saw.
    if run["sitting"] and (as_json or (run["sitting"] > 1 and not ending.printed)):
        result |= client.result(run["run"], as_json)
    has_value = result.pop("has_value", False)
    with common.exiting_with(128 + ending.signal if ending.signal and status == "cancelled" else run["exit_status"]):
        if as_json:
            print_json(result)
        elif has_value:
            common.print_value(result["value"])
        else:
            sys.stdout.write(ending.printed)


def _note(text: str) -> None:
    print(f"note: {one_line(text)}", file=sys.stderr)
