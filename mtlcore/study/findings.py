"""What a fit's results mean and what needs care in them, in plain sentences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import adjusted_rand_score

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import count
from mtlcore.base.labels import normalise
from mtlcore.base.settings import either, higher, lower, named, set_to
from mtlcore.base.wording import Finding, fixed, significant
from mtlcore.data.dataset import Dataset
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.solvers import why_unable
from mtlcore.fsic.criterion import MEASURE_NAMES
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.models.fitting import Fit
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import FETRSettings, FSICSettings
from mtlcore.study.dependence import SIDES, Covariances, Disagreement, Relations, task_agreement
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS
from mtlcore.study.verdicts import name_unscored, no_gain
from mtlcore.validation.experiment import Experiment, Part

# On the samples, ADMM reached the same minimum from every ρ up to this λ1.
_LAMBDA1_WITH_ONE_MINIMUM = 0.7
# Φ above this between all but a few pairs means that the tasks have become one.
_COLLAPSED = 0.8
_LEAST_AGREEMENT = 1 / 3


def describe_split(fit: Fit, part: Part) -> Finding:
    """This split's gain. One draw of the labels allows a reading, and no verdict."""
    dataset, gains = fit.experiment.dataset, fit.gains(part)
    if np.isnan(gains.overall.mean):
        return no_gain(part, dataset)
    method = METHODS[fit.method]
    figures = f"{gains} over {METHODS[str(method.unshared)].in_sentence(dataset)}"
    if rival := method.simple_rival(dataset):
        figures += f", and {fit.gains(part, rival)} over {METHODS[rival].in_sentence(dataset)}"
    source, fetr = "", fit.settings.fetr
    if method.section == "fetr" and fetr.rho == 0:
        source = f" {describe_zero_rho(dataset, is_network=fetr.model == 'network')}"
    return Finding(
        f"{part.capitalize()} gain on this split: {figures}. That is one draw of the labels, and "
        f"no verdict.{source}{name_unscored(gains, dataset)}"
    )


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


def describe_labels(experiment: Experiment) -> str:
    if experiment.dataset.task_set.are_given:
        return (
            f"Refinement reads no true values: {len(experiment.validation):,} of them serve for "
            f"validation and {len(experiment.test):,} for test."
        )
    text = (
        f"{len(experiment.train):,} training labels, {len(experiment.validation):,} for validation "
        f"and {len(experiment.test):,} for test. Held-out rows are unlabelled for every task."
    )
    if n_untrained := int((experiment.train.counts == 0).sum()):
        text += f" Tasks with no training label, whose own models know nothing: {n_untrained}."
    if n_hidden := experiment.n_hidden:
        text += (
            f" {n_hidden:,} more labels are hidden on purpose, leaving at most "
            f"{experiment.train.counts.max():,} a task, so that sharing has something to do."
        )
    return " ".join([text, *experiment.notes])


def describe_disagreements(found: Sequence[Disagreement], names: Sequence[str]) -> str:
    if not found:
        return "The measures agree on which pairs are related."
    examples = "; ".join(
        f"{names[each.tasks[0]]} with {names[each.tasks[1]]} has {MEASURE_NAMES[each.seen_by]} "
        f"{each.seen:.2f} but {MEASURE_NAMES[each.missed_by]} {each.missed:.2f}"
        for each in found[:3]
    )
    return f"Pairs that one measure sees and another misses: {len(found):,}. Starkest: {examples}."


def matrix_recovery(learned: Floats, true: Floats) -> float:
    """The correlation between two matrices' off-diagonal entries; NaN for under three rows."""
    pairs = np.triu_indices(len(true), 1)
    return float(normalise(np.cov(learned[pairs], true[pairs]))[0, 1]) if len(true) > 2 else np.nan


def describe_matrix_recovery(matrices: dict[str, tuple[Floats, Floats]]) -> Finding | None:
    scores = {name: matrix_recovery(*pair) for name, pair in matrices.items()}
    if figures := [
        f"{name} {fixed(score)}" for name, score in scores.items() if not np.isnan(score)
    ]:
        return Finding(f"Recovery, as correlation with the true entries: {', '.join(figures)}.")
    return None


def describe_cluster_recovery(found: Indices, true: Indices) -> Finding:
    return Finding(
        f"Recovery: {count(len(np.unique(found)), 'cluster')} found, reliable or not, and "
        f"{len(np.unique(true))} planted. "
        f"The adjusted Rand index is {fixed(adjusted_rand_score(true, found))}, where 1 is perfect."
    )


def describe_admm_rho(settings: FSICSettings) -> str:
    """What ADMM's ρ does to the answer at these settings."""
    if settings.lambda1 > _LAMBDA1_WITH_ONE_MINIMUM:
        return (
            "At a λ1 this large the problem can have several minima. ρ then decides which one "
            "ADMM reaches, so it can change Φ and the gain a lot. Sweep ρ to see if it does here."
        )
    if not settings.adaptive_rho:
        return "Held fixed, a ρ that is too small or too large stops ADMM short of the minimum."
    return (
        "At a λ1 this small, ρ usually changes only this path. Above about "
        f"{_LAMBDA1_WITH_ONE_MINIMUM:g} there can be several minima, and ρ changes the answer too."
    )


def describe_solver(model: FETR | FETRNetwork) -> str:
    if isinstance(model, FETRNetwork):
        return (
            f"The network trained for {model.n_iter_} epochs, and its features are the last hidden "
            "layer's units. Its gain is over a network of the same shape for each task."
        )
    pooled = "are departures from one pooled model, and " if model.shared_mean else ""
    return f"FETR {model.report_.describe()}. The weights {pooled}act on z-scores."


def check_fit(fit: Fit, *, matrices: bool = True) -> list[Finding]:
    """Whatever needs care in the fit's solver or its matrices."""
    findings = check_settings(fit, matrices=matrices)
    if covariances := Covariances.of(fit):
        return findings + _check_fetr_data(covariances)
    return findings + ([] if fit.refiner is None else _check_fsic_data(fit.refiner))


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
    settings = fit.settings.fetr if METHODS[fit.method].section == "fetr" else None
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
