"""The views that play: a solver's replay, a slider's sweep, and the race."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import plotly.graph_objects as go
import streamlit as st

from mtlcore.plots.replays import race_figure, sweep_figure
from mtlcore.plots.views import Views
from mtlcore.study import sweeps
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import Player, chart
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.jobs import FITS, SHORT, Job, Kind
from mtlcore.ui.live import fade_while_moved
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, steps_of

UNCHECKED = "The points are hollow because only the Clusters page tests the clusters."


def replay(views: Views, draw: Callable[[Views], go.Figure], step_key: str, note: str) -> None:
    """The control `step_key` holds the number of the frame, and `note` explains the letters."""
    views, fit = replace(views, zooms={}, narrow=True), views.fit
    with st.container(horizontal=True, vertical_alignment="center"):
        text.caption(views.rows_note())
    kind, key = Kind(f"Replaying {fit.method.upper()}", SHORT), (fit.key, views.matrix)
    job = waiting.unasked(kind, key, views.run, lambda run: draw(views.at({}, run.work)))
    _play(job, "replay", "The solver's iterations", step_key)
    gain = views.describe_gain()
    text.notices(replace(gain, text=f"This is for the last step. {gain}"), *fit.warnings())
    text.caption(note)
    fade_while_moved(sweeps.sliders_for(fit.method), "replay")


def sweep(views: Views, choice_key: str) -> None:
    """Play the slider that the control `choice_key` names. Each moves the other."""
    views, fit = replace(views, zooms={}, narrow=True), views.fit
    with st.container(horizontal=True, vertical_alignment="center"):
        slider = CONTROLS[control(choice_key, labelled=False)]
        text.caption(views.rows_note())
    steps = tuple(steps_of(slider, visitor().values[slider.key]))
    start = views.run.at({slider.key: slider.default})
    shown = views.matrix, views.measure, start.study.parts, start.study.clusters.n_clusters
    job = waiting.unasked(
        Kind(f"Sweeping {slider.symbol}", FITS),
        (start.key_of(fit.method), steps, shown),
        views.run,
        lambda run: sweep_figure(slider, views.at({}, run.work), steps),
    )
    _play(job, "sweep", "A whole path of one setting", slider.key, steps)
    text.notices(views.describe_gain(), *fit.warnings())
    text.caption(f"▼ marks a loss beyond the bottom of the scale. {UNCHECKED}")
    fade_while_moved(sweeps.sliders_for(fit.method), "sweep", slider.key)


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
            values, guest = swept or range(len(earlier.result.frames)), visitor()
            player = Player(key, values, guest.values[key], guest.set, bool(swept))
            chart(earlier.result, name, description, player=player, pending=earlier is not job)


def race(run: StudyRun) -> None:
    kind, key = Kind("Racing the solvers", SHORT), run.key_of("fetr")
    if found := waiting.result(kind, key, run, sweeps.race, "Timing the four solvers…"):
        chart(race_figure(found.histories), "race", "Each solver's objective against time")
        text.caption(
            f"{' '.join(found.notes)} The times were measured on this server. They leave out the "
            "Gram matrices, which all four solvers share. A curve that levels off above the others "
            "has found a different minimum."
        )
    fade_while_moved(sweeps.sliders_for("fetr"), "race")
