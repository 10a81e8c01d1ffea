"""The fields of Netica's blocks, and what those of a node say about its states."""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ...errors import FormatError
from ...model.intervals import OUTSIDE, Interval, Intervals
from ..files import Source
from .braces import ESCAPED_STRING, USUAL, Block, brackets_match, read_as
from .levels import Values, names_of, number, values_of

_FIELD = re.compile(rf'(\w++)\s*+=\s*+([{USUAL}()]*+(?:[^"=]++|{ESCAPED_STRING})*+)')
_ITEM = re.compile(rf'\s*+((?:[^",]++|{ESCAPED_STRING})*+),')
_STRING = re.compile(ESCAPED_STRING)
# A backslash at the end of a line continues the string after the next line's indent, or after a `\|` there.
_ESCAPE = re.compile(r"\\(?:\n[ \t]*+(?:\\\|)?|u([0-9A-Fa-f]{4})|x([0-9A-Fa-f]{2})|(.))")
_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}
_POSITION = re.compile(r"#([0-9]{1,9})")


def _unescaped(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else _LETTERS.get(match[3], match[3] or "")


def _text(value: str) -> str:
    if '"' not in (value := value.strip()) or not _STRING.fullmatch(value):
        return value
    # Two escapes in a row may be the halves of one character.
    return _ESCAPE.sub(_unescaped, value[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Fields:
    """The `name = value;` statements of a block, by their names in lower case."""

    def __init__(self, source: Source, block: Block, name: str = "") -> None:
        self.source, self.block, self.name = source, block, name
        self.found: dict[str, re.Match[str]] = {}
        for statement in block.statements:
            match = read_as(source, statement, _FIELD, "'name = value;' or '}'")
            if self.found.setdefault(match[1].lower(), match) is not match:
                raise source.error(match.start(), f"{match[1][:40]} is given twice.")

    def at(self, key: str = "") -> int:
        return self.found[key].start() if key in self.found else self.block.at

    def error(self, key: str, message: str) -> FormatError:
        return self.source.error(self.at(key), message)

    def text(self, key: str) -> str:
        return _text(self.found[key][2]) if key in self.found else ""

    def texts(self) -> Mapping[str, str]:
        return {key: self.text(key) for key in self.found}

    def items(self, key: str) -> list[str]:
        """A list, in which an entry may be empty."""
        if key not in self.found:
            return []
        value = self.found[key][2].strip()
        if not (value.startswith("(") and value.endswith(")")):
            raise self.error(key, f"expected the {key} of {self.name!r} in brackets, found {value[:40]!r}.")
        return list(map(_text, _ITEM.findall(f"{value[1:-1]},"))) if value[1:-1].strip() else []

    def words(self, key: str) -> list[str]:
        """A table's entries. Its brackets mean nothing, and in files that were edited by hand they may not match."""
        if key not in self.found:
            return []
        brackets_match(self.source, self.at(key), table := self.found[key][2])
        return table.replace("(", " ").replace(")", " ").replace(",", " ").split()


class Node(Fields):
    @cached_property
    def kind(self) -> str:
        """ASSUME is an early word for CONSTANT, and a DISTURBANCE is a chance node."""
        kind = self.text("kind").upper() or "NATURE"
        return {"ASSUME": "CONSTANT", "DISTURBANCE": "NATURE"}.get(kind, kind)

    @cached_property
    def parents(self) -> list[str]:
        return self.items("parents")

    @cached_property
    def is_continuous(self) -> bool:
        return self.text("discrete").upper() == "FALSE"

    @cached_property
    def values(self) -> Values:
        """What `levels` says each state stands for: an interval if the node is continuous, and else a number."""
        words = self.items("levels")
        try:
            return values_of(words, are_edges=self.is_continuous)
        except ValueError as error:
            raise self.error("levels", f"the levels of {self.name!r} {error}.") from None

    def declared_count(self) -> int:
        if (text := self.text("numstates")) and not _POSITION.fullmatch(f"#{text}"):
            raise self.error("numstates", f"the numstates of {self.name!r} is {text[:40]!r}, not a count.")
        return int(text or 0)

    @cached_property
    def states(self) -> list[str]:
        """Their own names, or else their intervals, titles, values or positions."""
        names, titles = self.items("states"), self.items("statetitles")
        counts = {len(names), len(self.values), self.declared_count()} - {0} or {len(titles)}
        if len(counts) > 1:
            raise self.error("levels", f"the states, numstates and levels of {self.name!r} do not agree in number.")
        (count,) = counts
        values = names_of(self.values)
        for choice in names, values if self.is_continuous else titles, values:
            if len(choice) == count and all(choice) and (choice is names or len(set(choice)) == count):
                return choice
        if values:  # a number must never find a state by its position
            raise self.error("levels", f"two states of {self.name!r} have the same level. Give them names.")
        return [name or str(at) for at, name in enumerate(names or [""] * count)]

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of each state, by its name and as `#0`, `#1`, ..."""
        return {spelling: at for at, state in enumerate(self.states) for spelling in (f"#{at}", state)}

    @cached_property
    def _by_value(self) -> Intervals | None:
        members = [each if isinstance(each, Interval) else Interval(each, each, True, True) for each in self.values]
        return Intervals(members) if members else None

    def position(self, word: str) -> int | None:
        """The state that a word names, or whose value or interval it is."""
        if word in self.positions or self._by_value is None or (value := number(word)) is None:
            return self.positions.get(word)
        return None if (at := int(self._by_value.locate(np.array(value)))) == OUTSIDE else at
