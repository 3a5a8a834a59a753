"""`JointGP` and `AutoMultiTask`."""

import warnings
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError, check_share, quote_names
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.metrics import Loss, loss_of_each_task
from mtlcore.base.solving import Progress, no_progress
from mtlcore.models.joint.blend import FROM_FEATURES, FROM_THE_ROW
from mtlcore.models.joint.model import JointModel, Recipe
from mtlcore.models.joint.own_units import Warps
from mtlcore.validation.intervals import Doubt, FewLabelsWarning, too_few_labels
from mtlcore.validation.tuning import with_groups

_WORDS = {
    "process": "the joint process",
    "trees": "trees",
    "ridge": "ridge",
    "corrected": "the process corrected by trees",
    "errors": "the blend corrected by its errors on that row",
}


class GapFiller(MultiTaskRegressor):
    """An estimator that also predicts from the targets that a row already has."""

    _blends: ClassVar[bool]
    random_state: Any
    shared: bool

    def fit(
        self,
        X: ArrayLike,
        y: Any,
        groups: ArrayLike | None = None,
        *,
        together: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """Learn from the features and from targets with gaps.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            The targets, with NaN where there is no label.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value are held out together.
        together : array-like of shape (n_tasks,), optional
            Tasks with the same value are always measured together, as the classes of one target
            are. The gaps in y show this too, where there are any.
        progress : callable, optional
            Called with a stage's name and the share that is done. It may raise to cancel.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If the arguments' shapes do not agree, or y has no label.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> subjects = data.X.index // 3  # Three rows each
        >>> mtlcore.JointGP(random_state=0).fit(data.X, data.Y, groups=subjects).n_tasks_
        2
        """
        return self.fit_warped(X, y, groups, together, None, progress)

    def fit_warped(
        self, X: ArrayLike, y: Any, groups: ArrayLike | None, together: ArrayLike | None,
        warps: Warps | None, progress: Progress,
    ) -> Self:  # fmt: skip
        """`fit`, for a study that can say which scales it has put the columns on."""
        features, labels = self._validate_training(X, y)
        seed = check_random_state(self.random_state).randint(2**31)
        losses = loss_of_each_task(getattr(self, "loss", "squared"), labels.n_tasks)
        columns = np.arange(labels.n_tasks) if together is None else np.asarray(together)
        if columns.shape != (labels.n_tasks,):
            raise DataError(f"together must have one value for each of the {labels.n_tasks} tasks.")
        tasks = np.flatnonzero(labels.counts)
        recipe = Recipe(self._blends, self.shared, losses, columns, tasks, warps)
        labels, rng = with_groups(labels, groups, seed), np.random.default_rng(seed)
        self.model_ = JointModel.fit(features, labels, recipe, rng, progress)
        # For `complete`. Copies, since the caller may go on to change what it gave.
        self._training = features.copy(), deepcopy(labels)
        return self

    @property
    def notes_(self) -> list[str]:
        """What was left out to bound time and memory.

        Returns
        -------
        list of str
            Sentences, or none if nothing was.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> mtlcore.JointGP(random_state=0).fit(data.X, data.Y).notes_
        []
        """
        return self.model_.notes

    def predict(self, X: ArrayLike, known: ArrayLike | None = None) -> Floats:
        """Predict every task on every row, from its features and any targets that it has.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        known : array-like of shape (n_rows, n_tasks), optional
            The targets that each row has, with NaN elsewhere. They come back as they are. If this
            and the training targets are DataFrames, columns go by name, and may be left out.

        Returns
        -------
        ndarray of shape (n_rows, n_tasks)
            The shape is (n_rows,) if the targets were a vector. A task with two values gets a
            calibrated number between them, which for 0 and 1 is the probability of 1.

        Raises
        ------
        DataError
            If `known` does not match the rows and the tasks, or holds text or infinity.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> model = mtlcore.JointGP(random_state=0).fit(data.X[:50], data.Y[:50])
        >>> filled = model.predict(data.X[50:], known=data.Y[50:][["t1"]])
        >>> filled.shape, filled[:, 0].tolist() == data.Y["t1"][50:].tolist()
        ((10, 2), True)
        """
        rows = self._validate_rows(X)
        return self._shaped(self._filled(rows, self._validate_known(known, X, len(rows)), 0.9)[0])

    def predict_interval(
        self, X: ArrayLike, known: ArrayLike | None = None, coverage: float = 0.9
    ) -> tuple[Floats, Floats]:
        """Give intervals around the predictions, sized by held-out errors.

        The coverage holds on average over rows like the labelled ones, and not for each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        known : array-like of shape (n_rows, n_tasks), optional
            The targets that each row has, as in `predict`. Both ends equal a known value.
        coverage : float, default=0.9
            The share of true values that the intervals should hold, between 0 and 1.

        Returns
        -------
        lower : ndarray of shape (n_rows, n_tasks)
            The lower ends, shaped like the result of `predict`.
        upper : ndarray of shape (n_rows, n_tasks)
            The upper ends.

        Warns
        -----
        FewLabelsWarning
            If a task has too few labels for the coverage. Its ends are then infinite.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3)
        >>> model = mtlcore.JointGP(random_state=0).fit(data.X[:150], data.Y[:150])
        >>> lower, upper = model.predict_interval(data.X[150:], coverage=0.8)
        >>> truth = data.Y[150:].to_numpy()
        >>> bool(0.7 < ((lower < truth) & (truth < upper)).mean() < 0.9)
        True
        """
        rows = self._validate_rows(X)
        return self._with_interval(rows, self._validate_known(known, X, len(rows)), coverage)[1:]

    def complete(self, coverage: float = 0.9) -> tuple[Floats, Floats, Floats]:
        """Fill the gaps in the training targets, with intervals.

        Parameters
        ----------
        coverage : float, default=0.9
            The share of true values that the intervals should hold, between 0 and 1.

        Returns
        -------
        values : ndarray of shape (n_rows, n_tasks)
            The training targets with predictions in their gaps. The shape is (n_rows,) if they were
            a vector.
        lower, upper : ndarray of shape (n_rows, n_tasks)
            The intervals' ends, as in `predict_interval`. Both equal a measured value.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> Y = data.Y
        >>> Y.loc[0, "t2"] = None
        >>> values, lower, upper = mtlcore.JointGP(random_state=0).fit(data.X, Y).complete()
        >>> (lower < upper)[0].tolist()  # Only the gap is uncertain.
        [False, True]
        """
        check_is_fitted(self)
        features, labels = self._training
        return self._with_interval(features, labels.to_dense(), coverage)

    def as_part(self) -> JointModel:
        return self.model_

    def _filled(self, X: Floats, known: Floats | None, coverage: float) -> tuple[Floats, Floats]:
        values, doubts = self.model_.predict_given(X, known)
        margins = Doubt.margins(doubts, coverage, values.shape)[1]
        if (is_unlabelled := self._training[1].counts == 0).any():
            names = quote_names([str(name) for name in self._names[is_unlabelled]])
            message = f"Tasks with no label, which get the mean of all labels: {names}."
            warnings.warn(message, FewLabelsWarning, stacklevel=3)
        if known is not None:
            np.copyto(values, known, where=(is_known := ~np.isnan(known)))
            margins[is_known] = 0
        return values, margins

    def _with_interval(
        self, X: Floats, known: Floats | None, coverage: float
    ) -> tuple[Floats, Floats, Floats]:
        check_share("coverage", coverage)
        values, margins = self._filled(X, known, coverage)
        if (unbounded := np.isinf(margins).any(axis=0)).any():
            names = [str(name) for name in self._names[unbounded]]
            warnings.warn(too_few_labels(names, coverage), FewLabelsWarning, stacklevel=3)
        lower, upper = values - margins, np.add(values, margins, out=margins)
        return self._shaped(values), self._shaped(lower), self._shaped(upper)

    def _shaped(self, table: Floats) -> Floats:
        return table[:, 0] if self._single_output else table

    @property
    def _names(self) -> pd.Index:
        return pd.RangeIndex(self.n_tasks_) if self._task_names is None else self._task_names

    def _validate_known(self, known: Any, X: Any, n_rows: int) -> Floats | None:
        if known is None:
            return None
        is_indexed = isinstance(known, pd.DataFrame) and isinstance(X, pd.DataFrame)
        if is_indexed and not known.index.equals(X.index) and set(known.index) == set(X.index):
            raise DataError("known has the rows of X in another order. Pass known.loc[X.index].")
        if isinstance(known, pd.DataFrame) and self._task_names is not None:
            if strangers := [str(name) for name in known if name not in self._task_names]:
                raise DataError(
                    f"known has columns that are not tasks: {quote_names(strangers)}. "
                    "Give it only columns that the training targets had."
                )
            known = known.reindex(columns=self._task_names)
        try:
            table = pd.DataFrame(known).fillna(np.nan).to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"known must hold numbers, with NaN elsewhere: {error}.") from error
        if table.shape != (n_rows, self.n_tasks_):
            raise DataError(
                f"known has shape {table.shape}. Give it a row for each row of X and a column for "
                f"each task, {(n_rows, self.n_tasks_)}, with NaN where nothing is measured."
            )
        if np.isinf(table).any():
            raise DataError("known holds infinite values. Put NaN where nothing is measured.")
        return table


