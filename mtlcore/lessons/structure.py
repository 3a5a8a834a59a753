"""The lesson on the graph of tasks."""

import numpy as np

from mtlcore.base.stages import Work
from mtlcore.base.wording import fixed
from mtlcore.lessons.lesson import HEIGHT, Scene, knob, lesson, run_at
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
    steps=(
        "Count the bright blocks, and then the clusters on the map.",
        "Change the number of planted clusters.",
        "Lower the relatedness until they are no longer found.",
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
    graph, names = views.graph(), run.dataset.task_names
    gap = float(np.diff(graph.eigenvalues)[n_clusters - 1])
    figures = [
        dependence_figure({"Φ": graph.similarity}, names, rows=np.arange(12), height=HEIGHT),
        eigenvalue_figure(graph.eigenvalues, graph.n_clusters, height=HEIGHT),
        views.embedding(),
    ]
    reading = (
        f"Planted: {n_clusters}. Found: {graph.n_clusters}. "
        f"The gap after eigenvalue {n_clusters} is {fixed(gap)}."
    )
    facts = {"found": graph.n_clusters, "gap": gap, "graph": graph, "truth": truth_of(run)}
    return Scene(figures, reading, facts, widths=(1, 0.8, 1))
