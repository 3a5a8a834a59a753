"""The spike-and-slab multi-task model of Titsias and Lázaro-Gredilla."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import cholesky
from scipy.special import expit, logit, rel_entr

from mtlcore.base.arrays import Floats, inverse_from, nonzero_spectrum, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.kernels import gaussian_kernel
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Monitor, StopReason
from mtlcore.models.rivals.gaussian_process import (
    LEAST_NOISE,
    KernelRival,
    informative,
    learn_covariance,
)
from mtlcore.models.rivals.linear import Grid, ReusesWork


@dataclass(frozen=True, eq=False)
class Basis:
    """A kernel's leading Nyström features: Φ(x) = k(x, centres) · projection.

    `features` is Φ on the labelled rows, and `grams` holds each task's ΦᵀΦ.
    """

    lengths: Floats
    projection: Floats
    features: Floats
    grams: Floats

    @classmethod
    def build(
        cls, X: Floats, labels: Labels, centres: Floats, lengths: Floats, size: int
    ) -> "Basis":
        centres = centres / lengths
        values, vectors = nonzero_spectrum(gaussian_kernel(centres, centres), 1e-10)
        projection = vectors[:, -size:] / np.sqrt(values[-size:])
        features = gaussian_kernel(X / lengths, centres) @ projection
        of_tasks = (features[labels.rows[cells]] for cells in labels.task_slices())
        return cls(lengths, projection, features, np.array([own.T @ own for own in of_tasks]))


class Posterior:
    """q(s = 1) = `inclusion`, q(w | s = 1) = N(`mean`, `variance`), each latents × tasks.

    `functions[m]` is the mean of u_m. Every update raises the evidence's lower bound.
    """

    def __init__(self, labels: Labels, bases: list[Basis], loadings: Floats, noise: Floats) -> None:
        self.labels, self.bases, self.noise, self.prior = labels, bases, noise, 0.5
        self.mean, self.variance = loadings.copy(), np.zeros_like(loadings)
        self.inclusion = np.ones_like(loadings)
        self.functions = [np.zeros(basis.features.shape[1]) for basis in bases]
        self._residuals = labels.values.copy()
        # What the posterior's spread adds to each task's expected squared error.
        self._spread = np.zeros_like(loadings)
        self._divergences = np.zeros(len(bases))

    @property
    def loadings(self) -> Floats:
        """E[s w]."""
        return self.inclusion * self.mean

    def sweep(self) -> float:
        """Update everything once, and return minus the bound, without its constant."""
        for latent in range(len(self.bases)):
            self._update(latent)
        errors = self._by_task(self._residuals**2) + self._spread.sum(axis=0)
        self.noise = np.maximum(errors / np.maximum(self.labels.counts, 1), LEAST_NOISE)
        self.prior = float(np.clip(self.inclusion.mean(), 1e-3, 1 - 1e-3))
        misfit = errors / self.noise + self.labels.counts * np.log(self.noise)
        slabs = self.inclusion * (self.mean**2 + self.variance - 1 - np.log(self.variance))
        spikes = rel_entr(self.inclusion, self.prior) + rel_entr(1 - self.inclusion, 1 - self.prior)
        return float((misfit.sum() + slabs.sum()) / 2 + spikes.sum() + self._divergences.sum())

    def _update(self, m: int) -> None:
        basis, rows, tasks = self.bases[m], self.labels.rows, self.labels.tasks
        size, grams = len(self.functions[m]), basis.grams.reshape(len(basis.grams), -1)
        loading = self.loadings[m]
        others_leave = self._residuals + loading[tasks] * (basis.features @ self.functions[m])[rows]

        # q(u) has precision I + Σ_t E[s w²] Φ_tᵀΦ_t / σ_t².
        square = self.inclusion[m] * (self.mean[m] ** 2 + self.variance[m])
        precision = np.eye(size) + (square / self.noise @ grams).reshape(size, size)
        factor = cholesky(precision, lower=True, check_finite=False)
        covariance = inverse_from(factor)
        pull = np.bincount(rows, (loading / self.noise)[tasks] * others_leave, len(basis.features))
        u = covariance @ (pull @ basis.features)
        values = (basis.features @ u)[rows]
        mean_energy = self._by_task(values**2)
        energy = mean_energy + grams @ covariance.ravel()

        # q(s, w): the odds of s = 1 are the prior's, times the Bayes factor of the slab.
        variance = 1 / (1 + energy / self.noise)
        mean = variance * self._by_task(values * others_leave) / self.noise
        inclusion = expit(logit(self.prior) + (np.log(variance) + mean**2 / variance) / 2)
        square = inclusion * (mean**2 + variance)
        self._residuals = others_leave - (inclusion * mean)[tasks] * values
        self._spread[m] = square * energy - (inclusion * mean) ** 2 * mean_energy

        # The fit is blind to u → √z u, w → w / √z, along which the updates above only creep.
        # The best z solves E‖u‖² z² − (size − Σ E[s]) z − Σ E[s w²] = 0.
        norm, freedom = u @ u + np.trace(covariance), size - inclusion.sum()
        z = (freedom + np.sqrt(freedom**2 + 4 * norm * square.sum())) / (2 * norm)
        self.functions[m], self.inclusion[m] = u * np.sqrt(z), inclusion
        self.mean[m], self.variance[m] = mean / np.sqrt(z), variance / z
        log_volume = size * np.log(z) - 2 * np.log(np.diag(factor)).sum()
        self._divergences[m] = (z * norm - size - log_volume) / 2

    def _by_task(self, cell_values: Floats) -> Floats:
        return np.bincount(self.labels.tasks, cell_values, self.labels.n_tasks)


# Multiples of the learnt length scales: one latent function a task has the first, and so on.
_WIDTHS = (1.0, 0.5, 2.0)
_MOST_CELLS = 2**25
_N_BASIS = 250


def why_too_large(labels: Labels, n_basis: int = _N_BASIS) -> str | None:
    n_rows, n_tasks = len(informative(labels).labelled_rows), labels.n_tasks
    size = min(n_basis, n_rows)
    if size * max(2 * n_rows, size * n_tasks) <= _MOST_CELLS:
        return None
    return (
        f"The spike-and-slab model would need too much memory for {n_rows:,} labelled rows and "
        f"{n_tasks:,} tasks."
    )


@dataclass(eq=False, repr=False)
class SpikeAndSlab(ReusesWork, KernelRival):
    """Each task is a sparse mix of `n_latent` shared Gaussian processes.

    Each process is cut to its kernel's `n_basis` leading features. A multi-task Gaussian
    process on a sample of the labels gives the length scales and the starting point.

    Attributes
    ----------
    inclusion_ : (tasks, latents) the probability that a task uses a latent function.
    loadings_ : (tasks, latents) the expected weights, on z-scored labels.
    """

    GRID: ClassVar[Grid] = {"n_latent": (2, 5, 10)}

    n_latent: int = 5
    _: KW_ONLY
    n_basis: int = _N_BASIS
    max_iter: int = 200
    tol: float = 1e-3
    warm_start: bool = False

    def _fit(self, X: Floats, labels: Labels, monitor: Monitor) -> StopReason:
        posterior = self._start(*self._standardise(X, labels))

        def sweep() -> float:
            objective = posterior.sweep() / len(posterior.labels)
            loadings = posterior.loadings.T
            monitor.record(lambda: {"loadings": loadings}, objective=objective)
            return objective

        # The bound exists only once every factor has been set.
        objective = sweep()
        stop_reason: StopReason = "max_iter"
        for _ in range(self.max_iter):
            previous, objective = objective, sweep()
            if previous - objective <= self.tol:
                stop_reason = "converged"
                break
        self._keep(posterior)
        return stop_reason

    def _start(self, X: Floats, labels: Labels) -> Posterior:
        size, n_tasks = min(self.n_basis, len(X)), labels.n_tasks
        if reason := why_too_large(labels, self.n_basis):
            raise DataError(f"{reason} Use fewer of them, or lower n_basis.")
        store = self._store_for(X, labels, size)
        if "covariance" not in store:
            store["covariance"], _ = learn_covariance(
                X, labels, Monitor(), rank=2, most_labels=1600, max_iter=40, tol=1e-3
            )
        covariance, self._centres = store["covariance"], X[sample_rows(len(X), 2 * size)]
        latents = np.arange(self.n_latent)
        names = []
        for width in np.take(_WIDTHS, latents // n_tasks, mode="wrap"):
            names.append(f"basis {width}")
            if names[-1] not in store:
                lengths = width * covariance.lengths
                store[names[-1]] = Basis.build(X, labels, self._centres, lengths, size)
        # The pilot's principal mixes of tasks, weaker each time that they repeat.
        values, vectors = np.linalg.eigh(covariance.tasks)
        mixes = _varimax((vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, : self.n_latent]).T
        loadings = mixes[latents % n_tasks] * np.where(latents < n_tasks, 1, 0.1)[:, None]
        return Posterior(labels, [store[name] for name in names], loadings, covariance.noise)

    def _keep(self, posterior: Posterior) -> None:
        self.inclusion_, self.loadings_ = posterior.inclusion.T, posterior.loadings.T
        weights: dict[Basis, Floats] = {}
        for basis, u, mix in zip(
            posterior.bases, posterior.functions, posterior.loadings, strict=True
        ):
            weights[basis] = np.outer(basis.projection @ u, mix) + weights.get(basis, 0)
        terms = [(basis.lengths, total) for basis, total in weights.items()]
        self._keep_terms(self._centres, terms)


def _varimax(loadings: Floats) -> Floats:
    """Rotate the columns to be as sparse as they can, which mean-field updates cannot do."""
    rotated = loadings
    for _step in range(50):
        slope = loadings.T @ (rotated**3 - rotated * np.mean(rotated**2, axis=0))
        # The damping keeps two columns from swapping back and forth.
        damping = loadings.T @ rotated * np.mean(loadings**2)
        left, _, right = np.linalg.svd(slope + damping)
        rotated = loadings @ left @ right
    return rotated
