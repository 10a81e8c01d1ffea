"""The zip: one JSON document, and two runs of numbers into which the document points."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import FormatError, MissingFileError, TooLargeError
from ...runtime import memory
from ...runtime.wording import byte_size
from .. import files

VERSION = 1

_FORMAT, _DOCUMENT = "bishop8", "model.json"
_RUNS = {"floats": np.dtype("<f8"), "integers": np.dtype("<i8")}
# Deflating takes far longer than writing. It is left out where it saves next to nothing, as with most floats.
_LEAST_DEFLATED, _SAMPLE_RUNS, _SAMPLE_RUN, _SHRUNK = 64_000, 8, 512, 0.75
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))
_PIECE = 1 << 22
_MEMORY_FOR_JSON = 30  # bytes for each of its own, if it is all empty lists


def require(is_sound: Any, fault: str) -> None:
    if not is_sound:
        raise FormatError(f"{fault}.")


def _most_bytes(entry: str) -> int:
    return files.MOST_BYTES if entry == _DOCUMENT else 8 * files.MOST_ENTRIES


def _check_size(entry: str, size: int) -> None:
    if size > _most_bytes(entry):
        raise TooLargeError(f"its {entry} takes {byte_size(size)}, and the limit is {byte_size(_most_bytes(entry))}.")


class Packing:
    """The arrays of a document that is being written."""

    def __init__(self) -> None:
        self._arrays: dict[str, list[np.ndarray]] = {run: [] for run in _RUNS}
        self._counts = dict.fromkeys(_RUNS, 0)

    def add(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "fiu":
            raise FormatError(f"an array of {array.dtype} cannot be saved.")
        run = "floats" if array.dtype.kind == "f" else "integers"
        start = self._counts[run]
        self._counts[run] += array.size
        _check_size(f"{run}.bin", 8 * self._counts[run])
        self._arrays[run].append(np.ascontiguousarray(array, _RUNS[run]))
        return {f"${run}": [start, *array.shape]}

    def write(self, document: dict[str, Any], stream: BinaryIO) -> None:
        text = _ENCODER.encode({"format": _FORMAT, "version": VERSION, **document})
        _check_size(_DOCUMENT, len(text))
        entries = {_DOCUMENT: text.encode()} | {f"{run}.bin": _joined(own) for run, own in self._arrays.items()}
        # zipfile goes back to each entry's header, which on a disk outlasts a small model.
        held, is_small = io.BytesIO(), sum(map(len, entries.values())) <= _PIECE
        with zipfile.ZipFile(held if is_small else stream, "w") as archive:
            for name, content in entries.items():
                entry = zipfile.ZipInfo(name)  # with no time and no system of its own, equal models give equal files
                entry.create_system, entry.external_attr = 3, 0o644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED if _shrinks(content) else zipfile.ZIP_STORED, 1)
        stream.write(held.getbuffer())


def _joined(arrays: list[Any]) -> Any:
    """Their bytes. One array, which may be most of a large model, is not copied."""
    return np.frombuffer(arrays[0], np.uint8).data if len(arrays) == 1 else b"".join(arrays)


def _shrinks(content: bytes) -> bool:
    if len(content) < _LEAST_DEFLATED:
        return False
    sample = b"".join(content[at : at + _SAMPLE_RUN] for at in range(0, len(content), len(content) // _SAMPLE_RUNS))
    return len(zlib.compress(sample, 1)) < _SHRUNK * len(sample)


class Unpacking:
    """A file's `document`, and its arrays."""

    def __init__(self, path: Path) -> None:
        with _as_our_errors(path), zipfile.ZipFile(path) as archive:
            self.document = _parsed(_content(archive, _DOCUMENT, _MEMORY_FOR_JSON).tobytes())
            self._runs = {run: _content(archive, f"{run}.bin").view(kind) for run, kind in _RUNS.items()}
        self._left = {run: len(numbers) for run, numbers in self._runs.items()}

    def take(self, run: str, place: Any) -> np.ndarray:
        require(place and all(type(each) is int and each >= 0 for each in place), "an array has no place and shape")
        require(len(place) <= files.MOST_AXES + 1, "an array has too many axes")
        start, size = place[0], math.prod(place[1:])
        self._left[run] -= size  # so that many pointers cannot make much of few numbers
        require(self._left[run] >= 0 and start + size <= len(self._runs[run]), f"there are too few {run}")
        return self._runs[run][start : start + size].reshape(place[1:])


@contextmanager
def _as_our_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"There is no file {path}.") from None
    except OSError as error:
        raise FormatError(f"{error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError) as error:
        raise FormatError(
            f"it is cut off, damaged or not a .b8 file ({str(error)[:100] or 'it ends early'})."
        ) from None


def _content(archive: zipfile.ZipFile, name: str, memory_for_byte: int = 1) -> np.ndarray:
    """An entry's bytes. No more are unzipped than its header declares."""
    require(archive.namelist().count(name) == 1, f"it is not a .b8 file, which has one {name}")
    entry = archive.getinfo(name)
    # Python cannot bound what one piece expands to under the other methods.
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"its {name} is not stored or deflated")
    _check_size(name, entry.file_size)
    memory.require(memory_for_byte * entry.file_size, f"the contents of its {name}")
    content = np.empty(entry.file_size, np.uint8)
    with archive.open(entry) as stream:
        for start in range(0, len(content), _PIECE):
            piece = stream.read(_PIECE)
            require(len(piece) == min(_PIECE, len(content) - start), f"its {name} is cut off")
            content[start : start + _PIECE] = np.frombuffer(piece, np.uint8)
    return content


def _parsed(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text.decode())
    except RecursionError:
        raise TooLargeError(f"its {_DOCUMENT} is nested more than {files.MOST_NESTING} deep.") from None
    require(type(document) is dict and document.pop("format", None) == _FORMAT, "it is not a .b8 file")
    require(type(version := document.pop("version", None)) is int and version >= 1, "it has no format version")
    require(
        version <= VERSION,
        f"it is in version {version} of the format, and this bishop8 reads up to version {VERSION}. Upgrade bishop8",
    )
    return dict(document)
