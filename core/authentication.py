"""Token authentication for the servers on loopback, which every user of the machine can connect to."""

import base64
import re
import secrets
from collections.abc import Mapping
from urllib.parse import quote

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
# An SSH tunnel may change the port. Starlette's TrustedHostMiddleware checks no origin, and cannot name a remedy.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
FORBIDDEN = "Only same-origin requests to 127.0.0.1 or localhost are accepted. For remote access, use an SSH tunnel."
UNAUTHORIZED = "The access token is missing or out of date. Open the whole address that the command printed last."


def create_token() -> str:
    return secrets.token_hex(24)


def format_authorization(token: str) -> str:
    return f"Basic {base64.b64encode(token.encode()).decode()}"


def format_login_url(origin: str, token: str) -> str:
    return f"{origin}/?token={token}"


class TokenAuthentication:
    """ASGI middleware that requires `token` in a cookie or as HTTP Basic credentials. A login URL sets the cookie."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app if scope["type"] == "lifespan" else self._select_app(HTTPConnection(scope))
        await app(scope, receive, send)

    def _select_app(self, connection: HTTPConnection) -> ASGIApp:
        # Browsers share cookies between ports, so each server needs its own name.
        cookie_name = f"dawnchorus-{connection.scope['server'][1]}"
        if connection.scope["type"] == "http" and _is_equal(connection.query_params.get("token"), self._token):
            redirect = RedirectResponse(quote("/" + connection.scope["path"].lstrip("/")), 303)
            redirect.set_cookie(cookie_name, self._token, httponly=True, samesite="lax")
            return redirect
        if _is_equal(connection.cookies.get(cookie_name), self._token):
            return self._app
        if _is_equal(connection.headers.get("authorization"), format_authorization(self._token)):
            return self._app
        return _create_unauthorized_response(connection)


class SameOriginGuard:
    """ASGI middleware that rejects requests from other web pages, also through DNS rebinding."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_allowed = scope["type"] == "lifespan" or is_same_origin(HTTPConnection(scope).headers)
        app = self._app if is_allowed else PlainTextResponse(FORBIDDEN, 403)
        await app(scope, receive, send)


def is_same_origin(headers: Mapping[str, str]) -> bool:
    """Return True if the host is loopback, on any port, and the request names no other origin."""
    host = headers.get("host", "").lower()
    return bool(_LOOPBACK_HOST.fullmatch(host)) and headers.get("origin") in (None, f"http://{host}")


def _is_equal(actual: str | None, expected: str) -> bool:
    return secrets.compare_digest((actual or "").encode(), expected.encode())


def _create_unauthorized_response(connection: HTTPConnection) -> Response:
    if connection.scope.get("method") == "GET":
        return PlainTextResponse(UNAUTHORIZED, 401)
    return JSONResponse({"error": UNAUTHORIZED}, 401)
