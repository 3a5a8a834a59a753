"""The mixed model with a noise variance for each group, and with a yes/no target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM

from mtlcore import export_results, load_dataset, load_model, run_study
from mtlcore.base.labels import Labels
from mtlcore.models.mixed.estimators import MixedModel
from mtlcore.plots.rankings import effects_figure
from mtlcore.study.effects import Effects


def planted(n_groups, size, seed=0):
    """Features, groups and a line through them, with each group's true effect and noise."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(n_groups), size)
    effects, noises = rng.normal(size=n_groups), np.exp(0.6 * rng.normal(size=n_groups))
    table = pd.DataFrame(rng.normal(size=(len(groups), 3)), columns=list("abc"))
    line = table["a"] - table["b"] / 2 + effects[groups]
    table["group"] = [f"g{each:05}" for each in groups]
    return table, groups, line.to_numpy(), effects - effects.mean(), noises, rng


def run_on(table, **roles):
    dataset = load_dataset(table, **{"targets": "y", "task_column": "group"} | roles)
    return run_study({"method": "mixed"}, dataset)


def fitted(table, groups, y, codes=(), **parameters):
    labels = Labels.from_grouped(groups, y.astype(float), groups.max() + 1)
    return MixedModel(**parameters).fit(table[list("abc")].to_numpy(), labels, codes=[codes])


def covers(effects, truth):
    return ((effects["lower"] < truth) & (truth < effects["upper"])).to_numpy()


def test_quiet_and_noisy_groups_get_intervals_of_their_own():
    table, groups, line, truth, noises, rng = planted(600, 20)
    y, new = line + noises[groups] * rng.normal(size=(2, len(line)))
    run = run_on(table.assign(y=y))
    ends, effects = run.predict_interval(table), run.effects()
    holds = ((ends["y_lower"] < new) & (new < ends["y_upper"])).to_numpy()
    for some in (noises < np.quantile(noises, 0.25), noises > np.quantile(noises, 0.75)):
        assert 0.86 < holds[some[groups]].mean() < 0.95
        assert 0.85 < covers(effects, truth)[some].mean() < 0.97
    with pytest.warns(UserWarning, match="all groups share"):
        unseen = run.predict_interval(table.assign(group="other"))
    assert 0.88 < ((unseen["y_lower"] < new) & (new < unseen["y_upper"])).mean() < 0.95
    assert "its own noise variance" in Effects.of(run.exported, 0.9)[0].describe_terms()


def test_noisy_groups_count_for_less_in_the_shared_part():
    table, groups, line, _, _, rng = planted(10, 40)
    y = line + np.where(groups < 5, 0.05, 5) * rng.normal(size=len(line))

    def error(model):
        return np.std(
            (model.as_part().predict_in(table[list("abc")].to_numpy(), groups)[0][:, 0] - line)[
                groups < 5
            ]
        )

    assert error(fitted(table, groups, y)) < error(fitted(table, groups, y, one_noise=True)) / 5


@pytest.mark.parametrize("degrees", [3, 1000])
def test_one_noise_for_all_changes_nothing_even_with_outliers(degrees):
    table, groups, line, _, _, rng = planted(30, 10)
    y = line + rng.standard_t(degrees, len(line))
    free, held = (fitted(table, groups, y, one_noise=each) for each in (False, True))
    assert_array_equal(free.effects(0, 0.9), held.effects(0, 0.9))
    assert_array_equal(free.fits_[0].errors.scores, held.fits_[0].errors.scores)


def test_groups_that_never_vary_do_not_flatten_the_others():
    table, groups, line, _, _, rng = planted(40, 15)
    y = np.where(groups < 10, 0, line + 0.5 * rng.normal(size=len(line)))
    means = fitted(table, groups, y).as_part().predict_in(table[list("abc")].to_numpy(), groups)[0]
    assert np.std((means[:, 0] - line)[groups >= 10]) < 0.5


def test_the_logistic_form_agrees_with_statsmodels():
    table, groups, line, _, _, rng = planted(80, 25)
    y = rng.random(len(line)) < expit(line)
    X = np.column_stack([np.ones(len(y)), table[list("abc")]])
    reference = BinomialBayesMixedGLM(y, X, np.eye(80)[groups], np.zeros(80, dtype=int))
    theirs = reference.fit_vb(mean=np.zeros(85), sd=np.full(85, 0.5))
    model = fitted(table, groups, y, (0, 1))
    lines = model.fits_[0].linear
    assert_allclose(lines.weights[1:] / X[:, 1:].std(axis=0), theirs.fe_mean[1:], atol=0.03)
    assert_allclose(lines.effects[:-1, 0], theirs.vc_mean, atol=0.08)
    assert_allclose(np.sqrt(lines.covariances[:-1, 0, 0]), theirs.vc_sd, rtol=0.05)


