"""The tokenizer of BIF, NET, DSC and DNE: comments out, then statements that end in ';' and blocks in braces.

Every repetition in these formats' patterns is possessive, so that no input makes one backtrack.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...errors import TooLargeError
from ..files import MOST_NESTING, Source

ONE_LINE_STRING = r'"[^"\n]*+"'
ESCAPED_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
# Each branch begins with a plain character, so that a search can skip to it.
C_COMMENT = r"/(?<!:/)/[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
# Most of a file. `re` crosses a set that lists them three times as fast as one that excludes a few marks.
USUAL = r"\t\n ,\-.0-9A-Z_a-z"

Statement = re.Match[str]  # group 1 is its text, and group 2 the mark that ends it

_NOT_BRACKETS = bytes(set(range(256)) - set(b"()"))
_TOO_DEEP = b"(" * (MOST_NESTING + 1) + b")" * (MOST_NESTING + 1)


@dataclass(slots=True)
class Block:
    """`header { ... }`. What follows its last inner block is most of a file, so it is split only when asked for."""

    at: int
    header: str
    body_start: int
    text: str
    token: re.Pattern[str]
    before_rest: list[Statement]
    blocks: list["Block"]
    end: int = -1
    rest_start: int = -1

    @property
    def statements(self) -> list[Statement]:
        """The last one lacks its ';' if the brace cut it short."""
        if not self.text[self.rest_start : self.end].strip("; \n"):
            return self.before_rest
        rest = self.token.finditer(self.text, self.rest_start, self.end)
        return self.before_rest + [statement for statement in rest if statement[1]]

    def take(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """Take out a run of statements that a pattern matches whole, each with its ';' and the space before it."""
        taken = list(iter(pattern.scanner(self.text, self.rest_start, self.end).match, None))  # type: ignore[attr-defined]
        self.rest_start = taken[-1].end() if taken else self.rest_start
        return taken

    def walk(self) -> Iterator["Block"]:
        yield self
        for inner in self.blocks:
            yield from inner.walk()


class Syntax:
    """A format's strings and comments. With `has_stray_quotes`, a quote that opens no string is a plain character."""

    def __init__(self, string: str, comment: str, has_stray_quotes: bool = False) -> None:
        self._comment = re.compile(rf"({string}|{comment}" + (")" if has_stray_quotes else r'|"[\s\S]*+)'))
        self._string = re.compile(string)
        self._token = re.compile(rf'[\s;]*+((?:[{USUAL}()=]++|[^{{}};"]++|{string}|")*+)(;|\Z)')
        self._up_to_brace = re.compile(rf'(?:[{USUAL}()=;]++|[^{{}}"]++|{string}|")*+')

    def parse(self, source: Source) -> tuple[Source, Block]:
        """The text without its comments, to which all positions refer, and the whole file as one block."""
        source = self._without_comments(source)
        text, token = source.text, self._token
        statement_at: Any = token.match  # which cannot fail between two braces
        open_blocks = [block := Block(0, "", 0, text, token, [], [])]
        start = 0
        for end in self._braces(text):
            if text[end] == "{":
                if len(open_blocks) > MOST_NESTING:
                    raise _too_deep(source, end, "braces")
                while (header := statement_at(text, start, end))[2]:  # up to what has no ';' before the brace
                    block.before_rest.append(header)
                    start = header.end()
                block.blocks.append(inner := Block(header.start(1), header[1].rstrip(), end + 1, text, token, [], []))
                open_blocks.append(block := inner)
            elif len(open_blocks) == 1:
                raise source.error(end, "this '}' closes nothing.")
            else:
                block.rest_start, block.end = start, end
                open_blocks.pop()
                block = open_blocks[-1]
            start = end + 1
        block.rest_start, block.end = start, len(text.rstrip())
        if len(open_blocks) > 1:
            raise source.error(block.body_start, f"{block.header[-80:]!r} is never closed. Is the file cut off?")
        return source, block

    def _braces(self, text: str) -> Iterator[int]:
        """Those outside strings. `find` crosses a table many times faster than a pattern does."""
        find, size = (text + '{}"').find, len(text)
        at, opening, closing, quote = 0, -1, -1, -1
        while True:
            opening = opening if opening >= at else find("{", at)
            closing = closing if closing >= at else find("}", at)
            quote = quote if quote >= at else find('"', at)
            if quote < (at := opening if opening < closing else closing):
                at = self._up_to_brace.match(text, quote).end()  # type: ignore[union-attr]
            if at >= size:
                return
            yield at
            at += 1

    def _without_comments(self, source: Source) -> Source:
        # No string or comment goes on past the last line that has one of these marks.
        if (mark := max(map(source.text.rfind, '"/%'))) < 0:
            return source
        end = source.text.find("\n", mark) + 1 or len(source.text)
        parts = self._comment.split(source.text[:end])
        last = found[-1] if (found := parts[1::2]) else ""  # one that is never closed runs to the end
        if last.startswith('"') and not self._string.fullmatch(last):
            raise source.error(end - len(last), "a string here or above is never closed. Is the file cut off?")
        if last.startswith("/*") and not last.endswith("*/", 2):
            raise source.error(end - len(last), "this comment is never closed.")
        parts[1::2] = [x if x[0] == '"' else " " + "\n" * x.count("\n") if "\n" in x else " " for x in found]
        return Source(source.name, "".join([*parts, source.text[end:]]))


def unexpected(source: Source, at: int, expected: str) -> Exception:
    return source.error(at, f"expected {expected}, found {source.found(at)}.")


def read_as(source: Source, statement: Statement, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
    """A whole statement, without its ';', as one match that knows its place in the file."""
    if statement[2] == ";" and (match := pattern.fullmatch(source.text, *statement.span(1))):
        return match
    raise unexpected(source, statement.start(1), expected)


def brackets_match(source: Source, at: int, table: str) -> bool:
    """Whether each '(' has its ')'. Refuses brackets that nest past the limit."""
    marks = table.encode(errors="ignore").translate(None, _NOT_BRACKETS)
    for _ in range(MOST_NESTING + 1):
        if b"()" not in marks:
            return not marks
        if _TOO_DEEP in marks:  # which spares a long run a hundred passes
            break
        marks = marks.replace(b"()", b"")
    raise _too_deep(source, at, "brackets")


def _too_deep(source: Source, at: int, what: str) -> TooLargeError:
    return TooLargeError(f"{source.place(at)}: the {what} are past the limit of {MOST_NESTING} levels.")
