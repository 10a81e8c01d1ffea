"""XMLBIF, as Weka, AIspace, aGrUM, pgmpy and JavaBayes write it.

In version 0.3 a table has the child fastest, then the last parent. The versions before it, known by their
`PROBABILITY` elements, have the child slowest, as BIF does.
"""

import html
import re
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element

from ...errors import FormatError
from ...model.documentation import About
from ...model.factor_graph import FactorGraph
from .annotations import properties
from .assembly import NetworkBuilder
from .markup import Document, children, text_in
from .outgoing import Outgoing
from .printing import printed_rows

_CHANCE_KINDS = ("nature", "chance", "discrete")
_TABLES = ("definition", "probability")
# XML has no way to write most control characters, and readers trim the space around a name.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|\A\s|\s\Z|\A\Z")


def parse(name: str, content: bytes) -> FactorGraph:
    document = Document(name, content, "BIF", "network")
    root, builder = document.root, NetworkBuilder(document.place)
    if root.tag == "network":
        root = document.made(root, "bif", parts=[root])
    _expect_only(document, root, "network", "name", "property")
    if len(networks := root.findall("network")) != 1:
        raise document.error(root, f"expected one <NETWORK>, found {len(networks)}. Put each in a file of its own.")
    _expect_only(document, networks[0], "name", "property", "variable", *_TABLES)
    builder.annotations.describe_network("".join(_texts(networks[0], "name")))
    builder.annotations.take_properties(None, _texts(networks[0], "property"))
    for variable in networks[0].findall("variable"):
        _declare(document, builder, variable)
    is_early_version = root.get("version", "0.2").strip() < "0.3"
    for definition in children(networks[0], *_TABLES):
        _expect_only(document, definition, "for", "given", "table", "property")
        child = text_in(document.only(definition, "FOR", "a definition"))
        parents = document.texts(definition.findall("given"))
        table = document.only(definition, "TABLE", f"the definition of {child!r}")
        shape, turn = builder.shape_of(table, child, parents), None
        if is_early_version and definition.tag == "probability":
            turn = (shape[-1], -1), (1, 0)
        builder.add_printed(table, child, parents, shape, (table.text or "").replace(",", " ").split(), turn)
    return builder.finish(networks[0])


def _texts(parent: Element, tag: str) -> list[str]:
    return list(map(text_in, parent.findall(tag)))


def _expect_only(document: Document, parent: Element, *tags: str) -> None:
    """An element that we do not know may be a node, an edge or a table, so it is never skipped."""
    for child in parent:
        if child.tag not in tags:
            raise document.error(child, f"<{child.tag[:40].upper()}> is not supported in <{parent.tag.upper()}>.")


def _declare(document: Document, builder: NetworkBuilder, variable: Element) -> None:
    name = text_in(document.only(variable, "NAME", "a variable"))
    if (declared := variable.get("type", "nature")) != "nature" or variable.find("type") is not None:
        for kind in [declared, *_texts(variable, "type")]:
            if kind.strip().lower() not in _CHANCE_KINDS:
                raise builder.unsupported(variable, name, kind)
    outcomes = children(variable, "outcome", "value") if "value" in document.names else variable.findall("outcome")
    carried = builder.annotations.take_properties(name, texts) if (texts := _texts(variable, "property")) else None
    builder.add_variable(variable, name, document.texts(outcomes), carried)


def lines(outgoing: Outgoing) -> Iterator[str]:
    families, annotated = outgoing.families, outgoing.annotated()
    names = list(map(_written, outgoing.names))
    spelt = {state: f"  <OUTCOME>{_written(state)}</OUTCOME>\n" for state in dict.fromkeys(chain(*outgoing.states))}
    given = [f"  <GIVEN>{name}</GIVEN>\n" for name in names]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    yield from _properties(outgoing.documentation.network, {})
    for at, states in enumerate(outgoing.states):
        end = "\n".join([*_properties(outgoing.about(at), outgoing.carried(at)), ""]) if at in annotated else ""
        outcomes = "".join(map(spelt.__getitem__, states))
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{names[at]}</NAME>\n{outcomes}{end}</VARIABLE>'
    for family in families:
        rows = printed_rows(outgoing.conditional(family)).replace("\n", "\n    ")
        yield (
            f"<DEFINITION>\n  <FOR>{names[family.child]}</FOR>\n{''.join(map(given.__getitem__, family.parents))}"
            f"  <TABLE>\n    {rows}\n  </TABLE>\n</DEFINITION>"
        )
    yield "</NETWORK>\n</BIF>"


def _properties(about: About, more: dict[str, str]) -> list[str]:
    return [f"  <PROPERTY>{html.escape(text, quote=False)}</PROPERTY>" for text in properties(about, more)]


def _written(name: str) -> str:
    if name.isidentifier():
        return name
    if _UNWRITABLE.search(name):
        raise FormatError(
            f"XMLBIF cannot hold the name {name!r}, which is empty, has a control character, or begins or ends with "
            "a space. Rename it, or write .xdsl."
        )
    return html.escape(name, quote=False).replace("\r", "&#13;")
