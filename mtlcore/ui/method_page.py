"""What the pages that explore a method share: its controls, its live views and its verdict."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from mtlcore.base.wording import Finding, warning
from mtlcore.models.methods import METHODS
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.views import Views
from mtlcore.study.protocol import Protocol
from mtlcore.study.run import StudyRun
from mtlcore.study.sweeps import controls_for, sliders_for, watch
from mtlcore.study.verdicts import ONE_SPLIT, check_on_other_draws
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.controls import ABOUT_DATA, CONTROLS, SPLITTING, ZOOMS
from mtlcore.ui.job_differences import describe_changes
from mtlcore.ui.jobs import FITS, Kind
from mtlcore.ui.live import Live
from mtlcore.ui.page import end_page
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import controls


def sliders(method: str) -> None:
    controls(*(each.key for each in controls_for(method) if not each.folded))


def more_controls(method: str) -> None:
    folded = [each.key for each in controls_for(method) if each.folded]
    with st.expander("More settings"):
        controls(*folded, *_also_read_by(method), *SPLITTING)


def _also_read_by(method: str) -> list[str]:
    """The controls that are not the method's own, but that it is given, such as the learners."""
    return [name for name in METHODS[method].reads if name in CONTROLS]


def job_kind(title: str, method: str, without: Container[str] = ()) -> Kind:
    own = [each.key for each in controls_for(method) if each.key not in without]
    return Kind(title, FITS, (*ABOUT_DATA, *own, *_also_read_by(method)))


def live_views(run: StudyRun, method: str, *more: str, hurried: bool = False) -> Live[Views]:
    """A method's views, which follow its sliders and the `more` ones.

    If `hurried`, they lack the gains where those would hold up the first picture.
    """
    values = visitor().values
    views = Views.of(
        run,
        method,
        hurried=hurried,
        zooms={key: values[key] for key in ZOOMS},
        measure=None if values["measure"] == "refined" else values["measure"],
        measured_on=values["of"],
        shows_change=values["change"],
        without_sparsity=values["no_sparsity"],
        matrix=values["matrix"],
    )
    # The network trains on request, so it follows no slider.
    is_network = views.fit.settings.fetr.model == "network"
    keys = [] if is_network else [*(each.key for each in sliders_for(method)), *more]
    about = run.at({key: CONTROLS[key].default for key in keys}).key
    early_at = partial(views.at, hurried=True) if hurried else None
    revision = f"{run.dataset.key} {views.zooms}"
    return Live(views, views.at, keys, run.work, about, early_at, revision)


def score_last(views: Views) -> None:
    """End a page that was drawn before its gains were known, by drawing it again with them."""
    if not views.is_scored:
        views.at({}, views.run.work).describe_gain()
        st.rerun()


def gain_notices(live: Live[Views], check: Callable[[Views], Sequence[Finding | None]]) -> None:
    """This split's gain and what `check` finds, and the verdict over other splits on request."""
    run, fit = live.subject.run, live.subject.fit
    kind, button = job_kind("Checking the gain", fit.method), f"check_{fit.method}"
    n_splits = Protocol.other_draws(run.dataset, run.study.split).repeats
    label = f"Check the gain on {f'{n_splits} splits' if n_splits > 1 else 'all rows'}"

    def describe(views: Views) -> list[Finding]:
        gain = views.describe_gain()
        hint = f" Press “{label}” to see whether it holds." * gain.text.endswith(ONE_SPLIT)
        return [replace(gain, text=gain.text + hint)]

    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center", key="gain_row"):
            live.notices(describe, "gain")
            help = (
                "Tests whether sharing improves the predictions at these settings, or whether the "
                "gain on this split is chance."
            )
            waiting.button(label, button, help)
        caveats = [warning(each) for each in run.dataset.caveats]
        live.notices(lambda views: [*caveats, *check(views)], "checks")
        waiting.on_request(
            kind, fit.key, run, lambda own: check_on_other_draws(own, fit.method), button
        )
        if job := waiting.latest(kind, fit.key):
            with waiting.dated(job, fit.key, "verdict"):
                text.notices(job.result)


def await_network(run: StudyRun) -> None:
    """If FETR is a network that is not trained at these settings, offer that and end the page."""
    if run.study.fetr.model != "network":
        return
    kind, key, losses = job_kind("Training the network", "fetr"), run.key_of("fetr"), list[float]()

    def train(own: StudyRun) -> bool:
        watch(own, "fetr", lambda epoch: losses.append(epoch.measures["loss"]))
        return bool(Views.of(own, "fetr"))

    with st.container():
        words = "The network takes several seconds to train. Press the button to start."
        if earlier := waiting.latest(kind, key):
            if earlier.key == key:
                return
            words += f" The last one is out of date. {describe_changes(earlier)}"
        with (offer := st.empty()).container():
            text.notices(words)
            help = "It trains in the background."
            waiting.button("Train the network", "train", help, type="primary")
        if job := waiting.on_request(kind, key, run, train, "train"):
            offer.empty()
            if job.so_far is None:
                job.so_far = losses
            st.fragment(_draw_losses, run_every=0.5)(job.so_far)
    end_page()


def _draw_losses(losses: list[float]) -> None:
    history = pd.DataFrame({"loss": losses[:]})
    chart(convergence_figure(history, height=300), "training", "The training loss so far")
