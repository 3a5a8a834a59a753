"""The scikit-learn interface of every estimator that learns from masked labels."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import as_text
from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import masked_score
from mtlcore.base.parts import Linear, Part


class Explanation(NamedTuple):
    """What a method found besides its predictions, in a sentence and in full."""

    text: str
    table: pd.DataFrame


class MultiTaskRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`fit(X, Y)` takes Y as rows × tasks with NaN for no label, or as `Labels`.

    A subclass's `fit` calls `_validate_training` and sets `_part`, which makes all predictions.
    """

    _part: Part

    def as_part(self) -> Part:
        """The fitted model, which takes arrays and checks nothing."""
        return self._part

    def predict(self, X: ArrayLike) -> Floats:
        """Predict every task on every row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.

        Returns
        -------
        ndarray of shape (n_rows, n_tasks)
            Predictions in the targets' units. The shape is (n_rows,) if Y was a vector.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> mtlcore.FETR().fit(data.X, data.Y).predict(data.X[:5]).shape
        (5, 4)
        """
        rows = self._validate_rows(X)
        predictions = self.as_part().predict(rows)
        return predictions[:, 0] if self._single_output else predictions

    def predict_for(self, X: ArrayLike, tasks: ArrayLike) -> Floats:
        """Predict each row's own task, without a rows × tasks array.

        An unseen task gets the pooled fit where the estimator has one, and else the mean of the
        tasks' predictions. An unseen name gives a warning.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        tasks : array-like of shape (n_rows,)
            Each row's task, by name if Y was a DataFrame. Whole numbers are positions, unless some
            task is named by one.

        Returns
        -------
        ndarray of shape (n_rows,)
            One prediction a row.

        Raises
        ------
        DataError
            If `tasks` holds names and Y had none.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> model = mtlcore.FETR().fit(data.X, data.Y)
        >>> own = model.predict_for(data.X[:2], ["t4", "t1"])
        >>> np.allclose(own, model.predict(data.X)[[0, 1], [3, 0]])
        True
        """
        rows = self._validate_rows(X)
        check_consistent_length(rows, tasks)
        return self.as_part().predict_for(rows, self._task_positions(np.asarray(tasks)))

    def predict_cells(self, X: ArrayLike, cells: Labels) -> Floats:
        """Predict the cells that have labels, in the labels' order.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features of all rows of the labels' table.
        cells : `Labels`
            The cells to predict, such as `Dataset.labels`. Their values are not read.

        Returns
        -------
        ndarray of shape (n_labels,)
            One prediction a cell.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> predicted = mtlcore.FETR().fit(data.X, data.labels).predict_cells(data.X, data.labels)
        >>> (predicted - data.labels.values).shape
        (400,)
        """
        rows = cells.labelled_rows
        if len(rows) == 0:
            return np.empty(0)
        by_position = X.iloc if isinstance(X, pd.DataFrame) else np.asarray(X)
        if len(rows) == len(cells):
            features = self._validate_rows(by_position[cells.rows])
            return self.as_part().predict_for(features, cells.tasks)
        features = self._validate_rows(by_position[rows])
        return cells.pick(self.as_part().predict(features))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the mean over tasks of R² on each task's labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        y : array-like of shape (n_rows, n_tasks) or (n_rows,)
            The true values, with NaN where there is none. A task with under two is left out.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights.

        Returns
        -------
        float
            At most 1, which is perfect. Predicting each task's mean scores 0.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> model = mtlcore.FETR().fit(data.X[:50], data.Y[:50])
        >>> model.score(data.X[50:], data.Y[50:]) > 0.6
        True
        """
        return masked_score(y, self.predict(X), "r2", sample_weight)

    def _validate_training(self, X: ArrayLike, Y: Any) -> tuple[Floats, Labels]:
        if isinstance(Y, Labels):
            features, labels = validate_data(self, X, dtype=np.float64), Y
        else:
            gaps_allowed = {"ensure_2d": False, "ensure_all_finite": "allow-nan"}
            features, dense = validate_data(
                self,
                X,
                Y,
                validate_separately=({"dtype": np.float64}, {"dtype": np.float64, **gaps_allowed}),
            )
            labels = Labels.from_dense(dense.reshape(len(dense), -1))
        if len(features) != labels.shape[0]:
            raise DataError(
                f"X has {len(features)} rows and Y has {labels.shape[0]}. Give both the same "
                "rows, with NaN in Y where there is no label."
            )
        if len(labels) == 0:
            raise DataError("Y holds only NaN. Give at least one label.")
        self._remember_tasks(labels.n_tasks)
        self._single_output = not isinstance(Y, Labels) and dense.ndim == 1
        self._task_names = Y.columns if isinstance(Y, pd.DataFrame) else None
        return features, labels

    def _remember_tasks(self, n_tasks: int) -> None:
        self.n_tasks_, self._single_output, self._task_names = n_tasks, False, None

    def _validate_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _task_positions(self, tasks: Any) -> Indices:
        is_integer = np.issubdtype(tasks.dtype, np.integer)
        if self._task_names is not None:
            names, wanted = (as_text(pd.Series(each)) for each in (self._task_names, tasks))
            if not is_integer or names.str.fullmatch(r"-?\d+").any():
                positions = pd.Index(names).get_indexer(wanted)
                if (positions < 0).any():
                    unseen = quote_names(wanted[positions < 0].unique())
                    warnings.warn(f"Tasks that Y did not have: {unseen}.", stacklevel=3)
                return positions
        if not is_integer:
            raise DataError("Y had no column names, so give tasks as whole-number positions.")
        return np.where(tasks < self.n_tasks_, tasks.astype(np.intp), -1)


class LinearMultiTaskRegressor(MultiTaskRegressor):
    """Predicts from `coef_` (tasks × features) and `intercept_`, in the data's units."""

    coef_: Floats
    intercept_: Floats

    def as_part(self) -> Part:
        return Linear(self.coef_.T, self.intercept_)
