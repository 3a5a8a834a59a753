"""The poster's three solvers, and the fast one."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import solve, solve_sylvester

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError
from mtlcore.base.solving import Monitor, SolverReport
from mtlcore.fetr.objective import (
    Objective,
    Precision,
    SharedGrams,
    State,
    best_precision,
    joint_precisions,
)

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    apply: Operator,
    target: Floats,
    start: Floats,
    *,
    max_steps: int,
    reduction: float,
    precondition: Operator = np.copy,
) -> Floats:
    """Approach apply(W) = target until the residual has shrunk by `reduction`.

    Every step lowers the underlying quadratic, so stopping early never raises an objective.
    SciPy's works on flat vectors, and its wrapping costs more than these small products do.
    """
    W, residual = start.copy(), target - apply(start)
    direction = precondition(residual)
    energy = np.vdot(residual, direction)
    enough = max(reduction**2 * energy, 0)
    for _ in range(max_steps):
        if energy <= enough:
            break
        image = apply(direction)
        if (curvature := np.vdot(direction, image)) <= 0:
            break
        W += energy / curvature * direction
        residual -= energy / curvature * image
        preconditioned = precondition(residual)
        previous, energy = energy, np.vdot(residual, preconditioned)
        direction = preconditioned + energy / previous * direction
    return W


MOST_CLOSED_FORM_WEIGHTS = 2500


def closed_form_step(objective: Objective, state: State) -> Floats:
    """vec(W) = (diag(G_t) + ηI + ρ Σ2 ⊗ Σ1)⁻¹ vec(C)."""
    d, m = state.W.shape
    system = objective.rho * np.kron(state.tasks.to_dense(), state.features.to_dense())
    blocks, tasks = system.reshape(m, d, m, d), np.arange(m)
    for feature, unit in enumerate(np.eye(d)):
        probe = np.outer(unit, np.ones(m))
        blocks[tasks, :, tasks, feature] += (objective.grams.apply(probe) + objective.eta * probe).T
    return solve(system, objective.grams.cross.T.ravel(), assume_a="pos").reshape(m, d).T


def conjugate_gradient_step(objective: Objective, state: State) -> Floats:
    curvature = partial(objective.curvature, state)
    return conjugate_gradients(
        curvature, objective.grams.cross, state.W, max_steps=1000, reduction=1e-3
    )


def sylvester_step(objective: Objective, state: State) -> Floats:
    """Σ1⁻¹(G + ηI) W + W ρΣ2 = Σ1⁻¹C, by Bartels and Stewart's method."""
    covariance = state.features.inverse().to_dense()
    return solve_sylvester(
        covariance * (objective.grams.eigenvalues + objective.eta),
        objective.rho * state.tasks.to_dense(),
        covariance @ objective.grams.cross,
    )


W_STEPS: dict[str, Callable[[Objective, State], Floats]] = {
    "closed_form": closed_form_step,
    "cg": conjugate_gradient_step,
    "sylvester": sylvester_step,
}


def solve_as_in_poster(
    objective: Objective, monitor: Monitor, *, solver: str, max_iter: int, tol: float
) -> tuple[State, SolverReport]:
    check_suitable(objective, solver)
    d, m = objective.grams.cross.shape
    start, bounds = objective.starting_eigenvalue, (objective.lower, objective.upper)
    state = State(np.zeros((d, m)), Precision.isotropic(d, start), Precision.isotropic(m, start))
    value = objective.value(state)
    objective.record(monitor, state, value)
    for _ in range(max_iter):
        W = W_STEPS[solver](objective, state)
        features = best_precision(W, state.tasks, *bounds)
        state = State(W, features, best_precision(W.T, features, *bounds))
        previous, value = value, objective.value(state)
        # W's gradient can vanish while the two Σ still trade scale, which only the value shows.
        settled = previous - value <= tol * objective.grams.label_energy
        if objective.record(monitor, state, value) < tol and settled:
            return state, monitor.report("converged")
    return state, monitor.report("max_iter")


def why_unable(solver: str, *, has_same_rows: bool, n_weights: int) -> str | None:
    if solver == "sylvester" and not has_same_rows:
        return "The Sylvester solver needs every task to be labelled on the same rows."
    if solver == "closed_form" and n_weights > MOST_CLOSED_FORM_WEIGHTS:
        return (
            f"The closed form would solve for {n_weights:,} weights at once, and its limit is "
            f"{MOST_CLOSED_FORM_WEIGHTS:,}."
        )
    return None


def check_suitable(objective: Objective, solver: str) -> None:
    grams = objective.grams
    has_same_rows = isinstance(grams, SharedGrams)
    if reason := why_unable(solver, has_same_rows=has_same_rows, n_weights=grams.cross.size):
        raise DataError(f"{reason} Use the solver 'auto' or 'cg'.")


