"""The product's name, the navigation, and the way from a dropped file to its results."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chart, go_to, settle
from tests.tables import plots_table


@pytest.mark.parametrize("path", ["/data", "/learn"])
def test_a_page_has_the_name_and_the_three_jobs_in_order(page, address, path):
    page.goto(address + path)
    logo = page.get_by_test_id("stSidebarLogo")
    expect(logo).to_be_in_viewport(ratio=1)
    assert logo.evaluate("async (logo) => (await logo.decode(), logo.naturalWidth)") > 100
    jobs = [
        page.get_by_test_id("stTopNav").get_by_text(job, exact=True)
        for job in ("Your data", "Explore", "Learn")
    ]
    settle(page)
    lefts = [job.bounding_box()["x"] for job in jobs]
    assert lefts == sorted(lefts)


def test_a_dropped_file_leads_to_its_roles_its_map_and_its_results(page, address, tmp_path):
    plots_table().to_csv(tmp_path / "plots.csv", index=False)
    page.goto(f"{address}/data?lambda1=0.5")
    expect(page.locator(".st-key-file")).to_be_in_viewport(ratio=1)
    page.locator(".st-key-file input").set_input_files(tmp_path / "plots.csv")
    steps = page.locator(".st-key-steps")
    expect(steps).to_be_in_viewport(ratio=1)
    assert steps.bounding_box()["height"] < 60
    steps.get_by_role("button", name="Check its roles").click()
    expect(page.locator("[class*=st-key-role_targets]")).to_be_in_viewport(ratio=1)

    steps.get_by_role("link", name="See its map").click()
    expect(chart(page, "embedding")).to_contain_text("barley")
    assert "/clusters?" in page.url and "lambda1=0.5" in page.url
    go_to(page, "Data")
    steps.get_by_role("link", name="Get its results").click()
    expect(page.get_by_role("button", name="completed.csv")).to_be_visible()
