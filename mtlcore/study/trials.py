"""Repeating procedures over splits, here, in several processes, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import BUG_NOTE, DataError, check_choice
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.base.splitters import Splitter
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.refiner import quiet_solvers
from mtlcore.models.fitting import Procedure
from mtlcore.models.methods import METHODS
from mtlcore.study.held_out import HeldOutLabels, under_rules
from mtlcore.study.protocol import Protocol
from mtlcore.validation.experiment import Experiment, Part, prepare
from mtlcore.validation.gains import (
    Gains,
    Interval,
    Scoring,
    mean_over_splits,
    overlap_of,
    task_scores,
)
from mtlcore.validation.splitters import SplitSettings

_BLOCKS = 8


class Trial(NamedTuple):
    """One method on one split: scores (blocks × tasks), or why there are none."""

    validation: Floats
    test: Floats
    squared_errors: Floats
    seconds: float
    failure: str | None = None
    held_out: HeldOutLabels | None = None
    explanation: str | None = None


class Repeat(NamedTuple):
    """All methods on one split. `moments` are the test labels' two, in their own units."""

    trials: dict[str, Trial]
    counts: dict[str, Indices]
    variances: Floats
    moments: Floats
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Results:
    """Methods' scores over splits, and the gains between them.

    Attributes
    ----------
    task_names : list of str of length n_tasks
        The tasks, in the order of the scores' columns.
    protocol : object
        The arguments `repeats`, `labels_per_task`, `rows`, `holdout`, `refit`,
        `learners` and `seed` of `compare`, as attributes.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
    >>> results = mtlcore.compare(data, ["fetr"], repeats=3).results
    >>> results.task_names, results.protocol.repeats
    (['t1', 't2'], 3)
    """

    task_names: list[str]
    repeats: list[Repeat]
    scoring: Scoring
    protocol: Protocol

    @property
    def failures(self) -> dict[str, str]:
        """Why each method without results has none. One failed split disqualifies a method."""
        trials = (item for repeat in self.repeats for item in repeat.trials.items())
        return {name: trial.failure for name, trial in trials if trial.failure}

    @property
    def methods(self) -> list[str]:
        """The methods that have results.

        Returns
        -------
        list of str
            Their names, with those that were added as baselines.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> mtlcore.compare(data, ["fetr"], repeats=3).results.methods
        ['ridge', 'fetr_unshared', 'fetr']
        """
        failures = self.failures
        return [name for name in self.repeats[0].trials if name not in failures]

    def counts(self, part: str) -> Indices:
        return np.vstack([repeat.counts[part] for repeat in self.repeats])

    def scores(self, method: str, part: str = "test") -> Floats:
        """Give one method's score on each split and task.

        Parameters
        ----------
        method : str
            One of `methods`.
        part : {"test", "validation"}, default="test"
            The labels that are scored.

        Returns
        -------
        ndarray of shape (n_splits, n_tasks)
            Each task's MSE, Kendall's τ or AUC, or NaN where its labels allow none.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> mtlcore.compare(data, ["fetr"], repeats=3).results.scores("fetr").shape
        (3, 2)
        """
        check_choice("method", method, self.repeats[0].trials)
        return np.vstack([getattr(repeat.trials[method], part) for repeat in self.repeats])

    def held_out(self, method: str) -> HeldOutLabels:
        """Its predictions of the test labels, if the protocol is of an export."""
        kept = (repeat.trials[method].held_out for repeat in self.repeats)
        return HeldOutLabels.joined([each for each in kept if each is not None])

    def gains(self, method: str, baseline: str, part: Part = "test") -> Gains:
        scoring = self.scoring
        if part == "validation":
            scoring = replace(scoring, counts=self.counts(part))
        return scoring.gains(self.scores(baseline, part), self.scores(method, part))

    def gain(self, method: str, baseline: str, part: Part = "test") -> Interval:
        """Give one method's gain over another, for all tasks together.

        Parameters
        ----------
        method, baseline : str
            Two of `methods`.
        part : {"test", "validation"}, default="test"
            The labels that are scored.

        Returns
        -------
        mean : float
            The gain, which is above 0 where `method` is better. The result is a named tuple.
        margin : float
            Half of its 95% interval.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_clusters=1, labels_per_task=15)
        >>> mean, margin = mtlcore.compare(data, ["fetr"]).results.gain("fetr", "ridge")
        >>> mean > margin > 0
        True
        """
        return self.gains(method, baseline, part).overall

    def errors(self, method: str) -> tuple[Floats, Floats]:
        """Each numeric task's RMSE in its own units, and its R². On a log scale, of the medians."""
        counts = self.scoring.counts.astype(float)
        mse = mean_over_splits(self.scores(method, "squared_errors"), counts)
        mse[np.array(self.scoring.metrics) != "mse"] = np.nan
        means, variances = np.concatenate([repeat.moments for repeat in self.repeats], axis=1)
        variance = mean_over_splits(
            variances + (means - mean_over_splits(means, counts)) ** 2, counts
        )
        return np.sqrt(mse), 1 - mse / np.where(variance > 0, variance, np.nan)


