"""The table of methods. The pages and the command line know methods only from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Literal

from mtlcore.base.errors import MOST_TASKS, DataError, quote_names
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels
from mtlcore.base.stages import Work
from mtlcore.data.dataset import Dataset
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fsic.criterion import MOST_GRID_COLUMNS, Locations
from mtlcore.models import training as models
from mtlcore.models.joint.estimators import AutoMultiTask, JointGP
from mtlcore.models.learners import QuickLearners
from mtlcore.models.mixed import GroupRegressor, GroupRidges, MixedModel
from mtlcore.models.rivals.curriculum import Curriculum
from mtlcore.models.rivals.gaussian_process import MultiTaskGP, informative, why_too_many
from mtlcore.models.rivals.linear import varying_tasks
from mtlcore.models.rivals.mutual_information import MutualInformation
from mtlcore.models.rivals.regularised import (
    AMTL,
    LRMTL,
    MTFL,
    RegMTL,
    RobustMTFL,
    SparseLowRank,
    TraceNorm,
)
from mtlcore.models.rivals.relationships import MTFRL, MTRL, MTFRLNetwork
from mtlcore.models.rivals.simple import PooledRidge, Unshared
from mtlcore.models.rivals.spike_and_slab import SpikeAndSlab, why_too_large
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment

Kind = Literal["unshared", "simple", "sharing"]
Grid = Mapping[str, Sequence[Any]]

_ON_LEARNERS = ("learners", "chosen")
# At the grid's width no predictions need fewer. How many more they need, only a fit can tell.
_FEWEST_GRID_NODES = 20
_NETWORK_ETAS = (0.1, 3.0)
# Multiples of α and σ². The defaults come first, and so win a tie.
_FETR_GRID = {"eta": (1.0, 0.2, 0.05, 2.0), "rho": (0.1, 0.0, 0.02, 0.5, 2.0)}


@dataclass(frozen=True)
class Method:
    """One way to predict.

    Attributes
    ----------
    kind : "simple" shares in a way that any paper should beat.
    reads : the fields of `Settings` that it is given. It never sees the others.
    unshared : the same method with only its sharing turned off.
    beside : another method that a comparison sets it against, as the papers do.
    grid, build : the points that tuning tries, and a rival's estimator.
    locations : those that tuning tries, if the method refines its model's predictions.
    has_sliders : whether it runs without tuning.
    is_joint : whether it is a `GapFiller`, which has nothing to tune and sizes its own intervals.
    is_mixed : whether it gives the groups' effects. It too has nothing to tune.
    needs_pairs : whether it is limited to as many tasks as a matrix of all pairs may have.
    needs : what the data must be like.
    why_too_large : the reason, if it cannot take so many labels.
    table : if its estimator can `explain` itself, the name of that table in an export.
    """

    title: str
    kind: Kind
    train: Callable[[Work, Experiment, Settings], MultiTaskRegressor]
    reads: tuple[str, ...] = ("chosen",)
    unshared: str | None = None
    beside: str | None = None
    grid: Grid = field(default_factory=dict)
    build: models.Build | None = None
    locations: tuple[Locations, ...] = ()
    has_sliders: bool = False
    is_joint: bool = False
    is_mixed: bool = False
    needs_pairs: bool = True
    needs: Literal["groups", "one target in groups", "yes/no targets"] | None = None
    why_too_large: Callable[[Labels], str | None] | None = None
    table: str | None = None

    def own(self, settings: Settings) -> Settings:
        return Settings(**{name: getattr(settings, name) for name in self.reads})


def _rival(
    title: str,
    kind: Kind,
    build: models.Build,
    grid: Grid,
    unshared: str | None = None,
    **fields: Any,
) -> Method:
    def train(work: Work, experiment: Experiment, settings: Settings) -> MultiTaskRegressor:
        return models.rival(work, experiment, settings, build)

    return Method(title, kind, train, unshared=unshared, grid=grid, build=build, **fields)


def _offering(estimator_class: Any, **fixed: Any) -> models.Build:
    """Build an estimator with those facts about the experiment that it takes."""

    def build(experiment: Experiment) -> Any:
        estimator = estimator_class(**fixed)
        offered = {
            "loss": experiment.losses,
            "warm_start": True,
            "random_state": experiment.seed,
            "shared_scale": experiment.dataset.is_one_quantity,
        }
        taken = offered.keys() & estimator.get_params()
        return estimator.set_params(**{name: offered[name] for name in taken})

    return build


def _paper(
    title: str, estimator_class: Any, unshared: str, beside: str | None = None, **fields: Any
) -> Method:
    build, grid = _offering(estimator_class), estimator_class.GRID
    return _rival(title, "sharing", build, grid, unshared, beside=beside, **fields)


def _network(title: str, network: type[FETRNetwork], **fixed: Any) -> Method:
    build = _offering(network, **fixed)
    return _rival(title, "sharing", build, {"eta": _NETWORK_ETAS}, "network_per_task")


def _pooled(title: str, task_intercepts: bool) -> Method:
    def build(experiment: Experiment) -> PooledRidge:
        return PooledRidge(task_intercepts, experiment.dataset.is_one_quantity)

    return _rival(
        title, "simple", build, {}, "ridge", needs_pairs=False, needs="one target in groups"
    )


def _ridge(experiment: Experiment) -> MultiTaskRegressor:
    """So many groups are too small to choose a penalty each."""
    return GroupRidges() if experiment.dataset.has_too_many_pairs else QuickLearners("ridge")


def _by_group(
    title: str, estimator_class: type[GroupRegressor], unshared: str | None = None
) -> Method:
    def build(experiment: Experiment) -> GroupRegressor:
        dataset = experiment.dataset
        shared_scale = dataset.is_one_quantity or dataset.layout == "wide"
        return estimator_class(shared_scale, experiment.encoder.n_features, experiment.seed)

    return _rival(
        title, "sharing" if unshared else "unshared", build, {}, unshared,
        reads=(), has_sliders=True, is_mixed=bool(unshared), needs_pairs=False, needs="groups",
    )  # fmt: skip


def _family(title: str, name: str) -> Method:
    return Method(title, "unshared", lambda work, on, _: models.task_learners(work, on, name))


def _fsic(title: str, *locations: Locations, **fields: Any) -> Method:
    reads = (*_ON_LEARNERS, "fsic")
    return Method(
        title, "sharing", models.learners, reads, "independent", locations=locations, **fields
    )


def _joint(title: str, estimator_class: Any, unshared: str | None = None) -> Method:
    build = _offering(estimator_class, shared=unshared is not None)
    return Method(
        title, "sharing" if unshared else "unshared",
        lambda work, on, _: models.gap_filler(work, on, build),
        (), unshared, build=build, has_sliders=True, is_joint=True,
    )  # fmt: skip


# Within a kind, the simpler come first: they win ties.
METHODS: dict[str, Method] = {
    "ridge": _rival("Ridge per task", "unshared", _ridge, {}, needs_pairs=False),
    "linear": _family("Linear model per task", "linear"),
    "fetr_unshared": Method(
        "FETR without sharing", "unshared", models.fetr_unshared, ("fetr",),
        grid={**_FETR_GRID, "rho": (0.0,)}, has_sliders=True,
    ),
    "linear_unshared": _rival(
        "Linear models with one penalty", "unshared", _offering(RegMTL, coupling=0.0),
        {"ridge": (6.0, 2.5, 1.0, 0.4, 0.1)},
    ),
    "logistic_unshared": _rival(
        "Logistic models with one penalty", "unshared",
        _offering(MutualInformation, agreement=0.0),
        {"ridge": MutualInformation.GRID["ridge"]}, needs="yes/no targets",
    ),
    "gaussian_process": _family("Gaussian process per task", "gaussian_process"),
    "gpmtl_unshared": _rival(
        "GPMTL without sharing", "unshared", lambda _: Unshared(MultiTaskGP(rank=1)), {},
        why_too_large=lambda labels: why_too_many(int(labels.counts.max())),
    ),
    "independent": Method(
        "Best learner per task", "unshared", models.learners, _ON_LEARNERS, has_sliders=True
    ),
    "network_per_task": _rival(
        "Network per task", "unshared",
        lambda on: Unshared(FETRNetwork(rho=0, random_state=on.seed)),
        {"estimator__eta": _NETWORK_ETAS},
    ),
    "joint_unshared": _joint("Joint process without sharing", JointGP),
    "auto_unshared": _joint("Automatic blend without sharing", AutoMultiTask),
    "mixed_unshared": _by_group("Ridge per group", GroupRidges),
    "pooled": _pooled("Pooled ridge", task_intercepts=False),
    "pooled_intercepts": _pooled("Pooled ridge with task intercepts", task_intercepts=True),
    "stacking": Method("Stacking", "simple", models.stacking, _ON_LEARNERS, "independent"),
    "mixed": _by_group("Mixed model", MixedModel, "mixed_unshared"),
    "fetr": Method(
        "FETR", "sharing", models.fetr, ("fetr",), "fetr_unshared",
        grid=_FETR_GRID, has_sliders=True,
    ),
    "regmtl": _paper("regMTL", RegMTL, "linear_unshared", "linear"),
    "mtfl": _paper("MTFL", MTFL, "linear_unshared", "linear"),
    "lrmtl": _paper("LRMTL", LRMTL, "linear_unshared", "linear"),
    "amtl": _paper("AMTL", AMTL, "linear_unshared", "linear"),
    "robust_mtfl": _paper("Robust MTFL", RobustMTFL, "linear_unshared"),
    "trace_norm": _paper("Trace norm", TraceNorm, "linear_unshared"),
    "sparse_low_rank": _paper("Sparse and low rank", SparseLowRank, "linear_unshared"),
    "curriculum": _paper("Curriculum", Curriculum, "linear_unshared", table="task_order"),
    "mutual_information": _paper(
        "Mutual information", MutualInformation, "logistic_unshared", needs="yes/no targets"
    ),
    "mtrl": _paper("MTRL", MTRL, "fetr_unshared"),
    "mtfrl": _paper("MTFRL", MTFRL, "fetr_unshared"),
    "fsic": _fsic("FSIC", "paired", "grid", has_sliders=True),
    "fsic_paired": _fsic("FSIC, paired", "paired"),
    "fsic_grid": _fsic("FSIC, grid", "grid"),
    "gpmtl": _paper(
        "Multi-task Gaussian process", MultiTaskGP, "gpmtl_unshared", "gaussian_process",
        why_too_large=lambda labels: why_too_many(len(informative(labels))),
    ),
    "spike_and_slab": _paper(
        "Spike and slab", SpikeAndSlab, "gpmtl_unshared", "gaussian_process",
        why_too_large=why_too_large,
    ),
    "joint": _joint("Joint Gaussian process", JointGP, "joint_unshared"),
    "auto": _joint("Automatic blend", AutoMultiTask, "auto_unshared"),
    "fetr_network": _network("FETR network", FETRNetwork),
    "shared_network": _network("Shared network", FETRNetwork, rho=0.0),
    "mtfrl_network": _network("MTFRL network", MTFRLNetwork),
}  # fmt: skip

TITLES = {name: method.title for name, method in METHODS.items()}


def why_unsuited(name: str, dataset: Dataset) -> str | None:
    """Why a method cannot be fitted to all of this data's labels; None if it can."""
    obstacle = _obstacle(name, dataset, dataset.labels)
    return obstacle and obstacle[0]


