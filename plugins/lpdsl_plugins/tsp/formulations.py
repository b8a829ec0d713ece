"""The tour as a MIP: whole and compact for other solvers, or sparse with cuts and pricing for our own."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

import lpdsl
from lpdsl import Array, Index, Matrix, Problem
from lpdsl_plugins.tsp.instance import Instance
from lpdsl_plugins.tsp.relaxation import EdgeRelaxation

#: The LP starts with the edges from each city to this many of its nearest.
_FIRST_NEIGHBOURS = 5

_DATA = """
set cities
param distance[cities, cities]
param least[cities, cities]
param most[cities, cities]
param rank[c in cities] = position(c, cities)
param others = len(cities) - 1
set arcs = {(i, j) for i in cities, j in cities if rank[i] != rank[j]}
"""

# The first city sends one unit of flow to each of the others, along the tour (Gavish and Graves, 1978).
_CONNECTED = """
var flow[arcs] >= 0
subject to deliver[c in cities if rank[c] > 1]:
    sum(flow[i, c] for (i, c) in arcs) - sum(flow[c, j] for (c, j) in arcs) == 1
"""

_DIRECTED = f"""{_DATA}
var leg[i in cities, j in cities] integer, >= least[i, j], <= most[i, j]
var edge[i in cities, j in cities] integer, >= 0, <= (if rank[i] == rank[j] then 0 else 1)
{_CONNECTED}
minimize length: sum(distance[i, j] * leg[i, j] for i in cities, j in cities)

subject to leave[i in cities if others > 0]: sum(leg[i, j] for (i, j) in arcs) == 1
subject to enter[j in cities if others > 0]: sum(leg[i, j] for (i, j) in arcs) == 1
subject to carry[(i, j) in arcs]: flow[i, j] <= others * leg[i, j]
subject to either_way[(i, j) in arcs]: (if others == 1 then 2 else 1) * edge[i, j] == leg[i, j] + leg[j, i]
"""

_UNDIRECTED = f"""{_DATA}
set pairs = {{(i, j) for (i, j) in arcs if rank[i] < rank[j]}}
var edge[i in cities, j in cities] integer, >= least[i, j], <= most[i, j]
{_CONNECTED}
minimize length: sum(distance[i, j] * edge[i, j] for (i, j) in pairs)

