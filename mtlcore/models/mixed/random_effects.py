"""The linear mixed model y_i = x_iᵀβ + z_iᵀb_g + ε_i, from each group's sums of products.

Everything is in units of the noise's variance σ²: b_g ~ N(0, Λ), and each weight in β but the
intercept ~ N(0, 1/α). `docs/groups.md` has the objective.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, roots_hermitenorm

from mtlcore.base.arrays import Floats, Indices, rejecting_singular, row_chunks
from mtlcore.base.solving import Progress, no_progress

# A share of the labels' variance that always counts as noise, so that exact data has a likelihood.
_LEAST_NOISE = 1e-10
_LOG_SCALES, _LOG_PENALTIES = (-10.0, 12.0), (-14.0, 16.0)
_MOST_STEPS = 60
# The variance of the logistic distribution, which stands for the noise in log-odds.
_LOGISTIC_NOISE = np.pi**2 / 3
# A prior of ±5 in log-odds for each z-score keeps β finite where features separate the answers.
_LEAST_LOGISTIC_PENALTY = 1 / 5**2
_NODES, _NODE_WEIGHTS = roots_hermitenorm(15)


@dataclass(frozen=True, eq=False)
class Sums:
    """All that a fit needs of a design D = [1, X, y], whose X and y are z-scores.

    Attributes
    ----------
    terms : the columns of D that make z. The first is 0, the constant.
    total, by_group : DᵀWD, and (groups, terms, columns) each group's ZᵀWD, for row weights W.
    is_logistic : whether y is in log-odds. The weights are then exact precisions, so σ² is 1.
    """

    terms: Indices
    total: Floats
    by_group: Floats
    n_labels: int
    is_logistic: bool = False

    @classmethod
    def of(
        cls, D: Floats, groups: Indices, n_groups: int, terms: Indices,
        weights: Floats | None = None, *, is_logistic: bool = False,
    ) -> "Sums":  # fmt: skip
        """`groups` has each row's, in ascending order."""
        places = np.arange(len(D)), groups.searchsorted(np.arange(n_groups + 1))
        WD = D if weights is None else weights[:, None] * D
        by_group = [csr_array((D[:, term], *places), (n_groups, len(D))) @ WD for term in terms]
        total = D.T @ WD
        total[-1, -1] += _LEAST_NOISE * len(D)
        return cls(terms, total, np.stack(by_group, axis=1), len(D), is_logistic)

    @property
    def counts(self) -> Floats:
        """Each group's labels, by their weights."""
        return self.by_group[:, 0, 0]

    @property
    def degrees_of_freedom(self) -> float:
        return max(self.n_labels - 1, 1)


