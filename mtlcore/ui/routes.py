"""The routes from which a browser fetches a slider's steps, and saves a job's file."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.parse import quote
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mtlcore.ui.priority import ASKED, PAGES, RightOfWay

if TYPE_CHECKING:
    from mtlcore.ui.jobs import Job

Frame = dict[str, Any]
Change = tuple[list[str | int], Any]

FRAMES_PATH, FILES_PATH = "mtlcore-frames", "mtlcore-files"
_AHEAD = ThreadPoolExecutor(1, "mtlcore-ahead")
# Steps of the slider that is pointed at, which will be needed soon. The others leave a core free.
_SOON = ThreadPoolExecutor(2, "mtlcore-soon")
_HELD = ThreadPoolExecutor(2, "mtlcore-held")


class Frames(Protocol):
    # Claimed while the step under the hand is computed. The visitor's own page waits for that.
    hand: RightOfWay

    def has(self, slider: str, step: int) -> bool: ...

    def frame(
        self, slider: str, step: int, progress: Callable[[str, float], None], early: bool = False
    ) -> Frame: ...


# By a random name that only the visitor's own page is told. Their session keeps each alive.
SOURCES: WeakValueDictionary[str, Frames] = WeakValueDictionary()


def changes(old: Any, new: Any, path: tuple[str | int, ...] = ()) -> Iterator[Change]:
    """The places at which `new` differs from `old`, each with its new value."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in new:
            yield from changes(old[key], new[key], (*path, key))
    elif _are_records(old) and _are_records(new) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, path=(*path, position))
    else:
        yield list(path), new


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


async def send_frame(request: Request) -> Response:
    """A step's frame, as its changes from that of the step `like`, which the browser has.

    A `held` step goes before those that are fetched ahead. The `first` request for it need not
    wait for the gains. Steps that are needed `soon` are computed two at a time. The browser chooses
    the order, so computing ahead ends by itself when a visitor leaves.
    """
    asked, query = request.path_params, request.query_params
    source, slider, step = SOURCES.get(asked["source"]), asked["slider"], asked["step"]
    like = int(query["like"]) if query.get("like", "").isdecimal() else None
    if source is None or not (source.has(slider, step) and source.has(slider, like or 0)):
        return Response(status_code=404)
    is_held, has_left = "held" in query, Event()

    def progress(stage: str, done: float) -> None:
        if not is_held:
            ASKED.give_way()
            PAGES.give_way()
        if has_left.is_set():
            raise CancelledError

    def compute() -> Response:
        # Not at the top, since it brings NumPy. The page that made the source has imported it.
        from mtlcore.base.stages import ahead_of_need

        progress("Starting", 0)
        with nullcontext() if is_held else ahead_of_need(), ExitStack() as claims:
            for way in (PAGES, source.hand) if "first" in query else (PAGES,) * is_held:
                claims.enter_context(way.claimed())
            old = None if like is None else source.frame(slider, like, progress)
            found = list(changes(old, source.frame(slider, step, progress, "first" in query)))
        return JSONResponse(found, headers={"Cache-Control": "no-store"})

    threads = _HELD if is_held else _SOON if "soon" in query else _AHEAD
    answer = asyncio.wrap_future(threads.submit(compute))
    try:
        while not (await asyncio.wait([answer], timeout=0.1))[0]:
            if await request.is_disconnected():
                return Response(status_code=204)
        return answer.result()
    finally:
        has_left.set()
        answer.cancel()


class File(NamedTuple):
    name: str
    content: bytes


# By a random name that only the visitor's own page is told. Their jobs keep each alive.
WRITTEN: "WeakValueDictionary[str, Job[File]]" = WeakValueDictionary()


def send_file(request: Request) -> Response:
    """Streamlit's own download waits three minutes at most, and deletes its file once any two
    page runs have ended, which in a class can be before the browser has asked for it.
    """
    if (job := WRITTEN.get(request.path_params["name"])) is None:
        return Response("This file is no longer kept. Press its button again.", 404)
    job.is_seen = True
    saved_as = f"attachment; filename*=utf-8''{quote(job.result.name)}"
    headers = {"Content-Disposition": saved_as, "Cache-Control": "no-store"}
    return Response(job.result.content, headers=headers, media_type="application/octet-stream")
