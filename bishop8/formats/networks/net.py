"""Hugin's NET language: a `net` header or one `class`, then `node` and `potential` blocks of attributes.

`data` has the child fastest, then the last parent. Its rows are weights, which Hugin normalises, and a potential
without any is uniform. That of a `utility` is then zero, and that of a `decision` only lists what it knows.
For a `continuous node`, see `net_numbers`.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse, islice, pairwise
from urllib.parse import quote, unquote

import numpy as np

from ...errors import FormatError, TooLargeError
from ...model.factor_graph import FactorGraph
from ...runtime.arrays import Floats
from ..files import Source
from . import annotations, identifiers, net_numbers
from .assembly import NetworkBuilder
from .braces import ESCAPED_STRING, USUAL, Block, Syntax, brackets_match, unexpected
from .levels import Values, beyond_names, values_of
from .outgoing import Outgoing
from .printing import nested_rows

_SYNTAX = Syntax(ESCAPED_STRING, r"%[^\n]*+")
_WORD = r'[^\s(){}|=;"]++'
_NAME = r'(?:[^\s(){}|=;",]++|\([^\s(){}|=;"]*+\))++'  # some tools allow brackets, as in frost(day1)
_NAMES = re.compile(_NAME)
_ATTRIBUTE = re.compile(rf'[\s;]*+({_WORD})\s*+=([{USUAL}()]*+(?:{ESCAPED_STRING}|[^"=;]++|[=]=|(?<=[<>!])=)*+);')
_OPENING = re.compile(
    rf"(?P<kind>net)|potential\s*+\((?P<family>(?:[\s|,]++|{_NAME})*+)\)|class\s++(?P<class>{_WORD})"
    rf"|(?P<node>(?:(?:discrete|continuous)\s++)?(?:node|decision|utility|function))\s++(?P<name>{_NAME})"
)
_OBJECT_ORIENTED = re.compile(rf"(instance|temporal)\s++({_WORD})")
_ITEM = re.compile(rf'{ESCAPED_STRING}|[^\s,"]++')
_ESCAPE = re.compile(r'\\(["\\])')
_INNERMOST = re.compile(r"\(([^()]*+)\)")
_READ = re.compile(r"states|label|position|data|name|node_size|subtype|state_values|HR_Desc|HR_State_\d++")
_EXACT = f"{annotations.PREFIX}exact_"
_REMEMBERED = f"{annotations.PREFIX}remembered"
_KINDS = {"chance": "node", "number": "continuous node"}
_SETTING = re.compile("HR_|HRUNTIME_|UnBBayes_")
# pgmpy looks for these anywhere in a file, even within a text.
_KEYWORD = re.compile(r"n(?=ode )|d(?=ata\s*+=)|s(?=tates\s*+=\s*+\()|p(?=otential\s*+\()")
_NOT_IN_LABEL = re.compile(r'[^!-~]|["\\(),]|/[/*]')
_RESERVED = re.compile(
    "net|class|.*node|potential|discrete|continuous|decision|utility|function|instance|temporal|data|states"
)


@dataclass(slots=True)
class _Block:
    opening: re.Match[str]
    attributes: dict[str, re.Match[str]]
    values: dict[str, str]

    def value(self, name: str) -> str:
        return self.values.get(name, "")


def parse(source: Source) -> FactorGraph:
    source, top = _SYNTAX.parse(source)
    builder = NetworkBuilder(source.place)
    blocks = list(_blocks(source, builder, top))
    waiting: dict[str, _Block] = {}  # decisions and utilities, until their potentials come
    for block in blocks:
        if block.opening["node"]:
            _declare(builder, block, waiting)
    needless = _remembered_links(blocks, waiting)
    for block in blocks:
        if block.opening["family"] is not None:
            _add_potential(source, builder, block, waiting, needless)
    for name, block in waiting.items():
        raise builder.error(block.opening.start(), f"there is no potential for {name!r}. Is the file cut off?")
    _annotate(builder, blocks)
    return builder.finish(top.end)


def _blocks(source: Source, builder: NetworkBuilder, top: Block) -> Iterator[_Block]:
    """The header or the class, and then what follows it or lies in it."""
    for stray in top.statements:
        raise _not_a_block(source, builder, stray.start(1))
    for order, found in enumerate(islice(top.walk(), 1, None)):
        if not (opening := _OPENING.fullmatch(source.text, found.at, found.at + len(found.header))):
            raise _not_a_block(source, builder, found.at)
        if order and (opening["class"] or opening["kind"]):
            raise source.error(found.at, "a second network or class begins here; a file may hold only one.")
        block = _Block(opening, {}, {})
        for attribute in _attributes(source, builder, found, is_class=bool(opening["class"])):
            if (key := attribute[1]) in block.attributes and key in ("states", "state_values", "data"):
                raise source.error(attribute.start(1), f"{key} is given twice.")
            block.attributes[key], block.values[key] = attribute, attribute[2].strip()
        if found.blocks and not opening["class"]:
            raise unexpected(source, found.blocks[0].at, "'name = value;' or '}'")
        yield block


def _attributes(source: Source, builder: NetworkBuilder, block: Block, is_class: bool) -> Iterator[re.Match[str]]:
    yield from () if block.before_rest else block.take(_ATTRIBUTE)
    for statement in block.statements:
        if attribute := _ATTRIBUTE.match(source.text, statement.start(1), statement.end()):
            yield attribute
        elif is_class and _OBJECT_ORIENTED.match(statement[1]):
            raise _not_a_block(source, builder, statement.start(1))
        else:
            raise unexpected(source, statement.start(1), "'name = value;' or '}'")


def _not_a_block(source: Source, builder: NetworkBuilder, at: int) -> Exception:
    if other := _OBJECT_ORIENTED.match(source.text, at):
        return builder.unsupported(at, other[2].rstrip(":"), other[1])
    return unexpected(source, at, "net, node or potential and a '{'")


def _annotate(builder: NetworkBuilder, blocks: list[_Block]) -> None:
    """A position is a node's corner. In Hugin y points up, but in UnBBayes down."""
    notes, corners, size, points_up = builder.annotations, {}, (0, 0), True
    keys: set[str] = set()  # of the attributes that hold something
    for block in blocks:
        if block.opening["family"] is not None and keys.issuperset(block.values):
            continue
        texts = _texts_of(block)
        if not keys.issuperset(texts):
            keys.update(key for key, text in texts.items() if text.strip("() "))
        if name := block.opening["name"]:
            if "position" in texts or texts.get("label", name) != name or "HR_" in "".join(texts):
                states = enumerate(builder.states.get(name, ()))
                labels = {state: label for at, state in states if (label := texts.get(f"HR_State_{at}"))}
                notes.describe(name, title=texts.get("label"), description=texts.get("HR_Desc"), state_labels=labels)
            if "position" in texts and (corner := annotations.point(texts["position"])):
                corners[name] = corner
        elif block.opening["family"] is None:
            notes.describe_network(texts.get("name") or block.opening["class"] or "", texts.get("HR_Desc", ""))
            size = annotations.point(texts.get("node_size", "")) or size
            points_up = not any(key.startswith("UnBBayes") for key in texts)
    others = filterfalse(_READ.fullmatch, keys)
    notes.pass_over("display and compiler settings" if _SETTING.match(key) else key for key in others)
    places = _mirrored(list(corners.values())) if points_up else corners.values()
    for name, (x, y) in zip(corners, places, strict=True):
        notes.describe(name, position=(x + size[0] // 2, y + size[1] // 2))


def _texts_of(block: _Block) -> dict[str, str]:
    """A text that was changed for other tools is restored from its exact copy, unless it has been edited since."""
    texts = {key: annotations.unescaped(text.removeprefix('"').removesuffix('"')) for key, text in block.values.items()}
    if not annotations.has_ours(texts):
        return texts
    exact = {key: unquote(texts[_EXACT + key]) for key in texts if _EXACT + key in texts}
    return texts | {key: text for key, text in exact.items() if texts[key] in (_shown(text), text.replace('"', "'"))}


def _mirrored(places: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Upside down, within the same bounds."""
    span = min((y for _, y in places), default=0) + max((y for _, y in places), default=0)
    return [(x, span - y) for x, y in places]


def _unquoted(item: str) -> str:
    if not item.startswith('"'):
        return item
    return _ESCAPE.sub(r"\1", item[1:-1]) if "\\" in item else item[1:-1]


def _items(builder: NetworkBuilder, block: _Block, name: str) -> list[str]:
    if not (value := block.value(name)):
        return []
    if not (value.startswith("(") and value.endswith(")")):
        raise builder.error(block.attributes[name].start(1), f"expected {name} in brackets, found {value[:40]!r}.")
    items = _ITEM.findall(value, 1, len(value) - 1)
    return list(map(_unquoted, items)) if '"' in value else items


def _carried(node: _Block) -> dict[str, str]:
    if not annotations.has_ours(node.values):
        return {}
    return {key: _unquoted(value) for key, value in node.values.items() if key.startswith(annotations.PREFIX)}


def _declare(builder: NetworkBuilder, block: _Block, waiting: dict[str, _Block]) -> None:
    at, name, kind = block.opening.start(), block.opening["name"], block.opening["node"].split()
    if (kind[0] == "continuous" and kind[-1] != "node") or kind[-1] == "function":
        raise builder.unsupported(at, name, "function" if kind[-1] == "function" else kind[0])
    if name in waiting or (kind[-1] == "utility" and (name in builder.states or name in builder.reals)):
        raise builder.error(at, f"the node {name!r} is declared twice.")
    if kind[0] == "continuous":
        if _items(builder, block, "states"):
            raise builder.error(at, f"the continuous node {name!r} cannot have states.")
        builder.add_number(at, name, _carried(block))
        return
    if kind[-1] != "node":
        waiting[name] = block
    if kind[-1] == "utility":
        return
    states, values = _items(builder, block, "states"), _values(builder, block)
    if values or not all(states or [""]):
        implied = _implied_states(builder, block, len(states))
        states = [label or each for label, each in zip(states or implied, implied, strict=True)]
        builder.annotations.describe(name, state_values=beyond_names(states, values))
    builder.add_variable(at, name, states, _carried(block))


def _values(builder: NetworkBuilder, block: _Block) -> Values:
    """A labelled or Boolean node may keep values from an earlier subtype, which mean nothing."""
    if "state_values" not in block.values:
        return []
    subtype, words = block.value("subtype").lower(), _items(builder, block, "state_values")
    try:
        return values_of(words, are_edges=subtype == "interval") if subtype in ("number", "interval") else []
    except ValueError as error:
        at = block.attributes["state_values"].start(1)
        raise builder.error(at, f"the state_values of {block.opening['name']!r} {error}.") from None


def _implied_states(builder: NetworkBuilder, block: _Block, count: int) -> list[str]:
    """Hugin leaves the labels of numbered, interval and Boolean nodes blank."""
    at, name = block.opening.start(), block.opening["name"]
    subtype, values = block.value("subtype").lower(), _items(builder, block, "state_values")
    if subtype in ("number", "interval") and not values:
        raise builder.error(at, f"{name!r} has the subtype {subtype}, so it needs state_values.")
    if subtype == "interval":
        states = [f"{low} - {high}" for low, high in pairwise(values)]
    else:
        states = ["false", "true"] if subtype == "boolean" else values or [str(each) for each in range(count)]
    if count and count != len(states):
        raise builder.error(at, f"{name!r} has {count} states, but values for {len(states)}.")
    return states


def _family(potential: _Block) -> list[list[str]]:
    """The children and the parents."""
    return list(map(_NAMES.findall, potential.opening["family"].partition("|")[::2]))


def _remembered_links(blocks: list[_Block], waiting: dict[str, _Block]) -> set[tuple[str, str]]:
    """The links that `write` added for what a decision remembers, if it still would without them."""
    decisions = {name: node for name, node in waiting.items() if node.opening["node"].endswith("decision")}
    added = {(each, name) for name, node in decisions.items() for each in _carried(node).get(_REMEMBERED, "").split()}
    if not added:
        return added
    import networkx as nx  # slow to load, and few files need it

    families = (_family(block) for block in blocks if block.opening["family"] is not None)
    graph = nx.DiGraph((parent, child) for children, parents in families for child in children for parent in parents)
    graph.add_nodes_from(decisions)
    graph.remove_edges_from(added)
    earlier = {name: nx.ancestors(graph, name) & decisions.keys() for name in {name for _, name in added}}
    return {(each, name) for each, name in added if any(each == d or graph.has_edge(each, d) for d in earlier[name])}


def _add_potential(
    source: Source, builder: NetworkBuilder, block: _Block, waiting: dict[str, _Block], needless: set[tuple[str, str]]
) -> None:
    at, (children, parents) = block.opening.start(), _family(block)
    if len(children) != 1:
        raise builder.error(at, f"expected 'potential (child | parents)' with one child, found {source.found(at)}.")
    (child,) = children
    if child in builder.reals:
        if "data" in block.attributes:
            at = block.attributes["data"].start(1)
        if not brackets_match(source, at, block.value("data")):
            raise source.error(at, f"the brackets in the data of {child!r} do not match.")
        net_numbers.add_potential(builder, at, child, parents, block.value("data"))
        return
    node = waiting.pop(child, None)
    if node and node.opening["node"].endswith("decision"):  # any data is a saved policy
        builder.annotations.pass_over(["the saved policies of decisions"] if "data" in block.attributes else [])
        builder.add_decision(at, child, [parent for parent in parents if (parent, child) not in needless])
        return
    shape = (*builder.utility_shape(at, child, parents), 1) if node else builder.shape_of(at, child, parents)
    if (made := _from_expressions(builder, block, child, parents)) is not None:
        at, rows = block.attributes["model_data"].start(1), made
    elif "data" in block.attributes:
        at = block.attributes["data"].start(1)
        words = _words(source, at, child, block.values["data"], shape[-1])
        if not node:
            builder.add_printed(at, child, parents, shape, words, are_weights=True)
            return
        rows = np.array(builder.numbers(at, child, words, math.prod(shape))).reshape(-1, shape[-1])
    elif unknown := [key for key in block.attributes if key.lower() == "data" or _is_table(block, key)]:
        raise builder.error(at, f"the potential of {child!r} has {unknown[0]!r} but no 'data'.")
    else:
        rows = np.full((math.prod(shape[:-1]), shape[-1]), 0.0 if node else 1.0)
    if node:
        builder.add_utility(at, builder.own_name(child, _carried(node)), parents, rows)
    else:
        builder.add_table(at, child, parents, rows, printed=None)


def _from_expressions(builder: NetworkBuilder, block: _Block, child: str, parents: list[str]) -> Floats | None:
    """Hugin makes the table again from these, so `data` may be stale. It serves only where they cannot be read."""
    if not (text := block.value("model_data")).strip("() \t\n"):
        return None
    from .net_expressions import rows_of

    at, nodes = block.attributes["model_data"].start(1), _items(builder, block, "model_nodes")
    try:
        return rows_of(builder, at, child, parents, nodes, text, block.value("samples_per_interval"))
    except (FormatError, TooLargeError):
        if "data" not in block.attributes:
            raise
        builder.annotations.pass_over(["expressions that are not supported, whose saved tables are used"])
        return None


def _is_table(block: _Block, key: str) -> bool:
    """Whether an attribute may be a misspelt `data`, which must not pass for a uniform table."""
    return block.value(key).startswith("(") and key not in ("experience", "fading", "model_nodes", "model_data")


def _words(source: Source, at: int, child: str, data: str, width: int) -> list[str]:
    """Since any weights are valid, only the brackets can show that a number has slipped into the wrong row."""
    if not brackets_match(source, at, data):
        raise source.error(at, f"the brackets in the data of {child!r} do not match.")
    runs = list(filter(None, map(str.split, data.replace("(", ")").split(")"))))
    for group in _INNERMOST.finditer(data) if set(map(len, runs)) != {width} else ():
        if (count := len(group[1].split())) % width:
            raise source.error(
                source.text.index(data, at) + group.start(),
                f"expected rows of {width} numbers for {child!r}, found {count:,} in {group[0][:40]!r}.",
            )
    return list(chain.from_iterable(runs))


def lines(outgoing: Outgoing) -> Iterator[str]:
    families, positions = outgoing.families, _mirrored(outgoing.positions())
    ids = identifiers.stand_ins(outgoing.names, _is_node_name)
    network, (width, height) = outgoing.documentation.network, annotations.NODE_SIZE
    yield f"net\n{{\n  node_size = ({width} {height});"
    yield from _texts(name=network.title, HR_Desc=network.description)
    yield "}"
    names, states, annotated = outgoing.names, outgoing.states, outgoing.annotated()
    labels, kinds = identifiers.state_stand_ins(states, _is_label), list(map(outgoing.kind, range(len(ids))))
    for at, _, _ in outgoing.in_order():
        identifier, own, (x, y) = ids[at], labels[at], positions[at]
        title, more = f'  label = "{identifier}";\n', ""
        if at in annotated or identifier != names[at] or own != states[at]:
            title, more = _described(outgoing, at, ids, own)
        if remembered := kinds[at] == "decision" and outgoing.remembered(families[at]):
            more += '  {} = "{}";\n'.format(_REMEMBERED, " ".join(ids[parent] for parent in remembered))
        listed = '  states = ("' + '" "'.join(own) + '");\n' if own else ""
        yield (
            f"{_KINDS.get(kinds[at], kinds[at])} {identifier}\n{{\n{title}"
            f"  position = ({x - width // 2} {y - height // 2});\n{listed}{more}}}"
        )
    for family in families:
        child, parents, _ = family
        given, data = " ".join(map(ids.__getitem__, parents)), ""
        if kinds[child] == "number":
            numbers = [ids[parent] for parent in parents if kinds[parent] == "number"]
            data = "\n    ".join(net_numbers.data_lines(outgoing.gaussian(family), numbers))
        elif kinds[child] != "decision":
            data = nested_rows(outgoing.conditional(family)).replace("\n", "\n    ")
        data = data and f"  data = {data};\n"
        yield f"potential ({ids[child]}{given and ' | '}{given})\n{{\n{data}}}"


def _described(outgoing: Outgoing, at: int, ids: list[str], labels: list[str]) -> tuple[str, str]:
    """A node's label, and the attributes that follow its states."""
    name, states, about = outgoing.names[at], outgoing.states[at], outgoing.about(at, labels)
    texts = {"HR_Desc": about.description}
    for each, (label, own) in enumerate(zip(labels, states, strict=True)):
        if text := about.state_labels.get(label, own if own != label and _is_plain(own) else ""):
            texts[f"HR_State_{each}"] = text
    carried = identifiers.attributes(ids[at], name, labels, states) | outgoing.carried(at)
    carried |= annotations.carried(about, "state_values")
    more = [
        *_texts(**texts),
        *('  {} = "{}";'.format(key, text.replace("=", ":")) for key, text in carried.items()),
        "",
    ]
    return "\n".join([*_texts(label=about.title or (name if _is_plain(name) else ids[at])), ""]), "\n".join(more)


def _is_node_name(name: str) -> bool:
    return identifiers.is_identifier(name) and not _RESERVED.fullmatch(name)


def _is_label(name: str) -> bool:
    """pgmpy reads only ASCII, and ends a state at a space, a comma or a bracket."""
    return bool(name) and not _NOT_IN_LABEL.search(name)


def _is_plain(name: str) -> bool:
    """Readers disagree on escapes, so a name is shown only if it needs none."""
    return bool(name) and name.isprintable() and '"' not in name and "\\" not in name


def _shown(text: str) -> str:
    """pyAgrum cannot read an escaped double quote, and pgmpy passes over a keyword that has a capital."""
    return _KEYWORD.sub(lambda first: first[0].upper(), text).replace('"', "'")


def _texts(**attributes: str) -> Iterator[str]:
    """A text that had to be changed comes with an exact copy."""
    for key, text in attributes.items():
        if shown := text and _shown(text):
            yield f'  {key} = "{annotations.escaped(shown)}";'
        if shown != text:
            yield f'  {_EXACT}{key} = "{quote(text)}";'
