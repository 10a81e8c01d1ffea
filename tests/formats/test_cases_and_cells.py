"""Which lines of a table file are cases, and what its cells hold."""

import io

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from dynamic_models import hmm

import bishop8 as b8

PAY = "name,income,town\nann,21000,Leeds\nbob,30500,York\ncy,15300,Leeds\n"


def cells(path, *model, **options):
    return b8.read_table(path, *model, **options).fillna("-").to_dict("list")


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for block in merged:
        book.active.merge_cells(block)
    book.save(path)
    return path


def test_a_point_separates_thousands_beside_decimal_commas(write):
    path = write("a.csv", "income;weight;debt;dose;day\n2.626;77,5;1.204,50;1,508;1.2.2024\n917;80;;2;2.2.2024\n")
    assert cells(path) == {
        "income": ["2626", "917"], "weight": ["77,5", "80"], "debt": ["1204.50", "-"], "dose": ["1.508", "2"],
        "day": ["1.2.2024", "2.2.2024"],
    }  # fmt: skip


@pytest.mark.parametrize("text", ["a;b\n2.626;77.5\n917;80\n", "a,b\n2.626,7\n917,8\n", "a;b\n2.626;7,5\n0.5;8\n"])
def test_a_point_is_decimal_where_the_file_shows_it(write, text):
    assert cells(write("a.csv", text))["a"][0] == "2.626"


@pytest.mark.parametrize(
    "text",
    ["a;b\n2.626;7\n917;8\n", "a\tb\n2.626\t7,5\n917\t8\n", 'a,b\n2.626,"7,5"\n917,8\n',
     "a;b;c\n2.626;7,5;0.5\n917;8;1\n"],
)  # fmt: skip
def test_a_point_in_doubt_is_refused_until_the_mark_is_given(write, text):
    with pytest.raises(b8.FormatError, match=r"row 2, column 'a': '2.626' could be 2626 or 2.626"):
        b8.read_table(path := write("a.csv", text))
    assert [cells(path, decimal=mark)["a"] for mark in ",."] == [["2626", "917"], ["2.626", "917"]]


