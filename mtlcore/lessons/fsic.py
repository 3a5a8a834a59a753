"""Lessons on FSIC, and on its reward and its charge for dependence."""

from collections.abc import Callable

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.stages import Work
from mtlcore.fsic.criterion import MEASURE_NAMES, dependence
from mtlcore.lessons.lesson import HEIGHT, Scene, gain_in_words, knob, lesson, run_at
from mtlcore.plots.gains import gain_figure
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.views import Views
from mtlcore.study.dependence import measured

_SHAPES: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "line": ("y = x", np.positive),
    "opposite": ("y = −x", np.negative),
    "parabola": ("y = x²", np.square),
    "wave": ("y = sin 3x", lambda x: np.sin(3 * x)),
    "none": ("No relationship", np.zeros_like),
}


@lesson(
    "dependence",
    "Dependence is more than correlation",
    "If y follows x along a curve, will every measure notice? Correlation asks whether y rises or "
    "falls as x rises. FSIC is a measure that asks whether x being near one level goes with y "
    "being near another. Each bar runs from 0, for no dependence found, to 1.",
    knob(
        "shape",
        "Relationship",
        "How y depends on x.",
        {key: name for key, (name, _) in _SHAPES.items()},
        "parabola",
    ),
    knob(
        "shape_noise",
        "Noise",
        "How far the points scatter around the curve.",
        (0.1, 0.25, 0.5, 1.0, 2.0),
        0.1,
    ),
    steps=(
        "Look at the parabola. Only one of the three bars is long.",
        "Choose y = x or y = −x. Now all three are long.",
        "Add noise, and watch them shrink.",
    ),
    notice="The parabola falls as much as it rises, so correlation misses it. Paired FSIC, which "
    "the other pages use by default, nearly misses it too: its idea of “near” is so wide that it "
    "sees little but the slope. Grid FSIC looks narrowly, and tries every level of x with every "
    "level of y, so it finds the curve. A low score therefore never proves that two things are "
    "independent.",
    data="A thousand generated points",
)
def beyond_correlation(work: Work, shape: str, noise: float) -> Scene:
    x, scatter = np.random.default_rng(0).standard_normal((2, 1000))
    pair = np.column_stack([x, _SHAPES[shape][1](x) + noise * scatter])
    values = {measure: dependence(pair, measure)[0, 1] for measure in MEASURE_NAMES}
    names = list(MEASURE_NAMES.values())
    bars = gain_figure(np.array([*values.values()]), names, title="Dependence", height=HEIGHT)
    bars.update_xaxes(range=[0, 1.05], tickvals=[0, 0.5, 1], ticktext=["0", "0.5", "1"])
    bars.update_traces(hovertemplate="%{x:.2f}<extra></extra>")
    reading = ", ".join(f"{MEASURE_NAMES[each]} {value:.2f}" for each, value in values.items())
    points = pair_figure(pair, ("x", "y"), title=_SHAPES[shape][0], height=HEIGHT)
    return Scene([points, bars], f"The measures read: {reading}.", values)


@lesson(
    "lambda1",
    "λ1 pulls tasks together",
    "We predict fourteen nutrients of foods. Each is a task, a thing to predict, with only 60 "
    "known answers to learn from. Φ is a score from 0 to 1 for how much two tasks' predictions "
    "depend on each other. λ1 is a reward for raising it. How large should that reward be?",
    knob(
        "pull_lambda1",
        "λ1: pull tasks together",
        "The reward for dependence. The other settings stay as they are.",
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 2.0),
        0.4,
    ),
    steps=(
        "Compare before and after. The related pairs got brighter.",
        "Lower λ1 to 0.1. The gain, or fall in error, disappears.",
        "Raise it to 0.8, and watch most bars turn into losses.",
    ),
    notice="Each task's model makes its own mistakes, so leaning on related tasks averages some of "
    "them away. But the reward is largest for pairs that are already alike, so it feeds on itself. "
    "At twice the best λ1, nearly all tasks get the same prediction, and the gain turns into a "
    "heavy loss.",
    data="The foods sample",
)
def pull(work: Work, lambda1: float) -> Scene:
    views = Views.of(run_at(work, "foods", lambda1=lambda1), "fsic", height=HEIGHT + 50)
    pairs = np.triu_indices(len(views.run.dataset.tasks), 1)
    before, after = (np.median(measured(views.fit, when)[pairs]) for when in ("before", "after"))
    gain = views.fit.gains("validation").overall.mean
    reading = (
        f"A typical pair's Φ went from {before:.2f} to {after:.2f}. Answers that were kept back "
        f"from training show {gain_in_words(gain, 1)}."
    )
    return Scene([views.dependence()], reading, {"fsic": after, "gain": gain, "fit": views.fit})


@lesson(
    "lambda2",
    "λ2 shields an unrelated task",
    "A task is a thing to predict. Five of these six are related, and t6 is not. Φ is a score from "
    "0 to 1 for how much two tasks' predictions depend on each other. We reward a high Φ, and λ2 "
    "is a small charge on every pair's Φ. Can the five learn together without dragging t6 along?",
    knob(
        "shield_lambda2",
        "λ2: keep it sparse",
        "The charge for any dependence. The reward, λ1, stays at 1.5.",
        (0.0, 0.05, 0.1, 0.2, 0.3, 0.5),
        0.2,
    ),
    steps=(
        "Find t6's row. It stays dark, while the other five turn bright.",
        "Lower λ2 to 0, and watch t6's row and its bar.",
        "Raise it again. How little is enough to free t6?",
    ),
    notice="With few known answers, t6's model resembles the others a little by chance. Without "
    "the charge, the reward builds on that, pulls t6 in and spoils its predictions. With the "
    "charge, a weak resemblance costs more than it earns, so t6 is let go. The five related tasks "
    "earn more than they pay, and keep their gain, which is the fall in their error.",
    mathematics=r"A pair earns $\lambda_1 \Phi^2$ and pays $\lambda_2 \Phi$, so it is pulled "
    r"together above $\Phi = \lambda_2 / (2 \lambda_1)$, the mark on the colour bar, and pushed "
    "apart below it. Here the five merge into nearly one prediction, so they all let t6 go at "
    "once, even in pairs that began above the mark.",
    data="Six generated tasks",
)
def shield(work: Work, lambda2: float) -> Scene:
    data = {"tasks": 6, "clusters": 1, "outliers": 1, "features": 8, "labels": 15, "seed": 2}
    run = run_at(work, data, learners="ridge", lambda1=1.5, lambda2=lambda2)
    views = Views.of(run, "fsic", height=HEIGHT)
    gains = views.fit.gains("validation").per_task
    related, outsider = gains[:-1].mean(), gains[-1]
    reading = (
        f"The related tasks average {gain_in_words(related)}, and t6 has {gain_in_words(outsider)}."
    )
    facts = {"related": related, "outsider": outsider, "fit": views.fit}
    return Scene([views.dependence()], reading, facts)
