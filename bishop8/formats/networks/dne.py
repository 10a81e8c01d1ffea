"""Reading Netica's DNET format: one `bnet` of `node` blocks.

`probs` has the child fastest, then the last parent. A `functable` has one entry for each combination of parents.
"""

import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

import numpy as np

from ...errors import EvidenceError, TooLargeError
from ...model.checks import ROUNDING
from ...model.evidence import Likelihood
from ...model.factor_graph import FactorGraph
from ...model.intervals import interval_of
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ..files import Source
from .annotations import PREFIX, point
from .assembly import NetworkBuilder
from .braces import C_COMMENT, ESCAPED_STRING, Block, Syntax, unexpected
from .dne_fields import Fields, Node
from .levels import number

# A few bytes can declare any number of states, or inherit a field of any length.
MOST_IMPLIED = 2_000_000

_SYNTAX = Syntax(ESCAPED_STRING, C_COMMENT)
_NETWORK = re.compile(r"bnet\s++([^\s()]++)")
_NODE = re.compile(r"(?P<is_class>define\s++)?node\s++(?P<name>[^\s(),=]++)\s*+(?:\((?P<classes>[^()]*+)\))?")
_OTHER = re.compile(r"(?:define\s++)?(?!node\b|bnet\b)(\w++)\s++\w++\s*+(?:\([^()]*+\))?")
_LOOSE_END = re.compile(r"param\s++\w")  # a block that stands for the parent of a disconnected link
_ROW = re.compile(r"(?<=\()[^()]*+(?=\))|#\w++")
_NO_ENTRY = "@imposs", "@undef", "*"  # impossible, or undefined
_READ = {
    "kind", "discrete", "chance", "states", "numstates", "statetitles", "levels", "parents", "probs", "functable",
    "title", "comment", "evidence", "value", "likelihood", "delays", "equation", "eqndirty",
}  # fmt: skip
_DERIVED = {"belief", "elimorder", "whenchanged", "autocompile", "autoupdate"}  # Netica makes these again


def parse(source: Source) -> FactorGraph:
    source, top = _SYNTAX.parse(source)
    for stray in top.statements:
        raise unexpected(source, stray.start(1), "bnet, a name and a '{'")
    if len(top.blocks) > 1:
        raise source.error(top.blocks[1].at, "a second block begins here; a file may hold only one network.")
    if not (top.blocks and (opening := _NETWORK.fullmatch(top.blocks[0].header))):
        raise unexpected(source, top.blocks[0].at if top.blocks else 0, "bnet, a name and a '{'")
    builder, network = NetworkBuilder(source.place), Fields(source, top.blocks[0])
    builder.annotations.describe_network(opening[1])
    builder.annotations.describe_network(network.text("title"), network.text("comment"))
    builder.annotations.pass_over(network.found.keys() - _READ - _DERIVED)

    nodes = list(_nodes(source, builder, network.block))
    used = {parent for node in nodes for parent in node.parents}
    kept = []
    loose = {"", *(block.header.split()[1] for block in network.block.blocks if _LOOSE_END.match(block.header))}
    for node in nodes:
        if not loose.isdisjoint(node.parents):
            raise node.error("parents", f"a link into {node.name!r} is disconnected. Reconnect or delete it in Netica.")
        if node.kind == "CONSTANT" and node.name not in used:  # a parameter of equations, or a note on the canvas
            builder.annotations.pass_over([f"the constant {node.name}"])
        else:
            kept.append((node, _declare(builder, node)))
    values = {node.name: number(node.text("value")) for node in nodes if node.kind == "CONSTANT"}
    constants = {name: value for name, value in values.items() if value is not None}
    for node, carried in kept:
        _add_relation(builder, node, carried, constants)
    return builder.finish(top.end)


def _nodes(source: Source, builder: NetworkBuilder, network: Block) -> Iterator[Node]:
    """Each node, with the fields that it inherits from the classes that `define node` declares."""
    classes: dict[str, Node] = {}
    implied = 0

    def imply(node: Node, size: int) -> None:
        nonlocal implied
        if (implied := implied + size) > MOST_IMPLIED:
            raise TooLargeError(
                f"{source.place(node.at())}: this file is past the limit of {MOST_IMPLIED:,} states that are only "
                "counted and characters that are inherited."
            )

    for block in network.blocks:
        if not (opening := _NODE.fullmatch(block.header)):
            if not (other := _OTHER.fullmatch(block.header)):
                raise unexpected(source, block.at, "node, a name and a '{'")
            if other[1] != "visual":
                builder.annotations.pass_over([other[1]])
            elif block.blocks or len(block.statements) > 2:  # more than `write` gives every file
                builder.annotations.pass_over(["display settings"])
            continue
        node = Node(source, block, opening["name"])
        builder.annotations.pass_over((node.found.keys() - _READ - _DERIVED) | (node.found.keys() & {"equation"}))
        own = set(node.found)
        for name in (opening["classes"] or "").replace(",", " ").split():
            if name not in classes:
                raise node.error("", f"{node.name!r} inherits from {name!r}, which no 'define node' above declares.")
            for key in (_READ & classes[name].found.keys()) - own:
                imply(node, len((field := classes[name].found[key])[2]))
                if node.found.setdefault(key, field)[2] != field[2]:
                    raise node.error("", f"{node.name!r} inherits two different values of {key}. Give it its own.")
        if opening["is_class"]:
            classes[node.name] = node
        else:
            imply(node, node.declared_count())
            yield node


