"""Linear rivals with a penalty on W. `docs/rivals.md` has their sources."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.metrics import Loss
from mtlcore.base.solving import Monitor, StopReason
from mtlcore.models.rivals.linear import ConvexRival, Grid, LinearRival, TaskLosses
from mtlcore.models.rivals.proximal import (
    EACH_FEATURE,
    EACH_TASK,
    EACH_WEIGHT,
    Shrink,
    Smooth,
    distance_from_mean,
    group_norm,
    on_parts,
    proximal_descent,
    quadratic_form,
    squared_trace_norm,
    trace_norm,
)

# A hyper-parameter of 1 penalises about as much as leave-one-out ridge does on the same data.


@dataclass(eq=False, repr=False)
class RegMTL(ConvexRival):
    """Σ_t L_t + λ1 ‖W‖² + λ2 Σ_t ‖w_t − w̄‖²: every task is drawn to the mean task."""

    GRID: ClassVar[Grid] = {"coupling": (40.0, 6.0, 1.0, 0.0), "ridge": (3.0, 0.5, 0.1)}

    ridge: float = 0.2
    coupling: float = 1.0
    loss: Loss = "squared"

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        ridge, coupling = self.ridge * losses.problem.alpha, self.coupling * losses.problem.alpha
        self.penalties_ = {"ridge": ridge, "coupling": coupling}
        return (distance_from_mean(ridge, coupling),)


@dataclass(eq=False, repr=False)
class _WithOneWeight(ConvexRival):
    """The settings of a model with a single penalty."""

    # Strongest first: those fits are the quickest, and each starts the next.
    GRID: ClassVar[Grid] = {"strength": (12.0, 5.0, 2.5, 1.2, 0.6, 0.25)}

    strength: float = 1.0
    loss: Loss = "squared"


class MTFL(_WithOneWeight):
    """Σ_t L_t + γ ‖A‖²₂,₁ with W = UA and U orthogonal: the tasks share a few learnt features.

    The best U turns the penalty into γ ‖W‖_*², which is minimised directly.
    """

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        weight = self.strength * losses.squared_trace_norm_unit()
        self.penalties_ = {"shared": weight}
        return (squared_trace_norm(weight),)


class TraceNorm(_WithOneWeight):
    """Σ_t L_t + λ ‖W‖_*: W has low rank."""

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        weight = self.strength * losses.trace_norm_unit()
        self.penalties_ = {"shared": weight}
        return (trace_norm(weight),)


@dataclass(eq=False, repr=False)
class _WithOutlierTasks(ConvexRival):
    """The settings of a model whose W is a shared part plus a part for outlier tasks."""

    GRID: ClassVar[Grid] = {"outlier_cost": (1.5, 1.0), "strength": (6.0, 2.5, 1.0, 0.4)}

    strength: float = 1.0
    outlier_cost: float = 1.0
    loss: Loss = "squared"


class LRMTL(_WithOutlierTasks):
    """Σ_t L_t + λ1 ‖P‖_* + λ2 Σ_t ‖q_t‖ with W = P + Q: low rank, but for outlier tasks.

    `strength` scales both weights, and `outlier_cost` the second. `parts_` holds P and Q.
    """

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        shared = self.strength * losses.trace_norm_unit()
        outliers = self.strength * self.outlier_cost * losses.group_norm_unit(EACH_TASK)
        self.penalties_ = {"shared": shared, "outliers": outliers}
        return trace_norm(shared), group_norm(outliers, EACH_TASK)


class RobustMTFL(_WithOutlierTasks):
    """Σ_t L_t + λ1 Σ_k ‖P[k]‖ + λ2 Σ_t ‖q_t‖ with W = P + Q: few features, but for outlier tasks.

    `strength` scales both weights, and `outlier_cost` the second. `parts_` holds P and Q.
    """

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        shared = self.strength * losses.group_norm_unit(EACH_FEATURE)
        outliers = self.strength * self.outlier_cost * losses.group_norm_unit(EACH_TASK)
        self.penalties_ = {"shared": shared, "outliers": outliers}
        return group_norm(shared, EACH_FEATURE), group_norm(outliers, EACH_TASK)


@dataclass(eq=False, repr=False)
class SparseLowRank(ConvexRival):
    """Σ_t L_t + λ1 ‖P‖₁ + λ2 ‖Q‖_* with W = P + Q: low rank, but for a few single weights.

    `strength` scales both weights, and `sparse_cost` the first. `parts_` holds P and Q.
    """

    GRID: ClassVar[Grid] = {"sparse_cost": (2.0, 1.0), "strength": (6.0, 2.5, 1.0, 0.4)}

    strength: float = 1.0
    sparse_cost: float = 1.0
    loss: Loss = "squared"

    def _penalise(self, losses: TaskLosses) -> tuple[Shrink, ...]:
        sparse = self.strength * self.sparse_cost * losses.group_norm_unit(EACH_WEIGHT)
        shared = self.strength * losses.trace_norm_unit()
        self.penalties_ = {"sparse": sparse, "shared": shared}
        return group_norm(sparse, EACH_WEIGHT), trace_norm(shared)


# Each step's target moves with the other's result, so neither is worth solving exactly.
_STEPS_A_ROUND = 10


@dataclass(eq=False, repr=False)
class AMTL(LinearRival):
    """Σ_t (1 + μ Σ_s B_ts n̄ / n_t) L_t + λ ‖W − WB‖² + λ `ridge_share` ‖W‖², with B ≥ 0, B_tt = 0.

    μ is set so that a typical task starts to teach another when the cosine of their weights passes
    `selectivity`. The objective is not convex, so every fit starts from independent tasks.

    Attributes
    ----------
    transfer_ : (tasks, tasks) B; row s holds what task s gives to each of the others.
    """

    GRID: ClassVar[Grid] = {"selectivity": (0.6, 0.25), "strength": (20.0, 6.0, 1.5)}
    POSITIVE = ("strength",)

    strength: float = 1.0
    selectivity: float = 0.25
    _: KW_ONLY
    loss: Loss = "squared"
    ridge_share: float = 0.05
    max_iter: int = 200
    tol: float = 5e-3

    def _solve(self, losses: TaskLosses, monitor: Monitor) -> tuple[Floats, StopReason]:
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
