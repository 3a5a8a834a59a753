"""Every figure of a run or a comparison, by its name."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.errors import DataError, check_choice, quote_names
from mtlcore.base.wording import NONE_TO_HOLD_OUT
from mtlcore.models.covariances import SIDES, Side, View
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.gains import gain_map_figure, methods_figure, task_gains_figure
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.rankings import effects_figure, priorities_figure, redundancy_figure
from mtlcore.plots.replays import admm_replay_figure, fetr_replay_figure, race_figure, sweep_figure
from mtlcore.plots.scatter import observed_figure, pair_figure, panels
from mtlcore.plots.timelines import timeline_figure
from mtlcore.plots.views import Views
from mtlcore.plots.why_related import curved_pairs_figure, drivers_figure
from mtlcore.structure.bands import Bands
from mtlcore.study.clusters import refits_of
from mtlcore.study.comparison import Comparison
from mtlcore.study.dependence import measured, why_no_labels
from mtlcore.study.effects import INTERCEPT, Effects
from mtlcore.study.measuring import priorities_of, redundancy_of
from mtlcore.study.run import StudyRun
from mtlcore.study.sweeps import clustered_method, gain_map, race, sliders_for

# What the Dependence page offers under "What to show".
_SHOWN: dict[str, dict[str, Any]] = {
    "labels": {"measured_on": "labels"},
    "change": {"shows_change": True},
    "no_sparsity": {"without_sparsity": True},
    **{measure: {"measure": measure} for measure in ("paired", "grid", "correlation")},
}


def _position(noun: str, name: str | None, names: Sequence[str]) -> int:
    """With no name, the first."""
    if name is not None and name not in names:
        raise DataError(f"There is no {noun} {name!r}. Choose one of {quote_names(names)}.")
    return 0 if name is None else names.index(name)


def _in_band(bands: Bands, name: str, others: Iterable[str] = ()) -> int:
    """A row of the band that has this name. `others` are the figure's other choices."""
    by_name = {band.name: band for band in bands.bands}
    check_choice("of", name, [*others, *by_name])
    return int(bands.members(by_name[name]).min())


def _zoomed(views: Views, key: str, bands: Bands, name: str, others: Iterable[str]) -> Views:
    return replace(views, zooms={key: (*views.zooms.get(key, ()), _in_band(bands, name, others))})


def _dependence(views: Views, *shown: str) -> go.Figure:
    for word in shown:
        if word in _SHOWN:
            views = replace(views, **_SHOWN[word])
        else:
            views = _zoomed(views, "zoom", views.fsic_bands(), word, _SHOWN)
    if views.measured_on == "labels" and (reason := why_no_labels(views.run.dataset)):
        raise DataError(reason)
    return views.dependence()


def _pair(views: Views, *names: str) -> go.Figure:
    dataset = views.run.dataset
    pair = [_position("task", name, dataset.task_names) for name in names]
    if not pair:
        fsic = np.triu(1 + measured(views.fit, "before"), 1)  # So that a pair beats the diagonal.
        pair = list(divmod(int(fsic.argmax()), len(fsic)))
    if not len(pair) == len(set(pair)) == 2:
        raise DataError("A pair needs two different tasks.")
    before, after = (fit.sample()[:, pair] for fit in (views.fit.unrefined(), views.fit))
    x, y = (f"{dataset.tasks[task].scale} {dataset.tasks[task].name}".lstrip() for task in pair)
    return pair_figure(before, (x, y), after, title="Predictions, before and after")


def _linked_pairs(views: Views) -> go.Figure:
    if (found := views.linked_pairs()) is None:
        raise DataError("This figure needs rows that are linked by subjects or by time.")
    return found[0]


def _admm_history(views: Views) -> go.Figure:
    assert views.fit.refiner is not None
    return convergence_figure(views.fit.refiner.history_)


