"""`Block`, the base class of what a plugin's builder returns, and the values that its methods exchange.

After `use tour = tsp(cities)`, the model holds one block named `tour`. It stays one object, and becomes rows
and columns (its *formulation*) only if the method needs them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.errors import Span
from lpdsl.core.index import Index
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution, Status
from lpdsl.core.values import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure


#: Draws on an empty Matplotlib figure.
Drawing: TypeAlias = Callable[["Figure"], None]


class Answer(NamedTuple):
    """A solution of one block, by the block's own names and keys and not by the model's columns."""

    #: By name, private variables included; they may be sparse. Empty if no solution was found.
    variables: Mapping[str, Values]
    status: Status = "feasible"
    #: By constraint: the change in the block's objective per unit added to the right-hand side.
    duals: Mapping[str, Values] = {}
    #: A proved bound on the block's objective, where duals cannot show one.
    bound: float | None = None
    iterations: int = 0
    #: Further results of a method, reported under these names.
    outputs: Mapping[str, Values] = {}
    notes: tuple[str, ...] = ()
    #: Whatever the block's own `certify`, `outputs` and `figure` want to be handed, such as a policy.
    extra: Any = None
    #: Set by lpdsl for `outputs` and `figure`: what `check` computed, and whether the block stands alone.
    expressions: Mapping[str, Values] = {}
    alone: bool = False


class Check(NamedTuple):
    """The result of `Block.check`: how infeasible an answer is, and the values that follow from it."""

    #: The largest violation of the block's bounds, rows or integrality.
    violation: float
    #: The value of each expression: a number for a scalar.
    expressions: Mapping[str, Values | float]
    #: What is violated most, such as "the degree of Paris", for the message.
    worst: str = ""
    #: Variables to replace the answer's, such as `edge` with `edge[j, i]` filled in from `edge[i, j]`.
    variables: Mapping[str, Values] = {}


class Priced(NamedTuple):
    """What a block's pricer returns: new columns, which are the members `keys` of its variable `name`."""

    name: str
    keys: Index
    #: Dense or sparse. Row `j` holds the coefficients of column `j` in the formulation's rows.
    matrix: Any
    #: The same for each expression that the columns count in; for a scalar, one number a column.
    expressions: Mapping[str, Any]
    lower: Any = 0.0
    upper: Any = np.inf
    integer: Any = False
    #: A promise that every column that the pricer could give is an integer, with integral coefficients in the
    #: expressions. A bound can then be rounded, which often proves a MIP optimal.
    whole_numbers: bool = False


#: `pricer(duals, weights)` gets a dual for each row of the formulation, and a weight for each member of each
#: expression. A column with coefficients `a` in the rows and `e[name]` in the expressions is worth adding
#: if `sum(weights[name] @ e[name]) - duals @ a` is negative. A weight may have either sign, or be 0.
#: It gives only columns that the formulation does not have yet, and `None` only if none of them is wanted.
BlockPricer: TypeAlias = Callable[[Floats, Mapping[str, Floats]], Priced | None]


class Formulation(NamedTuple):
    """A block's problem for column generation: some of its columns, and a pricer that finds the others."""

    problem: Problem
    pricer: BlockPricer | None = None
    #: The expressions that priced columns count in; `None` for all. Logic on them may prevent pricing.
    priced: tuple[str, ...] | None = None


class InlinedBlock(NamedTuple):
    """A model with its block written out. Column `j` of the formulation is `columns[j]` of `problem`."""

    problem: Problem
    columns: Ints
    rows: Ints
    #: What `formulate` returned for this solve, with its own separators and pricer.
    formulation: Formulation


class Descent(NamedTuple):
    """A subgradient oracle: a block's problem as a convex function to minimise over a simple set."""

    start: Floats
    #: The function's value and a subgradient at a point: exact given `None`, and estimated without bias
    #: given a batch of numbers below `samples`.
    evaluate: Callable[[Floats, Ints | None], tuple[float, Floats]]
    answer: Callable[[Floats], Answer]
    #: How many terms a batch is drawn from; 0 if the function is not a sum.
    samples: int = 0
    #: The nearest point of the set; `None` if every point is in it.
    project: Callable[[Floats], Floats] | None = None
    #: The modulus of strong convexity, where one is known.
    convexity: float = 0.0


