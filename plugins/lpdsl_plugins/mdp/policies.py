"""The policy behind a point of either LP, and what following it yields."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion

#: Visits below this share of the start's weight are a solver's noise.
_NOISE = 1e-12


def from_visits(criterion: Criterion, point: Floats, best: Callable[[], BasicSolution]) -> Floats:
    """Each choice's share of its state's visits. A state without visits acts as it would unconstrained."""
    process, steps = criterion.process, criterion.steps
    noise = _NOISE * criterion.start.sum() * criterion.discount ** np.arange(steps)[:, None]
    shares, settled = np.zeros((steps, process.choices.size)), np.zeros((steps, process.choices.size), bool)
    # Where the average has no long-run visits, its transient visits decide the policy.
    for layer in (point * criterion.allowed).reshape(-1, steps, process.choices.size):
        visits = np.where((layer > noise) & ~settled, layer, 0)
        totals = np.add.reduceat(visits, process.first[:-1], axis=1)[:, process.owner]
        np.divide(visits, totals, out=shares, where=totals > 0)
        settled |= totals > 0
    if not settled.all():
        shares = np.where(settled, shares, criterion.shares_of(best().policy).reshape(shares.shape))
    return criterion.made_proper(shares.ravel())


def from_values(criterion: Criterion, prices: Floats) -> Floats:
    """The policy that is greedy for these values."""
    worth = (criterion.reward - criterion.charges(prices)).reshape(criterion.layers, -1)
    policies = np.array([criterion.process.greedy(layer) for layer in worth[: criterion.steps]])
    return criterion.made_proper(criterion.shares_of(policies))


def made_optimal(criterion: Criterion, shares: Floats, best: BasicSolution) -> Floats:
    """Takes `best`'s choice wherever `shares` is worth less, as it may be in a rarely visited state."""
    short = criterion.follow(shares, lpdsl.Options()).values < best.values - 1e-7 * np.abs(best.values)
    replaced = short.reshape(criterion.steps, -1)[:, criterion.process.owner].ravel()
    return np.where(replaced, criterion.shares_of(best.policy), shares)
