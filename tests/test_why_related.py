"""Planted drivers and curves are found, and chance, outliers and sparse counts give none."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from mtlcore import DataError, fsic_matrix, load_dataset, make_tasks, run_study
from mtlcore.plots.why_related import curved_pairs_figure, drivers_figure
from mtlcore.study.drivers import MOST_COLUMNS
from tests.linked_tables import DESIGNS, linked_table
from tests.recipes import ROOT, run_examples


def run_on(table, **roles):
    return run_study({}, load_dataset(table, **roles))


def shared(found):
    table = found.table()
    return set(table[table["is_shared"]]["column"])


def planted(seed=0, n_rows=600, n_features=4):
    """x0 drives a and b. Each also has a stronger column of its own."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("x")
    noise = rng.normal(0, 0.3, (2, n_rows))
    a, b = table["x0"] + 2 * table["x1"] + noise[0], 2 * table["x2"] - table["x0"] + noise[1]
    return table.assign(a=a, b=b), rng


@pytest.mark.parametrize("method", ["fsic", "fetr"])
def test_a_column_that_drives_only_one_task_is_no_reason(method):
    found = run_on(planted()[0], targets=["a", "b"]).drivers(["b", "a"], method)
    losses = found.table().set_index(["column", "task"])["loss"]
    assert shared(found) == {"x0"} and found.columns[0] == "x0"
    assert losses["x1", "a"] > 2 * losses["x0", "a"] > 0.4 > 0.02 > losses["x1", "b"]
    assert str(found).startswith("One column drives both 'a' and 'b': 'x0'.")


@pytest.mark.parametrize("n_visits", [1, 8])
def test_the_intervals_cover_the_true_loss(n_visits):
    """A subject's visits are near copies, which must not narrow the intervals."""
    fresh, covered, widths = planted(99, 5000)[0].to_numpy(), [], []
    X, Y = fresh[:, :4], fresh[:, 4:]
    shuffled = np.column_stack([np.roll(X[:, 0], 1), X[:, 1:]])
    for seed in range(25):
        table, rng = planted(seed, 150)
        table = table.loc[table.index.repeat(n_visits)]
        table += rng.normal(0, 0.05, table.shape)
        roles = {"group": "index"} if n_visits > 1 else {}
        run = run_on(table.reset_index(drop=not roles), targets=["a", "b"], plain=True, **roles)
        predict = run.fit("independent").part.predict
        true = r2_score(Y, predict(X), multioutput="raw_values")
        true -= r2_score(Y, predict(shuffled), multioutput="raw_values")
        own = run.drivers(["a", "b"]).table().query("column == 'x0'")
        covered += list((own["lower"] < true) & (true < own["upper"]))
        widths += list(own["upper"] - own["lower"])
    assert np.mean(covered) >= 0.85 and np.mean(widths) < 0.7


def test_no_test_label_is_read():
    table = planted()[0]
    run = run_on(table, targets=["a", "b"], plain=True)
    changed = table.copy()
    changed.loc[run.experiment().test.labelled_rows, ["a", "b"]] *= -1
    other = run_on(changed, targets=["a", "b"], plain=True)
    pd.testing.assert_frame_equal(*(each.drivers(["a", "b"]).table() for each in (run, other)))


def test_a_cluster_gets_its_block_and_unrelated_tasks_seldom_get_a_column():
    block, recalled, false = {f"x{number}" for number in range(1, 6)}, [], []
    for seed in range(20):
        run = run_study({}, make_tasks(relatedness=1, random_state=seed)[0])
        found = shared(run.drivers(["t1", "t2", "t3", "t4"]))
        recalled.append(len(found & block) / len(block))
        unrelated = ["t1", "t5"], ["t1", "t2", "t5", "t6"]
        false += [bool(found - block), *(bool(shared(run.drivers(each))) for each in unrelated)]
    assert np.mean(recalled) > 0.9 and np.mean(false) <= 0.08


