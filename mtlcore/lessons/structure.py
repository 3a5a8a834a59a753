"""Lessons on the graph of tasks, and on FETR's covariances."""

import numpy as np

from mtlcore.base.stages import Work
from mtlcore.evaluation.settings import FETRSettings
from mtlcore.lessons.lesson import HEIGHT, Lesson, Scene, generated, knob, run_on
from mtlcore.plots.heatmaps import dependence_figure
from mtlcore.plots.lines import eigenvalue_figure
from mtlcore.plots.views import Views
from mtlcore.study.covariance import SIDES
from mtlcore.study.settings import ClusterSettings


def _laplacian(work: Work, n_clusters: int, relatedness: float) -> Scene:
    data = generated(n_clusters=n_clusters, relatedness=relatedness, labels_per_task=100)
    run = run_on(work, data, learners="ridge", clusters=ClusterSettings("fsic_before"))
    views = Views.of(run, "fsic", height=HEIGHT, narrow=True)
    graph, names = views.graph(), run.dataset.task_names
    gap = float(np.diff(graph.eigenvalues)[n_clusters - 1])
    figures = [
        (
            dependence_figure(
                {"Φ": graph.similarity}, names, rows=np.arange(len(names)), height=HEIGHT
            ),
            1.0,
        ),
        (eigenvalue_figure(graph.eigenvalues, graph.n_clusters, height=HEIGHT), 0.8),
        (views.embedding(), 1.0),
    ]
    reading = (
        f"Planted: {n_clusters}. Found: {graph.n_clusters}. "
        f"The gap after eigenvalue {n_clusters} is {gap:.2f}."
    )
    return Scene(
        figures, reading, {"found": graph.n_clusters, "gap": gap, "eigenvalues": graph.eigenvalues}
    )


LAPLACIAN = Lesson(
    "clusters",
    "From Φ to clusters",
    "How does a matrix of similarities become a map, and a number of clusters?",
    (
        knob("graph_clusters", "Planted clusters", "Groups among the 12 tasks.", (1, 2, 3, 4), 3),
        knob(
            "graph_related",
            "Relatedness",
            "The share of a task's weights that comes from its cluster.",
            (0.3, 0.5, 0.7, 0.85, 0.95),
            0.95,
        ),
    ),
    _laplacian,
    "Read Φ as a graph, with tasks as nodes. Its Laplacian has one eigenvalue near zero for each "
    "group that is well joined inside and barely joined outside, so a gap counts the clusters. The "
    "matching eigenvectors are almost constant on each group, and serve as the map's coordinates. "
    "Weaken the groups, and the gap closes.",
)

_LEVELS = {
    "rho": [FETRSettings(rho=rho) for rho in (0.001, 0.02, 0.1, 0.5, 2.0)],
    "eta": [FETRSettings(eta=eta) for eta in (0.01, 0.2, 1.0, 5.0, 10.0)],
    "bounds": [FETRSettings(lower=lower, upper=60.0) for lower in (0.001, 0.1, 2.0, 10.0, 60.0)],
}


def _covariances(work: Work, turned: str, level: int) -> Scene:
    run = run_on(work, generated(), fetr=_LEVELS[turned][level - 1])
    views = Views.of(run, "fetr", height=HEIGHT, narrow=True)
    found = views.covariances
    model, gain = found.model, views.fit.gains("validation").overall.mean
    n_free = int((found.relations("feature").precision.eigenvalues < 0.999 * model.upper_).sum())
    size, blank = (
        float(np.linalg.norm(model.weights_)),
        [side for side in SIDES if found.relations(side).is_blank],
    )
    reading = (
        f"η = {model.eta_:.3g}, ρ = {model.rho_:.2g}, l = {model.lower_:.3g}. "
        f"Directions below u: {n_free}. ‖W‖ = {size:.2f}, and the held-out gain is {gain:+.1f}%."
    )
    reading += "".join(f" The {side} matrix is blank." for side in blank)
    figures = [
        *((views.relations(side, keep_blank=True), 1.0) for side in SIDES),
        (views.bounds(), 1.0),
    ]
    return Scene(figures, reading, {"free": n_free, "size": size, "blank": blank})


COVARIANCES = Lesson(
    "fetr",
    "FETR's two covariances",
    "Three clusters of tasks each use their own block of features. What does FETR make of them?",
    (
        knob(
            "fetr_knob",
            "Turn",
            "The others stay at their defaults.",
            {"rho": "ρ", "eta": "η", "bounds": "The bound l"},
            "rho",
        ),
        knob("fetr_level", "From low to high", "3 is about the default.", (1, 2, 3, 4, 5), 3),
    ),
    _covariances,
    "One matrix finds the tasks that go together, and the other the features that they use "
    "together. ρ sets how firmly the weights must agree with them: as it grows, directions are "
    "given up to the bound u until only the three real ones remain. η shrinks every weight alike. "
    "With l too low the task matrix goes blank, and with l = u both do, which is ridge again.",
)
