"""FETR as a method, whose η and ρ are multiples of what ridge found, and what needs care in it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mtlcore.base.settings import controls_of, either, lower, set_to
from mtlcore.base.stages import Work, solver_stage, stage
from mtlcore.base.wording import Finding, fixed, significant, warning
from mtlcore.data.dataset import Dataset
from mtlcore.data.tasks import TaskSet
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.models.covariances import SIDES, Covariances, Relations, problem, task_agreement
from mtlcore.models.interface import Method
from mtlcore.models.rivals.simple import Unshared
from mtlcore.models.settings import FETRSettings, Settings
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.splitters import SplitSettings

_LEAST_AGREEMENT = 1 / 3
_CONTROLS = controls_of(FETRSettings()) | controls_of(SplitSettings())


class CovarianceMethod(Method):
    """Its model learns FETR's two matrices."""

    quotes_names = True
    quick_form = "fetr"

    def warnings(
        self, work: Work, on: Experiment, model: Any, settings: Settings, matrices: bool
    ) -> list[Finding]:
        if (covariances := Covariances.of(work, on, model)) is None:
            return []
        sliders = settings.fetr if self.section else None
        return _check_covariances(covariances, sliders, matrices) + _check_fetr_data(covariances)


class FETRMethod(CovarianceMethod):
    """Its unshared form has the same η, and no ρ, pooled mean or common hidden layers."""

    reads = ("fetr",)
    section = "fetr"

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        if self.unshared:
            return _fetr(work, experiment, settings.fetr, experiment.dataset.is_one_quantity)
        if settings.fetr.model == "network":
            return _network_per_task(work, experiment, settings.fetr.eta)
        return _fetr(work, experiment, FETRSettings(settings.fetr.eta, rho=0.0), False)

    def at(self, name: str, point: dict[str, Any]) -> Settings:
        return Settings(fetr=FETRSettings(**point))

    def for_unseen_group(self, tasks: TaskSet, settings: Settings) -> str:
        if self.unshared and tasks.is_one_quantity and settings.fetr.model == "linear":
            return "the pooled model"
        return super().for_unseen_group(tasks, settings)

    def fixed_baseline(self, dataset: Dataset) -> str:
        """Its unshared form will not do: with the same η, a poor one would look like a gain."""
        return str(self.simple_rival(dataset))

    def source_of_gain(self, dataset: Dataset, settings: Settings) -> str:
        is_network = settings.fetr.model == "network"
        return "" if settings.fetr.rho else describe_zero_rho(dataset, is_network=is_network)

    def share_less(self, settings: Settings) -> str:
        return either([lower(_CONTROLS["fetr_rho"], settings.fetr.rho)])

    def is_slow(self, settings: Settings) -> bool:
        return settings.fetr.model == "network"


@solver_stage
def _fetr(work: Work, experiment: Experiment, settings: FETRSettings, pooled: bool) -> Any:
    start, options = problem(work, experiment, pooled), asdict(settings)
    options |= {"eta": settings.eta * start.alpha, "rho": settings.rho * start.noise}
    if options.pop("model") == "linear":
        callback = work.callback("Fitting FETR", 20)
        return FETR(**options, shared_mean=pooled).fit_prepared(start, callback=callback)
    del options["solver"]
    network = FETRNetwork(**options, shared_scale=pooled, random_state=experiment.seed)
    callback = work.callback("Training the network", 100)
    return network.fit(experiment.X, experiment.train, callback=callback)


@stage
def _network_per_task(work: Work, experiment: Experiment, eta: float) -> Unshared:
    alpha = problem(work, experiment, experiment.dataset.is_one_quantity).alpha
    network = FETRNetwork(eta=eta * alpha, rho=0, random_state=experiment.seed)
    callback = work.callback("Fitting", 50)
    return Unshared(network).fit(experiment.X, experiment.train, callback=callback)


