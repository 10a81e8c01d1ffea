"""Choosing a reader by a file's extension."""

import json
import re
from collections.abc import Hashable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import EvidenceError, FormatError
from ..model.base import Model
from ..model.variables import first_repeated
from ..runtime.collector import without_cycle_collection
from ..runtime.wording import listing
from .files import (
    DNE_EXTENSIONS,
    NOT_DECODED,
    UNDECODED,
    WORKBOOK,
    XMLBIF_EXTENSIONS,
    PathLike,
    Source,
    as_path,
    extension,
    is_zipped,
    known_extension,
    read_bytes,
    within_memory,
)
from .native.saved import EXTENSION, Outline, Saved
from .networks.cases import from_json

# The module in `networks` that has each format's `parse`. Only the one that a file needs is loaded.
_TEXT_PARSERS = {".bif": "bif", ".net": "net", ".oobn": "net", ".dsc": "dsc", ".uai": "uai"}
_TEXT_PARSERS |= dict.fromkeys(DNE_EXTENSIONS, "dne")
_XML_PARSERS = {".xdsl": "xdsl", ".pgmx": "pgmx"} | dict.fromkeys(XMLBIF_EXTENSIONS, "xmlbif")
_KNOWN = [EXTENSION, *_TEXT_PARSERS, *_XML_PARSERS, WORKBOOK]
_WITH_FINDINGS = {*_KNOWN, ".neta"} - {".uai"}
_ANY_CLASS = Outline()
_XML_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!--|!DOCTYPE|BIF|NETWORK)", re.IGNORECASE)


def read_file(path: PathLike, encoding: str | None = None) -> Saved:
    """A file's model. Only our own format can say that it is not to be given as pgmpy's."""
    if (kind := extension(path := as_path(path))) != EXTENSION:
        saved = Saved(_parsed(path, kind, encoding), _ANY_CLASS)
    else:
        from .native.file import read_saved

        saved = read_saved(path)
    saved.model.origin = (Path(path.stem) if is_zipped(path) else path).stem
    return saved


def read_graph(path: PathLike, encoding: str | None = None) -> Model:
    return read_file(path, encoding).model


@cache
def _module(name: str) -> Any:
    return import_module(f".networks.{name}", __package__)


def _parsed(path: Path, kind: str, encoding: str | None) -> Model:
    if kind == ".neta":
        raise FormatError(
            f"{path} is in Netica's binary format, which is not published. In Netica, choose File > Save As, and "
            "give the name the extension .dne."
        )
    if kind not in _KNOWN:
        known_extension(path, _KNOWN)
    with within_memory(path), without_cycle_collection():
        if kind == WORKBOOK:
            from .workbooks.reading import read_workbook

            return read_workbook(path)
        content = read_bytes(path)
        if kind == ".bif" and _XML_OPENING.match(content):  # Weka calls XMLBIF "BIF", and its users name files so
            kind = ".xmlbif"
        if kind in _XML_PARSERS:
            content = _module("markup").recoded(str(path), content, encoding)
            return _module(_XML_PARSERS[kind]).parse(str(path), content)
        return _module(_TEXT_PARSERS[kind]).parse(Source.decode(str(path), content, encoding))


def read_evidence(path: PathLike, *, case: str | None = None, encoding: str | None = None) -> dict[Hashable, object]:
    """Read {variable: state} from a UAI evidence file, a `.json` file, or the findings saved in a network file.

    In JSON, a list of states is a `OneOf` and an object of weights is a `Likelihood`. If a network file has several
    cases, name one as `case`. `encoding` is as in `read`.

    >>> from pathlib import Path
    >>> _ = Path("case.evid").write_text("2  5 1  0 3")
    >>> read_evidence("case.evid")
    {5: 1, 0: 3}
    """
    path = as_path(path)
    if extension(path) in _WITH_FINDINGS:
        return _saved_findings(path, case, encoding)
    if case is not None:
        raise FormatError(f"case= is for a network file with saved cases, and {path} is not one.")
    with within_memory(path):
        source = Source.decode(str(path), read_bytes(path), encoding)
        parse = _json_evidence if extension(path) == ".json" else _module("uai").parse_evidence
        return dict(parse(source).items())


def read_query(path: PathLike) -> list[int]:
    """The variables of a UAI `.query` file."""
    path = as_path(path)
    with within_memory(path):
        return _module("uai").parse_query(Source.decode(str(path), read_bytes(path)))


def _saved_findings(path: PathLike, case: str | None, encoding: str | None) -> dict[Hashable, object]:
    notes = read_graph(path, encoding).snapshot().variables.documentation
    if case in (None, "") and "" in notes.cases:
        return dict(notes.cases[""])
    if len(cases := notes.named_cases()) <= 1 and case is None:
        return dict(next(iter(cases.values()), {}))
    if case is None or str(case) not in cases:
        named = listing(cases) if any(notes.cases) else ""
        raise FormatError(
            f"{path} has the cases {named}. Choose one with read_evidence(path, case=...)." if named
            else f"{path} has no named cases. Leave out case=."
        )  # fmt: skip
    return dict(cases[str(case)])


def _json_evidence(source: Source) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise EvidenceError(f"{first_repeated(name for name, _ in pairs)!r} is given twice.")
        return dict(pairs)

    if UNDECODED in source.text:
        raise source.error(source.text.index(UNDECODED), NOT_DECODED)
    try:
        content = json.loads(source.text, object_pairs_hook=without_repeats)
        if not isinstance(content, dict):
            raise EvidenceError('expected an object such as {"variable": "state"}.')
        return {name: from_json(value) for name, value in content.items()}
    except json.JSONDecodeError as error:
        raise source.error(error.pos, f"this is not JSON: {error.msg}.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"{source.name}: {error}") from None
