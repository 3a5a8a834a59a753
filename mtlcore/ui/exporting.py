"""A fit on all labels: choosing explored settings for it, its job, and its cross-validation."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import streamlit as st

from mtlcore.data.errors import count
from mtlcore.evaluation.fitting import Fit
from mtlcore.evaluation.methods import METHODS, why_unsuited
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.controls import CONTROLS, EXPORT_KEYS
from mtlcore.ui.frame import end_page
from mtlcore.ui.jobs import FITS, Kind
from mtlcore.ui.state import visitor

_FITTING, _SCORING = Kind("Fitting on all labels", FITS), Kind("Cross-validating", FITS)


def offer_explored(run: StudyRun) -> None:
    """Where the other pages stand at other settings than the export, a button takes them over."""
    values = visitor().values
    differing = [key for key, own in EXPORT_KEYS.items() if values[key] != values[own]]
    # Export has controls for these, and moving those is no reason for an offer.
    for key in {"learners", "coverage", "test"}.intersection(differing):
        if values[key] == CONTROLS[key].default:
            differing.remove(key)
    others = [key for key in differing if key != "tasks"]
    with st.container(key="explored", gap="xsmall"):
        for name in ("fsic", "fetr"):
            method = METHODS[name]
            keys = [key for key in differing if CONTROLS[key].section in method.reads]
            others = [key for key in others if key not in keys]
            if keys and not why_unsuited(name, run.dataset):
                label = f"Export {method.title} with these settings"
                _offer(label, _describe(keys), keys, method=name, tuned=False)
        # While groups are related, the kept tasks are groups, and the export's are targets.
        if "tasks" in differing and values["tasks"] and not values["relate"]:
            _offer("Export only these", f"{count(len(values['tasks']), 'task')} only", ["tasks"])
        if others:
            _offer("Export with these settings", _describe(others), others)


def _describe(keys: list[str]) -> str:
    return "; ".join(CONTROLS[key].describe(visitor().study) for key in keys)


def _offer(label: str, explored: str, keys: list[str], **chosen: Any) -> None:
    guest = visitor()
    chosen |= {EXPORT_KEYS[key]: guest.values[key] for key in keys}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(label, on_click=guest.set_for_this_data, args=(chosen,), size="small")
        text.caption(f"The other pages show {explored}, which this export does not use.")


def _key(run: StudyRun) -> Hashable:
    """Without the coverage, so that moving it ends no job."""
    return run.whole_dataset.key, run.study.tasks, run.procedure, run.study.split.seed


def _fit_and_predict(run: StudyRun) -> Fit:
    run.predictions()
    return run.exported


def fit_on_all_labels(run: StudyRun) -> None:
    """Give the run its exported fit, or end the page until a job has made it."""
    job = waiting.unasked(_FITTING, _key(run), run, _fit_and_predict)
    if (fit := waiting.result_of(job)) is None:
        waiting.end_earlier(_SCORING)
        waiting.pending(job, "Fitting on all labels. It goes on if you leave this page.")
        end_page()
    run.exported = replace(fit, work=run.work)


def is_scored(run: StudyRun, words: str) -> bool:
    """Give the run its held-out scores, or show `words` until a job has them."""
    job = waiting.unasked(
        _SCORING,
        (_key(run), tuple(map(run.plan, run.parts))),
        run,
        lambda own: {part: own.results(part) for part in own.parts},
    )
    if (scored := waiting.result_of(job)) is None:
        waiting.pending(job, words, "Cancelled before these predictions were scored.")
        return False
    run.scored.update(scored)
    return True
