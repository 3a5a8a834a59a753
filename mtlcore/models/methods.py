"""The table of methods. The pages and the command line know methods only from here."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.dataset import Dataset
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.models.fetr import CovarianceMethod, FETRMethod
from mtlcore.models.fsic import FSICMethod
from mtlcore.models.fsic_multitask import FSICMultiTask
from mtlcore.models.interface import Method
from mtlcore.models.joint.estimators import AutoMultiTask, JointGP
from mtlcore.models.learner_methods import (
    LearnersMethod,
    OneKindMethod,
    RidgeMethod,
    StackingMethod,
)
from mtlcore.models.learners import QuickLearners, TaskLearners
from mtlcore.models.linked.method import LinkedGroupsMethod, LinkedMethod
from mtlcore.models.mixed.estimators import GroupRidges, MixedModel
from mtlcore.models.mixed.method import GroupMethod, MixedMethod
from mtlcore.models.rivals import gaussian_process, regularised, relationships, spike_and_slab
from mtlcore.models.rivals.curriculum import Curriculum
from mtlcore.models.rivals.mutual_information import MutualInformation
from mtlcore.models.rivals.simple import PooledRidge, Stacking, Unshared

_MAIN, _SIMPLE, _LINEAR = "Main methods", "Simple baselines", "Linear rivals"
_KERNELS, _NETWORKS = "Gaussian process rivals", "Neural networks"
GROUPS = _MAIN, _SIMPLE, _LINEAR, _KERNELS, _NETWORKS

_NETWORK_ETAS = (0.1, 3.0)
# Multiples of α and σ². The defaults come first, and so win a tie.
_FETR_GRID = {"eta": (1.0, 0.2, 0.05, 2.0), "rho": (0.1, 0.0, 0.02, 0.5, 2.0)}

_linear = partial(Method, unshared="linear_unshared", group=_LINEAR)
_kernel = partial(Method, unshared="gpmtl_unshared", beside="gaussian_process", group=_KERNELS)
_network = partial(
    CovarianceMethod, unshared="network_per_task", grid={"eta": _NETWORK_ETAS}, group=_NETWORKS
)
_pooled = partial(
    Method, unshared="ridge", group=_SIMPLE, is_simple=True, needs="one target in groups",
    needs_pairs=False,
)  # fmt: skip
_gap_filling = partial(LinkedMethod, has_sliders=True)
_FOR_GROUPS: dict[str, Any] = {"has_sliders": True, "needs": "groups", "needs_pairs": False}

# Within a kind, the simpler come first: they win ties.
METHODS: dict[str, Method] = {
    "ridge": RidgeMethod("Ridge per task", QuickLearners, group=_SIMPLE, needs_pairs=False),
    "linear": OneKindMethod("Linear model per task", partial(TaskLearners, "linear")),
    "fetr_unshared": FETRMethod(
        "FETR without sharing", FETR, grid={**_FETR_GRID, "rho": (0.0,)}, has_sliders=True
    ),
    "linear_unshared": Method(
        "Linear models with one penalty", partial(regularised.RegMTL, coupling=0.0),
        grid={"ridge": (6.0, 2.5, 1.0, 0.4, 0.1)},
    ),
    "logistic_unshared": Method(
        "Logistic models with one penalty", partial(MutualInformation, agreement=0.0),
        grid={"ridge": MutualInformation.GRID["ridge"]}, needs="yes/no targets",
    ),
    "gaussian_process": OneKindMethod(
        "Gaussian process per task", partial(TaskLearners, "gaussian_process")
    ),
    "gpmtl_unshared": Method(
        "GPMTL without sharing", lambda: Unshared(gaussian_process.MultiTaskGP(rank=1)),
        why_too_large=lambda labels: gaussian_process.why_too_many(int(labels.counts.max())),
    ),
    "independent": LearnersMethod(
        "Best learner per task", TaskLearners, group=_SIMPLE, has_sliders=True
    ),
    "network_per_task": Method(
        "Network per task", lambda: Unshared(FETRNetwork(rho=0)),
        grid={"estimator__eta": _NETWORK_ETAS},
    ),
    "joint_unshared": _gap_filling("Joint process without sharing", JointGP),
    "auto_unshared": _gap_filling("Automatic blend without sharing", AutoMultiTask),
    "mixed_unshared": GroupMethod("Ridge per group", GroupRidges, **_FOR_GROUPS),
    "pooled": _pooled("Pooled ridge", partial(PooledRidge, False)),
    "pooled_intercepts": _pooled("Pooled ridge with task intercepts", partial(PooledRidge, True)),
    "stacking": StackingMethod("Stacking", Stacking, "independent", group=_SIMPLE, is_simple=True),
    "mixed": MixedMethod("Mixed model", MixedModel, "mixed_unshared", group=_MAIN, **_FOR_GROUPS),
    "linked": LinkedGroupsMethod(
        "Blend for groups in time", AutoMultiTask, "mixed_unshared", group=_MAIN, has_sliders=True,
        needs="one target in groups", needs_pairs=False,
    ),
    "fetr": FETRMethod(
        "FETR", FETR, "fetr_unshared", group=_MAIN, grid=_FETR_GRID, has_sliders=True
    ),
    "regmtl": _linear("regMTL", regularised.RegMTL, beside="linear"),
    "mtfl": _linear("MTFL", regularised.MTFL, beside="linear"),
    "lrmtl": _linear("LRMTL", regularised.LRMTL, beside="linear"),
    "amtl": _linear("AMTL", regularised.AMTL, beside="linear"),
    "robust_mtfl": _linear("Robust MTFL", regularised.RobustMTFL),
    "trace_norm": _linear("Trace norm", regularised.TraceNorm),
    "sparse_low_rank": _linear("Sparse and low rank", regularised.SparseLowRank),
    "curriculum": _linear("Curriculum", Curriculum, table="task_order"),
    "mutual_information": _linear(
        "Mutual information", MutualInformation, unshared="logistic_unshared",
        needs="yes/no targets",
    ),
    "mtrl": _linear("MTRL", relationships.MTRL, unshared="fetr_unshared"),
    "mtfrl": _linear("MTFRL", relationships.MTFRL, unshared="fetr_unshared"),
    "fsic": FSICMethod("FSIC", FSICMultiTask, "independent", group=_MAIN, has_sliders=True),
    "fsic_paired": FSICMethod(
        "FSIC, paired", partial(FSICMultiTask, locations="paired"), "independent", group=_MAIN
    ),
    "fsic_grid": FSICMethod(
        "FSIC, grid", partial(FSICMultiTask, locations="grid"), "independent", group=_MAIN
    ),
    "gpmtl": _kernel(
        "Multi-task Gaussian process", gaussian_process.MultiTaskGP,
        why_too_large=lambda labels: gaussian_process.why_too_many(
            len(gaussian_process.informative(labels))
        ),
    ),
    "spike_and_slab": _kernel(
        "Spike and slab", spike_and_slab.SpikeAndSlab, why_too_large=spike_and_slab.why_too_large
    ),
    "joint": _gap_filling("Joint Gaussian process", JointGP, "joint_unshared", group=_MAIN),
    "auto": _gap_filling("Automatic blend", AutoMultiTask, "auto_unshared", group=_MAIN),
    "fetr_network": _network("FETR network", FETRNetwork),
    "shared_network": _network("Shared network", partial(FETRNetwork, rho=0.0)),
    "mtfrl_network": _network("MTFRL network", relationships.MTFRLNetwork),
}  # fmt: skip


class _Titles(Mapping[str, str]):
    """Each method's title, also of one that joins the table later."""

    def __getitem__(self, name: str) -> str:
        return METHODS[name].title

    def __iter__(self) -> Iterator[str]:
        return iter(METHODS)

    def __len__(self) -> int:
        return len(METHODS)


