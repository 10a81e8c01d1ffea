"""Splitting a text file into rows and cells.

Arrow's reader splits a block in which every line is a full row. The top of the file, with its titles, and any block
with a ragged row or a doubtful quotation mark go through `csv`, which takes anything and says where it is.
"""

import csv
import gzip
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import FormatError, TooLargeError
from ...runtime.wording import byte_size
from ...runtime.workers import thread_count
from ..files import MARKING, NOT_DECODED, UNDECODED, is_zipped
from .cells import TEXT, Block, is_empty_in
from .quotes import has_stray_quote

_LONGEST_LINE = 1 << 24
_CHARACTERS_AT_ONCE = 1 << 21
_BYTES_A_TASK, _BYTES_A_COLUMN = 1 << 16, 1 << 11  # a wide table still needs many rows in each of Arrow's tasks


def block_of(path: Path, rows: Sequence[Sequence[str]], width: int, done: int) -> Block:
    """Rows that follow `done` others."""
    block = Block.of(rows, width, np.arange(done + 1, done + 1 + len(rows)))
    for row in (block.lengths > width).nonzero()[0].tolist():
        for at in (at for at in range(width, len(rows[row])) if rows[row][at].strip()):
            raise without_name(path, block.numbers[row], at, rows[row][at].strip())
    return block


def without_name(path: Path, number: int, column: int, cell: str) -> FormatError:
    return FormatError(
        f"{path}, row {number}: {cell[:40]!r} is in column {column + 1}, which has no name in the header."
    )


@contextmanager
def opened(path: Path, encoding: str) -> Iterator["Splitter"]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    with (
        path.open("rb") as raw,
        io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if is_zipped(path) else raw, encoding, MARKING, "") as stream,
    ):
        yield Splitter(path, stream, raw)


