"""`JointGP` and `AutoMultiTask`."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mtlcore.base.calibration import FewLabelsWarning, too_few_labels
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.losses import Loss, loss_of_each_task
from mtlcore.base.parameters import check_share
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.tuning import with_groups
from mtlcore.data.arrays import Floats
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.labels import Labels
from mtlcore.joint.blend import FROM_FEATURES, FROM_THE_ROW
from mtlcore.joint.model import JointModel
from mtlcore.joint.part import Recipe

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
        """Learn from features X (rows, features) and targets y (rows, tasks), with NaN in gaps.

        Parameters
        ----------
        groups : (rows,) rows with the same value are held out together.
        together : (tasks,) tasks with the same value are always measured together, as the classes
            of one target are. The gaps in y show this too, where there are any.
        progress : is told a stage's name and the share that is done, and may raise to cancel.
        """
        features, labels = self._validate_training(X, y)
        seed = check_random_state(self.random_state).randint(2**31)
        losses = loss_of_each_task(getattr(self, "loss", "squared"), labels.n_tasks)
        columns = np.arange(labels.n_tasks) if together is None else np.asarray(together)
        if columns.shape != (labels.n_tasks,):
            raise DataError(f"together must have one value for each of the {labels.n_tasks} tasks.")
        recipe = Recipe(self._blends, self.shared, losses, columns, np.flatnonzero(labels.counts))
        labels, rng = with_groups(labels, groups, seed), np.random.default_rng(seed)
        self.model_ = JointModel.fit(features, labels, recipe, rng, progress)
        self._training = features, labels
        return self

    def restore(self, model: JointModel, X: Floats, labels: Labels) -> Self:
        """Take what an earlier `fit` made of these same rows."""
        self.model_, self._training = model, self._validate_training(X, labels)
        return self

    @property
    def notes_(self) -> list[str]:
        return self.model_.notes

    def predict(self, X: ArrayLike, known: ArrayLike | None = None) -> Floats:
        """Predict every task on every row.

        Parameters
        ----------
        X : (rows, features)
        known : (rows, tasks), the targets that each row has, with NaN elsewhere. They come back
            as they are. If this and the training targets are DataFrames, columns go by name, and
            may be left out.

        Returns
        -------
        (rows, tasks), or (rows,) if the targets were a vector. A task with two values gets a
        calibrated number between them, which for 0 and 1 is the probability of 1.
        """
        rows = self._validate_rows(X)
        return self._shaped(self._filled(rows, self._validate_known(known, X, len(rows)), 0.9)[0])

    def predict_interval(
        self, X: ArrayLike, known: ArrayLike | None = None, coverage: float = 0.9
    ) -> tuple[Floats, Floats]:
        """Intervals that hold about `coverage` of the true values, going by held-out errors.

        Returns
        -------
        lower, upper : shaped like `predict`'s result. Both equal a known value. A task with too
            few labels for the coverage gets infinite ends, and a `FewLabelsWarning`.
        """
        rows = self._validate_rows(X)
        return self._with_interval(rows, self._validate_known(known, X, len(rows)), coverage)[1:]

    def complete(self, coverage: float = 0.9) -> tuple[Floats, Floats, Floats]:
        """The training targets with their gaps filled.

        Returns
        -------
        values, lower, upper : each shaped like the training targets, as `predict` and
            `predict_interval` give them.
        """
        check_is_fitted(self)
        features, labels = self._training
        return self._with_interval(features, labels.to_dense(), coverage)

    def _predict(self, X: Floats) -> Floats:
        return self.model_.predict(X)[0]

    def _filled(self, X: Floats, known: Floats | None, coverage: float) -> tuple[Floats, Floats]:
        values, margins = self.model_.predict(X, known, coverage)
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

    On z-scores, cov(y_is, y_jt) = Ω_st k(x_i, x_j) + Ψ_st [i = j]. Ω is FETR's task covariance,
    on kernel features. Through Ψ, a row's measured targets tell about its missing ones.

    Parameters
    ----------
    random_state : seeds the samples of rows, the folds and the stochastic EM.
    shared : False keeps Ω and Ψ diagonal, so that the tasks share only the kernel's shape.

    Attributes
    ----------
    task_covariance_, noise_covariance_ : (tasks, tasks) Ω and Ψ, in the targets' units.
    notes_ : sentences on what was left out to bound time and memory, if anything was.

    Examples
    --------
    >>> import numpy as np
    >>> from mtlcore import JointGP
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(150, 2))
    >>> Y = X + rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 2))
    >>> model = JointGP(random_state=0).fit(X, Y)
    >>> bool(model.noise_covariance_[0, 1] > 0.5)
    True
    >>> model.predict([[0, 0]], known=[[2, np.nan]]).round()
    array([[2., 2.]])
    """

    _blends = False

    def __init__(self, random_state: int | None = None, *, shared: bool = True) -> None:
        self.random_state = random_state
        self.shared = shared

    @property
    def task_covariance_(self) -> Floats:
        return self._covariance("omega")

    @property
    def noise_covariance_(self) -> Floats:
        return self._covariance("psi")

    def kernel(self, A: ArrayLike, B: ArrayLike, task: int = 0) -> Floats:
        """The fitted k between the rows of A and of B. Up to 64 tasks have the same one."""
        rows = (self.model_.scaled(self._validate_rows(each)) for each in (A, B))
        return next(part for part in self.model_.parts if task in part.tasks).process.kernel(*rows)

    def _covariance(self, name: str) -> Floats:
        check_is_fitted(self)
        matrix = np.eye(self.n_tasks_)
        for part in self.model_.parts:
            matrix[np.ix_(part.tasks, part.tasks)] = getattr(part.process, name)
        return matrix * np.outer(self.model_.targets.scale, self.model_.targets.scale)


