from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, load_dataset, run_study
from mtlcore.data.loading import open_table
from mtlcore.study.task_graph import task_graph
from mtlcore.study.verdicts import describe_split
from tests.tables import plots_table, predictions_table, sites_table

CROPS = ["wheat", "barley", "oats"]


def test_roles_are_suggested_from_names_and_values():
    table = plots_table()
    table.insert(1, "remark", [f"seen on visit {row}" for row in range(len(table))])
    table.insert(2, "uv index", np.arange(len(table)) % 5)
    roles = load_dataset(table).roles
    assert roles.targets == tuple(CROPS)
    assert roles.identifiers == ("plot_id", "remark")
    assert roles.features == ("uv index", "rain", "sun", "soil")


def test_a_log_scale_is_refused_for_negative_numbers():
    table = plots_table().assign(
        sun=lambda t: np.exp(2 * t.sun), rain=lambda t: -np.exp(2 * t.rain)
    )
    assert [load_dataset(table).kinds[name].kind for name in ("sun", "rain")] == [
        "amount",
        "number",
    ]
    with pytest.raises(DataError, match="numbers of 0 or more"):
        load_dataset(table, log="rain")


def test_predictions_are_matched_with_their_true_values():
    table = predictions_table()
    assert load_dataset(table).roles.targets == ("a", "b", "c")
    assert load_dataset(table.drop(columns="b")).roles.targets == ("a", "", "c")
    renamed = table.set_axis(list("uvwxyz"), axis=1)
    assert load_dataset(renamed, predictions=["v", "x"], targets=["u", "w"]).roles.targets == (
        "u",
        "w",
    )
    with pytest.raises(DataError, match="Cannot tell which"):
        load_dataset(renamed, predictions=["v", "x", "z"], targets=["u", "w"])


@pytest.mark.parametrize(
    "words", [("no", "yes"), ("No", "Ja"), ("low", "high"), (False, True), (-1, 1)]
)
def test_a_yes_no_target_is_a_ranking_task(words):
    table = plots_table(missing=0)
    is_yes = table.wheat > 5
    dataset = load_dataset(table.assign(wheat=np.where(is_yes, words[1], words[0])), targets=CROPS)
    assert (dataset.tasks[0].kind, dataset.tasks[0].binary) == ("rank", True)
    assert (is_yes == (dataset.Y.wheat == 1)).all()
    gains = run_study({}, dataset).fit("fsic").gains("validation")
    assert gains.unit == "% of error"
    assert gains.after[0] > 0.9


def test_unordered_classes_become_tasks_except_beside_a_task_column():
    names = load_dataset(plots_table(), targets="soil").task_names
    assert names == ["soil=clay", "soil=loam", "soil=sand"]
    table = plots_table().assign(farm=["a", "b"] * 60)
    with pytest.raises(DataError, match=r"'soil' has 3 unordered classes.*no task column"):
        load_dataset(table, targets="soil", task_column="farm")


def test_dates_become_days_and_the_cycles_that_the_data_repeats():
    table = plots_table().assign(day=pd.date_range("1970-01-11", periods=120))
    X = load_dataset(table, targets=CROPS).X
    assert [name for name in X if "day" in name] == [
        "day",
        "day (sin of week)",
        "day (cos of week)",
    ]
    assert_allclose(X["day"], 10 + np.arange(120))


def test_tasks_named_by_numbers_keep_their_order_and_spelling():
    table = sites_table().replace({"site": {3: 10}})
    assert load_dataset(table, targets="effect", task_column="site").task_names == [
        "1",
        "2",
        "4",
        "10",
    ]


