"""Roles, options and files outlast what people do on the Data and Export pages."""

import html
import re
from urllib.parse import parse_qsl

import pytest

from mtlcore.results.privacy import Privacy
from mtlcore.results.report import report
from mtlcore.study.opening import run_study
from tests.inputs import CASES, INPUTS
from tests.tables import plots_table, sites_table
from tests.ui.conftest import components, page_text, switch
from tests.ui.test_own_data import STUDY, in_use, upload, widget


def upload_input(app, name, key="file"):
    return upload(app, name, (INPUTS / name).read_bytes(), key)


def choose(app, roles):
    if "predictions" in roles:
        widget(app, "button_group", "Layout").set_value("predictions").run()
        return widget(app, "multiselect", "Predictions").set_value(roles["predictions"]).run()
    if "targets" in roles:
        widget(app, "multiselect", "Outcomes (targets)").set_value(roles["targets"]).run()
    if "task_column" in roles:
        widget(app, "button_group", "Layout").set_value("grouped").run()
        widget(app, "multiselect", "Groups (task column)").set_value([roles["task_column"]]).run()
    return app


def press(app, label):
    widget(app, "button", label).click().run()
    assert not app.exception
    return app


def text_of(app):
    return html.unescape(page_text(app))


@pytest.fixture
def edited(open_page):
    return choose(upload(open_page("data"), "plots.csv", plots_table()), {"targets": ["rain"]})


@pytest.mark.parametrize("name", CASES)
def test_each_file_gives_its_right_result_on_the_page(open_page, name):
    roles, read, expected = CASES[name]
    app = choose(upload_input(open_page("data"), name), roles)
    assert read(in_use(app)) == expected
    assert all(note in text_of(app) for note in in_use(app).notes)


def test_roles_outlast_a_reload_and_stay_with_their_visitor(edited, open_page):
    link = next(each for each in components(edited) if "changed" in each)
    assert "visit" not in link["complete"]
    reloaded = upload(
        open_page("data", **dict(parse_qsl(link["changed"]))), "plots.csv", plots_table()
    )
    assert in_use(reloaded).roles == in_use(edited).roles
    stranger = upload(open_page("data"), "plots.csv", plots_table())
    assert in_use(stranger).roles.targets == ("wheat", "barley", "oats")


def test_a_corrected_file_keeps_the_roles_until_they_are_given_up(edited):
    upload(edited, "plots v2.csv", plots_table(seed=1).drop(columns="sun").assign(wind=1.5))
    assert "'wind' is new. Its role is: feature." in text_of(edited)
    press(edited, "Use these roles")
    assert (in_use(edited).name, in_use(edited).roles.targets) == ("plots v2.csv", ("rain",))
    assert "wind" in in_use(edited).roles.features
    assert "chosen for plots.csv. It lacks 'sun'." in text_of(edited)
    assert "rain" in in_use(press(edited, "Suggest roles")).roles.features


def test_roles_return_with_the_header_row_and_after_another_file(edited):
    for header in (3, 0, None):
        widget(edited, "number_input", "Header row").set_value(header).run()
    assert in_use(edited).roles.targets == ("rain",)
    upload(upload(edited, "sites.csv", sites_table()), "plots.csv", plots_table())
    assert in_use(edited).roles.targets == ("rain",)


def test_the_editor_stays_beside_a_broken_file(edited):
    upload(edited, "broken.xlsx", b"PK\x03\x04 not a workbook")
    assert widget(edited, "multiselect", "Outcomes (targets)").value == ["rain"]
    choose(edited, {"targets": ["sun"]})
    assert in_use(edited).roles.targets == ("sun",)
    assert "damaged" not in text_of(press(edited, "Remove the file"))


