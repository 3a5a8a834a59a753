"""Keeping single rows out of a report, which gets mailed to people who may not see the data."""

import re
from dataclasses import fields

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import as_text, is_text
from mtlcore.base.errors import count
from mtlcore.data.chosen_roles import RoleChoices
from mtlcore.data.column_names import PLACE_NAME, names_individuals
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds import STATED
from mtlcore.io.cells import MISSING_IN_NUMBERS, UNDER_LIMIT, show
from mtlcore.io.table import DECIMAL_NAMES, ReadOptions
from mtlcore.results.result import Names

_STEPS_ACROSS = 200

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ROW = r"\d+(?:,\d{3})*"
_CITED = rf"({_QUOTED}) in row {_ROW}((?:, {_QUOTED} in row {_ROW})*)(?: and ({_ROW}) more)?"
_CODE = re.compile(rf"'(?:[<>≤≥]=? ?[\d.,]+|{UNDER_LIMIT})'", re.I)
_HIDDEN = "[not shown]"
_REWORDINGS = {
    rf"{re.escape(_HIDDEN)}(?:, {re.escape(_HIDDEN)})+": _HIDDEN,
    rf"-?[\d.]+(?:e[-+]\d+)? in row {_ROW} of": "a value of",
    r", such as -?[\d.]+(?:e[-+]\d+)?(?=\.)|, as in cell [A-Z]+\d+(?: and [\d,]+ more)?": "",
    rf"; the first is row {_ROW}": "",
    rf"\brow {_ROW}": "a row",
    rf"\bRow {_ROW}": "A row",
}


class Privacy:
    """What a report on this data may not say.

    Attributes
    ----------
    individuals, named : the columns of groups and categories whose values it never names, and the
        others.
    hidden : what no result in it may name.
    """

    def __init__(self, dataset: Dataset) -> None:
        table, roles = dataset.table, dataset.roles
        categories = [n for n in roles.features if n in roles.categorical or is_text(table[n])]
        categories += [roles.task_column] if roles.task_column else []
        self.individuals = {
            name
            for name in categories
            if name in roles.identifiers
            or (name == roles.group and not (name in roles.found and PLACE_NAME.fullmatch(name)))
            or names_individuals(table[name])
        }
        self.named = [name for name in categories if name not in self.individuals]
        are_groups_private = roles.task_column in self.individuals
        is_hidden: dict[Names, bool] = {
            "rows": True,
            "features": bool(self.individuals),
            "groups": are_groups_private,
            "tasks": are_groups_private and dataset.task_set.are_groups,
        }
        self.hidden = frozenset(names for names in is_hidden if is_hidden[names])
        options = (*(each.name for each in fields(ReadOptions)), *RoleChoices.__annotations__)
        public = {*table, dataset.name, *MISSING_IN_NUMBERS, *dataset.origin.options.missing}
        public |= {
            *STATED,
            *options,
            *(each.replace("_", " ") for each in options),
            *DECIMAL_NAMES.values(),
        }
        public |= {each.rpartition("=")[2] for each in dataset.origin.options.missing}
        words = {name: as_text(table[name]).dropna().unique() for name in categories}
        words |= dict(roles.order)
        words |= {task.column: task.words for task in dataset.tasks if task.words}
        for name in words.keys() - self.individuals:
            public.update(*((word, f"{name}={word}") for word in words[name]))
        self._public = {quote(each).casefold() for each in public for quote in (repr, show)}

    def redact(self, message: str) -> str:
        """A message without its row numbers, and without the cells that it quotes."""

        def without_rows(found: re.Match[str]) -> str:
            n_listed = 1 + len(re.findall(_QUOTED, found[2]))
            return (
                f"{found[1]} ({count(n_listed + int((found[3] or '0').replace(',', '')), 'cell')})"
            )

        def if_public(found: re.Match[str]) -> str:
            is_public = found[0].casefold() in self._public or _CODE.fullmatch(found[0])
            return found[0] if is_public else _HIDDEN

        message = re.sub(_QUOTED, if_public, re.sub(_CITED, without_rows, message))
        for pattern, words in _REWORDINGS.items():
            message = _outside_quotes(pattern, words, message)
        return message


def _outside_quotes(pattern: str, words: str, message: str) -> str:
    """Replace a pattern, but not in a quoted name: a column may be called 'row 1'."""
    return re.sub(f"({_QUOTED})|{pattern}", lambda found: found[1] or words, message)


def blurred(figure: go.Figure, sides: str = "xy") -> go.Figure:
    """The figure with its points only as precise as the picture, and shuffled if unnamed."""
    for side in sides:
        for axis in {trace[f"{side}axis"] for trace in figure.data}:
            traces = [trace for trace in figure.data if trace[f"{side}axis"] == axis]
            is_log = figure.layout[f"{side}axis{(axis or side)[1:]}"].type == "log"
            values = [np.array(trace[side], dtype=float) for trace in traces]
            values = [np.log10(each) for each in values] if is_log else values
            step = _step(np.concatenate(values))
            for trace, own in zip(traces, values, strict=True):
                rounded = (np.floor(own / step) + 0.5) * step
                trace[side] = (10**rounded if is_log else rounded).astype(np.float32)
    random = np.random.default_rng(0)
    for trace in figure.data:
        if trace.mode == "markers" and trace.hovertext is None:
            trace.hovertemplate = (trace.hovertemplate or "").replace("%{", "about %{")
            # Sorted first, so that knowing the seed does not give the rows' order back.
            order = random.permutation(np.lexsort([trace.y, trace.x]))
            trace.update(x=trace.x[order], y=trace.y[order])
    return figure


def _step(values: Floats) -> float:
    """About a pixel of an axis over these values. It is rounded, or it would tell their range."""
    known = values[np.isfinite(values)]
    return float(f"{((np.ptp(known) if len(known) else 0) or 1) / _STEPS_ACROSS:.2g}")


def unnamed(figure: go.Figure) -> go.Figure:
    """A figure of groups, without their names."""
    figure.update_traces(hovertext=None, hovertemplate=None, hoverinfo="skip")
    return figure.update_xaxes(ticktext=None, showticklabels=False, title_text="groups, in order")
