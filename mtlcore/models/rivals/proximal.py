"""Accelerated proximal gradient descent, and the convex penalties on W (features × tasks)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.solving import StopReason

# Given V and a step: the Z that minimises ‖Z − V‖² / (2 step) + penalty(Z), and penalty(Z).
Shrink = Callable[[Floats, float], tuple[Floats, float]]

# The rank loss flattens as pairs fall into order, so the step must be able to grow.
_STEP_GROWTH = 1.05
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Smooth:
    """A differentiable convex function, and a first guess at a step that suits it."""

    value: Callable[[Floats], float]
    value_and_gradient: Callable[[Floats], tuple[float, Floats]]
    step: float


class Descent(NamedTuple):
    point: Floats
    step: float
    stop_reason: StopReason


def proximal_descent(
    smooth: Smooth,
    shrink: Shrink,
    start: Floats,
    *,
    max_iter: int,
    tol: float,
    record: Callable[[Floats, float, float], None] = lambda point, objective, residual: None,
) -> Descent:
    """FISTA with backtracking, restarted whenever its momentum raises the objective.

    At the minimum the penalty cancels the loss's gradient. The residual is the share that is
    left uncancelled, which asks as much of a weak penalty as of a strong one.
    """
    # Without a penalty both vanish together, and their ratio would never fall.
    least_slope = 1e-5 * float(np.linalg.norm(smooth.value_and_gradient(0 * start)[1])) or 1.0
    point, penalty = shrink(start, 0.0)
    objective = smooth.value(point) + penalty
    record(point, objective, np.nan)
    ahead, momentum, step = point, 1.0, smooth.step
    for _ in range(max_iter):
        loss_ahead, gradient = smooth.value_and_gradient(ahead)
        slack = _ROUNDING * (1 + abs(loss_ahead))
        while True:
            candidate, penalty = shrink(ahead - step * gradient, step)
            move, loss = candidate - ahead, smooth.value(candidate)
            bound = loss_ahead + np.vdot(gradient, move) + np.vdot(move, move) / (2 * step)
            if not loss > bound + slack:
                break
            step /= 2
        residual = float(np.linalg.norm(move) / step / max(np.linalg.norm(gradient), least_slope))
        if loss + penalty > objective + slack:
            ahead, momentum = point, 1.0
        else:
            previous, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            ahead = candidate + (previous - 1) / momentum * (candidate - point)
            point, objective = candidate, loss + penalty
        record(point, objective, residual)
        if residual <= tol:
            return Descent(point, step, "converged")
        # A move that rounding hides says nothing about the curvature.
        if np.vdot(move, move) / step > 100 * slack:
            step *= _STEP_GROWTH
    return Descent(point, step, "max_iter")


# Axes along which a group's norm is taken.
EACH_TASK, EACH_FEATURE, EACH_WEIGHT = (0,), (1,), ()


def group_norms(W: Floats, axis: tuple[int, ...]) -> Floats:
    return np.sqrt(np.sum(W**2, axis=axis, keepdims=True))


def distance_from_mean(ridge: float, coupling: float) -> Shrink:
    """ridge ‖W‖² + coupling Σ_t ‖w_t − w̄‖²."""

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        mean = V.mean(axis=1, keepdims=True)
        deviations = (V - mean) / (1 + 2 * step * (ridge + coupling))
        W = mean / (1 + 2 * step * ridge) + deviations
        return W, float(ridge * np.vdot(W, W) + coupling * np.vdot(deviations, deviations))

    return shrink


def quadratic_form(matrix: Floats) -> Shrink:
    """tr(W matrix Wᵀ), for a positive semidefinite matrix over tasks."""
    eigenvalues, vectors = np.linalg.eigh(matrix)

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        rotated = V @ vectors / (1 + 2 * step * eigenvalues)
        return rotated @ vectors.T, float(np.vdot(rotated * eigenvalues, rotated))

    return shrink


def trace_norm(weight: float) -> Shrink:
    """weight ‖W‖_*, the sum of W's singular values."""

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        left, values, right = np.linalg.svd(V, full_matrices=False)
        values = np.maximum(values - step * weight, 0)
        return (left * values) @ right, weight * float(values.sum())

    return shrink


def squared_trace_norm(weight: float, ridge: float = 0.0) -> Shrink:
    """weight ‖W‖_*² + ridge ‖W‖².

    Every singular value loses c times the sum of those that result, c = 2 step weight. If k
    survive, that is c (s_1 + … + s_k) / (1 + c k), and the true k makes this largest.
    """

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        damping = 1 + 2 * step * ridge
        left, values, right = np.linalg.svd(V / damping, full_matrices=False)
        c = 2 * step * weight / damping
        threshold = np.max(c * np.cumsum(values) / (1 + c * np.arange(1, len(values) + 1)))
        values = np.maximum(values - threshold, 0)
        return (left * values) @ right, float(weight * values.sum() ** 2 + ridge * values @ values)

    return shrink


def group_norm(weight: float, axis: tuple[int, ...]) -> Shrink:
    """weight × the sum of the norms of each task's weights, each feature's, or each single one."""

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        norms = group_norms(V, axis)
        kept = np.maximum(norms - step * weight, 0)
        return V * (kept / np.where(norms > 0, norms, 1)), weight * float(kept.sum())

    return shrink


def on_parts(*penalties: Shrink) -> Shrink:
    """One penalty for each of the stacked matrices whose sum is W."""

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        shrunk = [penalty(part, step) for penalty, part in zip(penalties, V, strict=True)]
        return np.stack([part for part, _ in shrunk]), sum(value for _, value in shrunk)

    return shrink
