"""Running a native parser in a process of its own.

The libraries for workbooks, MATLAB and SPSS can abort, hang or take all memory on a damaged
file. In a child process that costs one message, and not the dashboard with all its visitors.
"""

import importlib
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from mtlcore.base.errors import DataError

_REFUSED = 3
# A bare package saves the import of mtlcore/__init__.py, and is sure to be this copy of the code.
_START = (
    "import json, sys, types; package = sys.modules['mtlcore'] = types.ModuleType('mtlcore'); "
    "package.__path__ = [sys.argv[1]]; "
    "from mtlcore.io.readers.child_process import serve; serve(*json.loads(sys.argv[2]))"
)


def run_isolated(job: str, content: bytes, arguments: object, memory: int, too_large: str) -> bytes:
    """Return what `job`, a "module.function" of this package, writes for the file.

    The job takes the content, a binary output and the arguments. `too_large` is the message for
    a job that asks for more than `memory` bytes.
    """
    package, work = str(Path(__file__).parents[2]), json.dumps([job, memory, arguments])
    command = [sys.executable, "-P", "-c", _START, package, work]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
        "HDF5_PLUGIN_PRELOAD": "::",  # A file must not make HDF5 load a filter library.
        "RUST_BACKTRACE": "0",
    }
    try:
        limit = 30 + 5 * len(content) / 2**20
        done = subprocess.run(
            command, input=content, capture_output=True, env=environment, timeout=limit
        )
    except subprocess.TimeoutExpired as error:
        raise DataError("Reading the file took too long. It may be damaged.") from error
    if done.returncode == 0:
        return done.stdout
    last_line = done.stderr.strip().rpartition(b"\n")[2]
    if done.returncode == _REFUSED:
        raise DataError(json.loads(last_line))
    if b"memory allocation" in done.stderr or b"MemoryError" in last_line:
        raise DataError(too_large)
    raise ChildProcessError(done.stderr.decode(errors="replace"))


def serve(job: str, memory: int, arguments: list[object]) -> None:
    """The child's side of `run_isolated`."""
    module, _, function = job.partition(".")
    work = getattr(importlib.import_module(f"mtlcore.io.readers.{module}"), function)
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, memory)):
            with suppress(ValueError, OSError):  # A lower limit is in force already.
                resource.setrlimit(kind, (most, most))
    try:
        work(sys.stdin.buffer.read(), sys.stdout.buffer, *arguments)
    except DataError as error:
        print("\n" + json.dumps(str(error)), file=sys.stderr)
        sys.exit(_REFUSED)
