"""Below its top, a text file is split by Arrow where it can be. The cells must be those that `csv` gives."""

import csv
import io
import itertools
import os
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bishop8 as b8
from bishop8.formats.tables import splitting
from bishop8.formats.tables.headers import Hints
from bishop8.formats.tables.reading import read_pieces

TOP = "name,town,age\n" + "ann,York,30\nbo,Hull,41\n" * 110
ODD_LINES = [
    "", ",,", "  ", "cy,Bath", "cy,Bath,5,", ' cy , "Bath, Avon",5', '"cy","a ""b"", c",""', 'cy,"two\nlines",5',
    'cy,5" disk,5', "\ufeffcy,Köln\u00a0,5", "cy,a\0b,5", 'cy,"Bath" ,5',
]  # fmt: skip


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for name, size in {"CHARACTERS_AT_ONCE": 150, "BYTES_A_TASK": 64, "BYTES_A_COLUMN": 1}.items():
        monkeypatch.setattr(f"bishop8.formats.tables.splitting._{name}", size)
    monkeypatch.setattr("bishop8.formats.tables.reading._CELLS_AT_ONCE", 1)


def in_pieces(path):
    return pd.concat(piece.rows for piece in read_pieces(path, Hints()))


@pytest.fixture(params=[b8.read_table, in_pieces])
def read(request, tmp_path):
    def reading(text):
        (path := tmp_path / "long.csv").write_bytes(text.encode(errors="surrogateescape"))
        return request.param(path)

    return reading


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_odd_lines_anywhere(read, ending):
    lines = np.random.default_rng(0).choice(np.array([*ODD_LINES, *["di,Ely,7"] * 200], object), 1500)
    text = (TOP + "\n".join([*lines, "ann,York,30"])).replace("\n", ending)
    rows = enumerate(csv.reader(io.StringIO(text, ""), skipinitialspace=True), 1)
    expected = {number: [cell.strip() for cell in [*row, ""][:3]] for number, row in rows if len(row) > 1}
    table = read(text).fillna("")
    assert {1: list(table), **dict(zip(table.index, table.to_numpy().tolist(), strict=True))} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a note", "row 222: 'a note' is a lone cell"),
        ("cy,Bath,5,6", "row 222: '6' is in column 4"),
        ("name,town,age", "row 222: the header is repeated"),
        ('cy,Bath,"5', "line 222: a quotation mark is never closed"),
        ('cy,"Bath,5\ndi,Ely",7', "line 222: a quotation mark seems to be stray"),
        ("cy,K\udcf6ln,5", "line 222: this text is not in the encoding"),
    ],
)
@pytest.mark.parametrize("after", [0, 300])
def test_a_fault_far_down_is_named(read, line, message, after):
    with pytest.raises(b8.FormatError, match=message):
        read(f"{TOP}{line}\n" + "di,Ely,7\n" * after)


def test_empty_rows_count_only_before_a_case(read):
    table = read(TOP + ",,\n" * 500 + "di,Ely,7\n" + ",,\n" * 500)
    assert table.index.tolist() == list(range(2, 723))


@pytest.mark.parametrize(("last", "names"), [(700, ["town"]), (7, ["index", "town"])])
def test_the_last_label_decides_whether_an_index_is_kept(read, last, names):
    assert list(read(",town\n" + "".join(f"{at},Ely\n" for at in [*range(700), last]))) == names


def test_a_late_total_and_late_decimal_marks(read):
    with pytest.raises(b8.FormatError, match="row 202: 'Total'"):
        read("name,income\n" + "ann,1\n" * 200 + "Total,200\n")
    for body in "2.626\t7\n" + "917\t8\n" * 600 + "1\t7,5\n", "1\t7,5\n" + "917\t8\n" * 600 + "2.626\t7\n":
        with pytest.raises(b8.FormatError, match="could be 2626"):
            read("a\tb\n" + body)


@pytest.mark.parametrize("separator", ";\t")
def test_decimal_marks_are_judged_on_the_whole_file(separator, tmp_path):
    def outcome(reader):
        try:
            return reader(path).to_numpy().tolist()
        except b8.FormatError as error:
            return str(error)

    path, lines = tmp_path / "long.csv", ["2.626;7", "1,508;7", "1;7,5", "0.5;1", "1;0.5", "\n".join(["none;1"] * 150)]
    for first, last in itertools.permutations(lines, 2):
        path.write_text(("a;b\n1;1\n" + first + "\n917;8" * 450 + f"\n{last}\n1;1\n").replace(";", separator))
        assert outcome(in_pieces) == outcome(b8.read_table)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="a pipe has no name here")
def test_a_pipe_is_read_once():
    out, into = os.pipe()
    with os.fdopen(into, "w") as pipe:
        pipe.write("a;b\n2.626;7\n" + "917;8\n" * 600 + "1;7,5\n")
    with os.fdopen(out):
        assert in_pieces(Path(f"/dev/fd/{out}")).iloc[0].tolist() == ["2626", "7"]


def test_a_table_is_an_ordinary_frame(read):
    table = read(TOP + "bo,,7\n")
    assert table.dtypes.eq(pd.Series([], dtype=str).dtype).all()
    assert pickle.loads(pickle.dumps(table)).equals(table)
    table.loc[2, "town"] = "Ely"
    assert table.iloc[[0, -1]].fillna("-").to_numpy().tolist() == [["ann", "Ely", "30"], ["bo", "-", "7"]]


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(3))
def test_a_gap_word_is_found_in_any_case_and_at_any_length(tmp_path, seed):
    rng, words = random.Random(seed), ["null", "Straße", "é", "kn", "x" * 62, "y" * 70]
    near = ["normal", "nil", "STRASSE", "\N{KELVIN SIGN}N", "É", "x" * 61, "x" * 63, "Y" * 70, "y" * 71, "n", "NULL"]
    cells = [rng.choice(words + near) for _ in range(400)]
    (path := tmp_path / "words.csv").write_text(
        "id,word\n" + "".join(f"{at},{x}\n" for at, x in enumerate(cells)), "utf-8"
    )
    gaps = set(map(str.casefold, words))
    assert b8.read_table(path, missing=words)["word"].isna().tolist() == [cell.casefold() in gaps for cell in cells]


@pytest.mark.lowest
@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_cell_of_several_lines_stays_whole_wherever_arrows_tasks_end(width, monkeypatch):
    monkeypatch.setattr(splitting, "_BYTES_A_COLUMN", 0)
    monkeypatch.setattr(splitting, "thread_count", lambda: 8)
    monkeypatch.setattr(splitting, "_BYTES_A_TASK", 32)
    rng, splitter = np.random.default_rng(width), object.__new__(splitting.Splitter)
    for _ in range(200):
        rows = rng.choice(["a", "b,c", 'd"', "e"], (40, width)).astype(object)
        if is_broken := rng.random() < 0.8:
            rows[rng.integers(40), rng.integers(width)] = f"f{',' * (width - 1)}\n{'g,' * (width - 1)}h"
        csv.writer(text := io.StringIO()).writerows(rows)
        block = splitter._regular(text.getvalue(), width, 0)
        assert (block is None) == is_broken
        if block is not None:
            assert [[cell for part in parts for cell in part.to_pylist()] for parts in block.columns] == rows.T.tolist()