def test_only_a_workbooks_text_is_in_doubt(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b", "c"], ["2.626", "7,5", 1.234]])
    with pytest.raises(b8.FormatError, match="could be 2626"):
        b8.read_table(path)
    assert cells(path, decimal=",") == {"a": ["2626"], "b": ["7,5"], "c": ["1.234"]}


@pytest.mark.parametrize(
    "footer",
    ["Total,66800,", "Source:,census 2020", "Insgesamt,66800,all", ",66800,", "Average,22267,NA", "Quelle,Zensus,",
     ",,\nExported by,,Ann", "Mean,22267,\nSD,7700,"],
)  # fmt: skip
def test_a_total_or_a_note_is_not_a_case(write, tmp_path, footer):
    text = f"{PAY}{footer}\n"
    for path in write("a.csv", text), workbook(tmp_path / "a.xlsx", [line.split(",") for line in text.splitlines()]):
        with pytest.raises(b8.FormatError, match=f"row {5 + footer.startswith(',,')}: "):
            b8.read_table(path)


def test_the_header_of_a_second_file_is_not_a_case(write):
    with pytest.raises(b8.FormatError, match="row 5: the header is repeated"):
        b8.read_table(write("a.csv", PAY * 2), header=1)


@pytest.mark.parametrize("last", ["di,900000,", "di,,Hull", ",100,Hull", "Sumner,unknown,York", "di,100"])
def test_an_unusual_last_case_is_kept(write, last):
    assert len(b8.read_table(write("a.csv", f"{PAY}{last}\n"))) == 4


@pytest.mark.parametrize(
    "text",
    ["Ward survey,Spring\nsmoke,cough\nyes,bad\nno,ok\nyes,bad\nno,ok\n", "Title:,Survey\nname,town\nann,York\n",
     "Survey,Spring\nname,fee\nann,$95\nbob,$80\ncy,$7\n", "Study,wards\nBy,Ann\nIn,May\n\nage,dose\n1,2\n3,4\n"],
)  # fmt: skip
def test_a_title_of_two_cells_is_not_the_header(write, text):
    with pytest.raises(b8.FormatError, match=r"rows 1 and \d could both be names"):
        b8.read_table(write("a.csv", text))


@pytest.mark.parametrize(
    "lines",
    ['2,"bolt,4\n3,nut,5\n4,pipe 12",6', '2,"bolt,4\n3,12" pipe,5', '2,"bolt,4\n3,"nut, brass",5', '2,"bolt,4" long',
     '2,"bolt,4\n\n3,nut,5"'],
)  # fmt: skip
def test_a_stray_quotation_mark_swallows_no_rows(write, lines):
    with pytest.raises(b8.FormatError, match="line 3: a quotation mark seems to be stray"):
        b8.read_table(write("a.csv", f"id,part,count\n1,pin,3\n{lines}\n9,cap,7\n"))


@pytest.mark.parametrize("note", ["one\ntwo", "well, yes\nand, no", 'a 12"\npipe', "a,b\nc,d", "x\n\ny\n", '12" pipe'])
@pytest.mark.parametrize("columns", [["id", "note"], ["id", "note", "count"], ["note", "id"]])
def test_a_cell_of_several_lines_stays_one_cell(write, note, columns):
    table = pd.DataFrame({"id": ["1", "2"], "note": ["plain", note], "count": ["3", "4"]})[columns]
    assert cells(write("a.csv", table.to_csv(index=False)))["note"] == ["plain", note.strip()]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("columns", [["x"], ["x", "other"]])
def test_steps_with_no_readings_are_rows(tmp_path, name, columns):
    model = hmm([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], [[0.8, 0.2], [0.2, 0.8]])
    steps = pd.DataFrame({name: [0, *[None] * 40, 1] for name in columns}, dtype=object)
    getattr(steps, "to_csv" if name == "a.csv" else "to_excel")(tmp_path / name, index=False)
    before = 0.5 + 0.3 * 0.9**41
    last = model.filter(b8.read_table(tmp_path / name))["z", 0].iloc[-1]
    assert last == pytest.approx(0.2 * before / (0.2 * before + 0.8 * (1 - before)))


def test_blank_lines_are_not_steps(write):
    model = hmm([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], [[0.8, 0.2], [0.2, 0.8]])
    clean, spaced = (
        model.filter(b8.read_table(write("a.csv", "x,other\n" + "0,a\n" * 30 + lines + "1,a\n")))
        for lines in ("", "\n" * 9)
    )
    np.testing.assert_allclose(spaced, clean)


def test_empty_lines_in_one_column_are_gaps_unless_every_row_has_one(write):
    assert cells(write("a.csv", "x\n1\n\n2\n3\n\n")) == {"x": ["1", "-", "2", "3"]}
    assert cells(write("a.csv", "x\n\n1\n\n2\n\n3\n\n")) == {"x": ["1", "2", "3"]}


def test_predict_answers_a_row_of_gaps(command, write):
    done = command("predict", "asia", write("a.csv", "xray,dysp\n,\nyes,no\n,\nno,no\n,\n"), "-t", "smoke")
    found = pd.read_csv(io.StringIO(done.stdout))["p(smoke=yes)"]
    assert np.isclose(found, 0.5).tolist() == [True, False, True, False]


def test_empty_rows_do_not_hinder_learning(write):
    clean, spaced = (
        b8.read_table(write("a.csv", f"a,b,n\nx,u,3\n{line}y,v,4\nx,u,2\ny,u,1\n")) for line in ("", ",,\n")
    )
    graph = nx.DiGraph([("a", "b")])
    assert b8.BDe(spaced, weights="n").score(graph) == b8.BDe(clean, weights="n").score(graph)
    assert b8.BDe(spaced, weights=[3, 9, 4, 2, 1]).score(graph) == b8.BDe(clean, weights="n").score(graph)


def test_merged_cells_share_their_value(tmp_path):
    rows = [
        ["Survey"],
        ["ward", "first", "second"],
        ["A", "yes", "no"],
        [None, "no"],
        ["B", "no", "yes"],
        [None, None, "no"],
    ]
    path = workbook(tmp_path / "a.xlsx", rows, ["A1:C1", "A3:A4", "B4:C4", "A5:A6"])
    assert cells(path) == {"ward": list("AABB"), "first": ["yes", "no", "no", "-"], "second": ["no", "no", "yes", "no"]}


def test_a_merged_header_makes_no_row_and_a_merged_heading_is_named(tmp_path):
    rows = [["ward", "dose"], [], ["A", 1], ["North wing"], ["B", 2]]
    assert len(b8.read_table(workbook(tmp_path / "a.xlsx", rows[:3], ["A1:A2", "B1:B2"]))) == 1
    with pytest.raises(b8.FormatError, match="row 4: 'North wing' is merged across"):
        b8.read_table(workbook(tmp_path / "a.xlsx", rows, ["A4:B4"]), header=1)


@pytest.mark.parametrize("codes", [["EU", "NA", "AS"], ["EMEA", "NA", "APAC"], ["K", "Na", "Ca"], ["ZA", "NA", "US"]])
def test_na_among_codes_is_not_taken_for_a_gap(write, codes):
    table = pd.DataFrame({"code": codes * 2, "sold": ["yes", "no"] * 3})
    with pytest.raises(b8.FormatError, match="could be a gap or a code"):
        b8.read_table(path := write("a.csv", table.to_csv(index=False)))
    assert [cells(path, missing=words)["code"][1] for words in ("", "NA")] == [codes[1], "-"]
    assert codes[1] in b8.fit([("code", "sold")], b8.read_table(path, missing="")).states["code"]
    for learn in b8.learn, lambda table: b8.fit([("code", "sold")], table):
        with pytest.raises(b8.Bishop8Error, match="could be a gap or a code"):
            learn(table)


@pytest.mark.parametrize("others", [["YES", "NO"], ["M", "F"], ["LOW", "HIGH"], ["TRUE", "FALSE"], ["10", "12"]])
def test_na_among_other_values_is_a_gap(write, others):
    assert cells(write("a.csv", "\n".join(["a", *others * 6, "NA"])))["a"][-1] == "-"


@pytest.mark.parametrize(
    ("text", "row"), [(PAY.replace("\n", "\nTotal,66800,\n", 1), 2), (PAY + "Subtotal,66800,all\ndi,100,York\n", 5)]
)
def test_a_total_above_other_rows_is_not_a_case(write, tmp_path, text, row):
    for path in write("a.csv", text), workbook(tmp_path / "a.xlsx", [line.split(",") for line in text.splitlines()]):
        with pytest.raises(b8.FormatError, match=f"row {row}: .* adds up other rows"):
            b8.read_table(path)


@pytest.mark.parametrize(
    "text",
    ["title,year\nAlien,1979\nUp,2009\nTotal Recall,1990\n", "name,a,b\nann,1,2\nbob,1,3\ncy,1,1\ndi,3,2\n",
     "age,n\n" + "young,1\nmiddle,2\nold,3\nTotal,6\n" * 2],
)  # fmt: skip
def test_a_case_that_is_a_little_like_a_total_is_kept(write, text):
    assert len(b8.read_table(write("a.csv", text))) == text.count("\n") - 1


def test_several_subtotals_among_labels_that_never_repeat(write):
    groups = PAY + "Subtotal,{},all\ndi,100,York\ned,250,Hull\nSubtotal,350,all\nflo,900,York\n"
    with pytest.raises(b8.FormatError, match=r"row 5: .* adds up other rows"):
        b8.read_table(write("a.csv", groups.format(66800)))
    assert len(b8.read_table(write("b.csv", groups.format(7)))) == 8


@pytest.mark.lowest
def test_each_column_of_text_is_edited_alone(write):
    table = b8.read_table(write("a.csv", "a,b,c\nx,1,\ny,2,u\n"))
    expected = pd.read_csv(io.StringIO("a,b,c\nx,1,\ny,2,u\n"), dtype=str).set_axis(pd.Index([2, 3], name="row"))
    for each in table, expected:
        each.loc[3, "b"] = "9"
    pd.testing.assert_frame_equal(table, expected)