class JointGP(GapFiller):
    """A Gaussian process whose tasks share both what the features explain and their noise.

    On z-scores, for rows i and j and tasks s and t::

        cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]

    Ω is a task covariance on kernel features, as in [1]_. Ψ is the covariance of the noise within a
    row, as in [2]_. Through Ψ, a row's measured targets tell about its missing ones.

    Parameters
    ----------
    random_state : int or None, default=None
        The seed of the samples of rows, the folds and the stochastic EM.
    shared : bool, default=True
        False keeps Ω and Ψ diagonal, so that the tasks share only the kernel's shape.

    Attributes
    ----------
    task_covariance_, noise_covariance_ : ndarray of shape (n_tasks, n_tasks)
        Ω and Ψ, in the targets' units.
    notes_ : list of str
        What was left out to bound time and memory.
    model_ : object
        The fitted arrays.
    n_features_in_, n_tasks_ : int
        The numbers of features and of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X was a DataFrame with text for names.

    See Also
    --------
    AutoMultiTask : A blend of this process with trees and ridge.

    References
    ----------
    .. [1] E. V. Bonilla, K. M. Chai and C. Williams, "Multi-task Gaussian process prediction",
       NIPS, 2008.
    .. [2] B. Rakitsch, C. Lippert, K. Borgwardt and O. Stegle, "It is all in the noise: Efficient
       multi-task Gaussian process inference with structured residuals", NIPS, 2013.

    Examples
    --------
    Two targets share their noise, so measuring one tells about the other.

    >>> import numpy as np
    >>> import mtlcore
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(150, 2))
    >>> Y = X + rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 2))
    >>> model = mtlcore.JointGP(random_state=0).fit(X, Y)
    >>> model.predict([[0, 0]], known=[[2, np.nan]]).round()
    array([[2., 2.]])
    """

    _blends = False

    def __init__(self, random_state: int | None = None, *, shared: bool = True) -> None:
        self.random_state = random_state
        self.shared = shared

    @property
    def task_covariance_(self) -> Floats:
        """The covariance Ω of what the features explain.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            In the targets' units. Beyond 64 tasks, it is 0 between sets that are modelled apart.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> model = mtlcore.JointGP(random_state=0).fit(data.X, data.Y)
        >>> bool(model.task_covariance_[0, 1] > 0)
        True
        """
        return self._covariance("omega")

    @property
    def noise_covariance_(self) -> Floats:
        """The covariance Ψ of the noise within a row.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            In the targets' units. Beyond 64 tasks, it is 0 between sets that are modelled apart.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(150, 2))
        >>> Y = X + rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 2))
        >>> bool(mtlcore.JointGP(random_state=0).fit(X, Y).noise_covariance_[0, 1] > 0.5)
        True
        """
        return self._covariance("psi")

    def kernel(self, A: ArrayLike, B: ArrayLike, task: int = 0) -> Floats:
        """Evaluate the fitted kernel k between two sets of rows.

        Parameters
        ----------
        A : array-like of shape (n_rows_a, n_features)
            Features, in the data's units.
        B : array-like of shape (n_rows_b, n_features)
            The other rows' features.
        task : int, default=0
            The position of the task whose kernel it is. Up to 64 tasks have the same one.

        Returns
        -------
        ndarray of shape (n_rows_a, n_rows_b)
            The kernel's values.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> model = mtlcore.JointGP(random_state=0).fit(data.X, data.Y)
        >>> model.kernel(data.X[:3], data.X[:5]).shape
        (3, 5)
        """
        rows = [self._validate_rows(each) for each in (A, B)]
        for each in self.model_.sets:
            if task in each.tasks:
                return each.process.kernel(*map(self.model_.scaled, rows))
        raise DataError(f"task must be the position of a task that has labels, not {task!r}.")

    def _covariance(self, name: str) -> Floats:
        check_is_fitted(self)
        matrix = np.eye(self.n_tasks_)
        for each in self.model_.sets:
            matrix[np.ix_(each.tasks, each.tasks)] = getattr(each.process, name)
        return matrix * np.outer(self.model_.targets.scale, self.model_.targets.scale)


