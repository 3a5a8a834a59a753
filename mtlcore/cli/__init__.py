"""The `mtlcore` command."""

from importlib import import_module

import click

from mtlcore.cli.console import tolerate_narrow_consoles

_COMMANDS = ("app", "compare", "figure", "fit", "inspect", "predict")


class _Commands(click.Group):
    """Imports a command when it is used, so that the dashboard need not wait for the others."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in _COMMANDS else None


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="mtlcore")
@click.pass_context
def main(context: click.Context) -> None:
    """See and use the relationships between prediction tasks.

    With no command, open the dashboard.
    """
    tolerate_narrow_consoles()
    if context.invoked_subcommand is None:
        context.invoke(import_module(f"{__name__}.app").app)
