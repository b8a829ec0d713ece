"""Runs a block's own algorithm, where it has one for the model at hand."""

from __future__ import annotations

from lpdsl.core.block import Answer, Block, Spliced
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.plugin.answers import from_answer
from lpdsl.plugin.expand import Expansion
from lpdsl.plugin.faults import blaming, fault
from lpdsl.plugin.formulation import origin_of
from lpdsl.plugin.mentions import stands_alone
from lpdsl.plugin.verdict import judged, well_formed


def specialised(problem: Problem, options: Options) -> Solution | None:
    """The unverified solution of a model with one block, or `None` if the block declines."""
    (placement,) = problem.blocks
    block, origin = placement.block, origin_of(placement)
    if stands_alone(problem):
        with blaming(origin, placement.span):
            answer = block.solve_alone(options)
            if answer is not None:
                if not isinstance(answer, Answer):
                    raise fault(origin, f"gave a {type(answer).__name__} from `solve_alone`, not an Answer")
                return well_formed(problem, from_answer(problem, answer, origin), origin)
    if type(block).solve_within is Block.solve_within:
        return None
    expansion = Expansion(problem, whole=False, options=options, own_search=True)
    (graft,) = expansion.grafts
    with blaming(origin, placement.span):
        spliced = Spliced(expansion.problem, graft.columns.numbers, graft.rows.numbers, graft.formulation)
        solution = block.solve_within(spliced, options)
        if solution is None:
            return None
        solution = well_formed(expansion.problem, solution, origin)
        return expansion.restore(judged(expansion.problem, solution, options, origin))
