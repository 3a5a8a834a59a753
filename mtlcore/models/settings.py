"""The methods' settings. Each is declared here, once."""

from dataclasses import dataclass, field
from typing import Literal

from mtlcore.base.errors import Auto
from mtlcore.base.settings import Checked, setting, steps
from mtlcore.fetr.estimator import DEFAULT_RHO_FACTOR, Solver
from mtlcore.fsic.criterion import Locations
from mtlcore.fsic.tuning import Refinement

LEARNERS = {
    "quick": "Ridge or kernel ridge",
    "auto": "Best of six kinds (slower)",
    "ridge": "Ridge",
    "kernel_ridge": "Kernel ridge",
    "linear": "Linear, with the task's loss",
    "svm": "Kernel SVM",
    "gaussian_process": "Gaussian process",
    "network": "Neural network",
    "extra_trees": "Extra trees",
    "boosting": "Boosting",
}
SOLVERS: dict[Solver, str] = {
    "auto": "Fast",
    "closed_form": "Closed form",
    "cg": "Conjugate gradients",
    "sylvester": "Sylvester",
}
_BOUNDS = ("auto", *steps(".001 .01 .1 .3 1 2 5 10 20 50 100 200 500 1000 3000"))


@dataclass(frozen=True)
class FSICSettings(Checked):
    """The arguments of `FSICRefiner`."""

    lambda1: float = setting(
        0.3, "lambda1", "λ1: pull tasks together",
        "Rewards dependence between the tasks' predictions. Too much collapses all onto one.",
        # The gain peaks just below the λ1 at which all tasks collapse, so the steps are fine there.
        steps("0 .01 .02 .05 .1 .15 .2 .25 .3 .35 .4 .45 .5 .6 .7 .8 1 1.2 1.5 2 3 5 10"),
        grid=steps("0 .1 .2 .3 .4 .5 .7 1 2"),
    )  # fmt: skip
    lambda2: float = setting(
        0.1, "lambda2", "λ2: keep it sparse",
        "Charges for every dependence, so that pairs with Φ below λ2 / (2 λ1) are pushed apart.",
        steps("0 .01 .02 .05 .1 .15 .2 .3 .4 .5 .7 1 1.5 2 3 5 10"),
        grid=steps("0 .05 .1 .2 .5 1"),
    )  # fmt: skip
    rho: float = setting(
        10.0, "admm_rho", "ADMM's ρ: solver penalty",
        "Changes the solver's path. It can change the answer too if it is held fixed, or if λ1 is "
        "so large that the problem has several minima. It has nothing to do with FETR's ρ.",
        steps(".1 .3 1 3 10 30 100 300 1000"), positive=True,
    )  # fmt: skip
    adaptive_rho: bool = setting(
        True, "hold_rho", "Hold ρ fixed, as in the paper",
        "Otherwise ρ is only the starting value, and doubles or halves at each iteration.",
        negated=True,
    )  # fmt: skip
    width: float = setting(
        4.0, "width", "Kernel width",
        "In mean distances between a task's predictions; the paper uses 4. Narrow kernels see "
        "finer curves, and need more rows and more time.",
        steps(".25 .5 1 2 4 8"), positive=True, folded=True,
    )  # fmt: skip
    locations: Locations = setting(
        "paired", "locations", "Test locations",
        "Paired locations are the paper's, and miss many curved relationships. The grid sees "
        "more of them, best at a width near 0.5.",
        {"paired": "Paired", "grid": "Grid"}, folded=True,
    )  # fmt: skip


@dataclass(frozen=True)
class FETRSettings(Checked):
    """η and ρ are multiples of leave-one-out ridge's penalty α and of its error σ²."""

    eta: float = setting(
        1.0, "eta", "η: ridge penalty (× α)",
        "Shrinks all weights alike. α is the penalty that suits unshared ridge models best.",
        steps(".01 .02 .05 .1 .2 .5 1 2 5 10"), grid=steps(".01 .05 .2 .5 1 2 5 10"),
    )  # fmt: skip
    rho: float = setting(
        DEFAULT_RHO_FACTOR, "fetr_rho", "FETR's ρ: sharing (× σ²)",
        "How hard the weights are pulled towards the two covariances. At 0 it is ridge, which for "
        "groups still starts from their pooled model. σ² is ridge's error. It has nothing to do "
        "with ADMM's ρ.",
        steps("0 .001 .002 .005 .01 .02 .05 .1 .2 .5 1 2 5 10"),
        grid=steps("0 .005 .02 .1 .2 .5 2"),
    )  # fmt: skip
    lower: Auto = setting(
        "auto", "lower", "l: lower bound",
        "The least eigenvalue of the precisions. The poster uses 0.001.",
        _BOUNDS, positive=True, folded=True,
    )  # fmt: skip
    upper: Auto = setting(
        "auto", "upper", "u: upper bound",
        "The greatest eigenvalue of the precisions: how hard unused directions are shrunk. The "
        "poster uses 1,000.",
        _BOUNDS, positive=True, folded=True,
    )  # fmt: skip
    solver: Solver = setting(
        "auto", "solver", "Solver",
        "The poster's three solvers take many more iterations. Sylvester needs every task "
        "labelled on the same rows.",
        SOLVERS, folded=True,
    )  # fmt: skip
    model: Literal["linear", "network"] = setting(
        "linear", "model", "Model",
        "The network has two hidden layers, and FETR acts on its last layer.",
        {"linear": "Linear", "network": "Network"}, folded=True,
    )  # fmt: skip


@dataclass(frozen=True)
class Chosen:
    """What tuning picked for `method`, where no slider holds it.

    Attributes
    ----------
    parameters : a rival's point of its grid.
    learners, refinements : one for each task. The learners are a record: held-out labels pick
        them again in every fit.
    """

    method: str
    parameters: tuple[tuple[str, int | float], ...] = ()
    learners: tuple[str, ...] = ()
    refinements: tuple[Refinement | None, ...] = ()


@dataclass(frozen=True)
class Settings(Checked):
    """Everything that a method is told besides its labels."""

    learners: str = setting(
        "quick", "learners", "Learners",
        "The unshared models whose predictions are refined. The ridges tune on their "
        "training labels, and the others on validation labels.",
        LEARNERS,
    )  # fmt: skip
    fsic: FSICSettings = field(default_factory=FSICSettings)
    fetr: FETRSettings = field(default_factory=FETRSettings)
    chosen: Chosen | None = None
