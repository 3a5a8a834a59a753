"""FETR as a method, whose η and ρ are multiples of what ridge found."""

from dataclasses import asdict
from typing import Any

from mtlcore.base.settings import controls_of, either, lower
from mtlcore.base.stages import Work, solver_stage, stage
from mtlcore.data.dataset import Dataset
from mtlcore.data.tasks import TaskSet
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.problem import Problem
from mtlcore.models.interface import Method
from mtlcore.models.rivals.simple import Unshared
from mtlcore.models.settings import FETRSettings, Settings
from mtlcore.validation.experiment import Experiment


class FETRMethod(Method):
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

    def share_less(self, settings: Settings) -> str:
        return either([lower(controls_of(settings.fetr)["fetr_rho"], settings.fetr.rho)])

    def is_slow(self, settings: Settings) -> bool:
        return settings.fetr.model == "network"


@stage
def problem(work: Work, experiment: Experiment, shared_mean: bool) -> Problem:
    X, labels = experiment.X, experiment.train
    return Problem.prepare(X, labels, shared_mean=shared_mean, progress=work.progress)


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