def _embedding(views: Views, *shown: str) -> go.Figure:
    others, clusters = (
        ("2d", "3d", "exported"),
        ClusterViews.tested(views, exported="exported" in shown),
    )
    for name in set(shown) - set(others):
        clusters = replace(clusters, zoom=_in_band(clusters.graph.bands, name, others))
    return clusters.map(3 if "3d" in shown else 2)


def _tree(views: Views, *shown: str) -> go.Figure:
    clusters = ClusterViews(Views.exported(views.run) if "exported" in shown else views)
    for name in set(shown) - {"exported"}:
        clusters = replace(clusters, zoom=_in_band(clusters.graph.bands, name, ["exported"]))
    return clusters.tree()


def _stability(views: Views) -> go.Figure:
    return ClusterViews(views, refits_of(views.run, views.fit.method)).togetherness()


def _matrix(side: Side, views: Views, *shown: Any) -> go.Figure:
    view: View = "correlation"
    for word in shown:
        if word in get_args(View):
            view = word
        else:
            views = _zoomed(views, f"{side}_zoom", views.fetr_bands(side), word, get_args(View))
    return views.relations(side, view)


def _true_matrix(side: Side, views: Views) -> go.Figure:
    if (true := views.true_correlation(side)) is None:
        raise DataError("The true matrices are known only for linear FETR on generated data.")
    return views.true_relations(side, true)


def _tuning(views: Views) -> go.Figure:
    found = gain_map(views.run, views.fit.method)
    return gain_map_figure(found, [slider.read(views.run.study) for slider in found.sliders])


def _effects(run: StudyRun, target: str | None = None, term: str = INTERCEPT) -> go.Figure:
    if not run.dataset.roles.task_column:
        raise DataError("This data has no groups. Name a task column, such as a site.")
    targets = Effects.of(run.with_settings(method="mixed").exported, run.study.coverage)
    effects = targets[_position("target", target, [each.name for each in targets])]
    _position("effect", term, [INTERCEPT, *effects.slopes])
    return effects_figure(effects, term)


def _observed(run: StudyRun, task: str | None = None) -> go.Figure:
    position, pages = _position("task", task, run.dataset.task_names), panels(run.dataset)
    if (assessment := run.assessment()) is None:
        raise DataError(NONE_TO_HOLD_OUT)
    return observed_figure(assessment, next((p for p in pages if position in p), pages[0]))


def _priorities(run: StudyRun) -> go.Figure:
    if not len((priorities := priorities_of(run)).table):
        raise DataError(str(priorities.describe()))
    return priorities_figure(priorities)


# A function's further arguments are what `of` names.
_OF_ALL_LABELS: dict[str, Callable[..., go.Figure]] = {
    "effects": _effects,
    "observed": _observed,
    "timeline": timeline_figure,
    "stop_measuring": lambda run: redundancy_figure(redundancy_of(run)),
    "measure_next": _priorities,
    "drivers": lambda run, *tasks: drivers_figure(run, tasks or None),
    "curved_pairs": lambda run, of=None: curved_pairs_figure(run, of),
}
# Each figure's method, or None for that of the clusters, and whether it moves.
_FIGURES: dict[str, tuple[str | None, bool, Callable[..., go.Figure]]] = {
    "dependence": ("fsic", False, _dependence),
    "pair": ("fsic", False, _pair),
    "pairs": ("fsic", False, Views.pair_matrices),
    "linked_pairs": ("fsic", False, _linked_pairs),
    "admm_history": ("fsic", False, _admm_history),
    "embedding": (None, False, _embedding),
    "tree": (None, False, _tree),
    "eigenvalues": (None, False, lambda views: ClusterViews(views).eigenvalues()),
    "stability": (None, False, _stability),
    **{f"{side}_matrix": ("fetr", False, partial(_matrix, side)) for side in SIDES},
    **{f"true_{side}_matrix": ("fetr", False, partial(_true_matrix, side)) for side in SIDES},
    "weights": ("fetr", False, Views.weights),
    "bounds": ("fetr", False, Views.bounds),
    "fetr_history": ("fetr", False, Views.fetr_history),
    "fsic_tuning": ("fsic", False, _tuning),
    "fetr_tuning": ("fetr", False, _tuning),
    "race": ("fetr", False, lambda views: race_figure(race(views.run).histories)),
    "admm_replay": ("fsic", True, admm_replay_figure),
    "fetr_replay": ("fetr", True, fetr_replay_figure),
    **{
        f"{slider.key}_sweep": (method, True, partial(sweep_figure, slider, values=()))
        for method in ("fsic", "fetr")
        for slider in sliders_for(method)
    },
}
STUDY_FIGURES = (*_FIGURES, *_OF_ALL_LABELS)
COMPARISON_FIGURES = ("methods", "task_gains")