class Unknowns:
    """A builder's argument that depends on the model's variables: a variable, a `let` or an expression.

    The block must have a variable or expression with the parameter's name, over `index`. lpdsl makes the two
    equal.
    """

    def __init__(self, index: Index) -> None:
        self.index = index


class Block(ABC):
    """Sets, variables and expressions that a model uses under the block's name, as in `tour.edge[i, j]`.

    Only `formulate` is required. The other methods are faster ways to solve or check, and returning `None`
    leaves the job to lpdsl. A block *stands alone* if the model adds no variable, constraint or objective to
    it. Keep no state of a solve in a block, since it may be solved many times.
    """

    #: What methods know the block by. By default, the builder's name.
    kind: str = ""
    sets: Mapping[str, Index] = MappingProxyType({})
    variables: Mapping[str, Index] = MappingProxyType({})
    expressions: Mapping[str, Index] = MappingProxyType({})
    #: The scalar expression that a model with no objective of its own optimises.
    objective: str | None = None
    maximize: bool = False
    #: Whether to solve MIPs by lpdsl's own branch and cut, and not by HiGHS's search. Set it if the
    #: separators give strong cuts, or if priced columns are integers: only that tree prices at every node.
    prefers_tree: bool = False
    #: The builder and its package, for messages. lpdsl sets it.
    origin: str = ""

    @abstractmethod
    def formulate(self, mentioned: Mapping[str, Ints], whole: bool) -> Problem | Formulation:
        """Returns the block as a `Problem` of its own, with columns and rows numbered from 0.

        lpdsl matches the problem's variables, expressions and objective to the block's by name, and their
        members by key. Any other name stays private. `mentioned` lists the members that the model uses, as
        positions in each name's index, and the problem must have those. A member that it lacks counts as 0.

        If `whole` is false, you may leave rows to separators and columns to a pricer; make new ones in each
        call. If building the problem takes a search, add a parameter `options=None` to get the time limit.
        """

    def constant(self, name: str) -> Values | None:
        """Data that the model may use as `block.name` wherever it could use a param."""
        return None

    def whole_size(self) -> float:
        """A lower bound on the number of variables in the full formulation, so that a huge one is refused."""
        return sum(index.size for index in self.variables.values())

    def check(self, answer: Answer) -> Check | None:
        """Measures an answer's violation and computes the expressions. By default the formulation does."""
        return None

    def solve_alone(self, options: Options) -> Answer | None:
        """Solves the block by its own algorithm. Called only when it stands alone."""
        return None

    def certify(self, answer: Answer) -> float | None:
        """Returns the bound on the objective that the answer proves. Called only when the block stands alone.

        By default lpdsl tests `answer.duals` on the full formulation or, without duals, trusts
        `answer.bound`.
        """
        return None

    def solve_within(self, model: InlinedBlock, options: Options) -> Solution | None:
        """Solves `model.problem`, this block with the user's side constraints, by its own algorithm."""
        return None

    def narrow(self, model: Problem, columns: Ints, options: Options) -> Problem | None:
        """Called when a big-M needs a bound that a variable lacks. Returns `model` with tighter bounds.

        The bounds must cut off no optimum. In `model` the blocks are written out but the logic is not, and
        `columns` says where this block's variables are. You may also set `start`; one without NaN must be
        feasible. Once `options.should_stop()`, any bounds will do, since nothing is then called proved.
        """
        return None

    def descent(self) -> Descent | None:
        """The block as a convex function, for the method `subgradient`. Called only when it stands alone."""
        return None

    def outputs(self, answer: Answer) -> Mapping[str, Values | float]:
        """Further results to report, computed from a checked answer."""
        return {}

    def figure(self, answer: Answer) -> Drawing | None:
        """A function that draws a checked answer on an empty Matplotlib figure."""
        return None

    def algebra(self) -> str | None:
        """The formulation as `.lpm` text without data. Reports typeset it, and nothing compiles it."""
        return None


class Link(NamedTuple):
    """Linking variables: the model's columns for the members of a block's variable or expression."""

    name: str
    #: Positions in the index of that variable or expression; distinct, and in no other `Link`.
    positions: Ints
    columns: Ints


class Placement(NamedTuple):
    """One `use` of a block in a model. Its linking variables are hidden and free until it is written out."""

    name: str
    block: Block
    links: tuple[Link, ...]
    span: Span | None = None
