"""The Bayesian Interchange Format, as JavaBayes (0.15) and bnlearn write it.

A file is a series of `network`, `variable` and `probability` blocks. Commas and bars are mere separators.
A `table` lists the child slowest and the last parent fastest; `default` fills the rows not given.
"""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...model.documentation import About
from ...model.factor_graph import FactorGraph
from ...runtime.wording import listing
from ..files import Source
from . import identifiers
from .annotations import properties
from .assembly import NetworkBuilder, Pieces
from .braces import C_COMMENT, ONE_LINE_STRING, USUAL, Block, Syntax, read_as, unexpected
from .outgoing import Outgoing
from .printing import listed_rows

_SYNTAX = Syntax(ONE_LINE_STRING, C_COMMENT, has_stray_quotes=True)
_KEYWORD = re.compile(r"^[ \t]*+(network|variable|probability)(?![\w-])", re.MULTILINE | re.IGNORECASE)
# A property that lacks its ';' must not swallow a line that starts a statement.
_PROPERTY = re.compile(
    rf'property\b((?:{ONE_LINE_STRING}|[^"\n]++|"|\n(?![ \t]*+(?:\(|(?:table|default|type)\b)))*+)', re.IGNORECASE
)
_TYPE = re.compile(r"type\s++discrete\s*+\[\s*+(\d{1,9})\s*+\]", re.IGNORECASE)
_ENTRY = re.compile(
    rf'[\s;]*+(?P<start>)(?:\((?P<row>[{USUAL}]*+(?:[^()";]++|{ONE_LINE_STRING}|\([^()";]*+\))*+)\)'
    rf"|(?P<word>(?i:table|default))\b)(?P<numbers>[{USUAL}]*+[^;()]*+);"
)
_NAME = re.compile(r'"([^"\n]*+)"|([^\s,|"]++)')
# What both pyAgrum and pgmpy take for a name. They know no quotes, and pgmpy finds a table by the word before a number.
_IDENTIFIER = re.compile(r"(?:[0-9]++[A-DF-Za-df-z_]|[A-Za-z_])[A-Za-z0-9_.-]*+")
_RESERVED = re.compile(
    r"\A(?:network|variable|probability|property|type|discrete|table|default)\Z|(?:table|default)[-.0-9eE]"
)
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_NOT_PLAIN = re.compile(r'[\s,|()"]')
_ROWS_AT_A_TIME = 1024  # as their labels may take far more room than their numbers
_EXPECTED = {
    "network": "a property",
    "variable": "'type discrete [n] { states };' (only discrete variables are supported)",
    "probability": "a row, table or default ending in ';'",
}
_States = Mapping[str, Sequence[str]]


@dataclass(slots=True)
class _Block:
    at: int
    keyword: str
    header: str
    statements: list[re.Match[str]]  # rows
    types: list[Block]
    properties: list[str]


def parse(source: Source) -> FactorGraph:
    source, top = _SYNTAX.parse(source)
    builder = NetworkBuilder(source.place)
    blocks = [_block(source, block) for block in top.blocks]
    for text in top.statements:  # free text, unless it is the start of a block that was cut off
        if text.start() > (top.blocks[-1].end if blocks else -1) and (cut := _KEYWORD.search(text[1])):
            raise source.error(text.start(1) + cut.start(), "expected '{' to open this block. Is the file cut off?")
    for block in blocks:
        if block.keyword == "variable":
            _declare(source, builder, block)
        elif block.keyword == "network":
            builder.annotations.describe_network(block.header.strip('"'))
            builder.annotations.take_properties(None, block.properties)
    plain = builder.states
    if not _are_plain(set(itertools.chain.from_iterable(plain.values()))):
        plain = {name: states for name, states in plain.items() if _are_plain(states)}
    for block in blocks:
        if block.keyword == "probability":
            _add_table(builder, block, plain)
            if block.properties:
                builder.annotations.pass_over(["properties of tables"])
    return builder.finish(top.end)


