"""The widgets that give an uploaded table's columns their roles."""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import streamlit as st

from mtlcore.base.answers import natural_order, no_and_yes, uncovered
from mtlcore.base.columns import is_number
from mtlcore.base.errors import quote_names
from mtlcore.data.kinds import STATED
from mtlcore.data.roles import Roles
from mtlcore.data.true_columns import likely_true_column
from mtlcore.ui import text
from mtlcore.ui.upload_draft import Draft

_LAYOUTS = {
    "wide": "A column for each outcome",
    "grouped": "Rows in groups",
    "predictions": "Predictions only",
}

# Each box's label and help.
_MOST_PICKED = 15
_BOXES = {
    "targets": ("Outcomes (targets)", "The columns to predict."),
    "predictions": ("Predictions", "A column for each model, on the same rows."),
    "task": ("Groups (task column)", "Names each row's group, such as its site."),
    "identifiers": ("Identifiers", "These are copied into the results, and never used to predict."),
    "left_out": ("Leave out", "Every column without another role is a feature."),
    "rank": ("Ranked outcomes", "Only their order counts, and Kendall's τ scores them."),
    "log": ("Log scale", "For numbers from 0 up. Skewed columns get a log scale automatically."),
    "codes": ("Categories", "Columns whose values are only codes, with no order."),
    "group": (
        "Keep together",
        "Names each row's subject, such as a patient. A subject's rows predict each other, and "
        "stay in one part of a split. If you leave it empty, mtlcore looks for one.",
    ),
    "outer": ("Groups of subjects", "Names a group around the subjects, such as their school."),
    "time": (
        "Split by time",
        "Gives each row's time. Rows predict their neighbours in it, and the latest are held out. "
        "If you leave it empty, mtlcore looks for one.",
    ),
    "as_written": ("As written", "Every number in these columns is a measurement, even −999."),
    "no_rules": (
        "No rules",
        "Their filled values need not obey the rules found in the table, such as a sum.",
    ),
}
# A column stands in one of these boxes only. It may hold the true values of several predictions.
_EXCLUSIVE = (
    "targets",
    "predictions",
    "truth",
    "task",
    "identifiers",
    "left_out",
    "group",
    "outer",
)
# An identifier, such as a patient's number, may also keep its rows together.
_COMPATIBLE = ({"truth"}, {"identifiers", "group"}, {"identifiers", "outer"}, {"task", "outer"})


class _Fields:
    """Widgets over the table's columns. They note whether the visitor has just used one."""

    def __init__(self, columns: list[str], revision: str) -> None:
        self.columns, self._revision = columns, revision
        self._roles_by_key: dict[str, str] = {}

    def common(self, role: str, help: str, column: str = "") -> dict[str, Any]:
        key = f"role_{role}_{column}_{self._revision}"
        if role in _EXCLUSIVE:
            self._roles_by_key[key] = role
        return {"key": key, "help": help, "on_change": partial(self._note_edit, key)}

    def _note_edit(self, edited: str) -> None:
        """A column that is put into one box leaves the one that it was in."""
        session, roles = st.session_state, self._roles_by_key
        session["roles_edited"] = True
        if edited not in roles:
            return
        taken = [session[edited]] if roles[edited] == "truth" else session[edited]
        for key, role in roles.items():
            if key == edited or {role, roles[edited]} in _COMPATIBLE:
                continue
            if role == "truth":
                session[key] = "" if session[key] in taken else session[key]
            else:
                session[key] = [name for name in session[key] if name not in taken]

    def several(
        self, role: str, current: Sequence[str | None], among: Set[str] | None = None, **look: Any
    ) -> tuple[str, ...]:
        label, help = _BOXES[role]
        allowed = dict.fromkeys(name for name in self.columns if among is None or name in among)
        default = [name for name in dict.fromkeys(current) if name in allowed]
        look |= self.common(role, help)
        chosen = st.multiselect(label, allowed, default, placeholder="None", wrap=True, **look)
        return tuple(name for name in chosen if name in allowed)

    def block(self, role: str) -> None:
        """Fill a box with a run of columns, where they are too many to pick one by one."""
        key, columns = self.common(role, "")["key"], self.columns
        with st.popover("Choose a block of columns"):
            ends = {"From": 0, "To": len(columns) - 1}
            for label, default in ends.items():
                places = range(len(columns))
                st.selectbox(label, places, default, columns.__getitem__, f"block_{label}_{key}")

            def take() -> None:
                first, last = sorted(st.session_state[f"block_{label}_{key}"] for label in ends)
                st.session_state[key] = columns[first : last + 1]
                self._note_edit(key)

            st.button("Make these the outcomes", f"block_{key}", on_click=take)

    def one(self, role: str, current: str | None) -> str | None:
        # A multiselect, since a selectbox that starts with a value cannot be cleared.
        return next(iter(self.several(role, [current], max_selections=1)), None)


