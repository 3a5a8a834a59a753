"""One target's labels in groups, and how a posterior is fitted to them: as numbers, or yes/no."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from mtlcore.base.arrays import Floats, Indices
from mtlcore.models.mixed.random_effects import GroupLines, Posterior, Sums, chances

# Twice the log-likelihood that the groups' own noises must gain. Chance gives it once in 1,000.
_EVIDENCE_FOR_NOISES = 9.5
# A group whose labels are all alike would otherwise outweigh every other.
_QUIETEST = 1e-3
_MOST_ROUNDS, _SETTLED = 50, 0.002

Solver = Callable[["Design", Posterior | None], Posterior]


@dataclass(frozen=True, eq=False)
class Design:
    """D = [1, X, y] in z-scores, with a row for each label, and each row's group, ascending.

    Attributes
    ----------
    offsets : each row's share of the nonlinear part, which the lines leave alone.
    is_logistic : whether y is 0 for no and 1 for yes, or with `weights`, their working log-odds.
    weights : each row's precision, unless all are alike.
    """

    D: Floats
    groups: Indices
    n_groups: int
    offsets: Floats
    is_logistic: bool = False
    weights: Floats | None = None

    @property
    def X(self) -> Floats:
        return self.D[:, 1:-1]

    def take(self, rows: Indices) -> "Design":
        weights = None if self.weights is None else self.weights[rows]
        D, groups, offsets = self.D[rows], self.groups[rows], self.offsets[rows]
        return replace(self, D=D, groups=groups, offsets=offsets, weights=weights)

    def sums(self, terms: Indices) -> Sums:
        D = self._with(self.D[:, -1] - self.offsets) if self.offsets.any() else self.D
        return Sums.of(
            D, self.groups, self.n_groups, terms, self.weights, is_logistic=self.is_logistic
        )

    def _with(self, y: Floats) -> Floats:
        return np.column_stack([self.D[:, :-1], y])

    def misses(self, posterior: Posterior, noises: Floats | None = None) -> tuple[Floats, Floats]:
        """Each label less its prediction, and the standard deviation that the model expects."""
        means, spreads = GroupLines.of(posterior, noises).predict(self.X, self.groups, self.offsets)
        return self.D[:, -1] - means, spreads

    def residuals(self, posterior: Posterior) -> tuple[Floats, Floats | None]:
        """What the posterior leaves on the scale of its lines, and each row's weight there."""
        if not self.is_logistic:
            return self.misses(posterior)[0], None
        means, variances = GroupLines.of(posterior).heights(self.X, self.groups)
        return self._newton_step(means, variances)

    def _newton_step(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        yes, weights = chances(means + self.offsets, variances)
        # Half a yes and half a no among all the labels keep the intercept finite.
        answers = (len(yes) * self.D[:, -1] + 0.5) / (len(yes) + 1)
        return (answers - yes) / weights, weights

    def solved(self, solve: Solver, near: Posterior | None = None) -> Posterior:
        """Numbers take one solve. Yes/no labels are reweighted until their log-odds settle.

        The weights are averaged over each group's doubt, which makes this the Gaussian variational
        approximation. At the mode alone, small groups would look far more alike than they are.
        """
        if not self.is_logistic:
            return solve(self, None)
        heights = np.zeros((2, len(self.D)))
        if near is not None:
            heights[:] = GroupLines.of(near).heights(self.X, self.groups)
        for _ in range(_MOST_ROUNDS):
            steps, weights = self._newton_step(*heights)
            working = self._with(heights[0] + self.offsets + steps)
            near = solve(replace(self, D=working, weights=weights), near)
            change = np.array(GroupLines.of(near).heights(self.X, self.groups)) - heights
            # A full step overshoots, and cycles, where a group has only one of the answers.
            heights += change / (1 + heights[1] / 5)
            if np.average(change[0] ** 2, weights=weights) < _SETTLED**2:
                break
        assert near is not None
        return near

    def noises(self, posterior: Posterior) -> Floats | None:
        """Each group's noise variance over the average, which an unseen group has, as the last.

        The variances have a scaled inverse χ² prior, whose ν and scale make the groups' squared
        residuals likeliest. None if one variance for all is about as likely.
        """
        counts, sums = np.bincount(self.groups, minlength=self.n_groups), posterior.sums
        squares = np.bincount(self.groups, self.misses(posterior)[0] ** 2, self.n_groups)
        used = np.einsum("gst,gts->g", posterior.covariances, sums.by_group[:, :, sums.terms])
        free = np.maximum(counts - used, 0)
        if not squares.any() or not free.any():
            return None
        squares *= free.sum() / squares.sum()

        def deviance(x: Floats) -> float:
            nu, prior = np.exp(x[0]), np.exp(x.sum())
            gammas = gammaln(nu / 2) - gammaln((nu + free) / 2)
            own = nu * np.log1p(squares / prior) + free * np.log((prior + squares) / 2)
            return float(np.mean(2 * gammas + own))

        best = minimize(deviance, [2.0, 0.0], bounds=np.log([(2, 1e3), (_QUIETEST, 10)]))
        if free.sum() - self.n_groups * best.fun < _EVIDENCE_FOR_NOISES:
            return None
        # Less 1.5, which widens a normal interval about as Student's t would.
        noises = (np.exp(best.x.sum()) + squares) / (np.exp(best.x[0]) + free - 1.5)
        noises = np.maximum(noises / noises[self.groups].mean(), _QUIETEST)
        return np.append(np.where(counts > 0, noises, 1), 1)
