"""From the user's table and start to a checked `Process`."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.arrays import greatest, least
from lpdsl_plugins.mdp.ordering import numbered, ranks
from lpdsl_plugins.mdp.process import Process, choice_name
from lpdsl_plugins.mdp.terminals import check_terminals

#: A cost from this size up stands for "forbidden", as it stands for infinity in HiGHS.
FORBIDDEN = 1e20
#: Each probability may be rounded to four decimals, but their sum may not be off by more than `_WORST_SUM`.
_ROUNDING, _WORST_SUM = 5e-5, 5e-4
_KEYS = ["state", "action", "next"]


def read_process(table: lpdsl.Table, terminal: lpdsl.Index | None = None) -> Process:
    column = _payoff_column(table)
    words, names = table.index.words, [name.casefold() for name in table.index.names]
    places = [names.index(key) for key in _KEYS] if sorted(names) == sorted(_KEYS) else range(3)
    state, action, following = (table.index.codes()[place] for place in places)
    headings = [table.index.names[place] for place in places][:2]
    state_set, action_set, next_set = (table.key_sets[place] for place in places)
    chances, payoffs = (
        table.numbers(name).astype(np.float64, copy=False) for name in ("probability", column)
    )

    def indexed(codes: Ints) -> lpdsl.Index:
        return lpdsl.Index.from_columns([words.decode(codes)], headings[:1], words)

    # A run is some rows in a row for one state and action. Most tables have one for each choice.
    differs = np.ones(len(state), bool)
    np.not_equal(state[1:], state[:-1], out=differs[1:])
    differs[1:] |= action[1:] != action[:-1]
    runs = np.flatnonzero(differs)
    (firsts, owner), (distinct, taken) = numbered(state[runs]), numbered(action[runs])
    acting = codes = state[runs[firsts]]
    states = indexed(acting)
    targets = states.find([following])
    if targets.min() < 0:
        ends = following[targets < 0]
        states = indexed(codes := np.concatenate([acting, ends[numbered(ends)[0]]]))
        check_terminals(states, len(acting), terminal)
        targets = states.find([following])
    shown = ranks(states, [next_set, state_set], len(acting))
    if shown is not None and (np.diff(shown[: len(acting)]) < 0).any():
        sorting = np.append(np.argsort(shown[: len(acting)]), np.arange(len(acting), states.size))
        moved = np.argsort(sorting)
        states, shown, owner, targets = indexed(codes[sorting]), shown[sorting], moved[owner], moved[targets]

    action_ranks = ranks(indexed(action[runs[distinct]]), [action_set])
    within = numbered(owner * len(distinct) + taken)[1] if action_ranks is None else action_ranks[taken]
    heads, owner, order = _grouped(runs, owner, within, len(state))
    firsts = heads if order is None else order[heads]
    if order is not None:
        targets, chances, payoffs = targets[order], chances[order], payoffs[order]
    choices = lpdsl.Index.from_columns(
        [words.decode(state[firsts]), words.decode(action[firsts])], headings, words
    )

    def fault(choice: int, entry: int, message: str, *notes: str | None) -> lpdsl.ModelError:
        place = table.column("probability").place(entry if order is None else int(order[entry]))
        return lpdsl.ModelError(
            f"in `transitions`, {choice_name(*choices.key(choice))} has {message}", None, place, *notes
        )

    outcomes = lpdsl.Matrix(np.append(heads, len(targets)), targets, chances, states.size)
    outcomes = stochastic(outcomes, fault)
    if not outcomes.values.all():
        kept = np.flatnonzero(outcomes.values)
        outcomes, payoffs = outcomes.with_entries(kept), payoffs[kept]
    sense = 1.0 if column == "reward" else -1.0
    rewards = _expected(outcomes, payoffs, sense)
    if table.repeat:
        outcomes, payoffs = _merged(outcomes, payoffs)
    counts = np.bincount(owner)
    each = int(counts[0]) if (counts == counts[0]).all() else 0
    process = Process(np.concatenate([[0], np.cumsum(counts)]), rewards, sense, states.size, each)
    process.states, process.choices, process.outcomes, process.payoffs = states, choices, outcomes, payoffs
    process.places = shown if shown is not None and (np.diff(shown) < 0).any() else None
    check_rewards(process)
    return process


def _payoff_column(table: lpdsl.Table) -> str:
    if table.index.width != 3:
        message = f"`transitions` must have three keys, but {table.name} has {table.index.width}"
        raise lpdsl.ModelError(message, None, f"declare it as `table {table.name}[state, action, next]`")
    if not len(table):
        raise lpdsl.ModelError(f"`transitions` is empty: {table.name} has no rows")
    found = [name for name in ("reward", "cost") if name in table]
    if len(found) != 1:
        has = "both" if found else "neither"
        message = (
            f"`transitions` needs either a column `reward` or a column `cost`, but {table.name} has {has}"
        )
        raise lpdsl.ModelError(message, None, f"its columns are: {', '.join(table.columns[:20])}")
    return found[0]


def _merged(outcomes: lpdsl.Matrix, payoffs: Floats) -> tuple[lpdsl.Matrix, Floats]:
    """Outcomes of one choice that lead to one state, as one with their probability and mean payoff."""
    firsts, groups = numbered(outcomes.rows.astype(np.int64) * outcomes.n_cols + outcomes.columns)
    chances = np.bincount(groups, outcomes.values).astype(np.float64)
    indptr = np.searchsorted(firsts, outcomes.indptr)
    merged = lpdsl.Matrix(indptr, outcomes.columns[firsts], chances, outcomes.n_cols)
    return merged, np.bincount(groups, outcomes.values * payoffs) / chances


def _grouped(runs: Ints, owner: Ints, within: Ints, count: int) -> tuple[Ints, Ints, Ints | None]:
    """Each choice's first row and its state's number, once the rows are put in the order that comes third.

    Each run of rows starts at `runs`, and has a state and a rank `within` that state's choices.
    """
    width = int(within.max()) + 1
    keys = owner * width + within
    if (keys[1:] > keys[:-1]).all():
        return runs, owner, None
    keys = np.repeat(keys, np.diff(runs, append=count))
    order = np.argsort(keys, kind="stable")
    heads = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return heads, keys[order[heads]] // width, order


def _row_sums(outcomes: lpdsl.Matrix, entries: Floats) -> Floats:
    return (
        np.add.reduceat(entries, outcomes.indptr[:-1]) if outcomes.is_filled else outcomes.row_sums(entries)
    )


def stochastic(outcomes: lpdsl.Matrix, fault: Callable[..., lpdsl.ModelError]) -> lpdsl.Matrix:
    """With each choice's probabilities adding up to exactly 1, if they do but for rounding.

    `fault(choice, entry, message, *notes)` makes the error if they do not.
    """
    chances = outcomes.values
    if chances.min(initial=0) < 0:
        # One less the others can come out as -1e-17.
        if chances.min() < -1e-12:
            entry = int(np.argmax(chances < -1e-12))
            raise fault(int(outcomes.rows[entry]), entry, f"the negative probability {chances[entry]:.10g}")
        chances = np.maximum(chances, 0)
    sums = _row_sums(outcomes, chances)
    if not np.abs(sums - 1).max() <= 1e-14:
        wrong = ~(np.abs(sums - 1) <= np.minimum(_ROUNDING * outcomes.counts, _WORST_SUM))
        if wrong.any():
            choice = int(np.argmax(wrong))
            total, others = sums[choice], np.count_nonzero(wrong) - 1
            raise fault(
                choice,
                int(outcomes.indptr[choice]),
                f"probabilities that add up to {total:.10g}, not 1",
                "write percentages as fractions, such as 0.25" if abs(total - 100) < 0.5 else None,
                "if they are rounded, give at least four decimals" if abs(total - 1) < 0.011 else None,
                f"other choices that do not add up to 1: {others:,}" if others else None,
            )
        chances = chances / np.repeat(sums, outcomes.counts)
    return outcomes.with_values(chances)


def _expected(outcomes: lpdsl.Matrix, payoffs: Floats, sense: float) -> Floats:
    if max(payoffs.max(), -payoffs.min()) < FORBIDDEN:
        return sense * _row_sums(outcomes, outcomes.values * payoffs)
    reward = _expected(outcomes, np.where(np.abs(payoffs) < FORBIDDEN, payoffs, 0), sense)
    reward[outcomes.rows[sense * payoffs >= FORBIDDEN]] = np.inf
    reward[outcomes.rows[sense * payoffs <= -FORBIDDEN]] = -np.inf
    return reward


def check_rewards(process: Process) -> None:
    best = np.maximum.reduceat(process.reward, process.first[:-1])
    if greatest(best) == np.inf:
        name = process.choice_name(int(process.reward.argmax()))
        what = "an infinite reward" if process.sense > 0 else "an infinitely negative cost"
        raise lpdsl.ModelError(
            f"in `transitions`, {name} has {what}", None, "from 1e20, a number is infinite"
        )
    if least(best) == -np.inf:
        raise lpdsl.ModelError(
            f"in `transitions`, every action in {process.state_name(int(best.argmin()))} is forbidden",
            None,
            f"a {process.noun} of {-process.sense * FORBIDDEN:g} or beyond forbids an action",
        )


def read_start(states: lpdsl.Index, start: Any) -> Floats:
    """The weight of each state."""
    if start is None:
        return np.full(states.size, 1 / states.size)
    if not isinstance(start, lpdsl.Values):
        start = lpdsl.Values("start", lpdsl.Index.of([start]), np.ones(1))
    given = start.to_numpy().ravel()
    if start.index.width != 1 or given.dtype.kind not in "iuf":
        raise lpdsl.ModelError("`start` must be a state, or a param with one number for each state")
    places = states.locate(start.index)
    if (strays := (places < 0) & (given != 0)).any():
        label = start.index.key(int(strays.argmax()))
        known = [str(key) for key in states.take(np.arange(min(states.size, 20_000)))]
        near = difflib.get_close_matches(str(label), known, n=1)
        hint = f"did you mean {states.key_text(known.index(near[0]))}?" if near else None
        written = start.index.key_text(int(strays.argmax()))
        raise lpdsl.ModelError(f"`start` names {written}, which is not a state", None, hint)
    if (wrong := ~((given >= 0) & (given < FORBIDDEN))).any():
        member, weight = start.index.member(start.name, int(wrong.argmax())), given[wrong.argmax()]
        raise lpdsl.ModelError(f"`start` needs finite weights of 0 or more, but {member} is {weight:g}")
    if not given.any():
        raise lpdsl.ModelError("`start` gives every state the weight 0")
    weights = np.zeros(states.size)
    weights[places[places >= 0]] = given[places >= 0]
    return weights
