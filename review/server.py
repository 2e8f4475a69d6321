"""The review's web server on loopback: static pages, the report, and one POST endpoint per operation."""

import json
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_type_hints

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from dawnchorus.core.authentication import TokenAuthentication, create_token, format_login_url
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.os_errors import describe_os_error
from dawnchorus.core.storage.label_log import Action
from dawnchorus.core.storage.lock import SurveyBusyError
from dawnchorus.review.guards import REPORT_PATH, require_same_origin
from dawnchorus.review.session import BUSY_MESSAGE, Session
from dawnchorus.review.validate import AlreadyReviewedError

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8642  # fixed, so that an SSH tunnel can be set up in advance
MAX_BODY_BYTES = 200_000


def run_server(session: Session, port: int | None, *, opens_browser: bool) -> None:
    """Serve until Ctrl-C, and return once the requests in progress are complete."""
    token = create_token()
    app = _create_app(session, token)
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
    with _create_listener(port) as listener:
        # Without this, a small response can wait 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = format_login_url(f"http://{LOOPBACK}:{listener.getsockname()[1]}", token)
        print(f"The review is at {url}\nEach verdict is saved at once. Ctrl-C ends it.", flush=True)
        try:
            with open_browser(url) if opens_browser else nullcontext(), suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        finally:
            session.discover.stop_indexing()


@contextmanager
def open_browser(url: str) -> Iterator[None]:
    """Open `url` through a private redirect file, because other users can read a browser's command line."""
    html = f'<meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Open the review</a>'
    with TemporaryDirectory(prefix="dawnchorus-") as directory:
        page = Path(directory) / "review.html"
        page.write_text(html, "utf-8")
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield


def _create_listener(port: int | None) -> socket.socket:
    """Bind `port`. If it is None, bind DEFAULT_PORT or else any free port."""
    if port is None:
        with suppress(UsageError):
            return _create_listener(DEFAULT_PORT)
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError, OverflowError:
        raise UsageError(f"Port {port} is in use or not allowed. Choose another, or omit --port.") from None


def _create_app(session: Session, token: str) -> ASGIApp:
    async def handle_request(request: Request) -> Response:
        return await run_in_threadpool(_call_endpoint, session, request.path_params["endpoint"], await request.body())

    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may specify text/plain, which browsers reject
    session.context.survey.reports.mkdir(exist_ok=True)
    routes = [
        Route("/api/{endpoint:path}", handle_request, methods=["POST"]),
        Mount(REPORT_PATH, StaticFiles(directory=session.context.survey.reports, html=True)),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return require_same_origin(TokenAuthentication(Starlette(routes=routes, max_body_size=MAX_BODY_BYTES), token))


def _get_handlers(session: Session) -> dict[str, Callable[..., Any]]:
    """Return the handler of each endpoint. Its `request` parameter, if any, is annotated with the body's model."""
    return {
        "session": session.describe_session,
        "undo": session.undo_action,
        "results": session.read_results,
        "apply": session.apply_entries,
        "spectrogram": session.media.render_view,
        "playback": session.media.encode_playback,
        "validate/species": session.validate.list_species,
        "validate/upcoming": session.validate.list_upcoming_sounds,
        "validate/verdict": session.validate.record_verdict,
        "annotate/minute": session.annotate.find_next_minute,
        "annotate/boxes": session.annotate.list_boxes,
        "annotate/add": session.annotate.add_box,
        "annotate/remove": session.annotate.remove_box,
        "annotate/finish": session.annotate.finish_minute,
        "discover/clusters": session.discover.list_clusters,
        "discover/grid": session.discover.get_cluster_grid,
        "discover/similar": session.discover.find_similar_events,
        "discover/label": session.discover.label_boxes,
    }


def _call_endpoint(session: Session, endpoint: str, body: bytes) -> Response:
    try:
        session.reload_pages()
        if not (handler := _get_handlers(session).get(endpoint)):
            return JSONResponse({"error": "There is no such endpoint."}, 404)
        model = get_type_hints(handler).get("request")
        return _create_response(session, handler(model.model_validate_json(body)) if model else handler())
    except ValidationError as error:
        status, message = 422, "; ".join(f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in error.errors())
    except AlreadyReviewedError as error:
        return JSONResponse({"entries": [], "note": str(error)})
    except SurveyBusyError:
        status, message = 409, BUSY_MESSAGE
    except DawnchorusError as error:
        status, message = 400 if isinstance(error, UsageError) else 409, str(error)
    except OSError as error:
        status, message = 507, describe_os_error(error)
    return JSONResponse({"error": message}, status)


def _create_response(session: Session, result: object) -> Response:
    if isinstance(result, bytes):
        return Response(result, media_type="audio/wav")
    task = None
    if isinstance(result, Action):
        # The action is already on disk. Its clips may come from a slow drive, so they are stored after the response.
        entries = result.expand_entries()
        task, result = BackgroundTask(session.media.store_clips, entries), {"entries": entries}
    return Response(json.dumps(result, default=str), media_type="application/json", background=task)
