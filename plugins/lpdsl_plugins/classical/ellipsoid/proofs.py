"""Turns where the ellipsoid ended into a proof.

The ellipsoid speaks only of the cube that it started from. Each proof here holds everywhere, and each is a
way of writing a vector as a non-negative combination of the rows' normals (Farkas's lemma).
"""

from __future__ import annotations

from bisect import bisect_left

import numpy as np
from scipy.optimize import nnls

from lpdsl import Bools, Floats, Options
from lpdsl_plugins.classical.ellipsoid.region import Region, noise_at

#: The share of its terms by which a combination may miss its target.
_EXACT = 1e-13


def _combination(vectors: Floats, target: Floats) -> tuple[Floats, Floats | None]:
    """Non-negative weights that bring the vectors closest to a target, and what is missing, if anything."""
    weights = np.zeros(len(vectors))
    if vectors.size:
        weights = nnls(vectors.T, target, maxiter=100 * sum(vectors.shape))[0]
    missing = target - weights @ vectors
    return weights, missing if np.linalg.norm(missing) > _EXACT * (1 + weights.sum()) else None


def multipliers_at(region: Region, point: Floats) -> Floats | None:
    """Multipliers that bound the objective, on rows as near to the point as can be."""
    order = np.argsort(region.limits - region.normals @ point)

    def suffice(count: int) -> bool:
        return _combination(region.normals[order[:count]], -region.cost)[1] is None

    nearest = order[: bisect_left(range(len(order)), True, key=suffice)]
    weights, missing = _combination(region.normals[nearest], -region.cost)
    if missing is not None:
        return None
    multipliers = np.zeros(len(order))
    multipliers[nearest] = np.where(weights > _EXACT * weights.max(initial=0), weights, 0)
    return multipliers


def rounded(region: Region, point: Floats, tight: Bools, options: Options) -> Floats:
    """A point nearby that lies on the `tight` rows, and on any other that it would violate."""
    tight = tight.copy()
    for _ in range(len(tight) + 1):
        moved = point
        for _refinement in range(2):
            gaps = region.limits[tight] - region.normals[tight] @ moved
            moved = moved + np.linalg.lstsq(region.normals[tight], gaps, rcond=1e-11)[0]
        excess = np.where(tight, 0, region.normals @ moved - region.limits)
        if excess.max(initial=0) <= noise_at(moved) or options.overtime.should_stop():
            break
        tight[excess.argmax()] = True
    return moved


def ray_of(region: Region) -> Floats | None:
    """A direction that improves the objective and that no known row blocks."""
    missing = _combination(region.normals, -region.cost)[1]
    if missing is None:
        return None
    ray = missing / np.linalg.norm(missing)
    # A short remainder is mostly rounding, so it is put back on the rows that it runs along.
    along = region.normals[region.normals @ ray > -_EXACT]
    ray = ray - np.linalg.lstsq(along, along @ ray, rcond=1e-11)[0]
    blocked = (region.normals @ ray).max(initial=0) > _EXACT
    return None if blocked or region.cost @ ray > -1e3 * _EXACT else ray


def is_empty(region: Region, radius: float) -> bool:
    """Whether some combination of rows reads 0 ≤ -1, with a margin that rounding cannot explain."""
    limits = (region.limits + region.give) / region.typical
    rows = np.column_stack([region.normals, limits])
    lengths = np.linalg.norm(rows, axis=1)
    weights = _combination(rows / lengths[:, None], np.append(np.zeros(region.dimension), -1.0))[0] / lengths
    left = float(np.linalg.norm(weights @ region.normals))
    return bool(left <= _EXACT * weights.sum() and left * radius < -region.typical * (weights @ limits))
