"""Repeated cells and rows, beside pandas and numpy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bishop8 as b8
from bishop8.tabular.numbered import Column, distinct_cells
from bishop8.tabular.repeats import few_values, repeated_rows

pytestmark = [pytest.mark.kernels, pytest.mark.lowest]

# Each length up to several words, with texts that differ in one byte at each place.
TEXTS = ["a" * at + "b" + "a" * (n - at) for n in range(36) for at in range(n + 1)]
TEXTS += ["", "\0", "é", "a", "a\0", None]
KINDS = [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.large_string())]


def assert_as_pandas(column):
    (codes, values), (expected, distinct) = distinct_cells(column), pd.factorize(column)
    assert (codes.tolist(), repr(values)) == (expected.tolist(), repr(distinct.tolist()))


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_texts_are_coded_as_pandas_codes_them(kind):
    column = pd.Series(np.random.default_rng(0).choice(np.array(TEXTS[::5] + TEXTS[-6:], object), 6000), dtype=kind)
    for cells in column, column[13:-7], column[::-2], pd.concat([column[3000:], column[5:900]]), column.dropna():
        assert few_values(Column.of(cells).cells) is not None
        assert_as_pandas(cells)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize(
    "texts", [TEXTS, [None], [""], list(map(str, range(3000))), [f"the start {at:03} and the end" for at in range(500)]]
)
def test_odd_columns(kind, texts):
    assert_as_pandas(pd.Series(texts * (3000 // len(texts)), dtype=kind))


def test_objects_are_compared_by_value():
    assert_as_pandas(
        pd.Series([1, 1.0, True, "1", None, np.nan, (1, 2), float("1"), pd.NA, "ab", "ab"[:1] + "b"] * 300)
    )
    with pytest.raises(b8.EvidenceError, match="such as lists"):
        distinct_cells(pd.Series(["a", [1]] * 2000))


@pytest.mark.parametrize(("columns", "states", "rows"), [(3, 2, 50), (200, 3, 9000), (9, 30_000, 500), (0, 1, 4)])
def test_equal_rows_are_grouped(columns, states, rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, states, (columns, rows // 4), np.int32)[:, rng.integers(rows // 4, size=rows)]
    codes[-1:, ::7], codes[:1, ::5] = -1, states - 1
    firsts, groups = repeated_rows(codes, np.full(columns, states))
    np.testing.assert_array_equal(codes[:, firsts[groups]], codes)
    assert len(firsts) == len(set(map(tuple, codes.T.tolist())))


@pytest.mark.parametrize("rows", [0, 1, 100, 20_000])
def test_rows_that_all_differ_are_left_alone(rows):
    assert repeated_rows(np.arange(rows)[None], np.array([rows])) is None


def test_the_first_bad_column_of_a_long_table_is_named():
    table = pd.DataFrame(
        {name: pd.Categorical([0, 1] * 40_000 + [last]) for name, last in zip("BFG", [0, 7, 8], strict=True)}
    )
    with pytest.raises(b8.EvidenceError, match="Row 80000, column 'F'"):
        b8.prepare(b8.book.fuel_gauge()).log_likelihood(table)


@pytest.mark.parametrize("kind", ["int8", "int32", "int64", ">i8"])
def test_integers_are_numbered_as_pandas_does(kind):
    cells = np.random.default_rng(0).integers(-100, 100, (500, 2)).astype(kind)[::-1, 0]
    (codes, values), expected = few_values(cells), pd.factorize(cells.astype(int))
    assert (codes.tolist(), values) == (expected[0].tolist(), expected[1].tolist())
    assert few_values(np.array([0, 1 << 20])) is None
