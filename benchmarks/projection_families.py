"""The families of LPs in Sakaue and Oki's experiment. Each is a function from a seed to a `Problem`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

import lpdsl

Family = Callable[..., lpdsl.Problem]
NODES, ARCS = 50, 500


def _varied(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return values * (1 + 0.1 * rng.random(values.shape))


def packing(m: int = 50, n: int = 500, base: int = 0) -> Family:
    """A and c from U(0, 1), and b from n·U(0, 1). Every number varies by a factor of 1 + 0.1·U(0, 1)."""
    rng = np.random.default_rng(base)
    data = rng.random(n), rng.random((m, n)), n * rng.random(m)

    def instance(seed: int) -> lpdsl.Problem:
        rng = np.random.default_rng([base, seed, 1])
        cost, matrix, capacity = (_varied(part, rng) for part in data)
        return lpdsl.Problem.from_arrays(cost, matrix, row_upper=capacity, lower=0, maximize=True)

    return instance


def _network(rng: np.random.Generator) -> np.ndarray:
    """Outflow less inflow by node and arc, for random arcs. The first runs from the source to the sink."""
    pairs = [(tail, head) for tail in range(NODES - 1) for head in range(1, NODES) if tail != head]
    direct = pairs.pop(pairs.index((0, NODES - 1)))
    tails, heads = np.vstack([direct, rng.permutation(pairs)[: ARCS - 1]]).T
    return np.eye(NODES)[:, tails] - np.eye(NODES)[:, heads]


def maximum_flow(base: int = 0) -> Family:
    """Capacities from U(0, 1), which vary."""
    rng = np.random.default_rng(base)
    incidence, capacity = _network(rng), rng.random(ARCS)

    def instance(seed: int) -> lpdsl.Problem:
        upper = _varied(capacity, np.random.default_rng([base, seed, 1]))
        return lpdsl.Problem.from_arrays(incidence[0], incidence[1:-1], 0, 0, 0, upper, maximize=True)

    return instance


def minimum_cost_flow(base: int = 0) -> Family:
    """One unit, with costs and capacities from U(0, 1) that vary. The direct arc can take it, at a price."""
    rng = np.random.default_rng(base)
    incidence, capacity, cost = _network(rng), rng.random(ARCS), rng.random(ARCS)
    capacity[0], cost[0] = 1, cost.sum()

    def instance(seed: int) -> lpdsl.Problem:
        rng, supply = np.random.default_rng([base, seed, 1]), incidence[:, 0]
        return lpdsl.Problem.from_arrays(
            _varied(cost, rng), incidence, supply, supply, 0, _varied(capacity, rng)
        )

    return instance


def netlib(path: Path) -> Family:
    """Each cost varies by a factor of 1 + 0.1·N(0, 1)."""
    problem = lpdsl.compile(path)

    def instance(seed: int) -> lpdsl.Problem:
        factors = 1 + 0.1 * np.random.default_rng(seed).standard_normal(problem.column_count)
        return problem.replace(objective=problem.objective._replace(cost=problem.objective.cost * factors))

    return instance


def seeds(start: int, stop: int) -> list[dict[str, int]]:
    return [{"seed": seed} for seed in range(start, stop)]