class AutoMultiTask(GapFiller):
    """For each task, a blend of `JointGP`, extra trees and ridge, weighted on held-out labels.

    FSIC [1]_ refines the blend where held-out labels show a gain. A second blend predicts gaps,
    from the features and from the targets that the row has. The trees are those of [2]_. There is
    nothing to tune.

    Parameters
    ----------
    random_state : int or None, default=None
        The seed of the samples of rows, the folds and the trees.
    loss : {"squared", "rank"} or sequence of those, default="squared"
        For all tasks, or for each. On rank tasks FSIC must raise Kendall's τ.
    shared : bool, default=True
        False turns off all that the tasks share but the kernel's shape and the starting weights.
        The values in `known` then predict nothing.

    Attributes
    ----------
    choices_ : DataFrame with n_tasks rows
        Each task's weights in both blends, and whether FSIC refines it.
    notes_ : list of str
        What was left out to bound time and memory.
    model_ : object
        The fitted arrays.
    n_features_in_, n_tasks_ : int
        The numbers of features and of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X was a DataFrame with text for names.

    See Also
    --------
    JointGP : The process alone.
    run_study : The same blend for a table with text, classes, dates or log scales.

    References
    ----------
    .. [1] Y. A. Mejjati, D. Cosker and K. I. Kim, "Multi-task Learning by Maximizing Statistical
       Dependence".
    .. [2] P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning
       63(1), 2006.

    Examples
    --------
    Two targets share their noise, so a gap is known far better than a new row.

    >>> import numpy as np
    >>> import mtlcore
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(150, 2))
    >>> Y = X + rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 2))
    >>> Y[:40, 1] = np.nan
    >>> model = mtlcore.AutoMultiTask(random_state=0).fit(X, Y)
    >>> values, lower, upper = model.complete(coverage=0.9)
    >>> bool((upper - lower)[:40, 1].mean() < 1.5)
    True
    >>> lower, upper = model.predict_interval(rng.normal(size=(40, 2)))
    >>> bool((upper - lower)[:, 1].mean() > 2.5)
    True
    """

    _blends = True

    def __init__(
        self, random_state: int | None = None, *, loss: Loss = "squared", shared: bool = True
    ) -> None:
        self.random_state = random_state
        self.loss = loss
        self.shared = shared

    @property
    def choices_(self) -> pd.DataFrame:
        """Each task's weights in both blends, and whether FSIC refines it.

        Returns
        -------
        DataFrame with n_tasks rows
            The weights `process`, `ridge`, `trees` and `corrected` are for predictions from the
            features, and sum to 1. So do `gap_process`, `gap_errors` and `gap_trees`, for gaps;
            they are NaN if there is no such blend. The last column is `fsic`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> choices = mtlcore.AutoMultiTask(random_state=0).fit(data.X, data.Y).choices_
        >>> choices[["process", "ridge", "trees", "corrected"]].sum(axis=1).round(3).to_dict()
        {'t1': 1.0, 't2': 1.0}
        """
        check_is_fitted(self)
        columns = [*FROM_FEATURES, *(f"gap_{name}" for name in FROM_THE_ROW)]
        weights = np.full((self.n_tasks_, len(columns)), np.nan)
        refined, n_first = np.zeros(self.n_tasks_, dtype=bool), len(FROM_FEATURES)
        for each in self.model_.sets:
            tasks = each.tasks
            assert each.blend is not None
            weights[tasks, :n_first] = each.blend.weights
            weights[tasks, n_first:] = each.gap_blend.weights if each.gap_blend else np.nan
            refined[tasks] = each.refinement.refiner_of >= 0 if each.refinement else False
        return pd.DataFrame(weights, self._names, columns).assign(fsic=refined)

    def describe_tasks(self) -> list[str]:
        """Say in words what each task uses.

        Returns
        -------
        list of str of length n_tasks
            Each row of `choices_`, as sentences.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> mtlcore.AutoMultiTask(random_state=0).fit(data.X, data.Y).describe_tasks()[0]
        "From the features: ... Given a row's other targets: ..."
        """

        def shares(choice: pd.Series, names: dict[str, float], prefix: str = "") -> str:
            weights = sorted(((choice[prefix + name], name) for name in names), reverse=True)
            return ", ".join(f"{share:.0%} {_WORDS[name]}" for share, name in weights if share)

        sentences, in_own_units = [], np.zeros((2, self.n_tasks_))
        for each in self.model_.sets:
            in_own_units[:, each.tasks] = each.twin[0].weights if each.twin else 0
        for (_, choice), (new, gap) in zip(self.choices_.iterrows(), in_own_units.T, strict=True):
            text = f"From the features: {shares(choice, FROM_FEATURES)}"
            text += ", then refined by FSIC." if choice["fsic"] else "."
            if not np.isnan(choice["gap_process"]):
                text += f" Given a row's other targets: {shares(choice, FROM_THE_ROW, 'gap_')}."
            if new or gap:
                text += (
                    f" The same blend in the columns' own units then has a weight of {new:.0%} "
                    f"for new rows, and of {gap:.0%} for gaps."
                )
            is_unlabelled = np.isnan(choice["process"])
            sentences.append(
                "It has no label, and gets the mean of all." if is_unlabelled else text
            )
        return sentences

    def describe(self) -> str:
        """Say in words what the model is.

        Returns
        -------
        str
            A line for each task on what it uses, and then the notes.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> print(mtlcore.AutoMultiTask(random_state=0).fit(data.X, data.Y).describe())
        Task 't1'. From the features: ...
        Task 't2'. From the features: ...
        """
        lines = zip(self._names, self.describe_tasks(), strict=True)
        return "\n".join([*(f"Task {name!r}. {text}" for name, text in lines), *self.notes_])
