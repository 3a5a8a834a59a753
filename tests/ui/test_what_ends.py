"""What belongs to one table, model or study ends with it."""

import json

import pytest

from mtlcore.study.opening import run_study
from mtlcore.study.settings import CONTROLS, Study, study_to_json
from tests.tables import plots_table, sites_table
from tests.ui.conftest import switch
from tests.ui.test_nothing_is_lost import text_of
from tests.ui.test_own_data import STUDY, in_use, upload


def settings_of(app):
    """All but the data, as the pages explore them and as they are exported."""
    guest = app.session_state["visitor"]
    studies = (json.loads(study_to_json(each)) for each in (guest.study, guest.exported_study))
    return [study | {"data": None} for study in studies]


def remove(app, place):
    app.button(f"remove_{place}").click().run()
    assert not app.exception
    return app


def n_rows_shown(app):
    return len(app.dataframe[0].value)


@pytest.fixture
def studied(open_page):
    """A visitor's own settings, and then a study that sets every control otherwise."""
    app = upload(open_page("data", lambda2="0.7"), "plots.csv", (STUDY / "plots.csv").read_bytes())
    before = settings_of(app)
    values = {
        key: (0, 1) if key == "tasks" else [*control.options][1]
        for key, control in CONTROLS.items()
        if control.section != "data"
    }
    study = json.loads(study_to_json(run_study(STUDY / "study.json").study.with_values(values)))
    study["split"]["validation"] = 0.3
    upload(app, "study.json", json.dumps(study).encode(), "study_file")
    assert settings_of(app) == [study | {"data": None}] * 2 != before
    return app, before


@pytest.mark.parametrize(
    "end",
    [
        lambda app: upload(app, "sites.csv", sites_table()),
        lambda app: upload(app, "plots.csv", plots_table(seed=1)),
        lambda app: remove(app, "study_file"),
        lambda app: remove(app, "file"),
    ],
    ids=["another table", "other rows", "study removed", "table removed"],
)
def test_every_setting_of_a_study_ends_with_it(studied, end):
    app, before = studied
    assert settings_of(end(app)) == before
    assert "study.json" not in [each.value for each in app.text] and "are restored" not in text_of(
        app
    )


def test_a_study_waits_while_a_sample_is_in_use(studied):
    app, before = studied
    opened = settings_of(app)[1]
    assert settings_of(app.button("use_voters").click().run()) == before
    assert settings_of(app.button("use_upload").click().run())[1] == opened


def test_a_study_of_a_sample_leaves_later_uploads_and_the_generator_alone(open_page):
    app = open_page("data", gen_tasks="4")
    before = settings_of(app)
    upload(app, "study.json", study_to_json(Study(method="fetr")).encode(), "study_file")
    assert app.select_slider("gen_tasks").value == 4
    assert settings_of(upload(app, "sites.csv", sites_table())) == before


def test_removing_a_file_that_failed_leaves_the_table_before_it(open_page):
    app = upload(open_page("data"), "plots.csv", plots_table())
    remove(upload(app, "broken.xlsx", b"PK\x03\x04 not a workbook"), "file")
    assert in_use(app).name == "plots.csv"
    assert in_use(remove(app, "file")) is None
    assert app.selectbox("data").value == "foods"


def test_new_rows_outlast_the_same_file_and_end_with_the_generators_table(open_page):
    app = upload(open_page("data", method="ridge", gen_tasks="3"), "sites.csv", sites_table())
    upload(switch(app, "export"), "new.csv", sites_table(7), "new_rows")
    upload(switch(app, "data"), "sites.csv", sites_table())
    assert n_rows_shown(switch(app, "export")) == 7
    assert app.button("save_completed.csv").help.startswith("About the new rows.")
    assert app.button("save_training_completed.csv").help.startswith("About your own table")

    app.selectbox("data").set_value("generated").run()
    upload(app, "new.csv", sites_table(7), "new_rows")
    assert "The rows of new.csv are not predicted." in text_of(app) and n_rows_shown(app) == 100
    switch(app, "data").select_slider("gen_features").set_value(3).run()
    assert "new.csv" not in text_of(switch(app, "export"))