def check_suited(name: str, experiment: Experiment) -> None:
    """Refuse a method, with the remedy. Only the training labels count towards its limits."""
    _refuse(_obstacle(name, experiment.dataset, experiment.train))


def check_kind(name: str, dataset: Dataset) -> None:
    """Refuse a method that no split of this data could suit."""
    _refuse(_wrong_kind(name, dataset))


def _refuse(obstacle: tuple[str, str] | None) -> None:
    if obstacle:
        raise DataError(" ".join(obstacle))


def needs_features(what: str) -> tuple[str, str]:
    return (
        f"{what} needs features to train on, and this data holds only predictions.",
        "Use FSIC without tuning, or give the data features.",
    )


def _obstacle(name: str, dataset: Dataset, labels: Labels) -> tuple[str, str] | None:
    """The reason and the remedy."""
    method = METHODS[name]
    if (obstacle := _wrong_kind(name, dataset)) or dataset.layout == "predictions":
        return obstacle
    is_grid = method.locations == ("grid",)
    if is_grid and varying_tasks(labels).sum() * _FEWEST_GRID_NODES > MOST_GRID_COLUMNS:
        return models.grid_too_large(labels.n_tasks)
    if reason := method.why_too_large and method.why_too_large(labels):
        return reason, "Choose another method or, in a comparison, lower “Labels per task”."
    return None


