"""The pages on how tasks relate, on groups, and on what to measure."""

from tests.tables import assay_table, health_table, planted_groups, water_table
from tests.ui.conftest import figures, page_text, switch
from tests.ui.test_own_data import in_use, upload, widget
from tests.ui.test_views import press, titles


def in_groups(app, table, targets, column):
    upload(app, "groups.csv", table)
    widget(app, "button_group", "Layout").set_value("grouped").run()
    widget(app, "multiselect", "Groups (task column)").set_value([column]).run()
    widget(app, "multiselect", "Outcomes (targets)").set_value(targets).run()
    return app


def tasks_drawn(app):
    return sorted(name.rstrip("†") for name in figures(app)[0]["layout"]["yaxis"]["ticktext"])


def test_the_measurements_stand_beside_phi(open_page):
    app = switch(upload(open_page("data"), "health.csv", health_table()), "dependence")
    assert ["The measurements", "Explained by the features", "Left within a row"] in map(
        titles, figures(app)
    )
    assert "not between the measurements" in page_text(app)
    assert "&#x27;bmi&#x27; and &#x27;weight&#x27; is 1.00" in page_text(app)


def test_clusters_are_checked_unasked_and_only_reliable_ones_filled(open_page):
    app = open_page("clusters", data="generated", gen_outliers="2", gen_tasks="14")
    assert "3 reliable clusters hold 12 of the 14 tasks" in page_text(app)
    symbols = figures(app)[0]["data"][-1]["marker"]["symbol"]
    assert [each.endswith("-open") for each in symbols] == [False] * 12 + [True] * 2
    app.selectbox("task").set_value(0).run()
    assert "t1 is in the cluster “Like t" in page_text(app)
    app.selectbox("task").set_value(None).run()
    assert "is in the cluster" not in page_text(app)


def test_pages_that_do_not_suit_the_data_offer_a_sample(open_page):
    app = press(open_page("groups"), "Try it on Flights")
    assert "lies between groups" in page_text(app)
    assert "raw mean" in [trace.get("name") for trace in figures(app)[0]["data"]]
    assert "one group only" in page_text(switch(app, "measuring"))


def test_measuring_follows_the_level(open_page):
    table = assay_table(150)
    table.iloc[:5, 2:] = None
    app = switch(upload(open_page("data"), "assay.csv", table), "measuring")
    assert "stop measuring 5 of 8 outcomes" in page_text(app)
    assert "of the 40 blank cells" in page_text(app)
    assert "Keep measuring every outcome" in page_text(
        app.select_slider("level").set_value(0.99).run()
    )


def test_several_targets_in_groups_relate_either_and_export_both(open_page):
    app = in_groups(open_page("data"), water_table(), ["nitrate", "lead"], "site")
    assert in_use(app).roles.features == ("ph",)
    assert tasks_drawn(switch(app, "dependence")) == ["lead", "nitrate"]
    assert tasks_drawn(app.selectbox("relate").set_value(2).run()) == list("ABCDEF")
    app.session_state["visitor"].focus_on((3, 4, 5))
    assert tasks_drawn(switch(app, "covariance")) == list("DEF")
    assert list(switch(app, "export").dataframe[0].value) == ["ph", "site", "nitrate", "lead"]
    switch(app, "groups").selectbox("effects_of").set_value(1).run()
    assert figures(app)[0]["layout"]["xaxis"]["ticktext"] == list("FEDCBA")


def test_many_groups_are_cut_for_pairs_and_whole_for_effects(open_page):
    app = in_groups(open_page("data"), planted_groups(520, most_rows=5)[0], ["y"], "group")
    assert "500 largest of the 520 groups" in page_text(switch(app, "covariance"))
    assert "of the 520 groups" in page_text(switch(app, "groups"))
