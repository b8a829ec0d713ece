"""The pictures of a result: those that the model asks for, its blocks' figures, and automatic charts."""

from __future__ import annotations

import dataclasses
import warnings
from typing import TYPE_CHECKING, NamedTuple

from lpdsl.blocks.answers import figures
from lpdsl.core.block import Drawing
from lpdsl.core.charts import Layer
from lpdsl.core.errors import ModelError, ModelWarning
from lpdsl.explain.noise import denoised
from lpdsl.reports.page.automatic import automatic_chart
from lpdsl.reports.page.charts import Chart
from lpdsl.reports.page.grids import Grid
from lpdsl.reports.page.headings import set_heading
from lpdsl.reports.page.pictures import BESIDE, NARROW, WIDE, Svg, as_svg, stacked
from lpdsl.reports.page.tables import displayed_tables

if TYPE_CHECKING:
    from lpdsl.reports.result import Result

_MOST_PANELS = 4


class Picture(NamedTuple):
    """A chart or a block's figure, ready for a page. Without a drawing, `note` says why there is none."""

    title: str
    drawing: Drawing | None
    note: str = ""
    #: A grid that is small enough to be a table, which a page shows in place of the drawing.
    grid: Grid | None = None

    @classmethod
    def of(cls, chart: Chart) -> Picture:
        if not chart.layers:
            return cls(chart.title, None, chart.note or "There is nothing to draw.")
        grid = chart.grid
        return cls(chart.title, chart.draw, chart.note, grid if grid and grid.is_small else None)

    def images(self, is_wide: bool, salt: str) -> list[Svg]:
        """A wide picture is drawn again for a phone, where shrinking it would make its text unreadable."""
        if self.drawing is None or self.grid:
            return []
        return [as_svg(self.drawing, width, salt) for width in ((WIDE, NARROW) if is_wide else (BESIDE,))]


def leading_pictures(result: Result) -> tuple[list[Picture], set[str]]:
    """The model's own charts and its blocks' figures, and the names of what they show."""
    problem, solution = result.problem, result.solution
    if not result.has_solution or problem is None or solution is None:
        return [], set()
    drawings = figures(problem, solution)
    names = {*drawings, *(name for request in problem.charts for name in request.names)}
    charts = map(Picture.of, _requested(result)) if problem.charts else ()
    return [*charts, *(Picture(name, drawing) for name, drawing in drawings.items())], names


def _requested(result: Result) -> list[Chart]:
    problem = result.problem
    assert problem is not None and result.solution is not None
    solution = dataclasses.replace(
        denoised(problem, result.solution), figures=lambda name, field: getattr(result, field)(name)
    )
    layers: dict[str, list[Layer]] = {}
    notes: dict[str, str] = {}
    for request in problem.charts:
        drawn = layers.setdefault(request.title, [])
        try:
            layer = request.layer_at(solution)
        except ModelError as error:
            # A chart that cannot be worked out must not cost the user the rest of the report.
            message = f"this chart has no value at this solution: {error.message}"
            warnings.warn(ModelWarning(message, error.span or request.span, *error.notes), stacklevel=2)
            notes[request.title] = f"The chart on line {request.span.line} is not drawn: {error.message}."
            continue
        if all(len(channel.cells) for channel in layer.channels.values()):
            named = {
                name: channel._replace(heading=set_heading(problem, channel.heading, channel.values))
                for name, channel in layer.channels.items()
                if channel.places is not None or channel.values.dtype.kind == "i"
            }
            drawn.append(Layer(layer.kind, {**layer.channels, **named}))
    return [Chart(title, drawn, notes.get(title, "")) for title, drawn in layers.items()]


def picture(result: Result, kind: str) -> bytes:
    """The model's charts and its blocks' figures; for a model without any, charts of its first variables."""
    pictures = [found for found in leading_pictures(result)[0] if found.drawing]
    if not pictures and result.has_solution:
        variables = [table for table in displayed_tables(result) if table.kind == "variables"]
        pictures = [Picture.of(chart) for chart in map(automatic_chart, variables) if chart][:_MOST_PANELS]
    if not pictures:
        cause = (
            "no block has a figure, and no variable suits a chart"
            if result.has_solution
            else "there is no solution"
        )
        raise ModelError(f"there is nothing to draw: {cause}")
    return as_file(pictures, kind)


def as_file(pictures: list[Picture], kind: str) -> bytes:
    titled = [(f"{p.title}: {p.note}" if p.note else p.title, p.drawing) for p in pictures if p.drawing]
    return stacked(titled, kind)
