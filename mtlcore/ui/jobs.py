"""Long work that outlives the page that started it: the server's queues, and a visitor's jobs."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass, field
from threading import Lock
from traceback import clear_frames
from typing import Any, Generic, TypeVar
from uuid import uuid4

from joblib import cpu_count

from mtlcore.base.solving import Progress
from mtlcore.base.stages import WAITING, size_in_bytes
from mtlcore.study.fitted_model import Source
from mtlcore.ui.priority import ASKED, PAGES

T = TypeVar("T")

MOST_OF_A_KIND = 3
MOST_RESULT_BYTES = 256 * 2**20
_SECONDS_TO_END = 2
_NO_DATA = Source("", "")


class Queue:
    """Runs up to `limit` jobs at once, for all visitors, in the order in which they came."""

    def __init__(
        self, limit: int, seconds_between_looks: float = 0.5, *, outranks_ahead: bool = False
    ) -> None:
        self.seconds_between_looks = seconds_between_looks
        self._executor = ThreadPoolExecutor(limit, "mtlcore-job")
        self._limit, self._outranks_ahead = limit, outranks_ahead
        self._unfinished: list[Job[Any]] = []
        self._lock = Lock()

    def submit(self, job: "Job[T]", compute: Callable[[Progress], T]) -> None:
        def run() -> T:
            try:
                with ASKED.claimed() if self._outranks_ahead else nullcontext():
                    result = compute(job.report)
            except Exception as error:
                # The job keeps its error, and would keep all that the work had in hand with it.
                clear_frames(error.__traceback__)
                raise
            job.size_in_bytes = size_in_bytes(result)
            return result

        def remove(_: Future[T]) -> None:
            with self._lock:
                self._unfinished.remove(job)

        with self._lock:
            self._unfinished.append(job)
            job.future = self._executor.submit(run)
        job.future.add_done_callback(remove)

    def place(self, job: "Job[Any]") -> int:
        """1 for the job that starts next, and 0 for one that does not wait."""
        with self._lock:
            waiting = self._unfinished[self._limit :]
        return waiting.index(job) + 1 if job in waiting else 0

    def cancel_all(self) -> None:
        with self._lock:
            jobs = self._unfinished[::-1]
        for job in jobs:
            job.cancel()
        wait([job.future for job in jobs], _SECONDS_TO_END)


# Each comparison has a process, and one core stays with the pages.
COMPARISONS = Queue(min(max(cpu_count() - 1, 1), 4), 2)
FITS = Queue(2, 1, outranks_ahead=True)
# Seconds of work, which must not wait behind minutes of it.
SHORT = Queue(2)
FILES = Queue(2, outranks_ahead=True)
QUEUES = COMPARISONS, FITS, SHORT, FILES


@dataclass(frozen=True)
class Kind:
    """What a job does. `settings` has the keys of the controls that its result depends on.

    Jobs of a kind that `is_listed` are called by their numbers, as in "Comparison 2".
    """

    title: str
    queue: Queue
    settings: tuple[str, ...] = ()
    is_listed: bool = False


@dataclass(eq=False)
class Job(Generic[T]):
    """One piece of work.

    Attributes
    ----------
    key : everything that decides the result.
    upload, values, data : the key of the visitor's own data if that was in use, every
        control's value, and the data's name and digest, as they were when it was asked for.
    so_far : whatever the work wants shown while it runs.
    is_seen : whether a page has shown the result, or the browser has saved it.
    is_to_announce : whether the visitor asked for it, and has yet to hear how it ended.
    subject : what it makes, if the kind's title does not say.
    number : its place among the visitor's jobs of this kind, from 1.
    """

    kind: Kind
    key: Hashable
    upload: Hashable = None
    values: Mapping[str, Any] = field(default_factory=dict)
    data: Source = _NO_DATA
    so_far: list[float] | None = None
    future: Future[T] = field(default_factory=Future)
    stage: str = "Starting"
    done: float = 0.0
    size_in_bytes: int = 0
    is_cancelled: bool = False
    is_seen: bool = False
    is_to_announce: bool = False
    subject: str = ""
    number: int = 0
    name: str = field(default_factory=lambda: uuid4().hex)

    @property
    def title(self) -> str:
        subject = self.number if self.kind.is_listed else self.subject
        return f"{self.kind.title} {subject}".strip()

    @property
    def is_active(self) -> bool:
        return not (self.is_cancelled or self.future.done())

    @property
    def has_result(self) -> bool:
        return self.future.done() and not (self.is_cancelled or self.future.exception())

    @property
    def result(self) -> T:
        return self.future.result()

    def report(self, stage: str, done: float) -> None:
        # A fit keeps its work, and may report here long after the job has ended.
        if self.future.done():
            return
        self.stage, self.done = stage, min(done, 1)
        if stage == WAITING:
            ASKED.release()
        PAGES.give_way()
        if self.is_cancelled:
            raise CancelledError

    def cancel(self) -> None:
        if not self.future.done():
            self.is_cancelled = True
            self.future.cancel()


@dataclass
class Jobs:
    """A visitor's jobs, the latest first. The server's own thread may measure them meanwhile.

    `dropped` has the titles of each kind's last results that had to make room.
    """

    _jobs: list[Job[Any]] = field(default_factory=list)
    _n_started: Counter[Kind] = field(default_factory=Counter)
    dropped: dict[Kind, list[str]] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def __iter__(self) -> Iterator[Job[Any]]:
        with self._lock:
            self._drop_old()
            return iter(self._jobs)

    def copy(self) -> "Jobs":
        return Jobs(list(self), self._n_started.copy(), self.dropped.copy())

    def of(self, kind: Kind) -> list[Job[Any]]:
        return [job for job in self if job.kind == kind]

    def find(self, kind: Kind, key: Hashable) -> Job[Any] | None:
        return next((job for job in self.of(kind) if job.key == key), None)

    def start(self, job: Job[T], compute: Callable[[Progress], T]) -> Job[T]:
        """This job, or an equal one that is under way or has its result."""
        earlier = self.find(job.kind, job.key)
        if earlier and (earlier.is_active or earlier.has_result):
            # The same table may have come again, under another name.
            earlier.upload, earlier.values, earlier.data = job.upload, job.values, job.data
            job = earlier
        else:
            self._n_started[job.kind] += 1
            job.number = self._n_started[job.kind]
            job.kind.queue.submit(job, compute)
        with self._lock:
            self._jobs = [job, *(each for each in self._jobs if each is not earlier)]
        return job

    def forget(self, job: Job[Any]) -> None:
        job.cancel()
        with self._lock:
            self._jobs = [each for each in self._jobs if each is not job]

    def _drop_old(self) -> None:
        """Keep the last few results of each kind. The latest stays, however large it is."""
        kept, counts, size = [], Counter[tuple[Kind, bool]](), 0
        dropped: dict[Kind, list[str]] = {}
        for job in self._jobs:
            is_undelivered = job.kind.queue is FILES and job.has_result and not job.is_seen
            if not (job.is_active or is_undelivered):
                counts[sort := (job.kind, job.has_result)] += 1
                size += job.size_in_bytes
                is_too_much = counts[sort] > 1 and size > MOST_RESULT_BYTES
                if counts[sort] > MOST_OF_A_KIND or is_too_much:
                    size -= job.size_in_bytes
                    if job.has_result:
                        dropped.setdefault(job.kind, []).append(job.title)
                    continue
            kept.append(job)
        self._jobs = kept
        self.dropped |= dropped
