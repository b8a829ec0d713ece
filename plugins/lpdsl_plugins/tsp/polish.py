"""Shortens a tour by local search. Small jobs run as Python, and only larger ones wait for Numba."""

from __future__ import annotations

import inspect
from functools import cache

import numpy as np

from lpdsl import Array, Compiled, Index, Options, Progress, Stopped
from lpdsl_plugins.tsp import moves
from lpdsl_plugins.tsp.instance import Instance

_NEIGHBOURS = 6
#: Up to this many nodes and kicks, Python finishes in about the time that Numba takes to load.
_PYTHON_NODES, _PYTHON_KICKS = 250, 120
#: Nodes tried between two looks at the clock.
_STEPS = 10_000


@cache
def _compiled_search() -> Compiled:
    from numba.extending import register_jitable

    # These allocate nothing, and counting references to their arrays would take most of their time.
    for _, function in inspect.getmembers(moves, inspect.isfunction):
        if function.__module__ == moves.__name__ and function is not moves.search:
            register_jitable(_nrt=False, forceinline=function.__name__ in _INLINED)(function)
    return Compiled(moves.search, _nrt=False)


_INLINED = ("distance", "saving", "beside", "lies_between", "was_added")


def compile_search(options: Options) -> None:
    """Lets Numba's first compile have the whole time limit, before a search that gets only a share of it."""
    if not _compiled_search().is_ready:
        triangle = Instance(Index.range(1, 3), 1 - np.eye(3))
        polished(triangle, np.arange(3), _PYTHON_KICKS + 1, options)


def needs_compiling(instance: Instance, kicks: int) -> bool:
    return instance.size * (1 if instance.symmetric else 2) > _PYTHON_NODES or kicks > _PYTHON_KICKS


def usual_kicks(instance: Instance) -> int:
    if needs_compiling(instance, 0):
        return min(10 * instance.size, 50_000)
    return min(4 * instance.size, _PYTHON_KICKS)


def neighbours(instance: Instance) -> Array:
    """For each node, the cities worth joining it to: the nearest, and on a map the nearest on each side."""
    if not instance.symmetric:
        return np.concatenate([instance.nearest(_NEIGHBOURS + 2, arriving) for arriving in (False, True)])
    if instance.geometry is None or instance.size < 50:
        return instance.nearest(_NEIGHBOURS + 2)
    near, points = instance.nearest(40), instance.geometry.points
    flat = points[:, np.argsort(-points.std(axis=0))[:2]]
    quadrants = (flat[near] > flat[:, None]) @ np.array([1, 2])
    ranks = np.tile(np.arange(near.shape[1]), (len(near), 1))
    for quadrant in range(4):
        ranks[np.arange(len(near)), (quadrants == quadrant).argmax(axis=1)] = -1
    return np.take_along_axis(near, np.argsort(ranks, axis=1, kind="stable")[:, :_NEIGHBOURS], axis=1)


def _space(instance: Instance, near: Array) -> moves.Space:
    size, geometry = instance.size, instance.geometry
    nodes, pairs = np.arange(len(near))[:, None], np.unique(instance.fixed, axis=0)
    norm = 0.0
    if geometry is None or instance.is_dense or not instance.symmetric:
        numbers = instance.penalised(fixed=False)
        lengths = np.where(nodes < size, numbers[nodes % size, near], numbers[near, nodes % size])
    else:
        numbers, norm = np.pad(geometry.points, ((0, 0), (0, 3 - geometry.points.shape[1]))), geometry.norm
        lengths = np.linalg.norm(numbers[near] - numbers[nodes], norm, axis=2)
    if not instance.symmetric:
        near = near + size * (nodes < size)
        pairs = np.concatenate([np.column_stack([np.arange(size)] * 2), pairs]) + np.array([0, size])
    ends = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
    partners = np.full((len(nodes), 2), -1)
    partners[ends[:, 0], (np.diff(ends[:, 0], prepend=-1) == 0).astype(int)] = ends[:, 1]
    order = np.argsort(lengths, axis=1, kind="stable")
    near, lengths = (np.take_along_axis(part, order, axis=1).ravel() for part in (near, lengths))
    least = 1e-13 * float(np.abs(numbers).max())
    return moves.Space(numbers.ravel(), size, norm, near, lengths, order.shape[1], partners.ravel(), least)


def polished(
    instance: Instance,
    tour: Array,
    kicks: int,
    options: Options,
    seed: int = 0,
    near: Array | None = None,
    active: Array | None = None,
) -> Array:
    """Iterated local search: the best tour after `kicks` random perturbations.

    The tour must hold the fixed edges, and keeps them. `near` is as `neighbours` gives it. Where
    `active` marks some cities, the search starts only from those.
    """
    if (size := instance.size) < 3 or options.should_stop():
        return tour
    if near is None and instance.geometry is not None and not len(instance.fixed):
        _, firsts, places = np.unique(instance.geometry.points[tour], True, True, axis=0)
        if 10 * len(firsts) < 9 * size:
            # Cities in one place would be each other's only neighbours, so one stands for them all.
            order = polished(instance.among(tour[firsts]), np.argsort(firsts), kicks, options, seed)
            return tour[np.argsort(np.argsort(order)[places.ravel()], kind="stable")]
    try:
        space = instance.in_time(
            lambda: _space(instance, neighbours(instance) if near is None else near), options
        )
        return _searched(instance, space, _state(instance, tour, kicks, seed, active), options)
    except Stopped:
        return tour


def _state(instance: Instance, tour: Array, kicks: int, seed: int, active: Array | None) -> moves.State:
    nodes = tour if instance.symmetric else np.column_stack([tour + instance.size, tour]).ravel()
    awake = np.ones(len(nodes), bool) if active is None else np.resize(active, len(nodes))
    counts = np.zeros(4, np.int64)
    counts[[moves.WAITING, moves.KICKS]] = awake.sum(), kicks
    counts[moves.RANDOM] = np.random.default_rng(seed).integers(1, 2**31 - 1)
    waiting = np.resize(nodes[awake[nodes]], len(nodes))
    log, chain = np.zeros(2 * moves.LOG_SIZE), np.zeros(6 * moves.DEPTH)
    parts = nodes, np.argsort(nodes), waiting, awake, log, chain, counts
    return moves.State(*(part.astype(np.int64) for part in parts))


def _searched(instance: Instance, space: moves.Space, state: moves.State, options: Options) -> Array:
    search, steps, size = moves.search, _STEPS // 50, instance.size
    if needs_compiling(instance, state.counts[moves.KICKS]):
        search, steps = _compiled_search().within(options), _STEPS
    else:
        state = moves.State(*(part.tolist() for part in state))
        space = moves.Space(*(part.tolist() if isinstance(part, np.ndarray) else part for part in space))  # type: ignore[arg-type]
    while True:
        search(space, state, steps)
        tour = np.array(state.tour)
        if not instance.symmetric:
            forwards = tour[state.place[0] - 1] == size
            tour = tour[tour < size][:: 1 if forwards else -1]
        left = int(state.counts[moves.KICKS])
        if options.should_stop() or not (left or state.counts[moves.WAITING]):
            return tour
        options.report(Progress(note=f"length {instance.length(tour):,.10g}, {left:,} kicks to go"))
