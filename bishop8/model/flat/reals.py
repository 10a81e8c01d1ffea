"""`Reals`: the part of a model that is numbers. Each has a linear-Gaussian conditional, or an open formula."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from ...errors import Bishop8Error, EvidenceError, ModelError
from ...runtime import notebook
from ...runtime.arrays import Floats
from ...runtime.wording import listing, suggestion
from ..acyclic import parents_first
from ..families.linear_gaussian import GaussianNode
from ..names import Matcher, is_hashable
from ..scales import Scale
from ..vectors import observed_value
from .packing import Packed, Packer


def labels_of(name: Hashable, node: GaussianNode) -> list[Hashable]:
    """A scalar node is labelled by its name, and a vector's components by (name, 0), (name, 1), ...

    >>> labels_of("x", GaussianNode({}, np.zeros(2), np.eye(2), is_vector=True))
    [('x', 0), ('x', 1)]
    """
    return [(name, at) for at in range(node.size)] if node.is_vector else [name]


def pairs_of(evidence: Any) -> Iterable[tuple[Hashable, Any]]:
    if evidence is not None and not hasattr(evidence, "items"):
        raise EvidenceError(f"Evidence is a mapping from variables to their states or values, not {evidence!r}.")
    return () if evidence is None else evidence.items()


def _is_switched(node: GaussianNode) -> bool:
    """Whether it has a discrete parent, or is a `FormulaNode`: either way, it is no one Gaussian."""
    return bool(node.switches) or not isinstance(node, GaussianNode)


class Reals:
    """Real variables by name, parents before children. Once a `FlatModel` holds them, they never change."""

    scales: Mapping[Hashable, Scale] = {}
    held: Mapping[Hashable, Floats] = {}  # by an intervention. The engines take these for evidence

    def __init__(self, nodes: Mapping[Hashable, GaussianNode] | None = None) -> None:
        self.nodes: dict[Hashable, GaussianNode] = dict(nodes or {})
        self.is_switched = any(map(_is_switched, self.nodes.values()))
        self.scales = {name: own for name, node in self.nodes.items() if (own := getattr(node, "scale", None))}
        self._packer = Packer()

    @staticmethod
    def of_scalars(parents: Mapping[Hashable, Sequence[Hashable]], numbers: list[float]) -> "Reals":
        """All at once, from `numbers` as `Packer.of_scalars` takes them. The nodes share one array."""
        reals, shared = Reals(), np.array(numbers, float).reshape(-1, 1, 1)
        shared.flags.writeable = False
        cells, plain = iter(shared), vars(GaussianNode({}, np.zeros(1), np.ones((1, 1))))
        for name, own in parents.items():  # the constructor would check again that each array is read-only
            noise, bias = next(cells), next(cells)[0]
            reals.nodes[name] = node = object.__new__(GaussianNode)
            vars(node).update(plain, noise=noise, bias=bias, weights=dict(zip(own, cells, strict=False)))
        reals._packer = Packer.of_scalars(parents, numbers)
        return reals

    def __len__(self) -> int:
        return len(self.nodes)

    def __contains__(self, name: object) -> bool:
        return is_hashable(name) and name in self.nodes

    def copy(self) -> Self:
        other = copy(self)
        other.nodes, other._packer = dict(self.nodes), self._packer.copy()
        vars(other).pop("_matcher", None)
        return other

    def add(self, name: Hashable, node: GaussianNode) -> None:
        """A new node, whose real parents are here. It is packed at once, so that a query has nothing to convert."""
        self.nodes[name], self.is_switched = node, self.is_switched or _is_switched(node)
        if not self.is_switched:
            self._packer.catch_up(self.nodes)

    def having(self, nodes: Mapping[Hashable, GaussianNode]) -> "Reals":
        """These nodes in place of its own. They may come in any order."""
        return Reals(
            {name: nodes[name] for name in parents_first({name: each.weights for name, each in nodes.items()})}
        )

    def renumbered(self, nodes: Mapping[Hashable, GaussianNode]) -> "Reals":
        """As `having`, for its own nodes in their order, with other numbers."""
        return Reals(nodes) if type(self) is Reals else self.having(nodes)

    def as_scores(self) -> "Reals":
        """The same nodes without their scales, so that each number is its own score."""
        plain = Reals({name: replace(node, scale=None) for name, node in self.nodes.items()})
        plain.held = {name: self.score(name, value) for name, value in self.held.items()}
        return plain

    def score(self, name: Hashable, value: Floats) -> Floats:
        if name not in self.scales:
            return value
        self.scales[name].refuse_overflow(value, f"{name!r} is")
        return self.scales[name].score(value)

    def refuse_scales(self, what: str) -> None:
        if self.scales:
            raise ModelError(
                f"{what} takes only numbers that are linear-Gaussian as they stand, and {listing(self.scales)} were "
                "learnt on scales of their own. Use infer, prepare or sample, a .b8 file, or learn again."
            )

    def html(self, caption: object) -> str:
        def numbers(values: Floats) -> str:
            return listing((f"{value:.4g}" for value in values.flat[:4]), 4, quote=False, total=values.size)

        def row(name: Hashable, node: GaussianNode) -> list[str]:
            weights = listing((f"{parent}: {numbers(each)}" for parent, each in node.weights.items()), 4, False, "; ")
            return [
                f"{name} | {listing(node.switches, quote=False)}".removesuffix(" | "),
                weights,
                numbers(node.bias),
                numbers(node.variance),
            ]

        rows = map(row, self.nodes, self.nodes.values())
        return notebook.table(caption, ["Node", "Weights", "Bias", "Variance"], rows, len(self.nodes))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.nodes)

    def find(self, name: Any) -> Hashable:
        """A node's own name, from any spelling of it; or None."""
        if name in self:
            return name
        return None if (at := self._matcher.find(name)) is None else self._matcher.names[at]

    def components_named(self, name: Any) -> list[tuple[Hashable, int]]:
        """The components that a name stands for, each as its node and place: a node's all, or (vector, label)."""
        if (own := self.find(name) if is_hashable(name) else None) is not None:
            return [(own, at) for at in range(self.nodes[own].size)]
        if isinstance(name, tuple) and len(name) == 2 and is_hashable(name) and (own := self.find(name[0])) is not None:
            for naming in (
                (self.nodes[own].components, range(self.nodes[own].size)) if self.nodes[own].is_vector else ()
            ):
                if (at := Matcher(naming).find(name[1])) is not None:
                    return [(own, at)]
        return []

    def labels_named(self, name: Any) -> list[Hashable]:
        return [(own, at) if self.nodes[own].is_vector else own for own, at in self.components_named(name)]

    def node(self, name: Any, error: type[Bishop8Error] = ModelError) -> GaussianNode:
        """A node's weights, bias and noise."""
        try:
            return self.nodes[name]
        except (KeyError, TypeError):
            raise error(f"The network has no node {name!r}.{suggestion(name, self.nodes)}") from None

    def packed(self) -> Packed:
        """The nodes and arrows as arrays, for the kernels."""
        return self._packer.catch_up(self.nodes).packed()

    def positions(self, name: Any, error: type[Bishop8Error] = ModelError) -> int | slice:
        """Where a node is among the `nodes`."""
        self.node(name, error)
        return self._packer.catch_up(self.nodes).index[name]

    def values(self, evidence: Any, packed: Packed) -> Floats:
        """The evidence on every component, with NaN for what is not observed."""
        values, index = np.full(packed.start[-1], np.nan), self._packer.index
        if not self.held and type(evidence) is dict and set(map(type, evidence.values())) <= {float, np.float64}:
            # Plain numbers on a long chain are taken all at once. Anything doubtful is left to the checks below.
            at = np.fromiter(map(index.get, evidence, repeat(-1)), np.int64, len(evidence))
            numbers = np.fromiter(evidence.values(), np.float64, len(evidence))
            if (at >= 0).all() and (packed.sizes[at] == 1).all() and not np.isinf(numbers).any():
                values[packed.start[at]] = numbers
                return values
        for name, value in self.observations(evidence).items():
            values[packed.start[self.positions(name)] :][: len(value)] = value
        return values

    def labels(self) -> list[Hashable]:
        """The label of every component, node by node."""
        return [label for name, node in self.nodes.items() for label in labels_of(name, node)]

    def places(self) -> dict[Hashable, slice]:
        """Where each node's components are among the `labels`."""
        places, size = {}, 0
        for name, node in self.nodes.items():
            places[name], size = slice(size, size + node.size), size + node.size
        return places

    def observations(self, evidence: Any) -> dict[Hashable, Floats]:
        """Evidence on nodes, each as a vector with NaN for any gap. A node that is all gaps is left out."""
        values = {
            name: observed_value(name, value, self.node(name, EvidenceError).namings(name))
            for name, value in pairs_of(evidence)
        }
        return {name: value for name, value in values.items() if not np.isnan(value).all()} | dict(self.held)


NO_REALS = Reals()