def test_a_study_waits_through_the_wrong_file(open_page):
    app = upload(open_page("data"), "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    upload(app, "sites.csv", sites_table())
    assert in_use(app) is None and "still waits for plots.csv" in text_of(app)
    upload(app, "plots.csv", (STUDY / "plots.csv").read_bytes())
    assert in_use(app).roles == run_study(STUDY / "study.json").dataset.roles


def test_a_study_of_other_data_asks_first_and_the_upload_can_return(open_page):
    app = choose(upload(open_page("data"), "sites.csv", sites_table()), {"targets": ["site"]})
    before = in_use(app)
    upload(app, "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    assert in_use(app) is before and "takes sites.csv out of use" in text_of(app)
    assert in_use(press(app, "Open the study")) is None
    assert in_use(app.button("use_upload").click().run()) is before


def test_the_upload_tab_brings_its_data_back(edited):
    edited.button("use_voters").click().run()
    assert edited.button("use_upload").click().run().selectbox("data").value == "upload"


def test_one_step_declares_the_sentinels(open_page):
    app = press(upload_input(open_page("data"), "sentinels.csv"), "Treat them as missing")
    assert in_use(app).labels.counts.tolist() == [33, 29]
    assert widget(app, "multiselect", "Also missing").value == ["lead=-999", "nitrate=-200"]


def test_one_step_takes_odd_cells_as_written(open_page):
    app = upload_input(open_page("data"), "misplaced_decimal.csv")
    assert "may have slipped" in text_of(app) and 926 not in in_use(app).labels.values
    press(app, "Use them as written")
    assert widget(app, "multiselect", "As written").value == ["waist"]
    assert "may have slipped" not in text_of(app) and 926 in in_use(app).labels.values


def test_kinds_bounds_and_rules_can_be_corrected(open_page):
    app = upload_input(open_page("data"), "part_exceeds_total.csv")
    widget(app, "selectbox", "Column of numbers").set_value("flowered").run()
    widget(app, "selectbox", "Kind").set_value("number").run()
    widget(app, "multiselect", "No rules").set_value(["flowered"]).run()
    widget(app, "selectbox", "Column of numbers").set_value("temp").run()
    widget(app, "number_input", "At most").set_value(50).run()
    kinds = {name: kind.kind for name, kind in in_use(app).kinds.items()}
    assert (kinds["flowered"], kinds["sprouted"], kinds["temp"]) == ("number", "count", "bounded")
    assert in_use(app).rules == ["'sprouted' ≤ 'sown'"]
    assert in_use(widget(app, "toggle", "Plain").set_value(True).run()).rules == []


def test_the_rule_for_limits_yes_the_order_and_the_pairs_can_be_changed(open_page):
    app = upload_input(open_page("data"), "limit_quarter.csv")
    widget(app, "selectbox", "Below limit").set_value("Zero").run()
    assert in_use(app).table.nitrate[1] == 0
    choose(upload_input(app, "yes_words.csv"), {"targets": ["a5"]})
    for answer in ("Healthy", "Case"):
        widget(app, "selectbox", "Counts as yes").set_value(answer).run()
        assert in_use(app).tasks[0].words[1] == answer
    order = widget(upload_input(app, "likert.csv"), "multiselect", "Order, lowest first")
    order.set_value(order.value[::-1]).run()
    assert in_use(app).tasks[0].words[0] == "Strongly agree"
    choose(upload_input(app, "house_predictions.csv"), CASES["house_predictions.csv"][0])
    widget(app, "selectbox", r"True values of xgb\_rent").set_value("").run()
    assert in_use(app).roles.targets == ("sold_price", "", "")


def test_new_rows_keep_the_training_options_and_outlast_a_page_switch(open_page):
    app = upload_input(open_page("data"), "orders.csv")
    press(choose(app, {"targets": ["sales"], "task_column": "site"}), "Treat them as missing")
    upload_input(switch(app, "export"), "orders_new.csv", "new_rows")
    widget(app, "selectbox", "Date order").set_value("Day first").run()
    switch(switch(app, "data"), "export")
    assert widget(app, "selectbox", "Date order").value == "Day first"
    assert float(app.dataframe[0].value["sales"][1]) == pytest.approx(239, abs=15)
    assert len(press(app, "Remove the file").dataframe[0].value) == 100


def test_the_report_has_the_pages_warnings(open_page):
    app = upload(open_page("data"), "study.json", (STUDY / "study.json").read_bytes(), "study_file")
    table = plots_table(seed=1)
    table.loc[:3, "sun"] = -999
    switch(upload(app, "plots.csv", table), "export")
    shown = re.findall(r'mtlcore-warning" role="status">(.*?)</div>', page_text(app))
    with pytest.warns(match="differs"):
        run = run_study(STUDY / "study.json", in_use(app))
    written = report(run, run.predictions())
    assert "differs" in " ".join(shown) and "-999" in " ".join(shown)
    redact = Privacy(run.dataset).redact
    for each in shown:
        assert f'<p class="warning">{redact(html.unescape(each))}</p>' in html.unescape(written)
