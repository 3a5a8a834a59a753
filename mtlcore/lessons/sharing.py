"""Lessons on when sharing helps, and when it does not."""

import itertools

import numpy as np

from mtlcore.base.stages import Work
from mtlcore.lessons.lesson import HEIGHT, Scene, gain_between, gain_in_words, knob, lesson, run_at
from mtlcore.plots.lines import curves_figure
from mtlcore.plots.style import axis
from mtlcore.plots.views import Views
from mtlcore.study.dependence import measured

_LABEL_COUNTS = (10, 15, 20, 30, 60, 150)
_DRAWS = 3


@lesson(
    "why-share",
    "Why share?",
    "A task is a thing to predict, and a label is a known answer to learn from. These twelve tasks "
    "have few labels each, and every task must find a weight for each of 15 inputs. Is it better "
    "to learn each task alone, or all of them together?",
    knob("why_labels", "Labels per task", "Training labels for each task.", _LABEL_COUNTS, 15),
    knob(
        "why_related",
        "Relatedness",
        "The share of each task's weights that all tasks have in common.",
        (0.0, 0.5, 0.8, 0.95),
        0.95,
    ),
    steps=(
        "Compare the two curves at the dotted line. Lower is better.",
        "Add labels, and watch the gap between them close.",
        "Go back to 15 labels, and turn relatedness to 0.",
    ),
    notice="Fifteen noisy labels are too few to find fifteen weights. But twelve tasks with nearly "
    "the same weights have 180 labels between them. With many labels each task manages alone, and "
    "both errors approach 0.25, which is noise that no model can predict. Unrelated tasks have "
    "nothing to teach each other, so with few labels sharing makes them worse.",
    mathematics="Alone, each task is fitted by ridge regression. Together, they are fitted by "
    "FETR, which has a lesson of its own. The error is the mean squared error on labels that were "
    "kept back from training, averaged over three generated data sets.",
    data="Twelve generated tasks",
)
def why_share(work: Work, labels: int, relatedness: float) -> Scene:
    errors = np.zeros((2, len(_LABEL_COUNTS)))
    for draw, (position, count) in itertools.product(range(_DRAWS), enumerate(_LABEL_COUNTS)):
        data = {"clusters": 1, "labels": count, "relatedness": relatedness, "seed": draw}
        gains = run_at(work, data).fit("fetr").gains("validation")
        errors[:, position] += np.mean([gains.before, gains.after], axis=1) / _DRAWS
    counts = np.array(_LABEL_COUNTS)
    figure = curves_figure(
        {"Each task alone": (counts, errors[0]), "All together": (counts, errors[1])},
        axis("labels per task", type="log", tickvals=_LABEL_COUNTS),
        axis("error on new examples", range=[0, 1.2]),
        title="Error against labels",
        mark=labels,
        height=HEIGHT,
    )
    unshared, shared = errors[:, _LABEL_COUNTS.index(labels)]
    gain = gain_between(unshared, shared)
    reading = (
        f"With {labels} labels a task, the error is {unshared:.2f} alone and "
        f"{shared:.2f} together: {gain_in_words(gain)}."
    )
    return Scene([figure], reading, {"gain": gain, "errors": (unshared, shared)})


@lesson(
    "misleading",
    "When sharing does not help",
    "A task is a thing to predict, and these eight have nothing to do with each other. Φ is a "
    "score from 0 to 1 for how much two tasks' predictions depend on each other, and λ1 is a "
    "reward for raising it. Can unrelated tasks be made to look related?",
    knob(
        "mislead_lambda1",
        "λ1: pull tasks together",
        "The reward for dependence. Nothing is charged for it here.",
        (0.0, 0.3, 1.0, 2.0, 3.0, 5.0),
        3.0,
    ),
    steps=(
        "Compare Φ after, which is bright, with the true Φ.",
        "Read the bars. A loss means that the error grew.",
        "Lower λ1 to 0. Does any setting give a real gain?",
    ),
    notice="They can. Models that learn from few examples resemble each other by chance, and λ1 "
    "pays them to grow more alike. So the picture turns bright because we asked for that, while "
    "the predictions get worse. Believe a picture only if the predictions improve on answers that "
    "were kept back, or if it appears again with other examples.",
    data="Eight unrelated generated tasks",
)
def misleading(work: Work, lambda1: float) -> Scene:
    data = {"tasks": 8, "clusters": 1, "outliers": 7, "features": 8, "labels": 15}
    run = run_at(work, data, learners="ridge", lambda1=lambda1, lambda2=0.0)
    views, pairs = Views.of(run, "fsic", height=HEIGHT), np.triu_indices(8, 1)
    before, after = (measured(views.fit, when)[pairs].mean() for when in ("before", "after"))
    gain = views.fit.gains("validation").overall.mean
    reading = (
        f"The average Φ went from {before:.2f} to {after:.2f}. Answers that were kept back from "
        f"training show {gain_in_words(gain)}."
    )
    facts = {"before": before, "after": after, "gain": gain, "true": views.true_fsic()}
    return Scene([views.dependence()], reading, facts)
