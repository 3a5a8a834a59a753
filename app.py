"""The dashboard's navigation. Start it with `streamlit run app.py` or `mtlcore`."""

from pathlib import Path

import streamlit as st

from mtlcore.ui.components import plotly_route
from mtlcore.ui.frame import lifespan, run_page

PAGES = (
    "dependence",
    "clusters",
    "covariance",
    "groups",
    "measuring",
    "compare",
    "data",
    "export",
    "learn",
)


def main() -> None:
    folder = Path(__file__).resolve().parent / "pages"
    pages = [
        st.Page(folder / f"{name}.py", title=name.capitalize(), default=name == PAGES[0])
        for name in PAGES
    ]
    run_page(st.navigation(pages, position="top"))


# With a callable, a deep link to a cold server goes through `main` too.
app = st.App(main, lifespan=lifespan, routes=[plotly_route()])
