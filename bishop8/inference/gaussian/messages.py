"""Gaussian sum-product on a network without loops, in time linear in its size. On a chain it is the Kalman smoother."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

import networkx as nx
import numpy as np

from ...errors import EvidenceError, ModelError, TooLargeError
from ...graphs.undirected import linking
from ...model.flat.reals import Reals
from ...model.roots import require_in_range
from ...results.gaussian_trace import GaussianMessage, GaussianTrace
from ...results.trace import message_limit
from ...runtime import memory
from ...runtime.arrays import Floats, Integers, Records
from ...runtime.wording import listing
from . import kernels
from .marginals import GaussianMarginals

_WORK_PER_CALL = 1 << 24  # then back to Python, for Ctrl-C
_MOST_NUMBERS = 2_000_000_000  # their places are 32-bit integers, which halves the memory of a long chain
_OTHER_WAY = "Use infer(model, evidence), or gaussian(model).condition(evidence)."


class LoopError(ModelError):
    """The network is not a forest."""


class NoNoiseError(EvidenceError):
    """An observation is exact, so that no measurement with noise can stand for it."""


def _loop_in(network: Reals) -> LoopError:
    arrows = ((parent, name) for name, node in network.nodes.items() for parent in node.weights)
    loop = [name for name, _ in nx.find_cycle(linking(network.nodes, arrows))]
    path = listing([*loop, loop[0]], 17, quote=False, separator=" - ")
    return LoopError(f"Two passes are exact only without loops, and this network has one: {path}. {_OTHER_WAY}")


def sum_product(
    network: Reals, evidence: Any, root: Hashable = None, trace: bool | int = False, shows_loop: bool = True
) -> GaussianMarginals:
    """Every node's posterior, by one pass inward and one outward (8.4.4).

    >>> import bishop8 as b8
    >>> network = b8.GaussianNetwork()
    >>> network.add_node("x")
    >>> network.add_node("y", {"x": 1})
    >>> b8.sum_product(network, {"y": 3}).mean_of("x").round(3).tolist()
    [1.5]
    """
    packed, kept = network.packed(), message_limit(trace)
    sizes, values, count = packed.sizes, network.values(evidence, packed), len(packed.links)
    if not isinstance(centre := len(sizes) - 1 if root is None else network.positions(root), int):
        raise ModelError(f"The root is one node, such as {(root, 0)!r}.")
    if len(sizes) == 0:
        return GaussianMarginals(network, sizes, values, 0.0)

    if count >= len(sizes):  # a forest has fewer links
        raise _loop_in(network) if shows_loop else LoopError()
    nodes, links = np.empty(len(sizes), kernels.NODE), np.empty(count + 1, kernels.LINK)  # a spare link stands for none
    beliefs, (beliefs_end, end) = len(values) + len(packed.numbers), kernels.place(packed, nodes, links)
    order, largest = np.empty(len(sizes), np.int64), int(sizes.max())
    rest, has_loop = kernels.arrange(values, nodes, links, count, centre, kept > 0, order)
    if has_loop:
        raise _loop_in(network) if shows_loop else LoopError()
    room = kernels.Room(*(end + largest * (largest + 1) * blocks for blocks in (0, 1, 2, 3, 5, 7)))
    if room.rest + rest > _MOST_NUMBERS:
        raise TooLargeError(f"The messages need {room.rest + rest:,} numbers; the limit is {_MOST_NUMBERS:,}.")
    memory.require(8.0 * (room.rest + rest), "The messages")
    numbers = np.empty(room.rest + rest)
    numbers[: len(values)], numbers[len(values) : beliefs] = values, packed.numbers

    def run(turns: Integers, is_inward: bool) -> float:
        logs, step = np.empty(len(turns)), max(_WORK_PER_CALL // (largest**3 + 100), 1)
        for at in range(0, len(turns), step):
            part = slice(at, at + step)
            kernels.visit(numbers, room, nodes, links, turns[part], is_inward, logs[part], largest > 1 or None)
            if (failed := logs[part] == np.inf).any():
                name = list(network.nodes)[turns[at + failed.argmax()]]
                raise NoNoiseError(f"The observed node {name!r} has no noise of its own. {_OTHER_WAY}")
        return float(logs.sum()) if is_inward else 0.0

    log_z = run(order[::-1].copy(), True) + run(order, False)
    normals = numbers[beliefs:beliefs_end].copy()
    sent = list(islice(_sent(network, numbers, nodes, links, order), kept))
    found = GaussianMarginals(network, sizes, normals, log_z, GaussianTrace(sent, 2 * count, network) if kept else None)
    require_in_range(log_z, extremes := [normals.min(), normals.max()])
    if np.abs(extremes).max() >= 1e150:  # a mean may be that large, but not a root
        require_in_range(roots=map(found.root_of, network.nodes))
    return found


def _sent(
    network: Reals, numbers: Floats, nodes: Records, links: Records, order: Integers
) -> Iterator[GaussianMessage]:
    """The messages of both passes. Each link keeps its two, so they can be read afterwards."""
    names, heard = list(network.nodes), dict[int, list[GaussianMessage]]()
    turns = order[nodes["towards"][order] != kernels.NONE].tolist()
    for step, far in enumerate([*turns[::-1], *turns], 1):
        link = links[nodes["towards"][far]]
        parent, child = int(link["parent"]), int(link["child"])
        source = far if step <= len(turns) else parent + child - far
        is_down, target, rows = source == parent, parent + child - source, nodes["width"][child]
        start, width = link["down" if is_down else "up"], nodes["width"][target] + 1
        block = numbers[start : start + rows * width].reshape(rows, width).copy()
        message = GaussianMessage(step, names[source], names[target], is_down, block, heard.setdefault(source, []))
        heard.setdefault(target, []).append(message)
        yield message
