"""The tour on its map, and the learning curve of `neural_dp`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import lpdsl
from lpdsl import Array
from lpdsl_plugins.tsp.instance import Instance

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: More names than this would cover the map.
_NAMED = 60


def draw(instance: Instance, tour: Array, curve: Array | None, figure: Figure) -> None:
    if curve is None:
        axes = figure.add_subplot()
    else:
        panels = figure.subplot_mosaic("AB;AC" if figure.get_figwidth() > 6 else "AA;BC")
        axes = panels["A"]
        _learning(panels["B"], panels["C"], curve)
    (_legs if instance.city_map is None else _map)(axes, instance, tour)
    cities = "1 city" if instance.size == 1 else f"{instance.size:,} cities"
    length = instance.length(tour)
    digits = f"{length:.6g}" if abs(length) < 10_000 else f"{length:,.2f}".rstrip("0").rstrip(".")
    axes.set_title(f"A tour of {cities}, of length {digits}", size="medium")


def _names(instance: Instance, tour: Array) -> list[str]:
    return [lpdsl.printable(str(label))[:24] for label in instance.cities.labels(tour)[0]]


def _map(axes: Axes, instance: Instance, tour: Array) -> None:
    assert instance.city_map is not None
    x, y = instance.city_map.positions[np.append(tour, tour[0])].T
    if instance.city_map.on_globe:
        # The map is cut at its widest gap between longitudes, which need not be the date line.
        around = np.sort(x % 360)
        west = around[(np.diff(around, append=around[0] + 360).argmax() + 1) % len(around)]
        x = (x - west + 1e-9) % 360 + west
        axes.xaxis.set_major_formatter(lambda degrees, _: f"{(degrees + 180) % 360 - 180:.6g}")
        axes.set(xlabel="longitude", ylabel="latitude")
    stretch = 1 / max(np.cos(np.radians(y.mean())), 0.2) if instance.city_map.on_globe else 1
    axes.set_aspect(stretch, adjustable="datalim")
    few = instance.size <= _NAMED
    axes.plot(x, y, "-o", linewidth=1.2 if few else 0.7, markersize=4 if few else 25 / instance.size**0.5)
    axes.plot(x[0], y[0], "s", color="C3", markersize=6, label="start")
    if few and instance.size > 2:
        # An arrow on the first leg tells which way round the tour goes.
        middle = (x[0] + x[1]) / 2, (y[0] + y[1]) / 2
        style = {"arrowstyle": "-|>", "color": "C3", "mutation_scale": 22, "linewidth": 0}
        axes.annotate("", middle, (x[0], y[0]), arrowprops=style)
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower right", frameon=False)
    axes.margins(0.08)
    if few:
        for name, *place in zip(_names(instance, tour), x, y, strict=False):
            axes.annotate(
                name, (place[0], place[1]), (3, 3), textcoords="offset points", size=9, parse_math=False
            )


def _legs(axes: Axes, instance: Instance, tour: Array) -> None:
    """With no map, the length of each leg in turn."""
    lengths = instance.between(tour, np.roll(tour, -1))
    if instance.size > _NAMED // 2:
        axes.stairs(lengths, np.arange(len(tour) + 1) + 0.5, fill=True)
        axes.set(xlabel="position in the tour", ylabel="length of the leg")
        return
    names = _names(instance, tour)
    legs = [f"{tail} → {head}" for tail, head in zip(names, names[1:] + names[:1], strict=True)]
    axes.bar_label(axes.barh(np.arange(len(tour)), lengths), padding=3, size=9)
    axes.margins(x=0.15)
    axes.set_yticks(np.arange(len(tour)), legs, size=9, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("length of the leg")


def _learning(top: Axes, bottom: Axes, curve: Array) -> None:
    iterations, losses, followed, best = curve.T
    top.plot(iterations, followed, linewidth=0.7, label="following the network")
    top.step(iterations, best, where="post", label="best so far")
    top.set(title="Learning", ylabel="length")
    top.legend()
    bottom.plot(iterations, losses, linewidth=0.7)
    bottom.set(
        xlabel="iteration", ylabel="squared residual", yscale="log" if (losses > 0).any() else "linear"
    )
