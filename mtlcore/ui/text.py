"""Showing text that may hold users' names. Streamlit's own elements would read it as Markdown."""

import re
from collections.abc import Sequence
from html import escape

import streamlit as st

from mtlcore.base.wording import Finding, warning

MEANINGS = {
    "FSIC": "The finite set independence criterion: a measure of how strongly two things depend "
    "on each other, curves included. Also the method that refines predictions by it.",
    "FETR": "Feature and task relationship learning: a model that learns its weights together "
    "with how the features, and the tasks, vary together.",
    "ADMM": "The alternating direction method of multipliers: the solver that refines the "
    "predictions, by taking turns at three easy steps.",
    "Φ": "Phi: FSIC for every pair of tasks, from 0 (no dependence found) to 1.",
    "ridge": "Linear regression with a penalty that keeps its weights small. Fitted to each task "
    "alone, it is the plain model that sharing must beat.",
    "task": "One thing to predict: a target column, or one group's rows of it.",
    "label": "A known value of a task in one row, such as a measurement.",
    "gain": "How much better held-out labels are predicted than by a baseline: the same method "
    "without sharing, unless another is named. For numbers, it is the percentage by which the mean "
    "squared error (MSE) falls.",
    "validation": "Labels that are held out of training while settings are chosen. Test labels "
    "are kept for reporting.",
    "MSE": "Mean squared error: the average squared difference between prediction and label.",
    "learner": "A kind of model for one task alone, such as ridge or a forest of trees.",
    "eigenvalue": "How strongly a matrix stretches along one of its own directions, which are "
    "its eigenvectors.",
}
# Tags match too, and are passed over. Cross-validation is another idea than validation labels.
_WORDS = re.compile(rf"<[^>]*>|(?<![\w;])(?<![Cc]ross-)((?i:{'|'.join(MEANINGS)}))s?(?![\w])")
_TERMS = {term.lower(): term for term in MEANINGS}


def explained(html: str, seen: set[str]) -> str:
    """The same HTML, with the first use of each term that is not among those `seen` marked."""

    def mark(match: re.Match[str]) -> str:
        if (term := _TERMS.get((match[1] or "").lower())) is None or term in seen:
            return match[0]
        seen.add(term)
        meaning = escape(MEANINGS[term])
        return f'<dfn class="mtlcore-term" tabindex="0" data-meaning="{meaning}">{match[0]}</dfn>'

    return _WORDS.sub(mark, html)


def boxes(*findings: Finding | str | None) -> str:
    """A sentence counts as a neutral finding. Empty ones are left out."""
    shown = [Finding(each) if isinstance(each, str) else each for each in findings if each]
    return "".join(
        f'<div class="mtlcore-notice mtlcore-{finding.tone}" '
        f'role="{"alert" if finding.tone == "error" else "status"}">{escape(finding.text)}</div>'
        for finding in shown
    )


def lines(*texts: str) -> str:
    return "".join(f'<div class="mtlcore-caption">{escape(line)}</div>' for line in texts if line)


def notices(*findings: Finding | str | None) -> None:
    """Show findings in one element, so that what follows keeps its place when they change."""
    _show(boxes(*findings))


def caption(*texts: str) -> None:
    _show(lines(*texts))


def short_list(title: str, shown: Sequence[str], folded: Sequence[str]) -> None:
    first, rest = ("".join(f"<li>{escape(x)}</li>" for x in each) for each in (shown, folded))
    html = f"<b>{escape(title)}</b><ul>{first}</ul>"
    if folded:
        html += f"<details><summary>{len(folded)} more notes</summary><ul>{rest}</ul></details>"
    _show(f'<div class="mtlcore-list">{html}</div>' if shown else "")


def reading(key: str, html: str) -> None:
    """Boxes or lines that `assets/live.js` finds by their key."""
    _show(f'<div data-reading="{key}"><div>{html}</div></div>')


def heading(title: str, sentence: str = "") -> None:
    opening = explained(escape(sentence), _seen())
    st.html(f'<div class="mtlcore-opening"><h1>{escape(title)}</h1><p>{opening}</p></div>')


def warnings(*sentences: str | None) -> None:
    notices(*(warning(each) for each in sentences if each))


def error(problem: BaseException | str) -> None:
    notices(Finding(str(problem), "error"))


def how_to_read(markdown: str) -> None:
    """A page's own explanation, folded away. It is Markdown, so it may hold no user's name."""
    st.expander("How to read this page").markdown(markdown)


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
