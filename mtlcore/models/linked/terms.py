"""The covariance between linked rows, as a sum of terms.

    cov(y_is, y_jt) = Σ_c Θ_c[s, t] · h_c(i) h_c(j) · k_c(i, j)

h is 1, or a feature in which subjects have their own slopes. k is 1 on the diagonal, and between
two rows it is as `Term` says. Each k is a Markov process along `Links.order`, so the same model has
a dense form, for fitting, and a state-space form, for predicting any number of rows.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.links import Links

# In time scales. Beyond it nothing is left of a drift, and infinity would give NaN.
_FAR = 700.0


class Apart(NamedTuple):
    """How pairs of rows stand to each other. The distance in time is infinite between subjects."""

    same_unit: Mask
    same_subject: Mask
    distance: Floats

    @classmethod
    def of(cls, links: Links, first: Indices, second: Indices) -> "Apart":
        same_subject = links.series[first] == links.series[second]
        distance = np.full(same_subject.shape, np.inf)
        if links.times is not None:
            steps = np.abs(links.times[first] - links.times[second])
            np.copyto(distance, steps, where=same_subject & ~np.isnan(steps))
        distance[first == second] = 0
        return cls(links.units[first] == links.units[second], same_subject, distance)


@dataclass(frozen=True, eq=False)
class Term:
    """One reason for rows to be alike, with its covariance Θ between the outcomes.

    Attributes
    ----------
    kind : "outer" and "level" are constant within an outer group, and within a subject. At the
        distance x in time scales, a "rough" drift has k = exp(−x), and a "smooth" one has
        k = (1 + x) exp(−x).
    feature : for a level, the position of the feature that it is a slope in, if it is one.
    """

    kind: Literal["outer", "level", "rough", "smooth"]
    covariance: Floats
    time_scale: float = 1.0
    feature: int | None = None

    @property
    def drifts(self) -> bool:
        return self.kind in ("rough", "smooth")

    @property
    def n_states(self) -> int:
        """For each outcome. A smooth drift also has its speed."""
        return 1 + (self.kind == "smooth")

    def loadings(self, X: Floats) -> Floats:
        """h, for each row."""
        return np.ones(len(X)) if self.feature is None else X[:, self.feature]

    def kernel(self, apart: Apart) -> Floats:
        if not self.drifts:
            return 1.0 * (apart.same_unit if self.kind == "outer" else apart.same_subject)
        x = self._scaled(apart)
        return np.exp(-x) * (1 + x if self.kind == "smooth" else 1)

    def kernel_slope(self, apart: Apart) -> Floats:
        """A drift's ∂k / ∂ log time scale."""
        x = self._scaled(apart)
        return np.exp(-x) * x**self.n_states

    def transitions(self, apart: Apart) -> Floats:
        """(pairs, states, states): what is left of the states at the second row of each pair."""
        if self.kind != "smooth":
            return self.kernel(apart)[:, None, None]
        x = self._scaled(apart)
        return np.moveaxis(np.exp(-x) * np.array([[1 + x, x], [-x, 1 - x]]), 2, 0)

    def _scaled(self, apart: Apart) -> Floats:
        return np.minimum(apart.distance / self.time_scale, _FAR)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The terms, and the covariance Ψ of the noise within a row."""

    terms: list[Term]
    noise: Floats

    def loadings(self, X: Floats) -> Floats:
        """(rows, terms, outcomes)."""
        columns = np.column_stack([term.loadings(X) for term in self.terms])
        return np.repeat(columns[:, :, None], len(self.noise), axis=2)

    def shares(self, is_one_series: bool) -> list[dict[str, float]]:
        """For each outcome, the parts of its variance by their names. One series has no level."""
        names = {"outer": "between outer groups", "level": "between subjects"}
        parts: dict[str, Floats] = {}
        for term in self.terms[is_one_series:]:
            name = names.get(term.kind, "drift in time")
            parts[name] = parts.get(name, 0) + np.diag(term.covariance)
        parts["noise"] = np.diag(self.noise)
        shares = np.array(list(parts.values())) / sum(parts.values())
        return [dict(zip(parts, each.tolist(), strict=True)) for each in shares.T]
