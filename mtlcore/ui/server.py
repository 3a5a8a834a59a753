"""What the server does besides running pages: its routes, its start and its end.

Importing the methods takes seconds. So this imports none of them, and they load while the first
browser is still fetching the page.
"""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from threading import Lock, Thread
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mtlcore.ui import launcher
from mtlcore.ui.browser_scripts import PLOTLY, assets_path, send_script
from mtlcore.ui.routes import FILES_PATH, FRAMES_PATH, send_file, send_frame
from mtlcore.ui.visits import COOKIE, new_cookie

# Two threads that import one package at once can each be handed half of it.
IMPORTING = Lock()

# For `streamlit run`. Streamlit starts more threads before `lifespan`.
launcher.share_one_heap()


@dataclass
class _PageHeaders:
    """Sends, along with the page, a new browser's cookie and a hint to fetch Plotly at once."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            # Not on a redirect, which may come from another folder than the page's.
            if message["type"] == "http.response.start" and message["status"] in (200, 304):
                request, headers = Request(scope), MutableHeaders(scope=message)
                headers.append("link", f"<{assets_path()}/{PLOTLY.name}>; rel=preload; as=script")
                if COOKIE not in request.cookies:
                    # Uvicorn heeds this header only from 127.0.0.1, so not in a container.
                    scheme = request.headers.get("x-forwarded-proto", scope["scheme"])
                    headers.append("set-cookie", new_cookie(secure=scheme == "https"))
            await send(message)

        is_page = scope["type"] == "http" and "text/html" in Headers(scope=scope).get("accept", "")
        await self.app(scope, receive, with_headers if is_page else send)


_ENDPOINTS: dict[str, Callable[[Request], Any]] = {
    "mtlcore-assets/{version}/{name}": send_script,
    FRAMES_PATH + "/{source}/{slider}/{step:int}": send_frame,
    FILES_PATH + "/{name}": send_file,
    # Streamlit's own health check would need the prefix.
    "mtlcore-health": lambda request: Response(status_code=204),
}
ROUTES = [Route("/{prefix:path}" + path, endpoint) for path, endpoint in _ENDPOINTS.items()]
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
        import pyarrow as pa
        from threadpoolctl import threadpool_limits

        # Arrow's own allocator would keep memory for each thread that has used it.
        pa.set_memory_pool(pa.system_memory_pool())

        from mtlcore.plots import gain_figure
        from mtlcore.ui.current_run import compute_first_page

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
                gc.unfreeze()  # Those who came during the imports were frozen with them.
                gc.collect()
