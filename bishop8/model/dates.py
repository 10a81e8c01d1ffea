"""Columns that are named as times, and reading a column as dates."""

import re
from collections.abc import Hashable
from datetime import date, time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .names import GAP_WORDS
from .numerals import is_number

_CYCLIC = {"quarter", "month", "week", "day", "hour", "minute", "second"}
_TIME_WORDS = _CYCLIC | {"time", "t", "ts", "timestamp", "epoch", "date", "datetime", "when", "elapsed", "year"}
_TIME_WORDS |= {"step", "timestep", "tick", "frame", "period", "cycle", "visit", "wave"}
_QUALIFIERS = {"id", "no", "number", "index", "of", "in", "unix", "utc", "stamp", "study"}
_QUALIFIERS |= {"ns", "us", "ms", "s", "sec", "seconds", "min", "minutes", "h", "hr", "hours", "days"}

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# The parts of a date, under strftime's letters. T is the time of day, if there is one.
_PARTS = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d(?:\d\d)?)",
    "m": r"(?P<month>0?[1-9]|1[0-2])",
    "b": r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?",
    "d": r"(?P<day>0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?",
    "a": r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?",
    "mark": r"(?P<mark>[-/.]| (?=\d\d \d{4}))",
    "_": r"[-/., ]{1,2}",
    "T": r"(?:[T ,]+(?:at )?(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AP]M)?"
    r" ?(?:[A-Z]{3,4}|Z)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?",
}
_LAYOUTS = [
    re.compile(layout.format_map(_PARTS), re.IGNORECASE)
    for layout in (
        "{Y}{mark}{m}(?P=mark){d}{T}", "{a}{d}{mark}{m}(?P=mark){y}{T}", "{a}{m}{mark}{d}(?P=mark){y}{T}",
        "{a}{d}(?:{_})?{b}(?:{_})?{y}{T}", "{a}{b}{_}{d}{T}{_}{Y}", "{a}{b}{_}{d}{_}{y}{T}", "{Y}{_}{b}{_}{d}{T}",
        "{Y}[-/]{m}", "{m}/{Y}", "{b}{_}{y}",
        r"(?=19|20){Y}(?=\d\d$){m}", r"(?=19|20){Y}(?=\d{{4}}$){m}(?=\d\d$){d}",
    )
]  # fmt: skip
_YEAR = re.compile(r"\d\d")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_TIME_OF_DAY = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?"


def _words(name: Hashable) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", str(name))} - _QUALIFIERS


def is_named_as_time(name: Hashable) -> bool:
    return bool(words := _words(name)) and words <= _TIME_WORDS


def may_wrap(name: Hashable) -> bool:
    """Whether a clock of this name can start again, as the hour does at midnight."""
    return bool(_words(name) & _CYCLIC)


def names_a_day(text: str) -> bool:
    """Whether text is plainly a date. A month alone may be a category, and bare digits may be a number."""
    may_be = _YEAR.search(text) and not text.isdigit()
    return bool(may_be) and any("day" in each.groupindex and each.fullmatch(text) for each in _LAYOUTS)


def _as_iso(layout: re.Pattern[str], cell: Any) -> str | None:
    if not (isinstance(cell, str) and (match := layout.fullmatch(cell))):
        return None
    part = match.groupdict("")
    year = part["year"] if len(part["year"]) == 4 else ("20" if part["year"] < "69" else "19") + part["year"]
    month = part["month"] if part["month"].isdigit() else _MONTHS.index(part["month"][:3].lower()) + 1
    day = f"{year}-{month}-{part.get('day', 1)}"
    if not part.get("hour"):
        return day
    hour = int(part["hour"]) % 12 + 12 * (part["half"].upper() == "PM") if part["half"] else part["hour"]
    return f"{day} {hour:0>2}{part['rest']}{part['zone']}"


def _tidy(cell: Any) -> Any:
    """A cell as a date or as text, and a gap as None."""
    if not isinstance(cell, str):
        return None if pd.isna(cell) is True else str(cell).removesuffix(".0") if is_number(cell) else cell
    if quarter := _QUARTER.fullmatch(text := cell.strip()):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    return None if text.casefold() in GAP_WORDS else text


def dates_in(cells: pd.Series) -> list[pd.Series]:
    """Every way to read a column as dates: none, one, or two where day and month could be swapped.

    A few cells that are no dates are gaps.
    """
    if isinstance(cells.dtype, pd.PeriodDtype):
        return [cells.dt.to_timestamp()]
    if cells.dtype.kind == "M":
        return [pd.Series(pd.DatetimeIndex(cells), name=cells.name)]
    if cells.dtype.kind in "bmc":
        return []
    first = next((cell for cell in map(_tidy, cells) if cell is not None), None)
    layouts = [each for each in _LAYOUTS if isinstance(first, str) and each.fullmatch(first)]
    if not (layouts or isinstance(first, date | np.datetime64)):
        return []
    given = pd.Series(map(_tidy, cells.tolist()), name=cells.name, dtype=object)
    read = partial(pd.to_datetime, format="ISO8601", errors="coerce", utc=True)
    if not layouts or (not is_number(first) and pd.notna(read(first))):
        readings = [read(given)]
    else:
        readings = [read(given.map(partial(_as_iso, layout))) for layout in layouts]
    most, share = max(each.count() for each in readings), 0.8
    if is_number(first) and not is_named_as_time(cells.name):
        share = 1  # amounts are not all dates by chance
    return [each for each in readings if each.count() == most >= share * given.count()]


def times_of_day(cells: pd.Series) -> pd.Series | None:
    """The seconds since midnight, for times such as 9:30, or for a clock that goes from 959 to 1000."""
    if cells.dtype.kind != "O" and "time" not in _words(cells.name):
        return None
    first = next((cell for cell in map(_tidy, cells) if cell is not None), None)
    if is_number(first) and "time" in _words(cells.name):
        digits = pd.to_numeric(cells, errors="coerce").astype(float)
        if not (0 <= digits.min() <= digits.max() < 2400 and (digits % 100).max() < 60):
            return None
        seconds = 3600 * (digits // 100) + 60 * (digits % 100)
        return seconds if seconds.diff().nunique() < digits.diff().nunique() and not (digits % 1).any() else None
    if not (isinstance(first, str | time) and re.fullmatch(_TIME_OF_DAY, str(first))):
        return None
    parts = cells.astype(str).str.extract(rf"^\s*{_TIME_OF_DAY}\s*$").astype(float)
    return 3600 * parts[0] + 60 * parts[1] + parts[2].fillna(0)
