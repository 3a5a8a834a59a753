"""The pickers offer the methods that someone would choose, and reach the others by name."""

from dataclasses import replace
from itertools import groupby

import pytest

from mtlcore.models.methods import GROUPS, METHODS
from mtlcore.ui.controls import CONTROLS, choices_of
from tests.ui.test_views import SMALL


@pytest.mark.parametrize("key", ["method", "methods"])
def test_the_methods_stand_in_their_groups_without_the_controls(key):
    offered = choices_of(CONTROLS[key], ())
    assert [group for group, _ in groupby(METHODS[name].group for name in offered)] == [*GROUPS]
    assert "ridge" in offered and "fetr_unshared" not in offered
    assert len(set(offered.values())) == len(offered)


def test_a_method_that_joins_the_table_is_offered(open_page, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", replace(METHODS["ridge"], title="Toy", group="Toys"))
    assert open_page("compare", **SMALL).multiselect("methods").options[-1] == "Toy · Toys"


def test_a_control_that_a_link_names_shows_until_another_is_chosen(open_page):
    app = open_page("compare", **SMALL, methods="linear_unshared,fetr")
    assert app.multiselect("methods").value == ["linear_unshared", "fetr"]
    app.multiselect("methods").set_value(["fetr"]).run()
    assert METHODS["linear_unshared"].title not in app.multiselect("methods").options


def test_a_control_is_exported_by_its_name(open_page):
    app = open_page("export", **SMALL, method="fetr_unshared")
    assert app.selectbox("method").value == "fetr_unshared"
    assert "save_predictions.csv" in [button.key for button in app.button]
