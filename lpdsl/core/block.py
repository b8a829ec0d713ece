"""Blocks: the parts of a model that plugins build, kept whole until a method needs their rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from lpdsl.core.arrays import Ints
from lpdsl.core.errors import Span
from lpdsl.core.index import Index
from lpdsl.core.problem import Problem


class Block(ABC):
    """What a builder gives: sets, variables and expressions that the model uses behind the block's name."""

    sets: Mapping[str, Index]
    variables: Mapping[str, Index]
    expressions: Mapping[str, Index]
    #: The scalar expression that a model with no objective of its own optimises.
    objective: str | None = None
    maximize: bool = False

    @abstractmethod
    def formulate(self, mentioned: Mapping[str, Ints], whole: bool) -> Problem:
        """The block's own problem, with at least the `mentioned` members."""


class Port(NamedTuple):
    """Columns of the model that stand for members of a block's variable or expression."""

    name: str
    #: Positions in the index of that variable or expression; distinct, and in no other port.
    positions: Ints
    columns: Ints


class Placement(NamedTuple):
    """A block in a model. Its ports are hidden, free columns until the block is expanded."""

    name: str
    block: Block
    ports: tuple[Port, ...]
    span: Span | None = None