@dataclass(frozen=True, eq=False)
class Posterior:
    """β and every b_g, at one Λ = root · rootᵀ and one α.

    Attributes
    ----------
    weights, weight_covariance : β, the intercept first, and its covariance.
    effects, covariances : (groups, terms) b_g, and each one's covariance V_g given β.
    deviance : −2 log of the restricted likelihood, with σ² at its best, up to a constant.
    """

    sums: Sums
    root: Floats
    penalty: float
    weights: Floats
    weight_covariance: Floats
    effects: Floats
    covariances: Floats
    noise: float
    deviance: float

    @classmethod
    def at(cls, sums: Sums, root: Floats, penalty: float) -> "Posterior":
        """V_g = (Z_gᵀZ_g + Λ⁻¹)⁻¹. Eliminating b_g = V_g Z_gᵀ(y − Xβ) leaves ridge for β."""
        S, n_weights = sums.by_group, len(sums.total) - 1
        M = root.T @ S[:, :, sums.terms] @ root + np.eye(len(root))
        V = root @ (1 / M if len(root) == 1 else np.linalg.inv(M)) @ root.T
        shrunk = V @ S
        W = sums.total - S.reshape(-1, n_weights + 1).T @ shrunk.reshape(-1, n_weights + 1)
        factor = cho_factor(W[:-1, :-1] + np.diag(penalty * (np.arange(n_weights) > 0)))
        weights, n = cho_solve(factor, W[:-1, -1]), sums.degrees_of_freedom
        squares = float(W[-1, -1] - weights @ W[:-1, -1])
        noise = 1.0 if sums.is_logistic else max(squares / n, _LEAST_NOISE / 2)
        deviance = np.linalg.slogdet(M)[1].sum() + 2 * np.log(np.diag(factor[0])).sum()
        misfit = squares if sums.is_logistic else n * np.log(noise)
        deviance += misfit - (n_weights - 1) * np.log(penalty)
        inverse, effects = cho_solve(factor, np.eye(n_weights)), shrunk @ np.append(-weights, 1)
        return cls(sums, root, penalty, weights, inverse, effects, V, noise, deviance)

    @classmethod
    def fit(
        cls, sums: Sums, progress: Progress = no_progress, near: "Posterior | None" = None
    ) -> "Posterior":
        """At the Λ and α that the labels make likeliest, under a weak prior on Λ."""
        size, n_groups = len(sums.terms), max(int(np.count_nonzero(sums.counts)), 1)
        below = np.tril_indices(size, -1)
        start = cls.at(sums, np.diag([1e3] + [0] * (size - 1)), 1.0)
        n_spare = sums.n_labels - n_groups
        within = widest = 1.0
        if sums.is_logistic:
            widest = 4 * _LOGISTIC_NOISE
        elif n_spare > len(start.weights):
            within = start.noise * sums.degrees_of_freedom / n_spare
            # Groups cannot differ by much more than the labels do, whose variance is 1.
            widest = 4 / within

        def unpack(x: Floats) -> tuple[Floats, float]:
            shape = np.eye(size)
            shape[below] = x[size + 1 :]
            return np.exp(x[1 : size + 1, None]) * shape, float(np.exp(x[0]))

        @rejecting_singular
        def evaluate(x: Floats) -> tuple[float, Floats]:
            progress("", 0)
            posterior = cls.at(sums, *unpack(x))
            (by_root, by_penalty), root = posterior.gradient(), posterior.root
            prior, by_prior = _prior(root, widest)
            by_root += by_prior
            by_shape = (by_root * np.diag(root)[:, None])[below]
            gradient = np.concatenate([[by_penalty], np.sum(by_root * root, axis=1), by_shape])
            return (posterior.deviance + prior) / n_groups, gradient / n_groups

        spreads = np.full(size, 0.2)
        spreads[0] = np.sqrt(np.mean(start.effects[:, 0] ** 2).clip(1e-4, 1) / within)
        penalty = len(start.weights) * within / (start.weights[1:] @ start.weights[1:] + 0.01)
        bounds = [_LOG_PENALTIES, *[_LOG_SCALES] * size, *[(-30.0, 30.0)] * len(below[0])]
        first = np.concatenate([np.log([penalty]), np.log(spreads), np.zeros(len(below[0]))])
        if sums.is_logistic:
            bounds[0] = np.log(_LEAST_LOGISTIC_PENALTY), _LOG_PENALTIES[1]
        if near is not None and len(scales := np.diag(near.root)) == size:
            # Not its α: from a very large one, the gradient shows no way back.
            first[1:] = np.append(np.log(scales), (near.root / scales[:, None])[below])
        best = minimize(
            evaluate, first.clip(*np.transpose(bounds)), jac=True, method="L-BFGS-B", bounds=bounds,
            options={"maxiter": _MOST_STEPS, "gtol": 0.01 / n_groups, "ftol": 1e-11},
        )  # fmt: skip
        return cls.at(sums, *unpack(best.x))

    def gradient(self) -> tuple[Floats, float]:
        """The deviance's slopes in the root and in log α."""
        S, C = self.sums.by_group, self.weight_covariance
        # Z_gᵀ cov(y_g)⁻¹ D_g.
        whitened = S - S[:, :, self.sums.terms] @ self.covariances @ S
        B, u = whitened[:, :, :-1], whitened @ np.append(-self.weights, 1)
        by_lambda = whitened[:, :, self.sums.terms].sum(axis=0) - u.T @ u / self.noise
        by_lambda -= np.tensordot((B.reshape(-1, len(C)) @ C).reshape(B.shape), B, ((0, 2), (0, 2)))
        size = np.trace(C[1:, 1:]) + self.weights[1:] @ self.weights[1:] / self.noise
        return 2 * by_lambda @ self.root, float(self.penalty * size - (len(C) - 1))

    def on(self, sums: Sums) -> "Posterior":
        """Other rows, at this Λ and α."""
        return Posterior.at(sums, self.root, self.penalty)

    def departures(self) -> tuple[Floats, Floats]:
        """Each b_g less the mean over the groups that have labels, and the variances of those.

        What the average group is like is uncertain too, but says nothing about how groups differ.
        """
        has_labels = self.sums.counts > 0
        n = has_labels.sum()
        own = np.einsum("gtt->gt", self.covariances)
        through_weights = self.covariances @ self.sums.by_group[:, :, :-1]
        through_weights -= through_weights[has_labels].mean(axis=0)
        variances = (1 - 2 / n) * own + own[has_labels].mean(axis=0) / n
        # Each term is in part predicted from the others, by a regression on only n groups.
        variances *= 1 + (len(self.root) - 1) / n
        variances += np.sum(through_weights @ self.weight_covariance * through_weights, axis=2)
        centred = self.effects - self.effects[has_labels].mean(axis=0)
        return centred, self.noise * np.maximum(variances, 0)

    def share_between(self) -> float:
        """The variance among these groups, as a share of that and the noise's."""
        has_labels, terms = self.sums.counts > 0, self.sums.terms
        departures, variances = (each[has_labels] for each in self.departures())
        moments = self.sums.total[np.ix_(terms, terms)] / self.sums.total[0, 0]
        squares = np.vdot(departures @ moments, departures) + np.sum(variances @ np.diag(moments))
        between = squares / max(has_labels.sum() - 1, 1)
        noise = _LOGISTIC_NOISE if self.sums.is_logistic else self.noise
        return float(between / (between + noise))


