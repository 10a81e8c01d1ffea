"""The check that conditionals form no directed cycle, without which (8.5) is no distribution."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Integers

Node = TypeVar("Node", bound=Hashable)

_MOST_TRIMS = 12


def require_acyclic(parents: Integers, children: Integers, names: Sequence[Hashable]) -> None:
    """For links by position. A one-shot query pays for this, so a few array operations settle the usual cases."""
    for _ in range(_MOST_TRIMS):
        if np.count_nonzero(parents > children) in (0, len(parents)):  # a cycle goes both up and down
            return
        # No cycle goes through a variable that lacks parents or children.
        may_loop = np.bincount(children, None, len(names))[parents] * np.bincount(parents, None, len(names))[children]
        parents, children = parents[kept := may_loop.nonzero()[0]], children[kept]
    left: dict[Hashable, list[Hashable]] = {names[at]: [] for at in np.union1d(parents, children).tolist()}
    for parent, child in zip(parents.tolist(), children.tolist(), strict=True):
        left[names[parent]].append(names[child])
    topological_order(left)


def topological_order(children: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """The nodes with parents before children. Every node is a key of `children`."""
    waiting_for = dict.fromkeys(children, 0)
    for successors in children.values():
        for child in successors:
            waiting_for[child] += 1
    order = peel(children, waiting_for, [node for node, count in waiting_for.items() if not count])
    if len(order) < len(children):
        raise cycle_error((node, child) for node in children for child in children[node])
    return order


def peel(children: Any, waiting_for: Any, order: list[Node]) -> list[Node]:
    """Extend `order` by each node once all that it waits for are in. A node on a cycle never is."""
    for node in order:
        for child in children[node]:
            waiting_for[child] -= 1
            if not waiting_for[child]:
                order.append(child)
    return order


def cycle_error(edges: Iterable[Sequence[Hashable]]) -> ModelError:
    import networkx as nx

    graph = nx.DiGraph(((parent,), (child,)) for parent, child in edges)  # networkx has no node None
    cycle = [repr(parent) for (parent,), _ in nx.find_cycle(graph)]
    shown = cycle if len(cycle) <= 12 else [*cycle[:12], "..."]
    return ModelError(f"The graph has a directed cycle: {' -> '.join([*shown, shown[0]])}.")
