"""The lesson on FETR, told as recipes that have a few bases in common."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import count
from mtlcore.base.stages import Work
from mtlcore.lessons.lesson import HEIGHT, Scene, gain_in_words, knob, lesson, run_at
from mtlcore.models.covariances import SIDES
from mtlcore.plots.heatmaps import colour_axis, heatmap
from mtlcore.plots.style import DIVERGING, axis, plot
from mtlcore.study.recovery import truth_of

_MIDDLE = {"fetr_rho": 0.5}
_LEVELS = {
    "rho": [{"fetr_rho": rho} for rho in (0.001, 0.1, 0.5, 2.0, 5.0)],
    "eta": [{"eta": eta} for eta in (0.01, 0.2, 1.0, 5.0, 10.0)],
    "bounds": [{"lower": lower, "upper": 60.0} for lower in (0.1, 0.5, 2.0, 10.0, 60.0)],
}
# A base counts as in use above this size. A whole true recipe has the size 1.
_LEAST_BASE = 0.1


def _table(
    title: str, cells: Floats, nouns: tuple[str, str], limit: float, words: Sequence[str]
) -> go.Figure:
    """A heatmap with numbered rows and columns, whose colour bar is in words."""
    rows, columns = (
        [f"{noun} {n + 1}" for n in range(size)]
        for noun, size in zip(nouns, cells.shape, strict=True)
    )
    y_axis, x_axis = (
        axis(noun, tickvals=list(range(0, size, 2)), ticktext=list(range(1, size + 1, 2)))
        | {"range": [-0.5, size - 0.5], "showgrid": False, "tickangle": 0}
        for noun, size in zip(nouns, cells.shape, strict=True)
    )
    y_axis["range"] = [len(cells) - 0.5, -0.5]
    colours = colour_axis(DIVERGING, -limit, limit, tickvals=[-limit, 0, limit], ticktext=words)
    cell = heatmap(cells, rows, columns) | {"hovertemplate": "%{z:.2f}<extra></extra>"}
    return plot([cell], title, x_axis, y_axis, HEIGHT, coloraxis=colours)


@lesson(
    "fetr",
    "FETR finds the recipes that tasks share",
    "A task is a thing to predict. Each of these twelve has a recipe: how much of each of 15 "
    "inputs to add up. We made them from three base recipes, four tasks from each, and gave every "
    "task only 30 examples. FETR is a method that learns all the recipes together, along with "
    "which tasks are alike and which inputs are used together. Can it find the three bases?",
    knob(
        "fetr_knob",
        "Setting to change",
        "The other two stay at their middle level.",
        {"rho": "Sharing", "eta": "Shrinking", "bounds": "Price of a base"},
        "rho",
    ),
    knob("fetr_level", "Its level", "1 is the lowest, and 5 the highest.", (1, 2, 3, 4, 5), 3),
    steps=(
        "Find the three red blocks in each picture, one for each base.",
        "Move Sharing down to 1, and then up to 5.",
        "Choose each of the other two settings, and raise it to 5.",
    ),
    notice="FETR takes turns: it sees what the recipes have in common, and then nudges each "
    "towards that. With little sharing, every recipe keeps its own speckles, which are mostly "
    "chance. With enough, only the three bases are left, and the predictions are at their best. "
    "With too much, real bases are lost too. Shrinking makes all amounts smaller. A high price "
    "makes even the real bases too costly to use, so the recipes fade and no likeness is found.",
    mathematics="FETR stands for feature and task relationship learning. The recipes are the "
    r"columns of the weights $W$. FETR charges $\eta\lVert W\rVert^2 + \rho\,\mathrm{tr}(\Sigma_1 "
    r"W \Sigma_2 W^\top)$ for them, where $\lVert W\rVert^2$ adds up the squared weights. Sharing "
    r"is ρ, and shrinking is η. The second and third pictures are the inverses of $\Sigma_2$ and "
    r"$\Sigma_1$, the task and feature covariances, scaled to correlations."
    "\n\n"
    "The eigenvalues of each Σ are prices between a lower bound l and an upper bound u. Bases in "
    "use are cheap, and all others cost u. “Price of a base” raises l. At level 5 it equals u, so "
    "both matrices are blank, and FETR is ridge regression with the far too heavy penalty η + ρu². "
    "The bases are counted as the singular values of $W$ above 0.1.",
    data="Twelve generated tasks",
)
def recipes(work: Work, turned: str, level: int) -> Scene:
    run = run_at(work, {"labels": 30}, **_MIDDLE | _LEVELS[turned][level - 1])
    fit = run.fit("fetr")
    assert fit.covariances is not None
    weights, gain = fit.model.weights_, fit.gains("validation", "ridge").overall.mean
    relations = {side: fit.covariances.relations(side) for side in SIDES}
    tasks, inputs = (relations[side].matrix("correlation") for side in SIDES)
    likeness = ("opposite", "unrelated", "alike")
    figures = [
        _table("The recipes", weights, ("input", "task"), 0.5, ("take away", "leave out", "add")),
        _table("Which tasks are alike", tasks, ("task", "task"), 1, likeness),
        _table("Which inputs go together", inputs, ("input", "input"), 1, likeness),
    ]
    n_bases = int(np.linalg.matrix_rank(weights, tol=_LEAST_BASE))
    reading = (
        f"These recipes make use of {count(n_bases, 'base')}. On new examples, against "
        f"learning each task alone, FETR has {gain_in_words(gain)}."
    )
    blank = [side for side in SIDES if relations[side].is_blank]
    facts = {"bases": n_bases, "blank": blank, "gain": gain, "fit": fit, "truth": truth_of(run)}
    return Scene(figures, reading, facts)
