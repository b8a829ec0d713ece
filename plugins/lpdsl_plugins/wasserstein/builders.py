"""Checks the builders' arguments and makes their blocks."""

from __future__ import annotations

import math
from pathlib import Path

import lpdsl
from lpdsl_plugins.wasserstein.clouds import Cloud, cloud_of, matrix_cost, point_cost
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.fixed import Barycenter
from lpdsl_plugins.wasserstein.free import FreeBarycenter
from lpdsl_plugins.wasserstein.images import image_cloud
from lpdsl_plugins.wasserstein.mixture import image_mixture, table_mixture, weights_for
from lpdsl_plugins.wasserstein.transport import Wasserstein


def _cost(a: Cloud, b: Cloud, p: float, given: lpdsl.Values | None, arguments: tuple[str, str]) -> Cost:
    if not 0 < p < math.inf:
        raise lpdsl.ModelError(f"`p` must be positive and finite, not {p:g}")
    if given is None:
        return point_cost(a, b, p, arguments)
    if p not in (1, 2):
        raise lpdsl.ModelError("`p` has no effect beside `cost`", None, "raise the param itself to the power")
    return matrix_cost(given, a.keys, b.keys)


def build_wasserstein(
    a: lpdsl.Table | lpdsl.Index | Path,
    b: lpdsl.Table | lpdsl.Index | Path,
    p: float,
    cost: lpdsl.Values | None,
    mass: float,
    ink: str,
) -> Wasserstein:
    if not 0 < mass <= 1:
        raise lpdsl.ModelError(f"`mass` is the share to move, above 0 and at most 1, not {mass:g}")
    first, second = (
        image_cloud(source, name, ink) if isinstance(source, Path) else cloud_of(source, name, cost is None)
        for source, name in ((a, "a"), (b, "b"))
    )
    return Wasserstein(first, second, _cost(first, second, p, cost, ("a", "b")), mass)


def build_barycenter(
    masses: lpdsl.Table | list[Path],
    support: lpdsl.Table | lpdsl.Index | None,
    weights: lpdsl.Values | list[float] | None,
    p: float,
    cost: lpdsl.Values | None,
    ink: str,
) -> Barycenter | FreeBarycenter:
    points = None if support is None else cloud_of(support, "support", cost is None)
    if isinstance(masses, list):
        mixture = image_mixture(masses, ink)
        points = points or mixture.cloud
    elif points is None and cost is not None:
        raise lpdsl.ModelError("`cost` needs a `support`, whose pairs of points it prices")
    else:
        mixture = table_mixture(masses, points, cost is None)
    shares = weights_for(mixture.names, weights)
    if points is not None:
        return Barycenter(
            mixture, shares, points, _cost(points, mixture.cloud, p, cost, ("support", "masses"))
        )
    if not mixture.cloud.axes:
        hint = "give it numeric columns such as x and y, or give `support`"
        raise lpdsl.ModelError("`masses` has no coordinates", None, hint)
    _cost(mixture.cloud, mixture.cloud, p, None, ("masses", "masses"))
    if p < 1:
        raise lpdsl.ModelError(f"on a free support, `p` must be at least 1, not {p:g}")
    return FreeBarycenter(mixture, shares, p)
