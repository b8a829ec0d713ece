"""`mdp.solve`: arrays in, arrays out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.block import VisitsForm
from lpdsl_plugins.mdp.builder import check_arguments, criterion_for
from lpdsl_plugins.mdp.criterion import Criterion
from lpdsl_plugins.mdp.discounted import Discounted
from lpdsl_plugins.mdp.from_arrays import ArrayProcess, from_arrays, from_gymnasium
from lpdsl_plugins.mdp.reading import read_start


class MDPResult:
    """The best policy of a process with n states and m actions.

    With a `horizon`, each array has a first axis for the step. Without a solution, each is `None`.
    """

    def __init__(
        self,
        process: ArrayProcess,
        status: str,
        full: Callable[[], lpdsl.Result],
        values: Floats | None = None,
        chosen: Ints | None = None,
        shares: Floats | None = None,
    ) -> None:
        self.status = status
        #: The value of each state under the policy.
        self.values = values
        #: The action in each state. Where the policy is random, it is the likeliest one.
        self.actions = None if chosen is None else process.action_of(chosen)
        self._process, self._full, self._shares = process, full, shares

    @cached_property
    def policy(self) -> Floats | None:
        """The probability of each action in each state, with the shape (n, m)."""
        if self.actions is None:
            return None
        process = self._process
        policy = np.zeros((*self.actions.shape, process.each or process.actions.max() + 1))
        if self._shares is None:
            np.put_along_axis(policy, self.actions[..., None], 1.0, axis=-1)
        else:
            policy[..., process.owner, process.actions] = self._shares
        return policy

    @cached_property
    def result(self) -> lpdsl.Result:
        """The full result, with the visits. In it, the block is named `model`."""
        return self._full()

    def __repr__(self) -> str:
        return f"MDPResult(status={self.status!r}, values={self.values!r}, actions={self.actions!r})"


def solve(
    P: Any = None,
    *,
    rewards: Any = None,
    costs: Any = None,
    transitions: Any = None,
    discount: float | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    start: Any = None,
    horizon: int | None = None,
    average: bool = False,
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> MDPResult:
    """Solves V(s) = max over a of rewards[s, a] + discount · Σ transitions[s, a, s'] · V(s').

    >>> solve(rewards=[[1, 3]], transitions=[[[1], [1]]], discount=0.5).values
    array([6.])

    `rewards` has the shape (n, m), and -inf forbids an action; `costs` are minimised instead. `transitions`
    has the shape (n, m, n) or (n·m, n), and may be sparse. With `s_indices` and `a_indices`, both have a row
    for each pair of a state and an action. Or give only `P`, which is Gymnasium's `env.unwrapped.P`.

    `start` is a state, or a weight for each. `constraints` is `.lpm` text, such as
    `subject to rest: model.visits[0, 1] <= 2`, and `data` gives the values of its params.
    """
    discount = check_arguments(discount, horizon, average)
    if P is not None and all(given is None for given in (rewards, costs, transitions, s_indices, a_indices)):
        process = from_gymnasium(P)
    elif P is None and transitions is not None and (rewards is None) != (costs is None):
        payoffs, sense = (rewards, 1.0) if costs is None else (costs, -1.0)
        process = from_arrays(payoffs, sense, transitions, s_indices, a_indices)
    else:
        raise lpdsl.ModelError("give `transitions` with either `rewards` or `costs`, or else Gymnasium's `P`")
    criterion = criterion_for(process, _weights(process, start), discount, horizon, average)
    if type(criterion) is Discounted and not (constraints or data) and method is None and time_limit is None:
        # The Bellman residual proves these values. The visits take as long again, so they wait for `result`.
        found = criterion.iterate(process.reward, lpdsl.Options())
        if found.is_proved:
            full = partial(_solved_again, criterion, found.values)
            return MDPResult(process, "optimal", full, process.sense * found.values + 0.0, found.policy)
    result = lpdsl.solve_block(VisitsForm(criterion), constraints, data, method=method, time_limit=time_limit)
    full = partial(_same, result)
    if not result.has_solution:
        return MDPResult(process, result.status, full)
    shares = result["model.policy"].to_numpy().reshape(-1, len(process.reward))
    chosen = np.array([process.greedy(layer) for layer in shares])
    values = result["model.value"].to_numpy() if "model.value" in result else None
    return MDPResult(
        process, result.status, full, values, *((chosen, shares) if horizon else (*chosen, *shares))
    )


def _weights(process: ArrayProcess, start: Any) -> Floats:
    if start is None:
        return np.full(process.size, 1 / process.size)
    given = np.asarray(start)
    if given.shape not in ((), (process.size,)):
        raise lpdsl.ModelError(
            f"`start` must be a state, or a weight for each of the {process.size:,} states"
        )
    return read_start(
        process.states, lpdsl.Values("start", process.states, given) if given.ndim else given.item()
    )


def _same(result: lpdsl.Result) -> lpdsl.Result:
    return result


def _solved_again(criterion: Criterion, values: Floats) -> lpdsl.Result:
    """A large `transitions` is not copied, so the caller may have written to it since."""
    result = lpdsl.solve_block(VisitsForm(criterion))
    again = criterion.process.sense * result["model.value"].to_numpy()
    if not np.allclose(again, values, 1e-6, 1e-6 * np.abs(values).max()):
        raise lpdsl.ModelError(
            "`transitions` has been changed since it was solved", None, "read `result` first"
        )
    return result
