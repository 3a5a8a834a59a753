"""The scikit-learn transformer that refines predictions."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mtlcore.base.chunks import sample_rows
from mtlcore.base.parameters import check_choice, check_count, check_number
from mtlcore.base.scaling import Scaling
from mtlcore.base.solving import Callback, Monitor, Progress, ReportsSolver, no_progress
from mtlcore.data.arrays import Floats, Indices
from mtlcore.fsic.criterion import (
    among_all_tasks,
    check_kernel_parameters,
    measure,
    varying_columns,
)
from mtlcore.fsic.kernels import Kernels, Locations
from mtlcore.fsic.new_rows import FrozenRefiner, RowRefinement
from mtlcore.fsic.objective import Objective
from mtlcore.fsic.outliers import Fences
from mtlcore.fsic.solvers import solve_admm, solve_directly

# Wider kernels are so nearly 1 everywhere that float32 loses their variation.
_WIDEST_FOR_FLOAT32 = 16


class OutlierWarning(UserWarning):
    """Rows with far outliers were set aside and are returned unrefined."""


class FSICRefiner(ReportsSolver, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Refine any models' predictions S (rows × tasks) by strengthening their dependence.

    On z-scored columns it minimises ‖F − S‖² / N + (−λ1 ‖Φ(F)‖² + λ2 ‖Φ(F)‖₁) / (T − 1).
    Pairs of tasks with Φ above λ2 / (2 λ1) are pulled together, and the others pushed apart.
    It needs no labels. Constant columns, and rows with a far outlier, come back unchanged.

    Parameters
    ----------
    lambda1, lambda2 : the reward for dependence, and the price that keeps it sparse.
    rho : ADMM's penalty, or its starting value if `adaptive_rho`.
    width, locations, n_locations : as in `fsic_matrix`.
    solver : "admm", or "lbfgs" to minimise the objective directly.
    adaptive_rho : False holds ρ fixed, as the paper does; a large ρ then damps the result.
    max_rows : the solver sees a sample of at most this many rows, drawn by `random_state`,
        and the rest go through `transform`. None for all rows.

    Attributes
    ----------
    initial_fsic_, fsic_ : (tasks, tasks) Φ before and after, at the same locations and widths.
    varying_ : (tasks,) which columns are not constant.
    outlier_rows_ : the positions of the rows that were set aside.
    history_, n_iter_, converged_, stop_reason_ : how the solver fared.
    """

    def __init__(
        self,
        lambda1: float = 0.3,
        lambda2: float = 0.1,
        rho: float = 10.0,
        width: float = 4.0,
        locations: Locations = "paired",
        solver: Literal["admm", "lbfgs"] = "admm",
        adaptive_rho: bool = True,
        max_iter: int = 50,
        *,
        n_locations: int = 100,
        max_rows: int | None = 10_000,
        random_state: int | None = 0,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.rho = rho
        self.width = width
        self.locations = locations
        self.solver = solver
        self.adaptive_rho = adaptive_rho
        self.max_iter = max_iter
        self.n_locations = n_locations
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, *, callback: Callback | None = None) -> Self:
        """Learn the refinement from predictions X; `callback` gets every iteration."""
        self._fit(X, callback)
        return self

    def fit_transform(
        self, X: ArrayLike, y: Any = None, *, callback: Callback | None = None
    ) -> Floats:
        """Fit, and return the refined predictions in their own units."""
        S, solved_rows, moves = self._fit(X, callback)
        rest = np.ones(len(S), dtype=bool)
        rest[solved_rows] = False
        refined = S.copy()
        refined[rest] = self.frozen().refine(S[rest])
        refined[np.ix_(solved_rows, self.varying_)] += moves.T * self._scaling.scale
        return refined

    def transform(self, X: ArrayLike, *, progress: Progress = no_progress) -> Floats:
        """Refine the same models' predictions on new rows, each row on its own."""
        return self.refine(X, progress)

    def refine(self, X: ArrayLike, progress: Progress = no_progress) -> Floats:
        """`transform`, but always as an array, whatever scikit-learn's `set_config` says."""
        check_is_fitted(self)
        S = validate_data(self, X, dtype=np.float64, reset=False)
        return self.frozen().refine(S, progress)

    def frozen(self) -> FrozenRefiner:
        return FrozenRefiner(self._fences, self.varying_, self._scaling, self._row_refinement)

    def _fit(self, X: ArrayLike, callback: Callback | None) -> tuple[Floats, Indices, Floats]:
        """Return S, the rows that the solver saw, and how it moved their z-scores."""
        self._check_parameters()
        S = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        rows = self._choose_rows(S)
        self.varying_ = varying_columns(S[rows])
        sample = S[np.ix_(rows, self.varying_)]
        self._scaling = Scaling.of_columns(sample)
        Z = np.ascontiguousarray(self._scaling.apply(sample).T)
        return S, rows, self._solve(Z, Monitor(callback)) - Z

    def _choose_rows(self, S: Floats) -> Indices:
        rows = sample_rows(len(S), self.max_rows or len(S), self.random_state)
        self._fences = Fences.fit(S[rows])
        outside = self._fences.outside(S)
        self.outlier_rows_ = np.flatnonzero(outside)
        if outside.any():
            warnings.warn(
                f"{outside.sum()} of {len(S)} rows hold a far outlier and are left unrefined; "
                "outlier_rows_ lists them.",
                OutlierWarning,
                stacklevel=4,
            )
        return rows[~outside[rows]]

    def _solve(self, Z: Floats, monitor: Monitor) -> Floats:
        self._row_refinement: RowRefinement | None = None
        if len(Z) < 2:
            self.initial_fsic_ = self.fsic_ = np.eye(len(self.varying_))
            monitor.record(lambda: {"F": Z.T, "fsic": np.eye(len(Z))}, objective=0, stationarity=0)
            self.report_ = monitor.report("converged")
            return Z

        shape = (self.width, self.locations, self.n_locations)
        exact, coarse = Kernels.fit(Z, *shape), Kernels.fit(Z, *shape, coarse=True)
        dtype = np.float32 if self.width <= _WIDEST_FOR_FLOAT32 else np.float64
        objective = Objective(Z, coarse, self.lambda1, self.lambda2, dtype)
        if self.solver == "admm":
            point, self.report_ = solve_admm(
                objective,
                monitor,
                rho=self.rho,
                adaptive_rho=self.adaptive_rho,
                max_iter=self.max_iter,
            )
        else:
            point, self.report_ = solve_directly(objective, monitor, max_iter=self.max_iter)
        self.report_.warn_unless_converged(
            "FSIC's solver", "Raise max_iter, lower lambda1, or let rho adapt."
        )
        self.initial_fsic_ = among_all_tasks(measure(exact, Z), self.varying_)
        self.fsic_ = among_all_tasks(measure(exact, point.F), self.varying_)
        self._row_refinement = RowRefinement.freeze(objective, point, converged=self.converged_)
        return point.F

    def _check_parameters(self) -> None:
        check_number("lambda1", self.lambda1)
        check_number("lambda2", self.lambda2)
        check_number("rho", self.rho, positive=True)
        check_kernel_parameters(self.width, self.locations, self.n_locations)
        check_choice("solver", self.solver, ("admm", "lbfgs"))
        check_count("max_iter", self.max_iter)
        if self.max_rows is not None:
            check_count("max_rows", self.max_rows, least=2)
