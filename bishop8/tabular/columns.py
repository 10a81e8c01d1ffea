"""Which of a table's columns are a model's variables."""

import difflib
from bisect import bisect
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from ..errors import EvidenceError
from ..model.arrow import as_pandas
from ..model.variables import Variables
from ..runtime.wording import listing

_MOST_SPARE_COLUMNS = 1000
_NEIGHBOURS = 10


def is_dask(table: Any) -> bool:
    return type(table) is not pd.DataFrame and hasattr(table, "map_partitions")


def checked_table(table: Any) -> Any:
    """Any table as one of pandas or Dask. Every function that takes a table passes it through here first."""
    table = as_pandas(table)
    if not (isinstance(table, pd.DataFrame) or (is_dask(table) and hasattr(table, "columns"))):
        raise EvidenceError(
            f"Expected a DataFrame, but got a {type(table).__name__}. Load a file with read_table(path)."
        )
    if table.columns.has_duplicates:
        raise EvidenceError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]!r}.")
    return table


def local_table(table: Any) -> pd.DataFrame:
    if is_dask(table := checked_table(table)):
        raise EvidenceError("This needs a pandas DataFrame. Use compute(), on a sample if need be.")
    return table


def match_columns(variables: Variables, columns: Iterable[Hashable]) -> dict[int, Hashable]:
    """{variable: column}. Other columns, such as an identifier, are passed over unless they look mistyped."""
    columns = list(columns)
    matched: dict[int, Hashable] = {}
    others = []
    for column in columns:
        if column in variables.documentation.set_aside and column not in variables:
            continue
        if (variable := variables.matcher.find(column)) is None:
            others.append(column)
        elif matched.setdefault(variable, column) != column:
            raise EvidenceError(
                f"The columns {matched[variable]!r} and {column!r} both name {variables.names[variable]!r}."
            )
    if others and (absent := [name for at, name in enumerate(variables.names) if at not in matched]):
        _check_for_slips(others, absent)
    if columns and not matched:
        raise EvidenceError(f"No column ({listing(columns)}) is a variable of the model ({listing(variables.names)}).")
    return dict(sorted(matched.items()))


def _check_for_slips(columns: list[Hashable], absent: list[Hashable]) -> None:
    """A slip spares the start or the end of a name, so it is near that name when sorted forwards or backwards."""
    names = {str(name).casefold(): name for name in absent}
    ordered = {way: sorted(name[::way] for name in names) for way in (1, -1)}
    for column in columns[:_MOST_SPARE_COLUMNS]:
        text, near = str(column).casefold(), set[str]()
        for way, spellings in ordered.items():
            at = bisect(spellings, text[::way])
            near.update(name[::way] for name in spellings[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS])
        if close := difflib.get_close_matches(text, near, 1, 0.8):
            raise EvidenceError(
                f"The column {column!r} is not in the model. Did you mean {names[close[0]]!r}? If not, drop it."
            )
