"""The textbook ways to solve a linear program: three methods and two transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lpdsl

# Each hook imports what it offers, so that a model that only wants a builder loads none of it.


@lpdsl.hookimpl
def lpdsl_methods() -> dict[str, Callable[..., Any]]:
    from lpdsl_plugins.classical.methods import constraint_generation, ellipsoid, subgradient

    return {
        "constraint_generation": constraint_generation,
        "ellipsoid": ellipsoid,
        "subgradient": subgradient,
    }


@lpdsl.hookimpl
def lpdsl_transforms() -> dict[str, Callable[..., lpdsl.Reduction]]:
    from lpdsl_plugins.classical.transforms import dual, feasibility

    return {"dual": dual, "feasibility": feasibility}
