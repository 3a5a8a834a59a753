"""Comparing methods over repeated splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mtlcore.base.errors import DataError
from mtlcore.base.settings import controls_of
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.wording import NONE_TO_HOLD_OUT, Finding, significant
from mtlcore.data.dataset import Dataset
from mtlcore.models.fitting import Procedure
from mtlcore.models.interface import Kind
from mtlcore.models.methods import METHODS, default_methods, with_companions
from mtlcore.models.settings import Settings
from mtlcore.study.protocol import Protocol
from mtlcore.study.trials import Results, evaluate
from mtlcore.study.verdicts import holds_against, judge, losing_tasks
from mtlcore.validation.gains import METRIC_NAMES
from mtlcore.validation.splitters import SplitSettings


@dataclass(frozen=True)
class Verdict(Finding):
    """Whether sharing helps, judged on labels that no method's tuning saw.

    Attributes
    ----------
    text : str
        The verdict in words, which is what printing it gives.
    sharing_helps : bool
        Whether `challenger` clearly beats `baseline`, and by more than the best unshared method
        does.
    winner : str or None
        The simplest method within a standard error of the best, whether or not it shares.
    challenger, baseline : str or None
        The method that the verdict is about, and its form without sharing.
    losing_tasks : tuple of str
        The tasks that the challenger predicts worse than the baseline on average, the worst first.
    tone : {"good", "neutral", "warning"}
        As in `Finding`.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_clusters=1, labels_per_task=15)
    >>> verdict = mtlcore.compare(data, ["fetr"]).verdict
    >>> verdict.sharing_helps, verdict.challenger, verdict.baseline
    (True, 'fetr', 'fetr_unshared')
    """

    sharing_helps: bool = False
    winner: str | None = None
    challenger: str | None = None
    baseline: str | None = None
    losing_tasks: tuple[str, ...] = ()

    @property
    def winner_caveat(self) -> str:
        """A sentence for a winner that shares where sharing is not shown to help, or else ""."""
        if self.sharing_helps or self.winner is None or METHODS[self.winner].kind == "unshared":
            return ""
        return "Its lead is not enough to show that sharing helps."


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. Printing it gives the verdict and the summary.

    Gains are in percent of the larger error, or in hundredths of τ or AUC if all tasks have that
    score. A margin is half of a 95% interval.

    Attributes
    ----------
    results : `Results`
        The scores behind the tables, as arrays.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_clusters=1, labels_per_task=15)
    >>> print(mtlcore.compare(data, ["fetr"]))
    Sharing helps FETR: ...
    Winner: 'fetr', the simplest method that ties with the best.
    ...
    """

    results: Results
    _dataset: Dataset

    def __repr__(self) -> str:
        summary = self.summary().to_string(float_format="{:z.2f}".format, na_rep="")
        named = f"Winner: {self.winner!r}, the simplest method that ties with the best."
        winner = [f"{named} {self.verdict.winner_caveat}".strip()] if self.winner else []
        return "\n\n".join([self.verdict.text, *winner, summary, *self.notes])

    @cached_property
    def _ranked(self) -> list[str]:
        """The methods by their gain over the first, the best first."""
        methods = self.results.methods
        gains = {name: self.results.gain(name, methods[0]).mean for name in methods}
        return sorted(methods, key=lambda name: -np.nan_to_num(gains[name]))

    @cached_property
    def winner(self) -> str | None:
        """The simplest method that is within a standard error of the best.

        A gap too small to matter is a tie too. The winner never scores below ridge.

        Returns
        -------
        str or None
            Its name, or None if every method failed.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_clusters=1, labels_per_task=15)
        >>> mtlcore.compare(data, ["fetr"]).winner
        'fetr'
        """
        ranked, methods = self._ranked, self.results.methods
        if len(self.results.repeats) == 1 or not methods:
            return next(iter(ranked), None)
        as_good_as_ridge = ranked[: ranked.index(methods[0]) + 1]
        behind = {name: self.results.gains(ranked[0], name) for name in as_good_as_ridge}
        tied = [
            name
            for name, gains in behind.items()
            if not gains.overall.mean >= max(gains.standard_error, gains.least)
        ]
        return min(
            tied, key=lambda name: (get_args(Kind).index(METHODS[name].kind), methods.index(name))
        )

    @cached_property
    def verdict(self) -> Verdict:
        """Whether sharing helps.

        Returns
        -------
        `Verdict`
            About the best method that clearly gains from sharing or, if none does, the best that
            shares.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=3, relatedness=0)
        >>> mtlcore.compare(data, ["fetr"]).verdict.sharing_helps
        False
        """

        def of_kind(kind: Kind) -> list[str]:
            return [name for name in self._ranked if METHODS[name].kind == kind]

        # Without a refit, stacking alone trains on validation labels: no gain from sharing.
        sharing = [
            name
            for name in (*of_kind("sharing"), *of_kind("simple"))
            if METHODS[name].unshared in self._ranked
            and (self.results.protocol.refit or not METHODS[name].learns_from_validation)
        ]
        if not sharing:
            text = "There is no verdict without results both with and without sharing."
            return Verdict(text, winner=self.winner)
        results, best_unshared = self.results, of_kind("unshared")[0]
        gains = {name: results.gains(name, str(METHODS[name].unshared)) for name in sharing}
        helped = [name for name in sharing if gains[name].outcome == "better"]
        worthwhile = [
            name
            for name in helped
            if holds_against(gains[name], results.gains(name, best_unshared), best_unshared)
        ]
        method = (worthwhile or helped or sharing)[0]
        if self.winner in worthwhile and METHODS[self.winner].kind == METHODS[method].kind:
            method = self.winner
        simpler = [n for n in self._ranked if METHODS[n].kind != "sharing" and n != method]
        found = judge(results, method, simpler[0] if worthwhile else best_unshared, self._dataset)
        about = method, METHODS[method].unshared, losing_tasks(gains[method], self._dataset)
        is_open = (
            gains[method].outcome == "unclear" and gains[method].overall.mean > gains[method].least
        )
        has_more = results.protocol.repeats < max(controls_of(Protocol())["repeats"].numbers)
        text = found.text + " More repeats would narrow the interval." * (is_open and has_more)
        return Verdict(text, found.tone, bool(worthwhile), self.winner, *about)

    @property
    def failures(self) -> dict[str, str]:
        """Why each method without results has none.

        Returns
        -------
        dict of str to str
            From a method's name to the reason. One failed split disqualifies a method.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> mtlcore.compare(data, ["fetr"], repeats=3).failures
        {}
        """
        return self.results.failures

    @property
    def notes(self) -> list[str]:
        """The protocol, and whatever else is needed to read the figures.

        Returns
        -------
        list of str
            The first is on the splits, and the second on the gains' unit.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> print(mtlcore.compare(data, ["fetr"], repeats=3).notes[0])
        3 seeded splits. Test rows are unlabelled for every task, ...
        """
        results = self.results
        sizes = [np.median(results.counts(part)[0]) for part in ("train", "validation", "test")]
        notes = [
            f"{results.protocol.explain(self._dataset)} The median task has "
            "{:,.0f} training, {:,.0f} validation and {:,.0f} test labels.".format(*sizes),
            f"Gains are in {results.scoring.unit}, between the mean test scores. Their ± is a 95% "
            "paired interval that allows for the overlap between splits.",
            *(f"In the first split: {note}" for note in results.repeats[0].notes),
            *self._dataset.caveats,
        ]
        notes += [
            f"{METHODS[name].title}, in the first split: {explanation}"
            for name in results.methods
            if (explanation := results.repeats[0].trials[name].explanation)
        ]
        unequal = "" if results.protocol.refit else ", which no other method does here"
        notes += [
            f"{METHODS[name].title} trains its second stage on validation labels{unequal}."
            for name in results.methods
            if METHODS[name].learns_from_validation
        ]
        return notes + [
            f"{METHODS[name].title} has no result. {why}" for name, why in self.failures.items()
        ]

    def summary(self) -> pd.DataFrame:
        """Give each method's gains over ridge and over its unshared form, and its time.

        Returns
        -------
        DataFrame with n_methods rows
            Indexed by method. `gain_over_ridge` and its `margin` are on test labels. So are
            `gain_from_sharing` and its `sharing_margin`, over the method that `unshared` names;
            they are NaN if there is none. `validation_gain` is over ridge, and `seconds` is the
            mean for a split.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_clusters=1, labels_per_task=15)
        >>> fetr = mtlcore.compare(data, ["fetr"]).summary().loc["fetr"]
        >>> fetr["unshared"], bool(fetr["gain_from_sharing"] > fetr["sharing_margin"])
        ('fetr_unshared', True)
        """
        results, methods, rows = self.results, self.results.methods, []
        for name in methods:
            unshared = str(METHODS[name].unshared) if METHODS[name].unshared in methods else ""
            sharing = results.gain(name, unshared) if unshared else (np.nan, np.nan)
            validation = results.gain(name, methods[0], "validation").mean
            seconds = np.mean([repeat.trials[name].seconds for repeat in results.repeats])
            rows.append((*results.gain(name, methods[0]), unshared, *sharing, validation, seconds))
        columns = ["gain_over_ridge", "margin", "unshared", "gain_from_sharing", "sharing_margin"]
        columns += ["validation_gain", "seconds"]
        return pd.DataFrame(rows, pd.Index(methods, name="method"), columns)

    def scores(self) -> pd.DataFrame:
        """Give every score.

        Returns
        -------
        DataFrame of shape (n_methods × n_splits × n_tasks, 6)
            The `method`, the `split`, from 1, the `task`, its `metric`, and the `validation` and
            `test` scores.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> scores = mtlcore.compare(data, ["fetr"], repeats=3).scores()
        >>> scores.shape, scores["metric"][0]
        ((18, 6), 'MSE')
        """
        results = self.results
        tasks = results.task_names, [METRIC_NAMES[metric] for metric in results.scoring.metrics]
        rows = [
            (name, number + 1, *cells)
            for name in results.methods
            for number, scores in enumerate(
                zip(results.scores(name, "validation"), results.scores(name), strict=True)
            )
            for cells in zip(*tasks, *scores, strict=True)
        ]
        return pd.DataFrame(
            rows, columns=["method", "split", "task", "metric", "validation", "test"]
        )

    def table(self) -> pd.DataFrame:
        """Give the test scores as a paper would print them.

        Returns
        -------
        DataFrame of shape (n_tasks, 1 + n_methods)
            Each task's `metric`, and for each method the text "mean ± sd" over the splits. A star
            marks each task's best mean, with no test of significance.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> table = mtlcore.compare(data, ["fetr"], repeats=3).table()
        >>> list(table.index), list(table.columns)
        (['t1', 't2'], ['metric', 'ridge', 'fetr_unshared', 'fetr'])
        """
        results, metrics = self.results, self.results.scoring.metrics
        scores = self.scores().groupby(["task", "method"])["test"].agg(["mean", "std"])
        means, spreads = (
            scores[name].unstack().reindex(index=results.task_names, columns=results.methods)
            for name in scores
        )
        signs = np.where(np.array(metrics) == "mse", -1, 1)[:, None]
        is_best = (means * signs).eq((means * signs).max(axis=1), axis=0)
        cells = means.map(significant, digits=4) + spreads.map(
            lambda sd: "" if np.isnan(sd) else f" ± {significant(sd, 2)}"
        )
        cells = cells.mask(is_best, cells + " ★").mask(means.isna(), "")
        cells.insert(0, "metric", [METRIC_NAMES[metric] for metric in metrics])
        return cells.rename_axis(columns=None)

    def gains(self) -> pd.DataFrame:
        """Give each sharing method's test gain over its unshared form, a task at a time.

        Returns
        -------
        DataFrame with a row for each sharing method and task
            The `method`, its `unshared` form, the `task`, and the `gain` with its `margin`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> gains = mtlcore.compare(data, ["fetr"], repeats=3).gains()
        >>> gains[["method", "unshared", "task"]].to_numpy().tolist()
        [['fetr', 'fetr_unshared', 't1'], ['fetr', 'fetr_unshared', 't2']]
        """
        results, rows = self.results, []
        for name in results.methods:
            if (unshared := METHODS[name].unshared) in results.methods:
                gains = results.gains(name, str(unshared))
                cells = zip(results.task_names, gains.per_task, gains.margins, strict=True)
                rows += [(name, unshared, *each) for each in cells]
        return pd.DataFrame(rows, columns=["method", "unshared", "task", "gain", "margin"])


