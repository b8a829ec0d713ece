"""What the trainer needs to know of a dynamic program."""

from __future__ import annotations

from typing import Protocol

from lpdsl import Array


class Program(Protocol):
    """Minimise the cost of `steps` moves from a start: f(s) = min over m of cost(s, m) + f(after(s, m)).

    A state is a row of numbers, and each method takes many states at once. Moves are numbered from 0. Every
    state has a legal move. Scale the costs so that a poor move loses about 1.
    """

    steps: int
    moves: int

    def start(self) -> Array:
        """The first state."""

    def costs(self, states: Array) -> Array:
        """A row for each state, with the cost of each move, or `inf` where it is not legal."""

    def after(self, states: Array, moves: Array) -> Array:
        """The state that each move leads to."""

    def features(self, states: Array) -> Array:
        """What the network sees. With a move, it must settle the cost of everything after that move."""
