"""Lets in only the page that this server handed out, on this machine. Photos are patient data."""

import re
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With any port, since an SSH tunnel's near end may have another.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())


class AccessGuard:
    """Refuses each request that lacks the token.

    A browser is started with `ticket`, which works once and leads to the token. The token itself must not be on a
    command line, because other users of the computer can read those.
    """

    def __init__(self, app: ASGIApp, token: str, ticket: str | None = None) -> None:
        self._app, self._token, self._ticket = app, token, ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        responder = self._own_response(Request(scope)) or self._app
        await responder(scope, receive, send_with_headers)

    def _own_response(self, request: Request) -> Response | None:
        """A refusal or a redirection. None lets the request in."""
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not LOOPBACK.fullmatch(host):
            return PlainTextResponse("dermseg answers only at 127.0.0.1 and localhost.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("dermseg answers only its own page.", 403)
        if path.startswith("/static/"):  # The page's code, which holds nothing of the user's.
            return None
        if path == "/":
            given = request.query_params.get("token", "")
            if self._ticket and is_same(given, self._ticket):
                self._ticket = None
                return RedirectResponse(f"/?token={self._token}", 303)
        else:
            given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_same(given, self._token):
            return None
        return PlainTextResponse("Open the whole link that `dermseg review` printed. Each start has a new one.", 401)
