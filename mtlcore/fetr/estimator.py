"""The scikit-learn estimator for linear FETR."""

from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats, cosines
from mtlcore.base.errors import Auto, DataError, check_choice, check_count, check_number
from mtlcore.base.estimator import LinearMultiTaskRegressor
from mtlcore.base.parts import Linear, Part
from mtlcore.base.solving import Callback, Monitor, ReportsSolver
from mtlcore.fetr.objective import Objective, State
from mtlcore.fetr.problem import BOUND_RATIO, Problem
from mtlcore.fetr.solvers import solve_as_in_poster, solve_fast

Solver = Literal["auto", "closed_form", "cg", "sylvester"]

DEFAULT_RHO_FACTOR = 0.1


def resolve_bounds(lower: Auto, upper: Auto, default_lower: float) -> tuple[float, float]:
    if lower == "auto":
        lower = default_lower if upper == "auto" else min(default_lower, upper / BOUND_RATIO)
    if upper == "auto":
        upper = BOUND_RATIO * max(lower, default_lower)
    if lower > upper:
        raise DataError(
            f"The lower bound l = {lower:g} is above the upper bound u = {upper:g}. "
            "Lower l or raise u."
        )
    return lower, upper


class LearnsCovariances:
    """The matrices of an estimator that stores `state_`, built on demand as they can be large."""

    state_: State

    @property
    def weights_(self) -> Floats:
        """The weights W, as the objective sees them.

        Returns
        -------
        ndarray of shape (n_features, n_tasks)
            On z-scores, unless `standardize` is off. With `shared_mean` they are departures from
            the pooled fit, and a last row holds the intercepts if there are any. A network's
            features are the units of its last hidden layer.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> mtlcore.FETR().fit(data.X, data.Y).weights_.shape
        (6, 4)
        """
        return self.state_.W

    @property
    def feature_precision_(self) -> Floats:
        """The features' precision Σ1.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            A row for each row of `weights_`. Its eigenvalues lie between `lower_` and `upper_`.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> model = mtlcore.FETR(lower=1, upper=50).fit(data.X, data.Y)
        >>> float(np.linalg.eigvalsh(model.feature_precision_).max().round())
        50.0
        """
        return self.state_.features.to_dense()

    @property
    def task_precision_(self) -> Floats:
        """The tasks' precision Σ2.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            Its eigenvalues lie between `lower_` and `upper_`.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> model = mtlcore.FETR().fit(data.X, data.Y)
        >>> np.allclose(model.task_precision_ @ model.task_covariance_, np.eye(4))
        True
        """
        return self.state_.tasks.to_dense()

    @property
    def feature_covariance_(self) -> Floats:
        """The features' covariance, which is the inverse of Σ1.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            How the rows of `weights_` vary together. It is not the covariance of X.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> covariance = mtlcore.FETR().fit(data.X, data.Y).feature_covariance_
        >>> bool(covariance[0, 1] > covariance[0, 5])  # The same tasks rely on x1 and x2.
        True
        """
        return self.state_.features.inverse().to_dense()

    @property
    def task_covariance_(self) -> Floats:
        """The tasks' covariance, which is the inverse of Σ2.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            How the columns of `weights_` vary together. It is not the covariance of Y.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> covariance = mtlcore.FETR().fit(data.X, data.Y).task_covariance_
        >>> bool(covariance[0, 1] > covariance[0, 3])  # t1 and t2 are in one cluster.
        True
        """
        return self.state_.tasks.inverse().to_dense()

    @property
    def task_similarity_(self) -> Floats:
        """The cosines between the tasks' weights.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            From −1 to 1. It is a better basis for clusters than the covariance.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> similarity = mtlcore.FETR().fit(data.X, data.Y).task_similarity_
        >>> mtlcore.cluster_tasks(similarity).tolist()
        [0, 0, 1, 1]
        """
        return cosines(self.weights_.T)


