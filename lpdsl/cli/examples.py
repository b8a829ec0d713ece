"""`lpdsl examples`: the bundled models. Each is `NAME.lpm`, with its data in files named `NAME-*`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from lpdsl.cli import console
from lpdsl.core.errors import ModelError, did_you_mean
from lpdsl.reports.layout import Line, left, side_by_side


@click.command(short_help="List the bundled models, or copy one here.")
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the bundled models, or copy the model NAME and its data into the current folder."""
    models = {path.stem: path for path in sorted(_models_folder().glob("*.lpm"))}
    if name is None:
        summaries = [_summary(path) for path in models.values()]
        console.say(side_by_side([left(None, list(models)), summaries], ""))
        console.say(["", Line("`lpdsl examples NAME` copies one here, with its data.", "faint")])
        return
    name = name.removesuffix(".lpm")
    if name not in models:
        hint = did_you_mean(name, models) or "`lpdsl examples` lists them"
        raise ModelError(f"there is no example `{name}`", None, hint)
    files = {Path(source.name): source.read_bytes() for source in _files_of(models[name])}
    for target, content in files.items():
        if os.path.lexists(target) and not (target.is_file() and target.read_bytes() == content):
            hint = "rename it, or copy the example into another folder"
            raise ModelError(f"{target} is already here and differs from the example", None, hint)
    for target, content in files.items():
        if not target.exists():
            target.write_bytes(content)
    console.say([f"Copied {', '.join(map(str, files))}. Now run:", f"  lpdsl solve {name}.lpm"])


def _models_folder() -> Path:
    package = Path(__file__).parent.parent
    in_wheel = package / "models"
    return in_wheel if in_wheel.is_dir() else package.parent / "models"


def _summary(model: Path) -> str:
    first_line = model.read_text("utf-8").partition("\n")[0]
    return first_line.lstrip("# ") if first_line.startswith("#") else ""


def _files_of(model: Path) -> list[Path]:
    """The model, the files named after it, and any other that it mentions."""
    text = model.read_text("utf-8")
    others = (path for path in sorted(model.parent.iterdir()) if path.is_file() and path.suffix != ".lpm")
    return [model, *(p for p in others if p.name.startswith(f"{model.stem}-") or f'"{p.name}"' in text)]
