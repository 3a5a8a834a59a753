"""Whether learning the tasks together helps, in a sentence."""

from dataclasses import replace

import numpy as np

from mtlcore.base.errors import quote_names
from mtlcore.base.wording import MORE_ROWS, Finding, Tone, warning
from mtlcore.data.dataset import Dataset
from mtlcore.data.remarks import ONE_TASK
from mtlcore.models.fitting import Fit, Procedure
from mtlcore.models.methods import METHODS
from mtlcore.study.fits import Fits
from mtlcore.study.gain_words import against
from mtlcore.study.protocol import Protocol
from mtlcore.study.trials import Results
from mtlcore.validation.experiment import Part
from mtlcore.validation.gains import Gains
from mtlcore.validation.splitters import splitter_of

ONE_SPLIT = "This is one random split."

_MOST_NAMED = 5
_HEAVY_LOSS = 20


def judge_procedure(results: Results | None, method: str, dataset: Dataset) -> Finding:
    if METHODS[method].unshared is None:
        unscored = "" if results is None else name_unscored(results.gains(method, method), dataset)
        return Finding(f"{METHODS[method].title} shares nothing between the tasks.{unscored}")
    if not len(dataset.labels):
        return warning(
            "There are no true values, so nothing tells whether sharing helps. Pair each "
            "prediction with a column of them."
        )
    if results is None and (splitter := splitter_of(dataset)) and len(set(splitter.keys)) == 1:
        return warning(
            "Nothing tells whether sharing helps, because the split keeps all rows together and so "
            "can hold none out. Use data with several groups or times, or split in another way."
        )
    if results is None or 0 < (n_labels := np.median(results.counts("train"))) < 2:
        return warning(f"There are too few labels to tell whether sharing helps. {MORE_ROWS}")
    verdict = judge(results, method, METHODS[method].simple_rival(dataset), dataset)
    labels = f", with about {n_labels:,.0f} training labels for each task" if n_labels else ""
    basis = f"This was measured on {results.protocol.describe(dataset)}{labels}."
    return replace(verdict, text=f"{verdict.text} {basis}")


def judge(results: Results, method: str, rival: str | None, dataset: Dataset) -> Finding:
    """A method against itself without sharing and, if it gains, against a simpler rival."""
    if len(dataset.tasks) == 1 and not dataset.roles.task_column:
        return Finding(ONE_TASK)
    unshared, title = str(METHODS[method].unshared), METHODS[method].in_sentence(dataset)
    gains = results.gains(method, unshared)
    alone = gains, METHODS[unshared].in_sentence(dataset)
    figure, tasks = against(alone), _name_tasks(gains, dataset)
    if not np.isfinite(gains.overall).all():
        known = "" if np.isnan(gains.overall.mean) else f" On the only one, it {figure}."
        text = f"Too few splits have labels to tell whether sharing helps {title}.{known}"
        return warning(f"{text}{tasks} {MORE_ROWS}")
    over_rival, is_beaten = None, False
    if (
        rival
        and rival != unshared
        and (gains.outcome == "better" or METHODS[rival].kind == "simple")
    ):
        over_rival, other = results.gains(method, rival), METHODS[rival].in_sentence(dataset)
        is_beaten = over_rival.outcome == "worse"
        figure = against(alone, (over_rival, other))
    tone: Tone = "warning" if is_beaten or does_harm(gains) else "neutral"
    if gains.outcome != "better":
        start = {
            "worse": f"Sharing hurts {title}",
            "negligible": f"What sharing changes for {title} is too small to matter",
            "unclear": f"There is no clear gain from sharing for {title}",
        }[gains.outcome]
        better = f", and {other} does better" if is_beaten else ""
        return Finding(f"{start}{better}: it {figure}.{tasks}", tone)
    if over_rival is None or holds_against(gains, over_rival, str(rival)):
        return Finding(f"Sharing helps {title}: it {figure}.{tasks}", "good")
    how = "better" if is_beaten else "about as well"
    name = METHODS[method].title
    text = f"{name} gains from sharing, but {other} does {how}. {name} {figure}.{tasks}"
    return Finding(text, tone)


def describe_test(results: Results | None, method: str, dataset: Dataset) -> Finding:
    unshared = str(METHODS[method].unshared)
    if results is None or np.isnan((gains := results.gains(method, unshared)).overall.mean):
        return no_gain("test", dataset)
    figure = against((gains, METHODS[unshared].in_sentence(dataset)))
    return Finding(
        f"On the test rows, when fitted on all the others, {METHODS[method].in_sentence(dataset)} "
        f"{figure}. This is one split, so another may give a different result."
    )


def no_gain(part: Part, dataset: Dataset) -> Finding:
    text = f"There are too few {part} labels to measure a gain."
    return warning(f"{text} {remedy_for_few_labels(dataset)}")


def remedy_for_few_labels(dataset: Dataset) -> str:
    """No control holds out more rows, so it takes other data."""
    return MORE_ROWS if len(dataset.labels) else "Add columns of true values on the Data page."


