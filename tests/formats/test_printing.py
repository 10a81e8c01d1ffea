"""Floats as text and back, against Python's own conversions."""

import errno
import gc
import io
import os
import sys
import zipfile

import numpy as np
import pytest

import bishop8 as b8
from bishop8.formats import files, output
from bishop8.formats.networks import assembly, bif, markup, printing

TEXT_FORMATS = ["bif", "xdsl", "net", "xmlbif", "dne", "uai"]


def test_any_float_is_printed_and_read_exactly():
    values = np.random.default_rng(0).integers(0, 0x7FF0 << 48, 20_000).view(float)
    values[:4] = 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 0
    words = printing.printed(values).split()
    assert list(map(float, words)) == values.tolist() == printing.floats_of(words).tolist()


@pytest.mark.parametrize(
    "word",
    [".5", "+1", "1.", "007", "1E5", "9007199254740993", "18446744073709551617", "1" * 40, "0." + "3" * 400, "1e999",
     "0.500000000000000055511151231257827021181583404541015625000001", "2.4703282292062328e-324"],
)  # fmt: skip
def test_other_spellings_are_read_as_python_reads_them(word):
    assert printing.floats_of(["0.25", word]).tolist() == [0.25, float(word)]


@pytest.mark.parametrize("word", ["true", "null", '"1"', "[1]", "0,5", "1e", "1e-999"])
def test_what_is_no_float_is_not_read(word):
    assert printing.floats_of(["0.25", word]) is None


@pytest.mark.filterwarnings("ignore:A UAI file")
@pytest.mark.parametrize("extension", TEXT_FORMATS)
def test_tables_that_are_read_in_several_lots_keep_their_places(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(assembly, "_WORDS_AT_A_TIME", 20)
    monkeypatch.setattr(bif, "_ROWS_AT_A_TIME", 2)
    graph, rng = b8.FactorGraph(), np.random.default_rng(1)
    graph.add_conditional("v0", [], [-0.0, 1e-7, 1 - 1e-7])
    for at in range(1, 12):
        graph.add_conditional(f"v{at}", [f"v{at - 1}"], rng.dirichlet([0.1] * 3, 3))
    b8.write(graph, path := tmp_path / f"a.{extension}")
    assert "-0.0" not in path.read_text()
    assert b8.read(path, pgmpy=False).flat().values.tolist() == graph.flat().values.tolist()


@pytest.mark.parametrize("shape", [(30,), (7, 2), (2, 9), (2, 1, 3, 4), (1, 1, 11)])
def test_a_table_that_is_printed_in_parts_is_whole(monkeypatch, shape):
    monkeypatch.setattr(printing, "_NUMBERS_AT_A_TIME", 5)
    table = np.arange(np.prod(shape), dtype=float).reshape(shape[::-1]).T
    assert printing.nested_rows(table).replace(" ", ", ").replace("\n", ", ") == str(table.tolist()).replace(
        "[", "("
    ).replace("]", ")")
    rows = [" ".join(map(repr, row)) for row in table.reshape(-1, shape[-1]).tolist()]
    assert printing.printed_rows(table) == "\n".join(rows)


def test_a_table_past_the_limit_is_not_printed(monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 5000)
    monkeypatch.setattr(printing, "_NUMBERS_AT_A_TIME", 100)
    assert len(printing.printed(np.zeros(1000))) == 3999
    with pytest.raises(b8.TooLargeError, match="5 kB"):
        printing.printed(np.full(1000, 1 / 3))


@pytest.mark.parametrize(("depth", "message"), [(100, "found 0"), (101, "line 101.*100 nested")])
def test_the_limit_on_nesting_holds_in_well_formed_xml(write, depth, message):
    assert markup.MOST_NESTING == 100
    with pytest.raises(b8.Bishop8Error, match=message):
        b8.read(write("a.xml", "<BIF>\n" + "<NAME>\n" * (depth - 1) + "</NAME>" * (depth - 1) + "</BIF>"))


def test_only_floats_that_shrink_are_deflated(tmp_path):
    kinds = []
    for table in np.eye(100), np.random.default_rng(2).random((100, 100)):
        (graph := b8.FactorGraph()).add_factor(["a", "b"], table)
        b8.write(graph, tmp_path / "a.b8")
        assert b8.read(tmp_path / "a.b8").flat().values.tolist() == table.ravel().tolist()
        with zipfile.ZipFile(tmp_path / "a.b8") as archive:
            kinds.append(archive.getinfo("floats.bin").compress_type)
    assert kinds == [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED]


def test_a_read_only_file_is_kept(write, monkeypatch):
    (path := write("a.bif", "old")).chmod(0o444)
    monkeypatch.setattr(os, "access", lambda *_: False)  # the superuser may write any file
    with pytest.raises(b8.FormatError, match="read-only"):
        b8.write(b8.example("asia", pgmpy=False), path)
    assert path.read_text() == "old"


def test_a_stray_word_in_a_uai_table_is_named_with_its_line(write):
    with pytest.raises(b8.FormatError, match=r"line 5: in table 0.*';'"):
        b8.read(write("a.uai", "MARKOV\n1 2\n2 1 0 1 0\n2\n0.5 ; 0.5\n2\n0.1 0.9"))


def test_a_lone_surrogate_is_shown_with_its_own_line(tmp_path):
    (graph := b8.FactorGraph()).add_conditional("a\ud800", [], [0.5, 0.5])
    with pytest.raises(b8.FormatError, match=r": '<NAME>a\\ud800</NAME>' is not valid Unicode"):
        b8.write(graph, tmp_path / "a.xmlbif")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="any text is a path there")
def test_a_path_that_is_not_unicode_is_refused():
    with pytest.raises(b8.FormatError, match="Cannot read"):
        b8.read("\ud800.bif")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("extension", ["net", "uai.gz", "b8", "xlsx"])
def test_a_full_disk_leaves_the_old_file_and_one_error(write, monkeypatch, extension):
    class Full(io.FileIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    path, asia = write(f"a.{extension}", "old"), b8.example("asia", pgmpy=False)
    monkeypatch.setattr(output, "open", lambda name, *_: io.BufferedWriter(Full(name, "x"), 16), raising=False)
    with pytest.raises(b8.FormatError, match="No space left"):
        b8.write(asia, path)
    gc.collect()
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_no_room_for_the_sheets_of_a_workbook_is_named(tmp_path):
    resource, asia = pytest.importorskip("resource"), b8.example("asia", pgmpy=False)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (900, usual[1]))
    try:
        with pytest.raises(b8.FormatError, match="File too large"):
            b8.write(asia, tmp_path / "a.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
