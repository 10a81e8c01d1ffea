"""XML as ElementTree's elements, within limits and with errors that have lines. Its own parser gives neither.

Tags and the names of attributes are in lower case, and tags have no namespace prefix.
"""

import codecs
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...errors import Bishop8Error, FormatError, TooLargeError
from ...runtime.wording import byte_size
from ..files import MOST_NESTING, Source

MOST_ELEMENTS = 5_000_000
# expat scans an unfinished tag or comment again with each new piece, and every declared attribute with each tag.
MOST_TAG_BYTES = 8_000_000
MOST_DECLARED_ATTRIBUTES = 100
_PIECE = 1 << 20
_MOST_UNCOUNTED = 200_000  # tags, past which the limits are checked before a tree is built


def recoded(name: str, content: bytes, encoding: str | None) -> bytes:
    """Bytes for `Document`. `encoding` outranks the one that the file declares."""
    return content if encoding is None else Source.decode(name, content, encoding).text.encode("utf-8-sig", "replace")


def children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent if child.tag in tags]


def within(parent: Element, group: str, tag: str) -> list[Element]:
    return [child for each in parent.findall(group) for child in each.findall(tag)]


def text_in(element: Element) -> str:
    """Its own, without that of its children."""
    text = element.text or ""
    return (text + "".join([child.tail or "" for child in element]) if len(element) else text).strip()


class Document:
    """A parsed file, and errors that point into it. The encoding is the one that the file declares.

    Building the tree runs no Python code. The lines come from a second pass, which only an error needs.
    """

    def __init__(self, name: str, content: bytes, root_tag: str, *other_roots: str) -> None:
        self.name, self._content = name, content
        self._origins: dict[Element, Element] = {}
        if len(content) > (most := min(_MOST_UNCOUNTED, MOST_ELEMENTS)) and content.count(b"<") > most:
            _lines(name, content)
        parser, tree = _parser(content), TreeBuilder()
        parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
        parser.CharacterDataHandler = tree.data
        try:
            _feed(parser, name, content)
        except FormatError:
            _lines(name, content)  # a limit may have been passed before the fault
            raise
        self.root = tree.close()
        self._elements = list(self.root.iter())
        if len(self._elements) > MOST_NESTING and _is_too_deep(self.root):
            _lines(name, content)
        self.names = _in_lower_case(self._elements, parser.intern)  # of all tags and attributes
        if self.root.tag not in (root_tag.lower(), *other_roots):
            raise self.error(self.root, f"expected <{root_tag}> as the outer element, found <{self.root.tag[:40]}>.")

    @cached_property
    def _line_of(self) -> dict[Element, int]:
        return dict(zip(self._elements, _lines(self.name, self._content), strict=True))

    def made(self, where: Element, tag: str, text: str = "", parts: Sequence[Element] = ()) -> Element:
        """A new element, whose faults are reported at another."""
        element = Element(tag)
        element.text, self._origins[element] = text, self._origins.get(where, where)
        element.extend(parts)
        return element

    def place(self, element: Element) -> str:
        return _place(self.name, self._line_of[self._origins.get(element, element)])

    def error(self, element: Element, message: str) -> FormatError:
        return FormatError(f"{self.place(element)}: {message}")

    def only(self, parent: Element, tag: str, owner: str, is_needed: bool = True) -> Element:
        """The one child with this tag, which holds text alone. One that is absent and not needed is empty."""
        if len(found := parent.findall(tag.lower())) == 1:
            return self.leaf(found[0]) if len(found[0]) else found[0]
        if found or is_needed:
            raise self.error(parent, f"{owner} needs one <{tag}>, but has {len(found)}.")
        return self.made(parent, tag)

    def leaf(self, element: Element) -> Element:
        if len(element):
            raise self.error(element, f"expected only text in <{element.tag}>, found <{element[0].tag[:40]}>.")
        return element

    def texts(self, leaves: list[Element]) -> list[str]:
        return [((self.leaf(each) if len(each) else each).text or "").strip() for each in leaves]

    def tags_beside(self, known: Collection[str]) -> Iterator[str]:
        """The outermost elements that are not `known` and hold something."""
        if {element.tag for element in self._elements}.issubset(known):
            return
        for child in (waiting := self.root[:]):
            if child.tag not in known:
                if len(child) or child.keys() or text_in(child):
                    yield f"<{child.tag[:40]}>"
            elif len(child):
                waiting += child[:]


