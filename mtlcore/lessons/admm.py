"""The lesson on ADMM, told as two partners on a spring."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.solving import Iteration
from mtlcore.base.stages import Work, stage
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.lessons.lesson import HEIGHT, Scene, knob, lesson, run_at
from mtlcore.plots.lines import curves_figure
from mtlcore.plots.style import GREEN, PALETTE, axis, rule

_ROUNDS, _N_ROWS = 50, 500
_PAIR = ("iron_mg", "riboflavin_mg")
_PINK = PALETTE[3]


class _Journey(NamedTuple):
    """At each round: the pair's Φ and H, and the percentage of the way that is left."""

    puller: Floats
    trimmer: Floats
    to_go: Floats
    best: float


@stage
def _journey(work: Work, rho: float, adaptive: bool) -> _Journey:
    run = run_at(work, "foods")
    S = run.fit("independent").sample()[:_N_ROWS]
    S = (S - S.mean(axis=0)) / S.std(axis=0)
    pair = tuple(map(run.dataset.task_names.index, _PAIR))
    refiner, rounds = partial(FSICRefiner, 0.5, 0.3), []
    direct = refiner(solver="lbfgs")
    best = direct.fit_transform(S)

    def keep(step: Iteration) -> None:
        work.progress("Running ADMM", step.number / _ROUNDS)
        now = step.variables()
        to_go = 100 * np.linalg.norm(now["F"] - best) / np.linalg.norm(S - best)
        rounds.append((now["fsic"][pair], now["H"][pair], to_go))

    refiner(rho=rho, adaptive_rho=adaptive, max_iter=_ROUNDS).fit(S, callback=keep)
    puller, trimmer, to_go = np.array(rounds).T
    return _Journey(puller, trimmer, to_go, float(direct.fsic_[pair]))


@lesson(
    "admm-rho",
    "ADMM: two partners on a spring",
    "We predict fourteen nutrients of foods, and want strong links between related nutrients and "
    "none between the rest. ADMM is a way to split that job between two partners who take turns. "
    "The puller makes related predictions more alike. The trimmer keeps its own list of the links, "
    "and cuts them back. A spring ties the two together until they agree. How stiff should it be?",
    knob(
        "lesson_rho",
        "Stiffness of the spring, called ρ",
        "How hard the partners are pulled together when they disagree about a link.",
        (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
        1.0,
    ),
    steps=(
        "See the two partners meet at the best answer.",
        "Loosen the spring to 0.01. How long do they disagree?",
        "Stiffen it to 1000. They agree, but do they get anywhere?",
    ),
    notice="The spring does not change the best answer, only how soon it is reached. On a loose "
    "spring, each partner goes its own way for a long time. On a stiff one they cannot disagree, "
    "so neither can take more than a tiny step. The other pages let the spring adjust itself: it "
    "stiffens while the partners disagree, and loosens once they agree. The second picture shows "
    "that it then arrives from every start.",
    mathematics="ADMM stands for the alternating direction method of multipliers. It moves the "
    r"predictions $S$ to the $F$ that minimises $\lVert F - S\rVert^2 - \lambda_1 \lVert\Phi"
    r"\rVert^2 + \lambda_2 \lVert\Phi\rVert_1$, up to scale. The table Φ holds the links between "
    r"the columns of $F$. $\lVert\cdot\rVert^2$ adds up the squares of a table's entries, and "
    r"$\lVert\cdot\rVert_1$ adds up their sizes."
    "\n\n"
    r"The puller moves $F$, and so Φ. The trimmer pays the last term on a copy $H$ of Φ. The "
    r"spring is $\frac{\rho}{2}\lVert\Phi - H\rVert^2$, with a price $Y$ on disagreement that "
    r"grows by $\rho(\Phi - H)$ each round. An adjusting ρ is doubled or halved each round. Here "
    "λ1 is 0.5 and λ2 is 0.3. With λ1 near 1 or above there can be several minima, and ρ can then "
    "decide which is found.",
    data="The foods sample",
)
def spring(work: Work, rho: float) -> Scene:
    fixed, adapted = _journey(work, rho, False), _journey(work, rho, True)

    def by_round(values: Floats) -> tuple[Floats, Floats]:
        return np.arange(len(values), dtype=float), values

    draw = partial(curves_figure, x_axis=axis("round", range=[-1, _ROUNDS + 1]), height=HEIGHT)
    link = draw(
        {"The puller": by_round(fixed.puller), "The trimmer": by_round(fixed.trimmer)},
        y_axis=axis("strength of the link", range=[-0.05, 1]),
        title="One link: iron and riboflavin",
    )
    link.add_shape(rule(y0=fixed.best, y1=fixed.best))
    link.add_annotation(x=_ROUNDS, y=fixed.best, text="best answer", showarrow=False)
    link.layout.annotations[-1].update(xanchor="right", yanchor="top", yshift=-3)
    way = draw(
        {"Your spring": by_round(fixed.to_go), "Adjusting itself": by_round(adapted.to_go)},
        y_axis=axis("way still to go", range=[-8, 180], ticksuffix="%"),
        title="All predictions: how far from the best",
    )
    # Blue and orange are the two partners.
    for trace, colour in zip(way.data, (GREEN, _PINK), strict=True):
        trace.line.color = colour
    reading = (
        f"With your spring, {fixed.to_go[-1]:.1f}% of the way is left after "
        f"{len(fixed.to_go) - 1} rounds. With one that starts the same and adjusts itself, "
        f"{adapted.to_go[-1]:.1f}% is left after {len(adapted.to_go) - 1}."
    )
    return Scene([link, way], reading, {"fixed": fixed, "adapted": adapted})
