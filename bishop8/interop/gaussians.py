"""pgmpy's linear-Gaussian networks, in and out."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
from pgmpy.factors.continuous import LinearGaussianCPD

from ..errors import ModelError
from ..model.acyclic import topological_order
from ..model.documentation import documentation_of
from ..model.flat.building import Factors, build
from ..model.flat.model import FlatModel
from ..model.flat.reals import Reals
from ..model.variables import Variables
from ..model.vectors import finite
from ..runtime.wording import listing

_PLAIN = frozenset([int, float, np.float64])


def _listed(values: Any, what: str, name: Hashable) -> list[float]:
    """Finite numbers. The usual ones are known for that at a glance."""
    own = values.tolist() if type(values) is np.ndarray and values.ndim == 1 else [values]
    is_plain = _PLAIN.issuperset(map(type, own)) and abs(sum(own)) < 1e300
    return own if is_plain else finite(values, f"The {what} of {name!r}").ravel().tolist()


def import_gaussian(model: Any) -> FlatModel:
    parents, numbers, cpds = {}, list[float](), {cpd.variable: cpd for cpd in model.cpds}
    given = model._pred  # `pred` would wrap each node's in a slow view
    for name in topological_order(dict(model.adjacency())):
        if (cpd := cpds.get(name)) is None:
            raise ModelError(f"There is no CPD for {name!r}.")
        beta, deviation, own = _listed(cpd.beta, "weights", name), _listed(cpd.std, "deviation", name), given[name]
        parents[name] = evidence = cpd.evidence
        if own.keys() != set(evidence) or not len(beta) - 1 == len(own) == len(evidence):
            raise ModelError(
                f"The CPD of {name!r} has {len(beta)} coefficients for ({listing(evidence)}), but needs an "
                f"intercept and one for each of its parents ({listing(own)})."
            )
        if len(deviation) != 1 or deviation[0] < 0:
            raise ModelError(f"The deviation of {name!r} must be one number, zero or more.")
        numbers += deviation + beta
    known = Variables([], [], documentation=documentation_of(model.graph, model.nodes.data()))
    return build(known, Factors.listed([], []), reals=Reals.of_scalars(parents, numbers))


def fill_gaussian(network: Any, reals: Reals) -> None:
    for name, node in reals.nodes.items():
        if node.size > 1:
            raise ModelError(
                f"pgmpy has no vector nodes, and {name!r} is one. Use to_directed(gaussian(model)) to split it."
            )
        nx.DiGraph.add_node(network, name)
        nx.DiGraph.add_edges_from(network, ((parent, name) for parent in node.weights), weight=None)
        beta = [node.bias.item(), *(weight.item() for weight in node.weights.values())]
        network.cpds.append(LinearGaussianCPD(name, beta, abs(node.noise.item()), list(node.weights)))
