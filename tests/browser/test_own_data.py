import subprocess
import sys

import pandas as pd
from playwright.sync_api import expect

from tests.browser.conftest import (
    changing,
    chart,
    chart_data,
    dashboard,
    go_to,
    nudge,
    put_into,
    settle,
)
from tests.inputs import INPUTS
from tests.tables import ODD_NAMES, health_table, odd_names_table, plots_table


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=name, exact=True).click()
    started.value.save_as(folder / name)
    return folder / name


def test_the_page_the_command_line_and_the_script_give_the_same_numbers(page, address, tmp_path):
    plots_table(missing=0.3).to_csv(tmp_path / "plots.csv", index=False, sep=";", decimal=",")
    page.goto(f"{address}/data")
    page.get_by_role("tab", name="Upload").click()
    page.locator(".st-key-file input").set_input_files(tmp_path / "plots.csv")
    expect(page.get_by_text("3 features, 3 tasks")).to_be_visible()
    put_into(page, "left_out", "soil")
    expect(page.get_by_text("2 features, 3 tasks")).to_be_visible()

    go_to(page, "Dependence")
    with changing(page, "fsic"):
        nudge(page, "lambda1")
    go_to(page, "Export")
    page.get_by_role("button", name="Export FSIC with these settings").click()
    expect(page.locator(".st-key-method input")).to_have_value("FSIC")
    settle(page)
    from_page = pd.read_csv(download(page, "predictions.csv", tmp_path))
    assert list(from_page) == ["row", "plot_id", "wheat", "barley", "oats"]

    fit = ["-m", "mtlcore", "fit", "plots.csv", "--features=rain,sun", "--lambda1=0.35"]
    for arguments, folder in [
        (fit, "results"),
        ([download(page, "reproduce.py", tmp_path)], "reproduced"),
    ]:
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
        found = pd.read_csv(tmp_path / folder / "predictions.csv")
        pd.testing.assert_frame_equal(found, from_page, rtol=1e-6)


def test_odd_names_stay_text_in_charts_messages_and_the_report(page, tmp_path):
    odd_names_table().to_csv(tmp_path / "odd.csv", index=False)
    on_one_line = {name.replace("\n", " ") for name in ODD_NAMES}
    with dashboard(tmp_path, "odd.csv", "--targets=-10") as address:
        page.goto(address)
        chart(page, "fsic").wait_for()
        assert set(chart(page, "fsic").locator(".ytick text").all_text_contents()) == on_one_line
        go_to(page, "Clusters")
        expect(page.locator(".mtlcore-members", has_text="<b>x</b>")).to_be_visible()
        go_to(page, "Data")
        settle(page)
        expect(page.get_by_test_id("stMain").locator("img, .katex, i")).to_have_count(0)
        go_to(page, "Export")
        page.goto(download(page, "report.html", tmp_path).as_uri())
    ticks = page.locator(".js-plotly-plot", has_text="Held-out gain").first.locator(".ytick text")
    expect(ticks).to_have_count(len(ODD_NAMES))
    assert set(ticks.all_text_contents()) == on_one_line


def test_gaps_are_filled_and_the_model_serves_another_visit(page, address, tmp_path):
    health_table(150).drop(columns="diabetic").to_csv(tmp_path / "health.csv", index=False)
    health_table(9, seed=1).drop(columns="waist").to_csv(tmp_path / "new.csv", index=False)
    page.goto(f"{address}/data")
    page.get_by_role("tab", name="Upload").click()
    page.locator(".st-key-file input").set_input_files(tmp_path / "health.csv")
    expect(page.get_by_text("2 features, 3 tasks")).to_be_visible()
    go_to(page, "Export")
    expect(page.get_by_text("Filling gaps: a row's other targets help")).to_be_visible()
    assert "as a gap" in chart_data(page, "observed")
    model = download(page, "model.mtl", tmp_path)
    page.locator(".st-key-new_rows input").set_input_files(tmp_path / "new.csv")
    expect(page.get_by_text("the new file, with the filled cells")).to_be_visible()
    expected = pd.read_csv(download(page, "intervals.csv", tmp_path))

    page.goto(f"{address}/data")
    page.get_by_role("tab", name="Saved model").click()
    page.locator(".st-key-model_file input").set_input_files(tmp_path / "new.csv")
    expect(page.get_by_text("not a model file")).to_be_visible()
    page.locator(".st-key-model_file input").set_input_files(model)
    page.locator(".st-key-model_rows input").set_input_files(tmp_path / "new.csv")
    expect(page.get_by_text("9 rows, using the given values of 'bmi', 'weight'")).to_be_visible()
    found = pd.read_csv(download(page, "intervals.csv", tmp_path))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-10)


def test_an_export_can_be_cancelled(page, address):
    page.goto(f"{address}/export?data=foods&seed=7")
    expect(page.get_by_text("Fitting the joint model")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Go on")).to_be_visible()
    settle(page)
    expect(page.get_by_role("button", name="predictions.csv")).to_have_count(0)


def test_roles_outlast_a_reload_and_the_table_comes_back(page, address, tmp_path):
    def upload():
        page.get_by_role("tab", name="Upload").click()
        page.locator(".st-key-file input").set_input_files(INPUTS / "rerun_ids.xlsx")

    page.goto(f"{address}/data")
    upload()
    expect(page.get_by_text("5 features, 4 tasks")).to_be_visible()
    put_into(page, "left_out", "batch")
    expect(page.get_by_text("4 features, 4 tasks")).to_be_visible()
    page.wait_for_url("**/data?data=upload&visit=*")
    # The file is then no longer kept, and its roles still are.
    page.context.clear_cookies()
    page.goto(page.url + "&method=ridge")
    upload()
    expect(page.get_by_text("4 features, 4 tasks")).to_be_visible()
    go_to(page, "Export")
    completed = pd.read_excel(download(page, "completed.xlsx", tmp_path))
    assert "1010B" in set(completed.sample_id) and completed.survived.count() == 200
