"""The `lpdsl` command. A command's module imports nothing heavy until the command runs."""

from __future__ import annotations

import os
import sys
import threading

import click

import lpdsl
from lpdsl.cli import examples, model, plugins, solve, sweep
from lpdsl.cli.app import App


@click.group(
    "lpdsl",
    cls=App,
    commands=[
        solve.solve,
        model.check,
        model.show,
        model.export,
        sweep.sweep,
        examples.examples,
        plugins.plugins,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Plugins add more commands; `lpdsl plugins` lists them.",
)
@click.version_option(lpdsl.__version__, message="%(prog)s %(version)s")
@click.option("--debug", is_flag=True, expose_value=False, help="Show the traceback of a fault.")
def main() -> None:
    """Solve optimization models that read like the mathematics.

    To start: lpdsl examples transport && lpdsl solve transport.lpm
    """


def run() -> None:
    """The program. Once the results are out, it does not wait for a solver that ignored a stop."""
    try:
        main(prog_name="lpdsl")
    except SystemExit as ending:
        if threading.active_count() > 1:
            from lpdsl.core.solution import SOLVER_THREAD

            if any(thread.name == SOLVER_THREAD for thread in threading.enumerate()):
                sys.stdout.flush()
                os._exit(int(ending.code or 0))
        raise
