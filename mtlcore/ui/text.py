"""Showing text that may hold users' names. Streamlit's own elements would read it as Markdown."""

import re
from html import escape

import streamlit as st

from mtlcore.evaluation.verdict import Finding
from mtlcore.ui.glossary import explained


def boxes(*findings: Finding | None) -> str:
    return "".join(
        f'<div class="mtlcore-notice mtlcore-{finding.tone}" '
        f'role="{"alert" if finding.tone == "error" else "status"}">{escape(finding.text)}</div>'
        for finding in findings
        if finding is not None
    )


def lines(*texts: str) -> str:
    return "".join(f'<div class="mtlcore-caption">{escape(line)}</div>' for line in texts if line)


def notices(*findings: Finding | None) -> None:
    """Show findings in one element, so that what follows keeps its place when they change."""
    _show(boxes(*findings))


def caption(*texts: str) -> None:
    _show(lines(*texts))


def reading(key: str, html: str) -> None:
    """Boxes or lines that `assets/live.js` finds by their key."""
    _show(f'<div data-reading="{key}"><div>{html}</div></div>')


def heading(title: str, sentence: str = "") -> None:
    opening = explained(escape(sentence), _seen())
    st.html(f'<div class="mtlcore-opening"><h1>{escape(title)}</h1><p>{opening}</p></div>')


def error(problem: BaseException) -> None:
    notices(Finding(str(problem), "error"))


def plain(name: str) -> str:
    """A name for a widget's label, with every sign escaped."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(name.split()))


def _show(html: str) -> None:
    if html:
        st.html(explained(html, _seen()))
    else:
        st.empty()


def _seen() -> set[str]:
    """The terms that this run of the page has explained."""
    return st.session_state["explained"]
