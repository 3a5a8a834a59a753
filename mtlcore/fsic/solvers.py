"""The refinement objective (Eq. 13), ADMM (Eqs. 14 to 23), and direct minimisation."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.solving import Monitor, SolverReport
from mtlcore.fsic.criterion import Dependence, Kernels

# In standard deviations. Without it, a fit that hardly moves would chase rounding error.
_NEGLIGIBLE_MOVE = 5e-3


@dataclass(frozen=True, eq=False)
class Objective:
    """O(F) = ‖F − S‖² / N + penalty(Φ(F)) / (T − 1), for z-scored S (tasks × rows).

    The penalty is −λ1 ‖Φ‖² + λ2 ‖Φ‖₁. ADMM puts its augmented Lagrangian's in its place.
    """

    S: Floats
    kernels: Kernels
    lambda1: float
    lambda2: float
    dtype: type[np.floating[Any]] = np.float32

    @property
    def n_rows(self) -> int:
        return self.S.shape[1]

    def at(self, F: Floats) -> Dependence:
        return Dependence(self.kernels, F, self.dtype)

    def penalty(self, fsic: Floats) -> float:
        # Φ is never negative, so its L1 norm is a plain sum and O is smooth.
        return float(-self.lambda1 * np.vdot(fsic, fsic) + self.lambda2 * fsic.sum())

    def penalty_slope(self, fsic: Floats) -> Floats:
        return self.lambda2 - 2 * self.lambda1 * fsic

    def value(self, point: Dependence, penalty: float | None = None) -> float:
        penalty = self.penalty(point.fsic) if penalty is None else penalty
        move = point.F - self.S
        return float(np.vdot(move, move)) / self.n_rows + penalty / (len(self.S) - 1)

    def gradient(self, point: Dependence, penalty_slope: Floats | None = None) -> Floats:
        slope = self.penalty_slope(point.fsic) if penalty_slope is None else penalty_slope
        return (point.F - self.S) * (2 / self.n_rows) + point.gradient(slope / (len(self.S) - 1))

    def stationarity(self, point: Dependence, gradient: Floats) -> float:
        """How far F still has to go, as a share of how far it has come.

        O hardly changes long before the minimum, so solvers stop on this instead.
        """
        come = np.linalg.norm(point.F - self.S) + _NEGLIGIBLE_MOVE * np.sqrt(self.S.size)
        return float(self.n_rows / 2 * np.linalg.norm(gradient) / come)


_MEMORY = 8
_ARMIJO = 0.1
_MOST_HALVINGS = 20

# In standard deviations of a task. At a large λ1 there are several minima, and longer leaps
# land in whichever basin they happen to reach.
_LONGEST_STEP = 0.15


class Descent:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        # The inverse curvature of ‖F − S‖² / N alone.
        self._largest_scale = objective.n_rows / 2
        self._scale = self._largest_scale

    def step(
        self, point: Dependence, gradient: Floats, value: Callable[[Dependence], float]
    ) -> Dependence | None:
        """A point where `value` is sufficiently lower, or None if there is none to be found."""
        direction = -self._apply_inverse_hessian(gradient)
        direction /= max(1, np.sqrt(np.mean(direction**2, axis=1)).max() / _LONGEST_STEP)
        start, slope = value(point), float(np.vdot(gradient, direction))
        # Near the minimum the value is lost in rounding, while the gradient still shows the way.
        start += 2 * abs(start) * float(np.finfo(self._objective.dtype).eps)
        for halvings in range(_MOST_HALVINGS):
            length = 0.5**halvings
            trial = self._objective.at(point.F + length * direction)
            if value(trial) <= start + _ARMIJO * length * slope:
                return trial
        if not self._pairs:
            return None
        self._pairs.clear()
        return self.step(point, gradient, value)

    def remember(self, move: Floats, gradient_change: Floats) -> None:
        curvature = float(np.vdot(move, gradient_change))
        change_squared = float(np.vdot(gradient_change, gradient_change))
        if curvature > 1e-8 * np.sqrt(change_squared * np.vdot(move, move)):
            self._pairs.append((move, gradient_change, curvature))
            self._scale = min(curvature / change_squared, self._largest_scale)

    def _apply_inverse_hessian(self, gradient: Floats) -> Floats:
        result, shares = gradient.copy(), []
        for move, change, curvature in reversed(self._pairs):
            shares.append(np.vdot(move, result) / curvature)
            result -= shares[-1] * change
        result *= self._scale
        for (move, change, curvature), share in zip(self._pairs, reversed(shares), strict=True):
            result += (share - np.vdot(change, result) / curvature) * move
        return result


PRIMAL_TOLERANCE = 1e-3
# Any looser, and the plateaus of a large λ1 are taken for minima.
STATIONARITY_TOLERANCE = 2e-3
_RHO_RANGE = (1e-3, 1e4)


@dataclass(frozen=True, eq=False)
class _Lagrangian:
    """Eq. 18, as a function of F: the penalty is −λ1‖Φ‖² + ρ/2 ‖Φ − H‖² + ⟨Y, Φ − H⟩."""

    objective: Objective
    H: Floats
    Y: Floats
    rho: float

    def value(self, point: Dependence) -> float:
        fsic, gap = point.fsic, point.fsic - self.H
        pull = self.objective.lambda1 * np.vdot(fsic, fsic)
        return self.objective.value(point, float(np.vdot(self.rho / 2 * gap + self.Y, gap) - pull))

    def gradient(self, point: Dependence) -> Floats:
        slope = self.rho * (point.fsic - self.H) + self.Y - 2 * self.objective.lambda1 * point.fsic
        return self.objective.gradient(point, slope)

    def after_h_and_y_steps(self, fsic: Floats) -> "_Lagrangian":
        H = np.maximum(fsic + (self.Y - self.objective.lambda2) / self.rho, 0)  # Eq. 23
        return replace(self, H=H, Y=self.Y + self.rho * (fsic - H))  # Eq. 17

    def with_adapted_rho(self, primal_residual: float) -> "_Lagrangian":
        """Tighten while Φ and H disagree; otherwise relax, since a large ρ damps F."""
        factor = 2.0 if primal_residual > PRIMAL_TOLERANCE else 0.5
        return replace(self, rho=float(np.clip(self.rho * factor, *_RHO_RANGE)))


def solve_admm(
    objective: Objective, monitor: Monitor, *, rho: float, adaptive_rho: bool, max_iter: int
) -> tuple[Dependence, SolverReport]:
    """Alternate one L-BFGS step in F with the closed forms for H and Y, from F = S."""
    point, descent = objective.at(objective.S), Descent(objective)
    lagrangian = _Lagrangian(objective, H=point.fsic, Y=np.zeros_like(point.fsic), rho=rho)
    gradient = lagrangian.gradient(point)

    def record(used: _Lagrangian, **measures: float) -> None:
        variables = {"F": point.F.T, "fsic": point.fsic, "H": used.H, "Y": used.Y}
        monitor.record(variables.copy, objective=objective.value(point), **measures, rho=used.rho)

    record(lagrangian, primal_residual=np.nan, stationarity=np.nan)
    for _ in range(max_iter):
        # Where F cannot move, H and Y still can.
        if (moved := descent.step(point, gradient, lagrangian.value)) is not None:
            descent.remember(moved.F - point.F, lagrangian.gradient(moved) - gradient)
            point = moved
        lagrangian = used = lagrangian.after_h_and_y_steps(point.fsic)
        primal_residual = float(np.abs(point.fsic - lagrangian.H).max())
        if adaptive_rho:
            lagrangian = lagrangian.with_adapted_rho(primal_residual)
        gradient = lagrangian.gradient(point)
        stationarity = objective.stationarity(point, gradient)
        record(used, primal_residual=primal_residual, stationarity=stationarity)
        if primal_residual < PRIMAL_TOLERANCE and stationarity < STATIONARITY_TOLERANCE:
            return point, monitor.report("converged")
    return point, monitor.report("max_iter")


def solve_directly(
    objective: Objective, monitor: Monitor, *, max_iter: int
) -> tuple[Dependence, SolverReport]:
    """Minimise O by L-BFGS, from F = S."""
    point, descent = objective.at(objective.S), Descent(objective)
    gradient = objective.gradient(point)
    for iteration in range(max_iter + 1):
        stationarity = objective.stationarity(point, gradient)
        monitor.record(
            partial(dict, F=point.F.T, fsic=point.fsic),
            objective=objective.value(point),
            stationarity=stationarity,
        )
        if stationarity < STATIONARITY_TOLERANCE:
            return point, monitor.report("converged")
        if iteration == max_iter:
            break
        if (moved := descent.step(point, gradient, objective.value)) is None:
            return point, monitor.report("stalled")
        previous_gradient, gradient = gradient, objective.gradient(moved)
        descent.remember(moved.F - point.F, gradient - previous_gradient)
        point = moved
    return point, monitor.report("max_iter")
