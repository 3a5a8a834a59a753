"""Each comparison is told from the others, and its buttons are about it alone."""

import re

from playwright.sync_api import expect

from tests.browser.conftest import go_to, settle
from tests.browser.test_own_data import download


def choose(page, label, option):
    # A list closes when the page scrolls, so it is opened only once the page has come to rest.
    page.get_by_role("combobox", name=label).scroll_into_view_if_needed()
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
    settle(page)


def test_the_file_and_the_winner_are_those_of_the_comparison_on_the_page(page, address, tmp_path):
    verdict = page.locator("[class*=st-key-][class*=_comparison] .mtlcore-notice").last

    def saved_verdict():
        return download(page, "verdict.txt", tmp_path).read_text().splitlines()[0]

    def compare():
        page.get_by_role("button", name="Compare").click()
        page.locator(".st-key-current_comparison").wait_for()
        settle(page)
        return verdict.text_content()

    page.goto(f"{address}/compare?data=generated&methods=fetr&repeats=3&labels=15")
    on_rows = compare()
    choose(page, "Test on", "Gaps in labelled rows")
    on_gaps = compare()
    assert saved_verdict() == on_gaps != on_rows

    choose(page, "Your last comparisons", "Comparison 1: generated; Test on = New rows")
    assert saved_verdict() == verdict.text_content() == on_rows
    expect(page.get_by_role("button", name="Send it to Export")).to_be_disabled()
    page.get_by_role("button", name="Compare").click()
    expect(verdict).to_have_text(on_gaps)
    settle(page)

    winner = page.locator("p", has_text="The winner is").locator("strong").text_content()
    page.get_by_role("button", name="Send it to Export").click()
    page.wait_for_url("**/export?*")
    with_its_group = re.compile(f"^{winner}( · |$)")
    expect(page.get_by_role("combobox", name="Method")).to_have_value(with_its_group)


def test_a_comparison_that_is_cancelled_on_another_page_says_so(page, address):
    page.goto(f"{address}/compare?repeats=20")
    page.get_by_role("button", name="Compare").click()
    job = page.locator("[class*=st-key-job_]")
    expect(job).to_contain_text("Comparison 1")
    page.get_by_role("link", name="Learn", exact=True).click()
    page.locator(".st-key-question").wait_for()
    job.get_by_role("button", name="Cancel").click()
    expect(page.get_by_test_id("stToast")).to_contain_text("Comparison 1 was cancelled.")
    go_to(page, "Compare")
    expect(page.get_by_test_id("stMain")).to_contain_text("Comparison 1 was cancelled.")
