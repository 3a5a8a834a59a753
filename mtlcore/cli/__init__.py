"""The `mtlcore` command."""

import click

from mtlcore.cli.app import app
from mtlcore.cli.compare import compare
from mtlcore.cli.console import tolerate_narrow_consoles
from mtlcore.cli.fit import fit
from mtlcore.cli.inspect import inspect
from mtlcore.cli.predict import predict


@click.group(
    commands=[app, inspect, fit, predict, compare],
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
        context.invoke(app)
