import base64

import numpy as np
import pytest

from mtlcore.lessons import LESSONS
from mtlcore.models.methods import TITLES
from tests.ui.conftest import figures, page_text, switch

SMALL = {"data": "generated", "gen_tasks": "4", "gen_clusters": "2", "gen_features": "5"}


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
    return app


def titles(figure):
    return [note["text"][3:-4] for note in figure["layout"]["annotations"] if "name" not in note]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"no_sparsity": "true"}, ["Φ before", "Φ with λ2 = 0", "Φ after", "True Φ"]),
        ({"measure": "correlation"}, ["r² before", "r² after"]),
        (
            {"measure": "grid", "of": "labels", "pair": "0,1"},
            ["Grid Φ of labels", "Grid Φ of predictions"],
        ),
    ],
)
def test_the_heatmaps_follow_what_is_asked_for(open_page, query, expected):
    assert titles(figures(open_page("dependence", **SMALL, **query))[0])[:-1] == expected


@pytest.mark.parametrize(
    ("page", "query"),
    [
        ("dependence", {"view": "sweep", "sweep": "admm_rho"}),
        ("covariance", {"fetr_view": "replay"}),
        ("covariance", {"fetr_view": "sweep"}),
    ],
)
def test_animations_carry_their_frames(open_page, page, query):
    frames = figures(open_page(page, **SMALL, **query))[0]["frames"]
    assert len(frames) > 4
    assert frames[0]["data"] != frames[-1]["data"]


@pytest.mark.parametrize("matrix", ["covariance", "precision", "similarity"])
@pytest.mark.parametrize(("view", "frame", "trace"), [("replay", -1, 2), ("sweep", 7, 0)])
def test_what_plays_shows_the_chosen_matrix(open_page, matrix, view, frame, trace):
    def cells(heatmap):
        return np.frombuffer(base64.b64decode(heatmap["z"]["bdata"]), np.float32)

    still = cells(figures(open_page("covariance", **SMALL, matrix=matrix))[0]["data"][0])
    played = figures(open_page("covariance", **SMALL, matrix=matrix, fetr_view=view))[0]
    moving = cells(played["frames"][frame]["data"][trace])
    np.testing.assert_allclose(np.where(np.isnan(moving), still, moving), still, rtol=1e-4)
    assert any(title.startswith(f"Task {matrix}") for title in titles(played))


def test_every_lesson_opens_by_its_link(open_page):
    for slug, lesson in LESSONS.items():
        app = open_page("learn", lesson=slug)
        assert lesson.question in app.main.markdown[0].value
        assert figures(app)


def test_one_cluster_can_be_continued_with_on_every_page(open_page):
    app = press(open_page("clusters", **SMALL, task="3", method="fsic"), "Only these")
    assert "t4 is in the cluster" not in page_text(app)
    assert figures(switch(app, "covariance"))[0]["layout"]["yaxis"]["ticktext"] == ["t1", "t2"]
    assert len(switch(app, "export").dataframe[0].value.columns) == 5
    assert list(press(app, "Export only these").dataframe[0].value) == ["row", "t1", "t2"]
    press(app, "2 tasks only: export all again")
    assert len(app.dataframe[0].value.columns) == 5


def test_the_network_waits_for_its_button(open_page):
    app = open_page("covariance", **SMALL, model="network")
    assert figures(app) == []
    assert titles(figures(press(app, "Train the network"))[-1]) == ["Training loss"]


def test_the_comparisons_winner_goes_to_export(open_page):
    app = press(open_page("compare", **SMALL, methods="fetr", repeats="3"), "Compare")
    assert len(figures(app)) == 2
    winner = next(line.value for line in app.markdown if "The winner is" in line.value)
    press(app, "Send it to Export")
    assert f"**{TITLES[app.selectbox('method').value]}**" in winner
    assert app.session_state["visitor"].exported_study.tuned
    switch(app, "data").button("use_voters").click().run()
    assert app.session_state["visitor"].exported_study.method == ""


def test_the_winner_brings_its_learners_and_leaves_the_users_alone(open_page):
    query = {"gen_link": "nonlinear", "gen_features": "2", "gen_labels": "100", "repeats": "3"}
    query |= {"methods": "independent", "learners": "ridge", "compared_learners": "kernel_ridge"}
    app = press(press(open_page("compare", **SMALL | query), "Compare"), "Send it to Export")
    assert "Learners = Kernel ridge" in page_text(app)
    assert app.session_state["visitor"].study.learners == "ridge"