def test_a_category_moves_whole_and_drives_classes_and_answers():
    table, rng = planted()
    soil = rng.choice(["clay", "loam", "sand"], len(table))
    table = table.drop(columns=["a", "b"]).assign(
        soil=soil,
        wet=np.where((soil == "clay") ^ (rng.random(len(table)) < 0.1), "yes", "no"),
        crop=pd.Series(soil).map({"clay": "rice", "loam": "wheat", "sand": "millet"}),
    )
    table.loc[::9, ["soil", "x0"]] = None
    found = run_on(table, targets=["wet", "crop"]).drivers(["wet", "crop"])
    assert len(found.tasks) == 4 and shared(found) == {"soil"}
    assert sorted(found.columns) == ["soil", "x0", "x1", "x2", "x3"]


@pytest.mark.parametrize("n_groups", [12, 520])
def test_groups_are_scored_on_their_own_rows(n_groups):
    table, rng = planted(n_rows=100 * n_groups, n_features=3)
    site = np.arange(len(table)) % n_groups
    slope = np.where(site % 2, table["x1"], table["x2"])
    y = table["x0"] + slope + rng.normal(0, 0.2, len(table))
    table = table.drop(columns=["a", "b"]).assign(y=y, site=[f"s{each}" for each in site])
    run = run_on(table, targets=["y"], task_column="site")
    assert shared(run.drivers([f"s{each}" for each in range(12)])) == {"x0"}
    assert shared(run.drivers([f"s{each}" for each in range(1, 12, 2)])) == {"x0", "x1"}


def test_of_very_many_columns_the_likely_ones_are_shuffled():
    table = planted(n_rows=1500, n_features=400)[0]
    found = run_on(table.iloc[:, ::-1], targets=["a", "b"]).drivers(["a", "b"])
    assert shared(found) == {"x0"} and len(found.columns) == MOST_COLUMNS
    assert "Of the 400 columns, only the 50" in found.note


def test_where_nothing_can_be_found_a_sentence_says_why():
    table, rng = planted()
    table = table.assign(noise=rng.normal(size=len(table)), rare=table["a"].where(table.index < 12))
    run = run_on(table, targets=["a", "b", "noise", "rare"])
    cases = {
        "predict 'noise' no better than chance": (run, ["a", "noise"]),
        "'rare' are too few": (run, ["a", "rare"]),
        "no features": (run_on(table[["a", "b"]], targets=["a", "b"]), ["a", "b"]),
        "only predictions": (run_on(table[["a", "b"]], predictions=["a", "b"]), ["a", "b"]),
    }
    for words, (own, tasks) in cases.items():
        assert words in str(own.drivers(tasks)) and own.drivers(tasks).table().empty
        with pytest.raises(DataError, match=words):
            drivers_figure(own, tasks)
    assert "'rare' are too few" in run.drivers(["a", "b", "rare"]).note


def test_mistakes_are_named():
    run = run_on(planted()[0], targets=["a", "b"])
    mistakes = {
        "no task 'c'": lambda: run.drivers(["a", "c"]),
        "two or more": lambda: run.drivers(["a", "a"]),
        "method must be": lambda: run.drivers(["a", "b"], "ridge"),
        "of must be": lambda: run.curved_pairs("labels"),
        "no pair": lambda: curved_pairs_figure(run),
        "predictions instead": lambda: run_study({}, "flights").curved_pairs("measurements"),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(DataError, match=words):
            mistake()


def curves_in(Y, **options):
    table = pd.DataFrame(Y).add_prefix("y")
    return run_on(table, targets=list(table), **options).curved_pairs()


def test_curves_are_found_among_many_tasks_with_gaps():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(600, 120))
    Y[:, 7] = Y[:, 90] ** 2 + 0.2 * Y[:, 7]
    Y[:, 50] = np.sin(3 * Y[:, 20]) + 0.2 * Y[:, 50]
    Y[:, 3] = Y[:, 4] + 0.2 * Y[:, 3]
    Y[rng.random(Y.shape) < 0.2] = np.nan
    table = curves_in(Y, plain=True).table().set_index(["task", "other"])
    assert set(table.index) == {("y90", "y7"), ("y20", "y50")}
    both = pd.DataFrame(Y[:, [20, 50]]).dropna()
    expected = (
        len(both),
        fsic_matrix(both, width=0.5, locations="grid")[0, 1],
        both[0].corr(both[1]),
    )
    assert table.loc["y20", "y50"].tolist() == pytest.approx(expected)


