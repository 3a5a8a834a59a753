"""The browser's side of a page. Each component is a script in `assets/`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import streamlit as st

from mtlcore.ui.browser_scripts import asset, assets_path

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Click(NamedTuple):
    """What was clicked. A "cell" has a `column`, and a "band" or "cluster" is given by a member.

    Those and a "task" count among all rows of the matrix, and a "point" among those drawn.
    """

    kind: str
    row: int
    column: int | None = None


class Player(NamedTuple):
    """The control that says which of a figure's frames is shown.

    Attributes
    ----------
    key, values, value : the control's key, its value at each frame, and its present one.
    on_stop : takes the key, and the value at which the visitor has stopped.
    is_sweep : whether the control is a setting, with a slider in the sidebar.
    """

    key: str
    values: Sequence[float]
    value: float
    on_stop: Callable[[str, float], None]
    is_sweep: bool

    def for_browser(self) -> dict[str, object]:
        # A step from a longer replay lies beyond this one's end.
        kept = self.values.index(self.value if self.value in self.values else self.values[-1])
        words = [f"{each:.12g}" for each in self.values]
        return {"key": self.key, "values": words, "kept": kept, "isSweep": self.is_sweep}


def chart(
    figure: "go.Figure",
    key: str,
    description: str,
    revision: str = "",
    on_click: Callable[[Click], None] | None = None,
    player: Player | None = None,
    *,
    pending: bool = False,
) -> None:
    """Draw a figure in place. The user's zoom is kept until `revision` changes.

    A `pending` figure is faded: it only holds the place of one that is being computed.
    """

    def clicked() -> None:
        if on_click is not None and (point := st.session_state[f"chart_{key}"].get("click")):
            on_click(Click(str(point[0]), *map(int, point[1:])))

    def moved() -> None:
        control, position = st.session_state[f"chart_{key}"].get("move") or (None, 0)
        # The chart may have gone on to another setting's sweep.
        if player and control == player.key:
            frame = min(max(int(position), 0), len(player.values) - 1)
            player.on_stop(control, player.values[frame])

    data = {
        "name": key,
        "figure": figure.to_json(validate=False),
        "description": description,
        "revision": f"{key} {revision}",
        "pending": pending,
        "clickable": on_click is not None,
        "player": player and player.for_browser(),
    }
    mount("chart", f"chart_{key}", data, on_click_change=clicked, on_move_change=moved)


def link_button(page: str, changed: str, complete: str, *, lacks_data: bool) -> None:
    """Put the `changed` query in the address bar, and offer the `complete` one for copying."""
    copied = "Copied, without your data" if lacks_data else "Copied"
    title = "A link to this page with every setting. Uploaded data is never part of it."
    # A page switch clears the address, and new data makes the script write it again.
    data = {"page": page, "changed": changed, "complete": complete, "copied": copied}
    data["session"] = st.session_state.setdefault("session", uuid4().hex)
    mount("link", "link", data, f'<button class="mtlcore-link" title="{title}">Copy link</button>')


def reveal(key: str) -> None:
    """Scroll to the element with this key, once the page is drawn."""
    st.session_state["reveal"] = key


def scroll_to_revealed() -> None:
    if key := st.session_state.pop("reveal", None):
        mount("reveal", "revealed", {"key": key, "run": uuid4().hex})


def start_page(title: str) -> None:
    """The title, the style and the chart library, which need not wait for the methods."""
    st.set_page_config(f"{title} · mtlcore", layout="wide", initial_sidebar_state=290)
    st.html(f"<style>{asset('page.css')}</style>")
    with st.container(key="unseen_first"):
        mount("preload", "preload", {})


def mount(
    name: str, key: str, data: dict[str, Any], html: str | None = None, **callbacks: Any
) -> None:
    # A component is registered with the running server, which does not exist at import time.
    component = st.components.v2.component(
        f"mtlcore_{name}", html=html, js=asset("mount.js"), isolate_styles=False
    )
    component(key=key, data={**data, "script": f"{assets_path()}/{name}.js"}, **callbacks)
