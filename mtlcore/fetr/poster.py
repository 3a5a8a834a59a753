"""The poster's algorithm: a W step by one of three solvers, then the two Σ steps."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import solve, solve_sylvester

from mtlcore.base.solving import Monitor, SolverReport
from mtlcore.data.arrays import Floats
from mtlcore.data.errors import DataError
from mtlcore.fetr.conjugate_gradients import conjugate_gradients
from mtlcore.fetr.grams import SharedGrams
from mtlcore.fetr.objective import Objective, State
from mtlcore.fetr.precisions import Precision, best_precision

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