@pytest.mark.parametrize(("n_groups", "size", "level"), [(3000, 3, 0), (1000, 15, -3)])
def test_log_odds_cover_the_planted_ones_and_probabilities_are_calibrated(n_groups, size, level):
    table, _, line, truth, _, rng = planted(n_groups, size)
    chances = expit(line + level)
    run = run_on(table.assign(y=1 + (rng.random(len(line)) < chances)))
    assert 0.86 < covers(run.effects(), truth).mean() < 0.93
    found = run.predict(table)["y"].to_numpy() - 1
    for rows in np.array_split(np.argsort(found), 5):
        assert found[rows].mean() == pytest.approx(chances[rows].mean(), abs=0.025)


@pytest.mark.parametrize("form", ["slope", "curve"])
def test_the_logistic_form_finds_slopes_and_curves(form):
    table, groups, line, _, _, rng = planted(150, 30)
    extra = {
        "slope": rng.normal(size=150)[groups] * table["a"],
        "curve": 2 * np.sin(2 * table["c"]),
    }
    y = rng.random(len(line)) < expit(line + extra[form].to_numpy())
    model, X = fitted(table, groups, y, (0, 1)), table[list("abc")].to_numpy()
    fit = model.fits_[0]
    assert (fit.linear.slopes.tolist(), bool(fit.trees)) == (
        [0] * (form == "slope"),
        form == "curve",
    )
    in_own = model.as_part().predict_for(X, groups)
    assert_allclose(model.predict(X)[np.arange(len(X)), groups], in_own)


@pytest.mark.parametrize("cause", ["feature", "group", "nothing"])
def test_separated_answers_give_finite_effects_and_sure_probabilities(cause):
    table, groups, _, _, _, _ = planted(30, 12)
    y = {"feature": table["a"].to_numpy() > 0, "group": groups < 9, "nothing": groups < 0}[cause]
    model = fitted(table, groups, y, (0, 1))
    yes = model.as_part().predict_for(table[list("abc")].to_numpy(), groups)
    assert 0 < yes.min() <= yes.max() < 1
    assert np.mean(np.abs(yes - y)) < 0.05
    assert np.abs(model.effects(0, 0.9)[["lower", "upper"]].to_numpy()).max() < 30


@pytest.fixture(scope="module")
def both_forms():
    table, groups, line, _, noises, rng = planted(20, 25)
    cured = np.where((rng.random(len(line)) < expit(line)) & (groups > 0), "Yes", "No")
    return table.assign(cured=cured, y=line + noises[groups] * rng.normal(size=len(line)))


def test_log_odds_are_named_in_the_words_and_on_the_axis(both_forms):
    effects = Effects.of(run_on(both_forms, targets="cured").exported, 0.9)[0]
    assert "the log-odds of 'cured'" in effects.describe().text
    assert "effects are in log-odds" in effects.describe_terms()
    assert effects_figure(effects).layout.yaxis.title.text.startswith("log-odds of cured")
    assert -6 < effects.raw_means()[0] < effects.table()["estimate"][0] < 0


def test_a_model_file_keeps_both_forms(both_forms, tmp_path):
    run, new = run_on(both_forms, targets=["cured", "y"]), both_forms[[*"abc", "group"]]
    cured, y = (fit.linear for fit in run.exported.mixed.fits_)
    assert (cured.is_logistic, y.is_logistic, y.noises is None) == (True, False, False)
    export_results(run, tmp_path)
    model = load_model(tmp_path / "model.mtl")
    pd.testing.assert_frame_equal(model.predict(new), run.predict(new))
    pd.testing.assert_frame_equal(ends := model.predict_interval(new), run.predict_interval(new))
    assert 0 <= ends["cured_lower"].min() < ends["cured_upper"].max() <= 1


def test_plain_roles_keep_the_linear_model_with_one_noise(both_forms):
    fits = run_on(both_forms, targets=["cured", "y"], plain=True).exported.mixed.fits_
    assert [(fit.linear.is_logistic, fit.linear.noises) for fit in fits] == [(False, None)] * 2