def _block(source: Source, found: Block) -> _Block:
    # The format allows free text between blocks, so a block begins at the last line with a keyword.
    if not (last := _KEYWORD.search(header := found.header)):
        raise unexpected(source, found.at, "network, variable or probability")
    if "\n" in header and (last.start() or last[1].lower() != "probability"):
        *_, last = _KEYWORD.finditer(header)
    keyword, header, properties = last[1].lower(), header[last.end() :].strip(), []
    rows = found.take(_ENTRY) if keyword == "probability" else []
    for statement in found.statements:
        if keyword == "probability" and (entry := _ENTRY.match(source.text, statement.start(1), statement.end())):
            rows.append(entry)
        else:
            properties.append(read_as(source, statement, _PROPERTY, _expected(keyword, header))[1])
    for inner in found.blocks:
        if keyword != "variable" or inner.blocks or not _TYPE.fullmatch(inner.header):
            raise unexpected(source, inner.at, _expected(keyword, header))
    return _Block(found.at + last.start(), keyword, header, rows, found.blocks, properties)


def _expected(keyword: str, header: str) -> str:
    return f"in {keyword} {header[:80]} {_EXPECTED[keyword]}"


def _names(text: str, fit: Callable[[list[str]], bool]) -> list[str]:
    """Names separated by spaces or commas. If those do not fit, names with spaces, as pgmpy writes them."""
    if '"' in text:
        return [quoted or bare for quoted, bare in _NAME.findall(text)]
    names = text.replace(",", " ").replace("|", " ").split()
    if not fit(names):
        spaced = [name.strip() for name in re.split("[,|]", text)]
        if all(spaced) and fit(spaced):
            return spaced
    return names


def _declare(source: Source, builder: NetworkBuilder, block: _Block) -> None:
    names = _names(block.header, lambda names: len(names) == 1)
    if len(names) != 1:
        raise builder.error(block.at, f"a variable needs one name, not {block.header[:80]!r}.")
    if len(block.types) != 1:
        raise builder.error(block.at, f"the variable {names[0]!r} needs one 'type discrete [n] {{ states }};'.")
    (listed,) = block.types
    count = int(listed.header.partition("[")[2].rstrip("]"))
    states = _names(source.text[listed.body_start : listed.end], lambda states: len(states) == count)
    if len(states) != count:
        raise builder.error(listed.at, f"{names[0]!r} declares {count} states but lists {len(states)}.")
    carried = builder.annotations.take_properties(names[0], block.properties) if block.properties else None
    builder.add_variable(block.at, names[0], states, carried)


def _add_table(builder: NetworkBuilder, block: _Block, plain: _States) -> None:
    header = block.header[1:-1] if block.header.startswith("(") and block.header.endswith(")") else ""
    names = _names(header, lambda names: all(map(builder.states.__contains__, names)))
    if not names:
        raise builder.error(block.at, f"expected 'probability ( child | parents )', found {block.header[:80]!r}.")
    child, *parents = names
    _add_rows(builder, block, child, parents, plain)


def _words(entry: re.Match[str]) -> list[str]:
    return entry["numbers"].replace(",", " ").split()


def _are_plain(states: Collection[str]) -> bool:
    """Whether a row that names these states has one reading."""
    return all(states) and max(map(len, states), default=0) <= 64 and not _NOT_PLAIN.search("".join(states))


