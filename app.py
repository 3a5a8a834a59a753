"""The dashboard's navigation. Start it with `streamlit run app.py` or `mtlcore`."""

import streamlit as st

from mtlcore.ui.browser_scripts import asset
from mtlcore.ui.components import start_page
from mtlcore.ui.navigation import pages_by_group
from mtlcore.ui.server import IMPORTING, MIDDLEWARE, ROUTES, lifespan


def main() -> None:
    page = st.navigation(pages_by_group(), position="top")
    start_page(page.title)
    st.logo(asset("logo.svg"))
    # Here, so that the server answers browsers while the methods are still being imported.
    with IMPORTING:
        from mtlcore.ui.page import run_page
    run_page(page)


# With a callable, a deep link to a cold server goes through `main` too.
app = st.App(main, lifespan=lifespan, routes=ROUTES, middleware=MIDDLEWARE)
