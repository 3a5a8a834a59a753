"""Finding the sums, conversions and products that hold to the digits that are written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtlcore.base.arrays import Floats, Mask
from mtlcore.data.rules.rules import Equation

_SPARE_ROWS = 10
_FEWEST_VARYING = 5
_MOST_STEPS = 12
# Fitted weights miss by a little more than the true ones would.
_ROOM = 1.3
# Where rounding hides more than this share of the terms' spread, noise could pass for it.
# Small whole weights are evidence of their own, and allow more.
_MOST_ROUNDING = (0.05, 0.25)
_MOST_COLUMNS_TRIED = 30


def _are_multiples(sizes: Floats, steps: Floats | float) -> bool:
    return bool((np.abs(sizes / steps - np.round(sizes / steps)) < 1e-6).all())


def _last_digit(values: Floats, digits: int) -> Floats:
    return 10.0 ** (np.floor(np.log10(np.maximum(np.abs(values), 1e-280))) + 1 - digits)


def step_of(values: Floats) -> float:
    """The last decimal place that a column uses, or 0 if it uses all."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    steps = (10.0**-decimals for decimals in range(10))
    return next((s for s in steps if s <= sizes.min(initial=1) and _are_multiples(sizes, s)), 0.0)


def rounding_of(values: Floats) -> Floats:
    """How far each cell may lie from the number that was rounded to give it."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    digits = next((n for n in range(2, 7) if _are_multiples(sizes, _last_digit(sizes, n))), 7)
    return np.maximum(step_of(values), _last_digit(values, digits)) / 2


@dataclass(frozen=True, eq=False)
class Terms:
    """Some columns (rows × columns), or their logarithms, with the rounding of each cell."""

    names: Sequence[str]
    cells: Floats
    rounding: Floats
    in_logs: bool

    @classmethod
    def of(cls, names: Sequence[str], values: Floats, in_logs: bool) -> "Terms":
        rounding = np.column_stack([rounding_of(column) for column in values.T])
        if not in_logs:
            return cls(names, values, rounding, False)
        values = np.where(values > rounding, values, np.nan)
        return cls(names, np.log(values), -np.log1p(-rounding / values), True)

    def complete(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        """The cells and their rounding, in the rows that have all these columns."""
        rows = ~np.isnan(cells := self.cells[:, columns]).any(axis=1)
        return cells[rows], self.rounding[:, columns][rows]

    def weights(self, columns: Sequence[int]) -> Floats | None:
        """Those of an equation that gives the first column from the others, if there is one."""
        cells, rounding = self.complete(columns)
        if len(cells) < len(columns) + _SPARE_ROWS:
            return None
        spreads, allowed = (
            np.where(np.ptp(cells, axis=0) > 0, cells.std(axis=0), 1),
            np.ones(len(cells)),
        )
        design = np.column_stack([(cells - cells.mean(axis=0)) / spreads, np.ones(len(cells))])
        # The second fit trusts each row as far as its rounding allows.
        for most in (np.inf, _ROOM):
            system = design / allowed[:, None]
            slopes = np.linalg.lstsq(system[:, 1:], system[:, 0], rcond=1e-9)[0]
            weights = np.append(1, -slopes[:-1]) * spreads[0] / spreads
            misses = np.abs(design[:, 0] - design[:, 1:] @ slopes) * spreads[0]
            allowed = rounding @ np.abs(weights) + 1e-12 * spreads[0]
            if (
                misses.mean() > min(2 * allowed.mean(), _MOST_ROUNDING[1] / 2 * spreads[0])
                or (misses > most * allowed).any()
            ):
                return None
        return weights

    def equation(self, columns: list[int]) -> Equation | None:
        """The equation with as few of these columns as it needs, unless chance could give it."""
        if (weights := self.weights(columns)) is None:
            return None
        for column in columns[:0:-1]:
            fewer = [each for each in columns if each != column]
            if len(fewer) > 1 and (others := self.weights(fewer)) is not None:
                # Rounding could excuse the loss of a small term, but the misses would grow.
                cells = self.complete(columns)[0]
                before, after = cells @ weights, cells[:, np.isin(columns, fewer)] @ others
                spare = (len(cells) + len(columns)) / (len(cells) - len(columns))
                if after.std() <= 1.1 * spare * before.std() + 1e-9 * cells[:, 0].std():
                    columns, weights = fewer, others
        cells, rounding = self.complete(columns)
        sizes = np.abs(weights) * cells.std(axis=0)
        if not sizes.min() > 1e-9 * sizes.max():
            return None  # The columns were related among themselves.
        weights = weights / np.abs(weights).min()
        weights, constant = self._simplest(cells, rounding, weights)
        slack = np.abs(cells @ weights - constant).max()
        spread = np.max(np.abs(weights) * np.ptp(np.quantile(cells, [0.1, 0.9], axis=0), axis=0))
        is_plain = (weights % 1 == 0).all() and np.abs(weights).max() <= 4
        is_sharp = (
            np.mean(rounding @ np.abs(weights)) < _MOST_ROUNDING[int(is_plain)] * spread / 2.5
        )
        exact = 1e-10 * np.abs(cells * weights).max()
        is_exact = bool(slack <= exact < 1e-4 * spread)
        n_varying = np.sum(cells != np.median(cells, axis=0), axis=0).min()
        if n_varying < _FEWEST_VARYING or not (is_sharp or is_exact):
            return None
        names, slack = tuple(self.names[column] for column in columns), max(slack, exact)
        return Equation(names, tuple(weights.tolist()), constant, self.in_logs, slack, is_exact)

    def _simplest(self, cells: Floats, rounding: Floats, fitted: Floats) -> tuple[Floats, float]:
        """The weights and the constant with the fewest digits under which every row holds."""
        allowed = rounding @ np.abs(fitted) * (1 + 1e-6)
        trust = (allowed.min() / allowed) ** 2
        best = _ROOM * np.abs(cells @ fitted - np.average(cells @ fitted, weights=trust)).mean()
        for digits in range(1, 9):
            weights = np.array([float(f"{each:.{digits}g}") for each in fitted])
            mean = np.average(sums := cells @ weights, weights=trust)
            shown = np.exp(np.clip(abs(mean), 0, 700)) if self.in_logs else mean
            rounded = np.array([float(f"{shown:.{each}g}") for each in range(1, 9)])
            for constant in (0.0, *(np.sign(mean) * np.log(rounded) if self.in_logs else rounded)):
                misses = np.abs(sums - constant)
                is_as_close = misses.mean() <= best + 1e-11 * np.abs(cells * weights).mean()
                if is_as_close and (misses <= allowed).all():
                    return weights, float(constant)
        return fitted, float(np.average(cells @ fitted, weights=trust))

    def checked(self, equation: Equation) -> Equation | None:
        """The equation with the slack of these rows, which have its columns, if they obey it."""
        cells, rounding = self.complete(range(len(self.names)))
        misses = np.abs(cells @ equation.weights - equation.constant)
        if (misses > _ROOM * rounding @ np.abs(equation.weights) + equation.slack).any():
            return None
        return replace(equation, slack=float(misses.max(initial=equation.slack)))


def find_equations(names: Sequence[str], values: Floats, is_target: Mask) -> list[Equation]:
    """Equations with a target in them, of which none follows from the others of its sort."""
    found: list[Equation] = []
    targets = {name for name, is_one in zip(names, is_target, strict=True) if is_one}
    # A total is easier to find from its parts than a small part from the total.
    tried = np.flatnonzero(is_target | (len(names) <= _MOST_COLUMNS_TRIED)).tolist()
    for in_logs in (False, True):
        terms = Terms.of(names, values, in_logs)
        is_varied = np.fmin.reduce(terms.cells) < np.fmax.reduce(terms.cells)
        pool = np.flatnonzero(is_varied).tolist()
        for first in (each for each in tried if is_varied[each]):
            others = [each for each in pool if each != first]
            best = None
            # A tax is a rounded share of the net price, but the two add up to the gross exactly.
            for columns in _candidates(terms, first, others, is_target):
                equation = terms.equation(columns)
                best = equation if equation and (best is None or equation.is_exact) else best
                if best and best.is_exact:
                    break
            if best:
                is_new = all(set(each.columns) != set(best.columns) for each in found)
                found += [best] if is_new and targets & set(best.columns) else []
                pool = others
    return found


def _candidates(
    terms: Terms, first: int, others: list[int], is_target: Mask
) -> Iterator[list[int]]:
    """Sets of columns that may give the first. With gaps, few rows have all of a large set."""
    cells = terms.cells[~np.isnan(terms.cells[:, first])]
    is_known = ~np.isnan(cells)
    Z = np.nan_to_num(
        cells - np.nan_to_num(cells).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    )
    Z /= np.sqrt(np.mean(Z * Z, axis=0)) + 1e-300
    chosen, left = [first], list(others)
    while left and len(chosen) <= _MOST_STEPS:
        rows = is_known[:, chosen].all(axis=1)
        base = np.column_stack([Z[rows][:, chosen], np.ones(rows.sum())])
        gains, unexplained = _gains(base, Z[rows][:, left], is_known[rows][:, left])
        if gains.max() <= 0:
            break
        chosen.append(left.pop(best := int(gains.argmax())))
        if unexplained[best] < 0.03:
            yield list(chosen)
    for large in (others, [each for each in others if is_target[each]]):
        if large:
            yield [first, *large]


def _gains(base: Floats, candidates: Floats, is_known: Mask) -> tuple[Floats, Floats]:
    """What each candidate adds, beyond chance, to predicting the first column of `base` from its
    others; and the variance that is then left. Each is judged on the rows that have it."""
    size, n_rows = base.shape[1], is_known.sum(axis=0)
    products = (base[:, :, None] * base[:, None, :]).reshape(len(base), -1)
    grams = (is_known.T.astype(float) @ products).reshape(-1, size, size)
    across = candidates.T @ base
    sides = np.stack([grams[:, 1:, 0], across[:, 1:]], axis=2)
    explained = sides.mT @ np.linalg.solve(grams[:, 1:, 1:] + 1e-9 * np.eye(size - 1), sides)
    first = np.maximum(grams[:, 0, 0] - explained[:, 0, 0], 1e-12)
    own = np.maximum(np.sum(candidates**2, axis=0) - explained[:, 1, 1], 1e-6)
    shares = np.minimum((across[:, 0] - explained[:, 0, 1]) ** 2 / (first * own), 1)
    gains = np.where(n_rows >= size + _SPARE_ROWS, shares - 0.02 - 4 / np.maximum(n_rows, 1), 0)
    return gains, first * (1 - shares) / np.maximum(n_rows, 1)
