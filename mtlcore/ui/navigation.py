"""The pages, grouped by job, and links to them."""

from pathlib import Path
from typing import Any

import streamlit as st

from mtlcore.base.paths import APP_ROOT

# A page in the unnamed group is a plain link.
GROUPS = {
    "Your data": ("data", "export", "groups", "timeline", "measuring"),
    "Explore": ("dependence", "clusters", "covariance", "compare"),
    "": ("learn",),
}


def _path(name: str) -> Path:
    return APP_ROOT / "pages" / f"{name}.py"


def pages_by_group() -> dict[str, list[st.Page]]:
    def page(name: str) -> st.Page:
        return st.Page(_path(name), title=name.capitalize(), default=name == "dependence")

    return {group: [page(name) for name in names] for group, names in GROUPS.items()}


def link_to(name: str, label: str, **look: Any) -> None:
    """A link to the page with this name. The visitor's settings and data go along."""
    st.page_link(_path(name), label=label, **look)
