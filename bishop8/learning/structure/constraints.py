"""What the user knows about the structure beforehand."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...errors import ModelError
from ...graphs.given import checked_edge
from ...model.acyclic import topological_order
from ...model.checks import whole_number
from ...model.variables import Variables
from ...runtime.arrays import Flags, Floats

_SEARCH_SAMPLE_SIZE = 4.0


def sample_sizes(sample_size: float | None, edge_prior: Any) -> tuple[float, float]:
    """BDeu's equivalent sample size for scores and tables, and that for choosing the graph.

    A size of 1 misses links between variables with many states. A larger one needs the sparse prior to hold it back.
    """
    if sample_size is not None:
        return sample_size, sample_size
    return 1.0, _SEARCH_SAMPLE_SIZE if edge_prior is None else 1.0


def _positions(known: Variables, edge: Any) -> tuple[int, int]:
    parent, child = checked_edge(edge)
    return known.position(parent), known.position(child)


def edge_weights(edge_prior: Any) -> Iterable[tuple[Any, Any]]:
    """Each edge with its weight, as given. One weight for all is under None."""
    if isinstance(edge_prior, pd.DataFrame):
        edge_prior = {(a, b): weight for b, column in edge_prior.items() for a, weight in column.items() if a != b}
    return edge_prior.items() if hasattr(edge_prior, "items") else [(None, edge_prior)]


def log_edge_weights(known: Variables, edge_prior: Any) -> Floats:
    """ln of each edge's factor in the prior over DAGs, as [parent, child]."""
    logs = np.zeros((len(known),) * 2)
    for edge, weight in edge_weights(edge_prior):
        if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
            raise ModelError(
                f"An edge's prior weight must be a positive number, not {weight!r}. To rule one out, use forbidden=."
            )
        logs[... if edge is None else _positions(known, edge)] = math.log(weight)
    return logs


def _matrix(known: Variables, edges: Iterable[Any]) -> Flags:
    matrix = np.zeros((len(known),) * 2, bool)
    if not isinstance(edges, Iterable | None):
        raise ModelError(f"Edges are given as a list of pairs (parent, child), not {edges!r}.")
    for edge in () if edges is None else edges:
        matrix[_positions(known, edge)] = True
    return matrix


class Constraints:
    """`required`, `allowed` and `log_weights` are indexed [parent, child]. Some DAG always satisfies them.

    An `edge_prior` of None is the sparse one, under which a node has about one parent whatever the table's width.
    """

    def __init__(
        self, known: Variables, max_parents: int | None, forbidden: Iterable[Any], required: Iterable[Any],
        edge_prior: Any = 1.0,
    ) -> None:  # fmt: skip
        self.log_weights = log_edge_weights(known, 1 / max(len(known) - 1, 1) if edge_prior is None else edge_prior)
        self.required, banned = _matrix(known, required), _matrix(known, forbidden)
        self.allowed = ~banned
        self.allowed.flat[:: len(known) + 1] = False
        self.max_parents = min(
            len(known) - 1, len(known) if max_parents is None else whole_number(max_parents, "max_parents", 0)
        )
        if not np.count_nonzero(self.required):
            return
        if len(clashes := np.argwhere(self.required & banned)):
            raise ModelError(f"The edge {tuple(known.named(clashes[0]))} is both required and forbidden.")
        topological_order(
            {name: known.named(np.flatnonzero(row)) for name, row in zip(known.names, self.required, strict=True)}
        )
        if (counts := self.required.sum(axis=0)).max() > self.max_parents:
            raise ModelError(
                f"{known.names[int(counts.argmax())]!r} has {counts.max()} required parents, "
                f"but max_parents is {max_parents}."
            )
