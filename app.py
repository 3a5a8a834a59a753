"""The dashboard's navigation. Start it with `streamlit run app.py` or `mtlcore`."""

from pathlib import Path

import streamlit as st

from mtlcore.ui.components import start_page
from mtlcore.ui.server import IMPORTING, MIDDLEWARE, ROUTES, lifespan

PAGES = (
    "dependence",
    "clusters",
    "covariance",
    "groups",
    "timeline",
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
    page = st.navigation(pages, position="top")
    start_page(page.title)
    # Here, so that the server answers browsers while the methods are still being imported.
    with IMPORTING:
        from mtlcore.ui.page import run_page
    run_page(page)


# With a callable, a deep link to a cold server goes through `main` too.
app = st.App(main, lifespan=lifespan, routes=ROUTES, middleware=MIDDLEWARE)
