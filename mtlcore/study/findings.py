"""What a fit's results mean, in plain sentences."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sklearn.metrics import adjusted_rand_score

from mtlcore.base.scaling import normalise
from mtlcore.base.settings import controls_of
from mtlcore.base.wording import MORE_ROWS, fixed, significant
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import count
from mtlcore.evaluation.experiment import Experiment, Part
from mtlcore.evaluation.fitting import Fit
from mtlcore.evaluation.methods import METHODS, in_sentence, simple_rival
from mtlcore.evaluation.settings import FSICSettings
from mtlcore.evaluation.trials import Results
from mtlcore.evaluation.verdict import Finding, name_unscored
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fsic.measures import MEASURE_NAMES
from mtlcore.joint.estimators import AutoMultiTask, GapFiller
from mtlcore.study.dependence import Disagreement
from mtlcore.study.effects import Effects

_MOST_LISTED = 70
# On the samples, ADMM reached the same minimum from every ρ up to this λ1.
_LAMBDA1_WITH_ONE_MINIMUM = 0.7


def describe_split(fit: Fit, part: Part) -> Finding:
    """This split's gain. One draw of the labels allows a reading, and no verdict."""
    dataset, gains = fit.experiment.dataset, fit.gains(part)
    if np.isnan(gains.overall.mean):
        return _no_gain(part, dataset)
    figures = f"{gains} over {in_sentence(str(METHODS[fit.method].unshared), dataset)}"
    if rival := simple_rival(fit.method, dataset):
        figures += f", and {fit.gains(part, rival)} over {in_sentence(rival, dataset)}"
    source, fetr = "", fit.settings.fetr
    if fit.method == "fetr" and fetr.rho == 0:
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


def describe_test(results: Results | None, method: str, dataset: Dataset) -> Finding:
    unshared = str(METHODS[method].unshared)
    if results is None or np.isnan((gains := results.gains(method, unshared)).overall.mean):
        return _no_gain("test", dataset)
    return Finding(
        f"Test gain, when fitted on all but the test rows: {gains} over "
        f"{in_sentence(unshared, dataset)}. That is one split, and no verdict."
    )


def _no_gain(part: Part, dataset: Dataset) -> Finding:
    text = f"There are too few {part} labels to read a gain from."
    return Finding(f"{text} {remedy_for_few_labels(dataset)}", "warning")


def remedy_for_few_labels(dataset: Dataset) -> str:
    """No control holds out more rows, so it takes other data."""
    return MORE_ROWS if len(dataset.labels) else "Add columns of true values on the Data page."


def describe_settings(fit: Fit, tuned: bool, *, by_task: bool = True) -> str:
    """The fit's method and every setting that it has."""
    settings, names = fit.settings, fit.experiment.dataset.task_names
    reads, chosen = METHODS[fit.method].reads, settings.chosen
    unused = {"fsic"} if chosen else set()
    unused |= {"learners"} if fit.model is None else set()
    values = [
        control.describe(settings)
        for control in controls_of(settings).values()
        if control.section in set(reads) - unused
    ]
    values += [
        f"{name.split('__')[-1]} = {significant(value, 6)}"
        for name, value in (chosen.parameters if chosen else ())
    ]
    has_choices = "learners" in reads or METHODS[fit.method].grid
    how = ", tuned by cross-validation within them" if tuned and has_choices else ""
    text = (
        f"{METHODS[fit.method].title}, fitted on {count(len(fit.experiment.train), 'label')}{how}."
    )
    if fit.model is None:
        text = f"{METHODS[fit.method].title}, on the given predictions."
    if values:
        text += f" {'; '.join(values)}."
    if explanation := fit.explanation:
        text += f" {explanation.text}"
    if isinstance(fit.model, GapFiller):
        text = " ".join([text, *fit.model.notes_])
    if len(targets := Effects.of(fit, 0.9)) == 1 or by_task:
        text = " ".join([text, *(each.describe_terms() for each in targets)])
    if not by_task:
        return text
    if chosen and chosen.refinements:
        words = [
            "λ1 = {lambda1:g}, λ2 = {lambda2:g}, {locations}".format(**asdict(each))
            if each
            else "Unrefined"
            for each in chosen.refinements
        ]
        text += f" {_tasks_by(names, words)}"
    return f"{text} {describe_learners(fit)}".strip()


def describe_blends(fit: Fit) -> list[str]:
    """A sentence for each task on what the automatic blend uses; none for another method."""
    if not isinstance(fit.model, AutoMultiTask):
        return []
    lines = zip(fit.experiment.dataset.task_names, fit.model.describe_tasks(), strict=True)
    return [f"{name}. {text}" for name, text in lines]


def describe_learners(fit: Fit) -> str:
    words = [learner.replace("_", " ").capitalize() for learner in fit.learners]
    return _tasks_by(fit.experiment.dataset.task_names, words)


def _tasks_by(names: Sequence[str], words: Sequence[str]) -> str:
    tasks: dict[str, list[str]] = {}
    for name, word in zip(names, words, strict=False):
        tasks.setdefault(word, []).append(name)
    return " ".join(
        f"{word}: {', '.join(own) if len(own) <= _MOST_LISTED else f'{len(own)} tasks'}."
        for word, own in tasks.items()
    )


def describe_labels(experiment: Experiment) -> str:
    if experiment.dataset.layout == "predictions":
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
