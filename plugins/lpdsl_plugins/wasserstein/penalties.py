"""The convex penalties of unbalanced transport, on a point that moves the mass s in place of its weight a.

A point's *price* u is minus the slope of its penalty. At the optimum, u[i] + v[j] is at most the cost of each
pair, and equal to it where mass moves.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.kernel import log_of


class Penalty(ABC):
    #: One point's penalty in the language, in terms of `{s}` and `{a}`, without the strength.
    formula: str
    #: Whether a point of weight 0 can move mass.
    creates_mass: bool

    def __init__(self, strength: float) -> None:
        self.strength = strength

    def active(self, weights: Floats) -> Ints:
        """The points that can move mass."""
        return np.flatnonzero((weights > 0) | self.creates_mass)

    @abstractmethod
    def of(self, moved: Floats, weights: Floats) -> float:
        """The penalty of all the points."""

    @abstractmethod
    def moved_at(self, prices: Floats, weights: Floats) -> Floats:
        """The mass at which each point has this price."""

    @abstractmethod
    def dual(self, prices: Floats, weights: Floats) -> float:
        """The least of penalty + price × mass, added up over the points."""

    @abstractmethod
    def reach(self, total: float) -> float:
        """A price beyond which, either way, a point moves next to nothing or more than the `total` mass."""

    @abstractmethod
    def sinkhorn_step(self, logs: Floats, weights: Floats, epsilon: float) -> Floats:
        """The prices u at which weights·exp(u / ε + logs) is the mass `moved_at` them."""

    @abstractmethod
    def balancing_shift(self, u: Floats, a: Floats, v: Floats, b: Floats) -> float:
        """The t for which the prices u + t and v − t move the same total."""


class KullbackLeibler(Penalty):
    """strength · (s·log(s / a) − s + a)."""

    formula = "{s} * log({s}) - {s} * (log({a}) + 1) + {a}"
    creates_mass = False

    def of(self, moved: Floats, weights: Floats) -> float:
        kept = (moved > 0) & (weights > 0)
        s, a = moved[kept], weights[kept]
        # Where s is near a the terms nearly cancel, and `log1p` keeps the digits that a strong penalty needs.
        logs = np.where(s > a / 2, np.log1p(np.maximum(s - a, -a / 2) / a), np.log(s) - np.log(a))
        return self.strength * float((s * logs - (s - a)).sum() + weights[~kept].sum())

    def moved_at(self, prices: Floats, weights: Floats) -> Floats:
        return np.exp(np.minimum(log_of(weights) - prices / self.strength, 600))

    def dual(self, prices: Floats, weights: Floats) -> float:
        return -self.strength * float(weights @ np.expm1(np.minimum(-prices / self.strength, 600)))

    def reach(self, total: float) -> float:
        return 50 * self.strength

    def sinkhorn_step(self, logs: Floats, weights: Floats, epsilon: float) -> Floats:
        return logs / (-1 / epsilon - 1 / self.strength)

    def balancing_shift(self, u: Floats, a: Floats, v: Floats, b: Floats) -> float:
        sent, received = (np.logaddexp.reduce(np.log(w) - p / self.strength) for p, w in ((u, a), (v, b)))
        return self.strength * float(sent - received) / 2


class Quadratic(Penalty):
    """strength · (s − a)² / 2."""

    formula = "({s} - {a})^2 / 2"
    creates_mass = True

    def of(self, moved: Floats, weights: Floats) -> float:
        return self.strength * float(np.square(moved - weights).sum()) / 2

    def moved_at(self, prices: Floats, weights: Floats) -> Floats:
        return np.maximum(weights - prices / self.strength, 0)

    def dual(self, prices: Floats, weights: Floats) -> float:
        prices = np.minimum(prices, self.strength * weights)
        return float(prices @ (weights - prices / (2 * self.strength)))

    def reach(self, total: float) -> float:
        return self.strength * total

    def sinkhorn_step(self, logs: Floats, weights: Floats, epsilon: float) -> Floats:
        from scipy.special import wrightomega

        # With y = strength·s / ε, the equation is y + log y = log(top) + top + logs.
        top = self.strength * weights / epsilon
        return np.asarray(epsilon * (top - wrightomega(np.log(top) + top + logs)))

    def balancing_shift(self, u: Floats, a: Floats, v: Floats, b: Floats) -> float:
        return float(self.strength * (a.sum() - b.sum()) - u.sum() + v.sum()) / (len(a) + len(b))


PENALTIES: dict[str, type[Penalty]] = {"kl": KullbackLeibler, "l2": Quadratic}
