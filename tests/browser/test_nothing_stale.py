"""Uploads end with what they belong to, and the export is only what was chosen."""

import json

import pandas as pd
from playwright.sync_api import expect

from mtlcore import export_results, run_study
from tests.browser.conftest import changing, go_to, nudge, open_link, put_into, settle
from tests.browser.test_own_data import download
from tests.tables import plots_table, sites_table


def upload(page, place, name, content):
    content = content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator(f".st-key-{place} input[type=file]").set_input_files(file)


def upload_table(page, name, table):
    page.get_by_role("tab", name="Upload").click()
    upload(page, "file", name, table)
    expect(page.get_by_text(f"{name}: {len(table)} rows")).to_be_visible()
    settle(page)


def press_cross(page, place):
    page.locator(f".st-key-{place}").get_by_role("button", name="Remove").click()


def open_export(page):
    """Without waiting for the fit, which is slow for the default method."""
    open_link(page, "Export")


def method(page):
    return page.locator(".st-key-method input")


def box(page, role):
    return page.locator(f"[class*=st-key-role_{role}]")


def test_new_rows_end_with_their_table_and_a_table_with_its_cross(page, address, tmp_path):
    page.goto(f"{address}/data?method=ridge")
    upload_table(page, "first.csv", sites_table(60))
    go_to(page, "Export")
    upload(page, "new_rows", "new.csv", sites_table(7).drop(columns="effect"))
    expect(page.get_by_text("the new file, with the filled cells")).to_be_visible()
    go_to(page, "Data")
    upload_table(page, "second.csv", sites_table(50))
    go_to(page, "Export")
    assert len(pd.read_csv(download(page, "predictions.csv", tmp_path))) == 50

    go_to(page, "Data")
    upload_table(page, "third.csv", sites_table(40))
    upload(page, "file", "broken.xlsx", b"PK\x03\x04 not a workbook")
    expect(page.get_by_text("The data in use is unchanged")).to_be_visible()
    press_cross(page, "file")
    expect(page.get_by_text("Read third.csv")).to_be_visible()
    press_cross(page, "file")
    expect(page.get_by_text("foods: ")).to_be_visible()
    expect(page.get_by_text("third.csv")).to_have_count(0)


def test_a_model_does_not_inherit_the_rows_of_the_one_before_it(page, address, tmp_path):
    for n_rows in (60, 50):
        export_results(run_study({"method": "ridge"}, sites_table(n_rows)), tmp_path / str(n_rows))
    page.goto(f"{address}/data")
    page.get_by_role("tab", name="Saved model").click()
    upload(page, "model_file", "first.mtl", (tmp_path / "60" / "model.mtl").read_bytes())
    upload(page, "model_rows", "new.csv", sites_table(7))
    expect(page.get_by_role("button", name="predictions.csv")).to_be_visible()
    upload(page, "model_file", "second.mtl", (tmp_path / "50" / "model.mtl").read_bytes())
    expect(page.get_by_text("50 rows")).to_be_visible()
    settle(page)
    assert page.get_by_text("new.csv").count() == 0
    assert page.get_by_role("button", name="predictions.csv").count() == 0
    press_cross(page, "model_file")
    expect(page.get_by_text("Predict new rows with an exported model")).to_be_visible()


def test_a_studys_method_ends_with_its_table_also_after_a_reload(page, address):
    page.goto(f"{address}/data")
    upload_table(page, "first.csv", sites_table(60))
    page.get_by_role("tab", name="Study file").click()
    study = {"format": "mtlcore-study", "method": "ridge", "data": {"name": "upload"}}
    upload(page, "study_file", "study.json", json.dumps(study).encode())
    page.wait_for_url("**method=ridge**")
    page.reload()
    upload_table(page, "second.csv", plots_table(40))
    open_export(page)
    expect(method(page)).to_have_value("Automatic blend")


def test_a_slider_reaches_the_export_only_when_it_is_chosen(page, address, tmp_path):
    def move_lambda1_and_return():
        go_to(page, "Dependence")
        with changing(page, "fsic"):
            nudge(page, "lambda1")
        open_export(page)

    page.goto(f"{address}/data")
    upload_table(page, "plots.csv", plots_table(60))
    move_lambda1_and_return()
    expect(method(page)).to_have_value("Automatic blend")
    page.get_by_role("button", name="Export FSIC with these settings").click()
    expect(method(page)).to_have_value("FSIC")
    move_lambda1_and_return()
    page.wait_for_url("**/export?**export_lambda1=0.35**")
    page.reload()
    expect(page.get_by_text("The other pages show λ1 = 0.4,")).to_be_visible()
    study = json.loads(download(page, "study.json", tmp_path).read_text())
    assert (study["method"], study["fsic"]["lambda1"]) == ("fsic", 0.35)


def test_a_link_to_export_gives_it_settings_but_no_method(page, address):
    page.goto(f"{address}/export?data=voters&lambda1=0.5&coverage=0.8")
    expect(method(page)).to_have_value("Automatic blend")
    expect(page.locator(".st-key-export_coverage")).to_contain_text("0.8")
    page.get_by_role("button", name="Cancel").first.click()


def test_corrected_headings_keep_the_roles_and_are_asked_about(page, address):
    page.goto(f"{address}/data")
    upload_table(page, "plots.csv", plots_table())
    put_into(page, "left_out", "oats")
    expect(page.get_by_text("3 features, 2 tasks")).to_be_visible()
    expect(box(page, "targets")).not_to_contain_text("oats")

    corrected = plots_table().rename(columns={"wheat": "spelt", "oats": "rye"})
    upload(page, "file", "v2.csv", corrected)
    expect(page.get_by_text("stands where 'oats' stood. Its role is: left out.")).to_be_visible()
    page.get_by_role("button", name="Use these roles").click()
    expect(page.get_by_text("v2.csv: 120 rows, 3 features, 2 tasks")).to_be_visible()
    expect(box(page, "targets")).to_contain_text("spelt")
    expect(box(page, "left_out")).to_contain_text("rye")


def test_a_role_box_shows_all_its_columns(page, address):
    table = plots_table(40)
    names = [f"target: measurement {number}" for number in range(30)]
    page.goto(f"{address}/data")
    upload_table(page, "many.csv", table.assign(**dict.fromkeys(names, table["rain"])))
    last = box(page, "targets").get_by_text(names[-1])
    expect(last).to_be_attached()
    is_cut_off = """(chip, box) => {
      for (let each = chip.parentElement; each !== box; each = each.parentElement) {
        const hidden = [each.scrollHeight - each.clientHeight, each.scrollWidth - each.clientWidth];
        if (Math.max(...hidden) > 4) return true;
      }
      return false;
    }"""
    assert not last.evaluate(is_cut_off, box(page, "targets").element_handle())
