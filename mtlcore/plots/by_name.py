"""Every figure of a run, by its name."""

import warnings
from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go

from mtlcore.base.errors import DataError, check_choice
from mtlcore.base.wording import NONE_TO_HOLD_OUT
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.rankings import effects_figure, priorities_figure, redundancy_figure
from mtlcore.plots.replays import admm_replay_figure, fetr_replay_figure, race_figure, sweep_figure
from mtlcore.plots.scatter import observed_figure, panels
from mtlcore.plots.timelines import timeline_figure
from mtlcore.plots.views import Views
from mtlcore.study.effects import Effects
from mtlcore.study.measuring import priorities_of, redundancy_of
from mtlcore.study.run import StudyRun
from mtlcore.study.sweeps import clustered_method, race, sliders_for


def _effects(run: StudyRun) -> go.Figure:
    mixed = run.with_settings(method="mixed").exported
    return effects_figure(Effects.of(mixed, run.study.coverage)[0])


def _observed(run: StudyRun) -> go.Figure:
    if (assessment := run.assessment()) is None:
        raise DataError(NONE_TO_HOLD_OUT)
    return observed_figure(assessment, panels(run.dataset)[0])


_OF_ALL_LABELS: dict[str, Callable[[StudyRun], go.Figure]] = {
    "effects": _effects,
    "observed": _observed,
    "timeline": timeline_figure,
    "stop_measuring": lambda run: redundancy_figure(redundancy_of(run)),
    "measure_next": lambda run: priorities_figure(priorities_of(run)),
}
# Each figure's method, or None for that of the clusters, and whether it moves.
_FIGURES: dict[str, tuple[str | None, bool, Callable[[Views], go.Figure]]] = {
    "dependence": ("fsic", False, Views.dependence),
    "pairs": ("fsic", False, Views.pair_matrices),
    "embedding": (None, False, lambda views: ClusterViews.tested(views).map()),
    "tree": (None, False, lambda views: ClusterViews(views).tree()),
    "task_matrix": ("fetr", False, lambda views: views.relations("task")),
    "feature_matrix": ("fetr", False, lambda views: views.relations("feature")),
    "weights": ("fetr", False, Views.weights),
    "bounds": ("fetr", False, Views.bounds),
    "race": ("fetr", False, lambda views: race_figure(race(views.run).histories)),
    "admm_replay": ("fsic", True, admm_replay_figure),
    "fetr_replay": ("fetr", True, fetr_replay_figure),
    **{
        f"{slider.key}_sweep": (method, True, partial(sweep_figure, slider))
        for method in ("fsic", "fetr")
        for slider in sliders_for(method)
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
        - "timeline", with the first subject's outcomes over time, as in `timeline_figure`.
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
    return draw(Views.of(run, method or clustered_method(run), narrow=moves))