def edit_roles(draft: Draft) -> bool:
    """Draw the editor. If the visitor changed anything, update the draft and return True."""
    assert draft.table is not None and draft.roles is not None
    table, roles = draft.table, draft.roles.as_given(draft.table.reading.table)
    fields = _Fields(list(table.reading.table), draft.revision)
    layout = st.segmented_control(
        "Layout",
        list(_LAYOUTS),
        default=_layout_of(roles),
        required=True,
        format_func=_LAYOUTS.__getitem__,
        **fields.common("layout", "How the outcomes are arranged. They may have gaps."),
    )
    has_features = layout != "predictions"
    left, right = st.columns(2)
    with left:
        if has_features:
            targets = fields.several("targets", roles.targets)
            if len(fields.columns) > _MOST_PICKED:
                fields.block("targets")
            task_column = fields.one("task", roles.task_column) if layout == "grouped" else None
            edited = Roles(targets, task_column=task_column)
        else:
            edited = _predictions(fields, roles)
    with right:
        identifiers = fields.several("identifiers", roles.identifiers)
        used = {
            *roles.inputs,
            *roles.targets,
            *roles.identifiers,
            roles.subject,
            roles.task_column,
            roles.outer_group,
        }
        unused = [] if roles.predictions else [name for name in fields.columns if name not in used]
        left_out = fields.several("left_out", unused) if has_features else ()
    modelled = set(fields.columns) - {*identifiers, *left_out, edited.task_column}
    edited = _transforms_and_splits(fields, roles, edited, modelled if has_features else None)
    help = "Do not look for subjects or times, and do not predict a row from other rows."
    independent = right.toggle(
        "Independent rows", roles.independent, **fields.common("independent", help)
    )
    edited = replace(edited, independent=independent)
    edited = _answers(fields, draft, replace(edited, order=roles.order))
    edited = _values(fields, draft, edited)

    taken = {*edited.targets, *edited.predictions, edited.task_column}
    # A formula of a new target would give its answers away.
    derived = table.reading.derived_from(set(edited.targets) - {"", *roles.targets})
    features = (
        modelled - {*taken, edited.group, edited.outer_group, *derived} if has_features else set()
    )
    edited = replace(
        edited,
        identifiers=tuple(name for name in identifiers if name not in taken),
        features=tuple(name for name in fields.columns if name in features),
    )
    if _layout_of(edited) != layout:
        wanted = (
            "the column that names the groups" if has_features else "the columns of predictions"
        )
        text.caption(f"Choose {wanted}. Until then the data in use is unchanged.")
        return False
    if not st.session_state.pop("roles_edited", False):
        return False
    draft.roles = edited
    # Another layout brings boxes of its own, which may take an identifier.
    if st.session_state.pop("roles_redrawn", False) or edited.identifiers != identifiers or derived:
        draft.revision = uuid4().hex
    return True


def _layout_of(roles: Roles) -> str:
    """The choice among `_LAYOUTS` whose boxes hold these roles."""
    return "grouped" if roles.task_column else "predictions" if roles.predictions else "wide"


def _predictions(fields: _Fields, roles: Roles) -> Roles:
    predictions, truths = fields.several("predictions", roles.predictions), []
    paired = dict(zip(roles.predictions, roles.targets, strict=False))
    choices = ["", *(name for name in fields.columns if name not in predictions)]
    for name in predictions:
        truth = paired[name] if name in paired else likely_true_column(name, fields.columns)
        label, index = (
            f"True values of {text.plain(name)}",
            choices.index(truth) if truth in choices else 0,
        )
        common = fields.common("truth", "Optional, for scoring and for its gaps.", name)
        truths.append(st.selectbox(label, choices, index, lambda each: each or "(none)", **common))
    return Roles(tuple(truths), predictions=predictions)


def _transforms_and_splits(
    fields: _Fields, roles: Roles, edited: Roles, modelled: set[str] | None
) -> Roles:
    is_open = bool(roles.log or roles.group or roles.time)
    left, right = st.expander("Transforms and splits", expanded=is_open).columns(2)
    with left:
        rank = fields.several("rank", roles.rank, {*edited.targets, *edited.predictions})
        if modelled is not None:
            log = fields.several("log", roles.log, modelled)
            codes = fields.several("codes", roles.categorical, modelled)
            edited = replace(edited, log=log, categorical=codes)
    with right:
        group, time = fields.one("group", roles.group), fields.one("time", roles.time)
        outer = fields.one("outer", roles.outer_group)
    return replace(edited, rank=rank, group=group, outer_group=outer, time=time)


