"""What every iterative solver reports."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Literal

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.arrays import Floats

StopReason = Literal["converged", "max_iter", "stalled"]
# By the `status` of SciPy's L-BFGS-B.
SCIPY_STOP_REASONS: tuple[StopReason, ...] = ("converged", "max_iter", "stalled")

# Told what is being done and the share that is finished. It may raise to cancel the work.
Progress = Callable[[str, float], None]


def no_progress(stage: str, done: float) -> None:
    """The `Progress` that reports nowhere."""


def part_of(progress: Progress, stage: str | None, number: int, n_parts: int) -> Progress:
    """The `Progress` of one of the equal parts of a longer work. None keeps its own names."""
    return lambda own, done: progress(
        own if stage is None else stage, (number + min(done, 1)) / n_parts
    )


@dataclass(frozen=True)
class Iteration:
    """What a callback is given after each iteration. Number 0 is the starting point.

    `variables` builds the solver's matrices by name, on demand, as some are large.
    """

    number: int
    measures: dict[str, float]
    variables: Callable[[], dict[str, Floats]]


Callback = Callable[[Iteration], None]


@dataclass(frozen=True, eq=False)
class SolverReport:
    """A solver's history, a row an iteration from the starting point, and why it stopped."""

    history: pd.DataFrame
    stop_reason: StopReason

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def describe(self) -> str:
        iterations = f"{self.n_iter} iteration{'' if self.n_iter == 1 else 's'}"
        return {
            "converged": f"converged in {iterations}",
            "max_iter": f"did not converge in {iterations}",
            "stalled": f"did not converge: it found no way down after {iterations}",
        }[self.stop_reason]

    def warn_unless_converged(self, solver: str, remedy: str) -> None:
        if not self.converged:
            warnings.warn(f"{solver} {self.describe()}. {remedy}", ConvergenceWarning, stacklevel=3)


@dataclass
class Monitor:
    """Records a solver's history and calls its callback, whose time is not counted."""

    callback: Callback | None = None
    _rows: list[dict[str, float]] = field(default_factory=list)
    _started: float = field(default_factory=perf_counter)

    def record(self, variables: Callable[[], dict[str, Floats]], **measures: float) -> None:
        paused = perf_counter()
        self._rows.append({**measures, "seconds": paused - self._started})
        if self.callback is not None:
            self.callback(Iteration(len(self._rows) - 1, self._rows[-1], variables))
        self._started += perf_counter() - paused

    def report(self, stop_reason: StopReason) -> SolverReport:
        return SolverReport(pd.DataFrame(self._rows).rename_axis("iteration"), stop_reason)


class ReportsSolver:
    """Gives an estimator that stores `report_` the usual fitted attributes."""

    report_: SolverReport

    @property
    def history_(self) -> pd.DataFrame:
        """The solver's measures at each iteration.

        Returns
        -------
        DataFrame with `n_iter_` + 1 rows
            Row 0 is the starting point. Every solver has `objective` and `seconds`. FETR's have
            `residual`, the gradient's norm as a share of that at W = 0. FSIC's have `stationarity`,
            the way still to go as a share of the way come, and ADMM adds `primal_residual` and
            `rho`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> objective = mtlcore.FETR().fit(data.X, data.Y).history_["objective"]
        >>> bool(objective.iloc[-1] < objective.iloc[0])
        True
        """
        return self.report_.history

    @property
    def n_iter_(self) -> int:
        """The number of iterations that the solver took.

        Returns
        -------
        int
            At most `max_iter`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> model = mtlcore.FETR().fit(data.X, data.Y)
        >>> model.n_iter_ == len(model.history_) - 1
        True
        """
        return self.report_.n_iter

    @property
    def converged_(self) -> bool:
        """Whether the solver met its stopping test.

        Returns
        -------
        bool
            If it is False, `fit` gave a `ConvergenceWarning`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> mtlcore.FETR().fit(data.X, data.Y).converged_
        True
        """
        return self.report_.converged

    @property
    def stop_reason_(self) -> StopReason:
        """Why the solver stopped.

        Returns
        -------
        {"converged", "max_iter", "stalled"}
            A solver has stalled if it finds no way down before it converges.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> mtlcore.FETR().fit(data.X, data.Y).stop_reason_
        'converged'
        """
        return self.report_.stop_reason
