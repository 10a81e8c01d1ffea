"""Tables of polars, Arrow and the like. This is the one place where they become pandas'."""

from typing import Any

from ..errors import EvidenceError


def as_pandas(table: Any) -> Any:
    """A table of any library that speaks Arrow, as a DataFrame. Anything else is left as it is."""
    if hasattr(type(table), "collect_schema") and hasattr(type(table), "collect"):  # a lazy one of polars
        table = table.collect()
    if not hasattr(type(table), "__arrow_c_stream__") or hasattr(type(table), "iloc"):
        return table
    import pyarrow

    stream = pyarrow.chunked_array(table) if not hasattr(table, "schema") else None
    if stream is not None and not pyarrow.types.is_struct(stream.type):  # a single column
        return table
    try:  # whole numbers beside gaps would become floats, which hold only 15 digits
        return pyarrow.table(table).to_pandas(date_as_object=False, integer_object_nulls=True)
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError, TypeError) as error:
        raise EvidenceError(f"A column has a type that pandas cannot take ({error}). Cast it, or drop it.") from None