def evaluate(
    dataset: Dataset,
    tasks: tuple[int, ...],
    procedures: Sequence[Procedure],
    protocol: Protocol,
    progress: Progress = no_progress,
    n_jobs: int | None = 1,
    scheduler: str | None = None,
) -> Results | None:
    """Each procedure on each split; None if no split has labels both to learn and to score."""
    splits = protocol.splits(dataset)
    job, numbers = (
        partial(_repeat, dataset, tasks, procedures, protocol, splits),
        range(len(splits)),
    )
    if scheduler is None and n_jobs in (None, 1):
        done = [job(number, progress) for number in numbers]
    else:
        done = []
        progress("Comparing", 0)
        with _backend(scheduler):
            parallel = Parallel(-1 if scheduler else n_jobs, batch_size=1, return_as="generator")
            for repeat in parallel(map(delayed(job), numbers)):
                done.append(repeat)
                progress("Comparing", len(done) / len(numbers))
    if not (repeats := [repeat for repeat in done if repeat is not None]):
        return None
    dataset = dataset.only_tasks(tasks) if tasks else dataset
    counts = np.vstack([repeat.counts["test"] for repeat in repeats])
    learned = ("train", "validation") if protocol.compares else ("train",)
    n_trained = np.mean([sum(each.counts[part].sum() for part in learned) for each in repeats])
    sizes = float(n_trained), float(counts.sum(axis=1).mean()), len(dataset.labels)
    overlap = 0 if protocol.in_blocks else overlap_of(*sizes)
    variances = np.fmax.reduce([repeat.variances for repeat in repeats])
    scoring = Scoring.of(dataset, counts, variances, overlap)
    return Results(dataset.task_names, repeats, scoring, protocol)


def _repeat(
    dataset: Dataset,
    tasks: tuple[int, ...],
    procedures: Sequence[Procedure],
    protocol: Protocol,
    splits: Sequence[SplitSettings],
    number: int,
    progress: Progress = no_progress,
) -> Repeat | None:
    # The split's fits share a cache of their own, and push out nothing that a slider needs.
    work, n_splits = Work(), len(splits)
    experiment = prepare(work, dataset, splits[number], tasks)
    cells = experiment.held_out("test", protocol.most_rows)
    can_learn = len(experiment.train.labelled_rows) > 1 or dataset.task_set.are_given
    if not (can_learn and len(cells) and (len(experiment.validation) or not protocol.compares)):
        return None
    blocks = _blocks(experiment, cells) if protocol.in_blocks else [np.ones(len(cells), dtype=bool)]
    trials: dict[str, Trial] = {}
    # More threads would oversubscribe the cores, and change sums from one setup to another.
    with threadpool_limits(1), quiet_solvers():
        for position, procedure in enumerate(procedures):
            name = f"Split {number + 1} of {n_splits}: {METHODS[procedure.method].title}"
            report = part_of(
                progress, name, number * len(procedures) + position, n_splits * len(procedures)
            )
            keeps_labels = procedure is procedures[-1] and protocol.is_of_export
            step = replace(work, progress=report)
            trial = _trial(procedure, experiment, protocol, blocks, step, keeps_labels)
            method = METHODS[procedure.method]
            if "learners" in method.reads and (learners := trials.get(str(method.unshared))):
                # It found them in the cache, and would have had to fit them.
                trial = trial._replace(seconds=trial.seconds + learners.seconds)
            trials[procedure.method] = trial
    truth = cells.with_values(experiment.targets.cells_in_own_units(cells, cells.values))
    parts = [truth.select(block) for block in blocks]
    counts = {
        "train": experiment.train.counts,
        "validation": experiment.validation.counts,
        "test": np.array([part.counts for part in parts]),
    }
    moments = [
        [part.task_means(part.values) for part in parts],
        [part.task_variances() for part in parts],
    ]
    return Repeat(trials, counts, cells.task_variances(), np.array(moments), experiment.notes)


