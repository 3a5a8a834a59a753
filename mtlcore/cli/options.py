"""The flags that several commands share: how to read a file, its roles, and settings."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast

import click
import pandas as pd

from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.settings import Control
from mtlcore.data.chosen_roles import RoleChoices
from mtlcore.data.kinds import STATED
from mtlcore.io.table import DATE_ORDERS, DECIMAL_NAMES, LIMIT_RULES, ReadOptions
from mtlcore.study.settings import CONTROLS

Command = TypeVar("Command", bound=Callable[..., Any])


def flags(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _columns(flag: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar="NAMES", help=help)


_role_flags = flags(
    _columns("--targets", "Columns to predict, separated by commas; or -K for the last K."),
    click.option("--task-column", metavar="NAME", help="Names each row's group, such as its site."),
    _columns("--features", "Columns to predict from; by default the rest."),
    _columns(
        "--predictions",
        "Other models' predictions to refine, as NAME, or NAME=COLUMN with its true values.",
    ),
    _columns("--identifiers", "Columns that name rows, copied into the predictions."),
    _columns("--log", "Columns to model on a log scale."),
    _columns("--rank", "Targets whose order alone counts."),
    _columns("--categorical", "Columns whose numbers or words are codes with no order."),
    click.option(
        "--group",
        metavar="NAME",
        help="Names each row's subject, if that is not found. For effects, see --task-column.",
    ),
    click.option(
        "--outer-group", metavar="NAME", help="Names a group of subjects, such as their school."
    ),
    click.option("--time", metavar="NAME", help="Gives each row's time, if that is not found."),
    click.option(
        "--independent/--no-independent",
        default=None,
        help="Model the rows as independent, and look for no subjects or times.",
    ),
    click.option(
        "--yes", multiple=True, metavar="NAME=ANSWER", help="The answer that counts as yes."
    ),
    click.option(
        "--order",
        multiple=True,
        metavar="NAME=A,B,C",
        help="A column's answers, from the lowest to the highest.",
    ),
    click.option(
        "--kind",
        "--kinds",
        "kinds",
        multiple=True,
        metavar="NAME=KIND",
        help=f"A column's kind, in place of the one that is recognised: {', '.join(STATED)}.",
    ),
    click.option(
        "--bounds",
        multiple=True,
        metavar="NAME=LOW,HIGH",
        help="The least and the most that a column can be. Leave an open end blank.",
    ),
    _columns("--as-written", "Columns whose every number is a measurement, even -999 or a far 0."),
    _columns("--no-rules", "Columns whose fills need not obey the rules that are found."),
    click.option(
        "--plain/--no-plain",
        default=None,
        help="Model all numbers just as they are: recognise no kinds, codes or rules.",
    ),
)
read_flags = flags(
    click.option("--sheet", help="The sheet of a workbook, or the array of an npz or MATLAB file."),
    click.option("--separator", help="The character between values; 'tab' for a tab."),
    click.option(
        "--decimal",
        type=click.Choice([*DECIMAL_NAMES, *DECIMAL_NAMES.values()]),
        help="The decimal mark.",
    ),
    click.option("--encoding", help="The text encoding, such as cp1252."),
    click.option("--header", type=click.IntRange(0), help="The row with the names; 0 for none."),
    click.option(
        "--date-order",
        type=click.Choice([*DATE_ORDERS, *DATE_ORDERS.values()]),
        help="How to read 01/02/2024.",
    ),
    click.option(
        "--missing",
        multiple=True,
        help="A word or number that means a gap; NAME=99 for one column.",
    ),
    click.option("--as-text", multiple=True, metavar="NAME", help="Read this column as text."),
    click.option(
        "--as-numbers", multiple=True, metavar="NAME", help="Read this column as numbers."
    ),
    click.option(
        "--below-limit",
        type=click.Choice(list(LIMIT_RULES)),
        help="A value to put in the place of <0.05 and ND. By default they are censored.",
    ),
)
data_flags = flags(_role_flags, read_flags)
study_flag = click.option(
    "--study",
    "study_path",
    type=click.Path(path_type=Path),
    help="Take roles and settings from this study file. Other flags override it.",
)


def folder_flags(default: str) -> Callable[[Command], Command]:
    return flags(
        click.option(
            "--out",
            "-o",
            type=click.Path(path_type=Path),
            default=default,
            show_default=True,
            help="The folder to write.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace the files of an earlier run."),
    )


def setting_flags(controls: Iterable[Control]) -> Callable[[Command], Command]:
    """A flag for each control, whose value arrives under its key, or None if it is not given."""
    return flags(*(_flag(control) for control in controls if control.flag != ""))


def _flag(control: Control) -> Callable[[Any], Any]:
    name = "--" + (control.flag or control.key.replace("_", "-"))
    if control.kind == "toggle":
        # A study file may have turned it on.
        name += f"/--no-{name[2:]}"
        return click.option(
            name, control.key, is_flag=True, default=None, help=f"{control.label}. {control.help}"
        )
    help = control.help + f" Default: {control.default}." * (control.default != "")
    if isinstance(control.options, Mapping):
        return click.option(name, control.key, type=click.Choice(list(control.options)), help=help)
    number = int if any(isinstance(option, int) for option in control.options) else float

    def number_or_word(text: str) -> int | float | str:
        try:
            return number(text)
        except ValueError:
            return text

    return click.option(name, control.key, type=number_or_word, metavar="VALUE", help=help)


study_setting_flags = setting_flags(
    each for each in CONTROLS.values() if not each.path.startswith("data.")
)


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def given_read_options(values: dict[str, Any]) -> dict[str, Any]:
    names = (each.name for each in fields(ReadOptions))
    return {name: values[name] for name in names if values[name] not in (None, ())}


def role_choices(values: dict[str, Any], table: pd.DataFrame) -> RoleChoices:
    choices: dict[str, Any] = {}
    for role in RoleChoices.__annotations__:
        value = values[role]
        if role in ("yes", "order", "kinds", "bounds"):
            choices[role] = dict(_assignment(role, each, table) for each in value) or None
        else:
            choices[role] = (_names(value, table) or None) if isinstance(value, tuple) else value
    for name, words in (choices["order"] or {}).items():
        choices["order"][name] = next(csv.reader([words], skipinitialspace=True))
    if any("=" in name and name not in table for name in choices["predictions"] or ()):
        pairs = (name + "=" * (name in table) for name in choices["predictions"])
        choices["predictions"] = dict(_assignment("predictions", each, table) for each in pairs)
    targets = choices["targets"]
    if (
        targets
        and len(targets) == 1
        and re.fullmatch(r"-\d+", targets[0])
        and targets[0] not in table
    ):
        choices["targets"] = int(targets[0])
    return cast(RoleChoices, choices)


def _assignment(flag: str, argument: str, table: pd.DataFrame) -> tuple[str, str]:
    """Split NAME=VALUE, where the name may hold an equals sign itself."""
    names = [name for name in table if argument.startswith(f"{name}=")]
    if not names:
        raise DataError(
            f"--{flag} takes NAME=VALUE, and {argument!r} starts with no column's name. "
            f"Use one of {quote_names(table, most=20)}."
        )
    name = max(names, key=len)
    return name, argument[len(name) + 1 :]


def _names(arguments: Iterable[str], table: pd.DataFrame) -> list[str]:
    """Split at commas, unless the whole argument is a column's name."""
    names = []
    for argument in arguments:
        is_one = argument in table or "\n" in argument
        names += [argument] if is_one else next(csv.reader([argument], skipinitialspace=True))
    return names
