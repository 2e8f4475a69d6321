"""Prefect servers on loopback. Each is a thread, so it ends with this process and needs no second import of Prefect.

Import this module through `engine`, which configures Prefect first.
"""

import asyncio
import contextvars
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import prefect.settings
import uvicorn
from prefect import get_client
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings

from dawnchorus.core.authentication import (
    LOOPBACK,
    SameOriginGuard,
    TokenAuthentication,
    create_token,
    format_authorization,
    format_login_url,
)
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.garbage_collection import pause_garbage_collection
from dawnchorus.flows.environment import bypass_proxy

DEFAULT_PORT = 4200

_tokens_by_url: dict[str, str | None] = {}  # of this process's servers; None if the user set Prefect's own password


@contextmanager
def connect_to_server(history_directory: Path | None = None) -> Iterator[str]:
    """Yield the API URL of the configured server, or else of one in this process.

    That server keeps its records in memory, so runs share nothing that a kill or a full disk could damage. With
    `history_directory` it stores them there, and also schedules runs and serves Prefect's UI.
    """
    configured_url = get_current_settings().api.url
    if configured_url or FlowRunContext.get():
        if configured_url and not FlowRunContext.get() and not is_in_process(configured_url):
            _check_health(configured_url)
        yield configured_url or ""
        return
    url = _start_server(history_directory)
    token = _tokens_by_url[url]
    # A custom header, because Prefect omits PREFECT_API_AUTH_STRING from the request that opens its event socket.
    credentials = {"PREFECT_CLIENT_CUSTOM_HEADERS": {"Authorization": format_authorization(token)}} if token else {}
    with _override_settings(PREFECT_API_URL=url, **credentials):
        yield url


def get_ui_url(api_url: str) -> str:
    origin, token = api_url.removesuffix("/api"), _tokens_by_url.get(api_url)
    return format_login_url(origin, token) if token else origin


def is_in_process(api_url: str | None) -> bool:
    return api_url in _tokens_by_url


def _check_health(url: str) -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise DawnchorusError(
                f"The Prefect server at {url} does not answer ({error}). "
                "Start it, or unset PREFECT_API_URL to run without it."
            )


def _override_settings(**values: Any) -> Any:
    return prefect.settings.temporary_settings({getattr(prefect.settings, key): values[key] for key in values})


@cache
def _start_server(history_directory: Path | None) -> str:
    bypass_proxy()
    listener = _open_listener(DEFAULT_PORT if history_directory else 0)
    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
    database = history_directory / "prefect.db" if history_directory else ":memory:"
    settings = {"PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}"}
    if history_directory:
        settings |= {"PREFECT_UI_STATIC_DIRECTORY": str(history_directory / "ui"), "PREFECT_UI_API_URL": "/api"}
    with _override_settings(**settings, PREFECT_SERVER_ANALYTICS_ENABLED=False), pause_garbage_collection():
        from prefect.server.api.server import create_app  # takes seconds, and a configured server makes it needless

        token = None if get_current_settings().server.api.auth_string else create_token()
        app = create_app(ephemeral=not history_directory)
        guarded_app = SameOriginGuard(TokenAuthentication(app, token) if token else app)
        # The lifespan runs the migrations and the background services, which poll. A single run needs neither.
        lifespan: Any = "on" if history_directory else "off"
        server = uvicorn.Server(uvicorn.Config(guarded_app, lifespan=lifespan, log_config=None, access_log=False))
        outcome: Future[object] = Future()
        serving = _run_server(server, listener, outcome)
        threading.Thread(target=contextvars.copy_context().run, args=(asyncio.run, serving), daemon=True).start()
        while not (server.started or outcome.done()):
            time.sleep(0.01)
    if outcome.done():
        remedy = f"Delete {history_directory}, which holds no results, or set" if history_directory else "Set"
        raise DawnchorusError(
            f"Prefect's server did not start ({outcome.result()!r}). {remedy} PREFECT_API_URL to another server."
        )
    _tokens_by_url[url] = token
    return url


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    # Without this, each response waits 40 ms for the client to acknowledge its first segment.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run_server(server: uvicorn.Server, listener: socket.socket, outcome: Future[object]) -> None:
    """Set `outcome` to the reason if the server stops."""
    try:
        if server.config.lifespan == "off":
            await _create_tables()
        await server.serve([listener])
        outcome.set_result("its start-up failed")
    except (Exception, SystemExit) as error:
        outcome.set_result(error)


async def _create_tables() -> None:
    """Create the current schema directly, because Prefect's migrations take seconds."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                await connection.execute(CreateIndex(index, if_not_exists=True))  # one is declared twice