def _wrong_kind(name: str, dataset: Dataset) -> tuple[str, str] | None:
    method, title = METHODS[name], METHODS[name].title
    if dataset.layout == "predictions":
        return None if name in ("fsic", "independent") else needs_features(title)
    if method.needs == "yes/no targets":
        # A target that has shown only one of its answers has nothing to learn, and is no obstacle.
        varying = compress(dataset.tasks, varying_tasks(dataset.labels))
        if others := [task.name for task in varying if not task.binary]:
            named = dataset.roles.targets if dataset.layout == "grouped" else others
            return (
                f"{title} needs yes/no targets, unlike {quote_names(named)}.",
                "Choose only yes/no targets, or another method.",
            )
    elif method.needs and dataset.roles.task_column is None:
        return (
            f"{title} needs rows in groups, and this data has none.",
            "Choose a task column, or another method.",
        )
    if method.needs == "one target in groups" and dataset.layout != "grouped":
        return (
            f"{title} needs one target, and this data has several.",
            "Choose one target, or another method.",
        )
    if method.needs_pairs and dataset.has_too_many_pairs:
        return (
            f"{title} takes up to {MOST_TASKS} tasks, and this data has "
            f"{len(dataset.tasks):,} groups.",
            "Use the method Mixed model (mixed), or fewer groups.",
        )
    return None


