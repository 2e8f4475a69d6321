"""Prevents other web sites from reading the survey's audio, or recording verdicts, through the reviewer's browser."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dawnchorus.core.authentication import FORBIDDEN, is_same_origin

REPORT_PATH = "/report"
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
# The report contains scripts. In a sandbox they have an opaque origin, so they cannot call the API.
_REPORT_POLICY = "sandbox allow-scripts allow-downloads"


def require_same_origin(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that it rejects cross-origin requests and adds security headers to every response."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _REPORT_POLICY if scope["path"].startswith(REPORT_PATH) else _PAGE_POLICY
                MutableHeaders(scope=message).update(_SECURITY_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        rejection = _find_rejection(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (rejection or app)(scope, receive, send_with_headers)

    return handle_request


def _find_rejection(method: str, headers: Headers) -> PlainTextResponse | None:
    is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    # A top-level navigation reveals nothing to the referring site.
    is_navigation = method == "GET" and headers.get("sec-fetch-dest") == "document"
    if not is_same_origin(headers) or (is_cross_site and not is_navigation):
        return PlainTextResponse(FORBIDDEN, 403)
    if method == "POST" and headers.get("content-type", "").partition(";")[0] != "application/json":
        return PlainTextResponse("The content type must be application/json.", 415)
    return None
