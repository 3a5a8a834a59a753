"""Lessons on FSIC and its three sliders."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.solving import Iteration
from mtlcore.base.stages import Work, stage
from mtlcore.fsic.criterion import MEASURE_NAMES, dependence
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.lessons.lesson import HEIGHT, Scene, gain_in_words, knob, lesson, run_at
from mtlcore.plots.gains import gain_figure
from mtlcore.plots.lines import curves_figure
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.style import axis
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
    "If y is a function of x, will every measure notice? FSIC (a measure of dependence) asks "
    "whether x being near one level goes with y being near another, and gives Φ (a score from 0 "
    "to 1).",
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
        "The standard deviation added to y.",
        (0.1, 0.25, 0.5, 1.0, 2.0),
        0.1,
    ),
    notice="Correlation misses the parabola and the wave. So, nearly, does paired FSIC, the "
    "default: its idea of “near” is so wide that it sees little but the slope. Grid FSIC looks "
    "narrowly, and tries every level of x with every level of y; it takes both to see the curves. "
    "So a low Φ never proves independence. Choose y = x or y = −x, and all three see it; noise "
    "dims them all.",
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
    "Fourteen nutrients are the tasks (things to predict), with 60 labels (known answers) each. λ1 "
    "rewards Φ (how much two tasks' predictions depend on each other, from 0 to 1). How much is "
    "right?",
    knob(
        "pull_lambda1",
        "λ1: pull tasks together",
        "The reward for dependence. λ2 stays at 0.1.",
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 2.0),
        0.3,
    ),
    notice="Each model errs in its own way, so leaning on related tasks averages some error away. "
    "The reward grows with Φ, though, and feeds on itself. At twice the best λ1, nearly all tasks "
    "have collapsed onto one prediction, and the gain has turned into a heavy loss.",
    data="The foods sample",
)
def pull(work: Work, lambda1: float) -> Scene:
    views = Views.of(run_at(work, "foods", lambda1=lambda1), "fsic", height=HEIGHT + 20)
    fsic = measured(views.fit, "after")
    typical = np.median(fsic[np.triu_indices(len(fsic), 1)])
    gain = views.fit.gains("validation").overall.mean
    reading = f"The median Φ is {typical:.2f}. Held-out labels show {gain_in_words(gain, 1)}."
    return Scene([views.dependence()], reading, {"fsic": typical, "gain": gain, "fit": views.fit})


@lesson(
    "lambda2",
    "λ2 shields an unrelated task",
    "Five tasks (things to predict) are related, and t6 is not. λ1 rewards Φ (how much two tasks' "
    "predictions depend on each other, from 0 to 1), and λ2 charges for it. Can the five share "
    "without dragging t6 along?",
    knob(
        "shield_lambda2",
        "λ2: keep it sparse",
        "The price of any dependence. λ1 stays at 1.5.",
        (0.0, 0.05, 0.1, 0.2, 0.3, 0.5),
        0.0,
    ),
    notice="With few labels (known answers), t6's model resembles the others a little by chance. "
    "At λ2 = 0 that pulls it in and spoils its predictions. Raise λ2: a mark appears on the "
    "colour bar, and pairs below it are pushed apart. But the five merge into nearly one "
    "prediction, so t6 is let go by all at once, even in pairs that began above the mark. The "
    "five keep their gain.",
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


@stage
def _distances(work: Work, rho: float, adaptive: bool) -> tuple[Floats, float]:
    """ADMM's distance from the minimum at each iteration, in percent, and the last max |Φ − H|."""
    S = run_at(work, "foods").fit("independent").sample()[:500]
    S = (S - S.mean(axis=0)) / S.std(axis=0)
    refiner, found = partial(FSICRefiner, 0.5, 0.3), []
    best = refiner(solver="lbfgs").fit_transform(S)

    def keep(step: Iteration) -> None:
        work.progress("Running ADMM", step.number / 50)
        found.append(np.linalg.norm(step.variables()["F"] - best) / np.linalg.norm(S - best))

    history = refiner(rho=rho, adaptive_rho=adaptive).fit(S, callback=keep).history_
    return 100 * np.array(found), float(history["primal_residual"].iloc[-1])


@lesson(
    "admm-rho",
    "ADMM's ρ",
    "ADMM (a step-by-step solver) moves the predictions $S$ to the $F$ that minimises "
    r"$\lVert F - S\rVert^2 - \lambda_1 \lVert\Phi\rVert^2 + \lambda_2 \lVert\Phi\rVert_1$, up to "
    "scale, with Φ (how much the columns of $F$ depend on each other). There is no ρ in that. Why "
    "does it matter?",
    knob(
        "lesson_rho",
        "ADMM's ρ: solver penalty",
        "The fixed value, and where the adapted one starts.",
        (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
        100.0,
    ),
    notice=r"ADMM gives the last term a copy $H$ of Φ, and ties them by $\frac{\rho}{2}\lVert\Phi "
    r"- H\rVert^2$ and a price $Y$ that grows by $\rho(\Phi - H)$ a step. With a small ρ the "
    "price grows too slowly, and the two stay apart. With a large one they agree, but $F$ can "
    "hardly move. Doubling ρ while they disagree, and halving it once they agree, reaches the "
    "minimum from every start here. With λ1 near 1 or above, there can be several minima.",
    data="The foods sample",
)
def admm_rho(work: Work, rho: float) -> Scene:
    (fixed, apart), (adapted, _) = _distances(work, rho, False), _distances(work, rho, True)
    figure = curves_figure(
        {
            "ρ held fixed": (np.arange(len(fixed)), fixed),
            "ρ adapted": (np.arange(len(adapted)), adapted),
        },
        axis("iteration", range=[0, 50]),
        axis("% of the way still to go", type="log", range=[-1.5, 2.5], dtick=1, tickformat="~r"),
        title="Distance from the minimum",
        height=HEIGHT,
    )
    reading = (
        f"Held at {rho:g}, ADMM is {fixed[-1]:.1f}% away after {len(fixed) - 1} iterations. "
        f"Adapted, it is {adapted[-1]:.1f}% away after {len(adapted) - 1}."
    )
    return Scene([figure], reading, {"fixed": fixed, "adapted": adapted, "apart": apart})