class Splitter:
    """Reads a file once, from the top. `separator` must be set before any row is split."""

    separator = ","

    def __init__(self, path: Path, stream: TextIO, raw: io.BufferedReader) -> None:
        self.path, self._stream, self._raw = path, stream, raw
        self._lines_read, self.has_ended, self._size = 0, False, os.fstat(raw.fileno()).st_size

    @property
    def progress(self) -> float:
        if self.has_ended or not self._raw.seekable():
            return float(self.has_ended)
        return self._raw.tell() / max(self._size, 1)

    def lines(self, count: int) -> list[str]:
        lines, readline = [], self._stream.readline
        for _ in range(count):
            if not (line := readline(_LONGEST_LINE)):
                break
            if len(line) == _LONGEST_LINE:
                raise self._too_long()
            lines.append(line)
        self.has_ended = len(lines) < count
        return self._counted(lines, "".join(lines))

    def _too_long(self) -> TooLargeError:
        return TooLargeError(f"{self.path} has a line of more than {byte_size(_LONGEST_LINE)}.")

    def _counted(self, lines: list[str], text: str) -> list[str]:
        if UNDECODED in text:
            number = next(at for at, line in enumerate(lines, self._lines_read + 1) if UNDECODED in line)
            raise FormatError(f"{self.path}, line {number}: {NOT_DECODED}")
        self._lines_read += len(lines)
        return lines

    def rows(self, lines: list[str], width: int = 0, least: int = 0) -> list[list[str]]:
        """The rows of the lines last read. More are added to those, to end a quoted cell or to reach `least` rows.

        Short rows are checked for stray quotes once the table's `width` is known.
        """
        split = partial(csv.reader, delimiter=self.separator, skipinitialspace=True)
        rows = list(split([*lines, ""]))
        if len(rows) > len(lines) and (not width or min(map(len, rows[:-1]), default=width) >= width):
            return rows[:-1]  # no cell spans lines, or runs on into the extra one
        before, done, rows = self._lines_read - len(lines), 0, []

        def with_more() -> Iterator[str]:
            yield from lines[:]
            while more := self.lines(1):
                lines.extend(more)
                yield more[0]
            if done < len(lines):  # csv's strict mode would see this too, but it refuses a space after a closing quote
                raise FormatError(f"{self.path}, line {before + done + 1}: a quotation mark is never closed.")

        reader = split(with_more())
        while (done < len(lines) or len(rows) < least) and (row := next(reader, None)) is not None:
            is_odd = reader.line_num > done + 1 or (len(row) < width and '"' in lines[done])
            if is_odd and has_stray_quote(lines[done : reader.line_num], self.separator, width):
                raise FormatError(
                    f"{self.path}, line {before + done + 1}: a quotation mark seems to be stray, since it joins all "
                    f"up to another in line {before + reader.line_num}. Delete it. If that is one cell, save the "
                    "table as xlsx."
                )
            rows.append(row)
            done = reader.line_num
        return rows

    def blocks(self, columns: int, width: int, done: int, again: Sequence[str] = ()) -> Iterator[Block]:
        """The rest of the file, after `done` rows. `width` is that of the header's own row.

        It starts with the lines last read that are to be split `again`.
        """
        size = min(max(_CHARACTERS_AT_ONCE, _BYTES_A_COLUMN * columns), _LONGEST_LINE // 2)
        if self._size and self._stream.buffer is self._raw and self._raw.seekable():
            size = min(size, self._size + 1)  # room that is asked for and not used is slow to get and give back
        start, self._lines_read = "".join(again), self._lines_read - len(again)
        while not self.has_ended and ((text := self._stream.read(size)) or start):
            end, self.has_ended = self._stream.readline(_LONGEST_LINE), len(text) < size
            if len(end) > _LONGEST_LINE - size and len(text + end) - max(map(text.rfind, "\r\n")) > _LONGEST_LINE:
                raise self._too_long()
            text, start = f"{start}{text}{end}", ""
            if block := self._regular(text, columns, done):
                self._lines_read += len(block.numbers)
            else:
                lines = self._counted(io.StringIO(text, "").readlines(), text)
                block = block_of(self.path, self.rows(lines, width), columns, done)
            done = int(block.numbers[-1])
            yield block

    def _regular(self, text: str, width: int, done: int) -> Block | None:
        """Nothing, unless Arrow splits the text just as `csv` would."""
        mark, has_quotes = self.separator, '"' in text
        if UNDECODED in text or text[0] == "\ufeff" or not mark.isascii() or mark in '"\r\n\0':
            return None
        # csv skips the spaces that start a cell, which matters if spaces part the cells, or before a quote.
        if mark == " " and (text[0] == " " or "  " in text or "\n " in text or "\r " in text):
            return None
        content, names = text.encode(errors="surrogatepass"), list(map(str, range(width)))
        if has_quotes:  # a last row, which a quote that is still open would swallow
            content += b"\n" * (text[-1] not in "\r\n") + f"x{mark * (width - 1)}\n".encode()
            if mark != " " and _has_padded_quote(content, mark):
                return None
        least = max(_BYTES_A_TASK, _BYTES_A_COLUMN * width)
        is_shared = len(content) > 2 * least and pa.cpu_count() > 1 and (threads := thread_count()) > 1
        task = max(len(content) // (2 * threads), least) if is_shared else len(content) + 1
        try:  # without newlines_in_values, Arrow is twice as fast but may cut a cell of several lines in two, silently
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(use_threads=is_shared, block_size=task, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=mark, newlines_in_values=has_quotes, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=not text.isascii(), null_values=[]
                ),  # each column would make a tree of Arrow's own words for a gap, and not use it
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and len(table) != _line_count(content):
            return None
        count = len(table) - has_quotes
        columns = [each.chunks for each in (table[:count] if has_quotes else table).columns]
        lengths = np.full(count, width)
        if any(map(_has_empty_row, zip(*columns, strict=True))):  # Arrow gives a blank line as one
            lengths[np.fromiter(map(len, content.splitlines()), np.int64, count) == 0] = 0
        return Block(columns, np.arange(done + 1, done + 1 + count), lengths)


def _has_empty_row(columns: Sequence[pa.Array]) -> bool:
    is_empty: Any = True
    for column in reversed(columns):
        is_empty = is_empty & is_empty_in(column)
        if not np.count_nonzero(is_empty):
            return False
    return True


def _has_padded_quote(content: bytes, mark: str) -> bool:
    data = np.frombuffer(content, np.uint8)
    spaces = np.flatnonzero((data[:-1] == ord(" ")) & (data[1:] == ord('"')))
    return bool(len(spaces) and np.isin(data[spaces - 1], list(f"\r\n {mark}".encode())).any())


def _line_count(content: bytes) -> int:
    """Of text that ends in a line feed."""
    data = np.frombuffer(content, np.uint8)
    lone_returns = np.count_nonzero((data[:-1] == ord("\r")) & (data[1:] != ord("\n"))) if b"\r" in content else 0
    return int(np.count_nonzero(data == ord("\n")) + lone_returns)
