"""Blank features widen intervals, and several imputations give honest standard errors."""

import io
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import truncnorm

from mtlcore import DataError, pool, run_study
from mtlcore.base.latent import Latent, chain
from mtlcore.cli import main
from mtlcore.data.blank_features import FeatureModel
from mtlcore.results.imputations import imputations_csv
from tests.inputs import INPUTS
from tests.values.tables import blanked, ends, run_on, with_column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_a_blank_feature_is_predicted_and_widens_its_interval(method):
    run = run_on("complete_training", ["response", "side"], method)
    truth = pd.read_csv(INPUTS / "blank_feature_new_true.csv")
    rows, widths = truth[["dose", "dose_check", "mass"]], []
    for blank in ([], ["dose"], ["dose", "dose_check"]):
        lower, upper = ends(run, "response", rows.assign(**dict.fromkeys(blank, np.nan)))
        assert 0.8 <= truth["response"].between(lower, upper).mean() <= 0.98
        widths.append((upper - lower).mean())
    assert 1.3 * widths[0] < widths[1] < widths[2] / 2


def test_a_blank_features_mean_is_the_regression_on_the_others():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 3)) @ rng.normal(size=(3, 3))
    is_blank = (rng.random(X.shape) < 0.2) & [True, True, False]
    model, row = FeatureModel.fit(np.where(is_blank, 0, X), is_blank), np.array([[0, 0.3, 0.2]])
    model.fill(row, np.array([[True, False, False]]), [])
    assert row[0, 0] == pytest.approx(np.linalg.lstsq(X[:, 1:], X[:, 0])[0] @ [0.3, 0.2], abs=0.04)


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_an_unseen_category_widens_its_interval(method):
    rng = np.random.default_rng(0)
    effects, kinds = rng.normal(0, 3, 60), np.arange(600) % 60
    y = effects[kinds] + rng.normal(0, 0.5, 600)
    table = with_column(y, brand=[f"b{kind}" for kind in kinds])
    run, new = run_on(table[kinds < 25], "y", method), table[kinds >= 25].reset_index(drop=True)
    assert new["y"].between(*ends(run, "y", new[["x", "brand"]])).mean() > 0.75
    lower, upper = ends(run, "y", table[["x", "brand"]][:25])
    assert (upper - lower).mean() < 3


def test_a_cell_in_a_range_is_drawn_from_the_truncated_normal():
    cells = np.full((20_000, 1), 9.0)
    latent = Latent(cells, cells - 1, cells + np.inf)
    latent.redraw(cells - 7, np.array([[0.25]]), np.random.default_rng(0))
    expected = truncnorm(3, np.inf, 2, 2)
    assert_allclose(
        [latent.values.mean(), latent.values.std()], [expected.mean(), expected.std()], rtol=0.03
    )


def test_the_chain_has_the_doubt_of_least_squares():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300)})
    table["y"] = (table["x"] + rng.normal(size=300)).mask(rng.random(300) < 0.4)
    latent = Latent(table[["y"]].to_numpy(), *np.full((2, 300, 1), np.nan))
    Z = np.column_stack([np.ones(300), table["x"]])
    sweeps = chain(Z, np.array([0, 1]), np.full(300, -1), 0, latent, rng)
    slopes, exact = (
        [each.weights[1, 0] for each in islice(sweeps, 50, 3000)],
        smf.ols("y ~ x", table).fit(),
    )
    assert np.mean(slopes) == pytest.approx(exact.params["x"], abs=0.015)
    assert np.std(slopes) == pytest.approx(exact.bse["x"], rel=0.1)


def blanks_by_age(seed, n=150):
    rng = np.random.default_rng(seed)
    age, treated = rng.normal(size=n), rng.random(n) < 0.5
    x = 0.6 * age + 0.8 * rng.normal(size=n)
    y = 0.55 * x + 0.5 * treated + 0.3 * age + 0.6 * rng.normal(size=n)
    table = pd.DataFrame({"age": age, "treated": np.where(treated, "yes", "no"), "x": x, "y": y})
    table["x"] = table["x"].mask(rng.random(n) < expit(2 * y - 1.5))
    return blanked(table, ["treated"], 0.15, seed + 1000)


def test_a_pooled_interval_covers_where_complete_rows_mislead():
    pooled = []
    for seed in range(60):
        tables = run_on(blanks_by_age(seed), "y").imputations(10)
        pooled.append(pool(smf.ols("y ~ x + age + treated", each).fit() for each in tables))
    for term, truth in (("x", 0.55), ("treated[T.yes]", 0.5)):
        found = pd.DataFrame([each.loc[term] for each in pooled])
        assert found["estimate"].mean() == pytest.approx(truth, abs=0.04)
        assert ((found["lower"] < truth) & (truth < found["upper"])).mean() >= 0.88
        assert found["std_error"].mean() == pytest.approx(found["estimate"].std(), rel=0.25)