def _place(file: str, line: int) -> str:
    return f"{file}, line {line}"


def _is_too_deep(root: Element) -> bool:
    level = [root]
    for _ in range(MOST_NESTING):
        parents, level = filter(len, level), []
        for each in parents:
            level += each[:]
        if not level:
            return False
    return True


def _in_lower_case(elements: list[Element], spellings: Collection[str]) -> set[str]:
    """Respell the elements' tags and attributes. Returns the new spellings."""
    plain = {name: name.rpartition(":")[2].lower() for name in spellings if name}
    if list(plain) != list(plain.values()):
        for element in elements:
            element.tag = plain[element.tag]
        for element in filter(Element.keys, elements):
            element.attrib = {name.lower(): value for name, value in element.items()}
    return set(plain.values())


def _parser(content: bytes) -> expat.XMLParserType:
    # A byte-order mark outranks the declaration, which an editor leaves as it was.
    return expat.ParserCreate("utf-8" if content.startswith(codecs.BOM_UTF8) else None)


def _past(file: str, parser: expat.XMLParserType, limit: str) -> TooLargeError:
    return TooLargeError(f"{_place(file, parser.CurrentLineNumber)}: this file is past the limit of {limit}.")


def _lines(file: str, content: bytes) -> list[int]:
    """That of each element. Refuses a file in which they are too many, or nest too deep."""
    parser, lines, open_tags = _parser(content), list[int](), list[str]()

    def start(tag: str, _attributes: object) -> None:
        if len(open_tags) >= MOST_NESTING:
            raise _past(file, parser, f"{MOST_NESTING} nested elements")
        if len(lines) >= MOST_ELEMENTS:
            raise _past(file, parser, f"{MOST_ELEMENTS:,} elements")
        open_tags.append(tag)
        lines.append(parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: open_tags.pop()
    _feed(parser, file, content)
    return lines


def _feed(parser: expat.XMLParserType, file: str, content: bytes) -> None:
    declarations = count(1)

    def declare_attribute(*_details: object) -> None:
        if next(declarations) > MOST_DECLARED_ATTRIBUTES:
            raise _past(file, parser, f"{MOST_DECLARED_ATTRIBUTES} declared attributes")

    def refuse_entity(name: str, *_details: object) -> None:
        raise FormatError(
            f"{_place(file, parser.CurrentLineNumber)}: the XML entity {name[:40]!r} is not allowed, since an "
            "entity can expand without bound or name another file. Write its text in its place."
        )

    parser.buffer_text = parser.specified_attributes = True
    parser.AttlistDeclHandler = declare_attribute
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        for offset in range(0, len(content), _PIECE):
            if offset - parser.CurrentByteIndex > MOST_TAG_BYTES:
                raise _past(file, parser, f"{byte_size(MOST_TAG_BYTES)} for one tag or comment")
            parser.Parse(content[offset : offset + _PIECE], False)
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        reason = f"this is not well-formed XML ({_explained(error)})."
        raise FormatError(f"{_place(file, error.lineno)}: {reason}") from None
    except Bishop8Error:
        raise
    except (LookupError, ValueError, Warning) as error:
        raise FormatError(f"{_place(file, 1)}: cannot use the declared encoding ({error}). Use UTF-8.") from None
    finally:  # or the cycle of the parser and these handlers would keep the tree
        parser.AttlistDeclHandler = parser.EntityDeclHandler = parser.SkippedEntityHandler = None


def _explained(error: expat.ExpatError) -> str:
    reason = expat.ErrorString(error.code)
    if reason in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN):
        return "it ends too soon, and may be cut off"
    if reason == expat.errors.XML_ERROR_INVALID_TOKEN:
        return (
            f"column {error.offset + 1} has a stray character, or one that is not in the declared encoding; "
            'name the right one, as in encoding="cp1252" or, for convert, --encoding cp1252'
        )
    return reason