@dataclass(frozen=True, eq=False)
class GroupLines:
    """A posterior without its sums. The last effect and covariance are an unseen group's.

    `slopes` are the features in which groups have their own. Without `covariances`, the spreads
    are unknown. `noises` has each group's multiple of `noise`, if they differ. If `is_logistic`,
    the lines give log-odds, and predictions are probabilities.
    """

    slopes: Indices
    weights: Floats
    effects: Floats
    covariances: Floats | None
    noise: float
    noises: Floats | None = None
    is_logistic: bool = False

    @classmethod
    def of(cls, posterior: Posterior, noises: Floats | None = None) -> "GroupLines":
        unseen = posterior.root @ posterior.root.T
        unseen[0, 0] += posterior.weight_covariance[0, 0]
        effects = np.pad(posterior.effects, [(0, 1), (0, 0)])
        covariances = np.concatenate([posterior.covariances, unseen[None]])
        slopes = posterior.sums.terms[1:] - 1
        return cls(
            slopes, posterior.weights, effects, covariances, posterior.noise, noises,
            posterior.sums.is_logistic,
        )  # fmt: skip

    def predict(
        self, X: Floats, groups: Indices, offsets: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """Each row's mean, and the standard deviation of its label around that."""
        means, variances = self.heights(X, groups)
        if self.is_logistic:
            yes = chances(means + offsets, variances)[0]
            return yes, np.sqrt(yes * (1 - yes))
        own = 1 if self.noises is None else self.noises[groups]
        return means + offsets, np.sqrt(self.noise * (own + variances))

    def heights(self, X: Floats, groups: Indices) -> tuple[Floats, Floats]:
        """The line of each row's group at that row, and its variance over σ²."""
        means, variances = self._shared(X), np.full(len(X), np.inf)
        n_terms = len(self.slopes) + 1
        for rows in row_chunks(len(X), n_terms if self.covariances is None else n_terms**2):
            Z, own = self._terms(X[rows]), groups[rows]
            means[rows] += np.einsum("it,it->i", Z, self.effects[own])
            if self.covariances is not None:
                variances[rows] = np.einsum("is,ist,it->i", Z, self.covariances[own], Z)
        return means, variances

    def in_every_group(self, X: Floats, offsets: Floats) -> Floats:
        """(rows, groups): the means."""
        Z = self._terms(X)
        means = self._shared(X)[:, None] + Z @ self.effects[:-1].T + offsets
        if self.is_logistic and self.covariances is not None:
            return chances(means, np.einsum("is,gst,it->ig", Z, self.covariances[:-1], Z))[0]
        return means

    def _shared(self, X: Floats) -> Floats:
        return X @ self.weights[1:] + self.weights[0]

    def _terms(self, X: Floats) -> Floats:
        return np.insert(X[:, self.slopes], 0, 1, axis=1)


def chances(means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The means of p and of p(1 − p) over normal log-odds, by Gauss–Hermite quadrature."""
    (yes, slope), deviations = np.zeros((2, *means.shape)), np.sqrt(variances)
    for node, weight in zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True):
        p = expit(means + node * deviations).clip(1e-9, 1 - 1e-9)
        yes += weight * p
        slope += weight * p * (1 - p)
    return yes, slope


def _prior(root: Floats, widest: float) -> tuple[float, Floats]:
    """−2 log of Λ's prior, and its slope in the root.

    It is −Σ log Λ_jj + tr Λ / widest − κ log |correlations|, where κ is the number of terms.
    The first part keeps a variance off 0, where its effects' intervals would have no width. The
    last shrinks the correlations, and the harder the more slopes there are.
    """
    variances, diagonal, kappa = np.sum(root**2, axis=1), np.diag(root), len(root)
    value = (kappa - 1) * np.log(variances).sum() - 2 * kappa * np.log(diagonal).sum()
    slope = 2 * root * ((kappa - 1) / variances + 1 / widest)[:, None]
    slope -= np.diag(2 * kappa / diagonal)
    return float(value + variances.sum() / widest), slope
