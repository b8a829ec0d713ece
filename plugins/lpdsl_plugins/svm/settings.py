"""The arguments of `svm` that choose its problem, and which of them go together."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple, get_args

import numpy as np

from lpdsl import Floats, ModelError
from lpdsl_plugins.svm.arrays import Points, moments, squared_lengths
from lpdsl_plugins.svm.kernels import Kernel
from lpdsl_plugins.svm.machines import Multiclass
from lpdsl_plugins.svm.samples import Samples

#: One against one, the machines grow with the square of the classes.
MOST_PAIRED_CLASSES = 200


class Settings(NamedTuple):
    C: float
    kernel: Kernel
    #: The penalty is Σ|w|^power / power.
    power: int
    max_features: int | None
    max_support_vectors: int | None
    sparsest: bool
    multiclass: Multiclass

    @property
    def hard(self) -> bool:
        return math.isinf(self.C)

    @property
    def linear(self) -> bool:
        return self.kernel.name == "linear"

    @property
    def dual(self) -> bool:
        return not self.linear or self.sparsest or self.max_support_vectors is not None

    def check(self) -> None:
        if not (1e-15 <= self.C <= 1e15 or math.inf == self.C):
            raise ModelError(f"`C` must be from 1e-15 to 1e15, or inf for a hard margin, not {self.C:g}")
        if self.max_features is not None and self.max_features < 1:
            raise ModelError("`max_features` must be at least 1")
        if self.max_support_vectors is not None and self.max_support_vectors < 2:
            raise ModelError("`max_support_vectors` must be at least 2, for one on each side")
        if self.dual and (self.power == 1 or self.max_features is not None):
            wanted = '`penalty` = "l1"' if self.power == 1 else "`max_features`"
            if not self.linear:
                raise ModelError(f"{wanted} needs the linear kernel")
            other = "`sparsest`" if self.sparsest else "`max_support_vectors`"
            raise ModelError(f"{wanted} belongs to the primal and {other} to the dual, so choose one")


def settings_for(
    samples: Samples,
    C: float = 1,
    kernel: str = "linear",
    gamma: float | str | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    penalty: str = "l2",
    max_features: int | None = None,
    max_support_vectors: int | None = None,
    sparsest: bool = False,
    multiclass: Multiclass = "one_vs_rest",
) -> Settings:
    """The builder's arguments, checked. From Python they come with no check of their kinds."""
    for name, word, words in (
        ("penalty", penalty, ("l2", "l1")),
        ("multiclass", multiclass, get_args(Multiclass)),
    ):
        if word not in words:
            raise ModelError(f'`{name}` must be "{words[0]}" or "{words[1]}", not {word!r:.40}')
    if multiclass == "one_vs_one" and len(samples.classes) > MOST_PAIRED_CLASSES:
        limit = f"at most {MOST_PAIRED_CLASSES} classes, not {len(samples.classes):,}"
        raise ModelError(f'`multiclass` = "one_vs_one" takes {limit}')
    settings = Settings(
        _number("C", C, float) or 0.0,
        _kernel(samples, str(kernel), gamma, _number("degree", degree, int), _number("coef0", coef0, float)),
        1 if penalty == "l1" else 2,
        _number("max_features", max_features, int),
        _number("max_support_vectors", max_support_vectors, int),
        bool(sparsest),
        multiclass,
    )
    settings.check()
    return settings


def _number(name: str, value: Any, kind: type) -> Any:
    if value is None:
        return None
    if not isinstance(value, Real) or (kind is int and not float(value).is_integer()):
        raise ModelError(f"`{name}` must be a {'whole ' * (kind is int)}number, not {value!r:.40}")
    return kind(value)


def _kernel(
    samples: Samples, name: str, gamma: float | str | None, degree: int | None, coef0: float | None
) -> Kernel:
    Kernel(name).check()
    if gamma is not None and name in ("linear", "precomputed"):
        raise ModelError(
            f"`gamma` has no effect on the {name} kernel", None, 'it needs kernel = "rbf" or "poly"'
        )
    for argument, value in (("degree", degree), ("coef0", coef0)):
        if value is not None and name != "poly":
            raise ModelError(
                f"`{argument}` has no effect on the {name} kernel", None, 'it needs kernel = "poly"'
            )
    points = samples.points
    if name in ("linear", "precomputed"):
        return Kernel(name)
    if gamma == "auto":
        gamma = 1 / points.shape[1]
    elif gamma is None or gamma == "scale":
        gamma = 1 / (points.shape[1] * _variance(points, samples.source.weights) or 1)
    elif isinstance(gamma, str):
        raise ModelError(f'`gamma` must be a number, "scale" or "auto", not "{gamma:.40}"')
    kernel = Kernel(name, _number("gamma", gamma, float), 3 if degree is None else degree, coef0 or 0.0)
    kernel.check()
    if name == "poly" and kernel.gamma * squared_lengths(points).max() + kernel.coef0 > 1e100 ** (
        1 / kernel.degree
    ):
        raise ModelError(
            "the kernel's values pass 1e100", None, "lower `gamma` or `degree`, or use scale = true"
        )
    return kernel


def _variance(points: Points, weights: Floats) -> float:
    """Of all values. A sample counts as often as its weight says."""
    means, variances = moments(points, weights)
    variance = float(variances.mean() + means.var())
    # Equal values leave only the rounding of their mean.
    return variance if variance > (1e-14 * float(np.abs(means).max())) ** 2 else 0.0
