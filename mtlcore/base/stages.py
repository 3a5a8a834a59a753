"""Cached stages: pure functions of frozen arguments, which are their key."""

import hashlib
import io
import pickle
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from operator import itemgetter
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache

from mtlcore.base.solving import Callback, Iteration, Progress, no_progress, part_of

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
# Each result with its size in bytes.
_Entries = LRUCache[Hashable, tuple[Any, int]]

# What is reported while another thread computes the result.
WAITING = "Computing"

_MOST_OVERSIZED = 4
_OVERSIZED_LOCK = Lock()


class _Turn:
    """Held while one key is computed, so that a class opening one link computes it once."""

    def __init__(self) -> None:
        self.lock = Lock()


_IS_AHEAD = ContextVar("is_ahead", default=False)


@contextmanager
def ahead_of_need() -> Iterator[None]:
    """Mark what this thread computes as results that nobody has asked for yet."""
    token = _IS_AHEAD.set(True)
    try:
        yield
    finally:
        _IS_AHEAD.reset(token)


class StageCache:
    """Keeps the most recently used results, up to a size, or all. Threads may share it.

    Most results that are computed `ahead_of_need` are never asked for. Until they are, they have
    a place of their own, a quarter as large, so they neither fill the cache nor push others out.
    """

    def __init__(self, megabytes: int | None = 256) -> None:
        size = (megabytes or 0) * 2**20
        self._entries: _Entries = LRUCache(size, getsizeof=itemgetter(1))
        self._ahead: _Entries = LRUCache(size // 4, getsizeof=itemgetter(1))
        self._lock = Lock()
        self._turns: WeakValueDictionary[Hashable, _Turn] = WeakValueDictionary()

    def __contains__(self, key: Hashable) -> bool:
        with self._lock:
            return key in self._entries or key in self._ahead

    @property
    def size_in_bytes(self) -> int:
        return int(self._entries.currsize + self._ahead.currsize)

    def _find(self, key: Hashable) -> tuple[Any, int] | None:
        if key in self._ahead and not _IS_AHEAD.get():
            self._entries[key] = self._ahead.pop(key)
        return self._entries.get(key) or self._ahead.get(key)

    def get(
        self, key: Hashable, compute: Callable[[], T], waiting: Callable[[], None] | None = None
    ) -> T:
        """The stored result, or a new one. If another thread is computing it, wait for that."""
        with self._lock:
            if entry := self._find(key):
                return entry[0]
            turn = self._turns.setdefault(key, _Turn())
        patience = 0.0
        while not turn.lock.acquire(timeout=patience):
            patience = 0.1
            if waiting is not None:
                waiting()
        try:
            with self._lock:
                entry = self._find(key)
            if entry is None:
                result = compute()
                entry = result, size_in_bytes(result) if self._entries.maxsize else 0
                place = self._ahead if _IS_AHEAD.get() else self._entries
                if entry[1] <= place.maxsize:
                    with self._lock:
                        place[key] = entry
            return entry[0]
        finally:
            turn.lock.release()

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._ahead.clear()


class _Sizer(pickle.Pickler):
    def reducer_override(self, part: object) -> Any:
        """A result may refer to the work that made it, whose cache is no part of it."""
        return (tuple, ()) if isinstance(part, Work) else NotImplemented


def size_in_bytes(result: object) -> int:
    """Pickling finds every array; out-of-band buffers spare copying them. Nothing is loaded."""
    buffers: list[pickle.PickleBuffer] = []
    _Sizer(skeleton := io.BytesIO(), 5, buffer_callback=buffers.append).dump(result)
    return skeleton.tell() + sum(memoryview(buffer).nbytes for buffer in buffers)


@dataclass(frozen=True, eq=False)
class Work:
    """Where stages keep their results and report progress. It never changes a result.

    Attributes
    ----------
    watcher : gets every iteration of a solver, which therefore runs even if its result is known.
    oversized : the last few results that the cache was too small for. They are this work's own,
        and go when it does.
    """

    cache: StageCache = field(default_factory=partial(StageCache, None))
    progress: Progress = no_progress
    watcher: Callback | None = None
    oversized: LRUCache[Hashable, Any] = field(default_factory=partial(LRUCache, _MOST_OVERSIZED))

    def wait(self) -> None:
        self.progress(WAITING, 0)

    def part(self, name: str | None, number: int, n_parts: int) -> "Work":
        """The same work, reporting as one of several equal parts."""
        return replace(self, progress=part_of(self.progress, name, number, n_parts))

    def callback(self, name: str, typical_iterations: int) -> Callback:
        """For a solver. Few know how long they will run, so the bar slows near its end."""

        def report(step: Iteration) -> None:
            guess = step.number / (step.number + typical_iterations)
            self.progress(name, step.measures.get("done", guess))
            if self.watcher is not None:
                self.watcher(step)

        return report


def stage(function: Function, *, is_solver: bool = False) -> Function:
    """Cache a function by all its arguments. The first is a `Work`, or has one as its `work`.

    An argument that has a `key` counts by that, and an array by its content.
    """

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        work = getattr(arguments[0], "work", arguments[0])
        key = function.__module__, function.__qualname__, *map(_key_of, arguments)
        with _OVERSIZED_LOCK:
            result = work.oversized.get(key)
        if is_solver and work.watcher is not None:
            watched = function(*arguments)
            result = work.cache.get(key, lambda: watched)
        elif result is None:
            compute = partial(function, *arguments)
            result = work.cache.get(key, compute, work.wait)
        if key not in work.cache:
            with _OVERSIZED_LOCK:
                work.oversized[key] = result
        return result

    return cast(Function, cached)


def solver_stage(function: Function) -> Function:
    """A `stage` that runs again for a watcher."""
    return stage(function, is_solver=True)


def _key_of(argument: Any) -> Hashable:
    if isinstance(argument, np.ndarray):
        return argument.shape, hashlib.sha256(argument.tobytes()).digest()
    return None if isinstance(argument, Work) else getattr(argument, "key", argument)