def in_sentence(name: str, dataset: Dataset) -> str:
    if name == "independent" and dataset.layout == "predictions":
        return "the given predictions"
    if name == "ridge" and dataset.layout == "wide" and dataset.roles.task_column:
        return "one ridge a target across the groups"
    title = METHODS[name].title
    is_proper = not title[1:].partition(" ")[0].islower() or title.startswith("Gaussian")
    title = title if is_proper else title[0].lower() + title[1:]
    return f"the {title}" if METHODS[name].is_joint or METHODS[name].is_mixed else title


def simple_rival(name: str, dataset: Dataset) -> str | None:
    """What a method must also beat before its gain from sharing is worth having."""
    if dataset.is_one_quantity:
        return None if name.startswith("pooled") else "pooled_intercepts"
    # A penalty that shares also shrinks, which is no gain over a ridge that is tuned well.
    return None if "learners" in METHODS[name].reads or name.startswith("pooled") else "ridge"


def fixed_baseline(name: str, dataset: Dataset) -> str:
    """What to measure a method against while its sliders move, so that a larger gain is better.

    FETR's unshared form will not do, as it has the same η: a poor η would look like a large gain.
    """
    method = METHODS[name]
    return str(simple_rival(name, dataset) if "fetr" in method.reads else method.unshared)


def default_methods(dataset: Dataset) -> tuple[str, ...]:
    usual = "ridge", "independent", "stacking", "fsic", "fetr"
    if dataset.is_one_quantity:
        usual = "ridge", "pooled", "pooled_intercepts", "fetr", "regmtl"
    names = (*usual, "mixed") if dataset.roles.task_column else usual
    return tuple(
        name for name in names if not dataset.has_too_many_pairs or not METHODS[name].needs_pairs
    )


def with_companions(names: Sequence[str], dataset: Dataset) -> tuple[str, ...]:
    """The methods, with the unshared and pooled ones that a fair verdict needs, in table order."""
    if unknown := [name for name in names if name not in METHODS]:
        raise DataError(
            f"There is no method {unknown[0]!r}. Choose among {quote_names(METHODS, most=99)}."
        )
    needed = {*names, "ridge", "pooled_intercepts" if dataset.layout == "grouped" else None}
    needed |= {each for name in names for each in (METHODS[name].unshared, METHODS[name].beside)}
    return tuple(name for name in METHODS if name in needed)
