"""What `sinkhorn` and `swapping` do with each kind of block."""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import PointCost
from lpdsl_plugins.wasserstein.entropic import EntropicBarycenter, entropic_transport
from lpdsl_plugins.wasserstein.fixed import Barycenter
from lpdsl_plugins.wasserstein.free import FreeBarycenter, swapped
from lpdsl_plugins.wasserstein.planned import NO_PLAN
from lpdsl_plugins.wasserstein.plans import Plan, totals
from lpdsl_plugins.wasserstein.pricing import cheapest
from lpdsl_plugins.wasserstein.scaling import SinkhornSettings
from lpdsl_plugins.wasserstein.transport import Wasserstein
from lpdsl_plugins.wasserstein.unbalanced import Unbalanced
from lpdsl_plugins.wasserstein.unbalanced_scaling import entropic_unbalanced


def by_sinkhorn(problem: lpdsl.Problem, settings: SinkhornSettings, options: lpdsl.Options) -> lpdsl.Answer:
    if settings.epsilon is not None and not 0 < settings.epsilon < math.inf:
        raise lpdsl.ModelError(f"`epsilon` must be positive and finite, not {settings.epsilon:g}")
    for name in ("tolerance", "iterations"):
        if (value := getattr(settings, name)) is not None and value <= 0:
            raise lpdsl.ModelError(f"`{name}` must be positive")
    kinds = [placement.block.kind for placement in problem.blocks]
    block = lpdsl.lone_block(problem, "barycenter" if "barycenter" in kinds else "wasserstein")
    if isinstance(block, Wasserstein):
        return block.answer(*entropic_transport(*block.full, settings, options))
    if isinstance(block, Unbalanced):
        weights = block.a.weights, block.b.weights
        return block.answer(*entropic_unbalanced(block.cost, *weights, block.penalty, settings, options))
    if not isinstance(block, Barycenter):
        raise lpdsl.ModelError("`sinkhorn` needs a fixed support", None, "give `support`, or use `swapping`")
    entropic = EntropicBarycenter(block.cost, block.mixture)
    if not entropic.is_possible:
        return lpdsl.Answer({}, "infeasible", notes=(NO_PLAN,))
    state = entropic.scaled(block.weights, settings, options)
    if (rounded := entropic.rounded(state, options)) is None:
        note = (
            "Sinkhorn's barycenter has no plans that avoid the forbidden pairs. The default method is exact."
        )
        return lpdsl.Answer({}, "unknown", notes=(note,))
    mass, smooth, rests = rounded
    answer = block.answer(mass, rests, smooth)
    return answer._replace(iterations=state.iterations, notes=(*answer.notes, *state.notes))


def by_swapping(problem: lpdsl.Problem, sweeps: int, options: lpdsl.Options) -> lpdsl.Answer:
    if sweeps < 0:
        raise lpdsl.ModelError("`sweeps` must not be negative")
    block = lpdsl.lone_block(problem, "barycenter")
    if isinstance(block, FreeBarycenter):
        return block.solve_alone(options, sweeps)
    if not isinstance(block, Barycenter) or not isinstance(cost := block.cost, PointCost) or cost.p < 1:
        raise lpdsl.ModelError("`swapping` needs coordinates in place of a cost, and a power of at least 1")
    coupling, done, bound = swapped(block.mixture, cost.y, block.weights, cost.p, sweeps, options)
    # Each tuple goes to the point of the support that is nearest to its position.
    places = _nearest(coupling.positions, cost.x)
    pairs = zip(block.mixture.members, coupling.tuples.T, strict=True)
    plans = [Plan(places, members[own], coupling.masses) for members, own in pairs]
    answer = block.answer(totals(places, coupling.masses, cost.shape[0]), plans)
    notes = answer.notes + (lpdsl.why_stopped(options),) * options.should_stop()
    return answer._replace(iterations=done, bound=bound, notes=notes)


def _nearest(points: Floats, support: Floats) -> Ints:
    # With fewer pairs, a pass over them all takes less time than importing SciPy.
    if len(points) * len(support) > 50_000_000:
        from scipy.spatial import KDTree

        return np.asarray(KDTree(support).query(points)[1], np.int64)
    rows, columns = np.arange(len(points)), np.arange(len(support))
    return cheapest(PointCost(points, support, 2), rows, columns, np.zeros(len(support)), 1)[0][:, 0]
