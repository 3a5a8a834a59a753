"""Subjects and time on the Data and Timeline pages."""

import numpy as np

from tests.planted_links import visits
from tests.ui.conftest import figures, page_text, switch
from tests.ui.test_own_data import upload, widget


def test_one_switch_undoes_the_subjects_that_were_found(open_page):
    app = upload(open_page("data"), "visits.csv", visits(0, 20, 0).drop(columns="b"))
    assert "names 20 subjects" in page_text(app)
    widget(app, "toggle", "Independent rows").set_value(True).run()
    assert "names 20 subjects" not in page_text(app)
    assert "no timeline to draw" in page_text(switch(app, "timeline"))


def test_the_timeline_draws_the_chosen_subject_beside_its_scores(open_page):
    table = visits(0, 20, 0).drop(columns="b")
    table.loc[::4, "a"] = np.nan
    app = switch(upload(open_page("data"), "visits.csv", table), "timeline")
    first = figures(app)[0]["data"][-1]
    app.selectbox("subject").set_value(3).run()
    assert figures(app)[0]["data"][-1]["name"] == first["name"] == "measured"
    assert figures(app)[0]["data"][-1]["y"] != first["y"]
    assert "Filling gaps, from the measurements around them" in page_text(app)
