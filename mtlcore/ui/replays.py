"""The views that play: a solver's replay, a slider's sweep, and the race."""

from collections.abc import Sequence
from dataclasses import replace

import plotly.graph_objects as go
import streamlit as st

from mtlcore.base.settings import to_text
from mtlcore.plots import animations as replays
from mtlcore.plots import by_name as watching
from mtlcore.plots.views import Views
from mtlcore.study import sweeps as paths
from mtlcore.study.findings import check_fit
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import Player, chart
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.fit_jobs import describe_gain
from mtlcore.ui.jobs import FITS, SHORT, Job, Kind
from mtlcore.ui.live import fade_while_moved
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, steps_of

_UNCHECKED = "The embedding is hollow as its clusters are not checked. The Clusters page does that."
_ADMM_LETTERS = (
    "S holds each task's own predictions, and F the refined ones. H is a copy of Φ that λ2 makes "
    "sparse, and Y is the price that pulls the two together. Y reaches λ2 wherever H is above 0, "
    "so it is often all one colour."
)
_FETR_LETTERS = (
    "X holds the features, Y the labels and W the weights. Σ₁ and Σ₂ are the inverses of the "
    "feature and the task covariance, with their eigenvalues between l and u. In the fast "
    "solver, P₁ or P₂ stands in for the two together."
)


def watch(views: Views, mode: str) -> None:
    views, method = replace(views, all_rows=False, narrow=True), views.fit.method
    is_fsic = method == "fsic"
    if mode == "race":
        _race(views.run)
        fade_while_moved(method, mode)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        swept = mode == "sweep" and control("sweep" if is_fsic else "fetr_sweep", labelled=False)
        text.caption(views.fsic_rows_note() if is_fsic else views.fetr_rows_note())
    gain = describe_gain(views)
    if swept:
        _sweep(views, swept)
        note = f"▼ marks a loss beyond the bottom of the scale. {_UNCHECKED}"
    else:
        _replay(views, "step" if is_fsic else "fetr_step")
        gain = replace(gain, text=f"At the last step: {gain.text}")
        note = f"{_ADMM_LETTERS} {_UNCHECKED}" if is_fsic else _FETR_LETTERS
    text.notices(gain, *check_fit(views.fit))
    text.caption(note)
    fade_while_moved(method, mode, swept or "")


def _replay(views: Views, step_key: str) -> None:
    draw = watching.admm_replay if views.fit.method == "fsic" else watching.fetr_replay
    kind = Kind(f"Replaying {views.fit.method.upper()}", SHORT)
    key = views.fit.key, views.matrix
    job = waiting.unasked(kind, key, views.run, lambda run: draw(views.at({}, run.work)))
    _play(job, "replay", "The solver's iterations", step_key)


def _sweep(views: Views, slider: str) -> None:
    """The player and the sidebar's slider are one control: each moves the other."""
    spec, value = CONTROLS[slider], visitor().values[slider]
    steps = tuple(steps_of(spec, value))
    start = views.run.at({slider: spec.default})
    shown = views.matrix, views.measure, start.parts, start.study.clusters.n_clusters
    key = start.key_of(views.fit.method), steps, shown

    def draw(run: StudyRun) -> go.Figure:
        return watching.sweep(slider, views.at({}, run.work), steps)

    job = waiting.unasked(Kind(f"Sweeping {spec.symbol}", FITS), key, views.run, draw)
    _play(job, "sweep", "A whole path of one setting", slider, steps)


def _play(
    job: Job[go.Figure], name: str, description: str, key: str, swept: Sequence[float] = ()
) -> None:
    """Until the job has its figure, the last one stays, marked as pending.

    The control `key` holds one of the `swept` values, or else the number of a frame.
    """
    figure, earlier = waiting.result_of(job), waiting.latest(job.kind, job.key)
    with st.container():
        if figure is None and (earlier is None or job.is_cancelled):
            waiting.pending(job, "Computing every step…")
        elif earlier is not None:
            player = _player(key, swept or range(len(earlier.result.frames)), bool(swept))
            chart(earlier.result, name, description, player=player, pending=earlier is not job)


def _player(key: str, values: Sequence[float], is_sweep: bool) -> Player:
    value = visitor().values[key]
    # A step from a longer replay lies beyond this one's end.
    kept = values.index(value) if value in values else len(values) - 1
    words = [to_text(each) for each in values]
    return Player(key, words, kept, lambda frame: visitor().set(key, values[frame]), is_sweep)


def _race(run: StudyRun) -> None:
    job = waiting.unasked(Kind("Racing the solvers", SHORT), run.key_of("fetr"), run, paths.race)
    if (race := waiting.result_of(job)) is None:
        waiting.pending(job, "Timing the four solvers…")
        return
    chart(replays.race_figure(race.histories), "race", "Each solver's objective against time")
    text.caption(
        f"{' '.join(race.notes)} Times are measured on this server, without the Gram matrices, "
        "which all four share. A curve that levels off above the rest is at another minimum."
    )
