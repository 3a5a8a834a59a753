"""The lesson on clusters, told as ink that spreads through tanks and pipes."""

import numpy as np

from mtlcore.base.errors import count
from mtlcore.base.stages import Work
from mtlcore.lessons.lesson import HEIGHT, Scene, knob, lesson, run_at
from mtlcore.plots.embedding import TaskMap, fit_to_frame, map_figure
from mtlcore.plots.heatmaps import dependence_figure
from mtlcore.plots.lines import eigenvalue_figure
from mtlcore.study.recovery import truth_of
from mtlcore.study.task_graph import task_graph


@lesson(
    "clusters",
    "From Φ to clusters",
    "Each of these twelve tasks is a thing to predict, and we made them in a few families. Φ says "
    "how closely the predictions of two tasks go together, from 0 to 1. Think of the tasks as "
    "tanks of water, with a pipe between each two that is wider where Φ is higher. Can we count "
    "the families just by pouring in some ink?",
    knob("graph_clusters", "Families", "How many families we made.", (1, 2, 3, 4), 3),
    knob(
        "graph_related",
        "Likeness within a family",
        "How much of a task comes from its family. The rest is its own.",
        (0.3, 0.5, 0.7, 0.85, 0.95),
        0.95,
    ),
    steps=(
        "Count the bright blocks, the dots before the jump, and the regions.",
        "Change the number of families, and count again.",
        "Lower the likeness until the families are no longer found.",
    ),
    notice="Ink spreads quickly within a family, whose pipes are wide, and only seeps from one "
    "family to the next. So a pattern such as “this family dark and the others clear” lasts long, "
    "while any difference within a family is soon gone. The middle picture shows how quickly each "
    "pattern fades. There is one slow pattern for each family, so the jump counts the families. "
    "The map puts tasks close together if the slow patterns colour them alike. When the likeness "
    "is low, no pipes stand out, the jump closes, and the count goes wrong.",
    mathematics="The pipes are the edges $A$ of a graph, here Φ cubed, and $D$ holds the sum of "
    "each task's edges. The matrix $L = I - D^{-1/2} A D^{-1/2}$ is called the Laplacian. Its "
    "eigenvectors are the patterns, and its eigenvalues the speeds at which they fade. The first "
    "is always 0, for ink that is already spread evenly. The map starts with two slow eigenvectors "
    "as its axes, and then pushes unrelated tasks apart. The most similar tasks are then joined, "
    "again and again, until as many clusters are left as the jump suggests.",
    data="Twelve generated tasks",
)
def laplacian(work: Work, n_clusters: int, relatedness: float) -> Scene:
    data = {"clusters": n_clusters, "relatedness": relatedness, "labels": 100}
    run = run_at(work, data, learners="ridge", source="fsic_before")
    graph, title = task_graph(run.fit("fsic"), run.study.clusters), "The pipes: Φ for each pair"
    pipes = dependence_figure(
        {title: graph.similarity}, graph.names, rows=np.arange(12), height=HEIGHT
    )
    speeds = eigenvalue_figure(graph.eigenvalues, graph.n_clusters, height=HEIGHT)
    speeds.layout.xaxis.title.text = "patterns, the slowest first"
    titles = [f"Family {number + 1}" for number in range(graph.n_clusters)]
    points = fit_to_frame(graph.embedding())
    shown = TaskMap(points, graph.names, graph.clusters, titles, graph.task_colours)
    places = map_figure(shown, HEIGHT, 280, has_legend=False)
    for figure, words in ((speeds, "How quickly a pattern fades"), (places, "The map")):
        figure.layout.annotations[0].text = f"<b>{words}</b>"
    gap = float(np.diff(graph.eigenvalues)[n_clusters - 1])
    reading = (
        f"We made {'one family' if n_clusters == 1 else f'{n_clusters} families'}. The largest "
        f"jump comes after {count(graph.n_clusters, 'slow pattern')}, so the count is "
        f"{'right' if graph.n_clusters == n_clusters else 'wrong'}."
    )
    facts = {"found": graph.n_clusters, "gap": gap, "graph": graph, "truth": truth_of(run)}
    return Scene([pipes, speeds, places], reading, facts, widths=(1, 0.8, 1))
