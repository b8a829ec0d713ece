"""Whether a hard margin exists. It does unless the convex hulls of the two classes meet."""

from __future__ import annotations

from typing import Any

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.kernels import Kernel
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.samples import Samples

_BATCH, _NAMED = 500, 40


def require_separable(samples: Samples, machines: Machines, kernel: Kernel) -> None:
    used, which = np.flatnonzero(samples.weights), "the classes are"
    points, targets = kernel.subset(samples.points, used), samples.targets[used]
    if kernel.name == "rbf":
        witness = _duplicates(points, targets)
        sides = targets == targets[witness[:1]] if len(witness) else used
    else:
        is_wide = kernel.name == "linear" and is_sparse(points)
        coordinates = points if is_wide else _whitened(kernel.factor(points))
        if not is_wide and coordinates.shape[1] == len(used) - 1:
            return  # The corners of a simplex can be split in any way.
        for number, entries in enumerate(machines):
            signs = np.zeros(len(samples.weights))
            signs[entries[1]] = machines.signs[entries]
            sides, own = signs[used] > 0, np.flatnonzero(signs[used])
            if len(witness := own[_overlap(coordinates[own], signs[used][own])]):
                which = _which(samples.classes, machines, number)
                break
    if not len(witness):
        return
    first, second = (_named(samples, used[witness[sides[witness] == side]]) for side in (True, False))
    how = "has the same features as" if len(witness) == 2 else "can be mixed into the same point as"
    raise lpdsl.ModelError(
        f"{which} not separable, so there is no hard margin",
        None,
        f"{first} {how} {second}"
        + (" in the kernel's space" if kernel.name in ("poly", "precomputed") else ""),
        "give C a finite value, such as C = 1",
    )


def _which(classes: list[Any], machines: Machines, number: int) -> str:
    if machines.are_pairs:
        return f'"{classes[machines.first[number]]}" and "{classes[machines.second[number]]}" are'
    return f'"{classes[number]}" and the rest are' if machines.count > 1 else "the classes are"


def _named(samples: Samples, rows: Array) -> str:
    names = ", ".join(samples.source.rows.member(samples.source.name, row) for row in rows[:_NAMED].tolist())
    classes = " or ".join(f'"{samples.classes[at]}"' for at in np.unique(samples.targets[rows]))
    return f"{names}{f' and {len(rows) - _NAMED:,} more' if len(rows) > _NAMED else ''} ({classes})"


def _duplicates(points: Points, targets: Array) -> Array:
    """Looks for equal samples in opposite classes. The RBF kernel separates any others."""
    # Equal samples have equal projections, which makes them neighbours.
    keys = (points @ np.random.default_rng(0).random((points.shape[1], 2))) if is_sparse(points) else points
    order = np.lexsort(keys.T)
    same = ((points[order[1:]] != points[order[:-1]]).sum(axis=1) == 0) & (np.diff(targets[order]) != 0)
    return order[np.argmax(same) :][: 2 * same.any()]


def _whitened(points: Floats) -> Floats:
    """Decorrelated coordinates. They keep separability, and suit an LP's tolerances."""
    points = points - points[0]
    points = points / np.maximum(np.abs(points).max(axis=0, initial=0), 1e-300)
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, sizes > 1e-12 * sizes.max(initial=0)] * np.sqrt(len(points)))


def _overlap(points: Points, signs: Floats) -> Array:
    """Samples whose convex hulls meet, or none. The LP's duals, a hyperplane, pick further samples."""
    from scipy import sparse

    width = points.shape[1]
    rows = np.concatenate([np.flatnonzero(signs == side)[:_BATCH] for side in (-1, 1)])
    misses: Any = sparse.hstack([sign * sparse.eye_array(width + 2, width) for sign in (1, -1)])
    limits = np.append(np.zeros(width), [1, 1])
    parts: Any = points * signs[:, None], 1.0 * np.column_stack([signs > 0, signs < 0])
    columns: Any = sparse.hstack(parts, "csr") if is_sparse(points) else np.hstack(parts)
    while True:
        cost = np.append(np.zeros(len(rows)), np.ones(2 * width))
        matrix = sparse.hstack([sparse.csr_array(columns[rows].T), misses])
        found = lpdsl.solve_problem(lpdsl.Problem.from_arrays(cost, matrix, limits, limits, 0))
        assert found.values is not None and found.objective is not None and found.duals is not None
        if found.objective <= 1e-10:
            return np.sort(rows[found.values[: len(rows)] > 1e-12])
        gains = columns @ found.duals
        gains[rows] = 0
        if gains.max() < found.objective / 4:
            return rows[:0]
        best = np.argsort(-gains)[:_BATCH]
        rows = np.append(rows, best[gains[best] > 0])
