"""What needs care in a fit or its settings, and which control to move."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mtlcore.base.wording import either, fixed, higher, lower, named, set_to, significant
from mtlcore.evaluation.experiment import Experiment
from mtlcore.evaluation.fitting import Fit
from mtlcore.evaluation.settings import FETRSettings, FSICSettings, Settings
from mtlcore.evaluation.verdict import Finding
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.poster import why_unable
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.study.covariance import SIDES, Covariances, Relations, task_agreement
from mtlcore.study.settings import CONTROLS

if TYPE_CHECKING:
    from mtlcore.study.run import StudyRun

# Φ above this between all but a few pairs means that the tasks have become one.
_COLLAPSED = 0.8
_LEAST_AGREEMENT = 1 / 3


def check_fit(fit: Fit, *, matrices: bool = True) -> list[Finding]:
    """Whatever needs care in the fit's solver or its matrices."""
    findings = check_settings(fit, matrices=matrices)
    if covariances := Covariances.of(fit):
        return findings + _check_fetr_data(covariances)
    return findings + ([] if fit.refiner is None else _check_fsic_data(fit.refiner))


def check_export(run: "StudyRun") -> list[Finding]:
    """`check_fit` for the exported fit, whose page has none of the controls that it names."""
    fit = run.exported
    where = f"That is on the {'Covariance' if fit.method == 'fetr' else 'Dependence'} page"
    if run.study.tuned:
        where += f", and holds once you turn off {named(CONTROLS['tuned'])}"
    return [
        replace(each, text=f"{each.text} {where}.") if "“" in each.text else each
        for each in check_fit(fit, matrices=False)
    ]


def check_settings(fit: Fit, *, matrices: bool = True) -> list[Finding]:
    """Those of `check_fit`'s warnings that other settings could remove."""
    if covariances := Covariances.of(fit):
        return _check_covariances(covariances, matrices)
    return [] if fit.refiner is None else _check_refinement(fit.refiner, fit.settings.fsic)


def bounds_objection(settings: FETRSettings) -> str | None:
    """Why no precision can lie between FETR's bounds, and what to move."""
    least, most = settings.lower, settings.upper
    if least == "auto" or most == "auto" or least <= most:
        return None
    remedy = either([lower(CONTROLS["lower"], least), higher(CONTROLS["upper"], most)])
    return f"The bound l = {significant(least)} is above u = {significant(most)}. {remedy}"


def solver_objection(run: "StudyRun", *, on_all_labels: bool = False) -> str | None:
    """Why the study's FETR solver cannot run on this split, and what to set. Nothing is fitted."""
    settings = run.study.fetr
    if settings.model != "linear" or run.dataset.layout == "predictions":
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
    could_align = settings.solver == "sylvester" and run.dataset.layout == "wide"
    if could_align and not on_all_labels and not reason_on(run.at({"rows": "same"}).experiment()):
        remedies.append(set_to((CONTROLS["rows"], "same")))
    return f"{reason} {either(remedies)}"


def remedy_for_harm(method: str, settings: Settings) -> str:
    """How to share less on a method's page."""
    if method == "fetr":
        return either([lower(CONTROLS["fetr_rho"], settings.fetr.rho)])
    # λ2 alone moves the predictions too, by pushing them apart.
    pull, push = settings.fsic.lambda1, settings.fsic.lambda2
    key, value = ("lambda1", pull) if 2 * pull > push else ("lambda2", push)
    return either([lower(CONTROLS[key], value)])


def _warning(*sentences: str) -> Finding:
    return Finding(" ".join(filter(None, sentences)), "warning")


def _check_refinement(refiner: FSICRefiner, settings: FSICSettings) -> list[Finding]:
    findings = []
    if len(refiner.fsic_) > 2:
        pairs = np.triu_indices(len(refiner.fsic_), 1)
        before, after = (
            np.quantile(fsic[pairs], 0.2) for fsic in (refiner.initial_fsic_, refiner.fsic_)
        )
        if after > _COLLAPSED > before + 0.1:
            # A λ2 large enough to undo it can stop ADMM converging, so it is no remedy.
            remedy = either([lower(CONTROLS["lambda1"], settings.lambda1)])
            findings.append(_warning("Nearly all tasks have collapsed onto one.", remedy))
    if not refiner.converged_:
        findings.append(_warning(f"ADMM {refiner.report_.describe()}.", _help_admm(settings)))
    return findings