def linear(rng, n):
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(n, 12))


def with_outlier(rng, Y):
    return np.vstack([Y, 9 * Y.std(axis=0) * rng.choice([-1, 1], Y.shape[1])])


STRAIGHT = {
    "unrelated": lambda rng, n: rng.normal(size=(n, 12)),
    "linear": linear,
    "an outlying row": lambda rng, n: with_outlier(rng, rng.normal(size=(n, 12))),
    "linear with an outlying row": lambda rng, n: with_outlier(rng, linear(rng, n)),
    "heavy tails": lambda rng, n: rng.standard_t(1.5, (n, 12)),
    "sparse counts": lambda rng, n: rng.poisson(0.05, (n, 12)) * rng.integers(1, 9, (n, 12)),
    "related sparse counts": lambda rng, n: rng.poisson(0.1 * np.exp(linear(rng, n) / 2)),
}


@pytest.mark.parametrize("kind", STRAIGHT)
def test_no_curve_is_seen_where_there_is_none(kind):
    rng = np.random.default_rng(0)
    found = [curves_in(STRAIGHT[kind](rng, n)) for n in (60, 200, 1000) * 3]
    assert not any(each.pairs for each in found)
    assert "66 pairs tested" in found[-1].note


@pytest.mark.parametrize("design", ["20 subjects of 10 rows", "Random walks", "Seasons"])
def test_unrelated_linked_rows_show_no_curve(design):
    for seed in range(5):
        table, roles = linked_table(DESIGNS[design], seed)
        assert not run_on(table, **roles).curved_pairs().pairs


def test_groups_show_their_curves_in_the_predictions():
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=1200), np.array(["line", "bowl", "flat"]).repeat(400)
    y = np.select([site == "line", site == "bowl"], [x, x**2]) + rng.normal(0, 0.2, len(x))
    run = run_on(pd.DataFrame({"x": x, "y": y, "site": site}), targets=["y"], task_column="site")
    found = run.curved_pairs()
    assert found.table()[["task", "other"]].to_numpy().tolist() == [["line", "bowl"]]
    assert str(found).startswith("The predictions show 1 curved pair")


def test_the_figures_show_the_tables_and_keep_names_as_text():
    table = planted()[0].rename(columns={"x0": "<b>x0", "a": "<i>a"})
    table["c"] = table["<i>a"] ** 2 - 5
    run = run_on(table, targets=["<i>a", "b", "c"], plain=True)
    figure, found = drivers_figure(run, ["<i>a", "b"]), run.drivers(["<i>a", "b"])
    points = next(trace for trace in figure.data if trace.name == "&lt;i&gt;a")
    assert list(points.x) == list(found.table().query("task != 'b'")["loss"])
    assert figure.layout.yaxis.ticktext[0] == "&lt;b&gt;x0"
    assert len(drivers_figure(run).data[-1].x) == 4
    curves = curved_pairs_figure(run)
    assert curves.layout.xaxis.title.text == "&lt;i&gt;a"
    assert np.allclose(curves.data[0].y, np.square(curves.data[0].x) - 5)


def test_the_docs_examples_run():
    _, shown = run_examples((ROOT / "docs/why-related.md").read_text(encoding="utf-8"))
    assert len(shown) == 2 and all(figure.data for figure in shown)
