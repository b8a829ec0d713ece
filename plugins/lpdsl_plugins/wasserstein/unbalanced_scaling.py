"""Sinkhorn's iteration for unbalanced transport.

The plan is a[i]·b[j]·exp((u[i] + v[j] − cost[i, j]) / ε). Each side in turn takes the best prices for the
other's. Raising u and lowering v alike leaves the plan as it is, so that shift is optimised at once: the
plain iteration finds it only slowly.
"""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.entropic import refuse_large, split_off
from lpdsl_plugins.wasserstein.exact import Transport
from lpdsl_plugins.wasserstein.kernel import GibbsKernel
from lpdsl_plugins.wasserstein.penalties import Penalty
from lpdsl_plugins.wasserstein.plans import Plan
from lpdsl_plugins.wasserstein.scaling import SinkhornSettings, spans

#: The share of the mass that may be misplaced: in the end by default, and before ε is lowered again.
_TOLERANCE, _STAGE_TOLERANCE = 1e-6, 1e-3


def entropic_unbalanced(
    cost: Cost, a: Floats, b: Floats, penalty: Penalty, settings: SinkhornSettings, options: lpdsl.Options
) -> tuple[Transport, tuple[str, ...]]:
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    refuse_large(len(rows) * len(columns))
    table, all_u, all_v = cost.dense(rows, columns), np.zeros(len(a)), np.zeros(len(b))
    if table.max() == np.inf:
        down, across = table.min(axis=1) < np.inf, table.min(axis=0) < np.inf
        rows, columns, table = rows[down], columns[across], table[np.ix_(down, across)]
    if not table.size:
        return Transport(Plan(rows[:0], rows[:0], np.zeros(0)), all_u, all_v, False), ()
    span, supply, demand = spans([table])[0], a[rows], b[columns]
    final = max(settings.epsilon or settings.share * span, 1e-8 * span)
    epsilon, count = final * 4.0 ** max(0, math.floor(math.log(span / 50 / final, 4))), 0
    log_a, log_b, u = np.log(supply), np.log(demand), np.zeros(len(rows))
    while True:
        kernel, is_last = GibbsKernel([table], epsilon, options), epsilon <= final * 1.001
        enough = (settings.tolerance or _TOLERANCE) if is_last else _STAGE_TOLERANCE
        while True:
            v = penalty.sinkhorn_step(kernel.to_columns((log_a + u / epsilon)[None])[0], demand, epsilon)
            logs = kernel.to_rows((log_b + v / epsilon)[None])[0]
            before, u = u, penalty.sinkhorn_step(logs, supply, epsilon)
            shift = penalty.balancing_shift(u, supply, v, demand)
            sent = supply * np.exp(u / epsilon + logs)
            error = float(sent @ np.minimum(np.abs(u - before) / epsilon, 1)) / (float(sent.sum()) or 1.0)
            count, u, v = count + 1, u + shift, v - shift
            stopped = count >= settings.iterations or options.should_stop()
            if stopped or max(error, abs(shift) / penalty.reach(float(supply.sum()))) <= enough:
                break
        if is_last or stopped:
            break
        epsilon /= 4
    all_u[rows], all_v[columns] = u, v
    matrix = kernel.into_plan(log_a + u / epsilon, log_b + v / epsilon)
    sent, received = np.zeros(len(a)), np.zeros(len(b))
    sent[rows], received[columns] = matrix.sum(axis=1), matrix.sum(axis=0)
    value = float(sent @ all_u + received @ all_v + epsilon * (a.sum() * b.sum() - sent.sum()))
    value += penalty.of(sent, a) + penalty.of(received, b)
    plan, dense = split_off(matrix, rows, columns, cost.shape, float(sent.sum()))
    notes = [f"Sinkhorn used epsilon = {epsilon:.3g}."] * (settings.epsilon != epsilon and not stopped)
    notes += [
        f"Sinkhorn stopped at epsilon = {epsilon:.3g}, with {error:.2g} of the mass misplaced."
    ] * stopped
    return Transport(plan, all_u, all_v, False, count, dense, None if stopped else value), tuple(notes)
