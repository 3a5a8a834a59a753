"""Running work in a process of its own, at a low priority."""

import os
from collections.abc import Callable
from concurrent.futures import wait
from multiprocessing import Pipe
from time import monotonic
from typing import Any, TypeVar

from joblib.externals import loky

T = TypeVar("T")
# As in `base.solving`, which a new process should import only once it has lowered its priority.
_Progress = Callable[[str, float], None]

_SECONDS_BETWEEN_REPORTS = 0.2
_sender: Any = None


def in_own_process(compute: Callable[[_Progress], T], progress: _Progress) -> T:
    """What `compute` returns. If `progress` raises, the process is ended at once.

    The standard library's pool would run the page's script again in the new process, since
    Streamlit makes that `__main__`, and it cannot end a call.
    """
    reports, sender = Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(1, initializer=_start, initargs=(sender,))
    try:
        future, latest = executor.submit(_run, compute), ("Starting", 0.0)
        while not wait([future], _SECONDS_BETWEEN_REPORTS).done:
            while reports.poll():
                latest = reports.recv()
            progress(*latest)
        return future.result()
    finally:
        executor.shutdown(kill_workers=True)
        reports.close()
        sender.close()


def _start(sender: Any) -> None:
    global _sender
    _sender = sender
    if hasattr(os, "nice"):
        os.nice(15)


def _run(compute: Callable[[_Progress], T]) -> T:
    next_report = 0.0

    def report(stage: str, done: float) -> None:
        nonlocal next_report
        if monotonic() >= next_report:
            next_report = monotonic() + _SECONDS_BETWEEN_REPORTS
            _sender.send((stage, done))

    return compute(report)
