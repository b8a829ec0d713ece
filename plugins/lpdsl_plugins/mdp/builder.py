"""Checks the builder's arguments, and chooses the criterion."""

from __future__ import annotations

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp.criterion import Criterion
from lpdsl_plugins.mdp.discounted import Discounted
from lpdsl_plugins.mdp.horizon import Horizon
from lpdsl_plugins.mdp.process import Process

MAX_HORIZON = 100_000
#: Steps times choices.
MAX_VISITS = 50_000_000


def check_arguments(discount: float | None, horizon: int | None, average: bool) -> float:
    """Returns the discount to use."""
    if average and horizon is not None:
        raise lpdsl.ModelError("`average` is over an endless run, so it takes no `horizon`")
    if average and discount not in (None, 1):
        raise lpdsl.ModelError("`discount` has no meaning for the long-run average", None, "leave it out")
    if discount is None and horizon is None and not average:
        hint = "`discount = 1` is the total until a terminal state"
        raise lpdsl.ModelError("`mdp` needs a `discount`, a `horizon` or `average = true`", None, hint)
    discount = 1.0 if discount is None else discount
    if not 0 <= discount <= 1:
        raise lpdsl.ModelError(f"`discount` must be from 0 to 1, not {discount:g}")
    if horizon is not None and not (1 <= horizon <= MAX_HORIZON and horizon % 1 == 0):
        raise lpdsl.ModelError(f"`horizon` must be from 1 to {MAX_HORIZON:,} steps, not {horizon:,}")
    return discount


def criterion_for(
    process: Process, weights: Floats, discount: float, horizon: int | None, average: bool
) -> Criterion:
    if horizon is not None:
        if (count := int(horizon) * len(process.reward)) > MAX_VISITS:
            raise lpdsl.ModelError(
                f"this `horizon` makes {count:,} pairs of a step and a choice, "
                f"more than the limit of {MAX_VISITS:,}"
            )
        return Horizon(process, weights, discount, int(horizon))
    if average:
        from lpdsl_plugins.mdp.average import Average

        return Average(process, weights)
    if discount == 1:
        from lpdsl_plugins.mdp.total import Total

        return Total(process, weights)
    return Discounted(process, weights, discount)
