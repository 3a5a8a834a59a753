"""The Kalman smoother and the block likelihood, against dense formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtlcore.base.links import Links, steady_columns
from mtlcore.base.solving import no_progress
from mtlcore.models.linked import smoother
from mtlcore.models.linked.hiding import like_gaps, usual_run
from mtlcore.models.linked.likelihood import Blocks, improve, weigh
from mtlcore.models.linked.terms import Covariance, Term


def some_covariance(rng, size=2):
    root = rng.normal(size=(size, size + 1))
    return root @ root.T / size


def dense(covariance, links, X):
    """Written out from the formula, without the terms' own kernels."""
    subjects, outer = (each[:, None] == each for each in (links.subjects, links.outer))
    distances = np.nan_to_num(np.abs(links.times[:, None] - links.times), nan=1e9)
    np.fill_diagonal(distances, 0)
    K = np.kron(np.eye(len(X)), covariance.noise)
    for term in covariance.terms:
        x = distances / term.time_scale
        k = {
            "outer": outer, "level": subjects, "rough": subjects * np.exp(-x),
            "smooth": subjects * (1 + x) * np.exp(-x),
        }[term.kind]  # fmt: skip
        h = np.ones(len(X)) if term.feature is None else X[:, term.feature]
        K += np.kron(k * np.outer(h, h), term.covariance)
    return K


def planted(seed, n_rows=40):
    rng = np.random.default_rng(seed)
    subjects, times = rng.integers(7, size=n_rows), rng.integers(12, size=n_rows) * 1.0
    times[:3] = np.nan  # Some are blank, and many are tied.
    kinds = ("level", 1), ("outer", 1), ("rough", 3), ("smooth", 5)
    terms = [Term(kind, some_covariance(rng), scale) for kind, scale in kinds]
    covariance = Covariance(
        [*terms, Term("level", some_covariance(rng), 1, 1)], some_covariance(rng)
    )
    X, Y = rng.normal(size=(2, n_rows, 2))
    Y[rng.random(Y.shape) < 0.4] = np.nan
    return covariance, Links(subjects, subjects // 3, times), X, Y


@pytest.mark.parametrize("seed", range(4))
def test_every_cell_is_conditioned_on_all_the_others(seed):
    covariance, links, X, Y = planted(seed)
    found = smoother.smooth(covariance, links, covariance.loadings(X), Y)
    K, y = dense(covariance, links, X), Y.ravel()
    for cell in range(len(y)):
        others = np.flatnonzero(~np.isnan(y) & (np.arange(len(y)) != cell))
        slopes = np.linalg.solve(K[np.ix_(others, others)], K[others, cell])
        assert found.means.flat[cell] == pytest.approx(slopes @ y[others], abs=1e-9)
        assert found.variances.flat[cell] == pytest.approx(K[cell, cell] - slopes @ K[others, cell])
        others = others[others // 2 != cell // 2]
        slopes = np.linalg.solve(K[np.ix_(others, others)], K[others, cell])
        expected = slopes @ y[others], K[cell, cell] - slopes @ K[others, cell]
        assert_allclose(
            [found.row_means.flat[cell], found.row_variances.flat[cell]], expected, atol=1e-8
        )


def test_windows_of_a_long_series_agree_with_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    covariance = Covariance([Term("rough", some_covariance(rng), 2)], some_covariance(rng))
    Y, links = rng.normal(size=(500, 2)), Links(times=rng.permutation(500) * 1.0)
    whole = smoother.smooth(covariance, links, covariance.loadings(Y), Y)
    monkeypatch.setattr(smoother, "_LONGEST", 70)
    monkeypatch.setattr(smoother, "_MARGIN", 50)
    assert_allclose(smoother.smooth(covariance, links, covariance.loadings(Y), Y), whole, atol=1e-8)


def test_the_weights_are_those_of_generalised_least_squares():
    covariance, links, X, Y = planted(0, n_rows=10)
    priors, known = np.array([[1.0, 2], [3, 4]]), ~np.isnan(Y.ravel())
    found = weigh(covariance, Blocks.of(links, 2, far=False), X, X, Y, priors)[0]
    design, K = np.kron(X, np.eye(2))[known], dense(covariance, links, X)[np.ix_(known, known)]
    solved = np.linalg.solve(K, design).T
    expected = np.linalg.solve(
        solved @ design + np.diag(1 / priors.ravel()), solved @ Y.ravel()[known]
    )
    assert_allclose(found.ravel(), expected)


def test_a_planted_covariance_and_time_scale_are_recovered():
    rng, eye = np.random.default_rng(0), np.eye(2)
    level, drift = np.array([[1, 0.6], [0.6, 1]]), np.array([[1, -0.7], [-0.7, 1]])
    truth = Covariance([Term("level", level), Term("rough", drift, 2)], 0.2 * eye)
    one = Links(np.zeros(16), np.zeros(16), np.arange(16.0))
    Y = rng.multivariate_normal(np.zeros(32), dense(truth, one, one.times), 400).reshape(-1, 2)
    links = Links(np.repeat(range(400), 16), None, np.tile(one.times, 400))
    found = start = Covariance([Term("level", eye / 3), Term("rough", eye / 3, 6)], eye)
    options = {"is_free": np.tile(np.tri(2, dtype=bool), (3, 1, 1)), "step": 1}
    for _ in range(3):
        blocks = Blocks.of(links, 2, far=True)
        found = improve(found, start, blocks, Y, Y, progress=no_progress, **options)[0]
    assert_allclose([term.covariance for term in found.terms], [level, drift], atol=0.2)
    assert found.terms[1].time_scale == pytest.approx(2, rel=0.25)
    assert_allclose(found.noise, 0.2 * eye, atol=0.07)


def test_labels_are_hidden_in_the_runs_and_columns_of_the_real_gaps():
    rng = np.random.default_rng(0)
    links, is_gap = Links(times=rng.permutation(1000) * 1.0), np.zeros((1000, 3), dtype=bool)
    is_gap[(links.times >= 100) & (links.times < 130), :2] = True
    for hidden in like_gaps(is_gap, links, 4, rng):
        assert 26 < usual_run(hidden[links.order]) <= 30
        assert (hidden[:, 0] == hidden[:, 1]).all()
        assert 0.15 < hidden[:, 0].mean() < 0.25
        assert not hidden[:, 2].any()


def test_a_column_is_steady_only_where_chance_would_have_changed_it():
    series = np.repeat(range(10), 3)
    rare = np.where(np.arange(30) == 0, 1, np.where(series == 0, np.nan, 0))
    values = np.column_stack([series % 4, np.arange(30), rare, np.ones(30)])
    assert steady_columns(values, series).tolist() == [True, False, False, False]
