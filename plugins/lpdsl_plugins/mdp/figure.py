"""Values beside the policy: as a map where states are cells of a grid, over time, or state by state."""

from __future__ import annotations

import re
import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.process import Process

#: A label that holds two whole numbers, such as "3,4" or "r3c4", is a row and a column.
_CELL = re.compile(r"\D*(\d{1,6})\D+(\d{1,6})\D*")
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_COMPASS = {"north": "↑", "south": "↓", "west": "←", "east": "→"}
#: Up to this many states are named, and up to this many cells get arrows.
_NAMED_STATES, _MARKED_CELLS = 40, 900
_LEGEND = 10
#: The cells to a side in which there is room for two characters.
_WRITTEN_SIDE = 15
#: In a figure of fewer inches across, the policy goes under the values.
_NARROW = 6


class _Actions(NamedTuple):
    """The actions in use."""

    names: list[str]
    colours: Floats
    #: The action of each choice; anything for one that is never taken.
    numbers: Ints


def draw(process: Process, title: str, values: Floats, shares: Floats, figure: Figure) -> None:
    """`values` and `shares` have a row for each step."""
    is_narrow = figure.get_figwidth() < _NARROW
    figure.set_figheight(6.4 if is_narrow else 4)
    figure.set_layout_engine("constrained")
    left, right = figure.subplots(2, 1) if is_narrow else figure.subplots(1, 2)
    left.set_title(textwrap.fill(title, 34))
    right.set_title("Policy")
    actions, labels = _actions(process, shares), process.states.labels()[0]
    order = np.argsort(labels) if labels.dtype.kind == "i" else np.arange(len(labels))
    # A random choice is drawn as the blend of its actions' colours, and a terminal state is blank.
    colours = np.ones((*values.shape, 3))
    for channel, tint in enumerate(actions.colours[actions.numbers].T):
        colours[:, : process.size, channel] = np.add.reduceat(shares * tint, process.first[:-1], axis=1)
    colours, has_gaps = colours.clip(0, 1), False
    if len(values) > 1:
        extent = (0.5, len(values) + 0.5, -0.5, len(order) - 0.5)
        style: dict[str, Any] = {"aspect": "auto", "origin": "lower", "extent": extent}
        figure.colorbar(left.imshow(values[:, order].T, interpolation="nearest", **style))
        right.imshow(colours[:, order].swapaxes(0, 1), interpolation="nearest", **style)
        if max(values.shape) <= _WRITTEN_SIDE and max(map(len, actions.names)) <= 2:
            for step, own in enumerate(shares):
                for state, choice in enumerate(process.greedy(own).tolist()):
                    name, place = actions.names[actions.numbers[choice]], np.argsort(order)[state]
                    _write(right, step + 1, place, name, colours[step, state])
        for axes in (left, right):
            axes.set_xlabel("step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            _name_states(axes.yaxis, process, labels[order])
    elif (cells := _cells(labels)) is not None:
        has_gaps = _draw_map(left, right, cells, values[0], colours[0])
        if len(labels) <= _MARKED_CELLS:
            _mark(right, process, cells, shares[0], actions)
    else:
        if len(order) <= _NAMED_STATES:
            left.bar(np.arange(len(order)), values[0, order], color="0.45")
            _stack(right, process, np.argsort(order), shares[0], actions)
        else:
            left.plot(values[0, order])
            right.imshow(colours[:, order], aspect="auto", interpolation="nearest")
            right.set_yticks([])
        for axes in (left, right):
            _name_states(axes.xaxis, process, labels[order])
            axes.tick_params(axis="x", labelrotation=0 if labels.dtype.kind == "i" or len(order) < 6 else 90)
    listed = np.unique(np.linspace(0, len(actions.names) - 1, _WRITTEN_SIDE).round().astype(int))
    patches = [Patch(color=tuple(actions.colours[number])) for number in listed]
    names = [actions.names[number] for number in listed]
    if process.size < len(labels):
        patches, names = [*patches, Patch(facecolor="white", edgecolor="0.5")], [*names, "terminal"]
    if has_gaps:
        patches, names = [*patches, Patch(color="0.25")], [*names, "no state"]
    title = _text(process.choices.names[1])
    columns = max(1, int(figure.get_figwidth() / (0.1 * max(map(len, names)) + 0.7)))
    figure.legend(patches, names, title=title, loc="outside lower right", ncols=columns, frameon=False)


def _text(label: object) -> str:
    """A label as plain text: Matplotlib reads dollars as mathematics."""
    text = lpdsl.printable(str(label))
    return (text if len(text) <= 24 else text[:23] + "…").replace("$", r"\$")


def _actions(process: Process, shares: Floats) -> _Actions:
    codes = process.choices.codes()[1]
    used = np.unique(codes[shares.any(axis=0)])
    labels = process.choices.words.decode(used)
    if labels.dtype.kind == "i" or len(used) > _LEGEND:
        colours = colormaps["plasma"](np.linspace(0.1, 0.9, len(used)))
    else:
        colours = colormaps["tab10"](np.arange(len(used)))
    numbers = np.minimum(np.searchsorted(used, codes), len(used) - 1)
    return _Actions([_text(label) for label in labels], colours[:, :3], numbers)


def _name_states(axis: Any, process: Process, labels: Any) -> None:
    stride = (
        1 if len(labels) <= (20 if labels.dtype.kind == "i" else _NAMED_STATES) else -(-len(labels) // 11)
    )
    axis.set_ticks(np.arange(0, len(labels), stride), [_text(label) for label in labels[::stride]])
    axis.set_label_text(_text(process.states.names[0]))


def _cells(labels: Any) -> Ints | None:
    """The row and column of each state, or -1, if nearly all are distinct cells of a grid that they fill."""
    if labels.dtype.kind == "i":
        return None
    matches = [_CELL.fullmatch(str(label)) for label in labels]
    cells = np.array([(int(match[1]), int(match[2])) if match else (-1, -1) for match in matches])
    placed = cells[cells[:, 0] >= 0]
    if len(placed) < max(4, 0.8 * len(cells)) or len(np.unique(placed, axis=0)) < len(placed):
        return None
    return cells if np.prod(np.ptp(placed, axis=0) + 1) <= 10 * len(placed) else None


def _draw_map(left: Axes, right: Axes, cells: Ints, values: Floats, colours: Floats) -> bool:
    """Returns whether the map has cells that are no state."""
    placed = cells[:, 0] >= 0
    low, high = cells[placed].min(axis=0), cells[placed].max(axis=0)
    where = tuple((cells[placed] - low).T)
    heights, tints = np.full(high - low + 1, np.nan), np.full((*(high - low + 1), 3), 0.25)
    heights[where], tints[where] = values[placed], colours[placed]
    extent = (low[1] - 0.5, high[1] + 0.5, high[0] + 0.5, low[0] - 0.5)
    shades = colormaps["viridis"].with_extremes(bad="0.25")
    image = left.imshow(heights, shades, extent=extent, interpolation="nearest")
    left.figure.colorbar(image, shrink=0.6)
    texts = [f"{value:.0f}" if np.abs(values).max() >= 10 else f"{value:.2g}" for value in values[placed]]
    if heights.shape[1] * max(map(len, texts)) <= 2 * _WRITTEN_SIDE and len(heights) <= _WRITTEN_SIDE:
        tones = np.asarray(image.to_rgba(values[placed]))
        for (row, column), text, tone in zip(cells[placed], texts, tones, strict=True):
            _write(left, column, row, "0" if text == "-0" else text, tone)
    right.imshow(tints, extent=extent, interpolation="nearest")
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return bool(np.isnan(heights).any())


def _write(axes: Axes, x: float, y: float, text: str, background: Floats) -> None:
    ink = "white" if background[:3] @ (0.3, 0.59, 0.11) < 0.5 else "black"
    axes.text(x, y, text, ha="center", va="center", color=ink, size=8.5, in_layout=False)


def _mark(axes: Axes, process: Process, cells: Ints, shares: Floats, actions: _Actions) -> None:
    """An arrow in each cell whose likeliest action is a direction."""
    size = min(16, 150 / (np.ptp(cells[cells[:, 0] >= 0], axis=0).max() + 1))
    for (row, column), choice in zip(cells, process.greedy(shares), strict=False):
        arrow = (_ARROWS | _COMPASS).get(actions.names[actions.numbers[choice]].casefold())
        if arrow and row >= 0:
            axes.text(column, row, arrow, ha="center", va="center", color="white", size=size)


def _stack(axes: Axes, process: Process, places: Ints, shares: Floats, actions: _Actions) -> None:
    used = np.flatnonzero(shares)
    # Each state's shares add up to 1, so the running total starts afresh at each whole number.
    bottoms = np.cumsum(shares[used]) - shares[used] - process.owner[used]
    colours = actions.colours[actions.numbers[used]]
    axes.bar(places[process.owner[used]], shares[used], bottom=bottoms, color=colours)
    axes.set(xlim=(-0.6, len(places) - 0.4), ylim=(0, 1), ylabel="probability")
