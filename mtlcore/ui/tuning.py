"""The Tune button, and its map of gains over two sliders."""

from functools import partial

import streamlit as st

from mtlcore.plots.gains import gain_map_figure
from mtlcore.study.run import StudyRun
from mtlcore.study.sweeps import GainMap, gain_map, tuned_sliders
from mtlcore.ui import text, waiting
from mtlcore.ui.components import Click, chart
from mtlcore.ui.method_page import job_kind
from mtlcore.ui.state import visitor


def tune_button(method: str) -> None:
    first, second = (slider.symbol for slider in tuned_sliders(method))
    waiting.button(
        "Tune",
        f"tune_{method}",
        f"Tries many values of {first} and {second}, and sets the sliders to those that predict "
        "the validation rows best. It skips settings that cause a warning.",
        width="stretch",
    )


def tuning_map(run: StudyRun, method: str, note: str = "") -> None:
    """Tune if its button was pressed, and show the last map."""
    sliders, values = tuned_sliders(method), visitor().values
    defaults = {slider.key: slider.default for slider in sliders}
    kind, key = job_kind("Tuning", method, tuple(defaults)), run.at(defaults).key_of(method)
    with st.container(gap="xxsmall"):
        waiting.on_request(kind, key, run, partial(gain_map, method=method), f"tune_{method}")
        if (job := waiting.latest(kind, key)) is None:
            return
        found: GainMap = job.result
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
            text.caption(_describe_map(found), note)


def _describe_map(found: GainMap) -> str:
    grey = "Grey cells were skipped, because their settings cause a warning. "
    return (
        "The star marks the best settings. Their gain is a little too optimistic, because they "
        f"were chosen on the same rows. Every cell is compared with {found.baseline}: blue is "
        f"better and red is worse. {grey * bool(found.passed_over.any())}Click a cell to use it."
    )
