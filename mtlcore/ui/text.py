"""Showing text that may hold users' names. Streamlit's own elements would read it as Markdown."""

import re
from html import escape

import streamlit as st

from mtlcore.evaluation.verdict import Finding


def notices(*findings: Finding | None) -> None:
    """Show findings in one element, so that what follows keeps its place when they change."""
    boxes = [
        f'<div class="mtlcore-notice mtlcore-{finding.tone}" '
        f'role="{"alert" if finding.tone == "error" else "status"}">{escape(finding.text)}</div>'
        for finding in findings
        if finding is not None
    ]
    if boxes:
        st.html("".join(boxes))
    else:
        st.empty()


def error(problem: Exception) -> None:
    notices(Finding(str(problem), "error"))


def plain(name: str) -> str:
    """A name for a widget's label, with every sign escaped."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(name.split()))


def caption(*lines: str) -> None:
    st.html("".join(f'<div class="mtlcore-caption">{escape(line)}</div>' for line in lines))
