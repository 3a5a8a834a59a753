import re

from playwright.sync_api import expect

from tests.browser.conftest import chart, chart_data, settle


def click_cell(page, key, column, row):
    """Click a heatmap at a cell, by asking the plot where its axes put it."""
    plot = chart(page, key)
    plot.scroll_into_view_if_needed()
    x, y = plot.evaluate(
        """({ _fullLayout: { xaxis, yaxis } }, [column, row]) =>
           [xaxis._offset + xaxis.l2p(column), yaxis._offset + yaxis.l2p(row)]""",
        [column, row],
    )
    plot.click(position={"x": x, "y": y})


def test_clicks_open_a_pair_and_a_task_and_the_link_restores_them(page, address):
    page.goto(f"{address}/?measure=grid")
    chart(page, "fsic").wait_for()
    settle(page)
    names = chart(page, "fsic").locator(".ytick text").all_text_contents()
    click_cell(page, "fsic", 2, 5)
    expect(chart(page, "pair").locator(".xtitle")).to_contain_text(names[2])
    expect(chart(page, "pair").locator(".ytitle")).to_contain_text(names[5])
    view = chart_data(page, "fsic"), chart_data(page, "pair")
    page.get_by_role("button", name="Copy link").click()
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    assert (chart_data(page, "fsic"), chart_data(page, "pair")) == view

    page.goto(f"{address}/clusters")
    folate = chart(page, "embedding").evaluate(
        "plot => ['x', 'y'].map(axis => plot._fullData.at(-1)[axis][6])"
    )
    settle(page)
    click_cell(page, "embedding", *folate)
    expect(
        page.get_by_text(re.compile(r"folate_ug is in no cluster.*most similar.*model.*MSE"))
    ).to_be_visible()


def test_tuning_sets_the_sliders_and_so_does_a_click_on_its_map(page, address):
    page.goto(f"{address}/covariance?data=generated")
    chart(page, "task_matrix").wait_for()
    page.get_by_role("button", name="Tune").click()
    expect(chart(page, "tuning")).to_contain_text("★")
    expect(chart(page, "tuning")).to_be_in_viewport(ratio=1)
    expect(page).to_have_url(re.compile("eta=|fetr_rho="))
    settle(page)
    click_cell(page, "tuning", 0, 6)
    expect(page).to_have_url(re.compile(r"eta=0.01&fetr_rho=2(&|$)"))
    expect(page.locator(".st-key-eta")).to_contain_text("0.01")


def test_clusters_are_drawn_before_they_are_checked_and_a_task_is_found_by_name(page, address):
    page.add_init_script(
        """window.symbols = new Set();
        new MutationObserver(() => {
          const plot = document.querySelector(".st-key-chart_embedding [data-drawn]");
          if (plot?.data) window.symbols.add(plot.data.at(-1).marker.symbol[0]);
        }).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });"""
    )
    page.goto(f"{address}/clusters?data=generated&gen_tasks=30&gen_labels=200")
    expect(page.get_by_text("3 reliable clusters")).to_be_visible()
    page.wait_for_function("window.symbols.has('circle')")
    assert page.evaluate("[...window.symbols]") == ["circle-open", "circle"]
    settle(page)
    page.locator(".st-key-task input").fill("t17")
    page.get_by_role("option", name="t17").click()
    expect(page.get_by_text("t17 is in the cluster")).to_be_visible()
