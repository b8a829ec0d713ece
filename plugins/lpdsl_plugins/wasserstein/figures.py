"""The plan, and a barycenter beside its inputs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.wasserstein.clouds import Cloud
from lpdsl_plugins.wasserstein.costs import Cost, PointCost
from lpdsl_plugins.wasserstein.mixture import Mixture
from lpdsl_plugins.wasserstein.plans import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY = "#2a6fb0", "#d9730d", "#555555"
_MAX_ARCS, _MAX_INPUTS, _MAX_LABELS = 3000, 11, 25


def _sizes(weights: Floats) -> Floats:
    """Marker areas in proportion to mass, smaller in a crowd."""
    sizes: Floats = weights / (weights.max(initial=0) or 1)
    return sizes * min(160, max(5, 5000 / max(sizes.sum(), 1)))


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def _names(cloud: Cloud) -> list[str]:
    return [lpdsl.printable(", ".join(map(str, key))) for key in zip(*cloud.keys.labels(), strict=True)]


def draw_plan(a: Cloud, b: Cloud, cost: Cost, plan: Plan, figure: Figure) -> None:
    axes, title = figure.add_subplot(), "Transport plan"
    if len(plan.amounts) > _MAX_ARCS:
        title += f" ({_MAX_ARCS:,} of its {len(plan.amounts):,} moves)"
        # A sample by mass keeps the whole plan in view, where the largest moves might all lie in one corner.
        marks = np.random.default_rng(0).exponential(size=len(plan.amounts)) / np.maximum(
            plan.amounts, 1e-200
        )
        plan = plan.only(np.argpartition(marks, _MAX_ARCS)[:_MAX_ARCS])
    axes.set_title(title)
    if isinstance(cost, PointCost) and cost.x.shape[1] > 1:
        _draw_moves(axes, a, b, cost, plan)
    elif isinstance(cost, PointCost):
        axes.scatter(cost.x[plan.rows, 0], cost.y[plan.columns, 0], _sizes(plan.amounts), _BLUE, linewidths=0)
        _label(axes, f"from {next(iter(a.axes))}", f"to {next(iter(b.axes))}")
    else:
        axes.scatter(
            plan.columns + 1, plan.rows + 1, 2 * _sizes(plan.amounts), _BLUE, marker="s", linewidths=0
        )
        axes.set(xlim=(0.5, b.keys.size + 0.5), ylim=(a.keys.size + 0.5, 0.5))
        for axis, cloud in ((axes.yaxis, a), (axes.xaxis, b)):
            if cloud.keys.size <= _MAX_LABELS:
                axis.set_ticks(np.arange(cloud.keys.size) + 1, _names(cloud), parse_math=False)
        _label(axes, "to", "from")


def _draw_moves(axes: Axes, a: Cloud, b: Cloud, cost: PointCost, plan: Plan) -> None:
    from matplotlib.collections import LineCollection

    crowd = min(1.0, max(0.15, 8 / math.sqrt(len(plan.amounts) or 1)))
    segments = np.stack([cost.x[plan.rows, :2], cost.y[plan.columns, :2]], axis=1)
    widths = 3 * crowd * plan.amounts / (plan.amounts.max(initial=0) or 1)
    axes.add_collection(LineCollection(list(segments), linewidths=widths, colors=_GREY, alpha=0.6, zorder=1))
    for cloud, points, colour, marker, name in (
        (a, cost.x, _BLUE, "o", "from"),
        (b, cost.y, _ORANGE, "s", "to"),
    ):
        x, y = points[cloud.weights > 0, :2].T
        axes.scatter(
            x, y, _sizes(cloud.weights[cloud.weights > 0]), colour, marker=marker, linewidths=0, label=name
        )
        for text, point in zip(_names(cloud), points, strict=True) if len(points) <= _MAX_LABELS else ():
            # A source and a target may lie at one place, so one is named above it and the other below.
            offset = (0, 9 if name == "from" else -16)
            axes.annotate(
                text, tuple(point[:2]), offset, textcoords="offset points", ha="center", parse_math=False
            )
    axes.set_aspect("equal", "datalim")
    axes.update_datalim(axes.dataLim.expanded(1.2, 1.2).get_points())
    axes.autoscale_view()
    axes.yaxis.set_inverted(a.picture is not None)
    _label(axes, *list(a.axes)[:2])
    axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)


def draw_barycenter(mixture: Mixture, weights: Floats, centre: Cloud, figure: Figure) -> None:
    panels = []
    for k in np.sort(np.argsort(-weights, kind="stable")[:_MAX_INPUTS]).tolist():
        masses = np.zeros(mixture.cloud.keys.size)
        masses[mixture.members[k]] = mixture.shares[k]
        title = f"{mixture.names.key(k)} ({weights[k]:.0%})"
        panels.append((title, mixture.cloud._replace(weights=masses), _BLUE, "Blues"))
    panels.append(("barycenter", centre, _ORANGE, "Oranges"))
    width = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3 if len(panels) < 10 else 4
    first = None
    for number, (title, cloud, colour, shades) in enumerate(panels, 1):
        axes = figure.add_subplot(-(-len(panels) // width), width, number, sharex=first, sharey=first)
        first = first or axes
        axes.set_title(title, parse_math=False)
        _draw_cloud(axes, cloud, colour, shades)
        axes.label_outer()


def _draw_cloud(axes: Axes, cloud: Cloud, colour: str, shades: str) -> None:
    kept, coordinates = cloud.weights > 0, list(cloud.axes.values())
    if cloud.picture is not None:
        height, width = cloud.picture
        extent = (0.5, width + 0.5, height + 0.5, 0.5)
        axes.imshow(cloud.weights.reshape(height, width), cmap=shades, vmin=0, extent=extent)
    elif len(coordinates) > 1:
        axes.scatter(
            coordinates[0][kept], coordinates[1][kept], _sizes(cloud.weights[kept]) / 3, colour, linewidths=0
        )
        axes.set_aspect("equal")
        _label(axes, *list(cloud.axes)[:2])
    else:
        places = coordinates[0] if coordinates else np.arange(len(kept)) + 1
        axes.vlines(places[kept], 0, cloud.weights[kept], colour, linewidth=max(1, min(8, 100 / len(kept))))
        _label(axes, next(iter(cloud.axes), "point"), "mass")
        if not coordinates and len(kept) <= _MAX_LABELS:
            axes.set_xticks(places, _names(cloud), parse_math=False, rotation=90)
