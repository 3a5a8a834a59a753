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
    "Twelve tasks (things to predict) have 15 features (inputs) and few labels (known answers) "
    "each. Ridge (a cautious linear model) learns each alone. Does FETR (which learns all their "
    "weights together) do better?",
    knob("why_labels", "Labels per task", "Training labels for each task.", _LABEL_COUNTS, 15),
    knob(
        "why_related",
        "Relatedness",
        "The share of each task's weights that all tasks have in common.",
        (0.0, 0.5, 0.8, 0.95),
        0.95,
    ),
    notice="Fifteen labels cannot pin down fifteen weights, but twelve tasks with nearly the same "
    "weights have 180 labels between them. Add labels, and the gap closes: both curves approach "
    "the noise, 0.25. Turn relatedness to 0, and there is nothing to lend: with few labels, "
    "sharing then costs.",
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
        {"Unshared (ridge)": (counts, errors[0]), "Shared (FETR)": (counts, errors[1])},
        axis("labels per task", type="log", tickvals=_LABEL_COUNTS),
        axis("held-out squared error", range=[0, 1.2]),
        title="Error against labels",
        mark=labels,
        height=HEIGHT,
    )
    unshared, shared = errors[:, _LABEL_COUNTS.index(labels)]
    gain = gain_between(unshared, shared)
    reading = (
        f"With {labels} labels a task, the error is {unshared:.2f} unshared and "
        f"{shared:.2f} shared: {gain_in_words(gain)}."
    )
    return Scene([figure], reading, {"gain": gain, "errors": (unshared, shared)})


@lesson(
    "misleading",
    "When sharing does not help",
    "These eight tasks (things to predict) are unrelated, and have few labels (known answers). Can "
    "Φ (how much two tasks' predictions depend on each other, from 0 to 1) still look convincing?",
    knob(
        "mislead_lambda1",
        "λ1: pull tasks together",
        "The reward for dependence. λ2 is 0 here.",
        (0.0, 0.3, 1.0, 2.0, 3.0, 5.0),
        3.0,
    ),
    notice="It can. Models fitted to few labels resemble each other by chance, and λ1 pays for "
    "making that resemblance grow. Raise it far enough, and Φ after turns bright, while the true "
    "Φ stays dark and the predictions get worse. A picture shows what was asked for; only a "
    "held-out score, or structure that survives a refit, is evidence.",
    data="Eight unrelated generated tasks",
)
def misleading(work: Work, lambda1: float) -> Scene:
    data = {"tasks": 8, "clusters": 1, "outliers": 7, "features": 8, "labels": 15}
    run = run_at(work, data, learners="ridge", lambda1=lambda1, lambda2=0.0)
    views, pairs = Views.of(run, "fsic", height=HEIGHT), np.triu_indices(8, 1)
    before, after = (measured(views.fit, when)[pairs].mean() for when in ("before", "after"))
    gain = views.fit.gains("validation").overall.mean
    reading = (
        f"Mean Φ went from {before:.2f} to {after:.2f}. Held-out labels show {gain_in_words(gain)}."
    )
    facts = {"before": before, "after": after, "gain": gain, "true": views.true_fsic()}
    return Scene([views.dependence()], reading, facts)
