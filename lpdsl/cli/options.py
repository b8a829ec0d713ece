"""The options that several commands share, and the step from them to a compiled model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import click

from lpdsl.cli import console

if TYPE_CHECKING:
    from lpdsl.api import Opened

Function = TypeVar("Function", bound=Callable[..., Any])
Pairs: TypeAlias = Mapping[str, str]


def _pairs(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> Pairs:
    pairs = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}")
        pairs[name] = value
    return pairs


def _solver_options(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    return {key: _typed(text) for key, text in _pairs(ctx, option, texts).items()}


def _typed(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _amount(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and (value < 0 or math.isnan(value)):
        raise click.BadParameter(f"it must be 0 or more, not {value:g}")
    return value


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


#: Gives a command `file`, `settings` and `data`, which `opened` takes.
model_options = _together(
    click.argument("file", type=click.Path(path_type=Path, readable=False)),
    click.option(
        "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="Set a param or set."
    ),
    click.option(
        "--data",
        multiple=True,
        metavar="NAME=FILE",
        callback=_pairs,
        help="Read a table, param or set from a file.",
    ),
)
transform_option = click.option(
    "--transform", multiple=True, metavar="CALL", help="Rewrite the problem first, such as `dual`."
)
#: Gives a command the arguments of `Plan.of` and of `make_options`, and `sensitivity`.
solver_options = _together(
    click.option("--method", metavar="CALL", help="The solve method, such as 'sinkhorn(epsilon=0.01)'."),
    transform_option,
    click.option("--solver", metavar="NAME", help="Solve through Pyomo, with any solver that it drives."),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_solver_options,
        help="An option for the solver.",
    ),
    click.option("--time-limit", type=float, callback=_amount, metavar="S", help="Stop after S seconds."),
    click.option(
        "--gap", type=float, callback=_amount, metavar="G", help="The relative gap to prove; by default 1e-6."
    ),
    click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="How many threads the solver may use."
    ),
    click.option("--sensitivity", is_flag=True, help="Add duals, reduced costs, slacks and their ranges."),
)
all_option = click.option("--all", "everything", is_flag=True, help="Print it all, however long.")


def _somewhere(ctx: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if path is not None and path.strip() in ("", "-"):
        raise click.BadParameter("name a file or folder; --json prints to standard output")
    return path


def output_option(text: str) -> Callable[[Function], Function]:
    kind = click.Path(readable=False)
    return click.option("--output", "-o", type=kind, callback=_somewhere, metavar="PATH", help=text)


def given_data(settings: Pairs, data: Pairs) -> dict[str, Any]:
    """`--set` and `--data`, as the compiler takes them."""
    if both := [name for name in settings if name in data]:
        raise click.UsageError(f"`{both[0]}` is given by both --set and --data")
    given: dict[str, Any] = {name: Path(path).expanduser() for name, path in data.items()}
    if settings:
        from lpdsl.compiler import Setting

        given |= {name: Setting(text) for name, text in settings.items()}
    return given


def opened(file: Path, settings: Pairs, data: Pairs) -> Opened:
    """Compiles the model and prints its warnings."""
    from lpdsl.api import open_model

    with console.results_only():
        model = open_model(file, given_data(settings, data))
    for warning in model.problem.warnings:
        console.complain("warning", str(warning))
    return model
