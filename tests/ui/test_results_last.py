"""Results outlast settings, page switches and reloads, and stay with their browser."""

import json
from concurrent.futures import wait
from html import unescape
from urllib.parse import parse_qsl

import pytest
import streamlit as st

from mtlcore import DataError
from mtlcore.ui.jobs import SHORT, Job, Kind
from tests.tables import health_table
from tests.ui.conftest import components, figures, page_text, switch
from tests.ui.test_own_data import upload
from tests.ui.test_views import SMALL, press

CROSSED = {"lower": "10", "upper": "1"}


@pytest.fixture
def cookies(monkeypatch):
    jar = {"mtlcore_browser": "ann's"}
    monkeypatch.setattr("streamlit.runtime.context.ContextProxy.cookies", jar)
    return jar


def address_of(app):
    return dict(parse_qsl(next(each for each in components(app) if "changed" in each)["changed"]))


def comparisons(app):
    return [job for job in app.session_state["visitor"].jobs if job.kind.title == "Comparison"]


def toasts(app):
    return " ".join(toast.value for toast in app.toast).replace("\\", "")


def saved(app):
    """Every file that has been written, the latest first."""
    return [job.result for job in app.session_state["visitor"].jobs if job.kind.title == "Writing"]


def test_a_verdict_is_out_of_date_under_other_settings_and_returns_with_its_own(open_page):
    app = open_page("covariance", **SMALL)
    assert "was measured on" not in page_text(app)
    assert "was measured on 20 splits" in page_text(press(app, "Check the gain on 20 splits"))
    assert "Out of date" not in page_text(app.toggle("test").set_value(True).run())
    text = page_text(app.select_slider("eta").set_value(2.0).run())
    assert "Out of date. Changed since: η, from 1 to 2." in text and "was measured on" in text
    assert "Out of date" not in page_text(press(app, "Go back to its settings"))
    assert app.select_slider("eta").value == 1
    assert "was measured on" not in page_text(app.selectbox("data").set_value("voters").run())


def test_tunes_map_outlasts_switches_and_sets_the_sliders_once(open_page):
    def has_map():
        return any(each.get("name") == "tuning" for each in components(app))

    app = press(open_page("covariance", **SMALL), "Tune")
    tuned = app.select_slider("eta").value, app.select_slider("fetr_rho").value
    assert tuned != (1, 0.1) and has_map()
    app.select_slider("eta").set_value(10.0).run()
    app.toggle("test").set_value(True).run()
    switch(switch(app, "data"), "covariance")
    assert has_map() and "Out of date" not in page_text(app)
    assert app.select_slider("eta").value == 10
    assert press(app, "Tune").select_slider("eta").value == tuned[0]
    app.number_input("seed").set_value(1).run()
    assert has_map() and "Changed since: Seed, from 0 to 1." in page_text(app)


