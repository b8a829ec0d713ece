"""The block of `svm`. `machines.py` says how its arrays are laid out."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Answer, Array, Floats, Index, Values
from lpdsl_plugins.svm import precomputed
from lpdsl_plugins.svm.arrays import Points, centred
from lpdsl_plugins.svm.classifier import Classifier, evaluation, headings, winners
from lpdsl_plugins.svm.formulations import algebra, formulation
from lpdsl_plugins.svm.kernels import Gram
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.matrices import axes, points_of
from lpdsl_plugins.svm.samples import Samples, Source, prepared, read_classes, read_points
from lpdsl_plugins.svm.settings import Settings, settings_for
from lpdsl_plugins.svm.training.choice import train_duals, train_hyperplanes
from lpdsl_plugins.svm.training.hinge import best_bias, best_multiples, dual_value, hinge
from lpdsl_plugins.svm.training.separable import require_separable

#: In the dual, a hard margin counts as met if it is missed by no more than this.
_ALLOWANCE = 1e-5


def machine_for(
    source: Source, class_weight: Any, scale: bool, test: lpdsl.Table | Values | None, **arguments: Any
) -> Machine:
    """`arguments` are those of `settings_for`."""
    samples = prepared(source, class_weight, scale)
    if arguments.get("kernel") == "precomputed":
        if scale:
            raise lpdsl.ModelError("`scale` cannot be used with a precomputed kernel")
        samples = samples._replace(points=precomputed.symmetric(source))
    machine = Machine(samples, settings_for(samples, **arguments), test)
    if machine.settings.hard:
        machine.require_concave(lpdsl.Options(), "a hard margin")
        require_separable(samples, machine.machines, machine.settings.kernel)
    return machine


class Machine(lpdsl.Block):
    kind = "svm"

    def __init__(self, samples: Samples, settings: Settings, test: lpdsl.Table | Values | None) -> None:
        self.samples, self.settings, self.test = samples, settings, test
        self.machines = machines = Machines(samples.targets, len(samples.classes), settings.multiclass)
        self.signs, self.costs = machines.signs, np.zeros(len(samples.weights))
        np.multiply(samples.weights, settings.C, out=self.costs, where=samples.weights > 0)
        self._limits = machines.limits(self.costs)
        # Its faults should not wait for the end of a long solve.
        self._held_out = None if test is None else _held_out(test, samples.source)
        rows, words = samples.source.rows, samples.source.rows.words
        classes = by_machine = Index.of(samples.classes, ["class"], words)
        features = samples.source.features.using(words)
        features = features.named("feature") if features.width == 1 else features
        self.sets: dict[str, Index] = {"samples": rows, "features": features, "classes": classes}
        if machines.are_pairs:
            keys = classes.cross(classes).take(machines.first * len(classes) + machines.second)
            self.sets["pairs"] = by_machine = keys.named("first", "second")
        many = machines.count > 1
        self._by_sample = classes.cross(rows) if many else rows
        self.variables = {
            **({"w": by_machine.cross(features) if many else features} if settings.linear else {}),
            "b": by_machine if many else Index.scalar(),
            "alpha" if settings.dual else "slack": self._by_sample,
        }
        self.objective, self.maximize = "dual" if settings.dual else "loss", settings.dual
        self.expressions = {"loss": Index.scalar(), self.objective: Index.scalar()}
        self._problem: lpdsl.Problem | None = None
        self._scored: tuple[Floats, Floats] | None = None
        #: `None` until a precomputed kernel has been tested.
        self._is_concave = None if settings.kernel.name == "precomputed" else True

    def _concave(self, options: lpdsl.Options) -> bool:
        if self._is_concave is None:
            self._is_concave = precomputed.is_semidefinite(self.samples.points, options)
        return self._is_concave

    def require_concave(self, options: lpdsl.Options, purpose: str) -> None:
        if not self._concave(options):
            raise lpdsl.ModelError(f"{precomputed.INDEFINITE}, as it must be for {purpose}")

    def formulate(
        self, mentioned: Mapping[str, Array], whole: bool, options: lpdsl.Options | None = None
    ) -> lpdsl.Problem:
        if self._problem is None:
            self.require_concave(options or lpdsl.Options(), "side constraints and other methods")
            self._problem = formulation(
                self.samples, self.settings, self.machines, self.sets, self.costs, options
            )
        return self._problem

    def narrow(self, model: lpdsl.Problem, columns: Array, options: lpdsl.Options) -> lpdsl.Problem | None:
        from lpdsl_plugins.svm.sparsity.bounds import bounded

        own = self.formulate({}, False)
        groups = [columns[own.variable("alpha" if self.settings.dual else "w").slice]]
        # Bounds on the slacks, and through the margins on `b`, slow a search that needs none.
        if not (self.settings.dual or self.settings.hard) and _has_logic_beyond(model, groups[0]):
            slacks = columns[own.variable("slack").slice]
            groups.append(slacks[self._limits.ravel() > 0])
        return bounded(model, groups, options)

    def _by_machine(self, values: Values) -> Floats:
        return values.to_numpy().reshape(self.machines.count, -1)

    def _entries(self, values: Values) -> Floats:
        return values.to_numpy().reshape(self.signs.shape)

    def _scores(self, variables: Mapping[str, Values]) -> Floats:
        """Each sample's score without the bias."""
        points, is_linear = self.samples.points, self.settings.linear
        given = self._by_machine(variables["w"]) if is_linear else self._entries(variables["alpha"])
        known = self._scored
        # The check, the certificate and the outputs all ask for the same ones.
        if known is None or not np.array_equal(known[0], given):
            if is_linear:
                scores = self.machines.scores(given, points)
            else:
                scores = self.machines.kernel_scores(given * self.signs, Gram(self.settings.kernel, points))
            known = self._scored = given.copy(), scores
        return known[1]

    def decisions(self, variables: Mapping[str, Values]) -> Floats:
        return self._scores(variables) + self.machines.each(variables["b"].to_numpy().ravel())

    def _named(self, **arrays: Array) -> dict[str, Values]:
        return {n: Values(n, self.variables.get(n, self._by_sample), a.ravel()) for n, a in arrays.items()}

    def _primal_answer(self, w: Floats, b: Floats) -> Answer:
        plane = self._named(w=w, b=b)
        slack = np.maximum(np.abs(self.signs) - self.signs * self.decisions(plane), 0)
        return Answer(
            plane | self._named(slack=np.where(np.isinf(self.costs), 0, slack)), notes=self._notes()
        )

    def _notes(self) -> tuple[str, ...]:
        ignored = ", ".join(self.samples.source.ignored[:20])
        note = f"These columns hold no numbers or only name the rows, and are not features: {ignored}."
        return (note,) if ignored else ()

    def solve_alone(self, options: lpdsl.Options) -> Answer | None:
        """Declines where a limit on features or support vectors binds, since that takes a search."""
        settings = self.settings
        if (settings.max_features or math.inf) < self.samples.points.shape[1]:
            return None
        if settings.sparsest:
            self.require_concave(options, "`sparsest`")
        answer = self._by_hyperplanes(options) if settings.linear else self._by_kernel(options)
        if settings.sparsest and not options.should_stop():
            with suppress(lpdsl.Stopped):
                answer = self._sparsest(answer, options)
        if settings.max_support_vectors is not None:
            used = self._entries(answer.variables["alpha"]).any(axis=0)
            if np.count_nonzero(used) > settings.max_support_vectors:
                return None
        if not options.should_stop():
            return answer
        notes = (*answer.notes, lpdsl.why_stopped(options))
        if self.check(answer).violation > 1e-6:
            return Answer({}, "unknown", notes=notes)
        return answer._replace(status="feasible", notes=notes)

    def _by_hyperplanes(self, options: lpdsl.Options) -> Answer:
        points, power = self.samples.points, self.settings.power
        fits = train_hyperplanes(self.machines, points, self.costs, power, self._exact(options))
        if self.settings.dual:
            answer = Answer(self._named(w=fits.w, alpha=fits.alpha), notes=self._notes())
        else:
            answer = self._primal_answer(fits.w, fits.b)._replace(duals=self._named(margin=fits.alpha))
        return answer._replace(status="optimal", iterations=fits.steps)

    def _exact(self, options: lpdsl.Options) -> lpdsl.Options:
        """Which samples are on the margin shows only at the very optimum."""
        return dataclasses.replace(options, gap=1e-11) if self.settings.sparsest else options

    def _by_kernel(self, options: lpdsl.Options) -> Answer:
        kernel, points, notes = self.settings.kernel, self.samples.points, self._notes()
        fits = train_duals(self.machines, kernel, points, self.costs, self._exact(options))
        answer = Answer(self._named(alpha=fits.alpha), "optimal", iterations=fits.steps, notes=notes)
        if fits.scores is not None:
            answer = answer._replace(variables=self._named(alpha=fits.alpha, b=fits.b))
            self._scored = fits.alpha.copy(), fits.scores
        with suppress(lpdsl.Stopped):
            if not self._concave(options):
                note = f"The optimum is only a local one, since {precomputed.INDEFINITE}."
                return answer._replace(status="feasible", notes=(*notes, note))
        if fits.gap > max(options.gap, 1e-9) and not options.should_stop():
            note = "The kernel is too ill-conditioned to solve more exactly: try scale = true, or a lower C."
            return answer._replace(notes=(*notes, note))
        return answer

    def _sparsest(self, answer: Answer, options: lpdsl.Options) -> Answer:
        """`extra` is the proved least number of support vectors."""
        from lpdsl_plugins.svm.training.sparsest import fewest_vectors

        margins = self.signs * self.decisions(self._completed(answer.variables))
        alpha = self._entries(answer.variables["alpha"])
        alpha, least = fewest_vectors(
            self.settings.kernel, self.samples.points, self.machines, self._limits, alpha, margins, options
        )
        answer = answer._replace(variables={**answer.variables, **self._named(alpha=alpha)}, extra=least)
        if least >= np.count_nonzero(alpha.any(axis=0)):
            return answer
        note = f"There may be an optimum with as few as {least:,} support vectors."
        return answer._replace(status="feasible", notes=(*answer.notes, note))

    def _completed(self, variables: Mapping[str, Values]) -> dict[str, Values]:
        """With the `w` and `b` that `alpha` stands for."""
        whole, machines = dict(variables), self.machines
        if self.settings.linear:
            beta, points = self._entries(whole["alpha"]) * self.signs, centred(self.samples.points)
            w = machines.planes(beta, points)
            # For a feature in large units, that sum cancels to fewer digits than a given `w` has.
            noise = 1e-9 * machines.planes(np.abs(beta), abs(points))
            if "w" not in whole or (np.abs(self._by_machine(whole["w"]) - w) > noise).any():
                whole |= self._named(w=w)
        if "b" in whole and not self.settings.linear:
            return whole
        scores = self._scores(whole)
        biases = [best_bias(scores[own], self.signs[own], self.costs[own[1]]) for own in machines]
        return whole | self._named(b=np.array(biases))

    def _penalties(self, variables: Mapping[str, Values]) -> Floats:
        if not self.settings.linear:
            return (
                self.machines.totals(self._entries(variables["alpha"]) * self.signs * self._scores(variables))
                / 2
            )
        sizes = self._by_machine(variables.get("size", variables["w"]))
        return np.asarray((np.abs(sizes) ** self.settings.power).sum(axis=1) / self.settings.power)

    def check(self, answer: Answer) -> lpdsl.Check:
        settings, costs = self.settings, self._limits
        variables = self._completed(answer.variables) if settings.dual else answer.variables
        margins, penalty = self.signs * self.decisions(variables), float(self._penalties(variables).sum())
        if settings.dual:
            counted, limit = self._entries(variables["alpha"]), settings.max_support_vectors
            misses = {
                "a limit of alpha": np.maximum(-counted, counted - costs),
                "the balance of the classes": np.abs(self.machines.totals(counted * self.signs)),
            }
            loss = penalty + hinge(margins.ravel(), costs.ravel(), _ALLOWANCE)
            totals = {"loss": loss, "dual": float(counted.sum()) - penalty}
        else:
            counted = self._by_machine(variables["w"])
            limit = settings.max_features
            slack = self._entries(variables["slack"])
            hard = np.isinf(costs) | (self.signs == 0)
            misses = {
                "a margin": np.abs(self.signs) - margins - slack,
                "a limit of slack": np.where(hard, np.abs(slack), -slack),
            }
            if "size" in variables:
                misses["the size of a weight"] = np.abs(counted) - self._by_machine(variables["size"])
            totals = {"loss": penalty + float(np.vdot(slack, np.where(hard, 0, costs)))}
        if limit is not None:
            misses["the limit on how many may be used"] = np.sort(np.abs(counted).max(axis=0))[:-limit]
        violation, worst = max((float(miss.max(initial=0)), name) for name, miss in misses.items())
        return lpdsl.Check(violation, totals, worst, variables if settings.dual else {})

    def certify(self, answer: Answer) -> float | None:
        """The bound from weak duality: the dual's value for the primal form, and the reverse."""
        if not self._is_concave:
            return None
        if self.settings.dual:
            penalties = self._penalties(answer.variables)
            margins = self.signs * self.decisions(answer.variables)
            return float(best_multiples(penalties, 2, margins, self._limits, self.machines.owners)[0].sum())
        if "margin" not in answer.duals:
            return None
        alpha = self._entries(answer.duals["margin"])
        return dual_value(self.machines, self.samples.points, self._limits, alpha, self.settings.power)

    def descent(self) -> lpdsl.Descent | None:
        from lpdsl_plugins.svm.training.oracle import hinge_oracle

        if self.settings.dual or self.settings.hard or self.settings.max_features is not None:
            return None
        return hinge_oracle(
            self.machines, self.samples.points, self.costs, self.settings.power, self._primal_answer
        )

    def classifier(self, variables: Mapping[str, Values]) -> Classifier:
        """The trained classifier. It keeps only the features or samples that count."""
        samples, source, settings = self.samples, self.samples.source, self.settings
        used, vectors, targets = np.arange(samples.points.shape[1]), None, None
        weights = (
            self._by_machine(variables["w"])
            if settings.linear
            else self._entries(variables["alpha"]) * self.signs
        )
        kept = np.flatnonzero(weights.any(axis=0))
        if settings.kernel.name in ("linear", "precomputed"):
            used = kept
        else:
            vectors = samples.points[kept]
        if self.machines.are_pairs and not settings.linear:
            targets = samples.targets[kept]
        labels = [part.tolist() for part in source.features.labels(used)]
        features = (
            labels[0] if len(labels) == 1 else [", ".join(map(str, key)) for key in zip(*labels, strict=True)]
        )
        return Classifier(
            source.label,
            samples.classes,
            features if source.headings is None else [source.headings[at] for at in used.tolist()],
            samples.centre[used],
            samples.spread[used],
            settings.kernel,
            weights[:, kept],
            variables["b"].to_numpy().ravel(),
            vectors,
            source.width,
            source.columns[used],
            settings.multiclass,
            targets,
        )

    def support(self, answer: Answer) -> Array:
        """Which samples are support vectors: by α where it is known, and otherwise by their margins."""
        alpha = answer.variables.get("alpha", answer.duals.get("margin"))
        if alpha is None:
            margins = self.signs * self.decisions(answer.variables)
            return np.asarray(((margins <= 1 + 1e-7) & (self._limits > 0)).any(axis=0))
        sizes = np.abs(self._entries(alpha) * self.signs).max(axis=0)
        return np.asarray(sizes > 1e-9 * sizes.max())

    def _predicted(self, variables: Mapping[str, Values]) -> Array:
        decisions, samples = self.decisions(variables), self.samples
        if not self.machines.are_pairs:
            return winners(decisions)
        # A class that wins all its own pairs has won, whatever the other machines say.
        predicted = samples.targets.copy()
        if len(losers := np.flatnonzero(((self.signs * decisions <= 0) & (self.signs != 0)).any(axis=0))):
            classifier = self.classifier(variables)
            classifier = classifier._replace(centre=0 * classifier.centre, spread=classifier.spread**0)
            predicted[losers] = self._classified(classifier, samples.points[losers])
        return predicted

    def _classified(self, classifier: Classifier, points: Points) -> Array:
        """`points` has all the features, of which the classifier may use only some."""
        used = np.flatnonzero(np.isin(self.samples.source.columns, classifier.columns))
        return classifier.choose(classifier.decide(points[:, used]))

    def outputs(self, answer: Answer) -> dict[str, Values | float]:
        samples, names = self.samples, np.array(self.samples.classes, object)
        names = (
            names.astype(np.int64)
            if all(type(name) is int and abs(name) < 2**61 for name in names)
            else names
        )
        predicted = self._predicted(answer.variables)
        found: dict[str, Values | float] = {
            "prediction": Values("prediction", samples.source.rows, names[predicted]),
            "accuracy": float(np.mean(predicted == samples.targets)),
            "support_vectors": int(self.support(answer).sum()),
        }
        if "margin" in answer.duals:
            found |= self._named(
                alpha=np.maximum(self._entries(answer.duals["margin"]) * np.abs(self.signs), 0)
            )
        if answer.extra is not None:
            found["support_vectors_bound"] = answer.extra
        if self._held_out is not None:
            (rows, points), classifier = self._held_out, self.classifier(answer.variables)
            predicted = self._classified(classifier, points)
            found["test_prediction"] = Values("test_prediction", rows, names[predicted])
            if isinstance(self.test, lpdsl.Table) and classifier.label in self.test and len(self.test):
                found["test_accuracy"], found["test_confusion"] = evaluation(classifier, self.test, predicted)
        return found

    def algebra(self) -> str:
        return algebra(self.samples, self.settings, self.machines)

    def figure(self, answer: Answer) -> lpdsl.Drawing:
        from lpdsl_plugins.svm.figures import draw

        return partial(draw, self, answer)


def _held_out(test: lpdsl.Table | Values, source: Source) -> tuple[Index, Points]:
    """The keys of the test samples, and their features in the order of training."""
    if isinstance(test, lpdsl.Table):
        if source.label in test:
            read_classes(test, source.label)
        return test.index, read_points(test, source.headings or headings(source.features))
    rows, features = axes(test, "test")
    if (columns := features.locate(source.features)).min() < 0:
        raise lpdsl.ModelError(f"`test` lacks the feature {source.features.key(int(columns.argmin()))!r}")
    return rows, points_of(test, "test")[:, columns]


def _has_logic_beyond(model: lpdsl.Problem, columns: Array) -> bool:
    covered = model.defined_columns()
    covered[columns] = True
    arguments = (argument for definition in model.definitions for argument in definition.arguments)
    return not all(covered[argument.matrix(model.column_count).columns].all() for argument in arguments)
