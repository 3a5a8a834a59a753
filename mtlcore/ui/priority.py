"""Who goes first: pages, then the jobs that somebody asked for, then computing ahead."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from threading import Condition, get_ident, local
from time import monotonic

# Work that gives way still gets a fifth of the time, however busy the server is.
_LONGEST_PAUSE, _TURN = 1.0, 0.25


class RightOfWay:
    """Threads claim it for at most `seconds`, and others pause where they report progress."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._claims: dict[int, float] = {}
        self._changed = Condition()
        self._thread = local()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with self._changed:
            self._claims[get_ident()] = monotonic() + self._seconds
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        """Also for a thread that starts to wait for a result, which a paused one may hold."""
        with self._changed:
            self._claims.pop(get_ident(), None)
            self._changed.notify_all()

    @property
    def is_claimed(self) -> bool:
        with self._changed:
            return max(self._claims.values(), default=0) >= monotonic()

    def give_way(self) -> None:
        if monotonic() < getattr(self._thread, "turn_ends", 0):
            return
        with self._changed:
            if not self._changed.wait_for(lambda: not self.is_claimed, _LONGEST_PAUSE):
                self._thread.turn_ends = monotonic() + _TURN


# Claimed by a page's run and by the step under a held slider. One that takes longer is no
# longer felt as immediate, and must not hold up everybody's jobs.
PAGES = RightOfWay(2)


# Claimed by jobs that somebody asked for. Only computing ahead gives way to them.
ASKED = RightOfWay(inf)
