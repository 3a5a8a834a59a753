"""The Gaussian process of linked rows: a curve of the features, the terms, and noise."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, nonzero_spectrum, row_chunks, sample_rows
from mtlcore.base.conditioning import residual_covariance
from mtlcore.base.kernels import matern_kernel
from mtlcore.base.links import Links
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.data.links.reading import MANY_SUBJECTS
from mtlcore.models.joint.kernel import Kernel, fit_kernel
from mtlcore.models.linked.likelihood import Blocks, improve, weigh
from mtlcore.models.linked.smoother import Smoothed, smooth
from mtlcore.models.linked.terms import Apart, Covariance, Term

_MOST_LINEAR, _MOST_CENTRES, _MOST_CURVES, _MOST_WEIGHTS = 40, 400, 120, 900
_MOST_SLOPES, _MOST_STATES = 3, 64
# In standard errors of a score test.
_CLEAR_SLOPE = 3.5
# The deviance that it must save, for each outcome and one more.
_SECOND_DRIFT = 4


@dataclass(frozen=True, eq=False)
class Basis:
    """z(x): a constant, the features or their main axes, and the main axes of a Matérn kernel."""

    axes: Floats
    kernel: Kernel | None = None
    centres: Floats | None = None
    projection: Floats | None = None

    @classmethod
    def linear(cls, X: Floats, Y: Floats) -> "Basis":
        """Among many features, those that go most with Y, and the main axes of the rest."""
        eye = np.eye(X.shape[1])
        if X.shape[1] <= _MOST_LINEAR:
            return cls(eye)
        rows = sample_rows(len(X), 2000)
        order = np.argsort(-np.sum((X[rows].T @ np.nan_to_num(Y[rows])) ** 2, axis=1))
        best, rest = np.split(order, [_MOST_LINEAR // 2])
        axes = np.linalg.svd(X[np.ix_(rows, rest)], full_matrices=False)[2][: len(best)]
        return cls(np.hstack([eye[:, best], eye[:, rest] @ axes.T]))

    def with_curves(self, X: Floats, Y: Floats, progress: Progress) -> "Basis":
        """With the kernel that suits Y, whose rows are taken as independent."""
        kernel, centres = fit_kernel(X, Y, progress)[0], X[sample_rows(len(X), _MOST_CENTRES)]
        centres = kernel.stretch(centres[np.lexsort(centres.T)])
        spectrum, U = nonzero_spectrum(matern_kernel(centres, centres), 1e-9)
        most = min(_MOST_CURVES, _MOST_WEIGHTS // Y.shape[1])
        return Basis(self.axes, kernel, centres, (U / np.sqrt(spectrum))[:, -most:])

    def __call__(self, X: Floats) -> Floats:
        columns = [np.ones((len(X), 1)), X @ self.axes]
        if self.kernel and self.centres is not None:
            columns.append(matern_kernel(self.kernel.stretch(X), self.centres) @ self.projection)
        return np.hstack(columns)

    @property
    def families(self) -> Indices:
        n_curves = 0 if self.projection is None else self.projection.shape[1]
        return np.repeat([0, 1, 2], [1, self.axes.shape[1], n_curves])


@dataclass(frozen=True, eq=False)
class LinkedProcess:
    """y_i = Wᵀ z(x_i) + the terms + noise, on z-scores. `priors` has the variances of W."""

    basis: Basis
    weights: Floats
    priors: Floats
    covariance: Covariance

    @classmethod
    def fit(
        cls, X: Floats, Y: Floats, links: Links, shared: bool, progress: Progress
    ) -> "LinkedProcess":
        """The covariance and the weights in turn, first with a line and then with a curve."""
        n_outcomes, report = Y.shape[1], partial(part_of, progress, "", n_parts=6)
        near, far = (Blocks.of(links, n_outcomes, far=each) for each in (False, True))
        usual, step = _first_guess(links, Y, shared)

        def weighed(basis: Basis, covariance: Covariance) -> LinkedProcess:
            priors = np.outer(np.array([100, 0.1, 0.1])[basis.families], np.ones(n_outcomes))
            found = weigh(covariance, near, X, basis(X), Y, priors, basis.families)
            return cls(basis, *found, covariance)

        def improved(
            process: LinkedProcess, number: int, usual: Covariance = usual
        ) -> tuple[Covariance, float]:
            is_free = _free_entries(process.covariance, links, shared)
            return improve(
                process.covariance, usual, far, X, Y - process.curve(X), is_free=is_free,
                step=step, progress=report(number),
            )  # fmt: skip

        process = weighed(Basis.linear(X, Y), usual)
        process = weighed(process.basis, improved(process, 0)[0])
        # Without what a row's neighbours explain, the kernel cannot learn the subjects by heart.
        left = process.smooth(X, Y, links).weights @ process.covariance.noise
        left = np.where(np.isnan(Y), np.nan, left + process.curve(X))
        basis = process.basis.with_curves(X, left / (np.nanstd(left, axis=0) + 1e-9), report(1))
        process = weighed(basis, process.covariance)
        covariance, deviance = improved(process, 2)
        if simpler := _with_one_drift(covariance, usual, step):
            # A second drift that fits by chance would bend the fills, and narrow their intervals.
            found = improved(replace(process, covariance=simpler), 3, simpler)
            if found[1] < deviance + _SECOND_DRIFT * (1 + n_outcomes):
                covariance, usual = found[0], simpler
        process = replace(process, covariance=covariance)
        if slopes := process._slopes(X, Y, links):
            covariance = Covariance([*covariance.terms, *slopes], covariance.noise)
            process = weighed(basis, improved(replace(process, covariance=covariance), 4, usual)[0])
        return weighed(basis, improved(process, 5, usual)[0])

    def curve(self, X: Floats) -> Floats:
        chunks = row_chunks(len(X), max(_MOST_CENTRES, X.shape[1]))
        return np.vstack([self.basis(X[rows]) @ self.weights for rows in chunks])

    def weighed_on(self, X: Floats, Y: Floats, links: Links) -> "LinkedProcess":
        """With weights from other labels, and all else as it is."""
        blocks = Blocks.of(links, Y.shape[1], far=False)
        weights = weigh(self.covariance, blocks, X, self.basis(X), Y, self.priors)[0]
        return replace(self, weights=weights)

    def smooth(self, X: Floats, Y: Floats, links: Links) -> Smoothed:
        """Of Y less the curve."""
        left, loadings = Y - self.curve(X), self.covariance.loadings(X)
        return smooth(self.covariance, links, loadings, left, no_progress)

    def _slopes(self, X: Floats, Y: Floats, links: Links) -> list[Term]:
        """A term for each feature in which the subjects clearly have slopes of their own."""
        series, n_outcomes = links.series, Y.shape[1]
        n_states = sum(term.n_states for term in self.covariance.terms)
        room = min(_MOST_SLOPES, _MOST_STATES // n_outcomes - n_states)
        if not series.any() or room < 1:
            return []
        smoothed, sizes = self.smooth(X, Y, links), np.bincount(series)
        errors, evidence = smoothed.weights * np.sqrt(smoothed.variances), np.zeros(X.shape[1])
        for feature in np.flatnonzero(np.sum(self.basis.axes == 1, axis=1)):
            x = X[:, feature] - (np.bincount(series, X[:, feature]) / sizes)[series]
            products = errors * np.where(np.abs(x) > 1e-9, x, 0)[:, None]
            sums, squares = (
                np.array([np.bincount(series, column) for column in each.T])
                for each in (products, products**2)
            )
            surplus = np.sum(sums**2 - squares, axis=1)
            scores = surplus / np.sqrt(2 * np.sum(squares**2, axis=1) + 1e-30)
            evidence[feature] = max(scores.max() - np.log(n_outcomes) / 2, scores.mean())
        best = np.argsort(-evidence)[:room]
        start = np.diag(np.diag(self.covariance.noise)) / 4
        return [Term("level", start, feature=int(n)) for n in best if evidence[n] > _CLEAR_SLOPE]


def _free_entries(covariance: Covariance, links: Links, shared: bool) -> Mask:
    """As `improve` takes them. A few levels cannot show how the outcomes' levels correlate."""
    counts = {"level": links.n_subjects, "outer": links.n_units}
    sizes = [counts.get(term.kind, MANY_SUBJECTS) for term in covariance.terms]
    is_full = shared & (np.array([*sizes, MANY_SUBJECTS]) >= MANY_SUBJECTS)
    eye = np.eye(len(covariance.noise), dtype=bool)
    is_free = np.where(is_full[:, None, None], np.tri(len(eye), dtype=bool), eye)
    # One series cannot show how levels vary. A wide one allows for the unknown mean.
    is_free[0] &= links.subjects is not None
    return is_free


