"""The function `cvar`, in the linear form of Rockafellar and Uryasev."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

import lpdsl
from lpdsl import Floats, Ints


def cvar(
    losses: lpdsl.Operand, level: lpdsl.Operand | float = 0.95, weights: lpdsl.Operand | None = None
) -> lpdsl.Operand:
    """Conditional value at risk: the mean of the worst `1 - level` of the losses."""
    if losses.groups is None:
        raise lpdsl.ModelError("`losses` must be a generator or a list", None, "write `loss[s] for s in S`")
    tail = losses.sum().with_numbers(1) - level
    if (
        tail.groups is not None
        or not tail.is_data
        or not ((tail.numbers() > 0) & (tail.numbers() <= 1)).all()
    ):
        raise lpdsl.ModelError("`level` must be one number, at least 0 and below 1, such as 0.95")
    weights = losses.with_numbers(1) * (1 if weights is None else weights)
    if not weights.is_data or not (np.isfinite(weights.numbers()) & (weights.numbers() >= 0)).all():
        raise lpdsl.ModelError("`weights` must be finite numbers from the data, and none below 0")
    if not weights.sum().numbers().all():
        raise lpdsl.ModelError("`cvar` needs at least one loss with a weight above 0")
    shares = weights / weights.sum() / tail
    return losses.minimized(
        lambda threshold: threshold + (shares * (losses - threshold).maximum(0)).sum(),
        partial(_value_at_risk, shares.numbers(), losses.groups),
    )


def _value_at_risk(shares: Floats, groups: Ints, losses: Floats) -> Floats:
    """In each group, the loss at which the shares add up to 1, counting from the worst."""
    order = np.lexsort((-losses, groups))
    starts, sizes = np.flatnonzero(np.diff(groups, prepend=-1)), np.bincount(groups)
    # A share of 1 already fills the tail, and a larger one would cost the later groups precision.
    totals = np.cumsum(np.minimum(shares[order], 1))
    within = totals - np.append(0, totals)[starts][groups]
    before = np.bincount(groups[within < 1], minlength=len(sizes))
    return losses[order[starts + np.minimum(before, sizes - 1)]]


@lpdsl.hookimpl
def lpdsl_functions() -> dict[str, Callable[..., lpdsl.Operand]]:
    return {"cvar": cvar}
