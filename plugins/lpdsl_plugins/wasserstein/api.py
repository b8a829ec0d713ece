"""`solve`, `solve_points`, `pairwise` and `barycenter`: arrays in, arrays out. Points are numbered from 0."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.wasserstein.builders import barycenter_of, cost_between, transport_of
from lpdsl_plugins.wasserstein.clouds import Cloud, cloud_of, grid_of
from lpdsl_plugins.wasserstein.images import image_masses
from lpdsl_plugins.wasserstein.mixture import param_mixture
from lpdsl_plugins.wasserstein.pairs import fill_costs


class _Solved:
    def __init__(self, result: lpdsl.Result) -> None:
        #: The full result, in which the block is named `model`.
        self.result = result
        self.status, self.notes = result.status, result.notes
        #: Σ cost·plan, without any entropy or penalty. Like the arrays, it is `None` without a solution.
        self.cost = self._number("cost")

    def _array(self, name: str) -> Floats | None:
        return self.result[f"model.{name}"].to_numpy() if f"model.{name}" in self.result else None

    def _number(self, name: str) -> float | None:
        return None if (number := self._array(name)) is None else float(number)

    def __repr__(self) -> str:
        notes = f", notes={self.notes!r}" * bool(self.notes)
        return f"{type(self).__name__}(status={self.status!r}, cost={self.cost!r}{notes})"


class TransportResult(_Solved):
    """The best plan between n sources and m targets."""

    @property
    def distance(self) -> float | None:
        """The p-th root of the cost, between points. Unbalanced transport has none."""
        return self._number("distance")

    @property
    def regularized_cost(self) -> float | None:
        """The cost with the entropy of `sinkhorn` and the penalties of `unbalanced`, where there are any."""
        if self.result.method == "sinkhorn":
            return self._number("regularized_cost")
        return self._number("total") if "model.total" in self.result else self.cost

    @cached_property
    def plan(self) -> Any:
        """The mass that moves from each source to each target, as a `csr_array` of shape (n, m)."""
        return self.result["model.plan"].to_scipy() if self.result.has_solution else None

    @cached_property
    def potentials(self) -> tuple[Floats, Floats] | None:
        """The dual variables of the sources and of the targets. Integers or logic leave none."""
        u, v = self._array("potential_a"), self._array("potential_b")
        return None if u is None or v is None else (u, v)


class BarycenterResult(_Solved):
    @cached_property
    def mass(self) -> Floats | None:
        """The barycenter, in the shape of one of the inputs. It adds up to 1."""
        return self._array("mass")


def solve(
    cost: Any,
    a: Any = None,
    b: Any = None,
    *,
    mass: float = 1,
    normalize: bool | None = None,
    unbalanced: float | None = None,
    penalty: str = "kl",
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> TransportResult:
    """Minimises Σ cost[i, j]·plan[i, j] over the plans whose rows add up to `a` and columns to `b`.

    >>> solve([[0, 2], [2, 0]], a=[0.75, 0.25]).cost
    0.5

    `cost` has the shape (n, m), and `inf` forbids a pair. The weights are equal by default. `constraints` is
    `.lpm` text, such as `subject to cap: model.plan[0, 1] <= 0.1`, and `data` gives the values of its params.
    The other arguments are those of the builder `wasserstein`.
    """
    matrix = _matrix(cost)
    first, second = _cloud(a, "a", matrix.shape[0], "source"), _cloud(b, "b", matrix.shape[1], "target")
    given = lpdsl.Values("cost", first.keys.cross(second.keys), matrix.ravel())
    block = transport_of(first, second, 2, given, mass, normalize, unbalanced, penalty)
    return TransportResult(lpdsl.solve_block(block, constraints, data, method=method, time_limit=time_limit))


def solve_points(
    x: Any,
    y: Any,
    a: Any = None,
    b: Any = None,
    p: float = 2,
    *,
    mass: float = 1,
    normalize: bool | None = None,
    unbalanced: float | None = None,
    penalty: str = "kl",
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> TransportResult:
    """As `solve`, for points of the shapes (n, d) and (m, d). A pair costs its distance to the power `p`.

    >>> solve_points([[0, 0]], [[3, 4]]).distance
    5.0

    The matrix of costs is never held, so memory grows with the points and not with the pairs.
    """
    x, y = _points(x, "x"), _points(y, "y")
    if x.shape[1] != y.shape[1]:
        raise lpdsl.ModelError(f"`x` has points in {x.shape[1]} dimensions, but `y` in {y.shape[1]}")
    names = "xyz" if x.shape[1] <= 3 else [f"x{axis + 1}" for axis in range(x.shape[1])]
    first, second = (
        _cloud(weights, name, len(points), key)._replace(axes=dict(zip(names, points.T, strict=False)))
        for points, weights, name, key in ((x, a, "a", "source"), (y, b, "b", "target"))
    )
    block = transport_of(first, second, p, None, mass, normalize, unbalanced, penalty)
    return TransportResult(lpdsl.solve_block(block, constraints, data, method=method, time_limit=time_limit))


def pairwise(
    histograms: Any,
    cost: Any = None,
    *,
    p: float = 2,
    ink: str = "auto",
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> Floats:
    """The square array of the least costs from each histogram to each. All are normalised first.

    >>> pairwise([[1, 0, 0], [0, 0, 1]]).tolist()
    [[0.0, 4.0], [4.0, 0.0]]

    `histograms` and `cost` are as for `barycenter`. A pair without a plan gets `inf`. `time_limit` is for all
    the pairs together, and those that it leaves unsolved get NaN.
    """
    masses, support, given = _histograms(histograms, cost, ink)
    mixture = param_mixture(masses, support)
    count, bins = mixture.names.size, support.keys.size
    shares, found = np.zeros((count, bins)), np.full((count, count), np.nan)
    for row, (members, own) in zip(shares, mixture.each(), strict=True):
        row[members] = own
    if time_limit is not None and not time_limit >= 0:
        raise lpdsl.ModelError(f"`time_limit` must be at least 0, not {time_limit}")
    options = lpdsl.Options(math.inf if time_limit is None else time_limit)
    between = cost_between(support, support, p, given, ("histograms", "histograms"))
    try:
        if not (constraints or data) and method is None:
            fill_costs(found, shares, between, options)
            return found
        keys = lpdsl.Index.range(0, bins - 1)
        whole = None if given is None else lpdsl.Values("cost", keys.cross(keys), given.array)
        clouds = [support._replace(keys=keys, weights=row, picture=None) for row in shares]
        for i, j in np.ndindex(count, count):
            block = transport_of(clouds[i], clouds[j], p, whole, 1, True, None, "kl")
            result = lpdsl.solve_block(block, constraints, data, method=method, time_limit=options.remaining)
            options.raise_if_stopped()
            if result.has_solution or result.status == "infeasible":
                found[i, j] = float(result["model.cost"]) if result.has_solution else np.inf
    except lpdsl.Stopped:
        message = f"the time ran out with {np.isnan(found).sum():,} of the {found.size:,} costs left as NaN"
        warnings.warn(lpdsl.ModelWarning(message), stacklevel=2)
    return found


def barycenter(
    histograms: Any,
    cost: Any = None,
    weights: Any = None,
    *,
    p: float = 2,
    ink: str = "auto",
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> BarycenterResult:
    """The histogram that minimises Σ weights[k]·cost(barycenter, histograms[k]).

    >>> barycenter([[1, 0, 0], [0, 0, 1]]).mass.tolist()
    [0.0, 1.0, 0.0]

    `histograms` has the shape (k, n) or (k, height, width), or is a list of image files or Pillow images.
    `cost` has a row and a column for each bin. Without it, bins lie 1 apart on their line or grid, and a pair
    costs its distance to the power `p`. `constraints` may limit `model.mass[i]`, or `model.mass[row,
    column]`.
    """
    masses, support, given = _histograms(histograms, cost, ink)
    shares = None if weights is None else _numbers(weights, "weights", (1,)).tolist()
    block = barycenter_of(param_mixture(masses, support), support, shares, p, given)
    return BarycenterResult(lpdsl.solve_block(block, constraints, data, method=method, time_limit=time_limit))


def _numbers(given: Any, name: str, dimensions: tuple[int, ...]) -> Floats:
    """A copy is made only where the type must change."""
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given, np.float64)
    except (TypeError, ValueError):
        raise lpdsl.ModelError(f"`{name}` must be an array of numbers, with rows of one length") from None
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions)) + " dimension" + "s" * (dimensions != (1,))
        raise lpdsl.ModelError(
            f"`{name}` must have {wanted} and not be empty, but its shape is {array.shape}"
        )
    return array


def _matrix(cost: Any) -> Floats:
    if hasattr(cost, "tocsr"):
        hint = "pass a dense array, with `inf` for a forbidden pair"
        raise lpdsl.ModelError(
            "in a sparse `cost`, an absent pair could be either free or forbidden", None, hint
        )
    return _numbers(cost, "cost", (2,))


def _points(given: Any, name: str) -> Floats:
    points = _numbers(given, name, (1, 2))
    points = points.reshape(len(points), -1)
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise lpdsl.ModelError(f"`{name}[{finite.argmin()}]` has a coordinate that is not a finite number")
    return points


def _cloud(weights: Any, name: str, size: int, key: str) -> Cloud:
    keys = lpdsl.Index.range(0, size - 1, key)
    if weights is None:
        return cloud_of(keys, name)
    if len(given := _numbers(weights, name, (1,))) != size:
        raise lpdsl.ModelError(f"`{name}` has {len(given):,} weights, but there are {size:,} {key}s")
    return cloud_of(lpdsl.Values(name, keys, given), name)


def _histograms(given: Any, cost: Any, ink: str) -> tuple[lpdsl.Values, Cloud, lpdsl.Values | None]:
    """The masses by distribution and bin, the bins, and the cost by pair of bins."""
    if isinstance(given, list | tuple):
        given = [
            image_masses(Path(item) if isinstance(item, str | os.PathLike) else item, "histograms", ink)[0]
            if isinstance(item, str | os.PathLike) or hasattr(item, "getbands")
            else item
            for item in given
        ]
    masses = _numbers(given, "histograms", (2, 3, 4))
    names = [["bin"], ["row", "column"], ["layer", "row", "column"]][masses.ndim - 2]
    keys, *axes = (
        lpdsl.Index.range(0, size - 1, name)
        for size, name in zip(masses.shape, ["distribution", *names], strict=True)
    )
    support = grid_of(axes[0].cross(*axes[1:]))
    values, bins = lpdsl.Values("histograms", keys.cross(support.keys), masses.ravel()), support.keys.size
    if cost is None:
        return values, support, None
    if (matrix := _matrix(cost)).shape != (bins, bins):
        hint = "each row of `histograms` is one histogram" if matrix.shape == (len(masses),) * 2 else None
        raise lpdsl.ModelError(
            f"`cost` has the shape {matrix.shape}, but a histogram has {bins:,} bins", None, hint
        )
    return values, support, lpdsl.Values("cost", support.keys.cross(support.keys), matrix.ravel())
