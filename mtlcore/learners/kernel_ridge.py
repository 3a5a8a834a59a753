"""Gaussian kernel ridge regression, tuned by leave-one-out error."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.chunks import row_chunks, sample_rows
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import RowRule
from mtlcore.learners.ridge import RidgeFit

# Length scales as γ × the number of features, which are z-scored.
GAMMAS = (0.05, 0.2, 0.8)
_PENALTIES = np.logspace(-4, 2, 13)

# The fit is exact up to this many rows. Beyond, it is Nyström's approximation on a sample.
_MOST_LANDMARKS = 300
_MOST_ROWS = 4000


@dataclass(frozen=True, eq=False)
class KernelRidgeFit:
    """Kernel ridge at one length scale for tasks on the same rows, each at its best penalty."""

    landmarks: Floats
    gamma: float
    weights: Floats
    intercepts: Floats
    loo_errors: Floats

    @classmethod
    def fit(
        cls, X: Floats, Y: Floats, relative_gamma: float, rule: RowRule | None = None
    ) -> "KernelRidgeFit":
        rows = sample_rows(len(X), _MOST_ROWS)
        X, Y = X[rows], Y[rows]
        gamma = relative_gamma / X.shape[1]
        landmarks, whitening = kernel_basis(X, gamma)
        features = gaussian_kernel(X, landmarks, gamma) @ whitening
        ridge = RidgeFit.fit(features, Y, _PENALTIES, rule and rule.take(rows))
        return cls(landmarks, gamma, whitening @ ridge.weights, ridge.intercepts, ridge.loo_errors)

    def predict(self, X: Floats) -> Floats:
        predictions = np.empty((len(X), len(self.intercepts)))
        for rows in row_chunks(len(X), len(self.landmarks), cells=2**18):
            predictions[rows] = gaussian_kernel(X[rows], self.landmarks, self.gamma) @ self.weights
        return predictions + self.intercepts


def kernel_basis(X: Floats, gamma: float) -> tuple[Floats, Floats]:
    """Landmarks, and the matrix that turns kernels with them into orthonormal features."""
    landmarks = X[sample_rows(len(X), _MOST_LANDMARKS)]
    eigenvalues, vectors = np.linalg.eigh(gaussian_kernel(landmarks, landmarks, gamma))
    kept = eigenvalues > 1e-9 * eigenvalues[-1]
    return landmarks, vectors[:, kept] / np.sqrt(eigenvalues[kept])


def gaussian_kernel(A: Floats, B: Floats, gamma: float = 0.5) -> Floats:
    """exp(−γ‖a − b‖²), in place: scikit-learn's checks cost more than this on small tasks."""
    exponent = A @ (2 * gamma * B.T)
    exponent -= gamma * np.einsum("ij,ij->i", A, A)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", B, B)
    return np.exp(np.clip(exponent, -100, 0, out=exponent), out=exponent)
