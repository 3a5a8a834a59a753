"""The FSIC paper's algorithm as printed, in vectorised NumPy: 100 locations and float64."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from mtlcore.base.arrays import Floats
from mtlcore.fsic.criterion import Kernels, mean_distances
from mtlcore.fsic.solvers import Objective


def printed_admm(
    S: Floats, lambda1: float = 0.3, lambda2: float = 0.1, rho: float = 10
) -> Iterator[Floats]:
    """Yield F after each of 50 iterations, with five L-BFGS steps an F update and a fixed ρ.

    It uses our own matrix products for Φ and its gradient, so that it is no straw man.
    """
    Z = np.ascontiguousarray(S.T)
    nodes = np.linspace(Z.min(axis=1), Z.max(axis=1), 100)
    kernels = Kernels(nodes, np.full(100, 0.01), 4 * mean_distances(Z), "paired")
    objective = Objective(Z, kernels, lambda1, lambda2, np.float64)
    F, H = Z, objective.at(Z).fsic
    Y, scale = np.zeros_like(H), Z.shape[1] / 2

    def lagrangian(flat: Floats) -> tuple[float, Floats]:
        point = objective.at(flat.reshape(Z.shape))
        gap = point.fsic - H
        penalty = np.sum((rho / 2 * gap + Y) * gap - lambda1 * point.fsic**2)
        gradient = objective.gradient(point, rho * gap + Y - 2 * lambda1 * point.fsic)
        return scale * objective.value(point, penalty), scale * gradient.ravel()

    for _ in range(50):
        F = minimize(
            lagrangian, F.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 5}
        ).x.reshape(Z.shape)
        fsic = objective.at(F).fsic
        H = np.maximum(fsic + (Y - lambda2) / rho, 0)
        Y = Y + rho * (fsic - H)
        yield F.T
