"""A file comes back with another heading, and a column has one role."""

import numpy as np
import pytest

from mtlcore import load_dataset, run_study
from mtlcore.study.settings import study_to_json
from mtlcore.ui.role_history import History
from mtlcore.ui.upload_draft import Draft
from mtlcore.ui.uploader import Upload
from tests.export.test_workbooks import add_column, samples
from tests.readers.writers import written
from tests.tables import plots_table, predictions_table
from tests.ui.conftest import switch
from tests.ui.test_nothing_is_lost import press, text_of
from tests.ui.test_own_data import STUDY, in_use, upload, widget


def box(app, label):
    return widget(app, "multiselect", label)


@pytest.fixture
def chosen(open_page):
    app = upload(open_page("data"), "plots.csv", plots_table())
    for label, names in {
        "Outcomes (targets)": ["rain", "wheat"],
        "Leave out": ["oats"],
        "Log scale": ["wheat"],
    }.items():
        box(app, label).set_value(names).run()
    return app


@pytest.mark.parametrize(
    ("old", "role"),
    [("wheat", "target, log scale"), ("oats", "left out"), ("plot_id", "identifier")],
)
def test_the_other_roles_stay_and_the_new_heading_is_asked_about(chosen, old, role):
    before = in_use(chosen)
    upload(chosen, "v2.csv", plots_table().rename(columns={old: "new"}))
    assert f"'new' is new, and stands where '{old}' stood. Its role is: {role}." in text_of(chosen)
    assert in_use(chosen) is before and "v2.csv is not in use yet" in text_of(chosen)
    assert in_use(press(chosen, "Use these roles")).roles == before.roles.renamed({old: "new"})
    assert in_use(upload(chosen, "plots.csv", plots_table())).roles == before.roles


def test_the_answer_may_be_another_role_and_is_asked_for_once(chosen):
    corrected = plots_table().rename(columns={"oats": "rye"})
    box(upload(chosen, "v2.csv", corrected), "Identifiers").select("rye").run()
    assert "Its role is: identifier." in text_of(chosen) and in_use(chosen).name == "plots.csv"
    upload(press(chosen, "Use these roles"), "v3.csv", corrected[:100])
    assert (in_use(chosen).name, in_use(chosen).roles.identifiers) == ("v3.csv", ("plot_id", "rye"))


def test_suggested_roles_and_a_studys_follow_a_heading_too(open_page):
    app = upload(open_page("data"), "plots.csv", plots_table())
    upload(app, "v2.csv", plots_table().rename(columns={"soil": "y"}))
    assert in_use(press(app, "Use these roles")).roles.targets == ("wheat", "barley", "oats")

    app = upload(open_page("data"), "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    content = (STUDY / "plots.csv").read_bytes()
    before = in_use(upload(app, "plots.csv", content)).roles
    upload(app, "v2.csv", content.replace(b"wheat", b"spelt"))
    assert in_use(press(app, "Use these roles")).roles == before.renamed({"wheat": "spelt"})


def test_options_follow_a_corrected_heading(chosen):
    box(chosen, "Also missing").set_value(["sun=-999"]).run()
    box(chosen, "Read as numbers").set_value(["sun"]).run()
    press(
        upload(chosen, "v2.csv", plots_table().rename(columns={"sun": "light"})), "Use these roles"
    )
    options = in_use(chosen).origin.options
    assert (options.missing, options.as_numbers) == (("light=-999",), ("light",))


@pytest.mark.parametrize(
    ("gone", "pairs"),
    [
        ("a", {"a_pred": "", "b_pred": "b", "c_pred": "c"}),
        ("a_pred", {"b_pred": "b", "c_pred": "c"}),
    ],
)
def test_predictions_keep_their_true_values_when_a_column_goes(gone, pairs):
    history, table = History(), predictions_table(40)
    for each in (table, table.drop(columns=gone)):
        draft = Draft(Upload("models.csv", each.to_csv(index=False).encode()), history)
        draft.read_like_earlier()
        draft.remember()
    assert dict(zip(draft.roles.predictions, draft.roles.targets, strict=True)) == pairs


def test_a_column_leaves_its_box_for_the_one_that_it_is_put_into(chosen):
    labels = ["Outcomes (targets)", "Identifiers", "Leave out", "Keep together", "Log scale"]

    def boxes_with(name):
        return [label for label in labels if name in box(chosen, label).value]

    for label, role in [
        ("Leave out", None),
        ("Identifiers", "identifier"),
        ("Outcomes (targets)", "target"),
    ]:
        box(chosen, label).select("wheat").run()
        assert boxes_with("wheat") == [label]
        assert in_use(chosen).roles.by_column().get("wheat") == role
    box(chosen, "Keep together").select("plot_id").run()
    assert boxes_with("plot_id") == ["Identifiers", "Keep together"]
    box(switch(switch(chosen, "learn"), "data"), "Leave out").select("plot_id").run()
    assert boxes_with("plot_id") == ["Leave out"]


def test_a_waiting_study_keeps_its_roles_for_its_file_with_a_heading_corrected(open_page):
    table = plots_table().assign(cost=np.arange(120) % 7)
    dataset = load_dataset(table, targets=["wheat", "oats"], features=["rain", "sun"], log="oats")
    study = study_to_json(run_study({"method": "ridge"}, dataset).study).encode()
    app = upload(open_page("data"), "study.json", study, "study_file")
    upload(app, "plots.csv", table.rename(columns={"wheat": "wheat_t"}))
    assert "'wheat_t' is new, and stands where 'wheat' stood. Its role is: target." in text_of(app)
    assert in_use(press(app, "Use these roles")).roles == dataset.roles.renamed(
        {"wheat": "wheat_t"}
    )


def test_a_method_that_was_picked_ends_with_its_table_and_the_page_says_so(open_page):
    app = upload(open_page("data"), "plots.csv", plots_table(40))
    (guest := app.session_state["visitor"]).set("method", "ridge")
    upload(app, "other.csv", plots_table(40, seed=1))
    assert not guest.exported_study.method and "back to the default" in text_of(app)


def test_a_formula_of_a_column_is_left_out_once_that_is_a_target(open_page):
    book = samples()
    book.active.insert_cols(3)
    book.active["C1"] = "noise"
    for row in range(2, 42):
        book.active[f"C{row}"] = row % 7
    add_column(book.active, "double x", "=2*B{row}")
    app = upload(open_page("data"), "samples.xlsx", written(book.save))
    assert "double x" in in_use(app).roles.features
    box(app, "Outcomes (targets)").select("x").run()
    assert box(app, "Leave out").value == ["double x"]
    assert "double x" not in in_use(app).roles.features