def test_a_split_can_keep_groups_together_or_follow_time():
    table = plots_table().assign(farm=np.arange(120) % 15, year=np.arange(120)[::-1] // 4)
    for role, column in [("group", "farm"), ("time", "year")]:
        experiment = run_study(
            {}, load_dataset(table, targets=CROPS, **{role: column})
        ).experiment()
        train, validation, test = (
            set(table[column][part.rows])
            for part in (experiment.train, experiment.validation, experiment.test)
        )
        assert train and validation and test
        assert not (train & validation or train & test or validation & test)
    assert max(train) < min(validation) <= max(validation) < min(test)


def one_label(table):
    return table.assign(oats=[3.0] + [np.nan] * (len(table) - 1))


def wide(table):
    noise = np.random.default_rng(0).standard_normal((len(table), 200))
    return pd.concat([pd.DataFrame(noise).add_prefix("f"), table], axis=1)


AWKWARD = {
    "constant feature": (lambda t: t.assign(sun=0.1), "never vary"),
    "empty feature": (lambda t: t.assign(sun=np.nan), "never vary"),
    "constant target": (lambda t: t.assign(oats=0.1), "nothing to learn"),
    "collinear": (lambda t: t.assign(twin=2 * t.rain), "one column a category"),
    "more features than rows": (wide, "more features than rows"),
    "one label": (one_label, "under 5 labels"),
    "no label": (lambda t: t.assign(oats=np.nan), "have no label: 'oats'"),
    "single task": (lambda t: t.assign(oats=np.nan, barley=np.nan), "one task"),
    "infinite feature": (
        lambda t: t.assign(sun=t.sun.mask(t.index == 3, np.inf)),
        "infinities are predicted",
    ),
    "infinite label": (
        lambda t: t.assign(oats=t.oats.mask(t.index == 3, np.inf)),
        "count as missing",
    ),
    "wild feature": (
        lambda t: t.assign(sun=t.sun.mask(t.index == 3, 1e7)),
        "'10000000' in row 4",
    ),
    "wild label": (lambda t: t.assign(oats=t.oats.mask(t.index == 3, 1e7)), "'10000000' in row 4"),
    "near 1e9": (lambda t: t.assign(sun=t.sun + 1e9, wheat=t.wheat + 1e9), "one column a category"),
    "four rows": (lambda t: t.head(4), "under 5 labels"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_works_and_is_explained(case):
    spoil, explanation = AWKWARD[case]
    dataset = load_dataset(spoil(plots_table()), targets=CROPS)
    assert explanation in " ".join(dataset.notes)
    for method in ("fsic", "fetr"):
        run = run_study({"method": method}, dataset)
        assert np.isfinite(run.predict()[dataset.task_names]).all(axis=None)
        assert describe_split(fit := run.fit(method), "validation").text
        assert run.verdicts()[0].text
        assert all(finding.text for finding in fit.warnings())
        assert np.isfinite(task_graph(fit, run.study.clusters).embedding()).all()


@pytest.mark.parametrize("method", ["fsic", "fetr"])
def test_an_offset_of_1e9_changes_no_prediction(method):
    table = plots_table()
    near, far = (
        run_study(
            {"method": method},
            load_dataset(table.assign(sun=table.sun + shift, wheat=table.wheat + shift)),
        ).predict()
        for shift in (0, 1e9)
    )
    assert_allclose(far.wheat - 1e9, near.wheat, atol=1e-3)


def test_too_many_tasks_or_encoded_features_are_refused():
    table = pd.DataFrame({"code": np.arange(6000), "x": 1.0, "y": 2.0})
    groups = pd.DataFrame({"code": np.arange(50_001), "x": 1.0, "y": 2.0})
    with pytest.raises(DataError, match="50,001 groups, and the limit is 50,000"):
        load_dataset(groups, targets="y", task_column="code")
    with pytest.raises(DataError, match="501 tasks, and the limit is 500"):
        load_dataset(pd.DataFrame(np.eye(502)), targets=-501)
    with pytest.raises(DataError, match=r"limit is 5,000.*'code'"):
        load_dataset(table, targets="y", categorical="code")


def table_of(names):
    table = pd.DataFrame(
        np.random.default_rng(0).random((40, len(names.split()))), columns=names.split()
    )
    codes = {name: np.arange(40) % 4 for name in ("site", "task", "task_id") if name in table}
    return table.assign(
        **codes, **({"date": pd.date_range("2024", periods=40)} if "date" in table else {})
    )


@pytest.mark.parametrize(
    ("names", "choices", "expected"),
    [
        ("x y elevation zinc", {}, {"targets": ("zinc",)}),
        ("x y", {}, {"targets": ("y",)}),
        ("a score task", {}, {"targets": ("score",), "task_column": "task"}),
        ("task_id a score", {}, {"features": ("a",), "task_column": "task_id"}),
        ("a score site", {"group": "site"}, {"targets": ("score",), "features": ("a",)}),
        ("a score site", {"task_column": "site"}, {"targets": ("score",), "features": ("a",)}),
        ("a score year", {"time": "year", "targets": -1}, {"targets": ("score",)}),
        ("a score b", {"features": ["a", "b"]}, {"targets": ("score",)}),
        (
            "u u_pred v v_pred date",
            {"time": "date"},
            {"targets": ("u", "v"), "identifiers": ("date",)},
        ),
        ("u u_pred v v_pred hours", {}, {"targets": ("u", "v"), "identifiers": ("hours",)}),
        ("u u_pred v v_pred target", {}, {"targets": ("target",), "predictions": ()}),
        ("y_true y_pred_rf y_pred_gb", {}, {"targets": ("y_true", "y_true")}),
        ("forecast_sun forecast_wind sales", {}, {"targets": ("sales",), "predictions": ()}),
        ("a b c", {"targets": pd.Index(["b", "c"])}, {"features": ("a",)}),
        ("a b c", {"targets": np.int64(-2)}, {"features": ("a",)}),
    ],
)
def test_suggestions_fit_around_what_the_user_chose(names, choices, expected):
    roles = load_dataset(table_of(names), **choices).roles
    assert {role: getattr(roles, role) for role in expected} == expected


def test_a_column_that_was_left_out_stays_out_when_another_role_changes():
    opened = open_table(table_of("a leak y1 y2"))
    saved = replace(opened, roles=opened.with_choices({"features": ["a"]}).roles)
    assert saved.with_choices({"rank": ["y2"]}).roles.features == ("a",)


def test_whole_tasks_cannot_be_held_out():
    with pytest.raises(DataError, match="nothing to train on"):
        load_dataset(table_of("a site score"), task_column="site", group="site")


def test_predictions_without_true_values_say_what_a_verdict_needs():
    run = run_study({}, predictions_table().drop(columns=["a", "b", "c"]))
    assert run.verdicts()[0].text.startswith("There are no true values")