def _blocks(experiment: Experiment, cells: Labels) -> list[Mask]:
    """Whole rows, or whole groups or periods, since their errors are related."""
    originals = experiment.dataset.originals
    splitter = cells.splitter or Splitter.at_random(cells.shape[0], np.random.default_rng(0))
    splits = Splitter(
        splitter.keys[cells.rows if originals is None else originals[cells.rows]]
    ).folds(_BLOCKS)
    everything = np.arange(len(cells))
    return [np.isin(everything, block) for _, block in splits or [(everything, everything)]]


def _trial(
    procedure: Procedure,
    experiment: Experiment,
    protocol: Protocol,
    blocks: list[Mask],
    work: Work,
    keeps_labels: bool,
) -> Trial:
    cancellations, started = [], perf_counter()

    def watched(name: str, done: float) -> None:
        try:
            work.progress(name, done)
        except Exception as cancellation:
            cancellations.append(cancellation)
            raise

    metrics, cells = experiment.metrics, experiment.held_out("test", protocol.most_rows)
    validation = unknown = np.full((1, cells.n_tasks), np.nan)
    refits = protocol.compares and protocol.refit
    try:
        watched("", 0)
        fit_on = partial(procedure.fit, work=replace(work, progress=watched))
        fitted = fit_on(experiment.refitted() if refits else experiment)
        predicted, seconds = fitted.held_out("test", protocol.most_rows), perf_counter() - started
        if not np.isfinite(predicted).all():
            raise DataError("Its predictions were not finite.")
        if protocol.is_of_export:
            predicted = under_rules(fitted, cells, predicted)
        if protocol.compares:
            validated = fit_on(experiment) if refits else fitted
            # It trains on these labels, so it keeps predictions that did not see them.
            if METHODS[procedure.method].learns_from_validation:
                found = validated.model.validation_predictions_[0]
            else:
                found = validated.held_out("validation", None)
            validation = task_scores(experiment.validation, found, metrics)[None]
    except Exception as error:
        if cancellations or not protocol.compares:
            raise
        bug = f"{type(error).__name__}: {error}. {BUG_NOTE}"
        return Trial(
            unknown, unknown, unknown, np.nan, str(error) if isinstance(error, DataError) else bug
        )
    truth, own = (
        experiment.targets.cells_in_own_units(cells, each) for each in (cells.values, predicted)
    )
    return Trial(
        validation,
        np.array([task_scores(cells.select(each), predicted[each], metrics) for each in blocks]),
        np.array([cells.select(each).task_means((truth - own)[each] ** 2) for each in blocks]),
        seconds,
        held_out=HeldOutLabels.of(fitted, cells, np.argmax(blocks, axis=0))
        if keeps_labels
        else None,
        explanation=found_out.text if (found_out := fitted.explanation) else None,
    )


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise DataError(
            "A scheduler needs Dask. Install it: pip install 'mtlcore[dask]'."
        ) from error
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {scheduler!r}. Check its address."
        ) from error
    with client, parallel_config("dask"):
        yield


@stage
def try_out(
    work: Work, dataset: Dataset, tasks: tuple[int, ...], procedure: Procedure, protocol: Protocol
) -> Results | None:
    """A procedure on a protocol's splits, with its unshared form and its simple rival."""
    kept, unshared = (
        dataset.only_tasks(tasks) if tasks else dataset,
        METHODS[procedure.method].unshared,
    )
    # First, or the refusal would name the unshared form.
    METHODS[procedure.method].check(kept)
    others = dict.fromkeys(
        [unshared, METHODS[procedure.method].simple_rival(kept)] if unshared else []
    )
    procedures = [*(procedure.beside(name) for name in others if name), procedure]
    return evaluate(dataset, tasks, procedures, protocol, work.progress)


@stage
def score_alone(
    work: Work, dataset: Dataset, tasks: tuple[int, ...], procedure: Procedure, protocol: Protocol
) -> Results | None:
    """A procedure on a protocol's splits, with nothing beside it."""
    return evaluate(dataset, tasks, [procedure], protocol, work.progress)