def study_figure(run: StudyRun, name: str, *, of: str | Sequence[str] | None = None) -> go.Figure:
    """Draw a figure of the dashboard for a run.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned.
    name : str
        The figure, such as "dependence", "embedding", "task_matrix" or "observed". :doc:`/python`
        lists them all.
    of : str or sequence of str, optional
        What to draw, where the page has a choice: two tasks for "pair", a target for "effects", a
        subject for "timeline", or "precision" for "task_matrix". The same list has the others.

    Returns
    -------
    plotly.graph_objects.Figure
        The figure, at the study's settings. Beyond 500 groups, one that relates tasks has the
        largest, and there is a warning.

    Raises
    ------
    DataError
        If there is no such figure, or the data does not allow it.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> run = mtlcore.run_study({"fsic": {"lambda1": 0.4}}, "voters")
    >>> figure = plots.study_figure(run, "dependence")
    >>> [trace.type for trace in figure.data]  # Φ before, Φ after, and each task's gain
    ['heatmap', 'heatmap', 'bar']
    """
    check_choice("name", name, STUDY_FIGURES)
    draw = _OF_ALL_LABELS.get(name) or _FIGURES[name][2]
    chosen = [] if of is None else [of] if np.ndim(of) == 0 else list(of)
    try:
        inspect.signature(draw).bind(run, *chosen)
    except TypeError:
        raise DataError(f"The figure {name!r} has no choice for {chosen[-1]!r}.") from None
    if name in _OF_ALL_LABELS:
        return draw(run, *chosen)
    if run.pairs_note:
        warnings.warn(run.pairs_note, stacklevel=2)
    run = run.for_pairs
    method, moves, _ = _FIGURES[name]
    if name in ("race", "fetr_replay"):
        run = run.at({"model": "linear"})
    method = method or clustered_method(run)
    if name in ("embedding", "eigenvalues", "stability"):  # These show no gains.
        return draw(Views(run, run.fit(method), None, ""), *chosen)
    return draw(Views.of(run, method, narrow=moves), *chosen)


def comparison_figure(comparison: Comparison, name: str) -> go.Figure:
    """Draw a figure of the Compare page.

    Parameters
    ----------
    comparison : `Comparison`
        What `compare` returned.
    name : {"methods", "task_gains"}
        Each method's test gain over ridge, or each task's gain from sharing in the method that the
        verdict is about.

    Returns
    -------
    plotly.graph_objects.Figure
        Bars with their 95% intervals.

    Raises
    ------
    DataError
        If there is no such figure, or the comparison lacks the results for it.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
    >>> figure = plots.comparison_figure(mtlcore.compare(data, ["fetr"], repeats=3), "methods")
    >>> figure.layout.yaxis.ticktext[-1]
    'FETR'
    """
    check_choice("name", name, COMPARISON_FIGURES)
    verdict = comparison.verdict
    if name == "methods" and verdict.winner:
        return methods_figure(comparison.results)
    if not (verdict.challenger and verdict.baseline):
        raise DataError("This figure needs results both with and without sharing.")
    return task_gains_figure(comparison.results, verdict.challenger, verdict.baseline)
