"""What an XDSL file holds beside its tables: GeNIe's names, comments and layout, and the saved cases."""

import html
import re
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element

from .annotations import NODE_SIZE, Annotations, escaped, point, unescaped
from .identifiers import stand_ins
from .markup import Document, text_in, within
from .outgoing import Outgoing

VALUE_TAGS = "intervals", "pointvalues"
_READ = {
    "nodes", "cpt", "deterministic", "noisymax", "decision", "utility", "mau", "maux", "state", "parents",
    "probabilities", "resultingstates", "strengths", "parameters", "utilities", "weights", "expression", "property",
    "extensions", "genie", "node", "name", "comment", "position", "cases", "case", "evidence", *VALUE_TAGS,
    "equation", "definition",
}  # fmt: skip
_STYLES = {"interior", "outline", "font"}  # which GeNIe requires, so that our own files have them too
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def gather(document: Document, notes: Annotations) -> None:
    root, is_ours = document.root, False
    for genie in within(root, "extensions", "genie"):
        is_ours = genie.get("app") == "bishop8"
        notes.describe_network(unescaped(genie.get("name", "")), _text(genie, "comment"))
        _gather_nodes(genie, notes)
    notes.pass_over(document.tags_beside(_READ | _STYLES if is_ours else _READ))
    notes.pass_over([each.get("id", "") for each in root.findall("property")], "property ")
    nodes = [node for group in root.findall("nodes") for node in group]
    states = [node.findall("state") for node in nodes]
    keys = set(chain.from_iterable(map(Element.keys, chain(nodes, *states))))
    notes.pass_over(keys - {"id", "label"})
    for node in nodes if "property" in document.names else ():
        notes.pass_over([each.get("id", "") for each in node.findall("property")], "property ")
    for node, own in zip(nodes, states, strict=True) if "label" in keys else ():
        labels = {each.get("id", ""): unescaped(label) for each in own if (label := each.get("label")) is not None}
        notes.describe(node.get("id", ""), state_labels=labels)
    for number, case in enumerate(within(root, "cases", "case"), 1):
        name = case.get("name") or str(number)
        name = f"{name} ({number})" if name in notes.cases else name
        notes.cases.setdefault(name, {})
        for finding in case.findall("evidence"):
            notes.add_finding(finding.get("node", ""), finding.get("state", text_in(finding)), name)


def _gather_nodes(group: Element, notes: Annotations) -> None:
    """A submodel has a canvas of its own, so the positions on it say nothing of the whole."""
    for node in group.findall("node"):
        name, title = node.get("id", ""), _text(node, "name")
        if title != name or len(node) > 1:
            position = point(_text(node, "position")) if group.tag == "genie" else None
            notes.describe(name, title=title, description=_text(node, "comment"), position=position)
    for submodel in group.findall("submodel"):
        _gather_nodes(submodel, notes)


def _text(parent: Element, tag: str) -> str:
    return unescaped("".join(map(text_in, parent.findall(tag))))


def written(text: str) -> str:
    return html.escape(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", escaped(text)))


def _comment(indent: str, description: str) -> list[str]:
    return [f"{indent}<comment>{written(description)}</comment>"] if description else []


def case_lines(outgoing: Outgoing, cases: dict[str, dict[int, int]], ids: list[str]) -> list[str]:
    states, lines = {node: stand_ins(outgoing.states[node]) for node in set().union(*cases.values())}, []
    for name, findings in cases.items():
        lines.append(f'    <case name="{html.escape(name)}">')
        lines += (f'      <evidence node="{ids[node]}" state="{states[node][at]}" />' for node, at in findings.items())
        lines.append("    </case>")
    return ["  <cases>", *lines, "  </cases>"] if lines else []


def extension_lines(outgoing: Outgoing, ids: list[str]) -> Iterator[str]:
    network, (across, down) = outgoing.documentation.network, (side // 2 for side in NODE_SIZE)
    yield f'  <extensions>\n    <genie version="1.0" app="bishop8" name="{written(network.title) or "Network"}">'
    yield from _comment("      ", network.description)
    for at, (identifier, name, (x, y)) in enumerate(zip(ids, outgoing.names, outgoing.positions(), strict=True)):
        about = outgoing.about(at)
        title = about.title or (name if name.strip() == name and name.isprintable() else "") or identifier
        yield (
            f'      <node id="{identifier}">\n        <name>{written(title)}</name>\n'
            '        <interior color="ffffff" />\n        <outline color="000000" />\n'
            '        <font color="000000" name="Arial" size="8" />\n'
            f"        <position>{x - across} {y - down} {x + across} {y + down}</position>"
        )
        yield from _comment("        ", about.description)
        yield "      </node>"
    yield "    </genie>\n  </extensions>"