def compare(
    dataset: Dataset,
    methods: Sequence[str] | None = None,
    *,
    repeats: int = 5,
    labels_per_task: int | Literal["auto", "all"] = "auto",
    rows: Literal["own", "same"] = "own",
    holdout: Literal["rows", "cells", "folds"] = "rows",
    refit: bool = True,
    learners: str = "auto",
    seed: int = 0,
    n_jobs: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Run methods on the same seeded splits, each with its own tuning on validation labels.

    The gains' intervals allow for the overlap between splits [1]_. A method that fails costs the
    others nothing, and `Comparison.failures` says why it did.

    Parameters
    ----------
    dataset : `Dataset`
        From `load_dataset` or `make_tasks`. With a time column, the splits are successive periods.
    methods : sequence of str, optional
        Names from :doc:`/comparing`; by default the method that `run_study` would use, and its
        usual rivals. Ridge, each method's form without sharing and, on grouped data, pooled ridge
        with task intercepts are always added.
    repeats : int, default=5
        The number of splits, or of folds.
    labels_per_task : int, "auto" or "all", default="auto"
        The training labels of each task, with as many again for validation. "auto" is the data
        set's default.
    rows : {"own", "same"}, default="own"
        Whether tasks draw their own training rows, or the same ones.
    holdout : {"rows", "folds", "cells"}, default="rows"
        "rows" tests on rows that no task trains on. "folds" does so by cross-validation, with at
        least 3 folds. "cells" tests each task on the rest of its rows.
    refit : bool, default=True
        Whether all methods refit on training plus validation labels, or none does.
    learners : str, default="auto"
        The single-task learners of FSIC, stacking and "independent", named as in `FSICMultiTask`.
    seed : int, default=0
        The seed of the splits.
    n_jobs : int or None, default=1
        The number of processes that run the splits, or -1 for one a core.
    scheduler : str, optional
        The address of a Dask cluster to run the splits on. It needs the extra `dask`.
    progress : callable, optional
        Called with a stage's name and the share that is done. It may raise to cancel.

    Returns
    -------
    `Comparison`
        The verdict, the winner and the tables of scores.

    Raises
    ------
    DataError
        If a method is unknown, the data holds only predictions, or there are too few labels to hold
        any out.
    TypeError
        If `dataset` is not a `Dataset`.

    References
    ----------
    .. [1] C. Nadeau and Y. Bengio, "Inference for the Generalization Error", Machine Learning 52,
       2003.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_clusters=1)
    >>> comparison = mtlcore.compare(data, ["fetr"], labels_per_task=15)
    >>> list(comparison.summary().index), comparison.winner
    (['ridge', 'fetr_unshared', 'fetr'], 'fetr')
    """
    if not isinstance(dataset, Dataset):
        raise TypeError("compare needs a Dataset. Make one with mtlcore.load_dataset.")
    protocol = Protocol.of(SplitSettings(labels_per_task, rows, seed=seed), {})
    protocol = replace(protocol, repeats=repeats, holdout=holdout, refit=refit, learners=learners)
    return run_comparison(dataset, (), methods, protocol, progress, n_jobs, scheduler)


def run_comparison(
    whole: Dataset,
    tasks: tuple[int, ...],
    methods: Sequence[str] | None,
    protocol: Protocol,
    progress: Progress = no_progress,
    n_jobs: int | None = 1,
    scheduler: str | None = None,
) -> Comparison:
    if whole.task_set.are_given:
        raise DataError(
            "Comparing methods needs features to train on, and this data holds only predictions. "
            "The Dependence page shows what refining them gains."
        )
    if n_jobs == 0:
        raise DataError("The number of processes cannot be 0. Use 1 or more, or -1 for one a core.")
    dataset = whole.only_tasks(tasks) if tasks else whole
    chosen = (methods,) if isinstance(methods, str) else tuple(methods or default_methods(dataset))
    settings = Settings(protocol.learners)
    procedures = [Procedure(name, settings, True) for name in with_companions(chosen, dataset)]
    results = evaluate(whole, tasks, procedures, protocol, progress, n_jobs, scheduler)
    if results is None:
        raise DataError(NONE_TO_HOLD_OUT)
    # Every split counts alike, as in the table of scores.
    scoring = replace(results.scoring, weights=np.ones_like(results.scoring.weights))
    return Comparison(replace(results, scoring=scoring), dataset)
