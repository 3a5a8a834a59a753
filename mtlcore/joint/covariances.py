"""Ω and Ψ from labels with gaps, by stochastic EM. `docs/methods.md` has the steps."""

import numpy as np
from scipy.linalg import eigh

from mtlcore.base.solving import Progress
from mtlcore.data.arrays import Floats
from mtlcore.joint.conditioning import KnownCells, residual_covariance

_ITERATIONS = 75
_PRIOR_ROWS = 2


def fit_covariances(
    K: Floats,
    Y: Floats,
    amplitudes: Floats,
    noises: Floats,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """The tasks' covariance and the noise's, starting from those of unrelated tasks."""
    known, n_tasks = ~np.isnan(Y), Y.shape[1]
    spectrum, U = np.linalg.eigh(K)
    spectrum = np.maximum(spectrum, 0)
    priors = omega, psi = np.diag(amplitudes), np.diag(noises)
    cells = KnownCells(known)
    filled = Y if known.all() else _first_draw(K, Y, noises / amplitudes, rng)
    total, n_averaged = np.zeros((2, n_tasks, n_tasks)), 2 * _ITERATIONS // 3
    for iteration in range(_ITERATIONS):
        progress("", iteration / _ITERATIONS)
        rotated = U.T @ filled
        for _ in range(2):
            omega, psi = _update(rotated, spectrum, omega, psi, priors)
        if iteration >= _ITERATIONS - n_averaged:
            total += omega, psi
        if not known.all():
            gains, B = eigh(omega, psi)
            signal = np.outer(spectrum, np.maximum(gains, 0))
            share, back = signal / (signal + 1), B.T @ psi
            F = U @ ((rotated @ B * share + np.sqrt(share) * rng.normal(size=Y.shape)) @ back)
            drawn = F + rng.normal(size=Y.shape) @ back
            filled = drawn + cells.solve(psi, Y - drawn) @ psi
    return total[0] / n_averaged, total[1] / n_averaged


def _first_draw(K: Floats, Y: Floats, ridges: Floats, rng: np.random.Generator) -> Floats:
    """Y with its gaps drawn around each task's own process, as its leave-one-out errors suggest.

    Where noise is small the chain hardly moves the gaps, so they must start out related.
    """
    known, means = ~np.isnan(Y), np.empty_like(Y)
    for task, rows in enumerate(known.T):
        inverse = np.linalg.inv(K[np.ix_(rows, rows)] + ridges[task] * np.eye(rows.sum()))
        weights = inverse @ Y[rows, task]
        means[:, task] = K[:, rows] @ weights
        means[rows, task] = Y[rows, task] - weights / np.diag(inverse)
    covariance = residual_covariance(Y - means)
    drawn = means + rng.normal(size=Y.shape) @ np.linalg.cholesky(covariance).T
    return np.where(known, Y, drawn + KnownCells(known).solve(covariance, Y - drawn) @ covariance)


def _update(
    rotated: Floats, spectrum: Floats, omega: Floats, psi: Floats, priors: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """One step for both, in the basis where Ψ is the identity and Ω is diagonal."""
    gains, B = eigh(omega, psi)
    gains, back = np.maximum(gains, 1e-12), B.T @ psi
    D = 1 / (np.outer(spectrum, gains) + 1)
    A = rotated @ B * D
    roots = np.sqrt(spectrum @ D + _PRIOR_ROWS / gains)
    N = (A * gains).T @ (A * gains * spectrum[:, None]) + _PRIOR_ROWS * B.T @ priors[0] @ B
    values, vectors = np.linalg.eigh(N * np.outer(roots, roots))
    half = (vectors * np.maximum(values, 0) ** 0.25).T / roots @ back
    scatter = back.T @ (A.T @ A + np.diag((1 - D).sum(axis=0))) @ back
    strength = _PRIOR_ROWS + len(psi)
    return half.T @ half, (scatter + strength * priors[1]) / (len(rotated) + strength)
