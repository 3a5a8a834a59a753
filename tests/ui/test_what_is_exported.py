"""Exploring never changes what is exported. Choosing does."""

from urllib.parse import parse_qsl

import pytest

from mtlcore.study.settings import CONTROLS
from tests.tables import predictions_table
from tests.ui.conftest import components, switch
from tests.ui.test_nothing_is_lost import press, text_of
from tests.ui.test_own_data import upload

SMALL = {"data": "generated", "gen_tasks": "4", "gen_clusters": "2", "gen_features": "4"}
EXPLORED = [
    key
    for key, control in CONTROLS.items()
    if control.section != "data" and key not in ("method", "tuned")
]


@pytest.fixture
def exported(monkeypatch):
    """The study that the Export page would fit. The page ends there, which saves the fit."""
    from mtlcore.ui.page import end_page

    studies = []

    def note(run):
        studies.append(run.study)
        end_page()

    def exported(app):
        switch(app, "export")
        return studies[-1]

    monkeypatch.setattr("mtlcore.ui.export.fit_on_all_labels", note)
    return exported


def explore_everything(app):
    guest = app.session_state["visitor"]
    for key in EXPLORED:
        others = [each for each in CONTROLS[key].options if each != guest.values[key]]
        guest.set(key, (0, 1) if key == "tasks" else others[0])


def link_of(app, which):
    return dict(parse_qsl(next(each for each in components(app) if which in each)[which]))


@pytest.mark.parametrize("chosen", [{}, {"method": "fsic"}, {"method": "fetr", "eta": "2"}])
def test_no_control_of_the_other_pages_reaches_the_export(open_page, exported, chosen):
    app = open_page("data", **SMALL, **chosen)
    before = exported(app)
    assert before.method == chosen.get("method", "auto")
    explore_everything(app)
    assert exported(app) == before


def test_fsic_on_predictions_alone_does_not_follow_the_sliders_either(open_page, exported):
    app = upload(open_page("data"), "models.csv", predictions_table(60))
    app.session_state["visitor"].set("lambda1", 2.0)
    assert (exported(app).method, exported(app).fsic.lambda1) == ("fsic", 0.3)


def test_explored_settings_are_exported_once_chosen_and_for_that_data_alone(open_page, exported):
    app = open_page("data", **SMALL, lambda1="0.5", eta="2", n_clusters="3", tasks="0,1")
    assert exported(app).method == "auto"
    assert "The other pages show λ1 = 0.5, which this export does not use." in text_of(app)
    study = exported(press(app, "Export FSIC with these settings"))
    assert (study.method, study.fsic.lambda1, study.fetr.eta, study.tasks) == ("fsic", 0.5, 1, ())
    study = exported(press(app, "Export FETR with these settings"))
    assert (study.method, study.fetr.eta, study.clusters.n_clusters) == ("fetr", 2, "auto")
    assert exported(press(app, "Export with these settings")).clusters.n_clusters == 3
    chosen = exported(press(app, "Export only these"))
    assert chosen.tasks == (0, 1)
    chosen = exported(app.select_slider("export_coverage").set_value(0.8).run())
    assert chosen.coverage == 0.8 and "The other pages show" not in text_of(app)

    other = exported(app.selectbox("data").set_value("voters").run())
    assert (other.method, other.fetr.eta, other.tasks) == ("auto", 1, ())
    assert exported(app.selectbox("data").set_value("generated").run()) == chosen
    assert exported(press(app, "2 tasks only: export all again")).tasks == ()


@pytest.mark.parametrize("which", ["changed", "complete"])
def test_a_link_keeps_the_chosen_settings_apart_from_the_explored(open_page, exported, which):
    app = open_page("data", **SMALL, method="fsic", lambda1="0.5")
    app.session_state["visitor"].set("lambda1", 2.0)
    app.session_state["visitor"].set("lambda2", 0.4)
    reopened = open_page("data", **link_of(app.run(), which))
    assert (exported(reopened).fsic.lambda1, exported(reopened).fsic.lambda2) == (0.5, 0.1)
    assert reopened.session_state["visitor"].study.fsic.lambda1 == 2


def test_a_link_that_names_a_method_gives_the_export_its_learners(open_page, exported):
    app = open_page("data", **SMALL, method="fsic", learners="ridge")
    assert exported(app).learners == "ridge"


def test_the_default_stands_in_for_an_unsuited_method_whatever_fsic_has(open_page, exported):
    assert exported(open_page("data", **SMALL, method="mixed", lambda1="0.5")).method == "auto"
