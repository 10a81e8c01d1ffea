"""GeNIe's dynamic networks.

A node's `dynamic` attribute puts it in the temporal plate, before it or after it. Its table among the `<nodes>` is that
of step 0. `<dynamic>` has a further table for each `order` k, which holds from step k and lists the parents k steps
back. Such a table is over the ordinary parents, without those before the plate, and then those of order 1, 2, ... k.
"""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from ...errors import ModelError
from ...model.factor_graph import FactorGraph
from ...model.flat.dynamic import Conditional, DynamicNetwork, Role
from ...model.temporal import Temporal
from ...model.variables import Variables
from ...runtime.wording import listing, suggestion
from . import utility_nodes
from .markup import Document, children, text_in
from .xdsl_annotations import VALUE_TAGS

_ROLES = {"": Role.STATIC, "anchor": Role.STATIC, "init": Role.STATIC, "plate": Role.PLATE, "terminal": Role.TERMINAL}
_FIRST_STEP_ONLY = ("anchor", "init")


def _place_of(node: Element) -> str:
    return node.get("dynamic", "").lower()


def temporal(document: Document, read_static: Callable[[Document], FactorGraph]) -> Temporal | None:
    """The model of a file that has a temporal plate. An empty plate means nothing."""
    if not (sections := document.root.findall("dynamic")):
        return None
    nodes = [node for group in document.root.findall("nodes") for node in group]
    later = [table for section in sections for table in section]
    has_plate = later or "plate" in map(_place_of, nodes)
    return Temporal(_network(document, nodes, later, read_static)) if has_plate else None


def _network(
    document: Document, nodes: list[Element], later: list[Element], read_static: Callable[[Document], FactorGraph]
) -> DynamicNetwork:
    """Each later table, and each earlier parent, is read as one more node of the static network."""
    position = {node.get("id", ""): at for at, node in enumerate(nodes)}
    added: dict[str, tuple[Element, int, int]] = {}  # by id: the node, its variable, and its order or minus its lag

    def in_plate(name: str, where: Element) -> Element:
        if name not in position or _place_of(nodes[position[name]]) != "plate":
            raise document.error(where, f"{name!r} is not a node of the temporal plate.{suggestion(name, position)}")
        return nodes[position[name]]

    def add(name: str, order: int, like: Element, parts: list[Element]) -> str:
        own = f"{name}[order={order}]" if order > 0 else f"{name}[t{order}]"
        held = [*children(in_plate(name, like), "state", *VALUE_TAGS), *parts]
        (node := document.made(like, like.tag, parts=held)).set("id", own)
        added[own] = node, position[name], order
        return own

    def earlier(name: str, lag: int, where: Element) -> str:
        count = max(len(in_plate(name, where).findall("state")), 1)
        anything = document.made(where, "probabilities", "1" + " 0" * (count - 1))
        return add(name, -lag, document.made(where, "cpt"), [anything])

    def parents_of(node: Element) -> list[str]:
        return text_in(document.only(node, "parents", repr(node.get("id", "")), is_needed=False)).split()

    def order_of(table: Element) -> int:
        if not ((text := table.get("order", "").strip()).isdecimal() and len(text) < 10 and int(text)):
            raise document.error(table, f"the order of a temporal table is a whole number from 1, not {text[:40]!r}.")
        return int(text)

    if odd := [node for node in (*nodes, *later) if node.tag in ("decision", *utility_nodes.TAGS)]:
        raise document.error(odd[0], f"a dynamic network cannot have a <{odd[0].tag}>. Unroll it in GeNIe first.")
    if odd := [node for node in (*nodes, *later) if node.tag == "equation"]:
        name = odd[0].get("id", "")
        raise document.error(
            odd[0], f"the equation node {name!r} is not read in a dynamic network. Unroll it in GeNIe."
        )
    if odd := [node for node in nodes if _place_of(node) not in _ROLES]:
        raise document.error(odd[0], f"dynamic is one of {listing(list(_ROLES)[1:])}, not {_place_of(odd[0])[:40]!r}.")
    anchors = {name for name, at in position.items() if _place_of(nodes[at]) in _FIRST_STEP_ONLY}
    families: dict[str, list[str]] = {}
    for table in sorted(later, key=order_of):
        name, order = table.get("id", ""), order_of(table)
        if f"{name}[order={order}]" in added:
            raise document.error(table, f"{name!r} has two tables of order {order}.")
        family = families.setdefault(name, [each for each in parents_of(in_plate(name, table)) if each not in anchors])
        family += [earlier(parent, order, table) for parent in parents_of(table)]
        parts = [part for part in table if part.tag not in ("parents", "state", "property", *VALUE_TAGS)]
        add(name, order, table, [document.made(table, "parents", " ".join(family)), *parts])
    for name, node in zip(position, nodes, strict=False):
        if _place_of(node) == "plate" and anchors.intersection(parents_of(node)) and f"{name}[order=1]" not in added:
            raise document.error(node, f"{name!r} has a parent before the plate, so it needs a table of order 1.")

    document.root.append(document.made(document.root, "nodes", parts=[node for node, _, _ in added.values()]))
    flat = read_static(document).flat()
    for node_id in flat.variables.documentation.empty_rows:  # one step cannot show that no later one reaches it
        raise document.error(document.root, f"a row of {node_id!r} sums to 0, not 1. Fill in every row.")
    meaning = [*((at, 0) for at in range(len(nodes))), *((variable, order) for _, variable, order in added.values())]
    conditionals = []
    for (*parents, child), numbers in map(flat.family, range(flat.factor_count)):
        if (order := meaning[child][1]) >= 0:
            lagged = tuple((meaning[parent][0], -meaning[parent][1]) for parent in parents)
            conditionals.append(Conditional(meaning[child][0], lagged, numbers.copy(), order))
    every = flat.variables
    known = Variables(every.names[: len(nodes)], every.states[: len(nodes)], documentation=every.documentation)
    roles = tuple(_ROLES[_place_of(node)] for node in nodes)
    try:
        return DynamicNetwork(known, roles, tuple(sorted(conditionals, key=lambda each: each.since))).checked()
    except ModelError as error:
        raise document.error(document.root, str(error)) from None
