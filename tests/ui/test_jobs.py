"""The queues, a visitor's results, the worker process and who goes first."""

import os
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from threading import Event

import numpy as np
import psutil
import pytest

from mtlcore.base.errors import DataError
from mtlcore.base.stages import StageCache, Work, size_in_bytes
from mtlcore.ui import jobs, priority, visits
from mtlcore.ui.jobs import Job, Jobs, Kind, Queue
from mtlcore.ui.own_process import in_own_process


@pytest.fixture
def kind():
    queue = Queue(2)
    yield Kind("Working", queue)
    queue.cancel_all()


def until(gate, started=None):
    def compute(progress):
        if started is not None:
            started.set()
        while not gate.wait(0.01):
            progress("Waiting", 0.5)
        return "done"

    return compute


def test_a_queue_runs_so_many_at_once_and_tells_the_others_their_place(kind):
    gate, started = Event(), [Event() for _ in range(5)]
    queued = [Jobs().start(Job(kind, n), until(gate, started[n])) for n in range(5)]
    assert started[0].wait(30) and started[1].wait(30)
    assert [kind.queue.place(job) for job in queued] == [0, 0, 1, 2, 3]
    assert not started[2].is_set()

    queued[3].cancel()
    queued[0].cancel()
    assert started[2].wait(30)
    assert kind.queue.place(queued[4]) == 1
    gate.set()
    wait([job.future for job in queued])
    assert [job.has_result for job in queued] == [False, True, True, False, True]
    assert not started[3].is_set()


def test_the_same_work_is_not_started_twice_unless_it_was_cancelled(kind):
    own, gate = Jobs(), Event()
    first = own.start(Job(kind, "key"), until(gate))
    assert own.start(Job(kind, "key"), until(gate)) is first
    first.cancel()
    second = own.start(Job(kind, "key"), until(gate))
    gate.set()
    assert second.result == "done"
    assert list(own) == [second]


def finished(own, kind, key, result):
    job = own.start(Job(kind, key), lambda _: result)
    wait([job.future])
    return job


def test_a_visitor_keeps_the_last_few_results_within_a_size(kind, monkeypatch):
    own = Jobs()
    for key in range(5):
        finished(own, kind, key, np.zeros(1000))
    assert [job.key for job in own] == [4, 3, 2]
    monkeypatch.setattr(jobs, "MOST_RESULT_BYTES", 20_000)
    assert [job.key for job in own] == [4, 3]
    finished(own, kind, "large", np.zeros(10_000))
    assert [job.key for job in own] == ["large"]


def test_a_result_is_sized_without_the_cache_that_it_refers_to():
    work = Work(StageCache(10))
    work.cache.get("other", lambda: np.zeros(100_000))
    assert 8000 < size_in_bytes((np.zeros(1000), work)) < 9000


def test_work_in_its_own_process_reports_returns_and_raises():
    def slow(progress):
        for _ in range(20):
            progress("Halfway", 0.5)
            time.sleep(0.05)
        return os.getpid()

    def refuse(progress):
        raise DataError("Too few labels.")

    reports = []
    assert in_own_process(slow, lambda *report: reports.append(report)) != os.getpid()
    assert ("Halfway", 0.5) in reports
    with pytest.raises(DataError, match="Too few labels"):
        in_own_process(refuse, lambda *_: None)


def test_cancelling_ends_a_process_that_no_longer_reports():
    def stuck(progress):
        progress("Stuck", os.getpid())
        time.sleep(600)

    def cancel(stage, process):
        if stage == "Stuck":
            raise CancelledError(process)

    with pytest.raises(CancelledError) as cancelled:
        in_own_process(stuck, cancel)
    assert not psutil.pid_exists(cancelled.value.args[0])


def test_work_gives_way_until_the_claim_is_released_or_runs_out(monkeypatch):
    monkeypatch.setattr(priority, "_LONGEST_PAUSE", 600)
    with ThreadPoolExecutor(1) as other:
        with (way := priority.RightOfWay(600)).claimed():
            paused = other.submit(way.give_way)
            assert not wait([paused], 0.2).done
        paused.result(30)
        with (way := priority.RightOfWay(0)).claimed():
            other.submit(way.give_way).result(30)


def test_work_is_never_paused_for_good():
    with ThreadPoolExecutor(1) as other, (way := priority.RightOfWay(600)).claimed():
        assert wait([other.submit(way.give_way)], 30).done


def test_visits_are_kept_for_their_own_browser_and_within_a_size():
    kept = visits.Visits(lambda megabytes: megabytes * 2**20)
    kept.keep("ann's", "tab", 1500)
    kept.keep(None, "tab", 1)
    assert [kept.find(each, "tab") for each in ("ann's", "bob's", None)] == [1500, None, None]
    kept.keep("bob's", "tab", 1000)
    assert [kept.find(each, "tab") for each in ("ann's", "bob's")] == [None, 1000]


def test_visits_expire(monkeypatch):
    monkeypatch.setattr(visits, "KEPT_MINUTES", 0.001)
    kept = visits.Visits(len)
    kept.keep("ann's", "tab", "upload")
    time.sleep(0.1)
    assert kept.expire()
    assert kept.find("ann's", "tab") is None
