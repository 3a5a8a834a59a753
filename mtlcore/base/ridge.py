"""Ridge and kernel ridge regression, tuned by exact leave-one-out error."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, centred_products, nonzero_spectrum, sample_rows
from mtlcore.base.kernels import gaussian_kernel
from mtlcore.base.labels import Labels
from mtlcore.base.parts import KernelExpansion, Linear
from mtlcore.base.splitters import Splitter

# Penalties for features of unit variance, four to a decade.
PENALTIES = np.logspace(-3, 5, 33)

# Every row is fitted, but this many are enough to estimate the leave-one-out error.
_SCORED_ROWS = (400, 2000)
_SCORED_CELLS = 40_000


class RidgePath:
    """Ridge for targets Y (rows × tasks) at every penalty, from one eigendecomposition.

    With XᵀX = V diag(λ) Vᵀ and Z = XV, the weights are V diag(1 / (λ + α)) ZᵀY. Leaving out
    row i divides its residual by 1 − h_i, where h_i = Σ_k Z_ik² / (λ_k + α), plus 1/n for an
    intercept. Under a `splitter`, whole folds are left out instead, since a row's neighbours in its
    group or in time would give its label away.
    """

    def __init__(
        self, X: Floats, Y: Floats, *, fit_intercept: bool = True, splitter: Splitter | None = None
    ) -> None:
        self.n_rows = len(X)
        self._mean_leverage = fit_intercept / len(X)
        self.x_mean = X.mean(axis=0) * fit_intercept
        self._y_mean = Y.mean(axis=0) * fit_intercept
        if X.shape[1] > len(X):
            self.eigenvalues, self.basis = gram_spectrum(centred := X - self.x_mean)
            cross = centred.T @ (Y - self._y_mean)
        else:
            # With an intercept the centred columns sum to zero, so Y needs no centring.
            gram, cross = centred_products(X, self.x_mean, Y)
            self.eigenvalues, self.basis = nonzero_spectrum(gram)
        self.projected = self.basis.T @ cross
        n_scored = int(np.clip(_SCORED_CELLS // Y.shape[1], *_SCORED_ROWS))
        self._Z, self._Y = self._centre(X, Y, sample_rows(len(X), n_scored))
        self._folds = []
        for train, held_out in splitter.folds() if splitter else ():
            path = RidgePath(X[train], Y[train], fit_intercept=fit_intercept)
            scored = held_out[sample_rows(len(held_out), n_scored)]
            self._folds.append((path.eigenvalues, path.projected, *path._centre(X, Y, scored)))

    def _centre(self, X: Floats, Y: Floats, rows: Indices) -> tuple[Floats, Floats]:
        return (X[rows] - self.x_mean) @ self.basis, Y[rows] - self._y_mean

    def loo_errors(self, penalties: Floats) -> Floats:
        """Mean squared leave-one-out errors, (penalties, tasks); NaN if no row can be spared."""
        if self._folds:
            in_folds = [
                Y - Z @ (projected / (eigenvalues + penalties[:, None])[:, :, None])
                for eigenvalues, projected, Z, Y in self._folds
            ]
            return np.mean(np.concatenate(in_folds, axis=1) ** 2, axis=1)
        if self._mean_leverage == 1:
            return np.full((len(penalties), self._Y.shape[1]), np.nan)
        shrinkage = 1 / (self.eigenvalues + penalties[:, None])
        slack = np.maximum(1 - self._mean_leverage - shrinkage @ (self._Z**2).T, 1e-12)
        residuals = self._Z @ (shrinkage[:, :, None] * self.projected)
        residuals -= self._Y
        residuals /= slack[:, :, None]
        return np.einsum("anm,anm->am", residuals, residuals) / len(self._Y)

    def solve(self, penalty: Floats | float) -> tuple[Floats, Floats]:
        """Weights (features × tasks) and intercepts, at one penalty or one for each task."""
        weights = self.basis @ (self.projected / (self.eigenvalues[:, None] + penalty))
        return weights, self._y_mean - self.x_mean @ weights


def gram_spectrum(X: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of XᵀX that are not zero, and their eigenvectors as columns."""
    is_wide = X.shape[1] > len(X)
    eigenvalues, vectors = nonzero_spectrum(X @ X.T if is_wide else X.T @ X)
    return eigenvalues, X.T @ vectors / np.sqrt(eigenvalues) if is_wide else vectors


