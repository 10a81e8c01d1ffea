"""Finding a graph's nodes by name, and writing statements about them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import ModelError
from ..model.names import Matcher, is_hashable, is_missing
from ..model.variables import as_names
from ..runtime import notebook
from ..runtime.wording import listing, suggestion


def refuse_none(names: Iterable[Hashable]) -> None:
    if None in names:
        raise ModelError("A graph cannot hold a variable named None. Give it another name.")


def with_nodes(graph: Any, nodes: Iterable[Hashable]) -> Any:
    """An empty networkx graph, given these nodes. Its own dicts are filled, in a third of the time of its methods."""
    refuse_none(nodes := dict.fromkeys(nodes))
    for dicts in (graph._node, graph._adj, graph._pred) if graph.is_directed() else (graph._node, graph._adj):
        dicts.update({node: {} for node in nodes})
    return graph


def node_in(graph: Any, name: Any) -> Hashable:
    if is_hashable(name) and name in graph:
        return name
    if (position := (nodes := Matcher(graph)).find(name)) is None:
        raise ModelError(f"The graph has no node {name!r}.{suggestion(name, graph)}")
    return nodes.names[position]


def nodes_in(graph: Any, one_or_several: Any) -> tuple[Hashable, ...]:
    names = () if one_or_several is None else as_names(one_or_several, graph)
    return tuple({name if type(name) is str and name in graph else node_in(graph, name): None for name in names})


def written(nodes: Iterable[Hashable]) -> str:
    """One node bare, and any other number of them as a set."""
    nodes = list(nodes)
    return str(nodes[0]) if len(nodes) == 1 else f"{{{listing(nodes, quote=False)}}}" if nodes else "nothing"


class Statement(NamedTuple):
    """That the variables `a` are independent of the variables `b` given those in `given` (8.22)."""

    a: tuple[Hashable, ...]
    b: tuple[Hashable, ...]
    given: tuple[Hashable, ...]

    @classmethod
    def about(cls, known: Any, a: Any, b: Any, given: Any) -> "Statement":
        if isinstance(given, Mapping):  # evidence, in which a gap is no observation
            given = [name for name, state in given.items() if not (is_hashable(state) and is_missing(state))]
        a, b, given = nodes_in(known, a), nodes_in(known, b), nodes_in(known, given)
        if not (a and b):
            raise ModelError("Each side needs at least one node.")
        for first, second, words in ((a, b, "on both sides"), (a + b, given, "asked about and given")):
            if shared := set(first) & set(second):
                raise ModelError(f"The three sets must not overlap, but {listing(shared)} is {words}.")
        return cls(a, b, given)

    def __str__(self) -> str:
        return f"{written(self.a)} is independent of {written(self.b)} given {written(self.given)}"

    def _repr_html_(self) -> str:
        return notebook.words(self)


@dataclass(frozen=True, repr=False)
class Verdict:
    """Yes or no, with the reason in words. If no, `witness` is what shows it."""

    holds: bool
    reason: str
    witness: Any = None

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return f"{'Yes' if self.holds else 'No'}: {self.reason}"

    _repr_html_ = notebook.words
