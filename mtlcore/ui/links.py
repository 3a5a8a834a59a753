"""The address: a visitor's settings as a link, and a new visitor from one."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from mtlcore.base.settings import to_text
from mtlcore.study.settings import GENERATED
from mtlcore.ui import launcher
from mtlcore.ui.controls import CONTROLS, EXPORT_KEYS, GENERATOR, LEARNING
from mtlcore.ui.state import VISITS, Visitor
from mtlcore.ui.visits import COOKIE

_VISIT_KEY = "visit"


def query_of(guest: Visitor, page: str, *, complete: bool = False) -> str:
    """The settings as a URL query: those that differ from their defaults, or all."""
    values = guest.values
    unused = LEARNING + (() if values["data"] == GENERATED else GENERATOR)
    given = {
        key: values[key]
        for key, control in CONTROLS.items()
        if key not in EXPORT_KEYS.values()
        if values[key] != guest.defaults[key]
        or (complete and control not in unused and values[key] != "")
    }
    implied = guest.defaults | _implied_for_export(given, page)
    given |= {key: values[key] for key in EXPORT_KEYS.values() if values[key] != implied[key]}
    if guest.has_something_to_lose and not complete:
        given[_VISIT_KEY] = guest.history.token
    return urlencode({key: to_text(value) for key, value in given.items()})


def visitor_from(query: Mapping[str, str], page: str) -> Visitor:
    """A new visitor, with the address's settings and whatever is kept of the visit it names."""
    guest = Visitor.new(st.context.cookies.get(COOKIE), token := query.get(_VISIT_KEY, ""))
    if launcher.start is not None:
        guest.start_with(*launcher.start)
    guest.defaults = dict(guest.values)
    if earlier := VISITS.find(guest.browser, token):
        guest.resume(earlier)
    guest.came_too_late = _VISIT_KEY in query and earlier is None
    link = {}
    for key in CONTROLS.keys() & query.keys():
        if (value := CONTROLS[key].parse(query[key])) is None:
            st.toast(f"The link's value for `{key}` is not allowed, so the default is used.")
        else:
            link[key] = value
    values = guest.defaults | _implied_for_export(link, page) | link
    guest.set("data", values["data"])
    guest.values = values
    return guest


def _implied_for_export(link: Mapping[str, Any], page: str) -> dict[str, Any]:
    """A link to Export, or one that names a method, gives its settings to the export too."""
    if page != "Export" and not link.get("method"):
        return {}
    return {own: link[key] for key, own in EXPORT_KEYS.items() if key in link}