class AutoMultiTask(GapFiller):
    """For each task, a blend of `JointGP`, extra trees and ridge, weighted on held-out labels.

    FSIC refines the blend where held-out labels show a gain. A second blend predicts gaps, from
    the features and from the targets that the row has. There is nothing to tune.

    Parameters
    ----------
    random_state : seeds the samples of rows, the folds and the trees.
    loss : "squared" or "rank", or one for each task. On rank tasks FSIC must raise Kendall's τ.
    shared : False turns off all that the tasks share but the kernel's shape and the starting
        weights, and ignores `known`.

    Attributes
    ----------
    choices_ : a row a task: the weights of both blends, and whether FSIC refines it.
    notes_ : sentences on what was left out to bound time and memory, if anything was.

    Examples
    --------
    >>> import numpy as np
    >>> from mtlcore import AutoMultiTask
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(150, 2))
    >>> Y = X + rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 2))
    >>> Y[:40, 1] = np.nan
    >>> model = AutoMultiTask(random_state=0).fit(X, Y)
    >>> values, lower, upper = model.complete(coverage=0.9)
    >>> bool((upper - lower)[:40, 1].mean() < 1.5)
    True
    >>> print(model.describe())  # doctest: +ELLIPSIS
    Task 0. From the features: ...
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
        check_is_fitted(self)
        columns = [*FROM_FEATURES, *(f"gap_{name}" for name in FROM_THE_ROW)]
        weights = np.full((self.n_tasks_, len(columns)), np.nan)
        refined, n_first = np.zeros(self.n_tasks_, dtype=bool), len(FROM_FEATURES)
        for part in self.model_.parts:
            tasks = part.tasks
            assert part.blend is not None
            weights[tasks, :n_first] = part.blend.weights
            weights[tasks, n_first:] = part.blend.gap_weights if part.gap_errors else np.nan
            refined[tasks] = part.blend.refiner_of >= 0
        return pd.DataFrame(weights, self._names, columns).assign(fsic=refined)

    def describe_tasks(self) -> list[str]:
        """What each task uses, in words."""

        def shares(choice: pd.Series, names: dict[str, float], prefix: str = "") -> str:
            weights = sorted(((choice[prefix + name], name) for name in names), reverse=True)
            return ", ".join(f"{share:.0%} {_WORDS[name]}" for share, name in weights if share)

        sentences = []
        for _, choice in self.choices_.iterrows():
            text = f"From the features: {shares(choice, FROM_FEATURES)}"
            text += ", then refined by FSIC." if choice["fsic"] else "."
            if not np.isnan(choice["gap_process"]):
                text += f" Given a row's other targets: {shares(choice, FROM_THE_ROW, 'gap_')}."
            is_unlabelled = np.isnan(choice["process"])
            sentences.append(
                "It has no label, and gets the mean of all." if is_unlabelled else text
            )
        return sentences

    def describe(self) -> str:
        """A line for each task on what it uses, and then the notes."""
        lines = zip(self._names, self.describe_tasks(), strict=True)
        return "\n".join([*(f"Task {name!r}. {text}" for name, text in lines), *self.notes_])