class FETR(ReportsSolver, LearnsCovariances, LinearMultiTaskRegressor):
    """Linear models for all tasks, learned with a feature covariance and a task covariance.

    For d features and m tasks, FETR [1]_ minimises over the labelled cells::

        ‖Y − XW‖² + η‖W‖² + ρ tr(Σ1 W Σ2 Wᵀ) − ρ(m log|Σ1| + d log|Σ2|)

    The eigenvalues of the precisions Σ1 and Σ2 stay between two bounds. The loss is always squared,
    for ranking and yes/no targets too.

    Parameters
    ----------
    eta : float or "auto", default="auto"
        The ridge penalty η. "auto" is α, the best penalty of leave-one-out ridge.
    rho : float or "auto", default="auto"
        The weight ρ of the covariances; 0 is ridge. "auto" is a tenth of that ridge's error σ².
    lower, upper : float or "auto", default="auto"
        The bounds l and u on the eigenvalues of Σ1 and Σ2. With both "auto", l is at least √max(d,
        m) / 2, and u is 30 l.
    solver : {"auto", "closed_form", "cg", "sylvester"}, default="auto"
        "auto" is the fast solver, and the others are the poster's. "closed_form" takes at most
        2,500 weights. "sylvester" needs every task labelled on the same rows.
    standardize : bool, default=True
        Whether to scale the features and the targets to unit variance.
    fit_intercept : bool, default=True
        Whether each task has an intercept. Turn this and `standardize` off for the objective on the
        arrays as they are.
    shared_mean : bool, default=False
        For tasks that measure one quantity. It fits a pooled ridge first, and FETR to each task's
        departure from it, with the intercept as a last, penalised feature.
    max_iter : int, default=1000
        The most iterations that the solver may take.
    tol : float, default=1e-4
        The fast solver stops when W changes by less than this share. The poster's need a gradient
        below a hundredth of this share of its size at W = 0.

    Attributes
    ----------
    coef_ : ndarray of shape (n_tasks, n_features)
        The coefficients, in the data's units.
    intercept_ : ndarray of shape (n_tasks,)
        The intercepts, in the data's units.
    weights_, feature_covariance_, feature_precision_ : ndarray
        W, the inverse of Σ1, and Σ1.
    task_covariance_, task_precision_, task_similarity_ : ndarray of shape (n_tasks, n_tasks)
        The inverse of Σ2, Σ2, and the cosines between the tasks' weights.
    eta_, rho_, lower_, upper_ : float
        The values that were used.
    history_, n_iter_, converged_, stop_reason_ : DataFrame, int, bool, str
        How the solver fared.
    state_, report_ : object
        The solver's own records, from which the matrices and the history are read.
    n_features_in_, n_tasks_ : int
        The numbers of features and of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X was a DataFrame with text for names.

    See Also
    --------
    FETRNetwork : The same penalty on a network's last layer.

    References
    ----------
    .. [1] H. Zhao, O. Stretcu, A. Smola and G. Gordon, "Efficient Multitask Feature and
       Relationship Learning", poster.

    Examples
    --------
    >>> import mtlcore
    >>> data, truth = mtlcore.make_tasks(n_tasks=12, n_clusters=2)
    >>> X, Y = data.X, data.Y
    >>> model = mtlcore.FETR().fit(X[:25], Y[:25])
    >>> ridge = mtlcore.FETR(rho=0).fit(X[:25], Y[:25])
    >>> model.score(X[25:], Y[25:]) > ridge.score(X[25:], Y[25:])
    True
    >>> model.coef_.shape, model.task_covariance_.shape
    ((12, 15), (12, 12))
    """

    def __init__(
        self,
        eta: Auto = "auto",
        rho: Auto = "auto",
        lower: Auto = "auto",
        upper: Auto = "auto",
        solver: Solver = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        shared_mean: bool = False,
        *,
        max_iter: int = 1000,
        tol: float = 1e-4,
    ) -> None:
        self.eta = eta
        self.rho = rho
        self.lower = lower
        self.upper = upper
        self.solver = solver
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.shared_mean = shared_mean
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        """Learn the weights and both covariances.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        Y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            The targets, with NaN where there is no label.
        callback : callable, optional
            Called at the start and after each iteration. Its argument has the iteration's `number`,
            its `measures` as a dictionary, and `variables()`, which gives the matrices by name.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If a parameter is out of range, X and Y differ in rows, or Y has no label.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before it converges.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> steps = []
        >>> model = mtlcore.FETR().fit(data.X, data.Y, callback=steps.append)
        >>> sorted(steps[-1].variables())
        ['W', 'feature_covariance', 'task_covariance']
        """
        self._check_parameters()
        problem = Problem.prepare(
            *self._validate_training(X, Y),
            standardize=self.standardize,
            fit_intercept=self.fit_intercept,
            shared_mean=self.shared_mean,
        )
        return self._solve(problem, callback)

    def fit_prepared(self, problem: Problem, *, callback: Callback | None = None) -> Self:
        """Fit to data whose Gram matrices are already computed, as when a slider moves.

        Parameters
        ----------
        problem : mtlcore.fetr.problem.Problem
            The prepared data. Its own `standardize`, `fit_intercept` and `shared_mean` hold, so
            give the estimator the same.
        callback : callable, optional
            As in `fit`.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import mtlcore
        >>> from mtlcore.fetr.problem import Problem
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> problem = Problem.prepare(data.X.to_numpy(), data.labels)
        >>> weak, strong = (mtlcore.FETR(eta).fit_prepared(problem) for eta in (1, 100))
        >>> bool(abs(strong.coef_).sum() < abs(weak.coef_).sum())
        True
        """
        self._check_parameters()
        self.n_features_in_ = problem.n_features
        self.__dict__.pop("feature_names_in_", None)  # Those of an earlier `fit`.
        self._remember_tasks(problem.ridge_weights.shape[1])
        return self._solve(problem, callback)

    def _solve(self, problem: Problem, callback: Callback | None) -> Self:
        self.eta_ = problem.alpha if self.eta == "auto" else self.eta
        self.rho_ = DEFAULT_RHO_FACTOR * problem.noise if self.rho == "auto" else self.rho
        self.lower_, self.upper_ = resolve_bounds(self.lower, self.upper, problem.default_lower())
        # η = 0 is allowed, but collinear features need some penalty for W to be unique.
        least_eta = 1e-12 * (problem.grams.eigenvalues[-1] or 1.0)
        objective = Objective(
            problem.grams, max(self.eta_, least_eta), self.rho_, self.lower_, self.upper_
        )
        monitor = Monitor(callback)
        if self.solver == "auto":
            state, self.report_ = solve_fast(
                objective, monitor, max_iter=self.max_iter, tol=self.tol
            )
        else:
            state, self.report_ = solve_as_in_poster(
                objective, monitor, solver=self.solver, max_iter=self.max_iter, tol=self.tol / 100
            )
        self.report_.warn_unless_converged(
            "FETR's solver", "Raise max_iter, narrow the bounds, or use solver='auto'."
        )
        self.state_ = state.rotated(problem.grams.basis)
        self.coef_, self.intercept_ = problem.coefficients(self.weights_)
        pooled_coef, pooled_intercept = problem.coefficients(np.zeros_like(self.weights_))
        self._pooled = Linear(pooled_coef[:1].T, pooled_intercept[:1]) if self.shared_mean else None
        return self

    def as_part(self) -> Part:
        return Linear(self.coef_.T, self.intercept_, self._pooled)

    def _check_parameters(self) -> None:
        check_number("eta", self.eta, auto=True)
        check_number("rho", self.rho, auto=True)
        check_number("lower", self.lower, positive=True, auto=True)
        check_number("upper", self.upper, positive=True, auto=True)
        check_choice("solver", self.solver, get_args(Solver))
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol)
