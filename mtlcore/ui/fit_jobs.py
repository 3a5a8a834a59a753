"""The jobs of the pages that show a fit: its verdict, Tune, training and the clusters' check."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from mtlcore.base.wording import Finding
from mtlcore.plots import convergence_figure
from mtlcore.plots.gains import gain_map_figure
from mtlcore.plots.views import Views
from mtlcore.study import sweeps as paths
from mtlcore.study import sweeps as tuning
from mtlcore.study.clusters import Stability
from mtlcore.study.findings import describe_split, describe_zero_rho
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import Click, chart
from mtlcore.ui.controls import ABOUT_DATA
from mtlcore.ui.jobs import FITS, SHORT, Job, Kind
from mtlcore.ui.live import Live
from mtlcore.ui.state import visitor


def _kind(title: str, method: str, without: tuple[str, ...] = ()) -> Kind:
    own = [each.key for each in paths.controls_for(method) if each.key not in without]
    return Kind(title, FITS, (*ABOUT_DATA, *own, *["learners"] * (method == "fsic")))


def describe_gain(views: Views) -> Finding:
    if not views.is_scored:
        return Finding(f"Scoring these predictions on {views.run.parts[-1]} labels…")
    return describe_split(views.fit, views.run.parts[-1])


def gain_notices(live: Live[Views], check: Callable[[Views], list[Finding | None]]) -> None:
    """This split's gain and what `check` finds, and the verdict over other splits on request."""
    run, fit = live.subject.run, live.subject.fit
    kind = _kind("Does it hold?", fit.method)
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center", key="gain_row"):
            live.notices(lambda views: [describe_gain(views)], "gain")
            waiting.button(
                "Does it hold?",
                button := f"check_{fit.method}",
                "Fits these settings on other splits of all rows, each with its own draw of "
                "training labels, and says whether sharing helps.",
            )
        caveats = [Finding(each, "warning") for each in run.dataset.caveats]
        live.notices(lambda views: [*caveats, *check(views)], "checks")
        waiting.on_request(kind, fit.key, run, lambda own: own.check(fit.method), button)
        if job := waiting.latest(kind, fit.key):
            with waiting.dated(job, fit.key, "verdict"):
                text.notices(job.result)


def score_last(views: Views) -> None:
    """End a page that was drawn before its gains were known, by drawing it again with them."""
    if not views.is_scored:
        describe_split(views.fit, views.run.parts[-1])
        st.rerun()


def tune_button(method: str) -> None:
    first, second = (slider.symbol for slider in paths.tuned_sliders(method))
    waiting.button(
        "Tune",
        f"tune_{method}",
        f"Tries a grid of {first} and {second} on validation labels, draws it, and sets the "
        "sliders to the cell that predicts best. It passes over settings that cause a warning.",
        width="stretch",
    )


def gain_map(run: StudyRun, method: str) -> None:
    """Tune if its button was pressed, and show the last map."""
    sliders, values = paths.tuned_sliders(method), visitor().values
    defaults = {slider.key: slider.default for slider in sliders}
    kind, key = _kind("Tuning", method, tuple(defaults)), run.at(defaults).key_of(method)
    with st.container(gap="xxsmall"):
        waiting.on_request(
            kind, key, run, partial(tuning.gain_map, method=method), f"tune_{method}"
        )
        if (job := waiting.latest(kind, key)) is None:
            return
        found: tuning.GainMap = job.result
        best = found.values_at(found.best)
        # A slider that was moved since Tune was pressed is the later choice.
        is_untouched = all(values[name] == job.values[name] for name in best)
        if job.key == key and not job.is_seen and is_untouched and best.items() - values.items():
            values.update(best)
            st.rerun()

        def use_cell(click: Click) -> None:
            visitor().values.update(found.values_at((click.column or 0, click.row)))

        with waiting.dated(job, key, "tuning"):
            figure = gain_map_figure(found, [values[slider.key] for slider in sliders])
            chart(figure, "tuning", "Validation gain over two sliders", on_click=use_cell)
            # At ρ = 0 the page has said so already.
            is_unsaid = method == "fetr" and run.study.fetr.rho > 0
            text.caption(_describe_map(found), describe_zero_rho(run.dataset) * is_unsaid)


def _describe_map(found: tuning.GainMap) -> str:
    grey = "Grey cells are passed over, because their settings bring a warning of their own. "
    return (
        f"Every cell is measured against the same baseline, {found.baseline}. Blue is a gain and "
        f"red a loss. {grey * bool(found.passed_over.any())}The star marks the best coloured cell. "
        "These labels chose it, so its gain is a little too optimistic. Click a cell to use it."
    )


def network_is_ready(run: StudyRun) -> bool:
    """Whether the network is trained for these settings; if not, offer to train it."""
    kind, key, losses = _kind("Training the network", "fetr"), run.key_of("fetr"), list[float]()

    def train(own: StudyRun) -> bool:
        paths.watch(own, "fetr", lambda epoch: losses.append(epoch.measures["loss"]))
        return bool(Views.of(own, "fetr"))

    with st.container():
        earlier = waiting.latest(kind, key)
        if earlier and earlier.key == key:
            return True
        since = (
            f" The last one is out of date. {waiting.describe_changes(earlier)}" if earlier else ""
        )
        with (offer := st.empty()).container():
            text.notices(
                Finding(f"The network takes some seconds to train, so it waits for you.{since}")
            )
            waiting.button(
                "Train the network", "train", "It trains in the background.", type="primary"
            )
        if job := waiting.on_request(kind, key, run, train, "train"):
            offer.empty()
            if job.so_far is None:
                job.so_far = losses
            st.fragment(_draw_losses, run_every=0.5)(job.so_far)
    return False


def _draw_losses(losses: list[float]) -> None:
    history = pd.DataFrame({"loss": np.array(losses[:])})
    chart(convergence_figure(history, height=300), "training", "The training loss so far")


def check_clusters(views: Views) -> Job[Stability]:
    key, method = (views.fit.key, views.run.study.clusters), views.fit.method
    kind = Kind("Checking the clusters", SHORT)
    return waiting.unasked(kind, key, views.run, lambda run: run.stability(method))
