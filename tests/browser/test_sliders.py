import re

from playwright.sync_api import expect

from tests.browser.conftest import (
    changing,
    chart,
    chart_data,
    go_to,
    nudge,
    settle,
    watch_for_blanks,
)


def test_from_a_cold_deep_link_each_slider_changes_its_chart(page, address):
    page.goto(f"{address}/covariance")
    for slider in ("eta", "fetr_rho"):
        with changing(page, "task_matrix"):
            nudge(page, slider)

    go_to(page, "Dependence")
    watch_for_blanks(page, "fsic")
    for slider, key in [("lambda1", "fsic"), ("lambda2", "fsic"), ("admm_rho", "admm")]:
        with changing(page, key):
            nudge(page, slider)
    # Collapsing the tasks adds a warning to the page, which must not remount the chart either.
    with changing(page, "fsic"):
        nudge(page, "lambda1", "End")
    assert page.evaluate("window.wentBlank") is False

    go_to(page, "Clusters")
    expect(page.locator(".st-key-lambda2")).to_contain_text("0.15")
    with changing(page, "embedding"):
        nudge(page, "lambda1", "Home")
    expect(page).to_have_url(re.compile(r"/clusters\?lambda1=0&lambda2=0.15&admm_rho=30&eta=2&"))


def test_a_copied_link_restores_the_view(page, address):
    page.goto(f"{address}/clusters?data=generated&gen_clusters=2&seed=3")
    with changing(page, "embedding"):
        nudge(page, "lambda2")
    view = chart_data(page, "embedding")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    chart(page, "embedding").wait_for()
    settle(page)
    assert chart_data(page, "embedding") == view
