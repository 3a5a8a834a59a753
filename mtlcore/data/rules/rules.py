"""The rules, and how predictions and their intervals are made to obey them.

They work on tables of values (rows × `Rules.columns`), each beside a table of variances. A cell
that is given has the variance 0. One that is NaN takes no part.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mtlcore.base.arrays import Floats, Mask, row_chunks

_MOST_STEPS = 25
# A cell that keeps less than this share of its variance follows from the others.
_DETERMINED = 1e-6


@dataclass(frozen=True)
class Equation:
    """Σ weight · cell = constant, or the same of the cells' logarithms.

    `slack` is the most by which rounding has made a row miss it. One that `is_exact` outranks
    those that hold only within rounding.
    """

    columns: tuple[str, ...]
    weights: tuple[float, ...]
    constant: float
    in_logs: bool
    slack: float
    is_exact: bool = False


@dataclass(frozen=True)
class Order:
    lower: str
    upper: str


@dataclass(frozen=True)
class Gate:
    """Where `column` reads as `value`, the target is blank, or else 0.

    `otherwise` is the column's commonest value where the target has another, and `n_rows` counts
    the rows in which the gate is closed.
    """

    column: str
    value: float
    otherwise: float
    target: str
    is_blank: bool
    n_rows: int = 0


@dataclass(frozen=True)
class Rules:
    """All that holds in a table.

    Attributes
    ----------
    bounds, spreads : for each column in a rule, its possible values and its standard deviation.
    """

    equations: tuple[Equation, ...] = ()
    orders: tuple[Order, ...] = ()
    gates: tuple[Gate, ...] = ()
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    spreads: dict[str, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.bounds)

    @property
    def columns(self) -> list[str]:
        return list(self.bounds)

    @cached_property
    def _weights(self) -> Floats:
        """(equations, columns)."""
        weights = np.zeros((len(self.equations), len(self.bounds)))
        for row, equation in zip(weights, self.equations, strict=True):
            row[list(map(self.columns.index, equation.columns))] = equation.weights
        return weights

    def obey(self, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The nearest values that obey the rules, where an uncertain cell moves most.

        Beside them is each cell's slack if the rules determine it, and else NaN. A cell that does
        not apply is NaN in both.
        """
        values, variances = values.copy(), np.where(np.isnan(values), 0, variances)
        slack = np.full_like(values, np.nan)
        for gate, target, is_closed in self.closed(np.where(variances > 0, np.nan, values)):
            is_gap = is_closed & (variances[:, target] > 0)
            values[is_gap, target] = slack[is_gap, target] = np.nan if gate.is_blank else 0.0
            variances[is_gap, target] = 0
        rows = np.flatnonzero((variances > 0).any(axis=1))
        for chunk in row_chunks(len(rows), values.shape[1] * (1 + len(self.equations))):
            own = rows[chunk]
            values[own], found = self._settle(values[own], variances[own])
            slack[own] = np.fmin(slack[own], found)
        return values, slack

    def closed(self, values: Floats) -> list[tuple[Gate, int, Mask]]:
        """Each gate, its target's position, and the rows in which it is closed."""
        place = self.columns.index
        return [
            (gate, place(gate.target), values[:, place(gate.column)] == gate.value)
            for gate in self.gates
        ]

    def _settle(self, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
        is_open = variances > 0
        low, high = self.limits(values, is_open)
        values = np.where(is_open, values.clip(low, high), values)
        slack, rows = self._project(values, variances)[1], np.arange(len(values))
        # What an equation determines outranks an order.
        variances = np.where(np.isnan(slack), variances, 1e6 * variances)
        for _ in range(_MOST_STEPS):
            moved = self._project(values[rows], variances[rows])[0]
            held = np.where(is_open[rows], moved.clip(low[rows], high[rows]), moved)
            # A cell that has reached its limit leaves the rest to the others.
            variances[rows] *= np.where(np.abs(held - moved) > 0, 1e-3, 1)
            self._put_in_order(held, np.where(np.isnan(slack[rows]), variances[rows], 0))
            is_moving = (np.abs(held - values[rows]) > 1e-12 * np.abs(held)).any(axis=1)
            values[rows] = held
            if not len(rows := rows[is_moving]):
                break
        return values, slack

    def _project(self, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """m + C Aᵀ (A C Aᵀ)⁺ (b − A m) for a diagonal C. A product counts by its tangent."""
        if not self.equations:
            return values.copy(), np.full_like(values, np.nan)
        A = np.zeros((len(values), *self._weights.shape))
        misses = np.zeros(A.shape[:2])
        for number, equation in enumerate(self.equations):
            own = np.flatnonzero(weights := self._weights[number])
            cells, slopes = values[:, own], np.ones((len(values), len(own)))
            if equation.in_logs:
                cells = np.where(cells > 0, cells, np.nan)
                cells, slopes = np.log(cells), 1 / cells
            missed = equation.constant - cells @ weights[own]
            is_usable = ~np.isnan(missed) & (variances[:, own] > 0).any(axis=1)
            misses[is_usable, number] = missed[is_usable]
            A[:, number, own] = np.where(is_usable[:, None], weights[own] * slopes, 0)
        CA = A * variances[:, None, :]
        system, diagonal = CA @ A.mT, np.arange(len(self.equations))
        sizes = system[:, diagonal, diagonal]
        give = np.where([each.is_exact for each in self.equations], 1e-12, 1e-8)
        system[:, diagonal, diagonal] = np.where(sizes > 0, sizes * (1 + give), 1)
        gains = np.linalg.solve(system, CA)
        steps = np.einsum("iec,ie->ic", gains, misses)
        in_products = self._weights[[each.in_logs for each in self.equations]].any(axis=0)
        steps = np.where(in_products & (values > 0), np.maximum(steps, -0.9 * values), steps)
        # Beside a far surer cell, an unsure one looks determined too. It nearly is.
        is_determined = np.einsum("iec,iec->ic", gains, A) > 1 - _DETERMINED
        slack = np.einsum("iec,e->ic", np.abs(gains), [each.slack for each in self.equations])
        return values + steps, np.where(is_determined, slack, np.nan)

    def _put_in_order(self, values: Floats, variances: Floats) -> None:
        """Two open cells in the wrong order meet, nearer to the surer one."""
        for lower, upper in self._pairs():
            total = variances[:, lower] + variances[:, upper]
            rows = (values[:, lower] > values[:, upper]) & (total > 0)
            share = variances[rows, lower] / total[rows]
            met = (1 - share) * values[rows, lower] + share * values[rows, upper]
            values[rows, lower] = values[rows, upper] = met

    def _pairs(self) -> list[tuple[int, int]]:
        place = self.columns.index
        return [(place(order.lower), place(order.upper)) for order in self.orders]

    def limits(self, values: Floats, is_open: Mask) -> tuple[Floats, Floats]:
        """The least and the most that each open cell can be, given its row's other cells."""
        is_given = ~is_open & ~np.isnan(values)
        least, most = np.array(list(self.bounds.values())).T
        low, high = np.where(is_given, values, least), np.where(is_given, values, most)
        for _ in range(2):
            for weights, equation in zip(self._weights, self.equations, strict=True):
                # A conversion leaves no freedom to narrow.
                if not equation.in_logs and len(equation.columns) > 2:
                    _narrow_by_sum(low, high, is_given, weights, equation)
            for lower, upper in self._pairs():
                high[:, lower] = high[:, upper].clip(low[:, lower], high[:, lower])
                low[:, upper] = low[:, lower].clip(low[:, upper], high[:, upper])
        return low, high

    def narrow(
        self, values: Floats, variances: Floats, lower: Floats, upper: Floats
    ) -> tuple[Floats, Floats]:
        """The ends of the intervals around `values`, once those obey the rules."""
        obeyed, slack = self.obey(values, variances)
        is_open = (variances > 0) & ~np.isnan(obeyed)
        ends = np.where(is_open, np.array([lower, upper]) + obeyed - values, obeyed)
        free = np.where(is_open & np.isnan(slack), variances, 0)
        for weights, equation in zip(self._weights, self.equations, strict=True):
            self._pair_ends(ends, obeyed, free * (weights != 0), weights, equation)
        ends = np.where(np.isnan(slack), ends, [obeyed - slack, obeyed + slack])
        for low, high in self._pairs():
            rows = (free[:, low] > 0) & (free[:, high] > 0)
            ends[0, rows, high] = np.maximum(ends[0, rows, high], ends[0, rows, low])
            ends[1, rows, low] = np.minimum(ends[1, rows, low], ends[1, rows, high])
        ends = ends.clip(*self.limits(obeyed, is_open))
        return np.minimum(ends[0], obeyed), np.maximum(ends[1], obeyed)

    def _pair_ends(
        self, ends: Floats, values: Floats, variances: Floats, weights: Floats, equation: Equation
    ) -> None:
        """Where an equation has two open cells, an end of one goes with an end of the other."""
        is_open = variances > 0
        has_ends = ~np.isnan(ends.sum(axis=(0, 2), where=is_open))
        rows = np.flatnonzero((is_open.sum(axis=1) == 2) & has_ends)
        is_open, alone = is_open[rows], replace(self, equations=(equation,), orders=(), gates=())
        is_first = np.cumsum(is_open, axis=1) == 1
        rises = (weights > 0) == is_first
        found = [
            alone.obey(np.where(is_open, np.where(rises, *pair), values[rows]), variances[rows])[0]
            for pair in (ends[:, rows], ends[::-1, rows])
        ]
        ends[:, rows] = np.where(is_open, np.sort(found, axis=0), ends[:, rows])


def _narrow_by_sum(
    low: Floats, high: Floats, is_given: Mask, weights: Floats, equation: Equation
) -> None:
    """In place. A part of 100 is at most 100 less the least that the other parts can be."""
    own = np.flatnonzero(weights)
    terms = np.sort([low[:, own] * weights[own], high[:, own] * weights[own]], axis=0)
    for place, column in enumerate(own):
        rests = equation.constant - np.delete(terms, place, axis=2).sum(axis=2)
        least, most = np.sort(rests / weights[column], axis=0)
        rows, room = ~is_given[:, column], equation.slack / abs(weights[column])
        ends = low[rows, column], high[rows, column]
        low[rows, column] = np.clip(least[rows] - room, *ends)
        high[rows, column] = np.clip(most[rows] + room, *ends)
