"""A frame is what the page shows once its slider is let go there."""

import copy
import json
import re

import numpy as np
import pytest

from mtlcore.base.solving import no_progress
from mtlcore.lessons import LESSONS
from mtlcore.ui.routes import changes
from tests.ui.conftest import components, page_text
from tests.ui.test_views import SMALL


def assert_frame_is_true(app, key, step):
    frame = app.session_state["frames"].frame(key, step, no_progress)
    slider = app.select_slider(key)
    before = app.session_state["frames"].frame(
        key, slider.options.index(f"{slider.value:g}"), no_progress
    )
    assert frame != before
    slider.set_value(type(slider.value)(slider.options[step])).run()
    drawn = {
        each["name"]: json.loads(each["figure"]) for each in components(app) if "figure" in each
    }
    # The page goes on to test the clusters. Only another level of the same tree is tested ahead.
    is_untested = "clusters" in frame["readings"] and key != "n_clusters"
    for name, figure in frame["charts"].items():
        for each in (figure, drawn[name]) if name == "embedding" and is_untested else ():
            del each["data"][-1]["marker"]
            each["layout"]["shapes"] = [shape["path"] for shape in each["layout"].get("shapes", ())]
            each["layout"]["annotations"] = [n for n in each["layout"]["annotations"] if "ax" in n]
        assert figure == drawn[name]
    if is_untested:
        assert "not tested yet" in frame["readings"].pop("clusters")
    assert all(html in page_text(app) for html in frame["readings"].values())


@pytest.mark.parametrize(
    ("page", "query", "keys"),
    [
        ("dependence", {"test": "true"}, ["lambda1", "lambda2", "admm_rho"]),
        ("clusters", {"n_clusters": "2"}, ["lambda1", "lambda2", "n_clusters"]),
        ("clusters", {"source": "fetr", "dimensions": "3"}, ["eta", "fetr_rho"]),
        ("covariance", {"matrix": "precision"}, ["eta", "fetr_rho"]),
    ],
)
def test_a_pages_frames_are_true(open_page, page, query, keys):
    app = open_page(page, **SMALL, **query)
    for key in keys:
        assert_frame_is_true(app, key, 1)


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lessons_frames_are_true(open_page, slug):
    app = open_page("learn", lesson=slug)
    for knob in (each for each in LESSONS[slug].knobs if each.kind == "slider"):
        assert_frame_is_true(app, knob.key, 0 if knob.options[0] != knob.default else 1)


def test_a_track_lasts_while_its_own_slider_moves_and_no_other(open_page):
    def tracks():
        found = next(each["tracks"] for each in components(app) if "tracks" in each)
        return {key: track["name"] for key, track in found.items()}

    app = open_page("dependence", **SMALL, lambda2="0.123")
    first = tracks()
    app.select_slider("lambda1").set_value(0.5).run()
    assert [key for key, name in tracks().items() if name == first[key]] == ["lambda1"]
    app.number_input("seed").set_value(1).run()
    assert tracks()["lambda1"] != first["lambda1"]


def test_a_frame_is_sent_as_its_changes(open_page):
    source = open_page("dependence").session_state["frames"]
    old, new = (source.frame("lambda1", step, no_progress) for step in (3, 20))
    found, rebuilt = list(changes(old, new)), copy.deepcopy(old)
    for (*path, last), value in found:
        part = rebuilt
        for key in path:
            part = part[key]
        part[last] = value
    assert rebuilt == new
    assert not re.search("colorscale|saturated_fat_g", json.dumps(found))


def test_phi_is_drawn_before_gains_that_take_a_while(open_page, monkeypatch):
    drawn = []
    monkeypatch.setattr("mtlcore.ui.live.chart", lambda figure, *_: drawn.append(figure))
    open_page("dependence", data="flights", lambda1="0.321")
    first, second = (each for each in drawn[:3] if each.data[0].type == "heatmap")
    assert [each.layout.annotations[-1].text for each in (first, second)] == [
        "<b>Scoring…</b>",
        "<b>Validation gain</b>",
    ]
    np.testing.assert_array_equal(first.data[1].z, second.data[1].z)
