"""Sinkhorn's iteration, for one transport (Cuturi, 2013) or a barycenter (Benamou et al., 2015).

Plan k is exp(f[k, i] + g[k, j] - cost[i, j] / ε). Its columns must add up to distribution k, and its rows to
a given distribution, or else to the same one in every plan. ε is lowered in stages, and the steps are
over-relaxed by as much as the observed rate of convergence calls for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.wasserstein.kernel import GibbsKernel, exp_of, log_of

#: Iterations between two measurements of the error, and between two leaps.
_WINDOW, _LEAP = 5, 50
_STAGE_ITERATIONS = 1500


class SinkhornSettings(NamedTuple):
    epsilon: float | None
    #: The mass that may be misplaced before rounding. By default, so little that ε matters more.
    tolerance: float | None
    iterations: int
    #: Without an `epsilon`, it is this share of the costs' range.
    share: float = 1e-3
    #: Given the barycenter's logarithms and ε, what to add to them so that it comes to meet further limits.
    steer: Callable[[Floats, float], Floats] | None = None


class Scaled(NamedTuple):
    kernel: GibbsKernel
    f: Floats
    g: Floats
    #: What the rows should add up to, in logarithms.
    target: Floats
    error: float = math.inf
    iterations: int = 0
    notes: tuple[str, ...] = ()


def spans(tables: Sequence[Floats]) -> tuple[float, float]:
    """The range of the costs without any that dwarf all the rest, and with them."""
    narrow = wide = 0.0
    for table in tables:
        if (most := float(table.max(initial=0))) == np.inf:
            most = float(table.max(initial=0, where=table < np.inf))
        # A few rows usually show that no gap parts the small costs from the large.
        for part in (table[..., :: table.shape[-2] // 16 + 1, :], table):
            if (rest := float(part.max(initial=0, where=part < 1e-2 * most))) >= 1e-5 * most:
                break
        is_apart = 0 < rest < 1e-5 * most and (table.min(axis=-2) <= rest).all()
        narrow, wide = narrow + (rest if is_apart else most), wide + most
    return narrow or 1.0, wide or 1.0


def scale(
    tables: Sequence[Floats],
    columns: Floats,
    weights: Floats,
    rows: Floats | None,
    settings: SinkhornSettings,
    options: lpdsl.Options,
) -> Scaled:
    """Fits a plan to each distribution in `columns`. Without `rows`, it finds their barycenter too."""
    narrow, wide = spans(tables)
    # Huge costs usually stand for "avoid". If the plan cannot avoid them, ε has to start on their scale.
    state = in_stages(narrow, tables, columns, weights, rows, settings, options)
    if narrow < wide and state.error > 1e-2 and not options.should_stop():
        return in_stages(wide, tables, columns, weights, rows, settings, options)
    return state


def in_stages(
    span: float,
    tables: Sequence[Floats],
    columns: Floats,
    weights: Floats,
    rows: Floats | None,
    settings: SinkhornSettings,
    options: lpdsl.Options,
    kernel: GibbsKernel | None = None,
) -> Scaled:
    """`span` is the range of the costs. A `kernel` that is given has the final ε, and needs no stages."""
    wanted = settings.epsilon or settings.share * span
    # Below this, the potentials have no digits left for the plan.
    final = kernel.epsilon if kernel else max(wanted, 1e-8 * span)
    epsilon = final if kernel else final * 4.0 ** max(0, math.floor(math.log(span / 200 / final, 4)))
    enough = settings.tolerance or min(1e-4, max(1e-5, final / span / 10))
    height = math.prod(table.shape[-2] for table in tables)
    target = np.full(height, -math.log(height)) if rows is None else log_of(rows)
    logs = log_of(columns)
    state = Scaled(
        kernel or GibbsKernel(tables, epsilon, options), np.tile(target, (len(columns), 1)), logs, target
    )
    while True:
        is_last, left = epsilon <= final * 1.001, settings.iterations - state.iterations
        tolerance = enough if is_last else max(enough, epsilon / span / 10)
        limit = left if is_last else min(left, _STAGE_ITERATIONS)
        state = _iterate(
            state,
            columns,
            weights,
            rows is None,
            settings._replace(tolerance=tolerance, iterations=limit),
            options,
            # Under a large ε a transport converges at once, and overshooting would only delay it.
            0.0 if rows is not None and epsilon > span / 50 else 0.5,
        )
        stopped = options.should_stop() or state.iterations >= settings.iterations
        # Once rounding moves the cost by more than ε does, a smaller ε gains nothing.
        if is_last or stopped or epsilon < 1e-3 * state.error * span:
            break
        epsilon /= 4
        f = 4 * state.f - (0 if rows is None else 3 * target)
        state = state._replace(kernel=GibbsKernel(tables, epsilon, options), f=f)
    notes = []
    if epsilon > wanted * 1.001:
        why = "" if stopped else ", where a smaller one no longer lowers the cost"
        notes.append(f"Sinkhorn stopped at epsilon = {epsilon:.3g}{why}.")
    elif settings.epsilon is None:
        notes.append(f"Sinkhorn used epsilon = {epsilon:.3g}.")
    if state.error > enough:
        notes.append(f"Rounding the plan moved up to {state.error:.2g} of the mass.")
    return state._replace(notes=tuple(notes))


def _iterate(
    state: Scaled,
    columns: Floats,
    weights: Floats,
    is_free: bool,
    settings: SinkhornSettings,
    options: lpdsl.Options,
    extra: float,
) -> Scaled:
    """`extra` is the first over-relaxation."""
    (kernel, f, g, target), tolerance, limit = state[:4], settings.tolerance or 0.0, settings.iterations
    logs, error, count = log_of(columns), math.inf, 0
    earlier = f
    for count in range(1, limit + 1):
        fitted = logs - kernel.to_columns(f)
        step = fitted - g
        # Overshooting by less than log(1 + |step|) never lowers the dual objective.
        g = fitted + extra * step / (1 + np.abs(step))
        sums = f + kernel.to_rows(g)
        target = weights @ sums if is_free else target
        across = target - sums
        if settings.steer is not None:
            shift = settings.steer(target, kernel.epsilon)
            f, earlier, target = f + shift, earlier + shift, target + shift
        f = f + across * (1 + extra / (1 + np.abs(across).max(axis=0)))
        if count % _WINDOW and count < limit and not options.should_stop():
            continue
        missed = (np.minimum(np.abs(step), 1) * columns).sum(axis=1)
        missed += np.abs(exp_of(sums) - exp_of(target.copy())).sum(axis=1)
        before, error = error, float(missed.max())
        options.report(lpdsl.Progress(note=f"epsilon {kernel.epsilon:.3g}, misplaced mass {error:.2g}"))
        if error <= tolerance or options.should_stop():
            break
        if count % _LEAP == 0:
            rows = np.zeros(len(target)) if is_free else np.exp(target)
            f = earlier = _extrapolate(kernel, f, f - earlier, columns, weights, rows, options)
            g = logs - kernel.to_columns(f)
        if before < math.inf:
            extra = _relaxation(extra, min(1.0, error / before) ** (1 / _WINDOW))
    return Scaled(kernel, f, g, target, error, state.iterations + count)


def _extrapolate(
    kernel: GibbsKernel,
    f: Floats,
    drift: Floats,
    columns: Floats,
    weights: Floats,
    rows: Floats,
    options: lpdsl.Options,
) -> Floats:
    """A line search along the potentials' recent change, which at a small ε would take many iterations."""
    best, reached = f, kernel.to_columns(f)
    for doubling in range(20):
        if options.should_stop():
            break
        step = drift * 2.0**doubling
        further = kernel.to_columns(best + step)
        gain = weights @ (step @ rows - ((further - reached) * columns).sum(axis=1))
        # Along a level direction rounding alone would lead on, to potentials too large to be exact.
        if gain <= weights @ (columns * (1e-9 * np.abs(further - reached) + 1e-14 * np.abs(reached))).sum(
            axis=1
        ):
            break
        best, reached = best + step, further
    return best


def _relaxation(extra: float, rate: float) -> float:
    """The best over-relaxation factor, from the rate seen under the present one (Young's formula)."""
    if rate <= extra:
        return extra
    plain = min(1.0, (rate + extra) ** 2 / (rate * (1 + extra) ** 2))
    return min(2 / (1 + math.sqrt(1 - plain)) - 1, (1 + 2 * extra) / 3 + 0.1, 0.92)


def shrunk(state: Scaled, rows: Floats, columns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """f and g of plans that exceed neither marginal (Altschuler et al., 2017), and their two marginals."""
    f = np.minimum(state.f, log_of(rows) - state.kernel.to_rows(state.g))
    reached = state.kernel.to_columns(f)
    g = np.minimum(state.g, log_of(columns) - reached)
    return f, g, np.exp(f + state.kernel.to_rows(g)), np.exp(g + reached)
