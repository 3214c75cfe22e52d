"""What every request passes before the API sees it. A route is closed unless it is named as public."""

import hmac
import json
from collections.abc import Collection
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipectl.core.problem import Problem
from pipectl.views.problems import problem_record

MOST_KILOBYTES = 64  # parameters go on a command line, where Linux allows 128 for each

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class PlainJson(JSONResponse):
    """In ASCII, because a file's name need not be text that UTF-8 can encode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=str).encode()


def problem_response(status: int, *problems: Problem) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 413: {"Connection": "close"}, 429: {"Retry-After": "5"}}
    return PlainJson({"problems": [problem_record(problem) for problem in problems]}, status, headers.get(status))


class Guard:
    def __init__(self, app: ASGIApp, token: str, public: Collection[str]) -> None:
        self._app = app
        self._token = token.encode()
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        unread: list[Message] = []
        refusal = None if scope["path"] in self._public else self._refusal(Headers(scope=scope))
        body, more = b"", not refusal
        while more:
            if (message := await receive())["type"] != "http.request":
                return
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > MOST_KILOBYTES << 10:
                hint = "put large data in a file on the server, and name it in a `path` parameter"
                refusal = problem_response(413, Problem(f"a request holds at most {MOST_KILOBYTES} KB", hint))
                break
        unread.append({"type": "http.request", "body": body})
        await (refusal or self._app)(scope, replay, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        if _is_cross_site(headers):
            return problem_response(403, Problem("requests from other sites are refused"))
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode("latin-1"), self._token):
            hint = "give the daemon's token: in PIPECTL_TOKEN for `submit`, else as `Authorization: Bearer TOKEN`"
            return problem_response(401, Problem("the token is missing or wrong", hint))
        return None


def _is_cross_site(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):  # unlike Host, a proxy leaves this alone
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
