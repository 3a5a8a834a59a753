"""A file that a visitor has uploaded, and the widget that takes it or removes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from mtlcore.ui.streamlit_internals import remove_upload


@dataclass(frozen=True)
class Upload:
    """`id` is another at each upload, even of the same file."""

    name: str
    content: bytes = field(repr=False)
    id: str = ""


def uploader(
    label: str, place: str, kept: Upload | None, take: Callable[[Upload | None], None], **look: Any
) -> None:
    """Show the `kept` file. `take` is given a new file, or None when that one is removed.

    Streamlit's widget only hands a file over, and is then emptied. It would lose the file at a page
    switch, show it to the next table or model, and report a replaced file as a removed one.
    """
    session, counter = st.session_state, f"uploads_to_{place}"
    number = session.setdefault(counter, 0)
    key = f"{place}_{number}"

    def hand_over() -> None:
        # The browser may report the same widget once more before it learns of the next.
        if session[counter] == number and (file := session[key]) is not None:
            take(Upload(file.name, file.getvalue(), file.file_id))
            remove_upload(file.file_id)
            # Only a new key empties the widget.
            session[counter] += 1

    with st.container(key=place, gap="xsmall"):
        st.file_uploader(label, key=key, on_change=hand_over, **look)
        if kept is not None:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(kept.name)
                st.button(
                    "Remove the file",
                    key=f"remove_{place}",
                    on_click=partial(take, None),
                    icon=":material/close:",
                    size="small",
                )
