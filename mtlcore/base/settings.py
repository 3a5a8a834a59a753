"""Declaring a setting once, for its widget, URL key, flag, study field and check."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from operator import attrgetter
from typing import Any, Literal, TypeVar

from mtlcore.base.errors import check_choice, check_count, check_number

T = TypeVar("T")
Kind = Literal["slider", "select", "segments", "toggle", "number", "several", "radio", "positions"]

SEEDS = (0, 2**31 - 1)


def steps(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split()))


@dataclass(frozen=True)
class Control:
    """A value that a user can set.

    Attributes
    ----------
    key : its name in the URL and, with dashes, as a flag.
    options : a slider's steps, or a mapping from each value to the words shown for it.
    widget : only where the options do not suggest the right one.
    flag : another name for the flag, or "" for none.
    folded : whether the widget sits under "More settings".
    exact : whether a slider refuses values between its steps.
    positive : whether 0 is refused.
    negated : whether the control is on where the field is false.
    grid : the steps that Tune tries.
    path : the dotted name of the field, which `controls_of` fills in.
    """

    default: Any
    key: str
    label: str
    help: str
    options: tuple[Any, ...] | Mapping[Any, str] = (False, True)
    widget: Kind | None = None
    flag: str | None = None
    folded: bool = False
    exact: bool = False
    positive: bool = False
    negated: bool = False
    grid: tuple[float, ...] = ()
    path: str = ""

    @property
    def kind(self) -> Kind:
        if isinstance(self.options, Mapping):
            return self.widget or ("segments" if len(self.options) == 2 else "select")
        return self.widget or ("toggle" if isinstance(self.default, bool) else "slider")

    @property
    def symbol(self) -> str:
        return self.label.partition(":")[0]

    @property
    def numbers(self) -> list[Any]:
        is_numeric = self.kind in ("slider", "number")
        return [option for option in self.options if is_numeric and not isinstance(option, str)]

    def words(self, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return self.options[value] if isinstance(self.options, Mapping) else to_text(value)

    @property
    def section(self) -> str:
        """The top-level field of the settings that holds this one, such as "fsic"."""
        return self.path.partition(".")[0]

    def read(self, settings: Any) -> Any:
        value = attrgetter(self.path)(settings)
        return not value if self.negated else value

    def describe(self, settings: Any) -> str:
        return f"{self.symbol} = {self.words(self.read(settings))}"

    def write(self, settings: T, value: Any) -> T:
        return _with_field(settings, self.path, not value if self.negated else value)

    def check(self, name: str, value: Any) -> None:
        words = [option for option in self.options if isinstance(option, str)]
        if not self.numbers:
            if words and value != self.default:
                check_choice(name, value, words)
        elif not isinstance(self.numbers[0], int):
            check_number(name, value, positive=self.positive, auto="auto" in words)
        elif value not in words:
            check_count(name, value, least=min(*self.numbers, 1))

    def parse(self, text: str) -> Any:
        """The value in a URL, or None. A number may lie between a slider's steps."""
        if self.kind == "positions":
            is_list = re.fullmatch(r"(\d{1,5}(,\d{1,5})*)?", text, re.ASCII)
            return tuple(map(int, re.findall(r"\d+", text))) if is_list else None
        if self.kind == "several":
            names = tuple(dict.fromkeys(filter(None, text.split(","))))
            return names if set(names) <= set(self.options) else None
        for option in (*self.options, self.default):
            if to_text(option) == text:
                return option
        if self.exact or not (numbers := self.numbers):
            return None
        try:
            number = type(numbers[0])(text)
        except ValueError:
            return None
        return number if min(numbers) <= number <= max(numbers) and math.isfinite(number) else None


def setting(default: Any, *arguments: Any, **options: Any) -> Any:
    """A dataclass field with a `Control`, whose arguments these are."""
    shown = not default if options.get("negated") else default
    return field(default=default, metadata={"control": Control(shown, *arguments, **options)})


class Checked:
    """A dataclass whose fields are checked against their controls."""

    def __post_init__(self) -> None:
        for each in fields(self):  # type: ignore[arg-type]
            if each.metadata.get("control"):
                each.metadata["control"].check(each.name, getattr(self, each.name))


def controls_of(settings: Any, prefix: str = "") -> dict[str, Control]:
    """The controls of a settings object and of those within it, by key.

    A field whose control is None is not looked into.
    """
    found = {}
    for each in fields(settings):
        if control := each.metadata.get("control"):
            found[control.key] = replace(control, path=prefix + each.name)
        elif "control" not in each.metadata and is_dataclass(inner := getattr(settings, each.name)):
            found |= controls_of(inner, f"{prefix}{each.name}.")
    return found


def to_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _with_field(settings: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    inner = _with_field(getattr(settings, name), rest, value) if rest else value
    return replace(settings, **{name: inner})


def named(control: Control) -> str:
    """A control as it is labelled, and where to find it if it is folded away."""
    return f"“{control.label}”" + " (under More settings)" * control.folded


def set_to(*changes: tuple[Control, Any]) -> str:
    """The clause that asks for all these values; empty for none."""
    parts = [f"“{control.label}” to {control.words(value)}" for control, value in changes]
    is_folded = all(control.folded for control, _ in changes)
    return f"set {' and '.join(parts)}{' (under More settings)' * is_folded}" if parts else ""


def lower(control: Control, value: float) -> str:
    """The clause that asks for a smaller value; empty at the slider's end."""
    return f"lower {named(control)}" if value > min(control.numbers) else ""


def higher(control: Control, value: float) -> str:
    """The clause that asks for a larger value; empty at the slider's end."""
    return f"raise {named(control)}" if value < max(control.numbers) else ""


def either(clauses: Iterable[str]) -> str:
    """A sentence that offers the clauses that are not empty, or nothing."""
    text = ", or ".join(filter(None, clauses))
    return text and f"{text[0].upper()}{text[1:]}."