def _answers(fields: _Fields, draft: Draft, roles: Roles) -> Roles:
    """Which answer is yes, or how the answers are ordered, for one column at a time."""
    assert draft.table is not None and draft.roles is not None
    known, orders = draft.table.answers, dict(roles.order)
    names = [name for name in dict.fromkeys(draft.roles.targets) if len(known.get(name, ())) > 1]
    names += [name for name in draft.roles.features if len(known.get(name, ())) > 2]
    if not names:
        return roles
    with st.expander("Answers: yes and no, and the order of scales"):
        left, right = st.columns([1, 2])
        name = left.selectbox("Column of answers", names, key=f"answers_{draft.file_key}")
        words, order = known[name], orders.get(name, ())
        if not order or uncovered(words, order):
            is_scale = name in roles.targets and name not in roles.categorical
            order = (is_scale and natural_order(words)) or ()
        if len(words) == 2:
            order = order if len(order) == 2 else no_and_yes(words)
            help = "Probabilities and AUC are about this answer."
            yes = right.selectbox("Counts as yes", order, 1, **fields.common("yes", help, name))
            chosen = order if yes == order[1] else order[::-1]
        else:
            order = () if name in roles.categorical else order
            help = "Pick the answers in their order. With none, they are unordered categories."
            label, answers = "Order, lowest first", dict.fromkeys((*order, *words))
            look = {"placeholder": "Unordered", "wrap": True, **fields.common("order", help, name)}
            chosen = tuple(right.multiselect(label, answers, order, **look))
        if chosen and (lacking := uncovered(words, chosen)):
            text.caption(f"Add {quote_names(lacking)}. Until then the order is unchanged.")
        elif chosen != order:
            orders = {each: orders[each] for each in orders if each != name}
            codes = tuple(each for each in roles.categorical if each != name)
            roles = replace(
                roles,
                order=(*orders.items(), *[(name, chosen)] * bool(chosen)),
                categorical=codes + (name,) * (not chosen),
            )
            # Other widgets show the categories too.
            st.session_state["roles_redrawn"] = True
    return roles


def _values(fields: _Fields, draft: Draft, roles: Roles) -> Roles:
    """The kind and the bounds of one column of numbers at a time, and what is left as it is."""
    assert draft.table is not None and draft.roles is not None
    before, table = draft.roles, draft.table.reading.table
    modelled = [
        name for name in dict.fromkeys((*before.targets, *before.features)) if name in table
    ]
    kinds, bounds = dict(before.kinds), dict(before.bounds)
    with st.expander("Values: kinds, bounds, codes and rules", key="values_fold"):
        if numbers := [name for name in modelled if is_number(table[name])]:
            places = st.columns([3, 3, 2, 2])
            name = places[0].selectbox("Column of numbers", numbers, key=f"values_{draft.file_key}")
            help = "It decides how the column is modelled, and what a filled cell can be."
            choices, look = ["", *STATED], fields.common("kind", help, name)
            index = choices.index(kinds[name]) if kinds.get(name) in STATED else 0
            kinds[name] = places[1].selectbox("Kind", choices, index, _kind_in_words, **look)
            low, high = (
                place.number_input(
                    label,
                    value=end,
                    format="%g",
                    placeholder="No bound",
                    **fields.common(label, "", name),
                )
                for place, label, end in zip(
                    places[2:], ("At least", "At most"), bounds.get(name, (None, None)), strict=True
                )
            )
            bounds[name] = low, high
        left, right = st.columns(2)
        with left:
            as_written = fields.several("as_written", before.as_written, set(modelled))
        with right:
            no_rules = fields.several("no_rules", before.no_rules, set(modelled))
        help = "Model all numbers as they are, without looking for kinds, odd cells or rules."
        plain = st.toggle(
            "Plain",
            before.plain,
            **fields.common("plain", help),
        )
    return replace(
        roles,
        kinds=tuple((name, kind) for name, kind in kinds.items() if kind),
        bounds=tuple((name, ends) for name, ends in bounds.items() if ends != (None, None)),
        as_written=as_written,
        no_rules=no_rules,
        plain=plain,
    )


def _kind_in_words(kind: str) -> str:
    return kind or "As recognised"