subject to degree[i in cities]: sum(edge[i, j] for (i, j) in arcs) == 2
subject to carry[(i, j) in pairs]: flow[i, j] + flow[j, i] <= others * edge[i, j]
subject to either_way[(i, j) in pairs]: edge[j, i] == edge[i, j]
"""

#: What a report shows: the formulation of Dantzig, Fulkerson and Johnson, which has too many rows to compile.
ALGEBRA = """
set cities
set subsets  # every set of some of the cities, but not of all
param distance[i in cities, j in cities]
var leg[i in cities, j in cities] binary  # 1 if the tour goes from i straight to j
let edge[i in cities, j in cities] = leg[i, j] + leg[j, i]
minimize length: sum(distance[i, j] * leg[i, j] for i in cities, j in cities)
subject to leave[i in cities]: sum(leg[i, j] for j in cities) == 1
subject to enter[j in cities]: sum(leg[i, j] for i in cities) == 1
subject to no_subtour[S in subsets]: sum(leg[i, j] for i in S, j in cities minus S) >= 1
"""


def compact(instance: Instance, directed: bool) -> Problem:
    """A formulation that needs no separator."""
    allowed = np.isfinite(instance.matrix) & ~np.eye(instance.size, dtype=bool)
    least = np.zeros(allowed.shape)
    least[tuple(instance.fixed.T)] = 1
    either_way = directed and instance.symmetric and len(instance.fixed) > 0
    data = {
        "cities": instance.cities,
        "distance": np.where(allowed, instance.matrix, 0),
        "least": least * (not either_way),
        "most": 1.0 * allowed,
    }
    problem = lpdsl.compile_text(_DIRECTED if directed else _UNDIRECTED, data, name="tsp")
    return problem.tightened(problem.variable("edge").slice, least.ravel()) if either_way else problem


def _first_edges(instance: Instance, tails: Array, heads: Array, directed: bool) -> tuple[Array, Array]:
    """These edges, the fixed ones and the shortest at each city, unless they are forbidden."""
    outward = instance.nearest(_FIRST_NEIGHBOURS)
    cities = np.repeat(np.arange(instance.size), outward.shape[1])
    pairs = [(tails, heads), tuple(instance.fixed.T), (cities, outward.ravel())]
    if directed:
        inward = outward if instance.symmetric else instance.nearest(_FIRST_NEIGHBOURS, arriving=True)
        pairs.append((inward.ravel(), cities))
    tails, heads = (np.concatenate(ends) for ends in zip(*pairs, strict=True))
    allowed = (tails != heads) & np.isfinite(instance.between(tails, heads))
    return tails[allowed], heads[allowed]


def sparse(
    instance: Instance, directed: bool, mentioned: Mapping[str, Array], tour: Array
) -> tuple[Problem, EdgeRelaxation]:
    """The degree equations over a few edges, among them those of `tour`, which is the start.

    A mentioned member that is not one of those columns gets a column that a row ties to them.
    """
    size, none = instance.size, np.zeros(0, np.int64)
    legs, edges = mentioned.get("leg", none), mentioned.get("edge", none)
    fixed = instance.fixed @ np.array([size, 1])
    if directed and instance.symmetric:
        edges = np.union1d(edges, fixed)
    following = np.roll(tour, -1)
    wanted = np.concatenate([tour * size + following, legs, edges, _mirrored(edges, size)])
    graph = EdgeRelaxation(instance, directed, *_first_edges(instance, *np.divmod(wanted, size), directed))
    own = graph.positions(graph.tails, graph.heads)
    if not directed:
        # A column takes the name by which the model knows it, which saves a row.
        own = np.where(np.isin(_mirrored(own, size), edges) & ~np.isin(own, edges), _mirrored(own, size), own)
    named = legs if directed else edges
    extra = lpdsl.distinct(named[~np.isin(named, own)])
    members = {graph.name: np.append(own, extra)} | ({"edge": edges} if directed else {})
    positions = np.concatenate(list(members.values()))
    count, tied = len(own), positions[len(own) :]

    sources = [graph.find(*np.divmod(tied, size))]
    if directed:
        sources.append(
            np.append(np.full(len(extra), -1), graph.find(*np.divmod(_mirrored(edges, size), size)))
        )
    rows, columns = np.nonzero(np.transpose(sources) >= 0)
    linking_rows = Matrix.from_triplets(
        np.append(np.arange(len(tied)), rows),
        np.append(count + np.arange(len(tied)), np.array(sources)[columns, rows]),
        np.append(-np.ones(len(tied)), np.ones(len(rows))),
        (len(tied), len(positions)),
    )
    lower, start = np.zeros((2, len(positions)))
    if directed and instance.symmetric:
        lower[count + len(extra) + np.searchsorted(edges, fixed)] = 1
    else:
        lower[graph.find(*instance.fixed.T)] = 1
    if complete := instance.allows(tour):
        start[graph.find(tour, following)] = 1
        start[count:] = linking_rows @ start
    problem = _degree_problem(
        graph, linking_rows, {name: graph.pairs.take(keys) for name, keys in members.items()}
    )
    return problem.replace(lower=lower, start=start if complete else None), graph


def _degree_problem(graph: EdgeRelaxation, linking_rows: Matrix, variables: dict[str, Index]) -> Problem:
    """The shortest edges that meet the degree equations, the graph's separator and rows `ties @ x == 0`."""
    cities, width = graph.instance.cities, linking_rows.n_cols
    graph.column_count = width
    limits = np.append(np.full(graph.nodes, 1 if graph.directed else 2), np.zeros(linking_rows.n_rows))
    constraints = {"leave": cities, "enter": cities} if graph.directed else {"degree": cities}
    problem = Problem.from_arrays(
        np.pad(graph.instance.between(graph.tails, graph.heads), (0, width - len(graph.tails))),
        Matrix.stack([graph.incidence(graph.tails, graph.heads).transposed(), linking_rows], width),
        limits,
        limits,
        lower=0,
        upper=1,
        integer=True,
        variables=variables,
        constraints=constraints | {"either_way": Index.range(1, linking_rows.n_rows)},
        objective_name="length",
    )
    return problem.replace(separators=(graph.separate,))


def _mirrored(positions: Array, size: int) -> Array:
    return np.asarray(positions % size * size + positions // size)
