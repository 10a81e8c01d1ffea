"""A Gaussian network as flat arrays. They grow as nodes are added, so that a query has nothing to convert."""

import threading
from array import array
from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Integers, Integers2D
from ..families.linear_gaussian import GaussianNode
from ..roots import triangular
from ..variables import starts_of

_LOCK = threading.Lock()


class Packed(NamedTuple):
    numbers: Floats
    sizes: Integers
    start: Integers  # of each node among all components
    noise: Integers  # where each node's bias and noise are in `numbers`, as a normal of `rotations`
    links: Integers2D  # rows of parent, child, and where the weights are


class Packer:
    def __init__(self) -> None:
        self.index: dict[Hashable, int] = {}
        self._numbers, self._nodes, self._links = array("d"), array("q"), array("q")

    @classmethod
    def of_scalars(cls, parents: Mapping[Hashable, Sequence[Hashable]], numbers: list[float]) -> "Packer":
        """`numbers` has, for each node in turn, its deviation, its bias and its weights."""
        packer, nodes, links, at = cls(), list[int](), list[int](), 0
        packer.index = index = dict(zip(parents, range(len(parents)), strict=True))
        for child, own in enumerate(parents.values()):
            nodes += 1, at
            at += 2
            for parent in own:
                links += index[parent], child, at
                at += 1
        packer._numbers, packer._nodes, packer._links = array("d", numbers), array("q", nodes), array("q", links)
        return packer

    def copy(self) -> "Packer":
        other = Packer()
        with _LOCK:
            other.index = dict(self.index)
            other._numbers, other._nodes, other._links = self._numbers[:], self._nodes[:], self._links[:]
        return other

    def catch_up(self, nodes: Mapping[Hashable, GaussianNode]) -> "Packer":
        """Add the nodes that are new since the last call."""
        if len(nodes) == len(self.index):
            return self
        with _LOCK:
            for name in list(islice(reversed(nodes.keys()), len(nodes) - len(self.index)))[::-1]:  # type: ignore[call-overload]
                node = nodes[name]
                normal, upper = np.zeros((node.size, node.size + 1)), triangular(node.noise).T
                normal[: len(upper), :-1], normal[:, -1] = upper, node.bias
                self._nodes.extend((node.size, len(self._numbers)))
                self._numbers.frombytes(normal.tobytes())
                for parent, weights in node.weights.items():
                    self._links.extend((self.index[parent], len(self.index), len(self._numbers)))
                    self._numbers.frombytes(np.asarray(weights, float).tobytes())
                self.index[name] = len(self.index)
        return self

    def packed(self) -> Packed:
        sizes, noise = np.array(self._nodes).reshape(-1, 2).T.copy()
        return Packed(np.array(self._numbers), sizes, starts_of(sizes), noise, np.array(self._links).reshape(-1, 3))
