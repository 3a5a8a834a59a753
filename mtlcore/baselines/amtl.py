"""Asymmetric multi-task learning: tasks that fit well teach those that do not."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from mtlcore.base.losses import Loss
from mtlcore.base.parameters import check_number
from mtlcore.base.solving import Monitor, StopReason
from mtlcore.baselines.linear import Grid, LinearRival
from mtlcore.baselines.penalties import on_parts, quadratic_form
from mtlcore.baselines.proximal import Smooth, proximal_descent
from mtlcore.baselines.task_losses import TaskLosses
from mtlcore.data.arrays import Floats, Mask

# Each step's target moves with the other's result, so neither is worth solving exactly.
_STEPS_A_ROUND = 10


class AMTL(LinearRival):
    """Σ_t (1 + μ Σ_s B_ts n̄ / n_t) L_t + λ ‖W − WB‖² + λ `ridge_share` ‖W‖².

    B ≥ 0 and B_tt = 0. L_t is a sum over n_t labels, so a task's price for teaching follows its
    mean loss, and one with many labels pays no more for them.

    λ is `strength` times leave-one-out ridge's penalty. μ is set so that a typical task starts
    to teach another when the cosine of their weights passes `selectivity`. The objective is
    not convex, so every fit starts from independent tasks, with or without `warm_start`.

    Attributes
    ----------
    transfer_ : (tasks, tasks) B; row s holds what task s gives to each of the others.
    """

    GRID: ClassVar[Grid] = {"selectivity": (0.6, 0.25), "strength": (20.0, 6.0, 1.5)}

    def __init__(
        self,
        strength: float = 1.0,
        selectivity: float = 0.25,
        *,
        loss: Loss = "squared",
        ridge_share: float = 0.05,
        max_iter: int = 200,
        tol: float = 5e-3,
        warm_start: bool = False,
    ) -> None:
        self.strength = strength
        self.selectivity = selectivity
        self.loss = loss
        self.ridge_share = ridge_share
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start

    def _solve(
        self, losses: TaskLosses, monitor: Monitor, store: dict[str, Any]
    ) -> tuple[Floats, StopReason]:
        check_number("strength", self.strength, positive=True)
        check_number("ridge_share", self.ridge_share)
        coupling = self.strength * losses.problem.alpha
        ridge, identity = coupling * self.ridge_share, np.eye(self.n_tasks_)
        # A task with no loss could otherwise take any weights and teach them for free.
        allowed = np.outer(losses.varying, losses.varying) & (identity == 0)
        step = losses.total().step
        per_label = losses.counts.mean() / np.maximum(losses.counts, 1)

        def weight_step(W: Floats, B: Floats, mu: float, max_iter: int) -> Floats:
            nonlocal step
            form = coupling * (identity - B) @ (identity - B).T + ridge * identity
            parts, step, _ = proximal_descent(
                replace(losses.total(1 + mu * per_label * B.sum(axis=1)), step=step),
                on_parts(quadratic_form(form)),
                W[None],
                max_iter=max_iter,
                tol=10 * self.tol,
            )
            return parts[0]

        def record(W: Floats, B: Floats, errors: Floats) -> float:
            penalty = coupling * np.sum((W - W @ B) ** 2) + ridge * np.sum(W**2)
            objective = float((1 + mu * per_label * B.sum(axis=1)) @ errors + penalty)
            monitor.record(lambda: {"W": W, "B": B}, objective=objective)
            return objective

        B = np.zeros_like(identity)
        W = weight_step(losses.problem.ridge_weights, B, 0, 4 * _STEPS_A_ROUND)
        errors = losses.values(W)
        # B_st leaves zero when 2λ w_s·w_t > μ L_s n̄ / n_s.
        mu = self.selectivity * 2 * coupling * float(np.sum(W**2) / max(per_label @ errors, 1e-6))
        self.penalties_ = {"coupling": coupling, "ridge": ridge, "mu": mu}
        objective = record(W, B, errors)
        stop_reason: StopReason = "max_iter"
        for _ in range(self.max_iter):
            B = _transfer_step(coupling * W.T @ W, mu * per_label * errors, B, allowed)
            W = weight_step(W, B, mu, _STEPS_A_ROUND)
            errors = losses.values(W)
            previous, objective = objective, record(W, B, errors)
            if previous - objective <= self.tol * abs(objective):
                stop_reason = "converged"
                break
        self.transfer_ = B
        return W, stop_reason


def _transfer_step(gram: Floats, prices: Floats, start: Floats, allowed: Mask) -> Floats:
    """Lower tr((I − B)ᵀ gram (I − B)) + Σ_st prices_s B_st over B ≥ 0: a lasso for each task."""

    def value_and_gradient(B: Floats) -> tuple[float, Floats]:
        excess = gram @ B - gram
        return float(np.vdot(B, excess) - np.trace(excess)), 2 * excess

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        B = np.maximum(V - step * prices[:, None], 0) * allowed
        return B, float(prices @ B.sum(axis=1))

    step = 1 / max(float(np.linalg.norm(gram)), 1e-12)
    smooth = Smooth(lambda B: value_and_gradient(B)[0], value_and_gradient, step)
    return proximal_descent(smooth, shrink, start, max_iter=2 * _STEPS_A_ROUND, tol=1e-4).point
