"""Support vector machines: the builder `svm`, the method `complementarity`, and the command `lpdsl svm`."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import lpdsl
from lpdsl import Block, Index, Options, Problem, Solution, Table, Values

if TYPE_CHECKING:
    from lpdsl_plugins.svm.classifier import Classifier as Classifier
    from lpdsl_plugins.svm.estimator import SVMClassifier as SVMClassifier
    from lpdsl_plugins.svm.sparsity.stationarity import stationarity as stationarity
else:
    _MODULES = {
        "Classifier": "classifier",
        "SVMClassifier": "estimator",
        "stationarity": "sparsity.stationarity",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def svm(
    samples: Table,
    label: str = "label",
    C: float = 1,
    kernel: Literal["linear", "rbf", "poly"] = "linear",
    gamma: float | None = None,
    degree: int | None = None,
    penalty: Literal["l2", "l1"] = "l2",
    max_features: int | None = None,
    max_support_vectors: int | None = None,
    sparsest: bool = False,
    *,
    coef0: float | None = None,
    features: Index | None = None,
    scale: bool = False,
    weight: str | None = None,
    class_weight: Literal["balanced"] | Values | None = None,
    test: Table | None = None,
) -> Block:
    """A classifier that minimises `loss`, ½‖w‖² + C·Σ slack. `C = inf` is the hard margin.

    The column `label` holds the classes, and the one that sorts last is positive. The `features` are by
    default the other numeric columns, standardised if `scale`. The column `weight` and the param
    `class_weight` multiply C. The variables are `w[f]`, `b` and `slack[i]`. A kernel, `max_support_vectors`
    and `sparsest` maximise `dual` over `alpha[i]` instead. With more than two classes, each is set against
    the rest and comes first in those indices. It reports `prediction[i]` and `accuracy`, also on `test`.
    """
    from lpdsl_plugins.svm.block import Machine
    from lpdsl_plugins.svm.samples import read_samples
    from lpdsl_plugins.svm.settings import Settings, kernel_for
    from lpdsl_plugins.svm.training.separable import require_separable

    data = read_samples(samples, label, features, weight, class_weight, scale)
    chosen = kernel_for(data.points, kernel, gamma, degree, coef0)
    settings = Settings(C, chosen, 1 if penalty == "l1" else 2, max_features, max_support_vectors, sparsest)
    settings.check()
    machine = Machine(data, settings, test)
    if settings.hard:
        require_separable(data, chosen)
    return machine


@lpdsl.takes("structure")
def complementarity(problem: Problem, options: Options, restarts: int = 2) -> Solution:
    """A W-stationary point of a model with `count(x[i] != 0 ...) <= k`, without branching or bounds on x.

    It solves Σy ≥ n − k, x·y = 0, 0 ≤ y ≤ 1 by a rising penalty on x·y, which it repeats from the best point
    until `restarts` in a row gain nothing. It reports `stationary`, the multipliers that show it, y, and the
    residual at each step.
    """
    from lpdsl_plugins.svm.sparsity.method import solve

    if restarts < 0:
        raise lpdsl.ModelError("`restarts` must be at least 0")
    return solve(problem, options, restarts)


@lpdsl.hookimpl
def lpdsl_builders() -> dict[str, Callable[..., Any]]:
    return {"svm": svm}


@lpdsl.hookimpl
def lpdsl_methods() -> dict[str, Callable[..., Any]]:
    return {"complementarity": complementarity}


@lpdsl.hookimpl
def lpdsl_commands() -> dict[str, Any]:
    from lpdsl_plugins.svm.commands import group

    return {"svm": group}
