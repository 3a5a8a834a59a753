"""Choosing, generating and uploading data."""

import pandas as pd
import streamlit as st

from mtlcore.base.answers import BLANK
from mtlcore.base.errors import count
from mtlcore.data.samples import PUBLIC, SAMPLES, is_local
from mtlcore.results.result import Table
from mtlcore.results.tables import columns_of
from mtlcore.study.settings import GENERATED
from mtlcore.ui import text
from mtlcore.ui.controls import GENERATOR
from mtlcore.ui.current_run import current_run
from mtlcore.ui.data_notes import doubts_about, list_changes
from mtlcore.ui.export import saved_model_form
from mtlcore.ui.results import show_table
from mtlcore.ui.state import visitor
from mtlcore.ui.study_upload import study_form
from mtlcore.ui.table_upload import upload_form
from mtlcore.ui.widgets import control
from mtlcore.validation.gains import metric_names

guest = visitor()


def use_button(name: str) -> None:
    in_use = guest.values["data"] == name
    st.button(
        "In use" if in_use else "Use this data",
        key=f"use_{name}",
        help="Every page will show this data set.",
        disabled=in_use,
        on_click=lambda: guest.set("data", name),
    )


text.heading(
    "Data",
    "Bring a table of your own, try a sample, or generate data whose structure you know.",
)

upload, gallery, generator, study, model = st.tabs(
    ["Upload", "Gallery", "Generator", "Study file", "Saved model"]
)
with gallery:
    for (name, sample), card in zip(SAMPLES.items(), st.columns(3, border=True), strict=True):
        with card:
            st.markdown(f"**{sample.title}**\n\n{sample.description}")
            st.caption(sample.credit)
            use_button(name)
    with st.expander("The papers' data sets"):
        for name, public in PUBLIC.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                download = "" if is_local(name) else " It is downloaded when you first choose it."
                st.markdown(
                    f"**{public.title}.** {public.description} :gray[{public.credit}{download}]",
                    width="stretch",
                )
                use_button(name)
with generator:
    for start in range(0, len(GENERATOR), 3):
        for spec, column in zip(
            GENERATOR[start : start + 3], st.columns(3, gap="medium"), strict=True
        ):
            with column:
                control(spec.key)
    use_button(GENERATED)
with upload:
    upload_form()
with study:
    study_form()
with model:
    saved_model_form()

st.subheader("The data in use", anchor=False)
run = current_run()
dataset, draft = run.dataset, guest.draft
with st.container(gap="xsmall"):
    text.caption(f"{dataset.name}: {dataset.summary}.")
    # The Upload tab has said this of its own file.
    if not (draft and draft.dataset and draft.dataset.key == run.whole_dataset.key):
        text.warnings(*doubts_about(dataset))
        list_changes(dataset, "What was done to the table")
blanks = {name: dataset.table[name].isna() for name in dataset.roles.targets if name}
n_gaps = sum(
    (is_blank & ~dataset.does_not_apply(name)).sum()
    for name, is_blank in blanks.items()
    if BLANK not in dataset.kinds[name].words  # A tick's blank is an answer.
)
if dataset.task_set.are_targets and n_gaps:
    st.caption(f"The outcomes have {count(n_gaps, 'blank cell')}, which the Export page can fill.")

left, right = st.columns([3, 2])
counts = {
    "group" if dataset.task_set.are_groups else "outcome": dataset.task_names,
    "known values": dataset.labels.counts,
    "scored by": metric_names(dataset),
}
with left:
    show_table(Table(columns_of(run.work, dataset), "Each column has a role and a kind."))
with right:
    show_table(Table(pd.DataFrame(counts), "The models learn from these known values."))
st.caption("These are the first rows, as they were read.")
st.dataframe(dataset.table.iloc[:100, :200], hide_index=True, height=320)
