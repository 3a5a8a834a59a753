"""The scikit-learn transformer that refines predictions."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.errors import check_choice, check_count, check_number
from mtlcore.base.labels import Scaling
from mtlcore.base.parts import Part
from mtlcore.base.solving import Callback, Monitor, Progress, ReportsSolver, no_progress
from mtlcore.fsic.criterion import (
    Fences,
    Kernels,
    Locations,
    among_all_tasks,
    check_kernel_parameters,
    measure,
    varying_columns,
)
from mtlcore.fsic.new_rows import FrozenRefiner, Refined, RowRefinement
from mtlcore.fsic.solvers import Objective, solve_admm, solve_directly

# Wider kernels are so nearly 1 everywhere that float32 loses their variation.
_WIDEST_FOR_FLOAT32 = 16


class OutlierWarning(UserWarning):
    """Rows with far outliers were set aside and are returned unrefined."""


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """For repeated fits, whose warnings are not about the model that the user gets."""
    with warnings.catch_warnings():
        for category in (ConvergenceWarning, OutlierWarning):
            warnings.simplefilter("ignore", category)
        yield


class FSICRefiner(ReportsSolver, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Refine any models' predictions by strengthening their dependence.

    For z-scored predictions S of T tasks on N rows, it finds the F that minimises [1]_::

        ‖F − S‖² / N + (−λ1 ‖Φ(F)‖² + λ2 ‖Φ(F)‖₁) / (T − 1)

    Pairs of tasks with Φ above λ2 / (2 λ1) are pulled together, and the others pushed apart. It
    needs no labels. Constant columns, and rows with a far outlier, come back unchanged.

    Parameters
    ----------
    lambda1 : float, default=0.3
        The reward λ1 for dependence. Too much collapses all tasks onto one.
    lambda2 : float, default=0.1
        The price λ2 that keeps dependence sparse.
    rho : float, default=10.0
        ADMM's penalty ρ [2]_, or its starting value if `adaptive_rho`. Above a `lambda1` of about
        0.7 the objective can have several minima, and ρ then decides which one is reached.
    width : float, default=4.0
        The kernel's width, as in `fsic_matrix`.
    locations : {"paired", "grid"}, default="paired"
        Which locations meet, as in `fsic_matrix`.
    solver : {"admm", "lbfgs"}, default="admm"
        The paper's ADMM, or L-BFGS on the objective directly.
    adaptive_rho : bool, default=True
        False holds ρ fixed, as the paper does. A large ρ then damps the result.
    max_iter : int, default=50
        The most iterations that the solver may take.
    n_locations : int, default=100
        The number of locations, as in `fsic_matrix`.
    max_rows : int or None, default=10000
        The solver sees a sample of at most this many rows, and the rest go through `transform`.
        None is for all rows.
    random_state : int or None, default=0
        The seed of that sample.

    Attributes
    ----------
    initial_fsic_, fsic_ : ndarray of shape (n_tasks, n_tasks)
        Φ before and after, at the same locations and widths.
    varying_ : ndarray of bool of shape (n_tasks,)
        Which columns are not constant.
    outlier_rows_ : ndarray of shape (n_outliers,)
        The positions of the rows that were set aside.
    history_, n_iter_, converged_, stop_reason_ : DataFrame, int, bool, str
        How the solver fared.
    report_ : object
        The solver's own record, from which those four are read.
    n_features_in_ : int
        The number of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_tasks,)
        The tasks' names, if X was a DataFrame with text for names.

    See Also
    --------
    fsic_matrix : The dependence Φ.
    FSICMultiTask : Fit the models too, and choose λ1 and λ2 on held-out labels.

    References
    ----------
    .. [1] Y. A. Mejjati, D. Cosker and K. I. Kim, "Multi-task Learning by Maximizing Statistical
       Dependence". The objective is its Eq. 13, with λ rescaled.
    .. [2] S. Boyd, N. Parikh, E. Chu, B. Peleato and J. Eckstein, "Distributed optimization and
       statistical learning via the alternating direction method of multipliers", Foundations and
       Trends in Machine Learning 3(1), 2010.

    Examples
    --------
    Four noisy predictions of one signal come closer to it.

    >>> import numpy as np
    >>> import mtlcore
    >>> rng = np.random.default_rng(0)
    >>> signal = rng.normal(size=(200, 1))
    >>> S = signal + 0.5 * rng.normal(size=(200, 4))
    >>> F = mtlcore.FSICRefiner().fit_transform(S)
    >>> bool(np.mean((F - signal) ** 2) < np.mean((S - signal) ** 2))
    True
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
        """Learn the refinement from predictions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_tasks)
            Each task's predictions on the same rows, with no gaps.
        y : object, optional
            Ignored.
        callback : callable, optional
            Called at the start and after each iteration, as in `FETR.fit`.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If a parameter is out of range, or a grid would be too large for so many tasks.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before it converges.
        OutlierWarning
            If rows with a far outlier are set aside.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> refiner = mtlcore.FSICRefiner().fit(data.Y)
        >>> bool(refiner.fsic_[0, 1] > refiner.initial_fsic_[0, 1])
        True
        """
        self._fit(X, callback)
        return self

    def fit_transform(
        self, X: ArrayLike, y: Any = None, *, callback: Callback | None = None
    ) -> Floats:
        """Learn the refinement, and refine these same predictions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_tasks)
            Each task's predictions on the same rows, with no gaps.
        y : object, optional
            Ignored.
        callback : callable, optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_tasks)
            The refined predictions, in their own units.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> F = mtlcore.FSICRefiner().fit_transform(data.Y)
        >>> bool(np.corrcoef(F.T)[0, 1] > np.corrcoef(data.Y.T)[0, 1])
        True
        """
        S, solved_rows, moves = self._fit(X, callback)
        rest = np.ones(len(S), dtype=bool)
        rest[solved_rows] = False
        F = S.copy()
        F[rest] = self.frozen().refine(S[rest])
        F[np.ix_(solved_rows, self.varying_)] += moves.T * self._scaling.scale
        return F

    def transform(self, X: ArrayLike, *, progress: Progress = no_progress) -> Floats:
        """Refine the same models' predictions on new rows, each row on its own.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_tasks)
            Predictions with the columns that `fit` had, and no gaps.
        progress : callable, optional
            Called with a stage's name and the share that is done. It may raise to cancel.

        Returns
        -------
        ndarray of shape (n_rows, n_tasks)
            The refined predictions, in their own units.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> mtlcore.FSICRefiner().fit(data.Y[:90]).transform(data.Y[90:]).shape
        (10, 4)
        """
        return self.refine(X, progress)

    def refine(self, X: ArrayLike, progress: Progress = no_progress) -> Floats:
        """Do as `transform` does, but give an array whatever `set_output` says.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_tasks)
            Predictions with the columns that `fit` had, and no gaps.
        progress : callable, optional
            Called with a stage's name and the share that is done. It may raise to cancel.

        Returns
        -------
        ndarray of shape (n_rows, n_tasks)
            The refined predictions, in their own units.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> refiner = mtlcore.FSICRefiner().set_output(transform="pandas").fit(data.Y)
        >>> type(refiner.refine(data.Y)).__name__
        'ndarray'
        """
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


def refined(inner: Part, refiners: Sequence[FSICRefiner | None]) -> Refined:
    """The part that refines another's predictions, given a fitted refiner or None for each task."""
    distinct = [each for each in dict.fromkeys(refiners) if each is not None]
    positions = [-1 if each is None else distinct.index(each) for each in refiners]
    return Refined(inner, [each.frozen() for each in distinct], np.array(positions, dtype=np.intp))
