"""What the server does besides running pages: its routes, its start and its end.

Importing the methods takes seconds. So this imports none of them, and they load while the first
browser is still fetching the page.
"""

import asyncio
import gc
import hashlib
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from threading import Lock, Thread

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtlcore.ui import launcher
from mtlcore.ui.routes import files_route, frames_route
from mtlcore.ui.visits import COOKIE, new_cookie

_ASSETS = {each.name: each for each in (files("mtlcore.ui") / "assets").iterdir()}
_PLOTLY = files("plotly") / "package_data" / "plotly.min.js"

# Two threads that import one package at once can each be handed half of it.
IMPORTING = Lock()


@cache
def asset(name: str) -> str:
    return _ASSETS[name].read_text(encoding="utf-8")


@cache
def assets_path() -> str:
    """It changes with the scripts, so that a browser may keep them for good."""
    content = version("plotly") + "".join(map(asset, sorted(_ASSETS)))
    return f"mtlcore-assets/{hashlib.sha256(content.encode()).hexdigest()[:12]}"


@cache
def _script(name: str) -> bytes:
    return (_PLOTLY if name == _PLOTLY.name else _ASSETS[name]).read_bytes()


async def _send_script(request: Request) -> Response:
    """In one piece and as it is, like Streamlit's own. Compressing Plotly delays a first chart."""
    if (name := request.path_params["name"]) not in (*_ASSETS, _PLOTLY.name):
        return Response(status_code=404)
    headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "identity"}
    return Response(_script(name), headers=headers, media_type="text/javascript")


@dataclass
class _PageHeaders:
    """Sends, along with the page, a new browser's cookie and a hint to fetch Plotly at once."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            # Not on a redirect, which may come from another folder than the page's.
            if message["type"] == "http.response.start" and message["status"] in (200, 304):
                request, headers = Request(scope), MutableHeaders(scope=message)
                headers.append("link", f"<{assets_path()}/{_PLOTLY.name}>; rel=preload; as=script")
                if COOKIE not in request.cookies:
                    # Uvicorn heeds this header only from 127.0.0.1, so not in a container.
                    scheme = request.headers.get("x-forwarded-proto", scope["scheme"])
                    headers.append("set-cookie", new_cookie(secure=scheme == "https"))
            await send(message)

        is_page = scope["type"] == "http" and "text/html" in Headers(scope=scope).get("accept", "")
        await self.app(scope, receive, with_headers if is_page else send)


# Under any path prefix. Plotly's script is the package's own, so that no CDN is needed.
ROUTES = [
    Route("/{prefix:path}mtlcore-assets/{version}/{name}", _send_script),
    frames_route(),
    files_route(),
    # Streamlit's own health check would need the prefix.
    Route("/{prefix:path}mtlcore-health", lambda request: Response(status_code=204)),
]
MIDDLEWARE = [Middleware(_PageHeaders)]


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    # An answer takes the server several turns at the interpreter, each after a computing thread's.
    sys.setswitchinterval(0.001)
    IMPORTING.acquire()
    Thread(target=_load, daemon=True).start()
    tidying = asyncio.create_task(_let_go_of_old_visits())
    yield
    tidying.cancel()
    with IMPORTING:
        from mtlcore.ui.jobs import QUEUES
    for queue in QUEUES:
        queue.cancel_all()


def _load() -> None:
    gc.disable()
    try:
        import numpy as np
        from threadpoolctl import threadpool_limits

        from mtlcore.plots import gain_figure
        from mtlcore.ui.page import compute_first_page

        # Plotly imports much of itself only when it is first used.
        gain_figure(np.zeros(1), [""]).to_json()

        # A slider's matrices are small. More BLAS threads would only spin, and take the cores
        # from the browser and from other visitors.
        threadpool_limits(1)
    finally:
        # Imports make many objects and no garbage, and looking for it takes a fifth of their time.
        gc.freeze()
        gc.enable()
        IMPORTING.release()
    if launcher.start is None:
        compute_first_page()


async def _let_go_of_old_visits() -> None:
    while True:
        await asyncio.sleep(60)
        if not IMPORTING.locked():
            from mtlcore.ui.state import VISITS

            if VISITS.expire():
                gc.collect()
