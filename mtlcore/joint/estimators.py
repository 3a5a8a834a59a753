"""`JointGP` and `AutoMultiTask`."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mtlcore.base.calibration import FewLabelsWarning, check_coverage, too_few_labels
from mtlcore.base.chunks import row_chunks, take_rows
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.losses import Loss, loss_of_each_task
from mtlcore.base.scaling import Scaling, cosines
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.tuning import with_groups
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.labels import Labels
from mtlcore.joint.blend import FROM_FEATURES, FROM_THE_ROW
from mtlcore.joint.part import Part, Recipe
from mtlcore.joint.process import MOST_CENTRES
from mtlcore.joint.rows import Table, fair_rows

MOST_TASKS_TOGETHER = 64
MOST_ROWS = 100_000
# A part holds its rows' features, and the inverse of each row's block of Ψ.
_MOST_FEATURE_CELLS = 20_000_000
_MOST_BLOCK_CELLS = 50_000_000

# A new feature is held to this many of its training ranges beyond either end.
_REACH = 1.0

_WORDS = {
    "process": "the joint process",
    "trees": "trees",
    "ridge": "ridge",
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
        progress: Progress = no_progress,
    ) -> Self:
        """Learn from features X (rows, features) and targets y (rows, tasks), with NaN in gaps.

        Rows with the same value in `groups` are held out together. `progress` is called with a
        stage's name and the share that is done, and may raise to cancel.
        """
        features, labels = self._validate_training(X, y)
        seed = check_random_state(self.random_state).randint(2**31)
        rng, labels = np.random.default_rng(seed), with_groups(labels, groups, seed)
        losses = loss_of_each_task(getattr(self, "loss", "squared"), labels.n_tasks)
        self._features, self._targets = Scaling.of_columns(features), Scaling.of_tasks(labels)
        low, high = features.min(axis=0), features.max(axis=0)
        self._ends = low - _REACH * (high - low), high + _REACH * (high - low)
        self._training: tuple[Floats, Labels] | None = features, labels
        groups_of_tasks, parts, is_sampled = self._group_tasks(labels, rng), [], False
        for number, tasks in enumerate(groups_of_tasks):
            own = self._scaling_of(tasks).apply_to_labels(labels.of_tasks(tasks.tolist()))
            rows = fair_rows(own, _most_rows(own, features.shape[1], len(groups_of_tasks)), rng)
            is_sampled |= len(rows) < len(own.labelled_rows)
            table = Table.of(self._features.apply(take_rows(features, rows)), own.on_rows(rows), rng)
            own_losses = tuple(losses[task] for task in tasks)
            recipe = Recipe(self._blends, self.shared, own_losses, labels.n_tasks)

            def report(name: str, done: float, number: int = number) -> None:
                progress(name, (number + done) / len(groups_of_tasks))

            parts.append((tasks, Part.fit(table, recipe, rng, report)))
        self._parts: list[tuple[Indices, Part]] = parts
        self.notes_ = self._notes(labels, is_sampled)
        return self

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
        return self._shaped(self.estimate(rows, self._validate_known(known, len(rows)))[0])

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
        return self._with_interval(rows, self._validate_known(known, len(rows)), coverage)[1:]

    def complete(self, coverage: float = 0.9) -> tuple[Floats, Floats, Floats]:
        """The training targets with their gaps filled.

        Returns
        -------
        values, lower, upper : each shaped like the training targets, as `predict` and
            `predict_interval` give them.
        """
        check_is_fitted(self)
        assert self._training is not None
        features, labels = self._training
        return self._with_interval(features, labels.to_dense(), coverage)

    def estimate(
        self,
        X: Floats,
        known: Floats | None = None,
        coverage: float = 0.9,
        progress: Progress = no_progress,
    ) -> tuple[Floats, Floats]:
        """Predictions and their intervals' half-widths, for arrays that need no checking."""
        values = np.tile(self._targets.mean, (len(X), 1))
        margins = np.full_like(values, np.inf)
        widest = max(len(tasks) for tasks, _ in self._parts)
        for rows in row_chunks(len(X), max(widest**2, X.shape[1], MOST_CENTRES), 2**22):
            progress("Predicting", rows.start / len(X))
            scaled = self._scaled(X[rows])
            given = np.full_like(values[rows], np.nan) if known is None else known[rows]
            for tasks, part in self._parts:
                scaling = self._scaling_of(tasks)
                means, halves = part.predict(scaled, scaling.apply(given[:, tasks]), coverage)
                values[rows, tasks] = scaling.invert(means)
                margins[rows, tasks] = halves * scaling.scale
            np.copyto(values[rows], given, where=~np.isnan(given))
            margins[rows][~np.isnan(given)] = 0
        return values, margins

    def _predict(self, X: Floats) -> Floats:
        return self.estimate(X)[0]

    def _with_interval(
        self, X: Floats, known: Floats | None, coverage: float
    ) -> tuple[Floats, Floats, Floats]:
        check_coverage(coverage)
        values, margins = self.estimate(X, known, coverage)
        if (unbounded := np.isinf(margins).any(axis=0)).any():
            names = [str(name) for name in self._names[unbounded]]
            warnings.warn(too_few_labels(names, coverage), FewLabelsWarning, stacklevel=3)
        lower, upper = values - margins, np.add(values, margins, out=margins)
        return self._shaped(values), self._shaped(lower), self._shaped(upper)

    def _scaled(self, X: Floats) -> Floats:
        return self._features.apply(X.clip(*self._ends))

    def _shaped(self, table: Floats) -> Floats:
        return table[:, 0] if self._single_output else table

    @property
    def _names(self) -> pd.Index:
        return pd.RangeIndex(self.n_tasks_) if self._task_names is None else self._task_names

    def _validate_known(self, known: Any, n_rows: int) -> Floats | None:
        if known is None:
            return None
        if isinstance(known, pd.DataFrame) and self._task_names is not None:
            if strangers := [str(name) for name in known if name not in self._task_names]:
                raise DataError(
                    f"known has columns that are not tasks: {quote_names(strangers)}. "
                    "Give it only columns that the training targets had."
                )
            known = known.reindex(columns=self._task_names)
        try:
            table = pd.DataFrame(known).to_numpy(np.float64, na_value=np.nan)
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

    def _scaling_of(self, tasks: Indices) -> Scaling:
        return Scaling(self._targets.mean[tasks], self._targets.scale[tasks])

    def _group_tasks(self, labels: Labels, rng: np.random.Generator) -> list[Indices]:
        """The tasks that have labels, in as few groups as fit, with correlated ones together."""
        tasks = np.flatnonzero(labels.counts)
        if len(tasks) <= MOST_TASKS_TOGETHER:
            return [tasks]
        sample = labels.on_rows(fair_rows(labels, 5000, rng)).to_dense()
        relatedness = np.abs(cosines(np.nan_to_num(self._targets.apply(sample))[:, tasks].T))
        distances = 1 - relatedness[np.triu_indices(len(tasks), 1)]
        ordered = tasks[leaves_list(linkage(distances, "average"))]
        n_groups = -(-len(tasks) // MOST_TASKS_TOGETHER)
        return [np.sort(group) for group in np.array_split(ordered, n_groups)]

    def _notes(self, labels: Labels, is_sampled: bool) -> list[str]:
        notes = []
        if len(self._parts) > 1:
            notes.append(
                f"To bound time and memory, the tasks are modelled in {len(self._parts)} sets of "
                "related ones, and learn only from their own set."
            )
        if is_sampled:
            n_rows = max(len(part.fingerprints) for _, part in self._parts)
            notes.append(
                f"To bound time and memory, a model learns from a sample of {n_rows:,} of the "
                f"{len(labels.labelled_rows):,} labelled rows. Every row is still predicted."
            )
        return notes


def _most_rows(labels: Labels, n_features: int, n_parts: int) -> int:
    block_cells = np.sum(np.bincount(labels.rows) ** 2) / len(labels.labelled_rows)
    return int(
        min(MOST_ROWS / n_parts, _MOST_FEATURE_CELLS / n_features, _MOST_BLOCK_CELLS / block_cells)
    )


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
        rows = (self._scaled(self._validate_rows(each)) for each in (A, B))
        return next(part for tasks, part in self._parts if task in tasks).process.kernel(*rows)

    def _covariance(self, name: str) -> Floats:
        check_is_fitted(self)
        matrix = np.eye(self.n_tasks_)
        for tasks, part in self._parts:
            matrix[np.ix_(tasks, tasks)] = getattr(part.process, name)
        return matrix * np.outer(self._targets.scale, self._targets.scale)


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
        weights, refined = np.full((self.n_tasks_, 6), np.nan), np.zeros(self.n_tasks_, dtype=bool)
        for tasks, part in self._parts:
            assert part.blend is not None
            weights[tasks, :3] = part.blend.weights
            weights[tasks, 3:] = part.blend.gap_weights if part.gap_errors else np.nan
            refined[tasks] = [each is not None for each in part.blend.refiners]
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
            sentences.append("It has no label, and gets the mean of all." if is_unlabelled else text)
        return sentences

    def describe(self) -> str:
        """A line for each task on what it uses, and then the notes."""
        lines = zip(self._names, self.describe_tasks(), strict=True)
        return "\n".join([*(f"Task {name!r}. {text}" for name, text in lines), *self.notes_])