def best_penalties(errors: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """Each task's best penalty and its error. Ties go to the largest penalty."""
    last_best = len(penalties) - 1 - np.argmin(np.nan_to_num(errors[::-1], nan=np.inf), axis=0)
    return penalties[last_best], errors[last_best, np.arange(errors.shape[1])]


def common_penalty(paths: Iterable[RidgePath], penalties: Floats) -> tuple[float, float]:
    """The one penalty that suits all tasks best, and its error as a mean over their labels."""
    total, n_labels = np.zeros(len(penalties)), 0
    for path in paths:
        errors = path.loo_errors(penalties)
        if not np.isnan(errors).any():
            total += path.n_rows * errors.sum(axis=1)
            n_labels += path.n_rows * errors.shape[1]
    if n_labels == 0:
        return 1.0, 1.0
    penalty, error = best_penalties(total[:, None] / n_labels, penalties)
    return float(penalty[0]), float(error[0])


class Tuned(NamedTuple):
    """A model of tasks on the same rows, each at its best penalty, and their held-out errors."""

    part: Linear | KernelExpansion
    errors: Floats


def fit_ridge(
    X: Floats,
    Y: Floats,
    splitter: Splitter | None = None,
    penalties: Floats = PENALTIES,
    fit_intercept: bool = True,
) -> Tuned:
    path = RidgePath(X, Y, fit_intercept=fit_intercept, splitter=splitter)
    best, errors = best_penalties(path.loo_errors(penalties), penalties)
    return Tuned(Linear(*path.solve(best)), errors)


def pooled_ridge(
    X: Floats, labels: Labels, penalties: Floats = PENALTIES, fit_intercept: bool = True
) -> tuple[Floats, float]:
    """One ridge model of all labels, whatever their task: its weights and its intercept."""
    y, splitter = labels.values[:, None], labels.splitter_for(labels.rows)
    ridge = fit_ridge(X[labels.rows], y, splitter, penalties, fit_intercept).part
    return ridge.weights[:, 0], float(ridge.intercepts[0])


# Length scales as γ × the number of features, which are z-scored.
_GAMMAS = (0.05, 0.2, 0.8)
_PENALTIES = np.logspace(-4, 2, 13)

# The fit is exact up to this many rows. Beyond, it is Nyström's approximation on a sample.
_MOST_LANDMARKS = 300
_MOST_ROWS = 4000


def fit_kernel_ridges(X: Floats, Y: Floats, splitter: Splitter | None = None) -> list[Tuned]:
    """Kernel ridge at each length scale."""
    rows, fits = sample_rows(len(X), _MOST_ROWS), []
    X, Y, splitter = X[rows], Y[rows], splitter and splitter.take(rows)
    for gamma in np.divide(_GAMMAS, X.shape[1]):
        landmarks, whitening = kernel_basis(X, gamma)
        features = gaussian_kernel(X, landmarks, gamma) @ whitening
        ridge, errors = fit_ridge(features, Y, splitter, _PENALTIES)
        weights = whitening @ ridge.weights
        part = KernelExpansion.gaussian(gamma, landmarks, weights, ridge.intercepts)
        fits.append(Tuned(part, errors))
    return fits


def kernel_basis(X: Floats, gamma: float) -> tuple[Floats, Floats]:
    """Landmarks, and the matrix that turns kernels with them into orthonormal features."""
    landmarks = X[sample_rows(len(X), _MOST_LANDMARKS)]
    eigenvalues, vectors = nonzero_spectrum(gaussian_kernel(landmarks, landmarks, gamma), 1e-9)
    return landmarks, vectors / np.sqrt(eigenvalues)
