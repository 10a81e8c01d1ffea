"""Writing a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..errors import FormatError
from ..runtime.termination import if_terminated

_BUFFER = 1 << 13


def _target(path: str) -> tuple[str, int | None]:
    """The file to replace, so that a symbolic link stays one, and its mode if it exists."""
    path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    try:
        if stat.S_ISLNK(mode := os.lstat(path).st_mode):
            mode = os.stat(path := os.path.realpath(path)).st_mode
    except FileNotFoundError:
        return path, None
    return path, mode


@contextmanager
def new_content(path: Path, extension: str = "") -> Iterator[BinaryIO]:
    """An open temporary file. It takes the place of `path` only if the block finishes."""
    try:
        target, mode = _target(str(path))
        if mode is not None and not stat.S_ISREG(mode):
            raise FormatError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if mode is not None and not (mode & stat.S_IWUSR or os.access(target, os.W_OK)):
            raise FormatError(f"Cannot write {path}: it is read-only.")
        temporary = os.path.join(os.path.dirname(target), f".{os.urandom(6).hex()}{extension}")
        with if_terminated(remove := partial(os.unlink, temporary)):
            try:
                with open(temporary, "xb", _BUFFER) as stream:
                    if mode is not None and mode != os.fstat(stream.fileno()).st_mode:
                        os.chmod(temporary, stat.S_IMODE(mode))
                    yield stream
                os.replace(temporary, target)
            except BaseException:
                with suppress(OSError):
                    remove()
                raise
    except OSError as error:
        raise FormatError(f"Cannot write {path}: {error.strerror or error}.") from None
    except UnicodeEncodeError as error:
        line_start = error.object.rfind("\n", 0, error.start) + 1
        shown = error.object[max(error.start - 40, line_start) : error.end + 40].partition("\n")[0].strip()
        raise FormatError(f"Cannot write {path}: {shown[:100]!r} is not valid Unicode.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """The same for a library that takes a path, which has the extension of `path`."""
    with new_content(path, "".join(path.suffixes[-2:])) as stream:
        stream.close()
        yield Path(stream.name)
