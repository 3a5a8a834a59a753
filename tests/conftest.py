import os
from pathlib import Path

# scikit-learn skips one estimator check unless this is set before SciPy is imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

import pytest
from threadpoolctl import threadpool_limits

from mtlcore import load_dataset

_SLOW_LINES = Path(__file__).with_name("slow.txt").read_text().splitlines()
SLOW = [line for line in _SLOW_LINES if line and not line.startswith("#")]


@pytest.hookimpl(tryfirst=True)  # Before -m chooses by the marks.
def pytest_collection_modifyitems(items):
    """Mark the files, classes and functions that slow.txt lists. Every other test is quick."""
    beginnings = tuple(f"{entry}::" for entry in SLOW)
    for item in items:
        without_parameters = item.nodeid.partition("[")[0]
        if f"{without_parameters}::".startswith(beginnings):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def one_thread_a_worker():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def foods():
    return load_dataset("foods")


@pytest.fixture(scope="session")
def flights():
    return load_dataset("flights")


@pytest.fixture(scope="session")
def require():
    def require(available, reason):
        if not available:
            (pytest.fail if os.environ.get("MTLCORE_NO_SKIPS") else pytest.skip)(reason)
        return available

    return require


@pytest.fixture
def chromium(require, monkeypatch):
    """The browser in which figures are saved."""
    from tests.browser.conftest import find_chromium

    monkeypatch.setenv("BROWSER_PATH", require(find_chromium(), "Needs Chromium."))
