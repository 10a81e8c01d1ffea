"""Getting text from a file, within a size limit."""

import codecs
import gzip
import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from ..errors import Bishop8Error, FormatError, MissingFileError, TooLargeError
from ..runtime.wording import byte_size

PathLike: TypeAlias = str | os.PathLike[str]

XMLBIF_EXTENSIONS, DNE_EXTENSIONS = (".xmlbif", ".bifxml", ".xml"), (".dne", ".dnet")

WORKBOOK = ".xlsx"

MOST_BYTES = 256_000_000  # once unzipped
MOST_ENTRIES = 100_000_000  # in all of a file's tables together, and likewise its states
MOST_AXES = 64  # of one table, which is numpy's limit
MOST_NESTING = 100  # of XML elements, of braces, and of brackets in a table

# Stands for bytes that are not in the file's encoding. It is a noncharacter, which no real text holds.
UNDECODED = "\ufdd0"
MARKING = "bishop8.mark"
codecs.register_error(MARKING, lambda error: (UNDECODED, error.end))
NOT_DECODED = (
    "this text is not in the encoding that was used, which is UTF-8 by default. Save the file as UTF-8, or name its "
    'encoding, as in encoding="cp1252" or, for convert, learn and predict, --encoding cp1252.'
)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise FormatError(f"Expected the path of a file, not {path!r}.")
    return path if isinstance(path, Path) else Path(path)


def extension(path: Path) -> str:
    """The extension that names the format, in lower case and without any `.gz`."""
    stem, dot, last = path.name.lower().removesuffix(".gz").rpartition(".")
    return dot + last if stem.strip(".") else ""


def known_extension(path: Path, known: Collection[str]) -> str:
    if (found := extension(path)) not in known:
        raise FormatError(f"Cannot tell the format of {path}: expected {', '.join(known)}, perhaps followed by .gz.")
    return found


def is_zipped(path: Path) -> bool:
    return path.name[1:].lower().endswith(".gz")


@contextmanager
def within_memory(path: PathLike) -> Iterator[None]:
    """A file within the limits may still be too much for a process whose memory is capped."""
    try:
        yield
    except MemoryError:
        raise TooLargeError(f"There is not enough memory for the model of {path}.") from None


@contextmanager
def faults_named(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Faults in reading a file as our errors: those of the system and of gzip, and any `others`."""
    faults: tuple[type[Exception], ...] = (OSError, EOFError, UnicodeEncodeError, zlib.error, *others)
    try:
        yield
    except Bishop8Error:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"There is no file {path}.") from None
    except faults as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise FormatError(f"Cannot read {path}: {cause.removesuffix('.')}.") from None


def read_bytes(path: Path) -> bytes:
    pieces, size = [], 0
    with faults_named(path), gzip.open(path) if is_zipped(path) else open(path, "rb", buffering=0) as stream:
        while size <= MOST_BYTES and (piece := stream.read(1 << 16)):
            pieces.append(piece)
            size += len(piece)
    if size > MOST_BYTES:
        raise TooLargeError(f"{path} holds more than {byte_size(MOST_BYTES)}, the limit for a network file.")
    return b"".join(pieces)


def check_written(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(f"This model needs more than {byte_size(MOST_BYTES)}, the limit for a file.")


def checked_encoding(encoding: str | None) -> str:
    """The codec for an `encoding=` option. That of UTF-8 drops a byte-order mark."""
    if encoding is None:
        return "utf-8-sig"
    try:
        b"a".decode(encoding, MARKING)
    except (LookupError, TypeError, ValueError):
        raise FormatError(f"{encoding!r} is not a text encoding, such as 'utf-8', 'cp1252' or 'utf-16'.") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


class Source:
    """A file's text, and errors that point into it."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text

    @classmethod
    def decode(cls, name: str, content: bytes, encoding: str | None = None) -> "Source":
        """Bytes that are not in the encoding become `UNDECODED`, and are an error only where they matter."""
        text = content.decode(checked_encoding(encoding), MARKING)
        source = cls(name, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)
        if text.startswith(UNDECODED):  # such as the byte-order mark of UTF-16
            raise source.error(0, NOT_DECODED)
        return source

    def place(self, position: int) -> str:
        line = self.text.count("\n", 0, position) + 1
        return f"{self.name}, line {line}"

    def error(self, position: int, message: str) -> FormatError:
        if UNDECODED in self.text[position : position + 200].partition("\n")[0]:
            message = NOT_DECODED
        return FormatError(f"{self.place(position)}: {message}")

    def found(self, position: int) -> str:
        """What stands at a position, for a message that says what was expected there."""
        rest = self.text[position : position + 200].strip()
        return repr(rest.split("\n")[0][:40]) if rest else "the end of the file"