def _declare(builder: NetworkBuilder, node: Node) -> Mapping[str, str]:
    """Returns the node's user-defined fields."""
    if node.kind not in ("NATURE", "DECISION", "UTILITY", "CONSTANT"):
        raise builder.unsupported(node.at("kind"), node.name, node.kind)
    if any(number(word) != 0 for word in node.words("delays")):
        raise node.error(
            "delays", f"a link into {node.name!r} has a time delay. Choose Network > Expand Time in Netica."
        )
    inner = [(block.header.partition(" ")[0], block) for block in node.block.blocks]
    user = [Fields(node.source, block).texts() for kind, block in inner if kind == "user"]
    carried = {key: value for fields in user for key, value in fields.items()}
    centres = (Fields(node.source, block).text("center") for kind, block in inner if kind == "visual")
    notes = builder.annotations
    notes.pass_over(f"the user field {key}" for key in carried if not key.startswith(PREFIX))
    notes.describe(
        node.name, title=node.text("title"), description=node.text("comment"), position=point(next(centres, ""))
    )
    if node.kind == "UTILITY":
        return carried
    if not node.states and node.is_continuous and node.kind == "NATURE" and node.text("equation"):
        builder.add_number(node.at(), node.name, carried)
        return carried
    if not node.states and node.is_continuous:
        raise node.error(
            "", f"{node.name!r} is continuous and has no levels. In Netica, choose Modify > Discretize Node, then "
            "Table > Equation to Table, and save again.",
        )  # fmt: skip
    values = {
        state: value for state, value in zip(node.states, node.values, strict=False) if interval_of(state) != value
    }
    labels = dict(zip(node.states, node.items("statetitles"), strict=False))
    notes.describe(node.name, state_labels=labels, state_values=values)
    builder.add_variable(node.at(), node.name, node.states, carried)
    if node.kind != "CONSTANT" and (finding := _finding(node)) is not None:
        notes.add_finding(node.name, finding)
    return carried


def _finding(node: Node) -> object:
    if word := node.text("evidence") or node.text("value"):
        return word if (at := node.position(word)) is None else node.states[at]
    if not (weights := [number(word) for word in node.words("likelihood")]):
        return None
    try:
        return Likelihood(dict(zip(node.states, weights, strict=True)))  # type: ignore[arg-type]
    except (ValueError, EvidenceError):
        raise node.error("likelihood", f"the likelihood of {node.name!r} needs a weight for each state.") from None


def _add_relation(
    builder: NetworkBuilder, node: Node, carried: Mapping[str, str], constants: Mapping[str, float]
) -> None:
    name, parents = node.name, node.parents
    has_probs, has_function = ("probs" in node.found and node.kind == "NATURE"), "functable" in node.found
    is_stale = node.text("eqndirty").upper() == "TRUE" or not builder.reals.keys().isdisjoint([name, *parents])
    if node.kind == "DECISION":
        builder.add_decision(node.at(), name, parents)
        builder.annotations.pass_over(["the saved policies of decisions"] if has_function else [])
    elif node.kind == "CONSTANT":
        if (at := node.position(node.text("evidence") or node.text("value"))) is None or parents:
            raise node.error("", f"the constant {name!r} is a parent, so it needs a value, and no parents of its own.")
        builder.shape_of(node.at(), name, [])
        builder.add_table(node.at(), name, [], _certain(node, [at]), ())
    elif node.text("equation") and (is_stale or not (has_probs or has_function)):
        from .dne_equations import add_equation

        add_equation(builder, node, constants, builder.own_name(name, carried) if node.kind == "UTILITY" else None)
    elif has_probs and not (has_function and node.text("chance").upper() == "DETERMIN"):
        _add_probs(builder, node, parents)
    elif has_function and node.kind == "UTILITY":
        _add_utility(builder, node, parents, carried)
    elif has_function:
        words = _function(node, math.prod(builder.shape_of(node.at(), name, parents)[:-1]))
        position = {word: _position(node, word) for word in set(words)}
        builder.add_table(node.at("functable"), name, parents, _certain(node, [position[word] for word in words]), ())
    else:
        raise node.error("", f"{name!r} has no table. In Netica, fill it in with Table > View/Edit, and save again.")


