"""What the pages say about gains, ADMM's ρ and measuring is true of what they draw."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from tests.browser.conftest import chart, chart_data, dashboard, settle
from tests.test_measuring_advice import near_copy_table


def test_tunes_bluest_cell_is_the_starred_one_and_the_pages_reading(page, address):
    page.goto(f"{address}/covariance?data=flights")
    chart(page, "task_matrix").wait_for()
    page.get_by_role("button", name="Tune").click()
    expect(chart(page, "tuning")).to_contain_text("over pooled ridge with task intercepts")
    expect(page).to_have_url(re.compile("fetr_rho=0(&|$)"))
    (heatmap,) = json.loads(chart_data(page, "tuning"))
    gains = np.array(heatmap["z"], dtype=float)
    assert "★" in np.ravel(heatmap["text"])[np.nanargmax(gains)]
    reading = page.locator("[data-reading=gain]")
    best = np.nanmax(gains)
    words = f"by {best:.1f}% compared with pooled" if best >= 0 else f"is {-best:.1f}% lower"
    expect(reading).to_contain_text(words)
    expect(reading).to_contain_text("A gain then comes from the pooled model")


def test_the_page_says_where_admms_rho_changes_the_answer(page, address):
    page.goto(f"{address}/?lambda1=2&lambda2=1")
    expect(page.locator("[data-reading=admm]")).to_contain_text(
        "this large the problem can have several"
    )


def test_measuring_ranks_only_what_it_keeps_and_names_the_log_scale(page, tmp_path):
    table = near_copy_table()
    table["conc"] = np.exp(1.5 * table["x"] + np.random.default_rng(1).normal(0, 0.6, len(table)))
    table.to_csv(tmp_path / "table.csv", index=False)
    with dashboard(tmp_path, "table.csv", "--targets=A,A_copy,B,conc", "--log=conc") as address:
        page.goto(f"{address}/measuring")
        advice = page.get_by_text("You could stop measuring 2 of 4")
        expect(advice).to_contain_text(re.compile(r"0\.8\d on a log scale"))
        spare, kept = re.search(r"'(A\w*)' \(with (A\w*)", advice.inner_text()).groups()
        expect(chart(page, "redundancy")).to_contain_text("log conc")
        settle(page)
        with page.expect_download() as started:
            page.get_by_role("button", name="measure_next.csv").click()
        ranked = started.value.path().read_text(encoding="utf-8")
    assert (ranked.count(f",{kept},"), ranked.count(f",{spare},")) == (20, 0)
