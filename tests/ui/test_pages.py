import re
from html import escape, unescape
from urllib.parse import parse_qsl

import pytest

from mtlcore.base.errors import BUG_NOTE
from mtlcore.base.paths import APP_ROOT
from mtlcore.ui.text import MEANINGS
from tests.ui.conftest import components, figures, page_text, switch

PAGES = sorted(each.stem for each in (APP_ROOT / "pages").glob("*.py"))


@pytest.mark.parametrize("data", ["foods", "flights", "voters", "generated"])
def test_every_page_draws_every_sample(open_page, data):
    app = open_page("dependence", data=data)
    for page, n_figures in [
        ("dependence", 2 + (data != "flights") + (data == "foods")),  # It has curved pairs.
        ("clusters", 4),
        ("covariance", 5),
    ]:
        shows_truth = data == "generated" and page == "covariance"
        assert len(figures(switch(app, page))) == n_figures + 2 * shows_truth
        assert "On the validation rows" in page_text(app)
    assert "hidden on purpose" in page_text(switch(app, "dependence"))


def test_settings_survive_page_switches_and_travel_in_the_link(open_page):
    app = open_page("dependence", eta="5", lambda2="0.123")
    app.select_slider("lambda1").set_value(0.4).run()
    switch(app, "covariance")
    assert app.select_slider("eta").value == 5
    link = next(data for data in components(app) if "complete" in data)
    assert dict(parse_qsl(link["changed"])) == {"lambda1": "0.4", "lambda2": "0.123", "eta": "5"}
    reopened = open_page("clusters", **dict(parse_qsl(link["complete"])))
    assert figures(reopened) == figures(switch(app, "clusters"))
    assert reopened.select_slider("lambda2").value == 0.123


@pytest.mark.parametrize(
    ("page", "query", "message"),
    [
        ("dependence", {"data": "upload"}, "never part of a link"),
        ("covariance", {"solver": "sylvester"}, "same rows"),
        ("covariance", {"lower": "0.001", "upper": "1000"}, "at its upper bound u = 1000"),
        ("clusters", {"data": "flights", "source": "labels"}, "one task only"),
        ("clusters", {"n_clusters": "20"}, "Set “Number of clusters” to auto."),
        ("dependence", {"view": "replay", "lambda1": "5"}, "collapsed"),
        ("dependence", {"hold_rho": "true", "admm_rho": "1000"}, "did not converge"),
        ("data", {"data": "generated", "gen_tasks": "2"}, "Add tasks"),
    ],
)
def test_trouble_is_explained_on_the_page(open_page, page, query, message):
    assert message in page_text(open_page(page, **query))


def test_a_bad_value_in_a_link_falls_back_to_the_default(open_page):
    app = open_page("dependence", lambda1="nan", seed="-1", data="/etc/passwd")
    assert (app.select_slider("lambda1").value, app.selectbox("data").value) == (0.3, "foods")


def test_a_large_matrix_shows_all_its_rows_and_a_link_zooms_into_a_band(open_page):
    for zoom, n_rows in (("", 100), ("0", 25)):
        query = {"gen_tasks": "100", "gen_clusters": "4", "task_zoom": zoom}
        layout = figures(open_page("covariance", data="generated", **query))[0]["layout"]
        assert len(layout["meta"]["rows"]) == n_rows
        assert layout["yaxis"]["showticklabels"] == bool(zoom)


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


@pytest.mark.parametrize("name", PAGES)
def test_each_page_has_a_heading_and_explains_a_term_once(open_page, name):
    app = open_page(name, data="voters", method="ridge")
    html = " ".join(element.proto.body for element in app.get("html"))
    assert html.count("<h1>") == 1
    for term, meaning in MEANINGS.items():
        is_used = re.search(
            rf"(?i)\b{term}s?\b", re.sub("<h1>.*?</h1>|<[^>]*>", " ", page_text(app))
        )
        assert html.count(escape(meaning)) == bool(is_used), term
    assert ("data" in [each.key for each in app.selectbox]) == (name != "learn")


def test_a_bug_is_not_blamed_on_the_user(open_page, monkeypatch):
    app = open_page("dependence", data="voters")
    monkeypatch.setattr("mtlcore.study.fits.fit", lambda *_: int("one"))
    assert BUG_NOTE in unescape(page_text(app.run()))
    assert app.exception
