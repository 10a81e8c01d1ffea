"""A moralised network, as a pgmpy model."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import networkx as nx
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.models import DiscreteMarkovNetwork

from ..graphs.undirected import MoralGraph


class MoralNetwork(MoralGraph, DiscreteMarkovNetwork):
    """A Markov network that keeps its `moral_links` and `lost_independences`, in its copies too."""

    _make_factors: Callable[[], list[DiscreteFactor]]

    def factors_from(self, make: Callable[[list[tuple[Hashable, ...]]], list[DiscreteFactor]], at_once: bool) -> None:
        """`make` takes the DAG's families. It outlasts making the graph, so unless `at_once` it waits for a reader."""
        self._make_factors = partial(make, self._families)
        del self.factors
        if at_once:
            _ = self.factors

    @cached_property
    def factors(self) -> list[DiscreteFactor]:
        return self._make_factors()

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"factors": self.factors}
        return {name: value for name, value in state.items() if name != "_make_factors"}

    def copy(self, as_view: bool = False) -> "MoralNetwork":
        network = type(self)()
        # networkx's own methods are used directly: pgmpy's take quadratic time, and drop the links' attributes.
        nx.Graph.add_nodes_from(network, self.nodes(data=True))
        nx.Graph.add_edges_from(network, self.edges(data=True), weight=None)
        network.factors = [factor.copy() for factor in self.factors]
        network.graph.update(deepcopy(self.graph))
        network._annotate_like(self)
        return network
