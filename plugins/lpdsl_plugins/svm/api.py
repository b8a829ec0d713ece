"""Arrays in, arrays out."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.block import machine_for
from lpdsl_plugins.svm.classifier import Classifier
from lpdsl_plugins.svm.matrices import from_arrays
from lpdsl_plugins.svm.settings import settings_for

_ARGUMENTS = list(inspect.signature(settings_for).parameters)[1:]


class Trained(NamedTuple):
    """What `solve` found. Without a solution, all but `status` and `result` are `None`."""

    status: str
    result: lpdsl.Result
    classifier: Classifier | None = None
    #: The linear kernel's weights and the bias. With several machines, the first axis lists them.
    w: Floats | None = None
    b: Floats | None = None
    #: Each sample's multiplier, with a row for each class if there are several. A search gives none.
    alpha: Floats | None = None
    #: The numbers of the support vectors.
    support: Array | None = None

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        if self.classifier is None:
            raise lpdsl.ModelError(f"there is no classifier: the model is {self.status}")
        return np.asarray(self.classifier.predict(X))


def solve(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    features: Iterable[Any] | None = None,
    names: Iterable[str] | None = None,
    scale: bool = False,
    constraints: str = "",
    method: str | None = None,
    time_limit: float | None = None,
    gap: float | None = None,
    **arguments: Any,
) -> Trained:
    """Minimises ½‖w‖² + C·Σ max(0, 1 − sign·(w·x + b)) over the rows x of `X`, which may be sparse.

    >>> solve([[0.0], [2.0]], ["no", "yes"]).predict([[3.0]]).tolist()
    ['yes']

    The further `arguments` are those of the builder `svm`, such as `C`, `kernel` and `multiclass`.
    `constraints` is `.lpm` text about the block `model`, such as `subject to up: model.w[0] >= 0`. Samples
    are numbered from 0, and so are features, unless they have `names` or `X` is a frame.
    """
    if unknown := arguments.keys() - _ARGUMENTS:
        raise TypeError(f"solve() got an unexpected keyword argument {min(unknown)!r}")
    block = machine_for(
        from_arrays(X, y, sample_weight, features, names), class_weight, scale, None, **arguments
    )
    result = lpdsl.solve_block(block, constraints, method=method, time_limit=time_limit, gap=gap)
    if not result.has_solution:
        return Trained(result.status, result)
    found = {name: result[f"model.{name}"] for name in ("w", "b", "alpha") if f"model.{name}" in result}
    w, b, alpha = (found[name].to_numpy() if name in found else None for name in ("w", "b", "alpha"))
    support = np.flatnonzero(block.support(lpdsl.Answer(found)))
    return Trained(result.status, result, block.classifier(found), w, b, alpha, support)