def does_harm(gains: Gains) -> bool:
    """Whether sharing hurts or, with no clear gain overall, costs some task dearly."""
    is_costly = bool((gains.per_task + gains.margins < -_HEAVY_LOSS).any())
    return gains.outcome == "worse" or (gains.outcome != "better" and is_costly)


def holds_against(gains: Gains, over_rival: Gains, rival: str) -> bool:
    """Whether a clear gain from sharing is more than a simpler rival would have given.

    Pooling must be beaten clearly. An unshared rival must leave at least half the gain.
    """
    leaves_half = (
        METHODS[rival].kind == "unshared" and over_rival.overall.mean > gains.overall.mean / 2
    )
    return over_rival.outcome == "better" or leaves_half


def losing_tasks(gains: Gains, dataset: Dataset, *, clearly: bool = False) -> tuple[str, ...]:
    """The tasks that lose, on average or beyond chance, the worst first."""
    limits = -np.maximum(gains.margins, gains.least) if clearly else np.zeros(len(gains.margins))
    order = np.argsort(gains.per_task).tolist()
    return tuple(dataset.tasks[task].name for task in order if gains.per_task[task] < limits[task])


def _name_tasks(gains: Gains, dataset: Dataset) -> str:
    if dataset.has_too_many_pairs:
        return ""  # Among so many, hundreds lose by chance.
    clearly = losing_tasks(gains, dataset, clearly=True)
    text = f" Sharing clearly hurts {quote_names(clearly, _MOST_NAMED)}." * bool(clearly)
    others = [name for name in losing_tasks(gains, dataset) if name not in clearly]
    if others and gains.outcome != "negligible":
        text += f" It does worse for {quote_names(others, _MOST_NAMED)}, which may be chance."
    return text + name_unscored(gains, dataset)


def name_unscored(gains: Gains, dataset: Dataset) -> str:
    names = [dataset.tasks[task].name for task in np.flatnonzero(np.isnan(gains.per_task))]
    why = "the held-out labels are missing or all alike"
    return f" There is no score for {quote_names(names)}, because {why}." if names else ""


def check_on_other_draws(run: Fits, method: str) -> Finding:
    """The verdict on a method as its page shows it, over other draws of the labels."""
    protocol = Protocol.other_draws(run.dataset, run.study.split)
    results = run.try_out(Procedure(method, run.fit(method).settings, False), protocol)
    verdict, unshared = (
        judge_procedure(results, method, run.dataset),
        METHODS[method].unshared,
    )
    if unshared and results and does_harm(results.gains(method, unshared)):
        remedy = METHODS[method].share_less(run.study)
        return replace(verdict, text=f"{verdict.text} {remedy}".strip())
    return verdict


def verdicts_of(run: Fits) -> list[Finding]:
    """On the exported fit, as `StudyRun.verdicts` describes them."""
    method, dataset = run.study.method, run.dataset
    results, unshared = run.results(), METHODS[method].unshared
    found = [judge_procedure(results, method, dataset)]
    gaps = None
    if results and METHODS[method].fills_gaps and (assessment := run.assessment()):
        gaps = assessment.judge_gaps(results.scoring)
        found = [replace(found[0], text=f"Predicting {assessment.question}: {found[0].text}")]
    if (
        results
        and unshared
        and METHODS[method].uses_links(dataset) > METHODS[unshared].uses_links(dataset)
    ):
        source = "That gain includes what a group's earlier rows tell about its drift."
        found = [replace(found[0], text=f"{found[0].text} {source}")]
    helps_gaps = gaps is not None and gaps.tone == "good"
    if results and unshared and does_harm(results.gains(method, unshared)) and not helps_gaps:
        remedy = f"To leave sharing out, use the method {METHODS[unshared].title} ({unshared})."
        found = [replace(found[0], text=f"{found[0].text} {remedy}")]
    if run.study.test_scores and unshared:
        found.append(describe_test(run.results("test"), method, dataset))
    found += [gaps] if gaps else []
    return found + [warning(caveat) for caveat in dataset.caveats]


def describe_split(fit: Fit, part: Part) -> Finding:
    """This split's gain. One draw of the labels allows a reading, and no verdict."""
    dataset, gains = fit.experiment.dataset, fit.gains(part)
    if np.isnan(gains.overall.mean):
        return no_gain(part, dataset)
    method = METHODS[fit.method]
    baselines = [(gains, METHODS[str(method.unshared)].in_sentence(dataset))]
    if rival := method.simple_rival(dataset):
        baselines.append((fit.gains(part, rival), METHODS[rival].in_sentence(dataset)))
    source = method.source_of_gain(dataset, fit.settings)
    return Finding(
        f"On the {part} rows, {method.in_sentence(dataset)} {against(*baselines)}."
        f"{' ' * bool(source)}{source}{name_unscored(gains, dataset)} {ONE_SPLIT}"
    )
