"""Choices that do not suit the data give way to ones that do, and the page says so.

The control keeps its value, which holds again on data that it suits.
"""

from collections.abc import Sequence

from mtlcore.base.settings import either, higher, lower, set_to
from mtlcore.base.wording import significant
from mtlcore.data.dataset import Dataset
from mtlcore.fetr.solvers import why_unable
from mtlcore.models.methods import METHODS, TITLES, why_unsuited
from mtlcore.models.settings import FETRSettings
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import Study
from mtlcore.study.task_graph import why_no_similarity
from mtlcore.ui import text
from mtlcore.ui.controls import CONTROLS
from mtlcore.validation.experiment import Experiment


def with_suitable_method(run: StudyRun) -> StudyRun:
    """The method that was chosen or else the data's default, which no other setting displaces."""
    asked, usual = run.asked.method, Study().method_for(run.dataset)
    reason = asked and why_unsuited(asked, run.dataset)
    text.warnings(reason and f"{TITLES[usual]} stands in for {TITLES[asked]}. {reason}")
    if reason:
        return run.with_settings(method=usual, tuned=False, chosen=None)
    if asked:
        return run
    return run.with_settings(method=usual, tuned=run.asked.tuned and bool(METHODS[usual].section))


def suitable_methods(names: Sequence[str], dataset: Dataset) -> tuple[str, ...]:
    reasons = {name: why_unsuited(name, dataset) for name in names}
    text.warnings(*(why and f"{TITLES[name]} is left out. {why}" for name, why in reasons.items()))
    return tuple(name for name in names if not reasons[name])


def with_suitable_fetr(run: StudyRun, *, exporting: bool = False) -> StudyRun:
    """FETR's solver and bounds. Export uses them too, but has no controls for them."""
    is_used = not exporting or (
        "fetr" in METHODS[run.study.method].reads and not run.procedure.tuned
    )
    where, sentences = " That is on the Covariance page." * exporting, []
    if is_used and (reason := solver_objection(run, on_all_labels=exporting)):
        sentences.append(f"{reason}{where} Until then, the Fast solver stands in.")
        run = run.at({"solver": "auto"})
    if is_used and (reason := bounds_objection(run.study.fetr)):
        sentences.append(f"{reason}{where} Until then, the automatic bounds stand in.")
        run = run.at({"lower": "auto", "upper": "auto"})
    text.warnings(*sentences)
    return run


def with_suitable_similarity(run: StudyRun) -> StudyRun:
    reason = why_no_similarity(run.study.clusters, run.dataset)
    text.warnings(reason and f"{reason} Until then, that stands in.")
    return run.at({"source": CONTROLS["source"].default}) if reason else run


def bounds_objection(settings: FETRSettings) -> str | None:
    """Why no precision can lie between FETR's bounds, and what to move."""
    least, most = settings.lower, settings.upper
    if least == "auto" or most == "auto" or least <= most:
        return None
    remedy = either([lower(CONTROLS["lower"], least), higher(CONTROLS["upper"], most)])
    return f"The bound l = {significant(least)} is above u = {significant(most)}. {remedy}"


def solver_objection(run: StudyRun, *, on_all_labels: bool = False) -> str | None:
    """Why the study's FETR solver cannot run on this split, and what to set. Nothing is fitted."""
    settings = run.study.fetr
    if settings.model != "linear" or run.dataset.task_set.are_given:
        return None

    def reason_on(experiment: Experiment) -> str | None:
        train = experiment.train
        # Tasks that share a mean have their intercepts among the weights.
        n_weights = (experiment.X.shape[1] + experiment.dataset.is_one_quantity) * train.n_tasks
        has_same_rows = len(train) == len(train.labelled_rows) * train.n_tasks
        return why_unable(settings.solver, has_same_rows=has_same_rows, n_weights=n_weights)

    if (reason := reason_on(run.on_all_labels() if on_all_labels else run.experiment())) is None:
        return None
    remedies = [set_to((CONTROLS["solver"], "auto"))]
    # The same rows do not help where the table itself has gaps.
    could_align = settings.solver == "sylvester" and run.dataset.task_set.are_targets
    if could_align and not on_all_labels and not reason_on(run.at({"rows": "same"}).experiment()):
        remedies.append(set_to((CONTROLS["rows"], "same")))
    return f"{reason} {either(remedies)}"
