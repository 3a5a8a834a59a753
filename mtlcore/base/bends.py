"""Lets the columns of a latent table depend on a skewed one in its own units too.

A skewed column is drawn on a log scale. Were the others only linear in that, a slope in its own
units would come out too flat. So the part of its own units that its log scale cannot express, its
bend, is added to their means. It acts only on unskewed columns and on later skewed ones, which
keeps the joint density proper.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from mtlcore.base.arrays import Floats, Indices

Curve = Callable[[Floats], Floats]

# The steps of a random walk, in conditional standard deviations.
_STEPS = (2.5, 1.0, 2.5, 0.3)
# The prior's sum of squares leaves a few slopes all but free, and lets many shrink together.
_PRIOR_SQUARES = 0.1


def bend_of(to_own_units: Curve, known: Floats) -> Curve:
    """Own units less their line in the latent values, with unit variance on the known ones."""
    line = np.polyfit(known, to_own_units(known), 1)
    spread = np.std(to_own_units(known) - np.polyval(line, known))

    def bend(latent: Floats) -> Floats:
        # Far beyond the data, an exponential would outweigh everything else.
        latent = latent.clip(known.min() - 1, known.max() + 1)
        return (to_own_units(latent) - np.polyval(line, latent)) / spread

    return bend


@dataclass(eq=False)
class Bends:
    """Each skewed column's bend, by its place, and the `slopes` (bends, columns) on them."""

    curves: dict[int, Curve]
    n_columns: int

    def __post_init__(self) -> None:
        self.slopes = np.zeros((len(self.curves), self.n_columns))
        self._variance = 0.1

    def offsets(self, Y: Floats) -> Floats | float:
        """What the bends add to the means."""
        return self._terms(Y) @ self.slopes if self.curves else 0.0

    def _terms(self, Y: Floats) -> Floats:
        return np.column_stack([curve(Y[:, column]) for column, curve in self.curves.items()])

    def redraw(self, Y: Floats, means: Floats, precision: Floats, rng: np.random.Generator) -> None:
        """Draw the slopes, and then the variance of their prior, which shrinks needless ones."""
        terms, places = self._terms(Y), list(self.curves)
        gram, pulls = terms.T @ terms, terms.T @ (Y - means)
        for number in range(len(places)):
            free = np.delete(np.arange(self.n_columns), places[: number + 1])
            self.slopes[number] = 0
            pull = ((pulls[number] - gram[number] @ self.slopes) @ precision)[free]
            sureness = gram[number, number] * precision[np.ix_(free, free)]
            root = np.linalg.cholesky(sureness + np.eye(len(free)) / self._variance)
            noise = solve_triangular(root.T, rng.normal(size=len(free)))
            self.slopes[number, free] = cho_solve((root, True), pull) + noise
        n_slopes = np.count_nonzero(self.slopes)
        self._variance = (np.sum(self.slopes**2) + _PRIOR_SQUARES) / rng.chisquare(n_slopes + 1)

    def walk(
        self, Y: Floats, means: Floats, precision: Floats, column: int, rows: Indices,
        ends: tuple[Floats, Floats], rng: np.random.Generator,
    ) -> None:  # fmt: skip
        """Metropolis steps for cells of a skewed column. They update the offsets in `means` too."""
        curve, slopes = self.curves[column], self.slopes[list(self.curves).index(column)]
        start, pulls = Y[rows, column], (Y[rows] - means[rows]) @ precision
        own, both = precision[column, column], precision[column] @ slopes
        first, own_pull, bent_pull = curve(start), pulls[:, column], pulls @ slopes

        def energy(values: Floats) -> Floats:
            moved, bent = values - start, curve(values) - first
            squares = (
                own * moved**2 - 2 * both * moved * bent + slopes @ precision @ slopes * bent**2
            )
            return squares / 2 + own_pull * moved - bent_pull * bent

        values, energies = start, np.zeros(len(rows))
        for step in _STEPS:
            tried = values + step * own**-0.5 * rng.normal(size=len(rows))
            is_taken = (found := energy(tried)) - energies < rng.exponential(size=len(rows))
            is_taken &= ~((tried < ends[0]) | (tried > ends[1]))
            values, energies = np.where(is_taken, (tried, found), (values, energies))
        Y[rows, column] = values
        means[rows] += np.outer(curve(values) - first, slopes)
