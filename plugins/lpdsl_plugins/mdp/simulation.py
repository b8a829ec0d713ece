"""Runs a policy on its process, all runs in step."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.block import Decisions
from lpdsl_plugins.mdp.criterion import Criterion

#: A discounted run ends where a step counts for less than this.
_NEGLIGIBLE = 1e-6
_AVERAGE_STEPS, _MOST_STEPS = 10_000, 100_000
_TRACED_STEPS = 1_000


class Simulation(NamedTuple):
    """Totals and visits are counted as the block's objective and `visits` count them."""

    #: The reward or cost of each run.
    totals: Floats
    #: The mean visits to each choice, over all steps.
    visits: Floats
    #: The most steps that a run took.
    steps: int
    #: How many runs the limit on steps cut short.
    unfinished: int
    #: The start of the first run: the state, action, next state and payoff of each step.
    path: list[tuple[Any, Any, Any, float]]

    @property
    def standard_error(self) -> float | None:
        runs = len(self.totals)
        return float(self.totals.std(ddof=1) / math.sqrt(runs)) if runs > 1 else None


class _Sampler:
    """Draws from many distributions that lie end to end, each adding up to 1."""

    def __init__(self, starts: Ints, chances: Floats) -> None:
        self._entries = np.flatnonzero(chances)
        self._starts = np.searchsorted(self._entries, starts)
        self._sums = np.concatenate([[0], np.cumsum(chances[self._entries])])

    def draw(self, rows: Ints, random: np.random.Generator) -> Ints:
        first, end = self._starts[rows], self._starts[rows + 1]
        slots = np.searchsorted(self._sums, self._sums[first] + random.random(len(rows)), "right") - 1
        return np.asarray(self._entries[np.minimum(slots, end - 1)])


def simulate(block: Decisions, shares: Floats, runs: int, steps: int | None, seed: int) -> Simulation:
    criterion, process = block.criterion, block.process
    random, count, mass = np.random.default_rng(seed), process.choices.size, criterion.weights.sum()
    natural = _natural_length(block)
    steps = int(min(steps or min(natural, _MOST_STEPS), criterion.horizon or math.inf))
    firsts = (np.arange(criterion.steps)[:, None] * count + process.first[:-1]).ravel()
    acting = _Sampler(np.append(firsts, len(shares)), shares)
    moving = _Sampler(process.outcomes.indptr, process.outcomes.values)
    # In a goal that leads to itself, a run is over though its state is not terminal.
    goes_on = criterion.moves @ np.ones(process.size) > 0

    states = random.choice(len(criterion.weights), runs, p=criterion.weights / mass)
    live = np.flatnonzero(states < process.size)
    states = states[live]
    totals, visits, path, step = np.zeros(runs), np.zeros(count), [], 0
    while len(live) and step < steps:
        weight = mass * (1 / steps if block.is_average else criterion.discount**step)
        choices = acting.draw(states + (step * process.size if criterion.horizon else 0), random) % count
        outcomes = moving.draw(choices, random)
        states, step = process.outcomes.columns[outcomes].astype(np.int64), step + 1
        totals[live] += weight * process.payoffs[outcomes]
        np.add.at(visits, choices, weight / runs)
        if live[0] == 0 and step <= _TRACED_STEPS:
            state, action = process.choices.key(int(choices[0]))
            path.append(
                (state, action, process.states.key(int(states[0])), process.payoffs.item(outcomes[0]))
            )
        kept = (states < process.size) & goes_on[choices]
        live, states = live[kept], states[kept]
    return Simulation(
        totals, visits, step, len(live) if steps < natural and not block.is_average else 0, path
    )


def _natural_length(block: Decisions) -> float:
    discount = block.criterion.discount
    if block.is_average:
        return _AVERAGE_STEPS
    if block.criterion.horizon or discount == 1:
        return block.criterion.horizon or math.inf
    return math.ceil(math.log(_NEGLIGIBLE) / math.log(discount)) if discount else 1


def read_policy(block: Decisions, source: Any) -> Floats:
    """A policy from a table of states and actions. It may have a `probability` or `value`, and a `step`."""
    criterion, process = block.criterion, block.process
    columns = lpdsl.read_table(source)
    keys = [
        name if name in columns else usual
        for name, usual in zip(process.choices.names, ("state", "action"), strict=True)
    ]
    timed = criterion.horizon is not None and "step" in columns
    table = lpdsl.read_table(source, ["step", *keys] if timed else keys)
    index = block.choices if timed else process.choices
    heading = next((name for name in ("probability", "value") if name in table), None)
    given = np.ones(len(table)) if heading is None else table.numbers(heading)
    places = index.locate(table.index)
    usable = (places >= 0) & criterion.allowed[np.maximum(places, 0)]
    for wrong, why in (
        (~usable & (given != 0), "is not a choice, or is forbidden"),
        (given < 0, "is negative"),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise lpdsl.ModelError(
                f"{table.index.member('policy', row)} {why}", None, table.column(keys[1]).place(row)
            )
    shares = np.zeros(index.size)
    shares[places[usable]] = given[usable]
    return _normalised(criterion, shares.reshape(-1, process.choices.size), table.name)


def _normalised(criterion: Criterion, shares: Floats, name: str) -> Floats:
    process = criterion.process
    sums = np.add.reduceat(shares, process.first[:-1], axis=1)
    if (wrong := np.abs(sums - 1) > 5e-4).any():
        step, state = divmod(int(wrong.argmax()), process.size)
        where, total = process.state_name(state), sums[step, state]
        where += f" at step {step + 1}" if len(sums) > 1 else ""
        what = (
            f"probabilities that add up to {total:.10g}, not 1, in {where}"
            if total
            else f"no action for {where}"
        )
        raise lpdsl.ModelError(f"{name} has {what}")
    return np.tile(shares / sums[:, process.owner], (criterion.steps // len(shares), 1)).ravel()
