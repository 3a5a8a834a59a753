"""Zooming into a matrix's bands and back, and choosing a pair by its cell."""

from functools import partial

import streamlit as st

from mtlcore.structure.bands import Bands
from mtlcore.ui import text
from mtlcore.ui.components import Click, reveal
from mtlcore.ui.state import visitor


def zoom_in(key: str, bands: Bands, click: Click) -> None:
    """`key` is the control that holds the zoom, and `bands` what the chart shows."""
    if click.kind == "band" and bands.holding(click.row):
        visitor().values[key] = (*visitor().values[key][: len(bands.path)], click.row)


def zoom_or_choose_pair(key: str, bands: Bands, click: Click) -> None:
    zoom_in(key, bands, click)
    if click.kind == "cell" and click.column is not None and click.row != click.column:
        visitor().values["pair"] = click.column, click.row
        reveal("pair_details")


def zoom_hint(*shown: Bands) -> str:
    hint = "Click a band on the left to zoom in and see the names of its rows. "
    return hint * any(not bands.is_named for bands in shown)


def way_back(key: str, bands: Bands, noun: str = "task") -> None:
    """Says where a zoom is. It is one element with or without one, so the charts stay mounted."""
    if not bands.path:
        st.empty()
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        outer = bands.path[-2] if len(bands.path) > 1 else f"all {noun}s"
        back = partial(visitor().set, key, visitor().values[key][: len(bands.path) - 1])
        label, help = f"Back to {text.plain(outer)}", "Zoom out by one step."
        st.button(label, f"back_{key}", help, back, icon=":material/arrow_back:")
        text.caption(f"{' › '.join(bands.path)}: {len(bands.rows)} {noun}s")
