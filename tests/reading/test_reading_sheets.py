import csv
import datetime as dt
import re
import zipfile
from contextlib import contextmanager

import pandas as pd
import pytest
import xlsxwriter
from reading_support import load, refusal

from foldwise.reading import open_table


@contextmanager
def writing(path, rows=(), corner=(0, 0)):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("data")
        for index, row in enumerate(rows):
            sheet.write_row(corner[0] + index, corner[1], row)
        yield book, sheet


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.fixture(params=["sheet", "csv"])
def saved(request, path):
    """Saves rows whose cells are separated by bars."""

    def save(*lines):
        rows = [line.split("|") for line in lines]
        if request.param == "csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        else:
            with writing(path, [[int(c) if c.isdecimal() else c for c in row] for row in rows]):
                pass
        return path

    return save


def test_merged_cells_fill_their_rows_but_not_their_columns(path):
    rows = [[], ["", "", "x", "y"], [], *[["", "", n, n * n] for n in range(1, 6)]]
    with writing(path, rows, (1, 1)) as (_, sheet):
        sheet.merge_range("B1:E2", "Title")
        sheet.merge_range("B3:B4", "site")
        sheet.merge_range("C3:C4", "area")
        sheet.merge_range("B5:B6", "east")
        sheet.merge_range("B8:B9", "west")
        for cells, value in [("C5:C7", 1.234), ("D10:D11", 15), ("E10:E11", 55)]:
            sheet.merge_range(cells, value)
        sheet.merge_range("B10:C11", "Total")
    found = load(path)
    assert found.columns == {
        "site": ["east", "east", None, "west", "west"],
        "area": [1.234, 1.234, 1.234, None, None],
        "x": [1, 2, 3, 4, 5],
        "y": [1, 4, 9, 16, 25],
    }
    assert "merged" in found.notes


def test_merged_cells_of_an_open_document(path):
    def row(first, number):
        second = f'<table:table-cell office:value-type="float" office:value="{number}"/>'
        return f"<table:table-row>{first}{second}</table:table-row>"

    def text(word, rows=1):
        kind = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {kind}><text:p>{word}</text:p></table:table-cell>"

    rows = f"<table:table-row>{text('site')}{text('x')}</table:table-row>"
    rows += row(text("east", 2), 1) + row("<table:covered-table-cell/>", 2) + row(text("west"), 4)
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ["office", "table", "text"])
    table = f'<table:table table:name="s">{rows}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document {spaces}>{table}</office:document>")
    assert load(path).columns == {"site": ["east", "east", "west"], "x": [1, 2, 4]}


@pytest.mark.parametrize("style", ["[h]:mm:ss", "[mm]:ss", "h:mm", "h:mm AM/PM", "mm:ss.0"])
def test_durations_and_times_are_days(path, style):
    days = [0, 0.25, 0.75, 1, 1.5, 40.125]
    with writing(path, [["t", "k"], *[["", "a"]] * 7]) as (book, sheet):
        sheet.write_column(1, 0, [*days, "n/a"], book.add_format({"num_format": style}))
    found = load(path)
    assert found.columns["t"] == pytest.approx([*days, None])
    assert found.kinds["t"] == "number"
    with open_table(path) as raw:
        assert next(raw.verbatim(["t"]))["t"][2] == "18:00:00"


def test_dates_of_1900_among_others_stay_dates(path):
    moments = [dt.datetime(1900, 1, 2, 12), dt.datetime(1970, 1, 2, 6)]
    with writing(path, [["t"]]) as (book, sheet):
        sheet.write_column(1, 0, moments, book.add_format({"num_format": "yyyy-mm-dd hh:mm"}))
    assert load(path).columns["t"] == [-25565.5, 1.25]


def test_far_cells_count_only_with_a_value_on_the_sheet_that_is_read(path):
    with writing(path, [["x", "y"], [1, 2]]) as (book, sheet):
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
        book.add_worksheet("far").write_column("XFD99998", [1, 2])
    assert load(path).columns == {"x": [1], "y": [2]}
    assert "XFD99999" in refusal(path, sheet="far")


@pytest.mark.parametrize("stored", ["<v>0</v>", "<v></v>", "<v />", ""])
def test_formulas_without_a_stored_value(path, stored):
    with writing(path, [["x", "twice"], [1, 2], [2, "=2*B3"], [4, "=2*B4"]], (0, 1)):
        pass
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in members.items():
            archive.writestr(name, xml.replace("</f><v>0</v>", f"</f>{stored}"))
    assert re.search("'twice' has 2 formulas with no stored value.* C3 ", refusal(path))
    assert load(path, {"x": None}).columns == {"x": [1, 2, 4]}