# With both Σ at their best, the penalty depends on W's singular values alone. It then has two
# quadratic upper bounds that touch it at W, one from each side, and each is easy to minimise.


_ANDERSON_DEPTH = 5
_CG_STEPS = 8


def solve_fast(
    objective: Objective, monitor: Monitor, *, max_iter: int, tol: float
) -> tuple[State, SolverReport]:
    state = _complete(objective, _starting_ridge(objective))
    objective.record(monitor, state, objective.value(state))
    anderson = _Anderson()
    for _ in range(max_iter):
        previous = state.W
        state = _complete(objective, _feature_side_step(objective, state))
        state = _complete(objective, _task_side_step(objective, state))
        value = objective.value(state)
        if (guess := anderson.extrapolate(previous, state.W)) is not None:
            candidate = _complete(objective, guess)
            if (candidate_value := objective.value(candidate)) < value:
                state, value = candidate, candidate_value
        objective.record(monitor, state, value)
        if np.linalg.norm(state.W - previous) <= tol * np.linalg.norm(state.W):
            return state, monitor.report("converged")
    return state, monitor.report("max_iter")


def _complete(objective: Objective, W: Floats) -> State:
    return State(W, *joint_precisions(W, objective.lower, objective.upper))


def _starting_ridge(objective: Objective) -> Floats:
    """The poster's first W step. A start at zero would stay near zero."""
    penalty = objective.rho * objective.starting_eigenvalue**2
    diagonal = objective.grams.eigenvalues[:, None] + objective.eta + penalty
    zeros = np.zeros_like(objective.grams.cross)
    return _solve(objective, lambda W: penalty * W, lambda R: R / diagonal, zeros, max_steps=200)


def _feature_side_step(objective: Objective, state: State) -> Floats:
    """(G + ηI) W + ρ P W = C, where P has eigenvalues p on U and u² elsewhere (Woodbury)."""
    side = _product(state.features, state.tasks)
    kept = side.values < side.rest * (1 - 1e-9)
    U, p, ceiling = side.vectors[:, kept], side.values[kept], objective.rho * side.rest
    ridge = objective.grams.eigenvalues[:, None] + objective.eta
    e = 1 / (ridge + ceiling)
    eU = e * U
    # In this form nothing cancels, however far apart the bounds are.
    correction = ceiling * np.linalg.solve(U.T @ (ridge * eU) + np.diag(p / (side.rest - p)), eU.T)
    return _solve(
        objective,
        lambda W: objective.rho * side.times(W),
        lambda R: e * R + eU @ (correction @ R),
        state.W,
    )


def _task_side_step(objective: Objective, state: State) -> Floats:
    """(G + ηI) W + ρ W P = C, where P has eigenvalues p on V and u² elsewhere."""
    side = _product(state.tasks, state.features)
    ridge = objective.grams.eigenvalues[:, None] + objective.eta
    e = 1 / (ridge + objective.rho * side.rest)
    extra = 1 / (ridge + objective.rho * side.values) - e
    return _solve(
        objective,
        lambda W: objective.rho * side.times(W.T).T,
        lambda R: e * R + (R @ side.vectors * extra) @ side.vectors.T,
        state.W,
    )


def _product(side: Precision, other: Precision) -> Precision:
    return Precision(side.vectors, side.values * other.values, side.rest * other.rest)


def _solve(
    objective: Objective,
    penalty: Operator,
    solve_with_mean_gram: Operator,
    start: Floats,
    max_steps: int = _CG_STEPS,
) -> Floats:
    """Exact for shared rows. Otherwise the mean Gram matrix's solution preconditions CG."""
    grams = objective.grams
    if isinstance(grams, SharedGrams):
        return solve_with_mean_gram(grams.cross)
    return conjugate_gradients(
        lambda W: grams.apply(W) + objective.eta * W + penalty(W),
        grams.cross,
        start,
        max_steps=max_steps,
        reduction=1e-2 if start.any() else 1e-8,
        precondition=solve_with_mean_gram,
    )


class _Anderson:
    """Guesses a fixed point from the last few steps of an iteration."""

    def __init__(self) -> None:
        self._results: deque[Floats] = deque(maxlen=_ANDERSON_DEPTH + 1)
        self._steps: deque[Floats] = deque(maxlen=_ANDERSON_DEPTH + 1)

    def extrapolate(self, before: Floats, after: Floats) -> Floats | None:
        self._results.append(after.ravel())
        self._steps.append((after - before).ravel())
        if len(self._steps) < 2:
            return None
        changes = np.diff(np.array(self._steps), axis=0)
        mix = np.linalg.lstsq(changes @ changes.T, changes @ self._steps[-1], rcond=1e-12)[0]
        return after - (mix @ np.diff(np.array(self._results), axis=0)).reshape(after.shape)