def _with_one_drift(covariance: Covariance, usual: Covariance, step: float) -> Covariance | None:
    """With one rough drift that goes as far in a step as both did, and is nearly a random walk."""
    *lasting, last = covariance.terms
    if not last.drifts:
        return None
    scale, one_step = (
        4 * usual.terms[-1].time_scale,
        Apart(np.array([True]), np.array([True]), np.array([step])),
    )
    both = lasting.pop(), last
    moves = np.sum([each.covariance * (1 - each.kernel(one_step)) for each in both], axis=0)
    return Covariance([*lasting, Term("rough", moves * scale / step, scale)], covariance.noise)


def _first_guess(links: Links, Y: Floats, shared: bool) -> tuple[Covariance, float]:
    """From the changes between neighbouring rows. Beside it is their usual distance in time."""
    order, eye = links.order, np.eye(Y.shape[1])
    apart = Apart.of(links, order[:-1], order[1:])
    changes = (Y[order[1:]] - Y[order[:-1]])[apart.same_subject]
    near = 0.9 * residual_covariance(changes[sample_rows(len(changes), 2000)]) / 2 + 1e-5 * eye
    near = near if shared else near * eye
    terms = [Term("level", eye / (4 if links.subjects is not None else 0.25))]
    terms += [Term("outer", eye / 4)] * (links.outer is not None)
    is_step = np.isfinite(apart.distance) & (apart.distance > 0)
    if not is_step.any():
        return Covariance(terms, near), 1.0
    step = float(np.median(apart.distance[is_step]))
    spans = np.bincount(links.series[order[1:]][is_step], apart.distance[is_step])
    span = float(np.average(spans, weights=spans))
    terms += [
        Term("rough", near / 2 * np.sqrt(span / step), float(np.sqrt(span * step)) * 2),
        Term("smooth", eye / 8, span / 2),
    ]
    return Covariance(terms, near / 2), step
