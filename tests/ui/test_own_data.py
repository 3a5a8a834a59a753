import json
import os
from pathlib import Path

import pytest

from mtlcore.ui.current_run import SHARED_CACHE
from tests.tables import coloured_parts, health_table, plots_table, predictions_table, sites_table
from tests.ui.conftest import figures, page_text, switch

STUDY = Path(__file__).parents[1] / "fixtures" / "study-v1"


def upload(app, name, content, key="file"):
    content = content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    field = next(each for each in app.file_uploader if each.key.rpartition("_")[0] == key)
    field.set_value((name, content, "application/octet-stream")).run()
    assert not app.exception
    return app


def in_use(app):
    return app.session_state["visitor"].upload


def widget(app, kind, label):
    return next(each for each in app.get(kind) if each.label == label)


@pytest.mark.parametrize(
    ("name", "n_tasks"), [("ENB2012_data.xlsx", 2), ("school.mat", 139), ("pubfig_data.mat", 11)]
)
def test_the_papers_files_reach_every_picture_page_unedited(open_page, require, name, n_tasks):
    folder = require(os.environ.get("MTLCORE_DATA"), "Needs the papers' data in MTLCORE_DATA.")
    app = upload(open_page("data"), name, Path(folder, name).read_bytes())
    assert len(in_use(app).tasks) == n_tasks
    has_pairs = in_use(app).layout == "wide"
    for page, n_figures in [
        ("dependence", 2 + has_pairs),
        ("clusters", 4),
        ("covariance", 5),
    ]:
        drawn = figures(switch(app, page))
        assert len(drawn) >= n_figures
        assert len(drawn[page == "clusters"]["layout"]["meta"]["rows"]) == n_tasks


def test_a_block_of_columns_becomes_the_outcomes_in_one_step(open_page):
    table = coloured_parts()
    app = upload(open_page("data"), "parts.csv", table)
    widget(app, "selectbox", "From").set_value(8).run()
    widget(app, "button", "Make these the outcomes").click().run()
    assert in_use(app).task_names == list(table)[8:]
    assert list(in_use(app).roles.features) == list(table)[:8]


def test_a_failed_upload_leaves_the_data_and_settings_as_they_were(open_page):
    app = upload(open_page("data", lambda1="0.5"), "plots.csv", plots_table())
    before = in_use(app)
    upload(app, "broken.xlsx", b"PK\x03\x04 not a workbook")
    assert "data in use is unchanged" in page_text(app)
    assert in_use(app) is before
    assert switch(app, "dependence").select_slider("lambda1").value == 0.5


def test_roles_are_edited_and_survive_a_page_switch(open_page):
    app = upload(open_page("data"), "sites.csv", sites_table())
    widget(app, "button_group", "Layout").set_value("grouped").run()
    widget(app, "multiselect", "Groups (task column)").set_value(["site"]).run()
    assert in_use(app).task_names == ["1", "2", "3", "4"]
    switch(switch(app, "covariance"), "data")
    assert widget(app, "multiselect", "Groups (task column)").value == ["site"]
    widget(app, "multiselect", "Outcomes (targets)").set_value([]).run()
    assert "No target was chosen" in page_text(app)
    assert in_use(app).roles.targets == ("effect",)


def test_an_ambiguous_file_offers_its_override(open_page):
    lines = [
        "day,x,y",
        *(f"0{1 + row % 9}/0{1 + row % 4}/2024,{row},{row % 7}" for row in range(30)),
    ]
    app = upload(open_page("data"), "days.csv", "\n".join(lines).encode())
    assert "The dates of column" in page_text(app)
    widget(app, "selectbox", "Date order").set_value("Day first").run()
    assert str(in_use(app).table["day"][4].date()) == "2024-01-05"


def test_predictions_alone_reach_dependence_clusters_and_export(open_page):
    app = upload(open_page("data"), "models.csv", predictions_table().filter(like="pred"))
    assert len(figures(switch(app, "dependence"))) == 2
    assert len(figures(switch(app, "clusters"))) == 4
    assert "only predictions" in page_text(switch(app, "covariance"))
    assert list(switch(app, "export").dataframe[0].value) == ["row", "a_pred", "b_pred", "c_pred"]


def test_one_visitors_data_never_reaches_another(open_page):
    first = upload(open_page("data"), "plots.csv", plots_table())
    switch(switch(first, "dependence"), "export")
    assert in_use(first).key not in repr(list(SHARED_CACHE._entries))
    assert "data is missing" in page_text(open_page("dependence", data="upload"))


def test_a_study_waits_for_its_data_and_then_restores_the_run(open_page):
    app = upload(open_page("data"), "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    assert "Upload &#x27;plots.csv&#x27;" in page_text(app)
    upload(app, "plots.csv", (STUDY / "plots.csv").read_bytes())
    saved = json.loads((STUDY / "study.json").read_text())
    assert list(in_use(app).roles.log) == saved["data"]["roles"]["log"]
    assert "differs" not in page_text(app)
    assert switch(app, "covariance").select_slider("eta").value == saved["fetr"]["eta"]


def test_a_first_release_study_reads_its_upload_in_the_encoding_that_it_had(open_page):
    folder = STUDY.parent / "study-v1-encodings" / "cp1251-categories"
    app = upload(open_page("data"), "t.csv", (folder / "t.csv").read_bytes())
    upload(app, "study.json", (folder / "study.json").read_bytes(), "study_file")
    assert set(in_use(app).table["site"]) == {"Москва", "Казань", "Тверь"}


def test_a_study_on_other_data_says_so(open_page):
    app = upload(
        open_page("data"),
        "plots.csv",
        plots_table(seed=1).to_csv(index=False, sep=";", decimal=",").encode(),
    )
    upload(app, "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    assert "differs from the data" in page_text(app)


def test_a_study_cannot_make_the_server_open_a_path(open_page):
    study = {"format": "mtlcore-study", "data": {"name": str(STUDY / "plots.csv")}}
    app = upload(open_page("data"), "study.json", json.dumps(study).encode(), "study_file")
    assert "Nothing was changed" in page_text(app)
    assert app.selectbox("data").value == "foods"


def test_a_blank_in_a_target_with_classes_counts_once(open_page):
    table = health_table(60, gaps=False)[["age", "bmi", "site"]]
    table.loc[:4, "site"] = None
    app = upload(open_page("data"), "health.csv", table)
    widget(app, "multiselect", "Outcomes (targets)").set_value(["site"]).run()
    assert any("The outcomes have 5 blank cells" in each.value for each in app.caption)
