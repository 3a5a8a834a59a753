import json
import re

import pytest
from streamlit.testing.v1 import AppTest

from mtlcore.base.paths import APP_ROOT


@pytest.fixture
def open_page(monkeypatch):
    """Run a page without a browser. `AppTest` cannot run `st.App`, so a script calls `main`."""
    # Nothing looks again after a while, as a browser does, so a page waits for its jobs.
    monkeypatch.setattr("mtlcore.ui.progress.PATIENCE_SECONDS", None)

    def open_page(name, **query):
        app = AppTest.from_string(
            f"import runpy; runpy.run_path({str(APP_ROOT / 'app.py')!r})['main']()",
            default_timeout=120,
        )
        app.query_params.update(query)
        return switch(app.run(), name)

    return open_page


def switch(app, name):
    app.switch_page(str(APP_ROOT / "pages" / f"{name}.py")).run()
    assert not app.exception
    return app


def components(app):
    return [json.loads(element.proto.json) for element in app.get("bidi_component")]


def figures(app):
    return [json.loads(data["figure"]) for data in components(app) if "figure" in data]


def page_text(app):
    html = " ".join(element.proto.body for element in app.get("html"))
    return re.sub("(?s)</?dfn[^>]*>|<style>.*?</style>", "", html)