def describe_zero_rho(dataset: Dataset, *, is_network: bool = False) -> str:
    """Where FETR's gain comes from when its covariances have no effect."""
    start = "At ρ = 0 the covariances have no effect"
    if is_network:
        return f"{start}, and the tasks share only the network's hidden layers."
    if dataset.is_one_quantity:
        return (
            f"{start}. A gain then comes from the pooled model that all groups share, and from how "
            "far η lets each depart from it."
        )
    return f"{start}, and nothing is shared. A gain or loss then comes from the penalty η alone."


def describe_solver(model: FETR | FETRNetwork) -> str:
    if isinstance(model, FETRNetwork):
        return (
            f"The network trained for {model.n_iter_} epochs, and its features are the last hidden "
            "layer's units. Its gain is over a network of the same shape for each task."
        )
    pooled = "are departures from one pooled model, and " if model.shared_mean else ""
    return f"FETR {model.report_.describe()}. The weights {pooled}act on z-scores."


def _check_covariances(
    covariances: Covariances, settings: FETRSettings | None, matrices: bool
) -> list[Finding]:
    """`settings` is None where no control reaches the model."""
    model, findings = covariances.model, []
    if matrices and (blank := [r for r in map(covariances.relations, SIDES) if r.is_blank]):
        findings.append(_blank(blank, model, settings))
    if isinstance(model, FETR) and not model.converged_:
        remedy = _help_fetr(settings) if settings else ""
        findings.append(warning(f"FETR {model.report_.describe()}.", remedy))
    return findings


def _automatic_bounds(settings: FETRSettings) -> str:
    keys = (key for key in ("lower", "upper") if getattr(settings, key) != "auto")
    return set_to(*((_CONTROLS[key], "auto") for key in keys))


def _help_fetr(settings: FETRSettings) -> str:
    solver = set_to((_CONTROLS["solver"], "auto")) * (settings.solver != "auto")
    sharing = lower(_CONTROLS["fetr_rho"], settings.rho)
    return either([solver or _automatic_bounds(settings) or sharing])


def _blank(
    blank: Sequence[Relations], model: FETR | FETRNetwork, settings: FETRSettings | None
) -> Finding:
    values = np.array([each.precision.eigenvalues[0] for each in blank])
    is_at_upper = bool((values >= model.upper_ * 0.999).all())
    where = "at one value"
    if is_at_upper:
        where = f"at its upper bound u = {significant(model.upper_)}"
    elif (values <= model.lower_ * 1.001).all():
        where = f"at its lower bound l = {significant(model.lower_)}"
    which = "Both matrices are" if len(blank) > 1 else f"The {blank[0].side} matrix is"
    text = (
        f"{which} blank, as every eigenvalue sits {where}, so the weights' similarity is shown "
        "instead."
    )
    if settings is None:
        return warning(text)
    if not is_at_upper:
        # Weights too large for l. The automatic l may be the very one that is too high.
        return warning(text, either([lower(_CONTROLS["lower"], model.lower_)]))
    # The automatic bounds leave room for ridge's weights, so then it is shrinkage that blanks.
    shrinkage = (
        lower(_CONTROLS["fetr_rho"], settings.rho),
        lower(_CONTROLS["eta"], settings.eta) * (settings.eta > FETRSettings().eta),
    )
    remedy = either([_automatic_bounds(settings)]) or either(shrinkage)
    return warning(
        text, remedy or "The features explain too little: choose others on the Data page."
    )


def _check_fetr_data(covariances: Covariances) -> list[Finding]:
    experiment, findings = covariances.experiment, []
    agreement = task_agreement(covariances.work, experiment)
    if not covariances.is_network and agreement < _LEAST_AGREEMENT:
        text = (
            "Which of these tasks are more alike than others is mostly noise: it hardly repeats "
            f"between two halves of the training labels (reliability {fixed(agreement)} of 1)."
        )
        # Only the Data page has this control unfolded.
        more = set_to((replace(_CONTROLS["labels"], folded=True), "all"))
        hope = f"More labels may help: {more}." * bool(experiment.n_hidden)
        findings.append(warning(text, "Read nothing into how the tasks relate.", hope))
    if set(experiment.metrics) != {"mse"}:
        text = "FETR fits ranking and yes/no tasks by squared loss; τ or AUC then scores them."
        findings.append(Finding(text))
    return findings