def test_a_press_outlasts_a_run_that_ends_before_its_job_starts(open_page, monkeypatch):
    app = open_page("covariance", **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr("mtlcore.ui.method_page.live_views", lambda *_: st.stop())
        press(app, "Tune")
    assert "Tuning" not in [job.kind.title for job in app.session_state["visitor"].jobs]
    app.select_slider("eta").set_value(10.0).run()
    assert any(each.get("name") == "tuning" for each in components(app))
    assert app.select_slider("eta").value == 10


def test_a_press_on_a_page_that_fails_starts_nothing_later(open_page):
    app = press(open_page("covariance", data="upload"), "Tune")
    assert "The data is missing" in page_text(app)
    assert figures(app.selectbox("data").set_value("voters").run())
    assert "Tuning" not in [job.kind.title for job in app.session_state["visitor"].jobs]


def test_an_upload_and_its_comparison_outlast_a_reload_in_their_own_browser(open_page, cookies):
    app = switch(upload(open_page("data"), "health.csv", health_table()), "compare")
    app.multiselect("methods").set_value(["fetr"]).run()
    drawn = figures(press(app, "Compare"))
    assert len(drawn) == 2
    assert figures(open_page("compare", **address_of(app))) == drawn

    for cookies["mtlcore_browser"] in ("bob's", ""):
        stranger = open_page("compare", **address_of(app))
        assert "The upload has expired" in page_text(stranger)
        assert not figures(stranger) and stranger.session_state["visitor"].upload is None


def test_an_earlier_comparison_can_be_seen_again(open_page):
    app = press(open_page("compare", **SMALL, methods="fetr", repeats="3"), "Compare")
    first = figures(app)
    assert figures(app.number_input("seed").set_value(1).run()) == first
    assert next(each for each in app.button if each.label == "Send it to Export").disabled
    assert figures(press(app, "Compare")) != first and "Out of date" not in page_text(app)
    app.selectbox("comparison_list").set_value(comparisons(app)[1].name).run()
    assert figures(app) == first and "Seed, from 0 to 1" in page_text(app)


def test_comparisons_on_files_of_one_name_are_told_apart_and_the_oldest_is_said_to_go(open_page):
    app = open_page("data", methods="fetr", repeats="3")
    for seed in (0, 1):
        upload(switch(app, "data"), "health.csv", health_table(80, seed))
        press(switch(app, "compare"), "Compare")
    assert app.selectbox("comparison_list").options == [
        "Comparison 2: health.csv with other contents than in Comparison 1",
        "Comparison 1: health.csv",
    ]
    for job in comparisons(app):
        app.selectbox("comparison_list").set_value(job.name).run()
        assert saved(press(app, "verdict.txt"))[0].content.decode() == f"{job.result}\n"
    assert saved(app)[0] != saved(app)[1]

    press(app.number_input("seed").set_value(1).run(), "Compare")
    assert "Comparison 3 has finished." in page_text(app) and "dropped" not in page_text(app)
    press(app.selectbox("holdout").set_value("cells").run(), "Compare")
    assert "Comparison 1 was dropped" in page_text(app)
    assert app.selectbox("comparison_list").options == [
        "Comparison 4: health.csv; Seed = 1; Test on = Gaps in labelled rows",
        "Comparison 3: health.csv; Seed = 1; Test on = New rows",
        "Comparison 2: health.csv; Seed = 0; Test on = New rows",
    ]


def test_a_job_that_ends_out_of_sight_says_how_once(open_page):
    def refuse(progress):
        raise DataError("Too few labels.")

    app, kind = open_page("learn"), Kind("Comparison", SHORT, is_listed=True)
    for key, compute in enumerate([lambda _: "result", refuse]):
        job = app.session_state["visitor"].jobs.start(Job(kind, key, is_to_announce=True), compute)
        wait([job.future])
    said = toasts(app.run())
    assert said == "**Comparison 2** failed. Too few labels. **Comparison 1** has finished."
    assert not toasts(app.run())


def test_a_file_is_about_the_settings_at_its_press_whatever_comes_after(open_page, monkeypatch):
    def cut_short(act):
        """A run that the visitor ends, by doing something else, before it reaches the buttons."""
        with monkeypatch.context() as patch:
            patch.setattr("mtlcore.ui.current_run.exported_run", st.stop)
            drawn = app._tree
            act()
            app._tree = drawn

    def coverages():
        wait([job.future for job in app.session_state["visitor"].jobs])
        return [json.loads(file.content)["coverage"] for file in saved(app)]

    app = open_page("export", **SMALL, method="ridge")
    values = app.session_state["visitor"].values

    def press_then_change(coverage):
        cut_short(lambda: press(app, "study.json"))
        values["export_coverage"] = coverage
        app.button("save_study.json").set_value(False).run()

    press_then_change(0.8)
    assert coverages() == [0.9]

    values["export_coverage"] = 0.5
    press(app, "study.json")
    assert coverages() == [0.5, 0.9]

    values["export_coverage"] = 0.95
    press_then_change(0.99)
    assert coverages() == [0.5, 0.9]
    assert "study.json was not saved" in toasts(app)


@pytest.mark.parametrize(
    ("page", "query", "message"),
    [
        ("export", {**SMALL, "method": "mixed"}, "Automatic blend stands in for Mixed model"),
        ("compare", {"methods": "pooled,fetr"}, "Pooled ridge is left out"),
        ("covariance", {"solver": "sylvester"}, "the Fast solver stands in"),
        ("export", {"data": "flights", "method": "fetr", "solver": "sylvester"}, "Covariance page"),
        ("covariance", {**SMALL, **CROSSED}, "l = 10 is above u = 1. Lower “l: lower bound”"),
        ("clusters", {**SMALL, **CROSSED, "source": "fetr"}, "the automatic bounds stand in"),
        ("export", {**SMALL, **CROSSED, "method": "fetr"}, "Covariance page. Until then, the auto"),
        ("clusters", {"n_clusters": "20"}, "There are only 14 tasks. Set"),
        ("clusters", {"data": "flights", "source": "left"}, "to Φ after. Until then"),
        ("dependence", {"data": "flights", "of": "labels"}, "These are predictions"),
    ],
)
def test_a_choice_that_does_not_suit_the_data_gives_way(open_page, page, query, message):
    app = open_page(page, **query)
    assert message in unescape(page_text(app))
    assert 'role="alert"' not in page_text(app)
    assert figures(app) or page == "compare"


@pytest.mark.parametrize("query", [{"method": "ridge"}, {"method": "fetr", "tuned": "true"}])
def test_an_export_says_nothing_of_bounds_that_it_does_not_use(open_page, query):
    app = open_page("export", **SMALL, **CROSSED, **query)
    assert figures(app) and "bound" not in page_text(app)


def test_a_file_that_cannot_be_written_says_why(open_page, monkeypatch):
    def refuse(files):
        raise DataError("The table is too wide.")

    monkeypatch.setattr("mtlcore.ui.export.zipped", refuse)
    app = press(open_page("export", **SMALL, method="fetr"), "Everything, zipped")
    assert "Writing mtlcore-results.zip** failed. The table is too wide." in toasts(app)
