"""Starting the dashboard's server."""

import ctypes
import gc
import platform
import runpy
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mtlcore.base.paths import APP_ROOT

if TYPE_CHECKING:
    from mtlcore.data.dataset import Dataset
    from mtlcore.study.settings import Study

_LOCAL_NAMES = ("127.0.0.1", "localhost")
_EVERY_INTERFACE = ("0.0.0.0", "::")
_M_ARENA_MAX = -8  # From glibc's malloc.h


class Start(NamedTuple):
    """What every visitor sees first. `content` is the file's, if the data came from one."""

    study: "Study"
    dataset: "Dataset"
    content: bytes | None


# Set once, before the server starts in this process. No request can name a file.
start: Start | None = None


def streamlit_arguments(
    *,
    host: str | None,
    allowed_hosts: Sequence[str],
    port: int | None,
    base_path: str,
    browser: bool,
) -> list[str]:
    """Flags for what the user chose. The rest comes from the config file beside `app.py`."""
    arguments = ["run", str(APP_ROOT / "app.py")]
    named_host = [] if host is None or host in _EVERY_INTERFACE else [host]
    if names := [*named_host, *allowed_hosts]:
        arguments += [f"--server.allowedHosts={name}" for name in (*_LOCAL_NAMES, *names)]
    if host is not None:
        arguments.append(f"--server.address={host}")
    if port is not None:
        arguments.append(f"--server.port={port}")
    if base_path:
        arguments.append(f"--server.baseUrlPath={base_path.strip('/')}")
    if not browser:
        arguments.append("--server.headless=true")
    return arguments


def share_one_heap() -> None:
    """Let no thread that starts from now on have a heap of its own.

    Every run of a page has a new thread. glibc gives threads up to eight heaps a core, and each
    would keep as much memory as its largest run has freed.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def launch(arguments: list[str], first_view: Start | None = None) -> None:
    global start
    start = first_view
    share_one_heap()
    # Until the server has imported everything; see `server.py`.
    gc.disable()
    # `python -m streamlit`, but in this process, which holds `start`.
    sys.argv = ["streamlit", *arguments]
    runpy.run_module("streamlit", run_name="__main__")
