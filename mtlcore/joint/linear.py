"""Ridge for each task, with a held-out prediction for every row."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.chunks import sample_rows
from mtlcore.base.solving import Progress
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import Labels
from mtlcore.joint.rows import Table
from mtlcore.learners.ridge import PENALTIES, RidgePath, best_penalties

# Multiplications for all tasks. Past this, each ridge sees a sample of its rows.
_MOST_WORK = 1e11


@dataclass(frozen=True, eq=False)
class Ridges:
    """Weights (features × tasks), intercepts, and held-out predictions (rows × tasks)."""

    weights: Floats
    intercepts: Floats
    held_out: Floats

    @classmethod
    def fit(cls, table: Table, n_all_tasks: int, progress: Progress) -> "Ridges":
        X, n_tasks, n_features = table.X, table.Y.shape[1], table.X.shape[1]
        fitted = cls(np.zeros((n_features, n_tasks)), np.zeros(n_tasks), np.zeros_like(table.Y))
        for rows, tasks, Y in Labels.from_dense(table.Y).blocks():
            progress("", tasks[0] / n_tasks)
            share = _MOST_WORK * len(tasks) / n_all_tasks / n_features
            kept = sample_rows(len(rows), int(max(share / n_features, np.sqrt(share))))
            rows, Y, own = rows[kept], Y[kept], X[rows[kept]]
            path = RidgePath(own, Y, rule=table.rule and table.rule.take(rows))
            penalties = best_penalties(path.loo_errors(PENALTIES), PENALTIES)[0]
            weights, intercepts = path.solve(penalties)
            fitted.weights[:, tasks], fitted.intercepts[tasks] = weights, intercepts
            fitted.held_out[:, tasks] = X @ weights + intercepts
            # The folds refit in the rows' own span, which is small where features are many.
            Z = (own - path.x_mean) @ path.basis
            for train, held_out in table.folds:
                is_in, is_out = np.isin(rows, train), np.isin(rows, held_out)
                predicted = np.zeros((is_out.sum(), len(tasks)))
                if is_in.any():
                    predicted = _refit(Z[is_in], Y[is_in], penalties, Z[is_out])
                fitted.held_out[np.ix_(rows[is_out], tasks)] = predicted
        return fitted

    def predict(self, X: Floats) -> Floats:
        return X @ self.weights + self.intercepts


def _refit(Z: Floats, Y: Floats, penalties: Floats, new: Floats) -> Floats:
    centre = Z.mean(axis=0)
    Z = Z - centre
    gram, cross = Z.T @ Z, Z.T @ Y
    weights = np.empty_like(cross)
    for penalty in np.unique(penalties):
        tasks = penalties == penalty
        weights[:, tasks] = np.linalg.solve(gram + penalty * np.eye(len(gram)), cross[:, tasks])
    return (new - centre) @ weights + Y.mean(axis=0)
