"""Predictions from one fit on all labels, its verdict, and everything else to take away."""

from dataclasses import replace

import streamlit as st

from mtlcore.models.methods import METHODS
from mtlcore.results.export import files_of
from mtlcore.results.registry import results_of
from mtlcore.results.result import Export
from mtlcore.ui import text
from mtlcore.ui.current_run import exported_run
from mtlcore.ui.export import (
    download_buttons,
    fit_on_all_labels,
    imputations_form,
    is_scored,
    new_rows_form,
    offer_explored,
)
from mtlcore.ui.fallbacks import with_suitable_fetr, with_suitable_method
from mtlcore.ui.page import sidebar
from mtlcore.ui.results import show_result
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, controls

text.heading(
    "Export",
    "Download your table with its gaps filled, or predictions for new rows. The model learns from "
    "all your known values, which are called labels.",
)

run = with_suitable_fetr(with_suitable_method(exported_run()), exporting=True)
with sidebar():
    method = METHODS[control("method", shown=run.study.method)]
    if method.has_sliders and method.reads:
        control("tuned")
    if "learners" in method.reads:
        control("export_learners")
    controls("export_coverage", "export_test", "export_model_with_data")

offer_explored(run)
top = st.container()
with top:
    fit_on_all_labels(run)
    has_scores = is_scored(run, "Cross-validating, to find out how good the predictions are.")
if uploaded := new_rows_form(run, "New rows to predict (optional)", "new_rows", visitor().own):
    predictions, rows = uploaded
    export, rows_key = Export(run, predictions, rows.file.name, rows.options.given()), rows.key
else:
    export, rows_key = Export(run, run.predictions()), None
download_buttons(run, rows_key, lambda own: files_of(replace(export, run=own)))

for name, result in results_of(export).items():
    with st.container() if result.title else top:
        if has_scores or result.needs == "fit":
            show_result(name, result, rows_key)
        if name == "imputations" and not run.study.imputations:
            imputations_form(run)
