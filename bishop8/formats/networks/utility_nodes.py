"""Reading GeNIe's `utility` nodes, and those that combine them: `mau` by weights, and `maux` by an expression.

The result is a set of terms that add up. A weighted sum only scales its terms; a product joins them in one table.
"""

import math
from collections.abc import Callable, Mapping
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import ModelError
from ...model.acyclic import topological_order
from .assembly import NetworkBuilder
from .markup import Document, children, text_in
from .utility_algebra import Algebra, Sum

TAGS = ("utility", "mau", "maux")


def add_xdsl_utilities(document: Document, builder: NetworkBuilder) -> None:
    if document.names.isdisjoint(TAGS):
        return
    nodes = [node for group in document.root.findall("nodes") for node in children(group, *TAGS)]
    by_id: dict[str, Element] = {}
    for node in nodes:
        if not (name := node.get("id", "")) or name in by_id or name in builder.states:
            raise document.error(node, f"this <{node.tag}> needs an id of its own, not {name!r}.")
        by_id[name] = node
    parents = {name: text_in(document.only(node, "parents", repr(name), False)).split() for name, node in by_id.items()}
    combines = {name: parents[name] for name, node in by_id.items() if node.tag != "utility"}
    total = total_of(
        document, builder, by_id, combines,
        lambda algebra, sums: _read_node(document, algebra, by_id[algebra.name], parents[algebra.name], sums),
    )  # fmt: skip
    for name, node in by_id.items():
        if name in total:
            carried = {each.get("id", ""): text_in(each) for each in node.findall("property")}
            builder.add_utility(node, builder.own_name(name, carried), *total[name])


def total_of(
    document: Document, builder: NetworkBuilder, nodes: Mapping[str, Element], combines: Mapping[str, list[str]],
    read: Callable[[Algebra, Mapping[str, Sum]], Sum],
) -> Sum:  # fmt: skip
    """The sum of the nodes that no other one `combines`. `read` gives a node's terms from those of earlier nodes."""
    users: dict[str, list[str]] = {name: [] for name in nodes}
    for name, parents in combines.items():
        for parent in parents:
            if parent not in nodes:
                raise document.error(nodes[name], f"{name!r} can combine only utilities, and {parent!r} is not one.")
            users[parent].append(name)
    try:
        order = topological_order(users)
    except ModelError as error:
        raise document.error(next(iter(nodes.values())), str(error)) from None

    sums: dict[str, Sum] = {}
    with np.errstate(all="ignore"):  # the network refuses a table that is not finite
        for name in order:
            sums[name] = read(Algebra(builder, nodes[name], name), sums)
        return Algebra(builder, document.root, "").added(*(sums[name] for name in order if not users[name]))


def _read_node(document: Document, algebra: Algebra, node: Element, parents: list[str], sums: Mapping[str, Sum]) -> Sum:
    builder, name = algebra.builder, algebra.name
    if node.tag == "utility":
        table = document.only(node, "utilities", repr(name))
        shape = builder.utility_shape(table, name, parents)
        return {
            name: (parents, np.reshape(builder.numbers(table, name, text_in(table).split(), math.prod(shape)), shape))
        }
    if node.tag == "maux":
        from .utility_expressions import evaluated

        return evaluated(algebra, text_in(document.only(node, "expression", repr(name))), {p: sums[p] for p in parents})
    given = document.only(node, "weights", repr(name), is_needed=bool(parents))
    weights = builder.numbers(given, name, text_in(given).split(), len(parents))
    return algebra.added(
        *(algebra.scaled(sums[parent], weight) for parent, weight in zip(parents, weights, strict=True))
    )
