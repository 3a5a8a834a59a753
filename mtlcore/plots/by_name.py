"""A run's replays, sweeps and race as figures, and every figure of a run by name."""

import warnings
from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go

from mtlcore.base.errors import DataError, check_choice
from mtlcore.base.wording import NONE_TO_HOLD_OUT
from mtlcore.models.methods import fixed_baseline, in_sentence
from mtlcore.plots import animations as replays
from mtlcore.plots import rankings as acting
from mtlcore.plots.scatter import observed_figure, panels
from mtlcore.plots.views import Views
from mtlcore.study import sweeps as paths
from mtlcore.study.effects import Effects
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS


def admm_replay(views: Views) -> go.Figure:
    run, rows = views.run, views.fsic_rows()
    clusters = Views.of(run.at({"source": "fsic_before"}), "fsic").graph().clusters
    snapshots = paths.admm_replay(run, rows)
    return replays.admm_replay_figure(
        snapshots, run.dataset.task_names, rows, clusters, run.study.fsic.lambda2
    )


def fetr_replay(views: Views) -> go.Figure:
    run, features, tasks = views.run, views.fetr_rows("feature"), views.fetr_rows("task")
    feature_names = views.covariances.names("feature")
    return replays.fetr_replay_figure(
        paths.fetr_replay(run, features, tasks, views.matrix),
        [feature_names[row] for row in features],
        [run.dataset.task_names[row] for row in tasks],
        fast=run.study.fetr.solver == "auto",
        view=views.matrix,
    )


def sweep(key: str, views: Views, values: tuple[float, ...] = ()) -> go.Figure:
    """Over these values, or else the slider's own steps."""
    run, slider = views.run, CONTROLS[key]
    # From its default, so that moving the swept slider itself computes nothing again.
    start, values = run.at({key: slider.default}), values or tuple(slider.options)
    return replays.sweep_figure(
        paths.sweep(start, key, values, views.measure, views.matrix),
        run.dataset.task_names,
        views.task_rows(),
        setting=slider.symbol,
        current=slider.read(run.study),
        gain=(views.gains_title, views.gains.unit if views.gains else ""),
        baseline=in_sentence(fixed_baseline(views.fit.method, run.dataset), run.dataset),
        title=None if views.fit.method == "fetr" else f"{views.symbol} after",
        view=views.matrix,
    )


def _checked_embedding(views: Views) -> go.Figure:
    return views.embedding(reliable=views.run.stability(views.fit.method).reliable_tasks)


def _effects(run: StudyRun) -> go.Figure:
    mixed = run.with_settings(method="mixed").exported
    return acting.effects_figure(Effects.of(mixed, run.study.coverage)[0])


def _observed(run: StudyRun) -> go.Figure:
    if (assessment := run.assessment()) is None:
        raise DataError(NONE_TO_HOLD_OUT)
    return observed_figure(assessment, panels(run.dataset)[0])


_OF_ALL_LABELS: dict[str, Callable[[StudyRun], go.Figure]] = {
    "effects": _effects,
    "observed": _observed,
    "stop_measuring": lambda run: acting.redundancy_figure(run.redundancy()),
    "measure_next": lambda run: acting.priorities_figure(run.priorities()),
}
# Each figure's method, or None for that of the clusters, and whether it moves.
_FIGURES: dict[str, tuple[str | None, bool, Callable[[Views], go.Figure]]] = {
    "dependence": ("fsic", False, Views.dependence),
    "pairs": ("fsic", False, Views.pair_matrices),
    "embedding": (None, False, _checked_embedding),
    "task_matrix": ("fetr", False, lambda views: views.relations("task")),
    "feature_matrix": ("fetr", False, lambda views: views.relations("feature")),
    "weights": ("fetr", False, Views.weights),
    "bounds": ("fetr", False, Views.bounds),
    "race": ("fetr", False, lambda views: replays.race_figure(paths.race(views.run).histories)),
    "admm_replay": ("fsic", True, admm_replay),
    "fetr_replay": ("fetr", True, fetr_replay),
    **{
        f"{slider.key}_sweep": (method, True, partial(sweep, slider.key))
        for method in ("fsic", "fetr")
        for slider in paths.sliders_for(method)
    },
}


def study_figure(run: StudyRun, name: str) -> go.Figure:
    """Draw a figure of the dashboard for a run.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned.
    name : str
        The figure:

        - "dependence", "pairs" or "embedding", on how the tasks relate.
        - "task_matrix", "feature_matrix", "weights" or "bounds", of FETR.
        - "effects", with the first target's intercepts, for rows in groups.
        - "observed", with the exported method's held-out predictions of up to 16 tasks.
        - "stop_measuring" or "measure_next", as in the run's tables of those names.
        - "admm_replay" or "fetr_replay", which play a solver's iterations, or "race", of FETR's
          solvers.
        - "lambda1_sweep", "lambda2_sweep", "admm_rho_sweep", "eta_sweep" or "fetr_rho_sweep", which
          play a slider's steps.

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
    check_choice("name", name, [*_FIGURES, *_OF_ALL_LABELS])
    if name in _OF_ALL_LABELS:
        return _OF_ALL_LABELS[name](run)
    if run.pairs_note:
        warnings.warn(run.pairs_note, stacklevel=2)
    run = run.for_pairs
    method, moves, draw = _FIGURES[name]
    if name in ("race", "fetr_replay"):
        run = run.at({"model": "linear"})
    return draw(Views.of(run, method or paths.clustered_method(run), narrow=moves))
