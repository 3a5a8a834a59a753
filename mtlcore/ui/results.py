"""A result on a page: its sentences, tables and figures."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import groupby
from typing import Any

import streamlit as st

from mtlcore.results.result import Block, Figure, Gallery, Result, Table
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.jobs import FITS, Kind

_MARKED = "background-color: rgba(255, 193, 7, 0.3)"
_MOST_ROWS_IN_FULL = 16


def show_result(name: str, result: Result, rows_key: Hashable) -> None:
    """One that waits for a request is folded, and a job computes it once it is unfolded."""
    run, export = result.run, result.export
    key = run.key, run.dataset.origin, rows_key
    if result.needs != "request":
        blocks = list(result.blocks())
        if blocks and result.title:
            st.subheader(result.title, anchor=False)
        _show_blocks(blocks, name, result.title, key)
        return

    def compute(own: StudyRun) -> list[Block]:
        return list(type(result)(replace(export, run=own)).drawn())

    kind = Kind(f"Computing “{result.title}”", FITS)
    with (fold := st.expander(result.title, key=f"result_{name}", on_change="rerun")):
        if fold.open:
            words = "Computing. You can leave this page while it runs."
            blocks = waiting.result(kind, key, run, compute, words) or []
            _show_blocks(blocks, name, result.title, key)
        else:
            waiting.end_earlier(kind)


def _show_blocks(blocks: list[Block], name: str, title: str, key: Hashable) -> None:
    places = (f"{name}_{number}" if number else name for number in range(len(blocks)))
    for _, group in groupby(blocks, type):
        alike: list[Any] = list(group)
        if isinstance(alike[0], str):
            text.caption(*alike)
        elif isinstance(alike[0], Table):
            for table in alike:
                show_table(table)
        elif isinstance(alike[0], Figure | Gallery):
            for figure in alike:
                _show_figure(figure, next(places), title, key)
        else:
            text.notices(*alike)


def show_table(table: Table) -> None:
    text.caption(table.caption)
    cells = table.frame
    if table.marked is not None:
        colours = table.marked.map(lambda is_marked: _MARKED if is_marked else "")
        cells = cells.style.apply(lambda _: colours, axis=None)
    is_long = len(table.frame) > _MOST_ROWS_IN_FULL
    st.dataframe(cells, hide_index=True, placeholder="", height=250 if is_long else "content")


def _show_figure(block: Figure | Gallery, place: str, title: str, key: Hashable) -> None:
    if isinstance(block, Figure):
        chosen, figure = "", block.figure
    else:
        chosen, *others = block.drawers
        if others:
            chosen = st.selectbox(block.label, list(block.drawers), width=300)
        figure = block.drawers[chosen]()
    chart(figure, place, title, f"{hash(key)} {chosen}")
    text.caption(block.caption)
