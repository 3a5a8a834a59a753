"""The two sections on why tasks are related, each on a page of its own."""

import pytest
from streamlit.navigation.page import Page

from mtlcore.plots.views import Views
from mtlcore.ui.current_run import related_run
from mtlcore.ui.why_related import show_curved_pairs, show_drivers
from tests.ui.conftest import figures, page_text


@pytest.fixture
def open_section(open_page, monkeypatch):
    def open_section(show, method="fsic", **query):
        def draw(page):
            show(Views.of(related_run(), method))

        monkeypatch.setattr(Page, "run", draw)
        return open_page("dependence", **query)

    return open_section


@pytest.mark.parametrize(("method", "model"), [("fsic", "own model"), ("fetr", "FETR")])
def test_the_drivers_are_those_of_the_pages_model(open_section, method, model):
    app = open_section(lambda views: show_drivers(views, [2, 0, 1], "the fats"), method)
    assert "all of these 3 tasks" in page_text(app) and f"{model}, on" in page_text(app)
    assert figures(app)[0]["layout"]["yaxis"]["ticktext"][0] == "fat_g"


def test_curves_are_of_the_measurements_until_the_predictions_are_asked_for(open_section):
    app = open_section(show_curved_pairs, data="generated", gen_link="nonlinear")
    assert "The measurements show 3 curved pairs" in page_text(app)
    assert list(app.dataframe[0].value["other"].sort_values()) == ["t10", "t2", "t6"]
    assert len(figures(app)[0]["data"]) == 3
    app.toggle("curved_predictions").set_value(True).run()
    assert "The predictions show" in page_text(app)


def test_groups_have_only_predictions_to_search(open_section):
    app = open_section(show_curved_pairs, data="flights")
    assert "The predictions show" in page_text(app) and not app.main.toggle
