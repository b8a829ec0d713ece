"""The `lpdsl` command. A command's module imports nothing heavy until the command runs."""

from __future__ import annotations

import click

import lpdsl
from lpdsl.cli.app import App
from lpdsl.cli.examples import examples
from lpdsl.cli.model import check, export, show
from lpdsl.cli.plugins import plugins
from lpdsl.cli.solve import solve


@click.group(
    "lpdsl",
    cls=App,
    commands=[solve, check, show, export, examples, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Plugins add more commands; `lpdsl plugins` lists them.",
)
@click.version_option(lpdsl.__version__, message="%(prog)s %(version)s")
@click.option("--debug", is_flag=True, expose_value=False, help="Show the traceback of a fault.")
def main() -> None:
    """Solve optimization models that read like the mathematics.

    To start: lpdsl examples transport && lpdsl solve transport.lpm
    """
