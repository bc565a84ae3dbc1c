"""Tables as statistics offices publish them, and exports with more than a header above the data."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import xlsxwriter
from reading_support import load, refusal, save

NAMES = ["도", "군", "births", "rate"]
_RNG = np.random.default_rng(5)
ROWS = [
    [province, f"{province[0]}{n}군", int(_RNG.integers(40, 700)), int(_RNG.integers(9, 99)) / 8]
    for province, size in [("강원", 4), ("충북", 3), ("경남", 5)]
    for n in range(size)
]


@pytest.fixture(params=["csv", "pieces", "sheet"])
def read(request, tmp_path):
    def read(*rows):
        path = tmp_path / "table"
        if request.param == "sheet":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for line, row in enumerate(rows):
                    sheet.write_row(line, 0, row)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        return load(path, memory_limit=8000 if request.param == "pieces" else None)

    return read


def rows_of(found):
    return [list(row) for row in zip(*found.columns.values(), strict=True)]


def given_once(rows, columns=1):
    return [
        ["" if p < columns and row[: p + 1] == above[: p + 1] else c for p, c in enumerate(row)]
        for above, row in zip([[], *rows], rows, strict=False)
    ]


def with_rates_of_provinces():
    rows = [["전국", "소계", 310, 6.5]]
    for row in ROWS:
        rows += [row] if row[0] == rows[-1][0] else [[row[0], "소계", 290, 7.25], row]
    return rows


@pytest.mark.parametrize(("above", "word"), [("합계", "소계"), ("Total", "All")])
def test_a_word_that_fills_its_column_marks_no_row(read, above, word):
    rows = [[above, *row[1:]] for row in ROWS]
    total = [above, word, sum(row[2] for row in rows), sum(row[3] for row in rows)]
    assert rows_of(read(NAMES, total, *rows)) == rows


@pytest.mark.parametrize("place", [0, 5, 12])
def test_a_national_rate(read, place):
    rows = [row[1:] for row in ROWS]
    found = read(NAMES[1:], *rows[:place], ["전국", 333, 5.5], *rows[place:])
    assert rows_of(found) == rows
    assert "'전국' row" in found.notes


def test_national_rates_for_each_year_and_sex(read):
    labels = [(a, y, s) for a in ["전국", "강원", "충북"] for y in [2021, 2022] for s in "계남여"]
    rows = [[*own, 3 + n * 7 % 11 / 4] for n, own in enumerate(labels)]
    parts = [row for row in rows if row[0] != "전국" and row[2] != "계"]
    assert rows_of(read(["area", "year", "sex", "rate"], *rows)) == parts


@pytest.mark.parametrize("columns", [0, 1])
def test_rates_of_provinces_go_unless_a_province_has_no_other_row(read, columns):
    alone = ["세종", "소계", 77, 8.5]
    rows = given_once([*with_rates_of_provinces(), alone], columns)
    assert rows_of(read(NAMES, *rows)) == [*ROWS, alone]


def test_two_wholes_a_year_beside_a_flag(read):
    names = ["전국", "강원", "충북", "경남", "합계"]
    rows = [
        [y, name, (y + n) % 2, 4.5 + n % 3] for y in [2021, 2022] for n, name in enumerate(names)
    ]
    assert rows_of(read(["year", "area", "flag", "rate"], *rows)) == rows[1:4] + rows[6:9]


def test_nationwide_as_an_ordinary_level_stays(read):
    areas = ["전국", "수도권", "제주"] * 4
    rows = [[area, *row[2:]] for area, row in zip(areas, ROWS, strict=True)]
    assert rows_of(read(["delivery", "x", "y"], *rows)) == rows


def test_labels_given_once(read):
    rows = [[year, *row] for year in [2021, 2022] for row in ROWS]
    found = read(["year", *NAMES], *given_once(rows, 2))
    assert rows_of(found) == rows
    assert "'year' and '도'" in found.notes


@pytest.mark.parametrize(
    "cells", ["-a--b---c---", "a--a-b---a--", "ab-cd-e-fg--", "a-----------", "1---5---7---"]
)
def test_gaps_that_are_missing_cells(read, cells):
    rows = [[cell.strip("-"), *row[2:]] for cell, row in zip(cells, ROWS, strict=True)]
    assert read(["k", "x", "y"], *rows).columns["k"].count(None) == cells.count("-")


def test_remarks_beside_the_data_are_not_repeated(read):
    rows = [[row[1], once[0], row[2]] for row, once in zip(ROWS, given_once(ROWS), strict=True)]
    assert read(["k", "remark", "x"], *rows).columns["remark"].count(None) == 9


BY_YEAR = ["2022 남", "2022 여", "2023 남", "2023 여"]
BY_ITEM = ["출생 2022", "출생 2023", "사망 2022", "사망 2023"]
IN_FULL = [name.replace(" ", " 출생 ") for name in BY_YEAR]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("군|2022|2022|2023|2023 군|남|여|남|여", BY_YEAR),
        ("군|2022||2023| |남|여|남|여", BY_YEAR),
        ("군|출생|출생|사망|사망 군|2022|2023|2022|2023", BY_ITEM),
        ("군|2023.01|2023.01|2023.01|2023.01 군|a|b|c|d", list("abcd")),
        ("군|2022|2022|2023|2023 군|출생|출생|출생|출생 군|남|여|남|여", IN_FULL),
        ("군|2022||2023| |출생||출생| |남|여|남|여", IN_FULL),
        ("|2022||2023| |출생||출생| 군|남|여|남|여", IN_FULL),
        ("군|2023||| |출생||| |a|b|c|d", list("abcd")),
    ],
)
def test_headers_of_two_and_three_rows(read, header, names):
    rows = [[row[1], row[2], row[3], 2000 + n, row[2] % 17] for n, row in enumerate(ROWS)]
    found = read(["출생 통계", "", "", "", ""], *(row.split("|") for row in header.split()), *rows)
    assert list(found.columns) == ["군", *names]
    assert rows_of(found) == rows


def test_json_under_the_header_but_not_in_the_data(read):
    described = [f'{{"field": "f{n}"}}' for n in range(4)]
    assert rows_of(read(NAMES, described, *ROWS)) == ROWS
    assert len(rows_of(read(NAMES, *[described] * 3))) == 3


@pytest.mark.parametrize("header", [[NAMES], [["Births", "", "", ""], NAMES, ["", "", "명", "%"]]])
def test_joined_files(read, header):
    found = read(*header, *ROWS[:7], *header, *ROWS[7:])
    assert rows_of(found) == ROWS
    assert "header comes again" in found.notes


def test_joined_files_of_labels(tmp_path):
    part = '\ufeff"tea","milk"\ngreen,no\nblack,yes\n'
    assert load(save(tmp_path, part * 3)).columns["milk"] == ["no", "yes"] * 3
    assert "line 4" in refusal(save(tmp_path, part + "milk,tea\nno,green\n"))
    ticked = "tea,milk\n,milk\ntea,milk\ntea,\n,milk\n,milk\n,milk\n,milk\n"
    assert len(load(save(tmp_path, ticked)).places) == 7


@pytest.mark.parametrize("comment", ["# gain", "#gain 2", "// a, b", '% a; b, "c, d', "# a, b, c"])
def test_any_number_of_comments(tmp_path, comment):
    comments = f"{comment}\n" * 300 + "#\n\n" * ('"' in comment)
    found = load(save(tmp_path, comments + "x,y\n1,5\n2,7\n"))
    assert found.columns == {"x": [1, 2], "y": [5, 7]}
    assert found.places[0] == f"line {comments.count(chr(10)) + 2}"


@pytest.mark.parametrize(
    "text", ["# run 4\n# x,y\n1,5\n2,7\n", "#,y\n#1,5\n2,7\n", "% fat,y\n1,5\n2,7\n"]
)
def test_a_header_that_starts_as_a_comment_does(tmp_path, text):
    assert load(save(tmp_path, text), {"y": None}).columns == {"y": [5, 7]}


def test_a_comment_as_wide_as_a_table_of_labels(tmp_path):
    found = load(save(tmp_path, "# Orders, by hand\ntea,milk\ngreen,no\n"))
    assert found.columns == {"tea": ["green"], "milk": ["no"]}


@pytest.mark.parametrize("text", ['"# of\ncups",y\na,5\nb,7\n', "% of cups, y\na, 5\nb, 7\n"])
def test_a_name_that_reads_like_prose(tmp_path, text):
    assert load(save(tmp_path, text)).columns["y"] == [5, 7]


def test_a_cell_of_several_lines_sets_off_no_footnote(tmp_path):
    text = 'note,codes\nnew,"A\nB\nC"\n,"D\nE\nF"\n,G\n'
    assert load(save(tmp_path, text)).columns["codes"] == ["A\nB\nC", "D\nE\nF", "G"]


def test_long_fields_leave_the_limit_of_the_csv_module_alone(tmp_path):
    path = save(tmp_path, f"x;y\n{'a' * 200_000};1\n")
    script = f"""
import csv
csv.field_size_limit(50)
from foldwise.reading import open_table
with open_table({str(path)!r}) as raw:
    assert (raw.columns, csv.field_size_limit()) == (["x", "y"], 50)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
