"""The FETR poster's rivals, which learn a covariance of tasks, or of features and tasks."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.solving import Monitor, StopReason
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.objective import Objective, Precision, State, flip_flop_precision
from mtlcore.fetr.solvers import conjugate_gradients
from mtlcore.models.rivals.linear import ConvexRival, Grid, LinearRival, TaskLosses
from mtlcore.models.rivals.proximal import Shrink, squared_trace_norm


class MTFRLNetwork(FETRNetwork):
    """`FETRNetwork` with MTFRL's unbounded flip-flop steps in place of the bounded Σ steps."""

    def _precisions(self, W: Floats) -> tuple[Precision, Precision]:
        features = flip_flop_precision(W, self.state_.tasks)
        return features, flip_flop_precision(W.T, features)


@dataclass(eq=False, repr=False)
class MTRL(ConvexRival):
    """‖Y − XW‖² + λ1 ‖W‖² + λ2 tr(W Ω⁻¹ Wᵀ), over W and a task covariance Ω of trace 1.

    The best Ω turns the last term into λ2 ‖W‖_*², which is minimised directly.
    """

    GRID: ClassVar[Grid] = {"ridge": (1.0, 0.05), "strength": (9.0, 3.0, 1.0, 0.3)}

    ridge: float = 0.2
    strength: float = 1.0

    @property
    def task_covariance_(self) -> Floats:
        """Ω = (WᵀW)^½ over its trace."""
        _, values, right = np.linalg.svd(self.weights_, full_matrices=False)
        if not values.any():
            return np.eye(self.n_tasks_) / self.n_tasks_
        return (right.T * values) @ right / values.sum()

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        ridge = self.ridge * losses.problem.alpha
        shared = self.strength * losses.squared_trace_norm_unit()
        self.penalties_ = {"ridge": ridge, "shared": shared}
        return (squared_trace_norm(shared, ridge),)


@dataclass(eq=False, repr=False)
class MTFRL(LinearRival):
    """FETR's objective without its bounds, with flip-flop steps for Σ1 and Σ2.

    The steps' ε amounts to adding ρ ε (m tr Σ1 + d tr Σ2), and that sum never rises.
    """

    GRID: ClassVar[Grid] = {"ridge": (1.0, 0.1), "strength": (10.0, 2.0, 0.4, 0.04)}
    POSITIVE = ("ridge", "epsilon")

    ridge: float = 1.0
    strength: float = 0.4
    _: KW_ONLY
    epsilon: float = 1e-3
    max_iter: int = 300
    tol: float = 1e-3

    def _solve(self, losses: TaskLosses, monitor: Monitor) -> tuple[Floats, StopReason]:
        problem, basis = losses.problem, losses.problem.grams.basis
        eta, rho = self.ridge * problem.alpha, self.strength * problem.noise
        self.penalties_ = {"eta": eta, "rho": rho}
        objective = Objective(problem.grams, eta, rho, 0, 1 / self.epsilon)
        d, m = problem.ridge_weights.shape

        def record(state: State) -> None:
            traces = m * state.features.eigenvalues.sum() + d * state.tasks.eigenvalues.sum()
            objective.record(monitor, state, objective.value(state) + rho * self.epsilon * traces)

        W = basis.T @ problem.ridge_weights
        state = State(W, Precision.isotropic(d, 1), Precision.isotropic(m, 1))
        record(state)
        stop_reason: StopReason = "max_iter"
        for _ in range(self.max_iter):
            features = flip_flop_precision(state.W, state.tasks, self.epsilon)
            tasks = flip_flop_precision(state.W.T, features, self.epsilon)
            previous = State(state.W, features, tasks)
            state = State(_weight_step(objective, previous), features, tasks)
            record(state)
            if np.linalg.norm(state.W - previous.W) <= self.tol * np.linalg.norm(state.W):
                stop_reason = "converged"
                break
        matrices = state.rotated(basis).matrices()
        self.feature_covariance_ = matrices["feature_covariance"]
        self.task_covariance_ = matrices["task_covariance"]
        return matrices["W"], stop_reason


def _weight_step(objective: Objective, state: State) -> Floats:
    """Approach (G_t + ηI) w_t + ρ (Σ1 W Σ2)_t = c_t.

    The preconditioner is that equation with the mean Gram matrix, which is diagonal in a basis
    that whitens G + ηI and diagonalises Σ1. It is exact when the tasks share their rows.
    """
    whitening = 1 / np.sqrt(objective.grams.eigenvalues + objective.eta)[:, None]
    values, vectors = np.linalg.eigh(whitening * state.features.to_dense() * whitening.T)
    left, right = whitening * vectors, state.tasks.vectors
    diagonal = 1 + objective.rho * np.outer(np.maximum(values, 0), state.tasks.values)
    return conjugate_gradients(
        lambda W: objective.curvature(state, W),
        objective.grams.cross,
        state.W,
        max_steps=20,
        reduction=0.1,
        precondition=lambda R: left @ (left.T @ R @ right / diagonal) @ right.T,
    )
