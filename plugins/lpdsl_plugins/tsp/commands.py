"""`lpdsl tsp`: between models, TSPLIB files and `.tour` files."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import click

import lpdsl
from lpdsl import ModelError


@click.group("tsp")
def group() -> None:
    """Solve TSPLIB files, and write and measure .tour files."""


@group.command(short_help="Solve a TSPLIB file or a model, and print its tour.")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write this .tour file."
)
@click.option("--method", metavar="CALL", help="Such as local_search. By default the tour is proved.")
@click.option("--time-limit", type=click.FloatRange(0), metavar="S", help="Stop with the best tour so far.")
def solve(file: Path, output: Path | None, method: str | None, time_limit: float | None) -> None:
    """Solve a TSPLIB file, or a .lpm model with one tour, and print the tour in TSPLIB's format."""
    from lpdsl_plugins.tsp.block import Tour
    from lpdsl_plugins.tsp.tsplib import tour_text

    if output is not None:
        if output.suffix.lower() != ".tour" or not output.parent.is_dir():
            raise click.BadParameter("it must be a .tour file in a folder that exists", param_hint="--output")
        if output.resolve() == file.resolve():
            raise click.BadParameter("it is the file to be solved", param_hint="--output")
    if file.suffix.lower() == ".lpm":
        problem = lpdsl.compile(file)
    else:
        problem = lpdsl.compile(text=f"use trip = tsp({json.dumps(str(file), ensure_ascii=False)})")
    tours = [(placed.name, placed.block) for placed in problem.blocks if isinstance(placed.block, Tour)]
    if len(tours) != 1:
        raise ModelError(f"a .tour file holds one tour, but {file.name} has {len(tours)}")
    ((name, block),) = tours
    result = lpdsl.solve(problem, method=method, time_limit=time_limit)
    for note in result.notes:
        click.echo(note, err=True)
    if not result.has_solution:
        click.echo(f"there is no tour to write: the status is {result.status}", err=True)
        sys.exit(lpdsl.EXIT_CODES[result.status])
    cities = block.instance.cities
    order = cities.locate(lpdsl.Index.of(result[f"{name}.tour"].values())) + 1
    summary = f"length {float(result[f'{name}.length']):.15g}, {result.status}"
    text = tour_text(order.tolist(), file.stem, summary)
    if output is None:
        click.echo(text, nl=False)
    else:
        with lpdsl.replacing(output) as temporary:
            temporary.write_text(text, "utf-8")
        click.echo(summary)


@group.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("tour", type=click.Path(path_type=Path))
def length(file: Path, tour: Path) -> None:
    """Print the length of a .tour file's tour in a TSPLIB file."""
    import numpy as np

    from lpdsl_plugins.tsp.tsplib import read_tour, read_tsplib

    instance, order = read_tsplib(file), np.array(read_tour(tour), np.int64) - 1
    if len(order) != instance.size:
        raise ModelError(f"{tour.name} has {len(order):,} cities, but {file.name} has {instance.size:,}")
    if not instance.allows(order):
        raise ModelError(f"{tour.name} misses a fixed edge of {file.name}, or takes an edge that it lacks")
    click.echo(f"{instance.length(order):.15g}")
