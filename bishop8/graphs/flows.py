"""Minimum cuts.

A variable on the sink's side of the cut is in its second state. An arc is paid for when it runs from the source's
side to the sink's, so arcs can express any pairwise energy in which agreeing is no worse than disagreeing.

PyMaxflow is under the GPL, and is imported only when a cut is asked for. It checks nothing, so callers do.
"""

import math
from typing import Any

import numpy as np

from ..errors import Bishop8Error
from ..runtime import memory, progress
from ..runtime.arrays import Flags, Floats, Integers

_BYTES_PER_NODE, _BYTES_PER_LINK = 96, 72


def new_network(shape: tuple[int, ...], links: int) -> tuple[Any, Integers]:
    """A flow network with room for its links, and its nodes. PyMaxflow ends the process if memory runs out."""
    count = math.prod(shape)
    memory.require(_BYTES_PER_NODE * count + _BYTES_PER_LINK * links, "The nodes and arcs of the cut")
    try:
        import maxflow
    except ImportError as error:  # setup.cfg asks for it only where it has wheels
        raise Bishop8Error(
            f"A graph cut needs PyMaxflow, which did not load ({error}). Run: pip install -U pymaxflow. "
            "Where it has no wheel, that needs a C++ compiler. The other de-noising methods work without it."
        ) from error
    network = maxflow.GraphFloat(count, links)
    return network, network.add_grid_nodes(shape)


def second_states(network: Any, nodes: Integers, gain: Floats) -> Flags:
    """The best labelling, when the second state lowers each node's energy by `gain`."""
    progress.report("Cutting")
    network.add_grid_tedges(nodes, 0.0, gain)  # only their difference is kept, so these two may be negative
    network.maxflow()
    return network.get_grid_segments(nodes)


def arcs(ends: Integers, pairs: Floats, unary: Floats) -> tuple[Floats, Floats]:
    """The capacities forward and back on each link. What they cannot express is added to `unary`."""
    for side, tables in enumerate((pairs, pairs.transpose(0, 2, 1))):
        for state in (0, 1):  # a row of zeros rules a state out, and leaves no interaction
            is_out = np.isinf(tables[:, state]).all(axis=1)
            unary[ends[is_out, side], state] = np.inf
            tables[is_out, state] = tables[is_out, 1 - state]
    pairs[np.isinf(pairs).all(axis=(1, 2))] = 0
    neither, second, first, both = pairs.reshape(-1, 4).T
    share = np.clip((both - neither) / 2, both - second, first - neither)  # of the step from (0, 0) to (1, 1)
    np.add.at(unary[:, 1], ends[:, 0], share)
    np.add.at(unary[:, 1], ends[:, 1], both - neither - share)
    return np.maximum(second - both + share, 0), np.maximum(first - neither - share, 0)
