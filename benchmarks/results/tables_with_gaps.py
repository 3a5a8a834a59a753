"""Public tables with labels hidden, and scikit-learn's answers on them."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR

from mtlcore import Dataset, load_dataset
from mtlcore.base.labels import Scaling
from mtlcore.base.stages import Work
from mtlcore.validation.experiment import prepare
from mtlcore.validation.splitters import SplitSettings

NAMED = ("foods", "enb", "rf1", "wq", "sarcos")
MULAN_TARGETS = {"atp1d": 6, "scpf": 3, "emotions": 6}


def load(name: str) -> Dataset:
    if name not in MULAN_TARGETS:
        return load_dataset(name)
    path = Path(os.environ["MTLCORE_TEST_FILES"], f"{name}.arff")
    return load_dataset(path, targets=-MULAN_TARGETS[name], plain=True)


@dataclass(frozen=True)
class Draw:
    """Training rows, of whose labels `Y` only `known` is shown, and new rows.

    X is z-scored. `unscaled` has the features of both sets of rows before that.
    """

    X: np.ndarray
    Y: np.ndarray
    known: np.ndarray
    X_new: np.ndarray
    Y_new: np.ndarray
    unscaled: np.ndarray | None = None

    @classmethod
    def of(cls, dataset: Dataset, seed: int, in_blocks: bool = False, most: int = 600) -> "Draw":
        """In blocks, a row loses the first half of its targets or the second, a third of the time
        each. Otherwise each label is lost with probability one half."""
        whole = prepare(Work(), dataset, SplitSettings("all", validation=0, test=0))
        rng, Y = np.random.default_rng(seed), whole.train.to_dense()
        n_train = min(most, int(0.7 * len(Y)))
        train, new = np.split(rng.permutation(len(Y))[: n_train + 2000], [n_train])
        X = Scaling.of_columns(whole.X[train]).apply(whole.X)
        hidden = rng.random(Y[train].shape) < 0.5
        if in_blocks:
            hidden = rng.integers(3, size=(n_train, 1)) == (2 * np.arange(Y.shape[1]) >= Y.shape[1])
        known, unscaled = np.where(hidden, np.nan, Y[train]), whole.X[np.append(train, new)]
        return cls(X[train], Y[train], known, X[new], Y[new], unscaled)

    @property
    def gaps(self) -> np.ndarray:
        """The hidden labels, with NaN elsewhere."""
        return np.where(np.isnan(self.known), self.Y, np.nan)

    def error(self, predicted: np.ndarray, truth: np.ndarray) -> float:
        """The mean over tasks of RMSE over the task's standard deviation."""
        spreads = np.nanstd(np.vstack([self.Y, self.Y_new]), axis=0)
        return float(np.mean(np.sqrt(np.nanmean((predicted - truth) ** 2, axis=0)) / spreads))


def peer_errors(
    draw: Draw, seed: int, with_gaps: bool = True
) -> tuple[dict[str, float], dict[str, float]]:
    """scikit-learn's errors on the gaps, and on any new rows."""
    spreads = np.nanstd(draw.known, axis=0)
    targets = Scaling(np.nanmean(draw.known, axis=0), np.where(spreads > 0, spreads, 1))
    known, trees = targets.apply(draw.known), ExtraTreesRegressor(random_state=seed)

    def imputed(model) -> float:
        imputer = IterativeImputer(model, skip_complete=True, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            filled = imputer.fit_transform(np.hstack([draw.X, known]))[:, -known.shape[1] :]
        return draw.error(targets.invert(filled), draw.gaps)

    def per_task(model) -> float:
        columns = [
            model.fit(draw.X[~np.isnan(y)], y[~np.isnan(y)]).predict(draw.X_new) for y in known.T
        ]
        return draw.error(targets.invert(np.column_stack(columns)), draw.Y_new)

    models = {"Ridge": RidgeCV(np.logspace(-3, 4, 15)), "SVR": SVR(), "Extra trees": trees}
    return (
        {"Imputer": imputed(None), "Imputer with trees": imputed(trees)} if with_gaps else {},
        {name: per_task(model) for name, model in models.items() if len(draw.X_new)},
    )
