"""`lpdsl plugins`: what is installed, and the start of a new plugin."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import click

from lpdsl.cli import console
from lpdsl.reports.layout import Line


@click.group(invoke_without_command=True, short_help="List builders, transforms, methods and commands.")
@click.pass_context
def plugins(ctx: click.Context) -> None:
    """List the builders, transforms, methods and commands, with their signatures and packages."""
    if ctx.invoked_subcommand is not None:
        return
    from lpdsl.plugin.registry import listing

    entries, faults = listing(getattr(ctx.find_root().command, "commands", ()))
    lines = []
    for kind, group in groupby(entries, lambda entry: entry.kind):
        lines += [Line(), Line(f"{kind.capitalize()}s", "heading")]
        for entry in group:
            lines += map(Line, console.wrapped(f"{entry.signature}  [{entry.package}]", 2, 4))
            lines += (Line(text, "faint") for text in console.wrapped(entry.summary, 6, 6))
    if faults:
        lines += [Line(), Line("Broken", "bad"), *(Line(f"  {fault}") for fault in faults)]
    console.say(lines[1:])


@plugins.command()
@click.argument("name")
def new(name: str) -> None:
    """Start an installable plugin, with a test, in the folder lpdsl-NAME."""
    from lpdsl.plugin.scaffold import new_plugin

    folder = new_plugin(name, Path())
    console.say([f"Made {folder}. To install it:", f"  pip install -e ./{folder.name}"])
