"""Pentina, Sharmanska and Lampert's curriculum: tasks learned one by one, in a chosen order."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import hmean

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import count
from mtlcore.base.estimator import Explanation
from mtlcore.base.metrics import Loss, ranked_pairs
from mtlcore.base.solving import Monitor, StopReason
from mtlcore.models.rivals.linear import Grid, LinearRival, TaskLosses
from mtlcore.models.rivals.proximal import Shrink, proximal_descent

_MOST_PAIRS = 2000
_MOST_NAMED = 20


@dataclass(eq=False, repr=False)
class Curriculum(LinearRival):
    """Each task in turn minimises L_t(w) + λ ‖w − v‖², where v is the solution before, or 0.

    The next is the one with the lowest bound on its error, which `docs/rivals.md` states.

    Attributes
    ----------
    order_ : the tasks' positions, the first learned first. A constant task has no place in it.
    history_ : the bound's two terms, `risk` and `distance`, at each place of that order.
    """

    GRID: ClassVar[Grid] = {"strength": (100.0, 40.0, 15.0, 6.0, 2.5, 1.0, 0.4, 0.1)}
    POSITIVE = ("strength",)

    strength: float = 1.0
    _: KW_ONLY
    loss: Loss = "squared"
    tol: float = 0.02

    def _solve(self, losses: TaskLosses, monitor: Monitor) -> tuple[Floats, StopReason]:
        weight = self.strength * losses.problem.alpha
        self.penalties_ = {"coupling": weight}
        if "pairs" not in losses.kept:
            tasks = np.flatnonzero(losses.varying).tolist()
            losses.kept["pairs"] = {task: _Pairs(losses, task) for task in tasks}
        remaining: dict[int, _Pairs] = dict(losses.kept["pairs"])
        root_labels = np.sqrt(hmean(losses.counts[losses.varying])) if remaining else 1.0

        trials, step = losses.problem.ridge_weights, losses.total().step
        W, previous, order = np.zeros_like(trials), np.zeros((len(trials), 1)), []
        stop_reason: StopReason = "converged"
        monitor.record(lambda: {"W": W}, risk=np.nan, distance=np.nan, done=0)
        while remaining:
            # The remaining tasks do not depend on each other, so one descent fits them all.
            is_open = np.isin(np.arange(self.n_tasks_), list(remaining))
            (trials,), step, reason = proximal_descent(
                replace(losses.total(is_open * 1.0), step=step),
                _distance_from(previous, weight),
                np.where(is_open, trials, previous)[None],
                max_iter=self.max_iter,
                tol=self.tol,
            )
            stop_reason = stop_reason if reason == "converged" else reason
            distances = np.sum((trials - previous) ** 2, axis=0) / (2 * root_labels)
            risks = {task: pairs.risk(trials[:, task]) for task, pairs in remaining.items()}
            order.append(task := min(risks, key=lambda each: risks[each] + distances[each]))
            del remaining[task]
            W[:, [task]] = previous = trials[:, [task]]
            done = len(order) / (len(order) + len(remaining))
            monitor.record(lambda: {"W": W}, risk=risks[task], distance=distances[task], done=done)
        self.order_: Indices = np.array(order, dtype=np.intp)
        return W, stop_reason

    def explain(self, task_names: Sequence[str]) -> Explanation:
        """The order, with the bound that chose each place."""
        names, steps = [task_names[task] for task in self.order_], self.history_.iloc[1:]
        table = pd.DataFrame(
            {
                "place": range(1, len(names) + 1),
                "task": names,
                "learns_from": ["", *names][:-1],
                "risk": steps["risk"].to_numpy(),
                "distance": steps["distance"].to_numpy(),
            }
        )
        if not names:
            return Explanation("No task's labels vary, so there is no order to learn in.", table)
        more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        n_constant = len(task_names) - len(names)
        text = (
            "Each task is drawn towards the one before it. The least risk of error, plus distance "
            "from that one, gave this order: "
            f"{' → '.join(names[:_MOST_NAMED])}{more}."
        )
        constant = f" It leaves out {count(n_constant, 'task')} whose labels do not vary."
        return Explanation(text + constant * bool(n_constant), table)


class _Pairs:
    """One task's pairs of rows whose labels differ, or a fixed sample of them."""

    def __init__(self, losses: TaskLosses, task: int) -> None:
        labels, self._X, self._scale = losses.labels, losses.X, losses.problem.features.scale
        cells = labels.task_slices()[task]
        pairs = labels.rows[cells][np.array(ranked_pairs(labels.values[cells], _MOST_PAIRS))]
        self._rows, self._ends = np.unique(pairs, return_inverse=True)
        lengths = np.linalg.norm((self._X[pairs[0]] - self._X[pairs[1]]) / self._scale, axis=1)
        # No weights can order two equal rows, which so count as a coin's toss.
        self._lengths = np.where(lengths > 0, lengths, np.inf)

    def risk(self, w: Floats) -> float:
        """The chance that weights drawn from N(w, I) misorder a pair: mean Φ(−wᵀδ / ‖δ‖)."""
        higher, lower = (self._X[self._rows] @ (w / self._scale))[self._ends]
        return float(np.mean(ndtr((lower - higher) / self._lengths)))


def _distance_from(centre: Floats, weight: float) -> Shrink:
    """weight Σ_t ‖w_t − centre‖²."""

    def shrink(V: Floats, step: float) -> tuple[Floats, float]:
        away = (V - centre) / (1 + 2 * step * weight)
        return centre + away, weight * float(np.vdot(away, away))

    return shrink
