"""The token, and the rule against sending it in the clear. The daemon and its client share both."""

import ipaddress
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipectl.core.problem import Problem, ProblemError
from pipectl.server.home import home_folder, home_path, locked

SHORTEST_TOKEN = 16  # beyond loopback


def is_loopback(host: str) -> bool:
    """No name is looked up, as the answer could change before it is used."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def check_transport(host: str, encrypted: bool, plain_allowed: bool, way_out: str) -> None:
    if not (encrypted or plain_allowed or is_loopback(host)):
        message = f"`{host}` is not a loopback address, and plain HTTP would show the token to the network"
        raise ProblemError(Problem(message, f"{way_out}, or give `--allow-plain-http` if that network is trusted"))


def token_file() -> str:
    return home_path("server", "token")


def given_token() -> str | None:
    return _checked(os.environ.get("PIPECTL_TOKEN", ""), "PIPECTL_TOKEN")


def stored_token() -> str | None:
    with suppress(FileNotFoundError), open(token_file(), errors="replace") as file:
        return _checked(file.read(), token_file())
    return None


def lasting_token() -> str:
    """It is made once, so that clients outlive a restart."""
    with locked(os.path.join(home_folder("server"), "token.lock")):
        if not (token := stored_token()):
            with open(token_file(), "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                print(token := secrets.token_urlsafe(32), file=file)
        return token


def _checked(token: str, origin: str) -> str | None:
    if not re.fullmatch(r"[!-~]*", token := token.strip()):
        raise ProblemError(Problem(f"the token in {origin} cannot go in a header", "use ASCII without spaces"))
    return token or None


@contextmanager
def needing_extra(command: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"`pipectl {command}` needs the `server` extra: there is no module `{error.name}`"
        raise ProblemError(Problem(message, "in pipectl's source folder, run `pip install '.[server]'`")) from None