def _help_admm(settings: FSICSettings) -> str:
    if not settings.adaptive_rho:
        return f"Turn off {named(CONTROLS['hold_rho'])}."
    # A large λ or a narrow width gives the objective many shallow minima.
    usual = FSICSettings()
    pull, push = (lower(CONTROLS[key], getattr(settings, key)) for key in ("lambda1", "lambda2"))
    beyond_usual = (
        pull * (settings.lambda1 > usual.lambda1),
        push * (settings.lambda2 > usual.lambda2),
        higher(CONTROLS["width"], settings.width) * (settings.width < usual.width),
    )
    return either(beyond_usual) or either([pull, push])


def _check_fsic_data(refiner: FSICRefiner) -> list[Finding]:
    if len(refiner.fsic_) < 2:
        text = "There is only one task, so there is nothing to relate it to."
        return [_warning(text, "Choose more targets, or a task column, on the Data page.")]
    if n_outliers := len(refiner.outlier_rows_):
        text = f"Rows set aside and left unrefined because of a far outlier: {n_outliers}."
        return [Finding(text)]
    return []


def _check_covariances(covariances: Covariances, matrices: bool) -> list[Finding]:
    model, fit, findings = covariances.model, covariances.fit, []
    # Other methods have covariances too, but no control reaches them.
    settings = fit.settings.fetr if fit.method == "fetr" else None
    if matrices and (blank := [r for r in map(covariances.relations, SIDES) if r.is_blank]):
        findings.append(_blank(blank, model, settings))
    if isinstance(model, FETR) and not model.converged_:
        remedy = _help_fetr(settings) if settings else ""
        findings.append(_warning(f"FETR {model.report_.describe()}.", remedy))
    return findings


def _automatic_bounds(settings: FETRSettings) -> str:
    keys = (key for key in ("lower", "upper") if getattr(settings, key) != "auto")
    return set_to(*((CONTROLS[key], "auto") for key in keys))


def _help_fetr(settings: FETRSettings) -> str:
    solver = set_to((CONTROLS["solver"], "auto")) * (settings.solver != "auto")
    sharing = lower(CONTROLS["fetr_rho"], settings.rho)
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
        return _warning(text)
    if not is_at_upper:
        # Weights too large for l. The automatic l may be the very one that is too high.
        return _warning(text, either([lower(CONTROLS["lower"], model.lower_)]))
    # The automatic bounds leave room for ridge's weights, so then it is shrinkage that blanks.
    shrinkage = (
        lower(CONTROLS["fetr_rho"], settings.rho),
        lower(CONTROLS["eta"], settings.eta) * (settings.eta > FETRSettings().eta),
    )
    remedy = either([_automatic_bounds(settings)]) or either(shrinkage)
    return _warning(
        text, remedy or "The features explain too little: choose others on the Data page."
    )


def _check_fetr_data(covariances: Covariances) -> list[Finding]:
    experiment, findings = covariances.fit.experiment, []
    agreement = task_agreement(covariances.fit.work, experiment)
    if not covariances.is_network and agreement < _LEAST_AGREEMENT:
        text = (
            "Which of these tasks are more alike than others is mostly noise: it hardly repeats "
            f"between two halves of the training labels (reliability {fixed(agreement)} of 1)."
        )
        # Only the Data page has this control unfolded.
        more = set_to((replace(CONTROLS["labels"], folded=True), "all"))
        hope = f"More labels may help: {more}." * bool(experiment.n_hidden)
        findings.append(_warning(text, "Read nothing into how the tasks relate.", hope))
    if set(experiment.metrics) != {"mse"}:
        text = "FETR fits ranking and yes/no tasks by squared loss; τ or AUC then scores them."
        findings.append(Finding(text))
    return findings
