"""The builder as a scikit-learn estimator."""

# mypy: disable-error-code="import-untyped"

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import lpdsl
from lpdsl_plugins.svm.arrays import Array
from lpdsl_plugins.svm.classifier import Classifier, winners

_NUMBERS = ("C", "gamma", "degree", "coef0", "max_features", "max_support_vectors")


class SVMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`svm` with `fit` and `predict`. The parameters are the builder's, and `lpdsl.solve`'s last three.

    `constraints` is `.lpm` text about the block `model`, such as `subject to up: model.w["dose"] >= 0`.
    Features have a frame's column names, or else "x0", "x1", ... After `fit`, `result_` is the solve's
    result and `classifier_` can be saved.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "linear",
        gamma: float | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        penalty: str = "l2",
        max_features: int | None = None,
        max_support_vectors: int | None = None,
        sparsest: bool = False,
        class_weight: str | dict[Any, float] | None = None,
        constraints: str = "",
        method: str | None = None,
        time_limit: float | None = None,
        gap: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.penalty = penalty
        self.max_features = max_features
        self.max_support_vectors = max_support_vectors
        self.sparsest = sparsest
        self.class_weight = class_weight
        self.constraints = constraints
        self.method = method
        self.time_limit = time_limit
        self.gap = gap

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)]))

    def _arguments(self) -> dict[str, Any]:
        # A grid search passes every kernel's parameters to each kernel.
        idle = {"linear": ("gamma", "degree", "coef0"), "rbf": ("degree", "coef0")}.get(self.kernel, ())
        names = [name for name in (*_NUMBERS, "kernel", "penalty", "sparsest") if name not in idle]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else check_array(sample_weight, ensure_2d=False)
        if weights.shape != y.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, and y has {y.shape}")
        if not weights.any():
            raise ValueError("every sample weight is zero")
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        columns = dict(zip(self._names(), X.T, strict=True))
        columns |= {"(class)": targets, "(weight)": weights * factors[targets]}
        arguments = self._arguments()
        text = "table samples\n" + "".join(f"param given_{name}\n" for name in arguments)
        text += 'use model = svm(samples, label = "(class)", weight = "(weight)"'
        text += "".join(f", {name} = given_{name}" for name in arguments) + f")\n{self.constraints}"
        data = {"samples": columns} | {f"given_{name}": value for name, value in arguments.items()}
        try:
            result = lpdsl.solve(
                text=text, data=data, method=self.method, time_limit=self.time_limit, gap=self.gap
            )
        except lpdsl.ModelError as error:  # scikit-learn's tools expect this kind.
            raise ValueError("; ".join([error.message, *error.notes])) from error
        if not result.has_solution:
            raise ValueError(f"there is no classifier: the model is {result.status}")
        if result.status != "optimal" and self.method is None:
            warnings.warn(" ".join(["Not proved optimal.", *result.notes]), ConvergenceWarning, stacklevel=2)
        self.result_ = result
        self.classifier_ = Classifier.of(result, "model")._replace(
            label="label", classes=self.classes_.tolist()
        )
        self.intercept_ = self.classifier_.bias
        if self.kernel == "linear":
            self.coef_ = result["model.w"].to_numpy().reshape(len(self.intercept_), -1)
        return self

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        if len(used := self.classifier_.features) < X.shape[1]:
            X = X[:, np.isin(self._names(), used)]
        return self.classifier_.decide(X)

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        chosen = winners(self._scores(X).T)
        return np.asarray(self.classes_[chosen])