def test_a_row_of_formulas_alone_is_not_empty(path):
    with writing(path, [["x", "y"], [1, 2], [3, 5], ["=A3+1", "=B3+1"]]):
        pass
    assert "A4" in refusal(path)


def test_stored_results_are_read_and_errors_are_missing(path):
    with writing(path, [["k", "x"], ["a"], ["b"], ["c"]]) as (_, sheet):
        for row, value in enumerate([0, 2.5, "#DIV/0!"], 1):
            sheet.write_formula(row, 1, "=C1", None, value)
    assert load(path).columns["x"] == [0, 2.5, None]


def test_a_total_of_formulas_needs_no_stored_value(path):
    with writing(path, [["k", "x"], ["a", 1], ["b", 2], ["c", 4], ["Total", "=SUM(B2:B4)"]]):
        pass
    assert load(path).columns["x"] == [1, 2, 4]


BODY = ["a|11|12|13|14", "b|21|27|23|24", "c|35|32|33|39"]
JOINED = ["site", "Pre low", "Pre high", "Post low", "Post high"]
YEARS = ["site", "GDP 2019", "GDP 2020", "Pop 2019", "Pop 2020"]
QUESTIONS = "Which site?|Your age|How many\nrooms?|Floor|Rent"
IMPORT_IDS = "|".join(f'{{"ImportId":"QID{n}"}}' for n in range(5))


@pytest.mark.parametrize("title", [[], ["Report||||"], ["Report||||", "||||"]])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["site|Pre||Post|", "|low|high|low|high"], JOINED),
        (["|Pre||Post|", "site|low|high|low|high"], JOINED),
        (["site|Pre|Pre|Post|Post", "|low|high|low|high"], JOINED),
        (["site|Pre||Post|", "|low|high|low|high", "|kg|kg|kg|kg"], JOINED),
        (["site|GDP||Pop|", "|2019|2020|2019|2020"], YEARS),
        (["|GDP||Pop|", "site|2019|2020|2019|2020"], YEARS),
        (["site|A||B|", "|min|max|min|max"], ["site", "A min", "A max", "B min", "B max"]),
        (["site|x|Run||y", "||1|2|"], ["site", "x", "Run 1", "Run 2", "y"]),
        (["site|x|Size||y", "||wide|high|"], ["site", "x", "wide", "high", "y"]),
        (["|Size||Cost|", "site|w|h|net|gross"], ["site", "w", "h", "net", "gross"]),
        (["site|t|t|x|y", "|°C|°F|kg|kg"], ["site", "t", "t_2", "x", "y"]),
        (["Q1|Q2|Q3|Q4|Q5", QUESTIONS, IMPORT_IDS], ["Q1", "Q2", "Q3", "Q4", "Q5"]),
        (["Q1|Q2|Q3|Q4|Q5", QUESTIONS], ["Q1", "Q2", "Q3", "Q4", "Q5"]),
        (
            ["Respondent ID|Age?|Rate us||Rooms?", "|Open-Ended Response|Food|Price|Response"],
            ["Respondent ID", "Age?", "Food", "Price", "Rooms?"],
        ),
    ],
)
def test_headers_of_several_rows(saved, title, header, names):
    found = load(saved(*title, *header, *BODY))
    assert list(found.columns) == names
    assert found.columns[names[2]] == [12, 27, 32]
    assert found.notes


def test_a_header_row_that_is_named_takes_nothing_from_above(saved):
    path = saved("|Pre||Post|", "site|low|high|low|high", *BODY)
    assert list(load(path, header_row=2).columns) == ["site", "low", "high", "low_2", "high_2"]
    assert list(load(path, header_row=1).columns) == JOINED


def test_titles_name_nothing_and_respondents_are_not_headers(saved):
    for title in ["Report||||", "Exported|2024-01-05|||"]:
        assert list(load(saved(title, "k|a|a|b|c", *BODY)).columns) == ["k", "a", "a_2", "b", "c"]
    refused = "|".join(["d", *["did not say"] * 4])
    assert "did not say" in refusal(saved("k|a|a|b|c", refused, *BODY))
    quiz = ["Legs of a cat?|four", "Days a week?|7", "Sides of a die?|6"]
    assert "'four'" in refusal(saved("question|answer", *quiz))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_two_levels_of_names_from_pandas(tmp_path, suffix):
    columns = pd.MultiIndex.from_product([["Pre", "Post"], ["low", "high"]])
    values = [[1, 2, 3, 4], [5, 6, 7, 9], [2, 1, 4, 3]]
    frame = pd.DataFrame(values, pd.Index(list("abc"), name="site"), columns)
    path = tmp_path / f"t.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_excel(path, engine="xlsxwriter")
    found = load(path).columns
    assert list(found) == JOINED
    assert found["Post high"] == [4, 9, 3]
