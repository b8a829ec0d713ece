"""`lpdsl projection learn` and `lpdsl projection evaluate`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import lpdsl

_FILE = click.Path(path_type=Path, readable=False)


def _shared(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option(
            "--time-limit", type=click.FloatRange(0), metavar="S", help="Use what is solved by then."
        ),
        click.option(
            "--data", multiple=True, metavar="NAME=FILE", help="Read a table, param or set from a file."
        ),
        click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a param or set."),
        click.argument("scenarios", type=_FILE),
        click.argument("model", type=_FILE),
    ):
        command = decorate(command)
    return command


def _given(settings: Sequence[str], data: Sequence[str]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for option, texts in (("--set", settings), ("--data", data)):
        for text in texts:
            name, _, value = map(str.strip, text.partition("="))
            if not (name and value) or name in given:
                raise click.BadParameter(
                    f"write NAME=..., once for each name, not {text!r}", param_hint=option
                )
            given[name] = lpdsl.Setting(value) if option == "--set" else Path(value).expanduser()
    return given


@contextmanager
def _progress() -> Iterator[Callable[[lpdsl.Progress], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("solving") as status:
        yield lambda progress: status.update(Text(progress.note)) if progress.note else None


@click.group("projection")
def group() -> None:
    """Learn from past scenarios how to solve similar LPs faster."""


@group.command()
@_shared
@click.option("--output", type=_FILE, required=True, metavar="FILE", help="Where to save the projection.")
@click.option(
    "--learner",
    type=click.Choice(["support", "pca", "sga", "random"]),
    default="support",
    help="support, the default, is exact; the others trade quality for speed.",
)
@click.option(
    "-k", type=click.IntRange(1), metavar="K", help="The most variables that the small LP may have."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For random and sga.")
@click.option(
    "--rate", type=click.FloatRange(0, min_open=True), default=0.01, metavar="R", help="The step of sga."
)
@click.option(
    "--epochs", type=click.IntRange(1), default=1, metavar="N", help="Passes of sga over SCENARIOS."
)
def learn(
    model: Path, scenarios: Path, settings: Sequence[str], data: Sequence[str], output: Path, **choices: Any
) -> None:
    """Solve MODEL for each row of SCENARIOS, and save what the optima have in common."""
    from lpdsl_plugins.projection import learning, storage

    storage.check_target(output)
    with _progress() as progress:
        learned = learning.learn(model, scenarios, data=_given(settings, data), progress=progress, **choices)
    learned.save(output)
    click.echo(f"wrote {str(output)!r}: {learned}")
    for note in learned.notes:
        click.echo(note)


@group.command()
@_shared
@click.argument("file", type=_FILE)
@click.option(
    "-k", type=click.IntRange(1), multiple=True, metavar="K", help="A k to try; by default, a range."
)
@click.option(
    "--figure", type=_FILE, metavar="FILE", help="Draw quality and time against k: .png, .svg or .pdf."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(
    model: Path,
    scenarios: Path,
    file: Path,
    settings: Sequence[str],
    data: Sequence[str],
    figure: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Measure the quality and speed of the projection in FILE, on SCENARIOS that it was not learned from."""
    from lpdsl_plugins.projection import evaluation
    from lpdsl_plugins.projection.figure import check_figure_path

    given = _given(settings, data)
    if figure is not None:
        check_figure_path(figure)
        if figure.exists():
            problems = lpdsl.compile_each(model, scenarios, given)
            inputs = {file, scenarios, *(Path(name) for _, problem in problems for name in problem.inputs)}
            if any(path.exists() and figure.samefile(path) for path in inputs):
                raise lpdsl.ModelError(f"cannot write {figure}: the model reads it")
    with _progress() as progress:
        result = evaluation.evaluate(model, scenarios, file, data=given, progress=progress, **choices)
    click.echo(result.to_json() if as_json else str(result))
    if figure is not None:
        result.save_figure(figure)
