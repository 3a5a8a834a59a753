"""Lessons on the graph of tasks, and on FETR's covariances."""

import numpy as np

from mtlcore.base.stages import Work
from mtlcore.base.wording import fixed, significant
from mtlcore.lessons.lesson import HEIGHT, Scene, gain_in_words, knob, lesson, run_at
from mtlcore.models.covariances import SIDES
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.heatmaps import dependence_figure
from mtlcore.plots.lines import eigenvalue_figure
from mtlcore.plots.views import Views
from mtlcore.study.recovery import truth_of


@lesson(
    "clusters",
    "From Φ to clusters",
    "Twelve tasks (things to predict) come in groups. How does Φ (how much each two tasks' "
    "predictions depend on each other, from 0 to 1) become a map, and a number of clusters?",
    knob("graph_clusters", "Planted clusters", "Groups among the 12 tasks.", (1, 2, 3, 4), 3),
    knob(
        "graph_related",
        "Relatedness",
        "The share of a task's weights that comes from its cluster.",
        (0.3, 0.5, 0.7, 0.85, 0.95),
        0.95,
    ),
    notice="Read Φ as a graph, with tasks as nodes. Its Laplacian says how things spread along "
    "the edges. Patterns that keep their shape as they spread are its eigenvectors, and give the "
    "map. An eigenvalue is how fast one evens out: near zero for each group that is barely joined "
    "to the rest, so a gap counts the clusters. Weaken the groups, and the gap closes.",
    data="Twelve generated tasks",
)
def laplacian(work: Work, n_clusters: int, relatedness: float) -> Scene:
    data = {"clusters": n_clusters, "relatedness": relatedness, "labels": 100}
    run = run_at(work, data, learners="ridge", source="fsic_before")
    views = Views.of(run, "fsic", height=HEIGHT, narrow=True)
    graph, names = views.graph, run.dataset.task_names
    gap = float(np.diff(graph.eigenvalues)[n_clusters - 1])
    figures = [
        dependence_figure({"Φ": graph.similarity}, names, rows=np.arange(12), height=HEIGHT),
        eigenvalue_figure(graph.eigenvalues, graph.n_clusters, height=HEIGHT),
        ClusterViews(views).map(),
    ]
    reading = (
        f"Planted: {n_clusters}. Found: {graph.n_clusters}. "
        f"The gap after eigenvalue {n_clusters} is {fixed(gap)}."
    )
    facts = {"found": graph.n_clusters, "gap": gap, "graph": graph, "truth": truth_of(run)}
    return Scene(figures, reading, facts, widths=(1, 0.8, 1))


_LEVELS = {
    "rho": [{"fetr_rho": rho} for rho in (0.001, 0.02, 0.1, 0.5, 2.0)],
    "eta": [{"eta": eta} for eta in (0.01, 0.2, 1.0, 5.0, 10.0)],
    "bounds": [{"lower": lower, "upper": 60.0} for lower in (0.001, 0.1, 2.0, 10.0, 60.0)],
}


@lesson(
    "fetr",
    "FETR's two covariances",
    "Three clusters of tasks (things to predict) each use their own block of features (inputs). "
    "FETR (linear models learned together) also learns two covariances: what goes with what, drawn "
    "here as correlations. What does it find?",
    knob(
        "fetr_knob",
        "Turn",
        "The others stay at their defaults.",
        {"rho": "ρ: sharing", "eta": "η: shrinking", "bounds": "l: lower bound"},
        "rho",
    ),
    knob("fetr_level", "From low to high", "3 is about the default.", (1, 2, 3, 4, 5), 3),
    notice="On the right, a precision (a covariance's inverse) gives each direction (a blend of "
    "features, or of tasks) a penalty from l to u. Raise ρ: directions go to u and out of use, "
    "until the three real ones remain. η shrinks the weights. Now turn l. At its lowest, the task "
    "matrix goes blank. At l = u both do: that is ridge (each task shrunk alone) with the far too "
    "heavy penalty η + ρu², and the gain becomes a loss.",
    data="Twelve generated tasks",
)
def covariances(work: Work, turned: str, level: int) -> Scene:
    run = run_at(work, {}, **_LEVELS[turned][level - 1])
    views = Views.of(run, "fetr", height=HEIGHT, narrow=True)
    found = views.covariances
    model, gain = found.model, views.fit.gains("validation", "ridge").overall.mean
    n_free = int((found.relations("feature").precision.eigenvalues < 0.999 * model.upper_).sum())
    size = float(np.linalg.norm(model.weights_))
    blank = [side for side in SIDES if found.relations(side).is_blank]
    eta, rho, lower, upper = map(significant, (model.eta_, model.rho_, model.lower_, model.upper_))
    reading = (
        f"η = {eta}, ρ = {rho}, l = {lower}, u = {upper}. Feature directions in use: {n_free}. The "
        f"weights' size is {size:.2f}. Held out, FETR has {gain_in_words(gain, 1)} against "
        "tasks learned alone."
    )
    if blank:
        reading += " Both matrices are blank." if blank[1:] else f" The {blank[0]} matrix is blank."
    figures = [*(views.relations(side, keep_blank=True) for side in SIDES), views.bounds()]
    facts = {"free": n_free, "size": size, "blank": blank, "gain": gain, "fit": views.fit}
    return Scene(figures, reading, facts | {"truth": truth_of(run)})
