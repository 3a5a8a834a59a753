"""Long work that a page starts, mostly on request, and that any other button cancels."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

import pandas as pd
import streamlit as st

from mtlcore.base.solving import Iteration
from mtlcore.evaluation.verdict import Finding
from mtlcore.plots import replays, watching
from mtlcore.plots.gain_map import gain_map_figure
from mtlcore.plots.views import Views
from mtlcore.study import paths
from mtlcore.study.findings import describe_split
from mtlcore.study.run import StudyRun
from mtlcore.study.stability import Stability
from mtlcore.ui import text
from mtlcore.ui.components import Click, chart
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control

_SECONDS_BETWEEN_FRAMES = 0.4


def on_request(name: str, key: Hashable, pressed: bool, work: Callable[[], Any]) -> Any:
    """Work if a button was just pressed. Return the latest result for as long as `key` stands."""
    if pressed:
        progress = st.session_state["progress_bar"]
        progress.offer_cancel()
        st.session_state[f"result_{name}"] = key, work()
        progress.clear()
    stored_key, result = st.session_state.get(f"result_{name}", (None, None))
    return result if stored_key == key else None


def gain_notices(views: Views, *others: Finding | None) -> None:
    """This split's gain at once, and the verdict over other splits on request."""
    run, fit = views.run, views.fit
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.notices(describe_split(fit, run.parts[-1]))
            pressed = st.button(
                "Does it hold?",
                help="Fits these settings on other splits of all rows, each with its own draw of "
                "training labels, and says whether sharing helps.",
            )
        verdict = on_request("verdict", fit.key, pressed, partial(run.check, fit.method))
        caveats = (Finding(each, "warning") for each in run.dataset.caveats)
        text.notices(verdict, *caveats, *others)


def tune_button(method: str) -> bool:
    first, second = (slider.symbol for slider in paths.tuned_sliders(method))
    return st.button(
        "Tune",
        key=f"tune_{method}",
        help=f"Tries a grid of {first} and {second} on validation labels, draws it, and sets the "
        "sliders to the cell that predicts best.",
        width="stretch",
    )


def gain_map(run: StudyRun, method: str, pressed: bool) -> None:
    """Tune if the button was just pressed, and show the map for as long as it is valid."""
    sliders, values = paths.tuned_sliders(method), visitor().values
    key = run.at({slider.key: slider.default for slider in sliders}).key_of(method)
    with st.container():
        found = on_request(method, key, pressed, partial(paths.gain_map, run, method))
        if found is None:
            return
        if pressed:
            values.update(found.values_at(found.best))
            st.rerun()

        def use_cell(click: Click) -> None:
            visitor().values.update(found.values_at((click.column or 0, click.row)))

        figure = gain_map_figure(found, [values[slider.key] for slider in sliders])
        chart(figure, "tuning", "Validation gain over two sliders", on_click=use_cell)
        moving = " Each gain is over ρ = 0 at the same η, so it need not be the largest."
        text.caption(
            "The starred cell predicts these labels best, which flatters it a little."
            + moving * (method == "fetr")
        )


def network_is_ready(run: StudyRun) -> bool:
    """Whether the network is trained for these settings; if not, offer to train it."""
    if on_request("network", key := run.key_of("fetr"), False, bool):
        return True
    st.info("The network takes a few seconds to train, so it waits for you to set the sliders.")
    if not st.button("Train the network", type="primary", help="Any other button cancels it."):
        return False
    curve, losses, next_frame = st.empty(), [], 0.0

    def draw(epoch: Iteration) -> None:
        nonlocal next_frame
        losses.append(epoch.measures["loss"])
        if monotonic() >= next_frame:
            curve.line_chart(pd.DataFrame({"training loss": losses}), x_label="epoch", height=300)
            next_frame = monotonic() + _SECONDS_BETWEEN_FRAMES

    on_request("network", key, True, lambda: bool(paths.watch(run, "fetr", draw)))
    return st.rerun()


def watch(views: Views, mode: str) -> None:
    """A replay, a sweep or the race."""
    views, is_fsic = replace(views, all_rows=False, narrow=True), views.fit.method == "fsic"
    rows_note = views.fsic_rows_note() if is_fsic else views.fetr_rows_note()
    if mode == "sweep":
        key = control("sweep" if is_fsic else "fetr_sweep", labelled=False)
        chart(watching.sweep(key, views), "sweep", "A whole path of one setting")
        text.caption(
            "Drag the slider above the pictures: every value is already in your browser. Heavy "
            f"losses are drawn at the bottom of the curve. {rows_note}"
        )
    elif mode == "race":
        race = paths.race(views.run)
        chart(replays.race_figure(race.histories), "race", "Each solver's objective against time")
        text.caption(
            f"{' '.join(race.notes)} Times are measured on this server, without the Gram matrices, "
            "which all four share. A curve that levels off above the rest is at another minimum."
        )
    else:
        replay = watching.admm_replay if is_fsic else watching.fetr_replay
        chart(replay(views), "replay", "The solver's iterations")
        text.caption(f"Press Play, or drag the slider. {rows_note}")


def known_stability(views: Views) -> Stability | None:
    """The clusters' check, once `check_clusters` has made it for these settings."""
    key = views.fit.key, views.run.study.clusters
    return on_request("stability", key, False, bool)


def check_clusters(views: Views) -> None:
    """Resample, and draw the page again with the result. Any control that moves ends it."""
    key = views.fit.key, views.run.study.clusters
    st.session_state["result_stability"] = key, views.run.stability(views.fit.method)
    st.rerun()
