"""The kernel that the joint process's tasks share, and how it is chosen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from mtlcore.base.arrays import Floats, Indices, rejecting_singular, sample_rows
from mtlcore.base.kernels import matern_evidence, matern_kernel
from mtlcore.base.solving import Progress

_STEPS = 15
_MOST_TASKS = 24
_LABELS = (150, 450)
# Among more features than this, distances say little, so the Matérn term keeps some.
_MOST_FEATURES, _KEPT_FEATURES = 1000, 100
# The normal priors of the logs: mean and standard deviation.
_OWN_SCALE, _LINEAR, _AMPLITUDE, _NOISE = (0.0, 1.0), (-1.0, 3.0), (0.0, 1.5), (-1.5, 2.0)


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, x′) = Matérn(‖(x − x′) / scales‖) + linear · xᵀx′ / d + 1, for z-scored features.

    The Matérn term sees only `columns`.
    """

    columns: Indices
    scales: Floats
    linear: float

    def __call__(self, A: Floats, B: Floats) -> Floats:
        K = matern_kernel(self.stretch(A), self.stretch(B))
        return K + self.linear / A.shape[1] * (A @ B.T) + 1

    def most_relevant(self, most: int) -> Indices:
        """The features with the shortest length scales."""
        return np.sort(self.columns[np.argsort(self.scales, kind="stable")[:most]])

    def stretch(self, X: Floats) -> Floats:
        return X[:, self.columns] / self.scales

    def diagonal(self, X: Floats) -> Floats:
        return 2 + self.linear / X.shape[1] * np.einsum("ij,ij->i", X, X)


def fit_kernel(X: Floats, Y: Floats, progress: Progress) -> tuple[Kernel, Floats, Floats]:
    """The kernel that suits the tasks best one by one, and each task's amplitude and noise."""
    n_tasks, columns = Y.shape[1], _screened(X, Y)
    tasks = sample_rows(n_tasks, _MOST_TASKS)
    most = int(np.clip(_LABELS[1] / np.cbrt(len(tasks)), *_LABELS))
    samples = []
    for number, task in enumerate(tasks):
        rows = np.flatnonzero(~np.isnan(Y[:, task]))
        rows = rows[sample_rows(len(rows), most, task)]
        if len(own := X[rows]):
            samples.append((number, own, Y[rows, task], own @ own.T / X.shape[1]))
    n_own = len(columns)
    priors = [(np.log(2 * np.sqrt(n_own)), 1.0), _LINEAR, *[_OWN_SCALE] * n_own]
    means, spreads = np.array(priors + [_AMPLITUDE, _NOISE] * len(tasks)).T
    steps = iter(range(_STEPS + 1))

    def unpack(logs: Floats) -> tuple[Kernel, Floats]:
        scales, sizes = np.exp(logs[0] + logs[2 : 2 + n_own]), np.exp(logs[2 + n_own :])
        return Kernel(columns, scales, float(np.exp(logs[1]))), sizes.reshape(-1, 2)

    @rejecting_singular
    def evaluate(logs: Floats) -> tuple[float, Floats]:
        kernel, sizes = unpack(logs)
        value, gradient = np.sum(((logs - means) / spreads) ** 2) / 2, (logs - means) / spreads**2
        for number, own, y, products in samples:
            amplitude, noise = sizes[number]
            evidence, by_scale, by_rest = matern_evidence(
                kernel.stretch(own), y, amplitude, noise, kernel.linear, products
            )
            value += evidence
            gradient[0] += by_scale.sum()
            gradient[2 : 2 + n_own] += by_scale
            gradient[[1, 2 + n_own + 2 * number, 3 + n_own + 2 * number]] += by_rest
        return value, gradient

    best = minimize(
        evaluate, means, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS},
        bounds=np.column_stack([means - 6 * spreads, means + 6 * spreads]),
        callback=lambda _: progress("", next(steps) / _STEPS),
    )  # fmt: skip
    kernel, fitted = unpack(best.x)
    sizes = np.tile(np.median(fitted, axis=0), (n_tasks, 1))
    sizes[tasks] = fitted
    return kernel, sizes[:, 0], sizes[:, 1]


def _screened(X: Floats, Y: Floats) -> Indices:
    """All features or, among very many, those most correlated with the tasks."""
    if X.shape[1] <= _MOST_FEATURES:
        return np.arange(X.shape[1])
    evidence = (X.T @ np.nan_to_num(Y)) ** 2 / np.maximum(np.sum(~np.isnan(Y), axis=0), 1)
    return np.sort(np.argsort(-np.sum(evidence**2, axis=1), kind="stable")[:_KEPT_FEATURES])
