"""Solves a family of similar LPs faster, on the columns or in the subspace that past optima used.

After Sakaue and Oki, "Generalization Bound and Learning Methods for Data-Driven Projections in Linear
Programming", NeurIPS 2024.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import lpdsl

if TYPE_CHECKING:
    from lpdsl_plugins.projection.evaluation import evaluate as evaluate
    from lpdsl_plugins.projection.learned import Projection as Projection
    from lpdsl_plugins.projection.learning import learn as learn
    from lpdsl_plugins.projection.report import Evaluation as Evaluation

_MODULES = {"evaluate": "evaluation", "Evaluation": "report", "learn": "learning", "Projection": "learned"}


@lpdsl.hookimpl
def lpdsl_transforms() -> dict[str, Callable[..., lpdsl.Reduction]]:
    from lpdsl_plugins.projection.transform import projection

    return {"projection": projection}


@lpdsl.hookimpl
def lpdsl_commands() -> dict[str, Any]:
    from lpdsl_plugins.projection.commands import group

    return {"projection": group}


if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