TITLES = _Titles()


def why_unsuited(name: str, dataset: Dataset) -> str | None:
    """Why a method cannot be fitted to all of this data's labels; None if it can."""
    obstacle = METHODS[name].obstacle(dataset, dataset.labels)
    return obstacle.reason if obstacle else None


def default_method(dataset: Dataset) -> str:
    if dataset.task_set.are_given:
        return "fsic"
    linked = (name for name in ("auto", "linked") if METHODS[name].uses_links(dataset))
    return next(linked, "mixed" if dataset.roles.task_column else "auto")


def default_methods(dataset: Dataset) -> tuple[str, ...]:
    """What a comparison tries unless it is told: the default method, and its usual rivals."""
    usual = "ridge", "independent", "stacking", "fsic", "fetr"
    if dataset.is_one_quantity:
        usual = "ridge", "pooled", "pooled_intercepts", "fetr", "regmtl"
    names = dict.fromkeys((*usual, default_method(dataset)))
    return tuple(name for name in names if not METHODS[name].obstacle(dataset))


def with_companions(names: Sequence[str], dataset: Dataset) -> tuple[str, ...]:
    """The methods, with the unshared and pooled ones that a fair verdict needs, in table order."""
    if unknown := [name for name in names if name not in METHODS]:
        raise DataError(
            f"There is no method {unknown[0]!r}. Choose among {quote_names(METHODS, most=99)}."
        )
    needed = {*names, "ridge", "pooled_intercepts" if dataset.task_set.are_groups else None}
    needed |= {each for name in names for each in (METHODS[name].unshared, METHODS[name].beside)}
    return tuple(name for name in METHODS if name in needed)