@pytest.mark.parametrize(("term", "scale"), [("x", np.array), ("np.log(x + 1e-6)", np.log)])
def test_a_slope_in_a_skewed_column_is_kept_on_either_scale(term, scale):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1500))
    x = np.exp(0.3 * a + 0.6 * rng.normal(size=1500))
    truth = pd.DataFrame({"a": a, "b": b, "x": x, "y": scale(x) + 2 * b + rng.normal(0, 0.2, 1500)})
    tables = run_on(blanked(truth, ["x", "y"]), ["x", "y"]).imputations(5)
    fits = [smf.ols(f"y ~ {term} + a + b", each).fit() for each in tables]
    assert pool(fits)["estimate"].iloc[1] == pytest.approx(1, abs=0.025)
    assert np.mean([each.scale**0.5 for each in fits]) == pytest.approx(0.2, rel=0.1)


def test_draws_keep_curves_classes_and_groups():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(-2, 2, 900), rng.integers(30, size=900)
    truth = pd.DataFrame({
        "x": x, "site": site, "y": x**2 + rng.normal(size=30)[site] + rng.normal(0, 0.3, 900),
        "soil": np.take(["clay", "sand", "loam"], np.digitize(rng.normal(x, 0.3), [-1, 0.5])),
    })  # fmt: skip
    table = blanked(truth, ["y", "soil"])
    drawn = run_on(table, "y", task_column="site").imputations(1)[0]
    assert (drawn["y"] - truth["y"])[table["y"].isna()].std() == pytest.approx(
        0.3 * 2**0.5, rel=0.25
    )
    assert (drawn["soil"] == truth["soil"])[table["soil"].isna()].mean() > 0.7
    pd.testing.assert_frame_equal(drawn.mask(table.isna()), table, check_dtype=False)


def test_the_file_is_in_the_long_form_and_repeats():
    run = run_on(table := blanks_by_age(0), "y")
    content = imputations_csv(run, 3)
    assert content.startswith(b".imp,.id,age,treated,x,y") and b",NA," in content
    long = pd.read_csv(io.BytesIO(content), index_col=[0, 1])
    assert long.index.tolist() == [(imp, row) for imp in range(4) for row in range(1, 151)]
    for number, expected in enumerate([table, *run_on(table, "y").imputations(3)]):
        pd.testing.assert_frame_equal(long.loc[number].reset_index(drop=True), expected)


def test_the_command_line_states_kinds_and_writes_imputations(tmp_path):
    file = str(INPUTS / "misplaced_decimal.csv")
    flags = "--targets waist,sbp --kind age=count --bounds sbp=50, --as-written waist"
    shown = CliRunner().invoke(main, ["inspect", file, *flags.split()]).output
    assert "count" in shown and "bounded" in shown and "slipped" not in shown
    flags += f" --method ridge --imputations 4 --out {tmp_path}"
    assert "has 4 such tables" in CliRunner().invoke(main, ["fit", file, *flags.split()]).output
    assert pd.read_csv(tmp_path / "imputations.csv")[".imp"].max() == 4
    roles = run_study(tmp_path / "study.json", file).dataset.roles
    assert (roles.bounds, roles.as_written) == ((("sbp", (50, None)),), ("waist",))


def result(params, errors, **more):
    return SimpleNamespace(params=pd.Series(params), bse=pd.Series(errors), **more)


def test_pool_agrees_with_mice():
    # From mice::pool.scalar(c(1, 1.3, 0.8), c(0.04, 0.09, 0.0625), n = 50, k = 2).
    fits = [result({"x": q}, {"x": s}, df_resid=48) for q, s in [(1, 0.2), (1.3, 0.3), (0.8, 0.25)]]
    found = pool(fits).loc["x"]
    figures = found["estimate"], found["std_error"] ** 2, found["df"]
    assert_allclose(figures, [1.0333333, 0.14861111, 4.7245763], rtol=1e-6)


def test_without_blanks_pooling_changes_only_the_degrees_of_freedom():
    fit = smf.logit("I(1 * (y > 0)) ~ age", blanks_by_age(0)).fit(disp=0)
    found = pool([fit] * 3)
    assert_allclose(found[["estimate", "std_error"]].T, [fit.params, fit.bse])
    assert_allclose(found["missing_information"], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([result([1], [1])], "two tables or more"),
        ([pd.DataFrame({"x": [1]})] * 2, "Fit your model on each"),
        ([result({"a": 1}, {"a": 1}), result({"b": 1}, {"b": 1})], "same terms"),
    ],
)
def test_pool_names_what_is_wrong(results, message):
    with pytest.raises(DataError, match=message):
        pool(results)


@pytest.mark.parametrize("m", [0, 2.5, 10**6])
def test_a_bad_number_of_imputations_is_refused(m):
    with pytest.raises(DataError, match="imputations"):
        run_on(blanks_by_age(0), "y").imputations(m)
