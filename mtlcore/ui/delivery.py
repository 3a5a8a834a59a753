"""The route from which a browser saves a file that a job has written.

Streamlit's own download waits three minutes at most, and deletes its file once any two page runs
have ended, which in a class can be before the browser has asked for it.
"""

from typing import NamedTuple, Protocol
from urllib.parse import quote
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

FILES_PATH = "mtlcore-files"


class File(NamedTuple):
    name: str
    content: bytes


class Written(Protocol):
    is_seen: bool

    @property
    def result(self) -> File: ...


# By a random name that only the visitor's own page is told. Their jobs keep each alive.
WRITTEN: WeakValueDictionary[str, Written] = WeakValueDictionary()


def _send(request: Request) -> Response:
    if (job := WRITTEN.get(request.path_params["name"])) is None:
        return Response("This file is no longer kept. Press its button again.", 404)
    job.is_seen = True
    saved_as = f"attachment; filename*=utf-8''{quote(job.result.name)}"
    headers = {"Content-Disposition": saved_as, "Cache-Control": "no-store"}
    return Response(job.result.content, headers=headers, media_type="application/octet-stream")


def files_route() -> Route:
    return Route(f"/{{prefix:path}}{FILES_PATH}/{{name}}", _send)