def _certain(node: Node, positions: list[int]) -> Floats:
    """Rows that put all on one state. A position of -1 leaves its row empty."""
    return (np.array(positions)[:, None] == np.arange(len(node.states))) * 1.0


def _position(node: Node, word: str) -> int:
    if word in _NO_ENTRY:
        return -1
    if (at := node.position(word)) is None:
        raise node.error("functable", f"{node.name!r} has no state {word[:40]!r}; it has {listing(node.states)}.")
    return at


def _function(node: Node, count: int) -> list[str]:
    if len(words := node.words("functable")) != count:
        raise node.error("functable", f"expected {count:,} entries for {node.name!r}, found {len(words):,}.")
    return words


def _add_probs(builder: NetworkBuilder, node: Node, parents: list[str]) -> None:
    at, words, table = node.at("probs"), node.words("probs"), node.found["probs"][2]
    size = math.prod(shape := builder.shape_of(at, node.name, parents))
    if len(words) < size:
        words = _completed(node, words, size // shape[-1], shape[-1]) or words
    if any(mark in table for mark in "@*#"):
        # `#k` stands for a whole row that is certain of state k.
        if (count := sum(shape[-1] if word[0] == "#" else 1 for word in words)) != size:
            raise node.error("probs", f"expected {size:,} numbers for {node.name!r}, found {count:,}.")
        words = [entry for word in words for entry in _entries(node, word)]
    builder.add_printed(at, node.name, parents, shape, words)


def _completed(node: Node, words: list[str], count: int, width: int) -> list[str] | None:
    """The entries of `count` rows that may leave out their last one. None if they are not such rows."""
    rows = [row.replace(",", " ").split() for row in _ROW.findall(node.found["probs"][2])]
    if len(rows) != count or sum(map(len, rows)) != len(words):
        if len(words) != count * (width - 1) or any(word[0] == "#" for word in words):
            return None
        if _are_whole(words, width):  # some may have been lost, and no brackets show the rows
            raise node.error(
                "probs", f"expected {count * width:,} numbers for {node.name!r}, found {len(words):,}. If each row "
                "leaves out its last probability, put it in brackets of its own.",
            )  # fmt: skip
        rows = [words[at * (width - 1) : (at + 1) * (width - 1)] for at in range(count)]
    completed = []
    for row in rows:
        if len(row) == width - 1 and not any(word[0] == "#" for word in row):
            row.append(_remainder(row))
        elif len(row) != width and not (len(row) == 1 and row[0][0] == "#"):
            return None
        completed += row
    return completed


def _are_whole(words: list[str], width: int) -> bool:
    numbers = [number(word) or 0.0 for word in words]
    totals = (sum(numbers[at : at + width]) for at in range(0, len(numbers), width))
    return len(words) % width == 0 and all(abs(total - 1) <= ROUNDING for total in totals)


def _remainder(row: list[str]) -> str:
    """In decimals, so that 0.7 and 0.3 leave a true zero. An entry that is undefined leaves it undefined."""
    numbers = [number(word) for word in row]
    if None in numbers or not all(0 <= each <= 2 for each in numbers if each):
        return "0"
    return str(max(1 - sum(Decimal(repr(each)) for each in numbers), 0))


def _entries(node: Node, word: str) -> list[str]:
    if word[0] == "#":
        at = _position(node, word)
        return ["0"] * at + ["1"] + ["0"] * (len(node.states) - at - 1)
    return ["0" if word in _NO_ENTRY else word]


def _add_utility(builder: NetworkBuilder, node: Node, parents: list[str], carried: Mapping[str, str]) -> None:
    at = node.at("functable")
    words = _function(node, math.prod(builder.utility_shape(at, node.name, parents)))
    is_empty = np.array([word in _NO_ENTRY for word in words])
    spelled = dict.fromkeys(_NO_ENTRY, "0")
    if not node.is_continuous and node.values:  # then an entry may be a state, which stands for its level
        spelled |= {word: str(node.values[position]) for word, position in node.positions.items()}
    values = builder.numbers(at, node.name, [spelled.get(word, word) for word in words], len(words))
    builder.add_utility(at, builder.own_name(node.name, carried), parents, values)
    builder.require_unreachable(at, node.name, parents, is_empty, "has no utility")