def _add_rows(builder: NetworkBuilder, block: _Block, child: str, parents: Sequence[str], plain: _States) -> None:
    shape = builder.shape_of(block.at, child, parents)
    row_count, width = math.prod(shape[:-1]), shape[-1]
    if len(block.statements) == 1 and (entry := block.statements[0])["word"] == "table":
        pieces: Pieces = [(entry.start("start"), words := _words(entry), row_count * width)]
        turn = ((width, row_count), (1, 0)) if parents else None
        builder.add_printed(block.at, child, parents, shape, words, turn, pieces=pieces)
        return
    state_positions: list[dict[str, int]] = []
    given: dict[int, re.Match[str]] = {}
    whole: dict[str, list[float]] = {}

    def row_of(entry: re.Match[str]) -> int:
        at, states, row = entry.start("start"), _names(entry["row"], lambda states: len(states) == len(parents)), 0
        if len(states) != len(parents):
            raise builder.error(at, f"{child!r} has {len(parents)} parents, but this row names {len(states)} states.")
        if not state_positions:
            state_positions.extend(dict(zip(builder.states[name], itertools.count())) for name in parents)
        for parent, positions, state in zip(parents, state_positions, states, strict=True):
            if state not in positions:
                raise builder.error(at, f"{parent!r} has no state {state!r}; its states are {listing(positions)}.")
            row = row * len(positions) + positions[state]
        return row

    # Each row's number by its text as most writers spell it, which spares parsing that text.
    spellings = itertools.product(*[plain.get(name, ()) for name in parents])
    usual = dict(zip(map(", ".join, spellings), itertools.count())) if row_count <= len(block.statements) else {}
    for entry in block.statements:
        if (row := usual.get(entry["row"])) is None and entry["word"]:
            if (word := entry["word"].lower()) in whole:
                raise builder.error(entry.start("start"), f"the {word} of {child!r} is given twice.")
            count = row_count * width if word == "table" else width
            whole[word] = builder.numbers(entry.start("start"), child, _words(entry), count)
            continue
        row = row_of(entry) if row is None else row
        if row in given:
            raise builder.error(entry.start("start"), f"{builder.row_name(parents, row)} of {child!r} is given twice.")
        given[row] = entry

    pieces = ((entry.start("start"), _words(entry), width) for entry in given.values())
    if len(given) == row_count:
        builder.add_printed(block.at, child, parents, shape, _given_words(given, width), pieces=pieces)
        return
    if not whole:
        missing = next(row for row in range(row_count) if row not in given)
        raise builder.error(block.at, f"{builder.row_name(parents, missing)} of {child!r} is missing.")
    rows = np.empty((row_count, width))
    rows[:] = np.array(whole["table"]).reshape(width, row_count).T if "table" in whole else whole["default"]
    if given:
        numbers = builder.table_numbers(block.at, child, _given_words(given, width), len(given) * width, pieces)
        rows[sorted(given)] = np.reshape(numbers, (-1, width))
    builder.add_table(block.at, child, parents, rows, (word for entry in block.statements for word in _words(entry)))


def _given_words(given: dict[int, re.Match[str]], width: int) -> list[str]:
    """Those of the rows, in the order of their numbers."""
    words = " ; ".join([given[row]["numbers"] for row in sorted(given)] + [""]).replace(",", " ").split()
    del words[width :: width + 1]  # after a row of another length, a ';' stays, which is no number
    return words


def lines(outgoing: Outgoing) -> Iterator[str]:
    """bnlearn's dialect, a row a line, which more tools read than JavaBayes's."""
    families = outgoing.families
    names = identifiers.stand_ins(outgoing.names, _is_name, ignores_case=True)  # as pgmpy does
    states, annotated = identifiers.state_stand_ins(outgoing.states, _is_state), outgoing.annotated()
    yield f"network unknown {{\n{_properties(outgoing.documentation.network, {})}}}"
    for at, (name, each) in enumerate(zip(names, states, strict=True)):
        own = identifiers.attributes(name, outgoing.names[at], each, outgoing.states[at])
        more = _properties(outgoing.about(at, each), own | outgoing.carried(at)) if own or at in annotated else ""
        yield f"variable {name} {{\n  type discrete [ {len(each)} ] {{ {', '.join(each)} }};\n{more}}}"
    for family in families:
        child, table = names[family.child], outgoing.conditional(family)
        if not family.parents:
            yield f"probability ( {child} ) {{\n  table {listed_rows(table[None])[0]};\n}}"
            continue
        yield f"probability ( {child} | {', '.join([names[at] for at in family.parents])} ) {{"
        given = map(", ".join, itertools.product(*[states[at] for at in family.parents]))
        for start in range(0, len(rows := table.reshape(-1, table.shape[-1])), _ROWS_AT_A_TIME):
            texts = listed_rows(rows[start : start + _ROWS_AT_A_TIME])
            pairs = zip(itertools.islice(given, len(texts)), texts, strict=True)
            yield "  (" + ";\n  (".join(map(") ".join, pairs)) + ";"
        yield "}"


def _properties(about: About, more: dict[str, str]) -> str:
    return "".join(f"  property {text} ;\n" for text in properties(about, more, '"'))


def _is_name(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and not _RESERVED.search(name)


def _is_state(name: str) -> bool:
    return _is_name(name) or bool(_WHOLE_NUMBER.fullmatch(name))
