"""Numbers and tables as they reach the screen."""

import numpy as np
import pandas as pd
import pytest

from mtlcore import compare, load_dataset, run_study
from mtlcore.base.wording import fixed, percent, signed, significant
from mtlcore.models.methods import METHODS
from mtlcore.plots.gains import methods_figure, task_gains_figure
from mtlcore.results.comparison import readable_summary
from mtlcore.results.report import cell
from mtlcore.results.scores import readable_scores
from tests.wording import UNREADABLE

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def dataset():
    """Targets in very large and very small units."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    for name, unit in {"huge": 1e8, "large": 300, "small": 0.01, "tiny": 1e-7}.items():
        table[name] = unit * (table["a"] + rng.normal(size=80))
    return load_dataset(table, targets=["huge", "large", "small", "tiny"])


@pytest.fixture(scope="module")
def comparison(dataset):
    return compare(dataset, ["stacking", "fetr"], repeats=3, learners="ridge")


@pytest.mark.parametrize("text", ["± 2.1e+02", "None", "-0%", "+0%", "−0.0 ±", "is nan.", "<NA>"])
def test_the_pattern_knows_what_is_unreadable(text):
    assert UNREADABLE.search(text)


def test_numbers_are_written_as_people_write_them():
    assert [significant(each, 2) for each in (214.0, 9.99e4, -0.0, -1.234e-5, 3e15, 1.26e-9)] == [
        "210", "100000", "0", "−0.000012", "3 × 10¹⁵", "1.3 × 10⁻⁹",
    ]  # fmt: skip
    assert [signed(each) for each in (0.06, 0.04, -0.04, -0.06)] == ["+0.1", "0.0", "0.0", "−0.1"]
    assert (fixed(-0.001), percent(-0.001)) == ("0.00", "0%")
    assert {write(np.nan) for write in (fixed, percent, signed, significant)} == {"unknown"}


def test_a_comparison_shows_no_raw_number(comparison):
    shown = [str(comparison), *comparison.table().to_numpy().ravel()]
    shown += [*readable_summary(comparison).to_numpy().ravel()]
    shown += methods_figure(comparison.results).data[0].hovertext
    assert not [text for text in shown if UNREADABLE.search(text)]


def test_the_readable_summary_has_titles_and_the_summarys_figures(comparison):
    table, summary = readable_summary(comparison), comparison.summary()
    assert list(table.index) == [METHODS[name].title for name in summary.index]
    assert not any("_" in heading for heading in table)
    _, sharing, unshared, _ = table.loc["FETR"]
    figures = [float(each) for each in sharing.replace("−", "-").split(" ± ")]
    expected = summary.loc["fetr", ["gain_from_sharing", "sharing_margin"]].tolist()
    assert figures == pytest.approx(expected, abs=0.05)
    assert unshared == "FETR without sharing"
    assert table.loc["Ridge per task"].tolist()[1:3] == ["", ""]


def cells_of(table):
    return [cell(value) for row in table.itertuples(index=False) for value in row]


def test_the_reports_tables_show_no_raw_number(dataset):
    odd = pd.DataFrame({
        "text": pd.Series(["a", None], dtype=object), "clear": pd.array([True, None], "boolean"),
        "value": [-0.0, np.nan], "size": [21345.0, 2e-5], "n": [12345, 2],
    })  # fmt: skip
    cells = cells_of(odd)
    assert cells == ["a", "True", "0", "21340", "12345", "", "", "", "0.00002", "2"]
    for table in readable_scores(run_study({"method": "fetr"}, dataset)).values():
        assert not UNREADABLE.search(" ".join(cells_of(table)))


def test_every_colour_of_a_comparisons_bars_is_in_its_legend(comparison):
    results = comparison.results
    methods, tasks = methods_figure(results), task_gains_figure(results, "stacking", "independent")
    for figure in (methods, tasks):
        bars, *keys = figure.data
        assert (figure.layout.showlegend, bars.showlegend) == (True, False)
        assert {key.marker.color for key in keys} == set(bars.marker.color)
    meanings = {key.marker.color: key.name for key in methods.data[1:]}
    named = dict(zip(results.methods, map(meanings.get, methods.data[0].marker.color), strict=True))
    assert (named["ridge"], named["stacking"]) == ("No sharing", "Simple sharing")
