"""Going through the lessons."""

from playwright.sync_api import expect

from mtlcore.lessons import LESSONS
from tests.browser.conftest import PATIENCE_MS, chart, settle


def shows(page, slug):
    chart(page, f"{slug}_0").wait_for()
    settle(page)
    expect(page.get_by_role("heading", name=LESSONS[slug].title)).to_be_in_viewport(
        timeout=PATIENCE_MS
    )


def test_on_a_phone_the_lessons_need_no_sidebar_and_stay_in_the_link(page, address):
    first, second, third, *_, last = LESSONS
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{address}/learn")
    shows(page, first)
    expect(page.locator(".st-key-lesson_back button")).to_be_disabled()

    page.get_by_role("button", name="Next", exact=True).click()
    shows(page, second)
    page.get_by_role("button", name=f"Next: {LESSONS[third].title}").click()
    shows(page, third)
    assert page.url.endswith(f"lesson={third}")
    page.reload()
    shows(page, third)
    page.locator(".st-key-lesson_back button").click()
    shows(page, second)

    page.get_by_role("button", name=f"Lesson 2 of {len(LESSONS)}").click()
    page.get_by_role("menuitem", name=LESSONS[last].title).click()
    shows(page, last)
    assert page.url.endswith(f"lesson={last}")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    expect(page.get_by_role("radio", name=LESSONS[last].title, include_hidden=True)).to_be_checked()
